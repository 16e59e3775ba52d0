"""A workload's resources, laid out in memory, and their descriptors in the formats of the hardware."""

import struct

import numpy as np

from fossil_compiler.check.emulator.access.formats import DataFormat, descriptor_format_bits
from fossil_compiler.check.emulator.image_descriptors import (
    DIMENSIONS,
    BoundImage,
    Images,
    hardware_dimension,
)
from fossil_compiler.check.emulator.lanes import DWORD, Array, any_byte
from fossil_compiler.check.emulator.memory import Memory
from fossil_compiler.check.workload import Descriptor, Image, Workload
from fossil_compiler.check.workload import Memory as Content
from fossil_compiler.interface import ADDRESS_HIGH

_BASE = (ADDRESS_HIGH & 0xFFFF) << 32 | 0x10_0000
_NUMERICS = {"float": "float", "int": "sint", "uint": "uint"}


class Resources:
    """Where descriptors go is left to the driver."""

    def __init__(self, workload: Workload, gfx: int) -> None:
        self.memory = Memory(_BASE)
        self.images = Images()
        self._workload, self._gfx = workload, gfx
        allocate = self.memory.allocate
        self.scratch_address = allocate(0)
        self._buffers = {key: allocate(data.tobytes()) for key, data in workload.buffers.items()}
        self._texels = {key: self._allocate_texels(image) for key, image in workload.texel_buffers.items()}
        self._images = {key: self._allocate_texels(image) for key, image in workload.images.items()}

    def _allocate_texels(self, image: Image) -> int:
        return 0 if image.texels is None else self.memory.allocate(image.texels.tobytes())

    def pointer(self, content: bytes) -> int:
        """The low half of the address of a copy. The high half is ADDRESS_HIGH."""
        return self.memory.allocate(content) & DWORD

    def buffer(
        self,
        address: int,
        size: int,
        stride: int = 0,
        texel: DataFormat | None = None,
        swizzled: bool = False,
    ) -> bytes:
        """The descriptor of `size` bytes."""
        channels = len(texel.widths) if texel else 4
        selectors = [4 + channel if channel < channels else channel == 3 for channel in range(4)]
        flags = sum(selector << 3 * channel for channel, selector in enumerate(selectors))
        flags |= descriptor_format_bits(texel or DataFormat((32,), "float"), self._gfx)
        if self._gfx >= 1010:
            flags |= 1 << 24 | (1 if stride else 3) << 28  # the range is checked by index, or by byte
        if swizzled:
            flags |= 3 << 21 | 1 << 23  # 64 lanes, indexed by their number
        records = -(-size // stride) if stride and self._gfx >= 900 else size
        return struct.pack(
            "<4I", address & DWORD, address >> 32 | stride << 16 | swizzled << 31, records, flags
        )

    def buffer_of(self, content: bytes) -> bytes:
        return self.buffer(self.memory.allocate(content), len(content))

    def buffer_address(self, key: Descriptor) -> int:
        return self._buffers[key]

    def bound_buffer(self, key: Descriptor) -> bytes:
        return self.buffer(self._buffers[key], self._workload.buffers[key].nbytes)

    def scratch(self) -> bytes:
        """The descriptor to which a wave adds its `scratch_offset`."""
        return self.buffer(self.scratch_address, DWORD, swizzled=True)

    def texel_buffer(self, key: Descriptor) -> bytes:
        image = self._workload.texel_buffers[key]
        assert image.texels is not None
        texel = DataFormat((32,) * image.texels.shape[-1], _NUMERICS[image.numeric])
        return self.buffer(self._texels[key], image.texels.nbytes, texel.size, texel)

    def image(self, key: Descriptor) -> bytes:
        """Every dword is particular to the image, so that a descriptor mixed from two is refused."""
        image = self._workload.images[key]
        words = [0x1A6E0000 + 8 * len(self.images.images) + index for index in range(8)]
        last_level = image.samples.bit_length() - 1 if image.samples > 1 else image.levels - 1
        words[3] = 8 + DIMENSIONS.index(hardware_dimension(image, self._gfx)) << 28 | last_level << 16 | 0xFAC
        self.images.images[tuple(words)] = BoundImage(image, self._images[key])
        return struct.pack("<8I", *words)

    def sampler(self, key: Descriptor) -> bytes:
        words = tuple(0x5A3B0000 + 4 * len(self.images.samplers) + index for index in range(4))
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
