"""All that the lanes of one execution hold: values, variables and resources."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fossil_check.interpreter.datatypes import ImageType, MatrixLayout, Type
from fossil_check.interpreter.memory import Cells, Clock, Hazards, Storage
from fossil_check.interpreter.program import PHYSICAL, Program, Variable
from fossil_check.interpreter.values import (
    UNDEFINED,
    Array,
    Undecidable,
    Value,
    chosen,
    some,
    undefined,
    whole_numbers,
)
from fossil_check.workload import ADDRESSED, FOLDED_BYTES, WAVE, Descriptor, Dispatch, Fragments, Workload
from fossil_spirv.errors import Unsupported
from fossil_spirv.reader import Instruction

MAX_PRIVATE_SCALARS = 1 << 24
MemoryKey = tuple[str, Descriptor]
"""The field of the workload that a resource is in, and its key there."""

_shared_undefined = lru_cache(maxsize=32)(undefined)


@dataclass(slots=True)
class Pointer:
    variable: Variable
    type: Type  # of what it points to
    offset: Any = 0  # bytes in a buffer, elements in an array of images, else rows; one, or one per lane
    invalid: Any = None  # the lanes where an index is undefined or out of range
    element: Any = 0  # in an array of buffers; of a texel, the image's handle
    matrix: MatrixLayout = field(default_factory=MatrixLayout)
    nonuniform: bool = False


DEVICE_MEMORY = Variable(
    0, Type("other"), PHYSICAL, {"DescriptorSet": ADDRESSED[:1], "Binding": ADDRESSED[1:]}, None
)
"""What a device address points into: an array of buffers."""


class Registers(dict[int, Any]):
    """A Value or a Pointer for each id. Constants and global variables are filled in on first use."""

    def __init__(self, program: Program, lanes: int) -> None:
        self.program, self.lanes = program, lanes

    def __missing__(self, id_: int) -> Any:
        if variable := self.program.variables.get(id_):
            self[id_] = Pointer(variable, variable.type)
        elif (constant := self.program.constants.get(id_)) is not None:
            self[id_] = Value(constant.centre.repeat(self.lanes, 1), constant.error.repeat(self.lanes, 1))
        else:
            return undefined(self.program.type_of[id_].size, self.lanes)
        return self[id_]


def merged(mask: Array, new: Any, old: Any) -> Any:
    """`new` in the masked lanes and `old` in the others."""
    if isinstance(new, Value) and isinstance(old, Value):
        return chosen(mask, new, old)
    if isinstance(new, Value) or isinstance(old, Value):
        raise Unsupported("null pointers, other than device addresses")
    if new.variable is not old.variable:
        raise Unsupported("pointers to different variables in one value")
    if all(isinstance(each.offset, int) and isinstance(each.element, int) for each in (new, old)) and (
        (new.offset, new.element) == (old.offset, old.element) and new.invalid is old.invalid
    ):
        return new
    invalid = np.where(mask, *(False if each.invalid is None else each.invalid for each in (new, old)))
    offset, element = np.where(mask, new.offset, old.offset), np.where(mask, new.element, old.element)
    return replace(new, offset=offset, element=element, invalid=invalid)


class State:
    def __init__(self, program: Program, workload: Workload, hazards: dict[Any, Hazards]) -> None:
        self.program, self.workload, self.hazards = program, workload, hazards
        invocations = workload.invocations
        if isinstance(invocations, Dispatch):
            self.group_size = math.prod(program.workgroup_size)
            self.lanes = self.group_size * len(invocations.workgroups)
            self.live = np.ones(self.lanes, bool)
        else:
            self.group_size, self.lanes, self.live = 1, WAVE, invocations.live.copy()
        self.lane_ids = np.arange(self.lanes)
        self.clock = Clock(self.lane_ids // self.group_size, np.zeros(self.lanes, np.int64))
        self.running = self.live.copy()  # neither killed nor lost; helpers run but are not live
        if isinstance(invocations, Fragments):
            self.running = self.live.reshape(-1, 4).any(1).repeat(4)
        self.mask = self.running
        self.unsure: Array | None = None
        """The lanes of `mask` that may be elsewhere: they take both sides of a branch that is not decided."""
        self.depth = 0  # of calls
        self.fork_depth = np.full(self.lanes, -1)  # the deepest call in which a lane is unsure
        self.alone = True  # no running lane is outside `mask`, or unsure
        self.widening = np.zeros(self.lanes, bool)
        """Unsure lanes that have gone round a loop: any variable that they change becomes undefined."""
        self.changes = np.zeros(self.lanes, np.int64)
        self.absent: Array | None = None  # the lanes that have missed a barrier
        self.lost = np.zeros(self.lanes, bool)
        self.undefined_control = False
        self.undefined_address = False
        self.unwritten_shared = False
        self.registers = Registers(program, self.lanes)
        self.first_uses: dict[MemoryKey, ImageType] = {}  # variables of several types may share an image
        self.private: dict[int, Value] = {}
        self.shared: dict[int, Cells] = {}
        self.storage: dict[MemoryKey, Storage] = {}
        self.uniforms: dict[object, Value] = {}  # what all lanes loaded from one place that nothing writes
        self.layouts: dict[int, MatrixLayout] = {}  # of the device addresses that access chains gave

    @cached_property
    def subgroup_places(self) -> Array:
        """Of each lane, its subgroup times the subgroup size plus its place in that."""
        size = self.program.subgroup_size
        if self.workload.stage != "cs":
            return self.lane_ids
        places: Array = (
            self.clock.group * -(-self.group_size // size) * size + self.lane_ids % self.group_size
        )
        return places

    def signed(self, id_: int) -> tuple[Array, Array]:
        """An integer of any width by lane, and the lanes in which it is not known."""
        scalar = self.program.type_of[id_].scalar
        value = whole_numbers(self.registers[id_], scalar)
        return value.signed(scalar.bits)[0].astype(np.int64, copy=False), value.error[0] > 0

    def pointer(self, id_: int) -> Pointer:
        """To load or store through. A device address is held as an integer until then."""
        pointer = self.registers[id_]
        if isinstance(pointer, Pointer):
            return pointer
        type_, matrix = self.program.type_of[id_].element, self.layouts.get(id_, MatrixLayout())
        address, unknown = self.signed(id_)
        starts = np.array([0, *self.workload.addresses.values()])
        sizes = np.array([0, *(len(self.workload.buffers[key]) for key in self.workload.addresses)])
        place = np.maximum(np.searchsorted(starts, address, "right") - 1, 0)
        offset, alignment = address - starts[place], min(_narrowest(type_), 32) // 8
        invalid = unknown | (offset < 0) | (offset >= sizes[place] - type_.offsets(matrix).max(initial=0))
        invalid |= offset % alignment != 0
        offset = np.where(invalid, 0, offset)
        return Pointer(DEVICE_MEMORY, type_, offset, invalid, place - 1, matrix, nonuniform=True)

    def lose(self, lanes: Array, why: str) -> None:
        """Give up predicting these lanes."""
        if some(lanes):
            if self.program.writes and some(lanes & self.live):  # a helper writes nothing
                raise Undecidable(why)
            self.lost |= lanes
            self.running = self.running & ~lanes
            self.mask = self.mask & ~lanes
            self.undefined_control = True

    def require_in_step(self) -> None:
        """Lanes may miss a barrier if they do nothing more, as shaders that return early assume."""
        if self.absent is not None and (self.mask & self.absent).any():
            raise Undecidable("a barrier that not all of a workgroup reaches")

    def allocate(self, variable: Variable) -> None:
        if variable.type.size * self.lanes > MAX_PRIVATE_SCALARS:
            raise Unsupported(f"a private variable of {variable.type.size} scalars")
        if variable.initializer:
            self.private[variable.id] = self.registers[variable.initializer].copy()
        else:
            make = undefined if variable.changes_in_place else _shared_undefined
            self.private[variable.id] = make(variable.type.size, self.lanes)

    def shared_cells(self, variable: Variable) -> Cells:
        if variable.id not in self.shared:
            shared = [each for each in self.program.variables.values() if each.storage == "Workgroup"]
            if "Block" in variable.type.decorations and len(shared) > 1:
                raise Unsupported("blocks that overlap in shared memory")
            content = undefined(variable.type.size * self.lanes // self.group_size, 1)
            if variable.initializer or self.workload.zeroed_shared:
                content.error[:] = 0
            hazards = self.hazards.setdefault(variable.id, Hazards())
            self.shared[variable.id] = Cells(
                Value(content.centre[:, 0], content.error[:, 0]), self.clock, hazards
            )
        return self.shared[variable.id]

    def memory(self, key: MemoryKey) -> Storage | None:
        if key not in self.storage:
            kind, descriptor = key
            variables = self.program.variables.values()
            if kind == "push_constants":
                data: Any = np.frombuffer(self.workload.push_constants, np.uint8)
                aliases = [each for each in variables if each.storage == "PushConstant"]
            elif descriptor in self.workload.addresses:
                data = self.workload.buffers[descriptor]
                pointees = [each.element for each in self.program.types.values() if each.storage == PHYSICAL]
                aliases = [replace(DEVICE_MEMORY, type=each) for each in pointees]
            elif kind == "buffers":
                data = self.workload.buffers.get(descriptor)
                aliases = [each for each in variables if each.binding == descriptor[:2] and is_buffer(each)]
            else:
                data, aliases = getattr(self.workload, kind)[descriptor].texels, []
            if data is None:
                return None
            narrowest = min([32, *(_narrowest(each.resource) for each in aliases)])
            writable = self.program.writes - {"Workgroup"} and (
                not aliases or any(map(is_storage_buffer, aliases))
            )
            hazards = self.hazards.setdefault(key, Hazards()) if writable else None
            stands_still = writable and not self.program.orders_buffers
            clock = Clock(self.clock.group, 0 * self.clock.epoch) if stands_still else self.clock
            storage = self.storage[key] = Storage(data, narrowest // 8, clock, hazards)
            if kind == "buffers" and self.workload.is_folded and descriptor in self.workload.folds:
                storage.fold, storage.bytes = self.workload.folds[descriptor], FOLDED_BYTES
        return self.storage[key]

    def has_derivative(self, value: Value) -> Array:
        """The lanes whose quads are all surely here.

        Vulkan asks for the whole primitive. That shows if all lanes have one value: a compiler may then
        take the result from any lane, also from one whose quad is not whole.
        """
        here = self.mask if self.unsure is None else self.mask & ~self.unsure
        whole: Array = here.reshape(-1, 4).all(1).repeat(4)
        if some(self.mask & ~whole) and not some(np.ptp(value.centre[:, self.mask], axis=1)):
            return np.zeros_like(whole)
        return whole


Handler = Callable[[State, Instruction], Any]


def is_buffer(variable: Variable) -> bool:
    return variable.storage in ("Uniform", "StorageBuffer", PHYSICAL)


def is_storage_buffer(variable: Variable) -> bool:
    return variable.storage in ("StorageBuffer", PHYSICAL) or "BufferBlock" in variable.resource.decorations


def _narrowest(type_: Type) -> int:
    if type_.kind in ("struct", "array"):
        return min(map(_narrowest, type_.parts), default=32)
    return type_.scalar.bits


def widened(old: Value, new: Value, lanes: Array) -> tuple[Value, Array]:
    """`new`, undefined where it differs from `old` in these lanes; and the lanes where that is news."""
    same = (old.centre == new.centre) & (old.error == new.error)
    differs = lanes & ~same
    return new.unless(differs), (differs & (old.error < UNDEFINED)).any(0)
