"""One shader to a whole pipeline."""

import base64
import struct

from fossil_datasets.errors import CorpusError, UnsupportedShaderError
from fossil_datasets.item import content_digest
from fossil_datasets.loose.companion import companions, tame_vertex_companion
from fossil_datasets.loose.graphics import graphics_state, render_pass
from fossil_datasets.loose.linking import library_info
from fossil_datasets.loose.ray_tracing import ray_tracing_state
from fossil_datasets.loose.reflection import Shader, kind_of, reflect
from fossil_datasets.loose.resources import Binding, Descriptor
from fossil_datasets.payload import encode_document
from fossil_datasets.pipeline import (
    COMPANION,
    NULL_HANDLE,
    SECTIONS,
    STAGE_BITS,
    Json,
    Key,
    Pipeline,
    Record,
    Tag,
)
from fossil_spirv import reader
from fossil_spirv.errors import CompileError, Unsupported
from fossil_spirv.vulkan import structure_type

_VULKAN_1_3 = 1 << 22 | 3 << 12
_MUTABLE_TYPES_CREATE_INFO = structure_type("VkMutableDescriptorTypeCreateInfoEXT")
# A replayer turns these features on only if the application did, since they change other shaders.
_FEATURES_BY_CAPABILITY: dict[str, Json] = {
    "MeshShadingEXT": {
        "sType": structure_type("VkPhysicalDeviceMeshShaderFeaturesEXT"),
        "taskShader": 0,
        "meshShader": 1,
        "multiviewMeshShader": 0,
        "primitiveFragmentShadingRateMeshShader": 0,
        "meshShaderQueries": 0,
    },
    "FragmentShadingRateKHR": {
        "sType": structure_type("VkPhysicalDeviceFragmentShadingRateFeaturesKHR"),
        "pipelineFragmentShadingRate": 1,
        "primitiveFragmentShadingRate": 1,
        "attachmentFragmentShadingRate": 0,
    },
}


def pipeline_for(
    spirv: bytes, entry_index: int = 0, specialization: dict[int, bytes] | None = None
) -> Pipeline:
    """A pipeline in which one entry point of `spirv` is the only stage that gets a row."""
    specialization = specialization or {}
    try:
        module = reader.read(spirv)
        entry = module.entry_points[entry_index]
        shader = reflect(module, entry, specialization)
        words = shader.resources.with_moved_bindings(reader.words_of(spirv))
        return _pipeline(shader, struct.pack(f"<{len(words)}I", *words), entry.name, specialization)
    except Unsupported as error:
        raise UnsupportedShaderError(str(error)) from None
    except CompileError as error:
        raise CorpusError(f"invalid SPIR-V: {error}") from None
    except IndexError:
        raise CorpusError("invalid SPIR-V: a declaration or decoration has too few operands") from None


def with_tame_companion(pipeline: Pipeline) -> Pipeline:
    """A loose fragment shader's linked pipeline, with a vertex shader whose outputs suit executing it."""
    vertex, fragment = sorted(pipeline.stages(), key=lambda stage: stage.bit)
    module = reader.read(fragment.spirv)
    shader = reflect(module, module.entry_point(fragment.entry_point, "fs"), fragment.specialization)
    code = tame_vertex_companion(shader)
    tame = _record(Tag.MODULE, {"codeSize": len(code), "flags": 0}, code)
    stages = [{**vertex.info, "module": tame.hash}, fragment.info]
    record = _record(Tag.GRAPHICS, {**pipeline.record.info, "stages": stages})
    return Pipeline(record, {(Tag.MODULE, tame.hash): tame, **pipeline.dependencies}, pipeline.application)


def _record(tag: Tag, info: Json, spirv: bytes = b"") -> Record:
    """Hashes only name objects, so ours need not be computed as Fossilize's are."""
    hash = content_digest(bytes([tag]), encode_document(info), spirv)[:16]
    return Record(tag, hash, SECTIONS[tag][0], info, spirv)


