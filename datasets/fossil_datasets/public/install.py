"""Putting a public set into a folder: whole and checked, or not at all."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from fossil_datasets.errors import CorpusError
from fossil_datasets.item import content_digest, read_file
from fossil_datasets.public.origins import Progress
from fossil_datasets.public.sets import PublicSet
from fossil_datasets.walk import LICENCE_FOLDER

SLOW_FOLDER = ".slow"
"""A corpus leaves out folders that start with a dot, unless it is given one."""
_SUFFIXES = (".spv", ".foz", ".shader_test")


def digest(files: Iterable[tuple[str, bytes]]) -> str:
    return content_digest(
        "".join(sorted(f"{name} {content_digest(data)}\n" for name, data in files)).encode()
    )


def missing_sets(wanted: Sequence[PublicSet], root: Path) -> list[PublicSet]:
    """Those that `root` lacks. Whatever would stop one of them is raised here, before any download."""
    missing = [each for each in wanted if not _is_installed(each, root / each.name)]
    for each in missing:
        if not shutil.which(each.origin.program):
            raise CorpusError(
                f"{each.name} is downloaded with {each.origin.program}, which is not on PATH; "
                "install it, or name only other sets"
            )
    return missing


def _is_installed(wanted: PublicSet, folder: Path) -> bool:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return False
    paths = (path for path in folder.rglob("*") if path.suffix in _SUFFIXES and path.is_file())
    if digest((path.relative_to(folder).as_posix(), read_file(path)) for path in paths) != wanted.digest:
        raise CorpusError(
            f"{folder} exists, and its shaders are not those of the set {wanted.name}; "
            "move it away to download the set, or choose another folder with -o"
        )
    return True


def install(wanted: PublicSet, root: Path, progress: Progress) -> None:
    with _scratch_folder(root) as scratch:
        if _is_installed(wanted, root / wanted.name):  # By another process, while this one waited.
            return
        download, complete = scratch / "download", scratch / "complete"
        download.mkdir()
        paths = [f"{wanted.folder}/{wanted.pattern}", wanted.licence_file]
        paths += [f"{wanted.licence_folder}/*"] if wanted.licence_folder else []
        try:
            wanted.origin.download(paths, download, progress)
        except CorpusError as error:
            raise CorpusError(f"cannot download {wanted.name}: {error}") from None
        progress("unpacking and checking")
        files = lay_out(wanted, download)
        if (found := digest(files.items())) != wanted.digest:
            raise CorpusError(
                f"what arrived from {wanted.origin.describe()} is not the set {wanted.name}: "
                f"its {len(files)} files have the digest {found}, not {wanted.digest}. Nothing was written"
            )
        notes = {"LICENSE": read_file(download / wanted.licence_file), "ORIGIN": _origin(wanted).encode()}
        for path in download.glob(f"{wanted.licence_folder}/*") if wanted.licence_folder else ():
            notes[f"{LICENCE_FOLDER}/{path.name}"] = read_file(path)
        _write(files | notes, complete)
        complete.rename((root / wanted.name).resolve())


@contextmanager
def _scratch_folder(root: Path) -> Iterator[Path]:
    """One process at a time has it, and clears away what a killed one left."""
    root.mkdir(parents=True, exist_ok=True)
    scratch = root.absolute() / ".downloading"
    lock = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    finally:
        os.close(lock)


def lay_out(wanted: PublicSet, download: Path) -> dict[str, bytes]:
    """Each distinct module under the first of its names, so that no shader counts twice in a total."""
    files: dict[object, tuple[str, bytes]] = {}
    folder = download / wanted.folder
    for source in sorted(path.relative_to(folder).as_posix() for path in folder.glob(wanted.pattern)):
        if source not in wanted.left_out:
            for name, data in wanted.unpack(source, read_file(folder / source)):
                is_slow = any(fnmatchcase(PurePosixPath(name).stem, pattern) for pattern in wanted.slow)
                path = f"{SLOW_FOLDER}/{name}" if is_slow else name
                files.setdefault(name if wanted.keeps_copies else data, (path, data))
    return dict(files.values())


def _write(files: Mapping[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _origin(wanted: PublicSet) -> str:
    lines = [
        f"{wanted.name}: {wanted.summary}",
        f"From:    {wanted.origin.describe()}",
        f"Files:   {wanted.folder}/{wanted.pattern}"
        + "; equal modules are kept once" * (not wanted.keeps_copies),
        f"Licence: {wanted.licence}",
        f"Digest:  {wanted.digest}",
        wanted.note,
        *(f"Left out: {name} ({cause})" for name, cause in wanted.left_out.items()),
    ]
    return "".join(f"{line}\n" for line in lines if line)
