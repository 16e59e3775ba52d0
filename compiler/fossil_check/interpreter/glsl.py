"""The GLSL.std.450 instructions, each with the precision that Vulkan gives it or the formula it inherits."""

from collections.abc import Callable
from functools import cache, reduce
from itertools import combinations, permutations

import numpy as np

from fossil_check.interpreter.floats import HALF, SINGLE, Arithmetic
from fossil_check.interpreter.integers import on_integers, packed, unpacked
from fossil_check.interpreter.operations import bitcast, less, select
from fossil_check.interpreter.site import Operation, Site
from fossil_check.interpreter.specials import preferring_numbers
from fossil_check.interpreter.values import (
    EXACT,
    Array,
    Value,
    between,
    chosen,
    exact,
    from_bits,
    integer,
    joined,
    some,
    to_bits,
)

Formula = Callable[..., Value]


def _image(function: Callable[[Array], Array], x: Value) -> Value:
    """The range of a monotonic function. Outside its domain it gives NaN, and so undefined."""
    first, second = (function(end) for end in x.bounds())
    return between(np.minimum(first, second), np.maximum(first, second), x)


def _constant(math: Arithmetic, x: Value, number: float) -> Value:
    return math.approximate(x.like(number), 1)


def _absolute(math: Arithmetic, x: Value) -> Value:
    low, high = x.bounds()
    straddles = (low < 0) & (high > 0)
    folded = math.moved(between(np.zeros_like(low), np.maximum(-low, high), x))
    return chosen(straddles, folded, math.sign_changed(np.abs(x.centre), x))


def _round(math: Arithmetic, x: Value) -> Value:
    """A half may go either way."""
    low, high = x.bounds()
    return math.moved(between(np.ceil(low - 0.5), np.floor(high + 0.5), x))


def _fract(math: Arithmetic, x: Value) -> Value:
    floor = math.whole(np.floor, x)
    size = x.like(0.5)
    inside = math.approximate(Value(x.centre - floor.centre, x.error), 1)
    inside = chosen((x.error < EXACT) & (x.centre >= 0), math.moved(Value(inside.centre, x.error)), inside)
    anywhere = Value(size.centre, size.centre).unless(~np.isfinite(x.centre + x.error))
    return chosen(floor.error < EXACT, inside, anywhere).unless(np.isinf(x.centre))


def _exponential(function: Callable[[Array], Array]) -> Formula:
    return lambda math, x: math.approximate(_image(function, x), 3 + 2 * (np.abs(x.centre) + x.error))


def _log_error(math: Arithmetic) -> float:
    return 2.0**-21 if math.format is SINGLE else 2.0**-7


def _logarithm(function: Callable[[Array], Array]) -> Formula:
    def run(math: Arithmetic, x: Value) -> Value:
        low, high = x.bounds()
        return math.approximate(_image(function, x), 3, _log_error(math) * ((high >= 0.5) & (low <= 2)))

    return run


_exp, _log = _exponential(np.exp), _logarithm(np.log)


def _power(math: Arithmetic, x: Value, y: Value) -> Value:
    """exp2(y * log2(x))."""
    (x_low, x_high), (y_low, y_high) = x.bounds(), y.bounds()
    corners = [np.abs(base) ** exponent for base in (x_low, x_high) for exponent in (y_low, y_high)]
    result = between(np.minimum.reduce(corners), np.maximum.reduce(corners), x, y)
    size = np.abs(y.centre) + y.error
    exponent = size * np.abs(np.log2(np.where(x.centre > 0, x.centre, 1.0)))
    relative = np.expm1((3 + 5 * exponent) * math.unit + size * _log_error(math))
    result = math.approximate(result, relative / math.unit)
    return result.unless((x_low < 0) | ((x_low == 0) & (y_low <= 0)))


def _root(math: Arithmetic, root: Value, ulps: float) -> Value:
    """Stricter than Vulkan in one point, which holds on our targets: the root of a power of 4 is exact."""
    return math.approximate(root, ulps * ((root.error >= EXACT) | (np.frexp(root.centre)[0] != 0.5)))


