"""Arithmetic, comparisons and conversions."""

import math
from collections.abc import Callable
from functools import reduce

from fossil_compiler.errors import Malformed
from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST, OPS
from fossil_compiler.spirv import formulas
from fossil_compiler.spirv.context import Context, Handler, Value, truncate
from fossil_compiler.spirv.reader import Instruction

Scalar = Callable[..., Node]
"""A function of a builder and of one component of each operand."""

_ROUNDINGS = ("rtne", "rtz", "rtpi", "rtni")


def _as_function(operation: str | Scalar) -> Scalar:
    if not isinstance(operation, str):
        return operation
    op = OPS[operation]
    if op.bits < 0:
        return lambda b, *args: b.make(op, args, args[-1].bits, None)
    return lambda b, *args: b.make(op, args, op.bits, None)


def each(operation: str | Scalar, signed: bool = False, wraps: bool = False) -> Handler:
    """Component by component; a scalar operand goes with every component.

    Narrow integer operands are sign-extended if `signed`, and the result is cut to its width if `wraps`.
    """
    function = _as_function(operation)

    def handle(t: Context, instruction: Instruction) -> Value:
        b, type = t.b, t.types[instruction.result]
        operands = list(map(t.signed if signed else t.values.__getitem__, instruction.operands))
        if type.size == 1:
            results = [function(b, *[operand[0] for operand in operands])]
        else:
            spread = [list(operand) * type.size if len(operand) == 1 else operand for operand in operands]
            results = [function(b, *row) for row in zip(*spread, strict=True)]
        return [truncate(b, word, type.width) for word in results] if wraps and type.width < 32 else results

    return handle


def _swapped(name: str) -> Scalar:
    return lambda b, x, y: b.emit(name, y, x)


def _negated(operation: str | Scalar) -> Scalar:
    function = _as_function(operation)
    return lambda b, x, y: b.emit("not", function(b, x, y))


def _less_or_greater(b: Builder, x: Node, y: Node) -> Node:
    """Unless the shader asks, NaNs need only be right in the idiom that compares a value with itself."""
    controls = b.function.float16 if x.bits == 16 else b.function.float32
    if controls.preserve_special or x is y:
        return b.emit("or", b.emit("flt", x, y), b.emit("flt", y, x))
    return b.emit("fne", x, y)


def _signed_modulo(b: Builder, x: Node, y: Node) -> Node:
    """The result has the divisor's sign."""
    if y.op is CONST and y.attr.bit_count() == 1 and y.attr < 2**31:
        return b.emit("umod", x, y)
    rest, zero = b.emit("irem", x, y), b.const(0)
    if b.facts.is_natural(y):
        opposite = b.emit("ilt", rest, zero)
    else:
        opposite = b.emit("and", b.emit("ine", rest, zero), b.emit("ilt", b.emit("xor", rest, y), zero))
    return b.emit("select", opposite, b.emit("iadd", rest, y), rest)


def _extract(name: str) -> Scalar:
    """A count of 32 is valid, but the hardware takes it modulo 32."""
    return lambda b, word, offset, count: b.emit(
        "select", b.emit("uge", count, b.const(32)), word, b.emit(name, word, offset, count)
    )


def _insert(b: Builder, word: Node, field: Node, offset: Node, count: Node) -> Node:
    mask = b.emit("shl", b.emit("iadd", b.emit("shl", b.const(1), count), b.const(-1)), offset)
    moved = b.emit("and", b.emit("shl", field, offset), mask)
    merged = b.emit("or", moved, b.emit("and", word, b.emit("not", mask)))
    return b.emit("select", b.emit("uge", count, b.const(32)), field, merged)


def _bit_reverse(t: Context, instruction: Instruction) -> Value:
    unused = t.b.const(32 - t.types[instruction.result].width)
    return [t.b.emit("ushr", t.b.emit("bit_reverse", x), unused) for x in t.values[instruction.operands[0]]]


def _with_overflow(low: str, high: str, signed: bool = False) -> Handler:
    """The instructions that give a structure of the result and its carry, borrow or upper half."""

    def handle(t: Context, instruction: Instruction) -> Value:
        b, width = t.b, t.types[instruction.result].element.width
        xs, ys = map(t.signed if signed else t.values.__getitem__, instruction.operands)
        words = [b.emit(low, x, y) for x, y in zip(xs, ys, strict=True)]
        lows = [truncate(b, word, width) for word in words]
        if high in ("carry", "borrow"):
            pairs = zip(lows, xs, strict=True) if high == "carry" else zip(xs, ys, strict=True)
            highs = [b.emit("select", b.emit("ult", *pair), b.const(1), b.const(0)) for pair in pairs]
        elif width == 32:
            highs = [b.emit(high, x, y) for x, y in zip(xs, ys, strict=True)]
        else:
            highs = [b.emit("ubfe", word, b.const(width), b.const(width)) for word in words]
        return lows + highs

    return handle


