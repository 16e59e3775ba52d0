"""RelaxedPrecision arithmetic is lowered where that pays, and only there."""

import itertools
import random
from collections import Counter

import pytest

from fossil.backends.state import compiler_pipeline
from fossil_compiler.opt.min_cut import NEVER, Choices
from fossil_datasets import open_corpus
from fossil_spirv.pipeline import ColorTarget, Pipeline, VertexAttribute
from tests.support.matching import assert_matches, compiled
from tests.support.sources import glsl


def instructions(pipeline, **switches):
    return sum(each.statistics["Instrs"] for each in compiled(pipeline, "gfx1030", **switches))


def fragment(body):
    source = f"""layout(binding = 0) uniform mediump sampler2D image;
        layout(location = 0) in mediump vec4 v; layout(location = 0) out mediump vec4 color;
        void main() {{ {body} }}"""
    return Pipeline((glsl("fs", source),), color_targets=(ColorTarget(0, 15, True),))


def test_a_lone_operation_is_not_worth_its_conversions():
    pipeline = fragment("color = vec4(sqrt(v.x) * v.y, v.yzw);")
    assert instructions(pipeline) <= instructions(pipeline, mediump=False)
    assert instructions(pipeline) < instructions(pipeline, mediump_cost=False)


def test_vector_arithmetic_between_a_sample_and_an_export_is():
    pipeline = fragment("mediump vec4 t = texture(image, v.xy); color = max(t * t + t, 0.25) * t;")
    assert instructions(pipeline) <= instructions(pipeline, mediump=False, fp_mode=False) - 8
    assert instructions(pipeline) <= instructions(pipeline, mediump=False) - 6  # its packs are folded


def linked(precision):
    vertex = f"""layout(location = 0) in vec4 position; layout(location = 1) in mediump vec4 tint;
        layout(location = 0) out vec2 uv; layout(location = 1) out {precision} vec4 a;
        layout(location = 2) out {precision} vec3 b;
        void main() {{ gl_Position = position; uv = position.zw; a = tint * tint; b = tint.xyz + 0.25; }}"""
    fragment = """layout(binding = 0) uniform mediump sampler2D image; layout(location = 0) in vec2 uv;
        layout(location = 1) in mediump vec4 a; layout(location = 2) in mediump vec3 b;
        layout(location = 0) out mediump vec4 color;
        void main() { color = texture(image, uv) * a + texelFetch(image, ivec2(1), 0) * b.xyzz; }"""
    attributes = VertexAttribute(0, 0, 0, 109), VertexAttribute(1, 0, 16, 37)  # four floats, four unorm bytes
    shaders = glsl("vs", vertex), glsl("fs", fragment)
    return Pipeline(shaders, attributes, (ColorTarget(0, 15, True),), linked=True)


@pytest.mark.parametrize("gpu", ["gfx900", "gfx1030", "gfx1100"])
def test_attributes_varyings_and_texels_are_halves_all_the_way(gpu):
    vertex, fragment = compiled(linked("mediump"), gpu, listings=True)
    assert "_d16_" in vertex.listings["asm"] and vertex.launch.parameters == 2
    assert fragment.listings["asm"].count("v_interp_p2_f16") == 7
    assert "v_cvt" not in vertex.listings["asm"] + fragment.listings["asm"]
    assert_matches(linked("mediump"), [gpu])


def test_a_varying_keeps_32_bits_unless_both_stages_allow_16():
    assert not any(each.launch.varying_halves for each in compiled(linked("highp"), "gfx1030"))


@pytest.mark.parametrize("seed", range(20))
def test_the_minimum_cut_is_the_best_of_all_subsets(seed):
    rng = random.Random(seed)
    gains = [rng.randint(-9, 9) for _ in range(7)]
    edges = [(*rng.sample(range(7), 2), rng.choice((1, 3, 6, NEVER))) for _ in range(10)]
    choices = Choices()
    for choice, amount in enumerate(gains):
        choices.gain(choice, amount)
    for edge in edges:
        choices.unless(*edge)

    def worth(chosen):
        paid = sum(cost for one, other, cost in edges if one in chosen and other not in chosen)
        return sum(gains[each] for each in chosen) - paid

    subsets = [set(each) for size in range(8) for each in itertools.combinations(range(7), size)]
    assert choices.best() == max(subsets, key=worth)


ROUND_TRIPS = {
    "a uniform": ("color = uv.xyxy + stride;", True),
    "a variable that holds a precise result": ("mediump vec2 at = uv * uv; color = (at * uv).xyxy;", True),
    "one that only relaxed arithmetic reads": ("mediump vec2 at = uv * uv; color = (at * at).xyxy;", False),
    "a sample": ("color = texture(image, uv) * uv.x;", False),
}


@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_f2fmp_spares_a_declared_half_the_round_trip_to_a_precise_reader(name):
    body, makes_one = ROUND_TRIPS[name]
    source = f"""layout(binding = 0) uniform mediump sampler2D image; layout(location = 0) in vec2 uv;
        layout(push_constant) uniform P {{ mediump float stride; }}; layout(location = 0) out vec4 color;
        void main() {{ {body} }}"""
    pipeline = Pipeline((glsl("fs", source),))
    assert instructions(pipeline) == instructions(pipeline, mediump=False)
    on, off = (compiled(pipeline, "gfx1030", f2fmp=setting)[0].statistics for setting in (True, False))
    assert (off["CodeSize"] > on["CodeSize"]) == makes_one
    assert_matches(pipeline, ["gfx1030"], f2fmp=False)


@pytest.mark.parametrize("gpu", ["gfx1030", "gfx1100"])
def test_it_costs_less_than_it_gains_on_the_bundled_mobile_shaders(gpu):
    items = [item for item in open_corpus().items if item.app == "mobile"][::6]
    totals = {setting: Counter() for setting in (True, False)}
    for item, (setting, total) in itertools.product(items, totals.items()):
        total.update(compiled(compiler_pipeline(item.pipeline()), gpu, mediump=setting)[0].statistics)
    instrs, size, latency = (
        totals[True][name] / totals[False][name] - 1 for name in ("Instrs", "CodeSize", "Latency")
    )
    assert instrs < 0 and size < 0 and instrs + latency < 0
