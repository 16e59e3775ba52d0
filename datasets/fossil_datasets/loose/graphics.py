"""Fixed-function state and a render pass that fit a shader, as Fossilize's JSON.

Fossilize reads every member of a struct without a default, so all are written.
"""

from fossil_datasets.errors import UnsupportedShaderError
from fossil_datasets.loose.companion import patch_points
from fossil_datasets.loose.reflection import Shader
from fossil_datasets.pipeline import Json
from fossil_spirv.types import Type
from fossil_spirv.vulkan import structure_type

MAX_COLOR_ATTACHMENTS = 8

_UNUSED = 0xFFFFFFFF
_GENERAL_LAYOUT = 1
_RGBA16_SFLOAT, _D32_SFLOAT_S8_UINT = 97, 130
# The VkFormat of 1 to 4 unsigned components of a width; the signed and float formats follow each.
# Three 16-bit components are optional for vertex buffers, so four stand in.
_UINT_FORMATS = {16: (74, 81, 95, 95), 32: (98, 101, 104, 107), 64: (110, 113, 116, 119)}
_GEOMETRY_TOPOLOGIES = {
    "InputPoints": 0,
    "InputLines": 1,
    "InputLinesAdjacency": 6,
    "InputTrianglesAdjacency": 8,
}
_TRIANGLE_LIST, _PATCH_LIST = 3, 10
_DYNAMIC_VIEWPORT, _DYNAMIC_SCISSOR = 0, 1
_LESS_OR_EQUAL, _ALWAYS, _REPLACE = 3, 7, 2
_ONE, _SRC1_COLOR, _SRC1_ALPHA = 1, 15, 17
_MULTIVIEW_CREATE_INFO = structure_type("VkRenderPassMultiviewCreateInfo")


def graphics_state(shader: Shader) -> Json:
    """The members of a graphics pipeline's create-info, less its stages and handles."""
    dual_source = any(variable.decorations.get("Index") == (1,) for variable in shader.outputs)
    state: Json = {
        "subpass": 0,
        "dynamicState": {"flags": 0, "dynamicState": [_DYNAMIC_VIEWPORT, _DYNAMIC_SCISSOR]},
        "viewportState": {"flags": 0, "viewportCount": 1, "scissorCount": 1},
        "rasterizationState": {
            **_zeros("flags cullMode frontFace polygonMode rasterizerDiscardEnable depthClampEnable"),
            "depthBiasEnable": 0,
            **dict.fromkeys(("depthBiasClamp", "depthBiasConstantFactor", "depthBiasSlopeFactor"), 0.0),
            "lineWidth": 1.0,
        },
        "multisampleState": {
            **_zeros("flags sampleShadingEnable alphaToCoverageEnable alphaToOneEnable"),
            "minSampleShading": 0.0,
            "rasterizationSamples": _samples(shader),
        },
        "colorBlendState": {
            **_zeros("flags logicOp logicOpEnable"),
            "blendConstants": [0.0] * 4,
            "attachments": [_blend(mask, dual_source) for _, mask in _color_targets(shader)],
        },
    }
    if shader.stage not in ("task", "mesh") and not shader.follows_mesh:
        state["vertexInputState"] = _vertex_input(shader)
        state["inputAssemblyState"] = {"flags": 0, "topology": _topology(shader), "primitiveRestartEnable": 0}
    if shader.stage in ("tcs", "tes"):
        state["tessellationState"] = {"flags": 0, "patchControlPoints": patch_points(shader)}
    if _needs_depth(shader):
        state["depthStencilState"] = _depth_stencil(stencil="StencilRefReplacingEXT" in shader.modes)
    return state


def render_pass(shader: Shader) -> Json:
    attachments: list[Json] = []

    def attach(format: int | None, samples: int) -> Json:
        if format is None:
            return {"attachment": _UNUSED, "layout": 0}
        attachments.append(
            {
                **_zeros("flags loadOp storeOp stencilLoadOp stencilStoreOp"),
                **dict.fromkeys(("initialLayout", "finalLayout"), _GENERAL_LAYOUT),
                "format": format,
                "samples": samples,
            }
        )
        return {"attachment": len(attachments) - 1, "layout": _GENERAL_LAYOUT}

    samples = _samples(shader)
    colors = [attach(format, samples) for format, _ in _color_targets(shader)]
    subpass: Json = {"flags": 0, "pipelineBindPoint": 0, "colorAttachments": colors}
    if _needs_depth(shader):
        subpass["depthStencilAttachment"] = attach(_D32_SFLOAT_S8_UINT, samples)
    if shader.resources.input_attachments:
        images = [
            shader.resources.input_attachments.get(i)
            for i in range(max(shader.resources.input_attachments) + 1)
        ]
        subpass["inputAttachments"] = [
            attach(_color_format(image.element), samples if _is_multisampled(image) else 1)
            if image
            else attach(None, 1)
            for image in images
        ]
    info: Json = {"flags": 0, "attachments": attachments, "subpasses": [subpass]}
    if "MultiView" in shader.capabilities:
        info["pNext"] = [{"sType": _MULTIVIEW_CREATE_INFO, "viewMasks": [0b11]}]
    return info


