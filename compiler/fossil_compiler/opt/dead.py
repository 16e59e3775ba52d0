"""Removes what no effect depends on: values, phis, branches and whole loops."""

from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import BREAK, YIELD


def remove_dead(function: Function) -> None:
    pending: list[Node] = []
    needs: dict[Node, list[Node]] = {}
    _collect(function.body, [], [], None, pending, needs)
    live: set[Node] = set()
    while pending:
        node = pending.pop()
        if node not in live:
            live.add(node)
            pending += needs.get(node, node.args)
    function.body = _sweep(function.body, live, [], [])


def _collect(
    region: Region,
    owner: list[Node],
    yields_to: list[Node],
    loop: Loop | None,
    effects: list[Node],
    needs: dict[Node, list[Node]],
) -> None:
    """Find the effects, and what each phi, branch and loop needs. `owner` holds the construct around."""
    for node in region:
        if not node.op.effect:
            continue
        if isinstance(node, If):
            needs[node] = [*node.args, *owner]
            needs.update({phi: [node] for phi in node.results})
            _collect(node.then, [node], node.results, loop, effects, needs)
            _collect(node.otherwise, [node], node.results, loop, effects, needs)
        elif isinstance(node, Loop):
            needs[node] = list(owner)
            needs.update({phi: [node] for phi in node.results})
            needs.update({phi: [first] for phi, first in zip(node.params, node.args, strict=True)})
            _collect(node.body, [node], node.params, node, effects, needs)
        elif node.op is YIELD:
            for phi, value in zip(yields_to, node.args, strict=True):
                needs[phi].append(value)
        elif node.op is BREAK and loop is not None:
            needs[loop] += owner
            for phi, value in zip(loop.results, node.args, strict=True):
                needs[phi].append(value)
        else:
            effects += (node, *owner)


def _sweep(region: Region, live: set[Node], yields_to: list[Node], breaks_to: list[Node]) -> Region:
    kept = [node for node in region if node in live]
    for node in kept:
        if node.bits:
            continue
        if isinstance(node, If):
            node.then = _sweep(node.then, live, node.results, breaks_to)
            node.otherwise = _sweep(node.otherwise, live, node.results, breaks_to)
            node.results = [phi for phi in node.results if phi in live]
        elif isinstance(node, Loop):
            node.body = _sweep(node.body, live, node.params, node.results)
            node.args = _of_live(node.params, node.args, live)
            node.params = [phi for phi in node.params if phi in live]
            node.results = [phi for phi in node.results if phi in live]
    end = region[-1]
    end.args = _of_live(yields_to if end.op is YIELD else breaks_to, end.args, live)
    return [*kept, end]


def _of_live(phis: list[Node], values: tuple[Node, ...], live: set[Node]) -> tuple[Node, ...]:
    return tuple([value for phi, value in zip(phis, values, strict=True) if phi in live])
