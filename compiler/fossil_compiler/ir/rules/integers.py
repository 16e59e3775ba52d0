"""Integer arithmetic. Constant terms move outwards, where they can become an instruction's offset."""

from collections.abc import Iterator

from fossil_compiler.ir.fold import WORD
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.rules.pattern import K, L, M, Match, Rule, a, b, c, once


def _is_power(constant: Node) -> bool:
    return int(constant.attr).bit_count() == 1


def _log(m: Match) -> int:
    return int(m.K.attr).bit_length() - 1


def _natural(m: Match) -> bool:
    return m.facts.is_natural(m.a)


def _both_natural(m: Match) -> bool:
    return m.facts.is_natural(m.a) and m.facts.is_natural(m.b)


def _below_k(m: Match) -> bool:
    return bool(m.facts.bound(m.a) < m.K.attr)


def _at_most_k(m: Match) -> bool:
    return bool(m.facts.bound(m.a) <= m.K.attr)


def _is_mask(pattern: int) -> bool:
    return pattern & pattern + 1 == 0


def _keeps_what_l_needs(m: Match) -> bool:
    """The low bits of a sum or product depend on the low bits of its arguments alone."""
    needed = (1 << int(m.L.attr).bit_length()) - 1
    return bool(m.K.attr & needed == needed)


def _shifts_fit(m: Match) -> bool:
    return bool(m.K.attr + m.L.attr < 32)


def _field_is_inside(m: Match) -> bool:
    return bool(m.L.attr + m.M.attr < 32 and not ((1 << m.M.attr) - 1) << m.L.attr & ~m.K.attr)


def _sum_shifts_apart(m: Match) -> bool:
    """(a + K) >> L is (a >> L) + (K >> L) if the sum does not wrap and the lost bits do not carry."""
    lost = (1 << (m.L.attr & 31)) - 1
    no_carry = (m.facts.possible_bits(m.a) & lost) + (m.K.attr & lost) <= lost
    return bool(no_carry and m.facts.bound(m.a) + m.K.attr <= WORD)


def _families() -> Iterator[Rule]:
    for name in ("iadd", "imul", "and", "or", "xor", "imin", "imax", "umin", "umax"):
        yield Rule((name, (name, a, K), L), (name, a, (name, K, L)))
    for name in ("imin", "imax", "umin", "umax"):
        yield Rule((name, a, a), a)
    for name in ("shl", "ushr", "ishr"):
        yield Rule((name, a, 0), a)
        yield Rule((name, 0, a), 0)
        yield Rule((name, a, ("and", b, 31)), (name, a, b))
        yield Rule((name, (name, a, K), L), (name, a, ("iadd", K, L)), when=_shifts_fit)
    for name in ("iadd", "isub", "imul", "or", "xor"):
        yield Rule(
            ("and", once(name, ("and", a, K), b), L), ("and", (name, a, b), L), when=_keeps_what_l_needs
        )
    for name, holds in (("ieq", True), ("ine", False)):
        yield Rule((name, a, a), holds)
        yield Rule((name, a, K), not holds, when=lambda m: m.K.attr & ~m.facts.possible_bits(m.a))
        yield Rule((name, ("iadd", a, K), L), (name, a, ("isub", L, K)))
        yield Rule((name, ("isub", a, b), 0), (name, a, b))
        yield Rule((name, ("xor", a, b), 0), (name, a, b))
    for less, not_less in (("ilt", "ige"), ("ult", "uge")):
        yield Rule((less, a, a), False)
        yield Rule((not_less, a, a), True)
    for name in ("ubfe", "ibfe"):
        yield Rule((name, a, b, 0), 0)
        yield Rule((name, ("and", a, K), L, M), (name, a, L, M), when=_field_is_inside)
        yield Rule(
            (name, ("ushr", a, K), L, M),
            (name, a, ("iadd", K, L), M),
            when=lambda m: m.K.attr + m.L.attr + m.M.attr <= 32 and m.K.attr + m.L.attr < 32,
        )
        yield Rule((name, ("ubfe", a, K, L), 0, L), (name, a, K, L), when=lambda m: m.K.attr + m.L.attr <= 32)


