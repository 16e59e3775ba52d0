"""What a user says about sources, in the [[shaders]] tables of fossil.toml."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

LANGUAGES = ("glsl", "hlsl")
STAGE_WORDS = {
    "vert": ("vs", "vsh", "vertex"),
    "tesc": ("tcs", "hs", "hull", "tesscontrol"),
    "tese": ("tes", "ds", "domain", "tesseval"),
    "geom": ("gs", "geometry"),
    "frag": ("fs", "fsh", "ps", "pixel", "fragment"),
    "comp": ("cs", "compute"),
    "mesh": (),
    "task": (),
    "rgen": ("raygen",),
    "rint": ("intersection",),
    "rahit": ("anyhit",),
    "rchit": ("closesthit",),
    "rmiss": ("miss",),
    "rcall": ("callable",),
}
STAGES = {word: stage for stage, words in STAGE_WORDS.items() for word in (stage, *words)}
"""glslang's name for each word that people use for a stage."""


@dataclass(frozen=True, slots=True)
class SourceOptions:
    """Whatever is empty follows from the file's name and text."""

    stage: str = ""
    language: str = ""
    entry: str = ""
    defines: Mapping[str, str] = field(default_factory=dict)
    include: tuple[Path, ...] = ()


@dataclass(frozen=True, slots=True)
class SourceRule:
    files: tuple[Path, ...]
    """Globs: absolute ones, or bare names, which match in any folder."""
    options: SourceOptions

    def matches(self, path: Path) -> bool:
        spellings = (path.parts, Path(os.path.realpath(path)).parts)
        globs = (glob.parts if glob.is_absolute() else ("**", *glob.parts) for glob in self.files)
        return any(_matches(parts, glob) for glob in globs for parts in spellings)


def _matches(parts: Sequence[str], glob: Sequence[str]) -> bool:
    """A glob that matches a folder takes in all that is below it."""
    if not glob:
        return True
    if glob[0] == "**":
        return any(_matches(parts[skipped:], glob[1:]) for skipped in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], glob[0]) and _matches(parts[1:], glob[1:])


def options_for(path: Path, rules: Sequence[SourceRule]) -> SourceOptions:
    """Every rule that matches applies, and a later one wins."""
    options = SourceOptions()
    for later in (rule.options for rule in rules if rule.matches(path)):
        options = SourceOptions(
            later.stage or options.stage,
            later.language or options.language,
            later.entry or options.entry,
            {**options.defines, **later.defines},
            later.include + options.include,
        )
    return options
