"""How the emulated chips differ. A chip is a record here, its opcodes, and the tables of its encoding."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Literal, NamedTuple

Encoding = Literal["gcn", "rdna", "rdna3", "rdna4"]
"""A key to the tables in decoder.py, fields.py, access/formats.py and launch/resources.py."""


class Hazard(Enum):
    """hazards/ has the cause and the cure of each."""

    WAIT_STATES = auto()  # those that GCN's manuals list
    LDS_AFTER_M0 = auto()
    DENORM_MODE_AFTER_ATOMIC = auto()
    SCALAR_WRITE_AFTER_ACCESS = auto()
    VECTOR_WRITE_AFTER_SCALAR_READ = auto()
    PERMUTE_AFTER_CMPX = auto()
    PERMUTE_AFTER_CMPX_AND_NOP = auto()
    SCATTERED_ADDRESSES = auto()
    BRANCHES = auto()
    PARAMETER_LOADS = auto()
    EARLY_DEALLOCATION = auto()
    TRANSCENDENTAL_RESULT = auto()
    PARTIAL_FORWARDING = auto()
    LANE_MASK_WRITE = auto()
    SGPR_WRITE_AFTER_VECTOR_READ = auto()


class Words(NamedTuple):
    """Instructions whose fields are all 0, for the code that a driver adds."""

    export: int
    branch: int
    end: int


_GCN_WORDS = Words(0xC4000000, 0xBF820000, 0xBF810000)


@dataclass(frozen=True, eq=False)
class Chip:
    """The defaults are gfx803's."""

    name: str
    encoding: Encoding = "gcn"
    same_code: tuple[str, ...] = ()  # the other processors that run its code alike
    hazards: tuple[Hazard, ...] = (Hazard.WAIT_STATES,)
    words: Words = _GCN_WORDS
    # Registers and operands
    wave_sizes: tuple[int, ...] = (64,)
    has_null_register: bool = False
    swaps_m0_and_null: bool = False
    has_shared_vgprs: bool = False  # between the halves of a wave of 64
    has_long_literals: bool = False  # in the 64-bit encodings
    constant_bus: int = 1  # how many scalar operands a VALU may have
    shifts_unaligned_pairs: bool = False  # v_lshrrev_b64 takes any two SGPRs, and ACO copies with it
    # Arithmetic
    has_op_sel: bool = False
    has_true16: bool = False  # every 16-bit operand can be either half of a VGPR
    keeps_upper_half: bool = False  # under every 16-bit result
    repeats_packed_constants: bool = False  # both halves get an inline constant
    has_sdwa: bool = True
    duals_share_sources: bool = False  # the halves of a VOPD may read one VGPR, and two moves any
    has_scalar_sdwa: bool = False
    extremes_flush: bool = False  # minimum and maximum obey the denormal mode
    trigonometry_wraps: bool = False  # beyond 256 turns
    cmpx_writes_mask: bool = True  # as well as EXEC
    # Across lanes
    has_dpp8: bool = False
    has_long_dpp: bool = False  # in VOP3 and VOP3P
    dpp_crosses_rows: bool = True  # otherwise it can share a lane within a row, or XOR their numbers
    dpp_fetches_inactive: bool = False  # if it asks to
    permute_lanes: int = 64  # how many ds_bpermute can reach
    # Counters
    splits_vmcnt: bool = False  # s_waitcnt has two more bits of it, at bit 14
    has_store_counter: bool = False
    samples_out_of_order: bool = False  # with other loads
    loads_hold_all_lanes: bool = False  # a VALU must not use the register, even in the other lanes
    frees_vgprs: bool = False  # by a message
    splits_counters: bool = False  # samples and scalar loads each have their own
    # Memory
    has_global: bool = False  # and scratch instructions, and offsets on them
    flat_scratch: Literal["sgprs", "hardware registers", "known"] = "sgprs"  # where its address is
    has_signed_scalar_offset: bool = False  # and an SGPR offset beside it
    packs_d16: bool = False
    m0_limits_lds: bool = True
    selects_range_check: bool = False  # in a buffer's descriptor
    counts_records_in_bytes: bool = True  # even in a buffer with a stride
    selects_swizzle_size: bool = False  # in two bits of the descriptor, where others have one to enable it
    has_wide_swizzled_access: bool = False
    has_signed_alpha: bool = False  # of two bits
    # Images
    has_1d_images: bool = True
    has_fmask: bool = True
    stores_repeat_first: bool = False  # in the channels that a store leaves out; otherwise 0
    has_g16: bool = False  # otherwise `a16` narrows the derivatives too
    continues_scattered_addresses: bool = False  # the rest follow the last register that is named
    has_last_array_field: bool = True  # otherwise the depth field counts layers
    rounds_layers: bool = False  # to nearest even; otherwise down
    integer_gather_is_shifted: bool = True  # by half a texel
    # Launches
    has_high_addresses: bool = False  # drivers put what 32-bit pointers reach at ADDRESS_HIGH, and not at 0
    packs_local_ids: bool = False  # into one VGPR
    layer_bits: int = 13  # in a fragment's ancillary word
    has_ids_in_ttmps: bool = False  # of the workgroup and the wave
    has_grid_in_sgprs: bool = False  # an indirect dispatch can load its size there
    has_legacy_vertex_stage: bool = True
    instance_id_register: int = 1  # in that stage
    has_ngg: bool = False
    ngg_id_registers: tuple[int, int] = (5, 8)  # of the vertex and the instance
    packs_primitives: bool = False  # as they are exported, even for a shader that culls
    primitive_index_bits: int = 10  # with an edge flag
    passthrough_allocates: Literal["never", "on request", "always"] = "never"  # without GS_ALLOC_REQ
    has_gds_queries: bool = True  # otherwise an NGG shader counts primitives in memory
    # Exports
    has_attribute_ring: bool = False  # in place of parameter exports
    ring_precedes_position: bool = True  # its stores must have finished by the last position export
    has_null_export: bool = True
    must_export_color: bool = True  # even if the shader has none and discards nothing
    has_compressed_exports: bool = True  # otherwise the target's format says whether channels are packed
    has_valid_mask: bool = True  # otherwise every export counts as having `vm`
    needs_valid_position: bool = False  # the first position export must have `vm`
    has_dual_source_exports: bool = False
    alpha_follows_red: bool = False  # in the export format that has only those two
    coverage_alpha_in_depth: bool = False  # if there is a depth export
    packs_viewport_with_layer: bool = False
    shading_rate_bits: tuple[int, int] | None = None  # of the exported word: for wide, and for high

    def __str__(self) -> str:
        return self.name


