"""The GPUs that we compile for. A pass asks a target a named question, or whether an opcode exists on it."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple


class Family(Enum):
    """Targets that share their encodings."""

    GCN = auto()
    RDNA = auto()
    RDNA3 = auto()

    __hash__ = object.__hash__  # Enum's own is written in Python


class Hazards(Enum):
    """Targets that share their hazards; backend/hazards has a module for each family."""

    GCN = auto()
    RDNA1 = auto()
    RDNA2 = auto()
    RDNA3 = auto()


class HighHalf(Enum):
    """Which 16-bit results leave the other half of their register alone."""

    NONE = auto()
    SOME = auto()  # mads, fmas, mixes, opcodes with op_sel, and d16 loads
    ALL = auto()


class Counters(NamedTuple):
    """Each wait counter's largest value, which in s_waitcnt means no wait."""

    vmcnt: int
    expcnt: int
    lgkmcnt: int
    vscnt: int = 0  # where there is none, stores count in vmcnt


_FIRST_COUNTERS = Counters(vmcnt=15, expcnt=7, lgkmcnt=15)


@dataclass(frozen=True, slots=True)
class Target:
    """The defaults describe gfx803, and each later target lists what changed."""

    name: str = "gfx803"
    family: Family = Family.GCN
    hazards: Hazards = Hazards.GCN
    counters: Counters = _FIRST_COUNTERS
    m0: int = 124  # operand codes of the special registers that have moved
    null: int = 125

    # Waves and what they share. Registers are counted for wave64.
    wave_sizes: tuple[int, ...] = (64,)
    small_workgroups_wave32: bool = False  # by default, if that holds the workgroup
    max_waves: int = 10
    enough_waves: int = 8  # more hide little further latency
    vgpr_file: int = 256
    vgpr_granule: int = 4
    sgpr_file: int | None = 800  # None if every wave has the whole set
    lds_per_simd: int = 16 * 1024
    lds_granule: int = 512
    scratch_granule: int = 1024

    # The vector unit.
    first_vop1: int = 0x140  # the VOP3 number of VOP1's opcode 0
    constant_bus: int = 1
    vop3_literal: bool = False
    sdwa: bool = True
    sdwa_scalars: bool = False  # SDWA takes scalar operands and omod
    op_sel: bool = False
    true16: bool = False  # every 16-bit operand names a half
    keeps_high_half: HighHalf = HighHalf.NONE
    fused_mix: bool = False
    sine_takes_any_angle: bool = False  # otherwise no more than 256 turns

    # Timing.
    pipelined: bool = False  # an instruction issues before the one ahead of it has its result
    two_alus: bool = False  # simple instructions of a wave64 issue once
    slow_fma: bool = True
    slow_conversions: bool = True
    branch_cost: int = 8  # a taken branch costs about as much as this many instructions without lanes
    broken_branch_offset: int | None = None

    # Memory.
    scalar_offset_sum: bool = False  # a scalar load adds both a register and an immediate
    lds_bounded_by_m0: bool = True  # and the check sees an address before it wraps
    d16: bool = False  # accesses can take either half of a register, and samples can be halves
    coherent_loads_need_dlc: bool = False
    coherent_stores_need_glc: bool = True
    cache_invalidation: tuple[str, ...] = ("buffer_wbinvl1_vol",)
    raw_buffer_flags: int = 0x00027FAC  # a descriptor's last dword
    texel_buffers_count_bytes: bool = True
    signed_alpha: bool = False  # the two-bit channel of a signed 2_10_10_10 format is fetched as signed
    permutes_across_halves: bool = True  # ds_bpermute reaches every lane of a wave64
    global_offsets: int = 0  # the largest immediate of a global access; with none, it is a flat one
    flat_scratch: bool = False  # scratch has instructions of its own, and no descriptor
    lds_compares_first: bool = True  # ds_cmpst takes the comparand before the value
    store_clauses: bool = False
    scattered_clauses: bool = False  # a clause may hold an image instruction with scattered addresses
    integer_gathers_round: bool = True  # as if the filter were nearest, which moves them by half a texel
    scattered_addresses: int = 1  # so many addresses of an image instruction may lie anywhere
    images_have_height: bool = False  # a 1D image is a 2D image

    # Vertex shaders.
    legacy_vs: bool = True
    ngg: bool = False
    shading_rate_bits: tuple[int, int] | None = None  # where a vertex asks for coarse x and y, if it can
    instance_id_vgpr: int = 1  # in the legacy stage
    ngg_requests_space: bool = True
    ngg_starts_with_barrier: bool = False
    attribute_ring: bool = False  # parameters are stored to memory, not exported
    position_needs_vm: bool = False  # or a wave without lanes hangs
    viewport_beside_layer: bool = False

    # Fragment and compute shaders.
    interpolation_waits_for_m0: bool = False
    quad_parameters: bool = False  # a parameter is loaded into the lanes of a quad, and interpolated there
    export_flags: bool = True  # `compr` and `vm` exist, and so does the null target
    swizzled_second_source: bool = False  # for dual-source blending
    coverage_alpha_beside_depth: bool = False  # a depth export also carries the alpha for alpha to coverage
    layer_bits: int = 11
    packed_local_id: bool = False


