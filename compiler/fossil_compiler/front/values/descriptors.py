"""The layout of descriptor sets, and loading from them."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from fossil_compiler.interface import Binding
from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST, Descriptor
from fossil_spirv.errors import Unsupported
from fossil_spirv.types import Type

Kind = Literal["buffer", "texel", "image"]
Slot = tuple[int, int, Kind]  # set and binding

_UNSIZED = 1024
_MAX_SET_BYTES = 1 << 26
_MAX_SETS = 32
SAMPLER_OFFSET = 32


class Resource(NamedTuple):
    """One element of a binding."""

    binding: Binding
    element: Node
    nonuniform: bool = False
    readonly: bool = False
    coherent: bool = False


def elements_of(type: Type) -> tuple[int, Type]:
    """How many descriptors a variable has, and their type."""
    count = 1
    while type.kind == "Array":
        count, type = count * (type.count or _UNSIZED), type.element
    return count, type


def kind_of(type: Type) -> Kind:
    element = elements_of(type)[1]
    return "buffer" if element.kind == "Struct" else "texel" if element.dim == "Buffer" else "image"


def lay_out(wanted: dict[Slot, int]) -> dict[Slot, Binding]:
    """`wanted` gives each slot's number of elements."""
    bindings = {}
    sizes: dict[int, int] = {}
    for slot, elements in sorted(wanted.items()):
        number, stride = slot[0], 48 if slot[2] == "image" else 16
        bindings[slot] = Binding(*slot, sizes.get(number, 0), stride, elements)
        sizes[number] = sizes.get(number, 0) + stride * elements
        if sizes[number] > _MAX_SET_BYTES or number >= _MAX_SETS:
            raise Unsupported(
                f"descriptor set {number}, which is past the limits of {_MAX_SETS} sets of 64 MiB"
            )
    return bindings


def descriptor(b: Builder, resource: Resource, within: int = 0) -> Node:
    binding, index = resource.binding, resource.element
    bits = 256 if binding.kind == "image" and not within else 128
    offset = binding.offset + within
    if index.op is CONST:
        offset += min(index.attr, binding.elements - 1) * binding.stride
        return b.emit("descriptor", b.const(0), bits=bits, attr=Descriptor(binding.set, offset))
    scaled = b.emit("imul", index, b.const(binding.stride))
    return b.emit("descriptor", scaled, bits=bits, attr=Descriptor(binding.set, offset))


def with_uniform_indices(
    b: Builder,
    resources: Sequence[Resource],
    access: Callable[[Sequence[Resource]], Values],
    kept_results: int = 0,
) -> Values:
    """Emit an access once for each descriptor that the lanes name, since descriptors live in SGPRs.

    An access that takes derivatives gives the number of its results, and runs with all lanes each time.
    """
    indices = list(dict.fromkeys(r.element for r in resources if r.nonuniform and r.element.op is not CONST))
    if not indices:
        return access(resources)

    def first_of(waiting: Node) -> tuple[Node, list[Resource]]:
        firsts = {index: b.emit("read_first", index, waiting) for index in indices}
        chosen = b.const(1, 1)
        for index, first in firsts.items():
            chosen = b.emit("and", chosen, b.emit("ieq", index, first))
        return chosen, [r._replace(element=firsts.get(r.element, r.element)) for r in resources]

    def each_group(_: list[Node]) -> Values | None:
        chosen, uniform = first_of(b.const(1, 1))
        return b.branch(chosen, lambda: b.leave(access(uniform)), tuple)

    def all_lanes(params: list[Node]) -> Values:
        chosen, uniform = first_of(b.emit("not", params[0]))
        done = b.emit("or", params[0], chosen)
        results = [b.emit("select", chosen, *pair) for pair in zip(access(uniform), params[1:], strict=True)]
        b.branch(b.emit("vote_all", done), lambda: b.leave(results), tuple)
        return [done, *results]

    if kept_results:
        return b.loop([b.const(0, 1), *[b.undef(32)] * kept_results], all_lanes) or ()
    return b.loop((), each_group) or ()