def _sqrt(math: Arithmetic, x: Value) -> Value:
    return _root(math, _image(np.sqrt, x), 4.5)


def _inverse_sqrt(math: Arithmetic, x: Value) -> Value:
    return _root(math, _image(lambda numbers: 1 / np.sqrt(numbers), x), 2)


def _wave(function: Callable[[Array], Array]) -> Formula:
    """Vulkan's bound for -pi to pi; further out, also the rounding of the angle in revolutions."""

    def run(math: Arithmetic, x: Value) -> Value:
        own = 2.0**-11 if math.format is SINGLE else 2.0**-7
        centre, moved = function(x.centre), x.error + 2 * math.unit * np.abs(x.centre)
        slope = np.minimum(np.sqrt(1 - centre * centre) + moved / 2, 1)
        return math.finish(centre, slope * moved + own)

    return run


_sin, _cos = _wave(np.sin), _wave(np.cos)


def _arc_ulps(math: Arithmetic) -> float:
    return 4096 if math.format is SINGLE else 5


def _atan2(math: Arithmetic, y: Value, x: Value) -> Value:
    moved = x.error + y.error
    radius = np.hypot(x.centre, y.centre) - moved
    result = math.approximate(Value(np.arctan2(y.centre, x.centre), moved / radius), _arc_ulps(math))
    on_cut = (x.centre - x.error < 0) & (np.abs(y.centre) <= y.error)
    return result.unless(on_cut | ~(radius > math.format.tiny) | np.isinf(radius))


def _cathetus(math: Arithmetic, x: Value) -> Value:
    return _root_of_square(math, math.subtract(x.like(1), math.multiply(x, x))).unless(
        np.abs(x.centre) + x.error > 1
    )


def _root_of_square(math: Arithmetic, square: Value) -> Value:
    low, high = square.bounds()
    return _sqrt(math, between(np.maximum(low, 0), high, square))


def _hyperbolic(math: Arithmetic, x: Value, sign: float) -> Value:
    falling = _exp(math, Value(-x.centre, x.error))
    return math.multiply(math.add(_exp(math, x), Value(sign * falling.centre, falling.error)), x.like(0.5))


def _tanh(math: Arithmetic, x: Value) -> Value:
    """The error that sinh / cosh has, without its overflow."""
    return math.approximate(_image(np.tanh, x), 6, math.unit * (8 + 4 * np.minimum(np.abs(x.centre), 10)))


def _area(math: Arithmetic, x: Value, addend: float) -> Value:
    return _log(math, math.add(x, _sqrt(math, math.add(math.multiply(x, x), x.like(addend)))))


def _atanh(math: Arithmetic, x: Value) -> Value:
    one = x.like(1)
    return math.multiply(_log(math, math.divide(math.add(one, x), math.subtract(one, x))), x.like(0.5))


def _clamp(math: Arithmetic, x: Value, low: Value, high: Value) -> Value:
    return math.minimum(math.maximum(x, low), high).unless(low.bounds()[1] > high.bounds()[0])


_number_minimum, _number_maximum = map(preferring_numbers, (Arithmetic.minimum, Arithmetic.maximum))


def _number_clamp(site: Site, x: Value, low: Value, high: Value) -> Value:
    result = _number_minimum(site.math, _number_maximum(site.math, x, low), high)
    return result.unless(~(low.bounds()[1] <= high.bounds()[0]))


