"""Which targets had results so like another's that a commit message need show only that one's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import copysign, inf

from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import TargetComparison
from fossil_reports.compare.measure import Measure
from fossil_reports.names.chips import CHIPS, target_name
from fossil_reports.names.figures import Number

_FACTOR = 1.5
_NEGLIGIBLE = 0.0001
"""A difference between two relative changes that a block would hardly show."""


def similar_groups(targets: Sequence[TargetComparison]) -> list[list[TargetComparison]]:
    """Every target in one group, whose first stands for the rest."""
    left, groups = list(targets), []
    while left:
        candidates = ([shown, *(each for each in left if stands_for(shown, each))] for shown in left)
        groups.append(max(candidates, key=len))
        left = [each for each in left if each not in groups[-1]]
    return sorted(groups, key=lambda group: min(map(targets.index, group)))


def stands_for(shown: TargetComparison, other: TargetComparison) -> bool:
    chips = [CHIPS.get(target_name(each.target)) for each in (shown, other)]
    return (
        shown is not other
        and shown.api is other.api
        and all(chips)
        and len({chip.vendor for chip in chips if chip}) == 1
        and _outline(shown) == _outline(other)
        and other.omissions.lost <= shown.omissions.lost
        and all(
            _is_like(shown.measures.get(name), other.measures.get(name))
            for name in shown.measures.keys() | other.measures.keys()
        )
    )


def _outline(target: TargetComparison) -> tuple[object, ...]:
    said = caveats(replace(target.omissions, lost=Counter(), gained=Counter()))
    return said, *map(
        bool, (len(target.shaders), target.affected_count, len(target.lost), len(target.gained))
    )


def _is_like(shown: Measure | None, other: Measure | None) -> bool:
    (net, harm, worst), (other_net, other_harm, other_worst) = _changes(shown), _changes(other)
    return (
        (net > 0, net < 0) == (other_net > 0, other_net < 0)
        and _covers(abs(net), abs(other_net))
        and _covers(abs(other_net), abs(net))
        and _covers(harm, other_harm)
        and _covers(worst, other_worst)
    )


def _covers(shown: float, other: float) -> bool:
    return not other or (shown > 0 and other <= max(shown * _FACTOR, shown + _NEGLIGIBLE))


def _changes(measure: Measure | None) -> tuple[float, float, float]:
    """Relative: that of the total, what the hurt shaders add to it, and that of the most hurt shader."""
    if measure is None or not len(measure.moved):
        return 0, 0, 0
    total, hurt = measure.total(slice(None)), measure.worsening > 0
    worst = max(map(_share, measure.worsening[hurt].tolist(), measure.before[hurt].tolist()), default=0)
    net = total.after - total.before if total.changed else 0
    return _share(net, total.before), _share(abs(total.hurt_by), total.before), worst


def _share(amount: Number, base: Number) -> float:
    return amount / abs(base) if base else copysign(inf, amount) if amount else 0
