"""Having a driver compile one program."""

from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_uint, create_string_buffer
from typing import Any

from fossil.backends.opengl.egl import Display, Profile
from fossil_datasets import UnsupportedShaderError
from fossil_datasets.shader_test import Program, Source

_SHADER_TYPES = {
    "vs": 0x8B31, "tcs": 0x8E88, "tes": 0x8E87, "gs": 0x8DD9, "fs": 0x8B30, "cs": 0x91B9,
    "task": 0x955A, "mesh": 0x9559,
}  # fmt: skip
_ARB_TARGETS = {"vs": 0x8620, "fs": 0x8804}
_ASCII, _ARB_ERROR = 0x8875, 0x8874
_COMPILE_STATUS, _LINK_STATUS, _SEPARABLE = 0x8B81, 0x8B82, 0x8258
_LOG_BYTES = 4096
_SHADERS_KEPT = 256
_SEPARATE_OBJECTS = "GL_ARB_separate_shader_objects"


class Refused(Exception):
    """With the driver's own message."""


class Linker:
    def __init__(self, display: Display) -> None:
        self._display, self._gl = display, display.gl
        # Programs share vertex shaders: four in five of shader-db's are repeats.
        self._vertex_shaders: dict[Profile, dict[bytes, int]] = {profile: {} for profile in Profile}

    def enter(self, program: Program) -> None:
        """Make the program's context current. Raises UnsupportedShaderError if that lacks something."""
        context = self._display.enter(_profile(program))
        if context is None or context.language_version < program.version:
            raise UnsupportedShaderError(f"requires {program.language}")
        for name in program.extensions:
            # Mesa's capture writes the desktop's name for an ES program too.
            if name not in context.extensions and not (program.is_es and name == _SEPARATE_OBJECTS):
                raise UnsupportedShaderError(f"requires {name}")

    def link(self, program: Program) -> None:
        self._gl.glGetError()  # Forgets an earlier program's.
        if program.is_arb:
            for source in program.sources:
                self._load_arb(source)
        else:
            self._link_glsl(program)

    def _load_arb(self, source: Source) -> None:
        gl, target, name = self._gl, _ARB_TARGETS[source.stage], c_uint()
        gl.glGenProgramsARB(1, byref(name))
        try:
            gl.glBindProgramARB(target, name)
            gl.glProgramStringARB(target, _ASCII, len(source.text), source.text)
            if gl.glGetError():
                cause = _one_line(gl.glGetString(_ARB_ERROR) or b"")
                raise Refused(f"{source.stage} does not compile: {cause}")
        finally:
            gl.glDeleteProgramsARB(1, byref(name))

    def _link_glsl(self, program: Program) -> None:
        gl, kept = self._gl, self._vertex_shaders[_profile(program)]
        name = gl.glCreateProgram()
        try:
            if program.is_separable:
                gl.glProgramParameteri(name, _SEPARABLE, 1)
            for place, source in enumerate(program.sources):
                if source.stage == "vs" and source not in program.sources[:place]:
                    shader = kept[source.text] = kept.pop(source.text, 0) or self._compiled(source)
                    gl.glAttachShader(name, shader)
                else:
                    gl.glAttachShader(name, shader := self._compiled(source))
                    gl.glDeleteShader(shader)  # It goes with the program.
            for attribute, location in program.attributes.items():
                gl.glBindAttribLocation(name, location, attribute.encode())
                if gl.glGetError():
                    raise Refused(f"cannot bind the attribute {attribute} to {location}")
            gl.glLinkProgram(name)
            if (log := _failure(name, gl.glGetProgramiv, _LINK_STATUS, gl.glGetProgramInfoLog)) is not None:
                raise Refused(f"does not link: {log}")
        finally:
            gl.glDeleteProgram(name)
            while len(kept) > _SHADERS_KEPT:
                gl.glDeleteShader(kept.pop(next(iter(kept))))

    def _compiled(self, source: Source) -> int:
        gl, (stage, text) = self._gl, source
        shader: int = gl.glCreateShader(_SHADER_TYPES[stage])
        if not shader:
            raise UnsupportedShaderError(f"requires the stage {stage}")
        gl.glShaderSource(shader, 1, byref(c_char_p(text)), byref(c_int(len(text))))
        gl.glCompileShader(shader)
        if (log := _failure(shader, gl.glGetShaderiv, _COMPILE_STATUS, gl.glGetShaderInfoLog)) is not None:
            gl.glDeleteShader(shader)
            raise Refused(f"{stage} does not compile: {log}")
        return shader


def _profile(program: Program) -> Profile:
    if program.is_es:
        return Profile.ES
    return Profile.COMPATIBILITY if program.needs_compatibility else Profile.CORE


def _failure(name: int, get: Callable[..., Any], status: int, get_log: Callable[..., Any]) -> str | None:
    succeeded = c_int()
    get(name, status, byref(succeeded))
    if succeeded.value:
        return None
    log = create_string_buffer(_LOG_BYTES)
    get_log(name, _LOG_BYTES, None, log)
    return _one_line(log.value)


def _one_line(log: bytes) -> str:
    """Errors first, since warnings may fill a message."""
    lines = filter(None, map(str.strip, log.decode(errors="replace").splitlines()))
    return "; ".join(sorted(lines, key=lambda line: "error" not in line))
