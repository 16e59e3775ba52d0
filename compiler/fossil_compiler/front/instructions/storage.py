"""Variables, and the instructions that go through pointers."""

from math import prod

from fossil_compiler.front.instructions.pointers import (
    BindingPointer,
    Handle,
    Layout,
    MemoryPointer,
    SlotPointer,
    Variable,
    holds_handles,
    pointer_at,
)
from fossil_compiler.front.instructions.stage_io import Port, ports
from fossil_compiler.front.values.context import Context, Handler, Value, from_word
from fossil_compiler.front.values.descriptors import (
    Resource,
    Slot,
    descriptor,
    elements_of,
    kind_of,
    lay_out,
    with_uniform_indices,
)
from fossil_compiler.ir.builder import Values
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import Access
from fossil_spirv import enums
from fossil_spirv.errors import InvalidSpirv, Malformed, Unsupported
from fossil_spirv.reader import Instruction
from fossil_spirv.types import PHYSICAL, Type, holds_numbers, limit_scalars

MAX_LDS_BYTES = 65536
_ALWAYS_IN_REGISTERS = 4  # scalars
_BOUND = ("UniformConstant", "Uniform", "StorageBuffer")
_SEEN_BY_OTHERS = 0x19  # memory operands: Volatile, MakePointerAvailable, MakePointerVisible


def storage_class(variable: Instruction) -> str:
    return enums.STORAGE_CLASSES[variable.operands[0]]


def declare_local(t: Context, instruction: Instruction) -> Value:
    type = t.types[instruction.result].element
    variable = Variable(type.size)
    indexed = instruction.result in t.usage.indexed and storage_class(instruction) != "Output"
    if indexed and type.size > _ALWAYS_IN_REGISTERS and not type.width and holds_numbers(type):
        t.arrays += 2
        variable.array = t.arrays - 1
    else:
        t.variables.state[variable] = t.undefined(type)
    pointer = SlotPointer(type, variable)
    if len(instruction.operands) > 1:
        pointer.store(t, t.values[instruction.operands[1]])
    return [pointer]


class Globals:
    """The module's variables. Resources wait until all are known, since they share the sets."""

    def __init__(self, t: Context) -> None:
        self._t = t
        self._resources: list[tuple[Instruction, Slot, Type]] = []
        self._outputs: list[tuple[Variable, list[Port]]] = []
        self._zeroed: list[int] = []

    def declare(self, instruction: Instruction) -> None:
        t, key = self._t, instruction.result
        type, storage = t.types[instruction.result].element, storage_class(instruction)
        decorations = t.decorations(key)
        if storage in _BOUND:
            if storage == "UniformConstant" and not holds_handles(type):
                raise Unsupported("uniforms outside a block, which only OpenGL has")
            if storage != "UniformConstant" and elements_of(type)[1].kind != "Struct":
                raise Malformed("a buffer is no structure")
            number, binding = (decorations.get(name, (0,))[0] for name in ("DescriptorSet", "Binding"))
            self._resources.append((instruction, (number, binding, kind_of(type)), type))
        elif storage in ("Private", "Output"):
            (pointer,) = t.values[key] = declare_local(t, instruction)
            if storage == "Output":
                self._outputs.append((pointer.variable, ports(type, decorations)))
        elif storage == "Input":
            t.values[key] = [SlotPointer(type, Variable(type.size, ports(type, decorations)))]
        elif storage == "PushConstant":
            t.values[key] = [MemoryPointer(type, "push", Layout(readonly=True), t.b.const(0))]
        elif storage == "Workgroup":
            t.values.deferred[key] = lambda: self._allocate(instruction, type)
            if len(instruction.operands) > 1:
                self._zeroed.append(key)
        else:
            raise Unsupported(f"the storage class {storage}")

    def _allocate(self, instruction: Instruction, type: Type) -> Value:
        """Shared memory is handed out at a variable's first use."""
        t, launch = self._t, self._t.function.launch
        if t.function.stage != "cs":
            raise InvalidSpirv(f"{instruction} is shared memory, which only compute shaders have")
        layout = Layout("Block" in type.decorations)
        if layout.explicit:  # all such variables start at the same place
            places: list[tuple[int, Type, Layout]] = []
            limit_scalars(type.size)
            layout.places(type, 0, places)
            start, size = 0, max((offset + scalar.bytes for offset, scalar, _ in places), default=0)
        else:
            start, size = (
                launch.lds_bytes + -launch.lds_bytes % (16 if type.bytes >= 16 else max(type.align, 4)),
                type.bytes,
            )
        launch.lds_bytes = max(launch.lds_bytes, start + size + -size % 4)
        if launch.lds_bytes > MAX_LDS_BYTES:
            raise Unsupported(f"more than {MAX_LDS_BYTES} bytes of shared memory")
        t.values[instruction.result] = [MemoryPointer(type, "shared", layout, t.b.const(0), start)]
        return t.values[instruction.result]

    def bind(self, written: set[int]) -> None:
        """`written` are the variables that the shader stores to."""
        t = self._t
        wanted: dict[Slot, int] = {}
        for _, slot, type in self._resources:
            wanted[slot] = max(wanted.get(slot, 0), elements_of(type)[0])
        bindings = lay_out(wanted)
        t.function.launch.bindings = list(bindings.values())
        written_slots = {slot for variable, slot, _ in self._resources if variable.result in written}
        has_texels = any(slot[2] == "texel" for slot in wanted)
        changes = {
            "buffer": t.usage.writes_buffers or (t.usage.writes_images and has_texels),
            "texel": t.usage.writes_buffers or t.usage.writes_images,
            "image": t.usage.writes_images,
        }
        for variable, slot, type in self._resources:
            decorations, element = t.decorations(variable.result), elements_of(type)[1]
            if slot[2] == "buffer":
                writable = storage_class(variable) != "Uniform" or "BufferBlock" in element.decorations
                writable &= not all("NonWritable" in member for member in element.member_decorations)
            else:
                writable = element.is_storage and element.dim != "SubpassData"
            writable = (writable and "NonWritable" not in decorations) or slot in written_slots
            coherent = "Coherent" in decorations or "Volatile" in decorations
            readonly = not (writable and changes[slot[2]]) and not coherent
            resource = Resource(bindings[slot], t.b.const(0), False, readonly, coherent)
            t.values[variable.result] = [BindingPointer(type, resource).resolved(t.b)]

    def clear_shared_memory(self) -> None:
        """The only initialiser that shared memory may have is zero."""
        t, b, launch = self._t, self._t.b, self._t.function.launch
        if not [t.values[key] for key in self._zeroed]:
            return

        def clear(params: list[Node]) -> Values:
            b.branch(b.emit("uge", params[0], b.const(launch.lds_bytes)), b.leave, tuple)
            b.emit("store_shared", params[0], b.const(0), attr=Access())
            return [b.emit("iadd", params[0], b.const(4 * prod(launch.workgroup_size)))]

        b.loop([b.emit("shl", b.emit("builtin", attr=("LocalInvocationIndex", 0)), b.const(2))], clear)
        b.emit("barrier", attr=(True, True, False))

    def has_invariants(self) -> bool:
        return any("Invariant" in port.decorations for _, found in self._outputs for port in found)

    def outputs(self) -> list[tuple[Port, Node]]:
        state = self._t.variables.state
        return [
            pair for variable, found in self._outputs for pair in zip(found, state[variable], strict=True)
        ]


