"""The extended instruction set GLSL.std.450."""

import math
from collections.abc import Callable

from fossil_compiler.front.instructions.arithmetic import each, in_f32
from fossil_compiler.front.instructions.conversions import as_float, bitcast, join_fields, split_fields
from fossil_compiler.front.instructions.pointers import SlotPointer, pointer_at
from fossil_compiler.front.instructions.stage_io import sample_offset
from fossil_compiler.front.values import formulas
from fossil_compiler.front.values.context import Context, Handler, Value, sign_extend, truncate
from fossil_compiler.front.values.formulas import choose, clamp, dot, fma, less, mul, sub
from fossil_compiler.front.values.wide import integer, low, magnitude, resized
from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.nodes import Node
from fossil_spirv import enums
from fossil_spirv.errors import Unsupported
from fossil_spirv.reader import Instruction


def _whole(function: Callable[..., Values]) -> Handler:
    """A function of whole vectors or matrices."""
    return lambda t, instruction: function(t.b, *[t.values[key] for key in instruction.operands])


def _normalize(b: Builder, xs: Values) -> Values:
    if len(xs) == 1:
        return [formulas.sign(b, xs[0])]
    scale = b.emit("frsq", dot(b, xs, xs))
    return [mul(b, x, scale) for x in xs]


def _distance(b: Builder, xs: Values, ys: Values) -> Values:
    return [formulas.length(b, [sub(b, x, y) for x, y in zip(xs, ys, strict=True)])]


def _cross(b: Builder, xs: Values, ys: Values) -> Values:
    return [sub(b, mul(b, xs[i], ys[j]), mul(b, xs[j], ys[i])) for i, j in ((1, 2), (2, 0), (0, 1))]


def _face_forward(b: Builder, normal: Values, incident: Values, reference: Values) -> Values:
    facing = less(b, dot(b, reference, incident), 0.0, normal[0].bits)
    return [b.emit("select", facing, x, b.emit("fneg", x)) for x in normal]


def _reflect(b: Builder, incident: Values, normal: Values) -> Values:
    twice = mul(b, dot(b, normal, incident), 2.0)
    return [sub(b, i, mul(b, twice, n)) for i, n in zip(incident, normal, strict=True)]


def _refract(b: Builder, incident: Values, normal: Values, ratio: Values) -> Values:
    bits = incident[0].bits
    eta = as_float(b, ratio[0], bits)
    cosine = dot(b, normal, incident)
    k = sub(b, 1.0, mul(b, mul(b, eta, eta), sub(b, 1.0, mul(b, cosine, cosine))))
    along, total = fma(b, eta, cosine, b.emit("fsqrt", k)), less(b, k, 0.0, bits)
    return [
        choose(b, total, 0.0, sub(b, mul(b, eta, i), mul(b, along, n)), bits)
        for i, n in zip(incident, normal, strict=True)
    ]


def _fma(b: Builder, x: Node, y: Node, z: Node) -> Node:
    """Split for the rules' sake, unless the switch is off that would fuse it again."""
    if b.precise:
        return b.emit("ffma", x, y, z)
    product = mul(b, x, y)
    if product.op.name == "fmul" and not (b.options.mad16 if x.bits == 16 else b.options.mad32):
        return b.emit("ffma", x, y, z)
    if product.op.name == "fmul_legacy":  # no rule gains from the split
        whole = b.emit("ffma", x, y, z)
        if whole.op.name == "ffma_legacy":
            return whole
    return formulas.add(b, product, z)


def _by_exponent(b: Builder, name: str, x: Node, *rest: Node) -> Node:
    """These have no f16 form."""
    return b.emit(f"{name}64", x, *rest) if x.bits == 64 else b.emit(name, as_float(b, x, 32), *rest)


def _modf(t: Context, instruction: Instruction) -> Value:
    b, xs = t.b, t.values[instruction.operands[0]]
    wholes = [b.emit("ftrunc", x) for x in xs]
    return _pair(t, instruction, [sub(b, x, whole) for x, whole in zip(xs, wholes, strict=True)], wholes)


def _frexp(t: Context, instruction: Instruction) -> Value:
    b, xs = t.b, t.values[instruction.operands[0]]
    holder = t.types[instruction.operands[1] if instruction.operands[1:] else instruction.result]
    mantissas = [as_float(b, _by_exponent(b, "frexp_mantissa", x), x.bits) for x in xs]
    type = holder.members[-1]
    words = [resized(b, _by_exponent(b, "frexp_exponent", x), type.bits, True) for x in xs]
    exponents = [truncate(b, word, type.width) for word in words]
    return _pair(t, instruction, mantissas, exponents)


