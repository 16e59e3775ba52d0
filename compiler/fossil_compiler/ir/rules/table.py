"""The algebraic rules that the builder applies. Of those that match, the first wins."""

from collections.abc import Iterable

from fossil_compiler.ir.opcodes import Op
from fossil_compiler.ir.rules import floats, integers, legacy, logic, precision
from fossil_compiler.ir.rules.pattern import Rule, Shape, needs_uses, shapes

RULES = (*legacy.RULES, *precision.RULES, *floats.RULES, *integers.RULES, *logic.RULES)


class Candidates(dict[tuple[Op, ...], tuple[tuple[Shape, Rule], ...]]):
    """By an opcode and those of its arguments: the rules that could match. Mostly there are none."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = list(rules)
        self._by_root: dict[Op, list[tuple[Shape, Rule]]] = {}

    def __missing__(self, ops: tuple[Op, ...]) -> tuple[tuple[Shape, Rule], ...]:
        root = ops[0]
        if root not in self._by_root:
            rules = [rule for rule in self._rules if rule.pattern[0] == root.name]
            self._by_root[root] = [(shape, rule) for rule in rules for shape in shapes(rule.pattern)]
        found = self[ops] = tuple(pair for pair in self._by_root[root] if pair[0].admits(ops[1:]))
        return found


EARLY = Candidates(rule for rule in RULES if not rule.late and not needs_uses(rule.pattern))
LATE = Candidates(RULES)
