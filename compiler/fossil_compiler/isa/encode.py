"""Machine code for a finished program."""

import struct
from collections.abc import Callable, Mapping
from typing import Any

from fossil_compiler.isa import forms, memory
from fossil_compiler.isa.constants import LITERAL, long_form_takes_literal, operand_code
from fossil_compiler.isa.forms import unencodable
from fossil_compiler.isa.opcodes import Format, first_vop1
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.model import ABSENT, CONSTANT, NULL, SGPR, VCC, VGPR, Instr, Program

_NO_FIELDS: Mapping[str, Any] = {}
_SDWA_SOURCE, _DPP_SOURCE = 0xF9, 0xFA
_UNUSED_PRESERVE = 2
_PARAMETER_P0 = 2


def _field(instr: Instr, name: str, bits: int) -> int:
    value: int = (instr.fields or _NO_FIELDS).get(name, 0)
    if not 0 <= value < 1 << bits:
        raise unencodable(instr, f"{name} has only {bits} bits")
    return value


def _sources(instr: Instr) -> tuple[list[int], list[int]]:
    """Nine-bit operand codes, padded to three, and the literal dword if there is one."""
    codes = [0, 0, 0]
    literal: list[int] = []
    for index, source in enumerate(instr.srcs):
        if source.kind == VGPR:
            codes[index] = 256 + source.reg
        elif source.kind == SGPR:
            codes[index] = source.reg
        else:
            codes[index] = operand_code(instr, index)
            if codes[index] == LITERAL:
                if (literal and literal[0] != source.bits) or (source.size == 8 and source.bits >> 31):
                    raise unencodable(instr, "an instruction has one 32-bit literal")
                literal = [source.bits]
    return codes, literal


def _sop1(instr: Instr, number: int, target: Target) -> list[int]:
    codes, literal = _sources(instr)
    return [0xBE800000 | instr.defs[0].reg << 16 | number << 8 | codes[0], *literal]


def _sop2(instr: Instr, number: int, target: Target) -> list[int]:
    codes, literal = _sources(instr)
    return [0x80000000 | number << 23 | instr.defs[0].reg << 16 | codes[1] << 8 | codes[0], *literal]


def _sopc(instr: Instr, number: int, target: Target) -> list[int]:
    codes, literal = _sources(instr)
    return [0xBF000000 | number << 16 | codes[1] << 8 | codes[0], *literal]


def _sopk(instr: Instr, number: int, target: Target) -> list[int]:
    word = 0xB0000000 | number << 23
    if instr.op.name == "s_setreg_imm32_b32":
        return [word | _field(instr, "simm16", 16), instr.srcs[0].bits]
    if instr.op.name == "s_waitcnt_vscnt":
        return [word | NULL.reg << 16 | _field(instr, "simm16", 16)]
    return [word | (instr.defs or instr.srcs)[0].reg << 16 | instr.srcs[-1].bits & 0xFFFF]


def _sopp(instr: Instr, number: int, target: Target) -> list[int]:
    word = 0xBF800000 | number << 16
    if instr.op.name != "s_waitcnt":
        return [word | _field(instr, "simm16", 16)]
    counts = memory.counter_limits(target) | (instr.fields or {})
    vmcnt = counts["vmcnt"]
    return [word | (vmcnt >> 4) << 14 | counts["lgkmcnt"] << 8 | counts["expcnt"] << 4 | vmcnt & 15]


def _smem(instr: Instr, number: int, target: Target) -> list[int]:
    register, offset = memory.scalar_offsets(instr, target)
    word = number << 18 | _field(instr, "glc", 1) << 16
    word |= memory.span(instr, instr.defs).first << 6 | instr.srcs[0].reg >> 1
    if target.level >= 100:
        return [0xF4000000 | word | _field(instr, "dlc", 1) << 14, (register or NULL).reg << 25 | offset]
    word |= 0xC0000000
    if register is None:
        return [word | 1 << 17, offset]
    return [word | 1 << 17 | 1 << 14, register.reg << 25 | offset] if offset else [word, register.reg]


def _short_word(instr: Instr, number: int, target: Target, first: int, second: int) -> int:
    if number < 0x100:
        return 0x7C000000 | number << 17 | (second & 255) << 9 | first
    result = instr.defs[0].reg << 17 if instr.defs else 0
    if number < 0x140:
        return (number - 0x100) << 25 | result | (second & 255) << 9 | first
    return 0x7E000000 | result | (number - first_vop1(target.level)) << 9 | first


