"""Rewording the last commits of a branch, with all that `git rebase` does besides.

Commits are edited as they are stored, so trees, authors and dates stay, and nothing is checked out.
"""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fossil.messages import warn
from fossil.revisions.git import Commit, Repository, neutral_environment

Edit = Callable[[Commit, bytes, bytes], bytes]
"""From a commit, its header and its message to the new message."""

_SIGNATURE = re.compile(rb"\ngpgsig(-sha256)? .*(\n .*)*")
_PERSON = re.compile(r"^(author|committer) (.*) <(.*)> (\d+ \S+)$", re.MULTILINE)
_FIELD = re.compile(r"^(parent|encoding) (.*)", re.MULTILINE)
_BRANCHES = "refs/heads/"


@dataclass(frozen=True)
class Reworded:
    branch: str
    backup: str
    """The reference that keeps the old tip."""
    messages: int
    moved: Mapping[str, str]
    """The other branches that followed, each with its old commit."""


def reword(repository: Repository, branch: str, commits: Sequence[Commit], edit: Edit) -> Reworded | None:
    """None if no message changes."""
    signs = repository.is_enabled("commit.gpgSign")
    parent, messages, rewritten = commits[0].parents[0], 0, {}
    for commit in commits:
        header, _, message = repository.git_bytes("cat-file", "commit", commit.id).partition(b"\n\n")
        edited = edit(commit, header, message)
        if edited == message and parent == commit.parents[0]:
            parent = commit.id
            continue
        messages += edited != message
        header = header.replace(f"\nparent {commit.parents[0]}".encode(), f"\nparent {parent}".encode(), 1)
        header, signatures = _SIGNATURE.subn(b"", header)
        if signatures and not signs:
            warn(f"{commit} was signed, and must be signed again. With commit.gpgSign set, --amend signs")
        write = _signed if signs else _unsigned
        parent = rewritten[commit.id] = write(repository, commit, header, edited).decode().strip()
    if not rewritten:
        return None
    old = commits[-1]
    backup, moved = f"refs/fossil-db/backup/{old.short}", _following(repository, branch, rewritten)
    updates = [f"update {name} {rewritten[at]} {at}\n" for name, at in {branch: old.id, **moved}.items()]
    updates += [f"update {name} {old.id}\n" for name in (backup, "ORIG_HEAD")]
    # One transaction, which fails if a branch has moved since we looked.
    repository.git("update-ref", "-m", "fossil-db series --amend", "--stdin", stdin="".join(updates))
    pairs = "".join(f"{before} {after}\n" for before, after in rewritten.items())
    _copy_notes(repository, pairs)
    _run_hook(repository, pairs)
    names = {name.removeprefix(_BRANCHES): at for name, at in moved.items()}
    return Reworded(branch.removeprefix(_BRANCHES), backup, messages, names)


def _unsigned(repository: Repository, commit: Commit, header: bytes, message: bytes) -> bytes:
    stored = header + b"\n\n" + message
    return repository.git_bytes("hash-object", "-t", "commit", "-w", "--stdin", stdin=stored)


def _signed(repository: Repository, commit: Commit, header: bytes, message: bytes) -> bytes:
    text = os.fsdecode(header)
    people = {
        f"GIT_{role.upper()}_{part}": value
        for role, name, address, date in _PERSON.findall(text)
        for part, value in (("NAME", name), ("EMAIL", address), ("DATE", f"@{date}"))
    }
    fields = dict(_FIELD.findall(text))
    encoding = "-c", f"i18n.commitEncoding={fields.get('encoding', 'UTF-8')}"
    command = "commit-tree", "-S", "-p", fields["parent"], commit.tree
    return repository.git_bytes(*encoding, *command, stdin=message, env=people)


def _following(repository: Repository, branch: str, rewritten: Mapping[str, str]) -> dict[str, str]:
    """The branches stacked under ours. As in a rebase, one that a worktree has checked out stays."""
    listed = repository.git(
        "for-each-ref", "--format=%(refname)%00%(objectname)%00%(worktreepath)%(symref)", _BRANCHES
    )
    follows, following = repository.is_enabled("rebase.updateRefs"), {}
    for name, at, is_held in (line.split("\0") for line in listed.splitlines() if line.count("\0") == 2):
        if name == branch or at not in rewritten:
            continue
        if follows and not is_held:
            following[name] = at
        else:
            cause = "it is checked out" if follows else "rebase.updateRefs is not set"
            warn(f"the branch {name.removeprefix(_BRANCHES)} stays on the old commits, since {cause}")
    return following


def _copy_notes(repository: Repository, pairs: str) -> None:
    """Where nothing names the notes that follow a rewrite, git would copy none."""
    named = os.environ.get("GIT_NOTES_REWRITE_REF") or repository.git(
        "config", "--default=", "notes.rewriteRef"
    )
    default = {} if named else {"GIT_NOTES_REWRITE_REF": repository.git("notes", "get-ref")}
    repository.git("notes", "copy", "--for-rewrite=rebase", stdin=pairs, env=default)


def _run_hook(repository: Repository, pairs: str) -> None:
    """As for git, its failure undoes nothing, and what it prints is no part of the result."""
    hook = repository.git_path("hooks/post-rewrite")
    if hook.is_file() and os.access(hook, os.X_OK):
        # Through the shell, which also runs a script that names no interpreter.
        done = subprocess.run(
            ["sh", "-c", '"$0" rebase 2>&1', hook],
            input=pairs.encode(),
            stdout=subprocess.PIPE,
            cwd=repository.root,
            env=neutral_environment(),
        )
        sys.stderr.write(done.stdout.decode(errors="replace"))
