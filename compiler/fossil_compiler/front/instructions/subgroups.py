"""The subgroup instructions. Vulkan allows them no scope but the subgroup, so that operand is not read."""

import math
from collections.abc import Callable
from functools import reduce

from fossil_compiler.front.instructions.conversions import as_float
from fossil_compiler.front.values.context import Context, Handler, Value, truncate
from fossil_compiler.front.values.lanes import (
    ballot,
    from_lane,
    lane,
    lanes_in_use,
    moved,
    shuffled,
    wave_size,
)
from fossil_compiler.front.values.wide import integer, joined, resized
from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.indexing import pick
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST, Reduction
from fossil_spirv import enums
from fossil_spirv.errors import Malformed, Unsupported
from fossil_spirv.reader import Instruction
from fossil_spirv.types import Type

_ARITHMETIC = {
    **{"IAdd": "iadd", "IMul": "imul", "SMin": "imin", "SMax": "imax", "UMin": "umin", "UMax": "umax"},
    **{"FAdd": "fadd", "FMul": "fmul", "FMin": "fmin", "FMax": "fmax"},
    **{kind + name.title(): name for kind in ("Bitwise", "Logical") for name in ("and", "or", "xor")},
}
_KINDS = {
    "Reduce": "reduce",
    "ClusteredReduce": "reduce",
    "InclusiveScan": "inclusive",
    "ExclusiveScan": "exclusive",
}


def _kind(instruction: Instruction) -> str:
    name = enums.GROUP_OPERATIONS[instruction.operands[1]]
    if name not in _KINDS:
        raise Unsupported(f"the group operation {name}")
    return _KINDS[name]


def _cluster(t: Context, ids: tuple[int, ...]) -> int:
    """The size that an optional operand gives, or else the wave's."""
    size = t.constant(ids[0]) if ids else wave_size(t.b)
    if size.bit_count() != 1:
        raise Malformed(f"a cluster of {size} is no power of two")
    return min(size, wave_size(t.b))


def _identity(b: Builder, name: str, type: Type, bits: int) -> Node:
    if type.is_float:
        return b.float({"fadd": 0.0, "fmul": 1.0, "fmin": math.inf, "fmax": -math.inf}[name], bits)
    sign, ones = 1 << type.width - 1, (1 << type.width) - 1
    return b.const({"imul": 1, "imin": sign - 1, "imax": -sign, "umin": ones, "and": ones}.get(name, 0), bits)


def _lane_by_lane(b: Builder, x: Node, how: Reduction, identity: Node) -> Node:
    """For 64-bit values, which no cross-lane instruction combines."""
    own, size = lane(b), b.const(how.cluster)

    def take(params: list[Node]) -> Values:
        taken, total = params
        other = b.emit("read_first", own, b.emit("not", taken))
        if how.kind == "reduce":
            counts = b.emit("ult", b.emit("xor", own, other), size)
        else:
            counts = b.emit("uge", own, other) if how.kind == "inclusive" else b.emit("ult", other, own)
        (value,) = from_lane(b, [x], other)
        combined = b.emit(how.op, total, value) if how.op[0] == "f" else integer(b, how.op, total, value)
        taken, total = b.emit("uge", other, own), b.emit("select", counts, combined, total)
        b.branch(b.emit("vote_all", taken), lambda: b.leave([total]), tuple)
        return [taken, total]

    results = b.loop([b.const(0, 1), identity], take)
    assert results is not None
    return results[0]


def _arithmetic(t: Context, instruction: Instruction) -> Value:
    b, type, key = t.b, t.types[instruction.result], instruction.operands[2]
    name, kind = _ARITHMETIC[instruction.op.removeprefix("GroupNonUniform")], _kind(instruction)
    cluster = min(_cluster(t, instruction.operands[3:] if kind == "reduce" else ()), lanes_in_use(b))
    identity = _identity(b, name, type, max(type.bits, 32))
    how = Reduction(name, kind, cluster, identity.attr, kind == "reduce" and cluster == lanes_in_use(b))

    def combine(word: Node) -> Node:
        if cluster == 1:
            return identity if kind == "exclusive" else word
        return _lane_by_lane(b, word, how, identity) if word.bits == 64 else b.emit("reduce", word, attr=how)

    if type.width == 1:
        if how.uniform and name != "xor":
            return [b.emit("vote_all" if name == "and" else "vote_any", x) for x in t.values[key]]
        return [moved(b, x, combine) for x in t.values[key]]
    if type.is_float:
        return [as_float(b, combine(as_float(b, x, identity.bits)), x.bits) for x in t.values[key]]
    values = t.signed(key) if name in ("imin", "imax") else t.values[key]
    return [truncate(b, combine(x), type.width) for x in values]


def _first(b: Builder, xs: Values) -> list[Node]:
    return [moved(b, x, lambda word: b.emit("read_first", word, b.const(1, 1))) for x in xs]


def _all_equal(t: Context, instruction: Instruction) -> Value:
    b, key = t.b, instruction.operands[-1]

    def equal(x: Node, first: Node) -> Node:
        if x.bits == 1:
            return b.emit("not", b.emit("xor", x, first))
        return b.emit("feq", x, first) if t.types[key].is_float else integer(b, "ieq", x, first)

    tests = map(equal, t.values[key], _first(b, t.values[key]))
    return [b.emit("vote_all", reduce(lambda x, y: b.emit("and", x, y), tests))]


