"""The data formats of typed buffer accesses."""

from typing import NamedTuple

import numpy as np

from fossil_check.emulator.alu.floats import F16
from fossil_check.emulator.chips import Chip, Encoding
from fossil_check.emulator.instruction import Fault
from fossil_check.emulator.lanes import Array, any_byte

# Channel widths, lowest bits first, by the data format number of gfx803 and gfx900.
_LAYOUTS = dict(
    enumerate(
        [
            (8,),
            (16,),
            (8, 8),
            (32,),
            (16, 16),
            (11, 11, 10),
            (10, 11, 11),
            (2, 10, 10, 10),
            (10, 10, 10, 2),
            (8, 8, 8, 8),
            (32, 32),
            (16, 16, 16, 16),
            (32, 32, 32),
            (32, 32, 32, 32),
        ],
        start=1,
    )
)
_NUMERICS = {0: "unorm", 1: "snorm", 2: "uscaled", 3: "sscaled", 4: "uint", 5: "sint", 7: "float"}


class DataFormat(NamedTuple):
    widths: tuple[int, ...]
    numeric: str

    @property
    def size(self) -> int:
        return sum(self.widths) // 8

    @property
    def one(self) -> int:
        return 1 if self.numeric.endswith("int") else 0x3F800000

    def unpack(self, data: Array, poison: Array, chip: Chip) -> list[tuple[Array, Array]]:
        """Each channel's 32 bits and poisoned lanes, from [lane, byte]."""
        channels, start = [], 0
        for width in self.widths:
            span = slice(start // 8, (start + width + 7) // 8)
            chunk = data[:, span].astype(np.int64)
            bits = (chunk << 8 * np.arange(chunk.shape[1])).sum(axis=1) >> start % 8 & (1 << width) - 1
            # gfx803 reads a 2-bit channel as unsigned whatever the format says.
            reading = (
                self._replace(numeric=f"u{self.numeric[1:]}")
                if width == 2 and not chip.has_signed_alpha
                else self
            )
            channels.append((reading._convert(bits, width), any_byte(poison[:, span])))
            start += width
        return channels

    def _convert(self, bits: Array, width: int) -> Array:
        sign = 1 << width - 1
        value = (bits ^ sign) - sign if self.numeric[0] == "s" else bits
        if self.numeric.endswith("int") or width == 32:
            return value.astype(np.uint32)
        if self.numeric == "float":  # the 10- and 11-bit ones are an f16 without sign and last bits
            value = F16.value(bits if width == 16 else bits << 15 - width)
        elif self.numeric.endswith("norm"):
            value = np.maximum(value / (sign - 1 if self.numeric == "snorm" else 2 * sign - 1), -1.0)
        return value.astype(np.float32).view(np.uint32)


def _exists(widths: tuple[int, ...], numeric: str) -> bool:
    if widths[0] == 32:
        return numeric in ("uint", "sint", "float")
    return numeric != "float" or 16 in widths or 11 in widths


_SPLIT = {
    layout | number << 4: DataFormat(widths, numeric)
    for layout, widths in _LAYOUTS.items()
    for number, numeric in _NUMERICS.items()
    if _exists(widths, numeric)
}
# gfx1010 numbers the same formats consecutively.
_UNIFIED = dict(enumerate(_SPLIT.values(), start=1))


def _survives_in_rdna3(found: DataFormat) -> bool:
    if 11 in found.widths:
        return found.numeric == "float"
    return found.widths[0] != 2 or not found.numeric.endswith("scaled")


_FEWER = dict(enumerate(filter(_survives_in_rdna3, _SPLIT.values()), start=1))


class _Numbering(NamedTuple):
    formats: dict[int, DataFormat]  # by their codes in an MTBUF instruction
    fields: tuple[tuple[int, int], ...]  # where a buffer descriptor has a code's bits, the lowest first


_NUMBERINGS: dict[Encoding, _Numbering] = {
    "gcn": _Numbering(_SPLIT, ((15, 4), (12, 3))),
    "rdna": _Numbering(_UNIFIED, ((12, 7),)),
    "rdna3": _Numbering(_FEWER, ((12, 7),)),
    "rdna4": _Numbering(_FEWER, ((12, 6),)),
}
_CODES = {key: {found: code for code, found in each.formats.items()} for key, each in _NUMBERINGS.items()}


def data_format(code: int, chip: Chip, fault: str = "encoding") -> DataFormat:
    """`code` is as in an MTBUF instruction."""
    found = _NUMBERINGS[chip.encoding].formats.get(code)
    if found is None:
        raise Fault(fault, f"{code:#x} is no buffer format")
    return found


def format_code(wanted: DataFormat, chip: Chip) -> int:
    return _CODES[chip.encoding][wanted]


def descriptor_format(word: int, chip: Chip) -> DataFormat:
    """From dword 3 of a buffer descriptor."""
    code = 0
    for low, width in reversed(_NUMBERINGS[chip.encoding].fields):
        code = code << width | word >> low & (1 << width) - 1
    return data_format(code, chip, fault="memory")


def descriptor_format_bits(wanted: DataFormat, chip: Chip) -> int:
    code, word = format_code(wanted, chip), 0
    for low, width in _NUMBERINGS[chip.encoding].fields:
        word |= (code & (1 << width) - 1) << low
        code >>= width
    return word
