"""The charts of one statistic, shader by shader. What they draw does not grow with the corpus."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation, Transform
from numpy.typing import NDArray

from fossil_reports.choices import Rank
from fossil_reports.compare.comparison import TargetComparison
from fossil_reports.compare.measure import Measure
from fossil_reports.compare.rankings import ranked
from fossil_reports.names.figures import transition
from fossil_reports.plots.style import FAINT, HELPED, HURT, INK, percent_tick, shortened, statistic_label

Floats = NDArray[np.float64]

_GRID_CELLS = 220
_CURVE_STEPS = 1200


def scatter(axes: Axes, target: TargetComparison, measure: Measure, named: int) -> None:
    """Before against after, with the worst regressions (without any, the best improvements) named."""
    rows = measure.moved
    points = np.column_stack([measure.before[rows], measure.after[rows]]).astype(np.float64)
    _log_axes(axes, points)
    is_hurt = measure.worsening[rows] > 0
    for group, colour, word in ((~is_hurt, HELPED, "helped"), (is_hurt, HURT, "hurt")):
        if group.any():
            spots, counts = _merged(axes, points[group])
            rises = (word == "hurt") != measure.statistic.more_is_better
            area = (26 if len(spots) < 300 else 7) * (1 + np.log10(counts))
            marker = "^" if rises else "v"
            axes.scatter(
                spots[:, 0],
                spots[:, 1],
                area,
                colour,
                marker=marker,
                alpha=0.7,
                linewidths=0,
                rasterized=len(spots) > 2000,
            )
            corner = (0.03, 0.95, "left") if rises else (0.97, 0.04, "right")
            text = f"{int(group.sum()):,} {word}"
            axes.text(
                corner[0],
                corner[1],
                text,
                ha=corner[2],
                color=colour,
                weight="bold",
                transform=axes.transAxes,
            )
    axes.plot(axes.get_xlim(), axes.get_xlim(), color=FAINT, linewidth=0.8, zorder=0.8)
    axes.set(
        xlabel="before", ylabel="after", title=f"{statistic_label(measure.statistic)}: each shader that moved"
    )
    _name_worst(axes, target, measure, named, hurt=bool(is_hurt.any()))


def _log_axes(axes: Axes, points: Floats) -> None:
    low, high = points.min(), points.max()
    if low > 0:
        margin = np.clip((high / low) ** 0.15, 1.15, 2.5)
        limits = low / margin, high * margin
        axes.set(xscale="log", yscale="log")
    else:
        # Zero has no logarithm, so the scale is linear up to the smallest other value.
        smallest = 10 ** np.floor(np.log10(np.abs(points[points != 0]).min()))
        limits = min(low * 2, -smallest / 2), max(high * 3, smallest)
        axes.set_xscale("symlog", linthresh=smallest, linscale=0.5)
        axes.set_yscale("symlog", linthresh=smallest, linscale=0.5)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(_decades(smallest, max(-low, high) * 3))
    axes.set(xlim=limits, ylim=limits)
    for axis in (axes.xaxis, axes.yaxis):
        if low > 0 and high / low < 300:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high / low > 4 else MaxNLocator(6))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.7g}"))
    axes.grid()


def _decades(smallest: float, largest: float) -> FixedLocator:
    """Zero and a few powers of ten on either side, none inside the linear part of the scale."""
    powers = np.arange(np.log10(smallest), np.log10(largest) + 1)
    ticks = 10 ** powers[:: 1 + len(powers) // 8]
    return FixedLocator([*-ticks[::-1], 0, *ticks])


def _on_axes(axes: Axes, points: Floats) -> Floats:
    """From 0 to 1 in both directions."""
    return np.asarray((axes.transScale + axes.transLimits).transform(points))


def _merged(axes: Axes, points: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """One point for all that would cover each other, and how many it stands for."""
    x, y = (_on_axes(axes, points) * _GRID_CELLS).astype(np.int64).T
    _, first, counts = np.unique(x * (_GRID_CELLS + 1) + y, return_index=True, return_counts=True)
    return points[first], counts


def _name_worst(axes: Axes, target: TargetComparison, measure: Measure, count: int, hurt: bool) -> None:
    rows = ranked(target, measure, Rank.relative, count, hurt=hurt).tolist()
    points = np.array([measure.values(row) for row in rows], np.float64)
    axes.scatter(points[:, 0], points[:, 1], 110, facecolors="none", edgecolors=INK, linewidths=0.8)
    _number(axes, points, to_the_left=hurt != measure.statistic.more_is_better)
    labels = [
        f"{place}  {shortened(target.name(row), 50)}   {transition(*measure.values(row)).replace('->', '→')}"
        for place, row in enumerate(rows, 1)
    ]
    axes.legend(
        [Line2D([], [], linestyle="none")] * len(labels),
        labels,
        title="Worst regressions" if hurt else "Largest improvements",
        title_fontproperties={"weight": "bold", "size": 8.5},
        alignment="left",
        loc="upper left",
        borderaxespad=0,
        borderpad=0,
        handlelength=0,
        handletextpad=0,
        fontsize=8,
    ).set_bbox_to_anchor((0, 0), _below(axes))


def _number(axes: Axes, points: Floats, to_the_left: bool) -> None:
    """Number the points on the side away from the diagonal; close ones share a label."""
    spots = _on_axes(axes, points)
    neighbours: dict[int, list[int]] = {}
    for place, spot in enumerate(spots):
        near = (other for other in neighbours if (np.abs(spots[other] - spot) < (0.08, 0.045)).all())
        neighbours.setdefault(next(near, place), []).append(place)
    for places in neighbours.values():
        left = to_the_left and spots[places, 0].min() > 0.025 * (len(places) + 1)
        axes.annotate(
            ",".join(str(place + 1) for place in places),
            (min if left else max)(map(tuple, points[places])),
            (-8 if left else 8, 0),
            textcoords="offset points",
            ha="right" if left else "left",
            va="center",
            weight="bold",
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5},
            in_layout=False,
        )


def _below(axes: Axes) -> Transform:
    """The axes' coordinates, moved under the ticks and the label."""
    return axes.transAxes + ScaledTranslation(0, -0.5, axes.figure.dpi_scale_trans)


