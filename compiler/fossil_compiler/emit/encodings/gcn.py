"""The encodings of gfx803 and gfx900."""

from fossil_compiler.emit.encodings.layout import Bits, Encodings, Layout
from fossil_compiler.emit.memory import DATA_FORMATS, NUMBER_FORMATS, is_layered
from fossil_compiler.isa.opcodes import Format

_THREE_SOURCES: dict[str, Bits] = {"src0": (40, 32), "src1": (49, 41), "src2": (58, 50), "neg": (63, 61)}
_VECTOR_MEMORY: dict[str, Bits] = {"vaddr": (39, 32), "vdata": (47, 40), "resource": (52, 48)}
_BUFFER: dict[str, Bits] = {"offset": (11, 0), "offen": 12, "idxen": 13, "glc": 14}
_BUFFER |= {"tfe": 55, "soffset": (63, 56)}

# fmt: off
FORMATS = {
    Format.SOP1: Layout(0xBE800000, 1, src0=(7, 0), op=(15, 8), sdst=(22, 16)),
    Format.SOP2: Layout(0x80000000, 1, src0=(7, 0), src1=(15, 8), sdst=(22, 16), op=(29, 23)),
    Format.SOPC: Layout(0xBF000000, 1, src0=(7, 0), src1=(15, 8), op=(22, 16)),
    Format.SOPK: Layout(0xB0000000, 1, simm16=(15, 0), sdst=(22, 16), op=(27, 23)),
    Format.SOPP: Layout(0xBF800000, 1, simm16=(15, 0), op=(22, 16)),
    Format.SMEM: Layout(
        0xC0000000, 2, base=(5, 0), sdata=(12, 6), adds_soffset=14, glc=16, immediate=17, op=(25, 18),
        offset=(51, 32), soffset=(63, 57),
    ),
    Format.VOP1: Layout(0x7E000000, 1, src0=(8, 0), op=(16, 9), vdst=(24, 17)),
    Format.VOP2: Layout(0x00000000, 1, src0=(8, 0), src1=(16, 9), vdst=(24, 17), op=(30, 25)),
    Format.VOPC: Layout(0x7C000000, 1, src0=(8, 0), src1=(16, 9), op=(24, 17)),
    Format.VOP3: Layout(
        0xD0000000, 2, vdst=(7, 0), abs=(10, 8), carry=(14, 8), op_sel=(14, 11), clamp=15, op=(25, 16),
        omod=(60, 59), **_THREE_SOURCES,
    ),
    Format.VOP3P: Layout(
        0xD3800000, 2, vdst=(7, 0), neg_hi=(10, 8), op_sel=(13, 11), clamp=15, op=(22, 16),
        op_sel_hi=[(60, 59), (14, 14)], **_THREE_SOURCES,
    ),
    Format.VINTRP: Layout(0xD4000000, 1, source=(7, 0), slot=(15, 8), op=(17, 16), vdst=(25, 18)),
    Format.DS: Layout(
        0xD8000000, 2, offset=(15, 0), offset0=(7, 0), offset1=(15, 8), op=(24, 17),
        address=(39, 32), data0=(47, 40), data1=(55, 48), vdst=(63, 56),
    ),
    Format.MUBUF: Layout(0xE0000000, 2, op=(24, 18), **_BUFFER, **_VECTOR_MEMORY),
    Format.MTBUF: Layout(0xE8000000, 2, op=(18, 15), format=(25, 19), **_BUFFER, **_VECTOR_MEMORY),
    Format.MIMG: Layout(
        0xF0000000, 2, dmask=(11, 8), unorm=12, glc=13, layered=14, tfe=16, op=(24, 18), sampler=(57, 53),
        d16=63, **_VECTOR_MEMORY,
    ),
    Format.FLAT: Layout(
        0xDC000000, 2, offset=(11, 0), segment=(15, 14), glc=16, op=(24, 18),
        vaddr=(39, 32), vdata=(47, 40), saddr=(54, 48), vdst=(63, 56),
    ),
    Format.EXP: Layout(
        0xC4000000, 2, enabled=(3, 0), target=(9, 4), compressed=10, done=11, vm=12, sources=(63, 32)
    ),
}

# The second dwords that extend VOP1, VOP2 and VOPC.
SDWA = Layout(
    0, 1, src0=(7, 0), dst_sel=(10, 8), dst_unused=(12, 11), clamp=13, omod=(15, 14), sdst=(14, 8),
    has_sdst=15, selects=[(18, 16), (26, 24)], neg=[(20, 20), (28, 28)], abs=[(21, 21), (29, 29)],
    scalar=[(23, 23), (31, 31)],
)
DPP = Layout(
    0, 1, src0=(7, 0), control=(16, 8), bound_ctrl=19, neg=[(20, 20), (22, 22)], abs=[(21, 21), (23, 23)],
    bank_mask=(27, 24), row_mask=(31, 28),
)
# fmt: on


def _scalar_offsets(register: int | None, offset: int, null: int) -> dict[str, int]:
    if register is None:
        return {"immediate": 1, "offset": offset}
    if offset:
        return {"immediate": 1, "offset": offset, "adds_soffset": 1, "soffset": register}
    return {"offset": register}


ENCODINGS = Encodings(
    FORMATS,
    counters=Layout(0, 1, vmcnt=[(3, 0), (15, 14)], expcnt=(6, 4), lgkmcnt=(11, 8)),
    buffer_formats={
        (data, number): code << 4 | position
        for position, data in enumerate(DATA_FORMATS, 1)
        for number, code in NUMBER_FORMATS.items()
    },
    scalar_offsets=_scalar_offsets,
    no_saddr=0x7F,
    image_shape=lambda dim: {"layered": is_layered(dim)},
)
