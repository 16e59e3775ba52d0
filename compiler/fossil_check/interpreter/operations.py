"""The core instructions whose result depends on their operands alone."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fossil_check.interpreter import specials
from fossil_check.interpreter.datatypes import Type
from fossil_check.interpreter.floats import HALF, SINGLE, Arithmetic
from fossil_check.interpreter.integers import INTEGERS, packed, unpacked
from fossil_check.interpreter.site import Operation, Site
from fossil_check.interpreter.values import (
    EITHER,
    F64,
    SIGNLESS,
    UNDEFINED,
    Array,
    Value,
    between,
    chosen,
    either,
    exact,
    from_bits,
    integer,
    joined,
    snapped,
    some,
    to_bits,
    undefined,
    whole_numbers,
)

ID_OPERANDS = {"CompositeExtract": 1, "CompositeInsert": 2, "VectorShuffle": 2}
ID_OPERANDS |= {name: 2 + name.endswith("AccSat") for name in INTEGERS if "Dot" in name}
"""How many operands are ids, for instructions whose other operands are literals."""
OPERATIONS = dict(INTEGERS)
_ON_ROWS = ("Composite", "Vector", "Select", "Bitcast", "Copy", "Expect")


def bound_to(site: Site, name: str, function: Operation) -> Callable[..., Value]:
    """A function of the operands alone. Arithmetic gets each 64-bit integer in one piece."""
    scalars = [source.scalar for source in site.sources]
    if name.startswith(_ON_ROWS) or not any(scalar.wide for scalar in scalars):
        return partial(function, site)
    return lambda *operands: function(site, *map(whole_numbers, operands, scalars))


def operation(*names: str) -> Callable[[Operation], Operation]:
    def register(function: Operation) -> Operation:
        OPERATIONS.update(dict.fromkeys(names, function))
        return function

    return register


def _verdict(surely: Array, surely_not: Array, a: Value, b: Value) -> Value:
    error = np.where(surely | surely_not, 0.0, EITHER)
    return Value(surely.astype(np.float64), np.where(a.error + b.error < UNDEFINED, error, UNDEFINED))


def less(a: Value, b: Value) -> Value:
    (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
    return _verdict(a_high < b_low, a_low >= b_high, a, b)


def equal(a: Value, b: Value) -> Value:
    (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
    return _verdict((a_low == b_high) & (a_high == b_low), (a_high < b_low) | (a_low > b_high), a, b)


def _not(a: Value) -> Value:
    return Value(1 - a.centre, a.error)


def every(terms: Value) -> Value:
    """Along the first axis. One term that is surely false decides, unless another is undefined."""
    error = terms.error.max(0)
    refuted = ((terms.centre == 0) & (terms.error == 0)).any(0)
    return Value(terms.centre.min(0), np.where(refuted & (error < UNDEFINED), 0.0, error))


def _both(a: Value, b: Value) -> Value:
    return every(joined([a, b]).shaped(2, len(a)))


_FLOAT_COMPARISONS: dict[str, Operation] = {
    "Equal": lambda site, a, b: equal(a, b),
    "NotEqual": lambda site, a, b: _not(equal(a, b)),
    "LessThan": lambda site, a, b: less(a, b),
    "GreaterThan": lambda site, a, b: less(b, a),
    "LessThanEqual": lambda site, a, b: _not(less(b, a)),
    "GreaterThanEqual": lambda site, a, b: _not(less(a, b)),
}


def _float_comparison(compare: Operation, with_nan: bool) -> Operation:
    def run(site: Site, a: Value, b: Value) -> Value:
        result = compare(site, a, b)
        if not site.math.nans:
            return result
        has_nan = (specials.is_nan(a) | specials.is_nan(b)) & (result.error < UNDEFINED)
        return chosen(has_nan, result.like(with_nan), result)

    return run


OPERATIONS.update(
    {
        kind + name: _float_comparison(compare, with_nan=kind == "FUnord")
        for kind in ("FOrd", "FUnord")
        for name, compare in _FLOAT_COMPARISONS.items()
    }
)
OPERATIONS.update(
    LogicalNot=lambda site, a: _not(a),
    LogicalAnd=lambda site, a, b: _both(a, b),
    LogicalOr=lambda site, a, b: _not(_both(_not(a), _not(b))),
    LogicalEqual=lambda site, a, b: Value(1.0 * (a.centre == b.centre), np.maximum(a.error, b.error)),
    LogicalNotEqual=lambda site, a, b: Value(1.0 * (a.centre != b.centre), np.maximum(a.error, b.error)),
    All=lambda site, a: every(a.shaped(len(a), 1)),
    Any=lambda site, a: _not(every(_not(a).shaped(len(a), 1))),
    IsNan=lambda site, a: exact(np.isnan(a.centre)).unless(a.error == UNDEFINED),
    IsInf=lambda site, a: exact(np.isinf(a.centre)).unless(
        (a.error == UNDEFINED) | (np.isinf(a.centre) & (not site.math.infinities))
    ),
)


@operation("Select")
def select(site: Site, condition: Value, yes: Value, no: Value) -> Value:
    if 1 < len(condition) < len(yes):
        condition = condition[np.arange(len(yes)) // 2]
    result = chosen(condition.centre != 0, yes, no)
    if some(condition.error):
        result = chosen(condition.error > 0, site.type.either(yes, no), result)
        result = result.unless(condition.error == UNDEFINED)
    return result


def _remainder(whole: Callable[[Array], Array]) -> Operation:
    def run(site: Site, a: Value, b: Value) -> Value:
        math = site.math.loose
        return math.subtract(a, math.multiply(b, math.whole(whole, math.divide(a, b))))

    return run


def product(math: Arithmetic, left: Value, right: Value, inner: int) -> Value:
    """Of matrices stored by columns, where `left` has `inner` columns."""
    rows, columns = len(left) // inner, len(right) // inner
    step, column, row = np.indices((inner, columns, rows)).reshape(3, inner, -1)
    return specials.sum_of_products(math, left[step * rows + row], right[column * inner + step])


@operation("FDot2MixAcc32VALVE", "FDot2MixAcc16VALVE")
def _mixed_dot(site: Site, a: Value, b: Value, addend: Value) -> Value:
    return site.math.total(joined([site.math.loose.multiply(a, b), addend]).shaped(len(a) + 1, 1))


def _scale(site: Site, a: Value, b: Value) -> Value:
    return specials.multiply(site.math, a, b)


OPERATIONS.update(
    FAdd=lambda site, a, b: specials.add(site.math, a, b),
    FSub=lambda site, a, b: specials.subtract(site.math, a, b),
    FDiv=lambda site, a, b: specials.divide(site.math, a, b),
    FNegate=lambda site, a: site.math.sign_changed(-a.centre, a),
    FMul=_scale,
    VectorTimesScalar=_scale,
    MatrixTimesScalar=_scale,
    FMod=_remainder(np.floor),
    FRem=_remainder(np.trunc),
    Dot=lambda site, a, b: specials.sum_of_products(site.math, a.shaped(len(a), 1), b.shaped(len(b), 1)),
    OuterProduct=lambda site, a, b: product(site.math, a, b, 1),
    MatrixTimesVector=lambda site, a, b: product(site.math, a, b, len(b)),
    VectorTimesMatrix=lambda site, a, b: product(site.math, a, b, len(a)),
    MatrixTimesMatrix=lambda site, a, b: product(site.math, a, b, site.sources[0].length),
    Transpose=lambda site, a: a[np.arange(len(a)).reshape(site.sources[0].length, -1).T.ravel()],
)


def _to_integer(signed: bool) -> Operation:
    def run(site: Site, a: Value) -> Value:
        low, high = (np.trunc(end) for end in a.bounds())
        least = -(1 << site.bits - 1) if signed else 0
        decided = (low == high) & (low >= least) & (low < least + (1 << site.bits))
        low = np.where(decided, low, 0)
        return integer(
            np.where(low < 2.0**63, low, low - 2.0**64).astype(np.int64), site.bits, invalid=~decided
        )

    return run


def _narrowed(site: Site, a: Value) -> Value:
    """Mesa skips the rounding of a value that is widened again."""
    narrow = site.math.convert(a, site.rounding)
    if site.math.precise or site.rounding:
        return narrow
    return chosen(narrow.centre != a.centre, either(narrow, a), narrow)


def _to_float(signed: bool) -> Operation:
    def run(site: Site, a: Value) -> Value:
        whole = a.signed(site.source_bits) if signed else a.centre
        numbers = exact(whole)
        if site.source_bits == 64:
            numbers = Value(numbers.centre, (numbers.centre != whole) * np.spacing(np.abs(numbers.centre)))
        elif site.math.format is SINGLE and not some(numbers.centre.astype(np.float32) != numbers.centre):
            return numbers.unless(a.error > 0)
        numbers = numbers.unless(a.error > 0)
        return chosen(a.centre == 0, numbers, _narrowed(site, numbers))

    return run


@operation("FConvert")
def _convert(site: Site, a: Value) -> Value:
    if site.bits > site.source_bits:
        result = site.math.sign_changed(a.centre, a)
    else:
        result = site.math.flushed(_narrowed(site, a))
    return chosen(specials.is_nan(a), a, result) if site.math.nans else result


@operation("QuantizeToF16")
def _quantize(site: Site, a: Value) -> Value:
    result = Arithmetic(HALF).convert(a)
    low, high = (np.where(np.abs(end) < HALF.tiny * (1 - HALF.ulp / 2), 0.0, end) for end in result.bounds())
    result = between(low, high, result)
    return Value(result.centre, result.error + SIGNLESS * (result.centre == 0))


@operation("Bitcast")
def bitcast(site: Site, a: Value) -> Value:
    source, result = site.sources[0].scalar, site.type.scalar
    if source.kind == "float":
        a = site.math.settled(a) if source.bits == site.math.format.bits else a
        a = to_bits(a if source.bits == 64 else snapped(a, source.bits), source.bits)
    if F64 in (source, result):
        a = a.unless(a.error > 0)  # the error of a half is not that of the whole
    before, after = min(source.bits, 32), min(result.bits, 32)
    if after < before:
        a = unpacked(a, before, after)
    elif after > before:
        a = packed(a, before, after)
    if result.kind != "float":
        return a
    return from_bits(a, result.bits, site.math.denormals == "preserve", site.math.nans)


OPERATIONS.update(
    ConvertFToU=_to_integer(signed=False),
    ConvertFToS=_to_integer(signed=True),
    ConvertUToF=_to_float(signed=False),
    ConvertSToF=_to_float(signed=True),
)


def _selected_rows(composite: Type, indices: tuple[int, ...]) -> slice:
    start = 0
    for index in indices:
        composite, first = composite.part(index)
        start += first
    return slice(start, start + composite.size)


@operation("CompositeExtract")
def _extract(site: Site, composite: Value) -> Value:
    return composite[_selected_rows(site.sources[0], site.literals)]


@operation("CompositeInsert")
def _insert(site: Site, part: Value, composite: Value) -> Value:
    rows = _selected_rows(site.type, site.literals)
    return joined([composite[: rows.start], part, composite[rows.stop :]])


@operation("CompositeConstruct", "SampledImage")
def _construct(site: Site, *parts: Value) -> Value:
    return joined(list(parts))


@operation("CompositeConstructReplicateEXT")
def _replicate(site: Site, part: Value) -> Value:
    return joined([part] * (site.type.size // len(part)))


@operation("VectorShuffle")
def _shuffle(site: Site, a: Value, b: Value) -> Value:
    rows: Sequence[int] = site.literals
    if site.type.scalar.wide:
        rows = [2 * index + half for index in rows for half in (0, 1)]
    if max(rows) < len(a):
        return Value(a.centre.take(rows, 0), a.error.take(rows, 0))
    pool = joined([a, b, undefined(1, a.centre.shape[1])])
    return pool[[min(row, len(pool) - 1) for row in rows]]


def _component(site: Site, index: Value) -> tuple[Array, Array]:
    """The component that an index names, and where it names none."""
    index = whole_numbers(index, site.sources[-1].scalar)
    invalid = (index.error > 0) | (index.centre >= site.sources[0].length)
    return np.where(invalid, 0, index.centre).astype(np.int64), invalid


@operation("VectorExtractDynamic")
def _extract_dynamic(site: Site, vector: Value, index: Value) -> Value:
    (component, invalid), size = _component(site, index), site.type.size
    return vector[component * size + np.arange(size)[:, None], np.arange(component.shape[1])].unless(invalid)


@operation("VectorInsertDynamic")
def _insert_dynamic(site: Site, vector: Value, new: Value, index: Value) -> Value:
    component, invalid = _component(site, index)
    components, rows = np.divmod(np.arange(len(vector)), len(new))
    return chosen(components[:, None] == component, new[rows], vector).unless(invalid)


OPERATIONS.update(
    CopyLogical=lambda site, a: a,
    ExpectKHR=lambda site, a, expected: a,
    Image=lambda site, sampled_image: sampled_image[0],
)
