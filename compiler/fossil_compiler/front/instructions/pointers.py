"""Pointers. Each kind of storage has a class that can step into a composite, load and store."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd
from typing import Any, NamedTuple

from fossil_compiler.front.instructions.stage_io import Port, read_input
from fossil_compiler.front.values.context import Context, Value
from fossil_compiler.front.values.descriptors import Resource, descriptor, elements_of, with_uniform_indices
from fossil_compiler.front.values.wide import integer, joined, low, resized, words_of
from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.indexing import pick, replaced
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST, OPS, Access, Local
from fossil_spirv.errors import Malformed, Unsupported
from fossil_spirv.types import PHYSICAL, Type, holds_numbers, limit_scalars

_MAX_STORED = 4  # values in one store


@dataclass(eq=False, slots=True)
class Variable:
    """A Function, Private, Input or Output variable."""

    size: int
    ports: list[Port] | None = None  # for an input
    array: int | None = None  # its number, if it goes through load_local; the next holds high words


class SlotPointer(NamedTuple):
    """To scalar `offset + at * stride` of a variable, and on from there."""

    type: Type
    variable: Variable
    offset: int = 0
    at: Node | None = None
    stride: int = 1
    choices: int = 1

    def step(self, t: Context, index: Node, nonuniform: bool) -> "SlotPointer":
        outer, variable, offset, at, stride, choices = self
        index = low(t.b, index)
        if index.op is CONST and (index.attr < outer.count or outer.kind == "Struct"):
            part, start = outer.part(index.attr)
            return SlotPointer(part, variable, offset + start, at, stride, choices)
        size = outer.element.size or 1
        if at is None:
            return SlotPointer(outer.element, variable, offset, index, size, outer.count)
        b, common = t.b, gcd(stride, size)
        at = b.emit("imul", at, b.const(stride // common))
        at = b.emit("iadd", at, b.emit("imul", index, b.const(size // common)))
        choices = ((choices - 1) * stride + (outer.count - 1) * size) // common + 1
        return SlotPointer(outer.element, variable, offset, at, common, choices)

    def _span(self, scalar: int) -> slice:
        return slice(self.offset + scalar, self.offset + scalar + self.stride * self.choices, self.stride)

    def _local(self, array: int, scalar: int) -> Local:
        return Local(array, self.variable.size, self.offset + scalar, self.stride, self.choices)

    def load(self, t: Context, coherent: bool = False, sampling: str = "", offset: Value = ()) -> Value:
        b, variable, at = t.b, self.variable, self.at
        if variable.array is not None:
            array, index = variable.array, at or b.const(0)
            return [
                joined(
                    b,
                    [
                        b.emit(
                            "load_local",
                            index,
                            bits=min(scalar.bits, 32),
                            attr=self._local(array + half, place),
                        )
                        for half in range(1 + (scalar.bits == 64))
                    ],
                )
                for place, scalar in enumerate(self.type.scalars())
            ]
        ports = variable.ports
        scalars: Sequence[Any] = t.variables.state[variable] if ports is None else ports

        def read(span: slice) -> Value:
            if ports is None:
                return scalars[span]
            return [read_input(t, port, sampling, offset) for port in ports[span]]

        if at is None:
            return read(slice(self.offset, self.offset + self.type.size))
        _require_numbers(self.type)
        return [pick(b, at, read(self._span(i)), scalar.bits) for i, scalar in enumerate(self.type.scalars())]

    def store(self, t: Context, value: Value, coherent: bool = False) -> None:
        b, variable, at = t.b, self.variable, self.at
        if variable.array is not None:
            for index, node in enumerate(value):
                for array, word in enumerate(words_of(b, node), variable.array):
                    b.emit("store_local", at or b.const(0), word, attr=self._local(array, index))
            return
        scalars = list(t.variables.state[variable])
        if at is None:
            scalars[self.offset : self.offset + len(value)] = value
        else:
            _require_numbers(self.type)
            for index, node in enumerate(value):
                scalars[self._span(index)] = replaced(b, at, scalars[self._span(index)], node)
        t.variables.state[variable] = scalars


def _require_numbers(type: Type) -> None:
    if not holds_numbers(type):
        raise Unsupported("a dynamic index into local images, samplers or pointers")


class Layout(NamedTuple):
    """What a type alone does not say about the memory that it describes."""

    explicit: bool = True
    column_stride: int = 0
    component_stride: int = 0  # 0 where a vector's components are adjacent
    readonly: bool = False
    coherent: bool = False

    def of_member(self, struct: Type, index: int) -> "tuple[int, Layout]":
        """A member's offset and layout."""
        if not self.explicit:
            return struct.offsets[index], self
        decorations = struct.member_decorations[index]
        if "Offset" not in decorations:
            raise Malformed(f"member {index} of a structure in a buffer has no Offset")
        if len(decorations) == 1:
            return decorations["Offset"][0], self
        columns = components = 0
        if "MatrixStride" in decorations:
            columns = decorations["MatrixStride"][0]
            if "RowMajor" in decorations:
                columns, components = elements_of(struct.members[index])[1].width // 8, columns
        coherent = self.coherent or "Coherent" in decorations or "Volatile" in decorations
        return decorations["Offset"][0], Layout(True, columns, components, self.readonly, coherent)

    def stride(self, composite: Type) -> int:
        if composite.kind == "Vector":
            return self.component_stride or composite.element.bytes
        if not self.explicit:
            return composite.element.bytes
        stride = (
            self.column_stride
            if composite.kind == "Matrix"
            else composite.decorations.get("ArrayStride", (0,))[0]
        )
        if not stride:
            raise Malformed(f"a buffer's {composite.kind.lower()} has no stride")
        return stride

    def places(self, type: Type, offset: int, found: "list[tuple[int, Type, Layout]]") -> None:
        """Append the offset and type of each scalar."""
        if type.kind == "Struct":
            for index, member in enumerate(type.members):
                if member.size:
                    start, layout = self.of_member(type, index)
                    layout.places(member, offset + start, found)
        elif type.kind == "Vector":
            stride, scalar = self.stride(type), type.element
            found += [(offset + index * stride, scalar, self) for index in range(type.count)]
        elif type.kind in ("Array", "Matrix"):
            for index in range(type.count if type.size else 0):
                self.places(type.element, offset + index * self.stride(type), found)
        elif type.width:
            found.append((offset, type, self))
        else:
            raise Malformed(f"memory cannot hold a {type.kind}")


