"""Where files are kept, and how they are replaced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fossil.errors import UserError


def cache_folder() -> Path:
    if chosen := os.environ.get("FOSSIL_DB_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fossil-db"


def check_writable(path: Path, *, atomically: bool = False) -> None:
    """Before an hour of compiling, not after it."""
    if path.is_dir():
        raise UserError(f"cannot write {path}: it is a folder. Name a file")
    if path.exists() and not atomically:
        if not os.access(path, os.W_OK):
            raise UserError(f"cannot write {path}: the file is read-only")
    elif not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UserError(f"cannot write {path}: the folder {path.parent} is missing or read-only")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """A temporary file to write, which replaces `path` only when it is complete."""
    temporary = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if error.filename == str(temporary):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)
