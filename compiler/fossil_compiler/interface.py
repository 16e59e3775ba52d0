"""What comes out of the compiler. docs/compiler/abi.md gives the meaning in full."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fossil_spirv.pipeline import Shader, Stage, VertexAttribute

ADDRESS_HIGH = 0xFFFF8000
"""The upper half of every 32-bit pointer that a shader is given."""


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
