"""The order of work: all configurations and targets share the cores, and slow pipelines start first."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple

from fossil.cache.identity import Identity
from fossil.workers.pool import Pool, WorkerSpec
from fossil.workers.tasks import Task, Value
from fossil.workers.worker import Reply, Request
from fossil_datasets import Item

# Until something has been timed: about what RADV takes.
_MS_PER_BYTE = 0.001
# Quicker pipelines cannot make a tail. They keep the corpus's order, in which neighbours share a device.
_SLOW_MS = 20
# A core goes over to a lane that has no idle worker only for a job that is this much slower.
_WORKER_START_MS = 500
# Quick jobs go to a worker together, up to this estimate. They are given up after that many seconds.
_BATCH_MS, _BATCH_TIMEOUT = 150, 10


class Job(NamedTuple):
    item: Item
    estimate_ms: float


@dataclass(eq=False)
class Lane:
    """The work for one configuration and target."""

    spec: WorkerSpec
    identity: Identity
    """The compiler that every worker must have."""
    jobs: deque[Job] = field(default_factory=deque)
    batch: int = 1
    """The most jobs that go to a worker at once."""

    def take(self, cores: int) -> list[Job]:
        """Fewer towards the end, so that the cores finish together."""
        jobs = [self.jobs.popleft()]
        most, total = min(self.batch, len(self.jobs) // (2 * cores)), jobs[0].estimate_ms
        while len(jobs) < most and (total := total + self.jobs[0].estimate_ms) <= _BATCH_MS:
            jobs.append(self.jobs.popleft())
        return jobs


@dataclass(frozen=True)
class Work(Generic[Value]):
    lanes: Sequence[Lane]
    task: Task[Value]
    timeout: float
    deliver: Callable[[Lane, Job, Reply[Value]], None]
    """Called in the thread that runs the work, as each job ends."""


def slowest_first(items: Iterable[Item], known_ms: Mapping[str, float]) -> deque[Job]:
    """By the times of earlier runs, else by size."""
    items = list(items)
    timed = [item for item in items if item.digest in known_ms]
    timed_bytes = sum(item.size for item in timed)
    rate = sum(known_ms[item.digest] for item in timed) / timed_bytes if timed_bytes else _MS_PER_BYTE
    jobs = [Job(item, known_ms.get(item.digest, item.size * rate) + 1) for item in items]
    jobs.sort(key=lambda job: -job.estimate_ms if job.estimate_ms > _SLOW_MS else 0)
    return deque(jobs)


def _replies(work: Work[Value], pool: Pool, lane: Lane, jobs: list[Job]) -> Iterable[Reply[Value]]:
    """If jobs crash or take long together, each is done again alone, so that only the culprit fails."""
    requests = [Request(work.task.for_item(lane.identity.target, job.item), job.item) for job in jobs]
    if len(jobs) > 1:
        replies = pool.call_together(lane.spec, lane.identity, requests, min(work.timeout, _BATCH_TIMEOUT))
        if len(replies) == len(jobs):
            return replies
        lane.batch = max(1, lane.batch // 2)
    return (pool.call(lane.spec, lane.identity, request, work.timeout) for request in requests)


def run_locally(work: Work[Value], pool: Pool, cores: int) -> None:
    """A thread for each core waits on a worker. An error closes the pool."""
    lock = threading.Lock()
    stopped = threading.Event()
    finished: queue.SimpleQueue[tuple[Lane, Job, Reply[Value]] | Exception] = queue.SimpleQueue()

    def urgency(lane: Lane) -> float:
        return lane.jobs[0].estimate_ms - (0 if pool.has_idle(lane.spec) else _WORKER_START_MS)

    def occupy_core() -> None:
        try:
            while True:
                with lock:
                    waiting = [lane for lane in work.lanes if lane.jobs]
                    if not waiting:
                        return
                    lane = max(waiting, key=urgency)
                    jobs = lane.take(cores)
                for job, reply in zip(jobs, _replies(work, pool, lane, jobs), strict=True):
                    if stopped.is_set():
                        return
                    finished.put((lane, job, reply))
        except Exception as error:
            finished.put(error)

    count = sum(len(lane.jobs) for lane in work.lanes)
    threads = [threading.Thread(target=occupy_core, daemon=True) for _ in range(min(cores, count))]
    for thread in threads:
        thread.start()
    try:
        for _ in range(count):
            result = finished.get()
            if isinstance(result, Exception):
                raise result
            work.deliver(*result)
    except BaseException:
        stopped.set()
        pool.close()
        raise
    finally:
        for thread in threads:
            thread.join()
        # After Ctrl-C or an error, what has finished still reaches the cache.
        while not finished.empty():
            if not isinstance(result := finished.get(), Exception):
                work.deliver(*result)
