"""From a Vulkan pipeline to what a compiler or a checker needs of it, as a driver would decide."""

from typing import cast

from fossil.backends.vulkan.features import asks_for_robust_buffers_2
from fossil_datasets import NULL_HANDLE, CorpusError, Json, Pipeline, Stage, Tag
from fossil_datasets.loose.linking import as_linked
from fossil_spirv import pipeline as records
from fossil_spirv.errors import Unsupported
from fossil_spirv.pipeline import ColorTarget, VertexAttribute
from fossil_spirv.vulkan import number, structure_type

STAGES = ("vs", "fs", "cs")
_STAGE_WORDS = {
    "tcs": "tessellation",
    "tes": "tessellation",
    "gs": "geometry",
    "task": "task",
    "mesh": "mesh",
}

_LINK_TIME_OPTIMIZATION = number("VK_PIPELINE_CREATE_LINK_TIME_OPTIMIZATION_BIT_EXT")
_LIBRARY = number("VK_PIPELINE_CREATE_LIBRARY_BIT_KHR")
_RENDERING_INFO = structure_type("VkPipelineRenderingCreateInfo")
_LIBRARY_INFO = structure_type("VkGraphicsPipelineLibraryCreateInfoEXT")
_DESCRIPTOR_HEAP = number("VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT")
_FLAGS_2 = structure_type("VkPipelineCreateFlags2CreateInfo")
_DIVISORS = structure_type("VkPipelineVertexInputDivisorStateCreateInfo")
_MULTIVIEW_INFO = structure_type("VkRenderPassMultiviewCreateInfo")
_REQUIRED_SUBGROUP_SIZE = structure_type("VkPipelineShaderStageRequiredSubgroupSizeCreateInfo")
_ROBUSTNESS = structure_type("VkPipelineRobustnessCreateInfo")
_ROBUST_2 = number("VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_ROBUST_BUFFER_ACCESS_2")
_DYNAMIC_VERTEX_INPUT = number("VK_DYNAMIC_STATE_VERTEX_INPUT_EXT")
_DYNAMIC_PRIMITIVE = {
    number("VK_DYNAMIC_STATE_PRIMITIVE_TOPOLOGY"),
    number("VK_DYNAMIC_STATE_POLYGON_MODE_EXT"),
}
_DYNAMIC_ALPHA_TO_COVERAGE = number("VK_DYNAMIC_STATE_ALPHA_TO_ONE_ENABLE_EXT")
_DYNAMIC_WRITE_MASK = number("VK_DYNAMIC_STATE_COLOR_WRITE_MASK_EXT")
_DYNAMIC_BLEND_ENABLE = number("VK_DYNAMIC_STATE_COLOR_BLEND_ENABLE_EXT")
_DYNAMIC_BLEND_EQUATION = number("VK_DYNAMIC_STATE_COLOR_BLEND_EQUATION_EXT")
_POINT_LIST = number("VK_PRIMITIVE_TOPOLOGY_POINT_LIST")
_POLYGON_POINTS = number("VK_POLYGON_MODE_POINT")
_SOURCE_ALPHA_FACTORS = {
    number(f"VK_BLEND_FACTOR_{name}") for name in ("SRC_ALPHA", "ONE_MINUS_SRC_ALPHA", "SRC_ALPHA_SATURATE")
}
_SECOND_SOURCE_FACTORS = {
    number(f"VK_BLEND_FACTOR_{minus}SRC1_{part}")
    for minus in ("", "ONE_MINUS_")
    for part in ("COLOR", "ALPHA")
}
_LAST_PLAIN_BLEND_OP = number("VK_BLEND_OP_MAX")
VERTEX_INPUT, PRE_RASTERIZATION, FRAGMENT_SHADER, FRAGMENT_OUTPUT, _ALL_PARTS = 1, 2, 4, 8, 15

_ALPHA, _RGBA = 8, 15


