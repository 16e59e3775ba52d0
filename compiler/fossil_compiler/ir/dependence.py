"""What a node needs in order to run: its arguments, a phi's sources, and the branches around an effect."""

from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import BREAK, YIELD


class Dependence:
    def __init__(self, function: Function) -> None:
        self.effects: list[Node] = []
        self.needs: dict[Node, list[Node]] = {}  # for the nodes that need more than their arguments
        _collect(function.body, [], [], None, self.effects, self.needs)

    def closure(self, roots: list[Node]) -> set[Node]:
        pending, needs = list(roots), self.needs
        reached = set(roots)
        for node in pending:
            for needed in needs.get(node, node.args):
                if needed not in reached:
                    reached.add(needed)
                    pending.append(needed)
        return reached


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
