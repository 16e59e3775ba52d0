"""Which encoding a VALU instruction takes once its operands have registers."""

from fossil_compiler.errors import InternalError
from fossil_compiler.isa.opcodes import Format
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.constants import BITWISE
from fossil_compiler.mir.halves import allows_op_sel, allows_sdwa, clears_high
from fossil_compiler.mir.model import CONSTANT, VCC, VGPR, Instr, Value
from fossil_compiler.mir.text import format_instr

SHORT, LONG, SDWA, DPP, PACKED = range(5)  # VOP1, VOP2 or VOPC; VOP3; the two extensions; VOP3P
WORD_0, WORD_1, DWORD = 4, 5, 6
TRUE16_HIGH = 128
_VOP3, _VOP3P = Format.VOP3, Format.VOP3P


def unencodable(instr: Instr, reason: str) -> InternalError:
    return InternalError(f"cannot encode `{format_instr(instr)}`: {reason}")


def selects_halves(instr: Instr, target: Target) -> bool:
    narrow_result = False
    for result in instr.defs:
        if result.size == 2 and result.kind == VGPR:
            if result.half or (instr.keep_half and clears_high(instr, target)):
                return True
            narrow_result = True
    op = instr.op
    for index, source in enumerate(instr.srcs):
        if source.size == 2 and source.kind != CONSTANT:
            widened = op.sources[index] == "b32" and not (op.short_only or (narrow_result and op in BITWISE))
            if source.half or widened:
                return True
    return False


def _fits_short(instr: Instr) -> bool:
    """Whether the operands are ones that the 32-bit encodings can name."""
    op, srcs = instr.op, instr.srcs
    if len(srcs) > 1 and srcs[1].kind != VGPR:
        return False
    if op.mask_source and srcs[2].reg != VCC:
        return False
    return not (op.carry or op.result == "mask") or instr.defs[-1].reg == VCC


def fits_true16(instr: Instr) -> bool:
    """The 32-bit encodings name a half with the top bit of its register's number."""
    return all(
        value.reg < TRUE16_HIGH for value in instr.defs + instr.srcs if value.kind == VGPR and value.size == 2
    )


def form_of(instr: Instr, target: Target) -> int:
    op = instr.op
    shortest = op.formats[target.name]
    if shortest is _VOP3P:
        return PACKED
    if target.true16 and op.half_operands:
        if not fits_true16(instr):
            if op.short_only:
                raise unencodable(instr, "it reaches only the halves of the first 128 VGPRs")
            return LONG
    elif selects_halves(instr, target):
        if op.general is None and not target.true16 and allows_op_sel(instr, target):
            return LONG
        if allows_sdwa(instr, target):
            return SDWA
        raise unencodable(instr, f"no form of it selects halves on {target.name}")
    if instr.fields.dpp:
        if (
            shortest is _VOP3
            or instr.clamp
            or instr.omod
            or instr.srcs[0].kind != VGPR
            or not _fits_short(instr)
        ):
            raise unencodable(instr, "DPP needs a 32-bit encoding with VGPR sources")
        return DPP
    modified = instr.neg or instr.abs or instr.clamp or instr.omod
    if op.short_only:
        if modified:
            raise unencodable(instr, "it takes no modifiers")
        return SHORT
    return LONG if modified or shortest is _VOP3 or not _fits_short(instr) else SHORT


def word_select(value: Value) -> int:
    """The SDWA selector for an operand."""
    return WORD_0 + value.half if value.size == 2 and value.kind != CONSTANT else DWORD


def named_sources(instr: Instr) -> list[Value]:
    """The sources that have a field of their own: a tied one is named by the result."""
    return instr.srcs if instr.op.tied is None else instr.srcs[: instr.op.tied]


def second_source(instr: Instr) -> int:
    """Which source a 32-bit encoding names beside the first."""
    return 2 if instr.op.literal == 1 else 1


def interpolated_halves(instr: Instr) -> int:
    """VINTERP's op_sel: its 16-bit sources are parameters, which are one half of a whole register."""
    return (instr.op.half_operands & 7) * instr.fields.high | instr.defs[0].half << 3


def op_sel(instr: Instr) -> int:
    """Bit i: source i is read from the high half."""
    return sum(source.half << index for index, source in enumerate(instr.srcs))


def op_sel_hi(instr: Instr) -> int:
    """Bit i, for a mix: source i is f16. For a packed operation: its high lane reads the high half."""
    if instr.op.mix:
        return sum((source.size == 2) << index for index, source in enumerate(instr.srcs))
    return sum((source.size == 4 or source.half) << index for index, source in enumerate(instr.srcs))
