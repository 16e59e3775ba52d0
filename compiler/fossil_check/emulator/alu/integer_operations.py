"""The integer and bitwise opcodes."""

from functools import reduce

import numpy as np

from fossil_check.emulator.alu.operation import Compute, Operation, exponent_of, op, pair, same
from fossil_check.emulator.lanes import LANE_IDS, Array


def _bit_length(a: Array) -> Array:
    return exponent_of(a.astype(np.float64))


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
        f"v_add_{t}": op(binary, np.add, carries=True),
        f"v_sub_{t}": op(binary, np.subtract, carries=True),
        f"v_subrev_{t}": op(binary, lambda a, b: b - a, carries=True),
        f"v_mad_{t}": op(ternary, _multiply_add, carries=True),
        f"v_min_{t}": op(binary, np.minimum),
        f"v_max_{t}": op(binary, np.maximum),
        f"v_min3_{t}": op(ternary, lambda *sources: reduce(np.minimum, sources)),
        f"v_max3_{t}": op(ternary, lambda *sources: reduce(np.maximum, sources)),
        f"v_minmax_{t}": op(ternary, lambda a, b, c: np.maximum(np.minimum(a, b), c)),
        f"v_maxmin_{t}": op(ternary, lambda a, b, c: np.minimum(np.maximum(a, b), c)),
        f"v_med3_{t}": op(ternary, _median),
    }


def _multiply_add(a: Array, b: Array, c: Array) -> Array:
    total: Array = a * b + c
    return total


def _high_product(a: Array, b: Array) -> Array:
    high: Array = a * b >> 32
    return high


def _multiplications(s: str) -> dict[str, Operation]:
    return {
        f"v_mul_{s}32_{s}24": op(f"{s}32 {s}24 {s}24", np.multiply, carries=True),
        f"v_mul_hi_{s}32_{s}24": op(f"{s}32 {s}24 {s}24", _high_product),
        f"v_mul_hi_{s}32": op(f"{s}32 {s}32 {s}32", _high_product),
        f"v_mad_{s}32_{s}24": op(f"{s}32 {s}24 {s}24 {s}32", _multiply_add, carries=True),
        f"v_mad_{s}32_{s}16": op(f"{s}32 {s}16 {s}16 {s}32", _multiply_add, carries=True),
        f"v_mad_{s}64_{s}32": op(f"{s}64 {s}32 {s}32 {s}64", _multiply_add, carries=True),
    }


def _shifts(n: int) -> dict[str, Operation]:
    def logical(count: Array, a: Array) -> Array:
        shifted: Array = (a.view(np.uint64) >> (count & n - 1).view(np.uint64)).view(np.int64)
        return shifted

    return {
        f"v_lshlrev_b{n}": op(f"u{n} u8 u{n}", lambda count, a: a << (count & n - 1), moves=(1,)),
        f"v_lshrrev_b{n}": op(f"u{n} u8 u{n}", logical, moves=(1,)),
        f"v_ashrrev_i{n}": op(f"i{n} u8 i{n}", lambda count, a: a >> (count & n - 1), moves=(1,)),
    }


def _select(a: Array, b: Array, chosen: Array) -> Array:
    return np.where(chosen, b, a)


def _bitwise(compute: Compute, count: int, t: str = "u32") -> Operation:
    return op(t + f" {t}" * count, compute, moves=tuple(range(count)))


def _elements(a: Array, width: int, signed: bool = False) -> Array:
    """[lane, element]"""
    sign = signed << width - 1
    elements: Array = (a[:, None] >> np.arange(0, 32, width) & (1 << width) - 1 ^ sign) - sign
    return elements


def integer_dot(t: str, width: int, signed: tuple[bool, bool]) -> Operation:
    def compute(a: Array, b: Array, c: Array) -> Array:
        total: Array = (_elements(a, width, signed[0]) * _elements(b, width, signed[1])).sum(axis=1) + c
        return total

    return op(f"{t} u32 u32 {t}", compute, moves=(0, 1), sums=True)


def _byte_distance(masked: bool) -> Operation:
    def compute(a: Array, b: Array, c: Array) -> Array:
        reference = _elements(b, 8)
        counted = reference != 0 if masked else True
        total: Array = (np.abs(_elements(a, 8) - reference) * counted).sum(axis=1) + c
        return total

    return op("u32 u32 u32 u32", compute, moves=(0, 1), sums=True)


_LOWER_LANES = (1 << LANE_IDS) - 1

