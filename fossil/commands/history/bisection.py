"""The first commit of a range that breaks a rule, compared with the range's base."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from fossil.commands.history.measuring import History, Measured, Pipelines, Skipped
from fossil.commands.verify.change import require_checked
from fossil.errors import UserError
from fossil.messages import note
from fossil.results.store import Results
from fossil.revisions.git import Commit
from fossil_reports.compare.comparison import Comparison
from fossil_reports.errors import ReportError
from fossil_reports.gates import VERIFY, Rule, check
from fossil_reports.names.words import counted
from fossil_reports.runs.run import Run

Compare = Callable[[Run, Run], Comparison]
Suspects = set[tuple[str, str]]


@dataclass(frozen=True)
class Verdict:
    good: Commit
    bad: Commit
    untested: list[Commit]
    """The commits between the two, any of which may be the first bad one."""
    failures: list[str]
    runs: tuple[Results, Results]
    """Of the suspects alone, at `good` and `bad`."""


def bisect(history: History, rules: Sequence[Rule], compare: Compare, rounds: int | None = None) -> Verdict:
    commits = history.commits
    good, base = _first_measured(range(len(commits)), history.measure_working, commits)
    judge = _Judge(history, base, rules, compare, rounds)
    untimed = [rule for rule in rules if not rule.is_on_time]
    if broken := check(untimed, judge.compared(base)):
        raise UserError(f"there is nothing to bisect, since {base.commit.short} is bad itself:\n{broken[0]}")
    bad, tip = _first_measured(range(len(commits) - 1, good, -1), judge.measure_tip, commits)
    failures, suspects = judge.verdict(tip)
    if not failures:
        raise UserError(
            f"there is nothing to bisect: from {base.commit.short} to {tip.commit.short}, "
            f"{' and '.join(repr(rule.text) for rule in rules)} would pass"
        )
    if len(untimed) == len(rules):
        note(f"The two ends differ in {counted(len(suspects), 'pipeline')}; no other is compiled again.")

    runs = {good: base.results, bad: judge.verified.get(tip, tip.results)}
    skipped: set[int] = set()
    while candidates := [place for place in range(good + 1, bad) if place not in skipped]:
        place = min(candidates, key=lambda each: abs(2 * each - good - bad))
        measured = judge.measure(commits[place], suspects)
        found = None if isinstance(measured, Skipped) else judge.failures(measured)
        note(f"{'skip' if found is None else 'bad ' if found else 'good'} {commits[place]}")
        if found is None or isinstance(measured, Skipped):
            skipped.add(place)
            continue
        runs[place] = judge.verified.get(measured, measured.results) if found else measured.results
        if found:
            bad, failures = place, found
        else:
            good = place
    before, after = (_restricted(runs[place], suspects, base.results) for place in (good, bad))
    return Verdict(commits[good], commits[bad], commits[good + 1 : bad], failures, (before, after))


def _first_measured(
    places: range, measure: Callable[[Commit], Measured | Skipped], commits: list[Commit]
) -> tuple[int, Measured]:
    for place in places:
        if isinstance(measured := measure(commits[place]), Measured):
            return place, measured
    raise UserError("fewer than two commits of the range build and run, so there is nothing to bisect")


@dataclass(frozen=True)
class _Judge:
    history: History
    base: Measured
    rules: Sequence[Rule]
    compare: Compare
    rounds: int | None
    verified: dict[Measured, Results] = field(default_factory=dict)
    _compiled: dict[Measured, Pipelines] = field(default_factory=dict)
    """For the runs of only some pipelines."""

    def _has_rule(self, subject: str) -> bool:
        return any(rule.subject == subject for rule in self.rules)

    @property
    def _times(self) -> bool:
        return any(rule.is_on_time for rule in self.rules)

    def measure_tip(self, commit: Commit) -> Measured | Skipped:
        return self.measure(commit, None)

    def measure(self, commit: Commit, only: Pipelines | None) -> Measured | Skipped:
        """Where the compiler hangs, the pipelines that showed it are enough to find them lost."""
        measured = self.history.measure(commit, self.base, only)
        if isinstance(measured, Skipped) and measured.hanging and self._has_rule("lost"):
            measured = self.history.measure(commit, None, only := measured.hanging)
        if isinstance(measured, Measured) and only is not None:
            self._compiled[measured] = only
        return measured

    def compared(self, measured: Measured) -> Comparison:
        comparison = self.compare(self.base.run, self._completed(measured, measured.run))
        if self._has_rule(VERIFY):
            results = self.verified[measured] = self.history.verified(self.base, measured, comparison)
            comparison = self.compare(self.base.run, self._completed(measured, results.to_run()))
        if self._times and measured is not self.base:
            results = self.history.timed(
                self.verified.get(measured, measured.results), comparison, self.rounds
            )
            comparison = self.compare(self.base.run, self._completed(measured, results.to_run()))
        return comparison

    def _completed(self, measured: Measured, run: Run) -> Run:
        """With the base's rows after its own for what was not compiled, since a rule may be a share."""
        if measured not in self._compiled:
            return run
        base = self.base.run.frame
        compiled = _pipelines(base).isin({*self._compiled[measured], *_pipelines(run.frame)})
        return replace(run, frame=pd.concat([run.frame, base[~compiled]], ignore_index=True))

    def verdict(self, measured: Measured) -> tuple[list[str], Suspects]:
        """The rules that a run breaks, and the pipelines in which it differs from the base."""
        if not self._completed(measured, measured.run).frame["outcome"].eq("ok").any():
            if not (lost := [rule for rule in self.rules if rule.subject == "lost"]):
                raise ReportError(
                    f"no shader compiled in {measured.run.name}. Find out why with --fail-on lost"
                )
            return [f"FAILED {lost[0].text}: no shader compiled"], set(_pipelines(self.base.run.frame))
        comparison = self.compared(measured)
        failures = [str(failure) for failure in check(self.rules, comparison)]
        if self._has_rule(VERIFY) and not failures:
            require_checked(comparison)
        if self._times:  # Any pipeline may have slowed, whatever became of its code.
            return failures, {key for run in (self.base.run, measured.run) for key in _pipelines(run.frame)}
        only_verifies = all(rule.subject == VERIFY for rule in self.rules)
        changed = [
            frame
            for each in comparison.targets
            for frame in (
                [each.shaders.take(each.miscompiled)]
                if only_verifies
                else (each.shaders[each.affected], each.lost, each.gained)
            )
        ]
        return failures, {key for frame in changed for key in _pipelines(frame)}

    def failures(self, measured: Measured) -> list[str] | None:
        """None if the commit cannot be judged."""
        try:
            return self.verdict(measured)[0]
        except (ReportError, UserError) as error:
            note(str(error))
            return None


def _pipelines(frame: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(frame[["source", "pipeline"]].astype("str"))


def _restricted(results: Results, suspects: Suspects, whole: Results) -> Results:
    """The suspects' rows, marked as a sample so that no report takes them for the corpus."""
    frame = results.to_run().frame
    items = {(source, pipeline.partition(":")[0]) for source, pipeline in suspects}
    kept = _pipelines(frame.assign(pipeline=frame["pipeline"].astype("str").str.partition(":")[0])).isin(
        items
    )
    size = sample["of"] if (sample := whole.metadata.get("sample")) else whole.metadata["corpus"]["pipelines"]
    metadata = results.metadata.copy()
    if len(items) < size:
        metadata["sample"] = {"pipelines": len(items), "of": size}
    metadata["rows"] = int(kept.sum())
    table = results.table.filter(kept)
    metadata["statistics"] = [
        each for each in metadata["statistics"] if table[each["name"]].null_count < len(table)
    ]
    return Results(table, metadata)
