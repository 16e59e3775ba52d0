"""Image and sampler descriptors, and what they stand for."""

from dataclasses import dataclass, field
from typing import NamedTuple

from fossil_compiler.check.workload import Descriptor, Image

DIMENSIONS = ("1d", "2d", "3d", "cube", "1d array", "2d array", "2d msaa", "2d msaa array")
"""In the order of gfx1010's `dim` field and of a descriptor's type."""


class BoundImage(NamedTuple):
    image: Image
    address: int  # of its texels in memory, if it has any


@dataclass
class Images:
    """What the descriptors stand for, by all their dwords."""

    images: dict[tuple[int, ...], BoundImage] = field(default_factory=dict)
    samplers: dict[tuple[int, ...], Descriptor] = field(default_factory=dict)


def hardware_dimension(image: Image, gfx: int) -> str:
    base = "2d" if gfx == 900 and image.dimension == "1d" else image.dimension
    return base + " msaa" * (image.samples > 1) + " array" * (image.arrayed and base != "cube")
