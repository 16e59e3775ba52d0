"""Where files are kept, and how they are replaced."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fossil.errors import UserError

_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"))


def cache_folder() -> Path:
    if chosen := os.environ.get("FOSSIL_DB_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fossil-db"


def check_writable(path: Path) -> None:
    """Before an hour of compiling, not after it."""
    if path.is_dir():
        raise UserError(f"cannot write {path}: it is a folder. Name a file")
    if path.exists() and not os.access(path, os.W_OK):
        raise UserError(f"cannot write {path}: the file is read-only")
    if not _written_in_place(path):
        try:
            check_room(path.resolve().parent)
        except OSError as error:
            state = "full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "missing or read-only"
            raise UserError(f"cannot write {path}: the folder {path.parent} is {state}") from None


def check_room(folder: Path) -> None:
    """Permissions do not tell of a full disk or a quota. Raises OSError."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
        probe.write(b"\0")


def _written_in_place(path: Path) -> bool:
    """A pipe or a device cannot be replaced, nor can a file in a read-only folder."""
    if not path.exists():
        return False
    is_descriptor = path.absolute().parts[1] == "proc" or path.absolute().parent in _DESCRIPTOR_FOLDERS
    return is_descriptor or not path.is_file() or not os.access(path.resolve().parent, os.W_OK)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """A temporary file with the same ending, which replaces `path` only when it is complete."""
    if _written_in_place(path):
        yield path
        return
    real = path.resolve()
    temporary = real.with_name(f".{os.urandom(6).hex()}.tmp{path.suffix}")
    try:
        yield temporary
        if real.exists():
            shutil.copymode(real, temporary)
        temporary.replace(real)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_file(path: Path, data: bytes) -> None:
    with write_atomically(path) as temporary:
        temporary.write_bytes(data)
