"""`--fail-on` rules: what makes a comparison fail in CI or `git bisect run`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fossil_reports.choices import Rank
from fossil_reports.compare.caveats import uncompared_code, uncompared_statistics, unread_files
from fossil_reports.compare.comparison import Comparison, TargetComparison, shader_names
from fossil_reports.compare.measure import Measure, Rows
from fossil_reports.compare.rankings import highest, ranked, smallest_affected
from fossil_reports.compare.selection import require
from fossil_reports.errors import ReportError
from fossil_reports.formats.block import total_line
from fossil_reports.names.figures import Number, number, transition
from fossil_reports.names.statistics import Statistic, find
from fossil_reports.names.words import counted, listing, printable

_RULE = re.compile(
    r"((?P<scope>shader|total)\s*:)?\s*(?P<subject>[^<>=]+?)\s*(>\s*\+?(?P<limit>\d+(\.\d*)?|\.\d+)\s*(?P<percent>%)?)?",
    re.IGNORECASE,
)
VERIFY, TIME = "verify", "time"
_COUNTS = ("lost", "gained", "affected", "unmeasured", VERIFY)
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
        return None if self.subject in _COUNTS or self.is_on_time else self.subject

    @property
    def is_on_time(self) -> bool:
        """With a scope, it is about a script's statistic of that name."""
        return self.subject == TIME and not self.scope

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


def asks_to_verify(texts: Iterable[str] | None) -> bool:
    return any(rule.subject == VERIFY for rule in parse_rules(texts or ()))


def asks_to_time(texts: Iterable[str] | None) -> bool:
    return any(rule.is_on_time for rule in parse_rules(texts or ()))


def _parse(text: str) -> Rule:
    match = _RULE.fullmatch(text)
    is_count = match is not None and match["subject"].lower() in _COUNTS
    if match is None or (match["scope"] if is_count else match["limit"] is None):
        raise ReportError(
            f"cannot read the rule {text!r}. Rules look like 'Instrs>0.5%' (worse by more than that, "
            "whichever way is worse), 'total:Instrs>0.1%', 'shader:VGPRs>8', 'lost', 'gained', 'affected' "
            "or 'unmeasured'. Quote them, or the shell takes > for a redirection"
        )
    if match["subject"] == TIME and not match["scope"] and not match["percent"]:
        raise ReportError(f"the rule {text!r} needs its limit in percent, as in 'time>1%'")
    subject = match["subject"].lower() if is_count else match["subject"]
    return Rule(
        text, subject, Fraction(match["limit"] or 0), bool(match["percent"]), (match["scope"] or "").lower()
    )


def check(rules: Sequence[Rule], comparison: Comparison) -> list[Failure]:
    """Each broken rule, per target. Raises where the rules would hold only for want of something compared."""
    compared = [measure.statistic for target in comparison.targets for measure in target.measures.values()]
    # Code that could not be compared hides nothing from a rule on a statistic.
    code_matters = any(rule.subject == "affected" for rule in rules)
    failures, blind_spots = [], []
    for rule in rules:
        if rule.statistic:
            require(rule.statistic, compared)
        for target in comparison.targets:
            if rule.subject == "unmeasured":
                failures.append(_check_unmeasured(rule, target, code_matters))
            elif rule.is_on_time:
                failures.append(_check_time(rule, target))
            elif not rule.statistic:
                failures.append(_check_count(rule, target))
            elif measure := measure_for(rule, target):
                test = _check_shaders if rule.scope == "shader" else _check_total
                failures.append(test(rule, target, measure))
            if cause := _blind_spot(rule, target):
                where = f" on {printable(target.part.name)}" if target.part.name else ""
                blind_spots.append(f"cannot check {rule.text!r}{where}: {cause}")
    if blind_spots and not any(failures):
        raise ReportError(blind_spots[0])
    return [failure for failure in failures if failure]


def measure_for(rule: Rule, target: TargetComparison) -> Measure | None:
    """Each vendor spells a statistic in its own way, and another vendor's does not concern the target."""
    statistic = find(rule.subject, (each.statistic for each in target.measures.values()))
    return target.measures[statistic.name] if statistic else None


