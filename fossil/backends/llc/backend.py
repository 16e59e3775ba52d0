"""LLVM's AMDGPU back end on .ll and .bc files, a row per function."""

import codecs
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from fossil.backends.base import Backend, Compiler, Description, KnownTarget, Listing, Row, failed
from fossil.backends.llc import triples
from fossil.backends.llc.output import Function, read_functions
from fossil.backends.programs import (
    ProgramError,
    find_program,
    program_files,
    run_program,
    with_response_files,
)
from fossil.config.configuration import Configuration
from fossil.config.fossil_toml import split_option
from fossil.errors import UserError
from fossil_datasets import File
from fossil_reports.names.chips import other_names, processor_of, target_name

_OUR_FLAGS = {"mcpu": "Choose the chip with --target.", "march": "", "o": "", "filetype": ""}
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_PINNED_PROCESSOR = re.compile(
    rb'^\s*(?:attributes|define) [^;\n]*"target-cpu"\s*=\s*"([^"]+)"', re.MULTILINE
)
_TRIPLE = re.compile(rb'^\s*target\s+triple\s*=\s*"([^"]*)"', re.MULTILINE)
_TRIPLE_ARGUMENT = re.compile(r"(?:^| )--?mtriple[= ](\S+)")
_NEW_ARCHITECTURE = re.compile(r"^\s+amdgpu\s+- ", re.MULTILINE)
_IGNORED_SETTING = re.compile(r"'.*' is not a recognized (processor|feature)")


class Llc(Backend):
    summary = "LLVM's AMDGPU back end, on .ll and .bc files"
    how_to_get = "Install LLVM (Debian: llvm), or name one of its versions with path=llc-19."
    compiler = "fossil.backends.llc.backend:LlcCompiler"
    variables = r"LLVM_.*"

    def __init__(self, configuration: Configuration) -> None:
        super().__init__(configuration)
        name = self.options.get("path", "llc")
        program = find_program(name, configuration.environment)
        if program is None:
            versions = sorted(
                {path.name for each in os.get_exec_path() for path in Path(each).glob("llc-[0-9]*")}
            )
            cure = f"Set path= to one of {', '.join(versions)}." if versions else self.how_to_get
            raise UserError(f"there is no program {name!r}. {cure}")
        self.options["path"] = program
        with open(program, "rb") as file:
            self.runs_other_programs = file.read(2) == b"#!"
        self.cacheable = not self.runs_other_programs  # We cannot see which llc a script calls.
        for argument in with_response_files(split_option("args", self.options.get("args", ""))):
            flag = argument.lstrip("-").partition("=")[0]
            if argument.startswith("-") and flag in _OUR_FLAGS:
                raise UserError(
                    f"args= cannot have -{flag}, which fossil-db sets. {_OUR_FLAGS[flag]}".strip()
                )

    def known_options(self) -> Sequence[str]:
        return ("path", "args")

    def places(self, target: str) -> dict[str, str]:
        return super().places(target) | {self.options["path"]: "llc"}

    def known_targets(self) -> list[KnownTarget]:
        command = [self.options["path"], "-mtriple=amdgcn--", "-mcpu=help", os.devnull, "-o", os.devnull]
        environment = {**os.environ, **self.configuration.environment}
        listed = subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=environment
        ).stderr
        processors = re.findall(r"^ +(gfx\S+) +- Select", listed, re.MULTILINE)
        return [KnownTarget(name, other_names(name)) for name in dict.fromkeys(map(target_name, processors))]

    @classmethod
    def file_patterns(cls, options: Mapping[str, str]) -> Sequence[str]:
        return ("*.ll", "*.llir", "*.bc")


class LlcCompiler(Compiler[File]):
    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        super().__init__(target, options)
        self._processor = processor_of(target)
        self._program = options["path"]
        self._arguments = split_option("args", options.get("args", ""))
        self._given_triple = "".join(
            _TRIPLE_ARGUMENT.findall(" ".join(with_response_files(self._arguments)))[-1:]
        )

    @cached_property
    def _banner(self) -> str:
        return run_program([self._program, "--version"])[0].decode(errors="replace")

    @cached_property
    def _architecture(self) -> str | None:
        """The chip as the start of a triple, for an llc that wants it there. `-march` would remove it."""
        return triples.architecture_of(self._processor) if _NEW_ARCHITECTURE.search(self._banner) else None

    def _command(self, module_triple: str = "") -> list[str]:
        """Either way, a module keeps the system of its own triple, such as amdhsa."""
        command = [self._program, f"-mcpu={self._processor}", "-o", "-", *self._arguments]
        if not self._architecture:
            return [*command, "-march=amdgcn"]
        triple = triples.with_architecture(self._given_triple or module_triple, self._architecture)
        return [*command, f"-mtriple={triple}"]

    def describe(self) -> Description:
        program = self._program
        if other := triples.other_chip(self._given_triple, self._processor):
            raise UserError(f"the -mtriple in args= is for {other}, but the --target is {self._processor}")
        try:
            _, complaints = run_program(self._command())
        except ProgramError as error:
            raise UserError(
                f"{program} cannot compile an empty module for {self._processor}: {error}"
            ) from None
        # llc goes on without what it does not know, and would compile for some other chip.
        if ignored := _IGNORED_SETTING.search(complaints):
            raise UserError(f"{ignored[0]} for {program}. See `{program} -march=amdgcn -mcpu=help`.")
        version = re.search(r"LLVM version (\S+)", self._banner)
        name = f"llc {version[1]}" if version else "llc"
        return Description(name, self._processor, program_files(self._command()))

    def compile(self, content: File) -> list[Row]:
        return self.listings(content)[0]

    def listings(self, content: File) -> tuple[list[Row], list[Listing]]:
        try:
            functions = self._functions(content.data.removeprefix(codecs.BOM_UTF8))
        except ProgramError as error:
            return failed(error.outcome, str(error).replace("<stdin>", content.path.name)), []
        rows = [Row(each.kind, each.statistics, each.code_hash, function=each.name) for each in functions]
        return rows, [Listing(each.kind, "Assembly", each.assembly, each.name) for each in functions]

    def _functions(self, module: bytes) -> list[Function]:
        text = self._as_text(module)
        triple = os.fsdecode(match[1]) if (match := _TRIPLE.search(text)) else ""
        self._check_processor(text, triple)
        command = self._command(triple)
        assembly, _ = run_program([*command, "--show-mc-encoding"], module)
        object_file, _ = run_program([*command, "-filetype=obj"], module)
        functions = read_functions(assembly.decode(errors="backslashreplace"), object_file)
        if not functions:
            raise ProgramError("unsupported", "the module defines no function")
        return functions

    def _as_text(self, module: bytes) -> bytes:
        if not module.startswith(_BITCODE):
            return module
        # An -mtriple would replace the module's own.
        command = [self._program, "-o", "-"] if self._architecture else self._command()
        return run_program([*command, "-stop-before=pre-isel-intrinsic-lowering"], module)[0]

    def _check_processor(self, module: bytes, triple: str) -> None:
        """A front end has shaped a module for the chip that it names, and a "target-cpu" even beats -mcpu."""
        if other := triples.other_chip(triple, self._processor):
            raise ProgramError(
                "unsupported", f"its target triple is for {other}; use that --target, or write amdgcn there"
            )
        for pinned in map(os.fsdecode, _PINNED_PROCESSOR.findall(module)):
            if processor_of(pinned) != self._processor:
                raise ProgramError(
                    "unsupported", f'its "target-cpu" is {pinned}; use that --target, or remove the attribute'
                )
