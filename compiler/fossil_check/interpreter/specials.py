"""NaNs, infinities and the signs of zeros, under the float controls that preserve them.

An operation on untouched values, or a precise one, gives what IEEE 754 says. Any other may be regrouped with
those around it: `a + b - a` may become `b`, even if `a` is a NaN. So its result is marked COMPUTED, and in a
chain of such operations a NaN or an infinity is only known to survive ordinary numbers.
"""

from collections.abc import Callable

import numpy as np

from fossil_check.interpreter.floats import Arithmetic
from fossil_check.interpreter.values import (
    COMPUTED,
    GENERATED,
    POSITIVE_ZERO,
    UNDEFINED,
    Array,
    Value,
    chosen,
)


def is_nan(value: Value) -> Array:
    """Where it surely is one."""
    found: Array = np.isnan(value.centre) & (value.error < UNDEFINED)
    return found


def _is_moderate(math: Arithmetic, value: Value, as_factor: bool) -> Array:
    """No regrouping of a few such numbers overflows, or underflows to 0."""
    size, limit = np.abs(value.centre), math.format.largest**0.25
    moderate: Array = size + value.error < limit
    return moderate & (size - value.error > 1 / limit) if as_factor else moderate


def _survives(math: Arithmetic, special: Value, other: Value, as_factor: bool) -> Array:
    passes = ~np.isfinite(special.centre) & (special.error <= COMPUTED) & _is_moderate(math, other, as_factor)
    # Infinity times `a + b` may be distributed, and then be a NaN.
    survives: Array = passes & (np.isnan(special.centre) | (other.error == 0) | (not as_factor))
    return survives


def _unless_it_cancels(math: Arithmetic, a: Value, b: Value, ieee: Array) -> Value:
    """`x - x` may become 0, as in Mesa 26, and `x / x` may become 1."""
    same = (np.abs(a.centre) == np.abs(b.centre)) | (np.isnan(a.centre) & np.isnan(b.centre))
    return b if math.precise else b.unless(same & np.isnan(ieee))


def _refined(
    math: Arithmetic, bounded: Value, ieee: Array, a: Value, b: Value, survives: Array, is_zero: Array
) -> Value:
    """`bounded`, with the results that `ieee` decides. An overflow is not among them."""
    alone = np.maximum(a.error, b.error) <= COMPUTED * math.precise
    has_nan, has_infinity = (test(a.centre) | test(b.centre) for test in (np.isnan, np.isinf))
    by_zero = (b.centre == 0) & math.signed_zeros
    decided = np.isnan(ieee) & math.nans | np.isinf(ieee) & (has_infinity | by_zero) & math.infinities
    decided = decided & (alone | survives) | is_zero & alone & math.signed_zeros
    if math.precise:
        return chosen(decided, Value(ieee, np.zeros(ieee.shape)), bounded)
    mark = np.where(np.isnan(ieee) & ~has_nan, GENERATED, COMPUTED)
    cancels = is_zero & (a.centre != 0) & (a.centre == -b.centre)
    mark = np.where(cancels, np.ldexp(POSITIVE_ZERO, np.frexp(bounded.error)[1]), mark)
    return chosen(decided, Value(ieee, mark), Value(bounded.centre, np.maximum(bounded.error, COMPUTED)))


def _where_preserved(
    bounded: Callable[[Arithmetic, Value, Value], Value],
) -> Callable[[Callable[..., Value]], Callable[[Arithmetic, Value, Value], Value]]:
    def wrap(refine: Callable[..., Value]) -> Callable[[Arithmetic, Value, Value], Value]:
        def run(math: Arithmetic, a: Value, b: Value) -> Value:
            result = bounded(math, a, b)
            return refine(math, result, a, b) if math.has_specials else result

        return run

    return wrap


@_where_preserved(Arithmetic.add)
def add(math: Arithmetic, bounded: Value, a: Value, b: Value) -> Value:
    ieee = a.centre + b.centre
    survives = _survives(math, a, b, as_factor=False) | _survives(math, b, a, as_factor=False)
    return _refined(math, bounded, ieee, a, _unless_it_cancels(math, a, b, ieee), survives, ieee == 0)


def subtract(math: Arithmetic, a: Value, b: Value) -> Value:
    return add(math, a, Value(-b.centre, b.error))


@_where_preserved(Arithmetic.multiply)
def multiply(math: Arithmetic, bounded: Value, a: Value, b: Value) -> Value:
    ieee = a.centre * b.centre
    survives = _survives(math, a, b, as_factor=True) | _survives(math, b, a, as_factor=True)
    return _refined(math, bounded, ieee, a, b, survives, (ieee == 0) & ((a.centre == 0) | (b.centre == 0)))


@_where_preserved(Arithmetic.divide)
def divide(math: Arithmetic, bounded: Value, a: Value, b: Value) -> Value:
    """Vulkan promises nothing for a divisor whose reciprocal is not a normal number."""
    ieee, size, tiny = a.centre / b.centre, np.abs(b.centre), math.format.tiny
    b = _unless_it_cancels(math, a, b, ieee)
    b = b.unless((size > 0) & (size < tiny) | (size > 1 / tiny) & (size < np.inf))
    survives = _survives(math, a, b, as_factor=True) | _survives(math, b, a, as_factor=True) & np.isnan(size)
    return _refined(math, bounded, ieee, a, b, survives, (ieee == 0) & ((a.centre == 0) | np.isinf(size)))


def sum_of_products(math: Arithmetic, a: Value, b: Value) -> Value:
    """Along the first axis. It is special if one product is, and the others are ordinary."""
    bounded = math.total(math.loose.multiply(a, b))
    if not math.has_specials:
        return bounded
    terms = multiply(math, a, b)
    special = ~np.isfinite(terms.centre) & (terms.error <= COMPUTED)
    ordinary = _is_moderate(math, terms, as_factor=False)
    decided = (special.sum(0) == 1) & (special | ordinary).all(0)
    result = chosen(decided, Value(terms.centre.sum(0), np.zeros(decided.shape)), bounded)
    return Value(result.centre, np.maximum(result.error, COMPUTED))


def preferring_numbers(extreme: Callable[[Arithmetic, Value, Value], Value]) -> Callable[..., Value]:
    """NMin from FMin, and NMax from FMax."""

    def run(math: Arithmetic, a: Value, b: Value) -> Value:
        if not math.nans:
            return extreme(math, a, b)
        result = extreme(math, chosen(is_nan(a), b, a), chosen(is_nan(b), a, b))
        return chosen(is_nan(a) & is_nan(b), a, result)

    return run
