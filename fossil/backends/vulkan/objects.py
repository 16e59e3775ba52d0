"""Creating a pipeline and the objects that it names."""

import ctypes
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_uint64, c_void_p
from typing import Any

from fossil.backends.vulkan.loader import Commands
from fossil.backends.vulkan.marshal import Marshaller
from fossil.backends.vulkan.registry import STRUCTS, new
from fossil.backends.vulkan.support import WORKGROUP_STAGES, Support, Unsupported
from fossil.system.meter import compiling
from fossil_datasets import NULL_HANDLE, Json, Pipeline, Record, Tag
from fossil_datasets.pipeline import SECTIONS

_CAPTURE_STATISTICS, _CAPTURE_LISTINGS = 0x40, 0x80
# Asking for listings or binaries, or giving up unless the pipeline is cached. They change no code.
_DROPPED_FLAGS = _CAPTURE_LISTINGS | 0x100 | 0x200 | 0x8000_0000
_FLAGS_2 = STRUCTS["VkPipelineCreateFlags2CreateInfo"]["sType"]
_MUTABLE_TYPES = STRUCTS["VkMutableDescriptorTypeCreateInfoEXT"]["sType"]
_GROUP_SHADERS = ("generalShader", "closestHitShader", "anyHitShader", "intersectionShader")
_UNUSED_SHADER = 0xFFFF_FFFF
_KEPT_BYTES = 16 << 20
# About what the structs of a pipeline take.
_PIPELINE_BYTES = 4 << 10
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
    "raytracingPipelines": ("Pipeline", "VkRayTracingPipelineCreateInfoKHR", "RayTracingPipelinesKHR"),
}
_KINDS = {tag: _OBJECTS[sections[0]][0] for tag, sections in SECTIONS.items()}
_WRONG_SHAPE = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


class Malformed(Exception):
    """The captured JSON does not fit Vulkan's structs."""

    @classmethod
    def of(cls, what: str, error: Exception) -> "Malformed":
        return cls(f"{what} is malformed: {'it lacks ' * isinstance(error, KeyError)}{error}")


@contextmanager
def reading_capture(what: str) -> Iterator[None]:
    try:
        yield
    except _WRONG_SHAPE as error:
        raise Malformed.of(what, error) from None


