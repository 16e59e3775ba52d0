"""Pointers, loads, stores and barriers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fossil_check.interpreter.datatypes import MatrixLayout, Type
from fossil_check.interpreter.floats import relaxed
from fossil_check.interpreter.memory import Hazards, Storage
from fossil_check.interpreter.program import PHYSICAL, Variable
from fossil_check.interpreter.state import Handler, MemoryKey, Pointer, State, is_buffer, widened
from fossil_check.interpreter.values import (
    F32,
    Array,
    Scalar,
    Undecidable,
    Value,
    chosen,
    exact,
    integer,
    some,
    to_bits,
    undefined,
)
from fossil_check.workload import Descriptor
from fossil_spirv import enums
from fossil_spirv.reader import Instruction

MAX_DESCRIPTORS = 1024
_PRIVATE = ("Function", "Private", "Input", "Output")
_FAR = 1 << 30  # beyond this many bytes, an address that is out of range may wrap into range
_WRAP = 1 << 32
_MERGED = 64  # the most bytes of one load
_UNDERRUN = "underrun"


def _variable(state: State, instruction: Instruction) -> Pointer:
    pointer: Pointer | None = state.registers.get(instruction.result)  # from an earlier call
    if pointer is None or pointer.variable.depth != state.depth:
        program, operands = state.program, instruction.operands
        decorations = program.module.decorations.get(instruction.result, {})
        initializer = operands[1] if len(operands) > 1 else None
        held = program.types[instruction.type].element
        variable = Variable(instruction.result, held, "Function", decorations, initializer, state.depth)
        pointer = Pointer(variable, held)
    state.allocate(pointer.variable)
    return pointer


def _address_chain(state: State, instruction: Instruction) -> Value:
    program, (base, *indices) = state.program, instruction.operands
    type_, matrix = program.type_of[base], state.layouts.get(base, MatrixLayout())
    address, unknown = state.signed(base)
    if "Ptr" in instruction.op:
        index, unknown_index = state.signed(indices.pop(0))
        address, unknown = address + index * type_.decorations["ArrayStride"][0], unknown | unknown_index
    type_ = type_.element
    for id_ in indices:
        if type_.kind == "struct":
            member = type_.members[program.number(id_)]
            address, matrix = address + member["Offset"][0], MatrixLayout.of(member)
            type_ = type_.parts[program.number(id_)]
        else:
            index, unknown_index = state.signed(id_)
            outside = (index < 0) | (index >= (type_.length or _FAR))
            address, unknown = address + index * type_.stride(matrix), unknown | unknown_index | outside
            type_ = type_.element
    state.layouts[instruction.result] = matrix
    return integer(address[None], 64, invalid=unknown)


def _pointer_stride(state: State, id_: int, pointer: Pointer) -> int:
    """In the unit of the pointer's offset."""
    if is_buffer(pointer.variable):
        return state.program.type_of[id_].decorations.get("ArrayStride", (0,))[0]
    return pointer.type.size


def _stepped(state: State, id_: int, steps: int) -> Pointer:
    """A variable pointer, moved along the array that it points into."""
    base: Pointer = state.registers[id_]
    index, unknown = state.signed(steps)
    state.undefined_address |= bool((state.mask & unknown).any())
    limit = _FAR if is_buffer(base.variable) else base.variable.type.size - base.type.size + 1
    offset = base.offset + index * _pointer_stride(state, id_, base)
    invalid = invalid_lanes(state, base) | unknown | (offset < 0) | (offset >= limit)
    return replace(base, offset=np.where(invalid, 0, offset), invalid=invalid)


