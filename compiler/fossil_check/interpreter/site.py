"""What an operation is told of its instruction."""

from collections.abc import Callable
from typing import NamedTuple

from fossil_check.interpreter.datatypes import Type
from fossil_check.interpreter.floats import Arithmetic
from fossil_check.interpreter.values import Value


class Site(NamedTuple):
    type: Type
    sources: tuple[Type, ...]
    literals: tuple[int, ...]
    math: Arithmetic  # of the result if it is a float, or else of the first float operand
    rounding: str | None

    @property
    def bits(self) -> int:
        return self.type.scalar.bits

    @property
    def source_bits(self) -> int:
        return self.sources[0].scalar.bits


Operation = Callable[..., Value]