_LOADS = {
    "buffer": OPS["load_buffer"],
    "shared": OPS["load_shared"],
    "push": OPS["push_constant"],
    "global": OPS["load_global"],
}


class MemoryPointer(NamedTuple):
    """To byte `address + offset` of a buffer, of shared memory, of the push constants, or from `base` on."""

    type: Type
    space: str
    layout: Layout
    address: Node
    offset: int = 0
    resource: Resource | None = None
    base: Node | None = None  # a physical address

    def step(self, t: Context, index: Node, nonuniform: bool) -> "MemoryPointer":
        outer, space, layout, address, offset, resource, base = self
        if outer.kind == "Struct":
            start, layout = layout.of_member(outer, index.attr)
            return MemoryPointer(
                outer.members[index.attr], space, layout, address, offset + start, resource, base
            )
        return self.advanced(t.b, index, layout.stride(outer), outer.element)

    def advanced(
        self, b: Builder, index: Node, stride: int, type: Type, signed: bool = False
    ) -> "MemoryPointer":
        """So many strides on. Only an index that is `signed` may go back."""
        _, space, layout, address, offset, resource, base = self
        if index.op is CONST and index.attr * stride < 1 << 20:
            offset += index.attr * stride
        elif base is None or (
            index.bits == 32 and b.facts.bound(index) * stride + b.facts.bound(address) < 1 << 31
        ):
            address = b.emit("iadd", address, b.emit("imul", low(b, index), b.const(stride)))
        else:
            distance = integer(b, "imul", resized(b, index, 64, signed), b.const(stride, 64))
            base = b.emit("iadd64", base, distance)
        return MemoryPointer(type, space, layout, address, offset, resource, base)

    def as_number(self, b: Builder) -> Node:
        assert self.base is not None
        distance = b.emit("iadd", self.address, b.const(self.offset))
        return b.emit("iadd64", self.base, resized(b, distance, 64, False))

    def _places(self) -> list[tuple[int, Type, Layout]]:
        limit_scalars(self.type.size)
        found: list[tuple[int, Type, Layout]] = []
        self.layout.places(self.type, self.offset, found)
        return found

    def _at(self, b: Builder, access: Any) -> Values:
        """Call `access` with the arguments that name the memory."""
        if self.resource is None:
            return access(*[self.base] * (self.base is not None), self.address)  # type: ignore[no-any-return]
        return with_uniform_indices(b, [self.resource], lambda r: access(descriptor(b, r[0]), self.address))

    def load(self, t: Context, coherent: bool = False) -> Value:
        b, op = t.b, _LOADS[self.space]

        def access(*args: Node) -> Values:
            values = []
            for offset, scalar, layout in self._places():
                shared = coherent or layout.coherent
                size = min(scalar.bytes, 4)
                attr = Access(offset, size, size, layout.readonly and not shared, shared)
                if scalar.width == 64:
                    values.append(
                        joined(b, [b.make(op, args, 32, attr._replace(offset=offset + at)) for at in (0, 4)])
                    )
                elif scalar.width == 1:
                    values.append(b.emit("ine", b.make(op, args, 32, attr), b.const(0)))
                else:
                    values.append(b.make(op, args, scalar.bits, attr))
            return values

        return self._at(b, access)

    def store(self, t: Context, value: Value, coherent: bool = False) -> None:
        b = t.b
        runs: list[tuple[Access, list[Node]]] = []
        words = [
            (offset + 4 * half, min(scalar.bytes, 4), layout, word)
            for (offset, scalar, layout), node in zip(self._places(), value, strict=True)
            for half, word in enumerate(words_of(b, node))
        ]
        for offset, size, layout, node in words:
            word = b.emit("select", node, b.const(1), b.const(0)) if node.bits == 1 else node
            attr = Access(offset, size, size, coherent=coherent or layout.coherent)
            if runs and len(runs[-1][1]) < _MAX_STORED and runs[-1][1][0].bits == word.bits:
                first, nodes = runs[-1]
                if attr == first._replace(offset=first.offset + first.size * len(nodes)):
                    nodes.append(word)
                    continue
            runs.append((attr, [word]))

        def access(*args: Node) -> Values:
            for attr, nodes in runs:
                b.emit(f"store_{self.space}", *args, *nodes, attr=attr)
            return ()

        self._at(b, access)

    def atomic(self, t: Context, name: str, operands: Value) -> Value:
        b, attr = t.b, Access(self.offset, atomic=name)
        return self._at(
            b,
            lambda *args: [
                b.emit(f"atomic_{self.space}", *args, *operands, bits=operands[0].bits, attr=attr)
            ],
        )

    def has_float_atomic(self, t: Context, name: str) -> bool:
        return self.space == "shared" or t.has(f"{self.space}_atomic_{name}")


