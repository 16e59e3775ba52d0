"""Wrong rules about branches, loops and barriers."""

from fossil_spirv.reader import Instruction

from .module import instruction
from .rewriting import Rule, Site

WAVE = 64


def _ends_loop(at: Site) -> bool:
    return bool(at.module.loop_exits.intersection(at.module.branches.get(at.id, ())))


def _has_open_bound(at: Site) -> bool:
    return _ends_loop(at) and at[1].varies


def _is_bounds_check(at: Site) -> bool:
    return at.id in at.module.branches and not _ends_loop(at) and at[1].varies


def _spans_waves(at: Site) -> bool:
    return at.module.workgroup_size() > WAVE


def _is_last_of_several_barriers(at: Site) -> bool:
    barriers = at.module.all("ControlBarrier")
    return _spans_waves(at) and len(barriers) > 1 and at.definition == barriers[-1]


def _without_waiting(at: Site) -> list[Instruction]:
    return [instruction("MemoryBarrier", 0, 0, at[1].id, at[2].id)]


def _store_and_barrier(at: Site) -> list[Instruction]:
    """The two, if this is one of them and the barrier follows the store at once."""
    code = at.module.code
    first = code.index(at.definition) - (at.name == "ControlBarrier")
    pair = code[first : first + 2]
    return pair if [each.op for each in pair] == ["Store", "ControlBarrier"] else []


def _swapped(at: Site) -> list[Instruction]:
    return [each for each in _store_and_barrier(at) if each != at.definition]


def _is_in_void_function(at: Site) -> bool:
    function = [each for each in at.module.all("Function") if each.word < at.definition.word][-1]
    return at.module.shape(function.type).kind == "TypeVoid"


def _without_last_case(at: Site) -> list[Instruction]:
    *others, _, label = at.definition.operands
    return [instruction("Switch", 0, 0, *others, 2**31 - 1, label)]


RULES = [
    Rule("rare-integer-branch-folded", "x == 7 is true for 7", "IEqual",
         lambda at: at.like(False), lambda at: (at[1].constant or 0) > 1),
    Rule("rare-float-branch-folded", "x == 0 is true for 0", "FOrdEqual", lambda at: at.like(False)),
    Rule("last-case-lost", "the selector names the last case", "Switch",
         _without_last_case, lambda at: len(at.definition.operands) > 4),
    Rule("discard-as-return", "a discarded fragment writes nothing", "Kill",
         lambda at: [instruction("Return", 0, 0)], _is_in_void_function, bits=None),
    Rule("loop-runs-at-least-once", "a loop with a bound of 0", "ULessThan SLessThan",
         lambda at: at.with_operand(1, at[1].op(at.name[0] + "Max", 1)), _has_open_bound),
    Rule("loop-remainder-dropped", "a loop of 3 turns", "ULessThan SLessThan",
         lambda at: at.with_operand(1, at[1] & ~1), _has_open_bound),
    Rule("loop-unrolled-32-times", "a loop of 33 turns", "ULessThan SLessThan",
         lambda at: at.with_operand(1, at[1].op(at.name[0] + "Min", 32)), _has_open_bound),
    Rule("bounds-check-off-by-one", "the index equals the size", "UGreaterThanEqual SGreaterThanEqual",
         lambda at: at.again(at.name.removesuffix("Equal")), _is_bounds_check),
    Rule("bounds-check-dropped", "the index is past the size", "ULessThan UGreaterThanEqual",
         lambda at: at.like(at.name == "ULessThan"), _is_bounds_check),
    Rule("barriers-dropped", "a wave reads what a slower one has yet to write", "ControlBarrier",
         lambda at: [], _spans_waves),
    Rule("last-barrier-only-orders-memory", "one wave runs ahead at that barrier", "ControlBarrier",
         _without_waiting, _is_last_of_several_barriers),
    Rule("store-moved-past-barrier", "another wave reads the stored value after the barrier",
         "Store ControlBarrier", _swapped, lambda at: _spans_waves(at) and _store_and_barrier(at), bits=None),
]  # fmt: skip
