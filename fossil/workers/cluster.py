"""The same work on a Dask cluster.

A Dask worker never loads a compiler: it runs our own worker processes, so that a crashing driver costs
one row there too. It is sent the shaders themselves and needs no shared file system.
"""

import logging
import os
import pickle
import re
import threading
import time
from collections import deque
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from fossil.cache.named_files import NamedFiles
from fossil.errors import UserError
from fossil.messages import note, warn
from fossil.workers.pool import SPARE_WORKERS, CompilerDiffers, Pool
from fossil.workers.schedule import Job, Lane, Work
from fossil.workers.worker import Reply, Request, unreadable
from fossil_datasets import CorpusError, File

if TYPE_CHECKING:
    from distributed import Client, Future, Worker

CONNECT_SECONDS = 10
WAIT_FOR_WORKERS_SECONDS = 300

# A Dask task costs a millisecond or two, so quick pipelines travel together.
_BATCH_JOBS, _BATCH_MS = 16, 200
_BATCHES_PER_THREAD = 3
_ATTEMPTS = 5
_POLL_SECONDS = 1.0
_IDLE_SECONDS = 30
_NAMES_AN_OUTPUT = re.compile(r"(^|_)(DUMP|LOG|OUT|OUTPUT|CAPTURE|TRACE)(_|$)")

_pools: dict[str, Pool] = {}
_pools_lock = threading.Lock()


class _Refusal(NamedTuple):
    address: str
    reason: str


class _Batch(NamedTuple):
    lane: Lane
    jobs: list[Job]
    requests: list[Request[Any]]
    attempt: int = 1


def _compile_batch(run: str, payload: bytes) -> list[Reply[Any]] | _Refusal:
    """On a Dask worker."""
    from distributed import get_worker

    worker = get_worker()
    spec, identity, requests, timeout = pickle.loads(payload)
    inputs = tuple(
        (name, spec.environment[name], digest)
        for name, digest in spec.named_files.items()
        if not _NAMES_AN_OUTPUT.search(name)
    )
    if differing := _other_files(run, inputs):
        return _Refusal(worker.address, f"for {spec.label} it has other files where {differing} points")
    for header in (each for _, content in requests if isinstance(content, File) for each in content.includes):
        # The compiler's include path could lead to this one, and not to our copy.
        if header.path.is_file() and header.path.read_bytes() != header.data:
            return _Refusal(worker.address, f"it has another {header.path}")
    with _pools_lock:
        if run not in _pools:
            _pools[run] = Pool(worker.state.nthreads + SPARE_WORKERS)
            threading.Thread(target=_release_when_abandoned, args=(run, worker), daemon=True).start()
        pool = _pools[run]
        pool.keep_alive()
    try:
        return [pool.call(spec, identity, request, timeout) for request in requests]
    except CompilerDiffers as error:
        return _Refusal(worker.address, f"for {spec.label} it has {error.difference}")
    except UserError as error:
        return _Refusal(worker.address, str(error))


@lru_cache
def _other_files(run: str, inputs: tuple[tuple[str, str, str], ...]) -> str | None:
    """On a Dask worker, once in a run: a variable whose files are not the client's."""
    found = NamedFiles({name: value for name, value, _ in inputs}, time.time_ns()).digests
    return next((name for name, _, digest in inputs if found.get(name) != digest), None)


def _release_when_abandoned(run: str, worker: "Worker") -> None:
    """On a Dask worker. When a client is killed, the scheduler cancels its tasks, but they go on running."""
    while True:
        time.sleep(_POLL_SECONDS)
        own = [task.state for task in worker.state.executing.copy() if str(task.key).startswith(run)]
        with _pools_lock:
            if run not in _pools:
                return
            if set(own) == {"cancelled"} or _pools[run].idle_seconds() > _IDLE_SECONDS:
                _pools.pop(run).close()
                return


def _release(run: str) -> None:
    """On a Dask worker."""
    with _pools_lock:
        pool = _pools.pop(run, None)
    if pool:
        pool.close()


def run_on_cluster(work: Work[Any], address: str) -> None:
    try:
        from distributed import Client
    except ImportError:
        raise UserError("--scheduler needs Dask; install it with `pip install distributed`") from None
    # Its tracebacks say nothing that our messages do not.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise UserError(
            f"cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`, "
            "and give its address as tcp://HOST:PORT"
        ) from None
    with client:
        dispatcher = _Dispatcher(client, work)
        try:
            dispatcher.run()
        except OSError as error:
            raise UserError(f"lost the Dask scheduler at {address} ({error}); run again to resume") from None
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.run(_release, dispatcher.name, on_error="ignore")