def _color_formats() -> dict[int, tuple[int, bool]]:
    """By VkFormat: its channels, and whether f16 holds all its values closely enough."""
    narrow = {
        3: ("R4G4_UNORM_PACK8",),
        7: (
            "R5G6B5_UNORM_PACK16",
            "B5G6R5_UNORM_PACK16",
            "B10G11R11_UFLOAT_PACK32",
            "E5B9G9R9_UFLOAT_PACK32",
        ),
        _ALPHA: ("A8_UNORM",),
        _RGBA: (
            "R4G4B4A4_UNORM_PACK16",
            "B4G4R4A4_UNORM_PACK16",
            "R5G5B5A1_UNORM_PACK16",
            "B5G5R5A1_UNORM_PACK16",
            "A1R5G5B5_UNORM_PACK16",
            "A4R4G4B4_UNORM_PACK16",
            "A4B4G4R4_UNORM_PACK16",
            "A1B5G5R5_UNORM_PACK16",
        ),
    }
    formats = {
        number(f"VK_FORMAT_{name}"): (channels, True) for channels, names in narrow.items() for name in names
    }
    # Each family has one format per layout and numeric type; the letters mark those that pack.
    families = [
        (
            number("VK_FORMAT_R8_UNORM"),
            (1, 3, 7, 7, 15, 15, 15),
            "pppp--p",
        ),  # unorm snorm uscaled sscaled uint sint srgb
        (number("VK_FORMAT_A2R10G10B10_UNORM_PACK32"), (15, 15), "pppp--"),
        (number("VK_FORMAT_R16_UNORM"), (1, 3, 7, 15), "------p"),  # ending in float
        (number("VK_FORMAT_R32_UINT"), (1, 3, 7, 15), "---"),
    ]
    for first, layouts, numerics in families:
        members = [(channels, numeric == "p") for channels in layouts for numeric in numerics]
        formats |= dict(enumerate(members, start=first))
    return formats


_COLOR_FORMATS = _color_formats()


def reported_stages(content: Pipeline) -> list[Stage]:
    return [stage for stage in content.stages() if stage.reported]


def compiler_pipeline(content: Pipeline) -> records.Pipeline:
    """Raises Unsupported for a pipeline with other stages than vertex, fragment and compute."""
    content = as_linked(content)
    stages = reported_stages(content)
    for stage in stages:
        if stage.name not in STAGES:
            word = "ray tracing" if content.kind == "raytracing" else _STAGE_WORDS.get(stage.name, stage.name)
            raise Unsupported(f"the pipeline has a {word} stage")
    return pipeline_of(content, stages)


def pipeline_of(content: Pipeline, stages: list[Stage]) -> records.Pipeline:
    """Some of the vertex, fragment and compute stages, with the state."""
    shaders = tuple(
        records.Shader(
            each.spirv,
            cast(records.Stage, each.name),
            each.entry_point,
            each.specialization,
            extension(each.info, _REQUIRED_SUBGROUP_SIZE).get("requiredSubgroupSize"),
        )
        for each in sorted(stages, key=lambda stage: stage.bit)
    )
    if content.kind == "compute":
        return records.Pipeline(shaders, robust=_is_robust(content, stages))
    # A loose shader's companions read and write every varying, which is what an unlinked stage assumes.
    is_loose = len(stages) < len(content.stages())
    try:
        parts = parts_of(content)
        return records.Pipeline(
            shaders,
            _attributes(parts.get(VERTEX_INPUT)),
            _color_targets(parts.get(FRAGMENT_OUTPUT), content),
            not is_loose and is_linked(content, len(shaders)),
            _may_draw_points(parts.get(VERTEX_INPUT), parts.get(PRE_RASTERIZATION)),
            multiview=_is_multiview(parts.get(PRE_RASTERIZATION), content),
            sample_shading=any(
                info.get("multisampleState", {}).get("sampleShadingEnable") for info in parts.values()
            ),
            dual_source=_is_dual_source(parts.get(FRAGMENT_OUTPUT), content),
            alpha_to_coverage=_has_alpha_to_coverage(parts.get(FRAGMENT_OUTPUT, {})),
            robust=_is_robust(content, stages),
        )
    except (LookupError, TypeError) as error:
        raise CorpusError(f"the pipeline's state is incomplete or inconsistent: {error!r}") from None


