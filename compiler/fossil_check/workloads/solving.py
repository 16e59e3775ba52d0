"""Works back from a value that an operand should have to the inputs that give it that.

It is a heuristic: it undoes one instruction at a time, with the other operands as they were recorded.
Nothing rests on its being right, since whatever inputs it arrives at are interpreted afresh.
"""

import math
from collections.abc import Iterable, Sequence
from random import Random

from fossil_check.interpreter.access import MAX_DESCRIPTORS
from fossil_check.interpreter.datatypes import MatrixLayout
from fossil_check.interpreter.inputs import attributes_of, varying_key
from fossil_check.interpreter.program import Slot
from fossil_check.interpreter.state import Pointer, is_buffer
from fossil_check.interpreter.values import Scalar, Value
from fossil_check.workload import Descriptor
from fossil_check.workloads.editing import Edits, bytes_of
from fossil_check.workloads.history import History, Place, in_lane, operation_of
from fossil_check.workloads.inverses import Step, Together, inverses
from fossil_spirv.pipeline import VertexAttribute

_PATIENCE = 48  # instructions that one wish may lead through
_RANGE = 1e-13, 1e11
"""Beyond this, the product of three inputs could overflow in one legal order and not in another."""


class Solver:
    """For one stage of one trial. `producer` is that of the vertex shader which feeds it."""

    def __init__(
        self,
        history: History,
        attributes: Sequence[VertexAttribute] | None,
        producer: "Solver | None" = None,
    ) -> None:
        self.history, self._program, self._producer = history, history.program, producer
        is_vertex = self._program.shader.stage == "vs"
        self._attributes = attributes_of(self._program, attributes) if is_vertex else {}
        self.visited = 0  # instructions, for all wishes
        self._limit = 0

    def wish(self, place: Place, number: float, edits: Edits, random: Random, shares: bool = False) -> bool:
        """Returns whether some input was changed towards it. With `shares`, those of all lanes come first."""
        self._shares = shares
        self._edits, self._random, self._limit = edits, random, self.visited + _PATIENCE
        self._recast = False  # then a float may stand for an integer
        return self._want(place, number)

    def _want(self, place: Place | None, number: float) -> bool:
        history = self.history
        time = place and history.made(place.id, place.lane, place.time)
        if place is None or time is None or self.visited >= self._limit:
            return False
        self.visited += 1
        instruction, value, _ = history.events[time]
        if not isinstance(value, Value) or not len(value):
            return False
        place = Place(place.id, place.row % len(value), place.lane, time)
        if not self._edits.may_share and history.is_uniform(time, place.row):
            return False
        name, operands = operation_of(instruction)
        if name == "Load":
            return self._load(history.value(operands[0], place.lane, time), place, number)
        if name == "FunctionCall":
            return self._want(history.returned(place), number)
        if name == "ArrayLength":
            return self._length(history.value(operands[0], place.lane, time), place, number)
        if name.startswith("Image"):
            return self._image(name, operands[0], place, number)
        self._recast |= name == "Bitcast"
        steps: Iterable[Step] = inverses(history, name, operands, place, number, self._random)
        return any(map(self._take, sorted(steps, key=self._varies) if self._shares else steps))

    def _varies(self, step: Step) -> bool:
        times = [self.history.made(place.id, place.lane, place.time) for place, _ in step]
        return not all(time is not None and self.history.is_uniform(time, 0) for time in times)

    def _take(self, step: Step) -> bool:
        granted = (self._want(*wish) for wish in step)
        return all(granted) if isinstance(step, Together) else sum(granted) > 0

    def _scalar(self, place: Place) -> Scalar:
        type_ = self._program.type_of[place.id]
        if type_.kind in ("struct", "array"):
            return next(scalar for scalar, rows in type_.rows.items() if place.row in rows)
        return type_.scalar

    def _allowed(self, number: float, scalar: Scalar) -> float | None:
        """The nearest value that an input may have."""
        if scalar.kind != "float":
            is_address = scalar.pointer or (scalar.wide and self._program.addressed)
            return number if math.isfinite(number) and not is_address else None
        arithmetic = self._program.arithmetic(scalar.bits)
        if not math.isfinite(number):
            return number if arithmetic.infinities else None
        is_free = arithmetic.infinities or arithmetic.denormals or (self._recast and abs(number) < 1e-38)
        low, high = (0.0, math.inf) if is_free else _RANGE
        return number and math.copysign(min(max(abs(number), low), high, arithmetic.format.largest), number)

    def _load(self, pointer: object, place: Place, number: float) -> bool:
        if not isinstance(pointer, Pointer):
            return False
        variable, lane = pointer.variable, place.lane
        if variable.storage in ("Function", "Private", "Output", "Workgroup"):
            return self._want(self.history.stored(pointer, place), number)
        if variable.storage == "Input":
            slot = self._program.interface("Input")[variable][in_lane(pointer.offset, lane) + place.row]
            return self._input(slot, place, number)
        scalar, is_pushed = self._scalar(place), variable.storage == "PushConstant"
        if not (is_pushed or is_buffer(variable)) or (allowed := self._allowed(number, scalar)) is None:
            return False
        offset = in_lane(pointer.offset, lane)
        mask = self.history.events[place.time][2]
        shared = isinstance(pointer.offset, int) or bool((pointer.offset[mask] == offset).all())
        descriptor = None if is_pushed else (*variable.binding, in_lane(pointer.element, lane))
        offset += int(pointer.type.offsets(pointer.matrix)[place.row])
        return self._edits.memory(descriptor, offset, bytes_of(allowed, scalar), shared)

    def _length(self, block: Pointer, place: Place, number: float) -> bool:
        start, stride = block.type.members[-1]["Offset"][0], block.type.parts[-1].stride(MatrixLayout())
        descriptor = *block.variable.binding, in_lane(block.element, place.lane)
        return math.isfinite(number) and self._edits.length(descriptor, start, stride, int(number))

    def _input(self, slot: Slot, place: Place, number: float) -> bool:
        edits, lane = self._edits, place.lane
        if self._producer and not slot.builtin:
            return self._producer.output(slot, edits.flat_triangle(lane), number, self)
        if (allowed := self._allowed(number, slot.scalar)) is None:
            return False
        if slot.builtin:
            return self._builtin(slot, place, allowed)
        if self._program.shader.stage == "fs":
            return edits.varying(slot, lane, allowed)
        attribute = self._attributes.get(slot.location)
        return attribute is not None and edits.attribute(attribute, slot.component, lane, allowed)

    def output(self, varying: Slot, lane: int, number: float, consumer: "Solver") -> bool:
        for variable, slots in self._program.interface("Output").items():
            for row, slot in enumerate(slots):
                if not slot.builtin and varying_key(slot) == varying_key(varying):
                    end = Place(0, row, lane, len(self.history.events))
                    place = self.history.stored(Pointer(variable, variable.type), end)
                    return place is not None and self.wish(place, number, consumer._edits, consumer._random)
        return False

    def _builtin(self, slot: Slot, place: Place, number: float) -> bool:
        edits, name, axis = self._edits, slot.builtin, slot.component
        if name == "FragCoord":
            return edits.position(axis, place.lane, number)
        if slot.scalar.kind != "int":
            return False
        whole = int(number) % (1 << 32)
        step = whole - int(self.history.scalar(place._replace(time=place.time + 1))[0])
        if name in ("VertexIndex", "BaseVertex", "InstanceIndex", "BaseInstance"):
            per_instance = "Instance" in name
            bindings = {
                each.binding for each in self._attributes.values() if each.per_instance == per_instance
            }
            return edits.first_index(per_instance, bindings, step)
        if name == "NumWorkgroups":
            return edits.workgroups(axis, lambda _: whole, counts=True)
        if name in ("WorkgroupId", "GlobalInvocationId"):
            side = self._program.workgroup_size[axis]
            groups = round(step / (1 if name == "WorkgroupId" else side))
            if "Image" in self._program.writes and self._random.random() < 0.75:  # then stay in the image
                groups = min(groups, self._random.randrange(4500, 9000) // side)
            return groups != 0 and edits.workgroups(axis, lambda first: first + groups)
        return False

    def _descriptor(self, image: int, place: Place) -> Descriptor | None:
        handle, error = self.history.scalar(Place(image, 0, place.lane, place.time))
        variable, element = divmod(int(handle) // 2, MAX_DESCRIPTORS)
        known = self._program.variables.get(variable)
        return (*known.binding, element) if known and not error else None

    def _image(self, name: str, image: int, place: Place, number: float) -> bool:
        scalar, descriptor = self._scalar(place), self._descriptor(image, place)
        if descriptor is None or (allowed := self._allowed(number, scalar)) is None:
            return False
        if name.startswith("ImageQuerySize"):
            return self._edits.image_side(descriptor, place.row, int(allowed) % (1 << 32))
        gives_texels = name in ("ImageFetch", "ImageRead") or ("Sample" in name and name.endswith("Lod"))
        if not gives_texels or "Dref" in name or "SparseResidency" in self._program.module.capabilities:
            return False
        now, error = self.history.scalar(place._replace(time=place.time + 1))
        return error < math.inf and self._edits.texel(
            descriptor, (place.row, place.lane), scalar, now, allowed
        )
