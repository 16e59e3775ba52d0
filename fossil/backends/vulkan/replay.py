"""Creating one pipeline with all that it depends on, and reading what the driver says of it."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_uint64
from typing import Any

from fossil.backends.base import Listing, Row
from fossil.backends.vulkan.device import Device
from fossil.backends.vulkan.marshal import Marshaller
from fossil.backends.vulkan.registry import STRUCTS, new
from fossil.backends.vulkan.support import Unsupported
from fossil_datasets import NULL_HANDLE, Json, Pipeline, Record
from fossil_reports.stages import stage_name
from fossil_reports.statistics import SUBGROUP_SIZE, from_driver

_CAPTURE_STATISTICS, _CAPTURE_LISTINGS, _FAIL_UNLESS_CACHED = 0x40, 0x80, 0x100
_FLAGS_2 = STRUCTS["VkPipelineCreateFlags2CreateInfo"]["sType"]
_CONVERSION = STRUCTS["VkSamplerYcbcrConversionCreateInfo"]["sType"]
_STATISTIC_FORMATS = ("b32", "i64", "u64", "f64")
# By the section of Fossilize's JSON: the handle's type, the create-info, the command.
_OBJECTS = {
    "conversions": ("SamplerYcbcrConversion", "VkSamplerYcbcrConversionCreateInfo", "SamplerYcbcrConversion"),
    "samplers": ("Sampler", "VkSamplerCreateInfo", "Sampler"),
    "setLayouts": ("DescriptorSetLayout", "VkDescriptorSetLayoutCreateInfo", "DescriptorSetLayout"),
    "pipelineLayouts": ("PipelineLayout", "VkPipelineLayoutCreateInfo", "PipelineLayout"),
    "shaderModules": ("ShaderModule", "VkShaderModuleCreateInfo", "ShaderModule"),
    "renderPasses": ("RenderPass", "VkRenderPassCreateInfo", "RenderPass"),
    "renderPasses2": ("RenderPass", "VkRenderPassCreateInfo2", "RenderPass2KHR"),
    "graphicsPipelines": ("Pipeline", "VkGraphicsPipelineCreateInfo", "GraphicsPipelines"),
    "computePipelines": ("Pipeline", "VkComputePipelineCreateInfo", "ComputePipelines"),
}


class Malformed(Exception):
    """The captured JSON does not fit Vulkan's structs."""


