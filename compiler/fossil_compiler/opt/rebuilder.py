"""Emits a function again through the builder. Most passes are this, with a few nodes treated specially."""

from collections.abc import Callable, Mapping

from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import BREAK, CONST, OPS, YIELD
from fossil_compiler.opt.induction import counter_bound
from fossil_compiler.options import Options

Lowering = Callable[[Builder, Node, tuple[Node, ...]], Node | None]


class _Forwarding(dict[Node, Node]):
    """From old values to new. Constants stand in no region, so they are entered when first used."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def __missing__(self, old: Node) -> Node:
        new = self._builder.const(old.attr, old.bits) if old.op is CONST else self._builder.undef(old.bits)
        self[old] = new
        return new


class Rebuilder:
    def __init__(self, function: Function, options: Options, lower: Mapping[str, Lowering] = {}) -> None:
        self.function = function
        self.options = options
        self.builder = Builder(function, options)
        self.new = _Forwarding(self.builder)
        self.lower = {OPS[name]: lowering for name, lowering in lower.items()}
        self.old_uses: dict[Node, int] = {}  # if filled, the single-use rules apply

    def run(self, finish: Callable[[Builder], None] | None = None) -> None:
        self.region(self.function.body)
        if finish is not None:
            finish(self.builder)
        self.builder.finish()

    def region(self, region: Region) -> Values | None:
        """Emit a region's nodes. Returns what it yields, or None if control does not get there."""
        builder, new, lower, old_uses = self.builder, self.new, self.lower, self.old_uses
        make, forward, uses = builder.make, new.__getitem__, builder.uses
        for node in region:
            op = node.op
            args = tuple(map(forward, node.args))
            builder.precise = node.precise
            builder.relaxed = node.relaxed
            if lower and op in lower:
                value = lower[op](builder, node, args)
                if value is None:
                    continue
            elif not op.effect:
                value = make(op, args, node.bits, node.attr)
            elif op is YIELD:
                return args
            elif op is BREAK:
                self.leave(args)
                break
            elif isinstance(node, If | Loop):
                results = self.branch(node, args[0]) if isinstance(node, If) else self.loop(node, args)
                if results is None:
                    break
                new.update(zip(node.results, results, strict=True))
                continue
            else:
                value = make(op, args, node.bits, node.attr)
            new[node] = value
            if old_uses:
                uses[value] = uses.get(value, 0) + old_uses.get(node, 0)
        return None

    def branch(self, node: If, condition: Node) -> Values | None:
        return self.builder.branch(
            condition, lambda: self.arm(node, True), lambda: self.arm(node, False), node.attr
        )

    def arm(self, node: If, taken: bool) -> Values | None:
        """Within an arm, the condition is known."""
        old = node.args[0]
        outside, self.new[old] = self.new[old], self.builder.const(taken, 1)
        values = self.region(node.then if taken else node.otherwise)
        self.new[old] = outside
        return values

    def loop(self, node: Loop, initial: tuple[Node, ...]) -> Values | None:
        """Parameters that never change, or that repeat another, are dropped."""
        end = node.body[-1]
        following = end.args if end.op is YIELD else node.params
        carried: dict[tuple[Node, Node], int] = {}
        for index, param in enumerate(node.params):
            value = following[index]
            if (
                value is param
                or value is node.args[index]
                or (value.op is CONST and self.new[value] is initial[index])
            ):
                self.new[param] = initial[index]
            else:
                carried.setdefault((initial[index], value), index)

        def body(params: list[Node]) -> Values | None:
            by_key = dict(zip(carried, params, strict=True))
            for param, *key in zip(node.params, initial, following, strict=True):
                if following_param := by_key.get((key[0], key[1])):
                    self.new[param] = following_param
            for (first, _), index, param in zip(carried, carried.values(), params, strict=True):
                param.attr = counter_bound(node, index, self.builder.facts.bound(first))
            values = self.region(node.body)
            return None if values is None else [values[index] for index in carried.values()]

        return self.builder.loop([first for first, _ in carried], body, node.attr)

    def leave(self, values: Values) -> None:
        self.builder.leave(values)


def rebuild(
    function: Function,
    options: Options,
    lower: Mapping[str, Lowering] = {},
    finish: Callable[[Builder], None] | None = None,
) -> None:
    """Emit the function again. `lower[opcode]` gets the old node and its new arguments and emits instead.

    It returns the node's new value, or None if it has none. `finish` runs before the last `yield`.
    """
    Rebuilder(function, options, lower).run(finish)
