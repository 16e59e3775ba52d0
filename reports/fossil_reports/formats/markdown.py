"""A comment for a merge request."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from fossil_reports.choices import Rank
from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.findings import findings
from fossil_reports.compare.measure import Measure, Total
from fossil_reports.compare.rankings import highest, ranked, sizes
from fossil_reports.formats.block import affected_totals, heading, target_title
from fossil_reports.formats.html.data import Diffs
from fossil_reports.formats.lists import change_cells
from fossil_reports.formats.times import time_details
from fossil_reports.names.figures import number, percent
from fossil_reports.names.words import counted, lines, printable

_DEFAULT_TOP = 3
_DIFFS_EACH_WAY, _DIFF_LINES = 3, 200
# GitHub's limit for a comment. GitLab's is a million.
_MOST_CHARACTERS = 65_536


def markdown(
    comparison: Comparison,
    label: str | None = None,
    rank: Rank = Rank.relative,
    top: int | None = None,
    diffs: Diffs | None = None,
) -> str:
    texts = [_target(comparison, target, label, rank, top or _DEFAULT_TOP) for target in comparison.targets]
    room = (_MOST_CHARACTERS - sum(len(text) + 1 for text in texts)) // (2 * len(texts) or 1)
    return "\n".join(
        text + "".join(_folded_diffs(target, diffs or {}, hurt, room) for hurt in (True, False))
        for text, target in zip(texts, comparison.targets, strict=True)
    )


def easy_to_read(target: TargetComparison, hurt: bool) -> tuple[Measure, list[int]] | None:
    """The statistic that moved most this way, and the smallest shaders in which it did."""

    def amount(measure: Measure) -> float:
        total = target.total(measure)
        return abs(total.hurt_by if hurt else total.helped_by) / (abs(total.before) or 1)

    measure = max(filter(amount, target.moving), key=amount, default=None)
    if measure is None:
        return None
    rows = np.flatnonzero(measure.worsening > 0 if hurt else measure.worsening < 0)
    return measure, highest(target, rows, -sizes(target, measure)[rows], 4 * _DIFFS_EACH_WAY).tolist()


def _folded_diffs(target: TargetComparison, diffs: Diffs, hurt: bool, room: int) -> str:
    if not (found := easy_to_read(target, hurt)):
        return ""
    measure, rows = found
    distinct = {diff: row for row in reversed(rows) if (diff := diffs.get((target.target, row)))}
    summary = f"<details><summary>Smallest diffs that got {'worse' if hurt else 'better'}</summary>"
    shown, folded = [], ""
    for diff in sorted(distinct, key=lambda diff: (len(diff), rows.index(distinct[diff])))[:_DIFFS_EACH_WAY]:
        before, after = map(number, measure.values(distinct[diff]))
        name = f"{code(target.name(distinct[diff]))}: {code(measure.statistic.printed)} {before} -> {after}"
        shown += [[name], _fenced(diff)]
        longer = "\n" + "\n".join(map(lines, [[summary], *shown, ["</details>"]]))
        if len(longer) <= room:
            folded = longer
    return folded


def _fenced(text: str, language: str = "diff") -> list[str]:
    kept = [printable(line) for line in text.splitlines()]
    if rest := kept[_DIFF_LINES:]:
        kept[_DIFF_LINES:] = [f"... and {counted(len(rest), 'more line')}"]
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return [f"{fence}{language}", *kept, fence]


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _target(comparison: Comparison, target: TargetComparison, label: str | None, rank: Rank, top: int) -> str:
    if comparison.heading and not target.part.is_our_opengl:
        title = code(heading(comparison, target, label).removesuffix(":"))
    else:
        name = target_title(comparison, target, label)
        title = f"{target.part.tool} ({code(name)})" if name else target.part.tool
    parts = [
        [f"### {title}"],
        affected_totals(target)[:1],
    ]
    if target.moving:
        header = ["Statistic", "Before", "After", "Change", "Helped", "Hurt"]
        parts.append(_table(header, 1, (_total_cells(target.total(measure)) for measure in target.moving)))
    parts += [[f"**{caveat}**"] for caveat in caveats(target.omissions, code)]
    if details := time_details(target):
        parts += [
            ["<details><summary>Compile time</summary>"],
            _fenced("\n".join(details), "text"),
            ["</details>"],
        ]
    if found := findings(target):
        parts.append([f"- {finding.worded(code)}" for finding in found])
    for hurt, kind in ((True, "regressions"), (False, "improvements")):
        rows = [
            [code(measure.statistic.printed, in_table=True), code(name, in_table=True), *values]
            for measure in target.moving
            for name, *values in change_cells(target, measure, ranked(target, measure, rank, top, hurt=hurt))
        ]
        if rows:
            table = _table(["Statistic", "Shader", "Before", "After", "Delta", "Change"], 2, rows)
            parts += [[f"<details><summary>Largest {kind} ({rank})</summary>"], table, ["</details>"]]
    return "\n".join(map(lines, parts))


def _total_cells(total: Total) -> list[str]:
    change = percent(total.before, total.after) if total.changed else "0"
    groups = [
        f"{count} ({percent(total.before, total.before + amount)})" if count else "0"
        for count, amount in ((total.helped, total.helped_by), (total.hurt, total.hurt_by))
    ]
    return [
        code(total.statistic.printed, in_table=True),
        number(total.before),
        number(total.after),
        f"**{change}** (worse)" if total.worsening > 0 else change,
        *groups,
    ]


def _table(header: Sequence[str], text_columns: int, rows: Iterable[Sequence[str]]) -> list[str]:
    rule = ["---"] * text_columns + ["--:"] * (len(header) - text_columns)
    return [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]


def code(text: str, in_table: bool = False) -> str:
    """A code span: the one place where GitHub and GitLab make no link, mention, emoji or tag of a name."""
    text = printable(text)
    if in_table:
        # A table's reader takes a backslash before the escape as escaping it.
        text = re.sub(r"(\\*)\|", lambda match: match[1] * 2 + r"\|", text)
    fence = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"