def _chain(state: State, instruction: Instruction) -> Pointer | Value:
    program = state.program
    if program.type_of[instruction.operands[0]].storage == PHYSICAL:
        return _address_chain(state, instruction)
    base, indices = state.registers[instruction.operands[0]], instruction.operands[1:]
    if "Ptr" in instruction.op:
        base, indices = _stepped(state, instruction.operands[0], indices[0]), indices[1:]
    variable, type_, matrix = base.variable, base.type, base.matrix
    offset, element, invalid = base.offset, base.element, base.invalid
    in_bytes = is_buffer(variable) or variable.storage == "PushConstant"
    described = is_buffer(variable) or variable.storage == "UniformConstant"
    for id_ in indices:
        if type_.kind == "struct":
            member = program.number(id_)
            if in_bytes:
                matrix = MatrixLayout.of(type_.members[member])
            offset = offset + (type_.members[member]["Offset"][0] if in_bytes else type_.starts[member])
            type_ = type_.parts[member]
            continue
        selects_descriptor = described and _holds(type_, variable)
        limit = type_.length or (MAX_DESCRIPTORS if selects_descriptor else _FAR)
        index: Any
        if (
            id_ in program.constants
            and program.number(id_) < limit
            and not some(program.constants[id_].error)
        ):
            index = program.number(id_)
        else:
            index, unknown = state.signed(id_)
            outside = unknown | (index < 0) | (index >= limit)
            if (
                state.workload.robust
                and is_buffer(variable)
                and type_.kind == "array"
                and not selects_descriptor
            ):
                # Such an index has the same address, if that wraps, but is never inside the buffer.
                index, outside = np.where(outside, index % _WRAP + _WRAP, index), unknown
            if some(outside):
                state.undefined_address |= bool(some(state.mask & outside))
                if is_buffer(variable) and some(before := state.mask & (index < 0) & (index >= -_MERGED)):
                    _note_underrun(state, variable, np.flatnonzero(before))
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


def _note_underrun(state: State, variable: Variable, lanes: Array) -> None:
    """A load just before a buffer may be merged with one of its first bytes, and then both give 0."""
    hazards = state.hazards.setdefault((_UNDERRUN, variable.binding), Hazards())
    lanes = np.union1d(hazards.reads, lanes)
    hazards.grown, hazards.reads = hazards.grown or len(lanes) > len(hazards.reads), lanes


def _holds(type_: Type, variable: Variable) -> bool:
    """Whether this is an array of the variable's descriptors."""
    if type_.kind != "array":
        return False
    return type_.element is variable.resource or _holds(type_.element, variable)


def invalid_lanes(state: State, pointer: Pointer) -> Array:
    invalid: Array = np.zeros(state.lanes, bool) if pointer.invalid is None else pointer.invalid
    return invalid


