"""Compilers that are programs: finding one, what it consists of, and running it without a shell."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from fossil.backends.base import Outcome
from fossil.errors import UserError
from fossil.identity import linked_libraries

MAX_OUTPUT_BYTES = 256 << 20

_MESSAGE_CHARACTERS = 400
_LAST_BYTES = 1 << 16
_TELLING_LINE = re.compile(r"error|assertion|unreachable|^\d+\.\s+Running pass", re.IGNORECASE)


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
    files = {"program": program, **linked_libraries(program)}
    for place, argument in enumerate(arguments[1:], 1):
        for name in (argument, argument.partition("=")[2]):
            if os.path.isfile(name):
                files[f"argument {place}"] = Path(name)
    return files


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
        with process:
            assert process.stdout is not None
            output = process.stdout.read(MAX_OUTPUT_BYTES + 1)
            if len(output) > MAX_OUTPUT_BYTES:
                process.kill()
                raise ProgramError("error", f"{name} printed over the limit of {MAX_OUTPUT_BYTES >> 20} MiB")
        log.seek(max(0, log.seek(0, os.SEEK_END) - _LAST_BYTES))
        complaints = log.read().decode(errors="replace")
    if process.returncode < 0:
        cause = signal.strsignal(-process.returncode) or f"signal {-process.returncode}"
        raise ProgramError("crash", f"{name}: {cause}{_reason(complaints)}")
    if process.returncode:
        raise ProgramError("error", f"{name} ended with status {process.returncode}{_reason(complaints)}")
    return output, complaints


def _reason(complaints: str) -> str:
    """The last line that tells of an error, else the last line. Frames of a stack trace tell nothing."""
    lines = [
        line.strip() for line in complaints.splitlines() if line.strip() and not re.match(r" *#\d", line)
    ]
    telling = [line for line in lines if _TELLING_LINE.search(line)]
    # A crash report names the failed check first, and then the pass.
    chosen = [line for line in telling if not line[0].isdigit()] or telling or lines
    return f": {' '.join(chosen[-1].split())[:_MESSAGE_CHARACTERS]}" if chosen else ""
