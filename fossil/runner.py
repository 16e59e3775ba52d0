"""Compiling a corpus under several configurations at once."""

import gc
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from fossil import __version__, backends
from fossil.backends.base import Backend, Row, failed
from fossil.cache import Cache, open_cache, size_limit
from fossil.configuration import Configuration, parse
from fossil.errors import UserError
from fossil.identity import Identity, is_harmless, own_digest
from fossil.index import kept_index
from fossil.memo import forget_memos
from fossil.messages import note, warn
from fossil.options import RunOptions
from fossil.pool import SPARE_WORKERS, Pool, WorkerSpec
from fossil.progress import progress_bar
from fossil.schedule import Job, Lane, Work, run_locally, slowest_first
from fossil.settings import load_settings
from fossil.worker import Reply
from fossil_datasets import Corpus, Item, open_corpus, open_files
from fossil_reports.statistics import FIXED_COLUMNS, describe
from fossil_reports.words import counted, printable

if TYPE_CHECKING:
    from fossil.store import Results

_TRIED_AGAIN = ("crash", "timeout")
_CAUSES_SHOWN = 3


class TaskResult(NamedTuple):
    target: str
    item: Item
    value: Any
    failure: Row | None
    """Why there is no value: a crash, a timeout or an item that cannot be read."""


@dataclass(frozen=True, eq=False)
class _Side:
    """A configuration that is ready to run."""

    backend: Backend
    corpus: Corpus
    compilers: list[tuple[WorkerSpec, Identity]]
    """One for each target."""


def run_all(configurations: Sequence[str | Configuration], options: RunOptions) -> list["Results"]:
    """A run for each configuration. They share the cores, and never a worker."""
    limit = size_limit()
    with _prepared(configurations, options) as (sides, pool), open_cache(options.cache) as cache:
        collectors = [_Collector(side, cache, options.cache and side.backend.cacheable) for side in sides]
        owners = {lane: collector for collector in collectors for lane in collector.lanes}

        def deliver(lane: Lane, job: Job, reply: Reply) -> None:
            owners[lane].add(lane, job.item, reply)

        _execute(Work(list(owners), "compile", (), options.timeout, deliver), pool, options)
        forget_memos()
        evicted = cache.trim(limit)
        if any(key in evicted for collector in collectors for key in collector.keys):
            warn("these results do not fit in the cache; raise FOSSIL_DB_CACHE_LIMIT to keep them")
        runs = [collector.finish() for collector in collectors]
    if not options.quiet:
        for results in runs:
            note(_summary(results))
    return runs


def run_task(
    configuration: str | Configuration, options: RunOptions, task: str, *arguments: object
) -> list[TaskResult]:
    """Call the Compiler's method `task` on each item, as safely as a compilation. Nothing is cached."""
    with _prepared([configuration], options) as ([side], pool):
        items = side.corpus.items
        distinct = {item.digest: item for item in items}.values()
        targets = {
            Lane(spec, identity if options.scheduler else None, slowest_first(distinct, {})): identity.target
            for spec, identity in side.compilers
        }
        replies: dict[tuple[Lane, str], Reply] = {}

        def deliver(lane: Lane, job: Job, reply: Reply) -> None:
            replies[lane, job.item.digest] = reply

        _execute(Work(list(targets), task, arguments, options.timeout, deliver), pool, options)
    return [
        TaskResult(target, item, *replies[lane, item.digest][:2])
        for lane, target in targets.items()
        for item in items
    ]


def require_results(results: "Results") -> None:
    """Refuse a run in which no shader compiled."""
    if not results.outcomes()["ok"]:
        raise UserError(
            f"nothing compiled with {results.metadata['configuration']!r}; "
            f"try another --target, --corpus or compiler. The commonest causes:{_causes(results)}"
        )


def worker_spec(backend: Backend, target: str) -> WorkerSpec:
    inherited = {name: value for name, value in os.environ.items() if not is_harmless(name)}
    return WorkerSpec(
        label=repr(backend.configuration.text),
        compiler=backend.compiler,
        target=target,
        options=backend.options,
        environment=inherited | backend.environment(target),
        python_path=tuple(backend.python_path()),
        start_advice=backend.start_advice(),
    )


