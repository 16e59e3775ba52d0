"""An OpenGL driver of Mesa's in a worker."""

import ctypes
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from fossil.backends.base import WITHOUT_LISTINGS, Compiler, Description, Listing, Row, failed
from fossil.backends.opengl.code import Code, Dump
from fossil.backends.opengl.egl import Display, Profile
from fossil.backends.opengl.linking import Linker, Refused
from fossil.backends.opengl.log_lines import read_line
from fossil.backends.vulkan import drirc
from fossil.errors import UserError
from fossil.system.libraries import loaded_libraries
from fossil.system.meter import compiling
from fossil.system.output import KEPT_CHARACTERS, Transcript, without_routine
from fossil_datasets import File
from fossil_datasets.shader_test import Program, Source, parse

_TRIAL = Program(
    [
        Source("vs", b"attribute vec4 position; void main() { gl_Position = position.wzyx; }"),
        Source("fs", b"uniform vec4 colour; void main() { gl_FragColor = colour.wzyx; }"),
    ],
    version=110,
    needs_compatibility=True,
)
_KERNEL = re.compile(r", DRM [^)]*| \(DRM [^)]*\)")


@dataclass(frozen=True)
class Wanted:
    """The driver that must start."""

    egl: Path
    gallium: Path
    loader_names: tuple[str, ...]
    """What EGL may call it. People call it by the first."""
    dump: type[Dump] | None


class OpenGlCompiler(Compiler[File]):
    def __init__(self, target: str, options: Mapping[str, str], wanted: Wanted) -> None:
        super().__init__(target, options)
        self._wanted, self._name = wanted, wanted.loader_names[0]
        self._dump = wanted.dump() if wanted.dump and WITHOUT_LISTINGS not in options else None
        start = Transcript()
        try:
            # By its path, or LD_LIBRARY_PATH could give EGL that of another build.
            ctypes.CDLL(str(wanted.gallium))
        except OSError as error:
            raise UserError(f"cannot load {self._name}: {error}") from None
        with drirc.Delivery(None).in_effect():
            self._display = Display(wanted.egl)
        context = self._display.enter(Profile.COMPATIBILITY) if self._display.driver else None
        # EGL falls back to llvmpipe or Zink without a word, and those report nothing.
        if context is None or self._display.driver not in wanted.loader_names:
            instead = f", and {context.renderer} did in its place" if context else ""
            raise UserError(
                f"{self._name} did not start for {target}{instead}. Check that the driver and its shim are "
                f"of one build, and that no variable chooses another driver. {start.cause()}".rstrip()
            )
        self._linker = Linker(self._display)
        self._device = _KERNEL.sub("", context.renderer)
        self._version = context.version[context.version.find("Mesa") :]
        if (row := self._compile(_TRIAL)[0][0]).outcome != "ok":
            raise UserError(f"{self._name} gives no results for {target}: {row.message}")

    def describe(self) -> Description:
        own = [self._wanted.gallium.resolve(), self._wanted.egl.resolve()]
        files = loaded_libraries() | drirc.files_in_effect(own[:1])
        return Description(f"{self._name} {self._version}", self._device, files, own_files=own)

    def compile(self, content: File) -> list[Row]:
        return self._compile(parse(content.data))[0]

    def listings(self, content: File) -> tuple[list[Row], list[Listing]]:
        rows, codes = self._compile(parse(content.data))
        return rows, [
            Listing(row.stage, name, text)
            for row, code in zip(rows, codes, strict=False)
            for name, text in (("Final NIR", code.nir), ("Assembly", code.assembly))
            if text
        ]

    def _compile(self, program: Program) -> tuple[list[Row], list[Code]]:
        dump, messages = self._dump, self._display.messages
        with dump.capturing() if dump else nullcontext():
            self._linker.enter(program)  # A new context compiles shaders of its own.
        messages.clear()
        transcript = Transcript()
        try:
            with dump.capturing() if dump else nullcontext(), compiling():
                self._linker.link(program)
            rows, remarks = _rows(dump.without_code(messages) if dump else messages)
        except Refused as error:
            return failed("error", str(error)), []
        if complaint := transcript.read()[1]:
            return failed("error", complaint), []
        if not rows:
            said = " ".join([*remarks, transcript.cause()]).strip()
            return failed("error", f"the driver reported no statistics{f': {said}' if said else ''}"), []
        output = without_routine(transcript.text())
        codes = list(dump.shaders(output)) if dump else []
        if len(codes) != len(rows):  # Then nothing tells which is whose.
            codes = []
        for place, code in enumerate(codes):
            rows[place] = replace(rows[place], code_hash=code.hash)
        if said := "\n".join([dump.other_words(output) if dump else output, *remarks]).strip():
            rows[0] = replace(rows[0], message=said[:KEPT_CHARACTERS])
        return rows, codes


def _rows(messages: list[bytes]) -> tuple[list[Row], list[str]]:
    """As a log of shader-db's would give them, and the messages that are no statistics."""
    rows, remarks, seen = [], [], Counter[str]()
    for message in (each.decode(errors="replace").strip() for each in messages):
        try:
            result = read_line(f"program - {message}")
        except ValueError as error:
            raise Refused(f"cannot read {error.args[0]!r} in the driver's statistics") from None
        if result is None:
            remarks.append(message)
            continue
        seen[result.stage] += 1
        stage = result.stage if seen[result.stage] == 1 else f"{result.stage}#{seen[result.stage]}"
        statistics = {name: value for name, value in result.values.items() if not isinstance(value, str)}
        rows.append(Row(stage, statistics, str(result.values.get("code_hash", "")) or None))
    return rows, remarks
