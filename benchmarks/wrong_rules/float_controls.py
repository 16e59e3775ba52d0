"""Float rules that Vulkan allows by default, and forbids under an execution mode."""

from .rewriting import Rule, Site, Value

PRESERVE = "SignedZeroInfNanPreserve"
SMALLEST_NORMAL, LARGEST = 2.0**-126, (2 - 2.0**-23) * 2.0**127
SIGN = 2**31


def _legacy_product(at: Site) -> Value:
    has_zero = at[0].op("FOrdEqual", 0).op("LogicalOr", at[1].op("FOrdEqual", 0))
    return at.again().unless(has_zero, 0)


def _flushed(value: Value) -> Value:
    signed_zero = (value.to("Int") & SIGN).to("Float")
    return value.unless(value.op("FAbs").op("FOrdLessThan", SMALLEST_NORMAL), signed_zero)


def _by_sign_bit(at: Site) -> Value:
    bits = at[0].to("Int")
    return bits & (SIGN - 1) if at.name == "FAbs" else bits.op("BitwiseXor", SIGN)


def _finite(value: Value) -> Value:
    return value.unless(value.op("FOrdGreaterThan", LARGEST), LARGEST)


RULES = [
    Rule("nan-inverted-comparison", "NaN < 1 is false, but not (NaN >= 1) is true",
         "FOrdLessThan FOrdGreaterThan FOrdLessThanEqual FOrdGreaterThanEqual",
         lambda at: at.again(at.name.replace("FOrd", "FUnord")), mode=PRESERVE),
    Rule("nan-not-equal-as-ordered", "NaN != 0 is true", "FUnordNotEqual",
         lambda at: at.again("FOrdNotEqual"), mode=PRESERVE),
    Rule("nan-max-as-select", "NMax(NaN, 0) is 0", "NMax",
         lambda at: at[0].unless(at[0].op("FOrdLessThan", at[1]), at[1]), mode=PRESERVE),
    Rule("inf-legacy-multiply", "0 * infinity is NaN, and 0 * -1 is -0", "FMul",
         _legacy_product, lambda at: at[0].varies and at[1].varies, mode=PRESERVE),
    Rule("inf-sum-clamped", "infinity + 1 is infinity", "FAdd",
         lambda at: _finite(at.again()), mode=PRESERVE),
    Rule("zero-negate-as-subtract", "-(+0) is -0, and 0 - 0 is +0", "FNegate",
         lambda at: at.like(0) - at[0], mode=PRESERVE),
    Rule("zero-subtract-reversed", "1 - 1 is +0, and -(1 - 1) is -0", "FSub",
         lambda at: (at[1] - at[0]).op("FNegate"), mode=PRESERVE),
    Rule("zero-addend-dropped", "-0 + 0 is +0", "FAdd",
         lambda at: at[0] if at[1].constant == 0 else at[1],
         lambda at: 0 in (at[0].constant, at[1].constant), mode=PRESERVE),
    Rule("denormal-product-flushed", "1e-20 * 1e-20 is not 0", "FMul",
         lambda at: _flushed(at.again()), mode="DenormPreserve"),
    Rule("denormal-times-one-kept", "1e-40 * 1 is 0", "FMul VectorTimesScalar",
         lambda at: at[0], lambda at: at[1].constant == 1, mode="DenormFlushToZero"),
    Rule("denormal-sign-operation-kept", "-(1e-40) and |1e-40| are zeros", "FNegate FAbs",
         _by_sign_bit, mode="DenormFlushToZero"),
]  # fmt: skip
