"""OpenGL programs, in the `.shader_test` files that Mesa captures and shader-db collects."""

import codecs
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fossil_datasets.errors import CorpusError, UnsupportedShaderError
from fossil_datasets.item import FileOrigin, Item, content_digest, read_file
from fossil_datasets.walk import Found, Omissions, loose_names

SUFFIX = ".shader_test"
KIND = "opengl"
MAX_BYTES = 16 << 20

_SHADERS = {
    "vertex shader": "vs",
    "tessellation control shader": "tcs",
    "tessellation evaluation shader": "tes",
    "geometry shader": "gs",
    "fragment shader": "fs",
    "compute shader": "cs",
    "task shader": "task",
    "mesh shader": "mesh",
}
_ARB_PROGRAMS = {"vertex program": "vs", "fragment program": "fs"}
# Words alone, since a line of GLSL may start with `[[unroll]]` or with an index.
_SECTION = re.compile(
    rb"\n[ \t]*\[(require|test|(?:vertex|fragment|geometry|compute|tessellation|task|mesh) [a-z ]{1,40})\]"
    rb"[ \t]*(?=\n|\Z)"
)
_VERSION = re.compile(r"(GL|GLSL)( ES)? ?>= ?(\d{1,2})\.(\d{1,2})( es)?")
_BINDING = re.compile(r"BindAttribLoc (\S+) (\d{1,9})")
_EXTENSION = re.compile(r"GL_\w+", re.ASCII)
_COMPATIBILITY = re.compile(rb"#[ \t]*version[ \t]+\d+[ \t]+compatibility")
_LAST_WITHOUT_PROFILES = 130


class Source(NamedTuple):
    stage: str
    text: bytes


@dataclass
class Program:
    sources: list[Source] = field(default_factory=list)
    is_arb: bool = False
    """Whether the sources are assembly programs, and not GLSL."""
    is_es: bool = False
    version: int = 0
    """Of GLSL, as in `#version`."""
    extensions: list[str] = field(default_factory=list)
    is_separable: bool = False
    attributes: dict[str, int] = field(default_factory=dict)
    needs_compatibility: bool = False

    @property
    def language(self) -> str:
        return f"GLSL{' ES' * self.is_es} {self.version / 100:.2f}"


def parse(data: bytes) -> Program:
    """A CorpusError says what is wrong with the file."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    _, *parts = _SECTION.split(b"\n" + data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
    sections = [(name.decode(), text[1:] + b"\n") for name, text in zip(parts[::2], parts[1::2], strict=True)]
    names = [name for name, _ in sections]
    if "require" not in names:
        raise CorpusError("the file has no [require] section")
    program = Program()
    for name, text in sections[: names.index("test") if "test" in names else None]:
        if name == "require":
            for line in text.decode(errors="replace").split("\n"):
                _require(program, " ".join(line.partition("#")[0].split()))
        elif stage := _SHADERS.get(name) or _ARB_PROGRAMS.get(name):
            if program.sources and program.is_arb != (name in _ARB_PROGRAMS):
                raise UnsupportedShaderError("the file mixes GLSL shaders and ARB programs")
            program.is_arb = name in _ARB_PROGRAMS
            program.sources.append(Source(stage, text))
        else:
            raise UnsupportedShaderError(f"the section [{name}] is none that Mesa captures")
    if not program.sources:
        raise CorpusError("the file has no shader")
    if not program.is_arb and not program.version:
        raise CorpusError("[require] names no version, such as `GLSL >= 1.10`")
    # Otherwise a lone shader's inputs and outputs would be optimised away.
    program.is_separable |= len(program.sources) == 1
    program.needs_compatibility |= program.version <= _LAST_WITHOUT_PROFILES or any(
        _COMPATIBILITY.search(source.text) for source in program.sources
    )
    return program


def _require(program: Program, line: str) -> None:
    if version := _VERSION.fullmatch(line):
        if version[1] == "GLSL":
            program.is_es = bool(version[2] or version[5])
            program.version = int(version[3]) * 100 + int(version[4].ljust(2, "0"))
    elif binding := _BINDING.fullmatch(line):
        program.attributes[binding[1]] = int(binding[2])
    elif _EXTENSION.fullmatch(line):
        program.extensions.append(line)
    elif line == "SSO ENABLED":
        program.is_separable = True
    elif line.startswith("GL COMPAT"):
        program.needs_compatibility = True
    elif line and not line.startswith("GL CORE"):
        raise UnsupportedShaderError(
            f"[require] has {line[:80]!r}, which is no version, extension or binding"
        )


@dataclass(frozen=True, slots=True)
class _Origin(FileOrigin):
    def stage_names(self) -> list[str]:
        try:
            return list(dict.fromkeys(source.stage for source in parse(self.load().data).sources))
        except CorpusError as error:
            raise CorpusError(f"{self.path}: {error}") from None


def program_items(root: Path, files: list[Found], omitted: Omissions) -> list[Item]:
    items = []
    for file in files:
        try:
            data = read_file(file.path, MAX_BYTES)
        except CorpusError as error:
            omitted.pass_over([file], error)
            continue
        digest = content_digest(data)
        items.append(Item(*loose_names(root, file.path), KIND, len(data), digest, _Origin(file.path, digest)))
    return items
