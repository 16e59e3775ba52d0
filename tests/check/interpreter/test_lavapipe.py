"""The interpreter against an outside oracle: what lavapipe computes lies within its bounds."""

from dataclasses import replace

import numpy as np
import pytest

from fossil_check.binary import Launch
from fossil_check.interpreter import Interpreter
from fossil_check.interpreter.values import Value, from_bits
from fossil_check.judge.expectation import Comparison, Mismatch
from fossil_check.workload import WAVE, Dispatch
from fossil_check.workloads.observer import Observer, tight
from fossil_check.workloads.shaping import Shaper
from fossil_spirv.pipeline import Pipeline
from tests.check.interpreter import kernels
from tests.check.interpreter.kernels import COOPERATIVE, WIDE_MEMORY, kernel, listed
from tests.check.interpreter.lavapipe import SIDE, SUBGROUP_SIZE, Lavapipe
from tests.support.random_programs import random_program
from tests.support.sources import glsl, optimised


@pytest.fixture(scope="module")
def lavapipe():
    driver = Lavapipe()
    yield driver
    driver.close()


def agreeing_runs(lavapipe, shader, attempts=range(5), oracle=None):
    interpreter = Interpreter(shader, subgroup_size=SUBGROUP_SIZE)
    run = lavapipe.load(Interpreter(oracle or shader).program)
    for attempt in attempts:
        workload = Shaper(interpreter, 0, attempt).workload()
        workload.invocations = Dispatch((2, 1, 1), [(0, 0, 0), (1, 0, 0)])
        observer = Observer(interpreter.program, Pipeline((shader,)))
        comparison = Comparison(
            observer, workload, interpreter.run(workload), Launch("cs"), run(workload), "gfx803"
        )
        comparison.run()
        yield comparison


def decided_shares(comparison, type_, count):
    """For each expression, the share of its results that are decided."""
    cells = comparison.outcome.memory["buffers", (0, 1, 0)].cells
    bits = Value(cells.centre[:, None], cells.error[:, None])
    with np.errstate(all="ignore"):
        narrow = cells.error == 0 if type_ == "ivec4" else tight(from_bits(bits, 32 << (type_ == "dvec4")))
    return narrow.reshape(count, -1).mean(1)


@pytest.mark.parametrize(
    ("type_", "name"),
    [
        ("vec4", "FLOATS"),
        ("ivec4", "INTEGERS"),
        ("ivec4", "DOTS"),
        ("ivec4", "LONGS"),
        ("dvec4", "DOUBLES"),
        ("vec4", "SUBGROUP_FLOATS"),
        ("ivec4", "SUBGROUP_INTEGERS"),
    ],
)
def test_every_operation(lavapipe, type_, name):
    expressions = listed(getattr(kernels, name))
    runs = agreeing_runs(lavapipe, kernel(type_, expressions))
    decided = np.max([decided_shares(each, type_, len(expressions)) for each in runs], 0)
    assert [expression for expression, share in zip(expressions, decided, strict=True) if share < 0.5] == []


@pytest.mark.parametrize("name", COOPERATIVE | WIDE_MEMORY)
def test_kernels(lavapipe, name):
    for comparison in agreeing_runs(lavapipe, glsl("cs", (COOPERATIVE | WIDE_MEMORY)[name]), range(4)):
        cells = comparison.outcome.memory["buffers", (0, 0, 0)].cells
        assert len(comparison.decided) == (3 if name == "addresses" else 1)
        assert np.isfinite(cells.error).all()
        assert name != "precise" or (cells.error < 1e-200).all()


