"""Notes for the user. They go to standard error, since standard output is the result alone."""

import sys


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"warning: {text}")
