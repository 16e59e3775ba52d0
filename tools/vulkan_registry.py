"""Write compiler/fossil_spirv/vulkan.json, the facts about Vulkan that the project needs.

    python tools/vulkan_registry.py vk.xml spirv.core.grammar.json

Both inputs are Khronos's, from Vulkan-Headers and SPIRV-Headers. Run this when captures start to use
structs that the replayer does not know.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

OUTPUT = Path(__file__).parent.parent / "compiler/fossil_spirv/vulkan.json"

# With all that they contain and all that can be chained to any of that.
CAPTURED = [
    "VkSamplerCreateInfo",
    "VkSamplerYcbcrConversionCreateInfo",
    "VkDescriptorSetLayoutCreateInfo",
    "VkPipelineLayoutCreateInfo",
    "VkRenderPassCreateInfo",
    "VkRenderPassCreateInfo2",
    "VkGraphicsPipelineCreateInfo",
    "VkComputePipelineCreateInfo",
    "VkRayTracingPipelineCreateInfoKHR",
]
# With all that they contain.
CALLED = [
    "VkInstanceCreateInfo",
    "VkDeviceCreateInfo",
    "VkExtensionProperties",
    "VkFormatProperties",
    "VkShaderModuleCreateInfo",
    "VkPipelineCacheCreateInfo",
    "VkPhysicalDeviceFeatures2",
    "VkPhysicalDeviceProperties2",
    "VkPhysicalDeviceVulkan11Properties",
    "VkPhysicalDeviceVulkan12Properties",
    "VkPhysicalDeviceSubgroupSizeControlProperties",
    "VkPhysicalDeviceMeshShaderPropertiesEXT",
    "VkPhysicalDeviceRayTracingPipelinePropertiesKHR",
    "VkDescriptorSetLayoutSupport",
    "VkPipelineInfoKHR",
    "VkPipelineExecutableInfoKHR",
    "VkPipelineExecutablePropertiesKHR",
    "VkPipelineExecutableStatisticKHR",
    "VkPipelineExecutableInternalRepresentationKHR",
]
# Other masks, such as of stages or accesses, may hold bits that a device has never heard of.
CHECKED_MASKS = re.compile(r"Vk(\w+CreateFlags2?|DescriptorBindingFlags|SubpassDescriptionFlags)")
FIRST_EXTENSION_VALUE = 1_000_000_000


def for_vulkan(element: Element, attribute: str = "api") -> bool:
    return "vulkan" in element.get(attribute, "vulkan").split(",")


class Registry:
    def __init__(self, root: Element) -> None:
        self.root = root
        self.types = {
            each.get("name") or each.findtext("name", ""): each
            for each in root.iterfind("types/type")
            if for_vulkan(each)
        }
        self.aliases = {
            each.attrib["name"]: each.attrib["alias"]
            for each in (*self.types.values(), *root.iter("enum"))
            if each.get("alias")
        }
        self.providers: dict[str, list[str]] = defaultdict(list)
        self.values: dict[str, int] = {}
        self.groups: dict[str, set[str]] = defaultdict(set)
        for group in root.iterfind("enums"):
            for enum in group.iterfind("enum"):
                self._define(enum, group.attrib["name"], "0")
        # These come with their type, even if an extension has an alias for one.
        self.original_values = set(self.values)
        for owner in (*root.iterfind("feature"), *root.iterfind("extensions/extension")):
            if for_vulkan(owner) and for_vulkan(owner, "supported"):
                self._provide(owner)

    def _provide(self, owner: Element) -> None:
        name = re.sub(r"VK_\w*VERSION_(\d_\d)$", r"VK_VERSION_\1", owner.attrib["name"])
        for each in (*owner.iterfind("require/type"), *owner.iterfind("require/enum")):
            providers = self.providers[self.canonical(each.attrib["name"])]
            if name not in providers:
                providers.append(name)
            if each.get("extends"):
                self._define(each, each.attrib["extends"], owner.get("number", "0"))

    def _define(self, enum: Element, group: str, extension: str) -> None:
        name = enum.attrib["name"]
        if "offset" in enum.attrib:
            block = int(enum.get("extnumber", extension)) - 1
            value = FIRST_EXTENSION_VALUE + 1000 * block + int(enum.attrib["offset"])
            self.values[name] = -value if enum.get("dir") else value
        elif "bitpos" in enum.attrib:
            self.values[name] = 1 << int(enum.attrib["bitpos"])
        elif re.fullmatch(r"-?\d+|0x[0-9A-F]+", enum.get("value", "")):
            self.values[name] = int(enum.attrib["value"], 0)
        else:
            return
        self.groups[group].add(name)

    def canonical(self, name: str) -> str:
        return self.canonical(self.aliases[name]) if name in self.aliases else name

    def extenders(self, name: str) -> list[str]:
        return [
            other
            for other, element in self.types.items()
            if name in map(self.canonical, element.get("structextends", "").split(","))
            and other in self.providers
        ]

    def members(self, name: str) -> list[Element]:
        return [member for member in self.types[name].iterfind("member") if for_vulkan(member)]

    def closure(self, roots: list[str], chained: bool) -> set[str]:
        found: set[str] = set()
        while roots:
            name = self.canonical(roots.pop())
            if name not in found:
                found.add(name)
                roots += [member.findtext("type", "") for member in self.members(name)]
                roots += self.extenders(name) if chained else []
        return found

    def member(self, element: Element) -> str:
        """`name type`, then `*` with the member that counts the elements, or the array's length."""
        for comment in element.findall("comment"):
            element.remove(comment)
        text = "".join(element.itertext())
        declaration = f"{element.findtext('name')} {self.canonical(element.findtext('type', ''))}"
        if "*" in text:
            count = element.get("len", "").partition(",")[0]
            return f"{declaration} {'*' * text.count('*')}{count if count.isidentifier() else ''}"
        length = re.search(r"\[(\w+)\]", text)
        return f"{declaration} {self.values.get(length[1], length[1])}" if length else declaration

    def struct(self, name: str) -> dict[str, Any]:
        members = self.members(name)
        entry: dict[str, Any] = {}
        if structure_type := members[0].get("values"):
            entry = {"sType": self.values[structure_type], "needs": self.providers[name]}
            members = members[2:]
        if self.types[name].get("category") == "union":
            entry["union"] = True
        return entry | {"members": [self.member(member) for member in members]}

    def scalar(self, name: str) -> str:
        element = self.types[name]
        category = element.get("category")
        if category == "enum":
            return "int32_t"
        if category == "handle":
            return "handle"
        return self.scalar(element.findtext("type", "")) if category in ("bitmask", "basetype") else name

    def enumerants(self, name: str) -> dict[str, list[str]] | None:
        """For a type whose values are checked: each one's name, then what provides it."""
        element = self.types[name]
        if CHECKED_MASKS.fullmatch(name):
            name = self.canonical(element.get("bitvalues") or element.get("requires", ""))
        elif element.get("category") != "enum" or name == "VkStructureType":
            return None
        return {
            str(self.values[each]): [each] if each in self.original_values else [each, *self.providers[each]]
            for each in sorted(self.groups[name], key=lambda each: (self.values[each], each))
        }

    def enablers(self, element: Element) -> list[str]:
        """Any one of: a version, an extension, a feature, or a property with the bits that it must have."""
        found = []
        for enable in element.iterfind("enable"):
            if enable.get("property"):
                bits = self.values[self.canonical(enable.attrib["value"])]
                found.append(f"{enable.attrib['member']}&{bits}")
            else:
                found.append(enable.get("version") or enable.get("extension") or enable.attrib["feature"])
        return list(dict.fromkeys(found))


