"""What decides how instructions issue on RDNA: dual issue, clauses and ALU delays."""

import pytest

from fossil_compiler.backend.final.alu_delays import insert_alu_delays
from fossil_compiler.backend.final.clauses import mark_clauses
from fossil_compiler.backend.final.dual_issue import pair_for_dual_issue
from fossil_compiler.interface import Launch
from tests.support.machine import assert_assembles_alike, listing, program

LOAD = "v1 = buffer_load_dword s[0:3], 0, off"
STORE = "buffer_store_dword s[0:3], 0, off, v1"
SCATTERED = "v0 = image_sample s[0:7], s[8:11], v5, v3; addresses=2 dim='2d' dmask=1"
ADD = "v0 = v_add_f32 v4, v5"


def after(step, target, lines, wave=32):
    code = program(target, "|".join(lines), launch=Launch("cs", wave_size=wave))
    step(code)
    assert_assembles_alike(code)
    return listing(code)


@pytest.mark.parametrize(
    ("lines", "pair"),
    [
        ([ADD, "v1 = v_mul_f32 v6, v7"], "v_dual_add_f32 v0, v4, v5 :: v_dual_mul_f32 v1, v6, v7"),
        ([ADD, "v1 = v_sub_f32 v8, v9"], "v_dual_add_f32 v0, v5, v4 :: v_dual_sub_f32 v1, v8, v9"),
        (["v1 = v_and_b32 3, v6", ADD], "v_dual_add_f32 v0, v4, v5 :: v_dual_and_b32 v1, 3, v6"),
        ([ADD, "v9 = v_rcp_f32 v9", "v1 = v_mov_b32 0"], "v_dual_add_f32 v0, v4, v5 :: v_dual_mov_b32 v1, 0"),
        ([ADD, "v2 = v_mul_f32 v6, v7"], None),  # both results are even
        ([ADD, "v1 = v_mul_f32 v6, v0"], None),  # it needs the first
        ([ADD, "v6 = v_rcp_f32 v9", "v1 = v_mul_f32 v6, v7"], None),  # or one that it would pass
        ([ADD, "exec_lo = s_mov_b32 s0", "v1 = v_mov_b32 0"], None),
        (["v0 = v_mov_b32 1000", "v1 = v_mov_b32 1001"], None),
        (["v0 = v_lshlrev_b32 1, v4", "v1 = v_and_b32 3, v6"], None),  # neither can be the first half
    ],
)
def test_dual_issue(lines, pair):
    assert [line for line in after(pair_for_dual_issue, "gfx1100", lines) if "::" in line] == [pair] * bool(
        pair
    )
    assert len(after(pair_for_dual_issue, "gfx1030", lines)) == len(lines)


@pytest.mark.parametrize(
    ("lines", "on_each_target"),
    [
        ([LOAD, LOAD, LOAD, ADD, LOAD], [["0x2"], ["0x2"], ["0x2"]]),
        ([LOAD, LOAD.replace("0:3", "4:7")], [[], [], []]),
        ([STORE, STORE], [[], [], ["0x1"]]),
        ([SCATTERED, SCATTERED], [[], ["0x1"], ["0x1"]]),
        ([LOAD] * 34, [["0x1f", "0x1"]] * 3),
    ],
)
def test_clauses(lines, on_each_target):
    for target, lengths in zip(("gfx1010", "gfx1030", "gfx1100"), on_each_target, strict=True):
        code = program(target, "|".join(lines))
        mark_clauses(code)
        assert [line.split()[1] for line in listing(code) if line.startswith("s_clause")] == lengths


@pytest.mark.parametrize(
    ("lines", "hints"),
    [
        ([ADD, "v1 = v_mov_b32 v0"], ["instid0(VALU_DEP_1)"]),
        ([ADD, *["v9 = v_mov_b32 0"] * 4, "v1 = v_mov_b32 v0"], []),
        (
            ["s0 = s_mov_b32 1", "v0 = v_mov_b32 s0", "v9 = v_mov_b32 0", "v1 = v_mov_b32 v0"],
            ["instid0(SALU_CYCLE_1) | instskip(SKIP_1) | instid1(VALU_DEP_2)"],
        ),
        (["vcc_lo = v_cmp_lt_f32 v0, v1", "v2 = v_cndmask_b32 v0, v1, vcc_lo"], []),
        (["s0 = v_readfirstlane_b32 v0", "s1 = s_mov_b32 s0"], []),
        (["s0 = v_readfirstlane_b32 v0", "v1 = v_mov_b32 s0"], ["instid0(VALU_DEP_1)"]),
        (["s0 = s_mov_b32 1", "vcc_lo = v_cmp_lt_f32 s0, v1"], []),
    ],
)
def test_alu_delays(lines, hints):
    found = after(insert_alu_delays, "gfx1100", lines)
    assert [line.removeprefix("s_delay_alu ") for line in found if "delay" in line] == hints
