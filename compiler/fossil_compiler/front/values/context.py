"""The state that every instruction's handler shares."""

from collections.abc import Callable, Sequence
from typing import Any

from fossil_compiler.front.usage import Usage
from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.nodes import Function, Node
from fossil_compiler.ir.opcodes import CONST
from fossil_compiler.ir.variables import CHOSEN_HANDLE, Variables
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.options import Options
from fossil_spirv.errors import Malformed, Unsupported
from fossil_spirv.reader import Decorations, Instruction, Module
from fossil_spirv.types import Type, Types

Value = Sequence[Any]
"""A value's scalars, in order. They are nodes, except for pointers and handles of images and samplers."""


class _Values(dict[int, Value]):
    """By id. The computation of some is put off until they are asked for."""

    def __init__(self) -> None:
        self.deferred: dict[int, Callable[[], Value]] = {}

    def __missing__(self, key: int) -> Value:
        return self.deferred[key]()


class Context:
    def __init__(self, module: Module, function: Function, options: Options) -> None:
        self.module = module
        self.function = function
        self.b = Builder(function, options)
        self.variables = Variables(self.b)
        self.declared = Types(module)
        self.types: dict[int, Type] = {}  # of each value; the validator fills it
        self.usage = Usage(module, self.types)
        self.values = _Values()
        self.addresses: dict[
            int, Any
        ] = {}  # for the id of a physical pointer: what its bits alone do not say
        self.arrays = 0  # local variables with dynamic indices so far
        self.products: dict[int, tuple[int, int]] = {}  # matrix products that were put off
        self.nonuniform = {key for key, found in module.decorations.items() if "NonUniform" in found}

    def decorations(self, key: int) -> Decorations:
        return self.module.decorations.get(key, {})

    def constant(self, key: int) -> int:
        """The value of an integer that must be known by now."""
        value = self.values.get(key)
        if not value or self.types[key].kind != "Int" or value[0].op is not CONST:
            raise Malformed(f"id %{key} is no integer constant")
        return int(value[0].attr)

    def reference(self, key: int) -> Any:
        """A pointer or a handle."""
        (found,) = self.values[key]
        if found.__class__ is Node:  # null or undefined
            raise Unsupported(CHOSEN_HANDLE)
        return found

    def word(self, key: int) -> Node:
        """An integer that serves as an index or a count."""
        (node,) = self.signed(key) if self.types[key].signed else self.values[key]
        return self.b.emit("low32", node) if node.bits == 64 else node

    def has(self, opcode: str) -> bool:
        """Whether the target has a machine instruction."""
        return opcode in OPCODES and OPCODES[opcode].exists(self.function.target)

    def require_fragment_stage(self) -> None:
        if self.function.stage != "fs":
            raise Unsupported("derivatives, discard or input attachments outside a fragment shader")

    def undefined(self, type: Type) -> list[Node]:
        if type.width:
            return [self.b.undef(type.bits)] * type.size
        return [self.b.undef(scalar.bits) for scalar in type.scalars()]

    def signed(self, key: int) -> Value:
        """An integer value, sign-extended. Narrow integers are otherwise held zero-extended."""
        width = self.types[key].width
        return self.values[key] if width >= 32 else [sign_extend(self.b, x, width) for x in self.values[key]]


Handler = Callable[[Context, Instruction], Value | None]


def sign_extend(b: Builder, word: Node, width: int) -> Node:
    return word if width >= 32 else b.emit("ibfe", word, b.const(0), b.const(width))


def truncate(b: Builder, word: Node, width: int) -> Node:
    return word if width >= 32 else b.emit("and", word, b.const((1 << width) - 1))


def from_word(b: Builder, word: Node, scalar: Type) -> Node:
    """A 32-bit number from an input or an image, as a value of the type."""
    if scalar.is_float:
        return word if scalar.width == 32 else b.emit("f2f16" if scalar.width == 16 else "f2f64", word)
    return b.emit("pack64", word, b.const(0)) if scalar.width == 64 else truncate(b, word, scalar.width)


def to_word(b: Builder, value: Node, scalar: Type) -> Node:
    if scalar.is_float:
        return value if scalar.width == 32 else b.emit("f2f32", value)
    return sign_extend(b, value, scalar.width) if scalar.signed else value
