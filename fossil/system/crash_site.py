"""Saying where native code crashed. A bare SIGSEGV does not tell one bug from another."""

import ctypes
import os
import re
import signal
from functools import cache

_FRAMES = 32
_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)
_FRAME = re.compile(rb"([^/]*)\((.*\+0x[0-9a-f]+)\)")
_NOT_THE_COMPILER = re.compile(rb"libc\.|libffi|_ctypes|(lib)?python|ld-linux|libstdc\+\+|libgcc")


@cache
def report_crash_site() -> object:
    """From now on this process prints the library and the place of a fatal signal. It needs glibc."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "backtrace_symbols"):
        return None
    libc.backtrace_symbols.restype = ctypes.POINTER(ctypes.c_char_p)
    addresses = (ctypes.c_void_p * _FRAMES)()

    def on_signal(number: int) -> None:
        libc.signal(number, None)
        count = libc.backtrace(addresses, _FRAMES)
        frames = filter(None, map(_FRAME.search, libc.backtrace_symbols(addresses, count)[:count]))
        if site := next((frame for frame in frames if not _NOT_THE_COMPILER.match(frame[1])), None):
            os.write(2, b"\nCrashed in %s(%s)\n" % site.groups())
        libc["raise"](number)

    handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(on_signal)
    for number in _SIGNALS:
        libc.signal(number, handler)
    return handler  # Cached, and so kept alive.
