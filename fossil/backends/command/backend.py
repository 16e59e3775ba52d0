"""Checking the configuration, and running the program on each file."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from fossil.backends.base import Backend, Compiler, Description, Listing, Row, failed
from fossil.backends.command.dependencies import Dependencies
from fossil.backends.command.output import read_result
from fossil.backends.programs import ProgramError, find_program, program_files, run_program
from fossil.config.configuration import Configuration
from fossil.config.fossil_toml import split_option
from fossil.errors import UserError
from fossil_datasets import File, Item
from fossil_datasets.item import FileOrigin, content_digest
from fossil_reports.names.chips import processor_of

_PLACEHOLDER = re.compile(r"\{(input|target|processor)\}")
_SHELL_OPERATORS = frozenset(("|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1"))
_EXAMPLE = """write it as "command run='./stats.py {input}' glob=*.hlsl\""""


class Command(Backend):
    summary = "Any program that prints a JSON object of statistics for a file"
    compiler = "fossil.backends.command.backend:CommandCompiler"
    has_fixed_statistics = False
    runs_other_programs = True
    doctor_options = ("run=true {input}",)

    def __init__(self, configuration: Configuration) -> None:
        super().__init__(configuration)
        arguments = split_option("run", self.options.get("run", ""))
        if not any("{input}" in argument for argument in arguments[1:]):
            raise UserError(f"command needs run= with a program and {{input}}; {_EXAMPLE}")
        if operators := _SHELL_OPERATORS.intersection(arguments):
            raise UserError(f"run= has {min(operators)!r}, but no shell reads it. Put the line in a script.")
        program = find_program(arguments[0], configuration.environment)
        if program is None:
            cause = (
                "is not executable" if os.path.isfile(arguments[0]) else "is not a program here or on PATH"
            )
            cure = f"; write ./{arguments[0]}" if os.access(arguments[0], os.X_OK) else ""
            raise UserError(f"run=: {arguments[0]!r} {'is not on PATH' if cure else cause}{cure}")
        self.options["run"] = shlex.join([program, *arguments[1:]])
        self._takes_target = any(name != "input" for name in _PLACEHOLDER.findall(self.options["run"]))
        # Only the user knows which compiler a script calls, and a stale result is worse than a slow one.
        self.cacheable = "depends" in self.options

    def known_options(self) -> Sequence[str]:
        return ("run", "glob", "depends")

    def targets(self, requested: Sequence[str]) -> list[str]:
        """A program that is not told the target compiles for none that we could name."""
        return super().targets(requested) if self._takes_target else [""]

    def work_key(self, item: Item) -> str:
        """The program is given the path, and may read what lies beside it or go by the folder's name."""
        assert isinstance(item.origin, FileOrigin)
        return content_digest(item.digest.encode(), os.fsencode(item.origin.path))

    @classmethod
    def file_patterns(cls, options: Mapping[str, str]) -> Sequence[str]:
        return options.get("glob", "").replace(",", " ").split() or ("*",)


class CommandCompiler(Compiler[File]):
    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        super().__init__(target, options)
        self._arguments = shlex.split(options["run"])

    def describe(self) -> Description:
        # Any other file among the arguments may be the program's output. Without depends=, nothing is cached.
        named = [
            argument
            for place, argument in enumerate(self._arguments)
            if "depends" in self.options or place < 2 or os.access(argument, os.X_OK)
        ]
        reached = Dependencies(split_option("depends", self.options.get("depends", "")))
        files = program_files(named) | reached.files
        return Description(Path(self._arguments[0]).name, self.target, files, folders=reached.folders)

    def compile(self, content: File) -> list[Row]:
        return self.listings(content)[0]

    def listings(self, content: File) -> tuple[list[Row], list[Listing]]:
        values = {"target": self.target, "processor": processor_of(self.target)}
        try:
            with _on_disk(content) as values["input"]:
                filled = [_PLACEHOLDER.sub(lambda match: values[match[1]], each) for each in self._arguments]
                output, _ = run_program(filled)
            return read_result(output)
        except ProgramError as error:
            return failed(error.outcome, str(error)), []


@contextmanager
def _on_disk(content: File) -> Iterator[str]:
    """The file in its own folder; on a cluster's worker, a copy with its includes around it."""
    files = (content, *content.includes)
    if all(file.path.is_file() and file.path.read_bytes() == file.data for file in files):
        yield str(content.path.absolute())
        return
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder + os.path.abspath(file.path)) for file in files]
        for copy, file in zip(copies, files, strict=True):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(file.data)
        yield str(copies[0])
