"""Moves loads and arithmetic that are the same in every iteration out of their loop, as registers allow."""

from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region, walk
from fossil_compiler.ir.opcodes import CONST
from fossil_compiler.opt.cost import can_speculate, cost_of
from fossil_compiler.opt.pressure import SCALAR, VECTOR, Pressure
from fossil_compiler.options import Options

_FREE_SGPRS = 56  # leaves room for masks, pointers and merged loads, which the estimate does not see
_MARGIN = 2  # VGPRs, likewise
_WORTH_A_REGISTER = 6  # so much work moves out even where that raises the shader's demand,
_MOST_BOUGHT = 4  # for so many values in a loop
_MAX_CONE = 64
_ABSORBED = ("fmul", "shl", "ieq", "ine", "ilt", "ige", "ult", "uge")  # mostly a part of what reads them


def hoist_invariants(function: Function, options: Options) -> None:
    if any(isinstance(node, Loop) for node in walk(function.body)):
        _Hoister(function, options).visit(function.body)


class _Hoister:
    def __init__(self, function: Function, options: Options) -> None:
        self._pressure = Pressure(function)
        granule = function.target.vgpr_granule
        allocated = -(-(self._pressure.peak(VECTOR) + _MARGIN) // granule) * granule
        self._limits = {
            VECTOR: min(allocated, options.max_vgprs) - _MARGIN,
            SCALAR: min(_FREE_SGPRS, options.max_sgprs // 2),
        }

    def visit(self, region: Region) -> None:
        nodes = list(region)
        region.clear()
        for node in nodes:
            if isinstance(node, If):
                self.visit(node.then)
                self.visit(node.otherwise)
            elif isinstance(node, Loop):
                self.visit(node.body)
                region += _take_out(node, self._worth_hoisting(node))
            region.append(node)

    def _worth_hoisting(self, loop: Loop) -> list[Node]:
        invariant: dict[Node, None] = {}
        _find_invariants(loop.body, set(loop.params), invariant, False)
        if not invariant:
            return []
        users: dict[Node, list[Node]] = {each: [] for node in invariant for each in (node, *node.args)}
        for node in walk(loop.body):
            for arg in node.args:
                if arg in users:
                    users[arg].append(node)
        hoisted: set[Node] = set()
        roots = [node for node in invariant if not all(user in invariant for user in users[node])]
        roots.sort(key=lambda root: -_saving(root, _cone(root, invariant, hoisted)))
        room = {bank: limit - self._pressure.peak(bank, loop) for bank, limit in self._limits.items()}
        taken, bought = dict.fromkeys(room, 0), 0
        for root in roots:
            cone = _cone(root, invariant, hoisted)
            saving = _saving(root, cone)
            if saving <= 0 or len(cone) > _MAX_CONE:
                continue
            more = self._added_registers(loop, cone, hoisted, users)
            lacking = sum(max(min(more[bank], taken[bank] + more[bank] - room[bank]), 0) for bank in room)
            if bought + lacking <= _MOST_BOUGHT and saving >= _WORTH_A_REGISTER * lacking:
                hoisted |= cone
                bought += lacking
                taken = {bank: taken[bank] + more[bank] for bank in room}
        for bank, count in taken.items():
            self._pressure.add(bank, loop, count)
        return [node for node in invariant if node in hoisted]

    def _added_registers(
        self, loop: Loop, cone: set[Node], hoisted: set[Node], users: dict[Node, list[Node]]
    ) -> dict[int, int]:
        """By bank: those of the values that the loop will read, less those that only the cone read."""
        more = {VECTOR: 0, SCALAR: 0}
        for node in cone.union(*(each.args for each in cone)):
            bank, size = self._pressure.registers(node)
            if any(user not in cone and user not in hoisted for user in users[node]):
                more[bank] += size * (node in cone)
            elif node not in cone and self._pressure.dies_in(node, loop):
                more[bank] -= size
        return more


def _find_invariants(region: Region, varying: set[Node], found: dict[Node, None], guarded: bool) -> None:
    """Of what only some iterations run, only descriptors count: nothing else is sure to be a gain."""
    for node in region:
        if varying.isdisjoint(node.args) and can_speculate(node) and (node.bits > 64 or not guarded):
            found[node] = None
        elif isinstance(node, If):
            _find_invariants(node.then, varying, found, True)
            _find_invariants(node.otherwise, varying, found, True)
            varying.update(node.results)
        else:
            varying.update(node.results if isinstance(node, Loop) else (node,))


def _saving(root: Node, cone: set[Node]) -> float:
    """In instructions an iteration. A descriptor takes a load and a wait."""
    descriptors = sum(node.op.name == "descriptor" for node in cone)
    return cost_of(cone) + 2 * descriptors - (root.op.name in _ABSORBED)


def _cone(root: Node, invariant: dict[Node, None], hoisted: set[Node]) -> set[Node]:
    cone: set[Node] = set()
    pending = [root]
    while pending and len(cone) <= _MAX_CONE:
        node = pending.pop()
        if node in invariant and node not in cone and node not in hoisted:
            cone.add(node)
            pending += node.args
    return cone


def _take_out(loop: Loop, hoisted: list[Node]) -> list[Node]:
    """Remove the nodes from the loop. Returns them, less the descriptors that several arms had."""
    first: dict[object, Node] = {}
    same = {
        node: first.setdefault((node.attr, node.bits, node.args[0].attr), node)
        if node.op.name == "descriptor" and node.args[0].op is CONST
        else node
        for node in hoisted
    }

    def sweep(region: Region) -> None:
        for node in region:
            node.args = tuple([same.get(arg, arg) for arg in node.args])
            if isinstance(node, If | Loop):
                for inner in node.regions:
                    sweep(inner)
        region[:] = [node for node in region if node not in same]

    if hoisted:
        sweep(loop.body)
    return [node for node in hoisted if same[node] is node]