def _mix(math: Arithmetic, x: Value, y: Value, a: Value) -> Value:
    """Wide enough for x * (1 - a) + y * a and for x + a * (y - x)."""
    span, share = y.centre - x.centre, np.abs(a.centre) + a.error
    error = (np.abs(1 - a.centre) + a.error) * x.error + share * y.error + np.abs(span) * a.error
    x_size, y_size = np.abs(x.centre) + x.error, np.abs(y.centre) + y.error
    rounding = 2 * math.unit * (x_size * (1 + share) + y_size * share)
    centre = x.centre + a.centre * span
    short = math.format.short
    settled = error < EXACT
    if some(settled):
        # It is exact only if every step of either formula is.
        steps = [x.centre, y.centre, span, 1 - a.centre, x.centre * a.centre, y.centre * a.centre]
        settled &= short(np.array(np.broadcast_arrays(*steps, a.centre * span, centre))).all(0)
        rounding[settled] = 0
    underflow = (rounding > 0) * math.format.tiny * (2 + share)
    return math.regroupable(centre, error + rounding + underflow).unless(np.abs(span) > math.format.largest)


def _step(math: Arithmetic, edge: Value, x: Value) -> Value:
    below = less(x, edge)
    open_ = below.error > 0
    return math.moved(
        between(np.where(open_, 0, 1 - below.centre), np.where(open_, 1, 1 - below.centre), below)
    )


def _smooth_step(math: Arithmetic, low: Value, high: Value, x: Value) -> Value:
    """Reversed edges are undefined in GLSL, but shaders rely on the formula, so it is checked."""
    t = _clamp(math, math.divide(math.subtract(x, low), math.subtract(high, low)), x.like(0), x.like(1))
    curve = _image(lambda numbers: numbers * numbers * (3 - 2 * numbers), t)
    return math.approximate(curve, 6.0 * ((t.error >= EXACT) | (t.centre % 1 != 0)))


def _length(math: Arithmetic, x: Value) -> Value:
    return _root_of_square(math, math.dot(x, x))


def _cross(math: Arithmetic, a: Value, b: Value) -> Value:
    after, before = [1, 2, 0], [2, 0, 1]
    return math.subtract(math.multiply(a[after], b[before]), math.multiply(a[before], b[after]))


def _reflect(math: Arithmetic, incident: Value, normal: Value) -> Value:
    twice = math.multiply(math.dot(normal, incident), normal.like(2))
    return math.subtract(incident, math.multiply(twice, normal))


def _refract(site: Site, incident: Value, normal: Value, eta: Value) -> Value:
    math, one = site.math.loose, eta.like(1)
    eta = math.approximate(eta, 1) if site.sources[2].scalar.bits > site.bits else eta
    cosine = math.dot(normal, incident)
    sine_squared = math.subtract(one, math.multiply(cosine, cosine))
    k = math.subtract(one, math.multiply(math.multiply(eta, eta), sine_squared))
    along = math.add(math.multiply(eta, cosine), _root_of_square(math, k))
    bent = math.subtract(math.multiply(eta, incident), math.multiply(along, normal))
    return select(site, less(k, k.like(0)), math.moved(bent.like(0)), bent)


def _face_forward(site: Site, normal: Value, incident: Value, reference: Value) -> Value:
    cosine = site.math.dot(reference, incident)
    return site.math.moved(
        select(site, less(cosine, cosine.like(0)), normal, Value(-normal.centre, normal.error))
    )


@cache
def _leibniz(order: int) -> tuple[Array, Array]:
    """The permutations of a determinant's terms, and their signs."""
    orders = list(permutations(range(order)))
    return np.array(orders), np.array([(-1) ** sum(a > b for a, b in combinations(p, 2)) for p in orders])


def _determinants(math: Arithmetic, matrix: Value, places: Array) -> Value:
    """`places[column, row, k]` is the row of `matrix` that holds that entry of the k-th matrix."""
    orders, signs = _leibniz(len(places))
    terms = reduce(
        math.multiply, [matrix[places[column][orders[:, column]]] for column in range(len(places))]
    )
    return math.total(Value(terms.centre * signs[:, None, None], terms.error))


def _determinant(math: Arithmetic, matrix: Value) -> Value:
    order = round(len(matrix) ** 0.5)
    return _determinants(math, matrix, np.arange(len(matrix)).reshape(order, order, 1))


