"""The unified diff of two listings. Lines are matched by their shape and shown as they are."""

from rapidfuzz.distance import Indel, Levenshtein

from fossil.commands.explain.listing import code_lines, shape

# The shortest diff takes a bit of memory for each pair of lines. Past this, a nearly shortest one will do.
_MAX_LINE_PAIRS = 1 << 31


def unified_diff(before: str, after: str, *, exact: bool = False, context: int = 3) -> list[str]:
    """Hunks, without file headings; none if the listings are alike. Unchanged lines are AFTER's."""
    old, new = code_lines(before), code_lines(after)
    numbers: dict[str, int] = {}
    keys = [
        [numbers.setdefault(line if exact else shape(line), len(numbers)) for line in lines]
        for lines in (old, new)
    ]
    metric = Indel if len(old) * len(new) <= _MAX_LINE_PAIRS else Levenshtein

    hunks: list[list[tuple[int, int, int, int]]] = []
    old_at = new_at = 0
    for old_start, new_start, size in metric.opcodes(keys[0], keys[1]).as_matching_blocks():
        if (old_start, new_start) != (old_at, new_at):
            if not hunks or new_at - hunks[-1][-1][3] > 2 * context:
                hunks.append([])
            hunks[-1].append((old_at, old_start, new_at, new_start))
        old_at, new_at = old_start + size, new_start + size
    return [line for changes in hunks for line in _hunk(old, new, changes, context)]


def _hunk(
    old: list[str], new: list[str], changes: list[tuple[int, int, int, int]], context: int
) -> list[str]:
    lead = min(context, changes[0][2])
    old_first, new_first = changes[0][0] - lead, changes[0][2] - lead
    lines, at = [], new_first
    for old_start, old_end, new_start, new_end in changes:
        lines += [f" {line}" for line in new[at:new_start]]
        lines += [f"-{line}" for line in old[old_start:old_end]]
        lines += [f"+{line}" for line in new[new_start:new_end]]
        at = new_end
    tail = new[at : at + context]
    old_count, new_count = changes[-1][1] + len(tail) - old_first, at + len(tail) - new_first
    heading = f"@@ -{old_first + bool(old_count)},{old_count} +{new_first + bool(new_count)},{new_count} @@"
    return [heading, *lines, *(f" {line}" for line in tail)]
