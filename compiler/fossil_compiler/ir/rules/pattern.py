"""What a rewrite rule is, and how one is matched and applied.

A pattern is a variable, a Python constant, or a tuple of an opcode's name and patterns for its arguments.
The variables a to e match any value; K, L and M match any constant. Both orders of a commutative
operation are tried. A replacement has the same form, and may also hold functions of the `Match` that give
a node or an integer.
"""

import builtins
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple, Protocol

from fossil_compiler.ir.facts import Facts
from fossil_compiler.ir.floats import decode, encode
from fossil_compiler.ir.nodes import Function, Node
from fossil_compiler.ir.opcodes import CONST, OPS, Op

# The float guarantees that a rule can give up.
ROUNDING = 1  # the result may round differently: not for precise operations
SPECIALS = 2  # a zero's sign, an infinity or a NaN may change: not under SignedZeroInfNanPreserve
FLUSHING = 4  # a denormal may get through: not under DenormFlushToZero


class Variable:
    __slots__ = ("constant", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self.constant = name.isupper()


a, b, c, d, e, K, L, M = map(Variable, "abcdeKLM")


class Once(tuple[Any, ...]):
    """An operation that has no other use. Only the last pass counts uses, so its rule waits for that."""


def once(*pattern: Any) -> Once:
    return Once(pattern)


class Emitter(Protocol):
    """What a rule needs of the builder that applies it."""

    function: Function
    facts: Facts
    uses: dict[Node, int]

    def const(self, pattern: int, bits: int = 32) -> Node: ...

    def float(self, value: builtins.float, bits: int = 32) -> Node: ...

    def emit(self, op: str | Op, *args: Node) -> Node: ...


class Match:
    a: Node
    b: Node
    c: Node
    d: Node
    e: Node
    K: Node
    L: Node
    M: Node

    def __init__(self, builder: Emitter, bound: dict[str, Node]) -> None:
        self.__dict__ = bound
        self.builder = builder
        self.facts = builder.facts


def value(constant: Node) -> float:
    return decode(constant.attr, constant.bits)


class Rule(NamedTuple):
    pattern: tuple[Any, ...]
    replacement: Any
    gives_up: int = 0
    when: Callable[[Match], object] | None = None
    switch: str | None = "algebraic"
    late: bool = False  # would hide a pattern from other rules, so it waits for the last pass


class Shape:
    """An operation of a pattern, with one order of its arguments."""

    __slots__ = ("args", "heads", "once", "op", "probes")

    def __init__(self, op: Op, args: tuple[Any, ...], once: bool) -> None:
        self.op = op
        self.args = args
        self.once = once
        self.probes = list(self._probes())
        self.heads = [  # the opcodes that arguments must have, by place
            (place, arg.op if isinstance(arg, Shape) else CONST)
            for place, arg in enumerate(args)
            if not isinstance(arg, Variable) or arg.constant
        ]

    def _probes(self) -> Iterator[tuple[int, int, Any]]:
        """Quick tests that most failing matches fail: argument, its argument or -1, and what must be there.

        That is an opcode, a constant's patterns by width, or the place of the same node.
        """
        places: dict[Variable, tuple[int, int]] = {}
        for outer, arg in enumerate(self.args):
            for inner, part in enumerate(arg.args) if isinstance(arg, Shape) else [(-1, arg)]:
                if isinstance(part, Variable):
                    if places.setdefault(part, (outer, inner)) != (outer, inner):
                        yield outer, inner, places[part]
                    elif part.constant and inner >= 0:
                        yield outer, inner, CONST
                else:
                    yield outer, inner, part.op if isinstance(part, Shape) else part

    def admits(self, ops: tuple[Op, ...]) -> bool:
        """Could it match arguments with these opcodes?"""
        for place, op in self.heads:  # noqa: SIM110 (a generator doubles the cost)
            if ops[place] is not op:
                return False
        return True


def shapes(pattern: Any) -> Iterator[Any]:
    if isinstance(pattern, tuple):
        op = OPS[pattern[0]]
        for args in product(*map(shapes, pattern[1:])):
            yield Shape(op, args, isinstance(pattern, Once))
            second = args[-1]
            constant = second.constant if isinstance(second, Variable) else not isinstance(second, Shape)
            if op.commutative and not constant and args[0] is not second:  # constants always come second
                yield Shape(op, args[::-1], isinstance(pattern, Once))
    elif isinstance(pattern, Variable):
        yield pattern
    elif isinstance(pattern, float):
        yield {bits: encode(pattern, bits) for bits in (16, 32, 64)}
    else:
        yield {
            bits: pattern & (1 << bits) - 1 for bits in ((1,) if isinstance(pattern, bool) else (1, 32, 64))
        }


def plausible(candidates: Iterable[tuple[Shape, Rule]], args: tuple[Node, ...]) -> list[tuple[Shape, Rule]]:
    found = []
    for candidate in candidates:
        for outer, inner, wanted in candidate[0].probes:
            node = args[outer] if inner < 0 else args[outer].args[inner]
            if wanted.__class__ is Op:
                if node.op is not wanted:
                    break
            elif wanted.__class__ is dict:
                if node.attr != wanted.get(node.bits):
                    break
            elif node is not (args[wanted[0]] if wanted[1] < 0 else args[wanted[0]].args[wanted[1]]):
                break
        else:
            found.append(candidate)
    return found


def needs_uses(pattern: Any) -> bool:
    return isinstance(pattern, Once) or (isinstance(pattern, tuple) and any(map(needs_uses, pattern)))


def matches(
    patterns: tuple[Any, ...],
    nodes: tuple[Node, ...],
    bound: dict[str, Node],
    inner: list[Node],
    uses: dict[Node, int],
) -> bool:
    """Bind the variables, and collect in `inner` the operations that the match looks through."""
    for pattern, node in zip(patterns, nodes):  # noqa: B905 (the keyword doubles the cost of the call)
        kind = pattern.__class__
        if kind is Variable:
            if bound.setdefault(pattern.name, node) is not node:
                return False
            if pattern.constant and node.op is not CONST:
                return False
        elif kind is Shape:
            if node.op is not pattern.op or node.attr is not None or (pattern.once and uses.get(node) != 1):
                return False
            if not matches(pattern.args, node.args, bound, inner, uses):
                return False
            inner.append(node)
        elif node.op is not CONST or node.attr != pattern.get(node.bits):
            return False
    return True


def instantiate(replacement: Any, match: Match, bits: int) -> Node:
    """Float constants take the width of their fellow arguments, or else `bits`."""
    builder = match.builder
    if isinstance(replacement, Variable):
        node: Node = match.__dict__[replacement.name]
        return node
    if isinstance(replacement, tuple):
        name, *parts = replacement
        args = [None if isinstance(part, float) else instantiate(part, match, bits) for part in parts]
        width = next((arg.bits for arg in args if arg and arg.bits > 1), bits)
        return builder.emit(
            name, *(arg or builder.float(part, width) for arg, part in zip(args, parts, strict=True))
        )
    if callable(replacement):
        return instantiate(replacement(match), match, bits)
    if isinstance(replacement, Node):
        return replacement
    if isinstance(replacement, float):
        return builder.float(replacement, bits)
    return builder.const(replacement, 1 if isinstance(replacement, bool) else 32)