@contextmanager
def reading_capture(what: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise Malformed(f"{what} is malformed: {cause}") from None


def replay(device: Device, pipeline: Pipeline, with_listings: bool) -> tuple[list[Row], list[Listing]]:
    if pipeline.record.section not in _OBJECTS:
        raise Unsupported("the replayer does not create ray-tracing pipelines")
    stages = pipeline.stages()
    hidden = sum({stage.bit for stage in stages if not stage.reported})
    with ExitStack() as cleanup:
        objects = _Objects(device, cleanup, _CAPTURE_STATISTICS | _CAPTURE_LISTINGS * with_listings)
        for record in (*pipeline.dependencies.values(), pipeline.record):
            with reading_capture(f"{record.section} {record.hash}"):
                handle = objects.create(record)
        rows, listings = [], []
        executables = device.commands.enumerate(
            "vkGetPipelineExecutablePropertiesKHR",
            "VkPipelineExecutablePropertiesKHR",
            device.handle,
            byref(new("VkPipelineInfoKHR", pipeline=handle)),
        )
        for index, executable in enumerate(executables):
            if executable.stages and not executable.stages & ~hidden:
                continue
            stage = stage_name(executable.name.decode(errors="replace"))
            which = new("VkPipelineExecutableInfoKHR", pipeline=handle, executableIndex=index)
            values = {SUBGROUP_SIZE: executable.subgroupSize, **_statistics(device, which)}
            rows.append(Row(stage, *from_driver(values)))
            if with_listings:
                listings += [Listing(stage, name, text) for name, text in _listings(device, which)]
    return rows, listings


class _Objects:
    def __init__(self, device: Device, cleanup: ExitStack, capture_flags: int) -> None:
        self._device = device
        self._cleanup = cleanup
        self._capture_flags = capture_flags
        self._handles: dict[tuple[str, str], int] = {}
        self._subpass_counts: dict[str, int] = {}
        self._marshaller = Marshaller(device.support, lambda kind, hash: self._handles[kind, hash])

    def create(self, record: Record) -> int:
        kind, struct, _ = _OBJECTS[record.section]
        if kind == "ShaderModule":
            self._device.support.check_module(record.spirv)
            code = self._marshaller.address(ctypes.create_string_buffer(record.spirv))
            info = new(struct, codeSize=len(record.spirv), pCode=code)
        elif kind == "Pipeline":
            info = self._marshaller.struct(struct, self._pipeline_info(record.info))
        elif kind == "Sampler":
            info = self._marshaller.struct(struct, self._sampler_info(record))
        else:
            info = self._marshaller.struct(struct, record.info)
        if kind == "RenderPass":
            self._subpass_counts[record.hash] = info.subpassCount
        return self._call(record.section, record.hash, info)

    def _call(self, section: str, hash: str, info: Any) -> int:
        kind, _, command = _OBJECTS[section]
        commands, device = self._device.commands, self._device.handle
        handle = c_uint64()
        no_cache_and_one_info = (c_uint64(0), 1) if kind == "Pipeline" else ()
        commands.call(f"vkCreate{command}", device, *no_cache_and_one_info, byref(info), None, byref(handle))
        self._cleanup.callback(commands[f"vkDestroy{kind}"], device, handle, None)
        self._handles[f"Vk{kind}", hash] = handle.value
        return handle.value

    def _pipeline_info(self, info: Json) -> Json:
        def capturing(holder: Json) -> Json:
            return {**holder, "flags": holder["flags"] & ~_FAIL_UNLESS_CACHED | self._capture_flags}

        render_pass = info.get("renderPass", NULL_HANDLE)
        if render_pass != NULL_HANDLE and not 0 <= info["subpass"] < self._subpass_counts[render_pass]:
            raise ValueError(f"its render pass has no subpass {info['subpass']}")
        chained = [capturing(each) if each["sType"] == _FLAGS_2 else each for each in info.get("pNext", ())]
        return {**capturing(info), "pNext": chained}

    def _sampler_info(self, record: Record) -> Json:
        """Fossilize chains a YCbCr conversion's create-info where Vulkan wants the created object."""
        chained = []
        for each in record.info.get("pNext", ()):
            if each["sType"] == _CONVERSION:
                self._call(
                    "conversions", record.hash, self._marshaller.struct(_OBJECTS["conversions"][1], each)
                )
                each = {"sType": STRUCTS["VkSamplerYcbcrConversionInfo"]["sType"], "conversion": record.hash}
            chained.append(each)
        return {**record.info, "pNext": chained}


def _statistics(device: Device, which: Any) -> dict[str, int | float]:
    found = device.commands.enumerate(
        "vkGetPipelineExecutableStatisticsKHR",
        "VkPipelineExecutableStatisticKHR",
        device.handle,
        byref(which),
    )
    return {
        each.name.decode(errors="replace"): getattr(each.value, _STATISTIC_FORMATS[each.format])
        for each in found
    }


def _listings(device: Device, which: Any) -> list[tuple[str, str]]:
    command = "vkGetPipelineExecutableInternalRepresentationsKHR"
    struct = "VkPipelineExecutableInternalRepresentationKHR"
    found = device.commands.enumerate(command, struct, device.handle, byref(which))
    buffers = [ctypes.create_string_buffer(each.dataSize + 1) for each in found]
    for each, buffer in zip(found, buffers, strict=True):
        each.pData = ctypes.addressof(buffer)
    device.commands.call(command, device.handle, byref(which), byref(ctypes.c_uint32(len(found))), found)
    return [
        (each.name.decode(errors="replace"), buffer.value.decode(errors="replace"))
        for each, buffer in zip(found, buffers, strict=True)
        if each.isText
    ]
