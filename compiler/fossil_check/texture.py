"""What images contain: a fixed function that the interpreter and the emulator share.

Filtering is not modelled. A sample is `0.5 + 0.48 * sin(phase + sum of weight * argument)`. The phase
comes from the image, the sampler and the integer operands; each float operand has a weight of its own.
So a wrong or misplaced operand changes the result, and a small error in one changes it little.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fossil_check.workload import Descriptor, Image, Lanes, Words

Array = NDArray[Any]

AMPLITUDE = 0.48
INTEGER_STEPS = 8
"""An integer image gives `floor(INTEGER_STEPS * sample)`."""
PASSES_FROM = 0.5
"""A gather filters nothing, so each of its depth comparisons gives 1 from this sample on, and else 0."""
RESIDENT_FROM = 0.25
"""A sparse access is not resident if its first channel is below this."""

_COORDINATE_WEIGHTS = (2.3, -1.7, 1.3)
_DX_WEIGHTS = (0.61, -0.83, 0.47)
_DY_WEIGHTS = (-0.53, 0.71, 0.97)
_OFFSET_WEIGHTS = (0.37, 0.59, 0.89)
_GATHER_CORNERS = ((0, 1), (1, 1), (1, 0), (0, 0))


@dataclass
class Sample:
    """The operands of one sampling instruction, each an array over lanes.

    Leave out what the instruction lacks: an absent float counts as 0, except for `reference`.
    """

    image: Image
    sampler: Descriptor
    coordinates: Sequence[Array]  # without the layer; for a cube, s and t between 1 and 2
    operation: Literal["sample", "gather", "lod"] = "sample"
    layer: Array | int = 0  # integers; below 0 counts as 0
    face: Array | int = 0
    lod: Array | None = None
    bias: Array | None = None
    min_lod: Array | None = None
    reference: Array | None = None
    dx: Sequence[Array] = ()  # the explicit gradients, or else `quad_derivatives` of the coordinates
    dy: Sequence[Array] = ()
    offsets: Sequence[Array | int] = ()  # signed integers
    channel: int = 0  # the channel that a gather reads

    def weighted(self) -> Iterator[tuple[float, Array]]:
        """Each float operand with its weight. A gather ignores derivatives."""
        yield from zip(_COORDINATE_WEIGHTS, self.coordinates, strict=False)
        if self.operation != "gather":
            yield from zip(_DX_WEIGHTS, self.dx, strict=False)
            yield from zip(_DY_WEIGHTS, self.dy, strict=False)
        scalars = (0.43, self.lod), (-0.67, self.bias), (0.29, self.min_lod), (1.9, self.reference)
        yield from ((weight, operand) for weight, operand in scalars if operand is not None)


def quad_derivatives(coordinate: Array) -> tuple[Array, Array]:
    """The coarse x and y differences that implicit LOD uses; they read lanes 0, 1 and 2 of each quad."""
    quads = coordinate.astype(np.float64).reshape(-1, 4)
    return np.repeat(quads[:, 1] - quads[:, 0], 4), np.repeat(quads[:, 2] - quads[:, 0], 4)


def _phase(descriptor: Descriptor) -> float:
    return descriptor[0] * 2.11 + descriptor[1] * 0.79 + descriptor[2] * 1.27


def filtered(request: Sample) -> NDArray[np.float64]:
    """[component, lane], between 0 and 1. A depth comparison's result is component 0."""
    angle: Any = _phase(request.image.descriptor) + 0.57 * _phase(request.sampler)
    angle += {"sample": 0.0, "gather": 0.9, "lod": 2.6}[request.operation]
    angle += 0.0 if request.reference is None else 1.1
    angle = angle + 0.73 * np.maximum(request.layer, 0) + 1.03 * np.asarray(request.face)
    for weight, offset in zip(_OFFSET_WEIGHTS, request.offsets, strict=False):
        angle = angle + weight * np.asarray(offset)
    for weight, operand in request.weighted():
        angle = angle + weight * np.asarray(operand, np.float64)
    if request.operation == "gather":
        x_weight, y_weight = _OFFSET_WEIGHTS[:2]
        steps = [1.37 * request.channel + x_weight * x + y_weight * y for x, y in _GATHER_CORNERS]
    else:
        steps = [1.37 * channel for channel in range(4)]
    angle = np.where(np.isfinite(angle), angle, 0.0)
    values: NDArray[np.float64] = 0.5 + AMPLITUDE * np.sin(angle + np.array(steps)[:, None])
    return values