def _pipeline(shader: Shader, spirv: bytes, entry_point: str, specialization: dict[int, bytes]) -> Pipeline:
    dependencies: dict[Key, Record] = {}

    def add(tag: Tag, info: Json, code: bytes = b"") -> str:
        record = _record(tag, info, code)
        dependencies[tag, record.hash] = record
        return record.hash

    def stage(name: str, code: bytes, entry: str) -> Json:
        module = add(Tag.MODULE, {"codeSize": len(code), "flags": 0}, code)
        return {"flags": 0, "stage": STAGE_BITS[name], "module": module, "name": entry}

    bit, push_bytes = STAGE_BITS[shader.stage], shader.push_constant_bytes
    layout = {
        "flags": 0,
        "pushConstantRanges": [{"stageFlags": bit, "offset": 0, "size": push_bytes}] if push_bytes else [],
        "setLayouts": [add(Tag.SET_LAYOUT, info) for info in _set_layouts(shader)],
    }
    info: Json = {
        "flags": 0,
        "basePipelineHandle": NULL_HANDLE,
        "basePipelineIndex": -1,
        "layout": add(Tag.PIPELINE_LAYOUT, layout),
    }
    own = stage(shader.stage, spirv, entry_point)
    if specialization:
        own["specializationInfo"] = _specialization_info(specialization)
    if shader.stage == "cs":
        record = _record(Tag.COMPUTE, {**info, "stage": own})
    elif kind_of(shader.stage) == "raytracing":
        record = _record(Tag.RAY_TRACING, {**info, "stages": [own], **ray_tracing_state(shader)})
    else:
        stages = [own, *(stage(name, code, COMPANION) for name, code in companions(shader).items())]
        info["renderPass"] = add(Tag.RENDER_PASS, render_pass(shader))
        info["stages"] = sorted(stages, key=lambda stage: stage["stage"])
        record = _record(Tag.GRAPHICS, library_info(info | graphics_state(shader)))
    return Pipeline(record, dependencies, _application(shader))


def _set_layouts(shader: Shader) -> list[Json]:
    count = max((set_index for set_index, _ in shader.resources.bindings), default=-1) + 1
    sets: list[dict[int, Binding]] = [{} for _ in range(count)]
    for (set_index, index), binding in sorted(shader.resources.bindings.items()):
        sets[set_index][index] = binding
    return [_set_layout(bindings, STAGE_BITS[shader.stage]) for bindings in sets]


def _set_layout(bindings: dict[int, Binding], stage_bit: int) -> Json:
    infos = [
        {
            "binding": index,
            "descriptorType": int(binding.type),
            "descriptorCount": binding.descriptors,
            "stageFlags": stage_bit,
        }
        for index, binding in bindings.items()
    ]
    layout: Json = {"flags": 0, "bindings": infos}
    lists = [sorted(map(int, b.uses)) if b.type is Descriptor.MUTABLE else [] for b in bindings.values()]
    if any(lists):
        layout["pNext"] = [{"sType": _MUTABLE_TYPES_CREATE_INFO, "mutableDescriptorTypeLists": lists}]
    return layout


def _specialization_info(values: dict[int, bytes]) -> Json:
    data, entries = b"", []
    for constant_id, value in sorted(values.items()):
        entries.append({"constantID": constant_id, "offset": len(data), "size": len(value)})
        data += value
    return {"dataSize": len(data), "data": base64.b64encode(data).decode(), "mapEntries": entries}


def _application(shader: Shader) -> Json:
    # No application name, so that no drirc entry applies.
    info = {"applicationVersion": 0, "engineVersion": 0, "apiVersion": _VULKAN_1_3}
    features: Json = {"robustBufferAccess": 0}
    chain = {
        name: dict(each) for name, each in _FEATURES_BY_CAPABILITY.items() if name in shader.capabilities
    }
    if "MeshShadingEXT" in chain:
        chain["MeshShadingEXT"].update(
            taskShader=int(shader.stage == "task" or shader.task_payload is not None),
            multiviewMeshShader=int("MultiView" in shader.capabilities),
            primitiveFragmentShadingRateMeshShader=int("FragmentShadingRateKHR" in chain),
        )
    if chain:
        features["pNext"] = list(chain.values())
    return {"applicationInfo": info, "physicalDeviceFeatures": features}
