"""The VkFormats of vertex attributes."""

from typing import NamedTuple

import numpy as np

from fossil_check.interpreter.floats import SINGLE, Arithmetic
from fossil_check.interpreter.values import Array, Value, exact, from_bits, integer, joined
from fossil_spirv.errors import Unsupported

Fields = tuple[tuple[int, int], ...]


class VertexFormat(NamedTuple):
    numeric: str
    fields: Fields  # the first bit and the width of R, G, B and A

    @property
    def bytes(self) -> int:
        return sum(width for _, width in self.fields) // 8


def _formats() -> dict[int, VertexFormat]:
    def equal(width: int, order: str) -> Fields:
        return tuple((width * order.index(channel), width) for channel in "RGBA" if channel in order)

    fixed = ["unorm", "snorm", "uscaled", "sscaled", "uint", "sint"]
    plain = ["R", "RG", "RGB", "RGBA"]
    bytewise = ["R", "RG", "RGB", "BGR", "RGBA", "BGRA", "RGBA"]
    families: list[tuple[int, list[Fields], list[str]]] = [
        (9, [equal(8, order) for order in bytewise], [*fixed, "srgb"]),
        (58, [((20, 10), (10, 10), (0, 10), (30, 2)), ((0, 10), (10, 10), (20, 10), (30, 2))], fixed),
        (70, [equal(16, order) for order in plain], [*fixed, "float"]),
        (98, [equal(32, order) for order in plain], ["uint", "sint", "float"]),
        (110, [equal(64, order) for order in plain], ["uint", "sint", "float"]),
        (122, [((0, 11), (11, 11), (22, 10))], ["ufloat"]),
    ]
    return {
        first + n * len(numerics) + k: VertexFormat(numeric, fields)
        for first, layouts, numerics in families
        for n, fields in enumerate(layouts)
        for k, numeric in enumerate(numerics)
        if numeric != "srgb"
    }


VERTEX_FORMATS = _formats()


def vertex_format(number: int) -> VertexFormat:
    if number not in VERTEX_FORMATS:
        raise Unsupported(f"vertex format {number}")
    return VERTEX_FORMATS[number]


def _channel(numeric: str, bits: Value, width: int, math: Arithmetic) -> Value:
    if numeric == "float":
        return math.decoded(bits) if width == 32 else from_bits(bits, width)
    if numeric == "ufloat":
        return from_bits(exact(bits.unsigned() << 15 - width), 16)
    signed = numeric.startswith("s")
    numbers = bits.signed(width) if signed else bits.unsigned()
    if numeric.endswith("int"):
        return integer(numbers, 32)
    if numeric.endswith("scaled"):
        return exact(numbers)
    return Arithmetic(SINGLE).approximate(exact(np.maximum(numbers / ((1 << width - signed) - 1), -1)), 2)


def decode(format_: VertexFormat, data: Array, math: Arithmetic) -> Value:
    """Four channels from bytes [lane, byte]. Channels of 64 bits come as two words each, with no defaults."""
    if format_.fields[0][1] == 64:
        return exact(np.ascontiguousarray(data).view(np.uint32).T)
    bits = np.unpackbits(data, axis=1, bitorder="little")
    channels = [
        _channel(
            format_.numeric,
            exact((bits[:, first : first + width] @ (1 << np.arange(width)))[None]),
            width,
            math,
        )
        for first, width in format_.fields
    ]
    return joined(channels + [channels[0].like(default) for default in (0, 0, 0, 1)[len(channels) :]])
