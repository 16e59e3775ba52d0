"""Direct3D 9's multiply, which gives +0 if either factor is zero, even against an infinity or a NaN."""

from collections.abc import Iterator
from typing import Any

from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.rules.pattern import FLUSHING, SPECIALS, K, Match, Rule, a, b, c, d, once, value


def _unless_zero(tested: Any, kept: Any) -> tuple[Any, Any]:
    return ("select", ("feq", tested, 0.0), 0.0, kept), ("select", ("fne", tested, 0.0), kept, 0.0)


def _magnitude(node: Node) -> Node:
    while node.op.name in ("fneg", "fabs"):
        node = node.args[0]
    return node


def _is_f32(m: Match) -> bool:
    return m.a.bits == 32


def _guard_each_other(m: Match) -> bool:
    return _is_f32(m) and _magnitude(m.a) is _magnitude(m.c) and _magnitude(m.b) is _magnitude(m.d)


def _guards_constant(m: Match) -> bool:
    return _is_f32(m) and _magnitude(m.a) is _magnitude(m.c) and value(m.K) != 0


def _recognition() -> Iterator[Rule]:
    """Translators write the multiply with selects. It is recognised whatever the switches say."""
    product = ("fmul_legacy", a, b)
    for left in _unless_zero(d, a):
        for right in _unless_zero(c, b):
            yield Rule(("fmul", left, right), product, SPECIALS, _guard_each_other, switch=None)
    # With a constant or a boolean as one factor, its comparison has been folded by now.
    for right in _unless_zero(c, K):
        yield Rule(("fmul", a, right), ("fmul_legacy", a, K), SPECIALS, _guards_constant, switch=None)
    for factor, right in (
        (("select", c, 1.0, 0.0), ("select", c, a, 0.0)),
        (("select", c, 0.0, 1.0), ("select", c, 0.0, a)),
    ):
        for left in _unless_zero(a, factor):
            yield Rule(("fmul", left, right), ("fmul_legacy", a, factor), SPECIALS, _is_f32, switch=None)
    for guarded in _unless_zero(("fmin", ("fabs", a), ("fabs", b)), ("fmul", a, b)):
        yield Rule(guarded, product, when=_is_f32, switch=None)


_ON = "legacy_mul"
RULES = (
    *_recognition(),
    Rule(("fmul_legacy", a, 0.0), 0.0, switch=_ON),
    Rule(("fmul_legacy", a, -0.0), 0.0, switch=_ON),
    Rule(("fmul_legacy", a, 1.0), a, SPECIALS | FLUSHING, switch=_ON),
    Rule(("fmul_legacy", a, -1.0), ("fneg", a), SPECIALS | FLUSHING, switch=_ON),
    Rule(("fmul_legacy", a, ("select", c, 1.0, 0.0)), ("select", c, a, 0.0), SPECIALS | FLUSHING, switch=_ON),
    Rule(("fmul_legacy", a, ("select", c, 0.0, 1.0)), ("select", c, 0.0, a), SPECIALS | FLUSHING, switch=_ON),
    Rule(("fneg", once("fmul_legacy", a, b)), ("fmul_legacy", a, ("fneg", b)), SPECIALS, switch=_ON),
)
