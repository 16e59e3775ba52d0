"""Removes what no effect depends on: values, phis, branches and whole loops."""

from fossil_compiler.ir.dependence import Dependence
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import YIELD


def remove_dead(function: Function) -> None:
    dependence = Dependence(function)
    function.body = _sweep(function.body, dependence.closure(dependence.effects), [], [])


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
