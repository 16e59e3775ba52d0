"""Cuts machine code into instructions and names them."""

from fossil_compiler.check.emulator.instruction import LITERAL, Fault, Instruction
from fossil_compiler.check.emulator.opcodes import opcode_table

_SDWA, _DPP = 0xF9, 0xFA

# By the top six bits: the format, its bytes, and the position and width of its opcode.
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
}
_ALWAYS_LITERAL = ("v_madak", "v_madmk", "v_fmaak", "v_fmamk", "s_setreg_imm32")


def decode(code: bytes, target: str) -> list[Instruction]:
    gfx = int(target.removeprefix("gfx"))
    instructions = []
    offset = 0
    while offset < len(code):
        instruction = decode_one(code, offset, gfx)
        instructions.append(instruction)
        offset += instruction.size
    return instructions


def decode_one(code: bytes, offset: int, gfx: int) -> Instruction:
    word = int.from_bytes(code[offset : offset + 20], "little")
    first = word & 0xFFFFFFFF
    layout = _layout(first, gfx)
    if layout is None:
        raise Fault("opcode", f"{first:#010x} at {offset:#x} is in no encoding of gfx{gfx}")
    format, size, low, width = layout
    number = first >> low & (1 << width) - 1
    if gfx >= 1010 and format == "MIMG":
        number |= (first & 1) << 7
        size += 4 * (first >> 1 & 3)
    elif gfx >= 1010 and format == "MTBUF":
        number |= (word >> 53 & 1) << 3
    family, short_number = _promoted_from(number, gfx) if format == "VOP3" else (format, number)
    name = opcode_table(gfx)[family].get(short_number)
    if name is None or (family != format and name.startswith(_ALWAYS_LITERAL)):
        raise Fault("opcode", f"unknown {format} opcode {number:#x} at {offset:#x} on gfx{gfx}")

    instruction = Instruction(gfx, offset, format, name, word, size)
    if family != format:
        instruction.variant = "e64"
    if format in ("VOP1", "VOP2", "VOPC") and first & 0x1FF in (_SDWA, _DPP):
        instruction.variant = "sdwa" if first & 0x1FF == _SDWA else "dpp"
        instruction.size += 4
    elif name.startswith(_ALWAYS_LITERAL) or any(
        instruction.field(*source) == LITERAL for source in _SOURCES.get(format, ())
    ):
        if size == 8 and gfx < 1010:
            raise Fault("encoding", f"{format} takes no literal on gfx{gfx}").at(instruction)
        instruction.literal = instruction.field(8 * size, 32)
        instruction.size += 4
    if format == "SOPP" and "branch" in name:
        instruction.target = offset + 4 + 4 * instruction.signed_field(0, 16)
    if offset + instruction.size > len(code):
        raise Fault("encoding", "the code ends inside the instruction").at(instruction)
    instruction.word &= (1 << 8 * instruction.size) - 1
    return instruction


def _layout(first: int, gfx: int) -> tuple[str, int, int, int] | None:
    if not first >> 31:
        return _SHORT_VECTOR.get(first >> 25, ("VOP2", 4, 25, 6))
    if first >> 30 == 0b10:
        return _SCALAR.get(first >> 23, ("SOPK", 4, 23, 5) if first >> 28 == 0b1011 else ("SOP2", 4, 23, 7))
    if gfx == 900 and first >> 23 == 0b110100111:
        return "VOP3P", 8, 16, 7
    return (_RDNA if gfx >= 1010 else _GCN).get(first >> 26)


def _promoted_from(number: int, gfx: int) -> tuple[str, int]:
    """The short format whose opcodes a range of VOP3 repeats."""
    vop1 = 0x180 if gfx >= 1010 else 0x140
    if number < 0x100:
        return "VOPC", number
    if number < 0x140:
        return "VOP2", number - 0x100
    if vop1 <= number < vop1 + 0x80:
        return "VOP1", number - vop1
    return "VOP3", number
