"""Gives each dynamically indexed local variable a home: registers, a table of constants, or scratch."""

import struct
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from fossil_compiler.interface import Launch
from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.indexing import pick, replaced
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region, walk
from fossil_compiler.ir.opcodes import CONST, DRIVER_TABLE, UNDEF, Access, Descriptor, Local
from fossil_compiler.ir.variables import Variables, export_escaping
from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.opt.rebuilder import Rebuilder
from fossil_compiler.options import Options
from fossil_spirv.errors import Unsupported

MAX_SCRATCH_BYTES = 128 * 1024 - 16  # a lane's share of what the hardware gives a wave
_MAX_SELECTED_SCALARS = 64
_MAX_SELECTS = 256  # for all of a variable's accesses
_MAX_SELECTED_CONSTANTS = 4
_CONSTANT_DATA = Descriptor(DRIVER_TABLE, 16)


@dataclass
class _Array:
    length: int
    loads: list[Node] = field(default_factory=list)
    stores: list[Node] = field(default_factory=list)
    home: str = "registers"  # or constants, table, scratch, or nowhere if it is never read
    constants: dict[int, Node] = field(default_factory=dict)
    base: int = 0  # in the table or in scratch


def lower_arrays(function: Function, options: Options) -> None:
    """Storing one array's constants in another shows only once the first is gone, hence two rounds."""
    for last in (False, True):
        arrays: dict[int, _Array] = {}
        for node in walk(function.body):
            if node.attr.__class__ is Local:
                array = arrays.setdefault(node.attr.variable, _Array(node.attr.length))
                (array.stores if node.op.effect else array.loads).append(node)
        if not arrays:
            return
        static = {key: array for key, array in arrays.items() if not _dynamic(array)}
        if not last and any(array.loads for array in static.values()):
            arrays = static
        for array in arrays.values():
            _place(array, function)
        _Lowering(function, options, arrays).run()
        export_escaping(function)
        remove_dead(function)


def _dynamic(array: _Array) -> list[Node]:
    return [node for node in array.loads + array.stores if node.args[0].op is not CONST]


def _slot(local: Local, index: Node) -> int | None:
    """None if the constant index is out of range."""
    return local.offset + index.attr * local.stride if index.attr < local.choices else None


def _only_constants(array: _Array) -> bool:
    """Reading a scalar before its one value is stored is undefined, so it may give that value too."""
    for store in array.stores:
        index, value = store.args
        if index.op is not CONST or value.op not in (CONST, UNDEF):
            return False
        slot = _slot(store.attr, index)
        if (
            slot is not None
            and value.op is CONST
            and array.constants.setdefault(slot, value).attr != value.attr
        ):
            return False
    return True


def _place(array: _Array, function: Function) -> None:
    launch = function.launch
    choices = [node.attr.choices for node in _dynamic(array)]
    if not array.loads:
        array.home = "nowhere"
    elif _only_constants(array):
        array.home = "constants"
        if max(choices, default=0) > _MAX_SELECTED_CONSTANTS:
            words = [
                array.constants[slot].attr if slot in array.constants else 0 for slot in range(array.length)
            ]
            table = struct.pack(f"<{array.length}I", *words) + bytes(-4 * array.length % 16)
            starts = range(0, len(launch.constant_data), 16)
            array.base = next((at for at in starts if launch.constant_data.startswith(table, at)), -1)
            if array.base < 0:
                array.base, launch.constant_data = len(launch.constant_data), launch.constant_data + table
            array.home = "table"
    elif choices and (array.length > _MAX_SELECTED_SCALARS or sum(choices) > _MAX_SELECTS):
        array.home, array.base = "scratch", reserve_scratch(launch, 4 * array.length)


def reserve_scratch(launch: Launch, size: int) -> int:
    """Returns the offset."""
    launch.scratch_bytes += size
    if launch.scratch_bytes > MAX_SCRATCH_BYTES:
        raise Unsupported(f"more than {MAX_SCRATCH_BYTES} bytes of local variables")
    return launch.scratch_bytes - size


