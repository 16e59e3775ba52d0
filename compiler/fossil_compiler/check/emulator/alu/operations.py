"""What each vector ALU opcode computes.

Float operands arrive as float64 and integers as int64, extended as their type says. Rounding,
wrapping, saturation and modifiers are applied by the caller.
"""

import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from fossil_compiler.check.emulator.alu import floats
from fossil_compiler.check.emulator.alu.floats import F16, F32, FLUSH_ALL, Format, legacy_product, to_integer
from fossil_compiler.check.emulator.lanes import DWORD, LANE_IDS, Array
from fossil_compiler.check.emulator.wave import F16_OVERFLOW_CLAMP

Compute = Callable[..., Array]


class Operation(NamedTuple):
    """Types are f, u or i and a width. `b` is an unsigned one that takes float modifiers."""

    result: str
    sources: tuple[str, ...]
    compute: Compute
    needs_mode: bool = False  # MODE is the first argument
    mode_mask: int = -1  # the bits of MODE that it obeys; the others count as 0
    moves: tuple[int, ...] = ()  # sources whose bits are only moved or combined one by one
    carries: bool = False  # a bit of the result depends on no higher bit of a source


def _op(
    signature: str,
    compute: Compute,
    needs_mode: bool = False,
    mode_mask: int = -1,
    moves: tuple[int, ...] = (),
    carries: bool = False,
) -> Operation:
    result, *sources = signature.split()
    return Operation(result, tuple(sources), compute, needs_mode, mode_mask, moves, carries)


def _same(a: Array) -> Array:
    return a


def _sine(turns: Array) -> Array:
    """Exact at multiples of a quarter turn."""
    near = turns - np.rint(turns)
    folded = np.where(np.abs(near) > 0.25, np.copysign(0.5, near) - near, near)
    return np.where(turns == 0, turns, np.sin(2 * np.pi * folded))


def _cosine(turns: Array) -> Array:
    return _sine(0.25 - np.abs(turns - np.rint(turns)))


def _exponent(a: Array) -> Array:
    return np.where(np.isfinite(a), np.frexp(a)[1], 0).astype(np.int64)


def _float_operations(form: Format) -> dict[str, Operation]:
    f = f"f{form.width}"
    unary, binary, ternary = (" ".join([f] * count) for count in (2, 3, 4))
    below_one = 1 - 2.0 ** -(form.fraction_bits + 1)
    # Transcendentals ignore the rounding mode, and those of f32 have no denormals.
    approximate = ~0xF & (FLUSH_ALL if form is F32 else -1)
    return {
        f"v_add_{f}": _op(binary, form.add, True),
        f"v_sub_{f}": _op(binary, lambda mode, a, b: form.add(mode, a, -b), True),
        f"v_subrev_{f}": _op(binary, lambda mode, a, b: form.add(mode, b, -a), True),
        f"v_mul_{f}": _op(binary, np.multiply),
        f"v_mad_{f}": _op(ternary, lambda mode, a, b, c: form.mad(mode, a * b, c), True, FLUSH_ALL),
        f"v_fma_{f}": _op(ternary, lambda mode, a, b, c: form.sum(mode, a * b, c), True),
        f"v_min_{f}": _op(binary, floats.minimum),
        f"v_max_{f}": _op(binary, floats.maximum),
        f"v_min3_{f}": _op(ternary, lambda *sources: reduce(floats.minimum, sources)),
        f"v_max3_{f}": _op(ternary, lambda *sources: reduce(floats.maximum, sources)),
        f"v_med3_{f}": _op(ternary, floats.median),
        f"v_floor_{f}": _op(unary, np.floor),
        f"v_ceil_{f}": _op(unary, np.ceil),
        f"v_trunc_{f}": _op(unary, np.trunc),
        f"v_rndne_{f}": _op(unary, np.rint),
        f"v_fract_{f}": _op(unary, lambda a: np.minimum(a - np.floor(a), below_one)),
        f"v_rcp_{f}": _op(unary, np.reciprocal, mode_mask=approximate),
        f"v_rsq_{f}": _op(unary, lambda a: 1 / np.sqrt(a), mode_mask=approximate),
        f"v_sqrt_{f}": _op(unary, np.sqrt, mode_mask=approximate),
        f"v_exp_{f}": _op(unary, np.exp2, mode_mask=approximate),
        f"v_log_{f}": _op(unary, np.log2, mode_mask=approximate),
        f"v_sin_{f}": _op(unary, _sine, mode_mask=~0xF),
        f"v_cos_{f}": _op(unary, _cosine, mode_mask=~0xF),
        f"v_ldexp_{f}": _op(f"{unary} i{form.width}", _scale),
        f"v_frexp_mant_{f}": _op(unary, lambda a: np.frexp(a)[0]),
        f"v_frexp_exp_i{form.width}_{f}": _op(f"i{form.width} {f}", _exponent),
        f"v_cmp_class_{f}": _op(f"mask b{form.width} u16", lambda a, b: b >> _class(form, a) & 1 != 0),
        **_conversions(f, "u", 0, (1 << form.width) - 1),
        **_conversions(f, "i", -form.sign, form.sign - 1),
        **_normalized_packs(f),
    }


