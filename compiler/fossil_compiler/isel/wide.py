"""64-bit values: doubles, sums and shifts. Each is a pair of registers, whose words may be known apart."""

from collections.abc import Sequence

from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import OPS
from fossil_compiler.isel.selection import Selection, selects
from fossil_compiler.mir.constants import is_inline
from fossil_compiler.mir.model import CONSTANT, VGPR, Value, constant

_FNEG, _FABS, _FMUL = OPS["fneg"], OPS["fabs"], OPS["fmul"]
_ONE = constant(0x3FF << 52, 8)
_SIGN = 1 << 31
_DOUBLES = {
    "f2f64": "v_cvt_f64_f32",
    "i2f64": "v_cvt_f64_i32",
    "u2f64": "v_cvt_f64_u32",
    "f64_to_f32": "v_cvt_f32_f64",
    "f64_to_i": "v_cvt_i32_f64",
    "f64_to_u": "v_cvt_u32_f64",
    "fldexp64": "v_ldexp_f64",
    "frexp_mantissa64": "v_frexp_mant_f64",
    "frexp_exponent64": "v_frexp_exp_i32_f64",
}
_SHIFTS = {
    "shl64": ("s_lshl_b64", "v_lshlrev_b64"),
    "ushr64": ("s_lshr_b64", "v_lshrrev_b64"),
    "ishr64": ("s_ashr_i64", "v_ashrrev_i64"),
}


def words_of(s: Selection, value: Value) -> Sequence[Value]:
    """One word or two, the low first."""
    if value.size < 8:
        return [value]
    if value.kind == CONSTANT:
        return constant(value.bits), constant(value.bits >> 32)
    return s.words.get(value) or (s.extract(value, 0, 4), s.extract(value, 4, 4))


def joined(s: Selection, words: Sequence[Value]) -> Value:
    if len(words) == 1:
        return words[0]
    emit = s.valu if any(word.kind == VGPR for word in words) else s.salu
    pair = emit("p_concat", *words, size=8)
    s.words[pair] = words
    return pair


def vector_sum(s: Selection, verb: str, xs: Sequence[Value], ys: Sequence[Value]) -> Value:
    """`verb` is add or sub."""
    low, high, carry = s.program.temp(VGPR), s.program.temp(VGPR), s.program.mask()
    firsts = [  # a literal would force the short encoding, whose carry is only in VCC
        s.valu("p_copy", word)
        if word.kind == CONSTANT and not (is_inline(word) or s.target.vop3_literal)
        else word
        for word in (xs[0], ys[0])
    ]
    s.emit(f"v_{verb}_co_u32", [low, carry], firsts)
    s.emit(
        "v_addc_co_u32" if verb == "add" else "v_subb_co_u32", [high, s.program.mask()], [xs[1], ys[1], carry]
    )
    return joined(s, [low, high])


@selects("pack64")
def _pack(s: Selection, node: Node) -> Value:
    return joined(s, [s.value(arg) for arg in node.args])


@selects("low32 high32")
def _word(s: Selection, node: Node) -> Value:
    return words_of(s, s.value(node.args[0]))[node.op.name == "high32"]


@selects("iadd64 isub64")
def _sum(s: Selection, node: Node) -> Value:
    verb, (xs, ys) = node.op.name[1:4], (words_of(s, s.value(arg)) for arg in node.args)
    if node in s.level:
        return vector_sum(s, verb, xs, ys)
    low = s.salu(f"s_{verb}_u32", xs[0], ys[0])
    return joined(s, [low, s.salu("s_addc_u32" if verb == "add" else "s_subb_u32", xs[1], ys[1])])


def _in_registers(s: Selection, value: Value) -> Value:
    """A 32-bit literal is extended differently by each kind of instruction."""
    return s.salu("p_copy", value, size=8) if value.kind == CONSTANT and value.bits > 64 else value


@selects(" ".join(_SHIFTS))
def _shift(s: Selection, node: Node) -> Value:
    value, count = _in_registers(s, s.value(node.args[0])), s.value(node.args[1])
    scalar, vector = _SHIFTS[node.op.name]
    return s.valu(vector, count, value, size=8) if node in s.level else s.salu(scalar, value, count, size=8)


def _with_modifiers(s: Selection, name: str, node: Node, args: Sequence[Node]) -> Value:
    """The combiner knows only narrower floats, so a double's neg and abs are folded here."""
    srcs, neg, magnitudes = [], 0, 0
    for index, arg in enumerate(args):
        while s.program.options.modifiers and arg.bits == 64 and arg.op in (_FNEG, _FABS):
            if arg.op is _FABS:
                magnitudes |= 1 << index
            elif not magnitudes >> index & 1:
                neg ^= 1 << index
            arg = arg.args[0]
        srcs.append(s.value(arg))
    result = s.valu(name, *srcs, size=node.bits >> 3)
    instr = s.block.instrs[-1]
    instr.neg, instr.abs, instr.precise = neg, magnitudes, node.precise
    return result


@selects(" ".join(_DOUBLES))
def _convert(s: Selection, node: Node) -> Value:
    return _with_modifiers(s, _DOUBLES[node.op.name], node, node.args)


def double(s: Selection, node: Node, stem: str | None) -> Value:
    """A float operation at 64 bits. `stem` is from its mnemonic, if it has one."""
    if node.op in (_FNEG, _FABS):
        low, high = words_of(s, s.value(node.args[0]))
        name, mask = ("v_xor_b32", _SIGN) if node.op is _FNEG else ("v_and_b32", _SIGN - 1)
        return joined(
            s, [s.valu("p_copy", low) if low.kind != VGPR else low, s.valu(name, constant(mask), high)]
        )
    if stem is None:  # fsat or fcanonicalize
        result = s.valu("v_mul_f64", _ONE, s.value(node.args[0]), size=8)
        s.block.instrs[-1].clamp = node.op.name == "fsat"
        return result
    if stem == "add" and not node.precise:
        for product, addend in (node.args, node.args[::-1]):
            if s.folded(product, _FMUL) and not product.precise and s.defined_in.get(product) is s.block:
                return _with_modifiers(s, "v_fma_f64", node, (*product.args, addend))
    return _with_modifiers(s, f"v_{stem}_f64", node, node.args)