def widened(b: Builder, x: Node) -> Node:
    return x if x.bits == 32 else b.emit("f2f32", x)


def in_f32(function: Scalar) -> Scalar:
    """For operations that have no f16 form, or that would be too coarse in it."""

    def apply(b: Builder, *args: Node) -> Node:
        b.relaxed = False
        result = function(b, *(widened(b, arg) for arg in args))
        return result if args[0].bits == 32 else b.emit("f2f16", result)

    return apply


def _to_float(name: str | None) -> Handler:
    def handle(t: Context, instruction: Instruction) -> Value:
        b, source = t.b, instruction.operands[0]
        values = t.signed(source) if name == "i2f" else t.values[source]
        words = [b.emit(name, x) if name else widened(b, x) for x in values]
        if t.types[instruction.result].width == 32:
            return words
        rounding = t.decorations(instruction.result).get("FPRoundingMode")
        if rounding and rounding[0] >= len(_ROUNDINGS):
            raise Malformed(f"there is no rounding mode {rounding[0]}")
        return [b.emit("f2f16", word, attr=_ROUNDINGS[rounding[0]] if rounding else None) for word in words]

    return handle


def _quantize(b: Builder, x: Node) -> Node:
    """Rounding to nearest, whatever the mode, makes an overflow infinite."""
    b.relaxed = False
    rounding = "rtne" if b.function.float16.rounding == "rtz" else None
    rounded = b.emit("f2f32", b.emit("f2f16", x, attr=rounding))
    tiny = formulas.less(b, b.emit("fabs", rounded), 2.0**-14, 32)
    return b.emit("select", tiny, b.emit("and", x, b.const(0x80000000)), rounded)


def join_fields(b: Builder, fields: Values, width: int) -> Node:
    """Zero-extended fields as one word, the first lowest."""
    shifted = (b.emit("shl", field, b.const(index * width)) for index, field in enumerate(fields))
    return reduce(lambda low, high: b.emit("or", low, high), shifted)


def split_fields(b: Builder, word: Node, width: int, count: int) -> list[Node]:
    return [truncate(b, b.emit("ushr", word, b.const(index * width)), width) for index in range(count)]


def _bitcast(t: Context, instruction: Instruction) -> Value:
    b, value = t.b, t.values[instruction.operands[0]]
    source, target = t.types[instruction.operands[0]], t.types[instruction.result]
    if source.width == target.width and source.bits == target.bits:
        return value
    words = [b.emit("zext16", x) if x.bits == 16 else x for x in value]
    if source.width < target.width:
        count = target.width // source.width
        words = [join_fields(b, words[at : at + count], source.width) for at in range(0, len(words), count)]
    elif source.width > target.width:
        count = source.width // target.width
        words = [field for word in words for field in split_fields(b, word, target.width, count)]
    return [b.emit("low16", word) for word in words] if target.bits == 16 else words


def _reduction(name: str) -> Handler:
    return lambda t, i: [reduce(lambda x, y: t.b.emit(name, x, y), t.values[i.operands[0]])]


def _derivative(function: Scalar) -> Handler:
    apply = each(in_f32(function))

    def handle(t: Context, instruction: Instruction) -> Value | None:
        t.require_fragment_stage()
        return apply(t, instruction)

    return handle


def _derivatives(suffix: str, ending: str) -> dict[str, Handler]:
    across, down = _as_function("ddx" + ending), _as_function("ddy" + ending)
    return {
        "DPdx" + suffix: _derivative(across),
        "DPdy" + suffix: _derivative(down),
        "Fwidth" + suffix: _derivative(
            lambda b, x: b.emit("fadd", b.emit("fabs", across(b, x)), b.emit("fabs", down(b, x)))
        ),
    }


