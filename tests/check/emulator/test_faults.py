"""A planted bug for each kind of fault, next to the code that cures it."""

import pytest

from fossil_check.binary import Argument, Launch
from fossil_check.emulator import Fault, StepLimit
from fossil_check.emulator.machine import Code
from fossil_check.workload import Dispatch, Workload
from tests.support.execution import execute
from tests.support.machine_code import assemble, run, shader, vector

# A descriptor of no bytes in s[4:7], a pointer in s[0:1], and zeros in v0 to v3.
START = """s_mov_b32 s1, 0xffff8000; s_mov_b64 s[4:5], 0; s_mov_b64 s[6:7], 0; s_mov_b32 m0, -1
    v_mov_b32 v0, 0; v_mov_b32 v1, 0; v_mov_b32 v2, 0; v_mov_b32 v3, 0; s_nop 7;"""
LOAD = "buffer_load_dword v1, off, s[4:7], 0"
OTHER_LOAD = "buffer_load_dword v2, off, s[4:7], 0"
SAMPLE = "image_sample_lz v1, v[2:3], s[8:15], s[4:7] dmask:1 dim:SQ_RSRC_IMG_2D"
NULL_IMAGE = "".join(f"s_mov_b64 s[{n}:{n + 1}], 0;" for n in range(8, 16, 2))
SETREG = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), 0xc0"
DPP = "v_mov_b32_dpp v2, v1 quad_perm:[0,0,0,0]"
SCATTERED = "image_sample_lz v4, [v3, v2], s[8:15], s[4:7] dmask:1 dim:SQ_RSRC_IMG_2D"
FORWARDING = "v_mov_b32 v4, 0; s_mov_b64 exec, -1; {}; v_mov_b32 v5, 0; {}; v_add_f32 v6, v4, v5"
MASK = "v_cndmask_b32 v1, v0, v0, s[4:5]; {}; s_mov_b32 s4, 0; {}; s_mov_b32 s8, s4"
NO_LANES = "s_mov_b64 exec, 0;"
FLAT_SCRATCH = """s_load_dwordx2 s[8:9], s[0:1], 0; s_waitcnt lgkmcnt(0)
    s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s8; s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s9"""


def dispatch(target, text, **limits):
    size = 32 if "v_dual" in text else 64
    launch = Launch(
        "cs",
        [Argument("driver_table", 0, 0)],
        workgroup_size=(128, 1, 1),
        lds_bytes=64,
        wave_size=size,
        **limits,
    )
    return execute(
        shader(target, assemble(target, START + text, size), launch),
        Workload("cs", Dispatch((1, 1, 1), [(0, 0, 0)])),
        500,
    )


