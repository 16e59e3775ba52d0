"""Fossilize's JSON as Vulkan create-infos. What cannot be passed on is refused, never dropped."""

import base64
import ctypes
import pickle
from collections.abc import Callable
from functools import cache
from typing import Any

from fossil.backends.vulkan import registry
from fossil.backends.vulkan.registry import SCALARS, STRUCTS, Member, c_type
from fossil.backends.vulkan.support import Support, Unsupported
from fossil_datasets import NULL_HANDLE, Json

# Otherwise a key is its member's name, less the `p` of a pointer.
_IRREGULAR_KEYS = {
    "pVertexAttributeDescriptions": "attributes",
    "pVertexBindingDescriptions": "bindings",
    "pDynamicStates": "dynamicState",
}
_CONVERSION = "VkSamplerYcbcrConversionCreateInfo"


class Marshaller:
    """Owns the memory of the structs that it makes."""

    def __init__(
        self, support: Support, handle: Callable[[str, str], int], conversion: Callable[[Any], int]
    ) -> None:
        """`handle` finds a created object by type and hash. `conversion` creates a YCbCr conversion."""
        self._support = support
        self._handle = handle
        self._conversion = conversion
        self._alive: list[Any] = []
        self._made: dict[tuple[Member, bytes], Any] = {}
        self._handles_used = 0

    def struct(self, name: str, info: Json) -> Any:
        self._support.check_struct(name, info)
        struct = registry.new(name)
        members = _members_by_key(name)
        counts: dict[str, int] = {}
        for key, value in info.items():
            if key == "pNext" and "sType" in STRUCTS[name]:
                self._chain(struct, value)
            elif key in members:
                self._set(struct, members[key], value, counts)
            elif key != "sType":
                raise Unsupported(f"the replayer does not know the member {key} of {name}")
        for counter, count in counts.items():
            # The driver would read past the end.
            if info.get(counter, count) != count:
                raise ValueError(f"{counter} of {name} is {info[counter]}, but there are {count}")
            setattr(struct, counter, count)
        return struct

    def _chain(self, head: Any, infos: list[Json]) -> None:
        structs = []
        for info in infos:
            name = registry.STRUCT_BY_TYPE.get(info["sType"])
            if name is None:
                raise Unsupported(f"the replayer does not know the struct with sType {info['sType']}")
            struct = self.struct(name, info)
            # Fossilize chains a conversion's create-info where Vulkan wants the created object.
            if name == _CONVERSION:
                struct = registry.new("VkSamplerYcbcrConversionInfo", conversion=self._conversion(struct))
            structs.append(struct)
        self._alive += structs
        registry.chain(head, structs)

    def _set(self, struct: Any, member: Member, value: Any, counts: dict[str, int]) -> None:
        if member.length:
            getattr(struct, member.name)[:] = [self._element(member.type, each) for each in value]
        elif not member.pointer:
            setattr(struct, member.name, self._element(member.type, value))
        elif pointee := self._pointee(member, value):
            setattr(struct, member.name, ctypes.addressof(pointee))
            if member.counter and counts.setdefault(member.counter, len(pointee)) != len(pointee):
                raise ValueError(f"the lists that {member.counter} counts differ in length")

    def _pointee(self, member: Member, value: Any) -> Any:
        """Most of a pipeline's state is that of an earlier one, and is made only once."""
        key = member, pickle.dumps(value)
        if key in self._made:
            return self._made[key]
        handles_before = self._handles_used
        array = self._array(member, value)
        self._alive.append(array)
        # In another pipeline the same hash may name another object.
        if self._handles_used == handles_before:
            self._made[key] = array
        return array

    def _array(self, member: Member, value: Any) -> Any:
        if member.type == "char":
            return ctypes.create_string_buffer(value.encode())
        if member.type == "void":
            data = base64.b64decode(value, validate=True)
            return ctypes.create_string_buffer(data, len(data))
        elements = value if member.counter or isinstance(value, list) else [value]
        return (c_type(member.type) * len(elements))(*[self._element(member.type, each) for each in elements])

    def _element(self, kind: str, value: Any) -> Any:
        if kind in STRUCTS:
            return self.struct(kind, _as_members(kind, value))
        if SCALARS[kind] == "handle":
            self._handles_used += 1
            return 0 if value == NULL_HANDLE else self._handle(kind, value)
        if kind in registry.VALUES:
            self._support.check_value(kind, value)
        return value


@cache
def _members_by_key(struct: str) -> dict[str, Member]:
    def key(member: Member) -> str:
        if not member.pointer:
            return member.name
        return _IRREGULAR_KEYS.get(member.name) or member.name[1].lower() + member.name[2:]

    return {key(member): member for member in registry.members(struct)}


def _as_members(struct: str, value: Any) -> Any:
    """Fossilize writes a few small structs in shorter forms."""
    if struct == "VkMutableDescriptorTypeListEXT":
        return {"descriptorTypes": value}
    if struct == "VkClearColorValue":
        return {"uint32": value}
    if struct == "VkComponentMapping" and isinstance(value, list):
        return dict(zip("rgba", value, strict=True))
    if struct == "VkRect2D" and "x" in value:
        return {
            "offset": {"x": value["x"], "y": value["y"]},
            "extent": {"width": value["width"], "height": value["height"]},
        }
    return value
