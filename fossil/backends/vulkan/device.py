"""A device set up as fossilize-replay would for one application, since enabled features change the code."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import addressof, byref, c_void_p
from typing import Any, NamedTuple

from fossil.backends.vulkan import features, registry
from fossil.backends.vulkan.features import CORE, Features
from fossil.backends.vulkan.loader import Commands, only_driver
from fossil.backends.vulkan.objects import Objects
from fossil.backends.vulkan.registry import STRUCTS, chain, members, new
from fossil.backends.vulkan.support import Support
from fossil_datasets import Json

STATISTICS_EXTENSION = "VK_KHR_pipeline_executable_properties"

_VULKAN_1_1, _VULKAN_1_3 = (1 << 22 | minor << 12 for minor in (1, 3))
_PROPERTIES = (
    "VkPhysicalDeviceVulkan11Properties",
    "VkPhysicalDeviceVulkan12Properties",
    "VkPhysicalDeviceSubgroupSizeControlProperties",
    "VkPhysicalDeviceMeshShaderPropertiesEXT",
    "VkPhysicalDeviceRayTracingPipelinePropertiesKHR",
)


class Gpu(NamedTuple):
    """A physical device."""

    handle: c_void_p
    name: str
    driver: str
    """Such as `radv Mesa 22.3.6`."""
    driver_version: int
    api_version: int
    extensions: frozenset[str]
    properties: dict[str, int]
    """The elements of an array are `name[0]` and so on."""


class Instance:
    def __init__(self, library: str | None, application: Json) -> None:
        """`application` is Fossilize's applicationInfo. Drivers apply workarounds by its names."""
        self.application = application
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
            core.driverVersion,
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
        offered = self._offered_features(provided)
        enabled, extensions = features.enabled(offered, gpu.extensions, instance.application, captured, warn)
        self.handle = self._create(enabled, sorted(extensions))
        support = Support(provided.union(*offered.values()), gpu.properties, self._format_features)
        self.objects = Objects(self.commands, self.handle, support)

    def close(self) -> None:
        self.objects.clear()
        self.commands["vkDestroyDevice"](self.handle, None)
        self._instance.close()

    def _offered_features(self, provided: set[str]) -> Features:
        known = [name for name in registry.FEATURE_STRUCTS if provided.intersection(STRUCTS[name]["needs"])]
        structs = [new(name) for name in known]
        head = chain(new("VkPhysicalDeviceFeatures2"), structs)
        self.commands["vkGetPhysicalDeviceFeatures2"](self._gpu.handle, byref(head))
        return {
            name: {member.name for member in members(name) if getattr(struct, member.name)}
            for name, struct in zip((CORE, *known), (head.features, *structs), strict=True)
        }

    def _create(self, enabled: Features, extensions: Sequence[str]) -> c_void_p:
        structs = {name: new(name, **dict.fromkeys(true, 1)) for name, true in enabled.items()}
        head = new("VkPhysicalDeviceFeatures2", features=structs.pop(CORE))
        chain(head, list(structs.values()))
        priority = ctypes.c_float(1.0)
        queue = new("VkDeviceQueueCreateInfo", queueCount=1, pQueuePriorities=addressof(priority))
        names = (ctypes.c_char_p * len(extensions))(*[name.encode() for name in extensions])
        info = new(
            "VkDeviceCreateInfo",
            pNext=addressof(head),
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


def _integers(struct: Any) -> dict[str, int]:
    found = {}
    for member in members(type(struct).__name__):
        value = getattr(struct, member.name)
        if isinstance(value, int):
            found[member.name] = value
        elif member.length and member.type == "uint32_t":
            found |= {f"{member.name}[{index}]": each for index, each in enumerate(value)}
    return found


def _text(characters: bytes) -> str:
    return characters.decode(errors="replace")
