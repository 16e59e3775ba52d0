"""The shared libraries that a process has loaded, or that a program would load."""

import mmap
import os
import re
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from fossil.errors import UserError


def loaded_libraries() -> dict[str, Path]:
    """The shared libraries in this process, less Python's own."""
    python = (os.path.realpath(sys.executable), *EXTENSION_SUFFIXES[:-1])
    paths = set()
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        _, permissions, _, _, _, *name = line.split(maxsplit=5)
        if "x" in permissions and name and name[0].startswith("/") and not name[0].startswith("/memfd:"):
            paths.add(name[0])
    for path in paths:
        if path.endswith(" (deleted)"):
            raise UserError(f"{path} changed while it was being loaded; let the build finish, then run again")
    return labelled([Path(path) for path in paths if not path.endswith(python) and "/libpython" not in path])


def linked_libraries(*programs: Path) -> list[Path]:
    """The shared libraries that the programs would load in this environment; none for a script."""
    import subprocess

    listing = subprocess.run(["ldd", *programs], capture_output=True, stdin=subprocess.DEVNULL).stdout
    paths = re.findall(r"^\t(?:.* => )?(.*/.*) \(0x[0-9a-f]+\)$", os.fsdecode(listing), re.MULTILINE)
    return [Path(path) for path in paths]


def is_of_the_system(path: Path) -> bool:
    """Whether it is an installed binary, such as the C library or an interpreter."""
    folders = ("/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64", sys.base_prefix)
    return any(map(path.resolve().is_relative_to, folders)) and is_native(path)


def is_native(library: Path) -> bool:
    """Whether it exists, and is for this process's word size and processor."""
    try:
        return _elf_kind(library) == _elf_kind(Path("/proc/self/exe"))
    except OSError:
        return False


def _elf_kind(path: Path) -> bytes:
    with path.open("rb") as file:
        header = file.read(20)
    return header[:6] + header[18:]


def holds_text(binary: Path, text: str) -> bool:
    """How we learn what a build knows without loading it."""
    try:
        with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(text.encode(errors="replace")) >= 0
    except (OSError, ValueError):
        return False


def labelled(paths: list[Path]) -> dict[str, Path]:
    """Files by their names, or where two share a name by their paths."""
    names = [path.name for path in paths]
    return {path.name if names.count(path.name) == 1 else str(path): path for path in paths}
