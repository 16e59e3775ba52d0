"""How the emulated chips differ, besides their opcodes and hazards."""

from dataclasses import dataclass, replace
from typing import Literal

Family = Literal["gcn", "rdna", "rdna3"]


@dataclass(frozen=True, eq=False)
class Chip:
    """The defaults are gfx900's."""

    name: str
    family: Family  # the encodings, descriptor layouts and counters
    same_code: tuple[str, ...] = ()  # the other processors that run its code alike
    rdna: bool = False  # either of the two later families
    rdna3: bool = False
    # Arithmetic
    has_op_sel: bool = True
    has_scalar_sdwa: bool = True
    extremes_flush: bool = True  # minimum and maximum obey the denormal mode
    trigonometry_wraps: bool = True  # beyond 256 turns
    # Memory
    has_global: bool = True  # and scratch instructions, and offsets on them
    has_signed_scalar_offset: bool = True  # and an SGPR offset beside it
    packs_d16: bool = True
    splits_vmcnt: bool = True  # s_waitcnt has two more bits of it, at bit 14
    m0_limits_lds: bool = False
    counts_records_in_bytes: bool = False  # even in a buffer with a stride
    has_signed_alpha: bool = True  # of two bits
    has_wide_swizzled_access: bool = True
    # Images
    has_1d_images: bool = True
    has_last_array_field: bool = False  # otherwise the depth field counts layers
    rounds_layers: bool = False  # to nearest even; otherwise down
    integer_gather_is_shifted: bool = False  # by half a texel
    # Launches
    has_shading_rates: bool = False
    needs_valid_position: bool = False  # the first position export must have `vm`

    def __str__(self) -> str:
        return self.name


_GFX803 = Chip(
    "gfx803",
    "gcn",
    has_op_sel=False,
    has_scalar_sdwa=False,
    extremes_flush=False,
    trigonometry_wraps=False,
    has_global=False,
    has_signed_scalar_offset=False,
    packs_d16=False,
    splits_vmcnt=False,
    m0_limits_lds=True,
    counts_records_in_bytes=True,
    has_signed_alpha=False,
    has_last_array_field=True,
    integer_gather_is_shifted=True,
    has_wide_swizzled_access=False,
)
_GFX1030 = Chip(
    "gfx1030", "rdna", ("gfx1031", "gfx1032", "gfx1033", "gfx1034"), rdna=True, has_shading_rates=True
)

CHIPS = {
    processor: chip
    for chip in (
        _GFX803,
        Chip("gfx900", "gcn", has_1d_images=False),
        replace(_GFX1030, name="gfx1010", same_code=(), has_shading_rates=False, needs_valid_position=True),
        _GFX1030,
        Chip(
            "gfx1100",
            "rdna3",
            ("gfx1101", "gfx1102"),
            rdna=True,
            rdna3=True,
            rounds_layers=True,
            splits_vmcnt=False,
            has_shading_rates=True,
        ),
    )
    for processor in (chip.name, *chip.same_code)
}
