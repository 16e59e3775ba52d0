"""The opcodes that the emulator knows, from opcodes.txt."""

from collections import defaultdict
from functools import cache
from importlib.resources import files

# gfx1100 and gfx1201 renamed much. The emulator's tables of meanings use the older names.
_RENAMED = (
    ("_dual_", "_"),
    ("_and_not1_", "_andn2_"),
    ("_or_not1_", "_orn2_"),
    ("_and_not0_", "_andn1_"),
    ("_or_not0_", "_orn1_"),
    ("s_ctz_i32_", "s_ff1_i32_"),
    ("s_clz_i32_u", "s_flbit_i32_b"),
    ("s_cls_i32", "s_flbit_i32"),
    ("v_clz_i32_u32", "v_ffbh_u32"),
    ("v_ctz_i32_b32", "v_ffbl_b32"),
    ("v_cls_i32", "v_ffbh_i32"),
    ("_cvt_nearest_", "_cvt_rpi_"),
    ("_cvt_floor_", "_cvt_flr_"),
    ("_dx9_zero_", "_legacy_"),
    ("_pk_rtz_", "_pkrtz_"),
    ("_pk_norm_", "_pknorm_"),
    ("_dot2acc_", "_dot2c_"),
    ("_2addr_stride64", "2st64"),
    ("_2addr", "2"),
    ("ds_storexchg", "ds_wrxchg"),
    ("ds_load", "ds_read"),
    ("ds_store", "ds_write"),
    ("s_add_co_ci_", "s_addc_"),
    ("s_sub_co_ci_", "s_subb_"),
    *((f"{name}_co_", f"{name}_") for name in ("s_add", "s_sub", "s_addk", "v_mad")),
    ("s_wait_alu", "s_waitcnt_depctr"),
    ("_num_", "_"),
    *((f"_{name}_int", f"_s{name}") for name in ("min", "max")),
    *((f"_{name}_uint", f"_u{name}") for name in ("min", "max")),
    *((f"_{name}_flt", f"_f{name}") for name in ("add", "min", "max")),
    ("_uint", ""),
)


@cache
def opcode_table(target: str) -> dict[str, dict[int, str]]:
    """Mnemonics by format and number."""
    table: dict[str, dict[int, str]] = defaultdict(dict)
    _, *paragraphs = files(__package__).joinpath("opcodes.txt").read_text().split("\n\n")
    for paragraph in paragraphs:
        heading, _, entries = paragraph.partition("\n")
        format, *targets = heading.split()
        number = 0
        for entry in entries.split() if target in targets else ():
            name, _, given = entry.partition("=")
            number = int(given, 16) if given else number + 1
            table[format][number] = name
    return table


@cache
def older_name(mnemonic: str) -> str:
    for new, old in _RENAMED:
        mnemonic = mnemonic.replace(new, old)
    return mnemonic
