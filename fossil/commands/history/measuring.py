"""Running one configuration at the commits of a range."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from fossil.config.configuration import from_words, split_words
from fossil.config.fossil_toml import load_settings
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note, warn
from fossil.results.store import Results
from fossil.revisions.builds import BuildError
from fossil.revisions.git import Commit
from fossil.revisions.resolving import revisions_of
from fossil.running.runner import run_all
from fossil.running.summary import require_results
from fossil_reports.names.words import printable


@dataclass(frozen=True, eq=False)
class Measured:
    commit: Commit
    results: Results


@dataclass(frozen=True)
class Skipped:
    commit: Commit
    reason: str


class History:
    def __init__(self, span: str, configuration: str, options: RunOptions, command: str) -> None:
        words = split_words(configuration)
        from_words(words, configuration)
        self._text = configuration
        self._options = options
        self._revisions = revisions_of(words, load_settings(), options.targets, command)
        self._has_run = False
        self.repository = self._revisions.builder.repository
        self.commits = self._revisions.builder.series(span)
        """The base, then the range's commits from the oldest."""

    def measure(self, commit: Commit, only: Collection[tuple[str, str]] | None = None) -> Measured | Skipped:
        """The run at a commit, in which it may be that nothing compiled."""
        options = replace(self._options, quiet=True, statistics=()) if self._has_run else self._options
        if only is not None:
            options = replace(options, only=only, sample=None)
        try:
            configuration = self._revisions.at_commit(commit, f"{self._text} rev={commit.short}")
        except BuildError as error:
            return _skip(commit, str(error))
        note(f"Compiling at {commit}")
        try:
            [results] = run_all([configuration], options)
            if not self._has_run:
                require_results(results)
        except UserError as error:
            # Until one commit has run, the fault is more likely the command line's, and the same for all.
            if not self._has_run:
                raise
            return _skip(commit, f"{commit} builds but does not run: {error}")
        self._has_run = True
        return Measured(commit, results)

    def measure_working(self, commit: Commit) -> Measured | Skipped:
        """The run at a commit, provided that something compiled."""
        measured = self.measure(commit)
        if isinstance(measured, Measured):
            try:
                require_results(measured.results)
            except UserError as error:
                return _skip(commit, str(error))
        return measured


def _skip(commit: Commit, reason: str) -> Skipped:
    reason = "\n".join(map(printable, reason.splitlines()))
    warn(reason)
    return Skipped(commit, reason)
