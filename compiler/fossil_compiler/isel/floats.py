"""Float arithmetic and conversions. Modifiers and fused forms are left to the combiner."""

from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import OPS
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel.integers import byte_of
from fossil_compiler.isel.selection import Selection, selects
from fossil_compiler.isel.wide import double
from fossil_compiler.mir.model import VGPR, Dpp, Fields, Instr, Value, constant

_BOTH_WIDTHS = {
    "fadd": "add",
    "fmul": "mul",
    "fmin": "min",
    "fmax": "max",
    "ffma": "fma",
    "frcp": "rcp",
    "frsq": "rsq",
    "fsqrt": "sqrt",
    "fexp2": "exp",
    "flog2": "log",
    "ffloor": "floor",
    "fceil": "ceil",
    "ftrunc": "trunc",
    "fround_even": "rndne",
    "ffract": "fract",
}
_ONE_FORM = {
    "fneg": "p_fneg",
    "fabs": "p_fabs",
    "fsat": "p_fsat",
    "fmul_legacy": "v_mul_legacy_f32",
    "ffma_legacy": "v_fma_legacy_f32",
    "fldexp": "v_ldexp_f32",
    "frexp_mantissa": "v_frexp_mant_f32",
    "frexp_exponent": "v_frexp_exp_i32_f32",
    "cube_face": "v_cubeid_f32",
    "cube_s": "v_cubesc_f32",
    "cube_t": "v_cubetc_f32",
    "cube_major": "v_cubema_f32",
    "f2f32": "v_cvt_f32_f16",
    "pack_half_rtz": "v_cvt_pkrtz_f16_f32",
    "fdot2": "v_dot2_f32_f16",
    "f2i": "v_cvt_i32_f32",
    "i2f": "v_cvt_f32_i32",
}
_DIRECT = {
    (OPS[name], bits): OPCODES[_ONE_FORM.get(name) or f"v_{_BOTH_WIDTHS[name]}_f{bits}"]
    for name in _BOTH_WIDTHS | _ONE_FORM
    for bits in (16, 32)
}
ONE = {16: constant(0x3C00, 2), 32: constant(0x3F800000)}


@selects(" ".join(_BOTH_WIDTHS | _ONE_FORM))
def _direct(s: Selection, node: Node) -> Value:
    if node.bits == 64:
        return double(s, node, _BOTH_WIDTHS.get(node.op.name))
    result = s.program.temp(VGPR, node.bits >> 3)
    instr = Instr(_DIRECT[node.op, node.bits], [result], [s.value(arg) for arg in node.args])
    instr.precise = node.precise
    s.block.instrs.append(instr)
    return result


@selects("fsin_turns fcos_turns")
def _sine(s: Selection, node: Node) -> Value:
    return s.valu(f"v_{node.op.name[1:4]}_f{node.bits}", s.value(node.args[0]), size=node.bits >> 3)


@selects("fcanonicalize")
def _canonicalize(s: Selection, node: Node) -> Value:
    if node.bits == 64:
        return double(s, node, None)
    result = s.valu(f"v_mul_f{node.bits}", ONE[node.bits], s.value(node.args[0]), size=node.bits >> 3)
    s.block.instrs[-1].precise = True
    return result


@selects("f2f16 f2fmp")
def _narrow(s: Selection, node: Node) -> Value:
    name = f"p_cvt_f16_f32_{node.attr}" if node.attr else "v_cvt_f16_f32"
    result = s.valu(name, s.value(node.args[0]), size=2)
    s.block.instrs[-1].precise, s.block.instrs[-1].relaxed = node.precise, node.relaxed
    return result


@selects("f2u")
def _float_to_unsigned(s: Selection, node: Node) -> Value:
    result = s.valu("v_cvt_u32_f32", s.value(node.args[0]))
    return result if node in s.level else s.salu("v_readfirstlane_b32", result)


@selects("u2f")
def _unsigned_to_float(s: Selection, node: Node) -> Value:
    if byte := byte_of(s, node.args[0]):
        return s.valu(f"v_cvt_f32_ubyte{byte[1]}", s.value(byte[0]))
    return s.valu("v_cvt_f32_u32", s.value(node.args[0]))


# For each lane of a quad: the lane to subtract from, and the lane to subtract.
_NEIGHBOURS = {
    "ddx": ((1, 1, 1, 1), (0, 0, 0, 0)),
    "ddy": ((2, 2, 2, 2), (0, 0, 0, 0)),
    "ddx_fine": ((1, 1, 3, 3), (0, 0, 2, 2)),
    "ddy_fine": ((2, 3, 2, 3), (0, 1, 0, 1)),
}


@selects(" ".join(_NEIGHBOURS))
def _derivative(s: Selection, node: Node) -> Value:
    value = s.value(node.args[0])
    if value.kind != VGPR:
        value = s.valu("p_copy", value)
    far, near = _NEIGHBOURS[node.op.name]
    if (value, near) not in s.memo:
        s.memo[value, near] = s.program.temp(VGPR)
        s.emit("v_mov_b32", [s.memo[value, near]], [value], Fields(dpp=Dpp("quad_perm", near)))
    result = s.program.temp(VGPR)
    s.emit("v_sub_f32", [result], [value, s.memo[value, near]], Fields(dpp=Dpp("quad_perm", far)))
    return result
