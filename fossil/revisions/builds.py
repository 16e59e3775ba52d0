"""Building revisions in one reused worktree of our own, and keeping what each build made.

    builds/KEY/tree/         the worktree, with the build system's files
    builds/KEY/kept/TREE/    the artifacts of one git tree, complete or absent
    builds/KEY/logs/

Builds are known by their tree, so rewording a commit or committing the working tree builds nothing.
"""

import fcntl
import glob
import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from fossil.config.fossil_toml import Recipe
from fossil.errors import UserError
from fossil.folders import cache_folder
from fossil.revisions.git import SHALLOW, Commit, GitError, Repository, neutral_environment
from fossil.revisions.progress import build_progress
from fossil.revisions.toolchain import toolchain
from fossil.system.children import Child
from fossil.system.libraries import linked_libraries

# The outer shell's standard input is our lock. If we are killed, it holds the lock until the orphaned build
# ends, yet no daemon that the build starts (sccache) inherits it.
_HOLDING_THE_LOCK = ("sh", "-c", 'trap : TERM; sh -c "$1" </dev/null; exit $?', "sh")
_SECONDS_TO_STOP = 10
_PROGRESS_SECONDS, _PROGRESS_BYTES = 0.3, 1 << 14


class BuildError(UserError):
    """This revision cannot be built; another may be."""


class Build:
    """One attempt: it runs commands in the worktree, under the lock, and logs them."""

    def __init__(self, worktree: Path, log: Path, lock: IO[bytes], note: Callable[[str], None]) -> None:
        self._note = note
        self._worktree = worktree
        self._log = log
        self._lock = lock
        self._last_start = 0

    def run(self, command: str) -> None:
        # A build that asks git for its version must not find some repository above the cache.
        environment = {**neutral_environment(), "GIT_CEILING_DIRECTORIES": str(self._worktree.parent)}
        with self._log.open("ab", buffering=0) as output:
            output.write(f"$ {command}\n".encode())
            self._last_start = output.tell()
            with Child(
                [*_HOLDING_THE_LOCK, command],
                grace=_SECONDS_TO_STOP,
                cwd=self._worktree,
                env=environment,
                stdin=self._lock,
                stdout=output,
                stderr=output,
            ) as process:
                status = self._wait_for(process)
        if status:
            raise BuildError(f"`{command}` ended with status {status}")

    def _wait_for(self, process: Child) -> int:
        with build_progress(self._note) as show, self._log.open("rb") as log:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(_PROGRESS_SECONDS)
                log.seek(max(self._last_start, self._log.stat().st_size - _PROGRESS_BYTES))
                show(log.read())

    def last_output(self) -> str:
        return self._log.read_bytes()[self._last_start :].decode(errors="replace")