def _is_robust(content: Pipeline, stages: list[Stage]) -> bool:
    """Whether robustBufferAccess2 holds for all buffers. A stage's own setting comes first."""
    application = (content.application.get(key, {}) for key in ("applicationInfo", "physicalDeviceFeatures"))
    holding = {_ROBUST_2, 0} if asks_for_robust_buffers_2(*application) else {_ROBUST_2}  # 0 is the device's
    pipelines = [each for each in content.dependencies.values() if each.tag is Tag.GRAPHICS] + [
        content.record
    ]
    settings = (
        extension(stage.info, _ROBUSTNESS) or extension(pipeline.info, _ROBUSTNESS)
        for stage in stages
        for pipeline in pipelines
    )
    return all(
        each.get(member, 0) in holding for each in settings for member in ("storageBuffers", "uniformBuffers")
    )


def extension(info: Json, type_: int) -> Json:
    return next((each for each in info.get("pNext", ()) if each["sType"] == type_), {})


def _flags(info: Json) -> int:
    return int((extension(info, _FLAGS_2) or info).get("flags", 0))


def uses_descriptor_heap(info: Json) -> bool:
    return bool(_flags(info) & _DESCRIPTOR_HEAP)


def dynamic_states(info: Json) -> set[int]:
    return set(info.get("dynamicState", {}).get("dynamicState", ()))


def parts_of(content: Pipeline) -> dict[int, Json]:
    """The create-info that defines each part of the state: the pipeline's own or a library's."""
    parts: dict[int, Json] = {}
    for record in (*content.dependencies.values(), content.record):
        if record.tag is Tag.GRAPHICS:
            is_whole = not record.libraries() and not _flags(record.info) & _LIBRARY
            defined = _ALL_PARTS if is_whole else extension(record.info, _LIBRARY_INFO).get("flags", 0)
            parts |= {part: record.info for part in (1, 2, 4, 8) if defined & part}
    return parts


def is_linked(content: Pipeline, shaders: int) -> bool:
    """A fast link only joins shaders that were compiled apart."""
    flags = _flags(content.record.info)
    if len(content.record.stage_infos()) < shaders and not flags & _LINK_TIME_OPTIMIZATION:
        return False
    return shaders == 2 or not flags & _LIBRARY


def _attributes(info: Json | None) -> tuple[VertexAttribute, ...] | None:
    if info is None or _DYNAMIC_VERTEX_INPUT in dynamic_states(info):
        return None
    state = info.get("vertexInputState", {})
    if any(each["divisor"] != 1 for each in extension(state, _DIVISORS).get("vertexBindingDivisors", ())):
        raise Unsupported("a vertex attribute divisor other than 1")
    per_instance = {each["binding"]: bool(each["inputRate"]) for each in state.get("bindings", ())}
    return tuple(
        VertexAttribute(a["location"], a["binding"], a["offset"], a["format"], per_instance[a["binding"]])
        for a in state.get("attributes", ())
    )


def _may_draw_points(vertex_input: Json | None, pre_rasterization: Json | None) -> bool:
    if vertex_input is None or pre_rasterization is None:
        return True
    return bool(
        _DYNAMIC_PRIMITIVE & (dynamic_states(vertex_input) | dynamic_states(pre_rasterization))
        or vertex_input.get("inputAssemblyState", {}).get("topology", _POINT_LIST) == _POINT_LIST
        or pre_rasterization.get("rasterizationState", {}).get("polygonMode") == _POLYGON_POINTS
    )


