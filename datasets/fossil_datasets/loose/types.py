"""SPIR-V types as trees, as far as pipeline state depends on them."""

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from fossil_datasets.errors import CorpusError, UnsupportedShaderError
from fossil_spirv import enums
from fossil_spirv.reader import Decorations, Instruction, Module

MAX_DEPTH = 64

# Array lengths are small and positive, so signed and unsigned operations agree.
_SPEC_OPERATIONS: dict[str, Callable[..., int]] = {
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    **dict.fromkeys(("UDiv", "SDiv"), operator.floordiv),
    **dict.fromkeys(("UMod", "SMod", "SRem"), operator.mod),
    "ShiftLeftLogical": lambda value, count: value << count % 32,
    **dict.fromkeys(("ShiftRightLogical", "ShiftRightArithmetic"), operator.rshift),
    **dict.fromkeys(("BitwiseAnd", "LogicalAnd"), operator.and_),
    **dict.fromkeys(("BitwiseOr", "LogicalOr"), operator.or_),
    "LogicalNot": operator.not_,
    "IEqual": operator.eq,
    "INotEqual": operator.ne,
    **dict.fromkeys(("ULessThan", "SLessThan"), operator.lt),
    **dict.fromkeys(("UGreaterThan", "SGreaterThan"), operator.gt),
    **dict.fromkeys(("ULessThanEqual", "SLessThanEqual"), operator.le),
    **dict.fromkeys(("UGreaterThanEqual", "SGreaterThanEqual"), operator.ge),
    "Select": lambda condition, chosen, other: chosen if condition else other,
}


@dataclass(frozen=True, slots=True, eq=False)
class Type:
    kind: str
    """The opcode without `Type`: `Float`, `Vector`, `Struct`, ..."""
    literals: tuple[int, ...] = ()
    """Of a scalar its width and signedness; of an image the operands after the sampled type."""
    element: "Type | None" = None
    count: int = 0
    members: tuple["Type", ...] = ()
    decorations: Decorations = field(default_factory=dict)
    member_decorations: tuple[Decorations, ...] = ()
    scalars: int = 1

    def inner(self) -> "Type":
        if self.element is None:
            raise CorpusError(f"a {self.kind.lower()} stands where an array or vector is required")
        return self.element

    @property
    def is_scalar(self) -> bool:
        return self.kind in ("Int", "Float")

    @property
    def width(self) -> int:
        return self.literals[0]

    def leaves(self) -> Iterator[tuple[tuple[int, ...], "Type"]]:
        """Each scalar inside, with the indices that lead to it."""
        if self.kind not in ("Struct", "Array", "Matrix", "Vector"):
            yield (), self
            return
        children = self.members if self.kind == "Struct" else [self.inner()] * self.count
        for index, child in enumerate(children):
            for path, leaf in child.leaves():
                yield (index, *path), leaf

    def byte_size(self, member: Decorations | None = None) -> int:
        """The extent of an explicitly laid out type; `member` decorates the member that it is."""
        member = member or {}
        if self.kind == "Struct" and self.members:
            # Members do not overlap, so the last by offset ends the struct.
            last = max(range(len(self.members)), key=lambda i: self.member_decorations[i].get("Offset", (0,)))
            decorations = self.member_decorations[last]
            return decorations.get("Offset", (0,))[0] + self.members[last].byte_size(decorations)
        if self.kind == "Matrix":
            vectors = self.inner().count if "RowMajor" in member else self.count
            return vectors * member.get("MatrixStride", (16,))[0]
        if self.kind in ("Array", "Vector"):
            size = self.inner().byte_size(member)
            return (self.count - 1) * self.decorations.get("ArrayStride", (size,))[0] + size
        return self.width // 8 if self.is_scalar else 8

    def packed_size(self) -> int:
        """The bytes of a type without a layout, such as a ray payload, in whole dwords."""
        return (self._size_and_alignment()[0] + 3) & ~3

    def _size_and_alignment(self) -> tuple[int, int]:
        if self.kind == "Struct":
            end, widest = 0, 1
            sizes = {member: member._size_and_alignment() for member in set(self.members)}
            for size, alignment in map(sizes.__getitem__, self.members):
                end, widest = end + -end % alignment + size, max(widest, alignment)
            return end + -end % widest, widest
        if self.kind in ("Array", "Matrix", "Vector"):
            size, alignment = self.inner()._size_and_alignment()
            return self.count * size, alignment
        size = 4 if self.kind == "Bool" else max(1, self.byte_size())
        return size, size


