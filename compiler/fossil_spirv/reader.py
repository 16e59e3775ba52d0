"""The SPIR-V binary format: words to instructions, grouped into a module's sections."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from fossil_spirv import enums
from fossil_spirv.errors import InvalidSpirv, Malformed, Unsupported
from fossil_spirv.operands import SHAPES, parameters_needed

MAGIC = 0x07230203
MAX_BOUND = 0x3FFFFF  # the specification's universal limit
_HEADER_WORDS = 5
_MAX_GROUP = 32  # each target gets a copy

STAGES = {
    "Vertex": "vs",
    "TessellationControl": "tcs",
    "TessellationEvaluation": "tes",
    "Geometry": "gs",
    "Fragment": "fs",
    "GLCompute": "cs",
}
TERMINATORS = frozenset(
    {"Branch", "BranchConditional", "Switch", "Return", "ReturnValue", "Kill", "Unreachable"}
    | {"TerminateInvocation", "IgnoreIntersectionKHR", "TerminateRayKHR", "EmitMeshTasksEXT"}
)
_DEBUG = frozenset(
    {"Nop", "Line", "NoLine", "Source", "SourceContinued", "SourceExtension", "String", "MemberName"}
    | {"ModuleProcessed"}
)
_LAYOUTS = {  # the name, the words for a type and a result, and the fewest words after those
    number: (name, ("type" in kinds) + ("result" in kinds), SHAPES[name].fewest)
    for number, (name, kinds) in enums.INSTRUCTIONS.items()
}

Words = tuple[int, ...]
Decorations = dict[str, Words]


class Instruction(NamedTuple):
    op: str  # without the "Op"; an opcode that we do not know is "#" and its number
    type: int  # 0 if it has none
    result: int  # 0 if it has none
    operands: Words  # the words after the type and the result
    word: int  # where it starts in the module

    def __str__(self) -> str:
        return f"Op{self.op} at word {self.word}" + (f" (id %{self.result})" if self.result else "")


@contextmanager
def located(instruction: Instruction) -> Iterator[None]:
    """Say where a malformed instruction is."""
    try:
        yield
    except Malformed as error:
        raise InvalidSpirv(f"{instruction}: {error}") from None


class EntryPoint(NamedTuple):
    name: str
    model: str  # Vertex, Fragment, GLCompute, ...
    function: int
    interface: Words

    @property
    def stage(self) -> str:
        return STAGES.get(self.model, self.model)


@dataclass(slots=True)
class Block:
    label: int
    terminator: Instruction
    merge: Instruction | None  # its SelectionMerge or LoopMerge
    phis: list[Instruction]
    body: list[Instruction]  # all the others
    _sources: dict[int, dict[int, int]] = field(default_factory=dict, compare=False)

    def source_of(self, phi: Instruction, label: int) -> int:
        """The id that one of its phis takes on the edge from a block, or 0."""
        if phi.result not in self._sources:
            self._sources[phi.result] = dict(zip(phi.operands[1::2], phi.operands[::2], strict=False))
        return self._sources[phi.result].get(label, 0)


@dataclass
class Definition:
    """A function of the module."""

    header: Instruction
    parameters: list[Instruction] = field(default_factory=list)
    blocks: dict[int, Block] = field(default_factory=dict)  # by label; the entry block is first


@dataclass
class Module:
    """Debug and NonSemantic instructions are left out, and decoration groups are applied."""

    version: tuple[int, int]
    bound: int
    capabilities: list[str] = field(default_factory=list)
    extensions: list[str] = field(default_factory=list)
    imports: dict[int, str] = field(default_factory=dict)
    entry_points: list[EntryPoint] = field(default_factory=list)
    modes: dict[int, list[tuple[str, Words]]] = field(default_factory=dict)  # by entry function
    names: dict[int, str] = field(default_factory=dict)
    decorations: dict[int, Decorations] = field(default_factory=dict)
    member_decorations: dict[tuple[int, int], Decorations] = field(default_factory=dict)
    declarations: list[Instruction] = field(default_factory=list)  # types, constants, global variables
    functions: dict[int, Definition] = field(default_factory=dict)

    def entry_point(self, name: str, stage: str) -> EntryPoint:
        for entry in self.entry_points:
            if (entry.name, entry.stage) == (name, stage):
                return entry
        found = ", ".join(f"{entry.stage} {entry.name!r}" for entry in self.entry_points) or "none"
        raise InvalidSpirv(f"no {stage} entry point is named {name!r}; the module has {found}")


def name_of(table: dict[int, str], number: int) -> str:
    return table.get(number) or f"#{number}"


def string(operands: Sequence[int]) -> tuple[str, int]:
    """The literal string that the operands start with, and the number of words that it takes."""
    text = struct.pack(f"<{len(operands)}I", *operands).partition(b"\0")[0]
    return text.decode(errors="replace"), len(text) // 4 + 1


def words_of(spirv: bytes) -> Words:
    """The words of a module of either byte order, with its header checked."""
    order = {MAGIC.to_bytes(4, "little"): "<", MAGIC.to_bytes(4, "big"): ">"}.get(bytes(spirv[:4]))
    if order is None:
        raise InvalidSpirv(f"word 0 is not SPIR-V's magic number {MAGIC:#010x}")
    if len(spirv) % 4 or len(spirv) < 4 * _HEADER_WORDS:
        raise InvalidSpirv(f"the module is cut off at word {len(spirv) // 4}")
    words = struct.unpack(f"{order}{len(spirv) // 4}I", spirv)
    if not 0 < words[3] <= MAX_BOUND:
        raise InvalidSpirv(f"word 3: the id bound {words[3]} is not between 1 and {MAX_BOUND}")
    return words


def instructions(words: Words) -> Iterator[Instruction]:
    at, end, bound = _HEADER_WORDS, len(words), words[3]
    defined: set[int] = set()
    new = tuple.__new__  # a third of the cost of calling the class
    while at < end:
        head = words[at]
        after = at + (head >> 16)
        op, ids, fewest = _LAYOUTS.get(head & 0xFFFF) or (f"#{head & 0xFFFF}", 0, 0)
        if after > end:
            raise InvalidSpirv(f"Op{op} at word {at} is cut off by the end of the module")
        if after <= at + ids + fewest:
            raise InvalidSpirv(f"Op{op} at word {at} has too few operands for a length of {after - at} words")
        result = 0
        if ids:
            result = words[at + ids]
            if not 0 < result < bound:
                raise InvalidSpirv(f"Op{op} at word {at} defines id %{result}, outside the bound {bound}")
            if result in defined:
                raise InvalidSpirv(f"Op{op} at word {at} defines id %{result} a second time")
            defined.add(result)
        operands = words[at + ids + 1 : after]
        yield new(Instruction, (op, words[at + 1] if ids == 2 else 0, result, operands, at))
        at = after


def entry_points(spirv: bytes) -> list[EntryPoint]:
    """Read no further than the entry points."""
    found = []
    for instruction in instructions(words_of(spirv)):
        if instruction.op == "EntryPoint":
            found.append(_entry_point(instruction))
        elif instruction.op not in ("Capability", "Extension", "ExtInstImport", "MemoryModel", "Nop"):
            break
    return found


def read(spirv: bytes) -> Module:
    words = words_of(spirv)
    module = Module((words[1] >> 16, words[1] >> 8 & 0xFF), words[3])
    if module.version[0] != 1:
        raise InvalidSpirv(f"word 1: {words[1]:#x} is no version of SPIR-V")
    if module.version[1] > 6:
        raise Unsupported(f"SPIR-V 1.{module.version[1]}")
    stream = instructions(words)
    for instruction in stream:
        if instruction.op == "Function":
            module.functions[instruction.result] = _read_function(module, instruction, stream)
        elif instruction.op not in _DEBUG:
            _declare(module, instruction)
    for entry in module.entry_points:
        if entry.function not in module.functions:
            raise InvalidSpirv(
                f"the module ends at word {len(words)} without the entry function %{entry.function}"
            )
    return module


def _entry_point(instruction: Instruction) -> EntryPoint:
    operands = instruction.operands
    name, length = string(operands[2:])
    return EntryPoint(name, name_of(enums.EXECUTION_MODELS, operands[0]), operands[1], operands[2 + length :])


def _enumerant(instruction: Instruction, at: int, kind: str, names: dict[int, str]) -> tuple[str, Words]:
    """The name of the operand at a position, and its parameters."""
    number, parameters = instruction.operands[at], instruction.operands[at + 1 :]
    if len(parameters) < parameters_needed(kind, number):
        raise InvalidSpirv(f"{instruction} has too few operands")
    return name_of(names, number), parameters


def _declare(module: Module, instruction: Instruction) -> None:
    op, operands = instruction.op, instruction.operands
    if op in ("Decorate", "DecorateId", "DecorateString"):
        name, parameters = _enumerant(instruction, 1, "Decoration", enums.DECORATIONS)
        module.decorations.setdefault(operands[0], {})[name] = parameters
    elif op in ("MemberDecorate", "MemberDecorateString"):
        name, parameters = _enumerant(instruction, 2, "Decoration", enums.DECORATIONS)
        module.member_decorations.setdefault((operands[0], operands[1]), {})[name] = parameters
    elif op == "Name":
        module.names[operands[0]] = string(operands[1:])[0]
    elif op == "Capability":
        module.capabilities.append(name_of(enums.CAPABILITIES, operands[0]))
    elif op == "Extension":
        module.extensions.append(string(operands)[0])
    elif op == "ExtInstImport":
        module.imports[instruction.result] = string(operands)[0]
    elif op == "EntryPoint":
        module.entry_points.append(_entry_point(instruction))
    elif op in ("ExecutionMode", "ExecutionModeId"):
        mode = _enumerant(instruction, 1, "ExecutionMode", enums.EXECUTION_MODES)
        module.modes.setdefault(operands[0], []).append(mode)
    elif op == "GroupDecorate":
        for target in operands[1:]:
            module.decorations.setdefault(target, {}).update(_group(module, instruction))
    elif op == "GroupMemberDecorate":
        for key in zip(operands[1::2], operands[2::2], strict=False):
            module.member_decorations.setdefault(key, {}).update(_group(module, instruction))
    elif op not in ("MemoryModel", "DecorationGroup") and not _is_non_semantic(module, instruction):
        module.declarations.append(instruction)


def _group(module: Module, instruction: Instruction) -> Decorations:
    group = module.decorations.get(instruction.operands[0], {})
    if len(group) > _MAX_GROUP:
        raise Unsupported(f"a group of more than {_MAX_GROUP} decorations")
    return group


def _is_non_semantic(module: Module, instruction: Instruction) -> bool:
    if not instruction.op.startswith("ExtInst"):
        return False
    imported = module.imports.get(instruction.operands[0], "")
    return imported.startswith(("NonSemantic.", "DebugInfo", "OpenCL.DebugInfo"))


def _read_function(module: Module, header: Instruction, stream: Iterator[Instruction]) -> Definition:
    function = Definition(header)
    for instruction in stream:
        if instruction.op == "Label":
            function.blocks[instruction.result] = _read_block(module, instruction, stream)
        elif instruction.op == "FunctionEnd":
            return function
        elif instruction.op == "FunctionParameter" and not function.blocks:
            function.parameters.append(instruction)
        elif instruction.op not in _DEBUG and not _is_non_semantic(module, instruction):
            raise InvalidSpirv(f"{instruction} is outside any block")
    raise InvalidSpirv(f"{header} is cut off before its OpFunctionEnd")


_NOT_PLAIN = TERMINATORS | _DEBUG | {"Phi", "SelectionMerge", "LoopMerge", "Label", "Function", "FunctionEnd"}
_NOT_PLAIN |= {"ExtInst", "ExtInstWithForwardRefsKHR"}


def _read_block(module: Module, label: Instruction, stream: Iterator[Instruction]) -> Block:
    phis: list[Instruction] = []
    body: list[Instruction] = []
    merge = None
    for instruction in stream:
        op = instruction.op
        if op not in _NOT_PLAIN:
            body.append(instruction)
        elif op in TERMINATORS:
            return Block(label.result, instruction, merge, phis, body)
        elif op == "Phi":
            phis.append(instruction)
        elif op in ("SelectionMerge", "LoopMerge"):
            merge = instruction
        elif op in ("Label", "Function", "FunctionEnd"):
            raise InvalidSpirv(f"block %{label.result} has no terminator before {instruction}")
        elif op not in _DEBUG and not _is_non_semantic(module, instruction):
            body.append(instruction)
    raise InvalidSpirv(f"the block of {label} is cut off by the end of the module")
