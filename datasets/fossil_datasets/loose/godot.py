"""Godot's .glsl files, in which a line such as `#[fragment]` starts each stage."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# The misspelling is Godot's.
_STAGES = {
    "vertex": "vert",
    "fragment": "frag",
    "compute": "comp",
    "tesselation_control": "tesc",
    "tesselation_evaluation": "tese",
}
_HEADING = re.compile(r"^[ \t]*#\[(\w+)\][ \t]*$", re.MULTILINE)
_VERSION = re.compile(r'^\s*(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"\s*;', re.MULTILINE)
_PLACE_OF_DEFINES = re.compile(r"#?VERSION_DEFINES")


class Section(NamedTuple):
    name: str
    stage: str
    source: str
    """With its lines at their numbers in the file."""


def sections(text: str) -> Iterator[Section]:
    """Each stage, once for each of the file's `#[versions]`. None if the file is not Godot's."""
    text = text.replace("\r\n", "\n")
    head, *parts = _HEADING.split(text)
    bodies: dict[str, str] = {}
    line = head.count("\n")
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        bodies[name] = bodies.get(name, "\n" * line) + body
        line += body.count("\n")
    versions = dict(_VERSION.findall(bodies.get("versions", ""))) or {"": ""}
    for name in filter(_STAGES.__contains__, bodies):
        for version, defines in versions.items():
            source = defines.replace("\\n", "\n").join(_PLACE_OF_DEFINES.split(bodies[name]))
            yield Section(f"{name}.{version}".rstrip("."), _STAGES[name], source)
