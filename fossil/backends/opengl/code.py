"""A program's code. OpenGL cannot ask for it, so each driver is made to print it as it compiles."""

import hashlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar, NamedTuple

from fossil.backends.vulkan.agx_dump import AgxDump
from fossil.system.output import buffer_by_line
from fossil_reports.names.statistics import OF_ASSEMBLY

_WHOLE = "code:"
_NIR_TEXT = r"^shader: MESA_SHADER_.*\n(?:(?!impl ).*\n)*+impl .*\n(?:(?!\}$).*\n)*+\}\n"
_NIR = re.compile(_NIR_TEXT, re.MULTILINE)
_HAS_CONSTANTS = re.compile(r"^constants: [1-9]", re.MULTILINE)


class Code(NamedTuple):
    """Of one shader."""

    hash: str
    nir: str
    assembly: str


def _hash(prefix: str, content: str) -> str:
    return prefix + hashlib.blake2b(content.encode(), digest_size=8).hexdigest()


def _last_nir(text: str) -> str:
    found = _NIR.match(text, text.rfind("\nshader: MESA_SHADER_") + 1)
    return found[0] if found else ""


class Dump(ABC):
    """Made before the driver is loaded, since that reads its variables once."""

    flags: ClassVar[Mapping[str, str]] = {}
    """What each variable's list needs."""
    printed: ClassVar[str] = ""
    """A pattern for what those add to the driver's output."""

    def __init__(self) -> None:
        self._is_the_users = False
        for variable, flags in self.flags.items():
            own = os.environ.get(variable, "")
            self._is_the_users |= not set(own.split(",")).isdisjoint(flags.split(","))
            os.environ[variable] = f"{own},{flags}".lstrip(",")
        if self.printed:
            buffer_by_line()

    def capturing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def without_code(self, messages: list[bytes]) -> list[bytes]:
        return messages

    @abstractmethod
    def shaders(self, output: str) -> Iterator[Code]:
        """In the order of their statistics."""

    def other_words(self, output: str) -> str:
        """What the driver would have printed without us."""
        if self._is_the_users or not self.printed:
            return output
        return re.sub(self.printed, "", output, flags=re.MULTILINE)


class Radeonsi(Dump):
    """Its assembly comes among the messages, a line in each."""

    _BEGIN, _END = b"Shader Disassembly Begin", b"Shader Disassembly End"
    _ENCODING = re.compile(r"; (.*)")
    _REPEATS = re.compile(r"\(then repeated \d+")

    def __init__(self) -> None:
        super().__init__()
        os.environ.setdefault("radeonsi_debug_disassembly", "true")
        self._texts: list[str] = []

    def without_code(self, messages: list[bytes]) -> list[bytes]:
        others, self._texts, at = [], [], 0
        while at < len(messages):
            if messages[at] == self._BEGIN:
                start, at = at + 1, messages.index(self._END, at)
                self._texts.append(b"\n".join([*messages[start:at], b""]).decode(errors="replace"))
            else:
                others.append(messages[at])
            at += 1
        return others

    def shaders(self, output: str) -> Iterator[Code]:
        for text in self._texts:
            code, _, data = text.partition("/* constant data */")
            if words := self._ENCODING.findall(code):
                yield Code(_hash(_WHOLE, "".join([*words, *self._REPEATS.findall(code), data])), "", text)
            else:  # A build without a disassembler prints ACO's last IR.
                yield Code(_hash(OF_ASSEMBLY, text), "", text)


class Intel(Dump):
    flags: ClassVar = {"INTEL_DEBUG": "vs,tcs,tes,gs,fs,cs"}
    _HEADING = r"^Native code for .*\((?:blake3|sha1) (\w+)\):?\n.*\n((?:.+\n|\n(?=LABEL\d))*+)"
    printed = (
        rf"^NIR \(.*\) for .*:\n|{_NIR_TEXT}|{_HEADING}"
        r"|^(?:.* [VP]UE map \(.*|FS URB .*|Fixed function .*)\n(?: .*\n)*+"
        r"|^ *\d+: .*\(\d+\).*\n"  # The vec4 compiler's IR.
        r"|^SIMD\d+ \w+ compile failed: .*\n"
    )

    def shaders(self, output: str) -> Iterator[Code]:
        for found in re.finditer(self._HEADING, output, re.MULTILINE):
            nir = _last_nir(output[: found.start()])
            # The digest is of the instructions alone.
            prefix = OF_ASSEMBLY if not nir or _HAS_CONSTANTS.search(nir) else _WHOLE
            yield Code(_hash(prefix, found[1]), nir, found[2])


class Ir3(Dump):
    flags: ClassVar = {"IR3_SHADER_DEBUG": "disasm"}
    _PREFIX = "MESA: info: "
    printed = r"^MESA: info:.*\n"
    _SHADER = re.compile(
        r"^Native code for .* shader (\S+) with (\w+) (\w+):\n((?:(?!shader: |NIR ).*\n)*+)", re.MULTILINE
    )
    # The digest is of the binary and its constant data. Immediates and prefetches are outside that.
    _STATE = re.compile(r"^@(?:const|tex)\(.*", re.MULTILINE)
    _COMMENT = re.compile(r"^;.*\n", re.MULTILINE)

    def shaders(self, output: str) -> Iterator[Code]:
        text = "".join(re.findall(f"^{self._PREFIX}(.*\n)", output, re.MULTILINE))
        for found in self._SHADER.finditer(text):
            name, algorithm, digest, assembly = found.groups()
            if not name.startswith("TTN"):  # The driver's own.
                hashed = _hash(f"{algorithm}:", "\n".join([digest, *self._STATE.findall(assembly)]))
                yield Code(hashed, _last_nir(text[: found.start()]), self._COMMENT.sub("", assembly))


