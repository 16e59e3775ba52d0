"""A device set up as fossilize-replay would for one application, since enabled features change the code."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import addressof, byref, c_void_p
from typing import Any, NamedTuple

from fossil.backends.vulkan import registry
from fossil.backends.vulkan.loader import Commands, only_driver
from fossil.backends.vulkan.registry import STRUCTS, chain, members, new
from fossil.backends.vulkan.support import Support
from fossil_datasets import Json

STATISTICS_EXTENSION = "VK_KHR_pipeline_executable_properties"

_VULKAN_1_1, _VULKAN_1_3 = (1 << 22 | minor << 12 for minor in (1, 3))
# Every other feature that the device has is on. These are on only as far as the application had them.
_AS_CAPTURED = (
    "VkPhysicalDeviceRobustness2FeaturesKHR",
    "VkPhysicalDeviceImageRobustnessFeatures",
    "VkPhysicalDevicePipelineRobustnessFeatures",
    "VkPhysicalDeviceFragmentShadingRateFeaturesKHR",
    "VkPhysicalDeviceFragmentShadingRateEnumsFeaturesNV",
    "VkPhysicalDeviceMeshShaderFeaturesEXT",
    "VkPhysicalDeviceMeshShaderFeaturesNV",
    "VkPhysicalDeviceDescriptorBufferFeaturesEXT",
    "VkPhysicalDeviceShaderObjectFeaturesEXT",
    "VkPhysicalDevicePrimitivesGeneratedQueryFeaturesEXT",
    "VkPhysicalDeviceImage2DViewOf3DFeaturesEXT",
    "VkPhysicalDeviceMaintenance8FeaturesKHR",
)
# They repeat the single structs, and Vulkan forbids enabling both.
_SUMMARIES = tuple(f"VkPhysicalDeviceVulkan1{minor}Features" for minor in range(1, 5))
_SUPERSEDED_EXTENSIONS = {"VK_AMD_negative_viewport_height", "VK_EXT_buffer_device_address"}
_PROPERTIES = (
    "VkPhysicalDeviceVulkan11Properties",
    "VkPhysicalDeviceVulkan12Properties",
    "VkPhysicalDeviceSubgroupSizeControlProperties",
)


class Gpu(NamedTuple):
    """A physical device."""

    handle: c_void_p
    name: str
    driver: str
    """Such as `radv Mesa 22.3.6`."""
    api_version: int
    extensions: frozenset[str]
    properties: dict[str, int]


class Instance:
    def __init__(self, library: str | None, application: Json) -> None:
        """`application` is Fossilize's applicationInfo. Drivers apply workarounds by its names."""
        names = {
            member: ctypes.create_string_buffer(application[key].encode())
            for key, member in (("applicationName", "pApplicationName"), ("engineName", "pEngineName"))
            if key in application
        }
        info = new(
            "VkApplicationInfo",
            applicationVersion=application.get("applicationVersion", 0),
            engineVersion=application.get("engineVersion", 0),
            # Asking for features needs 1.1.
            apiVersion=max(application.get("apiVersion", _VULKAN_1_3), _VULKAN_1_1),
            **{member: addressof(text) for member, text in names.items()},
        )
        self._handle = c_void_p()
        with only_driver(library):
            create_info = new("VkInstanceCreateInfo", pApplicationInfo=addressof(info))
            Commands(None).call("vkCreateInstance", byref(create_info), None, byref(self._handle))
        self.commands = Commands(self._handle)

    def gpus(self) -> list[Gpu]:
        handles = self.commands.enumerate("vkEnumeratePhysicalDevices", None, self._handle)
        return [self._describe(c_void_p(handle)) for handle in handles]

    def close(self) -> None:
        self.commands["vkDestroyInstance"](self._handle, None)

    def _describe(self, handle: c_void_p) -> Gpu:
        extensions = self.commands.enumerate(
            "vkEnumerateDeviceExtensionProperties", "VkExtensionProperties", handle, None
        )
        more = [new(name) for name in _PROPERTIES]
        head = chain(new("VkPhysicalDeviceProperties2"), more)
        self.commands["vkGetPhysicalDeviceProperties2"](handle, byref(head))
        core, driver = head.properties, more[1]
        return Gpu(
            handle,
            _text(core.deviceName),
            f"{_text(driver.driverName)} {_text(driver.driverInfo)}".strip() or f"{core.driverVersion:#x}",
            core.apiVersion,
            frozenset(_text(each.extensionName) for each in extensions),
            {name: value for struct in (core.limits, *more) for name, value in _integers(struct).items()},
        )