def _access_chain(t: Context, instruction: Instruction) -> Value:
    values, nonuniform = t.values, t.nonuniform
    base, *indices = instruction.operands
    pointer = pointer_at(t, base)
    if "Ptr" in instruction.op:
        pointer = _element_pointer(t, pointer, base, indices.pop(0))
    for key in indices:
        (index,) = t.signed(key) if t.types[key].signed else values[key]
        pointer = pointer.step(t, index, key in nonuniform)
    if t.types[base].storage == PHYSICAL:
        t.addresses[instruction.result] = pointer
        return [pointer.as_number(t.b)]
    return mark_nonuniform([pointer]) if instruction.result in nonuniform else [pointer]


def _element_pointer(t: Context, pointer: object, base: int, element: int) -> MemoryPointer:
    """To a neighbour of what is pointed to, as if both were in an array."""
    if not isinstance(pointer, MemoryPointer):
        raise Unsupported("pointer arithmetic outside buffers and shared memory (VariablePointers)")
    stride = (
        t.types[base].decorations.get("ArrayStride", (0,))[0]
        if pointer.layout.explicit
        else pointer.type.bytes
    )
    if not stride:
        raise Malformed("its pointer's type has no ArrayStride")
    return pointer.advanced(t.b, t.signed(element)[0], stride, pointer.type, signed=True)


def mark_nonuniform(value: Value) -> Value:
    """The decoration may stand on a handle, or on any pointer that leads to a descriptor."""
    marked = []
    for scalar in value:
        if isinstance(scalar, Handle):
            scalar = scalar.nonuniform()
        elif resource := getattr(scalar, "resource", None):
            scalar = scalar._replace(resource=resource._replace(nonuniform=True))
        marked.append(scalar)
    return marked


def _is_coherent(memory_operands: tuple[int, ...]) -> bool:
    return bool(memory_operands and memory_operands[0] & _SEEN_BY_OTHERS)


def _load(t: Context, instruction: Instruction) -> Value:
    operands = instruction.operands
    value: Value = pointer_at(t, operands[0]).load(t, len(operands) > 1 and _is_coherent(operands[1:]))
    return mark_nonuniform(value) if instruction.result in t.nonuniform else value


def _store(t: Context, instruction: Instruction) -> None:
    operands = instruction.operands
    pointer_at(t, operands[0]).store(t, t.values[operands[1]], _is_coherent(operands[2:]))


def _copy_memory(t: Context, instruction: Instruction) -> None:
    target, source = (pointer_at(t, key) for key in instruction.operands[:2])
    coherent = _is_coherent(instruction.operands[2:])
    target.store(t, source.load(t, coherent), coherent)


def _array_length(t: Context, instruction: Instruction) -> Value:
    b = t.b
    pointer = pointer_at(t, instruction.operands[0]).step(t, b.const(instruction.operands[1]), False)
    (size,) = with_uniform_indices(
        b, [pointer.resource], lambda r: [b.emit("descriptor_word", descriptor(b, r[0]), attr=2)]
    )
    start = b.const(pointer.offset)
    rest = b.emit("isub", b.emit("umax", size, start), start)
    count, type = (
        b.emit("udiv", rest, b.const(pointer.layout.stride(pointer.type))),
        t.types[instruction.result],
    )
    return [from_word(b, count, type)]


HANDLERS: dict[str, Handler] = {
    "Variable": declare_local,
    "AccessChain": _access_chain,
    "InBoundsAccessChain": _access_chain,
    "PtrAccessChain": _access_chain,
    "InBoundsPtrAccessChain": _access_chain,
    "Load": _load,
    "Store": _store,
    "CopyMemory": _copy_memory,
    "ArrayLength": _array_length,
}
