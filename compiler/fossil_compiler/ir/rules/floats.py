"""Float arithmetic."""

from collections.abc import Iterator
from typing import Any

from fossil_compiler.ir.facts import is_integral, is_nonnegative, is_unit, obeys_denormal_mode
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.rules.pattern import (
    FLUSHING,
    ROUNDING,
    SPECIALS,
    K,
    L,
    Match,
    Rule,
    a,
    b,
    c,
    d,
    once,
    value,
)

LOOSE = ROUNDING | SPECIALS
ALL = ROUNDING | SPECIALS | FLUSHING
_NORMAL = {16: (2.0**-14, 65504.0), 32: (2.0**-126, 2.0**127), 64: (2.0**-1022, 2.0**1023)}
_MAX_PRODUCTS = 6
_KL = ("fmul", K, L)


def _product_is_normal(m: Match) -> bool:
    smallest, largest = _NORMAL[m.K.bits]
    return smallest <= abs(value(m.K) * value(m.L)) <= largest


def _nonnegative(m: Match) -> bool:
    return is_nonnegative(m.a)


def _first_product_could_fuse(m: Match) -> bool:
    """In a sum of products the first has nothing to fuse with, unless another term moves in beside it."""

    def is_lone(node: Node, name: str) -> bool:
        return node.op.name == name and m.builder.uses.get(node) == 1 and not node.precise

    if is_lone(m.d.args[0] if m.d.op.name == "fneg" else m.d, "fmul"):
        return False
    rest = m.a
    for _ in range(_MAX_PRODUCTS):
        if not is_lone(rest, "fadd") or not is_lone(rest.args[1], "fmul"):
            break
        rest = rest.args[0]
    return is_lone(rest, "fmul")


def _powers() -> Iterator[Rule]:
    """pow(a, K) is exp2(log2(a) * K): three instructions, two of them at quarter rate."""
    square = ("fmul", a, a)
    cube = ("fmul", square, a)
    fourth = ("fmul", square, square)
    cheaper: dict[float, Any] = {
        0.5: ("fsqrt", a),
        -0.5: ("frsq", a),
        1.5: ("fmul", ("fsqrt", a), a),
        2.0: square,
        -2.0: ("frcp", square),
        3.0: cube,
        4.0: fourth,
        5.0: ("fmul", fourth, a),
        6.0: ("fmul", cube, cube),
        8.0: ("fmul", fourth, fourth),
    }
    for exponent, replacement in cheaper.items():
        yield Rule(("fexp2", ("fmul", ("flog2", a), exponent)), replacement, LOOSE)


def _comparisons() -> Iterator[Rule]:
    for name in ("flt", "fge", "feq", "fne"):
        yield Rule((name, a, -0.0), (name, a, 0.0))
        yield Rule((name, ("fneg", a), ("fneg", b)), (name, b, a))
        yield Rule((name, ("fneg", a), K), (name, ("fneg", K), a))
        yield Rule((name, once("fadd", a, b), 0.0), (name, a, ("fneg", b)), LOOSE)
    for name in ("flt", "fge"):
        yield Rule((name, -0.0, a), (name, 0.0, a))
        yield Rule((name, K, ("fneg", a)), (name, a, ("fneg", K)))
        yield Rule((name, 0.0, once("fadd", a, b)), (name, ("fneg", b), a), LOOSE)
    for name in ("feq", "fne"):
        yield Rule((name, ("fabs", a), 0.0), (name, a, 0.0))


