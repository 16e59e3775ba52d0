"""What the interpreter claims to know, and what it must not."""

import re

import numpy as np
import pytest

from fossil_check.interpreter import Interpreter, OutOfSteps, Undecidable
from fossil_check.interpreter.floats import HALF, SINGLE, Arithmetic, relaxed
from fossil_check.interpreter.values import EXACT, exact
from fossil_check.workloads.shaping import Shaper
from tests.support.sources import assembled, disassembled, glsl

# `fuzzy` is 1 within its bound, so that nothing decides `fuzzy < 1`.
FRAGMENT = """
layout(location = 0) in vec4 v;
layout(location = 1) flat in int n;
layout(binding = 0) uniform sampler2D images[4];
layout(location = 0) out float results[%d];
float six() { float y = 3; y += y; return y; }
void main() {
    float fuzzy = v.x / v.x, unset, table[3] = float[](1, 2, 3);
    %s
}"""
KNOWN = {
    "r = 0; for (float x = -1; x <= 1; x += 0.25) r += x * x;": (3.75, 3.75),
    "r = fuzzy < 1 ? 2.0 : 3.0;": (2, 3),
    "r = 2; if (fuzzy < 1) r = 3;": (2, 3),
    "r = 5; if (fuzzy < 1) unset = 1;": (5, 5),
    "r = 2; if (fuzzy < 1) r = six();": (2, 6),
    "r = floor(fuzzy);": (0, 1),
    "r = fract(fuzzy);": (0, 1),
    "for (int i = 0; i < 2; i++) r = floor(i == 0 ? 1.0 : fuzzy);": (0, 1),
    "bool open = fuzzy < 1, never = v.x < 0; r = open && never ? 1 : 7;": (7, 7),
    "r = clamp(fuzzy + 1, 0, 1);": (1, 1),
    "r = 4; for (int i = 0; i < 100 && fuzzy < 1; i++) {}": (4, 4),
}
UNKNOWN = [
    "float fresh; r = fresh;",
    "float fresh; r = clamp(fresh, 0, 1);",
    "r = pow(-v.x, 2.5);",
    "r = sqrt(-v.x);",
    "r = 1 / (fuzzy - 1);",
    "r = exp2(v.x + 200);",
    "r = int(fuzzy);",
    "r = n / (n - n);",
    "r = 1 << n + 32;",
    "r = table[n + 3];",
    "r = texture(images[n], v.xy).x;",
    "r = unset; if (mod(gl_FragCoord.x, 2) < 1) r = dFdx(v.x);",
    "r = 0; for (int i = 0; i < 100 && fuzzy < 1; i++) r += 1;",
]


def outcome_of(stage, source, attempt=0, steps=10_000):
    interpreter = Interpreter(glsl(stage, source))
    return interpreter.run(Shaper(interpreter, 0, attempt).workload(), steps)


def ranges(snippets):
    body = "\n".join(f"{{ float r; {each} results[{n}] = r; }}" for n, each in enumerate(snippets))
    outcome = outcome_of("fs", FRAGMENT % (len(snippets), body))
    assert outcome.live.sum() > 32
    return [value[:, outcome.live] for _, value in outcome.outputs]


def test_what_is_decided():
    for (snippet, expected), value in zip(KNOWN.items(), ranges(KNOWN), strict=True):
        low, high = value.bounds()
        assert (low.min(), high.max()) == pytest.approx(expected), snippet


def test_what_is_undefined_or_undecided_is_never_claimed():
    for snippet, value in zip(UNKNOWN, ranges(UNKNOWN), strict=True):
        assert np.isinf(value.error).all(), snippet


def test_a_declared_divergent_descriptor_is_defined():
    [value] = ranges(["r = texture(images[nonuniformEXT(n)], v.xy).x;"])
    assert (value.error < 1e-4).all()


def test_a_divergent_image_must_itself_be_decorated():
    """Slang decorates only its index and its address, which Mesa rightly ignores."""
    shader = glsl("fs", FRAGMENT % (1, "results[0] = texture(images[nonuniformEXT(n)], v.xy).x;"))
    text = disassembled(shader.spirv)
    image = re.search(r"OpImageSampleImplicitLod \S+ (\S+)", text)[1]
    interpreter = Interpreter(assembled("fs", text.replace(f"OpDecorate {image} NonUniform", "")))
    outcome = interpreter.run(Shaper(interpreter, 0, 0).workload(), 1000)
    assert np.isinf(outcome.outputs[0][1].error).all()


@pytest.mark.parametrize(("leave", "defined"), [("discard", False), ("demote", True)])
def test_derivatives_after_part_of_a_quad_leaves(leave, defined):
    body = f"if (mod(gl_FragCoord.x, 2) < 1) {leave}; results[0] = dFdx(v.x);"
    outcome = outcome_of("fs", FRAGMENT % (1, body))
    assert outcome.live[1::2].any()
    assert not outcome.live[::2].any()
    assert (np.isfinite(outcome.outputs[0][1].error[0, outcome.live]) == defined).all()


