"""A SPIR-V module as a flat list of instructions that can be added to and written back."""

import struct
from collections import defaultdict
from collections.abc import Mapping
from math import prod
from typing import NamedTuple

from fossil_spirv import enums, reader
from fossil_spirv.reader import Instruction

_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


def number_of(name: str, table: Mapping[int, str]) -> int:
    return next(number for number, known in table.items() if known == name)


_OPCODES = {name: number for number, name in enums.OPCODES.items()}


def instruction(op: str, type: int, result: int, *operands: int) -> Instruction:
    return Instruction(op, type, result, operands, 0)


def _text(text: str) -> tuple[int, ...]:
    words = len(text) // 4 + 1
    return struct.unpack(f"<{words}I", text.encode().ljust(4 * words, b"\0"))


class Shape(NamedTuple):
    kind: str
    """Float, Int or Bool; for any other type, the name of its opcode."""
    bits: int = 0
    count: int = 1
    signed: bool = False


class Module:
    def __init__(self, spirv: bytes) -> None:
        words = reader.words_of(spirv)
        self._header = list(words[:5])
        self.code = list(reader.instructions(words))
        self.definitions = {each.result: each for each in self.code if each.result}
        self._declarations: list[Instruction] = []
        self._declared = {
            (each.op, each.type, each.operands): each.result
            for each in self.code
            if each.op.startswith(("Type", "Constant")) and each.op != "TypeStruct"
        }
        self.decorations: dict[int, dict[str, tuple[int, ...]]] = defaultdict(dict)
        for each in self.all("Decorate"):
            target, decoration, *parameters = each.operands
            self.decorations[target][reader.name_of(enums.DECORATIONS, decoration)] = tuple(parameters)
        imports = self.all("ExtInstImport")
        self._glsl = next((each.result for each in imports if each.operands == _text("GLSL.std.450")), 0)
        self.branches = {each.operands[0]: each.operands[1:3] for each in self.all("BranchConditional")}
        """The two targets, by the condition."""
        self.loop_exits = {each.operands[0] for each in self.all("LoopMerge")}

    def all(self, op: str) -> list[Instruction]:
        return [each for each in self.code if each.op == op]

    def name(self, of: Instruction) -> str:
        """The opcode, or the name of an instruction of GLSL.std.450."""
        if of.op == "ExtInst" and of.operands[0] == self._glsl:
            return reader.name_of(enums.GLSL_STD_450, of.operands[1])
        return of.op

    def make(self, name: str, type: int, *operands: int) -> Instruction:
        """An instruction with a new id, which is not yet in the code."""
        if name not in _OPCODES:
            name, operands = "ExtInst", (self._import_glsl(), number_of(name, enums.GLSL_STD_450), *operands)
        made = instruction(name, type, self._header[3], *operands)
        self._header[3] += 1
        self.definitions[made.result] = made
        return made

    def _import_glsl(self) -> int:
        if not self._glsl:
            made = self.make("ExtInstImport", 0, *_text("GLSL.std.450"))
            self._declarations.append(made)
            self._glsl = made.result
        return self._glsl

    def declare(self, op: str, type: int, *operands: int) -> int:
        if (op, type, operands) not in self._declared:
            self._declarations.append(made := self.make(op, type, *operands))
            self._declared[op, type, operands] = made.result
        return self._declared[op, type, operands]

    def shape(self, type: int) -> Shape:
        match self.definitions.get(type):
            case Instruction(op="TypeVector", operands=(element, count)):
                return self.shape(element)._replace(count=count)
            case Instruction(op="TypeInt", operands=(bits, signed)):
                return Shape("Int", bits, signed=bool(signed))
            case Instruction(op="TypeFloat", operands=(bits,)):
                return Shape("Float", bits)
            case Instruction(op="TypeBool"):
                return Shape("Bool")
            case other:
                return Shape(other.op if other else "")

    def type(self, shape: Shape) -> int:
        if shape.count > 1:
            return self.declare("TypeVector", 0, self.type(shape._replace(count=1)), shape.count)
        operands = {"Int": (shape.bits, int(shape.signed)), "Float": (shape.bits,), "Bool": ()}[shape.kind]
        return self.declare(f"Type{shape.kind}", 0, *operands)

    def constant(self, shape: Shape, value: float) -> int:
        """Of 32 bits, or a Boolean. A vector has the value in every component."""
        if shape.count > 1:
            parts = [self.constant(shape._replace(count=1), value)] * shape.count
            return self.declare("ConstantComposite", self.type(shape), *parts)
        if shape.kind == "Bool":
            return self.declare(f"Constant{bool(value)}", self.type(shape))
        word = struct.unpack("<I", struct.pack("<f", value))[0] if shape.kind == "Float" else int(value)
        return self.declare("Constant", self.type(shape), word % 2**32)

    def value_of(self, id: int) -> float | None:
        """Of a scalar constant, or of a vector of equal ones."""
        match self.definitions.get(id):
            case Instruction(op="ConstantComposite", operands=parts) if len(set(parts)) == 1:
                return self.value_of(parts[0])
            case Instruction(op="Constant", type=type, operands=words):
                shape = self.shape(type)
                data = struct.pack(f"<{len(words)}I", *words)[: shape.bits // 8]
                if shape.kind == "Float":
                    return float(struct.unpack(_FLOAT_FORMATS[shape.bits], data)[0])
                return int.from_bytes(data, "little", signed=shape.signed)
        return None

    def builtin(self, id: int) -> str:
        number = self.decorations[id].get("BuiltIn")
        return reader.name_of(enums.BUILTINS, number[0]) if number else ""

    def workgroup_size(self) -> int:
        """With the default specialisation; 0 if it is computed or there is no workgroup."""
        for each in self.all("SpecConstantComposite") + self.all("ConstantComposite"):
            if self.builtin(each.result) == "WorkgroupSize":
                parts = [self.definitions[part] for part in each.operands]
                return prod(0 if part.op == "SpecConstantOp" else part.operands[0] for part in parts)
        local_size = number_of("LocalSize", enums.EXECUTION_MODES)
        modes = (each.operands for each in self.all("ExecutionMode"))
        return next((prod(mode[2:]) for mode in modes if mode[1] == local_size), 0)

    def add_float_control(self, mode: str) -> None:
        """For the 32-bit floats of every entry point."""
        entries, number = self.all("EntryPoint"), number_of(mode, enums.EXECUTION_MODES)
        modes = [instruction("ExecutionMode", 0, 0, entry.operands[1], number, 32) for entry in entries]
        after_entries = self.code.index(entries[-1]) + 1
        self.code[after_entries:after_entries] = modes
        capabilities = len(self.all("Capability"))
        self.code[capabilities:capabilities] = [
            instruction("Capability", 0, 0, number_of(mode, enums.CAPABILITIES)),
            instruction("Extension", 0, 0, *_text("SPV_KHR_float_controls")),
        ]

    def encode(self) -> bytes:
        code = list(self.code)
        for added in self._declarations:
            follower = "MemoryModel" if added.op == "ExtInstImport" else "Function"
            code.insert(next(at for at, each in enumerate(code) if each.op == follower), added)
        words = list(self._header)
        for each in code:
            rest = [*filter(None, (each.type, each.result)), *each.operands]
            opcode = int(each.op[1:]) if each.op.startswith("#") else _OPCODES[each.op]
            words += [len(rest) + 1 << 16 | opcode, *rest]
        return struct.pack(f"<{len(words)}I", *words)
