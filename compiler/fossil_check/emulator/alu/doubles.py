"""f64 arithmetic under a MODE register. Nothing wider is at hand, so each operation rounds by itself."""

import math
from fractions import Fraction

import numpy as np

from fossil_check.emulator.alu.floats import DOWN, F16, NEAREST, UP
from fossil_check.emulator.lanes import Array

_SMALLEST_NORMAL = np.finfo(np.float64).tiny


def _flush(values: Array) -> Array:
    return np.where(np.abs(values) < _SMALLEST_NORMAL, np.copysign(0.0, values), values)


def read(bits: Array, mode: int) -> Array:
    """f64 shares its fields of MODE with f16."""
    values = bits.view(np.float64)
    return values if mode & F16.keeps_inputs else _flush(values)


def to_bits(values: Array, mode: int) -> Array:
    return (values if mode & F16.keeps_outputs else _flush(values)).view(np.int64)


def _rounded(exact: Fraction, rounding: int) -> float:
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    if rounding == NEAREST or nearest == exact:
        return nearest
    upward = rounding == UP or (rounding != DOWN and exact < 0)
    return (
        nearest if (nearest > exact) == upward else math.nextafter(nearest, math.inf if upward else -math.inf)
    )


def _fused(rounding: int, a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    if exact := Fraction(a) * Fraction(b) + Fraction(c):
        return _rounded(exact, rounding)
    return -(-(a * b) - c) if rounding == DOWN else a * b + c  # x - x is -0 when rounding down


def fma(mode: int, a: Array, b: Array, c: Array) -> Array:
    rounding = F16.rounding(mode)
    return np.array(
        [_fused(rounding, *lane) for lane in zip(a.tolist(), b.tolist(), c.tolist(), strict=True)]
    )


def add(mode: int, a: Array, b: Array) -> Array:
    return fma(mode, a, np.ones_like(a), b) if F16.rounding(mode) else a + b


def multiply(mode: int, a: Array, b: Array) -> Array:
    product: Array = a * b
    return fma(mode, a, b, np.copysign(0.0, product)) if F16.rounding(mode) else product
