"""Lays the charts of a comparison out on a page."""

import math
from pathlib import Path

from matplotlib.figure import Figure, SubFigure

from fossil_reports.choices import Chart
from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.measure import Measure
from fossil_reports.compare.rankings import by_concern
from fossil_reports.errors import ReportError
from fossil_reports.formats.block import affected_totals, heading
from fossil_reports.names.words import counted
from fossil_reports.plots import times
from fossil_reports.plots.shaders import curve, scatter
from fossil_reports.plots.style import FAINT, Picture, house_style, save, shortened
from fossil_reports.plots.totals import heatmap, overview

_MOST_BARS = 26
_SUMMARY_APPS, _SUMMARY_COLUMNS = 16, 12
_MOST_APPS, _MOST_PANELS = 70, 6
_HEADING_INCHES = 0.9


def plot_comparison(
    comparison: Comparison,
    path: Path,
    chart: Chart = Chart.summary,
    label: str | None = None,
    named: int = 5,
    in_given_order: bool = False,
) -> None:
    """Write a chart for each target, one under another.

    Where only some statistics fit, the worst come first, or with `in_given_order` the first shown.
    """
    with house_style():
        save(comparison_figure(comparison, chart, label, named, in_given_order), path)


def comparison_figure(
    comparison: Comparison, chart: Chart, label: str | None, named: int, in_given_order: bool
) -> Figure:
    with house_style():
        return _figure(
            [_Page(comparison, each, chart, label, named, in_given_order) for each in comparison.targets]
        )


def _figure(pages: list["_Page"]) -> Figure:
    widths, heights = zip(*(page.inches for page in pages), strict=True)
    figure = Picture(figsize=(max(widths), sum(heights)), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.12, h_pad=0.08)  # type: ignore[union-attr, call-arg]
    parts = figure.subfigures(len(pages), squeeze=False, height_ratios=heights, hspace=0)
    for page, part in zip(pages, parts.flat, strict=True):
        page.draw(part)
    return figure


class _Page:
    """One target's part of the figure."""

    def __init__(
        self,
        comparison: Comparison,
        target: TargetComparison,
        chart: Chart,
        label: str | None,
        named: int,
        in_given_order: bool,
    ) -> None:
        self.target, self.chart, self.named = target, chart, named
        # Where nothing else moved, the summary is the time.
        wants_time = chart is Chart.time or (chart is Chart.summary and not target.affected_count)
        self.time = target.omissions.time if wants_time else None
        if chart is Chart.time and not self.time:
            raise ReportError("these runs were not timed. Make them with `compare --time`")
        self.measures = target.moving if in_given_order else by_concern(target)
        count = affected_totals(target)[0].removeprefix("Totals from ").rstrip(":")
        self.title = [
            f"{shortened(heading(comparison, target, label), 50)} {count}",
            f"{shortened(comparison.before.title, 44)}  →  {shortened(comparison.after.title, 44)}",
            *(shortened(caveat, 110) for caveat in caveats(target.omissions)),
        ]

    def _first(self, count: int) -> list[Measure]:
        """The `count` statistics that matter most, in line order."""
        return [measure for measure in self.target.moving if measure in self.measures[:count]]

    @property
    def _panels(self) -> tuple[int, int]:
        count = min(len(self.measures), _MOST_PANELS)
        columns = 2 if count == 4 else min(count, 3)
        return math.ceil(count / columns), columns

    @property
    def inches(self) -> tuple[float, float]:
        statistics = min(len(self.measures), _MOST_BARS)
        names = 0.18 * self.named
        if self.time:
            return 9, _HEADING_INCHES + 1.4 + 0.22 * min(len(self.time.apps), times.MOST_APPS)
        if not statistics:
            return 9, 2.4
        match self.chart:
            case Chart.summary:
                width, height = 14.0, 8.2 + names + 0.12 * max(0, statistics - 18)
            case Chart.overview:
                width, height = 9, 1 + 0.3 * max(statistics, 5)
            case Chart.heatmap:
                apps = len(set(self.target.apps[1][self.target.affected].tolist()))
                width, height = max(9, 2.5 + 0.55 * statistics), 1.4 + 0.22 * min(max(apps, 8), _MOST_APPS)
            case _:
                rows, columns = self._panels
                width, height = max(9, 5.8 * columns), rows * (4.4 + names * (self.chart is Chart.scatter))
        return width, height + _HEADING_INCHES

    def draw(self, part: SubFigure) -> None:
        part.suptitle("\n".join(self.title), x=0.01, ha="left", size=11.5, linespacing=1.4)
        target, measures = self.target, self.measures
        if self.time:
            times.intervals(part.subplots(), self.time)
        elif not measures:
            part.text(0.5, 0.35, self._why_empty(), ha="center", size=14, color=FAINT)
        elif self.chart is Chart.summary:
            self._draw_summary(part)
        elif self.chart is Chart.overview:
            overview(part.subplots(), target, self._first(_MOST_BARS))
        elif self.chart is Chart.heatmap:
            heatmap(part.subplots(), target, self._first(_MOST_BARS), measures[0], _MOST_APPS)
        else:
            grid = part.add_gridspec(*self._panels)
            for place, measure in enumerate(measures[:_MOST_PANELS]):
                if self.chart is Chart.scatter:
                    scatter(part.add_subplot(grid[place]), target, measure, self.named)
                else:
                    curve(part.add_subplot(grid[place]), target, measure)

    def _draw_summary(self, part: SubFigure) -> None:
        # Separate rows, so that the labels of one chart do not squeeze the chart under it.
        top, bottom = part.subfigures(2, 1, hspace=0, squeeze=False).flat
        lead = self.measures[0]
        left, right = top.subplots(1, 2, width_ratios=(4, 5))
        overview(left, self.target, self._first(_MOST_BARS))
        heatmap(right, self.target, self._first(_SUMMARY_COLUMNS), lead, _SUMMARY_APPS)
        halves = bottom.subfigures(1, 2, wspace=0, squeeze=False)
        scatter(halves[0, 0].subplots(), self.target, lead, self.named)
        curve(halves[0, 1].subplots(), self.target, lead)

    def _why_empty(self) -> str:
        if not len(self.target.shaders):
            return "Nothing to draw."
        if self.target.affected_count:
            return "The code changed, but none of the shown statistics did."
        return f"No change in the {counted(len(self.target.shaders), 'compared shader')}."
