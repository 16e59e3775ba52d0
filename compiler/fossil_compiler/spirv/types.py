"""SPIR-V's types. A value of any type is a flat list of scalars."""

from dataclasses import dataclass, field
from itertools import accumulate

from fossil_compiler.errors import InvalidSpirv, Unsupported
from fossil_compiler.spirv import enums
from fossil_compiler.spirv.reader import Decorations, Instruction, Module, name_of

MAX_DEPTH = 64
MAX_SCALARS = 1 << 16  # in a value or a local variable; buffers may be larger


@dataclass(eq=False, slots=True)
class Type:
    kind: str  # the opcode's name without "Type": Float, Vector, Struct, ...
    size: int = 1  # scalars, pointers and handles in a value
    width: int = 0  # bits of the scalar, also of a vector's or matrix's
    is_float: bool = False
    signed: bool = False
    count: int = 0  # parts of a composite; 0 for a runtime array
    members: "list[Type]" = field(default_factory=list)  # one if all parts are alike, and for a pointer
    starts: list[int] = field(default_factory=list)  # each member's first scalar
    decorations: Decorations = field(default_factory=dict)
    member_decorations: list[Decorations] = field(default_factory=list)
    depth: int = 0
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
    def bits(self) -> int:
        """The width of its scalars in the IR."""
        return self.width if self.is_float or self.width == 1 else 32

    def part(self, index: int) -> "tuple[Type, int]":
        """The type of a part, and its first scalar."""
        if self.kind == "Struct":
            return self.members[index], self.starts[index]
        element = self.members[0]
        return element, index * element.size

    def scalars(self) -> "list[Type]":
        """For each scalar, a type that has its width."""
        if self.size > MAX_SCALARS:
            raise OverflowError(f"a value has more than {MAX_SCALARS} scalars")
        if self.kind == "Struct":
            return [scalar for member in self.members if member.size for scalar in member.scalars()]
        if self.kind == "Array":
            return self.element.scalars() * self.count
        return [self] * self.size


def _repeated(kind: str, element: Type, count: int) -> Type:
    made = Type(kind, element.size * count, count=count, members=[element], depth=element.depth + 1)
    made.bytes, made.align = element.bytes * count, element.align
    if kind in ("Vector", "Matrix"):
        if not 2 <= count <= 4 or element.kind not in (("Vector",) if kind == "Matrix" else _SCALARS):
            raise ValueError(f"{count} of {element.kind} make no {kind}")
        made.width, made.is_float, made.signed = element.width, element.is_float, element.signed
    return made


def _aligned(offset: int, align: int) -> int:
    return -(-offset // align) * align


def _struct(members: list[Type], decorations: list[Decorations]) -> Type:
    *starts, size = accumulate((member.size for member in members), initial=0)
    made = Type("Struct", size, count=len(members), members=members, starts=starts)
    made.member_decorations = decorations
    for member in members:
        made.offsets.append(_aligned(made.bytes, member.align))
        made.bytes = made.offsets[-1] + member.bytes
        made.align = max(made.align, member.align)
        made.depth = max(made.depth, member.depth + 1)
    made.bytes = _aligned(made.bytes, made.align)
    return made


def _number(kind: str, operands: tuple[int, ...]) -> Type:
    width, is_float = operands[0], kind == "Float"
    if width == 64:
        raise Unsupported("64-bit floats (Float64)" if is_float else "64-bit integers (Int64)")
    if is_float and len(operands) > 1:
        raise Unsupported("bfloat16 and 8-bit floats")
    if width not in ((16, 32) if is_float else (8, 16, 32)):
        raise ValueError(f"no number has {width} bits")
    signed = not is_float and bool(operands[1])
    return Type(kind, width=width, is_float=is_float, signed=signed, bytes=width // 8, align=width // 8)


def _image(operands: tuple[int, ...], types: dict[int, Type]) -> Type:
    dim = name_of(enums.DIMS, operands[1])
    if dim not in ("1D", "2D", "3D", "Cube", "Buffer", "SubpassData"):
        raise Unsupported(f"images of dimension {dim}")
    made = Type("Image", members=[types[operands[0]]], dim=dim)
    made.arrayed, made.multisampled, made.is_storage = bool(operands[3]), bool(operands[4]), operands[5] == 2
    return made


_SCALARS = ("Bool", "Int", "Float")
_FEATURES = {
    "ForwardPointer": "physical pointers (PhysicalStorageBufferAddresses)",
    "AccelerationStructureKHR": "ray queries (RayQueryKHR)",
    "RayQueryKHR": "ray queries (RayQueryKHR)",
    "CooperativeMatrixKHR": "cooperative matrices (CooperativeMatrixKHR)",
    "CooperativeMatrixNV": "cooperative matrices (CooperativeMatrixNV)",
}


def declare_type(module: Module, instruction: Instruction, types: dict[int, Type], length: int) -> Type:
    """`length` is the value of an array's length."""
    kind, operands, result = instruction.op.removeprefix("Type"), instruction.operands, instruction.result
    if kind in ("Int", "Float"):
        return _number(kind, operands)
    if kind == "Bool":
        return Type(kind, width=1, bytes=4, align=4)
    if kind in ("Void", "Function", "Sampler"):
        return Type(kind, size=int(kind == "Sampler"))
    if kind == "Image":
        return _image(operands, types)
    if kind == "SampledImage":
        return Type(kind, members=[types[operands[0]]], dim=types[operands[0]].dim)
    if kind == "Pointer":
        if enums.STORAGE_CLASSES.get(operands[0]) == "PhysicalStorageBuffer":
            raise Unsupported(_FEATURES["ForwardPointer"])
        return Type(kind, members=[types[operands[1]]])
    if kind in ("Vector", "Matrix"):
        return _repeated(kind, types[operands[0]], operands[1])
    if kind in ("Array", "RuntimeArray"):
        made = _repeated("Array", types[operands[0]], length)
    elif kind == "Struct":
        decorations = [module.member_decorations.get((result, index), {}) for index in range(len(operands))]
        made = _struct([types[member] for member in operands], decorations)
    else:
        raise Unsupported(_FEATURES.get(kind, f"Op{instruction.op}"))
    if made.depth > MAX_DEPTH:
        raise InvalidSpirv(f"{instruction} nests types more than {MAX_DEPTH} deep")
    made.decorations = module.decorations.get(result, {})
    return made
