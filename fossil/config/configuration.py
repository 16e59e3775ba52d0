"""A configuration: a back end, its options and its compiler's environment, written as shell words."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fossil.errors import UserError
from fossil_reports.runs.metadata import CommitEntry

_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")


@dataclass(frozen=True)
class Configuration:
    text: str
    """As the user typed it."""
    words: tuple[str, ...]
    """With names expanded and revisions built: what really runs."""
    backend: str
    options: Mapping[str, str]
    environment: Mapping[str, str]
    commit: CommitEntry | None = None
    """What the compiler was built from, if we built it."""
    artifacts: str | None = None
    """The folder in which that build is kept."""
    corpus: str | None = None
    """Its own, in place of --corpus."""


def split_words(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UserError(f"cannot read the configuration {text!r}: {str(error).lower()}") from None
    if not words:
        raise UserError('the configuration is empty; write one such as "radv ACO_DEBUG=nosched"')
    return words


def from_words(words: Sequence[str], text: str | None = None) -> Configuration:
    """Read words that start with a back end. As in a shell, the last of two values wins."""
    text = shlex.join(words) if text is None else text
    if "=" in words[0]:
        raise UserError(f'the configuration {text!r} must start with a back end, as in "radv {words[0]}"')
    options: dict[str, str] = {}
    environment: dict[str, str] = {}
    for word in words[1:]:
        key, equals, value = word.partition("=")
        if not equals or not key.removeprefix("env."):
            raise UserError(
                f"{word!r} in the configuration {text!r} is neither option=value nor VARIABLE=value; "
                "quote a value that has spaces"
            )
        # The user's shell has left a tilde inside quotes alone.
        value = os.path.expanduser(value) if value.startswith("~/") else value
        if key.startswith("env.") or _VARIABLE.fullmatch(key):
            environment[key.removeprefix("env.")] = value
        else:
            options[key] = value
    if (corpus := options.pop("corpus", None)) == "":
        raise UserError(f"corpus= in the configuration {text!r} names no path")
    return Configuration(text, tuple(words), words[0], options, environment, corpus=corpus)


def variable_word(name: str, value: str) -> str:
    return f"{name}={value}" if _VARIABLE.fullmatch(name) else f"env.{name}={value}"


def pinned(text: str, commit: CommitEntry | None) -> str:
    """For a command that is printed to be run later, when HEAD or the branch may have moved."""
    if commit is None or commit["modified"]:
        return text
    words = [word for word in split_words(text) if not word.startswith("rev=")]
    return shlex.join([*words, f"rev={commit['id'][:12]}"])