def _pair(t: Context, instruction: Instruction, first: Value, second: Value) -> Value:
    """The second result is stored through a pointer if there is one, and else part of a structure."""
    if not instruction.operands[1:]:
        return [*first, *second]
    pointer_at(t, instruction.operands[1]).store(t, second)
    return first


def _ldexp(t: Context, instruction: Instruction) -> Value:
    b, pairs = t.b, zip(t.values[instruction.operands[0]], t.signed(instruction.operands[1]), strict=True)

    def word(exponent: Node) -> Node:
        """Too large a one is undefined, but too small a one must give zero."""
        if exponent.bits < 64:
            return exponent
        return low(b, integer(b, "imax", exponent, b.const(-(2**31), 64)))

    return [as_float(b, _by_exponent(b, "fldexp", x, word(exponent)), x.bits) for x, exponent in pairs]


def _most_significant(name: str) -> Callable[[Builder, Node], Node]:
    def find(b: Builder, x: Node) -> Node:
        leading = integer(b, name, x)
        return b.emit(
            "select",
            b.emit("ilt", leading, b.const(0)),
            leading,
            b.emit("isub", b.const(x.bits - 1), leading),
        )

    return find


def _pack(width: int, signed: bool) -> Handler:
    def pack(b: Builder, xs: Values) -> Values:
        b.relaxed = False
        scaled = [mul(b, clamp(b, x, -1.0 if signed else 0.0, 1.0), 2.0 ** (width - signed) - 1) for x in xs]
        words = [b.emit("f2i" if signed else "f2u", b.emit("fround_even", x)) for x in scaled]
        return [join_fields(b, [truncate(b, word, width) if signed else word for word in words], width)]

    return _whole(pack)