def _handles(state: State, pointer: Pointer, nonuniform: bool) -> Value:
    """An image or sampler is a number made of its variable, its element and whether it may diverge."""
    copies = pointer.variable.resource.size
    count = max(pointer.type.size // max(copies, 1), 1)
    elements = (pointer.element * count + np.arange(count).repeat(copies)[:, None]) + 0 * state.lane_ids
    numbers = (pointer.variable.id * MAX_DESCRIPTORS + elements) * 2 + nonuniform
    return exact(numbers).unless(invalid_lanes(state, pointer) | (elements >= MAX_DESCRIPTORS))


def descriptor_of(state: State, handle: int) -> Descriptor:
    variable, element = divmod(handle // 2, MAX_DESCRIPTORS)
    return (*state.program.variables[variable].binding, element)


def distinct(state: State, keys: Array, valid: Array, may_diverge: bool) -> Iterator[tuple[int, Array]]:
    """Each descriptor that the active lanes name, with its lanes. Undeclared divergence is undefined."""
    lanes = state.mask & valid
    present = keys[lanes]
    if some(lanes) != some(state.mask):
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


def memories(state: State, pointer: Pointer) -> Iterator[tuple[Storage, Array]]:
    """The buffers or images that a pointer reaches, each with its lanes."""
    variable = pointer.variable
    keys: list[tuple[MemoryKey, Array]]
    if variable.storage == "PushConstant":
        keys = [(("push_constants", (0, 0, 0)), state.mask)]
    elif isinstance(pointer.element, int):
        keys = [(("buffers", (*variable.binding, pointer.element)), state.mask)]
    else:
        kind = "buffers" if is_buffer(variable) else image_field(variable)
        valid = ~invalid_lanes(state, pointer)
        found = distinct(state, pointer.element, valid, pointer.nonuniform)
        keys = [((kind, (*variable.binding, element)), lanes) for element, lanes in found]
    for key, lanes in keys:
        if memory := state.memory(key):
            yield memory, lanes
        else:
            state.undefined_address = True


def image_field(variable: Variable) -> str:
    image = variable.resource.image
    return "texel_buffers" if image and image.dimension == "buffer" else "images"


def addresses(state: State, pointer: Pointer, memory: Storage) -> tuple[Array, Array, Array]:
    """Byte offsets [row, lane], the lanes wholly in range, and those surely and wholly out of range."""
    rows = pointer.type.offsets(pointer.matrix)
    start = pointer.offset + 0 * state.lane_ids
    valid = ~invalid_lanes(state, pointer)
    inside = valid & (start + rows.max(initial=0) < memory.bytes)
    wrapped = start % _WRAP
    is_near = wrapped + rows.max(initial=0) < _WRAP if state.workload.robust else start < _FAR
    offsets = rows[:, None] + start
    return (
        memory.fold.place_of(offsets) if memory.fold else offsets,
        inside,
        valid & (wrapped >= memory.bytes) & is_near,
    )


def decoded(state: State, scalar: Scalar, bits: Value) -> Value:
    """The value that memory holds the bits of."""
    if scalar.kind != "float":
        return bits
    return state.program.arithmetic(scalar.bits).decoded(bits)


def encoded(state: State, scalar: Scalar, value: Value) -> Value:
    if scalar.kind != "float":
        return value
    return to_bits(state.program.arithmetic(scalar.bits).handed_on(value), scalar.bits)


def _load_memory(state: State, pointer: Pointer) -> Value:
    uniform = isinstance(pointer.offset, int) and isinstance(pointer.element, int) and pointer.invalid is None
    place = (pointer.variable, pointer.element, pointer.offset, pointer.type, pointer.matrix)
    if uniform and place in state.uniforms:
        return state.uniforms[place]
    result = undefined(pointer.type.size, state.lanes)
    for memory, lanes in memories(state, pointer):
        if uniform and memory.cells.hazards is None:
            lanes, state.uniforms[place] = np.ones_like(lanes), result
        offsets, inside, outside = addresses(state, pointer, memory)
        if is_buffer(pointer.variable) and (
            known := state.hazards.get((_UNDERRUN, pointer.variable.binding))
        ):
            inside = inside & ((pointer.offset >= _MERGED) | ~np.isin(state.lane_ids, known.reads))
        for scalar, rows in pointer.type.rows.items():
            active = np.broadcast_to(lanes & inside, (len(rows), state.lanes))
            bits = memory.read(offsets[rows], scalar.row_bits, active, pointer.variable.read_only)
            part = chosen(active, decoded(state, scalar, bits), result[rows])
            result.centre[rows], result.error[rows] = part.centre, part.error
        result.error[:, lanes & outside] = 0
    return result


def _store_memory(state: State, pointer: Pointer, value: Value) -> None:
    missed = state.mask & state.live
    for memory, lanes in memories(state, pointer):
        offsets, inside, outside = addresses(state, pointer, memory)
        missed = missed & ~lanes
        if some(lanes & state.live & ~inside & ~outside):
            memory.cells.spoil()
        for scalar, rows in pointer.type.rows.items():
            active = np.broadcast_to(lanes & inside & state.live, (len(rows), state.lanes))
            memory.write(offsets[rows], scalar.row_bits, encoded(state, scalar, value[rows]), active)
    if some(missed):
        raise Undecidable("a write through an undefined descriptor or address")


def shared_index(state: State, pointer: Pointer) -> tuple[Array, Array]:
    first = state.clock.group * pointer.variable.type.size + pointer.offset
    index = np.arange(pointer.type.size)[:, None] + first
    return index, np.broadcast_to(state.mask & ~invalid_lanes(state, pointer), index.shape)


def _private_rows(state: State, pointer: Pointer) -> Any:
    if isinstance(pointer.offset, int):
        return slice(pointer.offset, pointer.offset + pointer.type.size)
    return np.arange(pointer.type.size)[:, None] + pointer.offset, state.lane_ids


def picked(state: State, whole: Value, pointer: Pointer) -> Value:
    """The part of a private variable's value that a pointer selects."""
    value = whole if pointer.type is pointer.variable.type else whole[_private_rows(state, pointer)]
    if pointer.variable.changes_in_place:
        value = value.copy()
    return value if pointer.invalid is None else value.unless(pointer.invalid)


def _weakly_stored(state: State, type_: Type, old: Value, new: Value, lanes: Array) -> Value:
    """These lanes may or may not run the store."""
    result = chosen(lanes, type_.either(old, new), new)
    if some(looping := lanes & state.widening):
        wide, changed = widened(old, new, looping)
        state.changes += changed
        result = chosen(looping, wide, result)
    return result


def _store_private(state: State, pointer: Pointer, value: Value) -> None:
    variable = pointer.variable
    in_place = variable.changes_in_place
    if pointer.invalid is not None:
        state.lose(state.mask & pointer.invalid, "a store past the end of a private array")
    whole, rows = state.private[variable.id], _private_rows(state, pointer)
    if not state.alone:
        old = whole[rows]
        if state.unsure is not None:
            # The other side of a caller's branch does not see this call's variables.
            weak = state.unsure & (state.fork_depth >= variable.depth)
            value = _weakly_stored(state, pointer.type, old, value, weak) if some(weak) else value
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
        return _handles(state, pointer, nonuniform)  # Vulkan asks for it on the image, not its address
    if variable.storage == "Workgroup":
        cells, (index, active) = state.shared_cells(variable), shared_index(state, pointer)
        value = cells.read(index, active).unless(invalid_lanes(state, pointer))
        state.unwritten_shared |= bool(some(active & ~cells.written[index]))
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
    elif some(state.mask & invalid_lanes(state, pointer)):
        raise Undecidable("a store past the end of a shared array")
    else:
        index, active = shared_index(state, pointer)
        state.shared_cells(variable).write(index, value, active)


def _load(state: State, instruction: Instruction) -> Value:
    pointer = state.pointer(instruction.operands[0])
    decorations = pointer.variable.decorations
    if not decorations and pointer.variable.storage in _PRIVATE:
        return picked(state, state.private[pointer.variable.id], pointer)
    if "BuiltIn" in decorations and enums.BUILTINS.get(decorations["BuiltIn"][0]) == "HelperInvocation":
        return exact(~state.live[None])
    value = load(state, pointer, state.program.decorated(instruction.result, "NonUniform"))
    if "RelaxedPrecision" in decorations and pointer.type.scalar == F32:
        return value if state.program.decorated(instruction.result, "RelaxedPrecision") else relaxed(value)
    return value


def _store(state: State, instruction: Instruction) -> None:
    store(state, state.pointer(instruction.operands[0]), state.registers[instruction.operands[1]])


def _copy(state: State, instruction: Instruction) -> None:
    store(state, state.pointer(instruction.operands[0]), load(state, state.pointer(instruction.operands[1])))


def _array_length(state: State, instruction: Instruction) -> Value:
    pointer, member = state.registers[instruction.operands[0]], instruction.operands[1]
    start, stride = (
        pointer.type.members[member]["Offset"][0],
        pointer.type.parts[member].stride(MatrixLayout()),
    )
    result = undefined(1, state.lanes)
    for memory, lanes in memories(state, pointer):
        result = chosen(lanes, result.like((memory.bytes - start) // stride), result)
    return result


def _distance(state: State, instruction: Instruction) -> Value:
    """PtrDiff, PtrEqual and PtrNotEqual. Two variables or descriptors may share their memory."""
    program, ids = state.program, instruction.operands
    first, second = (state.pointer(id_) for id_ in ids)
    invalid = invalid_lanes(state, first) | invalid_lanes(state, second) | (first.element != second.element)
    invalid |= first.variable is not second.variable
    distance = (first.offset - second.offset + 0 * state.lane_ids)[None]
    if instruction.op != "PtrDiff":
        return exact((distance == 0) == (instruction.op == "PtrEqual")).unless(invalid)
    stride = _pointer_stride(state, ids[0], first)
    steps, rest = np.divmod(distance, stride)
    invalid |= (rest[0] != 0) | (stride == 0)
    return integer(steps, program.types[instruction.type].scalar.bits, invalid=invalid)


def _barrier(state: State, instruction: Instruction) -> None:
    if state.workload.stage != "cs" or state.program.number(instruction.operands[0]) != 2:
        return
    state.require_in_step()
    if state.unsure is not None:
        raise Undecidable("a barrier that may or may not be reached")
    missing = state.mask.reshape(-1, state.group_size).any(1).repeat(state.group_size) & ~state.mask
    if some(missing):
        state.absent = missing if state.absent is None else state.absent | missing
    state.clock.epoch += state.mask


ACCESSES: dict[str, Handler] = {
    "Variable": _variable,
    **dict.fromkeys(
        ("AccessChain", "InBoundsAccessChain", "PtrAccessChain", "InBoundsPtrAccessChain"), _chain
    ),
    **dict.fromkeys(("PtrDiff", "PtrEqual", "PtrNotEqual"), _distance),
    "Load": _load,
    "AtomicLoad": _load,
    "Store": _store,
    "AtomicStore": lambda state, at: store(
        state, state.pointer(at.operands[0]), state.registers[at.operands[3]]
    ),
    "CopyMemory": _copy,
    "ArrayLength": _array_length,
    "ControlBarrier": _barrier,
}
