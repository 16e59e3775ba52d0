"""The types and constants that pipeline state depends on. Others may be of kinds that we do not know."""

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress

from fossil_datasets.errors import CorpusError, UnsupportedShaderError
from fossil_spirv import enums
from fossil_spirv.reader import Decorations, Instruction, Module
from fossil_spirv.types import MAX_DEPTH, Type, Types, address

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


def leaves(type: Type) -> Iterator[tuple[tuple[int, ...], Type]]:
    """Each scalar inside, with the indices that lead to it."""
    if type.kind not in ("Struct", "Array", "Matrix", "Vector"):
        yield (), type
        return
    for index in range(type.count):
        for path, leaf in leaves(type.part(index)[0]):
            yield (index, *path), leaf


def extent(type: Type, member: Decorations | None = None) -> int:
    """The bytes of an explicitly laid out type; `member` decorates the member that it is."""
    member = member or {}
    if type.kind == "Struct" and type.members:
        # Members do not overlap, so the last by offset ends the struct.
        last = max(range(type.count), key=lambda i: type.member_decorations[i].get("Offset", (0,)))
        decorations = type.member_decorations[last]
        return decorations.get("Offset", (0,))[0] + extent(type.members[last], decorations)
    if type.kind == "Matrix":
        vectors = type.element.count if "RowMajor" in member else type.count
        return vectors * member.get("MatrixStride", (16,))[0]
    if type.kind in ("Array", "Vector"):
        size = extent(type.element, member)
        return (type.count - 1) * type.decorations.get("ArrayStride", (size,))[0] + size
    return type.bytes


class UsedTypes(Types):
    """Declares a type when it is asked for. A descriptor does not depend on the members of its block."""

    def __init__(self, module: Module, specialization: dict[int, bytes], with_members: bool = True) -> None:
        super().__init__(module)
        self._with_members = with_members
        self._specialization = specialization
        self._declarations = {declaration.result: declaration for declaration in module.declarations}
        self._constants: dict[int, int] = {}
        self._depth = 0

    def pointee(self, variable: Instruction) -> Type:
        if variable.op == "UntypedVariableKHR":
            return self[variable.operands[1]]
        pointer = self._declaration(variable.type, 0)
        if pointer.op != "TypePointer":
            raise UnsupportedShaderError(f"{variable} has the type Op{pointer.op}")
        return self[pointer.operands[1]]

    def __missing__(self, key: int) -> Type:
        declaration = self._declaration(key, self._depth)
        if declaration.op == "TypePointer":  # What it points to may hold it.
            return self.setdefault(key, address())
        if declaration.op == "TypeStruct" and not self._with_members:
            return self.setdefault(key, Type("Struct", decorations=self._module.decorations.get(key, {})))
        self._depth += 1
        try:
            self.declare(
                declaration, self.constant(declaration.operands[1]) if declaration.op == "TypeArray" else 0
            )
        finally:
            self._depth -= 1
        return self[key]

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
