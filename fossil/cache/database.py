"""Results by compiler and pipeline content, and how long each pipeline took, in one SQLite database.

Each result is committed as it arrives. The write-ahead log makes that cheap, keeps it through kill -9
and lets several runs work at once.
"""

import fcntl
import os
import re
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fossil.cache.file_memos import forget_memos
from fossil.errors import UserError
from fossil.folders import cache_folder

DEFAULT_LIMIT = "2G"
MAX_TIMINGS = 4_000_000

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_BUSY_SECONDS = 120
_LOOKUP_BATCH = 500
# The key, index and page overhead of a result.
_ROW_BYTES = 120
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS compilers (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, label TEXT, used REAL,
    pipelines INTEGER DEFAULT 0, bytes INTEGER DEFAULT 0
);
CREATE TABLE IF NOT EXISTS results (compiler INTEGER, digest TEXT, rows BLOB, UNIQUE (compiler, digest));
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
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def register(self, key: str, label: str) -> int:
        """The number under which a compiler's results are kept. It is never given to another."""
        [(number,)] = self._database.execute(
            "INSERT INTO compilers (key, label, used) VALUES (?, ?, ?) "
            "ON CONFLICT (key) DO UPDATE SET label = excluded.label, used = excluded.used RETURNING id",
            (key, label.encode(errors="replace").decode(), time.time()),
        )
        return int(number)

    def results(self, compiler: int, digests: Collection[str]) -> Iterator[tuple[str, bytes]]:
        return self._lookup("SELECT digest, rows FROM results WHERE compiler", compiler, digests)

    def timings(self, backend: str, digests: Collection[str]) -> dict[str, float]:
        """Under any configuration of the back end: what is slow before a change is slow after it."""
        return dict(self._lookup("SELECT digest, milliseconds FROM timings WHERE backend", backend, digests))

    def store(self, compiler: int, digest: str, rows: bytes) -> None:
        # Nothing is stored for a compiler that another run has evicted meanwhile.
        self._database.execute(
            "INSERT OR IGNORE INTO results SELECT id, ?, ? FROM compilers WHERE id = ?",
            (digest, rows, compiler),
        )

    def store_timing(self, backend: str, digest: str, milliseconds: float) -> None:
        self._database.execute(
            "INSERT OR REPLACE INTO timings VALUES (?, ?, ?)", (backend, digest, milliseconds)
        )

    def entries(self) -> list[Entry]:
        query = "SELECT label, used, pipelines, bytes FROM compilers WHERE pipelines ORDER BY used DESC"
        return [Entry(*row) for row in self._database.execute(query)]

    def trim(self, limit: int) -> list[str]:
        """Drop the compilers that were used longest ago until the rest fit. Returns their keys."""
        evicted = self._database.execute(
            "SELECT id, key FROM (SELECT id, key, sum(bytes) OVER (ORDER BY used DESC, id) AS total "
            "FROM compilers) WHERE total > ?",
            (limit,),
        ).fetchall()
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            for number, _ in evicted:
                self._database.execute("DELETE FROM compilers WHERE id = ?", (number,))
                self._database.execute("DELETE FROM results WHERE compiler = ?", (number,))
            self._database.execute(
                "DELETE FROM timings WHERE rowid <= (SELECT max(rowid) FROM timings) - ?",
                (min(MAX_TIMINGS, limit // 4 // _ROW_BYTES),),
            )
        if evicted:
            self._database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE);")
        return [key for _, key in evicted]

    def _lookup(self, query: str, owner: int | str, digests: Collection[str]) -> Iterator[Any]:
        wanted = list(digests)
        for start in range(0, len(wanted), _LOOKUP_BATCH):
            batch = wanted[start : start + _LOOKUP_BATCH]
            marks = ",".join("?" * len(batch))
            yield from self._database.execute(
                f"{query} = ? AND digest IN ({marks})", (owner, *batch)
            ).fetchall()


@contextmanager
def open_cache(required: bool = True) -> Iterator[Cache]:
    """Unless it is `required`, a cache that cannot be opened gives way to an empty one in memory."""
    try:
        try:
            database = _connect(database_path())
        except (OSError, sqlite3.Error):
            if required:
                raise
            database = sqlite3.connect(":memory:", isolation_level=None)
            database.executescript(_SCHEMA)
    except (OSError, sqlite3.Error) as error:
        raise _unusable(error) from None
    try:
        with closing(database):
            yield Cache(database)
    except sqlite3.Error as error:
        raise _unusable(error) from None


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    # SQLite does not wait for a rival while it switches a new database to the write-ahead log.
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        database = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            database.executescript(_SCHEMA)
        except sqlite3.Error:
            database.close()
            raise
    return database


def _unusable(error: Exception) -> UserError:
    return UserError(
        f"cannot use the cache {database_path()}: {error}. Run `fossil-db cache clear`, "
        "set FOSSIL_DB_CACHE to another folder, or pass --no-cache"
    )


def clear() -> None:
    try:
        with open_cache() as cache:
            cache.trim(-1)
    except UserError:  # Damaged, so no run can be using it.
        for file in cache_folder().glob(f"{database_path().name}*"):
            file.unlink()
    forget_memos(older_than_days=0)
