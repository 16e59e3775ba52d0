"""Verification of the built-in compiler's code in a worker."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from fossil.backends.base import VerifyRequest
from fossil.backends.verdicts import cached_verdicts
from fossil_compiler.check.verdict import Verdict
from fossil_compiler.check.verify import Verifier
from fossil_compiler.interface import CompiledShader, Pipeline

_verifier = cache(Verifier)


def verify_compiled(
    pipeline: Pipeline, compiled: Sequence[CompiledShader], request: VerifyRequest
) -> list[Verdict]:
    def verdicts(shader: CompiledShader) -> list[Verdict]:
        facts = _facts(pipeline, shader, compiled)
        return cached_verdicts(
            request, facts, lambda: [_verifier(request.seed).verdict(pipeline, shader, compiled)]
        )

    return [each for shader in compiled if request.wants(shader.shader.stage) for each in verdicts(shader)]


def _facts(pipeline: Pipeline, shader: CompiledShader, compiled: Sequence[CompiledShader]) -> object:
    """A fragment shader's verdict also depends on the vertex shader that feeds it, though not on its code."""
    stage = shader.shader.stage
    feeding = [(each.shader, each.launch) for each in compiled if (each.shader.stage, stage) == ("vs", "fs")]
    state = replace(pipeline, shaders=(), color_targets=pipeline.color_targets if stage == "fs" else None)
    return state, shader.shader, shader.target, shader.code, shader.launch, feeding if pipeline.linked else ()
