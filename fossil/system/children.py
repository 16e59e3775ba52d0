"""Child processes and scratch folders that do not outlive this process, however it ends."""

import json
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fossil.system import reaper


class _Reaper:
    """Its process runs for as long as it has a duty."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._duties = 0
        self._process: subprocess.Popen[bytes] | None = None

    def remember(self, duty: object) -> None:
        with self._lock:
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-I", "-S", reaper.__file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            self._duties += 1
            self._tell("+", duty)

    def forget(self, duty: object) -> None:
        with self._lock:
            self._tell("-", duty)
            self._duties -= 1
            if self._process and not self._duties:
                process, self._process = self._process, None
                with process:
                    process.kill()

    def _tell(self, sign: str, duty: object) -> None:
        assert self._process and self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{sign}{json.dumps(duty)}\n".encode())


_REAPER = _Reaper()


class Child(subprocess.Popen[bytes]):
    """`close`, or the end of a `with`, ends it and all that it has started."""

    def __init__(self, command: Sequence[str], grace: float = 0, **options: Any) -> None:
        self._grace, self._is_closed, self.pid = grace, False, 0
        _REAPER.remember(None)  # It is slow to start, and the child would be in nobody's care meanwhile.
        try:
            super().__init__(command, **{"start_new_session": True, **options})
            _REAPER.remember([grace, self.pid])
        except KeyboardInterrupt:
            if self.pid:
                self.end()
            raise
        finally:
            _REAPER.forget(None)

    def end(self) -> None:
        """Safe from any thread."""
        if not self._is_closed:
            reaper.end_family(self.pid, self._grace)

    def close(self) -> None:
        if not self._is_closed:
            self.end()
            self._is_closed = True
            _REAPER.forget([self._grace, self.pid])
            super().__exit__(None, None, None)

    def __exit__(self, *exception: object) -> None:
        self.close()


def output_of(command: Sequence[str], stdin: bytes) -> bytes | None:
    """None if the command fails."""
    with Child(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        output, _ = child.communicate(stdin)
    return None if child.returncode else output


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fossil-db-") as folder:
        _REAPER.remember(folder)
        try:
            yield Path(folder)
        finally:
            _REAPER.forget(folder)


def interrupt_on_termination() -> list[int]:
    """SIGTERM and SIGHUP then do what Ctrl-C does. The list gets those that arrive."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        # A closing terminal and `timeout` both send two, and the second must not cut the cleaning short.
        if len(received) == 1:
            raise KeyboardInterrupt

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # Not under nohup.
            signal.signal(number, interrupt)
    return received
