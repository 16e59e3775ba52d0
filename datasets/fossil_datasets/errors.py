"""What can go wrong with a corpus."""


class CorpusError(Exception):
    """Input that cannot be used. The message is for the user: it names the file and the cause."""


class UnsupportedShaderError(CorpusError):
    """A valid shader that we cannot make a pipeline for."""
