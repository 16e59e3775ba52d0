"""Which instructions differ between two compilations of a shader."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from fossil_check.emulator import Instruction

_TIMING = ("s_delay_alu", "s_nop", "s_clause", "s_wait", "s_code_end", "s_setprio", "s_inst_prefetch")
_LONG = 300  # from this many instructions, the commonest are left out of the search for what is the same


class Changes(NamedTuple):
    """Of one side, by offset."""

    changed: set[int]
    """New or other bytes. Where instructions were only taken out, the one after them."""
    operations: set[int]
    """Those that do something else, and were not just moved or given other registers."""


def _bytes(instruction: Instruction) -> Hashable:
    """A branch's distance changes with the code that it passes over."""
    return instruction.word if instruction.target is None else instruction.name


def _operation(instruction: Instruction) -> Hashable:
    return instruction.name, instruction.partner, instruction.variant, instruction.literal


def _unaligned(
    sides: Sequence[Sequence[Instruction]], key: Callable[[Instruction], Hashable]
) -> list[list[tuple[int, int]]]:
    """For each side, the ranges that have no counterpart. One may be empty."""
    old, new = ([key(each) for each in side] for side in sides)
    shorter = min(len(old), len(new))
    start = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    end = next((n for n in range(shorter - start) if old[~n] != new[~n]), shorter - start)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > _LONG)
    spans = [span for kind, *span in matcher.get_opcodes() if kind != "equal"]
    return [[(start + span[n], start + span[n + 1]) for span in spans] for n in (0, 2)]


def changes_between(before: Sequence[Instruction], after: Sequence[Instruction]) -> tuple[Changes, Changes]:
    sides = [[each for each in side if each.name != "s_code_end"] for side in (before, after)]
    changed = [
        {each.offset for first, end in spans for each in side[first : max(end, first + 1)]}
        for side, spans in zip(sides, _unaligned(sides, _bytes), strict=True)
    ]
    sides = [[each for each in side if not each.name.startswith(_TIMING)] for side in sides]
    old, new = (Counter(map(_operation, side)) for side in sides)
    moved = _unaligned(sides, _operation) if old != new else [[], []]
    operations = [
        {each.offset for first, end in spans for each in side[first:end] if _operation(each) in surplus}
        for side, spans, surplus in zip(sides, moved, (old - new, new - old), strict=True)
    ]
    return Changes(changed[0], operations[0]), Changes(changed[1], operations[1])
