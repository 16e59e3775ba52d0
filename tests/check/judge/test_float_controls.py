"""Rewritings that Vulkan allows by default, and forbids under an execution mode."""

from dataclasses import replace

import pytest

from fossil_check.drivers.builtin.verifier import verify_pipeline
from fossil_spirv.pipeline import ColorTarget, Pipeline
from tests.check.judge.rewritings import FLUSH, KEEP, PRESERVE, status
from tests.support.matching import compiled
from tests.support.sources import glsl

FORBIDDEN = [
    (PRESERVE, "r = a * 0.0; cells[i] = 1", "r = 0.0; cells[i] = 1"),
    (PRESERVE, "r = a + 0.0", "r = a"),
    (PRESERVE, "precise float d = a - a; r = d", "r = 0.0"),
    (PRESERVE, "r = -a", "r = 0.0 - a"),
    (PRESERVE, "r = a - b", "r = -(b - a)"),
    (PRESERVE, "r = a * b", "r = a == 0.0 || b == 0.0 ? 0.0 : a * b"),
    (PRESERVE, "r = a * 3.0 + 1.0", "r = min(a * 3.0 + 1.0, 3.4028234e38)"),
    (PRESERVE, "r = !(a < b) ? 1.0 : 2.0", "r = a >= b ? 1.0 : 2.0"),
    (PRESERVE, "r = a != b ? 1.0 : 2.0", "r = a < b || a > b ? 1.0 : 2.0"),
    (PRESERVE, "r = dot(vec2(a, b), vec2(2, 3)) < 1.0 ? 1.0 : 2.0", "r = 2 * a + 3 * b >= 1.0 ? 2.0 : 1.0"),
    (PRESERVE, "r = a == a ? 1.0 : 2.0", "r = 1.0"),
    (PRESERVE, "r = isnan(a) ? 1.0 : 2.0", "r = 2.0"),
    (PRESERVE, "r = isinf(a + 1.0) ? 1.0 : 2.0", "r = 2.0"),
    (PRESERVE, "r = a < b ? a : b", "r = min(a, b)"),
    (PRESERVE, "r = nmax(a, b)", "r = a < b ? b : a"),
    (PRESERVE, "r = nclamp(a, 0.0, 1.0)", "r = a < 1.0 ? max(a, 0.0) : 1.0"),
    (FLUSH, "r = a * 1.0", "r = a"),
    (FLUSH, "r = -a", "r = uintBitsToFloat(floatBitsToUint(a) ^ 0x80000000u)"),
    (FLUSH, "r = max(a, a)", "r = a"),
    (KEEP, "r = a * 0.5", "r = abs(a) < 2e-38 ? 0.0 : a * 0.5"),
]
# A mode does not stop regrouping, and covers only some instructions.
ALLOWED = [
    (PRESERVE, "r = a - a", "r = 0.0"),
    (PRESERVE, "r = -(a - b)", "r = -(a - b)"),
    (FLUSH, "r = a > 0.0 ? a : 0.0", "r = a > 0.0 ? a : 0.0"),
    (PRESERVE, "r = a + b - a", "r = b"),
    (PRESERVE, "r = a * b + a * c", "r = a * (b + c)"),
    (PRESERVE, "r = a * (b + c)", "r = a * b + a * c"),
    (PRESERVE, "r = a - (b + c)", "r = a - b - c"),
    (PRESERVE, "r = a - b >= 0.0 ? 1.0 : 2.0", "r = a >= b ? 1.0 : 2.0"),
    (PRESERVE, "r = min(a, b)", "r = a < b ? a : b"),
    (FLUSH, "r = b < 0.0 ? a : c", "r = b < 0.0 ? a : c"),
    (FLUSH, "r = a * b + c", "r = fma(a, b, c)"),
    (KEEP, "r = a / 2.0", "r = abs(a) < 2e-38 ? 0.0 : a / 2.0"),
]


@pytest.mark.parametrize(("mode", "meant", "other"), FORBIDDEN, ids=[each[1] for each in FORBIDDEN])
def test_a_mode_forbids(mode, meant, other):
    assert (status(meant, meant, mode), status(meant, other, mode)) == ("matched", "mismatch")


@pytest.mark.parametrize(("meant", "other"), [each[1:] for each in FORBIDDEN[:5] + FORBIDDEN[7:17]])
def test_without_the_mode_it_is_allowed(meant, other):
    assert status(meant, other) == "matched"


@pytest.mark.parametrize(("mode", "meant", "other"), ALLOWED, ids=[each[1] for each in ALLOWED])
def test_a_mode_still_allows(mode, meant, other):
    assert status(meant, other, mode) == "matched"


def test_an_infinity_reaches_a_colour_of_16_bits():
    source = f"""#extension GL_EXT_spirv_intrinsics : require
        {PRESERVE}
        layout(binding = 0) uniform U {{ vec4 given[32]; }};
        layout(location = 0) out vec4 colour;
        void main() {{ vec4 sum = given[int(gl_FragCoord.x) & 31] + 1; colour = %s; }}"""
    right, wrong = (
        Pipeline((glsl("fs", source % each),), color_targets=(ColorTarget(0, 15, True),))
        for each in ("sum", "mix(sum, vec4(3e38), greaterThan(sum, vec4(3e38)))")
    )
    codes = [replace(compiled(each, "gfx1100")[0], shader=right.shaders[0]) for each in (right, wrong)]
    assert [verify_pipeline(right, [code])[0].status for code in codes] == ["matched", "mismatch"]
