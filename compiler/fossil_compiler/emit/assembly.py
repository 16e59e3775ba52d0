"""A finished program in LLVM's syntax, which llvm-mc assembles to the bytes of `encode`."""

from collections.abc import Callable, Iterable

from fossil_compiler.emit import forms, memory
from fossil_compiler.isa.opcodes import Format
from fossil_compiler.isa.targets import Family, Target
from fossil_compiler.mir.constants import INLINE_FLOATS, LITERAL, operand_code
from fossil_compiler.mir.model import ABSENT, CONSTANT, SGPR, VGPR, Block, Dpp, Instr, Program, Value
from fossil_compiler.mir.text import OMOD_TEXT, register_name

Parts = tuple[list[str], list[str]]  # operands, which commas separate, and the modifiers after them

_INVERSE_TAU = "0.15915494309189532"  # in 64 bits
_DELAYS = (
    "NO_DEP",
    *(f"VALU_DEP_{n}" for n in (1, 2, 3, 4)),
    *(f"TRANS32_DEP_{n}" for n in (1, 2, 3)),
    "",
    "SALU_CYCLE_1",
)
_SKIPS = ("SAME", "NEXT", *(f"SKIP_{n}" for n in (1, 2, 3, 4)))
_SELECTORS = {forms.WORD_0: "WORD_0", forms.WORD_1: "WORD_1", forms.DWORD: "DWORD"}


def _label(block: Block) -> str:
    return f"BB{block.index}"


def _register(value: Value) -> str:
    return "off" if value.kind == ABSENT else register_name(value.kind, value.reg, value.size)


def _half(value: Value) -> str:
    return _register(value) + (".h" if value.half else ".l")


def _vgprs(span: memory.Span) -> str:
    return register_name(VGPR, span.first, span.size) if span.size else "off"


def _source(instr: Instr, index: int, names_half: bool = False) -> str:
    value = instr.srcs[index]
    if value.kind != CONSTANT:
        text = _half(value) if names_half and value.kind == VGPR else _register(value)
    elif (code := operand_code(instr, index)) == LITERAL:
        text = f"{value.bits:#x}"
    elif code >= 240:
        text = _INVERSE_TAU if code == 248 and value.size == 8 else INLINE_FLOATS[code - 240]
    else:
        text = str(code - 128 if code <= 192 else 192 - code)
    if instr.abs >> index & 1:
        text = f"|{text}|"
    if instr.neg >> index & 1 and (instr.op.mix or instr.op.format is not Format.VOP3P):
        return f"neg({text})" if value.kind == CONSTANT else f"-{text}"
    return text


def _flags(instr: Instr, *names: str) -> list[str]:
    return [name for name in names if getattr(instr.fields, name)]


def _offsets(instr: Instr, *names: str) -> list[str]:
    return [f"{name}:{getattr(instr.fields, name)}" for name in names if getattr(instr.fields, name)]


def _list(name: str, numbers: Iterable[int]) -> str:
    return f"{name}:[{','.join(map(str, numbers))}]"


def _bits(name: str, mask: int, count: int) -> str:
    return _list(name, (mask >> index & 1 for index in range(count)))


def _cache(instr: Instr, target: Target) -> list[str]:
    return ["glc"] * memory.is_glc(instr) + ["dlc"] * memory.is_dlc(instr, target)


def _salu(instr: Instr, target: Target) -> Parts:
    return [*map(_register, instr.defs), *(_source(instr, index) for index in range(len(instr.srcs)))], []


def _sopk(instr: Instr, target: Target) -> Parts:
    simm16 = instr.fields.simm16
    if instr.op.name == "s_setreg_imm32_b32":
        register = "HW_REG_MODE" if simm16 & 63 == 1 else simm16 & 63
        return [
            f"hwreg({register}, {simm16 >> 6 & 31}, {(simm16 >> 11) + 1})",
            f"{instr.srcs[0].bits:#x}",
        ], []
    if instr.op.name == "s_waitcnt_vscnt":
        return ["null", f"{simm16:#x}"], []
    return [_register((instr.defs or instr.srcs)[0]), f"{instr.srcs[-1].bits & 0xFFFF:#x}"], []


def _sopp(instr: Instr, target: Target) -> Parts:
    name = instr.op.name
    if instr.op.branch:
        return [_label(instr.destination)], []
    if name == "s_waitcnt":
        return [], [f"{counter}({count})" for counter, count in memory.wait_counts(instr).items()]
    if name in ("s_endpgm", "s_barrier"):
        return [], []
    simm16 = instr.fields.simm16
    if name == "s_sendmsg":
        return ["sendmsg(MSG_GS_ALLOC_REQ)" if simm16 == 9 else f"{simm16:#x}"], []
    if name == "s_delay_alu":
        second = f" | instskip({_SKIPS[simm16 >> 4 & 7]}) | instid1({_DELAYS[simm16 >> 7]})" * (simm16 > 15)
        return [f"instid0({_DELAYS[simm16 & 15]}){second}"], []
    return [str(simm16) if name == "s_nop" else f"{simm16:#x}"], []


