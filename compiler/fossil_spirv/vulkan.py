"""Vulkan's numbers by name, from vulkan.json, which tools/vulkan_registry.py writes."""

import json
from functools import cache
from pathlib import Path
from typing import Any

TABLES: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_name("vulkan.json").read_bytes())


@cache
def _numbers() -> dict[str, int]:
    return {name: int(value) for values in TABLES["values"].values() for value, (name, *_) in values.items()}


def number(enumerant: str) -> int:
    """Of a name such as VK_DESCRIPTOR_TYPE_MUTABLE_EXT."""
    return _numbers()[enumerant]


def structure_type(struct: str) -> int:
    """The sType of a name such as VkPipelineRenderingCreateInfo."""
    return int(TABLES["structs"][struct]["sType"])
