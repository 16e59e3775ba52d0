"""LLVM's AMDGPU back end on .ll and .bc files, a row per function."""

import codecs
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from fossil.backends.base import TARGETS, Backend, Compiler, Description, Listing, Row, failed
from fossil.backends.llc.output import Function, read_functions
from fossil.backends.programs import ProgramError, find_program, program_files, run_program
from fossil.config.configuration import Configuration
from fossil.config.fossil_toml import split_option
from fossil.errors import UserError
from fossil_datasets import File

_OUR_FLAGS = {"mcpu": "Choose the chip with --target.", "march": "", "o": "", "filetype": ""}
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_PINNED_PROCESSOR = re.compile(
    rb'^\s*(?:attributes|define) [^;\n]*"target-cpu"\s*=\s*"([^"]+)"', re.MULTILINE
)
_IGNORED_SETTING = re.compile(r"'.*' is not a recognized (processor|feature)")


class Llc(Backend):
    summary = "LLVM's AMDGPU back end, on .ll and .bc files"
    how_to_get = "Install LLVM (Debian: llvm), or name one of its versions with path=llc-19."
    compiler = "fossil.backends.llc.backend:LlcCompiler"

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
            self.cacheable = file.read(2) != b"#!"  # We cannot see which llc a script calls.
        for argument in split_option("args", self.options.get("args", "")):
            flag = argument.lstrip("-").partition("=")[0]
            if argument.startswith("-") and flag in _OUR_FLAGS:
                raise UserError(
                    f"args= cannot have -{flag}, which fossil-db sets. {_OUR_FLAGS[flag]}".strip()
                )

    def known_options(self) -> Sequence[str]:
        return ("path", "args")

    def file_patterns(self) -> Sequence[str]:
        return ("*.ll", "*.bc")


class LlcCompiler(Compiler[File]):
    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        super().__init__(target, options)
        self._processor = TARGETS.get(target, target)
        # -march keeps the system of a module's own triple, such as amdhsa.
        self._command = [options["path"], "-march=amdgcn", f"-mcpu={self._processor}", "-o", "-"]
        self._command += split_option("args", options.get("args", ""))

    def describe(self) -> Description:
        program = self._command[0]
        try:
            banner, _ = run_program([program, "--version"])
            _, complaints = run_program(self._command)
        except ProgramError as error:
            raise UserError(
                f"{program} cannot compile an empty module for {self._processor}: {error}"
            ) from None
        # llc goes on without what it does not know, and would compile for some other chip.
        if ignored := _IGNORED_SETTING.search(complaints):
            raise UserError(f"{ignored[0]} for {program}. See `{program} -march=amdgcn -mcpu=help`.")
        version = re.search(r"LLVM version (\S+)", banner.decode(errors="replace"))
        name = f"llc {version[1]}" if version else "llc"
        return Description(name, self._processor, program_files(self._command))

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
        self._check_processor(module)
        assembly, _ = run_program([*self._command, "--show-mc-encoding"], module)
        object_file, _ = run_program([*self._command, "-filetype=obj"], module)
        functions = read_functions(assembly.decode(errors="backslashreplace"), object_file)
        if not functions:
            raise ProgramError("unsupported", "the module defines no function")
        return functions

    def _check_processor(self, module: bytes) -> None:
        """A function's own "target-cpu" beats -mcpu, so its row would stand under the wrong target."""
        if module.startswith(_BITCODE):
            module, _ = run_program([*self._command, "-stop-before=pre-isel-intrinsic-lowering"], module)
        for pinned in map(os.fsdecode, _PINNED_PROCESSOR.findall(module)):
            if TARGETS.get(pinned, pinned) != self._processor:
                raise ProgramError(
                    "unsupported", f'its "target-cpu" is {pinned}; use that --target, or remove the attribute'
                )