_GFX803 = Target()
_GFX900 = replace(
    _GFX803,
    name="gfx900",
    counters=Counters(vmcnt=63, expcnt=7, lgkmcnt=15),
    sdwa_scalars=True,
    op_sel=True,
    keeps_high_half=HighHalf.SOME,
    sine_takes_any_angle=True,
    slow_fma=False,
    scalar_offset_sum=True,
    lds_bounded_by_m0=False,
    d16=True,
    texel_buffers_count_bytes=False,
    signed_alpha=True,
    images_have_height=True,
    global_offsets=4095,
    integer_gathers_round=False,
    viewport_beside_layer=True,
    interpolation_waits_for_m0=True,
)
_GFX1010 = replace(
    _GFX900,
    name="gfx1010",
    family=Family.RDNA,
    hazards=Hazards.RDNA1,
    counters=Counters(vmcnt=63, expcnt=7, lgkmcnt=63, vscnt=63),
    wave_sizes=(32, 64),
    max_waves=20,
    enough_waves=16,
    vgpr_file=512,
    sgpr_file=None,
    lds_per_simd=32 * 1024,
    first_vop1=0x180,
    constant_bus=2,
    vop3_literal=True,
    keeps_high_half=HighHalf.ALL,
    fused_mix=True,
    pipelined=True,
    slow_conversions=False,
    branch_cost=16,
    broken_branch_offset=0x3F,
    coherent_loads_need_dlc=True,
    coherent_stores_need_glc=False,
    cache_invalidation=("buffer_gl0_inv", "buffer_gl1_inv"),
    raw_buffer_flags=0x31016FAC,
    scattered_addresses=5,  # the encoding has room for 13, but the chip is unstable with more
    images_have_height=False,
    permutes_across_halves=False,
    global_offsets=2047,
    ngg=True,
    instance_id_vgpr=3,
    ngg_starts_with_barrier=True,
    position_needs_vm=True,
    layer_bits=13,
    interpolation_waits_for_m0=False,
)
_GFX1030 = replace(
    _GFX1010,
    name="gfx1030",
    hazards=Hazards.RDNA2,
    shading_rate_bits=(2, 4),
    max_waves=16,
    vgpr_granule=8,
    lds_granule=1024,
    broken_branch_offset=None,
    scattered_clauses=True,
    scattered_addresses=13,
    ngg_starts_with_barrier=False,
    position_needs_vm=False,
)
_GFX1100 = replace(
    _GFX1030,
    name="gfx1100",
    family=Family.RDNA3,
    hazards=Hazards.RDNA3,
    m0=125,
    null=124,
    small_workgroups_wave32=True,
    vgpr_file=768,
    vgpr_granule=12,
    scratch_granule=256,
    sdwa=False,
    sdwa_scalars=False,
    true16=True,
    two_alus=True,
    coherent_loads_need_dlc=False,
    raw_buffer_flags=0x30016FAC,
    global_offsets=4095,
    flat_scratch=True,
    lds_compares_first=False,
    store_clauses=True,
    scattered_addresses=5,
    legacy_vs=False,
    ngg_requests_space=False,
    attribute_ring=True,
    quad_parameters=True,
    export_flags=False,
    swizzled_second_source=True,
    coverage_alpha_beside_depth=True,
    packed_local_id=True,
    shading_rate_bits=(4, 2),
)
TARGETS = {target.name: target for target in (_GFX803, _GFX900, _GFX1010, _GFX1030, _GFX1100)}
