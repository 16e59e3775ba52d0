"""The numbers of the SPIR-V specification and their names, from Khronos's grammar.

tools/spirv_grammar.py writes grammar.json, and says what its operand kinds mean.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """An instruction or an enumerant."""

    name: str
    operands: list[str]


def _by_number(table: dict[str, list[Any]]) -> dict[int, Entry]:
    return {row[0]: Entry(name, row[1:]) for name, row in table.items()}


def _names(entries: dict[int, Entry]) -> dict[int, str]:
    return {number: entry.name for number, entry in entries.items()}


_GRAMMAR = json.loads(Path(__file__).with_name("grammar.json").read_bytes())

INSTRUCTIONS = _by_number(_GRAMMAR["instructions"])
GLSL_INSTRUCTIONS = _by_number(_GRAMMAR["GLSL.std.450"])
ENUMERATIONS = {kind: _by_number(table) for kind, table in _GRAMMAR["enumerations"].items()}
MASKS = {kind: _by_number(table) for kind, table in _GRAMMAR["masks"].items()}

OPCODES = _names(INSTRUCTIONS)
GLSL_STD_450 = _names(GLSL_INSTRUCTIONS)
CAPABILITIES = _names(ENUMERATIONS["Capability"])
EXECUTION_MODELS = _names(ENUMERATIONS["ExecutionModel"])
EXECUTION_MODES = _names(ENUMERATIONS["ExecutionMode"])
STORAGE_CLASSES = _names(ENUMERATIONS["StorageClass"])
DECORATIONS = _names(ENUMERATIONS["Decoration"])
BUILTINS = _names(ENUMERATIONS["BuiltIn"])
DIMS = _names(ENUMERATIONS["Dim"])
IMAGE_FORMATS = _names(ENUMERATIONS["ImageFormat"])
ROUNDING_MODES = _names(ENUMERATIONS["FPRoundingMode"])
GROUP_OPERATIONS = _names(ENUMERATIONS["GroupOperation"])
IMAGE_OPERANDS = {bit.bit_length() - 1: entry.name for bit, entry in MASKS["ImageOperands"].items() if bit}
"""By the position of the bit."""
