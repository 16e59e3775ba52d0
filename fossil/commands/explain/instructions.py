"""Counting a listing's opcodes as its driver counts instructions, and the table of two such counts."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from enum import Enum
from itertools import pairwise

from fossil.backends.base import MAIN_LABEL, PREAMBLE_LABEL
from fossil.commands.explain.listing import LABEL, code_lines
from fossil_reports.names.figures import signed
from fossil_reports.names.words import printable


class Part(Enum):
    MAIN = "Instructions"
    """Adds up to the driver's count."""
    PREAMBLE = "In the preamble"
    """Runs once for a draw, and has a statistic of its own."""
    UNCOUNTED = "Not counted by the driver"


Opcode = tuple[Part, str]
Counts = Counter[Opcode]

_ASSIGNMENT = re.compile(r"^[^=(]*(\(\w+\)[^=(]*)* = ")
_OPCODE = re.compile(
    r"((?:\([^)]*\) ?|@!?\w+ |intrinsic )*)@?([A-Za-z][\w.]*)(?=$| (?!MsgDesc)|\(\d+\)|\[0x)"
)
_ENCODING_SUFFIX = re.compile(r"_e(32|64)$")
_NO_OPCODE = frozenset(("BB", "ACO", "block", "block.u", "impl", "decl_var", "decl_function", "Shader"))
# Adreno runs an instruction several times, or idles after it, by a flag.
_REPEATS, _IDLES = re.compile(r"\(rpt(\d)\)"), re.compile(r"\(nop(\d)\)")
_INTELS_WAITS = re.compile(r"sync[ .]nop")
_PARTS_BY_LABEL = {MAIN_LABEL: Part.MAIN, PREAMBLE_LABEL: Part.PREAMBLE}


def opcode_counts(listing: str) -> Counts:
    """The short and long encoding of an instruction count as one opcode."""
    counts: Counts = Counter()
    part = Part.MAIN
    lines = code_lines(listing)
    padding = _loop_padding(lines)
    for place, line in enumerate(lines):
        part = _PARTS_BY_LABEL.get(line, part)
        # A VOPD instruction is two operations.
        for half, (flags, opcode, text) in enumerate(filter(None, map(_instruction, line.split(" :: ")))):
            part = Part.PREAMBLE if opcode == "shps" else part
            is_counted = not (half or place in padding or _INTELS_WAITS.match(text, len(flags)))
            counts[part if is_counted else Part.UNCOUNTED, opcode] += 1 + _sum(_REPEATS, flags)
            if idles := _sum(_IDLES, flags):
                counts[part, "nop"] += idles
            part = Part.MAIN if opcode == "shpe" else part
            if opcode in ("end", "chsh"):  # Adreno's code is padded.
                return counts
    return counts


def _instruction(line: str) -> tuple[str, str, str] | None:
    """Its flags, its opcode, and its text without what it assigns to."""
    text = _ASSIGNMENT.sub("", " ".join(line.split()))
    match = _OPCODE.match(text)
    if not match or match[2] in _NO_OPCODE or LABEL.fullmatch(match[2]):
        return None
    return match[1], _ENCODING_SUFFIX.sub("", match[2]), text


def _sum(flag: re.Pattern[str], flags: str) -> int:
    return sum(map(int, flag.findall(flags)))


def _loop_padding(lines: list[str]) -> set[int]:
    """ACO aligns loops after it has counted."""
    places: set[int] = set()
    for place, following in pairwise(range(len(lines) - 1, -1, -1)):
        if lines[following].strip() == "s_nop 0" and (place in places or lines[place].startswith("BB")):
            places.add(following)
    return places


def total(counts: Counts, part: Part = Part.MAIN) -> int:
    return sum(count for (own, _), count in counts.items() if own is part)


def opcode_table(
    before: Counts, after: Counts, changed: set[Opcode], remark: Callable[[Opcode], str] = lambda _: ""
) -> Iterator[str]:
    """For each part, its sum over all opcodes, and under it the `changed` ones, the most grown first."""
    rows: list[tuple[str, int, int, str]] = []
    for part in Part:
        own = [each for each in changed if each[0] is part]
        if own:
            rows.append((part.value, total(before, part), total(after, part), ""))
        for each in sorted(own, key=lambda each: (before[each] - after[each], each[1])):
            rows.append((f"  {printable(each[1])}", before[each], after[each], remark(each)))
    width = max((len(row[0]) for row in rows), default=0)
    digits = max((len(str(count)) for row in rows for count in row[1:3]), default=0)
    for name, old, new, said in rows:
        yield f"{name:<{width}} {old:>{digits}} -> {new:<{digits}} {signed(new - old):>{digits + 1}}{said}"
