"""Finding the files of a corpus, naming them, and saying which are passed over."""

import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from fossil_datasets.errors import CorpusError

MAX_NAMED = 10


class Found(NamedTuple):
    path: Path
    named: bool
    """The user named this very file, so it may not be passed over."""

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


def find_files(paths: Sequence[Path], warn: Callable[[str], None]) -> tuple[Path, list[Found]]:
    """The folder that holds all `paths`, and each file in or among them once, in a stable order."""
    found: dict[Path, Found] = {}
    folders = []
    visited: set[tuple[int, int]] = set()
    for given in paths:
        path = Path(os.path.abspath(given.expanduser()))
        try:
            mode = path.stat().st_mode
        except OSError as error:
            raise CorpusError(
                f"cannot read the corpus {given}: {error.strerror}; give a .foz archive, a shader or a folder"
            ) from None
        if stat.S_ISDIR(mode):
            folders.append(path)
            for file in _walk(path, visited, warn):
                found.setdefault(file, Found(file, named=False))
        elif stat.S_ISREG(mode):
            folders.append(path.parent)
            found[path] = Found(path, named=True)
        else:
            raise CorpusError(f"the corpus {given} is neither a file nor a folder")
    return Path(os.path.commonpath(folders)), sorted(found.values(), key=lambda file: str(file.path))


def _walk(root: Path, visited: set[tuple[int, int]], warn: Callable[[str], None]) -> list[Path]:
    files = []
    # Links are followed last, so that a folder is known by its real name.
    pending, links = [root], list[Path]()
    while pending or links:
        folder = pending.pop() if pending else links.pop(0)
        try:
            status = folder.stat()
            if (status.st_dev, status.st_ino) in visited:
                if folder.is_symlink():
                    warn(f"passed over {folder}: it links to a folder that is already in the corpus")
                continue
            visited.add((status.st_dev, status.st_ino))
            children = sorted(child for child in folder.iterdir() if not child.name.startswith("."))
        except OSError as error:
            warn(f"passed over {folder}: {error.strerror}")
            continue
        for child in children:
            try:
                mode = child.stat().st_mode
            except OSError as error:
                warn(f"passed over {child}: {error.strerror}")
                continue
            if stat.S_ISDIR(mode):
                (links if child.is_symlink() else pending).append(child)
            elif stat.S_ISREG(mode):
                files.append(child)
            else:
                warn(f"passed over {child}: not a regular file")
    return files


def some_of(files: list[Found]) -> str:
    names = ", ".join(str(file.path) for file in files[:MAX_NAMED])
    rest = len(files) - MAX_NAMED
    return f"{names} and {rest} more" if rest > 0 else names


def loose_names(root: Path, path: Path) -> tuple[str, str, str]:
    """The source, app and pipeline of a file outside any archive."""
    source = path.parent.relative_to(root).as_posix()
    return printable(source), printable(path.parent.name or source), printable(path.name)


def printable(name: str) -> str:
    """File names need not be UTF-8, but Parquet's text must."""
    return name.encode(errors="backslashreplace").decode()


def pass_over(file: Found, error: CorpusError, warn: Callable[[str], None]) -> None:
    if file.named:
        raise error
    warn(f"passed over: {error}")


def report_strays(strays: list[Found], wanted: str, warn: Callable[[str], None]) -> None:
    for file in strays:
        if file.named:
            raise CorpusError(f"{file.path} cannot be part of a corpus: expected {wanted}")
    if strays:
        warn(f"passed over {some_of(strays)}: not {wanted}")
