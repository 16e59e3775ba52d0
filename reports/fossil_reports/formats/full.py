"""Totals over all shaders, the block, and a table of applications by statistics."""

import math
from collections.abc import Sequence

import numpy as np

from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.measure import Total
from fossil_reports.formats.block import affected_totals, heading, painted, total_lines
from fossil_reports.names.figures import Number, percent
from fossil_reports.names.words import lines, printable

_CORNER = "PERCENTAGE DELTAS"
_ROWS_PER_HEADER = 20


def full(comparison: Comparison, label: str | None = None, colour: bool = False) -> str:
    text = []
    for target in comparison.targets:
        if label or comparison.heading or len(comparison.targets) > 1:
            text.append(heading(comparison, target, label))
        overall = target.overall_totals()
        text += ["Totals:", *total_lines(overall, colour), ""]
        text += [*affected_totals(target, colour), ""]
        if len(target.shaders):
            text += [*_table(target, overall, colour), ""]
    return lines(text)


def _table(target: TargetComparison, overall: list[Total], colour: bool) -> list[str]:
    overall = [total for total in overall if total.changed]
    statistics = [total.statistic for total in overall]
    measures = [target.measures[statistic.name] for statistic in statistics]
    apps, places = target.apps
    apps = [printable(app) for app in apps]
    titles = [printable(statistic.printed) for statistic in statistics]
    widths = [max(len(title), 9) + 1 for title in titles]
    name_width = max(map(len, [_CORNER, *apps])) + 1

    def start(name: str, shaders: object) -> str:
        return f" {name:<{name_width}}{shaders:<8}"

    def row(name: str, shaders: int, sums: Sequence[tuple[Number, Number]]) -> str:
        text = start(name, shaders)
        for statistic, width, (before, after) in zip(statistics, widths, sums, strict=True):
            cell = f"{'.' if before == after else percent(before, after):^{width}}"
            text += painted(cell, statistic, after - before) if colour else cell
        return text

    header = start(_CORNER, "Shaders") + "".join(f"{t:^{w}}" for t, w in zip(titles, widths, strict=True))
    by_app = [measure.sums_by(places, len(apps)) for measure in measures]
    stretch = math.ceil(len(apps) / max(1, len(apps) // _ROWS_PER_HEADER))
    table = []
    for place, (app, shaders) in enumerate(zip(apps, np.bincount(places).tolist(), strict=True)):
        if place % stretch == 0:
            table.append(header)
        table.append(row(app, shaders, [(before.item(place), after.item(place)) for before, after in by_app]))
    rule = " " + "-" * len(header)
    affected = [target.total(measure) for measure in measures]
    return [
        *table,
        rule,
        row("All affected", target.affected_count, [(total.before, total.after) for total in affected]),
        rule,
        row("Total", len(target.shaders), [(total.before, total.after) for total in overall]),
    ]
