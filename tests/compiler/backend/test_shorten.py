import pytest

from fossil_compiler.backend.final.shorten import shorten
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.mir.halves import accumulating_form, can_read_high, can_write_half, clears_high
from fossil_compiler.options import Options
from tests.support.machine import ALL_TARGETS, assert_assembles_alike, instruction, listing, program

KEEP = "dst_unused:UNUSED_PRESERVE"
CASES = {
    "gfx803": {
        "v0, vcc = v_sub_co_u32 v1, 5": "v_subrev_u32_e32 v0, vcc, 5, v1",
        "v0, s[0:1] = v_add_co_u32 v1, v2": "v_add_u32_e64 v0, s[0:1], v1, v2",
        "v0.l = v_mad_f16 v1.l, v2.l, v3.l": "v_mad_f16 v0, v1, v2, v3",
        "v0 = v_mov_b32 v1.l": "v_mov_b32_sdwa v0, v1 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_0",
    },
    "gfx900": {
        "v0 = v_mul_f32 v1, s0": "v_mul_f32_e32 v0, s0, v1",
        "v0 = v_sub_f32 v1, s0; abs=1 neg=2": "v_subrev_f32_e64 v0, -s0, |v1|",
        "vcc = v_cmp_nlt_f32 v1, 0x40490fdb": "v_cmp_ngt_f32_e32 vcc, 0x40490fdb, v1",
        "v0 = v_lshlrev_b32 v1, 1": "v_lshlrev_b32_e64 v0, v1, 1",
        "v0 = v_cndmask_b32 0, v1, vcc": "v_cndmask_b32_e32 v0, 0, v1, vcc",
        "v0 = v_cndmask_b32 0, v1, s[0:1]": "v_cndmask_b32_e64 v0, 0, v1, s[0:1]",
        "v0 = v_mac_f32 v1, s0, v0": "v_mac_f32_e32 v0, s0, v1",
        "v0.l = v_mac_f16 v1.h, v2.l, v0.l": "v_mad_f16 v0, v1, v2, v0 op_sel:[1,0,0,0]",
        "v0.l = v_mac_f16 v1.l, v2.l, v0.l; keep_half": "v_mac_f16_e32 v0, v1, v2",
        "v0.l = v_rcp_f16 v1.l; keep_half": f"v_rcp_f16_sdwa v0, v1 dst_sel:WORD_0 {KEEP} src0_sel:WORD_0",
        "v0.h = v_cvt_f16_f32 v1": f"v_cvt_f16_f32_sdwa v0, v1 dst_sel:WORD_1 {KEEP} src0_sel:DWORD",
        "v0.h = v_fma_mixlo_f16 v1.h, 0, 0": "v_mad_mixhi_f16 v0, v1, 0, 0 op_sel:[1,0,0] op_sel_hi:[1,0,0]",
        "v0.l = p_cvt_f16_f32_rtz v1": "v_cvt_pkrtz_f16_f32 v0, v1, 0",
        "v0.h = ds_read_u16 v1": "ds_read_u16_d16_hi v0, v1",
        "v0.l = ds_read_u16 v1; keep_half": "ds_read_u16_d16 v0, v1",
        "buffer_store_short s[0:3], 0, off, v0.h": "buffer_store_short_d16_hi v0, off, s[0:3], 0",
        "v0 = v_mov_b32 0x80000000": "v_bfrev_b32_e32 v0, 1",
        "v0 = v_mov_b32 -20": "v_not_b32_e32 v0, 19",
        "v0 = v_mov_b32 1000": "v_mov_b32_e32 v0, 0x3e8",
        "s0 = s_mov_b32 0xffff8000": "s_movk_i32 s0, 0x8000",
        "s0 = s_mov_b32 0x8000": "s_bfm_b32 s0, 1, 15",
        "s0 = s_mov_b32 0xa0000000": "s_brev_b32 s0, 5",
        "s0 = s_mov_b32 0x8001": "s_mov_b32 s0, 0x8001",
        "s_cmp_lt_i32 -100, s0": "s_cmpk_gt_i32 s0, 0xff9c",
        "s_cmp_eq_i32 s0, 0x9000": "s_cmpk_eq_u32 s0, 0x9000",
        "s_cmp_lt_i32 s0, 0x9000": "s_cmp_lt_i32 s0, 0x9000",
        "s_cmp_lt_u32 s0, -100": "s_cmp_lt_u32 s0, 0xffffff9c",
        "s0 = s_add_i32 100, s0": "s_addk_i32 s0, 0x64",
        "s0 = s_mul_i32 s1, 100": "s_mul_i32 s0, s1, 0x64",
    },
    "gfx1010": {
        "v0.l = v_cndmask_b32 0x3c00.l, v1.l, vcc": "v_cndmask_b32_e32 v0, 0x3c00, v1, vcc",
        "v0.l = v_rcp_f16 v1.l; keep_half": "v_rcp_f16_e32 v0, v1",
        "v0.l = p_cvt_f16_f32_rtz v1": "v_cvt_pkrtz_f16_f32_e32 v0, v1, v1",
        "v0.h = v_fmaak_f16 v1.l, v2.l, 0x1234.l": "v_fma_f16 v0, v1, v2, 0x1234 op_sel:[0,0,0,1]",
    },
}


