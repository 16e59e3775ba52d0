"""The user's git repository. Nothing here writes to its checkout or index."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fossil.errors import UserError
from fossil_reports.names.words import printable

# git sets these for hooks and `rebase --exec`; inherited, they would point us at another repository or index.
_LOCATION_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
)
# Our index is a plain, complete one, whatever the user's is, and none of their hooks concerns it.
_PLAIN_INDEX = (
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false"),
    *("-c", "submodule.recurse=false", "-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.ignoreStat=false", "-c", "index.sparse=false"),
)
_INDEX_ENTRY = re.compile(r"^(\w) (\d+ \w+ 0)\t([^\0]+)\0 +ctime: (\d+):(\d+)$", re.MULTILINE)
# Untracked files that are our own input and output, and no part of a compiler.
_NOT_SOURCE = ("fossil-runs/", "fossil.toml", "*.foz", "*.parquet")
SHALLOW = "It is a shallow clone: run `git fetch --unshallow`, or in GitLab CI set GIT_DEPTH to 0."


class GitError(UserError):
    """git refused. The text is its own message."""


@dataclass(frozen=True)
class Commit:
    id: str
    tree: str
    parents: tuple[str, ...]
    subject: str

    @property
    def short(self) -> str:
        return self.id[:12]

    def __str__(self) -> str:
        return f"{self.short} {printable(self.subject)}"


def neutral_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def containing(cls, folder: Path) -> "Repository":
        if not folder.is_dir():
            raise GitError(f"{folder} is not a folder")
        return cls(Path(cls(folder).git("rev-parse", "--show-toplevel")))

    def git(self, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.git_bytes(*arguments, stdin=os.fsencode(stdin), env=env)).removesuffix("\n")

    def git_bytes(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", "-C", self.root, *arguments],
                input=stdin,
                capture_output=True,
                env={**neutral_environment(), **(env or {})},
            )
        except FileNotFoundError:
            raise UserError("git is not installed, and revisions need it") from None
        if done.returncode:
            raise GitError(f"git in {self.root}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def git_path(self, name: str) -> Path:
        return Path(self.git("rev-parse", "--path-format=absolute", "--git-path", name))

    def shared_folder(self) -> Path:
        """The same for all its worktrees."""
        return Path(self.git("rev-parse", "--path-format=absolute", "--git-common-dir")).resolve()

    def is_enabled(self, setting: str) -> bool:
        return self.git("config", "--type=bool", "--default=false", setting) == "true"

    def holds(self, text: str, tree: str, paths: Sequence[str], objects: Path) -> bool:
        """In any letter case."""
        env = self._private(Path(os.devnull), objects)
        del env["GIT_INDEX_FILE"]
        try:
            return bool(self.git("grep", "-liF", "-e", text, tree, "--", *paths, env=env))
        except GitError:
            return False

    def commit(self, revision: str) -> Commit:
        named = self.git("rev-parse", "--verify", "--end-of-options", revision)
        return self._list("--no-walk", self.git("rev-parse", "--verify", f"{named}^{{commit}}"))[0]

    def series(self, span: str) -> list[Commit]:
        """The commits of `BASE..TIP` along first parents, oldest first, led by the one they grow from."""
        base, dots, tip = span.partition("..")
        if not dots or tip.startswith("."):
            raise UserError(f"{span!r} is not a range. Write BASE..TIP, such as main..HEAD.")
        first, last = self.commit(base or "HEAD"), self.commit(tip or "HEAD")
        commits = self._list("--first-parent", "--reverse", last.id, f"^{first.id}")
        if not commits:
            raise UserError(f"{span} holds no commits in {self.root}. The older revision comes first.")
        if not commits[0].parents and self.is_shallow():
            raise UserError(f"{span} reaches past the history of {self.root}. {SHALLOW}")
        if not commits[0].parents:
            raise UserError(f"the two ends of {span} have no history in common")
        return [self.commit(commits[0].parents[0]), *commits]

    def is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository") == "true"

    def _list(self, *arguments: str) -> list[Commit]:
        form = ("--no-commit-header", "--encoding=UTF-8", "--format=%H%x00%T%x00%P%x00%s")
        lines = self.git_bytes("rev-list", *form, *arguments, "--").decode(errors="replace").split("\n")
        fields = (line.split("\0") for line in lines if line)
        return [Commit(id, tree, tuple(parents.split()), subject) for id, tree, parents, subject in fields]

    def snapshot(self, objects: Path, cache: Path) -> str:
        """Write the working tree as it is now into the object folder `objects`, and return the tree's id."""
        excluded = [f"--exclude={pattern}" for pattern in _NOT_SOURCE]
        if cache.resolve() == self.root.resolve():
            raise UserError(
                f"the cache is {cache}, the checkout itself. Give FOSSIL_DB_CACHE a folder of its own"
            )
        if cache.resolve().is_relative_to(self.root.resolve()):
            inside = str(cache.resolve().relative_to(self.root.resolve()))
            excluded.append("--exclude=/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", inside) + "/")
        untracked = self.git("ls-files", "-z", "--others", "--exclude-standard", *excluded).split("\0")
        return self._tree(objects, [name for name in untracked if name and not name.endswith("/")])

    def _tree(self, objects: Path, untracked: Sequence[str]) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            index = Path(scratch, "index")
            if self.git_path("index").exists():
                # With its time stamp, by which git tells which entries it can trust.
                shutil.copy2(self.git_path("index"), index)
            git = partial(self.git, *_PLAIN_INDEX, env=self._private(index, objects))
            entries = _INDEX_ENTRY.findall(git("ls-files", "-z", "--stage", "-t", "--debug"))
            for _, details, name, _, _ in entries:
                if details.startswith("160000") and (self.root / name / ".git").exists():
                    inner = Repository(self.root / name)
                    if inner._tree(objects, ()) != inner.commit("HEAD").tree:
                        raise UserError(
                            f"the submodule {name} has uncommitted changes. Commit them there first."
                        )
            git("update-index", "-z", "--index-info", stdin="".join(self._to_read_again(entries)))
            git("add", "-u")
            git("update-index", "--add", "-z", "--stdin", stdin="".join(f"{name}\0" for name in untracked))
            return git("write-tree")

    def _to_read_again(self, entries: list[tuple[str, ...]]) -> Iterator[str]:
        """Entered anew, an entry loses its marks and its times. git compares only whole seconds of those."""
        is_sparse = self.is_enabled("core.sparseCheckout")
        for tag, details, name, seconds, nanoseconds in entries:
            try:
                changed = divmod(os.lstat(os.path.join(self.root, name)).st_ctime_ns, 10**9)
            except OSError:
                changed = None
            is_left_out = is_sparse and tag == "S" and changed is None
            if changed != (int(seconds), int(nanoseconds)) and not is_left_out:
                yield f"{details}\t{name}\0"

    def check_out(self, tree: str, folder: Path, index: Path, objects: Path) -> None:
        """Make `folder` hold `tree`. Files that stay the same keep their time stamps; untracked ones stay."""
        folder.mkdir(parents=True, exist_ok=True)
        env = self._private(index, objects)
        Path(f"{index}.lock").unlink(missing_ok=True)  # Left by a kill: the caller holds the real lock.
        git = partial(self.git, *_PLAIN_INDEX, f"--work-tree={folder}", env=env)
        # In a cache that was unpacked from an archive, every file looks changed and would be written again.
        git("update-index", "-q", "--ignore-missing", "--refresh")
        git("read-tree", "--reset", "-u", tree)
        for entry in self.git("ls-tree", "-r", "-d", "-z", tree, env=env).split("\0"):
            details, _, path = entry.partition("\t")
            if details.startswith("160000") and (self.root / path / ".git").exists():
                own_index = index.with_name(f"{index.name}-{path.replace('/', '-')}")
                Repository(self.root / path).check_out(details.split()[2], folder / path, own_index, objects)

    def _private(self, index: Path, objects: Path) -> dict[str, str]:
        objects.mkdir(parents=True, exist_ok=True)
        theirs = str(self.git_path("objects")).replace("\\", "\\\\").replace('"', '\\"')
        return {
            "GIT_INDEX_FILE": str(index),
            "GIT_OBJECT_DIRECTORY": str(objects),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{theirs}"',
        }
