import re
from pathlib import Path

from fossil_spirv.vulkan import number, structure_type

ROOT = Path(__file__).parent.parent


def test_names_give_the_numbers_in_vulkan_core_h():
    assert number("VK_DESCRIPTOR_TYPE_MUTABLE_EXT") == 1000351000
    assert structure_type("VkPipelineRenderingCreateInfo") == 1000044002


def test_the_source_spells_no_number_of_an_extension():
    paths = [path for folder in ("fossil", "datasets", "compiler") for path in (ROOT / folder).rglob("*.py")]
    assert paths
    assert not [path for path in paths if re.search(r"\b1000\d{6}\b", path.read_text())]
