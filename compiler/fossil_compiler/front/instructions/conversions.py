"""Conversions between number types, and casts of their bits."""

from functools import reduce

from fossil_compiler.front.values.context import Context, Handler, Value, truncate
from fossil_compiler.front.values.wide import high, joined, low, magnitude, negated, resized, words_of
from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.nodes import Node
from fossil_spirv.errors import Malformed
from fossil_spirv.reader import Instruction

_ROUNDINGS = ("rtne", "rtz", "rtpi", "rtni")
_BEYOND_F32 = (1 << 29) - 1  # the bits of a double's mantissa that a single lacks


def as_float(b: Builder, x: Node, bits: int, rounding: str | None = None) -> Node:
    """A float at another width."""
    if x.bits == bits:
        return x
    if x.bits == 16:
        x = b.emit("f2f32", x)
    elif x.bits == 64:
        x = b.emit("f64_to_f32", _rounded_to_odd(b, x) if bits == 16 else x)
    return x if bits == 32 else b.emit("f2f64", x) if bits == 64 else b.emit("f2f16", x, attr=rounding)


def _sticky(b: Builder, kept: Node, lost: Node, bit: int) -> Node:
    """What was kept, with a bit set if anything was lost, so that a later rounding is the only one."""
    return b.emit("or", kept, b.emit("select", b.emit("ine", lost, b.const(0)), b.const(bit), b.const(0)))


def _rounded_to_odd(b: Builder, x: Node) -> Node:
    kept, lost = (b.emit("and", low(b, x), b.const(mask)) for mask in (~_BEYOND_F32, _BEYOND_F32))
    return b.emit("pack64", _sticky(b, kept, lost, _BEYOND_F32 + 1), high(b, x))


def _long_to_single(b: Builder, x: Node, signed: bool) -> Node:
    size = magnitude(b, x) if signed else x
    shift = b.emit("umin", b.emit("leading_zeros", high(b, size)), b.const(32))
    lost, kept = words_of(b, b.emit("shl64", size, shift))
    result = b.emit("fldexp", b.emit("u2f", _sticky(b, kept, lost, 1)), b.emit("isub", b.const(32), shift))
    return b.emit("or", result, b.emit("and", high(b, x), b.const(1 << 31))) if signed else result


def _integer_to_float(b: Builder, x: Node, bits: int, signed: bool) -> Node:
    """Gives at least 32 bits."""
    prefix = "i" if signed else "u"
    if x.bits == 32:
        return b.emit(f"{prefix}2f64" if bits == 64 else f"{prefix}2f", x)
    if bits < 64:
        return _long_to_single(b, x, signed)
    return b.emit("ffma", b.emit(f"{prefix}2f64", high(b, x)), b.float(2**32, 64), b.emit("u2f64", low(b, x)))


def _float_to_integer(b: Builder, x: Node, bits: int, signed: bool) -> Node:
    x = as_float(b, x, max(x.bits, 32))
    to_word = {True: "f2i", False: "f2u"} if x.bits == 32 else {True: "f64_to_i", False: "f64_to_u"}
    if bits == 32:
        return b.emit(to_word[signed], x)
    b.precise, b.relaxed = True, False
    size = b.emit("ftrunc", b.emit("fabs", x))
    upper = b.emit("ffloor", b.emit("fmul", size, b.float(2**-32, x.bits)))
    lower = b.emit("ffma", upper, b.float(-(2**32), x.bits), size)
    result = b.emit("pack64", b.emit(to_word[False], lower), b.emit(to_word[False], upper))
    return (
        b.emit("select", b.emit("flt", x, b.float(0, x.bits)), negated(b, result), result)
        if signed
        else result
    )


def _convert(from_float: bool, signed: bool = False) -> Handler:
    def handle(t: Context, instruction: Instruction) -> Value:
        b, type, source = t.b, t.types[instruction.result], instruction.operands[0]
        values = t.signed(source) if signed and not from_float else t.values[source]
        if not type.is_float:
            convert = _float_to_integer if from_float else resized
            return [truncate(b, convert(b, x, type.bits, signed), type.width) for x in values]
        if not from_float:
            values = [_integer_to_float(b, x, type.bits, signed) for x in values]
        mode = t.decorations(instruction.result).get("FPRoundingMode")
        if mode and mode[0] >= len(_ROUNDINGS):
            raise Malformed(f"there is no rounding mode {mode[0]}")
        return [as_float(b, x, type.bits, _ROUNDINGS[mode[0]] if mode else None) for x in values]

    return handle


def join_fields(b: Builder, fields: Values, width: int) -> Node:
    """Zero-extended fields as one word, the first lowest."""
    shifted = (b.emit("shl", field, b.const(index * width)) for index, field in enumerate(fields))
    return reduce(lambda lower, upper: b.emit("or", lower, upper), shifted)


def split_fields(b: Builder, word: Node, width: int, count: int) -> list[Node]:
    return [truncate(b, b.emit("ushr", word, b.const(index * width)), width) for index in range(count)]


def bitcast(t: Context, instruction: Instruction) -> Value:
    b, value = t.b, t.values[instruction.operands[0]]
    source, target = t.types[instruction.operands[0]], t.types[instruction.result]
    if source.width == target.width and source.bits == target.bits:
        return value
    given, wanted = min(source.width, 32), min(target.width, 32)
    words = [b.emit("zext16", word) if x.bits == 16 else word for x in value for word in words_of(b, x)]
    if given < wanted:
        count = wanted // given
        words = [join_fields(b, words[at : at + count], given) for at in range(0, len(words), count)]
    elif given > wanted:
        words = [field for word in words for field in split_fields(b, word, wanted, given // wanted)]
    if target.bits == 64:
        return [joined(b, words[at : at + 2]) for at in range(0, len(words), 2)]
    return [b.emit("low16", word) for word in words] if target.bits == 16 else words


HANDLERS: dict[str, Handler] = {
    "ConvertFToS": _convert(from_float=True, signed=True),
    "ConvertFToU": _convert(from_float=True),
    "FConvert": _convert(from_float=True),
    "ConvertSToF": _convert(from_float=False, signed=True),
    "SConvert": _convert(from_float=False, signed=True),
    **dict.fromkeys(
        ("ConvertUToF", "UConvert", "ConvertUToPtr", "ConvertPtrToU"), _convert(from_float=False)
    ),
    "Bitcast": bitcast,
}