def pointer_at(t: Context, key: int) -> Any:
    """The pointer that an id stands for, which for a physical one is more than its value."""
    type = t.types[key]
    if type.storage != PHYSICAL:
        return t.reference(key)
    if key in t.addresses:
        return t.addresses[key]
    layout = Layout(readonly=not t.usage.writes_buffers)
    return MemoryPointer(type.element, "global", layout, t.b.const(0), base=t.values[key][0])


def holds_handles(type: Type) -> bool:
    return elements_of(type)[1].kind in ("Image", "Sampler", "SampledImage")


class Handle(NamedTuple):
    """An image, a sampler or both."""

    type: Type  # the image's
    image: Resource | None
    sampler: Resource | None

    def nonuniform(self) -> "Handle":
        image, sampler = (part and part._replace(nonuniform=True) for part in self[1:])
        return Handle(self.type, image, sampler)


class BindingPointer(NamedTuple):
    """To one descriptor of a binding, or to an array of them."""

    type: Type
    resource: Resource

    def resolved(self, b: Builder) -> "BindingPointer | MemoryPointer":
        """A pointer to a single block points into its buffer."""
        if self.type.kind != "Struct":
            return self
        layout = Layout(readonly=self.resource.readonly, coherent=self.resource.coherent)
        return MemoryPointer(self.type, "buffer", layout, b.const(0), 0, self.resource)

    def step(self, t: Context, index: Node, nonuniform: bool) -> "BindingPointer | MemoryPointer":
        b, element, resource = t.b, self.type.element, self.resource
        index = b.emit(
            "iadd", resource.element, b.emit("imul", low(b, index), b.const(elements_of(element)[0]))
        )
        resource = resource._replace(element=index, nonuniform=resource.nonuniform or nonuniform)
        return BindingPointer(element, resource).resolved(b)

    def load(self, t: Context, coherent: bool = False) -> Value:
        type, resource = self
        if type.kind == "Array":
            if not holds_handles(type):
                raise Unsupported("loading a whole array of buffers")
            parts = (
                self.step(t, t.b.const(index), False) for index in range(len(type.scalars()) and type.count)
            )
            return [scalar for part in parts for scalar in part.load(t)]
        if type.kind == "Sampler":
            return [Handle(type, None, resource)]
        if type.kind == "SampledImage":
            return [Handle(type.element, resource, resource)]
        return [Handle(type, resource, None)]