def _inverse(math: Arithmetic, matrix: Value) -> Value:
    order = round(len(matrix) ** 0.5)
    places = np.arange(len(matrix)).reshape(order, order)
    entries = list(np.ndindex(order, order))
    minors = np.stack([np.delete(np.delete(places, row, 0), column, 1) for column, row in entries], axis=-1)
    cofactors = _determinants(math, matrix, minors)
    signs = np.array([[(-1) ** (column + row)] for column, row in entries])
    return math.divide(Value(cofactors.centre * signs, cofactors.error), _determinant(math, matrix))


def _modf(math: Arithmetic, x: Value) -> Value:
    whole = math.whole(np.trunc, x)
    return joined([math.subtract(x, whole), whole])


def _frexp(site: Site, x: Value) -> Value:
    low, high = x.bounds()
    exponent = np.frexp(x.centre)[1]
    steady = (np.frexp(low)[1] == np.frexp(high)[1]) & (np.sign(low) == np.sign(high)) & np.isfinite(low)
    significand = Value(np.ldexp(x.centre, -exponent), np.ldexp(x.error, -exponent)).unless(~steady)
    bits = site.type.parts[1].scalar.bits
    return joined([site.math.moved(significand), integer(exponent.astype(np.int64), bits, invalid=~steady)])


def _ldexp(site: Site, x: Value, exponent: Value) -> Value:
    power = exponent.signed(site.sources[1].scalar.bits).clip(-(2**15), 2**15).astype(np.int32)
    least = site.math.format.lowest_exponent
    invalid = (exponent.error > 0) | (power > 3 - least)
    power = np.where(invalid, 0, power)
    centre, error = np.ldexp(x.centre, power), np.ldexp(x.error, power)
    flushable = np.where(power < least - 1, np.abs(centre), 0)
    return site.math.finish(centre, error + flushable).unless(invalid)


def _pack_normalised(bits: int, signed: bool) -> Operation:
    def run(site: Site, x: Value) -> Value:
        math = site.math.loose
        clamped = _clamp(math, x, x.like(-1 if signed else 0), x.like(1))
        steps = _round(math, math.multiply(clamped, x.like((1 << bits - signed) - 1)))
        return packed(integer(steps.unsigned(), bits, invalid=steps.error >= EXACT), bits, 32)

    return run


def _unpack_normalised(bits: int, signed: bool) -> Operation:
    def run(site: Site, x: Value) -> Value:
        parts = unpacked(x, 32, bits)
        numbers = (parts.signed(bits) if signed else parts.centre) / ((1 << bits - signed) - 1)
        return site.math.approximate(exact(np.maximum(numbers, -1)).unless(parts.error > 0), 3.5)

    return run


def _pack_halves(site: Site, x: Value) -> Value:
    """One half is often a constant +0, whose sign no compiler has a reason to change."""
    is_padding = ~(np.signbit(x.centre) | (x.centre != 0) | (x.error != 0)).any(1, keepdims=True)
    halves = chosen(is_padding, x, Arithmetic(HALF, site.rounding).convert(x))
    return packed(to_bits(halves, 16), 16, 32)


def _highest_bit(numbers: Array) -> Array:
    exponents: Array = np.frexp(numbers)[1].astype(np.int64) - 1
    return exponents


def _integer_clamp(signed: bool) -> Operation:
    def run(site: Site, *operands: Value) -> Value:
        x, low, high = (each.signed(site.bits) if signed else each.unsigned() for each in operands)
        return integer(np.minimum(np.maximum(x, low), high), site.bits, *operands, invalid=low > high)

    return run


def _formula(formula: Formula) -> Operation:
    return lambda site, *operands: formula(site.math.loose, *operands)


