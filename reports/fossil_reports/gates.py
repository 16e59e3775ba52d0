"""`--fail-on` rules: what makes a comparison fail in CI or `git bisect run`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fossil_reports.choices import Rank
from fossil_reports.comparison import Comparison, TargetComparison, shader_names
from fossil_reports.errors import ReportError
from fossil_reports.figures import Number, number, transition
from fossil_reports.formats.block import total_line
from fossil_reports.measure import Measure, Rows
from fossil_reports.rankings import highest, ranked, smallest_affected
from fossil_reports.selection import require
from fossil_reports.statistics import Statistic
from fossil_reports.words import counted, listing, printable

_RULE = re.compile(
    r"((?P<scope>shader|total)\s*:)?\s*(?P<subject>[^<>=]+?)\s*(>\s*\+?(?P<limit>\d+(\.\d*)?|\.\d+)\s*(?P<percent>%)?)?",
    re.IGNORECASE,
)
_COUNTS = ("lost", "gained", "affected", "unmeasured")
_OFFENDERS = 5


@dataclass(frozen=True)
class Rule:
    text: str
    subject: str
    """A statistic, or one of `_COUNTS`."""
    limit: Fraction
    in_percent: bool
    scope: str
    """`shader` for each one, `total` for the sum over all, or empty for the sum over the affected."""

    @property
    def statistic(self) -> str | None:
        return None if self.subject in _COUNTS else self.subject

    def exceeded(self, amount: Number, base: Number) -> bool:
        """In exact arithmetic, so that a change of just the limit passes."""
        allowed = self.limit * abs(_exact(base)) / 100 if self.in_percent else self.limit
        return _exact(amount) > allowed

    def is_broken_by(self, statistic: Statistic, before: Number, after: Number) -> bool:
        is_worse = after < before if statistic.more_is_better else after > before
        return is_worse and self.exceeded(_difference(before, after), before)


def _exact(value: Number) -> Fraction:
    return Fraction(number(value))


@dataclass(frozen=True)
class Failure:
    rule: Rule
    target: str
    summary: str
    offenders: list[str]
    count: int
    """How many offenders there are; only the worst are listed."""

    def __str__(self) -> str:
        where = f" on {self.target}" if self.target else ""
        rest = [f"and {self.count - len(self.offenders)} more"] if self.count > len(self.offenders) else []
        first = f"FAILED {self.rule.text}{where}: {self.summary}"
        return "\n  ".join(map(printable, [first, *self.offenders, *rest]))


def parse_rules(texts: Iterable[str]) -> list[Rule]:
    return [_parse(rule.strip()) for text in texts for rule in text.split(",")]


def _parse(text: str) -> Rule:
    match = _RULE.fullmatch(text)
    is_count = match is not None and match["subject"].lower() in _COUNTS
    if match is None or (match["scope"] if is_count else match["limit"] is None):
        raise ReportError(
            f"cannot read the rule {text!r}. Rules look like 'Instrs>0.5%' (worse by more than that, "
            "whichever way is worse), 'total:Instrs>0.1%', 'shader:VGPRs>8', 'lost', 'gained', 'affected' "
            "or 'unmeasured'. Quote them, or the "
            "shell takes > for a redirection"
        )
    subject = match["subject"].lower() if is_count else match["subject"]
    return Rule(
        text, subject, Fraction(match["limit"] or 0), bool(match["percent"]), (match["scope"] or "").lower()
    )


def check(rules: Sequence[Rule], comparison: Comparison) -> list[Failure]:
    """Each broken rule, per target. Raises where the rules would hold only for want of something compared."""
    compared = [measure.statistic for target in comparison.targets for measure in target.measures.values()]
    failures, blind_spots = [], []
    for rule in rules:
        name = rule.statistic and require(rule.statistic, compared).name
        for target in comparison.targets:
            if not name:
                failures.append(_check_count(rule, target))
            elif name in target.measures:
                test = _check_shaders if rule.scope == "shader" else _check_total
                failures.append(test(rule, target, target.measures[name]))
            if cause := _blind_spot(rule, name, target):
                where = f" on {printable(target.target)}" if target.target else ""
                blind_spots.append(f"cannot check {rule.text!r}{where}: {cause}")
    if blind_spots and not any(failures):
        raise ReportError(blind_spots[0])
    return [failure for failure in failures if failure]


def _blind_spot(rule: Rule, name: str | None, target: TargetComparison) -> str | None:
    """Why a rule that holds may hide a change. Another vendor's statistic does not concern the target."""
    if not len(target.shaders) and rule.subject not in ("lost", "gained", "unmeasured"):
        return "no shader compiled on both sides"
    unpaired = [*target.one_sided, *target.incomplete]
    if name in unpaired:
        return f"some shaders have {name!r} on one side only"
    if rule.subject == "affected" and unpaired and target.unhashed_count:
        return (
            f"there are no code hashes, and only one side has {listing(unpaired)}. "
            "[statistics] in fossil.toml can give two columns one name, or ignore one"
        )
    return None


