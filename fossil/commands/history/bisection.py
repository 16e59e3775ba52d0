"""The first commit of a range that breaks a rule, compared with the range's base."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fossil.commands.history.measuring import History, Measured, Skipped
from fossil.errors import UserError
from fossil.messages import note
from fossil.results.store import Results
from fossil.revisions.git import Commit
from fossil_reports.compare.comparison import Comparison
from fossil_reports.errors import ReportError
from fossil_reports.gates import Rule, check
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


def bisect(history: History, rules: Sequence[Rule], compare: Compare) -> Verdict:
    commits = history.commits
    good, base = _first_measured(range(len(commits)), history.measure_working, commits)
    bad, tip = _first_measured(range(len(commits) - 1, good, -1), history.measure, commits)
    judge = _Judge(base.results.to_run(), rules, compare)
    if broken := judge.whole(judge.base)[0]:
        raise UserError(f"there is nothing to bisect, since {base.commit.short} is bad itself:\n{broken[0]}")
    failures, suspects = judge.whole(tip.results.to_run())
    if not failures:
        raise UserError(
            f"there is nothing to bisect: from {base.commit.short} to {tip.commit.short}, "
            f"{' and '.join(repr(rule.text) for rule in rules)} would pass"
        )
    note(f"The two ends differ in {counted(len(suspects), 'pipeline')}; no other is compiled again.")

    partial: dict[int, Results] = {}
    skipped: set[int] = set()
    while candidates := [place for place in range(good + 1, bad) if place not in skipped]:
        place = min(candidates, key=lambda each: abs(2 * each - good - bad))
        measured = history.measure(commits[place], suspects)
        found = None if isinstance(measured, Skipped) else judge.part(measured.results.to_run(), suspects)
        note(f"{'skip' if found is None else 'bad ' if found else 'good'} {commits[place]}")
        if found is None or isinstance(measured, Skipped):
            skipped.add(place)
            continue
        partial[place] = measured.results
        if found:
            bad, failures = place, found
        else:
            good = place

    def stored(place: int, end: Measured) -> Results:
        return _restricted(partial.get(place, end.results), suspects, base.results)

    runs = stored(good, base), stored(bad, tip)
    return Verdict(commits[good], commits[bad], commits[good + 1 : bad], failures, runs)


def _first_measured(
    places: range, measure: Callable[[Commit], Measured | Skipped], commits: list[Commit]
) -> tuple[int, Measured]:
    for place in places:
        if isinstance(measured := measure(commits[place]), Measured):
            return place, measured
    raise UserError("fewer than two commits of the range build and run, so there is nothing to bisect")


@dataclass(frozen=True)
class _Judge:
    base: Run
    rules: Sequence[Rule]
    compare: Compare

    def whole(self, run: Run) -> tuple[list[str], Suspects]:
        """The rules that a run breaks, and the pipelines in which it differs from the base."""
        if not run.frame["outcome"].eq("ok").any():
            if not (lost := [rule for rule in self.rules if rule.subject == "lost"]):
                raise ReportError(f"no shader compiled in {run.name}. Find out why with --fail-on lost")
            return [f"FAILED {lost[0].text}: no shader compiled"], set(_pipelines(self.base.frame))
        comparison = self.compare(self.base, run)
        changed = [
            frame
            for each in comparison.targets
            for frame in (each.shaders[each.affected], each.lost, each.gained)
        ]
        suspects = {key for frame in changed for key in _pipelines(frame)}
        return [str(failure) for failure in check(self.rules, comparison)], suspects

    def part(self, run: Run, suspects: Suspects) -> list[str] | None:
        """With the base's rows for what was not compiled, since a rule may be a share of the corpus."""
        compiled = _pipelines(self.base.frame).isin(suspects | set(_pipelines(run.frame)))
        frame = pd.concat([run.frame, self.base.frame[~compiled]], ignore_index=True)
        try:
            return self.whole(replace(run, frame=frame))[0]
        except ReportError as error:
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
