"""Loop counters: how far they go, and how often a loop runs."""

from collections.abc import Callable
from typing import NamedTuple

from fossil_compiler.ir.fold import fold
from fossil_compiler.ir.nodes import Function, If, Loop, Node
from fossil_compiler.ir.opcodes import BREAK, CONST, YIELD

_INT_MAX = 2**31 - 1


def exit_conditions(loop: Loop) -> list[Node]:
    """The conditions that are tested in every iteration, and end the loop if they hold."""
    return [node.args[0] for node in loop.body if isinstance(node, If) and node.then[-1].op is BREAK]


def counter_bound(loop: Loop, index: int, first_bound: int) -> int | None:
    """The largest value of a parameter that counts up from a natural number to a limit."""
    if loop.body[-1].op is not YIELD:
        return None
    param, following = loop.params[index], loop.body[-1].args[index]
    if following.op.name != "iadd" or following.args[0] is not param or following.args[1].op is not CONST:
        return None
    step: int = following.args[1].attr
    if first_bound + step > _INT_MAX:
        return None
    for condition in exit_conditions(loop):
        name = condition.op.name
        if name in ("ige", "uge", "ieq", "ilt", "ult"):
            inclusive = name.endswith("lt")
            counter, limit = condition.args[::-1] if inclusive else condition.args
            if counter not in (param, following) or name == "ieq":
                continue
            if limit.op is CONST and limit.attr + step <= _INT_MAX:
                return max(first_bound, int(limit.attr) + step - (not inclusive))
            if name == "ige" and step == 1:
                return _INT_MAX
    return None


class Count(NamedTuple):
    trips: int  # at most this many iterations run to their end
    known: set[Node]  # the loop's values that are constant in each iteration


def count_trips(function: Function, loop: Loop, outside: Callable[[Node], Node], limit: int) -> Count | None:
    """Run the part of the loop that depends on constants alone. `outside` looks up a value from before it."""
    if loop.body[-1].op is not YIELD:
        return None
    following = dict(zip(loop.params, loop.body[-1].args, strict=True))
    inside = {*loop.params, *loop.body}
    inside.update(phi for node in loop.body if isinstance(node, If | Loop) for phi in node.results)
    values: dict[Node, int] = {
        arg: outside(arg).attr
        for node in (loop, *loop.body)
        for arg in node.args
        if arg not in inside and outside(arg).op is CONST
    }
    counters = {
        param: values[first] for param, first in zip(loop.params, loop.args, strict=True) if first in values
    }
    while True:
        known = {*counters, *values}
        for node in loop.body:
            if node.op.pure and node.args and node.attr is None and known.issuperset(node.args):
                known.add(node)
        if all(following[param] in known for param in counters):
            break
        counters = {param: first for param, first in counters.items() if following[param] in known}
    conditions = [part for condition in exit_conditions(loop) for part in _alternatives(condition, inside)]
    conditions = [condition for condition in conditions if condition in known]
    if not conditions:
        return None
    needed: set[Node] = set()
    pending = list(conditions)
    while pending:
        node = pending.pop()
        if node not in needed and node not in values:
            needed.add(node)
            pending += [following[node]] if node in counters else node.args
    program = [node for node in loop.body if node in needed]
    values |= {param: first for param, first in counters.items() if param in needed}
    for trips in range(limit + 1):
        for node in program:
            value = fold(
                function, node.op.name, [values[arg] for arg in node.args], node.args[0].bits, node.bits, None
            )
            if value is None:
                return None
            values[node] = value
        if any(values[condition] for condition in conditions):
            return Count(trips, known)
        values |= {param: values[following[param]] for param in counters if param in needed}
    return None


def _alternatives(condition: Node, inside: set[Node]) -> list[Node]:
    return [condition, *condition.args] if condition.op.name == "or" and condition in inside else [condition]
