"""What a device can do. A driver refuses nothing: it compiles garbage or crashes, so we check first."""

import math
from collections.abc import Callable, Iterable, Mapping

from fossil.backends.vulkan import registry
from fossil.backends.vulkan.registry import STRUCTS, VALUES, value_name
from fossil_datasets import Json, Stage, requirements
from fossil_datasets.requirements import workgroup
from fossil_spirv import vulkan
from fossil_spirv.enums import CAPABILITIES

# Bits of VkFormatFeatureFlags.
_VERTEX_BUFFER, _COLOR_ATTACHMENT, _DEPTH_STENCIL_ATTACHMENT, _ANY_USE = 0x40, 0x80, 0x200, -1
_FIRST_EXTENSION_VALUE = 1_000_000_000
# Other enums may hold rubbish in members that the pipeline does not use.
_ALWAYS_MEANINGFUL = ("VkDynamicState", "VkDescriptorType", "VkShaderStageFlagBits")
# Nearly every render pass names it, it changes no code, and a driver built without platforms lacks it.
_PRESENT_LAYOUT = ("VkImageLayout", vulkan.number("VK_IMAGE_LAYOUT_PRESENT_SRC_KHR"))
_SPIRV_VERSIONS = {
    (1, 0): ["VK_VERSION_1_0"],
    (1, 1): ["VK_VERSION_1_1"],
    (1, 2): ["VK_VERSION_1_1"],
    (1, 3): ["VK_VERSION_1_1"],
    (1, 4): ["VK_VERSION_1_2", "VK_KHR_spirv_1_4"],
    (1, 5): ["VK_VERSION_1_2"],
    (1, 6): ["VK_VERSION_1_3"],
}
# The extension alone does not promise these.
_FEATURE_OF = {
    "VK_SHADER_STAGE_TESSELLATION_CONTROL_BIT": "tessellationShader",
    "VK_SHADER_STAGE_GEOMETRY_BIT": "geometryShader",
    "VK_SHADER_STAGE_TASK_BIT_EXT": "taskShader",
    "VK_SHADER_STAGE_MESH_BIT_EXT": "meshShader",
    "VK_DESCRIPTOR_TYPE_MUTABLE_EXT": "mutableDescriptorType",
    "VK_DYNAMIC_STATE_VERTEX_INPUT_EXT": "vertexInputDynamicState",
    "VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT": "descriptorBuffer",
    "VK_PIPELINE_CREATE_2_DESCRIPTOR_BUFFER_BIT_EXT": "descriptorBuffer",
    "VkGraphicsPipelineLibraryCreateInfoEXT": "graphicsPipelineLibrary",
    "VkRayTracingPipelineCreateInfoKHR": "rayTracingPipeline",
    "VkSamplerYcbcrConversionCreateInfo": "samplerYcbcrConversion",
    "VkShaderDescriptorSetAndBindingMappingInfoEXT": "descriptorHeap",
    "VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT": "descriptorHeap",
    "VkPipelineRobustnessCreateInfo": "pipelineRobustness",
    "VkPipelineRenderingCreateInfo": "dynamicRendering",
    "VkPipelineShaderStageRequiredSubgroupSizeCreateInfo": "subgroupSizeControl",
}
# As the names of the limits spell them.
WORKGROUP_STAGES = {0x20: "Compute", 0x40: "Task", 0x80: "Mesh"}
_DYNAMIC_BUFFERS = {8: "maxDescriptorSetUniformBuffersDynamic", 9: "maxDescriptorSetStorageBuffersDynamic"}
# `extendedDynamicState3PolygonMode` stands for VK_DYNAMIC_STATE_POLYGON_MODE_EXT.
_DYNAMIC_STATE_FEATURES = {
    member.name[len("extendedDynamicState3") :].upper(): member.name
    for level in "23"
    for member in registry.members(f"VkPhysicalDeviceExtendedDynamicState{level}FeaturesEXT")
}


