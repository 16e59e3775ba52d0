"""Integer arithmetic of 8 to 64 bits."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fossil_check.interpreter.site import Operation, Site
from fossil_check.interpreter.values import Array, Value, integer, joined, whole_numbers


def unpacked(value: Value, bits: int, part_bits: int) -> Value:
    """Split integers into narrower ones, the lowest first."""
    shifts = np.arange(0, bits, part_bits)[:, None]
    parts = integer(value.unsigned()[:, None] >> shifts, part_bits, invalid=value.error[:, None] > 0)
    return parts.shaped(-1)


def packed(parts: Value, part_bits: int, bits: int) -> Value:
    groups = parts.shaped(-1, bits // part_bits)
    shifts = np.arange(0, bits, part_bits)[:, None]
    return integer((groups.unsigned() << shifts).sum(1), bits, invalid=groups.error.any(1))


def on_integers(function: Callable[..., Array], signed: bool = False) -> Operation:
    def run(site: Site, *operands: Value) -> Value:
        numbers = [operand.signed(site.source_bits) if signed else operand.unsigned() for operand in operands]
        return integer(function(*numbers), site.bits, *operands)

    return run


WRAPPING: dict[str, Callable[..., Array]] = {
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    "SNegate": operator.neg,
    "ShiftLeftLogical": lambda a, b: a << (b & 63),
}


def unless_wrapped(site: Site, name: str, signed: bool, run: Callable[..., Value]) -> Callable[..., Value]:
    """For an instruction that is decorated as never overflowing."""
    least = -(1 << site.bits - 1) * signed

    def checked(*operands: Value) -> Value:
        wholes = map(whole_numbers, operands, (source.scalar for source in site.sources))
        true = WRAPPING[name](
            *((x.signed(site.bits) if signed else x.unsigned()).astype(object) for x in wholes)
        )
        wraps = (true < least) | (true >= least + (1 << site.bits))
        return run(*operands).unless(wraps.repeat(1 + site.type.scalar.wide, 0))

    return checked


def _division(function: Callable[[Array, Array], Array], signed: bool) -> Operation:
    def run(site: Site, a: Value, b: Value) -> Value:
        x, y = (a.signed(site.bits), b.signed(site.bits)) if signed else (a.unsigned(), b.unsigned())
        invalid = (y == 0) | ((y == -1) & (x == -(1 << site.bits - 1)))
        return integer(function(x, np.where(invalid, 1, y)), site.bits, a, b, invalid=invalid)

    return run


def _toward_zero(x: Array, y: Array) -> Array:
    quotient = np.abs(x) // np.abs(y)
    return np.where((x < 0) == (y < 0), quotient, -quotient)


def _shift(function: Callable[[Array, Array], Array], signed: bool = False) -> Operation:
    def run(site: Site, a: Value, b: Value) -> Value:
        count = b.unsigned()
        result = function(a.signed(site.bits) if signed else a.unsigned(), count & site.bits - 1)
        return integer(result, site.bits, a, b, invalid=count >= site.bits)

    return run


def _extended(function: Callable[[Array, Array], Array], signed: bool = False) -> Operation:
    def run(site: Site, a: Value, b: Value) -> Value:
        bits = site.source_bits
        full = function(a.signed(bits), b.signed(bits)) if signed else function(a.unsigned(), b.unsigned())
        high = full >> bits & 1 if function is operator.sub else full >> bits
        return joined([integer(full, bits, a, b), integer(high, bits, a, b)])

    return run


def _count_bits(site: Site, a: Value) -> Value:
    return integer((a.unsigned()[..., None] >> np.arange(site.source_bits) & 1).sum(-1), site.bits, a)


def _reverse(site: Site, a: Value) -> Value:
    places = np.arange(site.bits)
    return integer(((a.unsigned()[..., None] >> places & 1) << places[::-1]).sum(-1), site.bits, a)


def _field(site: Site, offset: Value, count: Value) -> tuple[Array, Array, Array]:
    start, width = (
        each.unsigned().astype(object if site.bits == 64 else np.int64) for each in (offset, count)
    )
    return np.minimum(start, site.bits), (1 << np.minimum(width, site.bits)) - 1, start + width > site.bits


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


def _dot(first_signed: bool, second_signed: bool) -> Operation:
    """With a third operand, the sum is added to that and saturated."""

    def elements(site: Site, value: Value, signed: bool) -> Array:
        bits = site.source_bits
        if site.literals:
            value, bits = unpacked(value, 32, 8), 8
        numbers = value.signed(bits) if signed else value.unsigned()
        return numbers.astype(object) if bits > 16 else numbers

    def run(site: Site, a: Value, b: Value, addend: Value | None = None) -> Value:
        products = elements(site, a, first_signed) * elements(site, b, second_signed)
        total, invalid = products.sum(0, keepdims=True), (a.error + b.error).any(0, keepdims=True)
        if addend is None:
            return integer(total, site.bits, invalid=invalid)
        least = -(1 << site.bits - 1) if first_signed else 0
        most = least + (1 << site.bits) - 1
        # Only the last addition saturates. An earlier one that overflows, in any order, is undefined.
        invalid |= (np.minimum(products, 0).sum(0) < least) | (np.maximum(products, 0).sum(0) > most)
        total = total + (addend.signed(site.bits) if first_signed else addend.unsigned())
        return integer(np.minimum(np.maximum(total, least), most), site.bits, addend, invalid=invalid)

    return run


INTEGERS: dict[str, Operation] = dict(
    IAdd=on_integers(operator.add),
    ISub=on_integers(operator.sub),
    IMul=on_integers(operator.mul),
    SNegate=on_integers(operator.neg),
    Not=on_integers(operator.invert),
    BitwiseAnd=on_integers(operator.and_),
    BitwiseOr=on_integers(operator.or_),
    BitwiseXor=on_integers(operator.xor),
    BitCount=_count_bits,
    BitReverse=_reverse,
    BitFieldInsert=_insert_field,
    ConvertUToPtr=on_integers(operator.pos),
    ConvertPtrToU=on_integers(operator.pos),
    UConvert=on_integers(operator.pos),
    SConvert=on_integers(operator.pos, signed=True),
    IEqual=on_integers(operator.eq),
    INotEqual=on_integers(operator.ne),
    UDiv=_division(operator.floordiv, signed=False),
    UMod=_division(operator.mod, signed=False),
    SDiv=_division(_toward_zero, signed=True),
    SRem=_division(lambda x, y: x - y * _toward_zero(x, y), signed=True),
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
    **dict.fromkeys(("SDot", "SDotAccSat"), _dot(True, True)),
    **dict.fromkeys(("UDot", "UDotAccSat"), _dot(False, False)),
    **dict.fromkeys(("SUDot", "SUDotAccSat"), _dot(True, False)),
)
_ORDERS: dict[str, Any] = {
    "LessThan": operator.lt,
    "GreaterThan": operator.gt,
    "LessThanEqual": operator.le,
    "GreaterThanEqual": operator.ge,
}
INTEGERS.update(
    {kind + name: on_integers(run, kind == "S") for kind in "US" for name, run in _ORDERS.items()}
)
