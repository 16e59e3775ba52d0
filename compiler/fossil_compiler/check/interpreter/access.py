"""Pointers, loads, stores, atomics and barriers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fossil_compiler.check.interpreter.datatypes import MatrixLayout
from fossil_compiler.check.interpreter.floats import relaxed
from fossil_compiler.check.interpreter.memory import Storage
from fossil_compiler.check.interpreter.program import Variable
from fossil_compiler.check.interpreter.state import MemoryKey, Pointer, State, is_buffer, widened
from fossil_compiler.check.interpreter.values import (
    F32,
    Array,
    Undecidable,
    Value,
    chosen,
    exact,
    from_bits,
    integer,
    to_bits,
    undefined,
)
from fossil_compiler.check.workload import Descriptor
from fossil_compiler.spirv import enums
from fossil_compiler.spirv.reader import Instruction

Handler = Callable[[State, Instruction], Any]

UNSIZED_DESCRIPTORS = 48
"""How many elements a workload gives an unsized array of descriptors."""
MAX_DESCRIPTORS = 1024
_PRIVATE = ("Function", "Private", "Input", "Output")
_CHANGED_IN_PLACE = ("array", "struct")
_FAR = 1 << 30  # beyond this many bytes, an address that is out of range may wrap into range


def descriptor_count(variable: Variable) -> int:
    count, type_ = 1, variable.type
    while type_.kind == "array":
        count, type_ = count * (type_.length or UNSIZED_DESCRIPTORS), type_.element
    return min(count, MAX_DESCRIPTORS)


def _variable(state: State, instruction: Instruction) -> Pointer:
    program, operands = state.program, instruction.operands
    decorations = program.module.decorations.get(instruction.result, {})
    initializer = operands[1] if len(operands) > 1 else None
    held = program.types[instruction.type].element
    variable = Variable(instruction.result, held, "Function", decorations, initializer, state.depth)
    state.allocate(variable)
    return Pointer(variable, variable.type)


def _chain(state: State, instruction: Instruction) -> Pointer:
    program = state.program
    base: Pointer = state.registers[instruction.operands[0]]
    variable, type_, matrix = base.variable, base.type, base.matrix
    offset, element, invalid = base.offset, base.element, base.invalid
    in_bytes = is_buffer(variable) or variable.storage == "PushConstant"
    described = is_buffer(variable) or variable.storage == "UniformConstant"
    for id_ in instruction.operands[1:]:
        if type_.kind == "struct":
            member = program.number(id_)
            if in_bytes:
                matrix = MatrixLayout.of(type_.members[member])
            offset = offset + (type_.members[member]["Offset"][0] if in_bytes else type_.starts[member])
            type_ = type_.parts[member]
            continue
        selects_descriptor = described and _holds(type_, variable)
        limit = type_.length or (UNSIZED_DESCRIPTORS if selects_descriptor else _FAR)
        index: Any
        if (
            id_ in program.constants
            and program.number(id_) < limit
            and not program.constants[id_].error.any()
        ):
            index = program.number(id_)
        else:
            value = state.registers[id_]
            index = value.signed(program.type_of[id_].scalar.bits)[0]
            outside = (value.error[0] > 0) | (index < 0) | (index >= limit)
            if outside.any():
                state.undefined_address |= bool((state.mask & (value.error[0] > 0)).any())
                index = np.where(outside, 0, index)
                invalid = outside if invalid is None else invalid | outside
        if selects_descriptor:
            element = element * type_.length + index
        else:
            offset = offset + index * (type_.stride(matrix) if in_bytes else type_.element.size)
        type_ = type_.element
    nonuniform = base.nonuniform or (
        described
        and any(program.decorated(id_, "NonUniform") for id_ in (instruction.result, *instruction.operands))
    )
    return Pointer(variable, type_, offset, invalid, element, matrix, nonuniform)


def _holds(type_: Any, variable: Variable) -> bool:
    """Whether this is an array of the variable's descriptors."""
    if type_.kind != "array":
        return False
    return type_.element is variable.resource or _holds(type_.element, variable)


def _invalid(state: State, pointer: Pointer) -> Array:
    invalid: Array = np.zeros(state.lanes, bool) if pointer.invalid is None else pointer.invalid
    return invalid


