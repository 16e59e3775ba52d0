"""A worker process: loads one compiler, then answers requests until its parent goes away.

It imports no pandas, since it starts again after every crash.
"""

import os
import pickle
import resource
import signal
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, NamedTuple

from fossil.backends.base import WHOLE_PIPELINE, Compiler, Outcome, Row
from fossil.cache.identity import Identity, digest_files, own_digest
from fossil.errors import UserError
from fossil.workers.tasks import Task, Value
from fossil_datasets import CorpusError, File, Item, Pipeline, UnsupportedShaderError


class Request(NamedTuple, Generic[Value]):
    task: Task[Value]
    content: Item | Pipeline | File


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a task has no value: a crash, a timeout or an item that cannot be read. It is never cached."""

    outcome: Outcome
    message: str

    @property
    def row(self) -> Row:
        return Row(WHOLE_PIPELINE, outcome=self.outcome, message=self.message)


class Reply(NamedTuple, Generic[Value]):
    result: Value | Failure
    milliseconds: float = 0.0
    warnings: tuple[str, ...] = ()


def unreadable(error: CorpusError) -> Failure:
    return Failure("unsupported" if isinstance(error, UnsupportedShaderError) else "error", str(error))


def serve(requests: int, replies: int, lifeline: int, started_ns: int) -> None:
    for descriptor in (requests, replies, lifeline):
        os.set_inheritable(descriptor, False)
    threading.Thread(target=_die_with_parent, args=(lifeline,), daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        # When memory runs out, the kernel should take a worker and not the run.
        Path("/proc/self/oom_score_adj").write_text("1000")
    with open(requests, "rb") as reader, open(replies, "wb") as writer:

        def send(message: object) -> None:
            writer.write(pickle.dumps(message))
            writer.flush()

        try:
            compiler, identity = _start(started_ns, *pickle.load(reader))
        except UserError as error:
            send(error)
            return
        send(identity)
        while reader.peek():
            send(_answer(compiler, pickle.load(reader)))


def _die_with_parent(lifeline: int) -> None:
    """The pipe closes however the parent ends. The process group holds a compiler's children too."""
    os.read(lifeline, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def _start(
    started_ns: int, compiler_class: str, target: str, options: Mapping[str, str]
) -> tuple[Compiler[Any], Identity]:
    compiler: Compiler[Any] = resolve_name(compiler_class)(target, options)
    found = compiler.describe()
    digests = digest_files(found.files, started_ns) | {"fossil-db": own_digest()}
    return compiler, Identity(found.compiler, found.device, found.target or target, digests)


def _answer(compiler: Compiler[Any], request: Request[Value]) -> Reply[Value]:
    result: Value | Failure
    started = time.perf_counter()
    try:
        content = request.content.load() if isinstance(request.content, Item) else request.content
        started = time.perf_counter()
        result = request.task.perform(compiler, content)
    except CorpusError as error:
        result = unreadable(error)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = "out of memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"
        result = Failure("crash", f"{cause} ({Path(place.filename).name}:{place.lineno})")
    milliseconds = (time.perf_counter() - started) * 1000
    warnings = tuple(compiler.warnings)
    compiler.warnings.clear()
    sys.stdout.flush()
    return Reply(result, milliseconds, warnings)
