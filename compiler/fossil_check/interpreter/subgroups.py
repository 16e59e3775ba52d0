"""Subgroup operations. Lanes reconverge as early as they can, and fill their subgroups in order.

A result is undefined if it depends on a lane that may or may not take part: one whose path is not
decided, or a helper. Helpers surely take part in moves within a quad, and in its votes under
RequireFullQuadsKHR.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fossil_check.interpreter.floats import Arithmetic
from fossil_check.interpreter.operations import equal, every
from fossil_check.interpreter.state import Handler, State
from fossil_check.interpreter.values import (
    UNDEFINED,
    Array,
    Scalar,
    Value,
    between,
    exact,
    integer,
    whole_numbers,
)
from fossil_spirv import enums
from fossil_spirv.errors import Unsupported
from fossil_spirv.reader import Instruction

_QUAD = 4
_BALLOT_BITS = np.arange(128)[:, None]


def ballot_words(bits: Array) -> Array:
    """The four words of [128, lane] flags."""
    words: Array = (bits << _BALLOT_BITS % 32).reshape(4, 32, -1).sum(1)
    return words


def subgroup_builtins(state: State) -> dict[str, Array | int]:
    size = state.program.subgroup_size
    count, own = -(-state.group_size // size), state.subgroup_places % size
    orders = {"Eq": np.equal, "Ge": np.greater_equal, "Gt": np.greater, "Le": np.less_equal, "Lt": np.less}
    return {
        "SubgroupSize": size,
        "SubgroupLocalInvocationId": own,
        "NumSubgroups": count,
        "SubgroupId": state.subgroup_places // size % count,
        **{
            f"Subgroup{name}Mask": ballot_words(order(_BALLOT_BITS, own) & (size > _BALLOT_BITS))
            for name, order in orders.items()
        },
    }


class _Sets(NamedTuple):
    """The sets of lanes that an operation combines."""

    members: Array  # [place, set]: a lane
    present: Array  # whether that lane takes part
    doubtful: Array  # [set]: some lane may or may not
    of_lane: Array  # the set whose result each lane gets

    def terms(self, value: Value, identity: Any) -> Value:
        """[place, row, set]."""
        centre, error = (rows[:, self.members].transpose(1, 0, 2) for rows in (value.centre, value.error))
        present = self.present[:, None]
        return Value(np.where(present, centre, identity), np.where(present, error, 0.0))

    def spread(self, results: Value) -> Value:
        return results.unless(self.doubtful)[:, self.of_lane]


def _doubtful(state: State, quad: bool) -> Array:
    doubtful = state.lost | state.widening
    if state.unsure is not None:
        doubtful |= state.unsure
    return doubtful if quad else doubtful | (state.mask & ~state.live)


def _lanes_by_place(state: State) -> Array:
    """-1 where a subgroup is not full."""
    size, places = state.program.subgroup_size, state.subgroup_places
    lanes = np.full((places[-1] // size + 1) * size, -1)
    lanes[places] = state.lane_ids
    return lanes


def _sets(state: State, cluster: int = 0, scan: str = "", quad: bool = False) -> _Sets:
    size = min(cluster or state.program.subgroup_size, state.program.subgroup_size)
    members = _lanes_by_place(state).reshape(-1, size).T
    of_lane, own = np.divmod(state.subgroup_places, size)
    counted = members >= 0
    if scan:
        members = members[:, of_lane]
        counted = (members >= 0) & (np.arange(size)[:, None] < own + (scan == "InclusiveScan"))
        of_lane = state.lane_ids
    doubtful: Any = (counted & _doubtful(state, quad)[members]).any(0)
    return _Sets(members, counted & state.mask[members], doubtful, of_lane)


def _arguments(instruction: Instruction) -> tuple[int, ...]:
    """Without the scope, which the older instructions lack."""
    unscoped = instruction.op.startswith("Subgroup") or instruction.op.endswith(("QuadAllKHR", "QuadAnyKHR"))
    return instruction.operands if unscoped else instruction.operands[1:]


# Arithmetic

Fold = Callable[[_Sets, Value, Scalar, Arithmetic], Value]


def _fold_integers(function: Any, identity: Callable[[int], int], signed: bool = False) -> Fold:
    def fold(sets: _Sets, value: Value, scalar: Scalar, math: Arithmetic) -> Value:
        value = whole_numbers(value, scalar)
        numbers = value.signed(scalar.bits) if signed else value.unsigned()
        terms = sets.terms(Value(numbers, value.error), np.array(identity(scalar.bits), numbers.dtype))
        result = integer(function.reduce(terms.centre), scalar.bits, invalid=terms.error.any(0))
        return Value(result.centre, terms.error.max(0)) if scalar.kind == "bool" else result

    return fold


def _fold_extreme(function: Any, identity: float) -> Fold:
    def fold(sets: _Sets, value: Value, scalar: Scalar, math: Arithmetic) -> Value:
        terms = sets.terms(value, identity)
        low, high = (function.reduce(end) for end in terms.bounds())
        return math.moved(between(low, high).unless(terms.error.max(0) == UNDEFINED))

    return fold


def _fold_sum(sets: _Sets, value: Value, scalar: Scalar, math: Arithmetic) -> Value:
    return math.total(sets.terms(value, 0.0), sets.present.sum(0))


def _fold_product(sets: _Sets, value: Value, scalar: Scalar, math: Arithmetic) -> Value:
    """Undefined if some order of the factors overflows or underflows."""
    terms = sets.terms(value, 1.0)
    sizes = np.where(terms.centre == 0, 1.0, np.abs(terms.centre))
    fits = (np.maximum(sizes, 1).prod(0) < math.format.largest / 2) & (
        np.minimum(sizes, 1).prod(0) > math.format.tiny * 2
    )
    while len(terms) > 1:
        terms = math.multiply(terms[::2], terms[1::2])
    return terms.shaped(-1).unless(~fits)


_AND = _fold_integers(np.bitwise_and, lambda bits: -1)
_OR = _fold_integers(np.bitwise_or, lambda bits: 0)
_XOR = _fold_integers(np.bitwise_xor, lambda bits: 0)
_FOLDS: dict[str, Fold] = {
    "IAdd": _fold_integers(np.add, lambda bits: 0),
    "IMul": _fold_integers(np.multiply, lambda bits: 1),
    "UMin": _fold_integers(np.minimum, lambda bits: (1 << bits) - 1),
    "UMax": _fold_integers(np.maximum, lambda bits: 0),
    "SMin": _fold_integers(np.minimum, lambda bits: (1 << bits - 1) - 1, signed=True),
    "SMax": _fold_integers(np.maximum, lambda bits: -(1 << bits - 1), signed=True),
    "FAdd": _fold_sum,
    "FMul": _fold_product,
    "FMin": _fold_extreme(np.minimum, np.inf),
    "FMax": _fold_extreme(np.maximum, -np.inf),
    **dict.fromkeys(("BitwiseAnd", "LogicalAnd"), _AND),
    **dict.fromkeys(("BitwiseOr", "LogicalOr"), _OR),
    **dict.fromkeys(("BitwiseXor", "LogicalXor"), _XOR),
}


def _arithmetic(state: State, instruction: Instruction) -> Value:
    program, (operation, id_, *cluster) = state.program, _arguments(instruction)
    name, type_ = enums.GROUP_OPERATIONS[operation], program.types[instruction.type]
    if name.startswith("Partitioned"):
        raise Unsupported("partitioned subgroup operations")
    sets = _sets(state, program.number(cluster[0]) if cluster else 0, name if name.endswith("Scan") else "")
    math = program.site(instruction.op, instruction.result, type_, (id_,)).math.loose
    fold = _FOLDS[instruction.op.removeprefix("GroupNonUniform")]
    return sets.spread(fold(sets, state.registers[id_], type_.scalar, math))


# Votes and ballots


def _vote(state: State, instruction: Instruction) -> Value:
    [id_], quad = _arguments(instruction), "Quad" in instruction.op
    has_helpers = quad and any(name == "RequireFullQuadsKHR" for name, _ in state.program.modes)
    sets, wanted = _sets(state, _QUAD * quad, quad=has_helpers), float("Any" not in instruction.op)
    terms = sets.terms(state.registers[id_], wanted)
    agreed = every(Value(1.0 * (terms.centre == wanted), terms.error))
    return sets.spread(Value(1.0 * (agreed.centre == wanted), agreed.error))


def _all_equal(state: State, instruction: Instruction) -> Value:
    [id_], sets = _arguments(instruction), _sets(state)
    value: Value = state.registers[id_]
    is_float = state.program.type_of[id_].scalar.kind == "float"
    value = value.unless(np.isnan(value.centre) if is_float else value.error > 0)
    same = every(equal(value, _first(state, value)).shaped(len(value), 1))
    return sets.spread(every(sets.terms(same, 1.0)))


def _ballot(state: State, instruction: Instruction) -> Value:
    [id_], sets = _arguments(instruction), _sets(state)
    terms = sets.terms(state.registers[id_], 0.0).shaped(-1)
    flags = np.zeros((len(_BALLOT_BITS), len(sets.doubtful)), bool)
    flags[: len(terms)] = terms.centre
    return sets.spread(exact(ballot_words(flags)).unless(terms.error.any(0)))


def _flags(state: State, id_: int) -> tuple[Array, Array]:
    """A ballot as [place, lane], and the lanes in which it is not known."""
    ballot: Value = state.registers[id_]
    places = np.arange(state.program.subgroup_size)
    return ballot.unsigned()[places // 32] >> places[:, None] % 32 & 1, ballot.error[places // 32].max(0) > 0


def _own_place(state: State) -> Array:
    place: Array = state.subgroup_places % state.program.subgroup_size
    return place


def _ballot_bit(state: State, instruction: Instruction) -> Value:
    id_, *index = _arguments(instruction)
    flags, unknown = _flags(state, id_)
    if index:
        place, unknown_place = state.signed(index[0])
        unknown = unknown | unknown_place | (place < 0) | (place >= len(flags))
    else:  # the inverse of a ballot, which must be the same in all lanes
        place = _own_place(state)
        unknown = unknown | _varies(state, state.registers[id_])
    return exact(flags[place % len(flags), state.lane_ids][None]).unless(unknown)


def _ballot_count(state: State, instruction: Instruction) -> Value:
    operation, id_ = _arguments(instruction)
    (flags, unknown), name = _flags(state, id_), enums.GROUP_OPERATIONS[operation]
    if name != "Reduce":
        flags = flags * (np.arange(len(flags))[:, None] < _own_place(state) + (name == "InclusiveScan"))
    return exact(flags.sum(0)[None]).unless(unknown)


def _ballot_find(state: State, instruction: Instruction) -> Value:
    flags, unknown = _flags(state, *_arguments(instruction))
    place = flags.argmax(0) if instruction.op.endswith("LSB") else len(flags) - 1 - flags[::-1].argmax(0)
    return exact(place[None]).unless(unknown | ~flags.any(0))


# Moves between lanes


def _first(state: State, value: Value) -> Value:
    sets = _sets(state)
    first = sets.members[sets.present.argmax(0), np.arange(len(sets.doubtful))]
    earlier = (sets.members >= 0) & (sets.members <= first) & _doubtful(state, quad=False)[sets.members]
    return value[:, first].unless(earlier.any(0))[:, sets.of_lane]


def _varies(state: State, value: Value, cluster: int = 0) -> Array:
    """The lanes of the subgroups, or clusters, in which an operand that must be uniform is not."""
    sets = _sets(state, cluster)
    differs = sets.terms(value, np.inf).centre.min(0) < sets.terms(value, -np.inf).centre.max(0)
    lanes: Array = differs.any(0)[sets.of_lane]
    return lanes


def _elect(state: State, instruction: Instruction) -> Value:
    first = _first(state, exact(state.lane_ids[None]))
    return Value(1.0 * (first.centre == state.lane_ids), first.error)


def _move(source: Callable[[Array, Array, int], Array], uniform: bool = False) -> Handler:
    """`source` gives the place to read, from the lane's own, the second operand and the cluster's size."""

    def run(state: State, instruction: Instruction) -> Value:
        id_, second, *cluster = _arguments(instruction)
        size, own, quad = state.program.subgroup_size, _own_place(state), "Quad" in instruction.op
        operand, invalid = state.signed(second)
        if uniform:
            invalid = invalid | _varies(state, state.registers[second], _QUAD * quad)
        place = source(own, operand, min(state.program.number(cluster[0]), size) if cluster else size)
        invalid = invalid | (operand < 0) | (place < 0) | (place >= size) | (quad & (operand >= _QUAD))
        lanes = _lanes_by_place(state)[state.subgroup_places - own + np.where(invalid, 0, place)]
        invalid |= (lanes < 0) | ~state.mask[lanes] | _doubtful(state, quad)[lanes]
        value: Value = state.registers[id_]
        return value[:, lanes].unless(invalid)

    return run


_BROADCAST = _move(lambda own, index, size: index, uniform=True)
_BY_NAME: dict[str, Handler] = {
    **dict.fromkeys(_FOLDS, _arithmetic),
    **dict.fromkeys(("All", "Any", "QuadAllKHR", "QuadAnyKHR"), _vote),
    **dict.fromkeys(("InverseBallot", "BallotBitExtract"), _ballot_bit),
    **dict.fromkeys(("BallotFindLSB", "BallotFindMSB"), _ballot_find),
    "AllEqual": _all_equal,
    "Ballot": _ballot,
    "BallotBitCount": _ballot_count,
    "Elect": _elect,
    "BroadcastFirst": lambda state, instruction: _first(state, state.registers[instruction.operands[-1]]),
    "Broadcast": _BROADCAST,
    "Shuffle": _move(lambda own, index, size: index),
    "ShuffleXor": _move(lambda own, mask, size: own ^ mask),
    "ShuffleUp": _move(lambda own, delta, size: own - delta),
    "ShuffleDown": _move(lambda own, delta, size: own + delta),
    "RotateKHR": _move(lambda own, delta, size: own - own % size + (own + delta) % size, uniform=True),
    "QuadBroadcast": _move(lambda own, index, size: own - own % _QUAD + index, uniform=True),
    "QuadSwap": _move(lambda own, direction, size: own ^ direction + 1),
}
_OLDER = {"FirstInvocation": "BroadcastFirst", "ReadInvocation": "Broadcast"}
SUBGROUPS = {f"GroupNonUniform{name}": handler for name, handler in _BY_NAME.items()} | {
    f"Subgroup{name}KHR": _BY_NAME[_OLDER.get(name, name)]
    for name in ("All", "Any", "AllEqual", "Ballot", *_OLDER)
}
