"""Which of a device's features and extensions fossilize-replay turns on. They change the code."""

from collections.abc import Callable, Mapping, Set

from fossil.backends.vulkan.registry import STRUCT_BY_TYPE, STRUCTS
from fossil_datasets import Json

Features = dict[str, set[str]]
"""For each feature struct, the members that are true."""

CORE = "VkPhysicalDeviceFeatures"
_ROBUSTNESS_2 = "VkPhysicalDeviceRobustness2FeaturesKHR"
_SHADING_RATE = "VkPhysicalDeviceFragmentShadingRateFeaturesKHR"
_MESH = "VkPhysicalDeviceMeshShaderFeaturesEXT"
_MAINTENANCE_8 = "VkPhysicalDeviceMaintenance8FeaturesKHR"
# Every other feature that the device has is on. These are on only as far as the application had them.
_AS_CAPTURED = (
    _ROBUSTNESS_2,
    _SHADING_RATE,
    _MESH,
    _MAINTENANCE_8,
    "VkPhysicalDeviceImageRobustnessFeatures",
    "VkPhysicalDevicePipelineRobustnessFeatures",
    "VkPhysicalDeviceFragmentShadingRateEnumsFeaturesNV",
    "VkPhysicalDeviceMeshShaderFeaturesNV",
    "VkPhysicalDeviceDescriptorBufferFeaturesEXT",
    "VkPhysicalDeviceShaderObjectFeaturesEXT",
    "VkPhysicalDevicePrimitivesGeneratedQueryFeaturesEXT",
    "VkPhysicalDeviceImage2DViewOf3DFeaturesEXT",
)
# They repeat the single structs, and Vulkan forbids enabling both.
_SUMMARIES = tuple(f"VkPhysicalDeviceVulkan1{minor}Features" for minor in range(1, 5))
_NEVER_ON = {"cooperativeMatrixRobustBufferAccess"}
_EXCLUDED_BY_SHADING_RATE = {"shadingRateImage", "shadingRateCoarseSampleOrder", "fragmentDensityMap"}
# Superseded, or for debugging.
_LEFT_OUT = {
    "VK_AMD_negative_viewport_height",
    "VK_EXT_buffer_device_address",
    "VK_NV_ray_tracing",
    "VK_AMD_shader_info",
    "VK_EXT_device_fault",
    "VK_KHR_device_fault",
    "VK_KHR_shader_abort",
}
# The engine's version from which it uses maintenance8: 2.14.1 and 3.0.0.
_MAINTENANCE_8_SINCE = {"vkd3d": 2 << 22 | 14 << 12 | 1, "DXVK": 3 << 22}


def enabled(
    offered: Features, extensions: Set[str], application: Json, captured: Json, warn: Callable[[str], None]
) -> tuple[Features, Set[str]]:
    """The features and extensions to ask of a device, for Fossilize's record of an application."""
    # Fossilize uses the two records only together.
    if "apiVersion" not in application or "robustBufferAccess" not in captured:
        application, captured = {}, {}
    wanted = _implied(application, captured, offered) | _recorded(captured, warn)
    off = _NEVER_ON | (_EXCLUDED_BY_SHADING_RATE if offered.get(_SHADING_RATE) else set())
    if not captured.get("robustBufferAccess"):
        off.add("robustBufferAccess")
    if "primitiveFragmentShadingRate" not in wanted.get(_SHADING_RATE, set()) & offered.get(
        _SHADING_RATE, set()
    ):
        off.add("primitiveFragmentShadingRateMeshShader")

    features: Features = {}
    unused = set(_LEFT_OUT)
    for name, members in offered.items():
        providers = STRUCTS[name].get("needs", ["VK_VERSION_1_0"])
        if name in wanted or name in _AS_CAPTURED:
            members = members & wanted.get(name, set())
        if name in _AS_CAPTURED and not members - off:
            unused.update(providers)
        elif name not in _SUMMARIES and not _LEFT_OUT.issuperset(providers):
            features[name] = members - off
    return features, extensions - unused


def asks_for_robust_buffers_2(application: Json, captured: Json) -> bool:
    if "apiVersion" not in application or "robustBufferAccess" not in captured:
        return False
    wanted = _implied(application, captured, {}) | _recorded(captured, warn=lambda text: None)
    return "robustBufferAccess2" in wanted.get(_ROBUSTNESS_2, ())


def _recorded(captured: Json, warn: Callable[[str], None]) -> Features:
    recorded = {}
    for info in captured.get("pNext", ()):
        if name := STRUCT_BY_TYPE.get(info["sType"]):
            recorded[name] = {member for member, value in info.items() if value}
        else:
            warn(f"an application enables features that the replayer does not know (sType {info['sType']})")
    return recorded


def _implied(application: Json, captured: Json, offered: Mapping[str, set[str]]) -> Features:
    """What the Direct3D translators turn on, for captures older than Fossilize's record of it."""
    engine = application.get("engineName")
    if engine not in _MAINTENANCE_8_SINCE:
        return {}
    implied = {_ROBUSTNESS_2: {"nullDescriptor"}}
    if captured["robustBufferAccess"]:
        implied[_ROBUSTNESS_2] |= {"robustBufferAccess2", "robustImageAccess2"}
    if engine == "vkd3d":
        implied[_SHADING_RATE] = offered.get(_SHADING_RATE, set())
    if application.get("engineVersion", 0) >= _MAINTENANCE_8_SINCE[engine]:
        implied[_MAINTENANCE_8] = {"maintenance8"}
    return implied
