"""The floating-point opcodes."""

from functools import reduce

import numpy as np

from fossil_check.emulator.alu import doubles, floats
from fossil_check.emulator.alu.floats import F16, F32, FLUSH_ALL, Format, legacy_product, to_integer
from fossil_check.emulator.alu.operation import Compute, Operation, exponent_of, op, pair, same
from fossil_check.emulator.lanes import Array
from fossil_check.emulator.wave import F16_OVERFLOW_CLAMP

_MINIMUM, _MAXIMUM = map(floats.passing_nans, (floats.minimum, floats.maximum))


def _sine(turns: Array) -> Array:
    """Exact at multiples of a quarter turn."""
    near = turns - np.rint(turns)
    folded = np.where(np.abs(near) > 0.25, np.copysign(0.5, near) - near, near)
    return np.where(turns == 0, turns, np.sin(2 * np.pi * folded))


def _cosine(turns: Array) -> Array:
    return _sine(0.25 - np.abs(turns - np.rint(turns)))


def _float_operations(form: Format) -> dict[str, Operation]:
    f = f"f{form.width}"
    unary, binary, ternary = (" ".join([f] * count) for count in (2, 3, 4))
    below_one = 1 - 2.0 ** -(form.fraction_bits + 1)
    # Transcendentals ignore the rounding mode, and those of f32 have no denormals.
    approximate = ~0xF & (FLUSH_ALL if form is F32 else -1)
    return {
        f"v_add_{f}": op(binary, form.add, True),
        f"v_sub_{f}": op(binary, lambda mode, a, b: form.add(mode, a, -b), True),
        f"v_subrev_{f}": op(binary, lambda mode, a, b: form.add(mode, b, -a), True),
        f"v_mul_{f}": op(binary, np.multiply),
        f"v_mad_{f}": op(ternary, lambda mode, a, b, c: form.mad(mode, a * b, c), True, FLUSH_ALL),
        f"v_fma_{f}": op(ternary, lambda mode, a, b, c: form.sum(mode, a * b, c), True),
        f"v_min_{f}": op(binary, floats.minimum),
        f"v_max_{f}": op(binary, floats.maximum),
        f"v_min3_{f}": op(ternary, lambda *sources: reduce(floats.minimum, sources)),
        f"v_max3_{f}": op(ternary, lambda *sources: reduce(floats.maximum, sources)),
        f"v_minmax_{f}": op(ternary, lambda a, b, c: floats.maximum(floats.minimum(a, b), c)),
        f"v_maxmin_{f}": op(ternary, lambda a, b, c: floats.minimum(floats.maximum(a, b), c)),
        f"v_minimum_{f}": op(binary, _MINIMUM),
        f"v_maximum_{f}": op(binary, _MAXIMUM),
        f"v_minimum3_{f}": op(ternary, lambda *sources: reduce(_MINIMUM, sources)),
        f"v_maximum3_{f}": op(ternary, lambda *sources: reduce(_MAXIMUM, sources)),
        f"v_minimummaximum_{f}": op(ternary, lambda a, b, c: _MAXIMUM(_MINIMUM(a, b), c)),
        f"v_maximumminimum_{f}": op(ternary, lambda a, b, c: _MINIMUM(_MAXIMUM(a, b), c)),
        f"v_med3_{f}": op(ternary, floats.median),
        f"v_floor_{f}": op(unary, np.floor),
        f"v_ceil_{f}": op(unary, np.ceil),
        f"v_trunc_{f}": op(unary, np.trunc),
        f"v_rndne_{f}": op(unary, np.rint),
        f"v_fract_{f}": op(unary, lambda a: np.minimum(a - np.floor(a), below_one)),
        f"v_rcp_{f}": op(unary, np.reciprocal, mode_mask=approximate),
        f"v_rsq_{f}": op(unary, lambda a: 1 / np.sqrt(a), mode_mask=approximate),
        f"v_sqrt_{f}": op(unary, np.sqrt, mode_mask=approximate),
        f"v_exp_{f}": op(unary, np.exp2, mode_mask=approximate),
        f"v_log_{f}": op(unary, np.log2, mode_mask=approximate),
        f"v_sin_{f}": op(unary, _sine, mode_mask=~0xF),
        f"v_cos_{f}": op(unary, _cosine, mode_mask=~0xF),
        f"v_ldexp_{f}": op(f"{unary} i{form.width}", _scale),
        f"v_frexp_mant_{f}": op(unary, lambda a: np.frexp(a)[0]),
        f"v_frexp_exp_i{form.width}_{f}": op(f"i{form.width} {f}", exponent_of),
        f"v_cmp_class_{f}": op(
            f"mask b{form.width} u16", lambda a, b: b >> _class(form.width, form.fraction_bits, a) & 1 != 0
        ),
        **_conversions(f, f"u{form.width}", 0, (1 << form.width) - 1),
        **_conversions(f, f"i{form.width}", -form.sign, form.sign - 1),
        **_normalized_packs(f),
    }