def _sdwa_word(instr: Instr, codes: list[int]) -> int:
    word, result = codes[0] & 255, instr.defs[0]
    if instr.op.result != "mask":
        word |= forms.word_select(result) << 8 | instr.clamp << 13 | instr.omod << 14
        word |= _UNUSED_PRESERVE << 11 if result.size == 2 else 0
    elif result.reg != VCC.reg:
        word |= 1 << 15 | result.reg << 8
    for index, source in enumerate(instr.srcs[:2]):
        byte = forms.word_select(source) | (instr.neg >> index & 1) << 4 | (instr.abs >> index & 1) << 5
        word |= (byte | (source.kind != VGPR) << 7) << 16 + 8 * index
    return word


def _dpp_word(instr: Instr, codes: list[int]) -> int:
    lanes = sum(lane << 2 * index for index, lane in enumerate((instr.fields or _NO_FIELDS)["quad_perm"]))
    modifiers = instr.neg & 1 | (instr.abs & 1) << 1 | (instr.neg & 2) << 1 | (instr.abs & 2) << 2
    every_row_and_bank, bound_control = 0xFF << 24, 1 << 19
    return int(every_row_and_bank | modifiers << 20 | bound_control | lanes << 8 | codes[0] & 255)


def _valu(instr: Instr, number: int, target: Target) -> list[int]:
    op = instr.op
    form = forms.form_of(instr, target)
    codes, literal = _sources(instr)
    if form == forms.SHORT:
        if op.name == "v_swap_b32":
            codes[0] = 256 + instr.defs[1].reg
        return [_short_word(instr, number, target, codes[0], codes[2 if op.literal == 1 else 1]), *literal]
    if form == forms.SDWA:
        return [_short_word(instr, number, target, _SDWA_SOURCE, codes[1]), _sdwa_word(instr, codes)]
    if form == forms.DPP:
        return [_short_word(instr, number, target, _DPP_SOURCE, codes[1]), _dpp_word(instr, codes)]

    if literal and not long_form_takes_literal(op, instr.srcs[codes.index(LITERAL)], target):
        raise unencodable(instr, f"its 64-bit encoding takes no such literal on {target.name}")
    if op.tied is not None:
        codes[op.tied] = 0
    result = instr.defs[0]
    first = number << 16 | instr.clamp << 15 | forms.op_sel(instr) << 11 | result.reg
    second = instr.neg << 29 | codes[2] << 18 | codes[1] << 9 | codes[0]
    if form == forms.LONG:
        first |= 0xD4000000 if target.level >= 100 else 0xD0000000
        first |= instr.defs[1].reg << 8 if op.carry else result.half << 14 | instr.abs << 8
        return [first, second | instr.omod << 27, *literal]
    high = forms.op_sel_hi(instr) | (len(instr.srcs) == 2) << 2
    first |= 0xCC000000 if target.level >= 100 else 0xD3800000
    first |= (high >> 2) << 14 | (instr.abs if op.mix else instr.neg) << 8
    return [first, second | (high & 3) << 27, *literal]


def _vintrp(instr: Instr, number: int, target: Target) -> list[int]:
    word = (0xC8000000 if target.level >= 100 else 0xD4000000) | instr.defs[0].reg << 18 | number << 16
    return [word | _field(instr, "slot", 7) << 8 | (instr.srcs[0].reg if instr.srcs else _PARAMETER_P0)]


def _ds(instr: Instr, number: int, target: Target) -> list[int]:
    if instr.op.two_offsets:
        offsets = _field(instr, "offset1", 8) << 8 | _field(instr, "offset0", 8)
    else:
        offsets = _field(instr, "offset", 16)
    registers = memory.span(instr, instr.defs).first << 24 | instr.srcs[0].reg
    for index, data in enumerate(memory.lds_data(instr)):
        registers |= data.first << 8 + 8 * index
    return [0xD8000000 | number << (18 if target.level >= 100 else 17) | offsets, registers]


def _buffer(instr: Instr, word: int, target: Target) -> list[int]:
    if not instr.srcs:
        return [word, 0]
    fields = instr.fields or _NO_FIELDS
    address, first_stored = memory.buffer_address(instr, fields)
    descriptor, soffset = instr.srcs[:2]
    scalar = operand_code(instr, 1) if soffset.kind == CONSTANT else soffset.reg
    if scalar == LITERAL or soffset.kind not in (SGPR, CONSTANT):
        raise unencodable(instr, "soffset is an SGPR or an inline constant")
    word |= memory.is_glc(instr, fields) << 14 | _field(instr, "idxen", 1) << 13
    word |= _field(instr, "offen", 1) << 12 | _field(instr, "offset", 12)
    word |= memory.is_dlc(instr, fields, target) << 15
    data = memory.vector_data(instr, first_stored)
    return [word, scalar << 24 | (descriptor.reg >> 2) << 16 | data.first << 8 | address.first]


