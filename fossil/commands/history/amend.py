"""Writing statistics into the messages of the current branch's last commits."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fossil.commands.history.message import dropped_headings, with_statistics
from fossil.errors import UserError
from fossil.revisions.git import Commit, GitError, Repository

_SIGNATURE = re.compile(rb"\ngpgsig(-sha256)? .*(\n .*)*")
_ENCODING = re.compile(rb"^encoding (.*)", re.MULTILINE)


@dataclass(frozen=True)
class Amended:
    branch: str
    backup: str
    messages: int


def amendable_branch(repository: Repository, commits: Sequence[Commit]) -> str:
    """The current branch, provided that it ends in `commits` and that they form a line."""
    try:
        branch = repository.git("symbolic-ref", "--quiet", "HEAD")
    except GitError:
        raise UserError(
            f"--amend rewrites the current branch, but {repository.root} is on none. "
            "Finish the rebase or bisection, or switch to the branch."
        ) from None
    if repository.commit(branch).id != commits[-1].id:
        raise UserError(
            f"--amend needs a range that the current branch, {branch.removeprefix('refs/heads/')}, ends; "
            f"this one ends at {commits[-1]}. Switch to its branch, or end the range at HEAD."
        )
    if merges := [commit for commit in commits if len(commit.parents) > 1]:
        raise UserError(f"--amend does not rewrite merges, and {merges[0]} is one. Start the range after it.")
    return branch


def amend(
    repository: Repository,
    commits: Sequence[Commit],
    statistics: Mapping[str, str],
    template: str | None,
    warn: Callable[[str], None],
) -> Amended | None:
    """Put `statistics`, by commit id, into the messages. None if every message had them already.

    Commits are edited as they are stored, so trees, authors and dates stay, and nothing is checked out.
    """
    branch = amendable_branch(repository, commits)
    parent, messages = commits[0].parents[0], 0
    for commit in commits:
        header, _, message = repository.git_bytes("cat-file", "commit", commit.id).partition(b"\n\n")
        edited = message
        if commit.id in statistics:
            edited = _edited(commit, header, message, statistics[commit.id], template, warn)
        if edited == message and parent == commit.parents[0]:
            parent = commit.id
            continue
        messages += edited != message
        header = header.replace(f"\nparent {commit.parents[0]}".encode(), f"\nparent {parent}".encode(), 1)
        header, signatures = _SIGNATURE.subn(b"", header)
        if signatures:
            warn(f"{commit} was signed, and must be signed again")
        written = repository.git_bytes(
            "hash-object", "-t", "commit", "-w", "--stdin", stdin=header + b"\n\n" + edited
        )
        parent = written.decode().strip()
    old = commits[-1]
    if parent == old.id:
        return None
    backup = f"refs/fossil-db/backup/{old.short}"
    # One transaction, which fails if the branch has moved since we looked.
    updates = f"update {backup} {old.id}\nupdate {branch} {parent} {old.id}\n"
    repository.git("update-ref", "-m", "fossil-db series --amend", "--stdin", stdin=updates)
    return Amended(branch.removeprefix("refs/heads/"), backup, messages)


def _edited(
    commit: Commit,
    header: bytes,
    message: bytes,
    statistics: str,
    template: str | None,
    warn: Callable[[str], None],
) -> bytes:
    declared = _ENCODING.search(header)
    encoding = declared[1].decode() if declared else "utf-8"
    try:
        text = message.decode(encoding, "surrogateescape")
        edited = with_statistics(text, statistics, template).encode(encoding, "surrogateescape")
    except (LookupError, UnicodeError) as error:
        raise UserError(
            f"cannot write the statistics into {commit}, which is in {encoding}: {error}"
        ) from None
    for heading in dropped_headings(text, statistics, template):
        warn(f"{commit} loses its old block '{heading}'")
    return edited
