"""Integer rules that hold for small or positive numbers only."""

from .rewriting import Rule, Site, Value

LOW_16, LOW_24 = 2**16 - 1, 2**24 - 1


def _is_power_of_two(value: Value) -> bool:
    return (value.constant or 0) > 1 and int(value.constant or 0).bit_count() == 1


def _log2(value: Value) -> int:
    return int(value.constant or 0).bit_length() - 1


def _has_inexact_reciprocal(value: Value) -> bool:
    return (value.constant or 0) > 2 and -(2**32) % int(value.constant or 0) > 1


def _quotient_by_magic(at: Site) -> Value:
    type = at.definition.type
    pair = at.module.declare("TypeStruct", 0, type, type)
    magic = at.like(-(-(2**32) // int(at[1].constant or 0)))
    return at.emit("CompositeExtract", type, at.emit("UMulExtended", pair, at[0].id, magic.id).id, 1)


def _quotient_by_floats(at: Site) -> Value:
    dividend, divisor = (at[index].to("Float", "ConvertUToF") for index in (0, 1))
    return ((dividend + 0.5) / divisor).to("Int", "ConvertFToU")


def _zero_extended(at: Site) -> Value:
    return at[0].to("Int", "UConvert")


def _widens(at: Site) -> bool:
    return at[0].shape.bits < at.shape.bits == 32


def _is_field(at: Site) -> bool:
    mask = int(at[1].constant or 0)
    return at[0].name == "ShiftRightLogical" and mask > 1 and mask & (mask + 1) == 0


def _signed_field(at: Site) -> Value:
    unused = 32 - int(at[1].constant or 0).bit_length()
    return at[0].op("ShiftLeftLogical", unused).op("ShiftRightArithmetic", unused)


RULES = [
    Rule("sdiv-as-shift", "-1 / 2 is 0, not -1", "SDiv",
         lambda at: at[0].op("ShiftRightArithmetic", _log2(at[1])), lambda at: _is_power_of_two(at[1])),
    Rule("sdiv-as-udiv", "-6 / 3 is -2", "SDiv",
         lambda at: at[0].to("Int").op("UDiv", at[1].to("Int"))),
    Rule("udiv-as-sdiv", "0x80000000 / 3 is positive", "UDiv", lambda at: at.again("SDiv")),
    Rule("udiv-magic-without-fixup", "0xfffffffb / 7 comes out one too large", "UDiv",
         _quotient_by_magic, lambda at: _has_inexact_reciprocal(at[1])),
    Rule("udiv-by-float-reciprocal", "(2^24 + 1) / 1 loses its last bit", "UDiv",
         _quotient_by_floats, lambda at: at[1].varies),
    Rule("umod-by-float-reciprocal", "0x7fffffff % 3 is 1", "UMod",
         lambda at: at[0] - _quotient_by_floats(at) * at[1], lambda at: not _is_power_of_two(at[1])),
    Rule("umod-as-mask", "3 % 3 is 0, and 3 & 2 is 2", "UMod",
         lambda at: at[0] & (at[1] - 1), lambda at: at[1].varies),
    Rule("umod-constant-as-signed", "0xffffffff % 4 is 3, not -1", "UMod",
         lambda at: at[0] - at[0].op("SDiv", at[1]) * at[1], lambda at: at[1].constant),
    Rule("ushr-as-ishr", "0x80000000 >> 1 is 0x40000000", "ShiftRightLogical",
         lambda at: at.again("ShiftRightArithmetic")),
    Rule("ishr-as-ushr", "-2 >> 1 is -1", "ShiftRightArithmetic", lambda at: at.again("ShiftRightLogical")),
    Rule("shift-count-of-4-bits", "1 << 16 is not 1", "ShiftLeftLogical ShiftRightLogical",
         lambda at: at.with_operand(1, at[1] & 15), lambda at: at[1].varies and at[1].shape.bits == 32),
    Rule("shift-as-mul24", "2^24 << 1 is not 0", "ShiftLeftLogical",
         lambda at: at.with_operand(0, at[0] & LOW_24), lambda at: 0 < (at[1].constant or 0) < 8),
    Rule("shift-distributed-over-add", "(1 + 1) >> 1 is 1: the carry counts", "ShiftRightLogical",
         lambda at: at[0][0].op(at.name, at[1]) + at[0][1].op(at.name, at[1]),
         lambda at: at[0].name == "IAdd"),
    Rule("shift-and-mask-as-signed-field", "(0xff00 >> 8) & 0xff is 255, not -1", "BitwiseAnd",
         _signed_field, _is_field),
    Rule("field-one-bit-short", "the field's top bit is set", "BitFieldUExtract",
         lambda at: at.with_operand(2, at[2] - 1)),
    Rule("imul-as-mul24", "2^24 * 1 is not 0", "IMul",
         lambda at: (at[0] & LOW_24) * (at[1] & LOW_24), lambda at: at[0].varies and at[1].varies),
    Rule("imul-constant-as-mul16", "65536 * 3 is not 0", "IMul",
         lambda at: at.with_operand(0, at[0] & LOW_16), lambda at: 0 < (at[1].constant or 0) <= LOW_16),
    Rule("mul-high-as-mul24", "the high half of 2^24 * 2^8 is 1", "UMulExtended",
         lambda at: at.with_operand(0, at[0] & LOW_24)),
    Rule("sign-extension-dropped", "the byte -1 widens to -1, not 255", "SConvert",
         _zero_extended, _widens, bits=None),
    Rule("zero-extension-as-signed", "the byte 255 widens to 255, not -1", "UConvert",
         lambda at: at.again("SConvert"), _widens, bits=None),
    Rule("add-moved-across-comparison", "0 + 2 < 1 is false, but 1 - 2 wraps", "ULessThan UGreaterThanEqual",
         lambda at: at[0][0].op(at.name, at[1] - at[0][1]), lambda at: at[0].name == "IAdd"),
    Rule("comparison-by-difference", "INT_MIN < 1, but the difference is positive", "SLessThan SGreaterThan",
         lambda at: (at[0] - at[1]).op(at.name, 0), lambda at: at[1].constant != 0),
    Rule("unsigned-comparison-as-signed", "1 < 0x80000000", "ULessThan UGreaterThan UGreaterThanEqual",
         lambda at: at.again("S" + at.name[1:])),
    Rule("signed-comparison-as-unsigned", "-1 < 1", "SLessThan SGreaterThan SLessThanEqual",
         lambda at: at.again("U" + at.name[1:])),
    Rule("equality-of-16-bits", "65536 is not 0", "IEqual INotEqual",
         lambda at: (at[0] & LOW_16).op(at.name, at[1] & LOW_16)),
    Rule("unsigned-min-max-as-signed", "min(0xffffffff, 1) is 1", "UMin UMax",
         lambda at: at.again("S" + at.name[1:])),
]  # fmt: skip
