"""What gfx1100 asks of a fragment shader's exports, on code written by hand to docs/compiler/abi.md."""

from dataclasses import replace

import pytest

from fossil_check.binary import Argument, Launch
from fossil_check.drivers.builtin.verifier import verify_pipeline
from fossil_spirv.pipeline import ColorTarget, Pipeline
from tests.support.machine_code import assemble, shader
from tests.support.sources import glsl

POSITION = [Argument("position", channel, 2 + channel) for channel in range(3)]
TWO_SOURCES = """layout(location = 0) out float c; layout(location = 0, index = 1) out float d;
    void main() { c = gl_FragCoord.x; d = gl_FragCoord.z; }"""
DEPTH = """layout(location = 0) out vec4 c;
    void main() { c.w = gl_FragCoord.x; gl_FragDepth = gl_FragCoord.z; }"""
SWIZZLE = """s_mov_b64 s[0:1], exec; {}; s_mov_b32 vcc_lo, 0x55555555; s_mov_b32 vcc_hi, vcc_lo
    v_cndmask_b32_dpp v0, v4, v2, vcc row_xmask:1; s_not_b64 vcc, vcc; s_waitcnt_depctr 0
    v_cndmask_b32_dpp v1, v2, v4, vcc row_xmask:1; s_mov_b64 exec, s[0:1];"""
WITH_HELPERS = SWIZZLE.format("s_wqm_b64 exec, exec")
DUAL = "exp dual_src_blend0 v0, off, off, off; exp dual_src_blend1 v1, off, off, off done"
PLAIN = "exp mrt0 v2, off, off, off; exp mrt1 v4, off, off, off done"


def message(source, text, channels, packed=False, **state):
    fragment = glsl("fs", source)
    targets = ColorTarget(0, channels, packed), ColorTarget(1, channels, packed)
    launch = Launch("fs", [], POSITION, packed_targets=frozenset({0} if packed else ()))
    compiled = shader("gfx1100", assemble("gfx1100", text), launch)
    pipeline = Pipeline((fragment,), color_targets=targets, **state)
    [verdict] = verify_pipeline(pipeline, [replace(compiled, shader=fragment)])
    return verdict.message or verdict.status


@pytest.mark.parametrize(
    ("text", "dual_source", "expected"),
    [
        (WITH_HELPERS + DUAL, True, "matched"),
        (PLAIN, False, "matched"),
        (PLAIN, True, "nothing is exported to dual_src_blend0.x"),
        (WITH_HELPERS + DUAL, False, "nothing is exported to mrt0.x"),
        (SWIZZLE.format("") + DUAL, True, "got an undefined value"),
        (DUAL.replace("v0", "v2").replace("v1", "v4"), True, "differ"),
        (WITH_HELPERS + "exp mrt0 v2, off, off, off;" + DUAL, True, "and no other colour"),
        (WITH_HELPERS + "exp dual_src_blend0 v0, off, off, off done", True, "needs both of its exports"),
    ],
)
def test_two_sources_are_swizzled_between_lanes(text, dual_source, expected):
    assert expected in message(TWO_SOURCES, text, 1, dual_source=dual_source)


@pytest.mark.parametrize(("bits", "expected"), [(0x7BFF, "matched"), (0x7C00, "matched"), (0xFC00, "differ")])
def test_a_packed_colour_that_overflows_may_be_infinite(bits, expected):
    source = "layout(location = 0) out float c; void main() { c = 1e6; }"
    text = f"v_mov_b32 v0, {bits}; exp mrt0 v0, off, off, off done"
    assert expected in message(source, text, 1, packed=True)


@pytest.mark.parametrize(
    ("alpha", "alpha_to_coverage", "expected"),
    [
        ("v2", True, "matched"),
        ("off", False, "matched"),
        ("off", True, "nothing is exported to mrtz0.w"),
        ("v3", True, "location 0.w (for coverage), lane"),
    ],
)
def test_the_alpha_for_coverage_goes_with_the_depth(alpha, alpha_to_coverage, expected):
    text = f"exp mrtz v4, off, off, {alpha}; exp mrt0 off, off, off, v2 done"
    assert expected in message(DEPTH, text, 8, alpha_to_coverage=alpha_to_coverage)