def _check_count(rule: Rule, target: TargetComparison) -> Failure | None:
    if rule.subject == "affected":
        count, base = target.affected_count, len(target.shaders)
        offenders = target.names(smallest_affected(target, _OFFENDERS))
    else:
        unpaired = {
            "lost": [target.lost],
            "gained": [target.gained],
            "unmeasured": [target.failed, target.edited],
        }
        count = sum(map(len, unpaired[rule.subject]))
        base = len(target.shaders) + count
        offenders = [line for shaders in unpaired[rule.subject] for line in _named(shaders, rule)][
            :_OFFENDERS
        ]
    if not rule.exceeded(count, base):
        return None
    return Failure(rule, target.target, f"{counted(count, 'shader')} {rule.subject}", offenders, count)


def _named(shaders: pd.DataFrame, rule: Rule) -> list[str]:
    first = shaders.head(_OFFENDERS)
    names = shader_names(first)
    if rule.subject == "gained":
        return names
    if "outcome" not in first:
        return [f"{name}: its input differs" for name in names]
    reasons = zip(names, first["outcome"], first["message"], strict=True)
    return [f"{name}: {outcome} {message}".strip() for name, outcome, message in reasons]


def _check_total(rule: Rule, target: TargetComparison, measure: Measure) -> Failure | None:
    total = measure.total(slice(None)) if rule.scope == "total" else target.total(measure)
    if total.worsening <= 0 or not rule.exceeded(_difference(total.before, total.after), total.before):
        return None
    rows = ranked(target, measure, Rank.absolute, _OFFENDERS, hurt=True)
    return Failure(rule, target.target, total_line(total), _described(target, measure, rows), total.hurt)


def _check_shaders(rule: Rule, target: TargetComparison, measure: Measure) -> Failure | None:
    rows, excess = _over_the_limit(rule, measure)
    if not len(rows):
        return None
    worst = highest(target, rows, excess, _OFFENDERS)
    summary = f"{measure.statistic.printed} is worse than that in {counted(len(rows), 'shader')}"
    return Failure(rule, target.target, summary, _described(target, measure, worst), len(rows))


def offenders(rule: Rule, target: TargetComparison, measure: Measure, count: int) -> Rows:
    """The shaders that would each break the rule alone, the worst first."""
    return highest(target, *_over_the_limit(rule, measure), count)


def _over_the_limit(rule: Rule, measure: Measure) -> tuple[Rows, NDArray[np.float64]]:
    rows = np.flatnonzero(measure.worsening > 0)
    excess = (
        measure.relative_worsening(rows) * 100 if rule.in_percent else measure.worsening[rows].astype(float)
    )
    over = excess > float(rule.limit)
    for place in np.flatnonzero(np.isclose(excess, float(rule.limit), rtol=1e-6, atol=0)):
        before, after = measure.values(rows[place])
        over[place] = rule.exceeded(_difference(before, after), before)
    return rows[over], excess[over]


def _difference(before: Number, after: Number) -> Number:
    """Of the printed values, so that 0.1 -> 0.4 is 0.3."""
    difference = abs(_exact(after) - _exact(before))
    return float(difference) if isinstance(before, float) else int(difference)


def _described(target: TargetComparison, measure: Measure, rows: Rows) -> list[str]:
    return [f"{target.name(row)}: {transition(*measure.values(row))}" for row in rows.tolist()]
