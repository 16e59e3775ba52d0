"""Each floating-point switch changes some of the bundled corpus, and is right both on and off."""

from functools import cache

import pytest

from fossil.backends.state import compiler_pipeline
from fossil_check.drivers.builtin.verifier import Verifier
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_pipeline
from fossil_datasets import open_corpus
from fossil_spirv.pipeline import Pipeline
from tests.support.matching import assert_matches, compiled
from tests.support.sources import glsl

VERIFIED = 5


def code_hashes(pipeline, **options):
    return [each.code_hash for each in compile_pipeline(pipeline, TARGETS["gfx1010"], Options(**options))]


@cache
def sample():
    corpus = open_corpus()
    mixed_rounding = [item for item in corpus.items if item.app == "ml"][::6]  # too rare for a small sample
    items = corpus.sample(100).items + mixed_rounding
    pipelines = [compiler_pipeline(item.pipeline()) for item in items]
    return [(pipeline, code_hashes(pipeline)) for pipeline in pipelines]


@pytest.mark.parametrize(
    "switch", ["mad16", "legacy_mul", "mad_mix", "mediump", "mediump_cost", "f2fmp", "fp_mode"]
)
def test_a_switch_affects_a_minority_and_both_settings_verify(switch):
    affected = [
        pipeline for pipeline, hashes in sample() if code_hashes(pipeline, **{switch: False}) != hashes
    ]
    assert 0 < len(affected) < len(sample()) / 2
    verifier = Verifier()
    for pipeline in affected[:VERIFIED]:
        for setting in (True, False):
            assert_matches(pipeline, ["gfx1010"], verifier, **{switch: setting})


@pytest.mark.parametrize(
    ("switch", "expression"),
    [
        ("mad32", "fma(v.x, v.y, v.z)"),
        ("mad16", "float(fma(float16_t(v.x), float16_t(v.y), float16_t(v.z)))"),
        ("legacy_mul", "fma(v.y == 0.0 ? 0.0 : v.x, v.x == 0.0 ? 0.0 : v.y, v.z)"),
    ],
)
def test_an_off_side_keeps_an_fma_that_the_shader_wrote(switch, expression):
    source = f"""layout(local_size_x = 64) in; layout(binding = 0) buffer B {{ vec4 data[]; }};
        void main() {{
            vec4 v = data[gl_LocalInvocationID.x]; data[gl_LocalInvocationID.x].w = {expression};
        }}"""
    pipeline = Pipeline((glsl("cs", source),))
    on, off = (compiled(pipeline, "gfx1100", **{switch: setting})[0] for setting in (True, False))
    assert off.statistics["Instrs"] == on.statistics["Instrs"]
    assert_matches(pipeline, ["gfx1010", "gfx1100"], **{switch: False})
