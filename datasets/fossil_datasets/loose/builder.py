"""Writes a SPIR-V module with one straight-line entry point."""

import struct

from fossil_datasets.loose.reflection import STAGES
from fossil_spirv import enums, reader
from fossil_spirv.reader import Decorations


def _by_name(table: dict[int, str]) -> dict[str, int]:
    return {name: number for number, name in table.items()}


BUILTINS = _by_name(enums.BUILTINS)
STORAGE_CLASSES = _by_name(enums.STORAGE_CLASSES)
_OPCODES = _by_name(enums.OPCODES)
_CAPABILITIES = _by_name(enums.CAPABILITIES)
_DECORATIONS = _by_name(enums.DECORATIONS)
_MODELS = {STAGES[name]: number for number, name in enums.EXECUTION_MODELS.items() if name in STAGES}
_MODES = _by_name(enums.EXECUTION_MODES)
_GLSL_INSTRUCTIONS = _by_name(enums.GLSL_STD_450)
_LOGICAL, _GLSL450 = 0, 1


def _instruction(op: str, *operands: int) -> list[int]:
    return [len(operands) + 1 << 16 | _OPCODES[op], *operands]


def _string(text: str) -> tuple[int, ...]:
    data = text.encode()
    data += bytes(4 - len(data) % 4)
    return struct.unpack(f"<{len(data) // 4}I", data)


class Builder:
    def __init__(self, stage: str, entry_point: str) -> None:
        self.version = 0x10000
        self.capabilities = {"Shader"}
        self.extensions: set[str] = set()
        self.modes: dict[str, tuple[int, ...]] = {}
        self._stage, self._entry_point = stage, entry_point
        self._bound = 1
        self._glsl = 0
        self._declared: dict[tuple[str | int, ...], int] = {}
        self._interface: list[int] = []
        self._annotations: list[int] = []
        self._declarations: list[int] = []
        self._body: list[int] = []
        self._terminator = _instruction("Return")

    def _id(self) -> int:
        self._bound += 1
        return self._bound - 1

    def type(self, kind: str, *operands: int) -> int:
        """Structs are always new, since their decorations tell them apart."""
        key: tuple[str | int, ...] = (kind, *operands)
        if kind == "Struct" or key not in self._declared:
            self._declared[key] = self._id()
            self._declarations += _instruction(f"Type{kind}", self._declared[key], *operands)
        return self._declared[key]

    @property
    def uint(self) -> int:
        return self.type("Int", 32, 0)

    @property
    def float(self) -> int:
        return self.type("Float", 32)

    def constant(self, value: int) -> int:
        key = ("Constant", value)
        if key not in self._declared:
            self._declared[key] = self._id()
            self._declarations += _instruction("Constant", self.uint, self._declared[key], value)
        return self._declared[key]

    def pointer(self, storage: str, type: int) -> int:
        return self.type("Pointer", STORAGE_CLASSES[storage], type)

    def variable(self, storage: str, type: int, decorations: Decorations) -> int:
        pointer, id = self.pointer(storage, type), self._id()
        self._declarations += _instruction("Variable", pointer, id, STORAGE_CLASSES[storage])
        self._interface.append(id)
        self.decorate(id, decorations)
        return id

    def decorate(self, target: int, decorations: Decorations, member: int | None = None) -> None:
        op, place = ("Decorate", [target]) if member is None else ("MemberDecorate", [target, member])
        for name, operands in decorations.items():
            self._annotations += _instruction(op, *place, _DECORATIONS[name], *operands)

    def value(self, op: str, type: int, *operands: int) -> int:
        id = self._id()
        self._body += _instruction(op, type, id, *operands)
        return id

    def extended(self, name: str, type: int, *operands: int) -> int:
        self._glsl = self._glsl or self._id()
        return self.value("ExtInst", type, self._glsl, _GLSL_INSTRUCTIONS[name], *operands)

    def do(self, op: str, *operands: int) -> None:
        self._body += _instruction(op, *operands)

    def end_with(self, op: str, *operands: int) -> None:
        self._terminator = _instruction(op, *operands)

    def finish(self) -> bytes:
        void = self.type("Void")
        signature, function, label = self.type("Function", void), self._id(), self._id()
        words = [reader.MAGIC, self.version, 0, self._bound, 0]
        for capability in sorted(self.capabilities):
            words += _instruction("Capability", _CAPABILITIES[capability])
        for extension in sorted(self.extensions):
            words += _instruction("Extension", *_string(extension))
        if self._glsl:
            words += _instruction("ExtInstImport", self._glsl, *_string("GLSL.std.450"))
        words += _instruction("MemoryModel", _LOGICAL, _GLSL450)
        name = _string(self._entry_point)
        words += _instruction("EntryPoint", _MODELS[self._stage], function, *name, *self._interface)
        for mode, operands in self.modes.items():
            words += _instruction("ExecutionMode", function, _MODES[mode], *operands)
        words += self._annotations + self._declarations
        words += _instruction("Function", void, function, 0, signature) + _instruction("Label", label)
        words += self._body + self._terminator + _instruction("FunctionEnd")
        return struct.pack(f"<{len(words)}I", *words)
