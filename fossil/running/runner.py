"""Compiling a corpus under several configurations at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Generic, NamedTuple

from fossil.backends.base import Row
from fossil.cache.database import open_cache, size_limit
from fossil.cache.file_memos import forget_memos
from fossil.cache.ran_here import record_run
from fossil.config.configuration import Configuration
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note, warn
from fossil.running.probe import check_statistics
from fossil.running.recorder import Recorder
from fossil.running.runaways import RunawayWatch
from fossil.running.sides import Side, prepared, without_a_driver
from fossil.running.summary import summary
from fossil.running.twins import Twins
from fossil.workers.pool import Pool
from fossil.workers.progress import progress_bar
from fossil.workers.schedule import Job, Lane, Work, run_locally, slowest_first
from fossil.workers.tasks import Compile, Task, Value
from fossil.workers.worker import Failure, Reply
from fossil_datasets import Item
from fossil_reports.names.words import printable

if TYPE_CHECKING:
    from fossil.results.store import Results


class TaskResult(NamedTuple, Generic[Value]):
    target: str
    item: Item
    result: Value | Failure


def run_all(
    configurations: Sequence[Configuration],
    options: RunOptions,
    *,
    judges_the_last: bool = False,
    before: "Results | None" = None,
) -> list["Results"]:
    """A run for each configuration. They share the cores, and never a worker.

    The last is an AFTER if it is judged against the first, or against `before`.
    """
    limit = size_limit()
    with prepared(configurations, options) as (sides, pool), open_cache(required=False) as cache:
        if judges_the_last and (stale := sides[-1].stale_build):
            raise UserError(
                f"{stale}. So AFTER is not the compiler of your source. Build it, then compare again"
            )
        _mention_stale_builds(sides, options)
        check_statistics(sides, pool, options)
        if options.cache and (outdated := sides[0].outdated):
            warn(f"not using the cache: {outdated} has changed since Python loaded it. Start Python again")
            options = replace(options, cache=False)
        recorders = [Recorder(side, cache, options.cache and side.backend.cacheable) for side in sides]
        for miss in (miss for recorder in recorders for miss in recorder.misses if not options.quiet):
            note(miss)
        owners = {lane: recorder for recorder in recorders for lane in recorder.lanes}
        served = _without_repeats(owners)
        time_before = before.milliseconds if before else recorders[0].milliseconds
        watch = RunawayWatch(configurations[-1], options, time_before) if before or judges_the_last else None
        left = sum(len(lane.jobs) for lane in served)
        all_tell = all(side.backend.tells_unread_options for side in sides)
        twins = Twins(served if all_tell and options.cache and not options.scheduler else ())

        def deliver(lane: Lane, job: Job, reply: Reply[list[Row]]) -> None:
            nonlocal left, watch
            left -= 1
            for each in served[lane]:
                owners[each].add(each, job.item, reply)
            for spared in twins.spared(lane, job, reply):
                deliver(*spared, reply)
            is_late = isinstance(reply.result, Failure) and reply.result.outcome == "timeout"
            if watch and is_late and owners[lane] is recorders[-1]:
                watch.timed_out(lane.identity.target, job.item)
            if watch and left > options.cores:
                watching, watch = watch, None  # It raises once, and what has finished still arrives.
                watching.check()
                watch = watching

        try:
            work = Work(
                [lane for lane in served if not twins.follows(lane)], Compile(), options.timeout, deliver
            )
            _execute(work, pool, options)
            if followers := twins.remaining():
                _execute(replace(work, lanes=followers), pool, options)
        finally:
            for recorder in recorders:
                recorder.store_held()
        for cause in dict.fromkeys(recorder.uncached for recorder in recorders if recorder.uncached):
            warn(f"these results are not cached: {cause}")
        forget_memos()
        evicted = cache.trim(limit)
        if any(key in evicted for recorder in recorders for key in recorder.keys):
            warn("these results do not fit in the cache; raise FOSSIL_DB_CACHE_LIMIT to keep them")
        runs = [recorder.finish() for recorder in recorders]
    if options.cache and cache.failure:
        warn(f"{cache.failure}. This run went on without it")
    for results in runs:
        record_run(results.metadata)
        if not options.quiet:
            note(summary(results))
    return runs


def _without_repeats(owners: Mapping[Lane, Recorder]) -> dict[Lane, list[Lane]]:
    """Each lane that must run, with those that its results are for. Equal keys would share them anyway."""
    by_work: dict[object, list[Lane]] = {}
    for lane, recorder in owners.items():
        _, number = recorder.lanes[lane]
        work = (number, *sorted(job.item.digest for job in lane.jobs)) if number else lane
        by_work.setdefault(work, []).append(lane)
    return {lanes[0]: lanes for lanes in by_work.values()}


def run_task(
    configuration: Configuration,
    options: RunOptions,
    task: Task[Value],
    check: Callable[[Item, Value], None] | None = None,
) -> list[TaskResult[Value]]:
    """Perform a task on each item, as safely as a compilation. Nothing is cached.

    `check` sees each value as it arrives, and ends the work by raising.
    """
    with prepared([configuration], options) as ([side], pool):
        _mention_stale_builds([side], options)
        items = side.corpus.items
        key = side.backend.work_key
        distinct = {key(item): item for item in items}.values()
        targets = {
            Lane(
                spec, identity, slowest_first(filter(partial(side.takes, spec), distinct), {})
            ): identity.target
            for spec, identity in side.compilers
        }
        replies: dict[tuple[Lane, str], Reply[Value]] = {}

        def deliver(lane: Lane, job: Job, reply: Reply[Value]) -> None:
            replies[lane, key(job.item)] = reply
            if check and not isinstance(reply.result, Failure):
                check(job.item, reply.result)

        task = task.among(len(distinct) * len(targets))
        _execute(Work(list(targets), task, options.timeout, deliver), pool, options)
    return [
        TaskResult(
            target,
            item,
            replies[lane, key(item)].result
            if side.takes(lane.spec, item)
            else without_a_driver(lane.spec, item),
        )
        for lane, target in targets.items()
        for item in items
        if side.accounts_for(lane.spec, item)
    ]


def _mention_stale_builds(sides: Sequence[Side], options: RunOptions) -> None:
    for stale in dict.fromkeys(side.stale_build for side in sides if not options.quiet):
        if stale:
            note(f"note: {stale}. Its compiler runs as it was last built")


def _execute(work: Work[Value], pool: Pool, options: RunOptions) -> None:
    warned: set[str] = set()

    def reporting(advance: Callable[[Job], None]) -> Work[Value]:
        def deliver(lane: Lane, job: Job, reply: Reply[Value]) -> None:
            work.deliver(lane, job, reply)
            advance(job)
            for warning in reply.warnings:
                if warning not in warned:
                    warned.add(warning)
                    warn(printable(warning))

        return replace(work, deliver=deliver)

    with progress_bar(work.task.activity, work.lanes) as advance:
        if options.scheduler and any(lane.jobs for lane in work.lanes):
            from fossil.workers.cluster import run_on_cluster

            pool.close()
            run_on_cluster(reporting(advance), options.scheduler)
        else:
            run_locally(reporting(advance), pool, options.cores)
