"""Values over lanes, each with what is known about it."""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

UNDEFINED = math.inf
EITHER = 1.0
"""The error of a boolean that the bounds do not decide."""
SIGNLESS = 1e-300
"""The error of a zero that may have either sign."""
COMPUTED, GENERATED = 1e-305, 2e-305
"""The errors of an exact value that arithmetic has given, and of a NaN that it has made. See specials.py."""
FLUSHED, POSITIVE_ZERO = 1 - 2.0**-31, 1 - 2.0**-30
"""Two kinds of result are 0 if they are stored, but keep an error for the arithmetic that may be fused with
them. Its significand marks them: as a flushed denormal, or as the +0 of terms that cancel."""
EXACT = np.array(1e-200)
"""An error below this leaves only the sign of a zero open."""
HIDDEN = 1e-250
"""An exact sum whose terms cancelled has, times this, the error that it would have if it were regrouped."""
SMALLEST_DOUBLE = 2.0**-200
"""Smaller doubles are treated as denormals, which keeps their errors apart from the marks above."""


# On arrays this small, numpy's time goes into starting each call. So the limits that most operations
# compare with are arrays already, and `some` stands for `any`, without the dispatch to other array types.
some: Callable[[Any], int] = inspect.unwrap(np.count_nonzero)


class Undecidable(Exception):
    """These inputs lead to behaviour that cannot be predicted at all."""


class OutOfSteps(Undecidable):
    """The execution was cut off. Two that took the same path have the same `place`."""

    def __init__(self, place: tuple[int, int]) -> None:
        super().__init__("the shader runs for too long")
        self.place = place


class Scalar(NamedTuple):
    kind: str  # float, int, bool, word, or handle for an image or a sampler
    bits: int
    signed: bool = False
    pointer: int = 0  # of a device address, the id of its type

    @property
    def wide(self) -> bool:
        """A 64-bit integer takes two rows, the low half first."""
        return self.bits == 64 and self.kind == "int"

    @property
    def row_bits(self) -> int:
        return 32 if self.wide else self.bits

    def __str__(self) -> str:
        return ("f" if self.kind == "float" else "i" if self.signed else "u") + str(self.bits)


F16 = Scalar("float", 16)
F32 = Scalar("float", 32)
F64 = Scalar("float", 64)
U32 = Scalar("int", 32)
WORD = Scalar("word", 32)
"""Half of a double that enters or leaves a stage: an integer that is within `error` of `centre`."""

FLOAT_TYPES: dict[int, Any] = {16: np.float16, 32: np.float32, 64: np.float64}
UNSIGNED_TYPES: dict[int, Any] = {8: np.uint8, 16: np.uint16, 32: np.uint32, 64: np.uint64}


class Value:
    """Any value, flattened to float64 arrays of [scalar, lane]. Never changed in place.

    A float is within `error` of `centre`. An integer is held unsigned and has no error, or else is the
    bits of a float that has this error. An infinite error means undefined. So is a NaN, unless the float
    controls preserve it.
    """

    __slots__ = ("centre", "error")

    def __init__(self, centre: Array, error: Array) -> None:
        self.centre = centre
        self.error = error

    def __len__(self) -> int:
        return len(self.centre)

    def __getitem__(self, rows: Any) -> "Value":
        if isinstance(rows, int):
            rows = slice(rows, rows + 1)
        return Value(self.centre[rows], self.error[rows])

    def shaped(self, *rows: int) -> "Value":
        shape = (*rows, self.centre.shape[-1])
        return Value(self.centre.reshape(shape), self.error.reshape(shape))

    def copy(self) -> "Value":
        return Value(self.centre.copy(), self.error.copy())

    def bounds(self) -> tuple[Array, Array]:
        error = np.where(self.error < EXACT, 0.0, self.error)
        return self.centre - error, self.centre + error

    def unsigned(self) -> Array:
        return self.centre.astype(np.int64)

    def signed(self, bits: int) -> Array:
        sign = 1 << bits - 1
        return (self.centre.astype(np.int64) ^ sign) - sign

    def like(self, number: float) -> "Value":
        zeros = np.zeros(self.centre.shape)
        return Value(zeros + number, zeros)

    def unless(self, undefined: Any) -> "Value":
        return Value(self.centre, np.where(undefined, UNDEFINED, self.error))