# The kind, the target, code with a gap, what leaves the bug in, and what cures it.
BUGS = [
    ("poison", "gfx900", "{}; buffer_store_dword v1, v9, s[4:7], 0 offen", "", "v_mov_b32 v9, 0"),
    ("poison", "gfx1030", "{}; ds_write_b32 v9, v1", "v_add_f16 v9, 0, v0", "v_mov_b32 v9, 0"),
    ("poison", "gfx900", "buffer_load_dword v1, off, {}, 0", "s[8:11]", "s[4:7]"),
    ("poison", "gfx900", "s_load_dword s8, {}, 0", "s[2:3]", "s[0:1]"),
    ("poison", "gfx900", "s_cmp_eq_u32 {}, 0; s_cbranch_scc1 end; end:", "s9", "s4"),
    ("poison", "gfx900", "v_cmp_eq_u32 vcc, 0, {}; s_and_saveexec_b64 s[8:9], vcc", "v9", "v0"),
    ("poison", "gfx803", "s_mov_b32 m0, {}; ds_read_b32 v1, v0", "s9", "-1"),
    ("memory", "gfx900", "s_load_dword s8, {}, 0", "s[4:5]", "s[0:1]"),
    ("memory", "gfx900", LOAD + " offset:{}", "2", "4"),
    ("memory", "gfx900", "ds_read_b64 v[2:3], v0 offset:{}", "4", "8"),
    ("wait", "gfx900", LOAD + "; {}; v_mov_b32 v2, v1", "", "s_waitcnt vmcnt(0)"),
    ("wait", "gfx900", LOAD + "; {}; v_mov_b32 v1, 0", "s_waitcnt lgkmcnt(0)", "s_waitcnt vmcnt(0)"),
    ("wait", "gfx803", f"{LOAD}; {OTHER_LOAD}; s_waitcnt vmcnt(1); v_mov_b32 v3, {{}}", "v2", "v1"),
    (
        "wait",
        "gfx1030",
        LOAD + "; {}; s_waitcnt vmcnt(1); v_mov_b32 v3, v1",
        "buffer_store_dword v0, off, s[4:7], 0",
        OTHER_LOAD,
    ),
    ("wait", "gfx1030", f"{NULL_IMAGE} {{}}; {LOAD}", SAMPLE, LOAD),
    ("wait", "gfx1030", f"{NULL_IMAGE} {OTHER_LOAD}; {{}}; v_mov_b32 v2, 0", SAMPLE, "s_waitcnt vmcnt(0)"),
    (
        "wait",
        "gfx900",
        "s_load_dword s8, s[0:1], 0; s_load_dword s9, s[0:1], 0; s_waitcnt lgkmcnt({}); s_mov_b32 s10, s8",
        "1",
        "0",
    ),
    (
        "wait",
        "gfx900",
        "ds_read_b32 v1, v0; {}; s_waitcnt lgkmcnt(1); v_mov_b32 v3, v1",
        "s_load_dword s8, s[0:1], 0",
        "ds_read_b32 v2, v0",
    ),
    ("wait", "gfx900", f"s_mov_b64 exec, 1; {LOAD}; s_mov_b64 exec, {{}}; v_mov_b32 v1, 0", "3", "2"),
    ("wait", "gfx900", "ds_write_b32 v0, v1; {}; s_barrier", "", "s_waitcnt lgkmcnt(0)"),
    ("hazard", "gfx803", f"{SETREG}; s_nop {{}}; {SETREG}", "0", "1"),
    ("hazard", "gfx900", "v_readfirstlane_b32 s4, v0; s_nop {}; " + LOAD, "3", "4"),
    (
        "hazard",
        "gfx900",
        "v_readfirstlane_b32 s4, v0; s_cbranch_execz end; s_nop 7; end: s_nop {}; " + LOAD,
        "2",
        "3",
    ),
    ("hazard", "gfx900", "v_readfirstlane_b32 s4, v0; s_nop {}; v_readlane_b32 s8, v0, s4", "2", "3"),
    ("hazard", "gfx900", "v_mov_b32 v1, 0; s_nop {}; " + DPP, "0", "1"),
    ("hazard", "gfx900", "v_cmpx_eq_u32 vcc, 0, v0; s_nop {}; " + DPP, "3", "4"),
    ("hazard", "gfx803", "buffer_store_dwordx3 v[0:2], off, s[4:7], 0; {}; v_mov_b32 v2, 0", "", "s_nop 0"),
    (
        "hazard",
        "gfx900",
        "s_mov_b64 exec, 0; s_mov_b32 m0, 0; {}; v_interp_p1_f32 v1, v0, attr0.x",
        "",
        "s_nop 0",
    ),
    ("hazard", "gfx1030", "buffer_atomic_fmin v0, off, s[4:7], 0; s_nop {}; s_denorm_mode 0", "1", "2"),
    ("hazard", "gfx1010", LOAD + "; {}; s_mov_b32 s4, 0", "s_nop 7", "s_waitcnt_depctr 0xffe3"),
    ("hazard", "gfx1010", "ds_read_b32 v1, v0; {}; s_mov_b64 exec, 1", "", "v_nop"),
    (
        "hazard",
        "gfx1010",
        "s_load_dword s8, s[0:1], 0; {}; v_readfirstlane_b32 s0, v0",
        "s_nop 0",
        "s_mov_b32 null, 0",
    ),
    ("hazard", "gfx1010", "s_mov_b64 s[8:9], exec; {}; v_cmpx_eq_u32 0, v0", "", "s_waitcnt_depctr 0xfffe"),
    (
        "hazard",
        "gfx1010",
        "ds_read_b32 v2, v0; s_branch next; next: {}; " + LOAD,
        "",
        "s_waitcnt_vscnt null, 0",
    ),
    ("hazard", "gfx1010", ".long 0xbf820000 + {}; .rept 64; s_nop 0; .endr", "63", "64"),  # s_branch
    (
        "hazard",
        "gfx1010",
        "v_cmpx_eq_u32 0, v0; {}; v_permlane16_b32 v1, v0, 0, 0",
        "v_nop",
        "v_mov_b32 v2, 0",
    ),
    ("hazard", "gfx1010", NULL_IMAGE + "v_writelane_b32 v4, 0, 0; {};" + SCATTERED, "", "s_nop 0"),
    ("hazard", "gfx1010", NULL_IMAGE + "s_clause 1; {};" + LOAD, SCATTERED, SAMPLE.replace("v1", "v4")),
    ("hazard", "gfx1030", f"s_clause {{}}; {LOAD}; {OTHER_LOAD}; s_mov_b32 s8, 0", "2", "1"),
    ("hazard", "gfx1100", "v_cmpx_eq_u32 0, v0; {}; v_permlane64_b32 v1, v0", "", "v_nop"),
    ("hazard", "gfx1100", "v_rcp_f32 v1, v0; .rept {}; v_nop; .endr; v_mov_b32 v2, v1", "5", "6"),
    ("hazard", "gfx1100", "v_rcp_f32 v1, v0; .rept {}; v_exp_f32 v3, v0; .endr; v_mov_b32 v2, v1", "1", "2"),
    ("hazard", "gfx1100", "v_rcp_f32 v1, v0; {}; v_mov_b32 v2, v1", "s_nop 7", "s_waitcnt_depctr 0x0fff"),
    ("hazard", "gfx1100", FORWARDING.format(".rept {}; v_nop; .endr", ""), "2", "3"),
    ("hazard", "gfx1100", FORWARDING.format("", ".rept {}; v_nop; .endr"), "4", "5"),
    ("hazard", "gfx1100", MASK.format("", "{}"), "s_nop 7", "s_waitcnt_depctr 0xfffe"),
    ("hazard", "gfx1100", MASK.format("{}", ""), "v_mov_b32 v2, 0", "v_mov_b32 v2, s0"),
    (
        "hazard",
        "gfx1100",
        NO_LANES + "v_mov_b32 v2, v1; v_nop; lds_param_load v1, attr0.x wait_vdst:{}",
        "2",
        "1",
    ),
    (
        "hazard",
        "gfx1100",
        NO_LANES + "ds_store_b32 v0, v1; {}; lds_param_load v1, attr0.x",
        "",
        "s_waitcnt_depctr 0xffe3",
    ),
    ("hazard", "gfx1100", "s_mov_b32 s8, 0; {}; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "", "s_nop 0"),
    (
        "wait",
        "gfx1100",
        f"s_mov_b64 exec, 1; {LOAD}; s_mov_b64 exec, 2; {{}}; v_mov_b32 v1, 0",
        "",
        "s_waitcnt vmcnt(0)",
    ),
    ("wait", "gfx1100", LOAD + "; s_waitcnt {}(0); v_mov_b32 v2, v1", "lgkmcnt", "vmcnt"),
    ("wait", "gfx1030", "ds_write_b32 v0, v1; s_waitcnt_depctr {}; s_barrier", "0xfffe", "0xffe3"),
    ("poison", "gfx1030", "{}; scratch_load_dword v1, v0, off", "", FLAT_SCRATCH),
    # v_dual_mov_b32 v4, v0 :: v_dual_mov_b32 v5, v4 or v1
    (
        "encoding",
        "gfx1100",
        "v_dual_mov_b32 v4, v0 :: v_dual_mov_b32 v5, v1; .long 0xca100100, {}",
        "0x04040104",
        "0x04040101",
    ),
    ("opcode", "gfx900", "{}", "v_lerp_u8 v0, v0, v1, v2", "v_add_f32 v0, v0, v2"),
    ("opcode", "gfx1030", ".long {}", "0x3e020100", "0x56020100"),  # v_mac_f32 and v_fmac_f32
    ("encoding", "gfx900", ".long 0xd1010000, {}", "0xa04", "0x804"),  # v_add_f32 of two SGPRs, and of one
    ("encoding", "gfx900", ".long {}", "0xbe890180", "0xbe880180"),  # s_mov_b64 to s[9:10] and s[8:9]
    (
        "hazard",
        "gfx900",
        "v_readfirstlane_b32 s8, v0; s_add_u32 {}, s8, 4; buffer_load_dword v1, off, s[4:7], s8",
        "s9",
        "s8",
    ),
    (
        "hazard",
        "gfx1100",
        """v_mov_b32 v2, 0; s_mov_b32 s8, 1; s_mov_b64 s[10:11], exec; top: s_mov_b64 exec, s[10:11]
        v_add_f32 v1, v1, v2; {}; s_sub_u32 s8, s8, 1; s_cbranch_scc0 top""",
        "v_add_f32 v3, v1, v2",
        "",
    ),
    ("steps", "gfx900", "top: s_cbranch_{} top", "execnz", "execz"),
]


@pytest.mark.parametrize(("kind", "target", "text", "bug", "cure"), BUGS)
def test_a_bug_is_a_fault_and_its_cure_is_not(kind, target, text, bug, cure):
    with pytest.raises(StepLimit if kind == "steps" else Fault) as caught:
        dispatch(target, text.format(bug))
    assert caught.value.kind == kind
    assert dispatch(target, text.format(cure)).executed


@pytest.mark.parametrize(("text", "register"), [("v_mov_b32 v4, 0", "v4"), ("s_mov_b64 s[8:9], 0", "s9")])
def test_registers_beyond_the_launch_are_refused(text, register):
    with pytest.raises(Fault, match=f"at 0x[0-9a-f]+: {register} is beyond"):
        dispatch("gfx900", text, sgprs=9, vgprs=4)
    dispatch("gfx900", text, sgprs=10, vgprs=5)


def test_an_export_holds_its_sources_until_the_wait():
    text = "exp mrt0 v0, v0, v0, v0; exp {} v1, v1, v1, v1; s_waitcnt expcnt(1); v_mov_b32 v0, 0"
    with pytest.raises(Fault, match="v0 is overwritten before the expcnt wait"):
        run("gfx900", text.format("param0"), 0, 0)
    run("gfx900", text.format("mrt1"), 0, 0)


def test_cut_off_code_is_refused():
    with pytest.raises(Fault, match="ends inside"):
        Code(assemble("gfx900", "s_mov_b32 s0, 0x12345")[:6], "gfx900")


HALF = "v_add_nc_u16 v1, v0, 0;"  # defines only the low half
NULL_BUFFER = "s_mov_b64 s[4:5], 0; s_mov_b64 s[6:7], 0;"
XOR_SWAP = "v_xor_b32 v3, v3, v0; v_xor_b32 v0, v3, v0; v_xor_b32 v3, v3, v0"


# v0 is 5 and 6 in alternate lanes, and v9 is undefined.
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v_add_f32 v3, v0, v9", [None, None]),
        ("s_mov_b64 exec, 1; v_mov_b32 v3, v0", [5, None]),
        ("v_cmp_eq_u32 vcc, 5, v0; v_cndmask_b32 v3, v9, v0, vcc", [5, None]),
        ("v_cmp_eq_u32 vcc, 5, v9; v_cndmask_b32 v3, 0, v0, vcc", [None, None]),
        ("s_and_b64 vcc, s[8:9], 2; v_cndmask_b32 v3, 0, v0, vcc", [0, None]),
        (
            "s_or_b64 s[8:9], s[8:9], 1; s_mov_b64 exec, 1; s_and_b64 exec, exec, s[8:9]; v_mov_b32 v3, 1",
            [1, None],
        ),
        ("s_cmp_eq_u32 0, 0; s_cselect_b32 s0, 7, s9; v_mov_b32 v3, s0", [7, 7]),
        ("s_mov_b64 exec, 0; v_mov_b32 v3, v9; buffer_load_dword v4, v9, s[8:11], s12 offen", [None, None]),
        (HALF + "v_mov_b32 v3, v1", [None, None]),
        (HALF + "v_and_b32 v3, 0xffff, v1", [5, 6]),
        (HALF + "v_lshlrev_b32 v3, 16, v1", [5 << 16, 6 << 16]),
        (HALF + "v_lshrrev_b32 v3, 16, v1", [None, None]),
        (HALF + "v_alignbit_b32 v3, v1, 0, 16", [5 << 16, 6 << 16]),
        (HALF + "v_add_nc_u32 v1, v1, v1; v_bfe_u32 v3, v1, 0, 16", [10, 12]),
        ("v_cvt_pkrtz_f16_f32 v1, 1.0, v9; v_and_b32 v3, 0xffff, v1", [0x3C00, 0x3C00]),
        ("v_cvt_pkrtz_f16_f32 v1, v9, v0; v_and_b32 v3, 0xff, v1", [None, None]),
        ("v_cvt_pk_u16_u32 v1, v9, v0; v_lshrrev_b32 v3, 16, v1", [5, 6]),
        (HALF + "v_dot4_u32_u8 v3, v1, 0x0101, 0", [5, 6]),
        (HALF + "v_dot4_u32_u8 v3, v1, 0x010101, 0", [None, None]),
        (HALF + "v_pack_b32_f16 v3, v1, v1", [0x50005, 0x60006]),
        (HALF + "v_pk_add_u16 v3, v1, v1", [None, None]),
        (HALF + "v_readfirstlane_b32 s0, v1; s_sext_i32_i16 s0, s0; v_mov_b32 v3, s0", [5, 5]),
        ("v_mov_b32 v1, 0; v_lshrrev_b64 v[3:4], 0, v[1:2]", [0, 0]),
        (NULL_BUFFER + "buffer_load_dword v3, v9, s[4:7], 0 offen; s_waitcnt vmcnt(0)", [None, None]),
        (NULL_BUFFER + "buffer_load_dword v3, v0, s[4:7], 0 idxen; s_waitcnt vmcnt(0)", [0, 0]),
        ("v_xor3_b32 v3, v0, s9, s9", [5, 6]),
        ("v_xor3_b32 v3, v0, s9, s8", [None, None]),
        ("s_mov_b32 s9, 7; s_mov_b32 s10, 0; .long 0xd7000003, 0x1280", [7, 7]),  # v_lshrrev_b64 of s[9:10]
        (XOR_SWAP, [5, 6]),
        (XOR_SWAP + "; v_mov_b32 v3, v0", [None, None]),
    ],
)
def test_poison_reaches_only_what_depends_on_it(text, expected):
    assert vector(run("gfx1030", text, [5, 6]), 3, 2) == expected


