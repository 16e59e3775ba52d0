"""Moves work that is the same in every iteration out of its loop, where that is worth a register."""

from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region, walk
from fossil_compiler.opt.cost import can_speculate, cost_of
from fossil_compiler.options import Options

_MIN_COST = 6  # of the work behind one value that stays alive through the loop
_MAX_VALUES = 4
_MAX_CONE = 64


def hoist_invariants(function: Function, options: Options) -> None:
    _visit(function.body)


def _visit(region: Region) -> None:
    nodes = list(region)
    region.clear()
    for node in nodes:
        if node.bits:
            pass
        elif isinstance(node, If):
            _visit(node.then)
            _visit(node.otherwise)
        elif isinstance(node, Loop):
            _visit(node.body)
            hoisted = _worth_hoisting(node)
            region += [inner for inner in node.body if inner in hoisted]
            node.body = [inner for inner in node.body if inner not in hoisted]
        region.append(node)


def _worth_hoisting(loop: Loop) -> set[Node]:
    varying = set(loop.params)
    invariant: dict[Node, None] = {}
    for node in loop.body:
        if varying.isdisjoint(node.args) and can_speculate(node):
            invariant[node] = None
        else:
            varying.update(node.results if isinstance(node, If | Loop) else (node,))
    if cost_of(invariant) < _MIN_COST:
        return set()
    users: dict[Node, list[Node]] = {node: [] for node in invariant}
    for node in walk(loop.body):
        for arg in node.args:
            if arg in users:
                users[arg].append(node)
    hoisted: set[Node] = set()
    alive = 0
    for root in reversed(invariant):
        if root in hoisted or all(user in invariant for user in users[root]):
            continue
        cone = _cone(root, invariant, hoisted)
        more = sum(any(user not in cone and user not in hoisted for user in users[node]) for node in cone)
        if len(cone) <= _MAX_CONE and alive + more <= _MAX_VALUES and cost_of(cone) >= _MIN_COST * more:
            hoisted |= cone
            alive += more
    return hoisted


def _cone(root: Node, invariant: dict[Node, None], hoisted: set[Node]) -> set[Node]:
    cone: set[Node] = set()
    pending = [root]
    while pending and len(cone) <= _MAX_CONE:
        node = pending.pop()
        if node in invariant and node not in cone and node not in hoisted:
            cone.add(node)
            pending += node.args
    return cone
