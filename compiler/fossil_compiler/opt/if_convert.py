"""Replaces branches around little work by selects, and joins a branch that only holds another with it."""

from fossil_compiler.ir.builder import Values
from fossil_compiler.ir.nodes import Function, If, Node, Region, walk
from fossil_compiler.ir.opcodes import BREAK, CONST, UNDEF, YIELD
from fossil_compiler.opt.cost import can_speculate, cost_of
from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.opt.rebuilder import Rebuilder
from fossil_compiler.options import Options

_LIMITS = {None: 8, "flatten": 64, "keep": -1}  # by the branch's hint
_KILLS = ("discard", "demote")


def if_convert(function: Function, options: Options) -> None:
    branches = (node for node in walk(function.body) if isinstance(node, If) and node.then[-1].op is YIELD)
    if any(
        _is_flat(node.then[:-1], node.otherwise[:-1], node.attr)
        or _inner(node.then[:-1], node.otherwise[:-1], node.attr)
        for node in branches
    ):
        _Converter(function, options).run()
        remove_dead(function)


def _is_cheap(nodes: Region, hint: str | None) -> bool:
    return all(map(can_speculate, nodes)) and cost_of(nodes) <= _LIMITS[hint]


def _is_flat(then: Region, otherwise: Region, hint: str | None) -> bool:
    return _is_cheap([node for node in then + otherwise if node.op.name not in _KILLS], hint)


def _inner(then: Region, otherwise: Region, hint: str | None) -> If | None:
    """The branch that ends `then`, if there is little else and neither has an `else`."""
    last = then[-1] if then and not otherwise else None
    if isinstance(last, If) and len(last.otherwise) == 1 and last.otherwise[0].op is YIELD:
        return last if last.attr != "keep" and _is_cheap(then[:-1], hint) else None
    return None


class _Converter(Rebuilder):
    def branch(self, node: If, condition: Node) -> Values | None:
        if condition.op is CONST or condition.op is UNDEF:
            return super().branch(node, condition)
        b = self.builder
        scope = b.open()
        xs = self.arm(node, True)
        then = b.close(scope)
        scope = b.open()
        ys = self.arm(node, False)
        otherwise = b.close(scope)
        b.precise = b.relaxed = False
        if xs is not None and ys is not None:
            if _is_flat(then, otherwise, node.attr):
                self._hoist(then, condition)
                self._hoist(otherwise, b.emit("not", condition))
                return [b.emit("select", condition, x, y) for x, y in zip(xs, ys, strict=True)]
            if inner := _inner(then, otherwise, node.attr):
                b.adopt(then[:-1])
                return self._merge(condition, inner, xs, ys)
        return b.join(condition, then, xs, otherwise, ys, node.attr)

    def _hoist(self, arm: Region, condition: Node) -> None:
        b = self.builder
        b.adopt([node for node in arm if node.op.name not in _KILLS])
        for node in arm:
            if node.op.name in _KILLS:
                b.emit(node.op, b.emit("and", condition, node.args[0]))

    def _merge(self, condition: Node, inner: If, xs: Values, ys: Values) -> Values | None:
        b = self.builder
        both = b.emit("and", condition, inner.args[0])
        skipped = dict(zip(inner.results, inner.otherwise[0].args, strict=True))
        others = [b.emit("select", condition, skipped.get(x, x), y) for x, y in zip(xs, ys, strict=True)]
        if inner.then[-1].op is BREAK:
            return b.join(both, inner.then, None, [], others, inner.attr)
        taken = dict(zip(inner.results, inner.then[-1].args, strict=True))
        values = [taken.get(x, other) for x, other in zip(xs, others, strict=True)]
        return b.join(both, inner.then[:-1], values, [], others, inner.attr)