def _is_multiview(info: Json | None, content: Pipeline) -> bool | None:
    if info is None:
        return None
    if info.get("renderPass", NULL_HANDLE) == NULL_HANDLE:
        return bool(extension(info, _RENDERING_INFO).get("viewMask"))
    render_pass = content.dependencies[Tag.RENDER_PASS, info["renderPass"]].info
    masks = extension(render_pass, _MULTIVIEW_INFO).get("viewMasks")
    return bool(
        masks[info["subpass"]] if masks else render_pass["subpasses"][info["subpass"]].get("viewMask")
    )


def attachment_formats(info: Json, content: Pipeline) -> list[int]:
    """By location; 0 where there is no attachment."""
    if info.get("renderPass", NULL_HANDLE) == NULL_HANDLE:
        return list(extension(info, _RENDERING_INFO).get("colorAttachmentFormats", ()))
    render_pass = content.dependencies[Tag.RENDER_PASS, info["renderPass"]].info
    formats = {index: each["format"] for index, each in enumerate(render_pass.get("attachments", ()))}
    references = render_pass["subpasses"][info["subpass"]].get("colorAttachments", ())
    return [formats.get(reference["attachment"], 0) for reference in references]


def _color_targets(info: Json | None, content: Pipeline) -> tuple[ColorTarget, ...] | None:
    if info is None:
        return None
    dynamic, formats = dynamic_states(info), attachment_formats(info, content)
    blends = dict(enumerate(info.get("colorBlendState", {}).get("attachments", ())))
    targets: dict[int, ColorTarget] = {}
    for location, format in enumerate(formats):
        blend = blends.get(location, {})
        channels, packed = _COLOR_FORMATS.get(format, (_RGBA if format else 0, False))
        if _DYNAMIC_WRITE_MASK not in dynamic:
            channels &= blend.get("colorWriteMask", _RGBA)
        if not channels:
            continue
        factors = _blend_factors(blend, dynamic)
        alpha = _ALPHA if factors & _SOURCE_ALPHA_FACTORS else 0
        targets[location] = ColorTarget(location, channels | alpha, packed)
        if location == 0 and factors & _SECOND_SOURCE_FACTORS:
            targets[1] = ColorTarget(1, channels | _ALPHA, packed)  # unless an attachment is there
    if _has_alpha_to_coverage(info):
        first = targets.get(0, ColorTarget(0, 0, False))
        targets[0] = first._replace(channels=first.channels | _ALPHA)
    return tuple(sorted(targets.values()))


def _has_alpha_to_coverage(info: Json) -> bool:
    is_on = info.get("multisampleState", {}).get("alphaToCoverageEnable")
    return bool(is_on) or _DYNAMIC_ALPHA_TO_COVERAGE in dynamic_states(info)


def _is_dual_source(info: Json | None, content: Pipeline) -> bool:
    if info is None or any(attachment_formats(info, content)[1:2]):
        return False
    return any(target.location == 1 for target in _color_targets(info, content) or ())


def _blend_factors(blend: Json, dynamic: set[int]) -> set[int]:
    """Those that may be in use. The alpha channel's own need the source's alpha only if it is written."""
    if _DYNAMIC_BLEND_ENABLE not in dynamic and not blend.get("blendEnable"):
        return set()
    if _DYNAMIC_BLEND_EQUATION in dynamic or not blend:
        return _SOURCE_ALPHA_FACTORS | _SECOND_SOURCE_FACTORS
    if blend["colorBlendOp"] > _LAST_PLAIN_BLEND_OP:
        return _SOURCE_ALPHA_FACTORS
    of_alpha = {blend["srcAlphaBlendFactor"], blend["dstAlphaBlendFactor"]} & _SECOND_SOURCE_FACTORS
    return {blend["srcColorBlendFactor"], blend["dstColorBlendFactor"]} | of_alpha
