"""Keeping Python's garbage collector off objects that are many and not garbage."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS_PER_COLLECTION = 100_000


def collect_seldom() -> None:
    """For our own processes. By default a fifth of start-up goes into walking the imported modules."""
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


@contextmanager
def collection_paused(*, keep_for_good: bool = False) -> Iterator[None]:
    """The collector would walk a growing index or IR again and again, and find nothing.

    With `keep_for_good` it never looks at what exists by the end, which suits imported modules.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if keep_for_good:
            gc.freeze()
        if was_enabled:
            gc.enable()