RULES = (
    Rule(("fneg", ("fneg", a)), a),
    Rule(("fneg", once("fmul", a, b)), ("fmul", a, ("fneg", b))),
    Rule(("fabs", ("fneg", a)), ("fabs", a)),
    Rule(("fabs", ("fabs", a)), ("fabs", a)),
    Rule(("fabs", a), a, SPECIALS, _nonnegative),
    # Sums
    Rule(("fadd", a, -0.0), a, FLUSHING),
    Rule(("fadd", a, 0.0), a, ALL),
    Rule(("fadd", a, ("fneg", a)), 0.0, LOOSE),
    Rule(("fadd", ("fadd", a, K), L), ("fadd", a, ("fadd", K, L)), LOOSE),
    Rule(("fadd", ("fneg", ("fadd", a, K)), L), ("fadd", ("fneg", a), ("fadd", L, ("fneg", K))), LOOSE),
    Rule(("fadd", ("fadd", a, b), ("fneg", a)), b, ALL),
    Rule(("fadd", ("fadd", b, ("fneg", a)), a), b, ALL),
    Rule(("fadd", a, ("fneg", ("ffloor", a))), ("ffract", a), LOOSE),
    Rule(("fadd", ("fmul", a, K), ("fmul", a, L)), ("fmul", a, ("fadd", K, L)), LOOSE),
    Rule(("fadd", once("fadd", once("fadd", a, K), b), L), ("fadd", ("fadd", a, b), ("fadd", K, L)), LOOSE),
    Rule(
        ("fadd", once("fadd", a, once("fmul", b, c)), d),
        ("fadd", ("fadd", a, d), ("fmul", b, c)),
        LOOSE,
        _first_product_could_fuse,
        late=True,
    ),
    # Products
    Rule(("fmul", a, 0.0), 0.0, LOOSE),
    Rule(("fmul", a, -0.0), 0.0, LOOSE),
    Rule(("fmul", a, 1.0), a, FLUSHING),
    Rule(("fmul", a, 1.0), a, when=lambda m: obeys_denormal_mode(m.a)),
    Rule(("fmul", a, -1.0), ("fneg", a), FLUSHING),
    Rule(("fmul", ("fneg", a), ("fneg", b)), ("fmul", a, b)),
    Rule(("fmul", ("fneg", a), K), ("fmul", a, ("fneg", K))),
    Rule(("fmul", ("fabs", a), ("fabs", a)), ("fmul", a, a)),
    Rule(("fmul", ("fmul", a, K), L), ("fmul", a, _KL), LOOSE, _product_is_normal),
    Rule(
        ("fmul", once("fmul", once("fmul", a, K), b), L),
        ("fmul", ("fmul", a, b), _KL),
        LOOSE,
        _product_is_normal,
    ),
    Rule(
        ("fmul", once("fmul", a, K), once("fmul", b, L)),
        ("fmul", ("fmul", a, b), _KL),
        LOOSE,
        _product_is_normal,
    ),
    Rule(("fmul", a, ("select", c, 1.0, 0.0)), ("select", c, a, 0.0), ALL),
    Rule(("fmul", a, ("select", c, 0.0, 1.0)), ("select", c, 0.0, a), ALL),
    Rule(("fmul", a, ("frcp", a)), 1.0, LOOSE),
    Rule(("fmul", ("fsqrt", a), ("fsqrt", a)), a, ALL),
    Rule(("fmul", once("fexp2", a), once("fexp2", b)), ("fexp2", ("fadd", a, b)), LOOSE),
    Rule(("ffma", a, 1.0, b), ("fadd", a, b)),
    Rule(("ffma", 1.0, a, b), ("fadd", a, b)),
    Rule(("ffma", a, b, -0.0), ("fmul", a, b)),
    # Reciprocals, roots and powers
    Rule(("frcp", ("frcp", a)), a, ALL),
    Rule(("frcp", ("fsqrt", a)), ("frsq", a), ROUNDING),
    Rule(("frcp", ("frsq", a)), ("fsqrt", a), ROUNDING),
    Rule(("frcp", once("fexp2", a)), ("fexp2", ("fneg", a)), LOOSE),
    Rule(("fexp2", ("flog2", a)), a, ALL),
    Rule(("fexp2", ("fneg", ("flog2", a))), ("frcp", a), LOOSE),
    Rule(("flog2", ("fexp2", a)), a, ALL),
    *_powers(),
    # Clamps
    Rule(("fmin", a, a), a, FLUSHING),
    Rule(("fmax", a, a), a, FLUSHING),
    Rule(("fmax", a, ("fneg", a)), ("fabs", a), SPECIALS | FLUSHING),
    Rule(("fmin", ("fmax", a, 0.0), 1.0), ("fsat", a), SPECIALS),
    Rule(("fmax", ("fmin", a, 1.0), 0.0), ("fsat", a), SPECIALS),
    Rule(("fmax", a, 0.0), a, ALL, _nonnegative),
    Rule(("fmin", a, 1.0), ("fsat", a), LOOSE, _nonnegative),
    Rule(("fmin", ("fmin", a, K), L), ("fmin", a, ("fmin", K, L))),
    Rule(("fmax", ("fmax", a, K), L), ("fmax", a, ("fmax", K, L))),
    Rule(("fmin", ("fmin", a, b), a), ("fmin", a, b)),
    Rule(("fmax", ("fmax", a, b), a), ("fmax", a, b)),
    Rule(("fsat", ("fsat", a)), ("fsat", a)),
    Rule(("fsat", ("fmax", a, 0.0)), ("fsat", a)),
    Rule(("fsat", ("fmin", a, 1.0)), ("fsat", a), SPECIALS),
    Rule(("fsat", a), a, ALL, lambda m: is_unit(m.a)),
    Rule(("select", once("flt", a, b), a, b), ("fmin", a, b), LOOSE),
    Rule(("select", once("flt", a, b), b, a), ("fmax", a, b), LOOSE),
    # Whole numbers
    *(
        Rule((name, a), a, when=lambda m: is_integral(m.a))
        for name in ("ffloor", "fceil", "ftrunc", "fround_even")
    ),
    Rule(("f2i", ("ftrunc", a)), ("f2i", a)),
    Rule(("f2u", ("ftrunc", a)), ("f2u", a)),
    Rule(("f2u", ("ffloor", a)), ("f2u", a)),
    Rule(("f2i", ("ffloor", a)), ("f2i", a), when=_nonnegative),
    Rule(("i2f", a), ("u2f", a), when=lambda m: m.facts.is_natural(m.a)),
    Rule(("f2i", ("u2f", a)), a, when=lambda m: m.facts.bound(m.a) <= 2**24),
    Rule(("f2u", ("u2f", a)), a, when=lambda m: m.facts.bound(m.a) <= 2**24),
    Rule(("i2f", once("f2i", a)), ("ftrunc", a), LOOSE),
    *_comparisons(),
    Rule(("flt", 0.0, ("fmax", a, 0.0)), ("flt", 0.0, a)),
    Rule(("flt", 0.0, ("fsat", a)), ("flt", 0.0, a)),
    Rule(("flt", a, 0.0), False, when=_nonnegative),
)
