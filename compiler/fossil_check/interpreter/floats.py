"""Floating-point arithmetic that carries an error bound, from Vulkan's precision rules.

The centre follows real arithmetic. Each rounding adds a whole ULP of the operands' size, twice what
rounding to nearest can lose, so the bound also holds if the compiler fuses, factors or reassociates.

Short sums and products are exact, but only while every way of grouping them is. `(a - b) * c` may become
`a * c - b * c`, so an exact sum hides the error of the terms that cancelled, and shows it again to the
first operation that is not exact.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fossil_check.interpreter.values import (
    EXACT,
    FLUSHED,
    HIDDEN,
    POSITIVE_ZERO,
    SIGNLESS,
    SMALLEST_DOUBLE,
    UNDEFINED,
    Array,
    Value,
    between,
    chosen,
    from_bits,
    some,
)

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "RTE": np.rint,
    "RTZ": np.trunc,
    "RTP": np.ceil,
    "RTN": np.floor,
}
_CANCELLED = 1e-280  # the least error that is hidden, rather than the mark of a signless zero
_VERY_SMALL, _FLUSHED_AND_SCALED = np.array(2.0**-64), 2.0**-94


@dataclass(frozen=True)
class Format:
    bits: int
    precision: int
    lowest_exponent: int  # as frexp gives it for the smallest normal number
    largest: float
    short_bits: int  # sums and products with no more significant bits are exact in any order

    @cached_property
    def ulp(self) -> float:
        return 2.0 ** (1 - self.precision)

    @cached_property
    def tiny(self) -> float:
        return 2.0 ** (self.lowest_exponent - 1)

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        return np.array(self.tiny), np.array(self.largest)

    def on_grid(self, numbers: Array, rounding: str) -> Array:
        """Round as if the exponent had no upper limit."""
        step = np.ldexp(1.0, np.maximum(np.frexp(numbers)[1], self.lowest_exponent) - self.precision)
        rounded: Array = _ROUNDINGS[rounding](numbers / step) * step
        return rounded

    def rounded(self, numbers: Array, rounding: str) -> Array:
        result = self.on_grid(numbers, rounding)
        overflow = np.isfinite(numbers) & (np.abs(result) > self.largest)
        if some(overflow):
            away = np.where(numbers > 0, rounding in ("RTE", "RTP"), rounding in ("RTE", "RTN"))
            result = np.where(overflow, np.copysign(np.where(away, np.inf, self.largest), numbers), result)
        return result

    def short(self, numbers: Array, factors: int = 1) -> Array:
        """Where the product of that many such numbers is short."""
        low_bits: Array = numbers.view(np.int64) & (1 << 53 - self.short_bits // factors) - 1
        return np.logical_not(low_bits)

    def flushable(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Widen a range to zero where one of its ends is a denormal."""
        low = np.where((low > 0) & (low < self.tiny), 0.0, low)
        return low, np.where((high < 0) & (high > -self.tiny), 0.0, high)


HALF = Format(16, 11, -13, 65504.0, short_bits=8)
SINGLE = Format(32, 24, -125, float(np.finfo(np.float32).max), short_bits=20)
DOUBLE = Format(64, 53, int(np.frexp(SMALLEST_DOUBLE)[1]), 2.0**140, short_bits=26)
"""With less than its true range: a value outside it is not decided."""
FORMATS = {16: HALF, 32: SINGLE, 64: DOUBLE}


def shown(error: Array) -> Array:
    """With any hidden error at its true size."""
    if not some(error):
        return error
    hidden = error < EXACT
    return np.where(hidden, error * (1 / HIDDEN), error) if some(hidden) else error


def _hidden(value: Value) -> Array:
    return np.where(value.error < EXACT, value.error, 0.0)


def _is_zero(value: Value) -> Array:
    zero: Array = np.logical_not(value.centre) & (value.error <= _CANCELLED)
    return zero


def _is_multiple(numbers: Array, place: Array) -> Array:
    whole: Array = np.rint(numbers / place) * place == numbers
    return whole


def relaxed(value: Value) -> Value:
    """A value that may or may not have been narrowed to f16. Doing this twice changes nothing."""
    low, high = value.bounds()
    low, high = HALF.flushable(HALF.on_grid(low, "RTN"), HALF.on_grid(high, "RTP"))
    result = between(low, high, value)
    error = np.where(result.centre == 0, result.error + SIGNLESS, result.error)
    error = np.maximum(error, _hidden(value))
    return Value(result.centre, np.where(np.maximum(-low, high) <= HALF.largest, error, UNDEFINED))


