"""What an instruction can do with the halves of a VGPR. These hold before allocation too."""

from fossil_compiler.isa.opcodes import OPCODES, Format, Opcode
from fossil_compiler.isa.targets import HighHalf, Target
from fossil_compiler.mir.constants import is_literal
from fossil_compiler.mir.model import VCC, VGPR, Instr
from fossil_compiler.options import Options

HIGH_STORES = {
    OPCODES[name]: OPCODES[name + "_d16_hi"]
    for name in ("buffer_store_byte", "buffer_store_short", "ds_write_b8", "ds_write_b16")
}
HALF_LOADS = {  # into the low half and into the high half
    OPCODES[name]: (OPCODES[half], OPCODES[half + "_hi"])
    for half, plain in (("buffer_load_short_d16", "buffer_load_ushort"), ("ds_read_u16_d16", "ds_read_u16"))
    for name in (plain, half, half + "_hi")
}
HALF_FORMS = {OPCODES[f"v_{name}_b32"]: OPCODES[f"v_{name}_b16"] for name in ("mov", "xor", "cndmask")}
_ACCUMULATING = {op.general: op for op in OPCODES.values() if op.general and op.tied is not None}
_SHORT = (Format.VOP1, Format.VOP2, Format.VOPC)
_NARROW_RTZ = OPCODES["p_cvt_f16_f32_rtz"]


def _has_literal(instr: Instr) -> bool:
    return any(is_literal(instr, index) for index in range(len(instr.srcs)))


def allows_sdwa(instr: Instr, target: Target) -> bool:
    op = instr.op
    if not target.sdwa or op.wide or op.formats[target.name] not in _SHORT:
        return False
    if op.short_only or op.tied is not None or op is _NARROW_RTZ:
        return False
    if op.result == "f16x2" or instr.fields.dpp:
        return False
    if (op.mask_source and instr.srcs[-1].reg != VCC) or (op.carry and instr.defs[1].reg != VCC):
        return False
    if target.sdwa_scalars:
        return not _has_literal(instr)
    if instr.omod or (op.result == "mask" and instr.defs[0].reg != VCC):
        return False
    return all(source.kind == VGPR for source in instr.srcs[:2])


def allows_op_sel(instr: Instr, target: Target) -> bool:
    """Whether the instruction, or the mad or fma that it abbreviates, has bits that name halves."""
    op = instr.op
    if target.true16 and op.format is not Format.VOP3P:
        has_halves = op.half_operands or (op in HALF_FORMS and instr.defs[0].size == 2)
        return bool(has_halves) and op is not _NARROW_RTZ and not instr.fields.dpp
    if op.general is not None:
        return op.general.op_sel and target.op_sel and (target.vop3_literal or not _has_literal(instr))
    if op.format is Format.VOP3P:
        return True
    if op.result == "b16" and op.formats[target.name] is Format.VOP3:
        return True
    return op.op_sel and target.op_sel


def can_read_high(instr: Instr, index: int, target: Target) -> bool:
    """Whether the 2-byte source `index` may lie in the high half of its VGPR."""
    op = instr.op
    if op.valu:
        return allows_op_sel(instr, target) or allows_sdwa(instr, target)
    return op in HIGH_STORES and target.d16 and index == len(instr.srcs) - 1


def can_write_half(instr: Instr, target: Target) -> bool:
    """Whether some form writes the 2-byte result to either half and keeps the other."""
    if instr.op.valu:
        return allows_op_sel(instr, target) or allows_sdwa(instr, target)
    return instr.op.format is Format.VINTERP or (instr.op in HALF_LOADS and target.d16)


def clears_high(instr: Instr, target: Target) -> bool:
    """Whether the plain form, which writes a 2-byte result to the low half, destroys the high half."""
    op = instr.op
    if target.keeps_high_half is HighHalf.NONE or op.result not in ("f16", "b16") or op is _NARROW_RTZ:
        return True
    return target.keeps_high_half is HighHalf.SOME and not (op.op_sel or op.mix or op.general or op.loads)


def accumulating_form(instr: Instr, target: Target, options: Options | None = None) -> Opcode | None:
    """The mac or fmac for this mad or fma, should the result take the addend's register.

    With `options`, the 16-bit and legacy forms obey their switches.
    """
    form = _ACCUMULATING.get(instr.op)
    if form is None or not form.exists(target) or instr.neg or instr.abs or instr.clamp or instr.omod:
        return None
    if options and not (
        options.mad16 if form.result == "f16" else options.legacy_mul or "legacy" not in form.name
    ):
        return None
    a, b, addend = instr.srcs
    if addend.kind != VGPR or (a.kind != VGPR and b.kind != VGPR) or a.half or b.half or addend.half:
        return None
    return form
