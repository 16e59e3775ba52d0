"""Conversions between float widths, and the halves of words."""

from collections.abc import Iterator

from fossil_compiler.ir.rules.pattern import FLUSHING, K, L, Match, Rule, a, b, c


def _keeps_denormals(m: Match) -> bool:
    return m.builder.function.float16.denormals != "flush"


def _lossless(narrow: str) -> Iterator[Rule]:
    """Narrowing what was widened gives it back, so no switch for f16 or for RelaxedPrecision owns these."""
    # RelaxedPrecision demands no flush.
    when = _keeps_denormals if narrow == "f2f16" else None
    yield Rule((narrow, ("f2f32", a)), a, when=when)
    yield Rule((narrow, ("fneg", ("f2f32", a))), ("fneg", a), when=when)
    yield Rule((narrow, ("fabs", ("f2f32", a))), ("fabs", a), when=when)
    yield Rule((narrow, ("select", c, K, L)), ("select", c, (narrow, K), (narrow, L)))


RULES = (
    *_lossless("f2f16"),
    *_lossless("f2fmp"),
    # Only lowering RelaxedPrecision makes f2fmp, so only its loss of precision may be undone.
    Rule(("f2f32", ("f2fmp", a)), a, switch="f2fmp"),
    Rule(("f2fmp", ("fneg", a)), ("fneg", ("f2fmp", a))),
    Rule(("f2fmp", a), ("f2f16", a), switch=None, late=True),
    Rule(
        ("pack_half_rtz", ("f2f32", a), ("f2f32", b)),
        ("pack16", a, b),
        FLUSHING,
        when=_keeps_denormals,
    ),
    Rule(
        ("pack_half_rtz", ("f2f32", a), K),
        ("pack16", a, ("low16", ("pack_half_rtz", K, K))),
        FLUSHING,
        when=_keeps_denormals,
    ),
    # A 64-bit value is mostly just its two words.
    Rule(("low32", ("pack64", a, b)), a, switch=None),
    Rule(("high32", ("pack64", a, b)), b, switch=None),
    Rule(("pack64", ("low32", a), ("high32", a)), a, switch=None),
    *(Rule((name, a, 0), a) for name in ("iadd64", "isub64", "shl64", "ushr64", "ishr64")),
    Rule(("low16", ("zext16", a)), a),
    Rule(("low16", ("pack16", a, b)), a),
    Rule(("high16", ("pack16", a, b)), b),
    Rule(("low16", ("ushr", a, 16)), ("high16", a)),
    Rule(("low16", ("and", a, 0xFFFF)), ("low16", a)),
    Rule(("high16", ("shl", a, 16)), ("low16", a)),
    Rule(("zext16", ("low16", a)), ("and", a, 0xFFFF)),
    Rule(("zext16", ("high16", a)), ("ushr", a, 16)),
    Rule(("pack16", ("low16", a), ("high16", a)), a),
    Rule(("or", ("zext16", a), ("shl", ("zext16", b), 16)), ("pack16", a, b)),
)
