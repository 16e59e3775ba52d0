"""Each statistic along many runs or commits, with the largest steps numbered and named."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from fossil_reports.plots.style import (
    FAINT,
    HELPED,
    HURT,
    INK,
    encoded,
    house_style,
    percent_tick,
    save,
    shortened,
    statistic_label,
)
from fossil_reports.trend.course import Course, Trend
from fossil_reports.trend.table import largest_steps, title

_COLUMNS = 4
_WIDTH_INCHES, _PANEL_INCHES, _LINE_INCHES = 14, 2.0, 0.19
_NUMBERED_PER_PANEL = 3
_SMALLEST_NUMBERED = 0.1  # Of the panel's largest step.
COLOUR_KEY = "Change since the first. Blue steps are for the better, orange ones for the worse."


def plot_trends(trends: Sequence[Trend], path: Path, marked: int) -> None:
    with house_style():
        save(_figure(trends, marked), path)


def panel_svg(course: Course, marks: Iterable[int]) -> str:
    """One statistic without its title, as an element of a page."""
    with house_style():
        figure = Figure(figsize=(_WIDTH_INCHES / _COLUMNS, _PANEL_INCHES), facecolor="none")
        _draw_course(figure.add_axes((0.18, 0.13, 0.8, 0.85), facecolor="none"), course, marks)
        text = encoded(figure, "svg").decode()
    return text[text.index("<svg") :]


def named_steps(trend: Trend, marked: int) -> dict[int, str]:
    """The marked runs and that of each statistic's own largest step, with what they changed."""
    places = {mark.place for mark in trend.marks(marked)} | {course.largest for course in trend.moving}
    return {place: said for place, said in largest_steps(trend, len(trend.labels), 3) if place in places}


def panel_title(course: Course) -> str:
    return f"{statistic_label(course.statistic)}  {course.change(0, len(course.totals) - 1)}"


def _figure(trends: Sequence[Trend], marked: int) -> Figure:
    heights = [0.6 + _LINE_INCHES * len(trend.caveats) + sum(_heights(trend, marked)) for trend in trends]
    figure = Figure(figsize=(_WIDTH_INCHES, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(trends), squeeze=False, height_ratios=heights)
    for part, trend in zip(parts.flat, trends, strict=True):
        _draw_target(part, trend, marked)
    return figure


def _heights(trend: Trend, marked: int) -> tuple[float, float]:
    """Of the panels, and of the list under them."""
    rows = max(1, math.ceil(len(trend.moving) / _COLUMNS))
    return _PANEL_INCHES * rows + 0.5, _LINE_INCHES * (len(named_steps(trend, marked)) + 3)


def _draw_target(part: SubFigure, trend: Trend, marked: int) -> None:
    heading = [shortened(line, 150) for line in (title(trend), *trend.caveats, COLOUR_KEY)]
    part.suptitle("\n".join(heading), x=0.01, ha="left", size=11)
    if not trend.moving:
        part.text(0.5, 0.4, trend.without_moves, ha="center", size=14, color=FAINT)
        return
    panels, names = part.subfigures(2, 1, height_ratios=_heights(trend, marked), squeeze=False).flat
    columns = min(len(trend.moving), _COLUMNS)
    grid = panels.add_gridspec(math.ceil(len(trend.moving) / columns), columns)
    steps = named_steps(trend, marked)
    for place, course in enumerate(trend.moving):
        axes = panels.add_subplot(grid[place])
        _draw_course(axes, course, steps)
        axes.set_title(panel_title(course), size=9.5)
    named = {0: "The first", len(trend.labels) - 1: "The last"} | steps
    for line, place in enumerate(sorted(named)):
        height = 1 - (line + 1) / (len(named) + 1)
        names.text(0.03, height, str(place + 1), ha="right", weight="bold")
        names.text(0.04, height, shortened(trend.labels[place], 100))
        names.text(0.53, height, shortened(named[place], 105), color=FAINT)


def _draw_course(axes: Axes, course: Course, marks: Iterable[int]) -> None:
    first, count = course.totals[0], len(course.totals)
    levels = (np.array(course.totals, np.float64) - first) * (100 / abs(first) if first else 1)
    moves = np.array(course.moves)
    colours = [HURT if course.is_worse(place) else HELPED for place in course.moves]
    axes.stairs(
        levels, np.append(np.arange(1, count + 1), count + 0.5), baseline=None, color=INK, linewidth=0.9
    )
    axes.vlines(
        moves + 1,
        levels[moves - 1],
        levels[moves],
        colours,
        linewidth=min(6, max(1.5, 200 / count)),
        zorder=3,
    )
    least = _SMALLEST_NUMBERED * abs(course.step(course.largest))
    largest = sorted(
        (place for place in marks if abs(course.step(place)) >= least),
        key=lambda place: -abs(course.step(place)),
    )
    for place in largest[:_NUMBERED_PER_PANEL]:
        top = max(levels[place - 1 : place + 1])
        axes.annotate(
            str(place + 1), (place + 1, top), (0, 2), textcoords="offset points", ha="center", weight="bold"
        )
    axes.axhline(0, color=FAINT, linewidth=0.6, zorder=0)
    axes.use_sticky_edges = False
    axes.margins(0.02, 0.2)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    axes.locator_params(axis="y", nbins=4)
    if first:
        axes.yaxis.set_major_formatter(FuncFormatter(percent_tick))
    axes.grid(axis="y")
