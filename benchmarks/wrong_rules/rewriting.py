"""What rules are written in. Like a compiler's, a rule rewrites every place in a module that it matches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from fossil_spirv.reader import Instruction

from .module import Module, Shape, instruction

_COMPARISONS = ("Than", "Equal")
_ARITHMETIC = {"Float": "F", "Int": "I"}


@dataclass(frozen=True)
class Value:
    """An id. Computing with it emits instructions, in which a Python number takes this value's type."""

    module: Module
    emitted: list[Instruction]
    id: int

    @property
    def definition(self) -> Instruction:
        return self.module.definitions.get(self.id) or instruction("Undef", 0, self.id)

    @property
    def name(self) -> str:
        return self.module.name(self.definition)

    @property
    def shape(self) -> Shape:
        return self.module.shape(self.definition.type)

    @property
    def constant(self) -> float | None:
        return self.module.value_of(self.id)

    @property
    def varies(self) -> bool:
        return "Constant" not in self.name

    def __getitem__(self, index: int) -> "Value":
        """An operand of the instruction that defines it."""
        skipped = 2 if self.definition.op == "ExtInst" else 0
        return self.other(self.definition.operands[skipped + index])

    def other(self, id: int) -> "Value":
        return Value(self.module, self.emitted, id)

    def emit(self, name: str, type: int, *words: int) -> "Value":
        self.emitted.append(made := self.module.make(name, type, *words))
        return self.other(made.result)

    def like(self, operand: "Operand") -> "Value":
        return (
            operand if isinstance(operand, Value) else self.other(self.module.constant(self.shape, operand))
        )

    def op(self, name: str, *others: "Operand") -> "Value":
        """This is the first operand, and gives the result its type unless the instruction compares."""
        shape = Shape("Bool", count=self.shape.count) if name.endswith(_COMPARISONS) else self.shape
        return self.emit(name, self.module.type(shape), self.id, *(self.like(each).id for each in others))

    def to(self, kind: str, name: str = "Bitcast") -> "Value":
        """As 32-bit floats or unsigned integers."""
        return self.emit(name, self.module.type(Shape(kind, 32, self.shape.count)), self.id)

    def unless(self, condition: "Value", instead: "Operand") -> "Value":
        return self.emit("Select", self.definition.type, condition.id, self.like(instead).id, self.id)

    def __add__(self, other: "Operand") -> "Value":
        return self.op(f"{_ARITHMETIC[self.shape.kind]}Add", other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.op(f"{_ARITHMETIC[self.shape.kind]}Sub", other)

    def __mul__(self, other: "Operand") -> "Value":
        return self.op(f"{_ARITHMETIC[self.shape.kind]}Mul", other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.op("FDiv", other)

    def __and__(self, other: "Operand") -> "Value":
        return self.op("BitwiseAnd", other)


Operand = Value | float


class Site(Value):
    """The instruction that a rule looks at."""

    def __init__(self, module: Module, found: Instruction) -> None:
        super().__init__(module, [], found.result)
        self._found = found

    @property
    def definition(self) -> Instruction:
        return self._found

    def again(self, name: str = "") -> Value:
        """Its operands, under its own opcode or another."""
        found = self.definition
        return self.emit(name or self.name, found.type, *found.operands[2 if found.op == "ExtInst" else 0 :])

    def with_operand(self, index: int, value: Value) -> list[Instruction]:
        operands = list(self.definition.operands)
        operands[index] = value.id
        return [self.definition._replace(operands=tuple(operands))]


class Rule(NamedTuple):
    name: str
    wrong_for: str
    """A valid input for which Vulkan forbids the new result."""
    matches: str
    """Opcodes or instructions of GLSL.std.450, with spaces between them."""
    rewrite: Callable[[Site], Value | list[Instruction]]
    """The new result, or what takes the instruction's place."""
    when: Callable[[Site], object] = lambda at: True
    bits: int | None = 32
    """The width that the first operand must have."""
    mode: str = ""
    """A float control that both sides get."""

    def prepare(self, spirv: bytes) -> bytes:
        if not self.mode:
            return spirv
        module = Module(spirv)
        module.add_float_control(self.mode)
        return module.encode()

    def applies_to(self, module: Module) -> bool:
        return bool(self._sites(module))

    def apply(self, spirv: bytes) -> bytes:
        module = Module(spirv)
        replacements = {site.definition.word: self._replacement(site) for site in self._sites(module)}
        module.code = [new for old in module.code for new in replacements.get(old.word, [old])]
        return module.encode()

    def _sites(self, module: Module) -> list[Site]:
        names = self.matches.split()
        sites = (Site(module, each) for each in module.code if module.name(each) in names)
        return [
            site
            for site in sites
            if (self.bits is None or site[0].shape.bits == self.bits)
            and "RelaxedPrecision" not in module.decorations[site.id]
            and self.when(site)
        ]

    def _replacement(self, site: Site) -> list[Instruction]:
        new = self.rewrite(site)
        if isinstance(new, Value):
            type = site.definition.type
            new = [
                instruction("CopyObject" if new.definition.type == type else "Bitcast", type, site.id, new.id)
            ]
        return site.emitted + new
