"""The encodings of gfx1100, as changes to RDNA's."""

from dataclasses import replace

from fossil_compiler.emit.encodings import rdna
from fossil_compiler.emit.encodings.layout import Bits, Layout
from fossil_compiler.isa.opcodes import Format

_OLD = rdna.FORMATS
_BUFFER: dict[str, Bits] = {"dlc": 13, "tfe": 53, "offen": 54, "idxen": 55}

# fmt: off
FORMATS = _OLD | {
    Format.SMEM: _OLD[Format.SMEM].changed(dlc=13, glc=14),
    Format.VOPD: Layout(
        0xC8000000, 2, src0_x=(8, 0), src1_x=(16, 9), op_y=(21, 17), op_x=(25, 22),
        src0_y=(40, 32), src1_y=(48, 41), vdst_y=(55, 49), vdst_x=(63, 56),
    ),
    Format.LDSDIR: Layout(0xCE000000, 1, vdst=(7, 0), slot=(15, 8), wait_vdst=(19, 16), op=(21, 20)),
    Format.VINTERP: Layout(
        0xCD000000, 2, vdst=(7, 0), wait_exp=(10, 8), op_sel=(14, 11), clamp=15, op=(22, 16),
        src0=(40, 32), src1=(49, 41), src2=(58, 50), neg=(63, 61),
    ),
    Format.MUBUF: _OLD[Format.MUBUF].changed(op=(25, 18), **_BUFFER),
    Format.MTBUF: _OLD[Format.MTBUF].changed(op=(18, 15), **_BUFFER),
    Format.MIMG: _OLD[Format.MIMG].changed(
        more_dwords=0, dim=(4, 2), unorm=7, dlc=13, glc=14, d16=17, op=(25, 18), tfe=53, sampler=(62, 58)
    ),
    Format.FLAT: _OLD[Format.FLAT].changed(offset=(11, 0), dlc=13, glc=14, segment=(17, 16), has_vaddr=55),
    Format.EXP: _OLD[Format.EXP].changed(compressed=[], vm=[]),
}
# fmt: on


def _exists(data: str, number: str) -> bool:
    if "11" in data:
        return number == "float"
    return data != "10_10_10_2" or not number.endswith("scaled")


ENCODINGS = replace(
    rdna.ENCODINGS,
    formats=FORMATS,
    counters=Layout(0, 1, expcnt=(2, 0), lgkmcnt=(9, 4), vmcnt=(15, 10)),
    buffer_formats={
        pair: code for code, pair in enumerate((pair for pair in rdna.BUFFER_FORMATS if _exists(*pair)), 1)
    },
)
