"""The ways a compilation can be refused."""


class CompileError(Exception):
    """A shader was not compiled; the message says why."""


class InvalidSpirv(CompileError):
    """The module is malformed or past a stated limit. The message names the word or id."""


class Unsupported(CompileError):
    """The module is valid but uses a feature that this compiler lacks. The message names it."""


class InternalError(CompileError):
    """A validator found a fault of the compiler itself."""
