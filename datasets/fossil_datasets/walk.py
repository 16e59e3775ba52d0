"""Finding the files of a corpus, naming them, and saying which are passed over."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fossil_datasets import steam
from fossil_datasets.errors import CorpusError

MAX_NAMED = 10
LICENCE_FOLDER = "licenses"
_NOTES = ("LICENSE", "LICENCE", "COPYING", "ORIGIN", "README")
_HEADERS = (".h", ".inc", ".glsli", ".glslh", ".hlsli", ".fxh")


class Found(NamedTuple):
    path: Path
    named: bool
    """The user named this very file, so it may not be passed over."""

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


@dataclass(slots=True)
class Omissions:
    """What opening a corpus has passed over."""

    warnings: list[str] = field(default_factory=list)
    unreadable: int = 0
    """Files and folders that may hold shaders, as opposed to those that are something else."""
    damaged: int = 0
    """Archives that were read only in part."""

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def cannot_open(self, path: Path, error: OSError) -> None:
        self.warn(f"passed over {path}: {error.strerror}")
        self.unreadable += 1

    def pass_over(self, files: Sequence[Found], error: CorpusError, unreadable: bool = True) -> None:
        if any(file.named for file in files):
            raise error
        self.warn(f"passed over: {error}")
        self.unreadable += len(files) if unreadable else 0


def find_files(paths: Sequence[Path], omitted: Omissions) -> tuple[Path, list[Found]]:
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
            for file in _walk(path, visited, omitted):
                found.setdefault(file, Found(file, named=False))
        elif stat.S_ISREG(mode):
            folders.append(path.parent)
            found[path] = Found(path, named=True)
        else:
            raise CorpusError(f"the corpus {given} is neither a file nor a folder")
    return Path(os.path.commonpath(folders)), sorted(found.values(), key=lambda file: str(file.path))


def _walk(root: Path, visited: set[tuple[int, int]], omitted: Omissions) -> list[Path]:
    files = []
    # Links are followed last, so that a folder is known by its real name.
    pending, links = [root], list[Path]()
    while pending or links:
        folder = pending.pop() if pending else links.pop(0)
        try:
            status = folder.stat()
            if (status.st_dev, status.st_ino) in visited:
                if folder.is_symlink():
                    omitted.warn(f"passed over {folder}: it links to a folder that is already in the corpus")
                continue
            visited.add((status.st_dev, status.st_ino))
            visible = sorted(child for child in folder.iterdir() if not child.name.startswith("."))
            children = steam.without_other_files(folder, visible)
        except OSError as error:
            omitted.cannot_open(folder, error)
            continue
        for child in children:
            try:
                mode = child.stat().st_mode
            except OSError as error:
                omitted.cannot_open(child, error)
                continue
            if stat.S_ISDIR(mode):
                (links if child.is_symlink() else pending).append(child)
            elif stat.S_ISREG(mode):
                files.append(child)
            else:
                omitted.warn(f"passed over {child}: not a regular file")
    return files


def some_of(files: list[Found], limit: int = MAX_NAMED) -> str:
    names = ", ".join(str(file.path) for file in files[:limit])
    rest = len(files) - limit
    return f"{names} and {rest} more" if rest > 0 else names


def loose_names(root: Path, path: Path) -> tuple[str, str, str]:
    """The source, app and pipeline of a file outside any archive."""
    source = path.parent.relative_to(root).as_posix()
    return printable(source), printable(path.parent.name or source), printable(path.name)


def printable(name: str) -> str:
    """File names need not be UTF-8, but Parquet's text must."""
    return name.encode(errors="backslashreplace").decode()


def report_strays(strays: list[Found], wanted: str, omitted: Omissions) -> None:
    if tests := [file for file in strays if file.suffix == ".shader_test"]:
        omitted.pass_over(tests, CorpusError(_about_shader_tests(tests)), unreadable=False)
    others = [file for file in strays if file.suffix != ".shader_test"]
    for file in others:
        if file.named:
            raise CorpusError(f"{file.path} cannot be part of a corpus: expected {wanted}")
    if others := [file for file in others if not goes_with_shaders(file.path)]:
        omitted.warn(f"passed over {some_of(others)}: not {wanted}")


def goes_with_shaders(path: Path) -> bool:
    is_a_note = path.stem.upper() in _NOTES or (path.parent.name == LICENCE_FOLDER and not path.suffix)
    return path.name == "fossil.toml" or is_a_note or path.suffix in _HEADERS


def _about_shader_tests(tests: list[Found]) -> str:
    return (
        f"{some_of(tests, 1)}: .shader_test files are OpenGL programs, not Vulkan pipelines. "
        "Only the back end `mesa` compiles them"
    )
