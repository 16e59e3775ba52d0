"""Plain lists of shaders: `--top`'s rankings and `--list`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fossil_reports.choices import Listing, Rank
from fossil_reports.compare.comparer import compare
from fossil_reports.compare.comparison import Comparison, TargetComparison, shader_names
from fossil_reports.compare.measure import Measure, Rows
from fossil_reports.compare.rankings import highest, ranked, smallest_affected
from fossil_reports.compare.selection import Selection
from fossil_reports.formats.block import heading
from fossil_reports.formats.times import slowest
from fossil_reports.names.figures import number, percent, signed
from fossil_reports.names.words import lines, printable
from fossil_reports.runs.run import Run

_DEFAULT_EXTREMES = 10
_RANK_TITLES = {Rank.relative: "RELATIVE", Rank.absolute: "ABSOLUTE", Rank.small: "SMALL RELATIVE"}


def rankings(comparison: Comparison, label: str | None, rank: Rank, count: int) -> str:
    """For each statistic that moved, the shaders that it helped and hurt most."""
    text = []
    for target in comparison.targets:
        text += _heading(comparison, target, label)
        for measure in target.moving:
            for hurt, kind in ((False, "IMPROVEMENTS"), (True, "REGRESSIONS")):
                if len(rows := ranked(target, measure, rank, count, hurt=hurt)):
                    title = f"{_RANK_TITLES[rank]} {kind} - {measure.statistic.printed}"
                    header = [title, "Before", "After", "Delta", "Percentage"]
                    text += [*_aligned([header, *change_cells(target, measure, rows)]), ""]
    return lines(text)


def change_cells(target: TargetComparison, measure: Measure, rows: Rows) -> list[list[str]]:
    """Name, before, after, difference and percentage."""
    values = map(measure.values, rows.tolist())
    return [
        [name, number(before), number(after), signed(after - before), percent(before, after)]
        for name, (before, after) in zip(target.names(rows), values, strict=True)
    ]


def listed(comparison: Comparison, label: str | None, what: Listing, count: int | None) -> str:
    """A name a line, for `explain`, `--apps` or a pipe."""
    text = []
    for target in comparison.targets:
        if what is Listing.shaders:
            names = target.names(smallest_affected(target, count or len(target.shaders) or 1))
        elif what is Listing.slowest:
            names = slowest(comparison, target, count)
        elif what is Listing.apps:
            apps, places = target.apps
            names = [apps[place] for place in np.unique(places[target.affected])]
        else:
            names = _with_reasons(target.lost) if what is Listing.lost else shader_names(target.gained)
        text += [
            *_heading(comparison, target, label),
            *map(printable, names if what is Listing.slowest else names[:count]),
        ]
    return lines(text)


def _with_reasons(lost: pd.DataFrame) -> list[str]:
    reasons = zip(shader_names(lost), lost["outcome"], lost["message"], strict=True)
    return [f"{name} {outcome}: {message}".removesuffix(": ") for name, outcome, message in reasons]


def extremes(run: Run, selection: Selection, label: str | None, what: Listing, count: int | None) -> str:
    """The best or worst shaders of one run, for each statistic."""
    alone = compare(run, run, selection)
    text = []
    for target in alone.targets:
        text += _heading(alone, target, label)
        for measure in target.shown:
            rows = np.flatnonzero(measure.present)
            scores = measure.after[rows].astype(np.float64)
            if measure.statistic.more_is_better != (what is Listing.best):
                scores = -scores
            rows = highest(target, rows, scores, count or _DEFAULT_EXTREMES)
            cells = zip(target.names(rows), map(number, measure.after[rows].tolist()), strict=True)
            text += [*_aligned([(f"{what.upper()} SHADERS - {measure.statistic.printed}", ""), *cells]), ""]
    return lines(text)


def _heading(comparison: Comparison, target: TargetComparison, label: str | None) -> list[str]:
    return [heading(comparison, target, label)] if len(comparison.targets) > 1 else []


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    return [
        "".join([f" {name}".ljust(widths[0]), *map(str.rjust, values, widths[1:])]).rstrip()
        for name, *values in cells
    ]