class Objects:
    """Those of one device. All but pipelines are kept for later pipelines, and known by their content."""

    def __init__(self, commands: Commands, device: c_void_p, support: Support) -> None:
        self._commands = commands
        self._device = device
        self._support = support
        self._created: list[tuple[str, int]] = []
        self._pipelines: list[int] = []
        self._handles: dict[tuple[str, str], int] = {}
        """By type and hash, for the pipeline at hand."""
        self._keeps_caches = False
        self.cache_data: list[bytes] = []
        """If asked for, what the driver would cache of each library at hand, and then of the pipeline."""
        self.clear()

    def clear(self) -> None:
        while self._created:
            self._destroy(*self._created.pop())
        self._kept: dict[tuple[object, ...], int] = {}
        self._kept_bytes = 0
        self._marshaller = Marshaller(
            self._support,
            lambda kind, hash: self._handles[kind.removeprefix("Vk"), hash],
            lambda info: self._call("conversions", info),
        )

    @contextmanager
    def pipeline(self, pipeline: Pipeline, with_listings: bool, with_caches: bool = False) -> Iterator[int]:
        """Its libraries are compiled anew, so that its result never depends on what came before it."""
        if self._kept_bytes > _KEPT_BYTES:
            self.clear()
        self._handles.clear()
        self._keeps_caches, self.cache_data = with_caches, []
        flags = _CAPTURE_STATISTICS | _CAPTURE_LISTINGS * with_listings
        try:
            for record in (*pipeline.dependencies.values(), pipeline.record):
                kind = _OBJECTS[record.section][0]
                try:
                    is_pipeline = kind == "Pipeline"
                    handle = self._compile(record, pipeline, flags) if is_pipeline else self._shared(record)
                except _WRONG_SHAPE as error:
                    raise Malformed.of(f"{record.section} {record.hash}", error) from None
                self._handles[kind, record.hash] = handle
            yield handle
        finally:
            while self._pipelines:
                self._destroy("Pipeline", self._pipelines.pop())

    def _shared(self, record: Record) -> int:
        named = [self._handles[_KINDS[tag], hash] for tag, hash in record.dependencies()]
        info = pickle.dumps(record.info)
        key = record.section, info, record.spirv, *named
        if key not in self._kept:
            self._kept_bytes += len(info) + len(record.spirv)
            self._kept[key] = self._call(record.section, self._create_info(record))
        return self._kept[key]

    def _create_info(self, record: Record) -> Any:
        struct = _OBJECTS[record.section][1]
        if record.tag is Tag.MODULE:
            self._support.check_module(record.spirv)
            code = ctypes.cast(ctypes.c_char_p(record.spirv), c_void_p)
            return new(struct, codeSize=len(record.spirv), pCode=code)
        info = self._marshaller.struct(struct, record.info)
        # Only the driver knows which types it can mix.
        if any(each["sType"] == _MUTABLE_TYPES for each in record.info.get("pNext", ())):
            answer = new("VkDescriptorSetLayoutSupport")
            self._commands["vkGetDescriptorSetLayoutSupport"](self._device, byref(info), byref(answer))
            if not answer.supported:
                raise Unsupported("the device lacks this set layout's mix of mutable descriptor types")
        return info

    def _compile(self, record: Record, pipeline: Pipeline, flags: int) -> int:
        def capturing(holder: Json) -> Json:
            return {**holder, "flags": holder["flags"] & ~_DROPPED_FLAGS | flags}

        self._kept_bytes += _PIPELINE_BYTES
        _check_indexes(record, pipeline)
        chain = [
            capturing(each) if each["sType"] == _FLAGS_2 else each for each in record.info.get("pNext", ())
        ]
        info = self._marshaller.struct(
            _OBJECTS[record.section][1], {**capturing(record.info), "pNext": chain}
        )
        for stage in record.stage_infos():
            if stage["stage"] in WORKGROUP_STAGES:
                self._support.check_workgroup(pipeline.stage(stage))
        if not self._keeps_caches:
            return self._call(record.section, info)
        with self._empty_cache() as cache:
            handle = self._call(record.section, info, cache)
            self.cache_data.append(self._data_of(cache))
        return handle

    @contextmanager
    def _empty_cache(self) -> Iterator[int]:
        cache, info = c_uint64(), new("VkPipelineCacheCreateInfo")
        self._commands.call("vkCreatePipelineCache", self._device, byref(info), None, byref(cache))
        try:
            yield cache.value
        finally:
            self._destroy("PipelineCache", cache.value)

    def _data_of(self, cache: int) -> bytes:
        size = ctypes.c_size_t()
        self._commands.call("vkGetPipelineCacheData", self._device, c_uint64(cache), byref(size), None)
        data = ctypes.create_string_buffer(size.value)
        self._commands.call("vkGetPipelineCacheData", self._device, c_uint64(cache), byref(size), data)
        return data.raw[: size.value]

    def _call(self, section: str, info: Any, cache: int = 0) -> int:
        kind, _, command = _OBJECTS[section]
        handle = c_uint64()
        not_deferred = (c_uint64(0),) if section == "raytracingPipelines" else ()
        cache_and_one_info = (c_uint64(cache), 1) if kind == "Pipeline" else ()
        arguments = *not_deferred, *cache_and_one_info, byref(info), None, byref(handle)
        with compiling():
            self._commands.call(f"vkCreate{command}", self._device, *arguments)
        if kind == "Pipeline":
            self._pipelines.append(handle.value)
        else:
            self._created.append((kind, handle.value))
        return handle.value

    def _destroy(self, kind: str, handle: int) -> None:
        self._commands[f"vkDestroy{kind}"](self._device, c_uint64(handle), None)


def _check_indexes(record: Record, pipeline: Pipeline) -> None:
    """The driver would read past the end of a list."""
    info = record.info
    if info.get("renderPass", NULL_HANDLE) != NULL_HANDLE:
        subpasses = pipeline.dependencies[Tag.RENDER_PASS, info["renderPass"]].info["subpasses"]
        if not 0 <= info["subpass"] < len(subpasses):
            raise ValueError(f"its render pass has no subpass {info['subpass']}")
    for group in info.get("groups", ()):
        for index in (group[member] for member in _GROUP_SHADERS):
            if index != _UNUSED_SHADER and not 0 <= index < len(record.stage_infos()):
                raise ValueError(f"a shader group names stage {index}, which the pipeline lacks")
