"""The SPIR-V binary reader."""

import struct

import pytest

from fossil_spirv import reader
from fossil_spirv.errors import Unsupported
from tests.support.archives import spirv
from tests.support.sources import glsl


def test_a_large_group_of_decorations():
    words = [word for number in range(100) for word in (3 << 16 | 71, 9, 100_000 + number)]
    words += [102 << 16 | 74, 9, *range(100)]
    with pytest.raises(Unsupported, match="a group of more than 32"):
        reader.read(spirv() + struct.pack(f"<{len(words)}I", *words))


def test_big_endian_modules_read_the_same():
    module = glsl("fs", "void main() {}").spirv
    words = reader.words_of(module)
    swapped = struct.pack(f">{len(words)}I", *words)
    assert reader.read(swapped) == reader.read(module)
    assert [(entry.name, entry.stage) for entry in reader.entry_points(swapped)] == [("main", "fs")]