class Unsupported(Exception):
    """The device or the replayer lacks something that the pipeline uses. The message names it."""


class Support:
    def __init__(
        self,
        provided: set[str],
        properties: Mapping[str, int],
        format_features: Callable[[int], tuple[int, int]],
    ) -> None:
        """`provided` names versions, extensions and features; a format has features in images and buffers."""
        self._provided = provided
        self._properties = properties
        self._format_features = format_features
        self._accepted: set[tuple[str, int]] = set()

    def provides(self, alternatives: Iterable[str]) -> bool:
        for alternative in alternatives:
            name, _, bits = alternative.partition("&")
            if self._properties.get(name, 0) & int(bits) if bits else name in self._provided:
                return True
        return False

    def check_module(self, spirv: bytes) -> None:
        needed = requirements(spirv)
        version = "SPIR-V {}.{}".format(*needed.version)
        self._require(version, _SPIRV_VERSIONS.get(needed.version, ()))
        for number in needed.capabilities:
            outside_vulkan = [CAPABILITIES.get(number, str(number))]
            name, *enablers = registry.CAPABILITIES.get(str(number), outside_vulkan)
            self._require(f"the SPIR-V capability {name}", enablers)
        for extension in needed.extensions:
            self._require(extension, registry.SPIRV_EXTENSIONS.get(extension, ()))
        for name in needed.instruction_sets:
            # Vulkan's other sets are named after their extensions, which a module may omit to declare.
            if name != "GLSL.std.450" and not name.startswith("NonSemantic."):
                self._require(f"the instruction set {name}", registry.SPIRV_EXTENSIONS.get(name, ()))

    def check_workgroup(self, stage: Stage) -> None:
        kind, needed = WORKGROUP_STAGES[stage.bit], workgroup(stage)
        for axis, size in enumerate(needed.size):
            self._at_most(f"max{kind}WorkGroupSize[{axis}]", size)
        self._at_most(f"max{kind}WorkGroupInvocations", math.prod(needed.size))
        if stage.name == "mesh":
            self._at_most("maxMeshOutputVertices", needed.vertices)
            self._at_most("maxMeshOutputPrimitives", needed.primitives)

    def check_value(self, kind: str, value: int) -> None:
        if (kind, value) in self._accepted or (kind, value) == _PRESENT_LAYOUT:
            return
        is_mask = kind.endswith(("Flags", "Flags2"))
        for part in [1 << bit for bit in range(64) if value >> bit & 1] if is_mask else [value]:
            if known := VALUES[kind].get(str(part)):
                self._require(known[0], known[1:] or ["VK_VERSION_1_0"])
            elif is_mask or part >= _FIRST_EXTENSION_VALUE or kind in _ALWAYS_MEANINGFUL:
                raise Unsupported(f"the replayer does not know the {kind} value {part}")
        self._accepted.add((kind, value))

    def check_struct(self, name: str, info: Json) -> None:
        if "needs" in STRUCTS[name]:
            self._require(name, STRUCTS[name]["needs"])
        if check := _STRUCT_CHECKS.get(name):
            check(self, info)

    def _require(self, what: str, alternatives: Iterable[str]) -> None:
        if not self.provides(alternatives):
            raise Unsupported(f"the device lacks {what}")
        feature = _FEATURE_OF.get(what)
        if what.startswith("VK_DYNAMIC_STATE_") and not feature:
            state = what.removeprefix("VK_DYNAMIC_STATE_").split("_")
            feature = _DYNAMIC_STATE_FEATURES.get("".join(state[:-1]))
        if feature and feature not in self._provided:
            raise Unsupported(f"the device lacks {feature}, for {what}")

    def _format(self, number: int, wanted: int, use: str) -> None:
        if number:
            self.check_value("VkFormat", number)
            known = str(number) in VALUES["VkFormat"]
            if not known or not self._format_features(number)[wanted == _VERTEX_BUFFER] & wanted:
                raise Unsupported(f"the device lacks {value_name('VkFormat', number)} as {use}")

    def _at_most(self, limit: str, value: int) -> None:
        # A driver leaves a limit at 0 if it does not know the struct that holds it.
        if 0 < self._properties[limit] < value:
            raise Unsupported(
                f"the device's {limit} is {self._properties[limit]}; the pipeline needs {value}"
            )

    def _attachment(self, info: Json) -> None:
        self._format(info.get("format", 0), _ANY_USE, "an attachment")

    def _rendering(self, info: Json) -> None:
        self._views(info)
        self._at_most("maxColorAttachments", len(info.get("colorAttachmentFormats", ())))
        for number in info.get("colorAttachmentFormats", ()):
            self._format(number, _COLOR_ATTACHMENT, "a colour attachment")
        self._format(info.get("depthAttachmentFormat", 0), _DEPTH_STENCIL_ATTACHMENT, "a depth attachment")
        self._format(
            info.get("stencilAttachmentFormat", 0), _DEPTH_STENCIL_ATTACHMENT, "a stencil attachment"
        )

    def _subpass(self, info: Json) -> None:
        self._at_most("maxColorAttachments", len(info.get("colorAttachments", ())))
        self._views(info)

    def _views(self, info: Json) -> None:
        for mask in info.get("viewMasks", [info.get("viewMask", 0)]):
            self._at_most("maxMultiviewViewCount", mask.bit_length())

    def _set_layout(self, info: Json) -> None:
        for kind, limit in _DYNAMIC_BUFFERS.items():
            bindings = [each for each in info.get("bindings", ()) if each["descriptorType"] == kind]
            self._at_most(limit, sum(each["descriptorCount"] for each in bindings))

    def _ray_tracing(self, info: Json) -> None:
        self._at_most("maxRayRecursionDepth", info["maxPipelineRayRecursionDepth"])
        interface = info.get("libraryInterface", {})
        self._at_most("maxRayHitAttributeSize", interface.get("maxPipelineRayHitAttributeSize", 0))

    def _vertex_attribute(self, info: Json) -> None:
        self._at_most("maxVertexInputAttributes", info.get("location", 0) + 1)
        self._at_most("maxVertexInputBindings", info.get("binding", 0) + 1)
        self._format(info.get("format", 0), _VERTEX_BUFFER, "a vertex attribute")

    def _layout(self, info: Json) -> None:
        self._at_most("maxBoundDescriptorSets", len(info.get("setLayouts", ())))
        for span in info.get("pushConstantRanges", ()):
            self._at_most("maxPushConstantsSize", span["offset"] + span["size"])

    def _stage(self, info: Json) -> None:
        for size in (
            each["requiredSubgroupSize"] for each in info.get("pNext", ()) if "requiredSubgroupSize" in each
        ):
            in_range = self._properties["minSubgroupSize"] <= size <= self._properties["maxSubgroupSize"]
            if not in_range or not self._properties["requiredSubgroupSizeStages"] & info["stage"]:
                stage = value_name("VkShaderStageFlagBits", info["stage"])
                raise Unsupported(f"the device cannot require a subgroup size of {size} for {stage}")


_STRUCT_CHECKS = {
    "VkAttachmentDescription": Support._attachment,
    "VkAttachmentDescription2": Support._attachment,
    "VkPipelineRenderingCreateInfo": Support._rendering,
    "VkSubpassDescription": Support._subpass,
    "VkSubpassDescription2": Support._subpass,
    "VkVertexInputAttributeDescription": Support._vertex_attribute,
    "VkRenderPassMultiviewCreateInfo": Support._views,
    "VkDescriptorSetLayoutCreateInfo": Support._set_layout,
    "VkRayTracingPipelineCreateInfoKHR": Support._ray_tracing,
    "VkPipelineLayoutCreateInfo": Support._layout,
    "VkPipelineShaderStageCreateInfo": Support._stage,
}