class Types:
    """Builds the types of one module on demand. A descriptor does not depend on the members of its block."""

    def __init__(self, module: Module, specialization: dict[int, bytes], with_members: bool = True) -> None:
        self._with_members = with_members
        self._module = module
        self._specialization = specialization
        self._declarations = {declaration.result: declaration for declaration in module.declarations}
        self._types: dict[int, Type] = {}
        self._constants: dict[int, int] = {}

    def pointee(self, variable: Instruction) -> Type:
        if variable.op == "UntypedVariableKHR":
            return self._type(variable.operands[1], 0)
        pointer = self._declaration(variable.type, 0)
        if pointer.op != "TypePointer":
            raise UnsupportedShaderError(f"{variable} has the type Op{pointer.op}")
        return self._type(pointer.operands[1], 0)

    def _declaration(self, id: int, depth: int) -> Instruction:
        if depth > MAX_DEPTH:
            raise CorpusError(f"id %{id} is nested more than {MAX_DEPTH} deep")
        if not id or id not in self._declarations:
            raise self._missing(id)
        return self._declarations[id]

    def _missing(self, id: int) -> CorpusError:
        # The reader cannot know which operand of an unknown instruction is its result: a type's
        # is the first, and a constant's the second.
        for each in self._module.declarations:
            if each.op.startswith("#") and id in each.operands[:2]:
                uses = f"; the module uses {', '.join(self._module.extensions)}" * bool(
                    self._module.extensions
                )
                return UnsupportedShaderError(
                    f"opcode {each.op[1:]} declares an unknown type or constant{uses}"
                )
        return CorpusError(f"id %{id} is used but not declared")

    def _type(self, id: int, depth: int) -> Type:
        if id not in self._types:
            self._types[id] = self._new_type(self._declaration(id, depth), depth + 1)
        return self._types[id]

    def _new_type(self, declaration: Instruction, depth: int) -> Type:
        kind, operands = declaration.op.removeprefix("Type"), declaration.operands
        decorations = self._module.decorations.get(declaration.result, {})
        if kind == "Struct":
            members = tuple(self._type(member, depth) for member in operands if self._with_members)
            of_members = self._module.member_decorations
            return Type(
                kind,
                members=members,
                decorations=decorations,
                member_decorations=tuple(
                    of_members.get((declaration.result, i), {}) for i in range(len(members))
                ),
                scalars=max(1, sum(member.scalars for member in members)),
            )
        if kind in ("Vector", "Matrix", "Array", "RuntimeArray"):
            element = self._type(operands[0], depth)
            count = 0 if kind == "RuntimeArray" else operands[1]
            if kind == "Array":
                count = self.constant(count, depth)
            return Type(kind, (), element, count, (), decorations, (), max(1, count) * element.scalars)
        if kind in ("Image", "SampledImage"):
            return Type(kind, operands[1:], self._type(operands[0], depth))
        return Type(kind, operands)

    def constant(self, id: int, depth: int = 0) -> int:
        if id not in self._constants:
            self._constants[id] = self._evaluate(self._declaration(id, depth), depth + 1) & 0xFFFFFFFF
        return self._constants[id]

    def _evaluate(self, constant: Instruction, depth: int) -> int:
        spec_id = self._module.decorations.get(constant.result, {}).get("SpecId")
        if spec_id and spec_id[0] in self._specialization:
            return int.from_bytes(self._specialization[spec_id[0]], "little")
        op, operands = constant.op.removeprefix("Spec"), constant.operands
        if op == "Constant":
            return operands[0]
        if op in ("ConstantTrue", "ConstantFalse", "ConstantNull"):
            return op == "ConstantTrue"
        operation = enums.OPCODES.get(operands[0], "") if op == "ConstantOp" else ""
        if operation == "CompositeExtract" and len(operands) == 3:
            vector = self._declaration(operands[1], depth)
            if vector.op.endswith("ConstantComposite"):
                return self.constant(vector.operands[operands[2]], depth)
        if operation in _SPEC_OPERATIONS:
            values = [self.constant(id, depth) for id in operands[1:]]
            with suppress(ZeroDivisionError, TypeError):
                if max(values, default=0) < 1 << 31:
                    return int(_SPEC_OPERATIONS[operation](*values))
        raise UnsupportedShaderError(f"the length of an interface array comes from {constant}")