def _mask(t: Context, key: int) -> Node:
    """The part of a ballot that has a bit for each lane."""
    return joined(t.b, t.values[key][: wave_size(t.b) // 32])


def _bit(b: Builder, mask: Node, index: Node) -> Node:
    return b.emit("and", resized(b, integer(b, "ushr", mask, index), 32, False), b.const(1))


def _is_set(t: Context, key: int, index: Node) -> Value:
    return [t.b.emit("ine", _bit(t.b, _mask(t, key), index), t.b.const(0))]


def _of_ballot(count: Callable[[Context, Instruction, Node], Node]) -> Handler:
    def handle(t: Context, instruction: Instruction) -> Value:
        word = count(t, instruction, _mask(t, instruction.operands[-1]))
        return [resized(t.b, word, t.types[instruction.result].bits, False)]

    return handle


def _bit_count(t: Context, instruction: Instruction, mask: Node) -> Node:
    b, kind, words = t.b, _kind(instruction), t.values[instruction.operands[-1]]
    if kind == "reduce":
        return integer(b, "bit_count", mask)
    below = b.emit("lanes_below", words[0], words[1] if lanes_in_use(b) > 32 else b.const(0))
    return below if kind == "exclusive" else b.emit("iadd", below, _bit(b, mask, lane(b)))


def _last_bit(t: Context, _: Instruction, mask: Node) -> Node:
    return t.b.emit("isub", t.b.const(mask.bits - 1), integer(t.b, "leading_zeros", mask))


def _in_quad(b: Builder, xs: Values, sources: tuple[int, ...]) -> list[Node]:
    return [moved(b, x, lambda word: b.emit("quad", word, attr=sources)) for x in xs]


def _exchanged(b: Builder, xs: Values, mask: int) -> list[Node]:
    return _in_quad(b, xs, tuple(index ^ mask for index in range(4)))


def _shuffle_xor(t: Context, xs: Values, mask: Node) -> Values:
    b = t.b
    if mask.op is CONST and mask.attr < 4:
        return _exchanged(b, xs, mask.attr)
    if mask.op is CONST and mask.attr < 32:
        return [moved(b, x, lambda word: b.emit("swizzle", word, attr=mask.attr)) for x in xs]
    return shuffled(t, xs, b.emit("xor", lane(b), mask), b.facts.bound(mask) < 32)


def _quad_broadcast(t: Context, xs: Values, index: Node) -> Values:
    b = t.b
    if index.op is CONST:
        return _in_quad(b, xs, (index.attr & 3,) * 4)
    columns = zip(*(_in_quad(b, xs, (each,) * 4) for each in range(4)), strict=True)
    return [pick(b, index, column, column[0].bits) for column in columns]


def _quad_swap(t: Context, instruction: Instruction) -> Value:
    direction = t.constant(instruction.operands[2])
    if direction > 2:
        raise Malformed(f"there is no direction {direction}")
    return _exchanged(t.b, t.values[instruction.operands[1]], direction + 1)


def _quad_vote(name: str) -> Handler:
    def handle(t: Context, instruction: Instruction) -> Value:
        (x,) = t.values[instruction.operands[0]]
        how = Reduction(name, "reduce", 4, int(name == "and"))
        return [moved(t.b, x, lambda word: t.b.emit("reduce", word, attr=how))]

    return handle


def _rotate(t: Context, instruction: Instruction) -> Value:
    b, ids, size = t.b, instruction.operands, _cluster(t, instruction.operands[3:])
    within = b.emit("and", b.emit("iadd", lane(b), t.word(ids[2])), b.const(size - 1))
    return shuffled(
        t, t.values[ids[1]], b.emit("or", b.emit("and", lane(b), b.const(-size)), within), size <= 32
    )


def _moving(move: Callable[[Context, Values, Node], Values]) -> Handler:
    """The last two operands are a value, and a number that says where it comes from."""
    return lambda t, i: move(t, t.values[i.operands[-2]], t.word(i.operands[-1]))


def _relative(name: str) -> Handler:
    return _moving(lambda t, xs, distance: shuffled(t, xs, t.b.emit(name, lane(t.b), distance)))


_BY_NAME: dict[str, Handler] = {
    "Elect": lambda t, i: [t.b.emit("elect")],
    "All": lambda t, i: [t.b.emit("vote_all", *t.values[i.operands[-1]])],
    "Any": lambda t, i: [t.b.emit("vote_any", *t.values[i.operands[-1]])],
    "AllEqual": _all_equal,
    "Ballot": lambda t, i: ballot(t.b, *t.values[i.operands[-1]]),
    "InverseBallot": lambda t, i: _is_set(t, i.operands[1], lane(t.b)),
    "BallotBitExtract": lambda t, i: _is_set(t, i.operands[1], t.word(i.operands[2])),
    "BallotBitCount": _of_ballot(_bit_count),
    "BallotFindLSB": _of_ballot(lambda t, i, mask: integer(t.b, "find_lsb", mask)),
    "BallotFindMSB": _of_ballot(_last_bit),
    "Broadcast": _moving(lambda t, xs, source: from_lane(t.b, xs, source)),
    "BroadcastFirst": lambda t, i: _first(t.b, t.values[i.operands[-1]]),
    "Shuffle": _moving(shuffled),
    "ShuffleXor": _moving(_shuffle_xor),
    "ShuffleUp": _relative("isub"),
    "ShuffleDown": _relative("iadd"),
    "RotateKHR": _rotate,
    "QuadBroadcast": _moving(_quad_broadcast),
    "QuadSwap": _quad_swap,
    "QuadAllKHR": _quad_vote("and"),
    "QuadAnyKHR": _quad_vote("or"),
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
}
_OLDER_NAMES = {"FirstInvocation": "BroadcastFirst", "ReadInvocation": "Broadcast"} | {
    name: name for name in ("All", "Any", "AllEqual", "Ballot")
}
HANDLERS = {f"GroupNonUniform{name}": handler for name, handler in _BY_NAME.items()} | {
    f"Subgroup{old}KHR": _BY_NAME[name] for old, name in _OLDER_NAMES.items()
}
