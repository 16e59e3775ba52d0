"""VOPD: two simple VALU instructions of a wave32 that issue as one."""

from fossil_compiler.isa.opcodes import OPCODES

_NAMES = (
    "fmac_f32", "fmaak_f32", "fmamk_f32", "mul_f32", "add_f32", "sub_f32", "subrev_f32", "mul_legacy_f32",
    "mov_b32", "cndmask_b32", "max_f32", "min_f32",
)  # fmt: skip
FIRST_HALVES = {OPCODES[f"v_{name}"]: number for number, name in enumerate(_NAMES)}
SECOND_HALVES = FIRST_HALVES | {
    OPCODES[f"v_{name}"]: number for number, name in enumerate(("add_u32", "lshlrev_b32", "and_b32"), 16)
}
