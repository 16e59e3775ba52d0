"""Where the statistics stand in a commit message: after the prose and above the trailers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from fossil_reports.compare.caveats import CAVEAT
from fossil_reports.formats.headings import heading_pattern
from fossil_reports.formats.pasted import folded, no_changes
from fossil_reports.names.apis import Api
from fossil_reports.names.chips import CHIPS, target_name

_NO_CHANGES = re.compile(r"No (?:fossil|shader)-db changes(?: on (.+))?\.")
_PROCESSOR = re.compile(r"gfx\d\w*")
_HEADING = r"(?i:fossil-db|foz-?db|shader-db)\b[^:]*:?|(?:fossil|shader)-db \(.*\):"
_OF_OPENGL = re.compile(r"(?:No )?shader-db", re.IGNORECASE)
_FOLD = re.compile(r"(.{1,500}) had similar results\.? \((.{1,100}) shown\)\.?")
_OPENING = re.compile(
    r"Totals:|Totals from \d+ .*affected shaders:|No shader compiled on both sides\."
    rf"|total .+ in shared programs: \S+ -> .*|LOST: +\d+"
    rf"|Total CPU time \(seconds\): .*|No statistic (that is shown )?changed in \d.*|{_FOLD.pattern}"
)
# Intel's developers put a platform's name on the line before its figures.
_PLATFORM = re.compile(r"\w+( \w+){0,2}")
_SHADER_DB_FIGURES = (
    r".+ in affected programs: \S+ -> .*|(helped|HURT|GAINED): +\d+( / HURT: \d+)?|(helped|HURT) stats \(.*"
    r"|95% mean confidence interval .*|Inconclusive result \(.*|.+ are (helped|HURT)\."
)
_FIGURES = re.compile(
    rf".+: \S+ -> \S+ \([-+](inf|[\d.]+)%\)(; split: \S+, \S+)?|{CAVEAT.pattern}|{_SHADER_DB_FIGURES}"
)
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
    api: Api = Api.VULKAN


@dataclass
class Edited:
    text: str = ""
    kept: list[str] = field(default_factory=list)
    """The first lines of the old blocks that are about other targets, or of the other kind."""
    dropped: list[str] = field(default_factory=list)
    """Those of the old blocks that are lost: they name no target, or also stood for other targets."""


def edited_message(message: str, *statistics: Statistics) -> Edited:
    """With each of `statistics` in place of any of its kind that the message had for its targets."""
    lines, old_blocks = _without_statistics(message.split("\n"), _heading(statistics[0].template))
    edited, blocks = Edited(), []
    for block in old_blocks:
        api = Api.OPENGL if _OF_OPENGL.match(block[0].strip()) else Api.VULKAN
        new = next((each for each in statistics if each.api is api), None)
        blocks += _in_place_of(block, new, edited)
    start = _trailers_start(lines)
    prose, trailers = ("\n".join(_trimmed(part)) for part in (lines[:start], lines[start:]))
    parts = (prose, *dict.fromkeys([*blocks, *(each.text.rstrip() for each in statistics)]), trailers)
    edited.text = "\n\n".join(filter(None, parts)) + "\n"
    return edited


def _in_place_of(block: list[str], new: Statistics | None, edited: Edited) -> list[str]:
    """The new text if it is about the old block's targets, and what stays true of the old one."""
    first = block[0].strip()
    named = _targets_in(first, new.targets if new else ())
    fold = next(filter(None, (_FOLD.fullmatch(line.strip()) for line in block[1:2])), None)
    if fold and _targets_in(fold[2], ()):
        named = list(dict.fromkeys([*_targets_in(fold[2], ()), *_targets_in(fold[1], ()), *named]))
    others = [target for target in named if not new or target not in new.targets]
    if not new or (named and others == named):
        edited.kept.append(first)
        return ["\n".join(block)]
    if _NO_CHANGES.fullmatch(first):
        kept = [no_changes(others, new.api)] if others else []
    elif fold and others:
        # Its figures are those of the first target alone.
        kept = _unfolded(block, named, others) if named[0] in others else []
        edited.dropped += [first] * (not kept)
    else:
        kept = block if others else []
        edited.dropped += [first] * (not named and first not in new.text.split("\n"))
    edited.kept += [line.strip() for line in kept[:1]]
    return [new.text.rstrip(), *filter(None, ["\n".join(kept)])]


def _unfolded(block: list[str], named: Sequence[str], left: Sequence[str]) -> list[str]:
    """A block for similar targets, for fewer of them."""
    heading = re.sub(re.escape(", ".join(named)), ", ".join(left), block[0], flags=re.IGNORECASE)
    return [heading, *([folded(left)] if left[1:] else []), *block[2:]]


def _targets_in(heading: str, measured: Sequence[str]) -> list[str]:
    """People write `Foz-DB Navi31:` and `fossil-db (Sienna Cichlid):`."""
    if match := _NO_CHANGES.fullmatch(heading.strip()):
        return match[1].split(", ") if match[1] and not match[1].startswith("any ") else []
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
    end, is_bare = start, not _targets_in(lines[start], ())
    for at in range(start + 1, len(lines)):
        line = lines[at].strip()
        if _OPENING.fullmatch(line) or (end == at and _FIGURES.fullmatch(line)):
            end = at + 1
        elif line and not (is_bare and _names_a_platform(lines, at, heading)):
            break
    return end


def _names_a_platform(lines: list[str], at: int, heading: re.Pattern[str]) -> bool:
    name, following = (*map(str.strip, lines[at : at + 2]), "")[:2]
    return bool(_PLATFORM.fullmatch(name) and _OPENING.fullmatch(following) and not heading.fullmatch(name))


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
