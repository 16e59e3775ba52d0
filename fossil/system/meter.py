"""What the compiler itself costs, apart from our own work around it."""

import ctypes
import os
import platform
import re
import resource
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

INSTRUCTIONS = (0, 1)
"""The type and number of an event, as in perf_event_open(2)."""
_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319}
_INHERIT, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR, _CLOSE_ON_EXEC = 1 << 1, 1 << 5, 1 << 6, 1 << 3
_ATTRIBUTES = struct.Struct("IIQ24xQ16x")


class Cost(NamedTuple):
    seconds: float
    instructions: int
    """0 where the kernel does not count them."""


_costs: list[Cost] | None = None


@contextmanager
def compiling() -> Iterator[None]:
    """Back ends put this around the call that compiles."""
    if _costs is None:
        yield
        return
    start = _so_far()
    try:
        yield
    finally:
        end = _so_far()
        _costs.append(Cost(end.seconds - start.seconds, end.instructions - start.instructions))


@contextmanager
def metering() -> Iterator[list[Cost]]:
    global _costs
    _costs = []
    try:
        yield _costs
    finally:
        _costs = None


def _so_far() -> Cost:
    """With all threads, and the programs that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(time.process_time() + children.ru_utime + children.ru_stime, count_of(INSTRUCTIONS))


def count_of(event: tuple[int, int]) -> int:
    """Since the first call, in this thread and whatever it starts afterwards."""
    counter = _counter(event)
    return struct.unpack("Q", os.read(counter, 8))[0] if counter >= 0 else 0


@cache
def _counter(event: tuple[int, int]) -> int:
    if (number := _PERF_EVENT_OPEN.get(platform.machine())) is None:
        return -1
    flags = _INHERIT | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
    attributes = ctypes.create_string_buffer(_ATTRIBUTES.pack(event[0], _ATTRIBUTES.size, event[1], flags))
    arguments = map(ctypes.c_long, (0, -1, -1, _CLOSE_ON_EXEC))
    return int(ctypes.CDLL(None).syscall(ctypes.c_long(number), attributes, *arguments))


def peak_bytes() -> int:
    """Of this process or of a program that it ran. Its own `ru_maxrss` would include its parent's."""
    own = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text(errors="replace"))
    return 1024 * max(*map(int, own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
