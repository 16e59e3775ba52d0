"""Results by compiler and pipeline content, and how long each pipeline took, in one SQLite database.

Each result is committed as it arrives. The write-ahead log makes that cheap, keeps it through kill -9
and lets several runs work at once. A run never depends on the cache: it goes on without one that fails.
"""

import fcntl
import json
import math
import os
import re
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from fossil.cache.file_memos import forget_memos
from fossil.cache.identity import digest_of
from fossil.errors import UserError
from fossil.folders import cache_folder

DEFAULT_LIMIT = "2G"
MAX_TIMINGS = 4_000_000

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_BUSY_SECONDS = 120
_LOOKUP_BATCH = 500
_TIMINGS_BATCH = 200
# The key, index and page overhead of a result.
_ROW_BYTES = 120
_SUM_BYTES = 4
# Enough to see that a variable has changed, and too few to confirm a guess at a password.
_HINT_DIGITS = 4
# Any other error says that the file is damaged.
_CIRCUMSTANCES = ("BUSY", "LOCKED", "FULL", "IOERR", "READONLY", "CANTOPEN", "PERM", "NOMEM", "PROTOCOL")
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS compilers (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, label TEXT, used REAL,
    pipelines INTEGER DEFAULT 0, bytes INTEGER DEFAULT 0
);
CREATE TABLE IF NOT EXISTS results (compiler INTEGER, digest TEXT, rows BLOB, UNIQUE (compiler, digest));
CREATE TABLE IF NOT EXISTS key_parts (compiler INTEGER PRIMARY KEY, name TEXT, parts TEXT);
CREATE TABLE IF NOT EXISTS timings (backend TEXT, digest TEXT, milliseconds REAL, UNIQUE (backend, digest));
CREATE TRIGGER IF NOT EXISTS count_result AFTER INSERT ON results BEGIN
    UPDATE compilers SET pipelines = pipelines + 1, bytes = bytes + length(new.rows) + {_ROW_BYTES}
    WHERE id = new.compiler;
