"""Computes RelaxedPrecision arithmetic in 16 bits: narrow the arguments, operate, widen the result.

Between two such operations the widening and the narrowing cancel.
"""

from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.dependence import Dependence
from fossil_compiler.ir.floats import decode, encode
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region, walk
from fossil_compiler.ir.opcodes import BREAK, CONST, OPS, PHI, UNDEF
from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.opt.mediump_cost import worth_lowering
from fossil_compiler.opt.rebuilder import rebuild
from fossil_compiler.options import Options

_ARITHMETIC = frozenset(
    {"fadd", "fmul", "ffma", "fmin", "fmax", "fsat", "frcp", "frsq", "fsqrt", "fexp2", "flog2"}
    | {"ffloor", "fceil", "ftrunc", "fround_even", "ffract", "fsin_turns", "fcos_turns"}
)
_PASS_ON = frozenset({"phi", "select", "fneg", "fabs"})
_COMPARISONS = ("feq", "fne", "flt", "fge")


def lower_mediump(function: Function, options: Options) -> None:
    if not any(node.relaxed for node in walk(function.body)):
        return
    remove_dead(function)
    lowered = [node for node in walk(function.body) if node.relaxed and _can_lower(node)]
    halves = _halves(function, lowered)
    halves.update([node for node in walk(function.body) if _compares_halves(node, halves)])
    if options.mediump_cost:
        halves = worth_lowering(function, options, halves)
    if any(node.op is PHI for node in halves):
        _narrow_phis(function.body, halves, [], [])

    def narrow(b: Builder, value: Node) -> Node:
        if value.bits != 32:
            return value
        if value.op.name == "fneg":  # a rule would do this too, but lose the flag
            return b.emit("fneg", narrow(b, value.args[0]))
        b.relaxed = True
        narrowed = b.emit("f2fmp", value)
        b.relaxed = False
        return narrowed

    def lower(b: Builder, node: Node, args: tuple[Node, ...]) -> Node:
        b.relaxed = False
        if node not in halves:
            return b.make(node.op, args, node.bits, node.attr)
        result = b.emit(node.op, *(narrow(b, arg) for arg in args))
        return result if result.bits == 1 else b.emit("f2f32", result)

    rebuild(function, options, dict.fromkeys((*_ARITHMETIC, "select", "fneg", "fabs", *_COMPARISONS), lower))
    remove_dead(function)


def _can_lower(node: Node) -> bool:
    """A constant outside f16's normal range, such as a small epsilon, keeps its operation in 32 bits."""
    constants = (abs(decode(arg.attr, 32)) for arg in node.args if arg.op is CONST)
    if node.op.name not in _ARITHMETIC or node.bits != 32 or node.precise:
        return False
    return all(value == 0 or 2.0**-14 <= value <= 65504 for value in constants)


def _compares_halves(node: Node, halves: set[Node]) -> bool:
    return node.op.name in _COMPARISONS and all(arg in halves or _is_exact(arg) for arg in node.args)


def _is_exact(node: Node) -> bool:
    if node.op is not CONST or node.bits != 32:
        return node.op is UNDEF
    value = decode(node.attr, 32)
    return decode(encode(value, 16), 16) == value and (
        node.attr << 1 & 0xFFFFFFFF == 0 or abs(value) >= 2.0**-14
    )


def _halves(function: Function, lowered: list[Node]) -> set[Node]:
    """The lowered operations, and the nodes that only ever pass their results on."""
    needs = Dependence(function).needs
    passing = [
        node for node in (*needs, *walk(function.body)) if node.op.name in _PASS_ON and node.bits == 32
    ]
    sources = {node: [value for value in needs.get(node, node.args) if value.bits == 32] for node in passing}
    users: dict[Node, list[Node]] = {}
    for node, values in sources.items():
        for value in values:
            users.setdefault(value, []).append(node)
    halves, pending = set(lowered), list(lowered)
    while pending:
        reached = [user for user in users.get(pending.pop(), ()) if user not in halves]
        halves.update(reached)
        pending += reached
    pending = list(passing)
    while pending:
        node = pending.pop()
        if node in halves and not all(value in halves or _is_exact(value) for value in sources[node]):
            halves.remove(node)
            pending += users.get(node, ())
    return halves


def _narrow_phis(region: Region, halves: set[Node], yields: list[bool], breaks: list[bool]) -> None:
    """Put conversions on both sides of these phis. The old phi becomes the widening of the new one."""

    def narrowed(values: tuple[Node, ...], chosen: list[bool]) -> tuple[Node, ...]:
        made = [
            Node(OPS["f2fmp"], (value,), 16, relaxed=True) if take else value
            for value, take in zip(values, chosen, strict=True)
        ]
        region.extend(node for node, take in zip(made, chosen, strict=True) if take)
        return tuple(made)

    def widenings(phis: list[Node]) -> list[Node]:
        old = [phi for phi in phis if phi in halves]
        for index, phi in enumerate(phis):
            if phi in halves:
                phis[index] = Node(PHI, (), 16)
                phi.op, phi.args, phi.attr = OPS["f2f32"], (phis[index],), None
        return old

    *nodes, end = region
    region.clear()
    for node in nodes:
        if isinstance(node, If):
            for arm in (node.then, node.otherwise):
                _narrow_phis(arm, halves, [phi in halves for phi in node.results], breaks)
        elif isinstance(node, Loop):
            carried = [phi in halves for phi in node.params]
            node.args = narrowed(node.args, carried)
            _narrow_phis(node.body, halves, carried, [phi in halves for phi in node.results])
            node.body[:0] = widenings(node.params)
        region.append(node)
        if isinstance(node, If | Loop):
            region.extend(widenings(node.results))
    end.args = narrowed(end.args, breaks if end.op is BREAK else yields)
    region.append(end)