def tables(registry: Registry, grammar: dict[str, Any]) -> dict[str, dict[str, Any]]:
    features = registry.extenders("VkPhysicalDeviceFeatures2")
    captured = registry.closure(list(CAPTURED), chained=True)
    names = sorted(captured | registry.closure(CALLED + features, chained=False) | {"VkResult"})
    structs = [name for name in names if registry.members(name)]
    numbers = {
        name: enumerant["value"]
        for kind in grammar["operand_kinds"]
        if kind["kind"] == "Capability"
        for enumerant in kind["enumerants"]
        for name in (enumerant["enumerant"], *enumerant.get("aliases", ()))
    }
    capabilities: dict[str, list[str]] = {}
    for element in registry.root.iterfind("spirvcapabilities/spirvcapability"):
        if (name := element.attrib["name"]) in numbers:
            capabilities.setdefault(str(numbers[name]), [name]).extend(registry.enablers(element))
    version = re.search(r"VK_HEADER_VERSION (\d+)", "".join(registry.types["VK_HEADER_VERSION"].itertext()))
    assert version
    return {
        "about": {
            "made by": "tools/vulkan_registry.py",
            "from": f"the Vulkan API Registry (header version {version[1]}) and the SPIR-V grammar",
            "copyright": "The Khronos Group Inc., MIT licence",
        },
        "scalars": {name: registry.scalar(name) for name in names if name not in structs},
        "structs": {
            name: registry.struct(name) | ({"features": True} if name in features else {}) for name in structs
        },
        "values": {
            name: values
            for name in sorted(captured | {"VkResult"})
            if (values := registry.enumerants(name)) is not None
        },
        "capabilities": capabilities,
        "spirv_extensions": {
            element.attrib["name"]: registry.enablers(element)
            for element in registry.root.iterfind("spirvextensions/spirvextension")
        },
    }


def main(xml: str, grammar: str) -> None:
    found = tables(Registry(ElementTree.parse(xml).getroot()), json.loads(Path(grammar).read_text()))
    # An entry to a line, so that an update makes a readable diff.
    sections = [
        f'"{title}": {{\n'
        + ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in table.items())
        + "\n}"
        for title, table in found.items()
    ]
    OUTPUT.write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
