"""Where a public set comes from. This is the only code that uses the network, through git and npm."""

import os
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fossil_datasets.errors import CorpusError

Progress = Callable[[str], None]

# A hook or `git rebase --exec` sets these, and they would turn our commands on the user's repository.
_OF_ANOTHER_REPOSITORY = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"),
    *("GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE", "GIT_PREFIX"),
)
_GIT_SETTINGS = (
    *("core.sparseCheckout=true", "core.sparseCheckoutCone=false", "core.autocrlf=false"),
    *(f"core.hooksPath={os.devnull}", "gc.auto=0", "maintenance.auto=false"),
    *("http.lowSpeedLimit=1", "http.lowSpeedTime=120"),
)


class Origin(Protocol):
    @property
    def program(self) -> str: ...

    def describe(self) -> str: ...

    def download(self, paths: list[str], folder: Path, progress: Progress) -> None:
        """Put the files that `paths` match, as globs, into the empty `folder`."""


@dataclass(frozen=True, slots=True)
class Repository:
    urls: tuple[str, ...]
    """The repository, then its mirrors."""
    commit: str
    program = "git"

    def describe(self) -> str:
        return f"{self.urls[0]}, commit {self.commit}"

    def download(self, paths: list[str], folder: Path, progress: Progress) -> None:
        causes = []
        for url in self.urls:
            try:
                return self._check_out(url, paths, folder, progress)
            except CorpusError as error:
                causes.append(f"{url}: {error}")
                shutil.rmtree(folder)
                folder.mkdir()
        raise CorpusError("\n  ".join(causes))

    def _check_out(self, url: str, paths: list[str], folder: Path, progress: Progress) -> None:
        git = ["git", *(word for setting in _GIT_SETTINGS for word in ("-c", setting))]
        progress(f"fetching {url} at {self.commit[:12]}")
        _run([*git, "init", "--quiet", "--template=", "--object-format=sha1"], folder)
        _run([*git, "remote", "add", "origin", url], folder)
        _run([*git, "fetch", "--quiet", "--depth=1", "--filter=blob:none", "origin", self.commit], folder)
        progress(f"downloading {' and '.join(paths)}")
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/sparse-checkout").write_text("".join(f"/{path}\n" for path in paths))
        _run([*git, "checkout", "--quiet", "--detach", self.commit], folder)


@dataclass(frozen=True, slots=True)
class NpmPackage:
    spec: str
    program = "npm"

    def describe(self) -> str:
        return f"the npm package {self.spec}"

    def download(self, paths: list[str], folder: Path, progress: Progress) -> None:
        progress(f"downloading {self.describe()}")
        _run(["npm", "pack", "--ignore-scripts", "--loglevel=error", self.spec], folder)
        try:
            (packed,) = folder.glob("*.tgz")
            with tarfile.open(packed) as archive:
                for path in paths:
                    member = archive.extractfile(f"package/{path}")
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(member.read() if member else b"")
        except (ValueError, KeyError, EOFError, tarfile.TarError) as error:
            raise CorpusError(f"npm did not deliver the expected package ({error})") from None


def _run(command: list[str], folder: Path) -> None:
    environment = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    done = subprocess.run(
        command,
        cwd=folder,
        env={**environment, "GIT_TERMINAL_PROMPT": "0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if done.returncode:
        lines = [line.strip() for line in done.stderr.splitlines() if line.strip()]
        raise CorpusError(f"{command[0]} failed: {' '.join(lines[:3]) or f'exit status {done.returncode}'}")
