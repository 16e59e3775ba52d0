"""How each Vulkan vertex format is fetched."""

from typing import NamedTuple


class VertexFormat(NamedTuple):
    bits: int  # per channel; 10 and 11 are the packed formats
    channels: int
    number_format: str
    blue_first: bool = False


_INTEGERS = ("unorm", "snorm", "uscaled", "sscaled", "uint", "sint")
_WORDS = ("uint", "sint", "float")

# VkFormat lists each layout's number formats in a row. This is where each row starts.
_ROWS = (
    (9, 8, 1, _INTEGERS, False),
    (16, 8, 2, _INTEGERS, False),
    (23, 8, 3, _INTEGERS, False),
    (30, 8, 3, _INTEGERS, True),
    (37, 8, 4, _INTEGERS, False),
    (44, 8, 4, _INTEGERS, True),
    (51, 8, 4, _INTEGERS, False),
    (58, 10, 4, _INTEGERS, True),
    (64, 10, 4, _INTEGERS, False),
    *((70 + 7 * i, 16, i + 1, (*_INTEGERS, "float"), False) for i in range(4)),
    *((98 + 3 * i, 32, i + 1, _WORDS, False) for i in range(4)),
    *((110 + 3 * i, 32, 2 * i + 2, _WORDS, False) for i in range(4)),  # a 64-bit channel is two words
    (122, 11, 3, ("float",), False),
)
VERTEX_FORMATS = {
    first + i: VertexFormat(bits, channels, number_format, blue_first)
    for first, bits, channels, number_formats, blue_first in _ROWS
    for i, number_format in enumerate(number_formats)
}
FOUR_FLOATS = 109