END;
"""


class Entry(NamedTuple):
    label: str
    used: float
    pipelines: int
    bytes: int


def database_path() -> Path:
    return cache_folder() / "results-1.sqlite"


def size_limit() -> int:
    text = os.environ.get("FOSSIL_DB_CACHE_LIMIT") or DEFAULT_LIMIT
    match = re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?)\s*([KMGT]?)(?:I?B)?\s*", text.upper())
    if not match:
        raise UserError(f"FOSSIL_DB_CACHE_LIMIT={text} is not a size; write one such as 500M or 10G")
    return int(float(match[1]) * _UNITS[match[2]])


class Cache:
    """After a failure it holds nothing and stores nothing."""

    def __init__(self) -> None:
        self.failure: str | None = None
        self._database: sqlite3.Connection | None = None
        self._keys: dict[int, str] = {}
        self._new_timings: list[tuple[str, str, float]] = []
        with self._guarded(), _exclusively():
            self._database = sqlite3.connect(database_path(), timeout=_BUSY_SECONDS, isolation_level=None)
            self._database.text_factory = lambda text: text.decode(errors="replace")
            self._database.executescript(_SCHEMA)

    def register(self, key: str, label: str) -> int:
        """The number under which a compiler's results are kept. It is never given to another."""
        self._execute("INSERT OR IGNORE INTO compilers (key) VALUES (?)", (key,))
        self._execute(
            "UPDATE compilers SET label = ?, used = ? WHERE key = ?", (_storable(label), time.time(), key)
        )
        number: int = next(iter(self._execute("SELECT id FROM compilers WHERE key = ?", (key,))), [0])[0]
        self._keys[number] = key
        return number

    def changed_parts(self, compiler: int, name: str, values: Mapping[str, object]) -> list[str]:
        """For a new key, the parts in which it differs from the nearest that was used under this name."""
        parts = {part: digest_of(value)[:_HINT_DIGITS] for part, value in values.items()}
        earlier = self._execute(
            "SELECT id, parts FROM key_parts JOIN compilers ON id = compiler "
            "WHERE name = ? ORDER BY used DESC",
            (_storable(name),),
        )
        self._execute(
            "INSERT OR REPLACE INTO key_parts VALUES (?, ?, ?)",
            (compiler, _storable(name), json.dumps(parts)),
        )
        if compiler not in dict(earlier):
            with suppress(ValueError, TypeError, AttributeError):  # Damage costs only this hint.
                differences = (json.loads(stored).items() ^ parts.items() for _, stored in earlier)
                return min((sorted({part for part, _ in each}) for each in differences), key=len)
        return []

    def results(self, compiler: int, digests: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Those that are intact. A damaged one is dropped, and so is compiled again."""
        for digest, stored in self._lookup(
            "SELECT digest, rows FROM results WHERE compiler", compiler, digests
        ):
            rows = stored[_SUM_BYTES:] if isinstance(stored, bytes) else None
            if rows is not None and stored[:_SUM_BYTES] == self._sum(compiler, digest, rows):
                yield digest, rows
            else:
                self._execute("DELETE FROM results WHERE compiler = ? AND digest = ?", (compiler, digest))

    def timings(self, backend: str, digests: Collection[str]) -> dict[str, float]:
        """Under any configuration of the back end: what is slow before a change is slow after it."""
        found = self._lookup("SELECT digest, milliseconds FROM timings WHERE backend", backend, digests)
        return {digest: ms for digest, ms in found if isinstance(ms, float) and 0 <= ms < math.inf}

    def store(self, compiler: int, digest: str, rows: bytes) -> None:
        # Nothing is stored for a compiler that another run has evicted meanwhile.
        self._execute(
            "INSERT OR IGNORE INTO results SELECT id, ?, ? FROM compilers WHERE id = ?",
            (digest, self._sum(compiler, digest, rows) + rows, compiler),
        )

    def store_timing(self, backend: str, digest: str, milliseconds: float) -> None:
        """Only a hint for the next run, so it is not worth a commit of its own."""
        self._new_timings.append((backend, digest, milliseconds))
        if len(self._new_timings) >= _TIMINGS_BATCH:
            self._write_timings()

    def entries(self) -> list[Entry]:
        query = "SELECT label, used, pipelines, bytes FROM compilers WHERE pipelines ORDER BY used DESC"
        return [Entry(*row) for row in self._execute(query)]

    def trim(self, limit: int) -> list[str]:
        """Drop the compilers that were used longest ago until the rest fit. Returns their keys."""
        self._write_timings()
        evicted, total = [], 0
        query = "SELECT id, key, CAST(ifnull(bytes, 0) AS INTEGER) FROM compilers ORDER BY used DESC, id"
        for number, key, size in self._execute(query):
            if (total := total + size) > limit:
                evicted.append((number, key))
        self._execute("BEGIN IMMEDIATE")
        for number, _ in evicted:
            self._execute("DELETE FROM compilers WHERE id = ?", (number,))
            self._execute("DELETE FROM key_parts WHERE compiler = ?", (number,))
            self._execute("DELETE FROM results WHERE compiler = ?", (number,))
        self._execute(
            "DELETE FROM timings WHERE rowid <= (SELECT max(rowid) FROM timings) - ?",
            (min(MAX_TIMINGS, limit // 4 // _ROW_BYTES),),
        )
        self._execute("COMMIT")
        if evicted and self._database:
            with self._guarded():
                self._database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE);")
        return [key for _, key in evicted]

    def close(self) -> None:
        self._write_timings()
        if self._database:
            self._database.close()
        self._database = None

    def _write_timings(self) -> None:
        timings, self._new_timings = self._new_timings, []
        if timings:
            marks = ",".join(["(?, ?, ?)"] * len(timings))
            self._execute(f"INSERT OR REPLACE INTO timings VALUES {marks}", list(chain(*timings)))

    def _sum(self, compiler: int, digest: str, rows: bytes) -> bytes:
        """It covers the key, so that damage cannot hand one pipeline or compiler another's rows."""
        return zlib.crc32(rows, zlib.crc32(f"{self._keys[compiler]}{digest}".encode())).to_bytes(_SUM_BYTES)

    def _lookup(self, query: str, owner: int | str, digests: Collection[str]) -> Iterator[Any]:
        wanted = list(digests)
        for start in range(0, len(wanted), _LOOKUP_BATCH):
            batch = wanted[start : start + _LOOKUP_BATCH]
            marks = ",".join("?" * len(batch))
            yield from self._execute(f"{query} = ? AND digest IN ({marks})", (owner, *batch))

    def _execute(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        if self._database:
            with self._guarded():
                return self._database.execute(query, values).fetchall()
        return []

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            self.close()
            self.failure = f"cannot use the cache {database_path()}: {error}"
            code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
            if not isinstance(error, OSError) and not code.startswith(_CIRCUMSTANCES):
                self.failure += ". It was damaged, and starts afresh"
                with suppress(OSError), _exclusively():
                    _remove()


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


@contextmanager
def _exclusively() -> Iterator[None]:
    """SQLite does not wait for a rival while it switches a new database to the write-ahead log."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with database_path().with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _remove() -> None:
    for file in cache_folder().glob(f"{database_path().name}*"):
        file.unlink()


@contextmanager
def open_cache(required: bool = True) -> Iterator[Cache]:
    """Unless the cache is `required`, its failure is the caller's to mention."""
    cache = Cache()
    try:
        yield cache
    finally:
        cache.close()
    if required and cache.failure:
        raise UserError(
            f"{cache.failure}. Run `fossil-db cache clear`, or set FOSSIL_DB_CACHE to another folder"
        )


def clear() -> None:
    with open_cache(required=False) as cache:
        cache.trim(-1)
    if cache.failure:
        _remove()
    forget_memos(older_than_days=0)
