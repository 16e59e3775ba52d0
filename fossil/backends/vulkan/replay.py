"""Compiling one pipeline, and reading what the driver says of it."""

import ctypes
from collections import Counter
from ctypes import byref
from typing import Any

from fossil.backends.base import Listing, Row
from fossil.backends.vulkan.device import Device
from fossil.backends.vulkan.registry import new
from fossil_datasets import Pipeline
from fossil_datasets.pipeline import COMPANION
from fossil_reports.names.stages import stage_name
from fossil_reports.names.statistics import SUBGROUP_SIZE, from_driver

_STATISTIC_FORMATS = ("b32", "i64", "u64", "f64")


def replay(
    device: Device, pipeline: Pipeline, with_listings: bool, with_companions: bool, with_caches: bool
) -> tuple[list[Row], list[Listing]]:
    companions = {info["stage"] for info in pipeline.stage_infos() if info["name"] == COMPANION}
    hidden = 0 if with_companions else sum(companions)
    rows, listings = [], []
    seen: Counter[str] = Counter()
    with device.objects.pipeline(pipeline, with_listings, with_caches) as handle:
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
            seen[stage] += 1
            stage += f"#{seen[stage]}" if seen[stage] > 1 else ""
            which = new("VkPipelineExecutableInfoKHR", pipeline=handle, executableIndex=index)
            values = {SUBGROUP_SIZE: executable.subgroupSize, **_statistics(device, which)}
            rows.append(Row(stage, *from_driver(values)))
            if with_listings:
                listings += [Listing(stage, name, text) for name, text in _listings(device, which)]
    return rows, listings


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
