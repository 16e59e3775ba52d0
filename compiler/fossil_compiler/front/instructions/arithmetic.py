"""Arithmetic and comparisons."""

import math
from collections.abc import Callable
from functools import reduce

from fossil_compiler.front.instructions.conversions import as_float
from fossil_compiler.front.values import formulas
from fossil_compiler.front.values.context import Context, Handler, Value, truncate
from fossil_compiler.front.values.wide import integer, low, negated, resized
from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.fold import controls_of
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST, FLOAT, OPS
from fossil_spirv.reader import Instruction

Scalar = Callable[..., Node]
"""A function of a builder and of one component of each operand."""


def _as_function(operation: str | Scalar) -> Scalar:
    if not isinstance(operation, str):
        return operation
    op = OPS[operation]
    if op.takes and op.takes[0] != FLOAT and op.pure:
        return lambda b, *args: integer(b, op.name, *args)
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
        if wraps and type.width != 32:
            return [truncate(b, resized(b, word, type.bits, True), type.width) for word in results]
        return [low(b, word) for word in results] if wraps else results

    return handle


def _swapped(name: str) -> Scalar:
    function = _as_function(name)
    return lambda b, x, y: function(b, y, x)


def _negated(operation: str | Scalar) -> Scalar:
    function = _as_function(operation)
    return lambda b, x, y: b.emit("not", function(b, x, y))


def _less_or_greater(b: Builder, x: Node, y: Node) -> Node:
    """Unless the shader asks, NaNs need only be right in the idiom that compares a value with itself."""
    if controls_of(b.function, x.bits).preserve_special or x is y:
        return b.emit("or", b.emit("flt", x, y), b.emit("flt", y, x))
    return b.emit("fne", x, y)


def _signed_modulo(b: Builder, x: Node, y: Node) -> Node:
    """The result has the divisor's sign."""
    if y.op is CONST and y.attr.bit_count() == 1 and y.attr < 2**31:
        return integer(b, "umod", x, y)
    rest, zero = integer(b, "irem", x, y), b.const(0, x.bits)
    if y.bits == 32 and b.facts.is_natural(y):
        opposite = b.emit("ilt", rest, zero)
    else:
        differ = integer(b, "ilt", integer(b, "xor", rest, y), zero)
        opposite = b.emit("and", integer(b, "ine", rest, zero), differ)
    return b.emit("select", opposite, integer(b, "iadd", rest, y), rest)


def _bit_field(function: Scalar) -> Handler:
    """The last two operands are an offset and a count. A count of all bits is valid, but shifts wrap."""

    def handle(t: Context, instruction: Instruction) -> Value:
        b, (*keys, offset_id, count_id) = t.b, instruction.operands
        offset, count, type = t.word(offset_id), t.word(count_id), t.types[instruction.result]
        whole = b.emit("uge", count, b.const(type.bits))
        return [
            truncate(b, b.emit("select", whole, row[-1], function(b, *row, offset, count)), type.width)
            for row in zip(*(t.values[key] for key in keys), strict=True)
        ]

    return handle


def _extract(signed: bool) -> Scalar:
    def extract(b: Builder, x: Node, offset: Node, count: Node) -> Node:
        if x.bits == 32:
            return b.emit("ibfe" if signed else "ubfe", x, offset, count)
        unused = b.emit("isub", b.const(64), count)
        at_top = integer(b, "shl", x, b.emit("isub", unused, offset))
        field = integer(b, "ishr" if signed else "ushr", at_top, unused)
        return b.emit("select", b.emit("ieq", count, b.const(0)), b.const(0, 64), field)

    return extract


def _insert(b: Builder, x: Node, field: Node, offset: Node, count: Node) -> Node:
    ones = integer(b, "iadd", integer(b, "shl", b.const(1, x.bits), count), b.const(-1, x.bits))
    mask = integer(b, "shl", ones, offset)
    moved = integer(b, "and", integer(b, "shl", field, offset), mask)
    return integer(b, "or", moved, integer(b, "and", x, integer(b, "not", mask)))


def _bit_reverse(t: Context, instruction: Instruction) -> Value:
    b, type = t.b, t.types[instruction.result]
    unused = b.const(type.bits - type.width)
    return [
        integer(b, "ushr", integer(b, "bit_reverse", x), unused) for x in t.values[instruction.operands[0]]
    ]


def _with_overflow(name: str, high: str, signed: bool = False) -> Handler:
    """The instructions that give a structure of the result and its carry, borrow or upper half."""

    def handle(t: Context, instruction: Instruction) -> Value:
        b, width = t.b, t.types[instruction.result].element.width
        xs, ys = map(t.signed if signed else t.values.__getitem__, instruction.operands)
        words = [integer(b, name, x, y) for x, y in zip(xs, ys, strict=True)]
        lows = [truncate(b, word, width) for word in words]
        if high in ("carry", "borrow"):
            pairs = zip(lows, xs, strict=True) if high == "carry" else zip(xs, ys, strict=True)
            highs = [
                b.emit("select", integer(b, "ult", *pair), b.const(1, xs[0].bits), b.const(0, xs[0].bits))
                for pair in pairs
            ]
        elif width >= 32:
            highs = [integer(b, high, x, y) for x, y in zip(xs, ys, strict=True)]
        else:
            highs = [b.emit("ubfe", word, b.const(width), b.const(width)) for word in words]
        return lows + highs

    return handle


def in_f32(function: Scalar) -> Scalar:
    """For operations that have no f16 form, or that would be too coarse in it."""

    def apply(b: Builder, *args: Node) -> Node:
        b.relaxed = False
        return as_float(b, function(b, *(as_float(b, arg, 32) for arg in args)), args[0].bits)

    return apply


def _quantize(b: Builder, x: Node) -> Node:
    """Rounding to nearest, whatever the mode, makes an overflow infinite."""
    b.relaxed = False
    rounding = "rtne" if b.function.float16.rounding == "rtz" else None
    rounded = b.emit("f2f32", b.emit("f2f16", x, attr=rounding))
    tiny = formulas.less(b, b.emit("fabs", rounded), 2.0**-14, 32)
    return b.emit("select", tiny, b.emit("and", x, b.const(0x80000000)), rounded)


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
    "SNegate": each(negated, wraps=True),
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
    "BitCount": each("bit_count", wraps=True),
    "BitReverse": _bit_reverse,
    "BitFieldInsert": _bit_field(_insert),
    "BitFieldUExtract": _bit_field(_extract(signed=False)),
    "BitFieldSExtract": _bit_field(_extract(signed=True)),
    "LogicalAnd": each("and"),
    "LogicalOr": each("or"),
    "LogicalNot": each("not"),
    "LogicalNotEqual": each("xor"),
    "LogicalEqual": each(_negated("xor")),
    "Any": _reduction("or"),
    "All": _reduction("and"),
    "QuantizeToF16": each(_quantize),
    **_derivatives("", ""),
    **_derivatives("Coarse", ""),
    **_derivatives("Fine", "_fine"),
}
