"""What an entry point declares: its inputs, outputs, descriptors and push constants."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fossil_datasets.errors import CorpusError, UnsupportedShaderError
from fossil_datasets.loose.declarations import UsedTypes, extent
from fossil_datasets.loose.resources import Resources
from fossil_spirv import enums, reader
from fossil_spirv.reader import Decorations, EntryPoint, Instruction, Module
from fossil_spirv.types import Type

MAX_PUSH_CONSTANT_BYTES = 256
MAX_LOCATIONS = 64
MAX_INTERFACE_SCALARS = 1024
MIN_MATRIX_SIDE = 4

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
_RAY_PAYLOADS = ("RayPayloadKHR", "IncomingRayPayloadKHR", "CallableDataKHR", "IncomingCallableDataKHR")
_ARRAYED = {"Input": ("tcs", "tes", "gs"), "Output": ("tcs", "mesh")}
_POINTER_FIRST = {"Load", "Store", "AccessChain", "InBoundsAccessChain", "ImageTexelPointer", "ArrayLength"}
_POINTERS_ANYWHERE = {"FunctionCall", "CopyMemory", "CopyObject", "Select", "PtrAccessChain"} | {
    name for name in enums.OPCODES.values() if name.startswith("Untyped")
}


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
        block = self.type.element if self.type.kind == "Array" else self.type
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
    resources: Resources
    inputs: list[Variable] = field(default_factory=list)
    outputs: list[Variable] = field(default_factory=list)
    push_constant_bytes: int = 0
    task_payload: Type | None = None
    ray_payload_bytes: int = 0
    hit_attribute_bytes: int = 0

    @property
    def follows_mesh(self) -> bool:
        """Whether it reads a varying that only a mesh shader can write."""
        return any(each.has("PerPrimitiveEXT") and not each.has("BuiltIn") for each in self.inputs)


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
    modes = dict(module.modes.get(entry.function, ()))
    shader = Shader(STAGES[entry.model], module.capabilities, modes, Resources(module))
    types, outlines = UsedTypes(module, specialization), UsedTypes(module, specialization, with_members=False)
    _check_matrices(module, types)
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
            shader.resources.add(variable, outlines.pointee(variable), is_used)
        elif storage == "PushConstant" and is_used:
            shader.push_constant_bytes = _whole_dwords(extent(types.pointee(variable)))
        elif storage == "TaskPayloadWorkgroupEXT" and is_used:
            shader.task_payload = types.pointee(variable)
        elif storage in _RAY_PAYLOADS:
            shader.ray_payload_bytes = max(
                shader.ray_payload_bytes, _whole_dwords(types.pointee(variable).bytes)
            )
        elif storage == "HitAttributeKHR" and is_used:
            shader.hit_attribute_bytes = _whole_dwords(types.pointee(variable).bytes)
    if shader.push_constant_bytes > MAX_PUSH_CONSTANT_BYTES:
        raise UnsupportedShaderError(f"push constants are limited to {MAX_PUSH_CONSTANT_BYTES} bytes")
    if kind_of(shader.stage) == "graphics" and shader.stage != "task":
        interface = set(entry.interface)
        listed = [variable for variable in variables if variable.result in interface]
        shader.inputs = list(_interface(module, types, listed, shader.stage, "Input"))
        shader.outputs = list(_interface(module, types, listed, shader.stage, "Output"))
    return shader


def _check_matrices(module: Module, types: UsedTypes) -> None:
    """Programs specialise these sizes for the device, and drivers crash on the placeholders."""
    for declaration in module.declarations:
        if declaration.op == "TypeCooperativeMatrixKHR":
            try:
                rows, columns = map(types.constant, declaration.operands[2:4])
            except UnsupportedShaderError:
                continue
            if min(rows, columns) < MIN_MATRIX_SIDE:
                raise UnsupportedShaderError(
                    f"with default specialisation constants, a cooperative matrix is only {rows}x{columns}"
                )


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


def _whole_dwords(size: int) -> int:
    return (size + 3) & ~3


def _interface(
    module: Module, types: UsedTypes, variables: list[Instruction], stage: str, storage: str
) -> Iterator[Variable]:
    scalars = 0
    for declaration in variables:
        if enums.STORAGE_CLASSES.get(declaration.operands[0]) != storage:
            continue
        variable = Variable(types.pointee(declaration), module.decorations.get(declaration.result, {}))
        per_vertex = stage in _ARRAYED[storage] and not variable.has("Patch")
        if variable.type.kind == "Array" and (per_vertex or "PerVertexKHR" in variable.decorations):
            variable = replace(variable, type=variable.type.element, vertices=variable.type.count)
        scalars += variable.type.leaves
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
            location = _assign_slots(type.element, component, location, slots)
        return location
    scalar, components = (type.element, type.count) if type.kind == "Vector" else (type, 1)
    first = decorations.get("Component", (0,))[0]
    if scalar.kind == "Pointer":
        raise UnsupportedShaderError(f"location {location} holds a physical pointer")
    if not scalar.is_scalar or scalar.width not in (16, 32, 64) or not 0 < components <= 4 - first:
        raise CorpusError(f"location {location} holds no 16-, 32- or 64-bit number or vector that fits")
    slots.append(Slot(location, first, components, scalar))
    return location + (2 if scalar.width * components > 128 else 1)
