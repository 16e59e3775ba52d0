"""What a compiler prints: reading it back, and finding the line that says what went wrong."""

import ctypes
import mmap
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager

Text = bytes | mmap.mmap

KEPT_CHARACTERS = 2000
_CAUSE_CHARACTERS = 500
_FEW_LINES = 8
_LINE_BUFFERED = 1
# Some of these only print, and compile on.
_VALIDATORS = re.compile(
    rb"^(?:ACO ERROR:\s+(?:In file .*\s+)?.*"
    rb"|NIR validation failed.*"
    rb"|(?:MESA: error: )?SPIR-V parsing FAILED:\s+.*"
    rb"|ASSERT: .*validation failed.*\n.*"
    rb"|validation fail\b.*"
    rb"|LLVM triggered Diagnostic Handler: .*"
    rb"|\*\*\* Bad machine code: .*)",
    re.MULTILINE,
)
_FAULTS = re.compile(
    rb"^(?:.*Assertion [`'].*' failed"
    rb"|.*panicked at .*\n.*"
    rb"|LLVM ERROR: .*"
    rb"|Invalid (?:AGX )?IR.*"
    rb"|==\d+==ERROR: .*"
    rb"|terminate called .*(?:\n +what.*)?"
    rb"|(?:free|malloc|realloc|munmap_chunk)\(\): .*|double free .*|\*\*\* .* \*\*\*: terminated"
    rb"|MESA[\w-]*: error: .*"
    rb"|Crashed in .*"
    rb"|[\w.]*(?:Error|Exception): .*)",
    re.MULTILINE,
)
# What drm-shims and drivers say whenever a device is made.
_ROUTINE = re.compile(
    rb"^(?:Unknown (?:DRM_IOCTL|drm_)|DRM_SHIM: unhandled"
    rb"|WARNING: .* not a conformant|ATTENTION: default value of option).*\n?",
    re.MULTILINE,
)


@contextmanager
def contents(descriptor: int) -> Iterator[Text]:
    """A log, which may be too large to read. A terminal or a pipe is empty."""
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode) or not status.st_size:
        yield b""
        return
    with (
        open(f"/proc/self/fd/{descriptor}", "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        yield text


class Transcript:
    """What this process prints from now on. A worker's two streams go to one file."""

    def __init__(self) -> None:
        self._start = self._end()

    def read(self) -> tuple[str, str | None]:
        """The start of it, and the first complaint of a validator anywhere in it."""
        if self._end() <= self._start:
            return "", None
        with contents(2) as text:
            complaint = _VALIDATORS.search(text, self._start)
            kept = text[self._start : self._start + KEPT_CHARACTERS]
            return kept.decode(errors="replace").strip(), _one_line(complaint[0]) if complaint else None

    def text(self) -> str:
        if self._end() <= self._start:
            return ""
        with contents(2) as text:
            return text[self._start :].decode(errors="replace")

    def cause(self) -> str:
        self._end()
        with contents(2) as text:
            return cause_of_failure(text, self._start)

    def _end(self) -> int:
        _C_LIBRARY.fflush(None)
        return os.fstat(2).st_size


_C_LIBRARY = ctypes.CDLL(None)


def buffer_by_line() -> None:
    """For C's standard error, to which a disassembler would otherwise write each word by itself."""
    _C_LIBRARY.setvbuf(ctypes.c_void_p.in_dll(_C_LIBRARY, "stderr"), None, _LINE_BUFFERED, 0)


def without_routine(text: str) -> str:
    return _ROUTINE.sub(b"", text.encode()).decode()


def cause_of_failure(text: Text, start: int = 0) -> str:
    """The line that says why a compiler gave up. The last line of a long dump says nothing."""
    if match := _VALIDATORS.search(text, start) or _FAULTS.search(text, start):
        return _one_line(match[0])
    if len(text) - start > KEPT_CHARACTERS:
        return ""
    lines = _ROUTINE.sub(b"", text[start:]).strip().splitlines()
    return _one_line(lines[-1]) if 0 < len(lines) <= _FEW_LINES else ""


def _one_line(text: bytes) -> str:
    return " ".join(text.decode(errors="replace").split())[:_CAUSE_CHARACTERS]
