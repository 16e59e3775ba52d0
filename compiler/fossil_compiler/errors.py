"""The ways a compilation can end without code."""

from fossil_spirv.errors import CompileError, InvalidSpirv, Unsupported

__all__ = ["CompileError", "InternalError", "InvalidSpirv", "Unsupported"]


class InternalError(Exception):
    """A validator found a fault of the compiler itself."""