def _handles(state: State, pointer: Pointer, nonuniform: bool) -> Value:
    """An image or sampler is a number made of its variable, its element and whether it may diverge."""
    copies = pointer.variable.resource.size
    count = max(pointer.type.size // max(copies, 1), 1)
    elements = (pointer.element * count + np.arange(count).repeat(copies)[:, None]) + 0 * state.lane_ids
    numbers = (pointer.variable.id * MAX_DESCRIPTORS + elements) * 2 + nonuniform
    return exact(numbers).unless(_invalid(state, pointer) | (elements >= MAX_DESCRIPTORS))


def descriptor_of(state: State, handle: int) -> Descriptor:
    variable, element = divmod(handle // 2, MAX_DESCRIPTORS)
    return (*state.program.variables[variable].binding, element)


def distinct(state: State, keys: Array, valid: Array, may_diverge: bool) -> Iterator[tuple[int, Array]]:
    """Each descriptor that the active lanes name, with its lanes. Undeclared divergence is undefined."""
    lanes = state.mask & valid
    present = keys[lanes]
    if not np.array_equal(lanes, state.mask):
        state.undefined_address = True
        if not may_diverge:
            return
    if len(present) and (present == present[0]).all():
        yield int(present[0]), lanes
    elif may_diverge:
        yield from ((int(key), lanes & (keys == key)) for key in np.unique(present))
    else:
        by_group = [keys[lanes & (state.clock.group == group)] for group in range(state.clock.group[-1] + 1)]
        if state.workload.stage == "cs" and all(len(set(own.tolist())) <= 1 for own in by_group):
            yield from distinct(state, keys, valid, may_diverge=True)
        else:
            state.undefined_address = True


def _memories(state: State, pointer: Pointer) -> Iterator[tuple[Storage, Array]]:
    """The buffers or images that a pointer reaches, each with its lanes."""
    variable = pointer.variable
    keys: list[tuple[MemoryKey, Array]]
    if variable.storage == "PushConstant":
        keys = [(("push_constants", (0, 0, 0)), state.mask)]
    elif isinstance(pointer.element, int):
        keys = [(("buffers", (*variable.binding, pointer.element)), state.mask)]
    else:
        kind = "buffers" if is_buffer(variable) else image_field(variable)
        valid = ~_invalid(state, pointer)
        found = distinct(state, pointer.element, valid, pointer.nonuniform)
        keys = [((kind, (*variable.binding, element)), lanes) for element, lanes in found]
    for key, lanes in keys:
        if memory := state.memory(key):
            yield memory, lanes


def image_field(variable: Variable) -> str:
    image = variable.resource.image
    return "texel_buffers" if image and image.dimension == "buffer" else "images"


def _addresses(state: State, pointer: Pointer, memory: Storage) -> tuple[Array, Array, Array]:
    """Byte offsets [row, lane], the lanes wholly in range, and those surely and wholly out of range."""
    rows = pointer.type.offsets(pointer.matrix)
    start = pointer.offset + 0 * state.lane_ids
    valid = ~_invalid(state, pointer)
    inside = valid & (start + rows.max(initial=0) < memory.bytes)
    return rows[:, None] + start, inside, valid & (start >= memory.bytes) & (start < _FAR)


def _load_memory(state: State, pointer: Pointer) -> Value:
    result = undefined(pointer.type.size, state.lanes)
    for memory, lanes in _memories(state, pointer):
        offsets, inside, outside = _addresses(state, pointer, memory)
        for scalar, rows in pointer.type.rows.items():
            active = np.broadcast_to(lanes & inside, (len(rows), state.lanes))
            part = memory.read(offsets[rows], scalar.bits, active)
            if scalar.kind == "float":
                part = from_bits(
                    part, scalar.bits, state.program.arithmetic(scalar.bits).denormals == "preserve"
                )
            part = chosen(active, part, result[rows])
            result.centre[rows], result.error[rows] = part.centre, part.error
        result.error[:, lanes & outside] = 0
    return result


def _store_memory(state: State, pointer: Pointer, value: Value) -> None:
    missed = state.mask & state.live
    for memory, lanes in _memories(state, pointer):
        offsets, inside, outside = _addresses(state, pointer, memory)
        missed = missed & ~lanes
        if (lanes & state.live & ~inside & ~outside).any():
            memory.cells.spoil()
        for scalar, rows in pointer.type.rows.items():
            part = to_bits(value[rows], scalar.bits) if scalar.kind == "float" else value[rows]
            active = np.broadcast_to(lanes & inside & state.live, part.centre.shape)
            memory.write(offsets[rows], scalar.bits, part, active)
    if missed.any():
        raise Undecidable("a write through an undefined descriptor")


def _shared_index(state: State, pointer: Pointer) -> tuple[Array, Array]:
    first = state.clock.group * pointer.variable.type.size + pointer.offset
    index = np.arange(pointer.type.size)[:, None] + first
    return index, np.broadcast_to(state.mask & ~_invalid(state, pointer), index.shape)


def _private_rows(state: State, pointer: Pointer) -> Any:
    if isinstance(pointer.offset, int):
        return slice(pointer.offset, pointer.offset + pointer.type.size)
    return np.arange(pointer.type.size)[:, None] + pointer.offset, state.lane_ids


def picked(state: State, whole: Value, pointer: Pointer) -> Value:
    """The part of a private variable's value that a pointer selects."""
    value = whole if pointer.type is pointer.variable.type else whole[_private_rows(state, pointer)]
    if pointer.variable.type.kind in _CHANGED_IN_PLACE:
        value = value.copy()
    return value if pointer.invalid is None else value.unless(pointer.invalid)


def _store_private(state: State, pointer: Pointer, value: Value) -> None:
    variable = pointer.variable
    in_place = variable.type.kind in _CHANGED_IN_PLACE
    if pointer.invalid is not None:
        state.lose(state.mask & pointer.invalid, "a store past the end of a private array")
    whole, rows = state.private[variable.id], _private_rows(state, pointer)
    if not state.alone:
        old = whole[rows]
        if state.unsure is not None:
            # The other side of a caller's branch does not see this call's variables.
            weak = state.unsure & (state.fork_depth >= variable.depth)
            wide, changed = widened(old, value, weak & state.widening)
            state.changes += changed
            value = chosen(weak, chosen(state.widening, wide, pointer.type.either(old, value)), value)
        value = chosen(state.mask, value, old)
    if pointer.type is variable.type and not in_place:
        state.private[variable.id] = value
        return
    if not in_place:
        whole = state.private[variable.id] = whole.copy()
    whole.centre[rows], whole.error[rows] = value.centre, value.error


def load(state: State, pointer: Pointer, nonuniform: bool = False) -> Value:
    variable = pointer.variable
    if variable.storage in _PRIVATE:
        return picked(state, state.private[variable.id], pointer)
    state.require_in_step()
    if variable.storage == "UniformConstant" and pointer.type.kind != "scalar":
        return _handles(state, pointer, nonuniform or pointer.nonuniform)
    elif variable.storage == "Workgroup":
        value = state.shared_cells(variable).read(*_shared_index(state, pointer))
        value = value.unless(_invalid(state, pointer))
    else:
        value = _load_memory(state, replace(pointer, nonuniform=True) if nonuniform else pointer)
    return value


def store(state: State, pointer: Pointer, value: Value) -> None:
    variable = pointer.variable
    if variable.storage in _PRIVATE:
        _store_private(state, pointer, value)
        return
    state.require_in_step()
    if state.unsure is not None:
        value = value.unless(state.unsure)
    if variable.storage != "Workgroup":
        _store_memory(state, pointer, value)
    elif (state.mask & _invalid(state, pointer)).any():
        raise Undecidable("a store past the end of a shared array")
    else:
        index, active = _shared_index(state, pointer)
        state.shared_cells(variable).write(index, value, active)


def _load(state: State, instruction: Instruction) -> Value:
    pointer: Pointer = state.registers[instruction.operands[0]]
    decorations = pointer.variable.decorations
    if "BuiltIn" in decorations and enums.BUILTINS.get(decorations["BuiltIn"][0]) == "HelperInvocation":
        return exact(~state.live[None])
    value = load(state, pointer, state.program.decorated(instruction.result, "NonUniform"))
    if "RelaxedPrecision" in decorations and pointer.type.scalar == F32:
        return value if state.program.decorated(instruction.result, "RelaxedPrecision") else relaxed(value)
    return value


def _store(state: State, instruction: Instruction) -> None:
    store(state, state.registers[instruction.operands[0]], state.registers[instruction.operands[1]])


def _copy(state: State, instruction: Instruction) -> None:
    store(
        state, state.registers[instruction.operands[0]], load(state, state.registers[instruction.operands[1]])
    )


def _array_length(state: State, instruction: Instruction) -> Value:
    pointer, member = state.registers[instruction.operands[0]], instruction.operands[1]
    start, stride = (
        pointer.type.members[member]["Offset"][0],
        pointer.type.parts[member].stride(MatrixLayout()),
    )
    result = undefined(1, state.lanes)
    for memory, lanes in _memories(state, pointer):
        result = chosen(lanes, result.like((memory.bytes - start) // stride), result)
    return result


_SIGN = 1 << 31
_COMMUTATIVE: dict[str, tuple[int, Any, int]] = {
    "AtomicIAdd": (1, np.add, 0),
    "AtomicISub": (1, np.subtract, 0),
    "AtomicIIncrement": (1, np.add, 0),
    "AtomicIDecrement": (1, np.subtract, 0),
    "AtomicUMin": (2, np.minimum, 0),
    "AtomicUMax": (3, np.maximum, 0),
    "AtomicSMin": (4, np.minimum, _SIGN),
    "AtomicSMax": (5, np.maximum, _SIGN),
    "AtomicAnd": (6, np.bitwise_and, 0),
    "AtomicOr": (7, np.bitwise_or, 0),
    "AtomicXor": (8, np.bitwise_xor, 0),
}


def _commutative_atomic(state: State, instruction: Instruction) -> Value:
    pointer: Pointer = state.registers[instruction.operands[0]]
    result = undefined(1, state.lanes)
    operand = state.registers[instruction.operands[3]] if len(instruction.operands) > 3 else result.like(1)
    if state.unsure is not None:
        operand = operand.unless(state.unsure)
    state.require_in_step()
    kind, function, flip = _COMMUTATIVE[instruction.op]
    writers = state.mask & state.live
    if not (writers & _invalid(state, pointer)).any():
        if pointer.variable.storage == "Workgroup":
            index, active = _shared_index(state, pointer)
            return state.shared_cells(pointer.variable).combine(index, operand, active, kind, function, flip)
        memories = list(_memories(state, pointer))
        if memories and all(memory.cell_bytes == 4 for memory, _ in memories):
            for memory, lanes in memories:
                offsets, inside, outside = _addresses(state, pointer, memory)
                if (lanes & writers & ~inside & ~outside).any():
                    memory.cells.spoil()
                active = (lanes & writers & inside)[None]
                old = memory.cells.combine(
                    np.where(active, offsets, 0) // 4, operand, active, kind, function, flip
                )
                result = chosen(active, old, result)
            return result
    return _exclusive(
        state,
        pointer,
        lambda old: integer(
            function(old.unsigned() ^ flip, operand.unsigned() ^ flip) ^ flip, 32, old, operand
        ),
    )


def _exclusive(state: State, pointer: Pointer, update: Callable[[Value], Value]) -> Value:
    """An atomic whose order matters: a load and a store, which race if another lane is there."""
    old = load(state, pointer)
    store(state, pointer, update(old))
    return old.unless(~state.live)


def _ordered_atomic(state: State, instruction: Instruction) -> Value:
    op, registers, math = instruction.op, state.registers, state.program.arithmetic(32)
    last = registers[instruction.operands[-1]]

    def update(old: Value) -> Value:
        if op == "AtomicCompareExchange":
            swapped = chosen(old.centre == last.centre, registers[instruction.operands[4]], old)
            return swapped.unless(old.error + last.error > 0)
        functions = {"AtomicFAddEXT": math.add, "AtomicFMinEXT": math.minimum, "AtomicFMaxEXT": math.maximum}
        return functions[op](old, last) if op in functions else last

    return _exclusive(state, registers[instruction.operands[0]], update)


def _barrier(state: State, instruction: Instruction) -> None:
    if state.workload.stage != "cs" or state.program.number(instruction.operands[0]) != 2:
        return
    state.require_in_step()
    if state.unsure is not None:
        raise Undecidable("a barrier that may or may not be reached")
    missing = state.mask.reshape(-1, state.group_size).any(1).repeat(state.group_size) & ~state.mask
    if missing.any():
        state.absent = missing if state.absent is None else state.absent | missing
    state.clock.epoch += state.mask


ACCESSES: dict[str, Handler] = {
    "Variable": _variable,
    "AccessChain": _chain,
    "InBoundsAccessChain": _chain,
    "Load": _load,
    "AtomicLoad": _load,
    "Store": _store,
    "AtomicStore": lambda state, at: store(
        state, state.registers[at.operands[0]], state.registers[at.operands[3]]
    ),
    "CopyMemory": _copy,
    "ArrayLength": _array_length,
    "ControlBarrier": _barrier,
    **dict.fromkeys(_COMMUTATIVE, _commutative_atomic),
    **dict.fromkeys(("AtomicExchange", "AtomicCompareExchange"), _ordered_atomic),
    **dict.fromkeys(("AtomicFAddEXT", "AtomicFMinEXT", "AtomicFMaxEXT"), _ordered_atomic),
}
