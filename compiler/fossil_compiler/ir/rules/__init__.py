"""The algebraic rules that the builder applies. Of those that match, the first wins."""

from collections.abc import Iterable

from fossil_compiler.ir.opcodes import Op
from fossil_compiler.ir.rules import floats, integers, legacy, logic, precision
from fossil_compiler.ir.rules.pattern import Rule, Shape, shapes

RULES = (*legacy.RULES, *precision.RULES, *floats.RULES, *integers.RULES, *logic.RULES)


class Candidates(dict[tuple[Op, ...], tuple[tuple[Shape, Rule], ...]]):
    """By an opcode and those of its arguments: the rules that could match. Mostly there are none."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._by_root: dict[Op, list[tuple[Shape, Rule]]] = {}
        for rule in rules:
            for shape in shapes(rule.pattern):
                self._by_root.setdefault(shape.op, []).append((shape, rule))

    def __missing__(self, ops: tuple[Op, ...]) -> tuple[tuple[Shape, Rule], ...]:
        found = self[ops] = tuple(pair for pair in self._by_root.get(ops[0], ()) if pair[0].admits(ops[1:]))
        return found


CANDIDATES = Candidates(RULES)
