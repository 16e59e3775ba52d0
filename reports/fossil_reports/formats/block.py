"""The block that goes into a commit message."""

from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.measure import Total
from fossil_reports.formats.headings import filled_heading
from fossil_reports.names.figures import Number, number, percent, share
from fossil_reports.names.statistics import Statistic
from fossil_reports.names.words import lines, printable

NOTHING_COMPARED = "No shader compiled on both sides."
_BLUE, _RED, _PLAIN = "\x1b[34m", "\x1b[31m", "\x1b[0m"


def block(comparison: Comparison, label: str | None = None, colour: bool = False) -> str:
    """A heading and the affected shaders' totals for each target."""
    return "\n".join(
        lines([heading(comparison, target, label), *affected_totals(target, colour)])
        for target in comparison.targets
    )


def target_title(comparison: Comparison, target: TargetComparison, label: str | None) -> str:
    """The label stands in for the target's name, unless there are several targets to tell apart."""
    parts = [label, target.target] if len(comparison.targets) > 1 else [label or target.target]
    return printable(", ".join(filter(None, parts)))


def heading(comparison: Comparison, target: TargetComparison, label: str | None, tool: str = "") -> str:
    """The user's template is not for our OpenGL blocks, which must be known from the others."""
    title, tool = target_title(comparison, target, label), tool or target.part.tool
    if comparison.heading is None or target.part.is_our_opengl:
        return f"{tool} ({title}):" if title else f"{tool}:"
    return filled_heading(comparison.heading, title, several=len(comparison.targets) > 1)


def affected_totals(target: TargetComparison, colour: bool = False) -> list[str]:
    compared, affected = len(target.shaders), target.affected_count
    first = (
        f"Totals from {affected} ({share(affected, compared)} of {compared}) affected shaders:"
        if compared
        else NOTHING_COMPARED
    )
    return [first, *total_lines(target.totals(), colour), *caveats(target.omissions)]


def total_lines(totals: list[Total], colour: bool = False) -> list[str]:
    return [total_line(total, colour) for total in totals if total.changed]


def total_line(total: Total, colour: bool = False) -> str:
    def change(after: Number) -> str:
        text = percent(total.before, after)
        return painted(text, total.statistic, after - total.before) if colour else text

    line = f"{printable(total.statistic.printed)}: {number(total.before)} -> {number(total.after)}"
    line += f" ({change(total.after)})"
    if total.helped and total.hurt:
        line += f"; split: {change(total.before + total.helped_by)}, {change(total.before + total.hurt_by)}"
    return line


def painted(text: str, statistic: Statistic, change: Number) -> str:
    """Blue for better and red for worse, as in the plots."""
    if not change:
        return text
    return f"{_BLUE if (change > 0) == statistic.more_is_better else _RED}{text}{_PLAIN}"
