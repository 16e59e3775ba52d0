"""Writing statistics into the messages of the current branch's last commits."""

import re
from collections.abc import Mapping, Sequence

from fossil.commands.history.message import Statistics, edited_message
from fossil.errors import UserError
from fossil.messages import warn
from fossil.revisions.git import Commit, GitError, Repository
from fossil.revisions.rewriting import Reworded, reword

_ENCODING = re.compile(rb"^encoding (.*)", re.MULTILINE)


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
    repository: Repository, commits: Sequence[Commit], statistics: Mapping[str, Sequence[Statistics]]
) -> Reworded | None:
    """Put `statistics`, by commit id, into the messages. None if every message had them already."""

    def edit(commit: Commit, header: bytes, message: bytes) -> bytes:
        if commit.id not in statistics:
            return message
        declared = _ENCODING.search(header)
        encoding = declared[1].decode() if declared else "utf-8"
        try:
            edited = edited_message(message.decode(encoding, "surrogateescape"), *statistics[commit.id])
            encoded = edited.text.encode(encoding, "surrogateescape")
        except (LookupError, UnicodeError) as error:
            raise UserError(
                f"cannot write the statistics into {commit}, which is in {encoding}: {error}"
            ) from None
        for heading in edited.kept:
            warn(f"{commit} keeps its old '{heading}', which was not measured again")
        for heading in edited.dropped:
            warn(f"{commit} loses its old block '{heading}'")
        return encoded

    return reword(repository, amendable_branch(repository, commits), commits, edit)
