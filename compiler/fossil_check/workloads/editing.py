"""Changes to single inputs of a workload, which leave it one that can occur."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from fossil_check import texture
from fossil_check.interpreter.formats import vertex_format
from fossil_check.interpreter.inputs import RASTERISER, varying_key
from fossil_check.interpreter.program import Slot
from fossil_check.interpreter.values import FLOAT_TYPES, Array, Scalar
from fossil_check.workload import Descriptor, Dispatch, Fragments, Image, VertexBuffer, Vertices
from fossil_check.workloads.shaping import MAX_BUFFER_BYTES
from fossil_check.workloads.trial import Inputs
from fossil_spirv.pipeline import VertexAttribute

_MAX_WORKGROUPS = 65535  # on each axis, as Vulkan guarantees
_MAX_SIDE = 16384
_MAX_BUFFERED_VERTICES = 1 << 17
_MAX_MEASURED_BYTES = 1 << 20
_TEXEL_PATTERN = 5  # one stored texel in this many takes a value


def bytes_of(number: float, scalar: Scalar) -> Array:
    if scalar.kind == "float":
        return np.array([number], FLOAT_TYPES[scalar.bits]).view(np.uint8)
    return np.frombuffer(
        (int(number) % (1 << scalar.row_bits)).to_bytes(scalar.row_bits // 8, "little"), np.uint8
    )


def _word(number: float, scalar: Scalar) -> int:
    """Widened to 32 bits."""
    narrow = bytes_of(number, scalar)
    if scalar.kind == "float":
        return int(narrow.view(FLOAT_TYPES[scalar.bits]).astype(np.float32).view(np.uint32)[0])
    return int.from_bytes(narrow.tobytes(), "little", signed=scalar.signed) % (1 << 32)


class Edits:
    """Each method says whether it could make its change. An input is changed only once."""

    def __init__(self, base: Inputs) -> None:
        self.may_share = False
        """Whether an input may be changed that all lanes read."""
        self.spared: Collection[object] = ()
        """Places in memory that may not."""
        self.places: set[object] = set()
        """Those in memory that were changed."""
        self._base, self._taken = base, set[object]()
        self._kept = 0
        own = base.workload
        self._resources = replace(
            own, buffers=dict(own.buffers), images=dict(own.images), texel_buffers=dict(own.texel_buffers)
        )
        self._invocations: dict[str, Any] = {
            each.stage: replace(each.invocations) for each in (base.vertices, own) if each
        }
        self._corners = None if base.corners is None else base.corners.copy()

    def __len__(self) -> int:
        return len(self._taken) - self._kept

    def continued(self, base: Inputs) -> "Edits":
        """Further changes, which leave these and the workgroups as they are."""
        edits = Edits(base)
        edits._taken = self._taken | {("workgroups", axis, False) for axis in range(3)}
        edits._kept = len(edits._taken)
        return edits

    def enlarge(self, image_side: int) -> None:
        """Makes room for far indices and coordinates."""
        resources = self._resources
        resources.is_folded = True
        for descriptor, image in resources.images.items():
            if image.texels is not None and image.dimension == "2d" and image.size[0] != image.size[1]:
                resources.images[descriptor] = replace(
                    image, size=(image_side, image_side * 9 // 16, image.size[2])
                )

    def inputs(self) -> Inputs:
        by_stage = {
            stage: replace(self._resources, stage=stage, invocations=invocations)  # type: ignore[arg-type]
            for stage, invocations in self._invocations.items()
        }
        workload = by_stage.pop(self._base.workload.stage)
        return Inputs(workload, by_stage.get("vs"), self._corners)

    def _claim(self, *key: object, shared: bool = False) -> bool:
        if key in self._taken or (shared and not self.may_share):
            return False
        self._taken.add(key)
        return True

    def memory(self, descriptor: Descriptor | None, offset: int, data: Array, shared: bool) -> bool:
        """Without a descriptor, of the push constants."""
        resources = self._resources
        if resources.is_folded and descriptor in resources.folds:
            offset = int(resources.folds[descriptor].place_of(np.array(offset)))
        end = offset + len(data)
        content = resources.push_constants if descriptor is None else resources.buffers.get(descriptor, b"")
        if not 0 <= offset < end <= len(content) or (descriptor, offset) in self.spared:
            return False
        if not self._claim(descriptor, offset, shared=shared):
            return False
        self.places.add((descriptor, offset))
        if descriptor is None:
            pushed = resources.push_constants
            resources.push_constants = pushed[:offset] + data.tobytes() + pushed[end:]
        else:
            if content is self._base.workload.buffers[descriptor]:
                resources.buffers[descriptor] = resources.buffers[descriptor].copy()
            resources.buffers[descriptor][offset:end] = data
        return True

    def length(self, descriptor: Descriptor, start: int, stride: int, count: int) -> bool:
        """Of the unsized array that ends a buffer. Its elements repeat."""
        buffers, size = self._resources.buffers, start + count * stride
        if descriptor not in buffers or not start < size <= _MAX_MEASURED_BYTES:
            return False
        if claimed := (descriptor, "length") not in self.spared and self._claim(
            descriptor, "length", shared=True
        ):
            self.places.add((descriptor, "length"))
            data = buffers[descriptor]
            elements = np.resize(
                data[start : len(data) - (len(data) - start) % stride], -(-size // 4) * 4 - start
            )
            buffers[descriptor] = np.concatenate([data[:start], elements])
        return claimed

    def texel(
        self, descriptor: Descriptor, place: tuple[int, int], scalar: Scalar, now: float, to: float
    ) -> bool:
        """`place` is the channel and the lane. Other texels than the lane's own get the value too."""
        resources, (channel, lane) = self._resources, place
        images = resources.images if descriptor in resources.images else resources.texel_buffers
        image: Image | None = images.get(descriptor)
        if image is None or (image.numeric == "float") != (scalar.kind == "float") or scalar.bits > 32:
            return False
        if image.texels is None:
            step = int(texture.step_of(now) if scalar.kind == "float" else now) % texture.INTEGER_STEPS
            if claimed := self._claim(descriptor, channel, step):
                images[descriptor] = replace(
                    image, plateaus=image.plateaus | {(channel, step): _word(to, scalar)}
                )
            return claimed
        channels, phase = image.texels.shape[-1], lane % _TEXEL_PATTERN
        if claimed := channel < channels and self._claim(descriptor, channel, phase):
            texels = image.texels.copy()
            texels.reshape(-1, channels)[phase::_TEXEL_PATTERN, channel] = _word(to, scalar)
            images[descriptor] = replace(image, texels=texels)
        return claimed

    def image_side(self, descriptor: Descriptor, axis: int, side: int) -> bool:
        image = self._resources.images.get(descriptor)
        if image is None or image.texels is not None or image.dimension != "2d" or axis > 1:
            return False
        if claimed := self._claim(descriptor, "side", axis, shared=True):
            sides = list(image.size)
            sides[axis] = min(max(side, 1 << image.levels - 1), _MAX_SIDE)
            self._resources.images[descriptor] = replace(image, size=(sides[0], sides[1], sides[2]))
        return claimed

    def varying(self, slot: Slot, lane: int, number: float) -> bool:
        """At all three corners, so that interpolation leaves it exact."""
        fragments: Fragments = self._invocations["fs"]
        key, quad = varying_key(slot), lane & ~3
        if key is None or key[0] >= RASTERISER or key not in fragments.varyings or slot.scalar.bits > 32:
            return False
        if claimed := self._claim("varying", key, quad):
            corners = fragments.varyings[key].copy()
            corners[:, quad : quad + 4] = _word(number, slot.scalar)
            fragments.varyings = fragments.varyings | {key: corners}
        return claimed

    def flat_triangle(self, lane: int) -> int:
        """Gives the lane's quad one vertex at all its corners, and returns that vertex's lane."""
        assert self._corners is not None
        quad = lane & ~3
        self._corners[:, quad : quad + 4] = vertex = int(self._corners[0, lane])
        return vertex

    def position(self, axis: int, lane: int, number: float) -> bool:
        fragments: Fragments = self._invocations["fs"]
        quad = lane & ~3
        if axis > 2 or not math.isfinite(number) or not self._claim("position", axis, quad):
            return False
        fragments.position = fragments.position.copy()
        own = fragments.position[axis, quad : quad + 4]
        if axis == 2:
            own[:] = min(max(number, 0), 1)
        else:
            own += int(min(max(number, 0), _MAX_SIDE - 1)) // 2 * 2 - own[0] // 2 * 2
        return True

    def attribute(self, attribute: VertexAttribute, channel: int, lane: int, number: float) -> bool:
        vertices: Vertices = self._invocations["vs"]
        numeric, fields = vertex_format(attribute.format)
        if channel >= len(fields) or fields[0][1] not in (8, 16, 32):
            return False
        first_bit, bits = fields[channel]
        if numeric.endswith("norm") and math.isfinite(number):
            signed = numeric == "snorm"
            number = round(min(max(number, -signed), 1) * ((1 << bits - signed) - 1))
        elif numeric != "float" and not math.isfinite(number):
            return False
        old: Any = (self._base.vertices or self._base.workload).invocations
        index = (
            old.instance_id[lane] + old.base_instance
            if attribute.per_instance
            else old.vertex_id[lane] + old.base_vertex
        )
        data, stride = vertices.buffers[attribute.binding]
        offset = int(index) * stride + attribute.offset + first_bit // 8
        if claimed := self._claim("attribute", attribute.binding, offset):
            data = data.copy()
            data[offset : offset + bits // 8] = bytes_of(
                number, Scalar("float" if numeric == "float" else "int", bits)
            )
            vertices.buffers = vertices.buffers | {attribute.binding: VertexBuffer(data, stride)}
        return claimed

    def first_index(self, per_instance: bool, bindings: set[int], step: int) -> bool:
        """Starts the draw later. These buffers grow at the front, so that lanes fetch what they did."""
        vertices: Vertices = self._invocations["vs"]
        name = "base_instance" if per_instance else "base_vertex"
        most = [
            min(_MAX_BUFFERED_VERTICES, MAX_BUFFER_BYTES // vertices.buffers[each].stride)
            for each in bindings
        ]
        step = min(step, (1 << 32) - 256 - getattr(vertices, name), *most)
        if step <= 0 or getattr(vertices, name) > 255 or not self._claim(name, shared=True):
            return False
        setattr(vertices, name, getattr(vertices, name) + step)
        for binding in bindings:
            data, stride = vertices.buffers[binding]
            longer = VertexBuffer(np.concatenate([np.zeros(step * stride, np.uint8), data]), stride)
            vertices.buffers = vertices.buffers | {binding: longer}
        return True

    def workgroups(self, axis: int, change: Callable[[int], int], counts: bool = False) -> bool:
        """Moves the workgroups along an axis, or else changes how many the dispatch has there."""
        dispatch: Dispatch = self._invocations["cs"]
        if not self._claim("workgroups", axis, counts, shared=True):
            return False
        groups, count = np.array(dispatch.workgroups), list(dispatch.count)
        if counts:
            count[axis] = min(change(count[axis]), _MAX_WORKGROUPS)
        else:
            first, last = int(groups[:, axis].min()), int(groups[:, axis].max())
            groups[:, axis] += max(min(change(first), _MAX_WORKGROUPS - 1 - last + first), 0) - first
        count[axis] = max(count[axis], int(groups[:, axis].max()) + 1)
        dispatch.count = count[0], count[1], count[2]
        dispatch.workgroups = [(x, y, z) for x, y, z in groups.tolist()]
        return True

    def keep_workgroup(self, number: int) -> None:
        dispatch: Dispatch = self._invocations["cs"]
        dispatch.workgroups = [dispatch.workgroups[number]]
