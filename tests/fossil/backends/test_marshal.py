"""Every struct that Fossilize records, as Fossilize spells it.

written_by_fossilize.json is the output of Fossilize's serialiser (August 2026) for structs whose members
were numbered 1, 2, 3, ... in the order of their declaration. So each number has one right place.
"""

import ctypes
import json
from pathlib import Path
from unittest.mock import Mock

import pytest

from fossil.backends.vulkan import registry
from fossil.backends.vulkan.marshal import Marshaller

WRITTEN = json.loads(Path(__file__).with_name("written_by_fossilize.json").read_text())
# Fossilize leaves other members out unless these have certain values.
NOT_NUMBERED = {"rasterizationSamples", "blendEnable", "srcColorBlendFactor", "basePipelineIndex", "source"}
NOT_NUMBERED |= {"stage", "pDynamicStates"}
UNIONS = {"VkClearColorValue": "uint32"}


def in_json(value, key=""):
    if isinstance(value, dict):
        return [number for key, each in value.items() for number in in_json(each, key)]
    if isinstance(value, list):
        return [number for each in value for number in in_json(each, key)]
    if key in {*NOT_NUMBERED, "sType", "name", "data", "dataSize", "dynamicState"} or key.endswith("Count"):
        return []
    return [int(value, 16) if isinstance(value, str) else value]


def in_memory(kind, value, written):
    """`written` says which member of a union is in use."""
    if kind not in registry.STRUCTS:
        return [value]
    numbers = []
    for member in registry.members(kind):
        field = getattr(value, member.name)
        is_skipped = member.type not in registry.STRUCTS and member.name in NOT_NUMBERED
        if is_skipped or member.name.endswith(("Count", "dataSize")) or member.type in ("char", "void"):
            continue
        if registry.STRUCTS[kind].get("union") and member.name != UNIONS.get(kind, written[0]):
            continue
        if member.pointer:
            count = getattr(value, member.counter) if member.counter else 1
            elements = (registry.c_type(member.type) * count).from_address(field) if field else []
        else:
            elements = field if member.length else [field]
        numbers += [number for each in elements for number in in_memory(member.type, each, written)]
    if kind == "VkDescriptorSetAndBindingMappingEXT":
        del written[0]
    return numbers


def marshaller(handle=lambda kind, hash: int(hash, 16)):
    return Marshaller(Mock(), handle, Mock(return_value=77))


@pytest.mark.parametrize("name", WRITTEN)
def test_each_number_reaches_its_member(name):
    info, owner = WRITTEN[name], marshaller()
    sources = [source for mapping in info.get("mappings", ()) for source in mapping["sourceData"]]
    found = in_memory(name, owner.struct(name, info), [*sources, ""])
    assert list(filter(None, found)) == sorted(filter(None, in_json(info)))


def test_a_ycbcr_conversion_is_chained_as_a_created_object():
    owner = marshaller()
    sampler = owner.struct("VkSamplerCreateInfo", {"pNext": [WRITTEN["VkSamplerYcbcrConversionCreateInfo"]]})
    chained = registry.c_type("VkSamplerYcbcrConversionInfo").from_address(sampler.pNext)
    assert (chained.sType, chained.conversion) == (1000156001, 77)


def test_a_hash_is_looked_up_again_for_each_struct():
    owner = marshaller(Mock(side_effect=[5, 6]))
    layouts = [owner.struct("VkPipelineLayoutCreateInfo", {"setLayouts": ["a" * 16]}) for _ in range(2)]
    assert [ctypes.c_uint64.from_address(layout.pSetLayouts).value for layout in layouts] == [5, 6]
