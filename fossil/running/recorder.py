"""One side's run: what the cache has, what is left to compile, and the table that both go into."""

import json
import math
import os
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from fossil.backends.base import Row, failed
from fossil.cache.database import Cache
from fossil.cache.identity import Identity
from fossil.cache.named_files import MAX_BYTES, MAX_ENTRIES
from fossil.running.sides import Side, without_a_driver
from fossil.version import __version__
from fossil.workers.pool import WorkerSpec
from fossil.workers.schedule import Lane, slowest_first
from fossil.workers.worker import Failure, Reply
from fossil_datasets import Item
from fossil_reports.names.apis import Part
from fossil_reports.names.statistics import FIXED_COLUMNS, describe
from fossil_reports.names.words import listing
from fossil_reports.runs.metadata import INPUT_DIGEST, Metadata, TargetEntry

if TYPE_CHECKING:
    from fossil.results.store import Results

# An error may be a full disk's or a killed child's, which a program's exit status does not tell.
_LASTING = ("ok", "unsupported")
_PARTS_NAMED = 3
_VERSION = "the compiler's version"
# Looking at the files that variables name gets one part in so many of the time.
_LOOKING_SHARE = 20


class Recorder:
    """Takes one side's results from the cache, plans the rest, and stores those as they arrive."""

    def __init__(self, side: Side, cache: Cache, keep_results: bool) -> None:
        from fossil.results.rows import TableBuilder

        self._side = side
        self._cache = cache
        self._started = time.time()
        self._cached = 0
        self._held: list[tuple[int, str, bytes]] = []
        self._milliseconds: dict[tuple[Lane, str], float] = {}
        self._next_look = 0.0
        self.uncached: str | None = None
        """Why the results are not kept, although they could be for this back end."""
        if too_large := sorted({name for named in side.named_files for name in named.too_large}):
            limits = f"{MAX_ENTRIES} files or {MAX_BYTES >> 30} GiB"
            self.uncached = f"{listing(too_large)} names over {limits}" if keep_results else None
            keep_results = False
        items = side.corpus.items
        self._table = TableBuilder(
            items, [Part(identity.target, spec.api) for spec, identity in side.compilers]
        )
        # Identical pipelines are compiled once: the first stands for its repeats.
        self._first: dict[str, int] = {}
        self._repeats: dict[int, list[int]] = {}
        for index, item in enumerate(items):
            if (first := self._first.setdefault(side.backend.work_key(item), index)) != index:
                self._repeats.setdefault(first, []).append(index)
        self.keys = [spec.cache_key(identity) for spec, identity in side.compilers]
        self.misses: list[str] = []
        """Why a configuration that has run before finds nothing in the cache."""
        self.lanes: dict[Lane, tuple[int, int | None]] = {}
        """With the target's index, and the compiler's number in the cache."""
        for target, (spec, identity) in enumerate(side.compilers):
            label = f"{side.backend.configuration.text.strip()} ({identity.target}, {identity.compiler})"
            number = cache.register(self.keys[target], label) if keep_results else None
            own = self._taken_by(target, spec)
            missing = dict(own)
            for digest, encoded in cache.results(number, own) if number else ():
                if missing.pop(digest, None) is not None:
                    self._cached += self._place(target, digest, encoded)
            if number:
                self._note_key(number, spec, identity, missed=len(missing) == len(own) > 0)
            wanted = [items[index] for index in missing.values()]
            timings = cache.timings(side.backend.configuration.backend, [item.digest for item in wanted])
            jobs = slowest_first(wanted, timings)
            self.lanes[Lane(spec, identity, jobs, side.backend.batch)] = target, number

    def _taken_by(self, target: int, spec: WorkerSpec) -> dict[str, int]:
        """The distinct items that a compiler takes. Those that none takes for its target get their rows."""
        from fossil.results.rows import encode

        side, own = self._side, {}
        for key, index in self._first.items():
            if side.takes(spec, item := side.corpus.items[index]):
                own[key] = index
            elif side.accounts_for(spec, item):
                self._place(target, key, encode([without_a_driver(spec, item).row], 0))
        return own

    def add(self, lane: Lane, item: Item, reply: Reply[list[Row]]) -> None:
        from fossil.results.rows import encode

        target, number = self.lanes[lane]
        rows = [reply.result.row] if isinstance(reply.result, Failure) else reply.result
        encoded = encode(rows or failed("unsupported", "the compiler reported no shader"), reply.milliseconds)
        key = self._side.backend.work_key(item)
        if number and not isinstance(reply.result, Failure) and all(row.outcome in _LASTING for row in rows):
            self._held.append((number, key, encoded))
            if time.monotonic() >= self._next_look:
                self.store_held()
        self._milliseconds[lane, key] = math.inf if isinstance(reply.result, Failure) else reply.milliseconds
        self._cache.store_timing(self._side.backend.configuration.backend, item.digest, reply.milliseconds)
        self._place(target, key, encoded)

    def store_held(self) -> None:
        """A result is stored once the files that variables name are seen to be still those of its key."""
        held, self._held = self._held, []
        if not held:
            return
        started = time.monotonic()
        changed = sorted({name for named in self._side.named_files for name in named.changed()})
        self._next_look = started + _LOOKING_SHARE * (time.monotonic() - started)
        if changed:
            self.uncached = f"the files that {listing(changed)} names changed during the run"
        for result in () if changed else held:
            self._cache.store(*result)

    def finish(self) -> "Results":
        from fossil.results.store import Results

        backend, corpus = self._side.backend, self._side.corpus
        self._first.clear()
        corpus_digest = corpus.digest()
        table = self._table.finish(backend.statistic_order)
        metadata: Metadata = {
            "fossil_db": __version__,
            "created": datetime.fromtimestamp(self._started, UTC).isoformat(timespec="seconds"),
            "configuration": backend.configuration.text,
            "words": backend.words(),
            "targets": self._targets(),
            "corpus": {
                "paths": [os.path.abspath(path.expanduser()) for path in corpus.paths],
                "digest": corpus_digest,
                "pipelines": len(corpus.items),
                "unreadable": corpus.unreadable,
                "damaged": corpus.damaged,
                "configured": bool(backend.configuration.corpus),
                "synthetic": corpus.is_bundled,
            },
            "statistics": describe(
                table.column_names[len(FIXED_COLUMNS) : table.column_names.index(INPUT_DIGEST)],
                backend.statistic_order,
            ),
            "rows": len(table),
            "cached": self._cached,
        }
        if backend.configuration.commit:
            metadata["commit"] = backend.configuration.commit
        if stale := self._side.stale_build:
            metadata["stale_build"] = str(stale.folder)
        if corpus.sampled_from:
            metadata["sample"] = {"pipelines": len(corpus.items), "of": corpus.sampled_from}
        return Results(table, metadata)

    def _targets(self) -> dict[str, TargetEntry]:
        targets: dict[str, TargetEntry] = {}
        for key, (_, identity) in zip(self.keys, self._side.compilers, strict=True):
            entry: TargetEntry = {"compiler": identity.compiler, "device": identity.device, "identity": key}
            if targets.setdefault(identity.target, entry) is not entry:
                targets[identity.target]["opengl"] = entry
        return targets

    def _note_key(self, number: int, spec: WorkerSpec, identity: Identity, missed: bool) -> None:
        configuration = self._side.backend.configuration
        name = f"{configuration.text.strip()} ({Part(identity.target, spec.api).name})".removesuffix(" ()")
        # Inside a checkout, `mesa` is another compiler than outside, and each edit gives it new content.
        is_built = configuration.artifacts is not None
        changed = self._cache.changed_parts(number, "built " * is_built + name, spec.key_parts(identity))
        if is_built:
            changed = [part for part in changed if not part.startswith("the content of")]
        if changed and missed:
            parts = _VERSION if _VERSION in changed else listing(changed, _PARTS_NAMED)
            self.misses.append(f"note: {name} is not in the cache. Changed since its last run: {parts}")

    def milliseconds(self, target: str, item: Item) -> float | None:
        """How long an item took to compile, if it is done. One that failed took for ever."""
        key = self._side.backend.work_key(item)
        for lane, (_, number) in self.lanes.items():
            if lane.identity.target == target and self._side.takes(lane.spec, item):
                if (lane, key) in self._milliseconds:
                    return self._milliseconds[lane, key]
                for _, encoded in self._cache.results(number, [key]) if number else ():
                    return float(json.loads(encoded.partition(b"\n")[0])["compile_ms"])
        return None

    def _place(self, target: int, digest: str, encoded: bytes) -> int:
        first = self._first[digest]
        indexes = (first, *self._repeats.get(first, ()))
        for index in indexes:
            self._table.add(target, index, encoded)
        return len(indexes)