def test_a_discard_that_is_not_decided_loses_the_lane():
    outcome = outcome_of("fs", FRAGMENT % (1, "if (n > 1 && fuzzy < 1) discard; results[0] = 1;"))
    assert outcome.lost.any()
    assert outcome.live.any()
    assert not (outcome.live & outcome.lost).any()


COMPUTE = """
layout(local_size_x = 96) in;
layout(binding = 0) buffer B { uint cells[]; };
shared uint s[96];
void main() { uint id = gl_LocalInvocationIndex, global = gl_GlobalInvocationID.x; %s }"""


@pytest.mark.parametrize(
    ("body", "defined"),
    [
        ("s[id] = id; barrier(); cells[global] = s[95 - id];", True),
        ("s[id] = id; cells[global] = s[95 - id];", False),
        ("s[id] = id; barrier(); cells[global] = s[95 - id]; s[id] = 0;", False),
        ("s[id] = id; barrier(); cells[global] = s[95 - id]; barrier(); s[id] = 0;", True),
        ("cells[0] = 7;", True),
        ("cells[0] = id;", False),
        ("cells[id] = global;", False),
        ("uint x = cells[191 - global]; barrier(); cells[global] = x;", False),
        ("atomicAdd(cells[0], id);", True),
        ("atomicAdd(cells[0], id); atomicMax(cells[0], id);", False),
        ("atomicExchange(cells[0], id);", False),
        ("s[id] = 0; barrier(); cells[global] = atomicAdd(s[0], 1);", False),
        ("if (id > 50) return; s[id] = id; barrier(); cells[global] = s[50 - id];", True),
    ],
)
def test_races(body, defined):
    cells = outcome_of("cs", COMPUTE % body).memory["buffers", (0, 0, 0)].cells
    errors = cells.error[cells.written]
    assert len(errors)
    assert (errors == 0).all() if defined else np.isinf(errors).mean() > 0.95


def test_a_divergent_barrier_decides_nothing():
    with pytest.raises(Undecidable, match="barrier"):
        outcome_of("cs", COMPUTE % "s[id] = id; if (id < 7) barrier(); cells[global] = s[0];")


def test_endless_loops_are_cut_off():
    with pytest.raises(Undecidable, match="never ends"):
        outcome_of("cs", COMPUTE % "while (id < 100) id &= 7; cells[0] = id;")
    with pytest.raises(OutOfSteps):
        outcome_of("cs", COMPUTE % "while (id < 100) id = id + 1 & 7; cells[0] = id;", steps=2000)


def operands(dtype, count=3):
    random = np.random.default_rng(1)
    return (
        random.uniform(-2, 2, (count, 1, 4000)) * np.exp2(random.integers(-5, 5, (count, 1, 4000)))
    ).astype(dtype)


@pytest.mark.parametrize(("format_", "dtype"), [(SINGLE, np.float32), (HALF, np.float16)])
def test_bounds_hold_for_legal_rewritings_and_are_narrow(format_, dtype):
    math, (a, b, c) = Arithmetic(format_), operands(dtype)
    x, y, z = map(exact, (a, b, c))
    fused = (a.astype(float) * b + c).astype(dtype)
    with np.errstate(all="ignore"):
        cases = [
            (math.add(math.multiply(x, y), z), [a * b + c, fused]),
            (math.add(math.multiply(x, y), math.multiply(x, z)), [a * b + a * c, a * (b + c)]),
            (math.add(math.add(x, y), z), [a + b + c, a + (b + c)]),
            (math.divide(x, y), [a / b, a * (dtype(1) / b)]),
        ]
    for value, evaluations in cases:
        for evaluation in evaluations:
            assert not (np.abs(evaluation - value.centre) > value.error).any()
        assert np.median(value.error / np.abs(value.centre)) < 4 * format_.ulp


@pytest.mark.parametrize(("format_", "dtype"), [(SINGLE, np.float32), (HALF, np.float16)])
def test_precise_arithmetic_is_exact(format_, dtype):
    math, (a, b, c) = Arithmetic(format_, denormals="preserve", precise=True), operands(dtype)
    value = math.add(math.multiply(exact(a), exact(b)), exact(c))
    assert (value.error < EXACT).all()
    assert (value.centre == a * b + c).all()


def test_rounding_toward_zero_sees_an_addend_that_float64_loses():
    value = Arithmetic(SINGLE, "RTZ", precise=True).add(exact(np.array([[1.0]])), exact(np.array([[-1e-30]])))
    assert (value.centre, value.error) == (1 - 2.0**-24, 0)


def test_a_relaxed_value_may_be_narrowed_or_not_and_narrows_only_once():
    [a] = operands(np.float32, 1)
    once = relaxed(exact(a))
    low, high = once.bounds()
    for actual in (a, a.astype(np.float16)):
        assert ((low <= actual) & (actual <= high)).all()
    assert (relaxed(once).error == once.error).all()