def _scale(a: Array, exponent: Array) -> Array:
    scaled: Array = np.ldexp(a, np.clip(exponent, -400, 400))
    return scaled


def _conversions(f: str, integer: str, low: int, high: int) -> dict[str, Operation]:
    return {
        f"v_cvt_{f}_{integer}": op(f"{f} {integer}", lambda a: a.astype(np.float64)),
        f"v_cvt_{integer}_{f}": op(f"{integer} {f}", lambda a: to_integer(a, low, high)),
    }


def _normalized(a: Array, low: int, high: int) -> Array:
    return to_integer(np.rint(a * high), low, high)


def _normalized_packs(f: str) -> dict[str, Operation]:
    def pack(low: int, high: int) -> Operation:
        return op(f"u32 {f} {f}", lambda a, b: pair(_normalized(a, low, high), _normalized(b, low, high)))

    return {f"v_cvt_pknorm_i16_{f}": pack(-32767, 32767), f"v_cvt_pknorm_u16_{f}": pack(0, 65535)}


def _pack_integers(low: int, high: int) -> Operation:
    return op("u32 f32 f32", lambda a, b: pair(to_integer(a, low, high), to_integer(b, low, high)))


def _class(width: int, fraction_bits: int, bits: Array) -> Array:
    sign = 1 << width - 1
    size, negative = bits & sign - 1, bits >> width - 1 != 0
    smallest = 1 << fraction_bits
    infinity = sign - smallest
    rank = (size > 0).astype(np.int64) + (size >= smallest) + (size >= infinity)
    return np.where(size > infinity, size >= infinity + smallest // 2, np.where(negative, 5 - rank, 6 + rank))


def _pack_toward_zero(mode: int, a: Array, b: Array) -> Array:
    mode = floats.with_rounding(mode, floats.TOWARD_ZERO) & ~F16_OVERFLOW_CLAMP
    return pair(F16.round(a, mode), F16.round(b, mode))


def _pack_halves(mode: int, a: Array, b: Array) -> Array:
    keeps = mode & F16.keeps_inputs and mode & F16.keeps_outputs
    return pair(a, b) if keeps else pair(F16.flush(a), F16.flush(b))


def _by_major_axis(on_x: Compute, on_y: Compute, on_z: Compute) -> Operation:
    def compute(x: Array, y: Array, z: Array) -> Array:
        across = np.where(np.abs(y) >= np.abs(x), on_y(x, y, z), on_x(x, y, z))
        return np.where((np.abs(z) >= np.abs(x)) & (np.abs(z) >= np.abs(y)), on_z(x, y, z), across)

    return op("f32 f32 f32 f32", compute)


def _dot2(mode: int, a: Array, b: Array, c: Array) -> Array:
    """Two pairs of f16, whose denormals count. Hardware does not promise this single rounding."""
    low, high = (F16.value(a >> shift) * F16.value(b >> shift) for shift in (0, 16))
    return F32.sum(mode, F32.sum(mode, low, high), c)


def _scale_double(a: Array, exponent: Array) -> Array:
    scaled: Array = np.ldexp(a, np.clip(exponent, -4000, 4000))
    return scaled


_DOUBLE = {
    "v_add_f64": op("f64 f64 f64", doubles.add, True),
    "v_mul_f64": op("f64 f64 f64", doubles.multiply, True),
    "v_fma_f64": op("f64 f64 f64 f64", doubles.fma, True),
    "v_min_f64": op("f64 f64 f64", floats.minimum),
    "v_max_f64": op("f64 f64 f64", floats.maximum),
    "v_floor_f64": op("f64 f64", np.floor),
    "v_ceil_f64": op("f64 f64", np.ceil),
    "v_trunc_f64": op("f64 f64", np.trunc),
    "v_rndne_f64": op("f64 f64", np.rint),
    "v_fract_f64": op("f64 f64", lambda a: np.minimum(a - np.floor(a), 1 - 2.0**-53)),
    "v_rcp_f64": op("f64 f64", np.reciprocal),
    "v_rsq_f64": op("f64 f64", lambda a: 1 / np.sqrt(a)),
    "v_sqrt_f64": op("f64 f64", np.sqrt),
    "v_ldexp_f64": op("f64 f64 i32", _scale_double),
    "v_frexp_mant_f64": op("f64 f64", lambda a: np.frexp(a)[0]),
    "v_frexp_exp_i32_f64": op("i32 f64", exponent_of),
    "v_cmp_class_f64": op("mask b64 u16", lambda a, b: b >> _class(64, 52, a) & 1 != 0),
    "v_cvt_f32_f64": op("f32 f64", same),
    "v_cvt_f64_f32": op("f64 f32", same),
    **_conversions("f64", "u32", 0, 2**32 - 1),
    **_conversions("f64", "i32", -(2**31), 2**31 - 1),
}


def _interpolation(signature: str, toward_zero: bool) -> Operation:
    """gfx1100's. The caller fetches the first operand from the quad's lane that holds a slope."""
    result = F16 if signature.startswith("f16") else F32

    def compute(mode: int, slope: Array, weight: Array, addend: Array) -> Array:
        if toward_zero:
            mode = floats.with_rounding(mode, floats.TOWARD_ZERO)
        return result.value(result.round(result.sum(mode, slope * weight, addend), mode))

    return op(signature, compute, True)


FLOAT_OPERATIONS = {
    **_DOUBLE,
    "v_interp_p10_f32": _interpolation("f32 f32 f32 f32", False),
    "v_interp_p2_f32": _interpolation("f32 f32 f32 f32", False),
    "v_interp_p10_f16_f32": _interpolation("f32 f16 f32 f16", False),
    "v_interp_p2_f16_f32": _interpolation("f16 f16 f32 f32", False),
    "v_interp_p10_rtz_f16_f32": _interpolation("f32 f16 f32 f16", True),
    "v_interp_p2_rtz_f16_f32": _interpolation("f16 f16 f32 f32", True),
    "v_dot2_f32_f16": op("f32 u32 u32 f32", _dot2, True, ~0xF),
    "v_dot2_f16_f16": op("f16 u32 u32 f16", _dot2, True, ~0xF),
    "v_cvt_pk_i16_f32": _pack_integers(-32768, 32767),
    "v_cvt_pk_u16_f32": _pack_integers(0, 65535),
    **_float_operations(F32),
    **_float_operations(F16),
    "v_mul_legacy_f32": op("f32 f32 f32", legacy_product),
    "v_mad_legacy_f32": op(
        "f32 f32 f32 f32", lambda mode, a, b, c: F32.mad(mode, legacy_product(a, b), c), True, FLUSH_ALL
    ),
    "v_fma_legacy_f32": op(
        "f32 f32 f32 f32", lambda mode, a, b, c: F32.sum(mode, legacy_product(a, b), c), True, FLUSH_ALL
    ),
    "v_cvt_f16_f32": op("f16 f32", same),
    "v_cvt_f32_f16": op("f32 f16", same),
    "v_cvt_pkrtz_f16_f32": op("u32 f32 f32", _pack_toward_zero, True),
    "v_pack_b32_f16": op("u32 b16 b16", _pack_halves, True, moves=(0, 1)),
    "v_cvt_flr_i32_f32": op("i32 f32", lambda a: to_integer(np.floor(a), -(2**31), 2**31 - 1)),
    "v_cvt_rpi_i32_f32": op("i32 f32", lambda a: to_integer(np.floor(a + 0.5), -(2**31), 2**31 - 1)),
    "v_cvt_norm_i16_f16": op("i16 f16", lambda a: _normalized(a, -32767, 32767)),
    "v_cvt_norm_u16_f16": op("u16 f16", lambda a: _normalized(a, 0, 65535)),
    "v_cvt_off_f32_i4": op("f32 u8", lambda a: ((a & 15 ^ 8) - 8) / 16),
    **{f"v_cvt_f32_ubyte{byte}": op("f32 u8", lambda a: a.astype(np.float64)) for byte in range(4)},
    "v_cvt_pk_u8_f32": op(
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
