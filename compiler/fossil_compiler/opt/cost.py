"""Rough costs of nodes, in instructions, and which nodes may run where their value is not wanted."""

from collections.abc import Iterable

from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST

_COSTS = {
    **dict.fromkeys(("fneg", "fabs", "extract", "descriptor", "descriptor_word", "yield", "break"), 0.0),
    **dict.fromkeys(
        ("low16", "high16", "low32", "high32", "pack64", "argument", "builtin", "load_local", "store_local"),
        0.0,
    ),
    **dict.fromkeys(
        ("load_buffer", "load_global", "load_shared", "push_constant", "not"), 0.5
    ),  # loads get merged
    **dict.fromkeys(("udiv", "umod", "idiv", "irem"), 12.0),
    "reduce": 12.0,
    **dict.fromkeys(("input", "interpolate"), 2.0),
}


def cost_of(nodes: Iterable[Node]) -> float:
    return sum([_COSTS.get(node.op.name, 1.0) for node in nodes])


def can_speculate(node: Node) -> bool:
    """A branch may be what keeps an index in range, so only constant addresses are safe to load."""
    name = node.op.name
    if name in ("descriptor", "push_constant") or (name == "load_buffer" and node.attr.readonly):
        return node.args[-1].op is CONST
    return node.op.pure and name != "fetch_vertex"
