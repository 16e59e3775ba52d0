"""Conversions between float widths, and the halves of words."""

from fossil_compiler.ir.rules.pattern import FLUSHING, K, L, Rule, a, b, c

_ON = "f2fmp"
RULES = (
    # Only lowering RelaxedPrecision makes f2fmp, so only it may be undone. No rule removes an f2f16.
    Rule(("f2f32", ("f2fmp", a)), a, switch=_ON),
    Rule(("f2fmp", ("f2f32", a)), a, switch=_ON),
    Rule(("f2fmp", ("fneg", a)), ("fneg", ("f2fmp", a)), switch=_ON),
    Rule(("f2fmp", ("fabs", ("f2f32", a))), ("fabs", a), switch=_ON),
    Rule(("f2fmp", ("select", c, K, L)), ("select", c, ("f2fmp", K), ("f2fmp", L)), switch=_ON),
    Rule(("f2fmp", a), ("f2f16", a), switch=None, late=True),
    Rule(
        ("pack_half_rtz", ("f2f32", a), ("f2f32", b)),
        ("pack16", a, b),
        FLUSHING,
        when=lambda m: m.builder.function.float16.denormals != "flush",
    ),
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