def curve(axes: Axes, target: TargetComparison, measure: Measure) -> None:
    """Every shader's change, from the most helped to the most hurt."""
    worsening = np.sort(measure.relative_worsening(measure.moved)) * 100
    from_zero = np.isinf(worsening)
    ceiling = np.abs(worsening[~from_zero]).max(initial=0) * (1.3 if from_zero.any() else 1) or 100
    change = np.clip(worsening, -ceiling, ceiling) * (-1 if measure.statistic.more_is_better else 1)
    turn = int(np.searchsorted(worsening, 0))
    for start, stop, colour in ((0, turn, HELPED), (turn, len(change), HURT)):
        if start < stop:
            edges = np.unique(np.linspace(start, stop, _CURVE_STEPS).astype(np.intp))
            # Each step stands as high as its outermost shader, so that one outlier among many still shows.
            heights = change[edges[1:] - 1 if colour == HURT else edges[:-1]]
            axes.stairs(heights, edges, fill=True, facecolor=colour, edgecolor=colour, linewidth=1)
    for place in (0, -1):
        if from_zero[place]:
            endless = np.flatnonzero(worsening == worsening[place])
            edges = np.array([endless[0], endless[-1] + 1])
            axes.stairs(
                [change[place]],
                edges,
                fill=True,
                facecolor="none",
                edgecolor="white",
                hatch="//",
                linewidth=0,
            )
    axes.axhline(0, color=FAINT, linewidth=0.8)
    typical = np.percentile(np.abs(change), 90)
    stretched = ceiling > 20 * typical
    if stretched:
        smallest = 10 ** np.floor(np.log10(typical))
        axes.set_yscale("symlog", linthresh=smallest)
        axes.yaxis.set_major_locator(_decades(smallest, ceiling))
        axes.yaxis.set_minor_locator(NullLocator())
    spare = max(len(change) * 0.02, (6 - len(change)) / 2)
    axes.set_xlim(-spare, len(change) + spare)
    if len(change) < 10:
        axes.set_xticks(np.arange(len(change)) + 0.5, [str(place + 1) for place in range(len(change))])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter(FuncFormatter(percent_tick))
    axes.grid(axis="y")
    notes = [f"the {len(change):,} of {len(target.shaders):,} shaders that moved, most helped to most hurt"]
    if from_zero.any():
        notes.append(f"{int(from_zero.sum()):,} changed from 0: hatched, and off the scale")
    axes.set(
        xlabel="\n".join(notes),
        ylabel="change (log scale)" if stretched else "change",
        title=f"{statistic_label(measure.statistic)}: change per shader",
    )
