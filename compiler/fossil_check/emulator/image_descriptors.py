"""What image and sampler descriptors stand for."""

from dataclasses import dataclass, field
from typing import NamedTuple

from fossil_check.emulator.chips import Chip
from fossil_check.workload import Descriptor, Image

DIMENSIONS = ("1d", "2d", "3d", "cube", "1d array", "2d array", "2d msaa", "2d msaa array")
"""In the order of gfx1010's `dim` field and of a descriptor's type."""

SAMPLER_TRUNCATES = 1 << 27
"""In dword 0. Drivers clear it for gathers, and it changes nothing here."""


class BoundImage(NamedTuple):
    image: Image
    address: int  # of its texels in memory, if it has any
    is_fmask: bool = False  # the descriptor is that of the image's FMASK


@dataclass
class Images:
    """By all the dwords of a descriptor."""

    images: dict[tuple[int, ...], BoundImage] = field(default_factory=dict)
    samplers: dict[tuple[int, ...], Descriptor] = field(default_factory=dict)
    compressed: set[Descriptor] = field(default_factory=set)  # the images that have an FMASK


def hardware_dimension(image: Image, chip: Chip) -> str:
    base = "2d" if image.dimension == "1d" and not chip.has_1d_images else image.dimension
    return base + " msaa" * (image.samples > 1) + " array" * (image.arrayed and base != "cube")
