"""The charts of sums: every statistic's change, and applications by statistics."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import FuncFormatter

from fossil_reports.compare.comparison import TargetComparison
from fossil_reports.compare.measure import Measure
from fossil_reports.names.figures import Number, percent
from fossil_reports.plots.style import FAINT, HELPED, HURT, INK, shortened, statistic_label

_LONGEST_BAR = 100.0
_DIVERGING = LinearSegmentedColormap.from_list("helped-hurt", [HELPED, "#f7f7f7", HURT])


def overview(axes: Axes, target: TargetComparison, measures: Sequence[Measure]) -> None:
    """Better is always to the left, whichever way that is for the statistic."""
    totals = [target.total(measure) for measure in measures]
    places = np.arange(len(totals))
    helped = np.array([_percent_of(abs(total.helped_by), total.before) for total in totals])
    hurt = np.array([_percent_of(abs(total.hurt_by), total.before) for total in totals])
    net = np.array([_percent_of(total.worsening, total.before) for total in totals])
    finite = [length for length in (*helped, *hurt) if np.isfinite(length)]
    reach = min(max(finite, default=0) or _LONGEST_BAR, _LONGEST_BAR)
    for lengths, sign, colour in ((helped, -1, HELPED), (hurt, 1, HURT)):
        drawn = lengths > 0
        bars = axes.barh(places[drawn], sign * np.minimum(lengths[drawn], reach), 0.62, color=colour)
        for bar, length in zip(bars, lengths[drawn], strict=True):
            if length > reach:
                bar.set(hatch="//", edgecolor="white", linewidth=0)
    axes.plot(np.clip(net, -reach, reach), places, "D", color=INK, markeredgecolor="white", markersize=6)
    axes.axvline(0, color=FAINT, linewidth=0.8)
    axes.set_xlim(-reach * 1.06, reach * 1.06)
    spare = max(0, 5 - len(totals)) / 2
    axes.set_ylim(len(totals) - 0.4 + spare, -0.6 - spare)
    axes.set_yticks(places, [statistic_label(total.statistic) for total in totals])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}%"))
    axes.locator_params(axis="x", nbins=6)
    axes.grid(axis="x")
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    keys = ["◆ net"]
    keys += ["↑ more is better"] * any(total.statistic.more_is_better for total in totals)
    keys += ["hatched: off the scale"] * bool(max(*helped, *hurt) > reach)
    axes.set_xlabel(f"← helped  |  hurt →\n{';  '.join(keys)}")
    axes.set_title(
        f"Totals of the affected shaders{_part_of(len(measures), len(target.moving), 'statistics')}"
    )
    for place, total in enumerate(totals):
        change = percent(total.before, total.after) if total.changed else "±0"
        colour = HURT if total.worsening > 0 else HELPED if total.changed else INK
        for text, offset, style in (
            (change, 58, {"ha": "right", "color": colour, "weight": "bold"}),
            (f"{total.helped:,} helped, {total.hurt:,} hurt", 64, {"color": FAINT, "size": 8}),
        ):
            axes.annotate(
                text,
                (1, place),
                (offset, 0),
                ("axes fraction", "data"),
                "offset points",
                va="center",
                **style,
            )


def heatmap(
    axes: Axes, target: TargetComparison, measures: Sequence[Measure], lead: Measure, most_apps: int
) -> None:
    """Each application's sums over all its shaders, those where `lead` is worst at the top."""
    apps, places = target.apps
    sums = [measure.sums_by(places, len(apps)) for measure in measures]
    before, after = (np.array([pair[side] for pair in sums], np.float64).T for side in (0, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        change = np.where(before == after, 0, (after - before) / np.abs(before) * 100)
    worsening = np.clip(change * [-1 if each.statistic.more_is_better else 1 for each in measures], -1e9, 1e9)

    affected = np.unique(places[target.affected])
    leading = worsening[affected, measures.index(lead)]
    if not (leading > 0).any():
        leading = -leading
    rows = affected[np.lexsort((-np.abs(worsening[affected]).sum(axis=1), -leading))][:most_apps]
    shown = worsening[rows]
    # The square root keeps a change of 1% visible beside one of 50%.
    scale = min(np.abs(shown).max(), _LONGEST_BAR) or 1
    shade = np.sign(shown) * np.sqrt(np.minimum(np.abs(shown) / scale, 1))
    axes.pcolormesh(shade, cmap=_DIVERGING, vmin=-1, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(change[rows]):
        colour = "white" if abs(shade[row, column]) > 0.75 else INK
        text = _cell(value) if value else "·"
        axes.text(
            column + 0.5, row + 0.5, text, ha="center", va="center", size=7.5, color=colour, in_layout=False
        )
    axes.set_xlim(0, max(len(measures), 4))
    axes.set_ylim(max(len(rows), 8), 0)
    axes.spines["bottom"].set_position(("data", len(rows)))
    labels = [statistic_label(measure.statistic) for measure in measures]
    axes.set_xticks(np.arange(len(measures)) + 0.5, labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(rows)) + 0.5, [shortened(apps[row], 26) for row in rows])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    order = f", by {shortened(lead.statistic.printed, 16)}" if len(rows) > 1 else ""
    axes.set_title(f"Change in % per application{_part_of(len(rows), len(affected), 'affected')}{order}")


def _cell(change: float) -> str:
    if np.isinf(change):
        return f"{change:+}"
    if abs(change) >= 1000:
        return f"×{change / 100 + 1:.3g}"  # noqa: RUF001
    return f"{change:+.{0 if abs(change) >= 10 else 1 if abs(change) >= 0.1 else 2}f}"


def _percent_of(amount: Number, whole: Number) -> float:
    if whole == 0:
        return float(np.copysign(np.inf, amount)) if amount else 0.0
    return amount / abs(whole) * 100


def _part_of(shown: int, count: int, noun: str) -> str:
    return f" ({shown} of {count:,} {noun})" if shown < count else ""