def _mubuf(instr: Instr, number: int, target: Target) -> list[int]:
    return _buffer(instr, 0xE0000000 | number << 18, target)


def _mtbuf(instr: Instr, number: int, target: Target) -> list[int]:
    data, kind = memory.buffer_format(instr.fields or _NO_FIELDS)
    if target.level >= 100:
        word = (memory.UNIFIED_FORMATS.index((data, kind)) + 1) << 19 | number << 16
    else:
        word = memory.NUMBER_FORMATS[kind] << 23 | (memory.DATA_FORMATS.index(data) + 1) << 19 | number << 15
    return _buffer(instr, 0xE8000000 | word, target)


def _mimg(instr: Instr, number: int, target: Target) -> list[int]:
    fields = instr.fields or _NO_FIELDS
    addresses = memory.image_addresses(instr)
    image, sampler = instr.srcs[:2]
    first = 0xF0000000 | number << 18 | memory.is_glc(instr, fields) << 13
    first |= _field(instr, "unorm", 1) << 12 | _field(instr, "dmask", 4) << 8
    second = (image.reg >> 2) << 16 | memory.vector_data(instr, 2 + len(addresses)).first << 8
    second |= _field(instr, "d16", 1) << 31
    if sampler.kind != ABSENT:
        second |= (sampler.reg >> 2) << 21
    if target.level < 100:
        return [first | memory.is_layered(fields["dim"]) << 14, second | memory.span(instr, addresses).first]
    scattered: list[int] = []
    if not memory.is_consecutive(addresses):
        if target.level == 100 and len(addresses) > 5:
            raise unencodable(instr, "gfx1010 is unstable with more than five scattered addresses")
        rest = bytes(address.reg for address in addresses[1:])
        scattered = [int.from_bytes(rest[start : start + 4], "little") for start in range(0, len(rest), 4)]
    first |= memory.is_dlc(instr, fields, target) << 7
    first |= memory.DIMENSIONS.index(fields["dim"]) << 3 | len(scattered) << 1
    return [first, second | addresses[0].reg, *scattered]


def _export(instr: Instr, number: int, target: Target) -> list[int]:
    compressed = _field(instr, "compressed", 1)
    first = 0xF8000000 if target.level >= 100 else 0xC4000000
    first |= _field(instr, "vm", 1) << 12 | _field(instr, "done", 1) << 11 | compressed << 10
    second = 0
    for index, source in enumerate(instr.srcs):
        if source.kind == VGPR:
            first |= 3 << 2 * index if compressed else 1 << index
            second |= source.reg << 8 * index
        elif source.kind != ABSENT:
            raise unencodable(instr, "only VGPRs can be exported")
    return [first | _field(instr, "target", 6) << 4, second]


_ENCODERS: dict[Format, Callable[[Instr, int, Target], list[int]]] = {
    Format.SOP1: _sop1,
    Format.SOP2: _sop2,
    Format.SOPK: _sopk,
    Format.SOPC: _sopc,
    Format.SOPP: _sopp,
    Format.SMEM: _smem,
    Format.VOP1: _valu,
    Format.VOP2: _valu,
    Format.VOPC: _valu,
    Format.VOP3: _valu,
    Format.VOP3P: _valu,
    Format.VINTRP: _vintrp,
    Format.DS: _ds,
    Format.MUBUF: _mubuf,
    Format.MTBUF: _mtbuf,
    Format.MIMG: _mimg,
    Format.EXP: _export,
}


def encode_instr(instr: Instr, target: Target) -> list[int]:
    """The instruction's dwords; a branch's offset is left zero."""
    op = instr.op
    number = op.numbers.get(target.level)
    if number is None or op.pseudo:
        raise unencodable(instr, f"{target.name} has no such instruction")
    return _ENCODERS[op.format](instr, number, target)


def encode(program: Program) -> bytes:
    target = program.target
    words: list[int] = []
    starts = {}
    branches = []
    for block in program.blocks:
        starts[block] = len(words)
        for instr in block.instrs:
            if instr.op.branch:
                branches.append((len(words), instr))
            words += encode_instr(instr, target)
    for position, branch in branches:
        offset = starts[(branch.fields or _NO_FIELDS)["target"]] - position - 1
        if not -0x8000 <= offset < 0x8000:
            raise unencodable(branch, "its target is out of reach")
        words[position] |= offset & 0xFFFF
    return struct.pack(f"<{len(words)}I", *words)