class Agx(Dump):
    flags: ClassVar = {"AGX_MESA_DEBUG": "internal"}  # It reports those that emulate geometry shaders.
    _ENCODING = re.compile(r"// (\w+)$", re.MULTILINE)

    def __init__(self) -> None:
        super().__init__()
        self._dump = AgxDump()

    def capturing(self) -> AbstractContextManager[None]:
        return self._dump.capturing()

    def shaders(self, output: str) -> Iterator[Code]:
        for nir, assembly in self._dump.programs():
            yield Code(_hash(OF_ASSEMBLY, "".join(self._ENCODING.findall(assembly))), nir, assembly)


class R600(Dump):
    flags: ClassVar = {"R600_DEBUG": "vs,tcs,tes,gs,ps,cs"}
    printed = (
        rf"{_NIR_TEXT}|^(?:-- ?(?:NIR|END|TGSI) ?)?[-_]{{30,}}\n"
        r"|^bytecode \d+ dw .*\n.*\n(?: ?\d{4,} .*\n)*+"
        r'|^#include "gallium.*\n(?:(?!\}$).*\n)*+\}\n|^(?:PROP: \w+|[a-z_]+(?:\[\d+\])?) ?= ?-?\w+\n'
        r"|^ *shader->.*;\n"
    )
    _LINE = re.compile(
        r"^ ?\d{4,} ((?:[0-9A-F]{8} )+) *(?:\d+ )?(?:([xyzwt]):([MP ]{0,2}))? *(.*)", re.MULTILINE
    )

    def shaders(self, output: str) -> Iterator[Code]:
        """A geometry shader includes its copy shader."""
        for text in output.split("-- NIR ---")[1:]:
            if lines := self._LINE.findall(text):
                assembly = "".join(
                    f"{' '.join(f'{rest} {flags}'.split()):<60} // {slot} {words}\n"
                    for words, slot, flags, rest in lines
                )
                yield Code(_hash(_WHOLE, "".join(line[0] for line in lines)), _last_nir(text), assembly)


class R300(Dump):
    flags: ClassVar = {"RADEON_DEBUG": "vp,fp"}
    _START = r"r300: Initial \w+ program\n"
    _MACHINE_CODE = r"^(?:Final vertex program code:|R500 Fragment Program:|pc=\d+\*+)\n"
    printed = (
        rf"{_MACHINE_CODE}(?:(?!{_START}).*\n)*+|^{_START}"
        r"|^(?:VERT$|FRAG$|PROPERTY |DCL |IMM\[|CONST\[|\w+ Program: |# Radeon Compiler| *\d+: |    ).*\n"
    )

    def shaders(self, output: str) -> Iterator[Code]:
        for text in re.split(self._START, output)[1:]:
            passes, *final = re.split(self._MACHINE_CODE, text, maxsplit=1, flags=re.MULTILINE)
            if final:
                last_pass = passes.rpartition("# Radeon Compiler Program\n")[2]
                assembly = re.sub(r"(?m)^ *(\d+: +)?", "", last_pass)
                yield Code(_hash(OF_ASSEMBLY, assembly + final[0]), "", assembly)


class Bifrost(Dump):
    """Valhall too. Midgard has another compiler, which shows nothing."""

    flags: ClassVar = {"BIFROST_MESA_DEBUG": "shaders"}
    _BLOCKS = r"^block\d+ \{\n(?:(?!\}).*\n)*+\}.*\n"
    _ASSEMBLY = r"^(?:clause_\d+:\n(?:(?!\}).*\n)*+\}\n|   [A-Z].*\n)"
    printed = rf"{_NIR_TEXT}|{_BLOCKS}|{_ASSEMBLY}|^slot \d+ (?:reads|writes):.*\n"

    def shaders(self, output: str) -> Iterator[Code]:
        for text in re.split(r"(?m)^(?=shader: MESA_SHADER_)", output)[1:]:
            *passes, last = re.split(self._BLOCKS, text, flags=re.MULTILINE)
            assembly = "".join(re.findall(self._ASSEMBLY, last, re.MULTILINE))
            if passes and (assembly or not last.strip()):  # Without varyings there is no instruction.
                yield Code(_hash(OF_ASSEMBLY, assembly), _last_nir(text), assembly)


class V3d(Dump):
    """It also shows the attempts that it discards. A program with one of those gets no hashes."""

    flags: ClassVar = {"V3D_DEBUG": "qpu"}
    printed = r"^MESA: info: (?:.* QPU:\n((?:MESA: info: 0x.*\n)*+)|\n)"
    _LINE = re.compile(r"(?m)^MESA: info: 0x(\w+) (.*)")

    def shaders(self, output: str) -> Iterator[Code]:
        for text in filter(None, re.findall(self.printed, output, re.MULTILINE)):
            # Its constants are uniforms, which stand beside the instructions. `;` would start a comment.
            lines = (f"{code.replace(';', '|')} // {word}\n" for word, code in self._LINE.findall(text))
            yield Code(_hash(_WHOLE, text), "", "".join(lines))
