"""A record of an execution, from which inputs can be worked out that give an operand another value."""

from collections import Counter
from typing import Any

from fossil_check.interpreter.values import Array
from fossil_spirv.reader import Instruction

_VISITS = 6

Event = tuple[Instruction, Any, Array]
"""An instruction, its Value or Pointer if it has one, and the lanes that ran it."""


class Tape:
    """Only the first few visits to each block are kept, so that a loop cannot fill the memory."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._visits: Counter[int] = Counter()

    def records(self, block: int) -> bool:
        self._visits[block] += 1
        return self._visits[block] <= _VISITS

    def copy(self, result: int, source: int, value: Any, lanes: Array) -> None:
        """A phi or a parameter gets its value."""
        if self.records(result):
            self.events.append((Instruction("CopyObject", 0, result, (source,), 0), value, lanes))
