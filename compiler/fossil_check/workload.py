"""The inputs and results of one execution, as the API sees them.

The interpreter and the emulator are given the same workload, and neither changes it.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fossil_spirv.pipeline import Stage

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint32]
Floats = NDArray[np.float32]
Lanes = NDArray[np.bool_]

WAVE = 64

Descriptor = tuple[int, int, int]
"""Set, binding and array element."""
IMMUTABLE_SAMPLER = (-1, -1, -1)
"""A driver compiles such a sampler's state into the code, where nothing says which binding it came from."""

ADDRESSED = (-1, 0)
"""The set and binding of the buffers that have a device address and no descriptor."""
FIRST_ADDRESS = 0x7FFF_FFFF_FF00
"""Just below a multiple of 4 GiB, so that an address whose carry is dropped is wrong."""

Dimension = Literal["1d", "2d", "3d", "cube", "buffer"]
Numeric = Literal["float", "int", "uint"]


@dataclass
class Image:
    """An image or a texel buffer. `texture.py` says what reading it gives."""

    descriptor: Descriptor
    dimension: Dimension  # a storage cube and an input attachment are an arrayed "2d"
    arrayed: bool
    numeric: Numeric
    size: tuple[int, int, int]  # width, height, and depth or layers (six for each cube)
    levels: int = 1
    samples: int = 1  # above 1 exactly if the image is multisampled
    texels: Words | None = None
    """Of storage images and all texel buffers: [sample, z or layer, y, x, channel], 1 to 4 channels.

    They repeat if `size` is larger.
    """
    plateaus: dict[tuple[int, int], int] = field(default_factory=dict)
    """Of an image without texels, by channel and step: the bits that replace every sample in that step."""


class VertexBuffer(NamedTuple):
    data: Bytes
    stride: int


@dataclass
class Vertices:
    """One wave of vertices."""

    live: Lanes
    vertex_id: Words  # without the base
    instance_id: Words
    base_vertex: int
    base_instance: int
    draw_index: int
    buffers: dict[int, VertexBuffer]  # by binding


@dataclass
class Fragments:
    """One wave of fragments. A lane that is not live is a helper if its quad has a live lane."""

    live: Lanes
    varyings: dict[tuple[int, int], Words]
    """By location and component: [vertex, lane], equal within a quad, 16-bit values widened.

    The interpolated value is v0 + i * (v1 - v0) + j * (v2 - v0), and the flat one v0.
    """
    barycentrics: dict[str, Floats]  # by the ABI's six names: [i or j, lane]
    position: Floats  # [component, lane]; the fourth is w, not 1/w
    front_face: Lanes
    sample_index: Words
    layer: Words
    coverage: Words
    sample_positions: Floats  # [sample, x or y]
    per_sample: bool = False  # each lane shades one sample; `coverage` is still the whole pixel's
    coarse: Words = field(default_factory=lambda: np.zeros((2, WAVE), np.uint32))
    """[x or y, lane]: 1 where a fragment is two pixels wide, or high."""
    varying_errors: dict[tuple[int, int], NDArray[np.float64]] = field(default_factory=dict)
    """The bounds of those varyings that are a vertex shader's results, and so not exact."""


@dataclass
class Dispatch:
    """Some of the workgroups of a dispatch, which run in this order."""

    count: tuple[int, int, int]
    workgroups: list[tuple[int, int, int]]


class Fold(NamedTuple):
    """From `start` on, a buffer's bytes repeat. So it can be FOLDED_BYTES long, and take far indices."""

    start: int
    period: int

    def place_of(self, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.where(offsets < self.start, offsets, self.start + (offsets - self.start) % self.period)


FOLDED_BYTES = 1 << 30


@dataclass
class Workload:
    """A descriptor that is not listed is null: it reads as 0 and drops writes."""

    stage: Stage
    invocations: Vertices | Fragments | Dispatch
    buffers: dict[Descriptor, Bytes] = field(default_factory=dict)
    images: dict[Descriptor, Image] = field(default_factory=dict)
    texel_buffers: dict[Descriptor, Image] = field(default_factory=dict)
    samplers: list[Descriptor] = field(default_factory=list)  # a combined one has its image's descriptor
    immutable_samplers: frozenset[tuple[int, int]] = frozenset()  # by set and binding
    push_constants: bytes = b""
    view_index: int = 0
    addresses: dict[Descriptor, int] = field(default_factory=dict)  # of the ADDRESSED buffers, ascending
    zeroed_shared: bool = False  # shared memory starts as zeros, not undefined
    robust: bool = False  # robustBufferAccess2 holds
    folds: dict[Descriptor, Fold] = field(default_factory=dict)  # of the buffers that end in an unsized array
    is_folded: bool = False


ExportKey = tuple[str, int, int]
"""A target ("pos", "param", "mrt", "dual_src_blend" or "mrtz"), its number (0 for "mrtz") and a channel."""


class Export(NamedTuple):
    """What one channel of one export target received, per lane."""

    bits: Words  # a packed export's half is in the low 16 bits
    written: Lanes  # the lanes in EXEC
    poisoned: Lanes  # the lanes whose value came from an undefined register or memory
    packed: bool = False


class Memory(NamedTuple):
    """The final content of a buffer (bytes) or of an image's `texels` (words)."""

    data: Bytes | Words
    poisoned: NDArray[np.bool_]  # of the same shape


@dataclass
class Result:
    """What the machine code did with a workload. Memory that is not listed was not written."""

    exports: dict[ExportKey, Export] = field(default_factory=dict)
    survivors: Lanes | None = None  # fragment shaders: EXEC at the last export
    buffers: dict[Descriptor, Memory] = field(default_factory=dict)
    images: dict[Descriptor, Memory] = field(default_factory=dict)
    texel_buffers: dict[Descriptor, Memory] = field(default_factory=dict)
    executed: set[int] = field(default_factory=set)  # byte offsets of the instructions run with EXEC nonzero
    instructions: int = 0  # how many were issued, over all waves