def _scale(a: Array, exponent: Array) -> Array:
    scaled: Array = np.ldexp(a, np.clip(exponent, -400, 400))
    return scaled


def _conversions(f: str, sign: str, low: int, high: int) -> dict[str, Operation]:
    integer = sign + f[1:]
    return {
        f"v_cvt_{f}_{integer}": _op(f"{f} {integer}", lambda a: a.astype(np.float64)),
        f"v_cvt_{integer}_{f}": _op(f"{integer} {f}", lambda a: to_integer(a, low, high)),
    }


def _normalized(a: Array, low: int, high: int) -> Array:
    return to_integer(np.rint(a * high), low, high)


def _pair(low: Array, high: Array) -> Array:
    return low & 0xFFFF | high << 16


def _normalized_packs(f: str) -> dict[str, Operation]:
    def pack(low: int, high: int) -> Operation:
        return _op(f"u32 {f} {f}", lambda a, b: _pair(_normalized(a, low, high), _normalized(b, low, high)))

    return {f"v_cvt_pknorm_i16_{f}": pack(-32767, 32767), f"v_cvt_pknorm_u16_{f}": pack(0, 65535)}


def _class(form: Format, bits: Array) -> Array:
    size, negative = bits & form.sign - 1, bits >= form.sign
    smallest = 1 << form.fraction_bits
    infinity = form.sign - smallest
    rank = (size > 0).astype(np.int64) + (size >= smallest) + (size >= infinity)
    return np.where(size > infinity, size >= infinity + smallest // 2, np.where(negative, 5 - rank, 6 + rank))


def _pack_toward_zero(mode: int, a: Array, b: Array) -> Array:
    mode = floats.with_rounding(mode, floats.TOWARD_ZERO) & ~F16_OVERFLOW_CLAMP
    return _pair(F16.round(a, mode), F16.round(b, mode))


def _pack_halves(mode: int, a: Array, b: Array) -> Array:
    keeps = mode & F16.keeps_inputs and mode & F16.keeps_outputs
    return _pair(a, b) if keeps else _pair(F16.flush(a), F16.flush(b))


def _by_major_axis(on_x: Compute, on_y: Compute, on_z: Compute) -> Operation:
    def compute(x: Array, y: Array, z: Array) -> Array:
        across = np.where(np.abs(y) >= np.abs(x), on_y(x, y, z), on_x(x, y, z))
        return np.where((np.abs(z) >= np.abs(x)) & (np.abs(z) >= np.abs(y)), on_z(x, y, z), across)

    return _op("f32 f32 f32 f32", compute)


_FLOAT = {
    **_float_operations(F32),
    **_float_operations(F16),
    "v_mul_legacy_f32": _op("f32 f32 f32", legacy_product),
    "v_mad_legacy_f32": _op(
        "f32 f32 f32 f32", lambda mode, a, b, c: F32.mad(mode, legacy_product(a, b), c), True, FLUSH_ALL
    ),
    "v_fma_legacy_f32": _op(
        "f32 f32 f32 f32", lambda mode, a, b, c: F32.sum(mode, legacy_product(a, b), c), True, FLUSH_ALL
    ),
    "v_cvt_f16_f32": _op("f16 f32", _same),
    "v_cvt_f32_f16": _op("f32 f16", _same),
    "v_cvt_pkrtz_f16_f32": _op("u32 f32 f32", _pack_toward_zero, True),
    "v_pack_b32_f16": _op("u32 b16 b16", _pack_halves, True, moves=(0, 1)),
    "v_cvt_flr_i32_f32": _op("i32 f32", lambda a: to_integer(np.floor(a), -(2**31), 2**31 - 1)),
    "v_cvt_rpi_i32_f32": _op("i32 f32", lambda a: to_integer(np.floor(a + 0.5), -(2**31), 2**31 - 1)),
    "v_cvt_norm_i16_f16": _op("i16 f16", lambda a: _normalized(a, -32767, 32767)),
    "v_cvt_norm_u16_f16": _op("u16 f16", lambda a: _normalized(a, 0, 65535)),
    "v_cvt_off_f32_i4": _op("f32 u8", lambda a: ((a & 15 ^ 8) - 8) / 16),
    **{f"v_cvt_f32_ubyte{byte}": _op("f32 u8", lambda a: a.astype(np.float64)) for byte in range(4)},
    "v_cvt_pk_u8_f32": _op(
        "u32 f32 u8 u32",
        lambda a, b, c: c & ~(0xFF << 8 * (b & 3)) | to_integer(np.rint(a), 0, 255) << 8 * (b & 3),
        moves=(2,),
    ),
    "v_cubeid_f32": _by_major_axis(
        lambda x, y, z: 0.0 + (x < 0), lambda x, y, z: 2.0 + (y < 0), lambda x, y, z: 4.0 + (z < 0)
    ),
    "v_cubesc_f32": _by_major_axis(
        lambda x, y, z: np.where(x < 0, z, -z), lambda x, y, z: x, lambda x, y, z: np.where(z < 0, -x, x)
    ),
    "v_cubetc_f32": _by_major_axis(
        lambda x, y, z: -y, lambda x, y, z: np.where(y < 0, -z, z), lambda x, y, z: -y
    ),
    "v_cubema_f32": _by_major_axis(lambda x, y, z: 2 * x, lambda x, y, z: 2 * y, lambda x, y, z: 2 * z),
}


def _bit_length(a: Array) -> Array:
    return _exponent(a.astype(np.float64))


def _leading_zeros(a: Array) -> Array:
    return np.where(a == 0, -1, 32 - _bit_length(a))


def _bits(a: Array) -> Array:
    bits: Array = a[:, None] >> np.arange(32) & 1
    return bits


def _extract_signed(a: Array, offset: Array, count: Array) -> Array:
    size = 1 << (count & 31)
    field: Array = (a >> (offset & 31) & size - 1 ^ size >> 1) - (size >> 1)
    return field


def _permute_bytes(a: Array, b: Array, selectors: Array) -> Array:
    both = a << 32 | b
    result: Array = np.zeros_like(both)
    for shift in (0, 8, 16, 24):
        selector = selectors >> shift & 0xFF
        sign = (both >> 16 * (selector & 3) + 15 & 1) * 0xFF
        filler = np.where(selector < 12, sign, (selector > 12) * 0xFF)
        result |= np.where(selector < 8, both >> 8 * (selector & 7) & 0xFF, filler) << shift
    return result


def _median(a: Array, b: Array, c: Array) -> Array:
    middle: Array = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return middle


def _integer_operations(t: str) -> dict[str, Operation]:
    binary, ternary = f"{t} {t} {t}", f"{t} {t} {t} {t}"
    return {
        f"v_add_{t}": _op(binary, np.add, carries=True),
        f"v_sub_{t}": _op(binary, np.subtract, carries=True),
        f"v_subrev_{t}": _op(binary, lambda a, b: b - a, carries=True),
        f"v_mad_{t}": _op(ternary, _multiply_add, carries=True),
        f"v_min_{t}": _op(binary, np.minimum),
        f"v_max_{t}": _op(binary, np.maximum),
        f"v_min3_{t}": _op(ternary, lambda *sources: reduce(np.minimum, sources)),
        f"v_max3_{t}": _op(ternary, lambda *sources: reduce(np.maximum, sources)),
        f"v_med3_{t}": _op(ternary, _median),
    }


def _multiply_add(a: Array, b: Array, c: Array) -> Array:
    total: Array = a * b + c
    return total


def _high_product(a: Array, b: Array) -> Array:
    high: Array = a * b >> 32
    return high


def _multiplications(s: str) -> dict[str, Operation]:
    return {
        f"v_mul_{s}32_{s}24": _op(f"{s}32 {s}24 {s}24", np.multiply, carries=True),
        f"v_mul_hi_{s}32_{s}24": _op(f"{s}32 {s}24 {s}24", _high_product),
        f"v_mul_hi_{s}32": _op(f"{s}32 {s}32 {s}32", _high_product),
        f"v_mad_{s}32_{s}24": _op(f"{s}32 {s}24 {s}24 {s}32", _multiply_add, carries=True),
        f"v_mad_{s}32_{s}16": _op(f"{s}32 {s}16 {s}16 {s}32", _multiply_add, carries=True),
        f"v_mad_{s}64_{s}32": _op(f"{s}64 {s}32 {s}32 {s}64", _multiply_add, carries=True),
    }


def _shifts(n: int) -> dict[str, Operation]:
    def logical(count: Array, a: Array) -> Array:
        shifted: Array = (a.view(np.uint64) >> (count & n - 1).view(np.uint64)).view(np.int64)
        return shifted

    moves = (1,) if n < 64 else ()
    return {
        f"v_lshlrev_b{n}": _op(f"u{n} u8 u{n}", lambda count, a: a << (count & n - 1), moves=moves),
        f"v_lshrrev_b{n}": _op(f"u{n} u8 u{n}", logical, moves=moves),
        f"v_ashrrev_i{n}": _op(f"i{n} u8 i{n}", lambda count, a: a >> (count & n - 1), moves=moves),
    }


def _select(a: Array, b: Array, chosen: Array) -> Array:
    return np.where(chosen, b, a)


def _bitwise(compute: Compute, count: int) -> Operation:
    return _op("u32" + " u32" * count, compute, moves=tuple(range(count)))


_LOWER_LANES = (1 << LANE_IDS) - 1

_INTEGER = {
    **_integer_operations("u32"),
    **_integer_operations("i32"),
    **_integer_operations("u16"),
    **_integer_operations("i16"),
    **_multiplications("u"),
    **_multiplications("i"),
    **_shifts(16),
    **_shifts(32),
    **_shifts(64),
    "v_mov_b32": _op("u32 b32", _same, moves=(0,)),
    "v_not_b32": _bitwise(np.invert, 1),
    "v_and_b32": _bitwise(np.bitwise_and, 2),
    "v_or_b32": _bitwise(np.bitwise_or, 2),
    "v_xor_b32": _bitwise(np.bitwise_xor, 2),
    "v_xnor_b32": _bitwise(lambda a, b: ~(a ^ b), 2),
    "v_or3_b32": _bitwise(lambda a, b, c: a | b | c, 3),
    "v_xor3_b32": _bitwise(lambda a, b, c: a ^ b ^ c, 3),
    "v_and_or_b32": _bitwise(lambda a, b, c: a & b | c, 3),
    "v_bfi_b32": _bitwise(lambda a, b, c: a & b | ~a & c, 3),
    "v_bfrev_b32": _bitwise(lambda a: (_bits(a) << np.arange(31, -1, -1)).sum(axis=1), 1),
    "v_lshl_or_b32": _op("u32 u32 u8 u32", lambda a, b, c: a << (b & 31) | c, moves=(0, 2)),
    "v_bfe_u32": _op("u32 u32 u8 u8", lambda a, b, c: a >> (b & 31) & (1 << (c & 31)) - 1, moves=(0,)),
    "v_bfe_i32": _op("i32 i32 u8 u8", _extract_signed, moves=(0,)),
    "v_bfm_b32": _op("u32 u8 u8", lambda a, b: (1 << (a & 31)) - 1 << (b & 31)),
    "v_alignbit_b32": _op("u32 u32 u32 u8", lambda a, b, c: (a << 32 | b) >> (c & 31), moves=(0, 1)),
    "v_alignbyte_b32": _op("u32 u32 u32 u8", lambda a, b, c: (a << 32 | b) >> 8 * (c & 3), moves=(0, 1)),
    "v_perm_b32": _op("u32 u32 u32 u32", _permute_bytes, moves=(0, 1)),
    "v_mul_lo_u32": _op("u32 u32 u32", np.multiply, carries=True),
    "v_mul_lo_u16": _op("u16 u16 u16", np.multiply, carries=True),
    "v_add3_u32": _op("u32 u32 u32 u32", lambda a, b, c: a + b + c, carries=True),
    "v_xad_u32": _op("u32 u32 u32 u32", lambda a, b, c: (a ^ b) + c, carries=True),
    "v_lshl_add_u32": _op("u32 u32 u8 u32", lambda a, b, c: (a << (b & 31)) + c, carries=True),
    "v_add_lshl_u32": _op("u32 u32 u32 u8", lambda a, b, c: a + b << (c & 31), carries=True),
    "v_sad_u32": _op("u32 u32 u32 u32", lambda a, b, c: np.abs(a - b) + c),
    "v_bcnt_u32_b32": _op("u32 u32 u32", lambda a, b: _bits(a).sum(axis=1) + b),
    "v_mbcnt_lo_u32_b32": _op("u32 u32 u32", lambda a, b: _bits(a & _LOWER_LANES).sum(axis=1) + b),
    "v_mbcnt_hi_u32_b32": _op("u32 u32 u32", lambda a, b: _bits(a & _LOWER_LANES >> 32).sum(axis=1) + b),
    "v_ffbh_u32": _op("i32 u32", _leading_zeros),
    "v_ffbh_i32": _op("i32 i32", lambda a: _leading_zeros(a ^ a >> 31)),
    "v_ffbl_b32": _op("i32 u32", lambda a: _bit_length(a & -a) - 1),
    "v_cvt_pk_u16_u32": _op("u32 u32 u32", lambda *both: _pair(*(np.minimum(a, 0xFFFF) for a in both))),
    "v_cvt_pk_i16_i32": _op("u32 i32 i32", lambda *both: _pair(*(np.clip(a, -32768, 32767) for a in both))),
    "v_addc_u32": _op("u32 u32 u32 mask", lambda a, b, carry: a + b + carry, carries=True),
    "v_subb_u32": _op("u32 u32 u32 mask", lambda a, b, borrow: a - b - borrow, carries=True),
    "v_subbrev_u32": _op("u32 u32 u32 mask", lambda a, b, borrow: b - a - borrow, carries=True),
    "v_cndmask_b32": _op("u32 b32 b32 mask", _select, moves=(0, 1)),
}

_RELATIONS: dict[str, Compute] = {
    "f": lambda a, b: np.zeros(len(a), bool),
    "lt": operator.lt,
    "eq": operator.eq,
    "le": operator.le,
    "gt": operator.gt,
    "lg": lambda a, b: (a < b) | (a > b),
    "ge": operator.ge,
    "o": lambda a, b: (a == a) & (b == b),
}
_OPPOSITES = {"tru": "f", "t": "f", "u": "o", "ne": "eq", **{f"n{name}": name for name in _RELATIONS}}


def _comparison(relation: str, t: str) -> Operation:
    holds = _RELATIONS[_OPPOSITES.get(relation, relation)]
    negated = relation in _OPPOSITES

    def compute(a: Array, b: Array) -> Array:
        flags = holds(a.view(np.uint64), b.view(np.uint64)) if t == "u64" else holds(a, b)
        return ~flags if negated else flags

    return _op(f"mask {t} {t}", compute)


def _within_256_turns(compute: Compute) -> Compute:
    return lambda turns: compute(np.where(np.isfinite(turns) & (np.abs(turns) > 256), 0.0, turns))


_OPERATIONS = _FLOAT | _INTEGER
# Opcodes that differ from another only in encoding, or in where operands and the carry go.
_SPELLINGS = (
    ("v_cmpx_", "v_cmp_"),
    ("v_pk_", "v_"),
    ("_nc_", "_"),
    ("add_co_ci_", "addc_"),
    ("sub_co_ci_", "subb_"),
    ("subrev_co_ci_", "subbrev_"),
    ("_co_", "_"),
    ("_iflag_", "_"),
    ("mul_lo_i32", "mul_lo_u32"),
    *((f"legacy_{t}16", f"{t}16") for t in "fui"),
    *((f"v_{form}_", "v_mad_") for form in ("mac", "madak", "madmk")),
    *((f"v_{form}_", "v_fma_") for form in ("fmac", "fmaak", "fmamk")),
)


@cache
def find_operation(name: str, gfx: int) -> Operation:
    for spelling, plain in _SPELLINGS:
        name = name.replace(spelling, plain)
    if name.startswith("v_cmp_") and "class" not in name:
        return _comparison(*name.split("_")[2:])
    operation = _OPERATIONS[name]
    if gfx == 803 and name.startswith(("v_sin_", "v_cos_")):
        return operation._replace(compute=_within_256_turns(operation.compute))
    return operation


def integer_range(t: str) -> tuple[int, int]:
    ones = DWORD >> 32 - int(t[1:])
    return (~(ones >> 1), ones >> 1) if t[0] == "i" else (0, ones)
