"""What the sums hide, in a sentence each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fossil_reports.compare.comparison import TargetComparison, shader_names
from fossil_reports.compare.measure import Measure, Rows
from fossil_reports.compare.rankings import highest
from fossil_reports.names.figures import number, signed, transition
from fossil_reports.names.words import counted, printable

# Among very few shaders one always dominates.
_FEWEST_TO_DOMINATE = 5
# A total that hardly moved needs no explaining.
_LEAST_TO_DOMINATE, _LEAST_SHARE = 3, 0.001
_CANCELLED = 0.9
_MOST_PER_KIND = 3
_LONGEST_MESSAGE = 200


@dataclass(frozen=True)
class Finding:
    kind: str
    sentence: str
    """With `{}` for each of `names`: users' text, which every format quotes in its own way."""
    names: tuple[str, ...] = ()
    row: int | None = None
    """Of the paired shader that is among the names."""

    def worded(self, quote: Callable[[str], str] = printable) -> str:
        return self.sentence.format(*map(quote, self.names))


def findings(target: TargetComparison) -> list[Finding]:
    """The gravest first."""
    searches = (
        _lost,
        _edited,
        _new_spills,
        _lost_waves,
        _never_compiled,
        _dominated,
        _cancelling,
        _code_changes,
    )
    return [finding for search in searches for finding in search(target)]


def distinct_changes(target: TargetComparison) -> int | None:
    """How many different pairs of code the affected shaders are; None without code hashes."""
    before, after = target.code.before[target.affected], target.code.after[target.affected]
    if (before < 0).any() or (after < 0).any():
        return None
    return len(pd.unique(before * (after.max(initial=0) + 1) + after))


def _lost(target: TargetComparison) -> Iterator[Finding]:
    if len(target.lost):
        outcome, message = target.lost["outcome"].iloc[0], target.lost["message"].iloc[0]
        reason = f"{outcome}: {message[:_LONGEST_MESSAGE]}" if message else outcome
        sentence = f"{counted(len(target.lost), 'shader')} lost, first {{}} ({{}})."
        yield Finding("lost", sentence, (shader_names(target.lost.head(1))[0], reason))


def _worst_of(
    kind: str, start: str, target: TargetComparison, measure: Measure, rows: Rows
) -> Iterator[Finding]:
    if len(rows):
        row = int(highest(target, rows, measure.worsening[rows].astype(np.float64), 1)[0])
        before, after = map(number, measure.values(row))
        sentence = f"{start} in {counted(len(rows), 'shader')}, most in {{}} ({before} -> {after})."
        yield Finding(kind, sentence, (measure.statistic.printed, target.name(row)), row)


def _new_spills(target: TargetComparison) -> Iterator[Finding]:
    for measure in target.measures.values():
        if measure.statistic.is_spill:
            rows = np.flatnonzero((measure.before == 0) & (measure.after > 0))
            yield from _worst_of("new-spills", "New spills: {} rose from 0", target, measure, rows)


def _lost_waves(target: TargetComparison) -> Iterator[Finding]:
    for measure in target.measures.values():
        if measure.statistic.is_occupancy:
            rows = np.flatnonzero(measure.after < measure.before)
            yield from _worst_of("lost-waves", "Lost waves: {} fell", target, measure, rows)


def _dominated(target: TargetComparison) -> Iterator[Finding]:
    """One shader that is more than half of all that a statistic moved in its total's direction."""
    dominated: dict[int, dict[str, str]] = {}
    for measure in target.shown:
        total = target.total(measure)
        if not total.changed or target.affected_count < _FEWEST_TO_DOMINATE:
            continue
        worse = total.worsening > 0
        row = int(measure.worsening.argmax() if worse else measure.worsening.argmin())
        before, after = measure.values(row)
        is_notable = abs(after - before) >= max(_LEAST_TO_DOMINATE, abs(total.before) * _LEAST_SHARE)
        if is_notable and abs(after - before) * 2 > abs(total.hurt_by if worse else total.helped_by):
            own, net = after - before, total.after - total.before
            part = (
                f"{signed(own)} {'against a net' if abs(own) > abs(net) else 'of the'} {signed(net)} in {{}}"
            )
            dominated.setdefault(row, {})[measure.statistic.printed] = part
    for row, parts in list(dominated.items())[:_MOST_PER_KIND]:
        names = list(parts)[:_MOST_PER_KIND]
        sentence = f"One shader dominates: {{}} is {', '.join(parts[name] for name in names)}."
        yield Finding("dominated", sentence, (target.name(row), *names), row)


def _cancelling(target: TargetComparison) -> Iterator[Finding]:
    cancelling = [
        total
        for total in target.totals()
        if total.helped and total.hurt
        if min(moves := (abs(total.helped_by), abs(total.hurt_by))) >= _CANCELLED * max(moves)
    ]
    for total in cancelling[:_MOST_PER_KIND]:
        sentence = (
            f"Opposite moves cancel: {{}} is {transition(total.before, total.after)}, "
            f"with {total.helped} helped ({signed(total.helped_by)}) "
            f"and {total.hurt} hurt ({signed(total.hurt_by)})."
        )
        yield Finding("cancelling", sentence, (total.statistic.printed,))
    if rest := tuple(total.statistic.printed for total in cancelling[_MOST_PER_KIND:]):
        yield Finding("cancelling", f"Opposite moves also cancel in {', '.join(['{}'] * len(rest))}.", rest)


def _code_changes(target: TargetComparison) -> Iterator[Finding]:
    changes = distinct_changes(target)
    if changes is not None and changes < target.affected_count:
        sentence = (
            f"The {target.affected_count} affected shaders are {counted(changes, 'distinct code change')}."
        )
        yield Finding("distinct-changes", sentence)
    code_only = target.affected.copy()
    for measure in target.measures.values():
        code_only[measure.moved] = False
    if count := int(code_only.sum()):
        yield Finding("code-only", f"The code changed and no statistic did in {counted(count, 'shader')}.")


def _never_compiled(target: TargetComparison) -> Iterator[Finding]:
    if count := target.omissions.failed.total():
        noun = "program" if target.part.is_our_opengl else "pipeline"
        yield Finding("never-compiled", f"{counted(count, noun)} compiled on neither side.")


def _edited(target: TargetComparison) -> Iterator[Finding]:
    if count := len(target.edited):
        sentence = f"The input differs between the runs in {counted(count, 'shader')}, first {{}}."
        sentence += " --edits compares them."
        yield Finding("edited", sentence, (shader_names(target.edited.head(1))[0],))
