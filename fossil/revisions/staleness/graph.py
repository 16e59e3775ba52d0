"""What any build system says about its files."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

_RULE = re.compile(r"^([^\s#](?:\\.|[^:=\n\\])*):(?:[ \t](.*))?$", re.MULTILINE)


class Step(NamedTuple):
    """How one file is made."""

    inputs: Sequence[str]
    made: int | None
    """When, in nanoseconds; None if never."""
    is_alias: bool = False
    has_new_command: bool = False


class Graph(ABC):
    """Paths are absolute and normalised."""

    sign: ClassVar[str]
    """A file that only such a build folder has."""
    manifest: ClassVar[str]
    """The file that is made from the project's description."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @abstractmethod
    def step(self, path: str) -> Step | None:
        """None for a source file."""

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.folder, name))

    def read(self, name: str | Path) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError:
            return b""

    def rules_in(self, name: str | Path) -> Iterator[tuple[list[str], list[str]]]:
        """The outputs and inputs of each rule in make's syntax, which compilers write too."""
        for rule in _RULE.findall(os.fsdecode(self.read(name)).replace("\\\n", " ")):
            outputs, inputs = (re.findall(r"(?:\\.|\S)+", half) for half in rule)
            yield self._paths(outputs), self._paths(inputs)

    def _paths(self, words: list[str]) -> list[str]:
        plain = (word.replace("$(EQUALS)", "=").replace("$$", "$") for word in words)
        return [self.path(re.sub(r"\\(.)", r"\1", word)) for word in plain]


def modified(path: str | Path) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None