def _cores(options: RunOptions) -> int:
    if options.jobs:
        return options.jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _prepared(
    configurations: Sequence[str | Configuration], options: RunOptions
) -> Iterator[tuple[list[_Side], Pool]]:
    settings = load_settings()
    chosen = [backends.create(parse(each) if isinstance(each, str) else each) for each in configurations]
    specs = [
        [worker_spec(backend, target) for target in backend.targets(options.targets or settings.targets)]
        for backend in chosen
    ]
    every_spec = [spec for own in specs for spec in own]
    with closing(Pool(_cores(options) + SPARE_WORKERS)) as pool:
        # The compilers load while the corpus is being indexed.
        for spec in every_spec[: pool.capacity]:
            pool.warm(spec)
        corpora: dict[tuple[str, ...], Corpus] = {}
        sides = []
        for backend, own in zip(chosen, specs, strict=True):
            patterns = tuple(backend.file_patterns())
            if patterns not in corpora:
                corpora[patterns] = _open(
                    patterns, replace(options, corpus=options.corpus or settings.corpus)
                )
            sides.append(_Side(backend, corpora[patterns], [(spec, pool.identify(spec)) for spec in own]))
        yield sides, pool


def _open(patterns: Sequence[str], options: RunOptions) -> Corpus:
    paths = options.corpus or ()
    with _collector_paused():
        corpus = (
            open_files(paths, patterns) if patterns else open_corpus(paths, partial(kept_index, own_digest()))
        )
    if not options.quiet:
        for warning in corpus.warnings:
            warn(warning)
    if options.only is not None:
        # A row's pipeline may be an item's name followed by `:function`.
        wanted = {
            (source, ":".join(parts[:length]))
            for source, parts in ((source, pipeline.split(":")) for source, pipeline in options.only)
            for length in range(1, len(parts) + 1)
        }
        corpus = replace(corpus, items=[item for item in corpus.items if (item.source, item.name) in wanted])
        if not corpus.items:
            raise UserError("the corpus no longer holds the shaders of this comparison; run `compare` again")
    return corpus.sample(options.sample) if options.sample else corpus


