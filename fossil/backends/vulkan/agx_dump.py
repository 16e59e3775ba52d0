"""Honeykrisp's listings. It gives none through Vulkan, but its compiler prints them on standard output."""

import ctypes
import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from fossil.backends.base import MAIN_LABEL, PREAMBLE_LABEL, Listing

_VARIABLE = "AGX_MESA_DEBUG"
_PROGRAM = re.compile(r"^(?=shader: MESA_SHADER_)", re.MULTILINE)
_STAGE = re.compile(r"^(shader|prev_stage): MESA_SHADER_(\w+)", re.MULTILINE)
_BACK_END_IR = re.compile(r"^block0 \{", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+): ([0-9a-f]+) +(.*)", re.MULTILINE)
_OWN_STAGES = {"FRAGMENT": "fs", "TESS_CTRL": "tcs", "GEOMETRY": "gs"}
# Other stages run as vertex and compute programs, and are known by what comes before them.
_AFTER = {"TESS_CTRL": "tes", "VERTEX": "gs", "TESS_EVAL": "gs", None: "vs"}


class AgxDump:
    """Made before the driver is loaded, since that reads its variable once."""

    def __init__(self) -> None:
        flags = os.environ.get(_VARIABLE, "")
        self._also_for_the_user = "shaders" in flags
        self._text = ""
        os.environ[_VARIABLE] = f"{flags},shaders".lstrip(",")

    @contextmanager
    def capturing(self) -> Iterator[None]:
        flush = ctypes.CDLL(None).fflush
        flush(None)
        original = os.dup(1)
        with tempfile.TemporaryFile() as file:
            os.dup2(file.fileno(), 1)
            try:
                yield
            finally:
                flush(None)
                os.dup2(original, 1)
                os.close(original)
                file.seek(0)
                self._text = file.read().decode(errors="replace")
                if self._also_for_the_user:
                    print(self._text, end="", file=sys.stderr, flush=True)

    def programs(self) -> list[tuple[str, str]]:
        """The NIR and the assembly of each, in the order of their compilation."""
        return [(_nir(program), _assembly(program)) for program in _PROGRAM.split(self._text)[1:]]

    def listings(self, stages: Collection[str]) -> list[Listing]:
        """A stage has all its variants and their preambles. A link's programs replace its libraries'."""
        programs: dict[str, list[str]] = {}
        previous = None
        for program in _PROGRAM.split(self._text)[1:]:
            header = dict(_STAGE.findall(program))
            stage = _OWN_STAGES.get(header["shader"]) or _AFTER.get(header.get("prev_stage"), "")
            stage = "cs" if "cs" in stages else stage
            if stage != previous:
                programs[stage] = []
            programs[stage].append(program)
            previous = stage
        return [
            Listing(stage, name, "\n".join(map(part, texts)))
            for stage, texts in programs.items()
            for name, part in (("Final NIR", _nir), ("AGX assembly", _assembly))
            if stage in stages
        ]


def _nir(program: str) -> str:
    return _BACK_END_IR.split(program, maxsplit=1)[0]


def _assembly(program: str) -> str:
    """With each encoding as a comment, as ACO prints it. The preamble follows, and counts from zero again."""
    lines: list[str] = []
    for address, code, text in _INSTRUCTION.findall(program):
        if address == "0":
            lines.append(PREAMBLE_LABEL if lines else MAIN_LABEL)
        lines.append(f"{text.rstrip():<60} // {code}")
    return "".join(f"{line}\n" for line in lines)
