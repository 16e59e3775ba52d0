"""SPIR-V's types. A value of any type is a flat list of scalars."""

from dataclasses import dataclass, field, replace
from itertools import accumulate

from fossil_spirv import enums
from fossil_spirv.errors import InvalidSpirv, Malformed, Unsupported
from fossil_spirv.reader import Decorations, Instruction, Module

PHYSICAL = "PhysicalStorageBuffer"
MAX_DEPTH = 64
MAX_SCALARS = 1 << 16  # in a value or a local variable; buffers may be larger


@dataclass(eq=False, slots=True)
class Type:
    kind: str  # the opcode's name without "Type": Float, Vector, Struct, ...
    size: int = 1  # scalars, pointers and handles in a value
    leaves: int = 1  # likewise, but an empty part counts as one, so that it bounds any walk over the type
    width: int = 0  # bits of the scalar, also of a vector's or matrix's
    is_float: bool = False
    has_other_encoding: bool = False  # a float that is not IEEE 754's
    signed: bool = False
    count: int = 0  # parts of a composite; 0 for a runtime array
    members: "list[Type]" = field(default_factory=list)  # one if all parts are alike, and for a pointer
    starts: list[int] = field(default_factory=list)  # each member's first scalar
    decorations: Decorations = field(default_factory=dict)
    member_decorations: list[Decorations] = field(default_factory=list)
    depth: int = 0
    shape: int = 0  # equal for types that differ only in signedness, decorations or image format
    storage: str = ""  # a pointer's storage class
    bytes: int = 0  # these three describe the packed layout that shared memory gets
    align: int = 1
    offsets: list[int] = field(default_factory=list)
    dim: str = ""  # the rest describe an image
    arrayed: bool = False
    multisampled: bool = False
    is_storage: bool = False

    @property
    def element(self) -> "Type":
        return self.members[0]

    @property
    def is_scalar(self) -> bool:
        return self.kind in ("Int", "Float")

    @property
    def bits(self) -> int:
        """The width of its scalars in the IR."""
        return self.width if self.is_float or self.width in (1, 64) else 32

    def part(self, index: int) -> "tuple[Type, int]":
        """The type of a part, and its first scalar."""
        if self.kind == "Struct":
            return self.members[index], self.starts[index]
        element = self.members[0]
        return element, index * element.size

    def scalars(self) -> "list[Type]":
        """For each scalar, a type that has its width."""
        limit_scalars(self.size)
        if self.kind == "Struct":
            return [scalar for member in self.members if member.size for scalar in member.scalars()]
        if self.kind == "Array":
            return self.element.scalars() * self.count if self.size else []
        return [self] * self.size


def limit_scalars(count: int) -> None:
    if count > MAX_SCALARS:
        raise Unsupported(f"a value of more than {MAX_SCALARS} scalars")


def holds_numbers(type: Type) -> bool:
    return all(scalar.width for scalar in type.scalars())


def repeated(kind: str, element: Type, count: int) -> Type:
    made = Type(kind, element.size * count, count=count, members=[element], depth=element.depth + 1)
    made.leaves = max(1, count) * element.leaves
    made.bytes, made.align = element.bytes * count, element.align
    if kind in ("Vector", "Matrix"):
        fits = element.kind in _SCALARS if kind == "Vector" else element.kind == "Vector" and element.is_float
        if count < 2 or not fits:
            raise Malformed(f"{count} of {element.kind} make no {kind}")
        made.width, made.is_float, made.signed = element.width, element.is_float, element.signed
    return made


