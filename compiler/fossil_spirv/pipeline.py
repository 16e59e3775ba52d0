"""Shaders with their pipeline's state: what is compiled, and what the code is judged by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Stage = Literal["vs", "fs", "cs"]


@dataclass(frozen=True)
class Shader:
    spirv: bytes
    stage: Stage
    entry: str = "main"
    specialization: Mapping[int, bytes] = field(default_factory=dict)
    subgroup_size: int | None = None  # if the pipeline requires one


class VertexAttribute(NamedTuple):
    location: int
    binding: int
    offset: int
    format: int  # a VkFormat
    per_instance: bool = False


class ColorTarget(NamedTuple):
    location: int
    channels: int  # bit mask of the channels that the attachment, blending or coverage consumes
    packed: bool  # exported as f16, rounded toward zero; otherwise as 32-bit values


@dataclass(frozen=True)
class Pipeline:
    """Shaders with the fixed-function state that shapes their code. None means unknown state."""

    shaders: tuple[Shader, ...]
    attributes: tuple[VertexAttribute, ...] | None = None
    color_targets: tuple[ColorTarget, ...] | None = None
    linked: bool = False  # these are all the stages, so a varying that none of them reads is dead
    draws_points: bool = True
    multiview: bool | None = None  # if unknown, a vertex shader that reads ViewIndex is taken to use it
    sample_shading: bool = False  # the state asks for it; a fragment shader can also ask by itself
    dual_source: bool = False  # colour target 1 is no attachment, but the second source of blending
    alpha_to_coverage: bool = False  # it is on, or may be: the alpha of colour target 0 masks the samples
    robust: bool = False  # robustBufferAccess2: beyond a buffer's range, loads give 0 and stores are dropped
