"""Direct3D 9's multiply, which gives +0 if either factor is zero, even against an infinity or a NaN."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST
from fossil_compiler.ir.rules.pattern import FLUSHING, SPECIALS, Match, Rule, a, b, c, d, e, once, value
from fossil_compiler.isa.opcodes import OPCODES


class _Guard(NamedTuple):
    """`tested == 0 ? 0 : kept`"""

    tested: Node
    kept: Node


def _magnitude(node: Node) -> Node:
    while node.op.name in ("fneg", "fabs"):
        node = node.args[0]
    return node


def _is_zero(node: Node) -> bool:
    return node.op is CONST and value(node) == 0


def _guard(condition: Node, then: Node, otherwise: Node) -> _Guard | None:
    """The zero may also be spelt as the value that was found to be one."""
    if condition.op.name not in ("feq", "fne") or not _is_zero(condition.args[1]) or then.bits != 32:
        return None
    tested = _magnitude(condition.args[0])
    zero, kept = (then, otherwise) if condition.op.name == "feq" else (otherwise, then)
    return _Guard(tested, kept) if _is_zero(zero) or _magnitude(zero) is tested else None


def _factors(m: Match) -> tuple[Node, Node] | None:
    """Of `(a ? b : c) * d`. With a constant or a boolean as one factor, its comparison has been folded."""
    if (left := _guard(m.a, m.b, m.c)) is None:
        return None
    if _magnitude(m.d) is left.tested and left.kept.op is CONST and not _is_zero(left.kept):
        return left.kept, m.d
    if m.d.op.name != "select":
        return None
    right = _guard(*m.d.args)
    if right and _magnitude(left.kept) is right.tested and _magnitude(right.kept) is left.tested:
        return left.kept, right.kept
    if left.kept.op.name == "select" and left.kept.args[0] is m.d.args[0]:
        arms = list(zip(left.kept.args[1:], m.d.args[1:], strict=True))
        for (number, factor), zeros in (arms, arms[::-1]):
            if number.op is CONST and value(number) and factor is left.tested and all(map(_is_zero, zeros)):
                return left.kept, factor
    return None


def _is_fused_product(m: Match) -> bool:
    function = m.builder.function
    exists = OPCODES["v_fma_legacy_f32"].exists(function.target) and function.float32.denormals != "preserve"
    return exists and _factors(m) is not None


def _legacy(name: str, *addend: Any) -> Any:
    return lambda m: (name, *(_factors(m) or ()), *addend)


def _recognition() -> Iterator[Rule]:
    """Translators write the multiply with selects. It is recognised whatever the switches say."""
    guarded = ("select", a, b, c)
    yield Rule(("fmul", guarded, d), _legacy("fmul_legacy"), SPECIALS, _factors, switch=None)
    for factors in ((guarded, d), (d, guarded)):
        yield Rule(("ffma", *factors, e), _legacy("ffma_legacy", e), SPECIALS, _is_fused_product, switch=None)
    least, product = ("fmin", ("fabs", a), ("fabs", b)), ("fmul", a, b)
    for form in (
        ("select", ("feq", least, 0.0), 0.0, product),
        ("select", ("fne", least, 0.0), product, 0.0),
    ):
        yield Rule(form, ("fmul_legacy", a, b), when=lambda m: m.a.bits == 32, switch=None)


_ON = "legacy_mul"
RULES = (
    *_recognition(),
    Rule(("fmul_legacy", a, 0.0), 0.0, switch=_ON),
    Rule(("fmul_legacy", a, -0.0), 0.0, switch=_ON),
    Rule(("fmul_legacy", a, 1.0), a, SPECIALS | FLUSHING, switch=_ON),
    Rule(("fmul_legacy", a, -1.0), ("fneg", a), SPECIALS | FLUSHING, switch=_ON),
    Rule(("fmul_legacy", a, ("select", c, 1.0, 0.0)), ("select", c, a, 0.0), SPECIALS | FLUSHING, switch=_ON),
    Rule(("fmul_legacy", a, ("select", c, 0.0, 1.0)), ("select", c, 0.0, a), SPECIALS | FLUSHING, switch=_ON),
    Rule(("fmul_legacy", a, a), ("fmul", a, a), switch=_ON),
    Rule(("fneg", once("fmul_legacy", a, b)), ("fmul_legacy", a, ("fneg", b)), SPECIALS, switch=_ON),
)