def _aligned(offset: int, align: int) -> int:
    return -(-offset // align) * align


def _struct(members: list[Type], decorations: list[Decorations]) -> Type:
    *starts, size = accumulate((member.size for member in members), initial=0)
    made = Type("Struct", size, count=len(members), members=members, starts=starts)
    made.member_decorations, made.leaves = decorations, max(1, sum(member.leaves for member in members))
    for member in members:
        made.offsets.append(_aligned(made.bytes, member.align))
        made.bytes = made.offsets[-1] + member.bytes
        made.align = max(made.align, member.align)
        made.depth = max(made.depth, member.depth + 1)
    made.bytes = _aligned(made.bytes, made.align)
    return made


def number(kind: str, width: int, signed: bool = False) -> Type:
    size = max(1, width // 8)
    return Type(kind, width=width, is_float=kind == "Float", signed=signed, bytes=size, align=size)


def _image(operands: tuple[int, ...], texel: Type) -> Type:
    made = Type("Image", members=[texel], dim=enums.DIMS.get(operands[1], str(operands[1])))
    made.arrayed, made.multisampled, made.is_storage = bool(operands[3]), bool(operands[4]), operands[5] == 2
    if made.arrayed and made.dim in ("3D", "Buffer"):
        raise Malformed(f"a {made.dim} image has no layers")
    return made


def address() -> Type:
    """A physical pointer is a 64-bit number, whatever it points to."""
    return Type("Pointer", width=64, shape=-1, storage=PHYSICAL, bytes=8, align=8)


_SCALARS = ("Bool", "Int", "Float")


class Types(dict[int, Type]):
    """The module's types, by id."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._announced: dict[int, Type] = {}  # by OpTypeForwardPointer, until their declaration
        self._shapes: dict[tuple[object, ...], int] = {}

    def __missing__(self, key: int) -> Type:
        if key in self._announced:
            return self._announced[key]
        raise Malformed(f"id %{key} is no type")

    def finish(self) -> None:
        for key in self._announced:
            raise InvalidSpirv(f"the pointer type %{key} is announced but never declared")

    def declare(self, instruction: Instruction, length: int) -> None:
        """`length` is the value of an array's length."""
        if instruction.op == "TypeForwardPointer":
            if enums.STORAGE_CLASSES[instruction.operands[1]] != PHYSICAL:
                raise Malformed("only a physical pointer may be announced")
            self._announced.setdefault(instruction.operands[0], address())
            return
        made = self._make(instruction, length)
        if made.depth > MAX_DEPTH:
            raise Unsupported(f"types that nest more than {MAX_DEPTH} deep")
        made.decorations = self._module.decorations.get(instruction.result, {})
        key = (made.kind, made.width, made.count, made.storage, made.dim, made.arrayed, made.multisampled)
        if made.storage != PHYSICAL:
            shapes = [member.shape for member in made.members]
            made.shape = self._shapes.setdefault((*key, *shapes), len(self._shapes) + 1)
        self[instruction.result] = made

    def _make(self, instruction: Instruction, length: int) -> Type:
        kind, operands = instruction.op.removeprefix("Type"), instruction.operands
        if kind == "Int":
            return number(kind, operands[0], signed=bool(operands[1]))
        if kind == "Float":
            return replace(number(kind, operands[0]), has_other_encoding=len(operands) > 1)
        if kind == "Bool":
            return Type(kind, width=1, bytes=4, align=4)
        if kind in ("Void", "Function", "Sampler"):
            return Type(kind, size=int(kind == "Sampler"))
        if kind == "Image":
            return _image(operands, self[operands[0]])
        if kind == "SampledImage":
            image = self[operands[0]]
            if image.kind != "Image":
                raise Malformed(f"id %{operands[0]} is no image type")
            return Type(kind, members=[image], dim=image.dim)
        if kind == "Pointer":
            storage = enums.STORAGE_CLASSES[operands[0]]
            if storage == PHYSICAL:
                pointee = self[operands[1]]
                made = self._announced.pop(instruction.result, None) or address()
                made.members = [pointee]
                return made
            return Type(kind, members=[self[operands[1]]], storage=storage)
        if kind in ("Vector", "Matrix"):
            return repeated(kind, self[operands[0]], operands[1])
        if kind in ("Array", "RuntimeArray"):
            return repeated("Array", self[operands[0]], length)
        if kind == "Struct":
            decorations = self._module.member_decorations
            own = [decorations.get((instruction.result, index), {}) for index in range(len(operands))]
            return _struct([self[member] for member in operands], own)
        return Type(kind)
