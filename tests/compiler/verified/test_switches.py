"""Each floating-point switch changes some of the bundled corpus, and is right both on and off."""

from functools import cache

import pytest

from fossil.backends.state import compiler_pipeline
from fossil_check.drivers.builtin.verifier import Verifier
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_pipeline
from fossil_datasets import open_corpus
from tests.support.matching import assert_matches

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
