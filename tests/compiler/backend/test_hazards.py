import pytest

from fossil_compiler.backend.final.hazards import insert_hazard_cures
from fossil_compiler.interface import Launch
from tests.support.machine import listing, program

FILLER = "s50 = s_mov_b32 0"
VALU = "v50 = v_mov_b32 0"
READ_LANE = "s0 = v_readfirstlane_b32 v0"
LOAD = "v1 = buffer_load_dword s[0:3], 0, off"
LDS = "v2 = ds_read_b32 v9"
SCALAR_LOAD = "s8 = s_load_dword s[0:1], off"
SETREG = "s_setreg_imm32_b32 0; simm16=0x3801"
DPP = "v1 = v_mov_b32 v0; quad_perm=(0,0,0,0)"
WIDE_STORE = "buffer_store_dwordx4 s[0:3], 0, off, v[0:3]"
ATOMIC = "buffer_atomic_fmin s[0:3], 0, off, v0"
SCATTERED = "v0 = image_sample s[0:7], s[8:11], v5, v3; addresses=2 dim='2d' dmask=1"
STORES_DONE = "s_waitcnt_vscnt null, 0x0"
RCP, ADD = "v0 = v_rcp_f32 v1", "v5 = v_add_f32 v0, v1"
SET_EXEC = "exec = s_mov_b64 s[8:9]"
SELECT = "v3 = v_cndmask_b32 v1, v2, s[0:1]"
VALU_DONE = "s_waitcnt_depctr 0xfff"

