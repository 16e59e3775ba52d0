"""GLSL and HLSL to SPIR-V, through glslang."""

import codecs
import re
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fossil_datasets.errors import CorpusError
from fossil_datasets.item import read_file
from fossil_datasets.loose import godot
from fossil_datasets.loose.rules import STAGE_WORDS, STAGES, SourceOptions

TIMEOUT_SECONDS = 60
MAX_MEMORY_BYTES = 1 << 30
MISSING = "GLSL and HLSL need glslang; install it (Debian: glslang-tools) or give .spv files"
_NO_VERSION = (
    "it has no #version line, which GLSL needs. If it is HLSL, add .hlsl to its name, "
    'or say language = "hlsl" under [[shaders]] in fossil.toml'
)

# Other short words are also the suffixes of C# and PostScript.
SUFFIXES = frozenset(f".{word}" for word in (*STAGE_WORDS, "vs", "fs", "vsh", "fsh", "glsl", "hlsl"))

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_PRAGMA = re.compile(r"#\s*pragma\s+shader_stage\s*\(\s*(\w+)\s*\)")
_HLSL_ENTRY = re.compile(r"\b(([vhdgpc]s)_?main|main_?([vhdgpc]s))\s*\(", re.IGNORECASE)
_HLSL_WORDS = re.compile(r":\s*SV_\w+|\[\s*numthreads\s*\(|\bcbuffer\s|:\s*register\s*\(", re.IGNORECASE)
_MAIN = re.compile(r"\bmain\s*\(")
_VERSION = re.compile(r"#\s*version\b")
_VERSION_LINE = re.compile(rb"^[ \t]*#[ \t]*version.*\n", re.MULTILINE)
_SYSTEM_INCLUDE = re.compile(rb"^([ \t]*#[ \t]*include[ \t]*)<([^>\n]+)>", re.MULTILINE)
_INCLUDE_EXTENSION = b"GL_GOOGLE_include_directive"
# Relaxed rules also let in OpenGL's uniforms outside blocks and gl_VertexID.
_GLSL_OPTIONS = ("-R",)
# HLSL numbers each kind of register from zero, and Vulkan has one range of bindings for all.
_HLSL_OPTIONS = (
    *("-D", "--hlsl-iomap", "--shift-texture-binding", "128", "--shift-sampler-binding", "256"),
    *("--shift-UAV-binding", "384"),
)


class Entry(NamedTuple):
    stage: str
    function: str
    is_hlsl: bool = False
    source: bytes | None = None
    """If it is only a part of the file. Then `function` is that part's name."""


def find_glslang() -> str | None:
    return shutil.which("glslang") or shutil.which("glslangValidator")


def entries(path: Path, source: bytes, options: SourceOptions) -> list[Entry]:
    """The shaders in a source file; none in a file that is only included."""
    if sections := list(godot.sections(source.removeprefix(codecs.BOM_UTF8).decode("latin-1"))):
        return [Entry(each.stage, each.name, source=each.source.encode("latin-1")) for each in sections]
    text = _COMMENT.sub(" ", source.decode("latin-1"))
    is_hlsl = options.language == "hlsl" if options.language else _is_hlsl(path, text)
    named = {m[1]: STAGES[(m[2] or m[3]).lower()] for m in _HLSL_ENTRY.finditer(text)} if is_hlsl else {}
    if options.entry:
        named = {options.entry: options.stage or named.get(options.entry, "")}
    found = [Entry(stage, name, is_hlsl) for name, stage in named.items() if stage]
    if found := [entry for entry in found if options.stage in ("", entry.stage)]:
        return found
    words = re.split(r"[._-]", path.name.lower())
    word = words[-2] if words[-1] in ("glsl", "hlsl") and len(words) > 1 else words[-1]
    if pragma := _PRAGMA.search(text):
        word = pragma[1]
    stage = options.stage or STAGES.get(word)
    return [Entry(stage, options.entry or "main", is_hlsl)] if stage else []


def has_main(source: bytes) -> bool:
    return bool(_MAIN.search(_COMMENT.sub(" ", source.decode("latin-1"))))


def _is_hlsl(path: Path, text: str) -> bool:
    """GLSL for Vulkan must state its version, so a text without one cannot be mistaken."""
    if ".hlsl" in (suffix.lower() for suffix in path.suffixes):
        return True
    return not _VERSION.search(text) and bool(_HLSL_WORDS.search(text))


def arguments(options: SourceOptions) -> list[str]:
    defines = [f"-D{name}={value}" for name, value in options.defines.items()]
    return [*defines, *(f"-I{folder}" for folder in options.include)]


def compile_source(glslang: str, path: Path, entry: Entry, options: Sequence[str] = ()) -> bytes:
    language = (*_HLSL_OPTIONS, "-e", entry.function) if entry.is_hlsl else _GLSL_OPTIONS
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "shader.spv"
        command = [glslang, "-V", "--target-env", "vulkan1.2", "--auto-map-bindings", "--auto-map-locations"]
        copy = Path(folder) / path.name
        copy.write_bytes(_as_glslc_reads_it(entry.source or read_file(path)))
        command += ["-S", entry.stage, *language, f"-I{path.parent}", *options, "-o", str(output), str(copy)]
        try:
            done = _run_within_limits(command)
        except subprocess.TimeoutExpired:
            raise CorpusError(f"glslang did not finish {path} in {TIMEOUT_SECONDS} s") from None
        except OSError as error:
            raise CorpusError(f"cannot run {glslang}: {error.strerror}") from None
        if "bad_alloc" in done.stderr:
            raise CorpusError(
                f"glslang needs over {MAX_MEMORY_BYTES >> 20} MiB for {path}; does a header include itself?"
            )
        # For HLSL this is only a warning, and the result is an empty shader.
        if "Entry point not found" in done.stdout:
            raise CorpusError(f"{path} has no function named {entry.function}")
        if done.returncode or not output.exists():
            lines = [line for line in (done.stdout + done.stderr).splitlines() if "error" in line.lower()]
            cause = lines[0].removeprefix("ERROR: ").strip() if lines else f"exit status {done.returncode}"
            cause = cause.replace(str(copy), str(path))
            if not entry.is_hlsl and not _VERSION_LINE.search(copy.read_bytes()):
                cause = _NO_VERSION
            raise CorpusError(f"glslang rejects {'' if cause.startswith(str(path)) else f'{path}: '}{cause}")
        return output.read_bytes()


def _run_within_limits(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """glslang expands includes and macros without end."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, errors="replace"
    ) as process:
        try:
            with suppress(ProcessLookupError, PermissionError):  # It has ended, or has a lower limit.
                resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
                resource.prlimit(process.pid, resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
            output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            process.kill()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _as_glslc_reads_it(source: bytes) -> bytes:
    """Most projects use glslc, which takes a byte-order mark, and any `#include` without an extension."""
    source = _SYSTEM_INCLUDE.sub(rb'\1"\2"', source.removeprefix(codecs.BOM_UTF8))
    version = _VERSION_LINE.search(source)
    if not version or b"#include" not in source or _INCLUDE_EXTENSION in source:
        return source
    head, rest = source[: version.end()], source[version.end() :]
    return head + b"#extension %s : enable\n#line %d\n" % (_INCLUDE_EXTENSION, head.count(b"\n") + 1) + rest