@dataclass(frozen=True)
class Arithmetic:
    """The operations of one width under one shader's float controls."""

    format: Format
    rounding: str | None = None
    denormals: str | None = None  # "preserve" or "flush"
    signed_zeros: bool = False
    infinities: bool = False
    precise: bool = False
    nans: bool = False

    @cached_property
    def has_specials(self) -> bool:
        return self.signed_zeros or self.infinities or self.nans

    def decoded(self, bits: Value) -> Value:
        return from_bits(bits, self.format.bits, self.denormals == "preserve", self.nans)

    @cached_property
    def loose(self) -> "Arithmetic":
        """For the parts of an instruction whose order of evaluation is open even under NoContraction."""
        return replace(self, precise=False, signed_zeros=False, infinities=False, nans=False)

    @cached_property
    def unit(self) -> float:
        """The centre of a double is itself rounded, which doubles the unit as rounding toward zero does."""
        return self.format.ulp * (1 + (self.rounding == "RTZ")) * (1 + (self.format is DOUBLE))

    @cached_property
    def rough_unit(self) -> float:
        """Of division and roots, which need be no better for doubles than for singles."""
        return max(self.unit, SINGLE.ulp)

    @cached_property
    def _largest_error(self) -> Array:
        return np.array(self.format.largest * self.unit)

    def finish(self, centre: Array, error: Array, size: Array | None = None) -> Value:
        """Allow for underflow, the sign of zero and overflow. `size` is the centre's, if it is at hand."""
        size, (tiny, largest) = np.abs(centre) if size is None else size, self.format.limits
        most, small = size + error, size - error < tiny
        if some(small):
            underflow = self.format.tiny * self.unit if self.denormals == "preserve" else tiny
            error = np.where(small, error + np.where(most < EXACT, SIGNLESS, underflow), error)
            if self.denormals == "flush":
                centre, error = self._flushed(centre, error, most)
        fits = most <= largest
        return Value(centre, error if some(fits) == fits.size else np.where(fits, error, UNDEFINED))

    def regroupable(self, centre: Array, error: Array, size: Array | None = None) -> Value:
        """The error tells how large the terms that cancelled were. Regrouped, they must not overflow.

        Nor can a very small single be trusted, since regrouped it may be flushed and then scaled up.
        """
        size = np.abs(centre) if size is None else size
        if self.format is SINGLE and self.denormals != "preserve" and some(low := size < _VERY_SMALL):
            error = error + _FLUSHED_AND_SCALED * (low & (size + error >= SINGLE.tiny))
        if some(overflows := error > self._largest_error):
            error = np.where(overflows, UNDEFINED, error)
        return self.finish(centre, error, size)

    def moved(self, value: Value) -> Value:
        """The result of an operation that does not round, and that may be given an infinity."""
        centre, error = value.centre, value.error
        size = np.abs(centre)
        small = size - error < self.format.tiny
        if some(small):
            if self.denormals != "preserve":
                flushed = between(*self.format.flushable(*value.bounds()), value)
                centre, error = flushed.centre, flushed.error
            error = np.where(small, self._touched(error) + _hidden(value) + SIGNLESS, value.error)
            if self.denormals == "flush":
                centre, error = self._flushed(centre, error, size + value.error)
        return Value(centre, error)

    def _flushed(self, centre: Array, error: Array, most: Array) -> tuple[Array, Array]:
        vanishes = (most < self.format.tiny) & (most >= EXACT)
        marked = np.ldexp(FLUSHED, np.frexp(most)[1])
        return np.where(vanishes, 0.0, centre), np.where(vanishes, marked, error)

    def flushed(self, value: Value) -> Value:
        if self.denormals != "flush":
            return value
        return Value(*self._flushed(value.centre, value.error, np.abs(value.centre) + value.error))

    def settled(self, value: Value) -> Value:
        """Where arithmetic ends, as at a store: without the marks that only further arithmetic needs."""
        error = value.error
        if self.has_specials:
            is_marked = (value.centre == 0) & (np.frexp(error)[0] == POSITIVE_ZERO)
            error = np.where(is_marked | (error < SIGNLESS), 0.0, error)
        if self.denormals == "flush":
            is_marked = (value.centre == 0) & (error < self.format.tiny) & (np.frexp(error)[0] == FLUSHED)
            error = np.where(is_marked, SIGNLESS, error)
        return value if error is value.error else Value(value.centre, error)

    def handed_on(self, value: Value) -> Value:
        """A store need not keep a denormal or the sign of a zero: `a < b ? a : b` may be a minimum."""
        value = self.settled(value)
        error = self._touched(value.error)
        return Value(
            value.centre, error if self.signed_zeros else np.maximum(error, SIGNLESS * (value.centre == 0))
        )

    def _touched(self, error: Array) -> Array:
        """An error that `to_bits` will not take for the mark of an untouched denormal."""
        return np.where(error < self.format.tiny, error * (1 + 1e-9), error)

    def sign_changed(self, centre: Array, source: Value) -> Value:
        result = self.moved(Value(centre, source.error))
        if not self.signed_zeros:
            return result
        is_kept = (source.error == 0) | (np.isnan(centre) & (source.error < UNDEFINED))
        return chosen(is_kept, Value(centre, source.error), result)

    def _correctly_rounded(self, real: Array, bounded: Value, *operands: Value) -> Value:
        """The one right answer where the operands are exact."""
        if self.format is DOUBLE and self.rounding == "RTZ":
            return bounded
        source_error = sum(operand.error for operand in operands)
        centre = self.format.rounded(real, self.rounding or "RTE")
        size = np.abs(centre)
        denormal = (np.abs(real) < self.format.tiny) & (real != 0)
        overflows = self.infinities and self.format is not DOUBLE
        settled = (source_error < EXACT) & ((size == size) if overflows else (size < np.inf))
        if self.denormals == "flush":
            settled &= ~denormal | (size < self.format.tiny)
            centre = np.where(denormal, 0.0, centre)
        elif self.denormals is None:
            settled &= ~denormal
        signless = (centre == 0) & (denormal | (source_error > 0) | (not self.signed_zeros))
        return chosen(settled, Value(centre, signless * SIGNLESS), bounded)

    def _last_place(self, size: Array, hidden: Array) -> Array:
        """Multiples of this, whose magnitudes add up to `size`, have a short sum in any order.

        It is NaN where the terms that cancelled earlier are too small to be such multiples.
        """
        cancelled = hidden / self.unit
        place = np.ldexp(1.0, np.frexp(size + cancelled)[1] - self.format.short_bits)
        return np.where((hidden > _CANCELLED / HIDDEN) & (cancelled < 16 * place), np.nan, place)

    def add(self, a: Value, b: Value) -> Value:
        centre, size = a.centre + b.centre, np.abs(a.centre) + np.abs(b.centre)
        error = shown(a.error) + shown(b.error)
        bound = error + (size + error) * self.unit
        settled = a.error + b.error < EXACT
        if some(settled):
            place = self._last_place(size, error)
            settled &= _is_multiple(a.centre, place) & _is_multiple(b.centre, place)
        if some(settled):
            bound = np.where(settled, (error + 2 * self.unit * (size - np.abs(centre))) * HIDDEN, bound)
        result = self.regroupable(centre, bound)
        if not self.precise:
            return result
        if self.format is DOUBLE:
            return self._correctly_rounded(centre, result, a, b)
        # The float64 sum can itself round; nudge it to the side that the true sum is on.
        part = centre - a.centre
        lost = (a.centre - (centre - part)) + (b.centre - part)
        real = np.where(np.abs(lost) > 0, np.nextafter(centre, np.copysign(np.inf, lost)), centre)
        return self._correctly_rounded(real, result, a, b)

    def subtract(self, a: Value, b: Value) -> Value:
        return self.add(a, Value(-b.centre, b.error))

    def multiply(self, a: Value, b: Value) -> Value:
        centre, b_error = a.centre * b.centre, shown(b.error)
        a_error = b_error if a is b else shown(a.error)
        error, size = np.abs(a.centre) * b_error + (np.abs(b.centre) + b_error) * a_error, np.abs(centre)
        bound = error + (size + error) * self.unit
        settled = np.maximum(a.error, b.error) < EXACT
        if some(settled) or some(centre) < centre.size:
            bound = np.where(self._short_product(centre, a, b, settled), error * HIDDEN, bound)
        result = self.regroupable(centre, bound, size)
        return self._correctly_rounded(centre, result, a, b) if self.precise else result

    def _short_product(self, centre: Array, a: Value, b: Value, settled: Array) -> Array:
        short = self.format.short
        exact: Array = settled & short(centre)
        if self.format is DOUBLE:  # `centre` may be short only because it was rounded
            exact &= short(a.centre) & short(b.centre)
        errors = a.error + b.error
        cancelled = exact & (errors > _CANCELLED)
        if some(cancelled):
            exact &= ~cancelled | (short(a.centre, 2) & short(b.centre, 2))
        if some(exact) == exact.size:
            return exact
        if some(centre) < centre.size:
            exact |= (_is_zero(a) | _is_zero(b)) & (errors < UNDEFINED)
        return exact

    def total(self, terms: Value, count: Array | int | None = None) -> Value:
        """The sum along the first axis, in any order. `count` leaves out zeros that only pad it."""
        count = len(terms) if count is None else count
        centre, size, error = map(np.add.reduce, (terms.centre, np.abs(terms.centre), shown(terms.error)))
        bound = error + (size + error) * ((count - (count > 0)) * self.unit)
        settled = np.maximum.reduce(terms.error) < EXACT
        if some(settled):
            settled &= np.logical_and.reduce(_is_multiple(terms.centre, self._last_place(size, error)))
        if some(settled):
            bound = np.where(settled, (error + count * self.unit * (size - np.abs(centre))) * HIDDEN, bound)
        return self.regroupable(centre, bound)

    def dot(self, a: Value, b: Value) -> Value:
        return self.total(self.loose.multiply(a, b).shaped(len(a), 1))

    def divide(self, a: Value, b: Value) -> Value:
        """2.5 ULP, and one more because it may be a product with a rounded reciprocal."""
        centre, size = a.centre / b.centre, np.abs(b.centre)
        least = size - b.error
        error = (shown(a.error) + np.abs(centre) * b.error) / least
        bound = error + (np.abs(centre) + error) * (3.5 * self.rough_unit)
        if some(settled := a.error < EXACT):
            by_power_of_two = (b.error < EXACT) & (np.frexp(size)[0] == 0.5) & self.format.short(centre)
            bound = np.where(settled & by_power_of_two | _is_zero(a), error * HIDDEN, bound)
        usable = (least >= self.format.tiny) & (size + b.error <= 1 / self.format.tiny)
        return self.finish(centre, np.where(usable, bound, UNDEFINED))

    def approximate(self, value: Value, ulps: Array | float, absolute: Array | float = 0.0) -> Value:
        size = np.abs(value.centre)
        error = value.error + (size + value.error) * (ulps * self.rough_unit) + absolute
        return self.finish(value.centre, error, size)

    def minimum(self, a: Value, b: Value) -> Value:
        (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
        return self.moved(between(np.minimum(a_low, b_low), np.minimum(a_high, b_high), a, b))

    def maximum(self, a: Value, b: Value) -> Value:
        (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
        return self.moved(between(np.maximum(a_low, b_low), np.maximum(a_high, b_high), a, b))

    def whole(self, function: Callable[[Array], Array], value: Value) -> Value:
        """A rising step function, such as floor."""
        low, high = value.bounds()
        return self.moved(between(function(low), function(high), value))

    def convert(self, value: Value, rounding: str | None = None) -> Value:
        """Round to this format. Without a rounding mode, Vulkan allows nearest even or toward zero."""
        rounding = rounding or self.rounding
        ends = np.array(value.bounds())
        ends = np.array(
            [self.format.rounded(ends, mode) for mode in ([rounding] if rounding else ["RTE", "RTZ"])]
        )
        low, high = ends[:, 0].min(0), ends[:, 1].max(0)
        if self.denormals != "preserve":
            low, high = self.format.flushable(low, high)
        result = between(low, high, value)
        error = self._touched(result.error) + SIGNLESS * (result.centre == 0)
        result = Value(result.centre, error).unless(np.isinf(result.centre) & (not self.infinities))
        if not self.signed_zeros:
            return result
        return chosen((value.error == 0) & (value.centre == 0), value, result)
