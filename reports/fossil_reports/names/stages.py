"""One short name for each stage, whatever a driver of whichever year calls it."""

import re
from functools import cache

_SPELLINGS = {
    "vs": ("vertex", "vert"),
    "tcs": ("tessellation control", "tess ctrl"),
    "tes": ("tessellation evaluation", "tess eval"),
    "gs": ("geometry", "geom"),
    "fs": ("fragment", "frag"),
    "cs": ("compute", "cl", "kernel"),
    "gs_copy": ("gs copy", "geometry copy"),
    "binning_vs": ("binning vs", "bvert", "vertex bin"),
    "position_vs": ("position",),
    "varying_vs": ("vertex varying",),
    "mesh": (),
    "task": (),
    "raygen": ("rgen", "ray generation"),
    "any hit": ("rahit", "any-hit"),
    "closest hit": ("rchit", "closest-hit"),
    "miss": ("rmiss",),
    "intersection": ("rint",),
    "callable": ("rcall",),
}
_SHORT = {word: short for short, words in _SPELLINGS.items() for word in (short.replace("_", " "), *words)}
_RAY_TRACING = re.compile(r"ray.?gen|(any|closest).?hit|miss|intersection|callable|traversal", re.IGNORECASE)
_WIDTH = re.compile(r"\b(?:simd\d+(?:x\d+)?|vec4)\b")


@cache
def stage_name(executable: str) -> str:
    """`Vertex + Geometry Shader` is `vs_gs`, `SIMD16 fragment` is `fs_simd16`; an unknown word is kept."""
    words = " ".join(executable.lower().replace("_", " ").split()).removeprefix("mesa shader ")
    widths = _WIDTH.findall(words)
    parts = re.sub(r" shaders?$", "", _WIDTH.sub("", words).strip()).split("+")
    stages = [_SHORT.get(part.strip(), "") for part in parts]
    return "_".join(stages + widths) if all(stages) else executable.strip()


def is_stage(stage: str, wanted: str) -> bool:
    """Whether `--stage wanted` takes in `stage`: `fs` covers every width of Intel's, `miss` every repeat."""
    wanted = stage_name(wanted).casefold()
    kind = re.sub(r"#\d+$", "", stage).casefold()
    return wanted in (stage.casefold(), kind, re.sub(r"_(simd[\dx]+|vec4)$", "", kind))


def is_ray_tracing(stage: str) -> bool:
    """A pipeline may hold many shaders of such a stage."""
    return _RAY_TRACING.search(stage) is not None
