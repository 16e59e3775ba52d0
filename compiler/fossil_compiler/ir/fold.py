"""The value of an operation on constants, as the hardware would compute it in the shader's mode."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from fossil_compiler.ir.floats import INFINITY, decode, encode, flushed
from fossil_compiler.ir.nodes import FloatControls, Function

WORD = 0xFFFFFFFF


def signed(word: int) -> int:
    return word - (word >> 31 << 32)


def _field(value: int, offset: int, width: int) -> int:
    return value >> (offset & 31) & (1 << (width & 31)) - 1


def _signed_field(value: int, offset: int, width: int) -> int:
    sign = 1 << (width & 31) >> 1
    return (_field(signed(value), offset, width) ^ sign) - sign


def _quotient(a: int, b: int) -> int:
    return int(Fraction(signed(a), signed(b))) if b else 0


def _leading_zeros(word: int) -> int:
    return 32 - word.bit_length() if word else -1


_ON_BITS: dict[str, Callable[..., int]] = {
    "iadd": operator.add,
    "isub": operator.sub,
    "imul": operator.mul,
    "umul_high": lambda a, b: a * b >> 32,
    "imul_high": lambda a, b: signed(a) * signed(b) >> 32,
    "udiv": lambda a, b: a // b if b else 0,
    "umod": lambda a, b: a % b if b else 0,
    "idiv": _quotient,
    "irem": lambda a, b: a - _quotient(a, b) * b if b else 0,
    "imin": lambda a, b: min(signed(a), signed(b)),
    "imax": lambda a, b: max(signed(a), signed(b)),
    "umin": min,
    "umax": max,
    "ieq": operator.eq,
    "ine": operator.ne,
    "ilt": lambda a, b: signed(a) < signed(b),
    "ige": lambda a, b: signed(a) >= signed(b),
    "ult": operator.lt,
    "uge": operator.ge,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "shl": lambda a, b: a << (b & 31),
    "ushr": lambda a, b: a >> (b & 31),
    "ishr": lambda a, b: signed(a) >> (b & 31),
    "ubfe": _field,
    "ibfe": _signed_field,
    "bit_count": int.bit_count,
    "bit_reverse": lambda a: int(f"{a:032b}"[::-1], 2),
    "find_lsb": lambda a: (a & -a).bit_length() - 1,
    "leading_zeros": _leading_zeros,
    "leading_signs": lambda a: _leading_zeros(a ^ WORD if a >> 31 else a),
    "select": lambda condition, a, b: a if condition else b,
    "low16": lambda a: a,
    "high16": lambda a: a >> 16,
    "zext16": lambda a: a,
    "pack16": lambda low, high: low | high << 16,
    "low32": lambda a: a,
    "high32": lambda a: a >> 32,
    "pack64": lambda low, high: low | high << 32,
    "iadd64": operator.add,
    "isub64": operator.sub,
    "shl64": lambda a, b: a << (b & 63),
    "ushr64": lambda a, b: a >> (b & 63),
    "ishr64": lambda a, b: a - (a >> 63 << 64) >> (b & 63),
}


def _integral(function: Callable[[float], int]) -> Callable[[float], float]:
    return lambda a: math.copysign(function(a), a)


def _sine(turns: float) -> float:
    quarters = turns % 1 * 4
    return (0.0, 1.0, 0.0, -1.0)[int(quarters) % 4] if quarters % 1 == 0 else math.sin(turns % 1 * math.tau)


def _ordered(value: float) -> tuple[float, float]:
    return value, math.copysign(1, value)


# An operation that raises here is left to the hardware.
_ON_FLOATS: dict[str, Callable[..., float]] = {
    "fadd": operator.add,
    "fmul": operator.mul,
    "fmul_legacy": lambda a, b: a * b if a and b else 0.0,
    "ffma": lambda a, b, c: a * b + c,
    "ffma_legacy": lambda a, b, c: a * b + c if a and b else c + 0,
    "fmin": lambda a, b: min(a, b, key=_ordered),
    "fmax": lambda a, b: max(a, b, key=_ordered),
    "fsat": lambda a: min(max(0.0, a), 1.0),
    "frcp": lambda a: 1 / a if a else math.copysign(math.inf, a),
    "frsq": lambda a: 1 / math.sqrt(a),
    "fsqrt": math.sqrt,
    "fexp2": math.exp2,
    "flog2": math.log2,
    "ffloor": _integral(math.floor),
    "fceil": _integral(math.ceil),
    "ftrunc": _integral(math.trunc),
    "fround_even": _integral(round),
    "ffract": lambda a: abs(a - math.floor(a)),
    "fsin_turns": _sine,
    "fcos_turns": lambda a: _sine(a % 1 + 0.25),
    "fcanonicalize": float,
    "frexp_mantissa": lambda a: math.frexp(a)[0],
    "f2f32": float,
    "f2f16": float,
    "f2fmp": float,
    "f2f64": float,
    "f64_to_f32": float,
}
_ROUNDED_ONCE = ("fadd", "fmul", "fmul_legacy", "ffma", "ffma_legacy")
_FROM_FLOATS: dict[str, Callable[..., int]] = {
    "feq": operator.eq,
    "fne": operator.ne,
    "flt": operator.lt,
    "fge": operator.ge,
    "f2i": lambda a: min(max(int(a), -(2**31)), 2**31 - 1),
    "f2u": lambda a: min(max(int(a), 0), WORD),
    "frexp_exponent": lambda a: math.frexp(a)[1],
    "pack_half_rtz": lambda low, high: encode(low, 16, "rtz") | encode(high, 16, "rtz") << 16,
}


def controls_of(function: Function, bits: int) -> FloatControls:
    """The hardware has one mode for f16 and f64."""
    return function.float32 if bits == 32 else function.float16


def _in_mode(function: Function, pattern: int, bits: int) -> int:
    """Unless the shader asks, f32 denormals are flushed and the others are kept."""
    denormals = controls_of(function, bits).denormals or ("flush" if bits == 32 else "preserve")
    return flushed(pattern, bits) if denormals == "flush" else pattern


def fold(
    function: Function, name: str, patterns: Sequence[int], source_bits: int, bits: int, attr: Any
) -> int | None:
    """The result's bit pattern, or None to leave the operation in the code."""
    if name in _ON_BITS:
        return _ON_BITS[name](*patterns) & (1 << bits) - 1
    if name == "fneg":
        return patterns[0] ^ 1 << bits - 1
    if name == "fabs":
        return patterns[0] & ~(1 << bits - 1)
    rounding = controls_of(function, bits).rounding or "rtne"
    if name in ("i2f", "u2f", "i2f64", "u2f64"):
        return encode(float(signed(patterns[0]) if name[0] == "i" else patterns[0]), bits, rounding)
    if name == "fldexp":
        value = decode(_in_mode(function, patterns[0], 32), 32)
        scaled = math.ldexp(value, min(max(signed(patterns[1]), -400), 400))
        return None if math.isnan(value) else _in_mode(function, encode(scaled, 32, rounding), 32)
    if name not in _ON_FLOATS and name not in _FROM_FLOATS:
        return None
    values = [decode(_in_mode(function, pattern, source_bits), source_bits) for pattern in patterns]
    result: float | Fraction
    try:
        if name in _FROM_FLOATS:
            word = _FROM_FLOATS[name](*values) & WORD
            if name == "pack_half_rtz":
                return _in_mode(function, word & 0xFFFF, 16) | _in_mode(function, word >> 16, 16) << 16
            return word
        if any(map(math.isnan, values)):
            return None
        result = _ON_FLOATS[name](*values)
        if name in _ROUNDED_ONCE and ("ffma" in name or rounding != "rtne") and 0 < abs(result) < math.inf:
            result = _ON_FLOATS[name](*map(Fraction, values))
    except (ArithmeticError, ValueError):
        return None
    pattern = encode(result, bits, attr or rounding)
    if bits == 16 and function.fp16_overflow_clamp and pattern & 0x7FFF == INFINITY[16]:
        return None
    if name == "ffract" and decode(pattern, bits) == 1:
        pattern -= 1
    return _in_mode(function, pattern, bits)
