"""Any program that prints one JSON object of statistics for an input file."""

import glob
import hashlib
import json
import math
import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fossil.backends.base import TARGETS, Backend, Compiler, Description, Listing, Row, failed
from fossil.backends.programs import ProgramError, find_program, program_files, run_program
from fossil.config.configuration import Configuration
from fossil.config.fossil_toml import split_option
from fossil.errors import UserError
from fossil_datasets import File
from fossil_reports.statistics import from_driver

_PLACEHOLDER = re.compile(r"\{(input|target|processor)\}")
_SHELL_OPERATORS = frozenset(("|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1"))
_TEXTS = ("stage", "hash", "assembly", "unsupported")
_EXAMPLE = """write it as "command run='./stats.py {input}' glob=*.hlsl\""""


class Command(Backend):
    summary = "Any program that prints a JSON object of statistics for a file"
    compiler = "fossil.backends.command:CommandCompiler"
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

    def file_patterns(self) -> Sequence[str]:
        return self.options.get("glob", "").replace(",", " ").split() or ("*",)


class CommandCompiler(Compiler[File]):
    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        super().__init__(target, options)
        self._arguments = shlex.split(options["run"])

    def describe(self) -> Description:
        files = program_files(self._arguments)
        for pattern in split_option("depends", self.options.get("depends", "")):
            files |= _dependencies(pattern)
        return Description(Path(self._arguments[0]).name, self.target, files)

    def compile(self, content: File) -> list[Row]:
        return self.listings(content)[0]

    def listings(self, content: File) -> tuple[list[Row], list[Listing]]:
        values = {"target": self.target, "processor": TARGETS.get(self.target, self.target)}
        try:
            with _on_disk(content) as values["input"]:
                filled = [_PLACEHOLDER.sub(lambda match: values[match[1]], each) for each in self._arguments]
                output, _ = run_program(filled)
            return _read_result(output)
        except ProgramError as error:
            return failed(error.outcome, str(error)), []


def _dependencies(pattern: str) -> dict[str, Path]:
    """A program on PATH, or files, folders and patterns of them."""
    name = os.path.expanduser(pattern)
    names = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
    if not names and (program := find_program(name, os.environ)):
        names = [program]
    if not names:
        raise UserError(f"depends=: {pattern!r} is no file, folder or program")
    files: dict[str, Path] = {}
    for path in map(Path, names):
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and "__pycache__" not in file.parts:
                parts = program_files([str(file)]) if os.access(file, os.X_OK) else {"": file}
                files |= {f"{file} {label}": part for label, part in parts.items()}
    return files


@contextmanager
def _on_disk(content: File) -> Iterator[str]:
    """The file in its own folder, where its includes are; on a cluster's worker, a copy."""
    if content.path.is_file() and content.path.read_bytes() == content.data:
        yield str(content.path.absolute())
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, content.path.name)
        copy.write_bytes(content.data)
        yield str(copy)


def _read_result(output: bytes) -> tuple[list[Row], list[Listing]]:
    try:
        result = json.loads(output, object_pairs_hook=_without_repeats)
        if not isinstance(result, dict):
            raise ValueError("it is another kind of JSON")
    except (ValueError, RecursionError) as error:
        start = output[:80].decode(errors="replace")
        raise ProgramError("error", f"the output {start!r} is not one JSON object: {error}") from None
    given = {name: value for name, value in result.items() if value is not None}
    texts = {name: str(given.pop(name)) for name in _TEXTS if name in given}
    if "unsupported" in texts:
        raise ProgramError("unsupported", texts["unsupported"])
    for name, value in given.items():
        if not (isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value)):
            raise ProgramError(
                "error", f"the statistic {name!r} is {json.dumps(value)[:80]}, not a 64-bit number"
            )
    statistics, numeric_hash = from_driver(given)
    assembly = texts.get("assembly")
    code_hash = texts.get("hash") or numeric_hash
    if code_hash is None and assembly is not None:
        code_hash = hashlib.sha256(assembly.encode(errors="replace")).hexdigest()[:16]
    if not statistics and code_hash is None:
        raise ProgramError("error", "the output has no statistic")
    stage = texts.get("stage") or "main"
    return [Row(stage, statistics, code_hash)], [] if assembly is None else [
        Listing(stage, "Assembly", assembly)
    ]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("a key is repeated")
    return result