class Device:
    def __init__(self, instance: Instance, gpu: Gpu, captured: Json, warn: Callable[[str], None]) -> None:
        """`captured` is Fossilize's physicalDeviceFeatures. The device takes over the instance."""
        self.commands = instance.commands
        self._instance = instance
        self._gpu = gpu
        minor = gpu.api_version >> 12 & 0x3FF
        provided = {*gpu.extensions, *(f"VK_VERSION_1_{each}" for each in range(minor + 1))}
        features = {
            name: new(name)
            for name in registry.FEATURE_STRUCTS
            if provided.intersection(STRUCTS[name]["needs"])
        }
        head = chain(new("VkPhysicalDeviceFeatures2"), list(features.values()))
        self.commands["vkGetPhysicalDeviceFeatures2"](gpu.handle, byref(head))
        for struct in (head.features, *features.values()):
            provided.update(name for name, value in _integers(struct).items() if value)
        self.support = Support(provided, gpu.properties, self._format_features)

        head.features.robustBufferAccess &= bool(captured.get("robustBufferAccess"))
        _limit_to_captured(features, captured.get("pNext", ()), warn)
        extensions = gpu.extensions - _SUPERSEDED_EXTENSIONS
        usable = provided - _SUPERSEDED_EXTENSIONS
        enabled = [
            struct
            for name, struct in features.items()
            if name not in _SUMMARIES and usable.intersection(STRUCTS[name]["needs"])
        ]
        enabled[-1].pNext = None
        self.handle = self._create(chain(head, enabled), sorted(extensions))

    def close(self) -> None:
        self.commands["vkDestroyDevice"](self.handle, None)
        self._instance.close()

    def _create(self, features: Any, extensions: Sequence[str]) -> c_void_p:
        priority = ctypes.c_float(1.0)
        queue = new("VkDeviceQueueCreateInfo", queueCount=1, pQueuePriorities=addressof(priority))
        names = (ctypes.c_char_p * len(extensions))(*[name.encode() for name in extensions])
        info = new(
            "VkDeviceCreateInfo",
            pNext=addressof(features),
            queueCreateInfoCount=1,
            pQueueCreateInfos=addressof(queue),
            enabledExtensionCount=len(names),
            ppEnabledExtensionNames=addressof(names),
        )
        handle = c_void_p()
        self.commands.call("vkCreateDevice", self._gpu.handle, byref(info), None, byref(handle))
        return handle

    def _format_features(self, number: int) -> tuple[int, int]:
        found = new("VkFormatProperties")
        self.commands["vkGetPhysicalDeviceFormatProperties"](self._gpu.handle, number, byref(found))
        return found.optimalTilingFeatures | found.linearTilingFeatures, found.bufferFeatures


def _limit_to_captured(
    features: dict[str, Any], captured: Sequence[Json], warn: Callable[[str], None]
) -> None:
    wanted: dict[str, Json] = {name: {} for name in _AS_CAPTURED}
    for info in captured:
        if name := registry.STRUCT_BY_TYPE.get(info["sType"]):
            wanted[name] = info
        else:
            warn(f"an application enables features that the replayer does not know (sType {info['sType']})")
    for name, info in wanted.items():
        if name in features:
            for member, value in _integers(features[name]).items():
                setattr(features[name], member, value and bool(info.get(member)))


def _integers(struct: Any) -> dict[str, int]:
    values = {member.name: getattr(struct, member.name) for member in members(type(struct).__name__)}
    return {name: value for name, value in values.items() if isinstance(value, int)}


def _text(characters: bytes) -> str:
    return characters.decode(errors="replace")
