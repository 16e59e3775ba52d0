"""Dynamic indices into values that stay in registers."""

from collections.abc import Sequence

from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST


def pick(b: Builder, index: Node, choices: Sequence[Node], bits: int) -> Node:
    """The choice at the index. Choices of another width are ones that no valid index names."""
    if index.op is CONST:
        fits = index.attr < len(choices) and choices[index.attr].bits == bits
        return choices[index.attr] if fits else b.undef(bits)
    valid = [(at, choice) for at, choice in enumerate(choices) if choice.bits == bits]
    result = valid[0][1] if valid else b.undef(bits)
    for at, choice in valid[1:]:
        result = b.emit("select", b.emit("ieq", index, b.const(at)), choice, result)
    return result


def replaced(b: Builder, index: Node, choices: Sequence[Node], value: Node) -> list[Node]:
    """The choices, with the value in place of the one at the index."""
    return [
        b.emit("select", b.emit("ieq", index, b.const(at)), value, old) if old.bits == value.bits else old
        for at, old in enumerate(choices)
    ]