@pytest.mark.parametrize("target", CASES)
def test_each_instruction_takes_its_shortest_form(target):
    code = program(target, "|".join(CASES[target]))
    shorten(code)
    assert listing(code) == list(CASES[target].values())
    assert_assembles_alike(code)


def on_each_target(question, line):
    return "".join("y" if question(instruction(line), TARGETS[name]) else "-" for name in ALL_TARGETS)


@pytest.mark.parametrize(
    ("line", "reads", "writes", "clears"),
    [
        ("v0.l = v_add_f16 v1.l, v2.l", "yyyyy", "yyyyy", "yy---"),
        ("v0.l = v_add_f16 v1.l, s2.l", "-yyyy", "-yyyy", "yy---"),
        ("v0.l = v_add_f16 v1.l, v2.l; omod=1", "-yyyy", "-yyyy", "yy---"),
        ("v0.l = v_add_f16 v1.l, 0x1234.l", "----y", "----y", "yy---"),
        ("v0.l = v_fma_f16 v1.l, v2.l, v3.l", "-yyyy", "-yyyy", "y----"),
        ("v0.l = v_cndmask_b32 v1.l, v2.l, vcc", "yyyyy", "yyyyy", "yyyyy"),
        ("v0.l = v_cndmask_b32 v1.l, v2.l, s[0:1]", "----y", "----y", "yyyyy"),
        ("v0.l = p_cvt_f16_f32_rtz v1", "-----", "-----", "yyyyy"),
        ("v0.l = ds_read_u16 v1", "-----", "-yyyy", "yyyyy"),
    ],
)
def test_halves(line, reads, writes, clears):
    assert on_each_target(lambda instr, target: can_read_high(instr, 0, target), line) == reads
    assert on_each_target(can_write_half, line) == writes
    assert on_each_target(clears_high, line) == clears


@pytest.mark.parametrize(
    ("line", "targets"),
    [
        ("v0 = v_mad_f32 v1, s2, v3", "yyy--"),
        ("v0 = v_fma_f32 v1, v2, v3", "--yyy"),
        ("v0.l = v_mad_f16 v1.l, v2.l, v3.l", "yy---"),
        ("v0.l = v_fma_f16 v1.l, v2.l, v3.l", "--yyy"),
        ("v0 = v_mad_legacy_f32 v1, v2, v3", "--y--"),
        ("v0 = v_fma_legacy_f32 v1, v2, v3", "---yy"),
        ("v0.l = v_fma_f16 v1.h, v2.l, v3.l", "-----"),
        ("v0 = v_fma_f32 v1, v2, s3", "-----"),
        ("v0 = v_fma_f32 s1, 0, v3", "-----"),
        ("v0 = v_fma_f32 v1, v2, v3; neg=4", "-----"),
        ("v0 = v_fma_f32 v1, v2, v3; clamp", "-----"),
    ],
)
def test_accumulating_forms(line, targets):
    assert on_each_target(accumulating_form, line) == targets
    switched_off = on_each_target(
        lambda *both: accumulating_form(*both, Options(mad16=False, legacy_mul=False)), line
    )
    assert switched_off == ("-----" if "f16" in line or "legacy" in line else targets)
