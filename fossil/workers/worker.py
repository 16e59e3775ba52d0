"""A worker process: loads one compiler, then answers requests until its parent goes away.

It imports no pandas, since it starts again after every crash.
"""

import os
import pickle
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, NamedTuple

from fossil.backends.base import WHOLE_PIPELINE, Compiler, Outcome, Row
from fossil.cache.file_memos import states
from fossil.cache.identity import Identity, digest_files
from fossil.cache.own_code import own_digests
from fossil.errors import UserError
from fossil.system.garbage import collect_seldom
from fossil.system.libraries import is_of_the_system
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
    unread_options: frozenset[str] = frozenset()


def unreadable(error: CorpusError) -> Failure:
    return Failure("unsupported" if isinstance(error, UnsupportedShaderError) else "error", str(error))


def serve(requests: str, replies: str, started_ns: str) -> None:
    """The first two are the numbers of inherited pipes, or the paths of files."""
    collect_seldom()
    source, sink = (int(each) if each.isdigit() else each for each in (requests, replies))
    with open(source, "rb") as reader, open(sink, "wb") as writer:
        for file in (reader, writer):
            os.set_inheritable(file.fileno(), False)

        def send(message: object) -> None:
            writer.write(pickle.dumps(message))
            writer.flush()

        try:
            compiler_class, target, options = pickle.load(reader)
            compiler: Compiler[Any] = resolve_name(compiler_class)(target, options)
            watch = _Watch(compiler, int(started_ns))
        except UserError as error:
            send(error)
            return
        send(watch.identity)
        while reader.peek():
            answers = _answers(compiler, pickle.load(reader))
            send(None if watch.sees_a_change() else answers)


class _Watch:
    """Which compiler this is. A program, a configuration file or a module can be read again at any time."""

    def __init__(self, compiler: Compiler[Any], started_ns: int) -> None:
        self._compiler = compiler
        self._described = found = compiler.describe()
        self._files, self._folders = states(found.files.values()), states(found.folders)
        self._modules, self._own_code = len(sys.modules), own_digests()
        digests = digest_files(found.files, started_ns) | self._own_code
        files = list(dict.fromkeys(path.absolute() for path in found.files.values()))
        own = found.own_files or [path for path in files if not is_of_the_system(path)]
        target = found.target or compiler.target
        self.identity = Identity(found.compiler, found.device, target, digests, files, own)

    def sees_a_change(self) -> bool:
        """Whether the last answer may have come from other files than those of `identity`."""
        if states(self._described.files.values()) != self._files:
            return True
        modules, folders = len(sys.modules), states(self._described.folders)
        try:
            changed = (modules != self._modules and own_digests() != self._own_code) or (
                folders != self._folders and self._compiler.describe().files != self._described.files
            )
        except (UserError, OSError):
            return True
        self._modules, self._folders = modules, folders
        return changed


def _answers(compiler: Compiler[Any], requests: list[Request[Value]]) -> list[Reply[Value]]:
    """All are loaded first: Python runs much slower once a compiler has emptied the processor's caches."""
    contents = [_load(request.content) for request in requests]
    return [_answer(compiler, request.task, each) for request, each in zip(requests, contents, strict=True)]


def _load(content: Item | Pipeline | File) -> Pipeline | File | Failure:
    try:
        return content.load() if isinstance(content, Item) else content
    except Exception as error:
        return _failure(error)


def _answer(compiler: Compiler[Any], task: Task[Value], content: Pipeline | File | Failure) -> Reply[Value]:
    result: Value | Failure
    started, compiler.unread_options = time.perf_counter(), frozenset()
    try:
        result = content if isinstance(content, Failure) else task.perform(compiler, content)
    except Exception as error:
        result = _failure(error)
    milliseconds = (time.perf_counter() - started) * 1000
    warnings = tuple(compiler.warnings)
    compiler.warnings.clear()
    sys.stdout.flush()
    return Reply(result, milliseconds, warnings, compiler.unread_options)


def _failure(error: Exception) -> Failure:
    if isinstance(error, CorpusError):
        return unreadable(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    cause = "out of memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"
    return Failure("crash", f"{cause} ({Path(place.filename).name}:{place.lineno})")
