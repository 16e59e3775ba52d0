"""Which shaders changed most."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fossil_reports.choices import Rank
from fossil_reports.compare.comparison import TargetComparison
from fossil_reports.compare.measure import Measure, Rows
from fossil_reports.names.statistics import find

_CANDIDATES = 1000


def highest(target: TargetComparison, rows: Rows, scores: NDArray[np.float64], count: int) -> Rows:
    """The `count` of `rows` with the highest scores; equal ones by name, so that row order never shows."""
    if len(rows) > count:
        contenders = scores >= np.partition(scores, -count)[-count]
        rows, scores = rows[contenders], scores[contenders]
    by_name = np.searchsorted(rows, target.by_name(rows))
    return rows[by_name[np.argsort(-scores[by_name], kind="stable")[:count]]]


def ranked(target: TargetComparison, measure: Measure, rank: Rank, count: int, *, hurt: bool) -> Rows:
    """The shaders that one statistic hurt, or helped, most."""
    rows = np.flatnonzero(measure.worsening > 0 if hurt else measure.worsening < 0)
    return highest(target, rows, _scores(target, measure, rank, rows), count)


def _scores(target: TargetComparison, measure: Measure, rank: Rank, rows: Rows) -> NDArray[np.float64]:
    distance = np.abs(measure.worsening[rows].astype(np.float64))
    if rank is Rank.absolute:
        return distance
    # A rise from zero outranks every finite ratio, and larger rises outrank smaller ones.
    before = np.abs(measure.before[rows].astype(np.float64))
    relative = distance / np.where(before == 0, 1e-12, before)
    return relative / np.maximum(sizes(target, measure)[rows], 1) if rank is Rank.small else relative


def sizes(target: TargetComparison, otherwise: Measure | None = None) -> NDArray[np.float64]:
    """How much there is to read in each shader: its code size, else its instructions."""
    statistics = [measure.statistic for measure in target.measures.values()]
    size = find("CodeSize", statistics) or find("Instrs", statistics) or find("inst", statistics)
    measure = target.measures[size.name] if size else otherwise
    if measure is None:
        return np.zeros(len(target.shaders))
    return np.maximum(measure.before.astype(np.float64), measure.after.astype(np.float64))


def by_concern(target: TargetComparison) -> list[Measure]:
    """The shown statistics that moved: the worst regression first, the smallest improvement last."""

    def concern(measure: Measure) -> tuple[int, float]:
        total = target.total(measure)
        scale = abs(total.before) or 1e-12
        if total.worsening > 0:
            return 2, total.worsening / scale
        return (1, abs(total.hurt_by) / scale) if total.hurt else (0, abs(total.helped_by) / scale)

    return sorted(target.moving, key=concern, reverse=True)


def culprits(target: TargetComparison, count: int) -> list[int]:
    """The shaders most worth reading: small ones that are badly hurt, else helped, else merely changed.

    Of shaders with the same code on both sides, only the first.
    """
    found: dict[object, int] = {}
    for row in _most_readable_first(target):
        code = target.code.before.item(row), target.code.after.item(row)
        found.setdefault(row if -1 in code else code, row)
        if len(found) == count:
            break
    return list(found.values())


def _most_readable_first(target: TargetComparison) -> Iterator[int]:
    concerns = by_concern(target)
    for hurt in (True, False):
        for measure in concerns:
            yield from ranked(target, measure, Rank.small, _CANDIDATES, hurt=hurt).tolist()
    yield from smallest_affected(target, _CANDIDATES).tolist()


def smallest_affected(target: TargetComparison, count: int) -> Rows:
    rows = np.flatnonzero(target.affected)
    return highest(target, rows, -sizes(target)[rows], count)
