"""Verification of the built-in compiler's code in a worker."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fossil.backends.base import VerifyRequest
from fossil.backends.builtin.revision import as_record, unknown_fields
from fossil.backends.verdicts import verdicts_on
from fossil_check.binary import Binary, Launch
from fossil_check.drivers.builtin.verifier import BuiltinCode
from fossil_check.verdict import Verdict
from fossil_spirv.errors import Unsupported
from fossil_spirv.pipeline import Pipeline

if TYPE_CHECKING:
    from fossil_compiler.interface import CompiledShader


def code_of(pipeline: Pipeline, compiled: "Sequence[CompiledShader]") -> BuiltinCode:
    """Raises Unsupported."""
    for name in (name for each in compiled for name in unknown_fields(Launch, each.launch)):
        raise Unsupported(f"this revision launches its code with {name}, which the installed checker lacks")
    # The checker gets the shaders that we gave to the compiler, and not the compiler's word for them.
    given = {shader.stage: shader for shader in pipeline.shaders}
    binaries = [
        Binary(given[each.shader.stage], each.target, each.code, as_record(Launch, each.launch))
        for each in compiled
    ]
    return BuiltinCode(pipeline, binaries)


def verify_compiled(
    pipeline: Pipeline, compiled: "Sequence[CompiledShader]", request: VerifyRequest
) -> list[Verdict]:
    stages = [each.shader.stage for each in compiled if request.wants(each.shader.stage)]
    try:
        code = code_of(pipeline, compiled)
    except Unsupported as reason:
        return [Verdict(stage, "unsupported", str(reason)) for stage in stages]
    if request.control:
        return verdicts_on(code, stages, request, code)
    return [each for stage in stages for each in verdicts_on(code, [stage], request, code.facts(stage))]
