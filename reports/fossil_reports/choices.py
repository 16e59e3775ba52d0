"""The fixed values of the report options. The command line imports this before it knows it needs pandas."""

from enum import StrEnum
from pathlib import Path

from fossil_reports.errors import ReportError


class Format(StrEnum):
    block = "block"
    full = "full"
    shader_db = "shader-db"
    intel = "intel"
    markdown = "markdown"
    json = "json"
    csv = "csv"
    html = "html"


class Rank(StrEnum):
    relative = "relative"
    absolute = "absolute"
    small = "small"
    """The relative change over the shader's size: large changes that are quick to read."""


class Listing(StrEnum):
    shaders = "shaders"
    apps = "apps"
    lost = "lost"
    gained = "gained"
    best = "best"
    worst = "worst"
    slowest = "slowest"


class Chart(StrEnum):
    summary = "summary"
    overview = "overview"
    scatter = "scatter"
    curve = "curve"
    heatmap = "heatmap"
    time = "time"


PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise ReportError(f"cannot tell what kind of picture {path} is. End its name in .png, .svg or .pdf")
    return path.suffix.lower().removeprefix(".")
