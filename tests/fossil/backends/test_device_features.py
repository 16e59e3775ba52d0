"""The features that fossilize-replay turns on for an application."""

import pytest

from fossil.backends.vulkan.features import CORE, enabled

ROBUSTNESS_2 = {"robustBufferAccess2", "robustImageAccess2", "nullDescriptor"}
SHADING_RATE = {"pipelineFragmentShadingRate", "primitiveFragmentShadingRate"}
OFFERED = {
    CORE: {"robustBufferAccess", "geometryShader"},
    "VkPhysicalDeviceRobustness2FeaturesKHR": ROBUSTNESS_2,
    "VkPhysicalDeviceFragmentShadingRateFeaturesKHR": SHADING_RATE,
    "VkPhysicalDeviceMaintenance8FeaturesKHR": {"maintenance8"},
    "VkPhysicalDeviceMeshShaderFeaturesEXT": {"meshShader", "primitiveFragmentShadingRateMeshShader"},
    "VkPhysicalDeviceFragmentDensityMapFeaturesEXT": {"fragmentDensityMap"},
    "VkPhysicalDeviceCooperativeMatrixFeaturesKHR": {"cooperativeMatrixRobustBufferAccess"},
}
EXTENSIONS = {"VK_EXT_robustness2", "VK_EXT_mesh_shader", "VK_EXT_device_fault", "VK_KHR_ray_query"}
NO_ROBUSTNESS_2 = {
    "sType": 1000286000,
    "robustBufferAccess2": 0,
    "robustImageAccess2": 0,
    "nullDescriptor": 0,
}
MESH = {"sType": 1000328000, "taskShader": 1, "meshShader": 1, "primitiveFragmentShadingRateMeshShader": 1}


def engine(name, major=0, minor=0, patch=0):
    return {"apiVersion": 1 << 22, "engineName": name, "engineVersion": major << 22 | minor << 12 | patch}


@pytest.mark.parametrize(
    ("application", "robust", "chain", "expected"),
    [
        (engine("other"), 1, [], {"robustBufferAccess"}),
        (engine("other"), 0, [MESH], {"meshShader"}),
        (engine("DXVK", 2, 7), 1, [], {"robustBufferAccess", *ROBUSTNESS_2}),
        (engine("DXVK", 2, 7), 0, [], {"nullDescriptor"}),
        (engine("DXVK", 3), 1, [NO_ROBUSTNESS_2], {"robustBufferAccess", "maintenance8"}),
        (engine("vkd3d", 2, 14), 0, [], {"nullDescriptor", *SHADING_RATE}),
        (
            engine("vkd3d", 2, 14, 1),
            0,
            [NO_ROBUSTNESS_2, MESH],
            {"maintenance8", "meshShader", "primitiveFragmentShadingRateMeshShader", *SHADING_RATE},
        ),
        ({}, 1, [MESH], set()),
    ],
)
def test_features(application, robust, chain, expected):
    features, _ = enabled(
        OFFERED, EXTENSIONS, application, {"robustBufferAccess": robust, "pNext": chain}, print
    )
    assert set().union(*features.values()) == {"geometryShader", *expected}


def test_an_extension_is_off_if_all_its_features_are():
    _, extensions = enabled(OFFERED, EXTENSIONS, engine("DXVK"), {"robustBufferAccess": 0}, print)
    assert extensions == {"VK_EXT_robustness2", "VK_KHR_ray_query"}
