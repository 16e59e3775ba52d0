"""The summary that shader-db prints for OpenGL drivers: helped, HURT, intervals and a verdict."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.measure import Measure
from fossil_reports.formats.block import heading
from fossil_reports.names.figures import Number, number, relative_change
from fossil_reports.names.statistics import Statistic
from fossil_reports.names.words import lines, printable

Floats = NDArray[np.float64]

_FEWEST_FOR_AN_INTERVAL = 4
_LOOPS = ("loops", "loop count")
_TOTALS_ONLY = ("spills", "fills", "spill count", "fill count")
_MEAN, _MEDIAN = "x\N{COMBINING MACRON}", "x\N{COMBINING TILDE}"


def shader_db(comparison: Comparison, label: str | None = None) -> str:
    texts = []
    for target in comparison.targets:
        headed = label or comparison.heading or len(comparison.targets) > 1
        text = [heading(comparison, target, label)] if headed else []
        for measure in without_changed_loops(target):
            text += [*_section(measure), ""]
        text += [f"LOST:   {len(target.lost)}", f"GAINED: {len(target.gained)}"]
        text += caveats(replace(target.omissions, lost=Counter(), gained=Counter()))
        # The logs' own sums, which shader-db's report ends with.
        if target.compile_seconds and "cpu_seconds" in comparison.after.metadata:
            text += ["", f"Total CPU time (seconds): {_change(*target.compile_seconds)}"]
        texts.append(lines(text))
    return "\n".join(texts)


def _loops(target: TargetComparison) -> Measure | None:
    return next((each for name, each in target.measures.items() if name.casefold() in _LOOPS), None)


def changed_loops(target: TargetComparison) -> int:
    return len(loops.moved) if (loops := _loops(target)) else 0


def without_changed_loops(target: TargetComparison) -> list[Measure]:
    """Unrolling a loop makes a shader's other statistics incomparable."""
    loops = _loops(target)
    if loops is None or not len(loops.moved):
        return target.shown
    kept = loops.before == loops.after
    return [
        each
        if each is loops
        else replace(each, before=each.before[kept], after=each.after[kept], present=each.present[kept])
        for each in target.shown
    ]


def sums(measure: Measure) -> list[str]:
    name = printable(measure.statistic.printed)
    overall, moved = measure.total(slice(None)), measure.total(measure.moved)
    return [
        f"total {name} in shared programs: {_change(overall.before, overall.after)}",
        f"{name} in affected programs: {_change(moved.before, moved.after)}",
    ]


def _section(measure: Measure) -> list[str]:
    name, moved = printable(measure.statistic.printed), measure.total(measure.moved)
    text = [*sums(measure), f"helped: {moved.helped}", f"HURT: {moved.hurt}"]
    if name.casefold() in _TOTALS_ONLY:
        return text
    before = measure.before[measure.moved].astype(np.float64)
    absolute = (measure.after[measure.moved] - measure.before[measure.moved]).astype(np.float64)
    relative = np.divide(absolute, np.abs(before), out=np.zeros_like(before), where=before != 0)
    hurt = measure.worsening[measure.moved] > 0
    for title, gap, group in (("helped", " ", ~hurt), ("HURT", "   ", hurt)):
        if group.sum() > 2 or (moved.helped and moved.hurt):
            whole = measure.before.dtype.kind != "f"
            text += _spread(f"{title} stats", gap, np.abs(absolute[group]), np.abs(relative[group]), whole)
    if len(before) >= _FEWEST_FOR_AN_INTERVAL:
        values, fractions = mean_interval(absolute), mean_interval(relative)
        text += [
            f"95% mean confidence interval for {name} value: {values[0]:.2f} {values[1]:.2f}",
            f"95% mean confidence interval for {name} %-change: {' '.join(map(_percent, fractions))}",
            _verdict(measure.statistic, values, fractions),
        ]
    return text


def _spread(title: str, gap: str, absolute: Floats, relative: Floats, whole: bool) -> list[str]:
    absolute, relative = np.sort(absolute), np.sort(relative)
    low, high, median = (_amount(float(pick(absolute))) for pick in (np.min, np.max, np.median))
    if whole:
        median = str(int(np.median(absolute)))
    return [
        f"{title} (abs){gap}min: {low} max: {high} {_MEAN}: {absolute.mean():.2f} {_MEDIAN}: {median}",
        f"{title} (rel){gap}min: {_percent(relative.min())} max: {_percent(relative.max())} "
        f"{_MEAN}: {_percent(relative.mean())} {_MEDIAN}: {_percent(float(np.median(relative)))}",
    ]


def _verdict(statistic: Statistic, values: tuple[float, float], fractions: tuple[float, float]) -> str:
    for kind, (low, high) in (("value", values), ("%-change", fractions)):
        if low < 0 < high:
            return f"Inconclusive result ({kind} mean confidence interval includes 0)."
    fell = values[0] < 0
    if fell != (fractions[0] < 0):
        return (
            "Inconclusive result "
            "(value mean confidence interval and %-change mean confidence interval disagree)."
        )
    name = printable(statistic.printed)
    return f"{name[:1].upper()}{name[1:]} are {'HURT' if fell == statistic.more_is_better else 'helped'}."


def mean_interval(samples: Floats) -> tuple[float, float]:
    """The 95% confidence interval of the mean."""
    samples = np.sort(samples)  # Or the order of the rows would show in the last digit.
    mean = float(samples.mean())
    reach = float(samples.std(ddof=1)) / math.sqrt(len(samples)) * student_t(len(samples) - 1)
    return mean - reach, mean + reach


def student_t(freedom: int) -> float:
    """The 97.5th percentile for three or more degrees of freedom.

    Importing SciPy for it would take longer than the whole report, so this integrates the density.
    """
    edges, step = np.linspace(0, 3.2, 32_001, retstep=True)
    scale = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(freedom * math.pi)
    density = scale * np.exp(-(freedom + 1) / 2 * np.log1p((edges[1:] - step / 2) ** 2 / freedom))
    return float(np.interp(0.475, np.cumsum(density) * step, edges[1:]))


def _percent(fraction: float) -> str:
    return "<.01%" if 0 < abs(fraction) < 0.0001 else f"{fraction:.2%}"


def _amount(value: Number) -> str:
    return number(value) if value == int(value) else f"{value:.2f}"


def _change(before: Number, after: Number) -> str:
    text = f"{_amount(before)} -> {_amount(after)}"
    return f"{text} ({_percent(relative_change(before, after) or 0.0)})" if before and after else text