SPLIT_LOAD = "v_mov_b32 v2, 0; ds_load_b32 v1, v2; {}; v_mov_b32 v2, v1"
REWRITTEN = "s_mov_b32 s0, 1; v_mov_b32 v1, s0; {}; {}; v_mov_b32 v2, s0"


@pytest.mark.parametrize(
    ("kind", "text", "wrong", "right"),
    [
        ("wait", SPLIT_LOAD, "s_wait_kmcnt 0", "s_wait_dscnt 0"),
        ("wait", SPLIT_LOAD, "s_wait_loadcnt_dscnt 0x1", "s_wait_loadcnt_dscnt 0x100"),
        ("wait", "{}; s_barrier_wait -1", "", "s_barrier_signal -1"),
        ("hazard", REWRITTEN.format("s_mov_b32 s0, 2", "{}"), "s_wait_alu 0xf1ff", "s_wait_alu 0xfffe"),
        (
            "hazard",
            REWRITTEN.format("v_readlane_b32 s0, v1, 0", "{}"),
            "s_wait_alu 0xfffe",
            "s_wait_alu 0xf1ff",
        ),
    ],
)
def test_gfx1201s_own_rules(kind, text, wrong, right):
    run("gfx1201", text.format(right))
    with pytest.raises(Fault) as caught:
        run("gfx1201", text.format(wrong))
    assert caught.value.kind == kind
