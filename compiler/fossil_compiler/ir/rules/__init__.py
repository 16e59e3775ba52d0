"""The algebraic rules that the builder applies. Of those that match, the first wins."""

from functools import cache

from fossil_compiler.ir.opcodes import Op
from fossil_compiler.ir.rules import floats, integers, legacy, logic, precision
from fossil_compiler.ir.rules.pattern import Rule, Shape, shapes

RULES = (*legacy.RULES, *precision.RULES, *floats.RULES, *integers.RULES, *logic.RULES)


@cache
def _bucket(op: Op) -> list[tuple[Shape, Rule]]:
    return [(shape, rule) for rule in RULES if rule.pattern[0] == op.name for shape in shapes(rule.pattern)]


class _Candidates(dict[tuple[Op, ...], tuple[tuple[Shape, Rule], ...]]):
    def __missing__(self, ops: tuple[Op, ...]) -> tuple[tuple[Shape, Rule], ...]:
        found = self[ops] = tuple(pair for pair in _bucket(ops[0]) if pair[0].admits(ops[1:]))
        return found


CANDIDATES = _Candidates()
"""By an opcode and those of its arguments: the rules that could match. Mostly there are none."""