_FLOAT_COMPARISONS: dict[str, str | Scalar] = {
    "FOrdEqual": "feq",
    "FUnordNotEqual": "fne",
    "FOrdNotEqual": _less_or_greater,
    "FUnordEqual": _negated(_less_or_greater),
    "FOrdLessThan": "flt",
    "FOrdGreaterThan": _swapped("flt"),
    "FOrdGreaterThanEqual": "fge",
    "FOrdLessThanEqual": _swapped("fge"),
    "FUnordLessThan": _negated("fge"),
    "FUnordGreaterThan": _negated(_swapped("fge")),
    "FUnordGreaterThanEqual": _negated("flt"),
    "FUnordLessThanEqual": _negated(_swapped("flt")),
}

HANDLERS: dict[str, Handler] = {
    "FNegate": each("fneg"),
    "FAdd": each("fadd"),
    "FSub": each(formulas.sub),
    "FMul": each("fmul"),
    "VectorTimesScalar": each("fmul"),
    "MatrixTimesScalar": each("fmul"),
    "FDiv": each(formulas.divide),
    "FMod": each(lambda b, x, y: formulas.modulo(b, x, y, "ffloor")),
    "FRem": each(lambda b, x, y: formulas.modulo(b, x, y, "ftrunc")),
    "FmaKHR": each("ffma"),
    "Dot": lambda t, i: [formulas.dot(t.b, t.values[i.operands[0]], t.values[i.operands[1]])],
    "IsNan": each(lambda b, x: b.emit("fne", x, x)),
    "IsInf": each(lambda b, x: b.emit("feq", b.emit("fabs", x), b.float(math.inf, x.bits))),
    **{name: each(operation) for name, operation in _FLOAT_COMPARISONS.items()},
    "SNegate": each(lambda b, x: b.emit("isub", b.const(0), x), wraps=True),
    "IAdd": each("iadd", wraps=True),
    "ISub": each("isub", wraps=True),
    "IMul": each("imul", wraps=True),
    "UDiv": each("udiv"),
    "UMod": each("umod"),
    "SDiv": each("idiv", signed=True, wraps=True),
    "SRem": each("irem", signed=True, wraps=True),
    "SMod": each(_signed_modulo, signed=True, wraps=True),
    "IAddCarry": _with_overflow("iadd", "carry"),
    "ISubBorrow": _with_overflow("isub", "borrow"),
    "UMulExtended": _with_overflow("imul", "umul_high"),
    "SMulExtended": _with_overflow("imul", "imul_high", signed=True),
    "IEqual": each("ieq"),
    "INotEqual": each("ine"),
    "ULessThan": each("ult"),
    "UGreaterThan": each(_swapped("ult")),
    "UGreaterThanEqual": each("uge"),
    "ULessThanEqual": each(_swapped("uge")),
    "SLessThan": each("ilt", signed=True),
    "SGreaterThan": each(_swapped("ilt"), signed=True),
    "SGreaterThanEqual": each("ige", signed=True),
    "SLessThanEqual": each(_swapped("ige"), signed=True),
    "ShiftLeftLogical": each("shl", wraps=True),
    "ShiftRightLogical": each("ushr"),
    "ShiftRightArithmetic": each("ishr", signed=True, wraps=True),
    "BitwiseAnd": each("and"),
    "BitwiseOr": each("or"),
    "BitwiseXor": each("xor"),
    "Not": each("not", wraps=True),
    "BitCount": each("bit_count"),
    "BitReverse": _bit_reverse,
    "BitFieldInsert": each(_insert, wraps=True),
    "BitFieldUExtract": each(_extract("ubfe")),
    "BitFieldSExtract": each(_extract("ibfe"), wraps=True),
    "LogicalAnd": each("and"),
    "LogicalOr": each("or"),
    "LogicalNot": each("not"),
    "LogicalNotEqual": each("xor"),
    "LogicalEqual": each(_negated("xor")),
    "Any": _reduction("or"),
    "All": _reduction("and"),
    "ConvertFToS": each(lambda b, x: b.emit("f2i", widened(b, x)), wraps=True),
    "ConvertFToU": each(lambda b, x: b.emit("f2u", widened(b, x)), wraps=True),
    "ConvertSToF": _to_float("i2f"),
    "ConvertUToF": _to_float("u2f"),
    "FConvert": _to_float(None),
    "UConvert": each(lambda b, x: x, wraps=True),
    "SConvert": each(lambda b, x: x, signed=True, wraps=True),
    "QuantizeToF16": each(_quantize),
    "Bitcast": _bitcast,
    **_derivatives("", ""),
    **_derivatives("Coarse", ""),
    **_derivatives("Fine", "_fine"),
}
