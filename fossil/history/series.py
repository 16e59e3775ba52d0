"""A block for each commit of a range, their total, and who hurt what."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from fossil.errors import UserError
from fossil.git import Commit
from fossil.history.blame import blame
from fossil.history.measuring import History, Measured, Skipped
from fossil.history.message import NO_CHANGES
from fossil_reports.comparison import Comparison
from fossil_reports.errors import ReportError
from fossil_reports.formats.block import block
from fossil_reports.run import Run
from fossil_reports.words import counted, printable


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
    steps: list[Step] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    _ends: list[Measured] = field(default_factory=list)

    def walk(self) -> Iterator[Step | Skipped]:
        """Measure the commits in order, and hand out each as soon as it is known."""
        last: Run | None = None
        for commit in self.history.commits:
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

    def total(self) -> Comparison:
        return self.compare(*(end.results.to_run() for end in self.ends))

    def harm_done(self, total: Comparison, top: int) -> Iterator[str]:
        """Lines that name, for each target and commit, the shaders that it left hurt."""
        runs = [total.before, *(step.comparison.after for step in self.steps)]
        for target in total.targets:
            lines = []
            for step, harms in zip(self.steps, blame(target, runs), strict=True):
                if harms:
                    lines.append(f"{step.title}: {counted(len(harms), 'shader')}")
                    lines += [
                        printable(f"  {harm.shader}: {', '.join(harm.changes)}") for harm in harms[:top]
                    ]
                if harms[top:]:
                    lines.append(f"  and {len(harms) - top} more")
            if lines:
                where = f" on {printable(target.target)}" if target.target else ""
                yield from ("", f"Shaders that end up hurt{where}, by commit:", *lines)


def statistics_text(comparison: Comparison, label: str | None, *, filtered: bool) -> str:
    """What goes into the commit's message. Only the whole corpus can show that nothing changes."""
    changed = any(each.affected_count or len(each.lost) or len(each.gained) for each in comparison.targets)
    return block(comparison, label) if changed or filtered or comparison.sample else f"{NO_CHANGES}\n"