def _smem(instr: Instr, target: Target) -> Parts:
    register, offset = memory.scalar_offsets(instr, target)
    operands = [register_name(SGPR, *memory.span(instr, instr.defs)), _register(instr.srcs[0])]
    operands.append(_register(register) if register else f"{offset:#x}")
    return operands, [f"offset:{offset:#x}"] * bool(register and offset) + _cache(instr, target)


def _sdwa_modifiers(instr: Instr) -> list[str]:
    modifiers = []
    if instr.op.result != "mask":
        result = instr.defs[0]
        modifiers.append(f"dst_sel:{_SELECTORS[forms.word_select(result)]}")
        modifiers.append("dst_unused:UNUSED_PRESERVE" if result.size == 2 else "dst_unused:UNUSED_PAD")
    for index, source in enumerate(instr.srcs[:2]):
        modifiers.append(f"src{index}_sel:{_SELECTORS[forms.word_select(source)]}")
    return modifiers


def _packed_modifiers(instr: Instr) -> list[str]:
    count = len(instr.srcs)
    modifiers = [_bits("op_sel", forms.op_sel(instr), count)] if forms.op_sel(instr) else []
    if forms.op_sel_hi(instr) != (0 if instr.op.mix else (1 << count) - 1):
        modifiers.append(_bits("op_sel_hi", forms.op_sel_hi(instr), count))
    if instr.neg and not instr.op.mix:
        modifiers += [_bits("neg_lo", instr.neg, count)]
        modifiers += [_bits("neg_hi", instr.neg, count)] * bool(instr.op.float_sources)
    return modifiers


def _dpp_modifiers(dpp: Dpp) -> list[str]:
    if isinstance(dpp.argument, int):
        pattern = f"{dpp.pattern}:{dpp.argument}"
    else:
        pattern = _list(dpp.pattern, dpp.argument) if dpp.argument else dpp.pattern
    return [
        pattern,
        f"row_mask:{dpp.row_mask:#x} bank_mask:{dpp.bank_mask:#x}",
        "bound_ctrl:1" * dpp.bound_ctrl,
    ]


def _valu(instr: Instr, target: Target) -> Parts:
    named = instr.op.half_operands if target.true16 and instr.op.format is not Format.VOP3P else 0
    operands = [_half(result) if named & 8 else _register(result) for result in instr.defs]
    if instr.op.name != "v_swap_b32":
        operands += [
            _source(instr, index, bool(named >> index & 1))
            for index in range(len(forms.named_sources(instr)))
        ]
    output = ["clamp"] * instr.clamp + [OMOD_TEXT[instr.omod]] * bool(instr.omod)
    form = forms.form_of(instr, target)
    if form == forms.SDWA:
        return operands, output + _sdwa_modifiers(instr)
    dpp = _dpp_modifiers(instr.fields.dpp) if instr.fields.dpp else []
    if form == forms.PACKED:
        return operands, _packed_modifiers(instr) + output + dpp
    if dpp:
        return operands, dpp
    halves = [value.half for value in instr.srcs + instr.defs]
    return operands, [_list("op_sel", halves)] * (any(halves) and not named) + output


def _attribute(instr: Instr) -> str:
    attribute, channel = divmod(instr.fields.slot, 4)
    return f"attr{attribute}.{'xyzw'[channel]}"


def _vintrp(instr: Instr, target: Target) -> Parts:
    source = _register(instr.srcs[0]) if instr.srcs else ("p0", "p10", "p20")[instr.fields.vertex]
    partial = instr.srcs[1:] if instr.op.long else []
    return [_register(instr.defs[0]), source, _attribute(instr), *map(_register, partial)], _flags(
        instr, "high"
    )


def _ldsdir(instr: Instr, target: Target) -> Parts:
    return [_register(instr.defs[0]), _attribute(instr)], [f"wait_vdst:{instr.fields.wait_vdst}"]


def _vinterp(instr: Instr, target: Target) -> Parts:
    typed, high = instr.op.half_operands, forms.interpolated_halves(instr)
    operands = [
        _register(value) + (".h" if high >> bit & 1 else ".l") * (typed >> bit & 1)
        for bit, value in zip((3, 0, 1, 2), instr.defs + instr.srcs, strict=True)
    ]
    return operands, [f"wait_exp:{instr.fields.wait_exp}"]


def _flat(instr: Instr, target: Target) -> Parts:
    base, _, address, *data = instr.srcs
    spans = [memory.span(instr, values) for values in (instr.defs, [address], data) if values]
    operands = [*map(_vgprs, spans), _register(base)] if target.global_offsets else [*map(_vgprs, spans)]
    return operands, _offsets(instr, "offset") + _cache(instr, target)


