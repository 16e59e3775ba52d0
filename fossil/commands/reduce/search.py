"""The search for the smallest content that keeps the fault."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from fossil.commands.reduce.subjects import Part
from fossil.commands.reduce.trial import Content, Trial
from fossil.messages import note
from fossil_datasets import CorpusError

_REPORT_SECONDS = 5


class _OutOfTime(Exception):
    pass


@dataclass
class Search:
    """`best` always has the fault and is saved, so that the search can be killed at any moment."""

    trial: Trial
    parts: list[Part]
    best: Content
    symptom: str
    save: Callable[[Content], None]
    steps: int = 0
    _verdicts: dict[tuple[int, int], bool] = field(default_factory=dict)
    _deadline: float = 0
    _reported: float = 0

    def sizes(self) -> list[int]:
        return [part.size(part.read(self.best)) for part in self.parts]

    def run(self, seconds: float) -> bool:
        """Whether it came to an end in time. Shrinking one stage may free another to shrink."""
        self._reported = time.monotonic()
        self._deadline = self._reported + seconds
        with suppress(_OutOfTime):
            sizes = None
            while sizes != (sizes := self.sizes()):
                for part in self.parts:
                    part.reduce(partial(self._code, part), partial(self._test, part))
            return True
        return False

    def _code(self, part: Part) -> bytes:
        return part.read(self.best)

    def _test(self, part: Part, code: bytes) -> bool:
        if (now := time.monotonic()) > self._deadline:
            raise _OutOfTime
        if now > self._reported + _REPORT_SECONDS:
            self._reported = now
            note(
                f"{sum(self.sizes())} {part.unit} after {self.steps} steps, {self._deadline - now:.0f} s left"
            )
        # The reducers offer many candidates twice.
        key = hash(code), hash(tuple(self._code(other) for other in self.parts if other is not part))
        if key not in self._verdicts:
            self._verdicts[key] = self._try(part, code)
        return self._verdicts[key]

    def _try(self, part: Part, code: bytes) -> bool:
        self.steps += 1
        try:
            candidate = part.put(self.best, code)
        except CorpusError:
            return False
        if (symptom := self.trial.symptom(candidate)) is None or not part.is_valid(code):
            return False
        if part.size(code) <= part.size(self._code(part)):
            self.best, self.symptom = candidate, symptom
            self.save(candidate)
        return True
