"""One specialised entry point of a module: its types, constants, variables and what it can write."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fossil_check.interpreter.datatypes import ImageType, Type
from fossil_check.interpreter.float_controls import FloatControls
from fossil_check.interpreter.floats import HALF, Arithmetic
from fossil_check.interpreter.operations import ID_OPERANDS, OPERATIONS, bound_to
from fossil_check.interpreter.site import Site
from fossil_check.interpreter.values import (
    F32,
    F64,
    U32,
    WORD,
    Scalar,
    Value,
    exact,
    integer,
    joined,
    undefined,
    whole_numbers,
)
from fossil_check.workload import Dimension, Numeric
from fossil_spirv import enums, reader
from fossil_spirv.errors import Unsupported
from fossil_spirv.pipeline import Shader
from fossil_spirv.reader import Block, Decorations, Definition, Instruction

MAX_SCALARS = 1 << 22
PHYSICAL = "PhysicalStorageBuffer"
_DIMENSIONS: dict[str, Dimension] = {
    "1D": "1d",
    "2D": "2d",
    "3D": "3d",
    "Cube": "cube",
    "Rect": "2d",
    "Buffer": "buffer",
    "SubpassData": "2d",
}
_UNIFORM_OR_IMAGE_MEMORY = 0x40 | 0x800
_SHARED_STORAGE = ("Uniform", "StorageBuffer", "Image", "Workgroup", PHYSICAL)


@dataclass(eq=False)
class Variable:
    id: int
    type: Type  # of what it holds
    storage: str
    decorations: Decorations
    initializer: int | None
    depth: int = 0  # of the call that it is local to

    @property
    def binding(self) -> tuple[int, int]:
        return self.decorations.get("DescriptorSet", (0,))[0], self.decorations.get("Binding", (0,))[0]

    @cached_property
    def changes_in_place(self) -> bool:
        """Otherwise a store replaces its whole value, which others may therefore share."""
        return self.type.kind in ("array", "struct")

    @cached_property
    def read_only(self) -> bool:
        """Of a buffer. Another variable in its binding may still write it."""
        block = self.resource
        is_uniform = self.storage == "Uniform" and "BufferBlock" not in block.decorations
        by_members = bool(block.members) and all("NonWritable" in member for member in block.members)
        return is_uniform or by_members or "NonWritable" in self.decorations

    @cached_property
    def resource(self) -> Type:
        """The type of one descriptor, if this is a descriptor or an array of them."""
        resource = self.type
        while resource.kind == "array":
            resource = resource.element
        return resource


class Slot(NamedTuple):
    """Where one scalar of an input or output is."""

    builtin: str
    location: int
    component: int  # of a built-in, the scalar's position in it
    scalar: Scalar
    decorations: Decorations

    def words(self) -> list["Slot"]:
        """A double takes two components. Anything else is its own only word."""
        if self.scalar != F64:
            return [self]
        return [self._replace(component=self.component + word, scalar=WORD) for word in (0, 1)]


def slots(variable: Variable) -> list[Slot]:
    """A slot for each row of an input or output."""
    found: list[Slot] = []

    def place(type_: Type, decorations: Decorations, location: int) -> int:
        if "BuiltIn" in decorations:
            name = reader.name_of(enums.BUILTINS, decorations["BuiltIn"][0])
            found.extend(Slot(name, 0, row, next(iter(type_.rows)), decorations) for row in range(type_.size))
        elif type_.kind == "struct":
            for member, own in zip(type_.parts, type_.members, strict=True):
                location = place(member, decorations | own, own.get("Location", (location,))[0])
        elif decorations.get("PerVertexKHR") == () and type_.kind == "array":
            ends = [
                place(type_.element, decorations | {"PerVertexKHR": (n,)}, location)
                for n in range(type_.length)
            ]
            location = ends[0]
        elif type_.kind in ("array", "matrix"):
            for _ in range(type_.length):
                location = place(type_.element, decorations, location)
        else:
            first, step = 4 * location + decorations.get("Component", (0,))[0], 1 + (type_.scalar == F64)
            scalar = U32 if type_.scalar.wide else type_.scalar
            places = range(first, first + step * type_.size, step)
            found.extend(Slot("", *divmod(each, 4), scalar, decorations) for each in places)
            location = places[-1] // 4 + 1
        return location

    place(variable.type, variable.decorations, variable.decorations.get("Location", (0,))[0])
    return found


def _literal(words: tuple[int, ...]) -> int:
    return sum(word << 32 * n for n, word in enumerate(words))


def _address_type(id_: int) -> Type:
    return Type("pointer", 2, Scalar("int", 64, pointer=id_), storage=PHYSICAL)


def successors(block: Block) -> tuple[int, ...]:
    op, operands = block.terminator.op, block.terminator.operands
    if op == "Switch":
        return (operands[1], *operands[3::2])
    return operands[:1] if op == "Branch" else operands[1:3] if op == "BranchConditional" else ()


def structured_order(function: Definition) -> list[Block]:
    """Reverse postorder in which a construct comes before its continue target and its merge block."""

    def children(block: Block) -> Iterator[int]:
        merge = block.merge
        closing = () if merge is None else merge.operands[: 2 if merge.op == "LoopMerge" else 1]
        return iter((*closing, *reversed(successors(block))))

    entry = next(iter(function.blocks.values()))
    seen, stack, order = {entry.label}, [(entry, children(entry))], []
    while stack:
        label = next((label for label in stack[-1][1] if label not in seen), None)
        if label is None:
            order.append(stack.pop()[0])
        else:
            seen.add(label)
            stack.append((function.blocks[label], children(function.blocks[label])))
    return order[::-1]


class Program:
    def __init__(self, shader: Shader, subgroup_size: int) -> None:
        self.shader, self.subgroup_size = shader, subgroup_size
        self.module = reader.read(shader.spirv)
        self.entry = self.module.entry_point(shader.entry, shader.stage)
        self.modes = self.module.modes.get(self.entry.function, [])
        self.types: dict[int, Type] = {}
        self.type_of: dict[int, Type] = {}
        self.constants: dict[int, Value] = {}  # each with one lane
        self.variables: dict[int, Variable] = {}  # the global ones that the entry point mentions
        self.orders: dict[int, list[Block]] = {}  # of the functions that it can call
        self.stored: set[tuple[int, int | None]] = set()  # variables, with the member if it is known
        self.writes: set[str] = set()  # the storage classes shared between invocations that it can write
        self.measured: set[int] = set()  # the buffers whose length it asks for
        self.asks_buffer_sizes = False  # of any, texel buffers included
        self.float_comparisons: set[int] = set()  # their results
        self.compared: set[int] = set()  # integers that it compares with
        self.addressed: dict[int, None] = {}  # the types of the pointers that it makes from integers
        self.addresses_in_pairs = False  # it makes some of them from two 32-bit integers
        self.controls = FloatControls(self.modes)
        with np.errstate(all="ignore"):
            for instruction in self.module.declarations:
                self._declare(instruction)
        for name, operands in self.modes:
            if name == "FPFastMathDefault":
                self.controls.set_default(self.types[operands[0]].scalar.bits, self.number(operands[1]))
        self._scan()

    def decorated(self, id_: int, decoration: str) -> bool:
        return decoration in self.module.decorations.get(id_, ())

    def number(self, constant: int) -> int:
        value = self.constants[constant]
        return int(whole_numbers(value, self.type_of[constant].scalar).centre[0, 0])

    @cached_property
    def workgroup_size(self) -> tuple[int, int, int]:
        sides = [1, 1, 1]
        for name, operands in self.modes:
            if name in ("LocalSize", "LocalSizeId"):
                sides = [side if name == "LocalSize" else self.number(side) for side in operands]
        for id_, constant in self.constants.items():
            if self.decorated(id_, "BuiltIn"):
                sides = [int(side) for side in constant.centre[:, 0]]
        return sides[0], sides[1], sides[2]

    @cached_property
    def uses_subgroups(self) -> bool:
        """Whether the results can depend on the subgroup size."""
        return any(name.startswith(("GroupNonUniform", "Subgroup")) for name in self.module.capabilities)

    @cached_property
    def orders_buffers(self) -> bool:
        """Whether any barrier covers buffers or images. GLSL's `barrier()` covers only shared memory."""
        return any(
            self.number(each.operands[-1]) & _UNIFORM_OR_IMAGE_MEMORY
            for order in self.orders.values()
            for block in order
            for each in block.body
            if each.op in ("ControlBarrier", "MemoryBarrier")
        )

    def reads(self, builtin: str) -> bool:
        return any(slot.builtin == builtin for slot in self.inputs())

    def inputs(self) -> list[Slot]:
        return [slot for places in self.interface("Input").values() for slot in places]

    def interface(self, storage: str) -> dict[Variable, list[Slot]]:
        return self._interfaces[storage]

    @cached_property
    def _interfaces(self) -> dict[str, dict[Variable, list[Slot]]]:
        return {
            storage: {each: slots(each) for each in self.variables.values() if each.storage == storage}
            for storage in ("Input", "Output")
        }

    def written_outputs(self) -> list[Slot]:
        """The outputs that some instruction or initialiser stores to, whether or not it runs."""
        written = []
        for variable, places in self.interface("Output").items():
            if variable.initializer or (variable.id, None) in self.stored:
                written += places
            elif variable.type.kind == "struct":
                starts = variable.type.starts
                for member in range(len(variable.type.parts)):
                    if (variable.id, member) in self.stored:
                        written += places[starts[member] : starts[member + 1]]
        return [word for slot in written for word in slot.words()]

    def arithmetic(self, bits: int) -> Arithmetic:
        return self.controls.default(bits)

    def site(self, op: str, result: int, type_: Type, operands: tuple[int, ...]) -> Site:
        count = ID_OPERANDS.get(op, len(operands))
        sources = tuple(self.type_of[operand] for operand in operands[:count])
        decorations = self.module.decorations.get(result, {})
        scalar = next((each.scalar for each in (type_, *sources) if each.scalar.kind == "float"), F32)
        if "RelaxedPrecision" in decorations and scalar == F32:
            math = Arithmetic(HALF)
        else:
            others = [each.scalar.bits for each in sources if each.scalar.kind == "float"]
            math = self.controls.of_instruction(op, scalar.bits, others, decorations)
        rounding = self.arithmetic(16).rounding if op == "PackHalf2x16" else None
        if "FPRoundingMode" in decorations:
            rounding = enums.ROUNDING_MODES[decorations["FPRoundingMode"][0]]
        return Site(type_, sources, operands[count:], math, rounding)

    def _declare(self, instruction: Instruction) -> None:
        op, result, operands = instruction.op, instruction.result, instruction.operands
        if op == "TypeForwardPointer":
            self.types[operands[0]] = _address_type(operands[0])
            return
        if op.startswith("Type"):
            self.types[result] = self._type(instruction)
            return
        if not instruction.type:
            return
        type_ = self.type_of[result] = self.types[instruction.type]
        if op == "Variable":
            initializer = operands[1] if len(operands) > 1 else None
            decorations = self.module.decorations.get(result, {})
            self.variables[result] = Variable(result, type_.element, type_.storage, decorations, initializer)
        elif type_.kind != "pointer" or type_.storage == PHYSICAL:
            self.constants[result] = self._constant(instruction, type_)

    def _constant(self, instruction: Instruction, type_: Type) -> Value:
        op, operands = instruction.op.removeprefix("Spec"), instruction.operands
        spec_id = self.module.decorations.get(instruction.result, {}).get("SpecId")
        given = self.shader.specialization.get(spec_id[0]) if spec_id else None
        if op in ("ConstantTrue", "ConstantFalse"):
            return exact(np.array([[op == "ConstantTrue" if given is None else any(given)]]))
        if op == "Constant":
            bits = type_.scalar.bits
            number = _literal(operands) if given is None else int.from_bytes(given, "little")
            value = integer(np.array([[number]], object), bits)
            return self.arithmetic(bits).decoded(value) if type_.scalar.kind == "float" else value
        if op.startswith("ConstantComposite") and operands:
            parts = [self.constants[part] for part in operands]
            return joined(parts * (type_.length if op.endswith("ReplicateEXT") else 1))
        if op == "ConstantOp":
            name = reader.name_of(enums.OPCODES, operands[0])
            site = self.site(name, instruction.result, type_, operands[1:])
            function = bound_to(site, name, OPERATIONS[name])
            return function(*(self.constants[id_] for id_ in operands[1 : 1 + len(site.sources)]))
        return exact(np.zeros((type_.size, 1))) if op == "ConstantNull" else undefined(type_.size, 1)

    def _type(self, instruction: Instruction) -> Type:
        name, result, operands = instruction.op[4:], instruction.result, instruction.operands
        decorations = self.module.decorations.get(result, {})
        if name == "Bool":
            return Type("scalar", 1, Scalar("bool", 1))
        if name in ("Int", "Float"):
            if name == "Float" and len(operands) > 1:
                raise Unsupported("bfloat16 and 8-bit floats")
            scalar = Scalar(name.lower(), operands[0], name == "Int" and bool(operands[1]))
            return Type("scalar", 1 + scalar.wide, scalar)
        if name in ("Vector", "Matrix"):
            part = self.types[operands[0]]
            return Type(name.lower(), part.size * operands[1], part.scalar, (part,), operands[1])
        if name in ("Array", "RuntimeArray"):
            part, length = self.types[operands[0]], self.number(operands[1]) if name == "Array" else 0
            if part.size * length > MAX_SCALARS:
                raise Unsupported(f"an array of more than {MAX_SCALARS} scalars")
            return Type("array", part.size * length, parts=(part,), length=length, decorations=decorations)
        if name == "Struct":
            parts = tuple(self.types[member] for member in operands)
            members = tuple(self.module.member_decorations.get((result, n), {}) for n in range(len(parts)))
            size = sum(part.size for part in parts)
            return Type("struct", size, parts=parts, decorations=decorations, members=members)
        if name == "Pointer":
            storage = reader.name_of(enums.STORAGE_CLASSES, operands[0])
            if storage != PHYSICAL:
                return Type(
                    "pointer", parts=(self.types[operands[1]],), decorations=decorations, storage=storage
                )
            address = self.types.get(result) or _address_type(result)  # a structure may already hold it
            address.parts, address.decorations = (self.types[operands[1]],), decorations
            return address
        if name == "Image":
            return Type("image", 1, image=self._image(operands))
        if name == "SampledImage":
            return Type("sampled image", 2, image=self.types[operands[0]].image)
        return Type("sampler", 1) if name == "Sampler" else Type("other")

    def _image(self, operands: tuple[int, ...]) -> ImageType:
        scalar, dim = self.types[operands[0]].scalar, enums.DIMS[operands[1]]
        if scalar.bits == 64:
            raise Unsupported("64-bit images")
        numeric: Numeric = "float" if scalar.kind == "float" else "int" if scalar.signed else "uint"
        storage = operands[5] == 2 and dim != "SubpassData"
        format_ = enums.IMAGE_FORMATS[operands[6]] if storage else "Unknown"
        channels = 4 if format_.startswith(("Rgb", "Unknown")) else 2 if format_.startswith("Rg") else 1
        channels = 3 if format_ == "R11fG11fB10f" else channels
        dimension, arrayed = _DIMENSIONS[dim], bool(operands[3]) or dim == "SubpassData"
        return ImageType(
            dimension, arrayed, bool(operands[4]), storage, dim == "SubpassData", numeric, channels
        )

    def _scan(self) -> None:
        origins: dict[int, tuple[int, int | None]] = {id_: (id_, None) for id_ in self.variables}
        mentioned: set[int] = set()
        waiting = [self.entry.function]
        while waiting:
            function = self.module.functions[waiting.pop()]
            if function.header.result in self.orders:
                continue
            self._note_types(function)
            order = self.orders[function.header.result] = structured_order(function)
            for block in order:
                for instruction in (*block.phis, *block.body, block.terminator):
                    if instruction.op == "FunctionCall":
                        waiting.append(instruction.operands[0])
                    mentioned.update(instruction.operands)
                    self._note(instruction, origins)
        self.variables = {
            id_: variable
            for id_, variable in self.variables.items()
            if id_ in mentioned or (variable.initializer and id_ in self.entry.interface)
        }

    def _note_types(self, function: Definition) -> None:
        """Also joins the two words of each case of a 64-bit switch, which only the selector's type shows."""
        blocks = function.blocks.values()
        for instructions in (function.parameters, *(block.phis + block.body for block in blocks)):
            self.type_of.update((each.result, self.types[each.type]) for each in instructions if each.type)
        for block in blocks:
            words = block.terminator.operands
            if block.terminator.op == "Switch" and self.type_of[words[0]].scalar.wide:
                cases = [(_literal(words[at : at + 2]), words[at + 2]) for at in range(2, len(words), 3)]
                block.terminator = block.terminator._replace(operands=sum(cases, words[:2]))

    def _note(self, instruction: Instruction, origins: dict[int, tuple[int, int | None]]) -> None:
        op, operands = instruction.op, instruction.operands
        if op in ("AccessChain", "InBoundsAccessChain", "CopyObject") and operands[0] in origins:
            variable, member = origins[operands[0]]
            if member is None and len(operands) > 1 and self.variables[variable].type.kind == "struct":
                member = self.number(operands[1])
            origins[instruction.result] = variable, member
        elif op in ("Store", "CopyMemory") or (op.startswith("Atomic") and op != "AtomicLoad"):
            if operands[0] in origins:
                self.stored.add(origins[operands[0]])
            if (storage := self.type_of[operands[0]].storage) in _SHARED_STORAGE:
                self.writes.add(storage)
        elif op == "ImageWrite":
            self.writes.add("Image")
        elif op == "FunctionCall" or (
            op == "ExtInst" and enums.GLSL_STD_450.get(operands[1]) in ("Modf", "Frexp")
        ):
            self.stored.update(origins[id_] for id_ in operands[1 + (op == "ExtInst") :] if id_ in origins)
        elif op == "ArrayLength":
            self.asks_buffer_sizes = True
            self.measured.update(origins.get(operands[0], ())[:1])
        elif op == "ImageQuerySize" and (image := self.type_of[operands[0]].image):
            self.asks_buffer_sizes |= image.dimension == "buffer"
        elif op in ("ConvertUToPtr", "Bitcast") and self.types[instruction.type].storage == PHYSICAL:
            self.addressed[instruction.type] = None
            self.addresses_in_pairs |= self.type_of[operands[0]].kind == "vector"
        elif op.startswith(("FOrd", "FUnord")):
            self.float_comparisons.add(instruction.result)
        elif op == "Switch":
            self.compared.update(operands[2::2])
        elif op in ("IEqual", "INotEqual", "BitwiseAnd") or (op[0] in "SU" and "Than" in op):
            self.compared.update(self.number(id_) for id_ in operands if id_ in self.constants)
