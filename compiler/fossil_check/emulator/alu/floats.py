"""Exact f16 and f32 arithmetic under a MODE register, carried out in float64.

A product of two f32 is exact in float64. A sum is rounded to odd there, after which rounding to
the narrow format gives what a single rounding of the exact value would.
"""

from collections.abc import Callable

import numpy as np

from fossil_check.emulator.lanes import Array
from fossil_check.emulator.wave import F16_OVERFLOW_CLAMP

NEAREST, UP, DOWN, TOWARD_ZERO = range(4)
FLUSH_ALL = ~0xF0
"""ANDed into MODE by instructions that have no denormals."""
_REMEMBERED = 1024
_BELOW_F32, _TIE = np.array((1 << 29) - 1), np.array(1 << 28)  # in the bits of a float64


class Format:
    def __init__(self, width: int) -> None:
        self.width = width
        self.type, self.unsigned = np.dtype(f"f{width // 8}"), np.dtype(f"u{width // 8}")
        self.fraction_bits = 23 if width == 32 else 10
        self.sign = 1 << width - 1
        self.rounding_shift = 0 if width == 32 else 2
        self.keeps_inputs = 0x10 if width == 32 else 0x40
        self.keeps_outputs = self.keeps_inputs << 1
        # By sign and exponent: the bits that flushing leaves.
        self._survivors = np.full(1 << width - self.fraction_bits, 2 * self.sign - 1, np.uint32)
        self._survivors[[0, len(self._survivors) // 2]] = self.sign
        self._flushed: dict[bytes, Array] = {}
        self._shift = np.array(self.fraction_bits, np.uint32)

    def rounding(self, mode: int) -> int:
        return mode >> self.rounding_shift & 3

    def flush(self, bits: Array) -> Array:
        flushed: Array = bits & self._survivors.take(bits >> self._shift)
        return flushed

    def value(self, bits: Array) -> Array:
        narrow = bits if self.width == 32 else bits.astype(np.uint16)
        return narrow.view(self.type).astype(np.float64)

    def read(self, bits: Array, mode: int) -> Array:
        if mode & self.keeps_inputs:
            return self.value(bits)
        key = bits.tobytes()  # most operands are constants, or were read a moment ago
        if (known := self._flushed.get(key)) is None:
            if len(self._flushed) == _REMEMBERED:
                self._flushed.clear()
            known = self._flushed[key] = self.value(self.flush(bits))
            known.flags.writeable = False
        return known

    def round(self, exact: Array, mode: int) -> Array:
        """The bits of a result, as uint32."""
        nearest = exact.astype(self.type)
        bits = nearest.view(self.unsigned)
        if self.width == 16:
            bits = bits.astype(np.uint32)
        if rounding := mode >> self.rounding_shift & 3:
            # Stepping the bit pattern steps the magnitude, through denormals and infinity alike.
            away = np.signbit(exact) == (rounding == DOWN) if rounding != TOWARD_ZERO else np.False_
            size, wanted = np.abs(nearest), np.abs(exact)
            bits = bits + (away & (size < wanted)) - (~away & (size > wanted))
        if self.width == 16 and mode & F16_OVERFLOW_CLAMP:
            bits = bits - ((bits & 0x7FFF == 0x7C00) & np.isfinite(exact))
        return bits if mode & self.keeps_outputs else self.flush(bits)

    def add(self, mode: int, a: Array, b: Array) -> Array:
        """For operands of this format, whose sum rounded twice to nearest is still right."""
        return self.sum(mode, a, b) if self.rounding(mode) else a + b

    def sum(self, mode: int, a: Array, b: Array) -> Array:
        total = -(-a - b) if self.rounding(mode) == DOWN else a + b  # x - x is -0 when rounding down
        is_usual = self.width == 32 and not mode & (3 | self.keeps_outputs)
        if is_usual and not np.count_nonzero(total.view(np.int64) & _BELOW_F32 == _TIE):
            return total  # rounding twice to nearest is wrong only by way of a tie
        part = total - a
        error = (a - (total - part)) + (b - part)
        inexact = np.abs(error) > 0
        if not np.count_nonzero(inexact):
            return total
        too_large = inexact & (np.signbit(error) != np.signbit(total))
        odd: Array = (total.view(np.int64) - too_large | inexact).view(np.float64)
        return odd

    def mad(self, mode: int, product: Array, addend: Array) -> Array:
        return self.add(mode, self.value(self.round(product, mode)), addend)


F32, F16 = Format(32), Format(16)


def with_rounding(mode: int, rounding: int) -> int:
    return mode & ~0xF | rounding * 0b0101


def legacy_product(a: Array, b: Array) -> Array:
    return np.where((a == 0) | (b == 0), 0.0, a * b)


def minimum(a: Array, b: Array) -> Array:
    """A NaN loses, and -0 is less than +0."""
    return np.where((a < b) | (b != b) | ((a == b) & np.signbit(a)), a, b)


def maximum(a: Array, b: Array) -> Array:
    return np.where((a > b) | (b != b) | ((a == b) & np.signbit(b)), a, b)


def passing_nans(extreme: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, extreme(a, b))


def median(a: Array, b: Array, c: Array) -> Array:
    low = minimum(a, b)
    any_nan = np.isnan(a) | np.isnan(b) | np.isnan(c)
    return np.where(any_nan, minimum(low, c), maximum(low, minimum(maximum(a, b), c)))


def saturate(value: Array) -> Array:
    """NaN and -0 give +0."""
    return np.where(value > 0, np.minimum(value, 1.0), 0.0)


def to_integer(value: Array, low: int, high: int) -> Array:
    return np.where(np.isnan(value), 0.0, np.minimum(np.maximum(value, low), high)).astype(np.int64)
