"""Loading Mesa's EGL, and making its contexts. They need no window and no configuration."""

import ctypes
import json
import os
import re
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_char_p, c_int, c_uint, c_void_p
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

from fossil.errors import UserError
from fossil.system.libraries import is_native

VENDOR_LIBRARY = "libEGL_mesa.so.0"
"""What Mesa builds where libglvnd's library is the one that programs call."""
VENDOR_FILES = "__EGL_VENDOR_LIBRARY_FILENAMES"
_DISPATCHER = "libEGL.so.1"

_SURFACELESS = 0x31DD
_OPENGL_ES_API, _OPENGL_API = 0x30A0, 0x30A2
_MAJOR, _MINOR, _PROFILE_MASK, _CORE_BIT, _END = 0x3098, 0x30FB, 0x30FD, 1, 0x3038

_RENDERER, _VERSION, _EXTENSIONS, _LANGUAGE_VERSION, _EXTENSION_COUNT = 0x1F01, 0x1F02, 0x1F03, 0x8B8C, 0x821D
_DEBUG_OUTPUT, _SYNCHRONOUS, _DONT_CARE = 0x92E0, 0x8242, 0x1100
_SHADER_COMPILER, _OTHER, _NOTIFICATION = 0x8248, 0x8251, 0x826B

_Listener = CFUNCTYPE(None, c_uint, c_uint, c_uint, c_uint, c_int, c_char_p)
_RESULTS = {
    "eglGetPlatformDisplayEXT": c_void_p,
    "eglCreateContext": c_void_p,
    "eglGetDisplayDriverName": c_char_p,
    "glGetString": c_char_p,
    "glGetStringi": c_char_p,
}


class Profile(Enum):
    """EGL's API, and the attributes to try in turn. Mesa gives the highest version that it has."""

    COMPATIBILITY = _OPENGL_API, ((),)
    CORE = _OPENGL_API, ((_PROFILE_MASK, _CORE_BIT, _MAJOR, 3, _MINOR, 2), (_MAJOR, 3, _MINOR, 1))
    ES = _OPENGL_ES_API, ((_MAJOR, 2),)


class Functions:
    """EGL's and OpenGL's, by name. An argument that is neither an int nor bytes needs its ctypes type."""

    def __init__(self, library: Path) -> None:
        try:
            if hasattr(loaded := ctypes.CDLL(str(library)), "__egl_Main"):
                loaded = ctypes.CDLL(str(_through_the_dispatcher(library)))
            self._address = loaded.eglGetProcAddress
        except (OSError, AttributeError) as error:
            raise UserError(f"cannot load EGL: {error}") from None
        self._address.restype = c_void_p

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not (address := self._address(name.encode())):
            raise UserError(f"this EGL has no {name}; it must be that of Mesa 24.2 or newer")
        function = CFUNCTYPE(_RESULTS.get(name, c_uint))(address)
        function.argtypes = None  # type: ignore[assignment]
        setattr(self, name, function)
        return function


def _through_the_dispatcher(vendor: Path) -> Path:
    """Has libglvnd load this library and no other."""
    manifest = os.memfd_create("egl-vendor")
    os.write(
        manifest, json.dumps({"file_format_version": "1.0.0", "ICD": {"library_path": str(vendor)}}).encode()
    )
    os.environ[VENDOR_FILES] = f"/proc/self/fd/{manifest}"
    beside = vendor.with_name(_DISPATCHER)
    return beside if is_native(beside) else Path(_DISPATCHER)


class Context:
    """Made while it is current."""

    def __init__(self, gl: Functions, handle: c_void_p, profile: Profile) -> None:
        self._gl, self.handle, self._profile = gl, handle, profile
        self.renderer, self.version, language = map(self._text, (_RENDERER, _VERSION, _LANGUAGE_VERSION))
        found = re.search(r"(\d)\.(\d+)", language)
        self.language_version = int(found[1]) * 100 + int(found[2]) // 10 * 10 if found else 0
        """GLSL ES 1.00 calls itself 1.0.16."""

    @cached_property
    def extensions(self) -> set[str]:
        if self._profile is not Profile.CORE:
            return set(self._text(_EXTENSIONS).split())
        count = c_int()
        self._gl.glGetIntegerv(_EXTENSION_COUNT, ctypes.byref(count))
        return {self._gl.glGetStringi(_EXTENSIONS, index).decode() for index in range(count.value)}

    def _text(self, name: int) -> str:
        text: bytes = self._gl.glGetString(name) or b""
        return text.decode(errors="replace")


class Display:
    """One driver. What its compiler reports, in any context, is appended to `messages`."""

    def __init__(self, library: Path) -> None:
        self.gl = gl = Functions(library)
        self.messages: list[bytes] = []
        append = self.messages.append
        self._listener = _Listener(lambda _source, _kind, _id, _severity, _length, text: append(text))
        self._contexts: dict[Profile, Context | None] = {}
        self._current: Context | None = None
        self._handle = c_void_p(gl.eglGetPlatformDisplayEXT(_SURFACELESS, None, None))
        started = self._handle and gl.eglInitialize(self._handle, None, None)
        name = gl.eglGetDisplayDriverName(self._handle) if started else None
        self.driver: str | None = name and name.decode(errors="replace")
        """As the loader calls it. None if none started."""

    def enter(self, profile: Profile) -> Context | None:
        """Make a context current. None if the driver has none of this profile."""
        if profile not in self._contexts:
            self._contexts[profile] = self._create(profile)
        elif (context := self._contexts[profile]) and context is not self._current:
            self.gl.eglBindAPI(profile.value[0])
            self._make_current(context.handle)
        self._current = self._contexts[profile] or self._current
        return self._contexts[profile]

    def _make_current(self, handle: c_void_p) -> None:
        if not self.gl.eglMakeCurrent(self._handle, None, None, handle):
            raise RuntimeError(f"eglMakeCurrent failed with {self.gl.eglGetError():#x}")

    def _create(self, profile: Profile) -> Context | None:
        gl = self.gl
        api, choices = profile.value
        for attributes in choices if gl.eglBindAPI(api) else ():
            listed = (c_int * (len(attributes) + 1))(*attributes, _END)
            if handle := c_void_p(gl.eglCreateContext(self._handle, None, None, listed)):
                self._make_current(handle)
                gl.glEnable(_DEBUG_OUTPUT)
                gl.glEnable(_SYNCHRONOUS)  # Or messages come late, from other threads, or never.
                gl.glDebugMessageControl(_DONT_CARE, _DONT_CARE, _DONT_CARE, 0, None, 0)
                gl.glDebugMessageControl(_SHADER_COMPILER, _OTHER, _NOTIFICATION, 0, None, 1)
                gl.glDebugMessageCallback(self._listener, None)
                return Context(gl, handle, profile)
        return None
