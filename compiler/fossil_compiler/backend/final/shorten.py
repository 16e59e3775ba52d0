"""Picks, for each instruction, the opcode and operand order with the shortest encoding."""

from collections.abc import Callable

from fossil_compiler.emit.forms import fits_true16, selects_halves
from fossil_compiler.isa.opcodes import OPCODES, Format, Opcode
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.constants import is_inline, is_literal
from fossil_compiler.mir.halves import HALF_FORMS, HALF_LOADS, HIGH_STORES
from fossil_compiler.mir.model import CONSTANT, SGPR, VGPR, Instr, Program, constant


def _vgpr_second(instr: Instr, target: Target) -> None:
    """VOP2 and VOPC take anything as their first source, but only a VGPR as their second."""
    if instr.srcs[1].kind != VGPR and instr.srcs[0].kind == VGPR and not instr.fields.dpp:
        instr.commute()


def _abbreviated_mad(instr: Instr, target: Target) -> None:
    op = instr.op
    names_halves = (
        fits_true16(instr)
        if target.true16 and op.short_only
        else not any(value.half for value in instr.defs + instr.srcs)
    )
    if op.general is not None and not names_halves:
        instr.op = op.general
    elif op.swapped is not None:
        _vgpr_second(instr, target)


def _reversed(bits: int) -> int:
    return int(f"{bits:032b}"[::-1], 2)


def _is_signed16(bits: int) -> bool:
    return bits < 0x8000 or bits >= 0xFFFF8000


def _vector_move(instr: Instr, target: Target) -> None:
    source = instr.srcs[0]
    if source.kind == CONSTANT and instr.defs[0].size == 4 and is_literal(instr, 0):
        for name, bits in (("v_bfrev_b32", _reversed(source.bits)), ("v_not_b32", ~source.bits)):
            if is_inline(constant(bits)):
                instr.op, instr.srcs = OPCODES[name], [constant(bits)]
                return


def _scalar_move(instr: Instr, target: Target) -> None:
    bits = instr.srcs[0].bits
    if not is_literal(instr, 0):
        return
    lowest = (bits & -bits).bit_length() - 1
    run = bits >> lowest
    if instr.defs[0].size == 8:
        if run & (run + 1) == 0:
            instr.op, instr.srcs = OPCODES["s_bfm_b64"], [constant(run.bit_length()), constant(lowest)]
    elif _is_signed16(bits) or instr.defs[0].size == 2:
        instr.op = OPCODES["s_movk_i32"]
    elif is_inline(constant(_reversed(bits))):
        instr.op, instr.srcs = OPCODES["s_brev_b32"], [constant(_reversed(bits))]
    elif run & (run + 1) == 0:
        instr.op, instr.srcs = OPCODES["s_bfm_b32"], [constant(run.bit_length()), constant(lowest)]


def _literal_second(instr: Instr) -> int | None:
    """Orders a register and a literal that way round, and returns the literal."""
    if is_literal(instr, 0) and instr.srcs[1].kind == SGPR:
        instr.commute()
    return instr.srcs[1].bits if instr.srcs[0].kind == SGPR and is_literal(instr, 1) else None


def _scalar_compare(instr: Instr, target: Target) -> None:
    bits = _literal_second(instr)
    if bits is None:
        return
    _, _, condition, operand = instr.op.name.split("_")
    for kind, fits in (("i32", _is_signed16(bits)), ("u32", bits < 0x10000)):
        if fits and (kind == operand or condition in ("eq", "lg")):
            instr.op = OPCODES[f"s_cmpk_{condition}_{kind}"]
            return


def _scalar_in_place(instr: Instr, target: Target) -> None:
    bits = _literal_second(instr)
    if bits is not None and _is_signed16(bits) and instr.defs[0].reg == instr.srcs[0].reg:
        instr.op = OPCODES[instr.op.name.replace("_i32", "k_i32")]


def _mix_half(instr: Instr, target: Target) -> None:
    if instr.defs[0].half:
        instr.op = OPCODES[instr.op.name.replace("mixlo", "mixhi")]


def _narrow_toward_zero(instr: Instr, target: Target) -> None:
    """The pack's second source lands in the half that nothing reads, so any that keeps VOP2 will do."""
    source = instr.srcs[0]
    instr.op = OPCODES["v_cvt_pkrtz_f16_f32"]
    is_short = instr.op.formats[target.name] is Format.VOP2
    instr.srcs = [source, source if source.kind == VGPR and is_short else constant(0)]


def _half_load(instr: Instr, target: Target) -> None:
    result = instr.defs[0]
    if result.size == 2 and (result.half or instr.keep_half):
        instr.op = HALF_LOADS[instr.op][result.half]


def _half_store(instr: Instr, target: Target) -> None:
    if instr.srcs[-1].half:
        instr.op = HIGH_STORES[instr.op]


def _rules() -> dict[Opcode, Callable[[Instr, Target], None]]:
    rules: dict[Opcode, Callable[[Instr, Target], None]] = {}
    for op in OPCODES.values():
        if op.general:
            rules[op] = _abbreviated_mad
        elif op.swapped and op.format in (Format.VOP2, Format.VOPC):
            rules[op] = _vgpr_second
        elif op.name.startswith("s_cmp_") and op.name.endswith("32"):
            rules[op] = _scalar_compare
        elif "mixlo" in op.name:
            rules[op] = _mix_half
    named = {
        "v_mov_b32": _vector_move,
        "s_mov_b32": _scalar_move,
        "s_mov_b64": _scalar_move,
        "s_add_i32": _scalar_in_place,
        "s_mul_i32": _scalar_in_place,
        "p_cvt_f16_f32_rtz": _narrow_toward_zero,
    }
    rules |= {OPCODES[name]: rule for name, rule in named.items()}
    return rules | dict.fromkeys(HALF_LOADS, _half_load) | dict.fromkeys(HIGH_STORES, _half_store)


_RULES = _rules()


def shorten(program: Program) -> None:
    target = program.target
    for block in program.blocks:
        for instr in block.instrs:
            if target.true16 and instr.op in HALF_FORMS and selects_halves(instr, target):
                instr.op = HALF_FORMS[instr.op]
            rule = _RULES.get(instr.op)
            if rule is not None:
                rule(instr, target)