_FORMULAS: dict[str, Formula] = {
    "Round": _round,
    "RoundEven": lambda math, x: math.whole(np.rint, x),
    "Trunc": lambda math, x: math.whole(np.trunc, x),
    "Floor": lambda math, x: math.whole(np.floor, x),
    "Ceil": lambda math, x: math.whole(np.ceil, x),
    "FSign": lambda math, x: math.whole(np.sign, x),
    "Fract": _fract,
    "Radians": lambda math, x: math.multiply(x, _constant(math, x, np.pi / 180)),
    "Degrees": lambda math, x: math.multiply(x, _constant(math, x, 180 / np.pi)),
    "Sin": _sin,
    "Cos": _cos,
    "Tan": lambda math, x: math.divide(_sin(math, x), _cos(math, x)),
    "Asin": lambda math, x: _atan2(math, x, _cathetus(math, x)),
    "Acos": lambda math, x: _atan2(math, _cathetus(math, x), x),
    "Atan": lambda math, x: math.approximate(_image(np.arctan, x), _arc_ulps(math)),
    "Atan2": _atan2,
    "Sinh": lambda math, x: _hyperbolic(math, x, -1),
    "Cosh": lambda math, x: _hyperbolic(math, x, 1),
    "Tanh": _tanh,
    "Asinh": lambda math, x: _area(math, x, 1),
    "Acosh": lambda math, x: _area(math, x, -1),
    "Atanh": _atanh,
    "Pow": _power,
    "Exp": _exp,
    "Exp2": _exponential(np.exp2),
    "Log": _log,
    "Log2": _logarithm(np.log2),
    "Sqrt": _sqrt,
    "InverseSqrt": _inverse_sqrt,
    "Determinant": _determinant,
    "MatrixInverse": _inverse,
    "ModfStruct": _modf,
    "FMin": Arithmetic.minimum,
    "FMax": Arithmetic.maximum,
    "FClamp": _clamp,
    "FMix": _mix,
    "Step": _step,
    "SmoothStep": _smooth_step,
    "Fma": lambda math, a, b, c: math.add(math.multiply(a, b), c),
    "Length": _length,
    "Distance": lambda math, a, b: _length(math, math.subtract(a, b)),
    "Cross": _cross,
    "Normalize": lambda math, x: math.divide(x, _length(math, x)),
    "Reflect": _reflect,
}

GLSL: dict[str, Operation] = {name: _formula(formula) for name, formula in _FORMULAS.items()}
GLSL.update(
    FAbs=lambda site, x: _absolute(site.math, x),
    NMin=lambda site, a, b: _number_minimum(site.math, a, b),
    NMax=lambda site, a, b: _number_maximum(site.math, a, b),
    NClamp=_number_clamp,
    Refract=_refract,
    FaceForward=_face_forward,
    FrexpStruct=_frexp,
    Ldexp=_ldexp,
    SAbs=on_integers(np.abs, signed=True),
    SSign=on_integers(np.sign, signed=True),
    UMin=on_integers(np.minimum),
    UMax=on_integers(np.maximum),
    SMin=on_integers(np.minimum, signed=True),
    SMax=on_integers(np.maximum, signed=True),
    UClamp=_integer_clamp(signed=False),
    SClamp=_integer_clamp(signed=True),
    FindILsb=on_integers(lambda x: _highest_bit(x & -x)),
    FindUMsb=on_integers(_highest_bit),
    FindSMsb=on_integers(lambda x: _highest_bit(np.where(x < 0, ~x, x)), signed=True),
    PackSnorm4x8=_pack_normalised(8, signed=True),
    PackUnorm4x8=_pack_normalised(8, signed=False),
    PackSnorm2x16=_pack_normalised(16, signed=True),
    PackUnorm2x16=_pack_normalised(16, signed=False),
    UnpackSnorm4x8=_unpack_normalised(8, signed=True),
    UnpackUnorm4x8=_unpack_normalised(8, signed=False),
    UnpackSnorm2x16=_unpack_normalised(16, signed=True),
    UnpackUnorm2x16=_unpack_normalised(16, signed=False),
    PackDouble2x32=bitcast,
    UnpackDouble2x32=bitcast,
    PackHalf2x16=_pack_halves,
    UnpackHalf2x16=lambda site, x: site.math.moved(from_bits(unpacked(x, 32, 16), 16)),
)