def _encode(image: Image, values: NDArray[np.float64]) -> Words:
    if image.numeric == "float":
        return values.astype(np.float32).view(np.uint32)
    return (values * INTEGER_STEPS).astype(np.uint32)


def step_of(values: Array | float) -> Array:
    steps: Array = np.floor(np.asarray(values) * INTEGER_STEPS)
    return steps


def _with_plateaus(image: Image, values: NDArray[np.float64]) -> Words:
    bits = _encode(image, values)
    for (channel, step), word in image.plateaus.items():
        bits[channel, step_of(values[channel]) == step] = word
    return bits


def sample(request: Sample) -> Words:
    """The bits of [component, lane]."""
    values = filtered(request)
    if request.operation == "lod":
        return values.astype(np.float32).view(np.uint32)
    if request.operation == "sample" and request.reference is None:
        return _with_plateaus(request.image, values)
    if request.operation == "gather" and request.reference is not None:
        values = np.where(values >= PASSES_FROM, 1.0, 0.0)
    return _encode(request.image, values)


def residency(is_float: bool, first_channel: Words) -> Words:
    """The code of a sparse access: 0 if resident. The texels stay as they are."""
    first = first_channel.astype(np.uint32)
    level = first.view(np.float32) if is_float else first / INTEGER_STEPS
    code: Words = (level < RESIDENT_FROM).astype(np.uint32)
    return code


def locate(
    image: Image, coordinates: Sequence[Array], sample: Array | int = 0
) -> tuple[tuple[Array, ...], Lanes]:
    """The index into `image.texels` for integer coordinates (the layer last), and the lanes in range."""
    axes = [np.asarray(coordinate).astype(np.int64) for coordinate in coordinates]
    zero = np.zeros_like(axes[0])
    if image.arrayed and image.dimension == "1d":
        axes.insert(1, zero)
    x, y, z = [*axes, zero, zero][:3]
    index = (zero + sample, z, y, x)
    inside = np.ones(zero.shape, bool)
    for axis, limit in zip(index, (image.samples, *image.size[::-1]), strict=True):
        inside &= (axis >= 0) & (axis < limit)
    stored = (image.samples, *image.size[::-1]) if image.texels is None else image.texels.shape
    return tuple(np.where(inside, axis % side, 0) for axis, side in zip(index, stored, strict=False)), inside


def load(
    image: Image, coordinates: Sequence[Array], level_or_sample: Array | int = 0, texels: Words | None = None
) -> Words:
    """The bits of [component, lane] at integer coordinates (the layer last).

    An image with `texels` is read from them, or from the caller's current copy: out of range gives 0,
    and missing channels 0, 0, 0, 1. Any other has a value at every coordinate, in range or not.
    """
    texels = image.texels if texels is None else texels
    if texels is None:
        angle: Any = _phase(image.descriptor) + 0.83 * np.asarray(level_or_sample).astype(np.int32)
        for weight, coordinate in zip((0.47, 1.13, 0.67), coordinates, strict=False):
            angle = angle + weight * np.asarray(coordinate).astype(np.int32)
        return _with_plateaus(image, 0.5 + AMPLITUDE * np.sin(angle + 1.37 * np.arange(4)[:, None]))
    index, inside = locate(image, coordinates, level_or_sample if image.samples > 1 else 0)
    values = np.zeros((4, len(inside)), np.uint32)
    values[3] = 0x3F800000 if image.numeric == "float" else 1
    values[: texels.shape[-1]] = np.where(inside, texels[index].T, 0)
    return values


def extent(image: Image, level: Array) -> Words:
    """[width, height, depth or layers, levels] by lane. A 1D array's layers come third, like any other's."""
    width, height, depth = (np.full(level.shape, side, np.uint32) for side in image.size)
    shift = np.minimum(level.astype(np.uint32), 31)
    if image.dimension == "3d":
        depth = np.maximum(depth >> shift, 1)
    levels = np.full(level.shape, image.levels, np.uint32)
    return np.stack([np.maximum(width >> shift, 1), np.maximum(height >> shift, 1), depth, levels])
