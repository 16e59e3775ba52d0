"""What each function does to variables, which translation must know before it gets there."""

from collections import Counter
from dataclasses import dataclass, field

from fossil_compiler.front.structure import MAX_NESTING
from fossil_spirv import enums
from fossil_spirv.errors import InvalidSpirv, Unsupported
from fossil_spirv.reader import Definition, Instruction, Module
from fossil_spirv.types import PHYSICAL, Type

MAX_INLINED = 500_000

_CHAINS = frozenset({"AccessChain", "InBoundsAccessChain", "PtrAccessChain", "InBoundsPtrAccessChain"})
_WRITES = frozenset(
    {"Store", "CopyMemory"}
    | {op for op in enums.OPCODES.values() if op.startswith("Atomic")} - {"AtomicLoad"}
)
_RELEVANT = _CHAINS | _WRITES | {"CopyObject", "FunctionCall", "ExtInst", "ImageWrite", "ImageTexelPointer"}
_RELEVANT |= {"MatrixTimesMatrix"}
_MATRIX_OPERANDS = {
    "MatrixTimesVector": slice(1),
    "VectorTimesMatrix": slice(1, 2),
    "MatrixTimesMatrix": slice(2),
}
_MAX_FACTORS = 16
_STORES_A_RESULT = {number for number, name in enums.GLSL_STD_450.items() if name in ("Modf", "Frexp")}


@dataclass
class Usage:
    """Pointers are known by their root: the id of a variable or of a function's parameter."""

    module: Module
    types: dict[int, Type]  # of the values
    written: dict[int, set[int]] = field(default_factory=dict)  # by block and by function, callees included
    indexed: set[int] = field(default_factory=set)  # roots that get an index which is no constant
    writes_buffers: bool = False  # through a descriptor or an address
    writes_images: bool = False
    transforms: set[int] = field(default_factory=set)  # matrix products that only multiply one vector
    sizes: dict[int, int] = field(default_factory=dict)  # of the functions reached, once inlined

    def __post_init__(self) -> None:
        self._globals = {declaration.result for declaration in self.module.declarations}
        self._roots: dict[int, int] = {}
        self._calling: list[int] = []
        self._multiplying: set[int] = set()

    def scan(self, function: int) -> None:
        if function in self._calling:
            raise InvalidSpirv(f"function %{function} is recursive")
        if len(self._calling) > MAX_NESTING:
            raise Unsupported(f"calls that nest more than {MAX_NESTING} deep")
        self._calling.append(function)
        definition = self.module.functions[function]
        self.sizes[function] = 0
        everything: set[int] = set()
        for block in definition.blocks.values():
            written = self.written[block.label] = set()
            self.sizes[function] += len(block.body) + 1
            for instruction in block.body:
                if instruction.op in _RELEVANT:
                    self._note(instruction, written)
            everything |= written
        if self.sizes[function] > MAX_INLINED:
            raise Unsupported(f"a function that inlines to more than {MAX_INLINED} instructions")
        if function in self._multiplying:
            self._find_transforms(definition)
        self.written[function] = everything
        self._calling.pop()

    def _note(self, instruction: Instruction, written: set[int]) -> None:
        op, operands, roots = instruction.op, instruction.operands, self._roots
        if op in _CHAINS or op == "CopyObject":
            root = roots[instruction.result] = roots.get(operands[0], operands[0])
            if not self._globals.issuperset(operands[1:]):
                self.indexed.add(root)
        elif op in _WRITES:
            self._write(operands[0], written)
        elif op == "ExtInst":
            if operands[1] in _STORES_A_RESULT and self.module.imports[operands[0]] == "GLSL.std.450":
                self._write(operands[3], written)
        elif op == "FunctionCall":
            callee = operands[0]
            if callee not in self.written:
                self.scan(callee)
            self.sizes[self._calling[-1]] += self.sizes[callee]
            written |= self.written[callee] & self._globals
            for parameter, argument in zip(
                self.module.functions[callee].parameters, operands[1:], strict=True
            ):
                if parameter.result in self.written[callee]:
                    written.add(roots.get(argument, argument))
                if parameter.result in self.indexed:
                    self.indexed.add(roots.get(argument, argument))
        elif op == "MatrixTimesMatrix":
            self._multiplying.add(self._calling[-1])
        else:
            self.writes_images = True

    def root_of(self, pointer: int) -> int:
        return self._roots.get(pointer, pointer)

    def _write(self, pointer: int, written: set[int]) -> None:
        written.add(self.root_of(pointer))
        self.writes_buffers |= self.types[pointer].storage in ("Uniform", "StorageBuffer", PHYSICAL)

    def _find_transforms(self, definition: Definition) -> None:
        """A literal that looks like the product's id counts as a use, which errs on the safe side."""
        blocks, decorations = definition.blocks.values(), self.module.decorations
        uses = Counter(
            word
            for block in blocks
            for user in (*block.phis, *block.body, block.terminator)
            for word in user.operands
        )
        for block in blocks:
            depths: dict[int, int] = {}
            for user in reversed(block.body):
                if user.op not in _MATRIX_OPERANDS or "NoContraction" in decorations.get(user.result, ()):
                    continue
                depth = depths.get(user.result, _MAX_FACTORS) if user.op == "MatrixTimesMatrix" else 0
                if depth < _MAX_FACTORS:
                    self.transforms.add(user.result)
                    factors = user.operands[_MATRIX_OPERANDS[user.op]]
                    depths.update({factor: depth + 1 for factor in factors if uses[factor] == 1})
