"""Where the statistics stand in a commit message: after the prose and above the trailers."""

import re

from fossil_reports.compare.caveats import CAVEAT
from fossil_reports.formats.headings import heading_pattern

NO_CHANGES = "No fossil-db changes."

_HEADING = r"(?i:fossil-db|foz-?db)\b[^:]*:?|fossil-db \(.*\):"
_OPENING = re.compile(r"Totals:|Totals from \d+ .*affected shaders:|No shader compiled on both sides\.")
_FIGURES = re.compile(rf".+: \S+ -> \S+ \([-+](inf|[\d.]+)%\)(; split: \S+, \S+)?|{CAVEAT.pattern}")
_TRAILER = re.compile(r"[A-Za-z][\w-]*: .*|\s+\S.*|\[.*\]|\(cherry picked from commit \w+\)")
_KNOWN_TRAILER = re.compile(
    r"([\w-]+-by|Part-of|Fixes|Closes|Cc|Backport-to|Change-Id|Link|Bug|Bugzilla): |\(cherry picked from",
    re.IGNORECASE,
)


def with_statistics(message: str, statistics: str, template: str | None = None) -> str:
    """`message` with `statistics` in place of any that it had. `template` is the user's own heading."""
    lines = _without_statistics(message.split("\n"), _heading(template))
    start = _trailers_start(lines)
    parts = ("\n".join(_trimmed(part)) for part in (lines[:start], statistics.split("\n"), lines[start:]))
    return "\n\n".join(filter(None, parts)) + "\n"


def dropped_headings(message: str, statistics: str, template: str | None = None) -> list[str]:
    """Those of the message's blocks that are about another target than the new ones."""

    def headings(text: str) -> list[str]:
        lines = text.split("\n")
        return [line.strip() for at, line in enumerate(lines) if _block_end(lines, at, pattern) > at + 1]

    def subject(heading: str) -> str:
        return re.sub(r"fossil-db|foz-?db|\W", "", heading.lower())

    pattern = _heading(template)
    renewed = set(map(subject, headings(statistics)))
    return [heading for heading in headings(message) if subject(heading) not in renewed]


def _heading(template: str | None) -> re.Pattern[str]:
    return re.compile(f"{_HEADING}|{heading_pattern(template)}" if template else _HEADING)


def _without_statistics(lines: list[str], heading: re.Pattern[str]) -> list[str]:
    """A commit that had no message has its block for a subject, and an empty subject stands in for it."""
    at = _block_end(lines, 0, heading)
    kept, at = ([""], at) if at else (lines[:1], 1)
    while at < len(lines):
        end = _block_end(lines, at, heading)
        if end == at:
            kept.append(lines[at])
            at += 1
            continue
        at = end
        while at < len(lines) and not lines[at].strip() and not kept[-1].strip():
            at += 1
    return kept


def _block_end(lines: list[str], start: int, heading: re.Pattern[str]) -> int:
    """The line after the block that begins at `start`; `start` itself if none does."""
    if lines[start].strip() == NO_CHANGES:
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
