"""What was computed from large files, kept for as long as the file system shows them unchanged."""

import hashlib
import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from fossil.folders import cache_folder, write_atomically

Value = TypeVar("Value")

_WORTH_BYTES = 256 << 10
# A file changed this recently could change again without a new time stamp.
_SETTLED_NS = 2_000_000_000


def _folder() -> Path:
    return cache_folder() / "memos"


def remembered(files: Sequence[Path], purpose: str, version: str, compute: Callable[[], Value]) -> Value:
    """`compute()`, or its earlier value. There is one memo for given files and purpose."""
    statuses = [file.stat() for file in files]
    settled = all(time.time_ns() - status.st_ctime_ns > _SETTLED_NS for status in statuses)
    if not settled or sum(status.st_size for status in statuses) < _WORTH_BYTES:
        return compute()
    state = [
        (each.st_dev, each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in statuses
    ]
    heading = f"{version} {state}\n".encode()
    memo = _folder() / hashlib.sha256(ascii((purpose, *map(str, files))).encode()).hexdigest()[:32]
    with suppress(OSError, EOFError, pickle.UnpicklingError), memo.open("rb") as file:
        if file.readline() == heading:
            known: Value = pickle.load(file)
            return known
    value = compute()
    with suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(memo) as temporary:
            temporary.write_bytes(heading + pickle.dumps(value))
    return value


def forget_memos(older_than_days: float = 30) -> None:
    """Those of files that have moved or gone would otherwise stay for ever."""
    for memo in _folder().glob("*"):
        with suppress(OSError):
            if time.time() - memo.stat().st_mtime >= older_than_days * 86400:
                memo.unlink()
