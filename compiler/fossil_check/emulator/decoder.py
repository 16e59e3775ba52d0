"""Cuts machine code into instructions and names them."""

from functools import lru_cache
from typing import NamedTuple

from fossil_check.emulator.chips import CHIPS, Chip, Encoding
from fossil_check.emulator.fields import FIELDS
from fossil_check.emulator.instruction import LITERAL, VMEM, Fault, Instruction, NotModelled
from fossil_check.emulator.opcodes import older_name, opcode_table

_EXTENSIONS = {0xF9: "sdwa", 0xFA: "dpp", 0xE9: "dpp8", 0xEA: "dpp8"}  # in place of the first source

_Layout = tuple[str, int, int, int]
"""A format, its bytes, and the position and width of its opcode."""


class _Formats(NamedTuple):
    by_six_bits: dict[int, _Layout]  # the top ones
    by_nine_bits: dict[int, _Layout]  # these come first
    promoted_vop1: int  # the VOP3 opcode of the first
    by_masked_bits: tuple[tuple[int, int, _Layout], ...] = ()  # a mask and a value; before all others


_GCN = {
    0b110000: ("SMEM", 8, 18, 8),
    0b110001: ("EXP", 8, 0, 0),
    0b110100: ("VOP3", 8, 16, 10),
    0b110101: ("VINTRP", 4, 16, 2),
    0b110110: ("DS", 8, 17, 8),
    0b110111: ("FLAT", 8, 18, 7),
    0b111000: ("MUBUF", 8, 18, 7),
    0b111010: ("MTBUF", 8, 15, 4),
    0b111100: ("MIMG", 8, 18, 7),
}
_RDNA = {
    0b110010: ("VINTRP", 4, 16, 2),
    0b110011: ("VOP3P", 8, 16, 7),
    0b110101: ("VOP3", 8, 16, 10),
    0b110110: ("DS", 8, 18, 8),
    0b110111: ("FLAT", 8, 18, 7),
    0b111000: ("MUBUF", 8, 18, 8),
    0b111010: ("MTBUF", 8, 16, 3),
    0b111100: ("MIMG", 8, 18, 7),
    0b111101: ("SMEM", 8, 18, 8),
    0b111110: ("EXP", 8, 0, 0),
}
_RDNA3 = _RDNA | {
    0b110010: ("VOPD", 8, 22, 4),
    0b111010: ("MTBUF", 8, 15, 4),
    0b111100: ("MIMG", 8, 18, 8),
}
_RDNA4 = {
    **{bits: layout for bits, layout in _RDNA3.items() if layout[0] not in VMEM},
    0b110001: ("MUBUF", 12, 14, 8),
    0b110100: ("MIMG", 12, 14, 8),
    0b111001: ("VSAMPLE", 12, 14, 8),
    0b111011: ("FLAT", 12, 14, 8),
    0b111101: ("SMEM", 8, 13, 6),
}
_INTERPOLATION = {
    byte << 1 | bit: layout
    for byte, layout in ((0xCD, ("VINTERP", 8, 16, 7)), (0xCE, ("LDSDIR", 4, 20, 2)))
    for bit in (0, 1)
}
_FORMATS: dict[Encoding, _Formats] = {
    "gcn": _Formats(_GCN, {0b110100111: ("VOP3P", 8, 16, 7)}, 0x140),
    "rdna": _Formats(_RDNA, {}, 0x180),
    "rdna3": _Formats(_RDNA3, _INTERPOLATION, 0x180),
    "rdna4": _Formats(_RDNA4, _INTERPOLATION, 0x180, ((0xFC3C0000, 0xC4200000, ("MTBUF", 12, 14, 4)),)),
}
_SCALAR = {0x17D: ("SOP1", 4, 8, 8), 0x17E: ("SOPC", 4, 16, 7), 0x17F: ("SOPP", 4, 16, 7)}
_SHORT_VECTOR = {0x3E: ("VOPC", 4, 17, 8), 0x3F: ("VOP1", 4, 9, 8)}

# The position and width of each operand that can name a literal.
_SOURCES = {
    "SOP1": ((0, 8),),
    "SOP2": ((0, 8), (8, 8)),
    "SOPC": ((0, 8), (8, 8)),
    "VOP1": ((0, 9),),
    "VOP2": ((0, 9),),
    "VOPC": ((0, 9),),
    "VOP3": ((32, 9), (41, 9), (50, 9)),
    "VOP3P": ((32, 9), (41, 9), (50, 9)),
    "VOPD": ((0, 9), (32, 9)),
}
_ALWAYS_LITERAL = ("v_madak", "v_madmk", "v_fmaak", "v_fmamk", "s_fmaak", "s_fmamk", "s_setreg_imm32")


@lru_cache(maxsize=8)
def decoded(code: bytes, target: str, wave_size: int) -> list[Instruction]:
    """Shared with other callers."""
    return decode(code, target, wave_size)