RULES = (
    Rule(("iadd", a, 0), a),
    Rule(("imul", a, 0), 0),
    Rule(("and", a, 0), 0, when=lambda m: m.a.bits == 32),
    *_families(),
    # Sums
    Rule(("iadd", ("iadd", a, K), b), ("iadd", ("iadd", a, b), K)),
    Rule(("iadd", ("isub", K, a), L), ("isub", ("iadd", K, L), a)),
    Rule(("iadd", ("isub", a, b), b), a),
    Rule(("iadd", ("isub", 0, a), b), ("isub", b, a)),
    Rule(("iadd", a, a), ("shl", a, 1)),
    Rule(("isub", a, a), 0),
    Rule(("isub", a, K), ("iadd", a, ("isub", 0, K))),
    Rule(("isub", ("iadd", a, b), b), a),
    Rule(("isub", a, ("iadd", a, b)), ("isub", 0, b)),
    Rule(("isub", a, ("isub", a, b)), b),
    Rule(("isub", a, ("isub", 0, b)), ("iadd", a, b)),
    Rule(("isub", L, ("iadd", a, K)), ("isub", ("isub", L, K), a)),
    Rule(("isub", ("iadd", a, K), b), ("iadd", ("isub", a, b), K)),
    # Products
    Rule(("imul", a, 1), a),
    Rule(("imul", a, -1), ("isub", 0, a)),
    Rule(("imul", ("iadd", a, K), L), ("iadd", ("imul", a, L), ("imul", K, L))),
    Rule(("imul", ("shl", a, K), L), ("imul", a, ("shl", L, K))),
    Rule(("imul", a, K), ("shl", a, _log), when=lambda m: _is_power(m.K)),
    Rule(("imul", a, ("select", c, 1, 0)), ("select", c, a, 0)),
    Rule(("umul_high", a, K), 0, when=lambda m: m.facts.bound(m.a) * m.K.attr <= WORD),
    # Division; opt/division.py lowers what is left
    Rule(("udiv", a, K), 0, when=_below_k),
    Rule(("umod", a, K), a, when=_below_k),
    Rule(("udiv", a, K), ("ushr", a, _log), when=lambda m: _is_power(m.K)),
    Rule(("umod", a, K), ("and", a, ("iadd", K, -1)), when=lambda m: _is_power(m.K)),
    Rule(("idiv", a, 1), a),
    Rule(("irem", a, 1), 0),
    Rule(("idiv", a, b), ("udiv", a, b), when=_both_natural),
    Rule(("irem", a, b), ("umod", a, b), when=_both_natural),
    # Shifts
    Rule(("shl", ("iadd", a, K), L), ("iadd", ("shl", a, L), ("shl", K, L))),
    Rule(("shl", ("imul", a, K), L), ("imul", a, ("shl", K, L))),
    Rule(("shl", ("ushr", a, K), K), ("and", a, ("shl", -1, K))),
    Rule(("shl", ("ishr", a, K), K), ("and", a, ("shl", -1, K))),
    Rule(
        ("shl", ("ibfe", a, 0, K), L), ("shl", a, L), when=lambda m: (m.K.attr & 31) + (m.L.attr & 31) >= 32
    ),
    Rule(("shl", ("and", a, K), L), ("shl", a, L), when=lambda m: not ~m.K.attr << (m.L.attr & 31) & WORD),
    Rule(("ushr", a, K), 0, when=lambda m: not m.facts.bound(m.a) >> (m.K.attr & 31)),
    Rule(("ushr", ("shl", a, K), K), ("and", a, ("ushr", -1, K))),
    Rule(
        ("ushr", ("shl", a, K), L),
        lambda m: ("shl", a, ("isub", K, L)) if m.K.attr > m.L.attr else ("ushr", a, ("isub", L, K)),
        when=lambda m: m.K.attr | m.L.attr < 32 and m.facts.bound(m.a) << m.K.attr <= WORD,
    ),
    Rule(("ushr", ("iadd", a, K), L), ("iadd", ("ushr", a, L), ("ushr", K, L)), when=_sum_shifts_apart),
    Rule(("ushr", ("and", a, K), L), ("and", ("ushr", a, L), ("ushr", K, L))),
    Rule(("ishr", a, b), ("ushr", a, b), when=_natural),
    Rule(
        ("ishr", ("shl", a, K), L),
        ("ibfe", a, ("isub", L, K), ("isub", 32, L)),
        when=lambda m: 0 < m.K.attr <= m.L.attr < 32,
    ),
    # Masks and fields
    Rule(("and", a, K), 0, when=lambda m: m.a.bits == 32 and not m.facts.possible_bits(m.a) & m.K.attr),
    Rule(("and", a, K), a, when=lambda m: m.a.bits == 32 and not m.facts.possible_bits(m.a) & ~m.K.attr),
    Rule(("and", ("or", a, b), K), ("and", a, K), when=lambda m: not m.facts.possible_bits(m.b) & m.K.attr),
    Rule(
        ("and", ("iadd", a, b), K),
        ("and", a, K),
        when=lambda m: not m.K.attr >> m.facts.low_zeros(m.b),
    ),
    Rule(("and", ("ibfe", a, 0, L), K), ("and", a, K), when=lambda m: not m.K.attr >> (m.L.attr & 31)),
    Rule(
        ("and", ("ushr", a, L), K),
        ("ubfe", a, L, lambda m: m.K.attr.bit_length()),
        when=lambda m: _is_mask(m.K.attr) and m.K.attr < WORD,
        late=True,
    ),
    Rule(("ubfe", a, 0, K), ("and", a, lambda m: (1 << (m.K.attr & 31)) - 1)),
    Rule(("ubfe", a, K, L), ("ushr", a, K), when=lambda m: m.K.attr < 32 <= m.K.attr + (m.L.attr & 31)),
    Rule(("ibfe", a, 0, K), a, when=lambda m: not 2 * m.facts.bound(m.a) >> (m.K.attr & 31)),
    # Bounds
    Rule(("umin", a, K), a, when=_at_most_k),
    Rule(("umin", a, 0), 0),
    Rule(("umax", a, 0), a),
    Rule(("imax", a, 0), a, when=_natural),
    Rule(("imin", a, K), a, when=lambda m: m.K.attr < 2**31 and _at_most_k(m)),
    Rule(("ult", a, 0), False),
    Rule(("uge", a, 0), True),
    Rule(("ult", a, K), True, when=_below_k),
    Rule(("uge", a, K), False, when=_below_k),
    Rule(("ult", K, a), False, when=_at_most_k),
    Rule(("uge", K, a), True, when=_at_most_k),
    Rule(("ilt", a, b), ("ult", a, b), when=_both_natural),
    Rule(("ige", a, b), ("uge", a, b), when=_both_natural),
    Rule(("select", ("ilt", a, b), a, b), ("imin", a, b)),
    Rule(("select", ("ilt", a, b), b, a), ("imax", a, b)),
    Rule(("select", ("ult", a, b), a, b), ("umin", a, b)),
    Rule(("select", ("ult", a, b), b, a), ("umax", a, b)),
)
