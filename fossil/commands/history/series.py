"""A block for each commit of a range, their total, and who hurt what."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from fossil.commands.history.amend import amend
from fossil.commands.history.blame import Harm, blame
from fossil.commands.history.measuring import History, Measured, Skipped
from fossil.commands.history.message import NO_CHANGES
from fossil.errors import UserError
from fossil.messages import note, warn
from fossil.revisions.git import Commit
from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import Comparison
from fossil_reports.errors import ReportError
from fossil_reports.formats.block import block
from fossil_reports.gates import check, parse_rules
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
    steps: list[Step] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    _ends: list[Measured] = field(default_factory=list)

    def walk(self) -> Iterator[Step | Skipped]:
        """Measure the commits in order, and hand out each as soon as it is known."""
        last: Run | None = None
        commits = self.history.commits
        for commit in (*commits[: -1 : self.every], commits[-1]):
            measured = self.history.measure_working(commit)
            if isinstance(measured, Skipped):
                self.skipped.append(measured)
                yield measured
                continue
            run = measured.results.to_run()
            if last is not None:
                try:
                    self.steps.append(Step(commit, self._ends[-1].commit, self.compare(last, run)))
                except ReportError as error:
                    if not self.steps:  # Then it is a filter that names nothing, and the same for all.
                        raise
                    self.skipped.append(Skipped(commit, str(error)))
                    yield self.skipped[-1]
                    continue
                yield self.steps[-1]
            elif commit != self.history.commits[0]:
                yield Skipped(commit, "It is the first commit that builds, so the series starts from it.")
            last, self._ends = run, [*self._ends[:1], measured]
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
        return self.compare(*(end.results.to_run() for end in self.ends))

    def harm_done(self) -> dict[str, list[tuple[Step, list[Harm]]]]:
        """For each target and commit, the shaders that it left hurt."""
        runs = [self.total.before, *(step.comparison.after for step in self.steps)]
        by_target = {
            target.target: [each for each in zip(self.steps, blame(target, runs), strict=True) if each[1]]
            for target in self.total.targets
        }
        return {target: steps for target, steps in by_target.items() if steps}

    def trends(self) -> list[Trend]:
        return along_steps(str(self.ends[0].commit), [(step.title, step.comparison) for step in self.steps])


def changes_nothing(comparison: Comparison) -> bool:
    """Only a complete comparison can show that."""
    return not any(target.affected_count or caveats(target.omissions) for target in comparison.targets)


def statistics_text(comparison: Comparison, label: str | None) -> str:
    """What goes into the commit's message."""
    return f"{NO_CHANGES}\n" if changes_nothing(comparison) else block(comparison, label)


def amend_messages(walked: Series, label: str | None) -> None:
    commits = walked.history.commits[1:]
    statistics = {
        step.commit.id: statistics_text(step.comparison, label) for step in walked.steps if step.is_alone
    }
    for commit in commits:
        if commit.id not in statistics:
            warn(f"{commit} keeps its message: it or its parent could not be measured")
    done = amend(walked.history.repository, commits, statistics, walked.steps[0].comparison.heading, warn)
    if done is None:
        note("No message needed a change.")
    else:
        note(
            f"Amended {counted(done.messages, 'message')} on {done.branch}. The old commits are {done.backup}"
        )
        note(f"To undo: git reset --soft {done.backup}")


def passes(walked: Series, fail_on: list[str]) -> bool:
    """Whether every step and the total keep the rules."""
    rules = parse_rules(fail_on)
    checked = [(step.title, step.comparison) for step in walked.steps]
    checked += [("the total", walked.total)] if len(checked) > 1 else []
    failures = [
        f"In {title}:\n{failure}" for title, comparison in checked for failure in check(rules, comparison)
    ]
    if failures:
        note("\n".join(failures))
        return False
    if rules and walked.skipped:
        raise UserError(
            f"--fail-on cannot pass, since {walked.skipped[0].commit.short} could not be measured"
        )
    return True