def decode(code: bytes, target: str, wave_size: int = 64) -> list[Instruction]:
    chip = CHIPS[target]
    instructions = []
    offset = 0
    while offset < len(code):
        instruction = decode_one(code, offset, chip, wave_size)
        instructions.append(instruction)
        offset += instruction.size
    return instructions


def decode_one(code: bytes, offset: int, chip: Chip, wave_size: int = 64) -> Instruction:
    instruction = _named(int.from_bytes(code[offset : offset + 20], "little"), offset, chip, wave_size)
    format, size = instruction.format, instruction.size
    if extension := _extension(instruction):
        instruction.variant = extension
        instruction.size += 4
    elif _has_literal(instruction):
        if size == 8 and not chip.has_long_literals:
            raise Fault("encoding", f"{format} takes no literal on {chip}").at(instruction)
        instruction.literal = instruction.field(8 * size, 32)
        instruction.size += 4
    if format == "SOPP" and "branch" in instruction.name:
        instruction.target = offset + 4 + 4 * instruction.signed_field(0, 16)
    if offset + instruction.size > len(code):
        raise Fault("encoding", "the code ends inside the instruction").at(instruction)
    instruction.word &= (1 << 8 * instruction.size) - 1
    return instruction


def _named(word: int, offset: int, chip: Chip, wave_size: int) -> Instruction:
    first = word & 0xFFFFFFFF
    layout = _layout(first, chip)
    if layout is None:
        raise Fault("opcode", f"{first:#010x} at {offset:#x} is in no encoding of {chip}")
    format, size, low, width = layout
    number = first >> low & (1 << width) - 1
    if fields := FIELDS[chip.encoding].get(format):
        top, more = (fields.get(name, (0, 0)) for name in ("opcode_top", "address_dwords"))
        number |= (word >> top[0] & (1 << top[1]) - 1) << width
        size += 4 * (word >> more[0] & (1 << more[1]) - 1)

    def look_up(family: str, number: int) -> str:
        mnemonic = opcode_table(chip.name)[family].get(number)
        if mnemonic is None or (family != format and mnemonic.startswith(_ALWAYS_LITERAL)):
            raise NotModelled("opcode", f"unknown {family} opcode {number:#x} at {offset:#x} on {chip}")
        return mnemonic

    family, number = _promoted_from(number, chip) if format == "VOP3" else (format, number)
    mnemonic = look_up(family, number)
    instruction = Instruction(chip, wave_size, offset, format, mnemonic, older_name(mnemonic), word, size)
    if family != format:
        instruction.variant = "e64"
    if format == "VOPD":
        second = look_up(format, first >> 17 & 31)
        instruction.mnemonic += f" :: {second}"
        instruction.partner = older_name(second)
    return instruction


def _extension(instruction: Instruction) -> str | None:
    chip, format = instruction.chip, instruction.format
    if format in ("VOP1", "VOP2", "VOPC"):
        found = _EXTENSIONS.get(instruction.word & 0x1FF)
    elif chip.has_long_dpp and format in ("VOP3", "VOP3P"):
        found = _EXTENSIONS.get(instruction.field(32, 9))
    else:
        return None
    if (found == "sdwa" and not chip.has_sdwa) or (found == "dpp8" and not chip.has_dpp8):
        raise Fault("encoding", f"{chip} has no {found}").at(instruction)
    return found


def _has_literal(instruction: Instruction) -> bool:
    if instruction.name.startswith(_ALWAYS_LITERAL) or instruction.partner.startswith(_ALWAYS_LITERAL):
        return True
    sources = _SOURCES.get(instruction.format, ())
    if instruction.name.startswith("v_interp"):  # its first field names an attribute
        return False
    return any(instruction.field(*source) == LITERAL for source in sources)


def _layout(first: int, chip: Chip) -> _Layout | None:
    if not first >> 31:
        return _SHORT_VECTOR.get(first >> 25, ("VOP2", 4, 25, 6))
    if first >> 30 == 0b10:
        return _SCALAR.get(first >> 23, ("SOPK", 4, 23, 5) if first >> 28 == 0b1011 else ("SOP2", 4, 23, 7))
    formats = _FORMATS[chip.encoding]
    for mask, value, layout in formats.by_masked_bits:
        if first & mask == value:
            return layout
    return formats.by_nine_bits.get(first >> 23) or formats.by_six_bits.get(first >> 26)


def _promoted_from(number: int, chip: Chip) -> tuple[str, int]:
    """The short format whose opcodes a range of VOP3 repeats."""
    vop1 = _FORMATS[chip.encoding].promoted_vop1
    if number < 0x100:
        return "VOPC", number
    if number < 0x140:
        return "VOP2", number - 0x100
    if vop1 <= number < vop1 + 0x80:
        return "VOP1", number - vop1
    return "VOP3", number