def _unpack(width: int, signed: bool) -> Handler:
    def unpack(b: Builder, word: Values) -> Values:
        b.relaxed = False
        fields, scale = split_fields(b, word[0], width, 32 // width), 1 / (2 ** (width - signed) - 1)
        if not signed:
            return [mul(b, b.emit("u2f", field), scale) for field in fields]
        numbers = [b.emit("i2f", sign_extend(b, field, width)) for field in fields]
        return [b.emit("fmax", mul(b, number, scale), b.float(-1)) for number in numbers]

    return _whole(unpack)


def _pack_half(b: Builder, xs: Values) -> Values:
    if b.function.float16.rounding == "rtne":
        return [b.emit("pack16", b.emit("f2f16", xs[0]), b.emit("f2f16", xs[1]))]
    return [b.emit("pack_half_rtz", xs[0], xs[1])]


def _interpolate(sampling: str) -> Handler:
    def handle(t: Context, instruction: Instruction) -> Value:
        t.require_fragment_stage()
        t.b.relaxed = False
        pointer, rest = (
            t.reference(instruction.operands[0]),
            [t.values[key] for key in instruction.operands[1:]],
        )
        if not isinstance(pointer, SlotPointer) or pointer.variable.ports is None:
            raise Unsupported("interpolating a copy of an input")
        if sampling == "centroid":
            return pointer.load(t, sampling=sampling)
        x, y = (
            sample_offset(t, rest[0][0]) if sampling == "sample" else (as_float(t.b, x, 32) for x in rest[0])
        )
        return pointer.load(t, sampling="offset", offset=(x, y))

    return handle


def _integer_clamp(above: str, below: str) -> Callable[..., Node]:
    return lambda b, x, least, most: integer(b, below, integer(b, above, x, least), most)


_SIGNED_CLAMP = _integer_clamp("imax", "imin")
_DIRECT = {
    "Round": "fround_even",
    "RoundEven": "fround_even",
    "Trunc": "ftrunc",
    "FAbs": "fabs",
    "Floor": "ffloor",
    "Ceil": "fceil",
    "Fract": "ffract",
    "Exp2": "fexp2",
    "Log2": "flog2",
    "Sqrt": "fsqrt",
    "InverseSqrt": "frsq",
    "FMin": "fmin",
    "NMin": "fmin",
    "FMax": "fmax",
    "NMax": "fmax",
    "UMin": "umin",
    "UMax": "umax",
}
_INSTRUCTIONS: dict[str, Handler] = {name: each(op) for name, op in _DIRECT.items()} | {
    "FSign": each(formulas.sign),
    "Radians": each(lambda b, x: mul(b, x, math.pi / 180)),
    "Degrees": each(lambda b, x: mul(b, x, 180 / math.pi)),
    "Sin": each(formulas.sin),
    "Cos": each(formulas.cos),
    "Tan": each(lambda b, x: formulas.divide(b, formulas.sin(b, x), formulas.cos(b, x))),
    "Asin": each(in_f32(formulas.asin)),
    "Acos": each(in_f32(formulas.acos)),
    "Atan": each(in_f32(formulas.atan)),
    "Atan2": each(in_f32(formulas.atan2)),
    "Sinh": each(in_f32(formulas.sinh)),
    "Cosh": each(in_f32(formulas.cosh)),
    "Tanh": each(in_f32(formulas.tanh)),
    "Asinh": each(in_f32(formulas.asinh)),
    "Acosh": each(in_f32(formulas.acosh)),
    "Atanh": each(in_f32(formulas.atanh)),
    "Pow": each(formulas.power),
    "Exp": each(formulas.exp),
    "Log": each(formulas.log),
    "FClamp": each(clamp),
    "NClamp": each(clamp),
    "FMix": each(formulas.mix),
    "Step": each(lambda b, edge, x: choose(b, b.emit("flt", x, edge), 0.0, 1.0, x.bits)),
    "SmoothStep": each(formulas.smoothstep),
    "Fma": each(_fma),
    "Modf": _modf,
    "ModfStruct": _modf,
    "Frexp": _frexp,
    "FrexpStruct": _frexp,
    "Ldexp": _ldexp,
    "SAbs": each(magnitude, signed=True, wraps=True),
    "SSign": each(
        lambda b, x: _SIGNED_CLAMP(b, x, b.const(-1, x.bits), b.const(1, x.bits)), signed=True, wraps=True
    ),
    "SMin": each("imin", signed=True, wraps=True),
    "SMax": each("imax", signed=True, wraps=True),
    "SClamp": each(_SIGNED_CLAMP, signed=True, wraps=True),
    "UClamp": each(_integer_clamp("umax", "umin")),
    "FindILsb": each("find_lsb", wraps=True),
    "FindUMsb": each(_most_significant("leading_zeros"), wraps=True),
    "FindSMsb": each(_most_significant("leading_signs"), signed=True, wraps=True),
    "PackSnorm4x8": _pack(8, signed=True),
    "PackUnorm4x8": _pack(8, signed=False),
    "PackSnorm2x16": _pack(16, signed=True),
    "PackUnorm2x16": _pack(16, signed=False),
    "UnpackSnorm4x8": _unpack(8, signed=True),
    "UnpackUnorm4x8": _unpack(8, signed=False),
    "UnpackSnorm2x16": _unpack(16, signed=True),
    "UnpackUnorm2x16": _unpack(16, signed=False),
    "PackHalf2x16": _whole(_pack_half),
    "UnpackHalf2x16": _whole(
        lambda b, x: [b.emit("f2f32", b.emit(half, x[0])) for half in ("low16", "high16")]
    ),
    "PackDouble2x32": bitcast,
    "UnpackDouble2x32": bitcast,
    "Length": _whole(lambda b, xs: [formulas.length(b, xs)]),
    "Distance": _whole(_distance),
    "Cross": _whole(_cross),
    "Normalize": _whole(_normalize),
    "FaceForward": _whole(_face_forward),
    "Reflect": _whole(_reflect),
    "Refract": _whole(_refract),
    "Determinant": _whole(lambda b, matrix: [formulas.determinant(b, matrix)]),
    "MatrixInverse": _whole(formulas.inverse),
    "InterpolateAtCentroid": _interpolate("centroid"),
    "InterpolateAtSample": _interpolate("sample"),
    "InterpolateAtOffset": _interpolate("offset"),
}


def _extended(t: Context, instruction: Instruction) -> Value | None:
    op, type, result, operands, word = instruction
    imported = t.module.imports[operands[0]]
    if imported != "GLSL.std.450":
        raise Unsupported(f"the instruction set {imported}")
    name = enums.GLSL_STD_450[operands[1]]
    return _INSTRUCTIONS[name](t, Instruction(op, type, result, operands[2:], word))


HANDLERS: dict[str, Handler] = {"ExtInst": _extended}