# The triangle covers the square, and its weights at a pixel are the pixel's coordinates over 2 * SIDE.
VERTEX = """
layout(location = 0) out vec4 a; layout(location = 1) out vec4 b; layout(location = 2) out vec4 c;
const vec2 places[3] = vec2[](vec2(-1, -1), vec2(3, -1), vec2(-1, 3));
const mat3x4 corners[3] = mat3x4[](mat3x4(%s), mat3x4(%s), mat3x4(%s));
void main() {
    gl_Position = 2 * vec4(places[gl_VertexIndex], 0.25, 1);
    a = corners[0][gl_VertexIndex]; b = corners[1][gl_VertexIndex]; c = corners[2][gl_VertexIndex];
}"""
FRAGMENT = """
layout(location = 0) in vec4 a; layout(location = 1) noperspective in vec4 b;
layout(location = 2) flat in vec4 c;
layout(binding = 1) buffer Sink { vec4 results[%d][64]; };
void main() {
    uint id = uint(gl_FragCoord.y) * 8 + uint(gl_FragCoord.x);
    if (id %% 11 == 3) demote;
    %s
}"""
FRAGMENT_FLOATS = """
    a; b; c; gl_FragCoord; vec4(gl_FrontFacing); a * b - c; a / b; fract(a * 3); floor(b * 4); mix(a, b, c);
    dFdx(a); dFdy(b); dFdxFine(a * b); dFdyFine(a * b); fwidthFine(a * a); normalize(a); pow(a, b);
    smoothstep(0.2, 1.1, a); exp2(-dot(a, b)) * c; sin(a * 4); reflect(a, normalize(b)); log(a);
    vec4(f16vec4(a) * f16vec4(b)); vec4(mat4(a, b, c, a.wzyx) * mat4(c, b, a, c) * b)"""


def rasterised(fragments, corners):
    quad, place = np.divmod(np.arange(WAVE), 4)
    pixel = np.array([quad % 4 * 2 + place % 2, quad // 4 * 2 + place // 2]) + 0.5
    bits = corners.view(np.uint32)
    return replace(
        fragments,
        live=np.ones(WAVE, bool),
        front_face=np.ones(WAVE, bool),
        position=np.array([*pixel, np.full(WAVE, 0.25), np.full(WAVE, 2)], np.float32),
        barycentrics=dict.fromkeys(fragments.barycentrics, pixel / (2 * SIDE)),
        varyings={(n, c): bits[n, :, c, None].repeat(WAVE, 1) for n in range(3) for c in range(4)},
    )


@pytest.mark.parametrize("seed", range(2))
def test_fragment_shaders(lavapipe, seed):
    expressions = listed(FRAGMENT_FLOATS)
    body = "".join(f"results[{n}][id] = {expression};" for n, expression in enumerate(expressions))
    shader = glsl("fs", FRAGMENT % (len(expressions), body))
    corners = np.random.default_rng(seed).uniform(0.1, 1.5, (3, 3, 4)).astype(np.float32)
    vertex = glsl("vs", VERTEX % tuple(str(each.ravel().tolist())[1:-1] for each in corners))
    interpreter = Interpreter(shader)
    workload = Shaper(interpreter, seed, 0).workload()
    workload.invocations = rasterised(workload.invocations, corners)
    outcome, result = interpreter.run(workload), lavapipe.load(interpreter.program, vertex)(workload)
    result.survivors = outcome.live  # a lane that must not survive shows by its stores
    observer = Observer(interpreter.program, Pipeline((shader,)))
    comparison = Comparison(observer, workload, outcome, Launch("fs"), result, "gfx803")
    comparison.run()
    assert outcome.live.sum() == 58
    assert decided_shares(comparison, "vec4", len(expressions)).min() > 0.8


@pytest.mark.parametrize("seed", range(8))
def test_random_programs(lavapipe, seed):
    shader = glsl("cs", random_program(seed, "cs"))
    if seed % 2:
        shader = replace(shader, spirv=optimised(shader.spirv))
    assert all(comparison.values > 1000 for comparison in agreeing_runs(lavapipe, shader, range(2)))


@pytest.mark.parametrize(
    ("meant", "ran"), [("a * b + c", "a * b + c * 1.00001"), ("exp(a)", "exp(a * 1.00002)")]
)
def test_a_slightly_different_shader_does_not_agree(lavapipe, meant, ran):
    with pytest.raises(
        Mismatch, match=r"buffer \(set 0, binding 1, element 0\), byte \d+: expected .* ± .*, got"
    ):
        list(agreeing_runs(lavapipe, kernel("vec4", [meant]), oracle=kernel("vec4", [ran])))
