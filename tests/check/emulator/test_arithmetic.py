"""Rounding against exact fractions, and the behaviour that llc's kernels do not reach."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest

from tests.support.machine_code import TARGETS, run, vector

FRACTION_BITS, BIAS = {16: 10, 32: 23, 64: 52}, {16: 15, 32: 127, 64: 1023}


def value(bits, width, keeps_denormals=True):
    places = FRACTION_BITS[width]
    exponent, fraction = divmod(bits % (1 << width - 1), 1 << places)
    significand = fraction + (1 << places) if exponent else fraction * keeps_denormals
    return (
        (-1) ** (bits >> width - 1) * significand * Fraction(2) ** (max(exponent, 1) - BIAS[width] - places)
    )


def rounded(exact, width, rounding, keeps_denormals=True):
    places, sign = FRACTION_BITS[width], int(exact < 0)
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), 1 - BIAS[width])
    method = [round, math.ceil, math.floor, math.trunc][rounding]
    bits = abs(method(exact / Fraction(2) ** (exponent - places))) + (exponent + BIAS[width] - 1 << places)
    infinity = 2 * BIAS[width] + 1 << places
    bits = min(bits, infinity - (rounding in (3, 2 - sign)))
    return sign << width - 1 | (bits if keeps_denormals or bits >> places else 0)


def operands(rng, width):
    """Finite values at the ends of the range and near 1, many with few bits so that ties happen."""
    places, bias = FRACTION_BITS[width], BIAS[width]
    exponents = rng.choice([0, 1, 2, bias - places - 1, bias - 1, bias, bias, bias + 1, 2 * bias], (3, 64))
    fractions = rng.integers(0, 1 << places, (3, 64)) & rng.choice([-1, 1, 3 << places - 2], (3, 64))
    return (rng.integers(0, 2, (3, 64)) << width - 1 | exponents << places | fractions).tolist()


EXACT = {
    "v_add_f{} v3, v0, v1": lambda a, b, c: a + b,
    "v_subrev_f{} v3, v0, v1": lambda a, b, c: b - a,
    "v_mul_f{} v3, v0, v1": lambda a, b, c: a * b,
    "v_fma_f{} v3, v0, v1, -v2": lambda a, b, c: a * b - c,
}


@pytest.mark.parametrize("width", [16, 32])
@pytest.mark.parametrize("text", EXACT)
def test_results_are_rounded_once_in_every_mode(text, width):
    rng = np.random.default_rng(width)
    for rounding in range(4):
        for denormals in range(4):
            sources = operands(rng, width)
            # The other width's fields are the opposite, and must not matter.
            mode = (rounding | denormals << 4) << 2 * (width == 16)
            mode |= (3 - rounding | 3 - denormals << 4) << 2 * (width == 32)
            wave = run("gfx803", text.format(width), *sources, mode=mode)
            for got, *lane in zip(vector(wave, 3), *sources, strict=True):
                exact = EXACT[text](*(value(bits, width, denormals & 1) for bits in lane))
                assert not exact or got == rounded(exact, width, rounding, denormals & 2), (mode, lane)


@pytest.mark.parametrize(
    "text", ["v_add_f{} v3, v0, v1", "v_mul_f{} v3, v0, v1", "v_fma_f{} v3, v0, v1, -v2"]
)
@pytest.mark.parametrize(("rounding", "denormals"), [(0, 3), (1, 3), (2, 3), (3, 3), (0, 0)])
def test_doubles_are_rounded_once(text, rounding, denormals):
    sources = [[bits % 2**64 for bits in row] for row in operands(np.random.default_rng(rounding), 64)]
    halves = [[bits >> shift & 0xFFFFFFFF for bits in row] for row in sources for shift in (0, 32)]
    paired = re.sub(
        r"v(\d)", lambda match: f"v[{2 * int(match[1])}:{2 * int(match[1]) + 1}]", text.format(64)
    )
    wave = run("gfx900", paired, *halves, mode=rounding << 2 | denormals << 6)
    for low, high, *lane in zip(vector(wave, 6), vector(wave, 7), *sources, strict=True):
        exact = EXACT[text](*(value(bits, 64, denormals & 1) for bits in lane))
        assert not exact or low | high << 32 == rounded(exact, 64, rounding, denormals & 2), lane


@pytest.mark.parametrize("rounding", range(4))
def test_narrowing_obeys_the_f16_rounding_and_packing_does_not(rounding):
    rng = np.random.default_rng(rounding)
    bits = (rng.integers(0, 2, 64) << 31 | rng.integers(100 << 11, 145 << 11, 64) << 12).tolist()
    wave = run(
        "gfx900", "v_cvt_f16_f32 v1, v0; v_cvt_pkrtz_f16_f32 v2, 0, v0", bits, mode=0xC0 | rounding << 2
    )
    assert vector(wave, 1) == [rounded(value(each, 32), 16, rounding) for each in bits]
    assert vector(wave, 2) == [rounded(value(each, 32), 16, 3) << 16 for each in bits]


ONE, TWO, INF, NAN, SIGN = 0x3F800000, 0x40000000, 0x7F800000, 0x7FC00000, 0x80000000
OLD = 0xAAAABBBB
MIX = "v3, v0, v1, v2 op_sel_hi:[1,1,1]"
SELECT = "dst_sel:WORD_1 dst_unused:UNUSED_"

# The target, the code, v0 to v2, MODE, and then v3, which starts as OLD.
VECTORS = [
    ("gfx900", "v_mad_f32 v3, v0, v0, v1", [ONE + 0x800, SIGN | ONE + 0x1000], 0xF0, 0),
    ("gfx900", "v_fma_f32 v3, v0, v0, v1", [ONE + 0x800, SIGN | ONE + 0x1000], 0xF0, 0x33800000),
    ("gfx900", "v_mad_f32 v3, v0, 1.0, 0", [1], 0xF0, 0),
    ("gfx900", "v_sub_f32 v3, v0, v0", [ONE], 0xC2, SIGN),
    ("gfx900", "v_sub_f32 v3, v0, v0", [ONE], 0xC1, 0),
    ("gfx900", "v_mul_legacy_f32 v3, v0, v1", [SIGN, NAN], 0xC0, 0),
    ("gfx1010", "v_mad_legacy_f32 v3, v0, v1, 1.0", [0, INF], 0xC0, ONE),
    ("gfx1030", "v_mov_b32 v3, 2.0; v_fmac_legacy_f32 v3, v0, v1", [0, INF], 0xC0, TWO),
    ("gfx900", "v_madmk_f32 v3, v0, 0x41200000, v1", [TWO, ONE], 0xC0, 0x41A80000),
    ("gfx900", "v_madak_f32 v3, v0, v1, 0x41200000", [TWO, ONE], 0xC0, 0x41400000),
    ("gfx900", "v_add_f32_e64 v3, v0, v0 mul:2", [ONE], 0xC0, 0x40800000),
    ("gfx900", "v_add_f32_e64 v3, v0, v0 mul:2", [ONE], 0xF0, TWO),
    ("gfx900", "v_add_f32_e64 v3, v0, v0 div:2", [SIGN], 0xC0, 0),
    ("gfx900", "v_add_f32_e64 v3, v0, v0 clamp div:2", [ONE], 0xC0, ONE),
    ("gfx900", "v_add_f32_e64 v3, v0, v0 clamp", [NAN], 0xC0, 0),
    ("gfx900", "v_min_f32 v3, v0, v1", [0, SIGN], 0xC0, SIGN),
    ("gfx900", "v_max_f32 v3, v0, v0", [1], 0xC0, 0),
    ("gfx803", "v_max_f32 v3, v0, v0", [1], 0xC0, 1),
    ("gfx900", "v_med3_f32 v3, v0, v1, v2", [TWO, NAN, ONE], 0xC0, ONE),
    ("gfx900", "v_fract_f32 v3, v0", [SIGN | 0x30000000], 0xC0, ONE - 1),
    ("gfx900", "v_ldexp_f32 v3, v0, -1", [TWO], 0xC0, ONE),
    ("gfx900", "v_frexp_exp_i32_f32 v3, v0", [TWO], 0xC0, 2),
    ("gfx803", "v_sin_f32 v3, v0", [0x43962000], 0xC0, 0),
    ("gfx900", "v_sin_f32 v3, v0", [0x43962000], 0xC0, ONE),
    ("gfx900", "v_cmp_class_f32 vcc, v0, v1; v_cndmask_b32 v3, 0, 1, vcc", [SIGN | 1, 0x10], 0xC0, 1),
    ("gfx900", "v_cmp_class_f32 vcc, v0, v1; v_cndmask_b32 v3, 0, 1, vcc", [NAN, 0x3FD], 0xC0, 0),
    ("gfx900", "v_cubeid_f32 v3, v0, v1, v2", [ONE, SIGN | TWO, ONE], 0xC0, 0x40400000),
    ("gfx900", "v_cubetc_f32 v3, v0, v1, v2", [ONE, SIGN | TWO, ONE], 0xC0, SIGN | ONE),
    ("gfx900", "v_cubema_f32 v3, v0, v1, v2", [ONE, SIGN | TWO, ONE], 0xC0, 0xC0800000),
    ("gfx900", "v_cvt_pknorm_i16_f32 v3, v0, 0.5", [SIGN | TWO], 0xC0, 0x40008001),
    # MODE
    ("gfx900", "v_add_f16 v3, v0, v0", [0x7BFF], 0xC0, 0x7C00),
    (
        "gfx900",
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1; v_add_f16 v3, v0, v0",
        [0x7BFF],
        0xC0,
        0x7BFF,
    ),
    ("gfx900", "v_add_f16 v3, v0, v0", [0x7C00], 0x8000C0, 0x7C00),
    (
        "gfx900",
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), 0xf1; v_add_f32 v3, 1.0, v0",
        [1],
        0xC0,
        ONE + 1,
    ),
    ("gfx1030", "s_round_mode 1; s_denorm_mode 3; v_add_f32 v3, 1.0, v0", [1], 0xC0, ONE + 1),
    ("gfx1030", "s_round_mode 1; v_add_f32 v3, 1.0, v0", [1], 0xC0, ONE),
    # A mix rounds to f32 and then to f16, so it is not v_fma_f16.
    ("gfx1010", f"v_fma_mixlo_f16 {MIX}", [0x3C01, 0x3E00, 0x8001], 0xC0, 0xAAAA3E02),
    ("gfx1010", "v_fma_f16 v3, v0, v1, v2", [0x3C01, 0x3E00, 0x8001], 0xC0, 0xAAAA3E01),
    ("gfx1010", "v_fma_mixhi_f16 v3, v0, v1, v2", [ONE, ONE + 0x1000, 0x30800000], 0xC0, 0x3C00BBBB),
    (
        "gfx1010",
        "v_fma_mix_f32 v3, -|v0|, 1.0, v1 op_sel:[1,0,0] op_sel_hi:[1,0,0]",
        [0xBC000000, TWO],
        0xC0,
        ONE,
    ),
    ("gfx1010", f"v_fma_mix_f32 {MIX}", [1, 0x3C00, 0], 0xC0, 0x33800000),
    ("gfx900", f"v_mad_mix_f32 {MIX}", [1, 0x3C00, 0], 0xC0, 0),
    (
        "gfx900",
        "v_pk_add_f16 v3, v0, v1 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[0,1]",
        [0x40004400, 0x3C00],
        0xC0,
        0x42004200,
    ),
    # The upper half
    ("gfx803", "v_add_f16 v3, v0, v0", [0x3C00], 0xC0, 0x4000),
    ("gfx900", "v_add_f16 v3, v0, v0", [0x3C00], 0xC0, 0x4000),
    ("gfx1010", "v_add_f16 v3, v0, v0", [0x3C00], 0xC0, 0xAAAA4000),
    ("gfx803", "v_fma_f16 v3, v0, v0, v0", [0x3C00], 0xC0, 0x4000),
    ("gfx900", "v_fma_legacy_f16 v3, v0, v0, v0", [0x3C00], 0xC0, 0x4000),
    ("gfx900", "v_fma_f16 v3, v0, v0, v0", [0x3C00], 0xC0, 0xAAAA4000),
    ("gfx900", "v_madak_f16 v3, v0, v0, 0x3c00", [0x3C00], 0, 0xAAAA4000),
    ("gfx900", "v_fma_f16 v3, v0, v0, v0 op_sel:[1,1,1,1]", [0x3C000000], 0xC0, 0x4000BBBB),
    ("gfx803", f"v_add_f16_sdwa v3, v0, v0 {SELECT}PRESERVE", [0x3C00], 0xC0, 0x4000BBBB),
    ("gfx803", f"v_add_f16_sdwa v3, v0, v0 {SELECT}PAD", [0x3C00], 0xC0, 0x40000000),
    ("gfx900", "v_mov_b32_sdwa v3, v0 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", [0x80], 0xC0, 0xFFFF8000),
    ("gfx900", "v_mov_b32_sdwa v3, sext(v0) dst_sel:DWORD src0_sel:BYTE_2", [0x800000], 0xC0, 0xFFFFFF80),
    ("gfx1100", "v_add_f16_e32 v3.h, v0.h, v0.l", [0x3C004000], 0xC0, 0x4200BBBB),
    ("gfx1100", "v_add_f16_e64 v3.l, v0.h, -v0.l", [0x3C004000], 0xC0, 0xAAAABC00),
    ("gfx1100", "v_swap_b16 v3.h, v0.l", [0x1234], 0xC0, 0x1234BBBB),
    ("gfx1100", "v_minmax_f32 v3, v0, v1, v2", [TWO, ONE, 0], 0xC0, ONE),
    ("gfx1100", "s_mov_b32 m0, 5; s_mov_b32 null, 6; v_add3_u32 v3, m0, null, 1", [], 0xC0, 6),
    ("gfx900", "s_ashr_i64 s[0:1], -100, 0; v_mov_b32 v3, s1", [], 0xC0, 0xFFFFFFFF),
    ("gfx900", "v_cvt_f32_f64 v3, 0x40240000", [], 0xC0, 0x41200000),
    ("gfx900", "v_perm_b32 v3, v0, v1, v2", [0x11223344, 0x55668877, 0x0C08070D], 0xC0, 0x00FF11FF),
    ("gfx900", "v_bfe_i32 v3, v0, 4, 0", [0xFF], 0xC0, 0),
    ("gfx900", "v_mad_i32_i24 v3, v0, 2, 1", [0x7FFFFFFF], 0xC0, 0xFFFFFFFF),
]


@pytest.mark.parametrize(("target", "text", "sources", "mode", "expected"), VECTORS)
def test_known_results(target, text, sources, mode, expected):
    wave = run(target, text, *[*sources, 0, 0, 0][:3], OLD, mode=mode)
    assert vector(wave, 3, 1) == [expected]


def test_dpp_reads_neighbours_and_treats_inactive_ones_as_missing():
    text = "v_mov_b32_dpp v1, v0 quad_perm:[1,1,3,3]; v_mov_b32_dpp v2, v0 quad_perm:[1,1,3,3] bound_ctrl:1"
    wave = run("gfx900", text, range(10, 74), 99, 99, lanes=0b0111)
    assert vector(wave, 1, 4) == [11, 11, 99, 99]
    assert vector(wave, 2, 4) == [11, 11, 0, 99]


@pytest.mark.parametrize(
    ("target", "text", "lane", "source"),
    [
        ("gfx900", "v_mov_b32_dpp v1, v0 wave_shr:1", 32, 31),
        ("gfx900", "v_mov_b32_dpp v1, v0 wave_rol:1", 63, 0),
        ("gfx1030", "v_mov_b32_dpp v1, v0 row_share:3", 40, 35),
        ("gfx1030", "v_mov_b32_dpp v1, v0 dpp8:[7,6,5,4,3,2,1,1]", 15, 9),
        ("gfx1030", "v_subrev_nc_u32_dpp v1, v2, v0 row_xmask:1", 4, 5),
        ("gfx1100", "v_add3_u32_e64_dpp v1, v0, v2, v2 row_mirror", 17, 30),
        ("gfx1100", "v_permlane64_b32 v1, v0", 3, 35),
    ],
)
def test_which_lane_is_read(target, text, lane, source):
    assert vector(run(target, text, range(64), 99, 0), 1)[lane] == source


def test_a_dual_instruction_reads_before_it_writes():
    text = "v_dual_mov_b32 v0, v1 :: v_dual_add_nc_u32 v1, 0x100, v0"
    wave = run("gfx1100", text, 1, 2, wave_size=32)
    assert (vector(wave, 0, 33), vector(wave, 1, 1)) == ([2] * 32 + [1], [0x101])


def test_a_wave_of_32_has_masks_of_one_register():
    text = """s_mov_b32 vcc_hi, 7; v_cmp_eq_u32 vcc_lo, 1, v0
        s_and_saveexec_b32 s0, vcc_lo; v_readlane_b32 s1, v0, 34"""
    wave = run("gfx1030", text, range(64), wave_size=32)
    assert (wave.s[106:108], wave.s[:2], wave.exec) == ([2, 7], [0xFFFFFFFF, 2], 2)


@pytest.mark.parametrize("target", TARGETS)
def test_lane_operations(target):
    text = """v_readlane_b32 s0, v0, 40; v_readfirstlane_b32 s1, v0; v_writelane_b32 v1, s0, 0
        v_mbcnt_lo_u32_b32 v2, exec_lo, 0; v_mbcnt_hi_u32_b32 v2, exec_hi, v2
        ds_swizzle_b32 v3, v0 offset:swizzle(QUAD_PERM,3,2,1,0); s_waitcnt lgkmcnt(0)"""
    wave = run(target, "s_mov_b32 m0, -1;" + text, range(10, 74), lanes=1 << 63 | 1 << 33 | 0b1110)
    assert wave.s[:2] == [50, 11]
    assert vector(wave, 1, 2) == [50, None]
    assert [count for count in vector(wave, 2) if count is not None] == [0, 1, 2, 3, 4]
    assert vector(wave, 3, 4) == [None, 12, 11, 0]
