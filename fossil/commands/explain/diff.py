"""The diff of two listings. Lines are matched by their shape, and each side's are shown as they are."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby

from rapidfuzz.distance import Indel, Levenshtein

from fossil.commands.explain.listing import LABEL, code_lines, shape

_MOVED = "  (moved)"
# The shortest diff takes a bit of memory for each pair of lines. Past this, a nearly shortest one will do.
_MAX_LINE_PAIRS = 1 << 31

_Change = tuple[range, range]
"""Places in BEFORE, and the places in AFTER that stand there instead."""


def unified_diff(before: str, after: str, *, exact: bool = False, context: int = 3) -> list[str]:
    """Hunks, without file headings; none if the listings are alike.

    An `exact` diff is a patch. Any other has `<` and `>` for the two sides of lines that are only
    renumbered, and marks the lines that were moved.
    """
    old, new = code_lines(before), code_lines(after)
    changes = list(_changes(old, new, str if exact else shape))
    if not exact:
        _mark_moves(old, new, changes)
    hunks: list[list[_Change]] = []
    for change in changes:
        if not hunks or change[1].start - hunks[-1][-1][1].stop > 2 * context:
            hunks.append([])
        hunks[-1].append(change)
    return [line for hunk in hunks for line in _hunk(old, new, hunk, context)]


def _changes(old: list[str], new: list[str], key: Callable[[str], str]) -> Iterator[_Change]:
    numbers: dict[str, int] = {}
    keys = [[numbers.setdefault(key(line), len(numbers)) for line in lines] for lines in (old, new)]
    metric = Indel if len(old) * len(new) <= _MAX_LINE_PAIRS else Levenshtein
    old_at = new_at = 0
    for old_start, new_start, size in metric.opcodes(keys[0], keys[1]).as_matching_blocks():
        if (old_start, new_start) != (old_at, new_at):
            yield range(old_at, old_start), range(new_at, new_start)
        old_at, new_at = old_start + size, new_start + size


def _mark_moves(old: list[str], new: list[str], changes: list[_Change]) -> None:
    """As many lines of a kind on each side, so those without a mark are what was really removed and added."""
    sides = [
        (lines, [place for change in changes for place in change[side] if not LABEL.match(lines[place])])
        for side, lines in enumerate((old, new))
    ]
    for key in (str, shape):
        removed, added = (Counter(key(lines[place]) for place in places) for lines, places in sides)
        for lines, places in sides:
            unmarked, rest = removed & added, []
            for place in places:
                if unmarked[kind := key(lines[place])]:
                    unmarked[kind] -= 1
                    lines[place] += _MOVED
                else:
                    rest.append(place)
            places[:] = rest


def _hunk(old: list[str], new: list[str], changes: list[_Change], context: int) -> list[str]:
    lead = min(context, changes[0][1].start)
    old_at, new_at = old_first, new_first = changes[0][0].start - lead, changes[0][1].start - lead
    lines: list[str] = []
    for removed, added in changes:
        lines += _matched(old[old_at : removed.start], new[new_at : added.start])
        lines += [*(f"-{old[place]}" for place in removed), *(f"+{new[place]}" for place in added)]
        old_at, new_at = removed.stop, added.stop
    tail = min(context, len(new) - new_at)
    lines += _matched(old[old_at : old_at + tail], new[new_at : new_at + tail])
    old_count, new_count = old_at + tail - old_first, new_at + tail - new_first
    heading = f"@@ -{old_first + bool(old_count)},{old_count} +{new_first + bool(new_count)},{new_count} @@"
    return [heading, *lines]


def _matched(old: list[str], new: list[str]) -> Iterator[str]:
    for is_equal, run in groupby(zip(old, new, strict=True), lambda pair: pair[0] == pair[1]):
        pairs = list(run)
        for side, mark in enumerate(" " if is_equal else "<>"):
            yield from (mark + pair[side] for pair in pairs)
