"""Where RADV puts each descriptor of a pipeline layout."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fossil_check.drivers.radv.releases import Packing
from fossil_check.drivers.radv.state import LayoutBinding, Unsure
from fossil_check.emulator import Resources
from fossil_check.workload import IMMUTABLE_SAMPLER, Descriptor, Workload
from fossil_spirv import vulkan

_SAMPLER, _COMBINED, _SAMPLED_IMAGE, _STORAGE_IMAGE, _INPUT_ATTACHMENT, _INLINE_BLOCK = (
    vulkan.number(f"VK_DESCRIPTOR_TYPE_{name}")
    for name in (
        "SAMPLER",
        "COMBINED_IMAGE_SAMPLER",
        "SAMPLED_IMAGE",
        "STORAGE_IMAGE",
        "INPUT_ATTACHMENT",
        "INLINE_UNIFORM_BLOCK",
    )
)
_DYNAMIC = [vulkan.number(f"VK_DESCRIPTOR_TYPE_{kind}_BUFFER_DYNAMIC") for kind in ("UNIFORM", "STORAGE")]
_IMAGES = (_COMBINED, _SAMPLED_IMAGE, _STORAGE_IMAGE, _INPUT_ATTACHMENT)
_SMALL, _IMAGE = 16, 32  # bytes of a buffer or sampler descriptor, and of an image's
_SPARE_BYTES = 1024


class Place(NamedTuple):
    offset: int
    stride: int


def is_dynamic(binding: LayoutBinding) -> bool:
    return binding.types[0] in _DYNAMIC


def _size(type_: int, packing: Packing) -> int:
    if type_ in _DYNAMIC:
        return 0
    if type_ not in _IMAGES:
        return _SMALL
    has_fmask = packing.fmask and type_ != _STORAGE_IMAGE
    return _IMAGE * (1 + has_fmask + (type_ == _COMBINED))


def _drops_samplers(binding: LayoutBinding, packing: Packing) -> bool:
    return packing.drops_samplers and len(set(binding.immutable_samplers)) == 1


def _stride(binding: LayoutBinding, packing: Packing) -> int:
    stride = max(_size(type_, packing) for type_ in binding.types)
    if _drops_samplers(binding, packing):
        stride -= _IMAGE if binding.types == (_COMBINED,) else _SMALL
    return stride


def _alignment(binding: LayoutBinding) -> int:
    return 1 if is_dynamic(binding) else _IMAGE if set(binding.types) & set(_IMAGES) else _SMALL


def places(bindings: Sequence[LayoutBinding], packing: Packing) -> dict[LayoutBinding, Place]:
    """Of the bindings of all sets, in the order of their offsets."""
    found = {}
    for number in sorted({binding.set for binding in bindings}):
        own = sorted(binding for binding in bindings if binding.set == number)
        if packing.grouped:
            first = _SMALL if _alignment(own[-1]) == _IMAGE else _IMAGE
            leading = [binding for binding in own if _alignment(binding) == first]
            own = leading + [binding for binding in own if _alignment(binding) != first]
        end = 0
        for binding in own:
            offset = end + -end % _alignment(binding)
            stride = 1 if binding.types == (_INLINE_BLOCK,) else _stride(binding, packing)
            found[binding], end = Place(offset, stride), offset + stride * binding.descriptors
    return found


class Tables:
    """The descriptor sets and dynamic buffers of one workload."""

    def __init__(
        self,
        bindings: Sequence[LayoutBinding],
        packing: Packing,
        workload: Workload,
        resources: Resources,
        asks_sizes: bool = False,
    ) -> None:
        self._asks_sizes = asks_sizes
        self._layout, self._packing = places(bindings, packing), packing
        self.sets = range(max((binding.set + 1 for binding in bindings), default=0))
        self._workload, self._resources = workload, resources

    def descriptor_set(self, number: int) -> int:
        """Elements that the workload lacks are null. So are some after the last that it has."""
        table = bytearray()
        for binding, (offset, stride) in self._layout.items():
            if binding.set == number and not is_dynamic(binding):
                for start, content in self._contents(binding, stride):
                    table += bytes(max(0, offset + start + len(content) - len(table)))
                    table[offset + start : offset + start + len(content)] = content
        return self._resources.pointer(bytes(table) + bytes(_SPARE_BYTES))

    def dynamic_buffers(self) -> bytes:
        """Their dynamic offsets are part of the address, so the shader sees none."""
        keys = [
            (binding.set, binding.binding, element)
            for binding in sorted(filter(is_dynamic, self._layout))
            for element in range(binding.descriptors)
        ]
        bound = self._workload.buffers
        return b"".join(self._resources.bound_buffer(key) if key in bound else bytes(_SMALL) for key in keys)

    def dynamic_starts(self) -> list[int]:
        """By set, the index of its first dynamic buffer."""
        dynamic = list(filter(is_dynamic, self._layout))
        return [sum(each.descriptors for each in dynamic if each.set < number) for number in self.sets]

    def _is_last(self, binding: LayoutBinding) -> bool:
        return binding == [each for each in self._layout if each.set == binding.set][-1]

    def _contents(self, binding: LayoutBinding, stride: int) -> Iterator[tuple[int, bytes]]:
        workload, resources = self._workload, self._resources

        def own(keys: Iterable[Descriptor]) -> list[Descriptor]:
            found = [key for key in keys if key[:2] == binding[:2]]
            if any(key[2] >= binding.descriptors for key in found) and not self._is_last(binding):
                raise Unsure("a descriptor array is longer in the shader than in the pipeline layout")
            return found

        if binding.types == (_INLINE_BLOCK,):
            yield from (
                (0, workload.buffers[key].tobytes()[: binding.descriptors]) for key in own(workload.buffers)
            )
            return
        buffers = {key: resources.bound_buffer(key) for key in own(workload.buffers)}
        texels = {key: resources.texel_buffer(key) for key in own(workload.texel_buffers)}
        images = {key: resources.image(key) for key in own(workload.images)}
        # HLSL's b0 and t0 may share a binding. The image's descriptor stays, since code may read its size.
        for key, stored in (buffers | texels | images).items():
            yield key[2] * stride, stored
            for is_typed, others in enumerate((buffers, texels)):
                if others.get(key, stored) != stored:
                    if self._asks_sizes:
                        raise Unsure(
                            "it reads a mutable descriptor as several types, and asks a buffer's size"
                        )
                    resources.alias(stored, others[key], bool(is_typed))
        for key in images:
            if self._packing.fmask and stride > _IMAGE:
                yield key[2] * stride + _IMAGE, resources.fmask(key)
        if {_SAMPLER, _COMBINED} & {*binding.types} and not _drops_samplers(binding, self._packing):
            for key in own(workload.samplers):
                name = IMMUTABLE_SAMPLER if binding.immutable_samplers else key
                yield (key[2] + 1) * stride - _SMALL, resources.sampler(name)
