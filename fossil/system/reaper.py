"""Ending a child with all that it has started.

As a program, it cleans up after a process that was killed and so could not. It reads a line for each thing
to remember (`+`) or to forget (`-`), and acts when the pipe closes. It imports nothing of ours.
"""

import json
import os
import signal
import sys
import time
from contextlib import suppress

_STEP_SECONDS = 0.01


def end_family(leader: int, grace: float = 0) -> None:
    """With `grace`, they first get that long to obey SIGTERM: make and ninja delete half-written files."""
    members = _family(leader, {leader})
    if grace:
        _send(members, signal.SIGTERM)
        deadline = time.monotonic() + grace
        while members and time.monotonic() < deadline:
            time.sleep(_STEP_SECONDS)
            members = _family(leader, members)
    killed: set[int] = set()
    while fresh := members - killed:  # One may have forked meanwhile.
        _send(fresh, signal.SIGKILL)
        killed |= fresh
        members = _family(leader, set())


def _family(leader: int, known: set[int]) -> set[int]:
    """The leader's session and all descendants. A process group would miss what `timeout` or ninja starts."""
    pending = list(known)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            if os.getsid(pid) == leader:
                pending.append(pid)
    living = set()
    while pending:
        pid = pending.pop()
        with suppress(OSError):  # It has just ended.
            threads = os.listdir(f"/proc/{pid}/task")
            is_zombie = _read(f"/proc/{pid}/stat").rpartition(b") ")[2].startswith(b"Z")
            if pid not in living and (len(threads) > 1 or not is_zombie):
                living.add(pid)
                for thread in threads:
                    pending += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
    return living


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _send(members: set[int], number: int) -> None:
    for pid in members:
        with suppress(OSError):
            os.kill(pid, number)


def _main() -> None:
    duties: set[str] = set()
    for line in sys.stdin:
        (duties.add if line[0] == "+" else duties.discard)(line[1:])
    left = [json.loads(duty) for duty in duties]
    for grace, leader in sorted(duty for duty in left if isinstance(duty, list)):
        end_family(leader, grace)
    for folder in (duty for duty in left if isinstance(duty, str)):
        import shutil

        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _main()