class Builder:
    """Follows a recipe's commands. A subclass that knows a project overrides the public steps."""

    def __init__(
        self, recipe: Recipe, builds: Path, note: Callable[[str], None], naming_statistics: Sequence[str] = ()
    ) -> None:
        """The last are git's patterns for the source files that name the statistics, if we know them."""
        self._naming_statistics = naming_statistics
        self.recipe = recipe
        self.note = note
        try:
            self.repository = Repository.containing(recipe.repository)
        except GitError as error:
            raise UserError(f"the repository of {recipe.name} cannot be used: {error}") from None
        self.toolchain = toolchain([*recipe.setup, *recipe.build], self.repository.root)
        self.folder = self.folder_in(builds.absolute())
        self.worktree = self.folder / "tree"
        self._logs = self.folder / "logs"
        self._logs.mkdir(parents=True, exist_ok=True)

    def commit(self, revision: str) -> Commit:
        with self._naming(f"rev={revision} is no commit"):
            return self.repository.commit(revision)

    def series(self, span: str) -> list[Commit]:
        with self._naming(f"{span} is no range of commits"):
            return self.repository.series(span)

    def working_tree(self) -> str:
        return self.repository.snapshot(self.folder / "objects", cache_folder())

    def may_report(self, tree: str, statistic: str) -> bool:
        paths = self._naming_statistics
        return not paths or self.repository.holds(f'"{statistic}"', tree, paths, self.folder / "objects")

    def artifacts(self, tree: str, title: str) -> Path:
        """The folder with the artifacts of a git tree, which is built unless it has been."""
        kept = self.kept_folder(tree)
        if not kept.is_dir():
            with self._lock() as lock:
                if not kept.is_dir():
                    self._build(tree, f"{self.recipe.name} at {title}", kept, lock)
        return kept

    def folder_in(self, builds: Path) -> Path:
        """Other commands or tools get another worktree: a build system need not notice the change."""
        return builds / digest(
            str(self.repository.shared_folder()), self.recipe.setup, self.recipe.build, self.toolchain
        )

    def kept_folder(self, tree: str) -> Path:
        return self.folder / "kept" / f"{tree[:16]}-{digest(self.recipe.artifacts)[:4]}"

    def patterns(self) -> Sequence[str]:
        """Of the artifacts, below the worktree."""
        return self.recipe.artifacts

    def make(self, build: Build) -> None:
        self.set_up_once(build)
        for command in self.recipe.build:
            build.run(command)

    def set_up_once(self, build: Build) -> None:
        if not (self.folder / "set-up").exists():
            for command in self.recipe.setup:
                build.run(command)
            (self.folder / "set-up").touch()

    def complete(self, staging: Path) -> None:
        """Add to the artifacts that are about to be kept."""

    def _build(self, tree: str, title: str, kept: Path, lock: IO[bytes]) -> None:
        log = self._logs / f"{tree[:16]}.log"
        log.write_text(f"Building {title} in {self.worktree}\n", encoding="utf-8")
        self.note(f"Building {title} (log: {log})")
        try:
            self._remove_artifacts()
            self.repository.check_out(tree, self.worktree, self.folder / "index", self.folder / "objects")
            self.make(Build(self.worktree, log, lock, self.note))
            self._keep(kept)
        except (BuildError, GitError, OSError) as error:
            with log.open("a", encoding="utf-8") as file:
                print(error, file=file)
            raise BuildError(f"{title} does not build: {error}. Log: {log}") from None

    def _matches(self, pattern: str) -> list[str]:
        return sorted(glob.glob(pattern, root_dir=self.worktree, recursive=True))

    def _remove_artifacts(self) -> None:
        """Otherwise a build that fails to make one would pass off the previous revision's as its own."""
        for pattern in self.patterns():
            for path in (self.worktree / name for name in self._matches(pattern)):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink(missing_ok=True)

    def _keep(self, kept: Path) -> None:
        staging = self.folder / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        for pattern in self.patterns():
            if not (names := self._matches(pattern)):
                raise BuildError(f"the artifact {pattern} is missing after the build")
            for name in names:
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                if (self.worktree / name).is_dir():
                    shutil.copytree(self.worktree / name, staging / name, dirs_exist_ok=True)
                else:
                    shutil.copy2(self.worktree / name, staging / name)
        self.complete(staging)
        self._check_self_contained(staging)
        kept.parent.mkdir(exist_ok=True)
        staging.rename(kept)

    def _check_self_contained(self, staging: Path) -> None:
        """A program that loads a library from the worktree would run whichever revision was built last."""
        programs = [path for path in staging.rglob("*") if path.is_file() and os.access(path, os.X_OK)]
        if not programs or not shutil.which("ldd"):
            return
        for library in linked_libraries(*programs):
            if library.resolve().is_relative_to(self.worktree.resolve()):
                raise BuildError(
                    f"an artifact loads {library}, which the next build replaces; "
                    "link statically, or keep the library and find it through $ORIGIN"
                )

    @contextmanager
    def _lock(self) -> Iterator[IO[bytes]]:
        with (self.folder / "lock").open("ab+") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.note(f"Waiting for another build of {self.recipe.name} in {self.worktree}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield lock

    @contextmanager
    def _naming(self, complaint: str) -> Iterator[None]:
        try:
            yield
        except GitError as error:
            log = self._logs / "git.log"
            log.write_text(f"{complaint}\n{error}\n", encoding="utf-8", errors="replace")
            cure = SHALLOW if self.repository.is_shallow() else "Check the name, or fetch it."
            raise UserError(f"{complaint} in {self.repository.root}. {cure} Log: {log}") from None


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
