"""The change in compile time of each application, with its interval."""

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from fossil_reports.compare.compile_time import CompileTime
from fossil_reports.plots.style import FAINT, HELPED, HURT, percent_tick, shortened

MOST_APPS = 40


def intervals(axes: Axes, time: CompileTime) -> None:
    apps = sorted(time.apps.items(), key=lambda pair: (not pair[1].shows_a_difference, -pair[1].change))
    rows = [("All", time.seconds), *sorted(apps[:MOST_APPS], key=lambda pair: -pair[1].change)]
    for place, (_, each) in enumerate(rows):
        colour = FAINT if not each.shows_a_difference else HURT if each.change > 0 else HELPED
        axes.errorbar(
            100 * each.change, place, xerr=100 * each.margin, fmt="o" if place else "D", color=colour
        )
    axes.set_yticks(range(len(rows)), [shortened(name, 30) for name, _ in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.axvline(0, color=FAINT, linewidth=0.8)
    axes.xaxis.set_major_formatter(FuncFormatter(percent_tick))
    axes.grid(axis="x")
    some = f" ({MOST_APPS} of {len(apps)})" * (len(apps) > MOST_APPS)
    axes.set_title(f"Compile time by application{some}. Grey: no difference shown at 95%")
