"""Computes once, before a branch, what both of its arms compute."""

from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import CONST, OPS
from fossil_compiler.options import Options

_LOAD_BUFFER = OPS["load_buffer"]
_MOST = 24  # each value stays in a register until the arm needs it


def hoist_common(function: Function, options: Options) -> None:
    """Leaves the arms' own copies in place, for the next rebuild to replace with the hoisted ones."""
    function.body = _visit(function.body)


def _visit(region: Region) -> Region:
    result: Region = []
    for node in region:
        if isinstance(node, If):
            node.then, node.otherwise = _visit(node.then), _visit(node.otherwise)
            if len(node.then) > 1 and len(node.otherwise) > 1:
                common = _common(node)
                result += common
                node.then = [inner for inner in node.then if inner not in common]
        elif isinstance(node, Loop):
            node.body = _visit(node.body)
        result.append(node)
    return result


def _key(node: Node, same: dict[Node, Node]) -> object:
    args = [(arg.attr, arg.bits) if arg.op is CONST else same.get(arg, arg) for arg in node.args]
    return node.op, node.bits, node.attr, node.precise, *args


def _unconditional(arm: Region) -> Region:
    """The nodes that can move, up to where a lane may leave the arm."""
    nodes = []
    for node in arm:
        if node.op.effect:
            break
        if node.op.pure or (node.op is _LOAD_BUFFER and node.attr.readonly):
            nodes.append(node)
    return nodes


def _common(branch: If) -> dict[Node, None]:
    """Nodes of the first arm with a twin in the second. So have their arguments, or they are from outside."""
    same: dict[Node, Node] = {}
    first = {_key(node, same): node for node in _unconditional(branch.then)}
    for node in _unconditional(branch.otherwise):
        if len(same) < _MOST and (twin := first.get(_key(node, same))):
            same[node] = twin
    return dict.fromkeys(same.values())
