"""What a vector ALU opcode computes.

Float operands arrive as float64 and integers as int64, extended as their type says. Rounding,
wrapping, saturation and modifiers are applied by the caller.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fossil_check.emulator.lanes import Array

Compute = Callable[..., Array]


class Operation(NamedTuple):
    """Types are f, u or i and a width. `b` is an unsigned one that takes float modifiers."""

    result: str
    sources: tuple[str, ...]
    compute: Compute
    needs_mode: bool = False  # MODE is the first argument
    mode_mask: int = -1  # the bits of MODE that it obeys; the others count as 0
    moves: tuple[int, ...] = ()  # sources whose bits are only moved or combined one by one
    carries: bool = False  # a bit of the result depends on no higher bit of a source
    sums: bool = False  # clamp saturates it, as it does those that carry


def op(
    signature: str,
    compute: Compute,
    needs_mode: bool = False,
    mode_mask: int = -1,
    moves: tuple[int, ...] = (),
    carries: bool = False,
    sums: bool = False,
) -> Operation:
    result, *sources = signature.split()
    return Operation(result, tuple(sources), compute, needs_mode, mode_mask, moves, carries, sums)


def same(a: Array) -> Array:
    return a


def exponent_of(a: Array) -> Array:
    return np.where(np.isfinite(a), np.frexp(a)[1], 0).astype(np.int64)


def pair(low: Array, high: Array) -> Array:
    return low & 0xFFFF | high << 16
