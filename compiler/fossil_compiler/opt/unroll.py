"""Unrolls loops that run a known number of times, within limits close to those of RADV."""

from collections.abc import Callable

from fossil_compiler.ir.builder import Values
from fossil_compiler.ir.nodes import Function, Loop, Node, walk
from fossil_compiler.ir.opcodes import BREAK
from fossil_compiler.opt.cost import cost_of
from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.opt.induction import count_trips
from fossil_compiler.opt.rebuilder import Rebuilder
from fossil_compiler.options import Options

# Iterations, and their total cost.
_PLAIN = 32, 832
_FREES_AN_ARRAY = 64, 4 * 832  # unrolling makes a local array's index constant
_ASKED_FOR = 1024, 20_000
_BUDGET = 60_000  # nodes that unrolling may add to one shader
_MAX_ROUNDS = 8


def unroll(function: Function, options: Options) -> None:
    """Inner loops go first, a level a round, so that an outer loop is judged by what is left of them."""
    budget = _BUDGET
    for _ in range(_MAX_ROUNDS):
        loops = (node for node in walk(function.body) if isinstance(node, Loop))
        if all(_plan(function, loop, lambda node: node, budget) is None for loop in loops):
            return
        unroller = _Unroller(function, options, budget)
        unroller.run()
        budget = unroller.budget
        remove_dead(function)


def _plan(
    function: Function, loop: Loop, outside: Callable[[Node], Node], budget: int
) -> tuple[int, int] | None:
    """If the loop should be unrolled: its trips, and the nodes that this adds."""
    if loop.attr == "keep":
        return None
    count = count_trips(function, loop, outside, (_ASKED_FOR if loop.attr else _FREES_AN_ARRAY)[0])
    if count is None:
        return None
    nodes = [node for node in walk(loop.body) if node not in count.known]
    frees_an_array = any(
        node.op.name.endswith("_local") and node.args[0] in count.known and node.attr.choices > 1
        for node in nodes
    )
    # Most of the time goes to an inner loop that stays, so copies of it gain little.
    if count.trips > 1 and not frees_an_array and any(isinstance(node, Loop) for node in nodes):
        return None
    if loop.attr or count.trips <= 1:
        max_trips, max_cost = _ASKED_FOR
    elif frees_an_array:
        max_trips, max_cost = _FREES_AN_ARRAY
    elif sum(node.op is BREAK for node in nodes) > 2:
        return None
    else:
        max_trips, max_cost = _PLAIN
    added = count.trips * len(nodes)
    if count.trips > max_trips or count.trips * cost_of(nodes) > max_cost or added > budget:
        return None
    return count.trips, added


class _Unroller(Rebuilder):
    def __init__(self, function: Function, options: Options, budget: int) -> None:
        super().__init__(function, options)
        self.budget = budget

    def loop(self, node: Loop, initial: tuple[Node, ...]) -> Values | None:
        plan = _plan(self.function, node, self.new.__getitem__, self.budget)
        if plan is None:
            return super().loop(node, initial)
        trips, added = plan
        self.budget -= added

        def copies(_: list[Node]) -> None:
            values: Values | None = initial
            for _trip in range(trips + 1):
                if values is not None:
                    self.new.update(zip(node.params, values, strict=True))
                    values = self.region(node.body)
            if values is not None:  # only the algebraic rules see that `x or true` holds
                self.builder.leave([self.builder.undef(phi.bits) for phi in node.results])

        # The copies stand in a loop that runs once, which the builder removes unless breaks need it.
        return self.builder.loop((), copies)
