"""The core instructions whose result depends on their operands alone."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fossil_compiler.check.interpreter.datatypes import Type
from fossil_compiler.check.interpreter.floats import HALF, Arithmetic
from fossil_compiler.check.interpreter.values import (
    EITHER,
    SIGNLESS,
    UNDEFINED,
    Array,
    Value,
    between,
    chosen,
    exact,
    from_bits,
    integer,
    joined,
    to_bits,
    undefined,
)


class Site(NamedTuple):
    """What an operation needs to know of its instruction."""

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

ID_OPERANDS = {"CompositeExtract": 1, "CompositeInsert": 2, "VectorShuffle": 2}
"""How many operands are ids, for instructions whose other operands are literals."""
OPERATIONS: dict[str, Operation] = {}


def operation(*names: str) -> Callable[[Operation], Operation]:
    def register(function: Operation) -> Operation:
        OPERATIONS.update(dict.fromkeys(names, function))
        return function

    return register


def on_integers(function: Callable[..., Array], signed: bool = False) -> Operation:
    def run(site: Site, *operands: Value) -> Value:
        numbers = [operand.signed(site.source_bits) if signed else operand.unsigned() for operand in operands]
        return integer(function(*numbers).astype(np.int64), site.bits, *operands)

    return run


def _division(function: Callable[[Array, Array], Array], signed: bool) -> Operation:
    def run(site: Site, a: Value, b: Value) -> Value:
        x, y = (a.signed(site.bits), b.signed(site.bits)) if signed else (a.unsigned(), b.unsigned())
        invalid = (y == 0) | ((y == -1) & (x == -(1 << site.bits - 1)))
        return integer(function(x, np.where(invalid, 1, y)), site.bits, a, b, invalid=invalid)

    return run


def _shift(function: Callable[[Array, Array], Array], signed: bool = False) -> Operation:
    def run(site: Site, a: Value, b: Value) -> Value:
        count = b.unsigned()
        result = function(a.signed(site.bits) if signed else a.unsigned(), count & 31)
        return integer(result, site.bits, a, b, invalid=count >= site.bits)

    return run


def _extended(function: Callable[[Array, Array], Array], signed: bool = False) -> Operation:
    def run(site: Site, a: Value, b: Value) -> Value:
        bits = site.source_bits
        full = function(a.signed(bits), b.signed(bits)) if signed else function(a.unsigned(), b.unsigned())
        high = full >> bits & 1 if function is operator.sub else full >> bits
        return joined([integer(full, bits, a, b), integer(high, bits, a, b)])

    return run


def _set_bits(numbers: Array) -> Array:
    return np.unpackbits(numbers.astype("<u4")[..., None].view(np.uint8), axis=-1, bitorder="little")


@operation("BitReverse")
def _reverse(site: Site, a: Value) -> Value:
    weights = 1 << np.arange(site.bits, dtype=np.int64)[::-1]
    return integer(_set_bits(a.unsigned())[..., : site.bits] @ weights, site.bits, a)


def _field(site: Site, offset: Value, count: Value) -> tuple[Array, Array, Array]:
    start, width = offset.unsigned(), count.unsigned()
    return start & 63, (1 << (width & 63)) - 1, start + width > site.bits


@operation("BitFieldInsert")
def _insert_field(site: Site, base: Value, insert: Value, offset: Value, count: Value) -> Value:
    start, mask, invalid = _field(site, offset, count)
    result = base.unsigned() & ~(mask << start) | (insert.unsigned() & mask) << start
    return integer(result, site.bits, base, insert, offset, count, invalid=invalid)


def _extract_field(signed: bool) -> Operation:
    def run(site: Site, base: Value, offset: Value, count: Value) -> Value:
        start, mask, invalid = _field(site, offset, count)
        result = base.unsigned() >> start & mask
        if signed:
            sign = mask + 1 >> 1
            result = (result ^ sign) - sign
        return integer(result, site.bits, base, offset, count, invalid=invalid)

    return run


def _integer_dot(first_signed: bool, second_signed: bool) -> Operation:
    def elements(site: Site, value: Value, signed: bool) -> Array:
        bits = site.source_bits
        if site.literals:
            value, bits = unpacked(value, 32, 8), 8
        return value.signed(bits) if signed else value.unsigned()

    def run(site: Site, a: Value, b: Value) -> Value:
        products = elements(site, a, first_signed) * elements(site, b, second_signed)
        invalid = (a.error + b.error).any(0, keepdims=True)
        return integer(products.sum(0, keepdims=True), site.bits, invalid=invalid)

    return run


OPERATIONS.update(
    IAdd=on_integers(operator.add),
    ISub=on_integers(operator.sub),
    IMul=on_integers(operator.mul),
    SNegate=on_integers(operator.neg),
    Not=on_integers(operator.invert),
    BitwiseAnd=on_integers(operator.and_),
    BitwiseOr=on_integers(operator.or_),
    BitwiseXor=on_integers(operator.xor),
    BitCount=on_integers(lambda numbers: _set_bits(numbers).sum(-1)),
    UConvert=on_integers(operator.pos),
    SConvert=on_integers(operator.pos, signed=True),
    IEqual=on_integers(operator.eq),
    INotEqual=on_integers(operator.ne),
    UDiv=_division(operator.floordiv, signed=False),
    UMod=_division(operator.mod, signed=False),
    SDiv=_division(lambda x, y: (x - np.fmod(x, y)) // y, signed=True),
    SRem=_division(np.fmod, signed=True),
    SMod=_division(operator.mod, signed=True),
    ShiftLeftLogical=_shift(operator.lshift),
    ShiftRightLogical=_shift(operator.rshift),
    ShiftRightArithmetic=_shift(operator.rshift, signed=True),
    IAddCarry=_extended(operator.add),
    ISubBorrow=_extended(operator.sub),
    UMulExtended=_extended(operator.mul),
    SMulExtended=_extended(operator.mul, signed=True),
    BitFieldUExtract=_extract_field(signed=False),
    BitFieldSExtract=_extract_field(signed=True),
    SDot=_integer_dot(True, True),
    UDot=_integer_dot(False, False),
    SUDot=_integer_dot(True, False),
)
ID_OPERANDS.update(SDot=2, UDot=2, SUDot=2)


def _verdict(surely: Array, surely_not: Array, a: Value, b: Value) -> Value:
    error = np.where(surely | surely_not, 0.0, EITHER)
    return Value(surely.astype(np.float64), np.where(a.error + b.error < UNDEFINED, error, UNDEFINED))


def less(a: Value, b: Value) -> Value:
    (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
    return _verdict(a_high < b_low, a_low >= b_high, a, b)


def _equal(a: Value, b: Value) -> Value:
    (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
    return _verdict((a_low == b_high) & (a_high == b_low), (a_high < b_low) | (a_low > b_high), a, b)


def _not(a: Value) -> Value:
    return Value(1 - a.centre, a.error)


def _all(terms: Value) -> Value:
    """Along the first axis. One term that is surely false decides, unless another is undefined."""
    error = terms.error.max(0)
    refuted = ((terms.centre == 0) & (terms.error == 0)).any(0)
    return Value(terms.centre.min(0), np.where(refuted & (error < UNDEFINED), 0.0, error))


def _both(a: Value, b: Value) -> Value:
    return _all(joined([a, b]).shaped(2, len(a)))


_FLOAT_COMPARISONS: dict[str, Operation] = {
    "Equal": lambda site, a, b: _equal(a, b),
    "NotEqual": lambda site, a, b: _not(_equal(a, b)),
    "LessThan": lambda site, a, b: less(a, b),
    "GreaterThan": lambda site, a, b: less(b, a),
    "LessThanEqual": lambda site, a, b: _not(less(b, a)),
    "GreaterThanEqual": lambda site, a, b: _not(less(a, b)),
}
_ORDERS: dict[str, Any] = {
    "LessThan": operator.lt,
    "GreaterThan": operator.gt,
    "LessThanEqual": operator.le,
    "GreaterThanEqual": operator.ge,
}
# A NaN is undefined here, so the ordered and unordered forms agree.
OPERATIONS.update(
    {kind + name: run for kind in ("FOrd", "FUnord") for name, run in _FLOAT_COMPARISONS.items()}
)
OPERATIONS.update(
    {kind + name: on_integers(run, kind == "S") for kind in "US" for name, run in _ORDERS.items()}
)
OPERATIONS.update(
    LogicalNot=lambda site, a: _not(a),
    LogicalAnd=lambda site, a, b: _both(a, b),
    LogicalOr=lambda site, a, b: _not(_both(_not(a), _not(b))),
    LogicalEqual=lambda site, a, b: Value(1.0 * (a.centre == b.centre), np.maximum(a.error, b.error)),
    LogicalNotEqual=lambda site, a, b: Value(1.0 * (a.centre != b.centre), np.maximum(a.error, b.error)),
    All=lambda site, a: _all(a.shaped(len(a), 1)),
    Any=lambda site, a: _not(_all(_not(a).shaped(len(a), 1))),
    IsNan=lambda site, a: a.like(0).unless(a.error == UNDEFINED),
    IsInf=lambda site, a: exact(np.isinf(a.centre)).unless(
        (a.error == UNDEFINED) | (np.isinf(a.centre) & (not site.math.specials))
    ),
)


@operation("Select")
def select(site: Site, condition: Value, yes: Value, no: Value) -> Value:
    result = chosen(condition.centre != 0, yes, no)
    if condition.error.any():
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
    return math.total(math.loose.multiply(left[step * rows + row], right[column * inner + step]))


def _scale(site: Site, a: Value, b: Value) -> Value:
    return site.math.multiply(a, b)


OPERATIONS.update(
    FAdd=lambda site, a, b: site.math.add(a, b),
    FSub=lambda site, a, b: site.math.subtract(a, b),
    FDiv=lambda site, a, b: site.math.divide(a, b),
    FNegate=lambda site, a: site.math.sign_changed(-a.centre, a),
    FMul=_scale,
    VectorTimesScalar=_scale,
    MatrixTimesScalar=_scale,
    FMod=_remainder(np.floor),
    FRem=_remainder(np.trunc),
    Dot=lambda site, a, b: site.math.dot(a, b),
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
        return integer(low.astype(np.int64), site.bits, invalid=~decided)

    return run


def _to_float(signed: bool) -> Operation:
    def run(site: Site, a: Value) -> Value:
        numbers = exact(a.signed(site.source_bits) if signed else a.centre).unless(a.error > 0)
        return chosen(a.centre == 0, numbers, site.math.convert(numbers, site.rounding))

    return run


@operation("FConvert")
def _convert(site: Site, a: Value) -> Value:
    if site.bits > site.source_bits:
        return site.math.sign_changed(a.centre, a)
    return site.math.convert(a, site.rounding)


@operation("QuantizeToF16")
def _quantize(site: Site, a: Value) -> Value:
    result = Arithmetic(HALF).convert(a)
    low, high = (np.where(np.abs(end) < HALF.tiny * (1 - HALF.ulp / 2), 0.0, end) for end in result.bounds())
    result = between(low, high, result)
    return Value(result.centre, result.error + SIGNLESS * (result.centre == 0))


def unpacked(value: Value, bits: int, part_bits: int) -> Value:
    """Split integers into narrower ones, the lowest first."""
    shifts = np.arange(0, bits, part_bits)[:, None]
    parts = integer(value.unsigned()[:, None] >> shifts, part_bits, invalid=value.error[:, None] > 0)
    return parts.shaped(-1)


def packed(parts: Value, part_bits: int, bits: int) -> Value:
    groups = parts.shaped(-1, bits // part_bits)
    shifts = np.arange(0, bits, part_bits)[:, None]
    return integer((groups.unsigned() << shifts).sum(1), bits, invalid=groups.error.any(1))


@operation("Bitcast")
def _bitcast(site: Site, a: Value) -> Value:
    if site.sources[0].scalar.kind == "float":
        a = to_bits(a, site.source_bits)
    if site.bits < site.source_bits:
        a = unpacked(a, site.source_bits, site.bits)
    elif site.bits > site.source_bits:
        a = packed(a, site.source_bits, site.bits)
    if site.type.scalar.kind == "float":
        return from_bits(a, site.bits, site.math.denormals == "preserve")
    return a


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
    if max(site.literals) < len(a):
        return a[list(site.literals)]
    pool = joined([a, b, undefined(1, a.centre.shape[1])])
    return pool[[min(index, len(pool) - 1) for index in site.literals]]


@operation("VectorExtractDynamic")
def _extract_dynamic(site: Site, vector: Value, index: Value) -> Value:
    invalid = (index.error > 0) | (index.centre >= len(vector))
    rows = np.where(invalid, 0, index.unsigned())
    return vector[rows, np.arange(rows.shape[1])].unless(invalid)


@operation("VectorInsertDynamic")
def _insert_dynamic(site: Site, vector: Value, component: Value, index: Value) -> Value:
    result = chosen(np.arange(len(vector))[:, None] == index.centre, component, vector)
    return result.unless((index.error > 0) | (index.centre >= len(vector)))


OPERATIONS.update(
    CopyLogical=lambda site, a: a,
    ExpectKHR=lambda site, a, expected: a,
    Image=lambda site, sampled_image: sampled_image[0],
)