INTEGER_OPERATIONS = {
    **_integer_operations("u32"),
    **_integer_operations("i32"),
    **_integer_operations("u16"),
    **_integer_operations("i16"),
    **_multiplications("u"),
    **_multiplications("i"),
    **_shifts(16),
    **_shifts(32),
    **_shifts(64),
    "v_mov_b32": op("u32 b32", same, moves=(0,)),
    **{f"v_dot{32 // n}_u32_u{n}": integer_dot("u32", n, (False, False)) for n in (4, 8, 16)},
    **{f"v_dot{32 // n}_i32_i{n}": integer_dot("i32", n, (True, True)) for n in (4, 8, 16)},
    "v_sad_u8": _byte_distance(False),
    "v_msad_u8": _byte_distance(True),
    "v_mov_b16": op("u16 b16", same, moves=(0,)),
    "v_not_b16": _bitwise(np.invert, 1, "u16"),
    "v_and_b16": _bitwise(np.bitwise_and, 2, "u16"),
    "v_or_b16": _bitwise(np.bitwise_or, 2, "u16"),
    "v_xor_b16": _bitwise(np.bitwise_xor, 2, "u16"),
    "v_cndmask_b16": op("u16 b16 b16 mask", _select, moves=(0, 1)),
    "v_cvt_u32_u16": op("u32 u16", same, moves=(0,)),
    "v_cvt_i32_i16": op("i32 i16", same, moves=(0,)),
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
    "v_lshl_or_b32": op("u32 u32 u8 u32", lambda a, b, c: a << (b & 31) | c, moves=(0, 2)),
    "v_bfe_u32": op("u32 u32 u8 u8", lambda a, b, c: a >> (b & 31) & (1 << (c & 31)) - 1, moves=(0,)),
    "v_bfe_i32": op("i32 i32 u8 u8", _extract_signed, moves=(0,)),
    "v_bfm_b32": op("u32 u8 u8", lambda a, b: (1 << (a & 31)) - 1 << (b & 31)),
    "v_alignbit_b32": op("u32 u32 u32 u8", lambda a, b, c: (a << 32 | b) >> (c & 31), moves=(0, 1)),
    "v_alignbyte_b32": op("u32 u32 u32 u8", lambda a, b, c: (a << 32 | b) >> 8 * (c & 3), moves=(0, 1)),
    "v_perm_b32": op("u32 u32 u32 u32", _permute_bytes, moves=(0, 1)),
    "v_mul_lo_u32": op("u32 u32 u32", np.multiply, carries=True),
    "v_mul_lo_u16": op("u16 u16 u16", np.multiply, carries=True),
    "v_add3_u32": op("u32 u32 u32 u32", lambda a, b, c: a + b + c, carries=True),
    "v_xad_u32": op("u32 u32 u32 u32", lambda a, b, c: (a ^ b) + c, carries=True),
    "v_lshl_add_u32": op("u32 u32 u8 u32", lambda a, b, c: (a << (b & 31)) + c, carries=True),
    "v_add_lshl_u32": op("u32 u32 u32 u8", lambda a, b, c: a + b << (c & 31), carries=True),
    "v_sad_u32": op("u32 u32 u32 u32", lambda a, b, c: np.abs(a - b) + c, sums=True),
    "v_bcnt_u32_b32": op("u32 u32 u32", lambda a, b: _bits(a).sum(axis=1) + b),
    "v_mbcnt_lo_u32_b32": op("u32 u32 u32", lambda a, b: _bits(a & _LOWER_LANES).sum(axis=1) + b),
    "v_mbcnt_hi_u32_b32": op("u32 u32 u32", lambda a, b: _bits(a & _LOWER_LANES >> 32).sum(axis=1) + b),
    "v_ffbh_u32": op("i32 u32", _leading_zeros),
    "v_ffbh_i32": op("i32 i32", lambda a: _leading_zeros(a ^ a >> 31)),
    "v_ffbl_b32": op("i32 u32", lambda a: _bit_length(a & -a) - 1, moves=(0,)),
    "v_cvt_pk_u16_u32": op("u32 u32 u32", lambda *both: pair(*(np.minimum(a, 0xFFFF) for a in both))),
    "v_cvt_pk_i16_i32": op("u32 i32 i32", lambda *both: pair(*(np.clip(a, -32768, 32767) for a in both))),
    "v_addc_u32": op("u32 u32 u32 mask", lambda a, b, carry: a + b + carry, carries=True),
    "v_subb_u32": op("u32 u32 u32 mask", lambda a, b, borrow: a - b - borrow, carries=True),
    "v_subbrev_u32": op("u32 u32 u32 mask", lambda a, b, borrow: b - a - borrow, carries=True),
    "v_cndmask_b32": op("u32 b32 b32 mask", _select, moves=(0, 1)),
}
