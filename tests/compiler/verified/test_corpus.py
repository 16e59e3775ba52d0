"""Real pipelines: all of Sascha Willems' on one target, and a sample on the others and after spirv-opt."""

from dataclasses import replace

from fossil.backends.state import compiler_pipeline
from fossil_check.drivers.builtin.verifier import Verifier
from fossil_datasets import open_corpus
from fossil_spirv.errors import Unsupported
from tests.support import needs
from tests.support.matching import GPUS, assert_matches
from tests.support.sources import optimised

SLOW = ("pbribl", "pbrtexture")  # each has a loop of 1,024 turns, which the samples leave out


def pipelines(sample):
    for item in open_corpus([needs.shared("corpus/sascha-willems")]).sample(sample).items:
        try:
            if item.app not in SLOW:
                yield compiler_pipeline(item.pipeline())
        except Unsupported:
            continue


def test_every_pipeline_is_executed_and_matches(cli):
    finished = cli("verify", "--corpus", needs.shared("corpus/sascha-willems"), "--target", "vega10")
    assert finished.code == 0, finished.out
    assert finished.out.startswith("vega10: 429 shaders, 389 compiled, 389 executed, 389 matched")
    assert all(" stage (" in line for line in finished.err.splitlines() if "not compiled" in line)


def test_a_sample_on_every_target():
    verifier = Verifier()
    assert sum(len(assert_matches(pipeline, GPUS, verifier)) for pipeline in pipelines(14)) > 15


def test_a_sample_after_spirv_opt():
    for n, pipeline in enumerate(pipelines(16)):
        shaders = tuple(replace(shader, spirv=optimised(shader.spirv)) for shader in pipeline.shaders)
        assert_matches(replace(pipeline, shaders=shaders), [GPUS[n % 4]])