def _zeros(names: str) -> Json:
    return dict.fromkeys(names.split(), 0)


def _format(scalar: Type, components: int, width: int) -> int:
    return _UINT_FORMATS[width][components - 1] + (2 if scalar.kind == "Float" else scalar.signed)


def _color_format(scalar: Type) -> int:
    # Like most real targets, this one takes the packed 16-bit export on AMD.
    return _RGBA16_SFLOAT if scalar.kind == "Float" else _format(scalar, 4, 32)


def _color_targets(shader: Shader) -> list[tuple[int | None, int]]:
    """The format and write mask of each colour attachment."""
    if shader.stage != "fs":
        return [(_RGBA16_SFLOAT, 0xF)]
    targets: dict[int, tuple[int | None, int]] = {}
    for slot in (slot for variable in shader.outputs for slot in variable.slots()):
        mask = targets.get(slot.location, (None, 0))[1] | (1 << slot.components) - 1 << slot.component
        targets[slot.location] = _color_format(slot.scalar), mask
    count = max(targets, default=-1) + 1
    if count > MAX_COLOR_ATTACHMENTS:
        raise UnsupportedShaderError(f"colour outputs are limited to {MAX_COLOR_ATTACHMENTS} locations")
    return [targets.get(location, (None, 0)) for location in range(count)]


def _blend(mask: int, dual_source: bool) -> Json:
    return {
        **_zeros("colorBlendOp alphaBlendOp"),
        **dict.fromkeys(("srcColorBlendFactor", "srcAlphaBlendFactor"), _ONE),
        "dstColorBlendFactor": _SRC1_COLOR if dual_source else 0,
        "dstAlphaBlendFactor": _SRC1_ALPHA if dual_source else 0,
        "blendEnable": int(dual_source),
        "colorWriteMask": mask,
    }


def _vertex_input(shader: Shader) -> Json:
    """Every attribute, tightly packed in one buffer."""
    shapes: dict[int, tuple[Type, int]] = {}
    for variable in shader.inputs if shader.stage == "vs" else ():
        for slot in variable.slots():
            end = slot.component // (2 if slot.scalar.width == 64 else 1) + slot.components
            shapes[slot.location] = slot.scalar, max(end, shapes.get(slot.location, (None, 0))[1])
    attributes, offset = [], 0
    for location, (scalar, components) in sorted(shapes.items()):
        alignment = 8 if scalar.width == 64 else 4
        offset += -offset % alignment
        format = _format(scalar, components, scalar.width)
        attributes.append({"location": location, "binding": 0, "offset": offset, "format": format})
        offset += scalar.width // 8 * components
    bindings = [{"binding": 0, "stride": offset + -offset % 8, "inputRate": 0}] if attributes else []
    return {"flags": 0, "attributes": attributes, "bindings": bindings}


def _topology(shader: Shader) -> int:
    if shader.stage in ("tcs", "tes"):
        return _PATCH_LIST
    return next((_GEOMETRY_TOPOLOGIES[m] for m in shader.modes if m in _GEOMETRY_TOPOLOGIES), _TRIANGLE_LIST)


def _is_multisampled(image: Type) -> bool:
    return image.multisampled


def _samples(shader: Shader) -> int:
    """With one sample, drivers fold per-sample and centroid interpolation away."""
    multisampled = (
        "SampleRateShading" in shader.capabilities
        or any(variable.has("Centroid") for variable in shader.inputs)
        or any(map(_is_multisampled, shader.resources.input_attachments.values()))
    )
    return 4 if multisampled else 1


def _needs_depth(shader: Shader) -> bool:
    modes = shader.modes.keys() & {"DepthReplacing", "StencilRefReplacingEXT", "EarlyFragmentTests"}
    # Without any attachment, a shader that only discards would have no effect.
    return bool(modes) or not _color_targets(shader)


def _depth_stencil(stencil: bool) -> Json:
    face = {
        **_zeros("failOp depthFailOp reference"),
        **dict.fromkeys(("compareMask", "writeMask"), 0xFF),
        "passOp": _REPLACE,
        "compareOp": _ALWAYS,
    }
    return {
        **_zeros("flags depthBoundsTestEnable"),
        **dict.fromkeys(("depthTestEnable", "depthWriteEnable"), 1),
        "depthCompareOp": _LESS_OR_EQUAL,
        "minDepthBounds": 0.0,
        "maxDepthBounds": 1.0,
        "stencilTestEnable": int(stencil),
        "front": face,
        "back": face,
    }
