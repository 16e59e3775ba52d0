"""The ways in which a shader is refused."""


class CompileError(Exception):
    """A shader was refused; the message says why. Any other exception is a fault of the compiler."""


class InvalidSpirv(CompileError):
    """The module breaks a rule of the specification. The message names the word or id."""


class Malformed(InvalidSpirv):
    """One instruction breaks a rule. Whoever holds the instruction puts its place before the message."""


class Unsupported(CompileError):
    """The module uses a feature that this compiler lacks, or is past a stated limit. The message names it."""
