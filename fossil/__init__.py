"""Compile a shader corpus under two compilers and report what changed.

`run`, `load` and `compare` are the public API; every module of the package is private.
"""

from typing import TYPE_CHECKING

from fossil.version import __version__

if TYPE_CHECKING:
    from fossil.api import compare, load, run

__all__ = ["__version__", "compare", "load", "run"]


def __getattr__(name: str) -> object:
    # The API needs pandas, which workers and `--help` must not pay for.
    if name in __all__:
        from fossil import api

        return getattr(api, name)
    raise AttributeError(f"module 'fossil' has no attribute {name!r}")
