"""How far a build has come, from the counts that ninja and CMake's Makefiles print."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_COUNT = re.compile(rb"^\[(?:(\d+)/(\d+)| *(\d+)%)\]", re.MULTILINE)
_LINES_IN_A_LOG = 10


@contextmanager
def build_progress(note: Callable[[str], None]) -> Iterator[Callable[[bytes], None]]:
    """Gives the function to call with the end of the build's output. A terminal gets one line, renewed."""
    is_terminal, shown = sys.stderr.isatty(), None

    def show(output: bytes) -> None:
        nonlocal shown
        if not (counts := _COUNT.findall(output)):
            return
        done, steps, percent = counts[-1]
        text = f"  {percent.decode()}% built" if percent else f"  [{done.decode()}/{steps.decode()}] built"
        part = int(percent or done) * _LINES_IN_A_LOG // max(int(steps or 100), 1)
        if is_terminal:
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
        elif part != shown:
            note(text)
        shown = part

    try:
        yield show
    finally:
        if is_terminal and shown is not None:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
