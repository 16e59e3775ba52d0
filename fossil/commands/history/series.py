"""A block for each commit of a range, their total, and who hurt what."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from fossil.commands.history.amend import amend
from fossil.commands.history.blame import Harm, blame
from fossil.commands.history.measuring import History, Measured, Skipped
from fossil.commands.history.message import Statistics
from fossil.commands.verify.change import require_checked
from fossil.errors import UserError
from fossil.messages import note, warn
from fossil.results.store import Results
from fossil.revisions.git import Commit
from fossil_reports.compare.comparison import Comparison
from fossil_reports.errors import ReportError
from fossil_reports.formats.pasted import intel, pasted, unchanged
from fossil_reports.gates import VERIFY, asks_to_verify, check, parse_rules
from fossil_reports.names.words import counted, printable
from fossil_reports.runs.run import Run
from fossil_reports.trend.course import Trend, along_steps


@dataclass(frozen=True, eq=False)
class Step:
    """A commit, compared with the last one before it that could be measured."""

    commit: Commit
    since: Commit
    comparison: Comparison

    @property
    def is_alone(self) -> bool:
        """Whether the changes are this commit's own, and not also those of skipped ones."""
        return self.since.id == self.commit.parents[0]

    @property
    def title(self) -> str:
        shared = "" if self.is_alone else f" (with the skipped commits since {self.since.short})"
        return printable(f"{self.commit}{shared}")


@dataclass
class Series:
    history: History
    compare: Callable[[Run, Run], Comparison]
    every: int = 1
    """Measure only every so many commits, and the last."""
    verifies: bool = False
    times: bool = False
    rounds: int | None = None
    steps: list[Step] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    _ends: list[Measured] = field(default_factory=list)
    _examined: dict[Comparison, Results] = field(default_factory=dict)

    def walk(self) -> Iterator[Step | Skipped]:
        """Measure the commits in order, and hand out each as soon as it is known."""
        commits = self.history.commits
        for commit in (*commits[: -1 : self.every], commits[-1]):
            last = self._ends[-1] if self._ends else None
            measured = self.history.measure_working(commit, last)
            if isinstance(measured, Skipped):
                self.skipped.append(measured)
                yield measured
                continue
            if last is not None:
                try:
                    self.steps.append(Step(commit, last.commit, self._compared(last, measured)))
                except ReportError as error:
                    if not self.steps:  # Then it is a filter that names nothing, and the same for all.
                        raise
                    self.skipped.append(Skipped(commit, str(error)))
                    yield self.skipped[-1]
                    continue
                yield self.steps[-1]
            elif commit != self.history.commits[0]:
                yield Skipped(commit, "It is the first commit that builds, so the series starts from it.")
            self._ends = [*self._ends[:1], measured]
        if not self.steps:
            raise UserError("fewer than two commits of the series build and run, so nothing was compared")

    @property
    def ends(self) -> tuple[Measured, Measured]:
        return self._ends[0], self._ends[-1]

    @property
    def span(self) -> str:
        return "..".join(end.commit.short for end in self.ends)

    @cached_property
    def total(self) -> Comparison:
        return self.steps[0].comparison if len(self.steps) == 1 else self._compared(*self.ends)

    def stored_total(self) -> tuple[Results, Results]:
        return self.ends[0].results, self._examined.get(self.total, self.ends[1].results)

    def _compared(self, before: Measured, after: Measured) -> Comparison:
        comparison = self.compare(before.run, after.run)
        results = self.history.verified(before, after, comparison) if self.verifies else after.results
        if self.times:
            results = self.history.timed(results, comparison, self.rounds)
        if results is not after.results:
            comparison = self.compare(before.run, results.to_run())
            self._examined[comparison] = results
        return comparison

    def harm_done(self) -> dict[str, list[tuple[Step, list[Harm]]]]:
        """For each target and commit, the shaders that it left hurt."""
        runs = [self.total.before, *(step.comparison.after for step in self.steps)]
        by_target = {
            target.part.name: [each for each in zip(self.steps, blame(target, runs), strict=True) if each[1]]
            for target in self.total.targets
        }
        return {target: steps for target, steps in by_target.items() if steps}

    def trends(self) -> list[Trend]:
        return along_steps(str(self.ends[0].commit), [(step.title, step.comparison) for step in self.steps])


def statistics_for(comparison: Comparison, label: str | None, folds: bool = False) -> list[Statistics]:
    """What goes into the commit's message, for each kind of result."""
    return [
        Statistics(
            unchanged(comparison, api) or (intel if folds else pasted)(comparison, label, api=api),
            [target.target for target in comparison.targets if target.api is api],
            comparison.heading,
            api,
        )
        for api in comparison.apis
    ]


def amend_messages(walked: Series, label: str | None, folds: bool) -> None:
    commits = walked.history.commits[1:]
    statistics = {
        step.commit.id: statistics_for(step.comparison, label, folds)
        for step in walked.steps
        if step.is_alone
    }
    for commit in commits:
        if commit.id not in statistics:
            warn(f"{commit} keeps its message: it or its parent could not be measured")
    done = amend(walked.history.repository, commits, statistics)
    if done is None:
        note("No message needed a change.")
        return
    branches = ", ".join([done.branch, *done.moved])
    note(f"Amended {counted(done.messages, 'message')} on {branches}. The old commits are {done.backup}")
    others = "".join(f"; git branch -f {shlex.quote(name)} {at[:12]}" for name, at in done.moved.items())
    note(f"To undo: git reset --soft {done.backup}{others}")


def passes(walked: Series, fail_on: list[str]) -> bool:
    """Whether every step and the total keep the rules."""
    rules = parse_rules([*fail_on, *[VERIFY] * (walked.verifies and not asks_to_verify(fail_on))])
    checked = [(step.title, step.comparison) for step in walked.steps]
    checked += [("the total", walked.total)] if len(checked) > 1 else []
    failures = [
        f"In {title}:\n{failure}" for title, comparison in checked for failure in check(rules, comparison)
    ]
    if failures:
        note("\n".join(failures))
        return False
    if rules and walked.skipped:
        option = "--fail-on" if fail_on else "--verify"
        raise UserError(f"{option} cannot pass, since {walked.skipped[0].commit.short} could not be measured")
    for title, comparison in checked if walked.verifies else ():
        try:
            require_checked(comparison)
        except UserError as error:
            raise UserError(f"in {title}, {error}") from None
    return True