class _Lowering(Rebuilder):
    """Phis become variables too, so that one mechanism joins both them and the arrays."""

    def __init__(self, function: Function, options: Options, arrays: dict[int, _Array]) -> None:
        super().__init__(function, options, {"load_local": self._load, "store_local": self._store})
        self._arrays = arrays
        self._variables = Variables(self.builder)
        self._loops: list[Loop] = []
        for key, array in arrays.items():
            if array.home == "registers":
                scalars = [self.builder.undef(32)] * array.length
                self._variables.state[key] = scalars
                for node in array.loads + array.stores:
                    bits, span = node.bits or node.args[1].bits, _span(node.attr)
                    if bits != 32:
                        scalars[span] = [self.builder.undef(bits)] * len(scalars[span])

    def _address(self, array: _Array, local: Local, index: Node, bits: int) -> tuple[Node, Access]:
        address = self.builder.emit("imul", index, self.builder.const(4 * local.stride))
        access = Access(array.base + 4 * local.offset, 2 if bits == 16 else 4, readonly=array.home == "table")
        return address, access

    def _load(self, b: Builder, node: Node, args: tuple[Node, ...]) -> Node:
        local, (index,), bits = node.attr, args, node.bits
        array = self._arrays.get(local.variable)
        if array is None:
            return b.make(node.op, args, bits, local)
        if array.home == "registers":
            return pick(b, index, self._variables.state[local.variable][_span(local)], bits)
        if array.home == "constants" or (array.home == "table" and index.op is CONST):
            slots = range(array.length)[_span(local)]
            if index.op is CONST:
                slots, index = slots[index.attr : index.attr + 1], b.const(0)
            constants = [array.constants.get(slot) for slot in slots]
            return pick(b, index, [self.new[old] if old else b.undef(bits) for old in constants], bits)
        address, access = self._address(array, local, index, bits)
        width = 16 if bits == 16 else 32
        if array.home == "table":
            table = b.emit("descriptor", b.const(0), attr=_CONSTANT_DATA)
            value = b.emit("load_buffer", table, address, bits=width, attr=access)
        else:
            value = b.emit("load_scratch", address, bits=width, attr=access)
        return b.emit("ine", value, b.const(0)) if bits == 1 else value

    def _store(self, b: Builder, node: Node, args: tuple[Node, ...]) -> None:
        local, (index, value) = node.attr, args
        array = self._arrays.get(local.variable)
        if array is None:
            b.make(node.op, args, 0, local)
        elif array.home == "registers":
            scalars = list(self._variables.state[local.variable])
            self._variables.state[local.variable] = scalars
            if index.op is not CONST:
                scalars[_span(local)] = replaced(b, index, scalars[_span(local)], value)
            elif (slot := _slot(local, index)) is not None:
                scalars[slot] = value
        elif array.home == "scratch" and value.op is not UNDEF:
            address, access = self._address(array, local, index, value.bits)
            word = b.emit("select", value, b.const(1), b.const(0)) if value.bits == 1 else value
            b.emit("store_scratch", address, word, attr=access)

    def _assigning(self, key: Hashable, emit: Callable[[], Values | None]) -> Callable[[], bool]:
        def run() -> bool:
            values = emit()
            if values is not None:
                self._variables.state[key] = values
            return values is not None

        return run

    def branch(self, node: If, condition: Node) -> Values | None:
        then = self._assigning(node, lambda: self.arm(node, True))
        otherwise = self._assigning(node, lambda: self.arm(node, False))
        reached = self._variables.branch(condition, then, otherwise, node.attr)
        return self._variables.state.pop(node) if reached else None

    def loop(self, node: Loop, initial: tuple[Node, ...]) -> Values | None:
        variables, params = self._variables, (node, "params")

        def body() -> Values | None:
            self.new.update(zip(node.params, variables.state.pop(params) or (), strict=True))
            return self.region(node.body)

        variables.state[params] = initial
        self._loops.append(node)
        reached = variables.loop([params, *_stored(node.body)], self._assigning(params, body), node.attr)
        self._loops.pop()
        return variables.state.pop(node) if reached else None

    def leave(self, values: Values) -> None:
        self._variables.state[self._loops[-1]] = values
        self._variables.leave()


def _span(local: Local) -> slice:
    return slice(local.offset, local.offset + local.stride * local.choices, local.stride)


def _stored(region: Region) -> list[int]:
    return [node.attr.variable for node in walk(region) if node.op.name == "store_local"]
