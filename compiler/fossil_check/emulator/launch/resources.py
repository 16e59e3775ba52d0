"""A workload's resources, laid out in memory, and their descriptors in the formats of the hardware."""

import struct
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fossil_check.binary import ADDRESS_HIGH
from fossil_check.emulator.access.formats import DataFormat, descriptor_format_bits, format_code
from fossil_check.emulator.chips import Chip, Encoding
from fossil_check.emulator.image_descriptors import DIMENSIONS, BoundImage, Images, hardware_dimension
from fossil_check.emulator.lanes import DWORD, Array, any_byte
from fossil_check.emulator.memory import Memory
from fossil_check.emulator.wave import Aliases
from fossil_check.workload import FOLDED_BYTES, Descriptor, Image, Workload
from fossil_check.workload import Memory as Content

_BASE = (ADDRESS_HIGH & 0xFFFF) << 32 | 0x10_0000
_NUMERICS = {"float": "float", "int": "sint", "uint": "uint"}
_WITHIN_STRIDE, _BY_INDEX, _BY_BYTE = 0, 1, 3  # how gfx1010 and later check a buffer's range

ATTRIBUTE_OFFSET = 3 * 512
"""Where a group of vertices has its part of the attribute ring."""


def _selectors(channels: int) -> int:
    """Missing channels read as 0, 0, 0, 1."""
    return sum((4 + channel if channel < channels else channel == 3) << 3 * channel for channel in range(4))


def _texel_format(image: Image) -> DataFormat:
    return DataFormat(
        (32,) * (4 if image.texels is None else image.texels.shape[-1]), _NUMERICS[image.numeric]
    )


def _split_image_words(chip: Chip, code: int, width: int, height: int, last: int, number: int) -> list[int]:
    slices = last | (number & 0x3FFF) << 13, last << 13 if chip.has_last_array_field else 0
    return [(code & 15) << 20 | code >> 4 << 26, width | height << 14, *slices]


def _unified_image_words(chip: Chip, code: int, width: int, height: int, last: int, number: int) -> list[int]:
    layout = _LAYOUTS[chip.encoding]
    size = width >> 2 | height << 14 | layout.resource_level << 31
    return [code << layout.format_bit | (width & 3) << 30, size, last, (number & 0xFFF) << 8]


class _Layout(NamedTuple):
    image_words: Callable[[Chip, int, int, int, int, int], list[int]]  # dwords 1, 2, 4 and 5
    resource_level: int = 0
    format_bit: int = 20
    last_level_bit: int = 16


_LAYOUTS: dict[Encoding, _Layout] = {
    "gcn": _Layout(_split_image_words),
    "rdna": _Layout(_unified_image_words, resource_level=1),
    "rdna3": _Layout(_unified_image_words),
    "rdna4": _Layout(_unified_image_words, format_bit=17, last_level_bit=15),
}


