"""Integer dot products, and those of two halves into a wider sum."""

from fossil_compiler.front.instructions.conversions import as_float, join_fields, split_fields
from fossil_compiler.front.values.context import Context, Handler, Value, sign_extend, truncate
from fossil_compiler.front.values.formulas import fma
from fossil_compiler.front.values.wide import integer, resized
from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import Dot
from fossil_spirv.reader import Instruction


def _has_instruction(t: Context, form: Dot) -> bool:
    if t.has("v_dot4_i32_iu8"):
        return True
    return form.first_signed == form.second_signed and t.has("v_dot4_u32_u8")


def _components(t: Context, key: int, signed: bool) -> Value:
    if t.types[key].size > 1:
        return t.signed(key) if signed else t.values[key]
    fields = split_fields(t.b, t.values[key][0], 8, 4)
    return [sign_extend(t.b, field, 8) for field in fields] if signed else fields


def _saturating_sum(b: Builder, x: Node, y: Node, width: int, signed: bool) -> Node:
    """Of values that are extended to their bits."""
    total, largest = integer(b, "iadd", x, y), b.const((1 << width - signed) - 1, x.bits)
    if width < 32:
        smallest = b.const(-(1 << width - 1) * signed)
        return b.emit("imin", b.emit("imax", total, smallest), largest)
    if not signed:
        return b.emit("select", integer(b, "ult", total, x), largest, total)
    negative = integer(b, "ilt", y, b.const(0, x.bits))
    overflows = b.emit("xor", negative, integer(b, "ilt", total, x))
    return b.emit("select", overflows, b.emit("select", negative, integer(b, "not", largest), largest), total)


def _integer_dot(t: Context, instruction: Instruction) -> Value:
    b, op, ids, result = t.b, instruction.op, instruction.operands, t.types[instruction.result]
    form = Dot(op.startswith("S"), op.startswith("SD"), op.endswith("AccSat"))
    source = t.types[ids[0]]
    of_bytes = source.size == 1 or source.width == 8
    if of_bytes and result.width == 32 and _has_instruction(t, form):
        words = [join_fields(b, t.values[key], 8) for key in ids[:2]]
        return [b.emit("dot4", *words, t.values[ids[2]][0] if form.saturates else b.const(0), attr=form)]
    total = b.const(0, result.bits)
    for x, y in zip(
        _components(t, ids[0], form.first_signed), _components(t, ids[1], form.second_signed), strict=True
    ):
        factors = (
            resized(b, x, result.bits, form.first_signed),
            resized(b, y, result.bits, form.second_signed),
        )
        total = integer(b, "iadd", total, integer(b, "imul", *factors))
    if form.saturates:
        (addend,) = t.signed(ids[2]) if form.first_signed else t.values[ids[2]]
        total = _saturating_sum(b, total, addend, result.width, form.first_signed)
    return [truncate(b, total, result.width)]


def _half_dot(t: Context, instruction: Instruction) -> Values:
    b = t.b
    xs, ys, (addend,) = (t.values[key] for key in instruction.operands)
    b.relaxed = False
    total = as_float(b, addend, 32)
    if t.has("v_dot2_f32_f16"):
        total = b.emit("fdot2", b.emit("pack16", *xs), b.emit("pack16", *ys), total)
    else:
        for x, y in zip(xs, ys, strict=True):
            total = fma(b, as_float(b, x, 32), as_float(b, y, 32), total)
    return [as_float(b, total, addend.bits)]


HANDLERS: dict[str, Handler] = {
    **{f"{signs}Dot{ending}": _integer_dot for signs in ("S", "U", "SU") for ending in ("", "AccSat")},
    "FDot2MixAcc32VALVE": _half_dot,
    "FDot2MixAcc16VALVE": _half_dot,
}
