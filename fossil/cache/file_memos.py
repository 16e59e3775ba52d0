"""What was computed from large files, kept for as long as the file system shows them unchanged."""

import hashlib
import os
import pickle
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from fossil.folders import cache_folder, write_file

Value = TypeVar("Value")

_SEAL_BYTES = 32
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
    heading = f"{version} {[_state(status) for status in statuses]}".encode()
    memo = _folder() / hashlib.sha256(ascii((purpose, *map(str, files))).encode()).hexdigest()[:32]
    with suppress(OSError):
        stored = memo.read_bytes()
        if stored[:_SEAL_BYTES] == _seal(heading, pickled := memoryview(stored)[_SEAL_BYTES:]):
            known: Value = pickle.loads(pickled)
            return known
    value = compute()
    with suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        fresh = pickle.dumps(value)
        write_file(memo, _seal(heading, fresh) + fresh)
    return value


def _seal(heading: bytes, pickled: bytes | memoryview) -> bytes:
    """It fits neither another state of the files, nor a damaged value."""
    return hashlib.sha256(heading + b"%d" % zlib.crc32(pickled)).digest()


def _state(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def states(paths: Iterable[Path]) -> list[tuple[int, ...]]:
    """What any change to these files changes. A missing one has an empty state."""
    found = []
    for path in paths:
        try:
            found.append(_state(path.stat()))
        except OSError:
            found.append(())
    return found


def forget_memos(older_than_days: float = 30) -> None:
    """Those of files that have moved or gone would otherwise stay for ever."""
    for memo in _folder().glob("*"):
        with suppress(OSError):
            if time.time() - memo.stat().st_mtime >= older_than_days * 86400:
                memo.unlink()
