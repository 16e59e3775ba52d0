"""Vulkan's structs as ctypes classes, and what each struct and value needs."""

import ctypes
from functools import cache
from typing import Any, NamedTuple

from fossil_spirv.vulkan import TABLES

SCALARS: dict[str, str] = TABLES["scalars"]
STRUCTS: dict[str, dict[str, Any]] = TABLES["structs"]
# By type and decimal value: the name, then the versions and extensions of which any one provides it.
VALUES: dict[str, dict[str, list[str]]] = TABLES["values"]
CAPABILITIES: dict[str, list[str]] = TABLES["capabilities"]
SPIRV_EXTENSIONS: dict[str, list[str]] = TABLES["spirv_extensions"]
STRUCT_BY_TYPE = {entry["sType"]: name for name, entry in STRUCTS.items() if "sType" in entry}
FEATURE_STRUCTS = [name for name, entry in STRUCTS.items() if entry.get("features")]

_C_TYPES = {
    "char": ctypes.c_char,
    "uint8_t": ctypes.c_uint8,
    "uint16_t": ctypes.c_uint16,
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "handle": ctypes.c_uint64,
}


class Member(NamedTuple):
    name: str
    type: str
    pointer: bool
    counter: str
    """The member that holds the number of elements pointed to, if any."""
    length: int
    """Of an array inside the struct, else 0."""


@cache
def members(struct: str) -> tuple[Member, ...]:
    """Without sType and pNext."""
    found = []
    for declaration in STRUCTS[struct]["members"]:
        name, kind, shape = [*declaration.split(), ""][:3]
        pointer = shape.startswith("*")
        found.append(
            Member(name, kind, pointer, shape.lstrip("*") * pointer, 0 if pointer else int(shape or 0))
        )
    return tuple(found)


@cache
def c_type(name: str) -> Any:
    if name in SCALARS:
        return _C_TYPES[SCALARS[name]]
    fields: list[tuple[str, Any]] = []
    if "sType" in STRUCTS[name]:
        fields += [("sType", ctypes.c_int32), ("pNext", ctypes.c_void_p)]
    for member in members(name):
        kind = ctypes.c_void_p if member.pointer else c_type(member.type)
        fields.append((member.name, kind * member.length if member.length else kind))
    base = ctypes.Union if STRUCTS[name].get("union") else ctypes.Structure
    return type(name, (base,), {"_fields_": fields, "__slots__": ()})


def new(struct: str, **values: object) -> Any:
    """A zeroed struct with its sType. Pointers are plain addresses, which keep nothing alive."""
    if "sType" in STRUCTS[struct]:
        values["sType"] = STRUCTS[struct]["sType"]
    return c_type(struct)(**values)


def chain(head: Any, structs: list[Any]) -> Any:
    for first, second in zip([head, *structs], structs, strict=False):
        first.pNext = ctypes.addressof(second)
    return head


def value_name(kind: str, value: int) -> str:
    return VALUES[kind].get(str(value), [f"{kind} {value}"])[0]
