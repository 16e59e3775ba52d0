"""A new chip must be a record and tables, so nothing in the checker may ask which chip it has."""

import ast
import re
from pathlib import Path
from typing import get_args

import pytest

import fossil_check
from fossil_check.emulator.chips import CHIPS, Encoding

ROOT = Path(fossil_check.__file__).parent
IDENTITY = re.compile(r"(\.target|chip\.name|\.encoding)$")


def generation_tests(source):
    """A table may be indexed by a chip's name or encoding. Neither may be compared or taken apart."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and re.fullmatch(r"gfx\w*|navi\w*", str(node.value)):
            yield node
        elif isinstance(node, ast.Compare):
            for side in (node.left, *node.comparators):
                text = ast.unparse(side)
                if text.strip("'") in get_args(Encoding) or re.search(
                    r"chip\.(name|encoding)$|^CHIPS\[", text
                ):
                    yield node
        elif isinstance(node, ast.Attribute) and node.attr in ("startswith", "endswith", "removeprefix"):
            yield from [node] if IDENTITY.search(ast.unparse(node.value)) else []


@pytest.mark.parametrize(
    "source",
    [
        'target == "gfx1010"',
        'chip.encoding != "gcn"',
        "i.chip.name in OLD",
        'int(self.target.removeprefix("g"))',
    ],
)
def test_a_generation_test_is_recognised(source):
    assert list(generation_tests(source))


def test_only_the_chips_file_names_a_generation():
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path in ROOT.rglob("*.py")
        if path.name != "chips.py"
        for node in generation_tests(path.read_text())
    ]
    assert not found


def test_no_field_stands_for_a_generation():
    assert not [name for name in vars(CHIPS["gfx803"]) if re.search(r"gfx|rdna|gcn|family|generation", name)]