@contextmanager
def _collector_paused() -> Iterator[None]:
    """An index is a million tuples without a cycle, which the collector would walk again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _execute(work: Work, pool: Pool, options: RunOptions) -> None:
    warned: set[str] = set()

    def reporting(advance: Callable[[Job], None]) -> Work:
        def deliver(lane: Lane, job: Job, reply: Reply) -> None:
            work.deliver(lane, job, reply)
            advance(job)
            for warning in reply.warnings:
                if warning not in warned:
                    warned.add(warning)
                    warn(printable(warning))

        return replace(work, deliver=deliver)

    with progress_bar("Verifying" if work.task == "verify" else "Compiling", work.lanes) as advance:
        if options.scheduler and any(lane.jobs for lane in work.lanes):
            from fossil.cluster import run_on_cluster

            pool.close()
            run_on_cluster(reporting(advance), options.scheduler)
        else:
            run_locally(reporting(advance), pool, _cores(options))


class _Collector:
    """Takes one side's results from the cache, plans the rest, and stores those as they arrive."""

    def __init__(self, side: _Side, cache: Cache, keep_results: bool) -> None:
        from fossil.rows import TableBuilder

        self._side = side
        self._cache = cache
        self._started = time.time()
        self._cached = 0
        items = side.corpus.items
        self._table = TableBuilder(items, [identity.target for _, identity in side.compilers])
        # Identical pipelines are compiled once: the first stands for its repeats.
        self._first: dict[str, int] = {}
        self._repeats: dict[int, list[int]] = {}
        for index, item in enumerate(items):
            if (first := self._first.setdefault(item.digest, index)) != index:
                self._repeats.setdefault(first, []).append(index)
        self.keys = [spec.cache_key(identity) for spec, identity in side.compilers]
        self.lanes: dict[Lane, tuple[int, int | None]] = {}
        """With the target's index, and the compiler's number in the cache."""
        for target, (spec, identity) in enumerate(side.compilers):
            label = f"{side.backend.configuration.text.strip()} ({identity.target}, {identity.compiler})"
            number = cache.register(self.keys[target], label) if keep_results else None
            missing = dict(self._first)
            for digest, encoded in cache.results(number, self._first) if number else ():
                del missing[digest]
                self._cached += self._place(target, digest, encoded)
            timings = cache.timings(side.backend.configuration.backend, missing)
            jobs = slowest_first((items[index] for index in missing.values()), timings)
            self.lanes[Lane(spec, identity, jobs)] = target, number

    def add(self, lane: Lane, item: Item, reply: Reply) -> None:
        from fossil.rows import encode

        target, number = self.lanes[lane]
        rows: list[Row] = [reply.failure] if reply.failure else reply.value
        encoded = encode(rows or failed("unsupported", "the compiler reported no shader"), reply.milliseconds)
        if number and not reply.failure and not any(row.outcome in _TRIED_AGAIN for row in rows):
            self._cache.store(number, item.digest, encoded)
        self._cache.store_timing(self._side.backend.configuration.backend, item.digest, reply.milliseconds)
        self._place(target, item.digest, encoded)

    def finish(self) -> "Results":
        from fossil.store import Results

        backend, corpus = self._side.backend, self._side.corpus
        self._first.clear()
        corpus_digest = corpus.digest()
        table = self._table.finish(backend.statistic_order)
        metadata: dict[str, Any] = {
            "fossil_db": __version__,
            "created": datetime.fromtimestamp(self._started, UTC).isoformat(timespec="seconds"),
            "configuration": backend.configuration.text,
            "words": backend.words(),
            "targets": {
                identity.target: {"compiler": identity.compiler, "device": identity.device, "identity": key}
                for key, (_, identity) in zip(self.keys, self._side.compilers, strict=True)
            },
            "corpus": {
                "paths": [os.path.abspath(path.expanduser()) for path in corpus.paths],
                "digest": corpus_digest,
                "pipelines": len(corpus.items),
            },
            "statistics": describe(table.column_names[len(FIXED_COLUMNS) :], backend.statistic_order),
            "cached": self._cached,
        }
        if corpus.sampled_from:
            metadata["sample"] = {"pipelines": len(corpus.items), "of": corpus.sampled_from}
        return Results(table, metadata)

    def _place(self, target: int, digest: str, encoded: bytes) -> int:
        first = self._first[digest]
        indexes = (first, *self._repeats.get(first, ()))
        for index in indexes:
            self._table.add(target, index, encoded)
        return len(indexes)


def _summary(results: "Results") -> str:
    outcomes = results.outcomes()
    metadata = results.metadata
    compiled = outcomes.pop("ok", 0)
    parts = [f"{counted(compiled, 'shader')} ok"]
    parts += [f"{count} {outcome}" for outcome, count in outcomes.most_common()]
    pipelines = counted(metadata["corpus"]["pipelines"] * len(metadata["targets"]), "pipeline")
    title = printable(metadata["configuration"])
    line = f"{title}: {', '.join(parts)} ({pipelines}, {metadata['cached']} from the cache)"
    # Where nothing compiled, `require_results` gives the causes.
    return line + _causes(results) if compiled and outcomes else line


def _causes(results: "Results") -> str:
    """A line for each of the commonest failures, with an example. Faults come before what is unsupported."""
    failures = results.failures()
    failures.sort(key=lambda cause: (cause.outcome == "unsupported", -cause.rows))
    lines = [
        printable(
            f"{cause.rows} {cause.outcome}: {cause.message} ({'first ' * (cause.rows > 1)}in {cause.example})"
        )
        for cause in failures[:_CAUSES_SHOWN]
    ]
    if rest := len(failures[_CAUSES_SHOWN:]):
        lines.append(f"and {counted(rest, 'more cause')}, in the run's `message` column")
    return "".join(f"\n  {line}" for line in lines)
