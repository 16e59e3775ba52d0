"""Verification of the built-in compiler's code in a worker."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from fossil.backends.base import VerifyRequest
from fossil.backends.builtin.revision import as_record, unknown_fields
from fossil.backends.verdicts import cached_verdicts
from fossil_check.binary import Binary, Launch
from fossil_check.drivers.builtin.verifier import Verifier
from fossil_check.verdict import Verdict
from fossil_spirv.pipeline import Pipeline

if TYPE_CHECKING:
    from fossil_compiler.interface import CompiledShader

_verifier = cache(Verifier)


def verify_compiled(
    pipeline: Pipeline, compiled: "Sequence[CompiledShader]", request: VerifyRequest
) -> list[Verdict]:
    # The checker gets the shaders that we gave to the compiler, and not the compiler's word for them.
    given = {shader.stage: shader for shader in pipeline.shaders}
    binaries = [
        Binary(given[each.shader.stage], each.target, each.code, as_record(Launch, each.launch))
        for each in compiled
    ]
    unknown = [name for each in compiled for name in unknown_fields(Launch, each.launch)]

    def verdicts(shader: Binary) -> list[Verdict]:
        if unknown:
            reason = f"this revision launches its code with {unknown[0]}, which the installed checker lacks"
            return [Verdict(shader.shader.stage, "unsupported", reason)]
        facts = _facts(pipeline, shader, binaries)
        return cached_verdicts(
            request, facts, lambda: [_verifier(request.seed).verdict(pipeline, shader, binaries)]
        )

    return [each for shader in binaries if request.wants(shader.shader.stage) for each in verdicts(shader)]


def _facts(pipeline: Pipeline, shader: Binary, compiled: Sequence[Binary]) -> object:
    """A fragment shader's verdict also depends on the vertex shader that feeds it, though not on its code."""
    stage = shader.shader.stage
    feeding = [(each.shader, each.launch) for each in compiled if (each.shader.stage, stage) == ("vs", "fs")]
    state = replace(pipeline, shaders=(), color_targets=pipeline.color_targets if stage == "fs" else None)
    return state, shader.shader, shader.target, shader.code, shader.launch, feeding if pipeline.linked else ()
