"""What a SPIR-V module asks of a device."""

from typing import NamedTuple

from fossil_compiler.errors import CompileError
from fossil_compiler.spirv import reader
from fossil_datasets.errors import CorpusError


class Requirements(NamedTuple):
    version: tuple[int, int]
    capabilities: tuple[int, ...]
    extensions: tuple[str, ...]


def requirements(spirv: bytes) -> Requirements:
    """Read from the start of the module alone."""
    capabilities: list[int] = []
    extensions = []
    try:
        words = reader.words_of(spirv)
        for instruction in reader.instructions(words):
            if instruction.op == "Capability":
                capabilities += instruction.operands[:1]
            elif instruction.op == "Extension":
                extensions.append(reader.string(instruction.operands)[0])
            elif instruction.op != "Nop":
                break
    except CompileError as error:
        raise CorpusError(f"invalid SPIR-V: {error}") from None
    return Requirements((words[1] >> 16, words[1] >> 8 & 0xFF), tuple(capabilities), tuple(extensions))