CASES = [
    ("gfx803", [SETREG, SETREG], ["s_nop 1"]),
    ("gfx803", [SETREG, FILLER, FILLER, SETREG], []),
    ("gfx900", [READ_LANE, LOAD], ["s_nop 4"]),
    ("gfx900", [READ_LANE, FILLER, "s_nop; simm16=1", LOAD], ["s_nop 1"]),
    ("gfx900", [READ_LANE, *[FILLER] * 5, LOAD], []),
    ("gfx900", ["s4 = v_readfirstlane_b32 v0", LOAD], []),
    ("gfx900", [READ_LANE, LOAD, LOAD], ["s_nop 4"]),
    ("gfx900", [READ_LANE, "s_cbranch_scc0 a", *[FILLER] * 5, "a:", LOAD], ["s_nop 3"]),
    ("gfx900", ["a:", LOAD, READ_LANE, "s_cbranch_scc0 a"], ["s_nop 3"]),
    ("gfx900", [READ_LANE, "s1 = v_readlane_b32 v1, s0"], ["s_nop 3"]),
    ("gfx900", [READ_LANE, "v1 = v_writelane_b32 s0, 3"], []),
    ("gfx803", ["v0 = v_mov_b32 0", DPP], ["s_nop 1"]),
    ("gfx803", ["v0 = v_interp_mov_f32", FILLER, DPP], ["s_nop 0"]),
    ("gfx803", ["exec = v_cmp_eq_u32 0, v9", DPP], ["s_nop 4"]),
    ("gfx803", [VALU, DPP], []),
    ("gfx900", [WIDE_STORE, "v3 = v_mov_b32 0"], ["s_nop 0"]),
    ("gfx900", [WIDE_STORE, "a:", "v3 = v_mov_b32 0"], ["s_nop 0"]),
    ("gfx900", [WIDE_STORE, VALU], []),
    ("gfx900", [WIDE_STORE.replace(" 0,", " s4,"), "v3 = v_mov_b32 0"], []),
    ("gfx900", ["m0 = s_mov_b32 s0", "v0 = v_interp_p1_f32 v1"], ["s_nop 0"]),
    ("gfx803", ["m0 = s_mov_b32 s0", "v0 = v_interp_p1_f32 v1"], []),
    ("gfx1010", [READ_LANE, LOAD, "v0 = v_mov_b32 0", DPP], []),
    ("gfx1010", [LOAD, "s1 = s_mov_b32 0", "s2 = s_mov_b32 0"], ["s_waitcnt_depctr 0xffe3"]),
    ("gfx1010", [LOAD, "s2 = s_load_dword s[4:5], off"], ["s_waitcnt_depctr 0xffe3"]),
    ("gfx1010", [LDS, "s[4:5] = s_and_saveexec_b64 vcc"], ["s_waitcnt_depctr 0xffe3"]),
    ("gfx1010", [LOAD, VALU, "s1 = s_mov_b32 0"], []),
    ("gfx1010", ["a:", "s1 = s_mov_b32 0", LOAD, "s_cbranch_scc0 a"], ["s_waitcnt_depctr 0xffe3"]),
    ("gfx1030", [LOAD, "s1 = s_mov_b32 0"], []),
    ("gfx1010", [SCALAR_LOAD, READ_LANE], ["s_mov_b32 null, 0"]),
    ("gfx1010", [SCALAR_LOAD, "v0, s[0:1] = v_add_co_u32 v0, v1"], ["s_mov_b32 null, 0"]),
    ("gfx1010", [SCALAR_LOAD, "s_waitcnt; lgkmcnt=1", READ_LANE], ["s_mov_b32 null, 0"]),
    ("gfx1010", [SCALAR_LOAD, "s_waitcnt; lgkmcnt=0", READ_LANE], []),
    ("gfx1010", [SCALAR_LOAD, FILLER, READ_LANE], []),
    ("gfx1010", ["s[0:1] = s_mov_b64 exec", "exec = v_cmp_eq_u32 0, v9"], ["s_waitcnt_depctr 0xfffe"]),
    ("gfx1010", [LDS, "s_cbranch_scc0 a", "a:", LOAD], [STORES_DONE]),
    ("gfx1010", [LOAD, "s_cbranch_scc0 a", VALU, "a:", LDS, LDS], [STORES_DONE]),
    ("gfx1010", [LDS, LOAD], []),
    ("gfx1010", [LOAD, "s_cbranch_scc0 a", "a:", LOAD], []),
    ("gfx1010", ["v9 = v_writelane_b32 s20, 3", SCATTERED], ["s_nop 0"]),
    ("gfx1030", [ATOMIC, FILLER, "s_denorm_mode; simm16=3"], ["s_nop 1"]),
    ("gfx1100", [RCP, ADD, ADD], [VALU_DONE]),
    ("gfx1100", [RCP, *[VALU] * 5, FILLER, ADD], [VALU_DONE]),
    ("gfx1100", [RCP, *[VALU] * 6, ADD], []),
    ("gfx1100", ["a:", ADD, RCP, "s_cbranch_scc0 a"], [VALU_DONE]),
    ("gfx1100", ["v0 = v_mov_b32 0", SET_EXEC, "v1 = v_mov_b32 0", ADD], [VALU_DONE]),
    ("gfx1100", ["v0 = v_mov_b32 0", "v1 = v_mov_b32 0", SET_EXEC, ADD], []),
    ("gfx1100", ["v0 = v_mov_b32 0", SET_EXEC, *[VALU] * 3, "v1 = v_mov_b32 0", ADD], []),
    ("gfx1100", [SELECT, "s[0:1] = s_mov_b64 0", "s4 = s_mov_b32 s1"], ["s_waitcnt_depctr 0xfffe"]),
    ("gfx1100", [SELECT, "s[0:1] = v_cmp_eq_u32 0, v9", SELECT], ["s_waitcnt_depctr 0xf1ff"]),
    ("gfx1100", [SELECT, "v9 = v_mov_b32 s9", "s[0:1] = s_mov_b64 0", "s4 = s_mov_b32 s1"], []),
    ("gfx1100", [LDS, "v9 = lds_param_load"], ["s_waitcnt_depctr 0xffe3"]),
    ("gfx1100", [LDS, VALU, "v9 = lds_param_load"], []),
]


@pytest.mark.parametrize(("target", "lines", "cures"), CASES)
def test_hazards_get_their_cure_and_nothing_else_does(target, lines, cures):
    code = program(target, "|".join(lines))
    original = {id(instr) for block in code.blocks for instr in block.instrs}
    insert_hazard_cures(code)
    instrs = [instr for block in code.blocks for instr in block.instrs]
    text = [line for line in listing(code) if not line.endswith(":")]
    assert [line for instr, line in zip(instrs, text, strict=True) if id(instr) not in original] == cures


@pytest.mark.parametrize(
    ("lines", "in_flight"),
    [([VALU], 15), ([ADD], 0), ([ADD, VALU, FILLER, VALU], 2), ([ADD, "v8 = v_rcp_f32 v9"], 0)],
)
def test_a_parameter_load_waits_for_the_last_user_of_its_register(lines, in_flight):
    code = program("gfx1100", "|".join([*lines, "v1 = lds_param_load"]), launch=Launch("fs"))
    insert_hazard_cures(code)
    assert listing(code)[-1] == f"lds_param_load v1, attr0.x wait_vdst:{in_flight}"
