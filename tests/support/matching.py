"""Compiling with every validator on, and holding the code to its SPIR-V."""

from fossil_check.drivers.builtin.verifier import Verifier
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_pipeline
from fossil_spirv.pipeline import Pipeline

GPUS = ("gfx803", "gfx900", "gfx1010", "gfx1030")


def compiled(pipeline, gpu="gfx1010", listings=False, **options):
    return compile_pipeline(pipeline, TARGETS[gpu], Options(validate=True, **options), listings)


def assert_matches(shader, gpus=GPUS, verifier=None, **options):
    pipeline = shader if isinstance(shader, Pipeline) else Pipeline((shader,))
    verifier = verifier or Verifier()
    for gpu in gpus:
        verdicts = verifier.verify(pipeline, compiled(pipeline, gpu, **options))
        assert [(gpu, each.status, each.message) for each in verdicts] == [(gpu, "matched", "")] * len(
            verdicts
        )
    return verdicts