def _blind_spot(rule: Rule, target: TargetComparison) -> str | None:
    """Why a rule that holds may hide a change."""
    omissions = target.omissions
    if rule.subject == VERIFY and omissions.verification is None:
        return "these runs were not verified. Make them with `compare --verify`"
    if rule.is_on_time and (omissions.time is None or omissions.time.untimed_apps):
        return "these shaders were not all timed. Make the runs with `compare --time`"
    if not len(target.shaders) and rule.subject not in ("lost", "gained", "unmeasured"):
        cure = ". Leave the target out with --target" if omissions.target else ""
        return f"no shader compiled on both sides{cure}"
    if rule.statistic and (lacking := find(rule.statistic, map(Statistic, omissions.statistics))):
        reason = omissions.statistics[lacking.name].reason
        return f"{lacking.name!r} is not in every shader of both runs ({reason})"
    if rule.subject == "affected" and omissions.statistics and (~target.affected & ~target.code.hashed).any():
        return (
            f"there are no code hashes, and only one side has {listing(omissions.statistics)}. "
            "[statistics] in fossil.toml can give two columns one name, or ignore one"
        )
    return None


def _check_time(rule: Rule, target: TargetComparison) -> Failure | None:
    """Broken only if the whole interval lies above the limit."""
    time = target.omissions.time
    if time is None or 100 * (time.seconds.change - time.seconds.margin) <= rule.limit:
        return None
    slowed = [f"{name}: {each}" for name, each in time.slowed.items()][:_OFFENDERS]
    return Failure(rule, target.target, f"Compile time: {time.seconds}", slowed, len(slowed))


def _check_count(rule: Rule, target: TargetComparison) -> Failure | None:
    if rule.subject == "affected":
        count, base = target.affected_count, len(target.shaders)
        offenders = target.names(smallest_affected(target, _OFFENDERS))
    elif rule.subject == VERIFY:
        count, base = len(target.miscompiled), len(target.shaders)
        offenders = target.names(target.miscompiled[:_OFFENDERS])
    else:
        shaders = target.lost if rule.subject == "lost" else target.gained
        count, base = len(shaders), len(target.shaders) + len(shaders)
        offenders = (
            _with_reasons(shaders) if rule.subject == "lost" else shader_names(shaders.head(_OFFENDERS))
        )
    if not rule.exceeded(count, base):
        return None
    what = "miscompiled" if rule.subject == VERIFY else rule.subject
    return Failure(rule, target.part.name, f"{counted(count, 'shader')} {what}", offenders, count)


def _check_unmeasured(rule: Rule, target: TargetComparison, code_matters: bool) -> Failure | None:
    """All that the comparison left out, unless the user chose that or another rule names it."""
    omissions = target.omissions
    # Nobody knows how many shaders these stand for, so no limit allows them.
    unbounded = [*unread_files(omissions), *omissions.doubts]
    if omissions.target:
        unbounded.append(f"the whole target ({omissions.target})")
    untried = target.gained[target.gained["outcome"].isin(["missing", "timeout"])]
    left_out = len(target.failed) + len(target.edited) + len(untried)
    in_part = [each.shaders for each in omissions.statistics.values()]
    if code_matters:
        in_part.append(omissions.unhashed + omissions.unseen_constants)
    count = left_out + max(in_part, default=0)
    if not unbounded and not rule.exceeded(count, len(target.shaders) + left_out):
        return None
    summary = "; ".join([f"{counted(count, 'shader')} unmeasured"] * bool(count) + unbounded)
    causes = [*uncompared_statistics(omissions), *(uncompared_code(omissions) if code_matters else ())]
    named = [
        *_with_reasons(target.failed),
        *(f"{name}: its input differs" for name in shader_names(target.edited.head(_OFFENDERS))),
        *(f"{line} in BEFORE" for line in _with_reasons(untried)),
    ]
    return Failure(rule, target.part.name, summary, causes + named[:_OFFENDERS], len(causes) + left_out)


def _with_reasons(shaders: pd.DataFrame) -> list[str]:
    first = shaders.head(_OFFENDERS)
    reasons = zip(shader_names(first), first["outcome"], first["message"], strict=True)
    return [f"{name}: {outcome} {message}".strip() for name, outcome, message in reasons]


def _check_total(rule: Rule, target: TargetComparison, measure: Measure) -> Failure | None:
    total = measure.total(slice(None)) if rule.scope == "total" else target.total(measure)
    if total.worsening <= 0 or not rule.exceeded(_difference(total.before, total.after), total.before):
        return None
    rows = ranked(target, measure, Rank.absolute, _OFFENDERS, hurt=True)
    return Failure(rule, target.part.name, total_line(total), _described(target, measure, rows), total.hurt)


def _check_shaders(rule: Rule, target: TargetComparison, measure: Measure) -> Failure | None:
    rows, excess = _over_the_limit(rule, measure)
    if not len(rows):
        return None
    worst = highest(target, rows, excess, _OFFENDERS)
    summary = f"{measure.statistic.printed} is worse than that in {counted(len(rows), 'shader')}"
    return Failure(rule, target.part.name, summary, _described(target, measure, worst), len(rows))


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
