"""The chip in a target triple. LLVM 22 knows only `amdgcn`; its main branch writes gfx942 as `amdgpu9.42`."""

import re

_CHIP = re.compile(r"gfx(\d+)(\d[0-9a-f])")
_FAMILY = re.compile(r"gfx(\d+)(?:-(\d))?-generic")
_ARCHITECTURE = re.compile(r"amdgpu(\d+)(?:\.(\w+))?")


def architecture_of(processor: str) -> str | None:
    """None for a name such as `tahiti`, which does not show its number."""
    match = _CHIP.fullmatch(processor) or _FAMILY.fullmatch(processor)
    return match and "amdgpu" + ".".join(filter(None, match.groups()))


def other_chip(triple: str, processor: str) -> str | None:
    """The chip or family that the triple is for, unless that takes in `processor`."""
    theirs = _ARCHITECTURE.fullmatch(triple.partition("-")[0])
    ours = _ARCHITECTURE.fullmatch(architecture_of(processor) or "")
    if theirs is None:
        return None
    major, minor = theirs[1], theirs[2] or ""
    if len(minor) < 2:
        return None if ours and ours[1] == major else f"gfx{major}{minor and f'-{minor}'}-generic"
    return None if ours and ours[0] == theirs[0] else f"gfx{major}{minor}"


def with_architecture(triple: str, architecture: str) -> str:
    """The vendor and the system stay, since the calling convention depends on them."""
    return f"{architecture}-{triple.partition('-')[2] or '-'}"