class _Dispatcher:
    """Keeps a few batches for each thread of the cluster in flight, so that memory stays flat."""

    def __init__(self, client: "Client", work: Work[Any]) -> None:
        self.name = f"fossil-db-{os.urandom(8).hex()}"
        self._client = client
        self._work = work
        self._flying: dict[Future[Any], tuple[_Batch, set[str] | None]] = {}
        self._again: deque[_Batch] = deque()
        self._refused: dict[str, str] = {}
        self._threads: dict[str, int] = {}
        self._submitted = 0
        self._ended: deque[Future[Any]] = deque()
        self._wake = threading.Event()

    def run(self) -> None:
        surveyed = 0.0
        while self._flying or self._again or any(lane.jobs for lane in self._work.lanes):
            if time.monotonic() - surveyed > _POLL_SECONDS or not self._threads:
                self._survey()
                surveyed = time.monotonic()
            self._fill()
            if self._flying:
                self._wake.wait(_POLL_SECONDS)
            self._wake.clear()
            while self._ended:
                self._collect(self._ended.popleft())

    def _survey(self) -> None:
        """Find the workers that may compile, and wait if there are none."""
        started = time.monotonic()
        announced = False
        while True:
            if self._client.status != "running":
                raise ConnectionError("the connection closed")
            present = self._client.nthreads()
            self._threads = {
                address: count for address, count in present.items() if address not in self._refused
            }
            if self._threads:
                break
            if present:
                raise UserError(
                    "no Dask worker has this machine's compiler. Install the same build, at the same path, "
                    f"on the workers. One was refused: {self._refused[next(iter(present))]}"
                )
            if time.monotonic() - started > WAIT_FOR_WORKERS_SECONDS:
                raise UserError("the Dask cluster has no workers; start some with `dask worker ADDRESS`")
            if not announced:
                note("Waiting for a Dask worker to join.")
                announced = True
            time.sleep(_POLL_SECONDS)
        for future, (batch, allowed) in list(self._flying.items()):
            if allowed is not None and allowed.isdisjoint(self._threads):
                del self._flying[future]
                future.cancel()
                self._again.append(batch)

    def _fill(self) -> None:
        while len(self._flying) < _BATCHES_PER_THREAD * sum(self._threads.values()):
            batch = self._again.popleft() if self._again else self._next_batch()
            if batch is None:
                return
            allowed = set(self._threads) if self._refused else None
            self._submitted += 1
            # As bytes, so that neither Dask nor the scheduler looks inside.
            payload = pickle.dumps((batch.lane.spec, batch.lane.identity, batch.requests, self._work.timeout))
            future = self._client.submit(
                _compile_batch,
                self.name,
                payload,
                key=f"{self.name}-{self._submitted}",
                priority=-self._submitted,
                workers=None if allowed is None else sorted(allowed),
            )
            self._flying[future] = batch, allowed
            future.add_done_callback(self._on_end)

    def _on_end(self, future: "Future[Any]") -> None:
        self._ended.append(future)
        self._wake.set()

    def _next_batch(self) -> _Batch | None:
        while waiting := [lane for lane in self._work.lanes if lane.jobs]:
            lane = max(waiting, key=lambda each: each.jobs[0].estimate_ms)
            batch = _Batch(lane, [], [])
            while (
                lane.jobs
                and len(batch.jobs) < _BATCH_JOBS
                and sum(j.estimate_ms for j in batch.jobs) < _BATCH_MS
            ):
                job = lane.jobs.popleft()
                try:
                    task = self._work.task.for_item(lane.identity.target, job.item)
                    batch.requests.append(Request(task, job.item.load()))
                except CorpusError as error:
                    self._work.deliver(lane, job, Reply(unreadable(error)))
                else:
                    batch.jobs.append(job)
            if batch.jobs:
                return batch
        return None

    def _collect(self, future: "Future[Any]") -> None:
        if future not in self._flying:
            return
        batch, _ = self._flying.pop(future)
        try:
            result = future.result(timeout=CONNECT_SECONDS)
        except Exception as error:  # Whatever befell the worker, or the task on it.
            self._survey()
            if batch.attempt >= _ATTEMPTS:
                raise UserError(
                    f"a task failed {_ATTEMPTS} times on the Dask cluster ({type(error).__name__}: {error}). "
                    "Check that every worker has this version of fossil-db, and look at the workers' logs"
                ) from None
            self._again.append(batch._replace(attempt=batch.attempt + 1))
            return
        finally:
            future.release()
        if isinstance(result, _Refusal):
            if result.address not in self._refused:
                warn(f"refused the Dask worker {result.address}: {result.reason}")
            self._refused[result.address] = result.reason
            self._threads.pop(result.address, None)
            self._again.append(batch)
        else:
            for job, reply in zip(batch.jobs, result, strict=True):
                self._work.deliver(batch.lane, job, reply)
