"""Timing a process without the time that it waits for a core, so that a busy machine times nothing out."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

_STEPS = 20
_SHORTEST_STEP, _LONGEST_STEP = 0.05, 2.0
# In /proc/PID/stat, counted from the field after the name. The times include those of ended children.
_STATE, _SESSION, _CPU_TIMES = 0, 3, slice(11, 15)


def wait_within(limit: float, session: int, wait: Callable[[float], object]) -> bool:
    """Whether `wait(seconds)` succeeds before the processes of a session have run or slept for `limit`."""
    step = min(max(limit / _STEPS, _SHORTEST_STEP), _LONGEST_STEP)
    # Most jobs end within the first step, and pay for no look at /proc.
    if wait(step):
        return True
    spent, (cpu, _), now = 0.0, _usage(session), time.monotonic()
    while spent < limit:
        if wait(step):
            return True
        earlier_cpu, earlier = cpu, now
        (cpu, wants_a_core), now = _usage(session), time.monotonic()
        # Not more than was asked for: this process may have been stopped meanwhile.
        elapsed = min(now - earlier, 2 * step)
        spent += min(max(cpu - earlier_cpu, 0), elapsed) if wants_a_core else elapsed
    return bool(wait(0))


def _usage(session: int) -> tuple[float, bool]:
    """The CPU seconds so far, and whether some thread is running or ready to."""
    ticks, wants_a_core = 0, False
    for process, fields in _statuses(Path("/proc")):
        if int(fields[_SESSION]) == session:
            ticks += sum(map(int, fields[_CPU_TIMES]))
            wants_a_core |= any(thread[_STATE] == b"R" for _, thread in _statuses(process / "task"))
    return ticks / os.sysconf("SC_CLK_TCK"), wants_a_core


def _statuses(folder: Path) -> Iterator[tuple[Path, list[bytes]]]:
    with suppress(OSError):
        for name in filter(str.isdigit, os.listdir(folder)):
            with suppress(OSError):  # It has just ended.
                if fields := (folder / name / "stat").read_bytes().rpartition(b")")[2].split():
                    yield folder / name, fields
