"""Each statistic along a series of commits."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FuncFormatter

from fossil_reports.comparison import Comparison, TargetComparison
from fossil_reports.errors import ReportError
from fossil_reports.figures import Number, percent, signed
from fossil_reports.measure import Total
from fossil_reports.plots.style import (
    FAINT,
    HELPED,
    HURT,
    INK,
    house_style,
    percent_tick,
    save,
    shortened,
    statistic_label,
)

_COLUMNS = 5
_MOST_LABELS = 60


def plot_series(steps: Sequence[tuple[str, Comparison]], path: Path) -> None:
    """`steps` are in order, each a commit's label and its comparison with the commit before."""
    if not steps:
        raise ReportError("no commit was compared, so there is nothing to plot")
    labels = [shortened(label, 48) for label, _ in steps]
    targets: dict[str, list[TargetComparison | None]] = {}
    for place, (_, comparison) in enumerate(steps):
        for target in comparison.targets:
            targets.setdefault(target.target, [None] * len(steps))[place] = target
    changes = {name: _changes(each) for name, each in targets.items()}
    row_inches = 1.0 + 0.26 * min(max(len(steps), 3), _MOST_LABELS)
    heights = [0.7 + row_inches * max(1, math.ceil(len(each) / _COLUMNS)) for each in changes.values()]
    columns = min(max(2, *map(len, changes.values())), _COLUMNS)
    with house_style():
        figure = Figure(figsize=(4 + 2.3 * columns, sum(heights)), layout="constrained")
        parts = figure.subfigures(len(changes), squeeze=False, height_ratios=heights)
        for part, (name, each) in zip(parts.flat, changes.items(), strict=True):
            _draw_target(part, name, labels, each)
        save(figure, path)


def _changes(steps: list[TargetComparison | None]) -> list[list[Total | None]]:
    """For each statistic whose sum ever changed, its sums over all shaders at each step."""
    totals: dict[str, list[Total | None]] = {}
    for place, step in enumerate(steps):
        for total in step.overall_totals() if step else ():
            totals.setdefault(total.statistic.name, [None] * len(steps))[place] = total
    return [each for each in totals.values() if any(total and total.changed for total in each)]


def _draw_target(part: SubFigure, target: str, labels: list[str], changes: list[list[Total | None]]) -> None:
    name = f"fossil-db ({shortened(target, 40)})" if target else "fossil-db"
    key = "Bars: each commit, blue for better and orange for worse. Line: the series so far."
    part.suptitle(f"{name}: totals over all shaders\n{key}", x=0.01, ha="left", size=11)
    if not changes:
        part.text(0.5, 0.4, "No commit changed a total.", ha="center", size=14, color=FAINT)
        return
    columns = min(len(changes), _COLUMNS)
    grid = part.add_gridspec(math.ceil(len(changes) / columns), columns)
    stride = math.ceil(len(labels) / _MOST_LABELS)
    for place, totals in enumerate(changes):
        axes = part.add_subplot(grid[place])
        _draw_statistic(axes, totals)
        axes.set_yticks(range(0, len(labels), stride), labels[::stride])
        axes.tick_params(axis="y", length=0, labelleft=place % columns == 0)


def _draw_statistic(axes: Axes, totals: list[Total | None]) -> None:
    """Steps are added up, so a shader that is lost on the way does not pass for a change."""
    first = next(total for total in totals if total)
    moves: list[Number] = [total.after - total.before if total and total.changed else 0 for total in totals]
    scale = 100 / abs(first.before) if first.before else 1
    steps = np.array(moves, np.float64) * scale
    reached = np.cumsum(steps)
    colours = [HURT if total and total.worsening > 0 else HELPED for total in totals]
    places = np.arange(len(totals))
    axes.barh(places, steps, 0.62, reached - steps, color=colours)
    axes.plot(
        np.repeat(reached, 2),
        np.repeat(places, 2) + np.tile([-0.31, 0.69], len(places)),
        color=INK,
        linewidth=0.9,
    )
    axes.axvline(0, color=FAINT, linewidth=0.8)
    axes.use_sticky_edges = False
    axes.set_ylim(len(totals) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=3)
    if first.before:
        axes.xaxis.set_major_formatter(FuncFormatter(percent_tick))
    axes.grid()
    axes.spines["left"].set_visible(False)
    net = percent(first.before, first.before + sum(moves)) if first.before else f"{signed(sum(moves))} from 0"
    axes.set_title(f"{statistic_label(first.statistic)}  {net}", size=9.5)
