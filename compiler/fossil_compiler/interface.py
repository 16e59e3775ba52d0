"""What goes into the compiler and what comes out. docs/abi.md gives the meaning in full."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Stage = Literal["vs", "fs", "cs"]

ADDRESS_HIGH = 0xFFFF8000
"""The upper half of every 32-bit pointer that a shader is given."""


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


class Argument(NamedTuple):
    """A value that is in a register when the wave starts."""

    kind: str
    number: int  # which set, dword or component; 0 for kinds that have only one
    register: int


class Binding(NamedTuple):
    """Where a descriptor array lies in its set."""

    set: int
    binding: int
    kind: Literal["buffer", "texel", "image"]
    offset: int
    stride: int
    elements: int


class Varying(NamedTuple):
    """How one component gets from the vertex shader to the fragment shader."""

    location: int
    component: int
    slot: int | None  # 4 * parameter + channel; several varyings of equal value may share one
    constant: int | None = None  # its bits, if it is always the same and so takes no slot


@dataclass
class Launch:
    """All that a driver needs, besides the code, to start a shader."""

    stage: Stage
    sgpr_arguments: list[Argument] = field(default_factory=list)
    vgpr_arguments: list[Argument] = field(default_factory=list)
    bindings: list[Binding] = field(default_factory=list)
    attributes: list[VertexAttribute] = field(default_factory=list)
    varyings: list[Varying] = field(default_factory=list)
    # The varyings that are f16s in a parameter of such pairs, by location and component: 1 for a high half.
    varying_halves: dict[tuple[int, int], int] = field(default_factory=dict)
    per_vertex: frozenset[int] = frozenset()  # locations whose parameters hold the three vertices' own values
    constant_data: bytes = b""
    workgroup_size: tuple[int, int, int] = (1, 1, 1)
    float_mode: int = 0xC0
    sgprs: int = 0  # the code touches only s0 to s[sgprs - 1] and special registers
    vgprs: int = 0
    lds_bytes: int = 0
    scratch_bytes: int = 0  # per lane
    wave_size: int = 64
    ngg: bool = False  # a vertex shader that runs as a primitive shader, in passthrough mode
    parameters: int = (
        0  # how many a vertex shader writes, which on gfx1100 gives the attribute ring its stride
    )
    packed_targets: frozenset[int] = frozenset()  # the colour targets whose channels are pairs of f16
    multiview: bool = False  # a vertex shader that exports the view index as its layer
    sample_shading: bool = False  # a fragment shader that runs once for each covered sample


@dataclass
class CompiledShader:
    shader: Shader
    target: str  # gfx803, gfx900, gfx1010, gfx1030 or gfx1100
    code: bytes
    launch: Launch
    statistics: dict[str, int]
    code_hash: str
    listings: dict[str, str] = field(default_factory=dict)  # if asked for: by pass in order, then "asm"