class Wide(Value):
    """64-bit integers as the operands of arithmetic: one row each, of Python's integers."""

    __slots__ = ()

    def unsigned(self) -> Array:
        return self.centre

    def signed(self, bits: int) -> Array:
        sign = 1 << bits - 1
        return (self.centre ^ sign) - sign


def whole_numbers(value: Value, scalar: Scalar) -> Value:
    """A row for each scalar, whatever its width."""
    if not scalar.wide:
        return value
    halves = value.unsigned().astype(object)
    return Wide(halves[::2] | halves[1::2] << 32, np.maximum(value.error[::2], value.error[1::2]))


def _halves(numbers: Array) -> Array:
    return np.stack([numbers, numbers >> 32], 1).reshape(-1, *numbers.shape[1:])


def exact(numbers: Array) -> Value:
    return Value(numbers.astype(np.float64), np.zeros(numbers.shape))


def undefined(rows: int, lanes: int) -> Value:
    return Value(np.zeros((rows, lanes)), np.full((rows, lanes), UNDEFINED))


def joined(parts: list[Value]) -> Value:
    return Value(
        np.concatenate([part.centre for part in parts]), np.concatenate([part.error for part in parts])
    )


def chosen(condition: Array, yes: Value, no: Value) -> Value:
    return Value(np.where(condition, yes.centre, no.centre), np.where(condition, yes.error, no.error))


def integer(numbers: Array, bits: int, *sources: Value, invalid: Any = False) -> Value:
    """The low bits of the numbers; undefined where a source is not exact."""
    for source in sources:
        if some(source.error):
            invalid = invalid | (source.error > 0)
    if bits == 64:
        return integer(_halves(numbers), 32, invalid=np.broadcast_to(invalid, numbers.shape).repeat(2, 0))
    centre = (numbers & (1 << bits) - 1).astype(np.float64)
    if invalid is False:
        return Value(centre, np.zeros(centre.shape))
    return Value(centre, np.where(invalid, UNDEFINED, np.zeros(centre.shape)))


def between(low: Array, high: Array, *sources: Value) -> Value:
    """A float in this range; undefined where a source is."""
    centre = (low + high) / 2  # between two doubles it rounds, and then one end is further away
    error = np.where(low == high, 0.0, np.maximum(high - centre, centre - low))
    known = error < UNDEFINED
    for source in sources:
        known &= source.error < UNDEFINED
    return Value(centre, np.where(known, error, UNDEFINED))


def unmarked(value: Value) -> Value:
    """A little wider where its error would pass for a mark, of a zero or of an untouched denormal."""
    error = value.error
    significand = np.frexp(error)[0]
    is_marked = (significand == FLUSHED) | (significand == POSITIVE_ZERO)
    is_marked |= (error == np.abs(value.centre)) & (error < 2.0**-14)
    return Value(value.centre, np.where(is_marked, error * (1 + 1e-8), error))


def either(first: Value, second: Value) -> Value:
    """One of two floats."""
    low = np.minimum(first.centre - first.error, second.centre - second.error)
    high = np.maximum(first.centre + first.error, second.centre + second.error)
    hull = unmarked(between(low, high, first, second))
    return Value(hull.centre, np.maximum(hull.error, SIGNLESS * (hull.centre == 0)))


def either_of_rows(first: Value, second: Value, floats: Array, booleans: Array) -> Value:
    """One of two values of any type. `floats` and `booleans` say which rows are of those kinds."""
    hull = either(first, second)
    open_ = np.where(booleans & (hull.error < UNDEFINED), EITHER, UNDEFINED)
    return chosen(floats, hull, Value(first.centre, np.where(hull.error < EXACT, 0.0, open_)))


