"""The built-in compiler as a back end: the worker's side."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from fossil.backends.base import Compiler, Description, Listing, Outcome, Row, VerifyRequest
from fossil.backends.builtin.backend import SOURCE, compiler_options, compiler_target
from fossil.backends.builtin.revision import as_record, load_compiler
from fossil.backends.state import compiler_pipeline, reported_stages
from fossil.cache.own_code import package_files
from fossil.system.garbage import collection_paused
from fossil.system.meter import compiling
from fossil.version import __version__
from fossil_datasets import Pipeline
from fossil_spirv import pipeline as records
from fossil_spirv.errors import CompileError

if TYPE_CHECKING:
    from fossil_check.verdict import Verdict
    from fossil_compiler.interface import CompiledShader


def failure_message(error: Exception) -> str:
    """By the class's name, since each revision has classes of its own."""
    start = {"InvalidSpirv": "invalid SPIR-V: ", "InternalError": "internal error: "}
    return start.get(type(error).__name__, "") + str(error)


def failure_rows(content: Pipeline, error: Exception) -> list[Row]:
    """A pipeline is compiled as a whole, so each of its shaders gets the reason."""
    outcome: Outcome = "unsupported" if type(error).__name__ == "Unsupported" else "error"
    return [
        Row(stage.name, outcome=outcome, message=failure_message(error)) for stage in reported_stages(content)
    ]


class _Watched:
    """Stands for the options, and comes to hold those that were read."""

    def __init__(self, options: object) -> None:
        self._options = options

    def __getattr__(self, name: str) -> object:
        if name not in vars(self._options):  # a method or a property could read any of them
            vars(self).update(vars(self._options))
        value = getattr(self._options, name)
        setattr(self, name, value)
        return value


class BuiltinCompiler(Compiler[Pipeline]):
    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        super().__init__(target, options)
        if SOURCE in options:
            load_compiler(options[SOURCE])
        self._entry = import_module("fossil_compiler.pipeline")
        self._refusals = (CompileError, import_module("fossil_compiler.errors").CompileError)
        self.switches = compiler_options({name: text for name, text in options.items() if name != SOURCE})
        self.gpu = compiler_target(target, options)

    def describe(self) -> Description:
        """Every key has our packages and the compiler that is loaded, but not a revision's reader."""
        files = {}
        if folder := self.options.get(SOURCE):
            files = {
                str(file.relative_to(folder)): file for file in package_files(Path(folder, "fossil_spirv"))
            }
        return Description(f"fossil-db {__version__} built-in compiler", self.gpu.name, files)

    def compile_shaders(self, pipeline: records.Pipeline, listings: bool = False) -> "list[CompiledShader]":
        """Raises the revision's CompileError."""
        entry = self._entry
        shaders = tuple(as_record(entry.Shader, shader) for shader in pipeline.shaders)
        with collection_paused(), compiling():
            own = as_record(entry.Pipeline, pipeline, shaders=shaders)
            # Another revision may copy its options, or remember what it made of them.
            watched = self.switches if SOURCE in self.options else _Watched(self.switches)
            compiled = list(entry.compile_pipeline(own, self.gpu, watched, listings))
        self.unread_options = frozenset(vars(self.switches).keys() - vars(watched).keys())
        return compiled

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
        except self._refusals as error:
            return failure_rows(content, error)

    def code_to_verify(self, content: Pipeline) -> bytes | None:
        from fossil.backends.builtin.verifier import code_of
        from fossil.backends.verdicts import packed

        try:
            pipeline = compiler_pipeline(content)
            return packed(code_of(pipeline, self.compile_shaders(pipeline)))
        except self._refusals:
            return None

    def _rows(self, content: Pipeline, listings: bool) -> tuple[list[Row], list[Listing]]:
        try:
            shaders = self.compile_shaders(compiler_pipeline(content), listings)
        except self._refusals as error:
            return failure_rows(content, error), []
        return (
            [Row(each.shader.stage, each.statistics, each.code_hash) for each in shaders],
            [Listing(each.shader.stage, *listing) for each in shaders for listing in each.listings.items()],
        )
