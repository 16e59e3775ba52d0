"""Booleans, bitwise logic and selects."""

from collections.abc import Iterator

from fossil_compiler.ir.rules.pattern import K, L, M, Match, Rule, a, b, c, d, once

_OPPOSITES = (("ieq", "ine"), ("ilt", "ige"), ("ult", "uge"), ("feq", "fne"))


def _all(m: Match) -> int:
    return True if m.a.bits == 1 else -1


def _none(m: Match) -> int:
    return False if m.a.bits == 1 else 0


def _families() -> Iterator[Rule]:
    for one, other in _OPPOSITES:
        yield Rule(("not", (one, a, b)), (other, a, b))
        yield Rule(("not", (other, a, b)), (one, a, b))
    # An operation on a choice between constants is a choice between its results.
    choice = ("select", c, K, L)
    for name in ("ieq", "ine", "feq", "fne", "ilt", "ige", "ult", "uge", "flt", "fge"):
        yield Rule((name, choice, M), ("select", c, (name, K, M), (name, L, M)))
    for name in ("ilt", "ige", "ult", "uge", "flt", "fge"):
        yield Rule((name, M, choice), ("select", c, (name, M, K), (name, M, L)))
    for name in ("i2f", "u2f", "f2i", "f2u", "f2f32"):
        yield Rule((name, choice), ("select", c, (name, K), (name, L)))
    for name in ("fadd", "iadd", "imul", "shl", "and"):
        yield Rule((name, once(*choice), M), ("select", c, (name, K, M), (name, L, M)))
    yield Rule(("fneg", once(*choice)), ("select", c, ("fneg", K), ("fneg", L)))
    for name, dual in (("and", "or"), ("or", "and")):
        yield Rule((name, a, a), a)
        yield Rule((name, (name, a, b), a), (name, a, b))
        yield Rule((name, (dual, a, b), a), a)
        yield Rule((name, (dual, ("not", a), b), a), (name, a, b))
        yield Rule((name, once("not", a), once("not", b)), ("not", (dual, a, b)))


RULES = (
    Rule(("not", ("not", a)), a),
    Rule(("and", a, 0), _none),
    Rule(("and", a, -1), a),
    Rule(("and", a, ("not", a)), _none),
    Rule(("or", a, 0), a),
    Rule(("or", a, -1), _all),
    Rule(("or", a, ("not", a)), _all),
    Rule(("xor", a, 0), a),
    Rule(("xor", a, -1), ("not", a)),
    Rule(("xor", a, a), _none),
    Rule(("xor", ("xor", a, b), b), a),
    *_families(),
    Rule(("select", c, a, a), a),
    Rule(("select", ("not", c), a, b), ("select", c, b, a)),
    Rule(("select", c, True, a), ("or", c, a)),
    Rule(("select", c, False, a), ("and", ("not", c), a)),
    Rule(("select", c, a, False), ("and", c, a)),
    Rule(("select", c, a, True), ("or", ("not", c), a)),
    Rule(("select", c, c, a), ("or", c, a)),
    Rule(("select", c, a, c), ("and", c, a)),
    Rule(("select", c, ("select", c, a, b), d), ("select", c, a, d)),
    Rule(("select", c, d, ("select", c, a, b)), ("select", c, d, b)),
    Rule(("select", c, once("select", d, a, b), b), ("select", ("and", c, d), a, b), late=True),
    Rule(("select", c, a, once("select", d, a, b)), ("select", ("or", c, d), a, b), late=True),
)
