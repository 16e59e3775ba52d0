"""Notes for the user. They go to standard error, since standard output is the result alone."""

import os
import sys

from fossil_reports.names.words import printable


def note(text: str) -> None:
    """Commit subjects, file names and compilers' words end up here, and none may steer the terminal."""
    print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"warning: {text}")


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
