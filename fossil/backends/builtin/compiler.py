"""The built-in compiler as a back end: the worker's side."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from fossil.backends.base import Compiler, Description, Listing, Outcome, Row, VerifyRequest
from fossil.backends.builtin.backend import SOURCE, compiler_options, compiler_target
from fossil.backends.state import compiler_pipeline, reported_stages
from fossil.system.garbage import collection_paused
from fossil.version import __version__
from fossil_compiler import interface
from fossil_compiler.errors import CompileError, InternalError, InvalidSpirv, Unsupported
from fossil_compiler.pipeline import compile_pipeline
from fossil_datasets import Pipeline

if TYPE_CHECKING:
    from fossil_compiler.check.verdict import Verdict


def failure_message(error: CompileError) -> str:
    return {InvalidSpirv: "invalid SPIR-V: ", InternalError: "internal error: "}.get(type(error), "") + str(
        error
    )


def failure_rows(content: Pipeline, error: CompileError) -> list[Row]:
    """A pipeline is compiled as a whole, so each of its shaders gets the reason."""
    outcome: Outcome = "unsupported" if isinstance(error, Unsupported) else "error"
    return [
        Row(stage.name, outcome=outcome, message=failure_message(error)) for stage in reported_stages(content)
    ]


class BuiltinCompiler(Compiler[Pipeline]):
    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        super().__init__(target, options)
        self.switches = compiler_options({name: text for name, text in options.items() if name != SOURCE})
        self.gpu = compiler_target(target, options)

    def describe(self) -> Description:
        """Its files are our own code, which is a part of every key."""
        return Description(f"fossil-db {__version__} built-in compiler", self.gpu.name, {})

    def compile_shaders(
        self, pipeline: interface.Pipeline, listings: bool = False
    ) -> list[interface.CompiledShader]:
        """Raises CompileError."""
        with collection_paused():
            return compile_pipeline(pipeline, self.gpu, self.switches, listings)

    def compile(self, content: Pipeline) -> list[Row]:
        return self._rows(content, listings=False)[0]

    def listings(self, content: Pipeline) -> tuple[list[Row], list[Listing]]:
        return self._rows(content, listings=True)

    def verify(self, content: Pipeline, request: VerifyRequest) -> "list[Verdict] | list[Row]":
        """A verdict for each shader, or the rows that say why there is no code."""
        from fossil.backends.builtin.verifier import verify_compiled  # only `verify` pays for numpy

        try:
            pipeline = compiler_pipeline(content)
            return verify_compiled(pipeline, self.compile_shaders(pipeline), request)
        except CompileError as error:
            return failure_rows(content, error)

    def _rows(self, content: Pipeline, listings: bool) -> tuple[list[Row], list[Listing]]:
        try:
            shaders = self.compile_shaders(compiler_pipeline(content), listings)
        except CompileError as error:
            return failure_rows(content, error), []
        return (
            [Row(each.shader.stage, each.statistics, each.code_hash) for each in shaders],
            [Listing(each.shader.stage, *listing) for each in shaders for listing in each.listings.items()],
        )
