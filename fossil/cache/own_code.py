"""Our own code as a part of the cache key: whole packages, so that no file can be forgotten."""

import hashlib
import marshal
import os
import sys
import time
from collections.abc import Iterable
from importlib.util import cache_from_source, find_spec
from pathlib import Path

from fossil.cache.file_memos import remembered

PACKAGES = ("fossil", "fossil_reports", "fossil_datasets", "fossil_spirv", "fossil_compiler", "fossil_check")

_IMPORTED_NS = time.time_ns()
# The bundled corpus is input, and each of its pipelines has a digest of its own.
_NOT_CODE = ("__pycache__", "bundled")
_BYTECODE_HEADER = 16


def own_digests(packages: Iterable[str] = PACKAGES) -> dict[str, str]:
    """Of each package, where this process finds it."""
    folders = {package: _folder(package) for package in packages}
    return {package: folder_digest(folder, package_files(folder)) for package, folder in folders.items()}


def _folder(package: str) -> Path:
    spec = find_spec(package)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent


def package_files(folder: Path) -> list[Path]:
    """Less what an editor leaves beside a file."""
    files = []
    for place, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if name not in _NOT_CODE and not name.startswith("."))
        parent = Path(place)
        files += [parent / name for name in sorted(names) if name[0] not in ".#" and name[-1] != "~"]
    return files


def folder_digest(folder: Path, files: list[Path]) -> str:

    def compute() -> str:
        digest = hashlib.sha256()
        for file in files:
            digest.update(
                os.fsencode(str(file).removeprefix(str(folder))) + hashlib.sha256(file.read_bytes()).digest()
            )
        return digest.hexdigest()[:32]

    return remembered(files, "package", "sha256", compute)


def source_that_does_not_run(other_sources: Iterable[str] = ()) -> Path | None:
    """A file whose digest would not be that of the code in this process, or in a worker started now.

    Bytecode that Python would wrongly take for an edited file's is removed on the way.
    """
    found = None
    loaded = {
        getattr(module, "__file__", None)
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] in PACKAGES
    }
    for folder in (
        *map(_folder, PACKAGES),
        *(Path(each, name) for each in other_sources for name in PACKAGES),
    ):
        sources = [file for file in package_files(folder) if file.suffix == ".py"]
        changes = {source: source.stat().st_ctime_ns for source in sources}
        for source in _with_stale_bytecode(changes):
            if not _remove_bytecode(source) or str(source) in loaded:
                found = source
        for source, changed in changes.items():
            if _IMPORTED_NS < changed <= time.time_ns() and str(source) in loaded:
                found = source
    return found


def _bytecode(source: Path) -> Path:
    return Path(cache_from_source(str(source)))


def _remove_bytecode(source: Path) -> bool:
    try:
        _bytecode(source).unlink(missing_ok=True)
    except OSError:
        return False
    return True


def _with_stale_bytecode(changes: dict[Path, int]) -> list[Path]:
    """Python goes by a file's size and the second of its time stamp, and an edit can keep both."""
    suspects = [source for source, changed in changes.items() if changed >= _made_ns(_bytecode(source))]
    files = [*suspects, *map(_bytecode, suspects)]
    return remembered(files, "stale bytecode", sys.version, lambda: list(filter(_is_stale, suspects)))


def _made_ns(bytecode: Path) -> float:
    try:
        return bytecode.stat().st_ctime_ns
    except OSError:
        return float("inf")


def _is_stale(source: Path) -> bool:
    data, status = _bytecode(source).read_bytes(), source.stat()
    stamp = b"".join((int(each) % 2**32).to_bytes(4, "little") for each in (status.st_mtime, status.st_size))
    if data[4:8] == bytes(4) and data[8:_BYTECODE_HEADER] != stamp:
        return False  # Python sees this itself.
    try:
        current = compile(source.read_bytes(), source, "exec", dont_inherit=True)
        return bool(marshal.loads(data[_BYTECODE_HEADER:]) != current)
    except (SyntaxError, ValueError, EOFError, TypeError):
        return True
