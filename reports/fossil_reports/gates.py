"""`--fail-on` rules: what makes a comparison fail in CI or `git bisect run`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fossil_reports.choices import Rank
from fossil_reports.comparison import Comparison, TargetComparison, shader_names
from fossil_reports.errors import ReportError
from fossil_reports.figures import Number, number, transition
from fossil_reports.formats.block import total_line
from fossil_reports.measure import Measure, Rows
from fossil_reports.rankings import highest, ranked, smallest_affected
from fossil_reports.selection import require
from fossil_reports.words import counted, printable

_RULE = re.compile(
    r"(?P<each>shader\s*:)?\s*(?P<subject>[^<>=]+?)\s*(>\s*\+?(?P<limit>\d+(\.\d*)?|\.\d+)\s*(?P<percent>%)?)?",
    re.IGNORECASE,
)
_COUNTS = ("lost", "gained", "affected")
_OFFENDERS = 5


@dataclass(frozen=True)
class Rule:
    text: str
    subject: str
    """A statistic, or `lost`, `gained` or `affected`."""
    limit: Fraction
    in_percent: bool
    per_shader: bool

    def exceeded(self, amount: Number, base: Number) -> bool:
        """In exact arithmetic, so that a change of just the limit passes."""
        allowed = self.limit * abs(_exact(base)) / 100 if self.in_percent else self.limit
        return _exact(amount) > allowed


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
    if match is None or (match["each"] if is_count else match["limit"] is None):
        raise ReportError(
            f"cannot read the rule {text!r}. Rules look like 'Instrs>0.5%' (worse by more than that, "
            "whichever way is worse), 'shader:VGPRs>8', 'lost', 'gained' or 'affected'. Quote them, or the "
            "shell takes > for a redirection"
        )
    subject = match["subject"].lower() if is_count else match["subject"]
    return Rule(text, subject, Fraction(match["limit"] or 0), bool(match["percent"]), bool(match["each"]))


def check(rules: Sequence[Rule], comparison: Comparison) -> list[Failure]:
    """Each broken rule, per target. A rule about a statistic that was not compared is an error."""
    compared = [measure.statistic for target in comparison.targets for measure in target.measures.values()]
    failures = []
    for rule in rules:
        name = None if rule.subject in _COUNTS else require(rule.subject, compared).name
        for target in comparison.targets:
            if name is None:
                failures.append(_check_count(rule, target))
            elif name in target.measures:
                test = _check_shaders if rule.per_shader else _check_total
                failures.append(test(rule, target, target.measures[name]))
            else:
                raise ReportError(
                    f"cannot check {rule.text!r} on {target.target}: no shader has {name!r} on both sides"
                )
    return [failure for failure in failures if failure]


def _check_count(rule: Rule, target: TargetComparison) -> Failure | None:
    if rule.subject == "affected":
        count, base = target.affected_count, len(target.shaders)
        offenders = target.names(smallest_affected(target, _OFFENDERS))
    else:
        shaders = target.lost if rule.subject == "lost" else target.gained
        count, base = len(shaders), len(target.shaders) + len(shaders)
        first = shaders.head(_OFFENDERS)
        offenders = [
            f"{name}: {outcome} {message}".strip() if rule.subject == "lost" else name
            for name, outcome, message in zip(
                shader_names(first), first["outcome"], first["message"], strict=True
            )
        ]
    if not rule.exceeded(count, base):
        return None
    return Failure(rule, target.target, f"{counted(count, 'shader')} {rule.subject}", offenders, count)


def _check_total(rule: Rule, target: TargetComparison, measure: Measure) -> Failure | None:
    total = target.total(measure)
    if total.worsening <= 0 or not rule.exceeded(_difference(total.before, total.after), total.before):
        return None
    rows = ranked(target, measure, Rank.absolute, _OFFENDERS, hurt=True)
    return Failure(rule, target.target, total_line(total), _described(target, measure, rows), total.hurt)


def _check_shaders(rule: Rule, target: TargetComparison, measure: Measure) -> Failure | None:
    rows = np.flatnonzero(measure.worsening > 0)
    excess = (
        measure.relative_worsening(rows) * 100 if rule.in_percent else measure.worsening[rows].astype(float)
    )
    over = excess > float(rule.limit)
    for place in np.flatnonzero(np.isclose(excess, float(rule.limit), rtol=1e-6, atol=0)):
        before, after = measure.values(rows[place])
        over[place] = rule.exceeded(_difference(before, after), before)
    if not over.any():
        return None
    count = int(over.sum())
    worst = highest(target, rows[over], excess[over], _OFFENDERS)
    summary = f"{measure.statistic.printed} is worse than that in {counted(count, 'shader')}"
    return Failure(rule, target.target, summary, _described(target, measure, worst), count)


def _difference(before: Number, after: Number) -> Number:
    """Of the printed values, so that 0.1 -> 0.4 is 0.3."""
    difference = abs(_exact(after) - _exact(before))
    return float(difference) if isinstance(before, float) else int(difference)


def _described(target: TargetComparison, measure: Measure, rows: Rows) -> list[str]:
    return [f"{target.name(row)}: {transition(*measure.values(row))}" for row in rows.tolist()]
