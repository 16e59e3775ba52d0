"""Worker processes on this machine.

The pool libraries give all their workers one environment, or lose every task when one worker dies.
Here each worker has the environment of its configuration from its first instruction, as LD_PRELOAD needs.
"""

import os
import pickle
import re
import resource
import select
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fossil.cache.identity import Identity, digest_of, is_harmless
from fossil.errors import UserError
from fossil.system.children import Child, scratch_folder
from fossil.system.output import cause_of_failure, contents
from fossil.system.processes import describe_exit
from fossil.system.stopwatch import wait_within
from fossil.workers.tasks import Value
from fossil.workers.worker import Failure, Reply, Request
from fossil_reports.names.apis import Api

START_TIMEOUT = 120
# Beyond one for each core, so that a core can often change sides without starting a process.
SPARE_WORKERS = 4
# What an isolated worker takes from the machine that it runs on.
OF_THE_MACHINE = ("HOME", "USER", "LOGNAME", "TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "FOSSIL_DB_CACHE")
_EXIT_SECONDS = 10
_RELOADS = 3
_FILES_PER_WORKER = 3
# Without `site` the interpreter starts in half the time; the parent passes its own module path instead.
# That path holds this Python's standard library, which another version cannot load.
_BOOTSTRAP = """import sys
if sys.version_info[:2] != ({0}, {1}):
    sys.exit("FOSSIL_DB_PYTHON must be Python {0}.{1}, as our own is, and not " + sys.version.split()[0])
sys.path[:] = sys.argv[4:]
from fossil.workers.worker import serve
serve(*sys.argv[1:4])""".format(*sys.version_info)


@dataclass(frozen=True)
class WorkerSpec:
    """All that is needed to start a worker, here or on another machine."""

    label: str
    compiler: str
    target: str
    options: Mapping[str, str]
    environment: Mapping[str, str]
    """Every variable that can matter. The harmless ones come from the machine that runs the worker."""
    start_advice: str
    places: Mapping[str, str] = field(default_factory=dict)
    """As `Backend.places`."""
    api: Api = Api.VULKAN
    named_files: Mapping[str, str] = field(default_factory=dict)
    """The digest of what each variable names."""
    is_isolated: bool = False
    """Whether it gets only a few of the harmless variables: a cluster's must not reach the compiler."""
    owner: bytes = field(default_factory=lambda: os.urandom(16))
    """Two sides never share a worker, even when their configurations are equal."""

    @property
    def python(self) -> str:
        """A driver from another distribution may need an interpreter that runs on its C library."""
        return self.environment.get("FOSSIL_DB_PYTHON") or sys.executable

    @property
    def greeting(self) -> object:
        """A worker's first message, from which it loads the compiler."""
        return self.compiler, self.target, dict(self.options)

    def command(self, requests: int | Path, replies: int | Path) -> list[str]:
        return [
            self.python,
            "-S",
            "-c",
            _BOOTSTRAP,
            *map(str, (requests, replies, time.time_ns())),
            *sys.path,
        ]

    def whole_environment(self) -> dict[str, str]:
        takes = OF_THE_MACHINE.__contains__ if self.is_isolated else is_harmless
        return {**{name: value for name, value in os.environ.items() if takes(name)}, **self.environment}

    def cache_key(self, identity: Identity) -> str:
        return digest_of(self.compiler, self.key_parts(identity))

    def key_parts(self, identity: Identity) -> dict[str, object]:
        """Under names for people. A variable's value may be secret, so none of them is for storing."""
        variables = {
            name: value if os.environ.get(name) == value else self._placeless(value)
            for name, value in self.environment.items()
        }
        return {
            "the target": (self.target, identity.target),
            "the compiler's version": identity.compiler,
            "the device": identity.device,
            **{f"the option {name}=": self._placeless(value) for name, value in self.options.items()},
            **{f"the variable {name}": value for name, value in variables.items()},
            **{f"the files that {name} names": digest for name, digest in self.named_files.items() if digest},
            **{f"the content of {self._placeless(label)}": each for label, each in identity.digests.items()},
        }

    def _placeless(self, text: str) -> str:
        for path in sorted(self.places, key=len, reverse=True):
            text = re.sub(f"{re.escape(path)}(?![^/:'\\s])", f"<{self.places[path]}>", text)
        return text


class CompilerDiffers(UserError):
    """A worker loaded another compiler than the one that the run began with."""

    def __init__(self, label: str, difference: str) -> None:
        super().__init__(label, difference)
        self.label = label
        self.difference = difference

    def __str__(self) -> str:
        return f"the compiler of {self.label} changed during the run ({self.difference}); run again"


class _Died(Exception):
    pass


class Worker:
    """One process. It serves one configuration and target for life: drivers read their environment once."""

    def __init__(self, spec: WorkerSpec) -> None:
        self.spec = spec
        self.alive = True
        self._identity: Identity | None = None
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        (requests, to_worker), (from_worker, replies) = os.pipe(), os.pipe()
        self._writer = open(to_worker, "wb")  # noqa: SIM115
        self._reader = open(from_worker, "rb")  # noqa: SIM115
        self._cleanup = ExitStack()
        # A compiler that is killed cannot remove its temporary files.
        temporary = self._cleanup.enter_context(scratch_folder())
        inherited = (requests, replies)
        try:
            self._process = Child(
                spec.command(requests, replies),
                env={**spec.whole_environment(), "TMPDIR": str(temporary), **spec.environment},
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=inherited,
            )
        finally:
            for descriptor in inherited:
                os.close(descriptor)
        with suppress(OSError):
            resource.prlimit(self._process.pid, resource.RLIMIT_CORE, (0, 0))
            # When memory runs out, the kernel should take a worker and not the run.
            Path(f"/proc/{self._process.pid}/oom_score_adj").write_text("1000")
        self._send(spec.greeting)

    def identity(self) -> Identity:
        """Waits for the compiler to load."""
        if self._identity is None:
            try:
                hello = self._receive(START_TIMEOUT)
            except TimeoutError:
                hello = f"the compiler did not load within {START_TIMEOUT} s"
            except _Died as death:
                hello = f"the compiler did not load: {death}. {self.spec.start_advice}"
            if not isinstance(hello, Identity):
                said = self._last_message() if isinstance(hello, UserError) else ""
                self.kill()
                raise UserError(f"{self.spec.label}: {hello}" + (f"\nIt printed: {said}" if said else ""))
            self._identity = hello
        return self._identity

    def call(self, requests: list[Request[Value]], timeout: float) -> list[Reply[Value]] | None:
        """None if the compiler's files have changed since it was loaded."""
        self._log.truncate(0)
        self._log.seek(0)  # The worker shares the offset, and would leave NULs before its text.
        started = time.perf_counter()
        self._send(requests)
        try:
            replies: list[Reply[Value]] | None = self._receive(timeout)
        except TimeoutError:
            self.kill()
            return [Reply(Failure("timeout", f"not finished after {timeout:g} s"), timeout * 1000)]
        except _Died as death:
            return [Reply(Failure("crash", str(death)), (time.perf_counter() - started) * 1000)]
        return replies

    def kill(self) -> None:
        """Safe from any thread: whoever waits for the worker sees it die."""
        if self.alive:
            self.alive = False
            self._process.end()

    def close(self) -> None:
        self.alive = False
        self._process.close()
        self._cleanup.close()
        for file in (self._writer, self._reader, self._log):
            with suppress(BrokenPipeError):
                file.close()

    def _send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # The next read reports the death.
            self._writer.write(pickle.dumps(message))
            self._writer.flush()

    def _receive(self, timeout: float) -> Any:
        poll = select.poll()
        poll.register(self._reader, select.POLLIN)
        if not wait_within(timeout, self._process.pid, lambda seconds: poll.poll(seconds * 1000)):
            raise TimeoutError
        try:
            return pickle.load(self._reader)
        except (EOFError, pickle.UnpicklingError):
            raise _Died(self._cause_of_death()) from None

    def _cause_of_death(self) -> str:
        # Its pipes close a moment before it ends, and our own signal would hide the cause.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self.kill()
        cause = describe_exit(self._process.wait())
        return f"{cause}: {said}" if (said := self._last_message()) else cause

    def _last_message(self) -> str:
        with contents(self._log.fileno()) as text:
            return cause_of_failure(text)


class Pool:
    """Lends workers to threads, and keeps idle ones for the next request while there is room."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < (wanted := 2 * _FILES_PER_WORKER * capacity):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard))
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._closed = False
        self._last_used = time.monotonic()

    def idle_seconds(self) -> float:
        return 0 if self._busy else time.monotonic() - self._last_used

    def keep_alive(self) -> None:
        self._last_used = time.monotonic()

    def has_idle(self, spec: WorkerSpec) -> bool:
        return any(worker.spec.owner == spec.owner for worker in list(self._idle))

    def identify(self, spec: WorkerSpec) -> Identity:
        worker = self._take(spec)
        try:
            return worker.identity()
        finally:
            self._give_back(worker)

    def warm(self, spec: WorkerSpec) -> None:
        """Start a worker without waiting for it."""
        with self._lock:
            self._idle.append(Worker(spec))

    def call(
        self, spec: WorkerSpec, expected: Identity, request: Request[Value], timeout: float
    ) -> Reply[Value]:
        return self.call_together(spec, expected, [request], timeout)[0]

    def call_together(
        self, spec: WorkerSpec, expected: Identity, requests: list[Request[Value]], timeout: float
    ) -> list[Reply[Value]]:
        """A reply for each request, or a single one for a crash or timeout, whichever request caused it.

        A file that was only touched costs a new worker. One with other content ends the run.
        """
        for _ in range(_RELOADS):
            worker = self._take(spec)
            try:
                found = worker.identity()
                if found == expected and (replies := worker.call(requests, timeout)):
                    return replies
                worker.kill()
            finally:
                self._give_back(worker)
            if found != expected:
                raise CompilerDiffers(spec.label, expected.difference(found) or f"the target {found.target}")
            self.close_idle(spec)
        raise CompilerDiffers(spec.label, "its files keep being written")

    def close_idle(self, spec: WorkerSpec) -> None:
        with self._lock:
            outdated = [worker for worker in self._idle if worker.spec.owner == spec.owner]
            self._idle = [worker for worker in self._idle if worker not in outdated]
        for worker in outdated:
            worker.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
            for worker in (*self._busy, *idle):
                worker.kill()
        for worker in idle:
            worker.close()

    def _take(self, spec: WorkerSpec) -> Worker:
        with self._lock:
            if self._closed:
                raise UserError("the run was stopped")
            matching = [worker for worker in self._idle if worker.spec.owner == spec.owner]
            if matching:
                worker = matching[-1]
                self._idle.remove(worker)
            else:
                worker = Worker(spec)
            self._busy.add(worker)
        return worker

    def _give_back(self, worker: Worker) -> None:
        with self._lock:
            self._busy.remove(worker)
            self._last_used = time.monotonic()
            if worker.alive:
                self._idle.append(worker)
                if len(self._idle) + len(self._busy) <= self.capacity:
                    return
                worker = self._idle.pop(0)
        worker.close()
