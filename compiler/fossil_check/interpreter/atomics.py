"""Atomics. Those that commute leave a known value in memory, although their order is not known."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fossil_check.interpreter.access import (
    addresses,
    decoded,
    encoded,
    invalid_lanes,
    load,
    memories,
    shared_index,
    store,
)
from fossil_check.interpreter.floats import Arithmetic, shown
from fossil_check.interpreter.memory import Batch
from fossil_check.interpreter.state import Handler, Pointer, State
from fossil_check.interpreter.values import (
    UNDEFINED,
    Array,
    Scalar,
    Undecidable,
    Value,
    between,
    chosen,
    integer,
    undefined,
    whole_numbers,
)
from fossil_spirv.reader import Instruction

Update = Callable[[Scalar, Arithmetic, Value, Value, Batch], Value]
"""From the old values, one for each place, and the operands, one for each lane, to the new values."""


def _applied(function: Any, old: Array, operands: Array, batch: Batch) -> Array:
    new = old.copy()
    function.at(new[0], batch.places, operands[0])
    return new


def _on_integers(function: Any, signed: bool = False) -> Update:
    def update(scalar: Scalar, math: Arithmetic, old: Value, operand: Value, batch: Batch) -> Value:
        old, operand = whole_numbers(old, scalar), whole_numbers(operand, scalar)
        before, given = (each.signed(scalar.bits) if signed else each.unsigned() for each in (old, operand))
        unknown = _applied(np.maximum, old.error, operand.error, batch) > 0
        return integer(_applied(function, before, given, batch), scalar.bits, invalid=unknown)

    return update


def _extreme(function: Any) -> Update:
    def update(scalar: Scalar, math: Arithmetic, old: Value, operand: Value, batch: Batch) -> Value:
        ends = [_applied(function, *pair, batch) for pair in zip(old.bounds(), operand.bounds(), strict=True)]
        unknown = _applied(np.maximum, old.error, operand.error, batch) == UNDEFINED
        return math.moved(between(ends[0], ends[1]).unless(unknown))

    return update


def _add_floats(scalar: Scalar, math: Arithmetic, old: Value, operand: Value, batch: Batch) -> Value:
    """Any addition so far may come last, so each may round a sum as large as all the terms together."""
    count, size = batch.tally
    np.maximum(size, np.abs(old.centre[0]), out=size)
    np.add.at(size, batch.places, np.abs(operand.centre[0]))
    np.add.at(count, batch.places, 1)
    error = _applied(np.add, old.error, shown(operand.error), batch)
    rounding = count * ((size + error) * math.unit + math.format.tiny)
    centre = _applied(np.add, old.centre, operand.centre, batch)
    return math.finish(centre, error + rounding).unless(size > math.format.largest)


_COMMUTATIVE: dict[str, tuple[int, Update]] = {  # those with one number commute with each other
    "AtomicIAdd": (1, _on_integers(np.add)),
    "AtomicISub": (1, _on_integers(np.subtract)),
    "AtomicIIncrement": (1, _on_integers(np.add)),
    "AtomicIDecrement": (1, _on_integers(np.subtract)),
    "AtomicUMin": (2, _on_integers(np.minimum)),
    "AtomicUMax": (3, _on_integers(np.maximum)),
    "AtomicSMin": (4, _on_integers(np.minimum, signed=True)),
    "AtomicSMax": (5, _on_integers(np.maximum, signed=True)),
    "AtomicAnd": (6, _on_integers(np.bitwise_and)),
    "AtomicOr": (7, _on_integers(np.bitwise_or)),
    "AtomicXor": (8, _on_integers(np.bitwise_xor)),
    "AtomicFAddEXT": (9, _add_floats),
    "AtomicFMinEXT": (10, _extreme(np.minimum)),
    "AtomicFMaxEXT": (11, _extreme(np.maximum)),
}


def _commutative(state: State, instruction: Instruction) -> Value:
    pointer = state.pointer(instruction.operands[0])
    scalar = pointer.type.scalar
    if len(instruction.operands) > 3:
        operand = state.registers[instruction.operands[3]]
    else:
        operand = integer(np.ones((1, state.lanes), np.int64), scalar.bits)
    if state.unsure is not None:
        operand = operand.unless(state.unsure)
    state.require_in_step()
    kind, function = _COMMUTATIVE[instruction.op]
    # Memory does its arithmetic apart from the shader's, and may flush whatever the shader asks for.
    math = replace(state.program.arithmetic(max(scalar.bits, 16)).loose, denormals=None)

    def update(old: Value, batch: Batch) -> Value:
        return function(scalar, math, old, operand[:, batch.lanes], batch)

    if pointer.variable.storage != "Workgroup":
        return _in_memory(state, pointer, kind, update)
    if (state.mask & invalid_lanes(state, pointer)).any():
        raise Undecidable("a store past the end of a shared array")
    index, _ = shared_index(state, pointer)
    return state.shared_cells(pointer.variable).combine(index, state.mask, kind, update)


def _in_memory(state: State, pointer: Pointer, kind: int, update: Callable[[Value, Batch], Value]) -> Value:
    scalar, missed = pointer.type.scalar, state.mask & state.live
    result = undefined(pointer.type.size, state.lanes)

    def on_bits(old: Value, batch: Batch) -> Value:
        return encoded(state, scalar, update(decoded(state, scalar, old), batch))

    for memory, lanes in memories(state, pointer):
        offsets, inside, outside = addresses(state, pointer, memory)
        missed = missed & ~lanes
        if (lanes & state.live & ~inside & ~outside).any():
            memory.cells.spoil()
        active = lanes & state.live & inside
        old = memory.combine(offsets, scalar.row_bits, active, kind, on_bits)
        result = chosen(active, decoded(state, scalar, old), result)
    if missed.any():
        raise Undecidable("a write through an undefined descriptor or address")
    return result


def _exclusive(state: State, pointer: Pointer, update: Callable[[Value], Value]) -> Value:
    """An atomic whose order matters: a load and a store, which race if another lane is there."""
    old = load(state, pointer)
    store(state, pointer, update(old))
    return old.unless(~state.live)


def _exchange(state: State, instruction: Instruction) -> Value:
    last: Value = state.registers[instruction.operands[-1]]

    def update(old: Value) -> Value:
        if instruction.op == "AtomicExchange":
            return last
        swapped = chosen((old.centre == last.centre).all(0), state.registers[instruction.operands[4]], old)
        return swapped.unless((old.error + last.error).any(0))

    return _exclusive(state, state.pointer(instruction.operands[0]), update)


ATOMICS: dict[str, Handler] = {
    **dict.fromkeys(_COMMUTATIVE, _commutative),
    **dict.fromkeys(("AtomicExchange", "AtomicCompareExchange"), _exchange),
}