def float_of_bits(bits: Array, width: int) -> Array:
    numbers: Array = bits.astype(UNSIGNED_TYPES[width]).view(FLOAT_TYPES[width]).astype(np.float64)
    return numbers


def snapped(value: Value, width: int) -> Value:
    """Exact where its range holds only one float of this width."""
    nearest, (low, high) = value.centre.astype(FLOAT_TYPES[width]), value.bounds()
    below, above = (np.nextafter(nearest, nearest.dtype.type(end)) for end in (-np.inf, np.inf))
    return chosen((below < low) & (high < above) & (nearest != 0), exact(nearest), value)


def to_bits(value: Value, width: int) -> Value:
    """The integer that holds a float's bits."""
    if width == 64:
        error = np.where((value.error < EXACT) & (value.centre != 0), 0.0, value.error)
        bits = integer(np.ascontiguousarray(value.centre).view(np.int64), 64)
        return Value(bits.centre, error.repeat(2, 0))
    nearest = value.centre.astype(FLOAT_TYPES[width])
    moved = np.where(nearest == value.centre, 0.0, np.abs(nearest - value.centre))
    # A denormal that no arithmetic has touched is marked by an error of exactly its own size.
    untouched = (value.error == np.abs(value.centre)) & (
        value.error < np.finfo(nearest.dtype).smallest_normal
    )
    error = np.where((untouched & (moved == 0)) | ((value.error < EXACT) & (nearest != 0)), 0.0, value.error)
    error = np.where(error + moved < UNDEFINED, error + moved, UNDEFINED)
    if some(nan := np.isnan(nearest)):  # any NaN will do, so the bits are not known as an integer
        error = np.where(nan & (value.error < UNDEFINED), SIGNLESS, error)
    return Value(nearest.view(UNSIGNED_TYPES[width]).astype(np.float64), error)


def from_bits(value: Value, width: int, keeps_denormals: bool = False, keeps_nans: bool = False) -> Value:
    """The float that an integer holds the bits of."""
    if width == 64:
        return _double_of(value)
    centre = float_of_bits(value.centre, width)
    size, error = np.abs(centre), value.error
    if not keeps_denormals:
        error = np.where(size < np.finfo(FLOAT_TYPES[width]).smallest_normal, error + size, error)
    of_nan = np.where(error < EXACT, 0.0, UNDEFINED) if keeps_nans else UNDEFINED
    return Value(centre, np.where(size == size, error, of_nan))


def _double_of(halves: Value) -> Value:
    numbers = halves.unsigned()
    centre = np.ascontiguousarray(numbers[::2] | numbers[1::2] << 32).view(np.float64)
    error = halves.error[::2] + SMALLEST_DOUBLE * ((centre != 0) & (np.abs(centre) < SMALLEST_DOUBLE))
    return Value(centre, error).unless(np.isnan(centre) | (halves.error[::2] != halves.error[1::2]))


def words_of(double: Value) -> Value:
    """The low and the high WORD of one double. A word is undefined if its range would wrap around."""
    centre, error = double.centre, np.where(double.error < EXACT, 0.0, double.error)
    first, last = (to_bits(exact(end), 64).centre for end in (centre - error, centre + error))
    middle = np.rint((first + last) / 2)
    spread = np.maximum(np.abs(first - middle), np.abs(last - middle))
    is_wide = ~(error <= np.abs(centre) / 8)
    wraps, signless = first[1:] != last[1:], (centre == 0) & (double.error > 0)
    return Value(middle, spread).unless(np.concatenate([is_wide | wraps, is_wide | signless]))


def double_of_words(words: Value) -> Value:
    if not some(words.error):
        return _double_of(words)
    spread = np.where(words.error < UNDEFINED, words.error, 0)
    first, last = (exact(np.clip(words.centre + side * spread, 0, 2.0**32 - 1)) for side in (-1, 1))
    return either(_double_of(first), _double_of(last)).unless((words.error == UNDEFINED).any(0))
