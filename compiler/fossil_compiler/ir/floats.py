"""Bit patterns of 16-, 32- and 64-bit floats, with every rounding mode."""

import math
import struct
from fractions import Fraction

_FLOATS = {16: struct.Struct("<e"), 32: struct.Struct("<f"), 64: struct.Struct("<d")}
_INTEGERS = {16: struct.Struct("<H"), 32: struct.Struct("<I"), 64: struct.Struct("<Q")}
INFINITY = {16: 0x7C00, 32: 0x7F800000, 64: 0x7FF << 52}


def decode(pattern: int, bits: int) -> float:
    value: float = _FLOATS[bits].unpack(_INTEGERS[bits].pack(pattern))[0]
    return value


def encode(value: float | Fraction, bits: int, rounding: str = "rtne") -> int:
    """Round once. `rounding` is rtne, rtz, rtpi (up) or rtni (down)."""
    sign = 1 << bits - 1
    try:
        pattern: int = _INTEGERS[bits].unpack(_FLOATS[bits].pack(float(value)))[0]
    except OverflowError:
        pattern = INFINITY[bits] | (sign if value < 0 else 0)
    if isinstance(value, float) and (rounding == "rtne" or not math.isfinite(value)):
        return pattern
    if decode(pattern, bits) == value or (bits, rounding) == (64, "rtne"):
        return pattern
    size = abs(Fraction(value))
    inner = pattern - 1 if abs(decode(pattern, bits)) > size else pattern
    if rounding != "rtne":
        return inner + (rounding == ("rtni" if value < 0 else "rtpi"))
    # Going through a double may have rounded onto a tie, so decide from the exact value.
    low, high = abs(decode(inner, bits)), abs(decode(inner + 1, bits))
    if math.isinf(high):
        high = 2 * low - abs(decode(inner - 1, bits))
    middle = (low + high) / 2
    return inner + (size > middle or (size == middle and inner & 1 == 1))


def flushed(pattern: int, bits: int) -> int:
    return pattern if pattern & INFINITY[bits] else pattern & 1 << bits - 1
