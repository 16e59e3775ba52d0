"""Where the statistics stand in a commit message: after the prose and above the trailers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from fossil_reports.compare.caveats import CAVEAT
from fossil_reports.formats.headings import heading_pattern
from fossil_reports.names.chips import CHIPS, target_name
from fossil_reports.names.words import printable

_NO_CHANGES = re.compile(r"No fossil-db changes(?: on (.+))?\.")
_PROCESSOR = re.compile(r"gfx\d\w*")
_HEADING = r"(?i:fossil-db|foz-?db)\b[^:]*:?|fossil-db \(.*\):"
_OPENING = re.compile(r"Totals:|Totals from \d+ .*affected shaders:|No shader compiled on both sides\.")
_FIGURES = re.compile(rf".+: \S+ -> \S+ \([-+](inf|[\d.]+)%\)(; split: \S+, \S+)?|{CAVEAT.pattern}")
_TRAILER = re.compile(r"[A-Za-z][\w-]*: .*|\s+\S.*|\[.*\]|\(cherry picked from commit \w+\)")
_KNOWN_TRAILER = re.compile(
    r"([\w-]+-by|Part-of|Fixes|Closes|Cc|Backport-to|Change-Id|Link|Bug|Bugzilla): |\(cherry picked from",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Statistics:
    """What one commit's message is to say."""

    text: str
    targets: Sequence[str]
    template: str | None = None
    """The user's own heading."""


@dataclass
class Edited:
    text: str = ""
    kept: list[str] = field(default_factory=list)
    """The first lines of the old blocks that are about other targets."""
    dropped: list[str] = field(default_factory=list)
    """Those of the old blocks that name no target, and whose heading no new one has."""


def no_changes(targets: Sequence[str]) -> str:
    named = ", ".join(map(printable, filter(None, targets)))
    return f"No fossil-db changes on {named}." if named else "No fossil-db changes."


def edited_message(message: str, statistics: Statistics) -> Edited:
    """With `statistics` in place of any that it had for these targets."""
    lines, old_blocks = _without_statistics(message.split("\n"), _heading(statistics.template))
    edited, blocks = Edited(), []
    for block in old_blocks:
        named = _targets_in(block[0], statistics.targets)
        others = [target for target in named if target not in statistics.targets]
        if len(others) < len(named) or not named:
            blocks.append(statistics.text.rstrip())
        if not named and not _NO_CHANGES.fullmatch(block[0].strip()):
            edited.dropped += [block[0].strip()] * (block[0].strip() not in statistics.text.split("\n"))
        elif others:
            kept = [no_changes(others)] if _NO_CHANGES.fullmatch(block[0].strip()) else block
            blocks.append("\n".join(kept))
            edited.kept.append(kept[0].strip())
    start = _trailers_start(lines)
    prose, trailers = ("\n".join(_trimmed(part)) for part in (lines[:start], lines[start:]))
    parts = (prose, *dict.fromkeys([*blocks, statistics.text.rstrip()]), trailers)
    edited.text = "\n\n".join(filter(None, parts)) + "\n"
    return edited


def _targets_in(heading: str, measured: Sequence[str]) -> list[str]:
    """People write `Foz-DB Navi31:` and `fossil-db (Sienna Cichlid):`."""
    if match := _NO_CHANGES.fullmatch(heading.strip()):
        return match[1].split(", ") if match[1] else []
    words = re.findall(r"\w+", heading)
    names = map(target_name, (*words, *map("_".join, pairwise(words))))
    chips = [name for name in names if name in CHIPS or _PROCESSOR.fullmatch(name)]
    return chips or [target for target in measured if target and target in heading.lower()]


def _heading(template: str | None) -> re.Pattern[str]:
    return re.compile(f"{_HEADING}|{heading_pattern(template)}" if template else _HEADING)


def _without_statistics(lines: list[str], heading: re.Pattern[str]) -> tuple[list[str], list[list[str]]]:
    """The other lines, and the blocks.

    A commit that had no message has its block for a subject, and an empty subject stands in for it.
    """
    at = _block_end(lines, 0, heading)
    kept, blocks, at = ([""], [lines[:at]], at) if at else (lines[:1], [], 1)
    while at < len(lines):
        end = _block_end(lines, at, heading)
        if end == at:
            kept.append(lines[at])
            at += 1
            continue
        blocks.append(lines[at:end])
        at = end
        while at < len(lines) and not lines[at].strip() and not kept[-1].strip():
            at += 1
    return kept, blocks


def _block_end(lines: list[str], start: int, heading: re.Pattern[str]) -> int:
    """The line after the block that begins at `start`; `start` itself if none does."""
    if _NO_CHANGES.fullmatch(lines[start].strip()):
        return start + 1
    if not heading.fullmatch(lines[start].strip()):
        return start
    end = start
    for at in range(start + 1, len(lines)):
        line = lines[at].strip()
        if _OPENING.fullmatch(line) or (end == at and _FIGURES.fullmatch(line)):
            end = at + 1
        elif line:
            break
    return end


def _trailers_start(lines: list[str]) -> int:
    """The first line of the closing trailers, which may be several paragraphs. The subject is never one."""
    start = end = len(lines)
    while True:
        while end and not lines[end - 1].strip():
            end -= 1
        first = end
        while first and lines[first - 1].strip():
            first -= 1
        shaped = end
        while shaped > max(first, 1) and _TRAILER.fullmatch(lines[shaped - 1].rstrip()):
            shaped -= 1
        is_last = start == len(lines)
        # As for git, a last paragraph of `Token: value` lines is trailers whatever the tokens.
        if first and (_KNOWN_TRAILER.match(lines[first]) or (is_last and _all_tokens(lines, first, shaped))):
            start = end = first
            continue
        return next((at for at in range(shaped, end) if _KNOWN_TRAILER.match(lines[at])), start)


def _all_tokens(lines: list[str], first: int, shaped: int) -> bool:
    return shaped == first and lines[first][0].isalpha()


def _trimmed(lines: list[str]) -> list[str]:
    filled = [at for at, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []
