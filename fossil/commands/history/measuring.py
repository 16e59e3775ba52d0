"""Running one configuration at the commits of a range."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from fossil.commands.compile_time import with_timing
from fossil.commands.verify.change import verify_affected, with_verdicts
from fossil.config.configuration import Configuration, from_words, split_words
from fossil.config.fossil_toml import load_settings
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note, warn
from fossil.results.store import Results
from fossil.revisions.builds import BuildError
from fossil.revisions.git import Commit
from fossil.revisions.resolving import Plan, revisions_of
from fossil.running.building import check_before_building
from fossil.running.runaways import Runaway
from fossil.running.runner import run_all
from fossil.running.summary import require_results
from fossil_reports.compare.comparison import Comparison
from fossil_reports.names.words import printable
from fossil_reports.runs.run import Run

Pipelines = Collection[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Measured:
    commit: Commit
    configuration: Configuration
    results: Results

    @cached_property
    def run(self) -> Run:
        return self.results.to_run()


@dataclass(frozen=True)
class Skipped:
    commit: Commit
    reason: str
    hanging: Pipelines = ()
    """Those after whose timeouts the run was stopped."""


class History:
    def __init__(self, span: str, configuration: str, options: RunOptions, command: str) -> None:
        words = split_words(configuration)
        from_words(words, configuration)
        self._text = configuration
        self._options = options
        self._revisions = revisions_of(words, load_settings(), options.targets, options.corpus, command)
        self._has_run = False
        self.repository = self._revisions.builder.repository
        self.commits = self._revisions.builder.series(span)
        """The base, then the range's commits from the oldest."""
        ends = [self._plan(commit) for commit in (self.commits[0], self.commits[-1])]
        self.outline = ends[-1].outline
        check_before_building(ends, options)

    def _plan(self, commit: Commit) -> Plan:
        return self._revisions.at_commit(commit, f"{self._text} rev={commit.short}")

    def measure(
        self, commit: Commit, before: Measured | None = None, only: Pipelines | None = None
    ) -> Measured | Skipped:
        """The run at a commit, in which it may be that nothing compiled."""
        options = replace(self._options, quiet=True, statistics=()) if self._has_run else self._options
        if only is not None:
            options = replace(options, only=only, sample=None)
        try:
            configuration = self._plan(commit).build()
        except BuildError as error:
            return _skip(commit, str(error))
        note(f"Compiling at {commit}")
        try:
            [results] = run_all([configuration], options, before=before.results if before else None)
            if not self._has_run:
                require_results(results)
        except Runaway as runaway:
            return replace(_skip(commit, str(runaway)), hanging=runaway.pipelines)
        except UserError as error:
            # Until one commit has run, the fault is more likely the command line's, and the same for all.
            if not self._has_run:
                raise
            return _skip(commit, f"{commit} builds but does not run: {error}")
        self._has_run = True
        return Measured(commit, configuration, results)

    def measure_working(self, commit: Commit, before: Measured | None = None) -> Measured | Skipped:
        """The run at a commit, provided that something compiled."""
        measured = self.measure(commit, before)
        if isinstance(measured, Measured):
            try:
                require_results(measured.results)
            except UserError as error:
                return _skip(commit, str(error))
        return measured

    def verified(self, before: Measured, after: Measured, comparison: Comparison) -> Results:
        """AFTER's run, with a verdict for each shader that `comparison` finds affected."""
        sides = before.configuration, after.configuration
        return with_verdicts(after.results, verify_affected(sides, comparison, self._options))

    def timed(self, after: Results, comparison: Comparison, rounds: int | None) -> Results:
        return with_timing(after, comparison, self._options, rounds)


def _skip(commit: Commit, reason: str) -> Skipped:
    reason = "\n".join(map(printable, reason.splitlines()))
    warn(reason)
    return Skipped(commit, reason)
