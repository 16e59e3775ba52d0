"""Which constants fit in an operand field, and which cost a literal dword."""

from fossil_compiler.isa.opcodes import OPCODES, Opcode
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.model import CONSTANT, Instr, Value

LITERAL = 255
INLINE_FLOATS = ("0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494")  # from code 240
_F32 = (
    0x3F000000, 0xBF000000, 0x3F800000, 0xBF800000, 0x40000000, 0xC0000000, 0x40800000, 0xC0800000,
    0x3E22F983,
)  # fmt: skip
_F16 = (0x3800, 0xB800, 0x3C00, 0xBC00, 0x4000, 0xC000, 0x4400, 0xC400, 0x3118)
_F64 = (
    *(pattern << 48 for pattern in (0x3FE0, 0xBFE0, 0x3FF0, 0xBFF0, 0x4000, 0xC000, 0x4010, 0xC010)),
    0x3FC45F306DC9C882,
)
_NATURALS = {number: 128 + number for number in range(65)}


def _codes(bits: int, floats: tuple[int, ...] = ()) -> dict[int, int]:
    negatives = {(1 << bits) - number: 192 + number for number in range(1, 17)}
    return _NATURALS | negatives | {pattern: 240 + index for index, pattern in enumerate(floats)}


_BY_SIZE = {2: _codes(16, _F16), 4: _codes(32, _F32), 8: _codes(64, _F64)}
_INTEGERS16 = _codes(16)
BITWISE = frozenset(
    OPCODES[f"v_{name}_b32"] for name in ("mov", "cndmask", "and", "or", "xor", "not")
)  # the low half of the result depends on low halves alone


def is_inline(value: Value) -> bool:
    """Whether a constant needs no literal. A 2-byte one is taken for f16; `is_literal` knows better."""
    return value.kind == CONSTANT and value.bits in _BY_SIZE[value.size]


def operand_code(instr: Instr, index: int) -> int:
    """The operand field for a constant source: an inline constant's code, or LITERAL."""
    op, value = instr.op, instr.srcs[index]
    if index == op.literal:
        return LITERAL
    if value.size != 2:
        return _BY_SIZE[value.size].get(value.bits, LITERAL)
    source = op.sources[index] if index < len(op.sources) else "b32"
    if source[0] == "f":
        codes = _BY_SIZE[2]
    elif source == "b16" or (op in BITWISE and instr.defs[0].size == 2):
        codes = _INTEGERS16  # 1.0 would be f32's here, whose low half is zero
    else:
        codes = _NATURALS
    return codes.get(value.bits, LITERAL)


def is_literal(instr: Instr, index: int) -> bool:
    return instr.srcs[index].kind == CONSTANT and operand_code(instr, index) == LITERAL


def long_form_takes_literal(op: Opcode, value: Value, target: Target) -> bool:
    """Whether VOP3 or VOP3P can hold this literal. Assemblers type every mix source as f16."""
    return target.vop3_literal and value.size != 8 and not (op.mix and value.size == 4)