class Resources:
    """Where descriptors go is left to the driver."""

    def __init__(self, workload: Workload, chip: Chip) -> None:
        self.memory = Memory(min(workload.addresses.values(), default=_BASE))
        self.zeroed_shared = workload.zeroed_shared
        self.images = Images()
        self.aliases: Aliases = {}
        self._workload, self.chip = workload, chip
        self.attribute_ring_addresses = range(0)
        allocate = self.memory.allocate
        self._buffers = {
            key: allocate(workload.buffers[key].tobytes(), at) for key, at in workload.addresses.items()
        }
        self.scratch_address = allocate(0)
        for key, data in workload.buffers.items():
            if key not in workload.addresses:
                self._buffers[key] = allocate(data.tobytes())
        self._texels = {key: self._allocate_texels(image) for key, image in workload.texel_buffers.items()}
        self._images = {key: self._allocate_texels(image) for key, image in workload.images.items()}

    def _allocate_texels(self, image: Image) -> int:
        return 0 if image.texels is None else self.memory.allocate(image.texels.tobytes())

    def pointer(self, content: bytes) -> int:
        """The low half of the address of a copy. The high half is ADDRESS_HIGH."""
        return self.memory.allocate(content) & DWORD

    def buffer(self, address: int, size: int, stride: int = 0, texel: DataFormat | None = None) -> bytes:
        """The descriptor of `size` bytes."""
        records = -(-size // stride) if stride and not self.chip.counts_records_in_bytes else size
        return self._buffer(address, stride << 16, records, _BY_INDEX if stride else _BY_BYTE, texel)

    def _buffer(
        self,
        address: int,
        layout: int,
        records: int,
        range_check: int,
        texel: DataFormat | None,
        more: int = 0,
    ) -> bytes:
        """`layout` is ORed into dword 1 and `more` into dword 3."""
        flags = _selectors(len(texel.widths) if texel else 4) | more
        flags |= descriptor_format_bits(texel or DataFormat((32,), "float"), self.chip)
        if self.chip.selects_range_check:
            flags |= range_check << 28 | _LAYOUTS[self.chip.encoding].resource_level << 24
        return struct.pack("<4I", address & DWORD, address >> 32 | layout, records, flags)

    def buffer_of(self, content: bytes) -> bytes:
        return self.buffer(self.memory.allocate(content), len(content))

    def buffer_address(self, key: Descriptor) -> int:
        return self._buffers[key]

    def bound_buffer(self, key: Descriptor) -> bytes:
        if self._workload.is_folded and (fold := self._workload.folds.get(key)):
            return self.buffer(self.memory.folded(self._buffers[key], fold), FOLDED_BYTES)
        return self.buffer(self._buffers[key], self._workload.buffers[key].nbytes)

    def alias(self, stored: bytes, buffer: bytes, is_typed: bool) -> None:
        """Lets one descriptor be of several types, as none can on hardware."""
        self.aliases[is_typed, *struct.unpack_from("<4I", stored)] = list(struct.unpack("<4I", buffer))

    def scratch(self, wave_size: int = 64) -> bytes:
        """The descriptor to which a wave adds its `scratch_offset`. Lanes are indexed by their number."""
        swizzle, interleaved = (
            1 << (30 if self.chip.selects_swizzle_size else 31),
            (3 if wave_size == 64 else 2) << 21,
        )
        return self._buffer(self.scratch_address, swizzle, DWORD, _BY_BYTE, None, interleaved | 1 << 23)

    def attribute_ring(self, parameters: int) -> bytes:
        """gfx1100's. Each parameter of 32 vertices lies together. With 0, the shader must set the stride."""
        size = ATTRIBUTE_OFFSET + 64 * 32 * 16
        address = self.memory.allocate(size)
        self.attribute_ring_addresses = range(address, address + size)
        return self._buffer(address, 3 << 30 | 16 * parameters << 16, size, _WITHIN_STRIDE, None, 2 << 21)

    def texel_buffer(self, key: Descriptor) -> bytes:
        image = self._workload.texel_buffers[key]
        assert image.texels is not None
        texel = _texel_format(image)
        return self.buffer(self._texels[key], image.texels.nbytes, texel.size, texel)

    def image(self, key: Descriptor) -> bytes:
        return self._image(BoundImage(self._workload.images[key], self._images[key]))

    def fmask(self, key: Descriptor) -> bytes:
        """From now on the image's samples are stored out of order. Null if it has one sample, or no FMASK."""
        image = self._workload.images[key]
        if image.samples == 1 or image.texels is not None or not self.chip.has_fmask:
            return bytes(32)
        self.images.compressed.add(key)
        return self._image(BoundImage(image, 0, is_fmask=True))

    def _image(self, bound: BoundImage) -> bytes:
        """Addresses and counters number it, so that a descriptor mixed from two is refused."""
        image, chip, number = bound.image, self.chip, len(self.images.images)
        width, height, last = (side - 1 for side in image.size)
        dimension = hardware_dimension(replace(image, samples=1) if bound.is_fmask else image, chip)
        last_level = image.samples.bit_length() - 1 if "msaa" in dimension else image.levels - 1
        kind = (
            8 + DIMENSIONS.index(dimension) << 28
            | last_level << _LAYOUTS[chip.encoding].last_level_bit
            | _selectors(4)
        )
        code = format_code(_texel_format(image), chip)
        layout, size, *slices = _LAYOUTS[chip.encoding].image_words(chip, code, width, height, last, number)
        words = (0x1A6E0000 + number, 0x80 | layout, size, kind, *slices, number & 0x7F, 0x7E7A0000 + number)
        self.images.images[words] = bound
        return struct.pack("<8I", *words)

    def sampler(self, key: Descriptor) -> bytes:
        """Its coordinates are normalised."""
        number = len(self.images.samplers)
        words = (0x523B0000 + (number & 0x7FFF), *(0x5A3B0000 + 4 * number + index for index in (1, 2, 3)))
        self.images.samplers[words] = key
        return struct.pack("<4I", *words)

    def final_buffers(self) -> dict[Descriptor, Content]:
        return self._changed(self._buffers, dict(self._workload.buffers))

    def final_images(self) -> dict[Descriptor, Content]:
        return self._changed(self._images, _texels_of(self._workload.images))

    def final_texel_buffers(self) -> dict[Descriptor, Content]:
        return self._changed(self._texels, _texels_of(self._workload.texel_buffers))

    def _changed(
        self, addresses: dict[Descriptor, int], initial: dict[Descriptor, Array]
    ) -> dict[Descriptor, Content]:
        changed = {}
        for key, before in initial.items():
            data, poison = self.memory.read(addresses[key], before.nbytes)
            after = data.view(before.dtype).reshape(before.shape)
            if poison.any() or not np.array_equal(after, before):
                lost = any_byte(poison.reshape(*before.shape, before.itemsize))
                changed[key] = Content(after.copy(), lost)
        return changed


def _texels_of(images: dict[Descriptor, Image]) -> dict[Descriptor, Array]:
    return {key: image.texels for key, image in images.items() if image.texels is not None}
