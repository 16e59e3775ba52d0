"""The descriptors that a shader's variables need."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from fossil_datasets.errors import UnsupportedShaderError
from fossil_spirv import enums, reader, vulkan
from fossil_spirv.reader import Decorations, Instruction, Module, Words
from fossil_spirv.types import Type

MAX_SETS = 32
MAX_BINDING = 65535
MAX_DESCRIPTORS = 1 << 20
UNSIZED_ARRAY_DESCRIPTORS = 1024
MAX_INPUT_ATTACHMENTS = 64

_PLAIN_DATA = ("Bool", "Int", "Float", "Vector", "Matrix", "Pointer")


class Descriptor(IntEnum):
    """VkDescriptorType."""

    SAMPLER = 0
    COMBINED_IMAGE_SAMPLER = 1
    SAMPLED_IMAGE = 2
    STORAGE_IMAGE = 3
    UNIFORM_TEXEL_BUFFER = 4
    STORAGE_TEXEL_BUFFER = 5
    UNIFORM_BUFFER = 6
    STORAGE_BUFFER = 7
    INPUT_ATTACHMENT = 10
    ACCELERATION_STRUCTURE = vulkan.number("VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR")
    MUTABLE = vulkan.number("VK_DESCRIPTOR_TYPE_MUTABLE_EXT")


_COMBINABLE = {Descriptor.SAMPLER, Descriptor.COMBINED_IMAGE_SAMPLER, Descriptor.SAMPLED_IMAGE}
# What every driver with mutable descriptors lets share one.
_MUTABLE = {
    *(
        Descriptor.SAMPLED_IMAGE,
        Descriptor.STORAGE_IMAGE,
        Descriptor.UNIFORM_BUFFER,
        Descriptor.STORAGE_BUFFER,
    ),
    *(Descriptor.UNIFORM_TEXEL_BUFFER, Descriptor.STORAGE_TEXEL_BUFFER),
}


class Binding(NamedTuple):
    uses: frozenset[Descriptor]
    """More than one if variables of different kinds alias, as in the heaps of D3D12 translators."""
    descriptors: int

    @property
    def type(self) -> Descriptor:
        if len(self.uses) == 1:
            return min(self.uses)
        return Descriptor.COMBINED_IMAGE_SAMPLER if self.uses <= _COMBINABLE else Descriptor.MUTABLE


@dataclass(slots=True)
class Resources:
    module: Module
    bindings: dict[tuple[int, int], Binding] = field(default_factory=dict)
    """By set and binding."""
    input_attachments: dict[int, Type] = field(default_factory=dict)
    moved: dict[int, int] = field(default_factory=dict)
    """The new binding of each variable that cannot share its own, like HLSL's `s0` beside `b0`."""

    def add(self, variable: Instruction, type: Type, used: bool) -> None:
        """Variables that the entry point uses must come first."""
        decorations = self.module.decorations.get(variable.result, {})
        count = 1
        while type.kind == "Array":
            count *= type.count or UNSIZED_ARRAY_DESCRIPTORS
            type = type.element
        key = _place(decorations)
        if key in self.bindings and not used:
            return
        descriptor = _descriptor(variable, type)
        others = self.bindings.get(key, Binding(frozenset(), 0))
        binding = Binding(others.uses | {descriptor}, max(count, others.descriptors))
        if len(binding.uses) > 1 and not (binding.uses <= _COMBINABLE or binding.uses <= _MUTABLE):
            key, binding = (key[0], self._free_binding(key[0])), Binding(frozenset({descriptor}), count)
            self.moved[variable.result] = key[1]
        if key[0] >= MAX_SETS or key[1] > MAX_BINDING or count > MAX_DESCRIPTORS:
            raise UnsupportedShaderError(
                f"{count} descriptors at set {key[0]}, binding {key[1]} are past the limits of "
                f"{MAX_SETS} sets, binding {MAX_BINDING} and {MAX_DESCRIPTORS} descriptors"
            )
        self.bindings[key] = binding
        if descriptor is Descriptor.INPUT_ATTACHMENT:
            first = decorations.get("InputAttachmentIndex", (0,))[0]
            if first + count > MAX_INPUT_ATTACHMENTS:
                raise UnsupportedShaderError(f"input attachments are limited to {MAX_INPUT_ATTACHMENTS}")
            self.input_attachments.update(dict.fromkeys(range(first, first + count), type))

    def _free_binding(self, set_index: int) -> int:
        taken = [*self.bindings, *map(_place, self.module.decorations.values())]
        return 1 + max(binding for each, binding in taken if each == set_index)

    def with_moved_bindings(self, words: Words) -> Words:
        if not self.moved:
            return words
        changed, pending = list(words), dict(self.moved)
        for each in reader.instructions(words):
            is_binding = each.op == "Decorate" and enums.DECORATIONS.get(each.operands[1]) == "Binding"
            if is_binding and each.operands[0] in pending:
                changed[each.word + 3] = pending.pop(each.operands[0])
        if pending:
            raise UnsupportedShaderError(f"the variable %{min(pending)} has no Binding decoration of its own")
        return tuple(changed)


def _place(decorations: Decorations) -> tuple[int, int]:
    return decorations.get("DescriptorSet", (0,))[0], decorations.get("Binding", (0,))[0]


def _descriptor(variable: Instruction, type: Type) -> Descriptor:
    if type.kind == "Struct":
        in_buffer = enums.STORAGE_CLASSES.get(variable.operands[0]) == "StorageBuffer"
        writable = in_buffer or "BufferBlock" in type.decorations
        return Descriptor.STORAGE_BUFFER if writable else Descriptor.UNIFORM_BUFFER
    if type.kind == "Sampler":
        return Descriptor.SAMPLER
    if type.kind.startswith("AccelerationStructure"):
        return Descriptor.ACCELERATION_STRUCTURE
    if type.kind not in (*_PLAIN_DATA, "Image", "SampledImage"):
        raise UnsupportedShaderError(f"fossil-db knows no descriptor for the type OpType{type.kind}")
    if type.kind in _PLAIN_DATA:
        raise UnsupportedShaderError(
            f"{variable} is a uniform outside a block; compile for Vulkan, not OpenGL"
        )
    image = type if type.kind == "Image" else type.element
    dimension, storage = image.dim, image.is_storage
    if dimension == "SubpassData":
        return Descriptor.INPUT_ATTACHMENT
    if dimension == "Buffer":
        return Descriptor.STORAGE_TEXEL_BUFFER if storage else Descriptor.UNIFORM_TEXEL_BUFFER
    if type.kind == "SampledImage":
        return Descriptor.COMBINED_IMAGE_SAMPLER
    return Descriptor.STORAGE_IMAGE if storage else Descriptor.SAMPLED_IMAGE
