"""What an entry point declares: its inputs, outputs, descriptors and push constants."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

from fossil_compiler.spirv import enums, reader
from fossil_compiler.spirv.reader import Decorations, EntryPoint, Instruction, Module
from fossil_datasets.errors import CorpusError, UnsupportedShaderError
from fossil_datasets.loose.types import Type, Types

MAX_SETS = 32
MAX_BINDING = 65535
MAX_DESCRIPTORS = 1 << 20
MAX_PUSH_CONSTANT_BYTES = 256
MAX_LOCATIONS = 64
MAX_INTERFACE_SCALARS = 1024
UNSIZED_ARRAY_DESCRIPTORS = 1024

RAY_STAGES = {
    "RayGenerationKHR": "rgen",
    "IntersectionKHR": "rint",
    "AnyHitKHR": "rahit",
    "ClosestHitKHR": "rchit",
    "MissKHR": "rmiss",
    "CallableKHR": "rcall",
}
STAGES = {**reader.STAGES, "TaskEXT": "task", "MeshEXT": "mesh", **RAY_STAGES}

_NO_PIPELINE = {
    **dict.fromkeys(
        ("TaskNV", "MeshNV"), "it is written for NV_mesh_shader; only EXT_mesh_shader is supported"
    ),
    "Kernel": "it is an OpenCL kernel, which Vulkan cannot run",
}
_PLAIN_DATA = ("Bool", "Int", "Float", "Vector", "Matrix", "Pointer")
_RAY_PAYLOADS = ("RayPayloadKHR", "IncomingRayPayloadKHR", "CallableDataKHR", "IncomingCallableDataKHR")
_ARRAYED = {"Input": ("tcs", "tes", "gs"), "Output": ("tcs", "mesh")}
_POINTER_FIRST = {"Load", "Store", "AccessChain", "InBoundsAccessChain", "ImageTexelPointer", "ArrayLength"}
_POINTERS_ANYWHERE = {"FunctionCall", "CopyMemory", "CopyObject", "Select", "PtrAccessChain"} | {
    name for name in enums.OPCODES.values() if name.startswith("Untyped")
}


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
    ACCELERATION_STRUCTURE = 1000150000
    MUTABLE = 1000351000


_COMBINABLE = {Descriptor.SAMPLER, Descriptor.COMBINED_IMAGE_SAMPLER, Descriptor.SAMPLED_IMAGE}


class Binding(NamedTuple):
    uses: frozenset[Descriptor]
    """More than one if variables of different kinds alias, as in the heaps of D3D12 translators."""
    descriptors: int

    @property
    def type(self) -> Descriptor:
        if len(self.uses) == 1:
            return min(self.uses)
        return Descriptor.COMBINED_IMAGE_SAMPLER if self.uses <= _COMBINABLE else Descriptor.MUTABLE


class Slot(NamedTuple):
    """The part of one location that a scalar or vector takes."""

    location: int
    component: int
    components: int
    scalar: Type


@dataclass(frozen=True, slots=True)
class Variable:
    """An input or output. `type` is that of one vertex; `vertices` is the length of the array around it."""

    type: Type
    decorations: Decorations
    vertices: int = 0

    def has(self, decoration: str) -> bool:
        block = self.type.element or self.type
        return decoration in self.decorations or any(decoration in m for m in block.member_decorations)

    def slots(self) -> list[Slot]:
        slots: list[Slot] = []
        if not self.has("BuiltIn"):
            _assign_slots(self.type, self.decorations, 0, slots)
        return slots


@dataclass(slots=True)
class Shader:
    stage: str
    capabilities: list[str]
    modes: dict[str, tuple[int, ...]]
    inputs: list[Variable] = field(default_factory=list)
    outputs: list[Variable] = field(default_factory=list)
    bindings: dict[tuple[int, int], Binding] = field(default_factory=dict)
    """By set and binding."""
    input_attachments: dict[int, Type] = field(default_factory=dict)
    push_constant_bytes: int = 0
    task_payload: Type | None = None
    ray_payload_bytes: int = 0
    hit_attribute_bytes: int = 0


def kind_of(stage: str) -> str:
    """The kind of pipeline that holds the stage."""
    return "compute" if stage == "cs" else "raytracing" if stage in RAY_STAGES.values() else "graphics"


def reflect(module: Module, entry: EntryPoint, specialization: dict[int, bytes]) -> Shader:
    if entry.model not in STAGES:
        raise UnsupportedShaderError(
            _NO_PIPELINE.get(entry.model, f"the execution model {entry.model} is unknown")
        )
    if "DescriptorHeapEXT" in module.capabilities:
        raise UnsupportedShaderError("it uses descriptor heaps, for which fossil-db makes no pipeline")
    shader = Shader(STAGES[entry.model], module.capabilities, dict(module.modes.get(entry.function, ())))
    types = Types(module, specialization)
    used = _used_ids(module, entry)
    variables = [each for each in module.declarations if each.op in ("Variable", "UntypedVariableKHR")]
    # A binding belongs to a variable that this entry point uses, if there is one.
    for variable in sorted(variables, key=lambda variable: variable.result not in used):
        storage = enums.STORAGE_CLASSES.get(variable.operands[0])
        decorations = module.decorations.get(variable.result, {})
        is_used = variable.result in used
        if "BuiltIn" in decorations:
            continue
        if storage in ("UniformConstant", "Uniform", "StorageBuffer"):
            _add_resource(shader, variable, types.pointee(variable), decorations, is_used)
        elif storage == "PushConstant" and is_used:
            shader.push_constant_bytes = (types.pointee(variable).byte_size() + 3) & ~3
        elif storage == "TaskPayloadWorkgroupEXT" and is_used:
            shader.task_payload = types.pointee(variable)
        elif storage in _RAY_PAYLOADS:
            shader.ray_payload_bytes = max(shader.ray_payload_bytes, types.pointee(variable).packed_size())
        elif storage == "HitAttributeKHR" and is_used:
            shader.hit_attribute_bytes = types.pointee(variable).packed_size()
    if shader.push_constant_bytes > MAX_PUSH_CONSTANT_BYTES:
        raise UnsupportedShaderError(f"push constants are limited to {MAX_PUSH_CONSTANT_BYTES} bytes")
    if kind_of(shader.stage) == "graphics" and shader.stage != "task":
        interface = set(entry.interface)
        listed = [variable for variable in variables if variable.result in interface]
        shader.inputs = list(_interface(module, types, listed, shader.stage, "Input"))
        shader.outputs = list(_interface(module, types, listed, shader.stage, "Output"))
    return shader


def _used_ids(module: Module, entry: EntryPoint) -> set[int]:
    used, pending = {entry.function}, [entry.function]
    while pending:
        for block in module.functions[pending.pop()].blocks.values():
            for instruction in block.body:
                if instruction.op in _POINTER_FIRST:
                    used.add(instruction.operands[0])
                elif instruction.op in _POINTERS_ANYWHERE:
                    pending += [id for id in set(instruction.operands) - used if id in module.functions]
                    used.update(instruction.operands)
    return used


def _interface(
    module: Module, types: Types, variables: list[Instruction], stage: str, storage: str
) -> Iterator[Variable]:
    scalars = 0
    for declaration in variables:
        if enums.STORAGE_CLASSES.get(declaration.operands[0]) != storage:
            continue
        variable = Variable(types.pointee(declaration), module.decorations.get(declaration.result, {}))
        per_vertex = stage in _ARRAYED[storage] and not variable.has("Patch")
        if variable.type.kind == "Array" and (per_vertex or "PerVertexKHR" in variable.decorations):
            variable = replace(variable, type=variable.type.inner(), vertices=variable.type.count)
        scalars += variable.type.scalars
        if scalars > MAX_INTERFACE_SCALARS:
            raise CorpusError(f"the {storage.lower()}s have more than {MAX_INTERFACE_SCALARS} components")
        if any(slot.location >= MAX_LOCATIONS for slot in variable.slots()):
            raise UnsupportedShaderError(f"{declaration} is past the limit of {MAX_LOCATIONS} locations")
        yield variable


def _assign_slots(type: Type, decorations: Decorations, location: int, slots: list[Slot]) -> int:
    """Returns the first location after the type."""
    location = decorations.get("Location", (location,))[0]
    if type.kind == "Struct":
        for member, of_member in zip(type.members, type.member_decorations, strict=True):
            location = _assign_slots(member, of_member, location, slots)
        return location
    if type.kind in ("Array", "Matrix"):
        component = {"Component": decorations.get("Component", (0,))}
        for _ in range(type.count):
            location = _assign_slots(type.inner(), component, location, slots)
        return location
    scalar, components = (type.inner(), type.count) if type.kind == "Vector" else (type, 1)
    first = decorations.get("Component", (0,))[0]
    if scalar.kind == "Pointer":
        raise UnsupportedShaderError(f"location {location} holds a physical pointer")
    if not scalar.is_scalar or scalar.width not in (16, 32, 64) or not 0 < components <= 4 - first:
        raise CorpusError(f"location {location} holds no 16-, 32- or 64-bit number or vector that fits")
    slots.append(Slot(location, first, components, scalar))
    return location + (2 if scalar.width * components > 128 else 1)


def _add_resource(
    shader: Shader, variable: Instruction, type: Type, decorations: Decorations, used: bool
) -> None:
    count = 1
    while type.kind in ("Array", "RuntimeArray"):
        count *= type.count or UNSIZED_ARRAY_DESCRIPTORS
        type = type.inner()
    key = decorations.get("DescriptorSet", (0,))[0], decorations.get("Binding", (0,))[0]
    if key[0] >= MAX_SETS or key[1] > MAX_BINDING or count > MAX_DESCRIPTORS:
        raise UnsupportedShaderError(
            f"{count} descriptors at set {key[0]}, binding {key[1]} are past the limits of "
            f"{MAX_SETS} sets, binding {MAX_BINDING} and {MAX_DESCRIPTORS} descriptors"
        )
    descriptor = _descriptor(variable, type)
    if key in shader.bindings and not used:
        return
    others = shader.bindings.get(key, Binding(frozenset(), 0))
    shader.bindings[key] = Binding(others.uses | {descriptor}, max(count, others.descriptors))
    if descriptor is Descriptor.INPUT_ATTACHMENT:
        first = decorations.get("InputAttachmentIndex", (0,))[0]
        if first + count > MAX_LOCATIONS:
            raise UnsupportedShaderError(f"input attachments are limited to {MAX_LOCATIONS}")
        shader.input_attachments.update(dict.fromkeys(range(first, first + count), type))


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
    image = type if type.kind == "Image" else type.inner()
    dimension, storage = enums.DIMS.get(image.literals[0]), image.literals[4] == 2
    if dimension == "SubpassData":
        return Descriptor.INPUT_ATTACHMENT
    if dimension == "Buffer":
        return Descriptor.STORAGE_TEXEL_BUFFER if storage else Descriptor.UNIFORM_TEXEL_BUFFER
    if type.kind == "SampledImage":
        return Descriptor.COMBINED_IMAGE_SAMPLER
    return Descriptor.STORAGE_IMAGE if storage else Descriptor.SAMPLED_IMAGE
