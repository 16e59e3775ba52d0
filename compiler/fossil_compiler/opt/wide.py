"""Lowers what the hardware lacks for 64-bit values, so that only arithmetic and addresses still take them."""

from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region, walk
from fossil_compiler.ir.opcodes import OPS, PHI
from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.opt.rebuilder import rebuild
from fossil_compiler.options import Options

_HALVES = (OPS["low32"], OPS["high32"])
_NEWTON_STEPS = 2  # the hardware's estimates have about the precision of an f32


def lower_wide(function: Function, options: Options) -> None:
    if any(arg.bits == 64 for node in walk(function.body) for arg in node.args):
        _split_phis(function.body)
        rebuild(function, options, dict.fromkeys(("select", "frcp", "frsq", "fsqrt"), _lower))
        remove_dead(function)


def _lower(b: Builder, node: Node, args: tuple[Node, ...]) -> Node:
    name = node.op.name
    if node.bits != 64:
        return b.make(node.op, args, node.bits, node.attr)
    b.precise = True
    return _select(b, *args) if name == "select" else _refined(b, name, args[0])


def _select(b: Builder, condition: Node, x: Node, y: Node) -> Node:
    return b.emit(
        "pack64", *(b.emit("select", condition, b.emit(half, x), b.emit(half, y)) for half in _HALVES)
    )


def _refined(b: Builder, name: str, x: Node) -> Node:
    """Newton's method. For a zero or an infinity it gives NaN, and there the estimate is right."""
    one = b.float(1, 64)
    value = b.emit("frcp" if name == "frcp" else "frsq", x)
    for _ in range(_NEWTON_STEPS):
        if name == "frcp":
            value = b.emit("ffma", b.emit("ffma", b.emit("fneg", x), value, one), value, value)
        else:
            error = b.emit("ffma", b.emit("fneg", b.emit("fmul", x, value)), value, one)
            value = b.emit("ffma", b.emit("fmul", value, b.float(0.5, 64)), error, value)
    if name == "fsqrt":
        root = b.emit("fmul", x, value)
        rest = b.emit("ffma", b.emit("fneg", root), root, x)
        value = b.emit("ffma", b.emit("fmul", value, b.float(0.5, 64)), rest, root)
    return _select(b, b.emit("feq", value, value), value, b.emit(name, x))


def _split_phis(region: Region) -> None:
    """Each 64-bit phi becomes the packing of two new ones."""

    def taken_apart(values: tuple[Node, ...]) -> tuple[Node, ...]:
        words = []
        for value in values:
            parts = [Node(half, (value,), 32) for half in _HALVES] if value.bits == 64 else []
            region.extend(parts)
            words += parts or [value]
        return tuple(words)

    def packings(phis: list[Node]) -> list[Node]:
        wide = [phi for phi in phis if phi.bits == 64]
        for phi in wide:
            phi.op, phi.args, phi.attr = OPS["pack64"], (Node(PHI, (), 32), Node(PHI, (), 32)), None
        phis[:] = [word for phi in phis for word in (phi.args or (phi,))]
        return wide

    *nodes, end = region
    region.clear()
    for node in nodes:
        if isinstance(node, If | Loop):
            for inner in node.regions:
                _split_phis(inner)
            if isinstance(node, Loop):
                node.args = taken_apart(node.args)
                node.body[:0] = packings(node.params)
            region += [node, *packings(node.results)]
        else:
            region.append(node)
    end.args = taken_apart(end.args)
    region.append(end)
