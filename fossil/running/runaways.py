"""A compiler with an endless loop would run every pipeline to its timeout."""

import shlex
from collections.abc import Callable

from fossil.config.configuration import Configuration, pinned
from fossil.config.fossil_toml import load_settings
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil_datasets import Item
from fossil_datasets.corpus import BUNDLED

TimeBefore = Callable[[str, Item], float | None]
"""The milliseconds in which BEFORE compiled an item for a target, if it has."""

_MOST_TIMEOUTS = 3
_SLOWDOWN = 20


class Runaway(UserError):
    def __init__(self, message: str, items: list[Item]) -> None:
        super().__init__(message)
        self.pipelines = {(item.source, item.name) for item in items}


class RunawayWatch:
    """Over AFTER's timeouts."""

    def __init__(self, after: Configuration, options: RunOptions, time_before: TimeBefore) -> None:
        self._after, self._options, self._time_before = after, options, time_before
        self._undecided: list[tuple[str, Item]] = []
        self._once_quick: list[tuple[str, Item]] = []

    def timed_out(self, target: str, item: Item) -> None:
        self._undecided.append((target, item))

    def check(self) -> None:
        """BEFORE may come to a pipeline only after AFTER has."""
        for late in self._undecided[-_MOST_TIMEOUTS * 4 :]:
            if (milliseconds := self._time_before(*late)) is not None:
                self._undecided.remove(late)
                self._once_quick += [late] * (milliseconds * _SLOWDOWN <= self._options.timeout * 1000)
        if len(self._once_quick) >= _MOST_TIMEOUTS:
            raise Runaway(self._message(), [item for _, item in self._once_quick])

    def _message(self) -> str:
        target, item = self._once_quick[0]
        paths = self._options.corpus or load_settings().corpus or [BUNDLED]
        where = [word for path in paths for word in ("--corpus", str(path))]
        where += ["--target", target] if target else []
        config = pinned(self._after.text, self._after.commit)
        command = shlex.join(
            ["fossil-db", "debug", item.label, "--config", config, *where, "--under", "gdb --args"]
        )
        return (
            f"stopped, since {self._after.text!r} may loop for ever: {len(self._once_quick)} pipelines that "
            f"compiled quickly before took over {self._options.timeout:g} s. "
            f"To see where, interrupt this:\n  {command}"
        )