_GFX803 = Chip("gfx803")
_GFX900 = Chip(
    "gfx900",
    hazards=(Hazard.WAIT_STATES, Hazard.LDS_AFTER_M0),
    has_op_sel=True,
    has_scalar_sdwa=True,
    extremes_flush=True,
    trigonometry_wraps=True,
    splits_vmcnt=True,
    has_global=True,
    has_signed_scalar_offset=True,
    packs_d16=True,
    m0_limits_lds=False,
    counts_records_in_bytes=False,
    has_wide_swizzled_access=True,
    has_signed_alpha=True,
    has_1d_images=False,
    has_last_array_field=False,
    integer_gather_is_shifted=False,
    has_high_addresses=True,
    packs_viewport_with_layer=True,
)
_GFX1010 = replace(
    _GFX900,
    name="gfx1010",
    encoding="rdna",
    hazards=(
        Hazard.DENORM_MODE_AFTER_ATOMIC,
        Hazard.SCALAR_WRITE_AFTER_ACCESS,
        Hazard.VECTOR_WRITE_AFTER_SCALAR_READ,
        Hazard.PERMUTE_AFTER_CMPX_AND_NOP,
        Hazard.SCATTERED_ADDRESSES,
        Hazard.BRANCHES,
    ),
    words=Words(0xF8000000, 0xBF820000, 0xBF810000),
    wave_sizes=(32, 64),
    has_null_register=True,
    has_shared_vgprs=True,
    has_long_literals=True,
    constant_bus=2,
    shifts_unaligned_pairs=True,
    keeps_upper_half=True,
    cmpx_writes_mask=False,
    has_dpp8=True,
    dpp_crosses_rows=False,
    dpp_fetches_inactive=True,
    permute_lanes=32,
    has_store_counter=True,
    samples_out_of_order=True,
    flat_scratch="hardware registers",
    selects_range_check=True,
    has_1d_images=True,
    has_g16=True,
    instance_id_register=3,
    has_ngg=True,
    must_export_color=False,
    needs_valid_position=True,
    alpha_follows_red=True,
)
_GFX1030 = replace(
    _GFX1010,
    name="gfx1030",
    same_code=("gfx1031", "gfx1032", "gfx1033", "gfx1034"),
    hazards=(Hazard.DENORM_MODE_AFTER_ATOMIC,),
    has_grid_in_sgprs=True,
    passthrough_allocates="on request",
    needs_valid_position=False,
    shading_rate_bits=(2, 4),
)
_GFX1100 = replace(
    _GFX1030,
    name="gfx1100",
    encoding="rdna3",
    same_code=("gfx1101", "gfx1102"),
    hazards=(
        Hazard.PERMUTE_AFTER_CMPX,
        Hazard.PARAMETER_LOADS,
        Hazard.EARLY_DEALLOCATION,
        Hazard.TRANSCENDENTAL_RESULT,
        Hazard.PARTIAL_FORWARDING,
        Hazard.LANE_MASK_WRITE,
    ),
    words=Words(0xF8000000, 0xBFA00000, 0xBFB00000),
    swaps_m0_and_null=True,
    has_shared_vgprs=False,
    has_true16=True,
    repeats_packed_constants=True,
    has_sdwa=False,
    has_long_dpp=True,
    splits_vmcnt=False,
    loads_hold_all_lanes=True,
    frees_vgprs=True,
    flat_scratch="known",
    selects_swizzle_size=True,
    has_fmask=False,
    continues_scattered_addresses=True,
    rounds_layers=True,
    packs_local_ids=True,
    has_legacy_vertex_stage=False,
    passthrough_allocates="always",
    has_gds_queries=False,
    has_attribute_ring=True,
    has_null_export=False,
    has_compressed_exports=False,
    has_valid_mask=False,
    has_dual_source_exports=True,
    coverage_alpha_in_depth=True,
    shading_rate_bits=(4, 2),
)
_GFX1201 = replace(
    _GFX1100,
    name="gfx1201",
    encoding="rdna4",
    same_code=("gfx1200",),
    hazards=(Hazard.PERMUTE_AFTER_CMPX, Hazard.PARAMETER_LOADS, Hazard.SGPR_WRITE_AFTER_VECTOR_READ),
    duals_share_sources=True,
    permute_lanes=64,
    splits_counters=True,
    stores_repeat_first=True,
    layer_bits=14,
    has_ids_in_ttmps=True,
    ngg_id_registers=(3, 4),
    packs_primitives=True,
    primitive_index_bits=9,
    ring_precedes_position=False,
)

CHIPS = {
    processor: chip
    for chip in (_GFX803, _GFX900, _GFX1010, _GFX1030, _GFX1100, _GFX1201)
    for processor in (chip.name, *chip.same_code)
}
