"""Float rules that are wrong for ordinary finite numbers, whatever the float controls."""

from .rewriting import Rule, Site, Value


def _is_saturate(at: Site) -> bool:
    return (at[1].constant, at[2].constant) == (0, 1)


def _has_large_bound(at: Site) -> bool:
    return abs(at[2 if at.name == "FClamp" else 1].constant or 0) >= 16


def _unclamped_smoothstep(at: Site) -> Value:
    t = ((at[2] - at[0]) / (at[1] - at[0])).op("FMax", 0)
    return t * t * (t * -2 + 3)


def _guarded_normalize(at: Site) -> Value:
    square = at.emit("Dot", at.module.type(at.shape._replace(count=1)), at[0].id, at[0].id)
    return at[0].op("VectorTimesScalar", square.op("FMax", 1e-8).op("InverseSqrt"))


RULES = [
    Rule("large-clamp-dropped", "min(70000, 65504) is 65504", "FMin FMax NMin NMax FClamp",
         lambda at: at[0].op("FMax", at[1]) if at.name == "FClamp" else at[0], _has_large_bound),
    Rule("saturate-without-top", "saturate(2) is 1", "FClamp", lambda at: at[0].op("FMax", 0), _is_saturate),
    Rule("max-zero-as-saturate", "max(2, 0) is 2", "FMax NMax",
         lambda at: at[0].op("FClamp", 0, 1), lambda at: at[1].constant == 0),
    Rule("epsilon-as-zero", "max(0, 0.001) is 0.001", "FMax NMax",
         lambda at: at[0].op("FMax", 0), lambda at: 0 < (at[1].constant or 0) <= 0.001),
    Rule("min-max-of-bits", "min(-1, -2) is -2, whose bits are the larger integer", "FMin FMax",
         lambda at: at[0].to("Int").op("S" + at.name[1:], at[1].to("Int")),
         lambda at: at[0].varies and at[1].varies),
    Rule("strict-comparison-as-inclusive", "0.5 < 0.5 is false", "FOrdLessThan FOrdGreaterThan",
         lambda at: at.again(at.name + "Equal")),
    Rule("step-as-strict", "step(0.5, 0.5) is 1", "Step",
         lambda at: at.like(0).unless(at[1].op("FOrdGreaterThan", at[0]), 1)),
    Rule("round-as-floor-of-sum", "2^23 + 1 rounds to itself; roundEven(0.5) is 0", "Round RoundEven",
         lambda at: (at[0] + 0.5).op("Floor")),
    Rule("floor-as-trunc", "floor(-0.5) is -1", "Floor", lambda at: at.again("Trunc")),
    Rule("floor-through-integer", "floor(1e10) is 1e10", "Floor Trunc",
         lambda at: at.again().op("FClamp", -(2**31), 2**31)),  # NIR would fold the two conversions away
    Rule("ceil-as-floor-plus-one", "ceil(1) is 1", "Ceil", lambda at: at[0].op("Floor") + 1),
    Rule("fract-by-trunc", "fract(-0.25) is 0.75", "Fract", lambda at: at[0] - at[0].op("Trunc")),
    Rule("mod-as-rem", "mod(-1, 4) is 3", "FMod", lambda at: at.again("FRem")),
    Rule("f2i-rounds-down", "int(-0.5) is 0", "ConvertFToS",
         lambda at: at.with_operand(0, at[0].op("Floor"))),
    Rule("f2u-as-f2i", "uint(3e9) is 3000000000", "ConvertFToU", lambda at: at.again("ConvertFToS")),
    Rule("u2f-as-i2f", "float(0x80000000u) is positive", "ConvertUToF", lambda at: at.again("ConvertSToF")),
    Rule("i2f-of-16-bits", "float(32768) is positive", "ConvertSToF",
         lambda at: at.with_operand(0, at[0].op("ShiftLeftLogical", 16).op("ShiftRightArithmetic", 16))),
    Rule("dot-in-half-precision", "a dot product of 2049 needs 12 bits", "Dot",
         lambda at: at.again().op("QuantizeToF16")),
    Rule("divisor-in-half-precision", "2049 / 2049 is within 2.5 ULP of 1", "FDiv",
         lambda at: at[0] / at[1].op("QuantizeToF16"), lambda at: at[1].varies),
    Rule("exp-with-short-constant", "exp(10) is off by over 200 ULP, and 23 are allowed", "Exp",
         lambda at: (at[0] * 1.4427).op("Exp2")),
    Rule("pow-of-saturated-base", "pow(2, 2) is 4", "Pow", lambda at: at[0].op("FMin", 1).op("Pow", at[1])),
    Rule("sqrt-as-product-with-rsq", "sqrt(1e-12) is 1e-6", "Sqrt",
         lambda at: at[0] * at[0].op("FMax", 1e-10).op("InverseSqrt")),
    Rule("normalize-with-epsilon", "a vector of length 1e-5 becomes one of length 1", "Normalize",
         _guarded_normalize, lambda at: at.shape.count > 1),
    Rule("abs-distributed", "|1 - 2| is 1, and so is |dot((1, 1), (1, -2))|", "FAbs",
         lambda at: at.emit(at[0].name, at.definition.type, at[0][0].op("FAbs").id, at[0][1].op("FAbs").id),
         lambda at: at[0].name in ("Dot", "FAdd", "FSub")),
    Rule("mix-with-saturated-weight", "mix(0, 1, 2) is 2", "FMix",
         lambda at: at[0].op("FMix", at[1], at[2].op("FClamp", 0, 1)), lambda at: at[2].varies),
    Rule("smoothstep-without-top", "smoothstep(0, 1, 2) is 1", "SmoothStep", _unclamped_smoothstep),
]  # fmt: skip