def _ds(instr: Instr, target: Target) -> Parts:
    operands = [_vgprs(memory.span(instr, instr.defs))] if instr.defs else []
    operands += [_register(instr.srcs[0]), *map(_vgprs, memory.lds_data(instr))]
    return operands, _offsets(instr, "offset", "offset0", "offset1")


def _buffer(instr: Instr, target: Target) -> Parts:
    if not instr.srcs:
        return [], []
    address, first_stored = memory.buffer_address(instr)
    data = memory.vector_data(instr, first_stored)
    modifiers = _flags(instr, "idxen", "offen") + _offsets(instr, "offset") + _cache(instr, target)
    modifiers += _flags(instr, "tfe")
    if instr.fields.format:
        layout, number = memory.buffer_format(instr.fields.format)
        if target.family is not Family.GCN:
            modifiers.insert(0, f"format:[BUF_FMT_{layout}_{number.upper()}]")
        else:
            modifiers.insert(0, f"format:[BUF_DATA_FORMAT_{layout},BUF_NUM_FORMAT_{number.upper()}]")
    return [_vgprs(data), _vgprs(address), _register(instr.srcs[0]), _source(instr, 1)], modifiers


def _image_address(instr: Instr, target: Target) -> str:
    addresses = memory.image_addresses(instr)
    if not memory.is_consecutive(addresses):
        return f"[{', '.join(map(_register, addresses))}]"
    return _vgprs(memory.span(instr, addresses))


def _mimg(instr: Instr, target: Target) -> Parts:
    operands = [_vgprs(memory.vector_data(instr, 2 + instr.fields.addresses)), _image_address(instr, target)]
    operands += [_register(descriptor) for descriptor in instr.srcs[:2] if descriptor.kind != ABSENT]
    modifiers = [f"dmask:{instr.fields.dmask:#x}"]
    if target.family is not Family.GCN:
        modifiers.append(f"dim:SQ_RSRC_IMG_{instr.fields.dim.upper()}")
    modifiers += _flags(instr, "unorm") + _cache(instr, target)
    modifiers += _flags(instr, "tfe")
    modifiers += ["da"] * (target.family is Family.GCN and memory.is_layered(instr.fields.dim))
    return operands, modifiers + _flags(instr, "d16")


def _export_target(number: int) -> str:
    if number >= 32:
        return f"param{number - 32}"
    named = {8: "mrtz", 9: "null", 20: "prim", 21: "dual_src_blend0", 22: "dual_src_blend1"}
    return named.get(number) or (f"pos{number - 12}" if number >= 12 else f"mrt{number}")


def _export(instr: Instr, target: Target) -> Parts:
    copies = 2 if instr.fields.compressed else 1
    operands = ([_register(source) for source in instr.srcs for _ in range(copies)] + ["off"] * 4)[:4]
    operands[0] = f"{_export_target(instr.fields.target)} {operands[0]}"
    return operands, _flags(instr, "done") + ["compr"] * (copies - 1) + _flags(instr, "vm")


_PRINTERS: dict[Format, Callable[[Instr, Target], Parts]] = {
    Format.SOP1: _salu,
    Format.SOP2: _salu,
    Format.SOPC: _salu,
    Format.SOPK: _sopk,
    Format.SOPP: _sopp,
    Format.SMEM: _smem,
    Format.VINTRP: _vintrp,
    Format.LDSDIR: _ldsdir,
    Format.VINTERP: _vinterp,
    Format.DS: _ds,
    Format.FLAT: _flat,
    Format.MUBUF: _buffer,
    Format.MTBUF: _buffer,
    Format.MIMG: _mimg,
    Format.EXP: _export,
}


def _suffix(instr: Instr, target: Target) -> str:
    """Names the encoding wherever the opcode has several."""
    op = instr.op
    if not op.valu or op.short_only or op.formats[target.name] in (Format.VOP3, Format.VOP3P):
        return "_e64_dpp" if instr.fields.dpp else ""
    return ("_e32", "_e64", "_sdwa", "_dpp")[forms.form_of(instr, target)]


def _dual_half(instr: Instr, target: Target) -> str:
    operands = _valu(instr, target)[0][: 3 if instr.op.mask_source else None]
    return f"v_dual_{instr.op.mnemonic(target).removeprefix('v_')} {', '.join(operands)}"


def format_line(instr: Instr, target: Target) -> str:
    if instr.fields.dual:
        return " :: ".join(_dual_half(half, target) for half in instr.fields.dual)
    printer = _valu if instr.op.valu else _PRINTERS[instr.op.format]
    operands, modifiers = printer(instr, target)
    words = [instr.op.mnemonic(target) + _suffix(instr, target), ", ".join(operands), *modifiers]
    return " ".join(filter(None, words))


def format_assembly(program: Program) -> str:
    targets = {instr.destination for block in program.blocks for instr in block.instrs if instr.op.branch}
    lines = []
    for block in program.blocks:
        if block in targets:
            lines.append(f"{_label(block)}:")
        lines += [f"    {format_line(instr, program.target)}" for instr in block.instrs]
    return "\n".join(lines) + "\n"
