"""Compilers that are programs: finding one, what it consists of, and running it without a shell."""

import codecs
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from fossil.backends.base import Outcome
from fossil.errors import UserError
from fossil.system.libraries import labelled, linked_libraries
from fossil.system.meter import compiling
from fossil.system.processes import describe_exit

MAX_OUTPUT_BYTES = 256 << 20

_MESSAGE_CHARACTERS = 400
_LONGEST_FIRST_LINE = 256
_LAST_BYTES = 1 << 16
_TELLING_LINE = re.compile(r"error\b|assertion|unreachable|unknown command", re.IGNORECASE)
_RUNNING_PASS = re.compile(r"\d+\.\s+(Running pass .*)")
_shows_programs = False


class ProgramError(Exception):
    def __init__(self, outcome: Outcome, message: str) -> None:
        super().__init__(message)
        self.outcome: Outcome = outcome


def find_program(name: str, environment: Mapping[str, str]) -> str | None:
    """Absolute, so that workers anywhere run the same one. `environment` is the configuration's."""
    found = shutil.which(os.path.expanduser(name), path=environment.get("PATH"))
    return found and os.path.abspath(found)


def program_files(arguments: Sequence[str]) -> dict[str, Path]:
    """The program, its libraries, and the files that its arguments name, such as a script or a plug-in."""
    program = Path(arguments[0])
    if not program.is_file():
        raise UserError(f"{program} does not exist where the worker runs")
    files = parts_of_program(program, "program")
    for place, argument in enumerate(with_response_files(arguments[1:]), 1):
        for name in (argument, argument.partition("=")[2], argument.removeprefix("@")):
            if os.path.isfile(name):
                files |= parts_of_program(Path(name), f"argument {place}")
    return files


def with_response_files(arguments: Sequence[str]) -> list[str]:
    """Each `@FILE` is followed by the arguments in it, to any depth."""
    found, seen = [], set()
    pending = list(reversed(arguments))
    while pending:
        found.append(argument := pending.pop())
        file = argument[1:]
        if argument.startswith("@") and os.path.isfile(file) and os.path.realpath(file) not in seen:
            seen.add(os.path.realpath(file))
            for word in reversed(_response_words(Path(file).read_bytes())):
                # Some programs look for a nested one beside the file that names it.
                beside = os.path.join(os.path.dirname(file), word[1:])
                pending += dict.fromkeys([f"@{beside}", word]) if word.startswith("@") else [word]
    return found


def _response_words(data: bytes) -> list[str]:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16", "replace") if is_wide else os.fsdecode(data.removeprefix(codecs.BOM_UTF8))
    try:
        return shlex.split(text)
    except ValueError:  # LLVM forgives an open quote.
        return [word.strip("'\"") for word in text.split()]


def parts_of_program(path: Path, label: str) -> dict[str, Path]:
    """A file, with the libraries that it links or the interpreter that its first line names."""
    with path.open("rb") as file:
        start = file.readline(_LONGEST_FIRST_LINE)
    parts = {label: path}
    binaries = [path] if start.startswith(b"\x7fELF") else []
    if start.startswith(b"#!"):
        # Both words of `#!/usr/bin/env python3`.
        found = (
            find_program(word, os.environ) for word in os.fsdecode(start[2:]).split() if "\0" not in word
        )
        binaries = [Path(program) for program in found if program]
        parts |= {f"{label}'s {program.name}": program for program in binaries}
    libraries = labelled(list(dict.fromkeys(linked_libraries(*binaries)))) if binaries else {}
    return parts | {f"{label}'s {name}": library for name, library in libraries.items()}


def show_programs() -> None:
    """From now on this process prints each command that it runs, and all that the command complains of."""
    global _shows_programs
    _shows_programs = True


def run_program(arguments: Sequence[str], stdin: bytes = b"") -> tuple[bytes, str]:
    """Its standard output, and the end of its standard error. Raises ProgramError unless it succeeds."""
    name = Path(arguments[0]).name
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as log:
        source.write(stdin)
        source.seek(0)
        try:
            process = subprocess.Popen(arguments, stdin=source, stdout=subprocess.PIPE, stderr=log)
        except OSError as error:
            raise ProgramError("error", f"cannot start {arguments[0]}: {error.strerror}") from None
        with compiling(), process:
            assert process.stdout is not None
            output = process.stdout.read(MAX_OUTPUT_BYTES + 1)
            if len(output) > MAX_OUTPUT_BYTES:
                process.kill()
                raise ProgramError("error", f"{name} printed over the limit of {MAX_OUTPUT_BYTES >> 20} MiB")
        if _shows_programs:
            print(f"$ {shlex.join(arguments)}", file=sys.stderr, flush=True)
            log.seek(0)
            shutil.copyfileobj(log, sys.stderr.buffer)
        log.seek(max(0, log.seek(0, os.SEEK_END) - _LAST_BYTES))
        complaints = log.read().decode(errors="replace")
    if process.returncode:
        message = f"{name} ended with {describe_exit(process.returncode)}{_reason(complaints)}"
        raise ProgramError("crash" if process.returncode < 0 else "error", message)
    return output, complaints


def _reason(complaints: str) -> str:
    """The first line that tells of an error, else the pass that crashed, else the last line."""
    lines = [
        line.strip() for line in complaints.splitlines() if line.strip() and not re.match(r" *#\d", line)
    ]
    telling = [line for line in lines if _TELLING_LINE.search(line) and not line[0].isdigit()]
    passes = [match[1] for line in lines if (match := _RUNNING_PASS.match(line))]
    chosen = telling[:1] or passes or lines
    return f": {' '.join(chosen[-1].split())[:_MESSAGE_CHARACTERS]}" if chosen else ""
