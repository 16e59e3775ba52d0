"""The encodings of gfx1010 and gfx1030, as changes to GCN's."""

from fossil_compiler.emit.encodings import gcn
from fossil_compiler.emit.encodings.layout import Encodings
from fossil_compiler.emit.memory import DATA_FORMATS, DIMENSIONS, NUMBER_FORMATS
from fossil_compiler.isa.opcodes import Format

_OLD = gcn.FORMATS
FORMATS = _OLD | {
    Format.SMEM: _OLD[Format.SMEM].changed(0xF4000000, dlc=14, adds_soffset=[], immediate=[]),
    Format.VOP3: _OLD[Format.VOP3].changed(0xD4000000),
    Format.VOP3P: _OLD[Format.VOP3P].changed(0xCC000000),
    Format.VINTRP: _OLD[Format.VINTRP].changed(0xC8000000),
    Format.DS: _OLD[Format.DS].changed(op=(25, 18)),
    Format.MUBUF: _OLD[Format.MUBUF].changed(dlc=15),
    Format.MTBUF: _OLD[Format.MTBUF].changed(dlc=15, op=[(18, 16), (53, 53)]),
    Format.MIMG: _OLD[Format.MIMG].changed(more_dwords=(2, 1), dim=(5, 3), dlc=7, layered=[]),
    Format.FLAT: _OLD[Format.FLAT].changed(offset=(10, 0), dlc=12),
    Format.EXP: _OLD[Format.EXP].changed(0xF8000000),
}


def _number_formats(data: str) -> list[str]:
    names = list(NUMBER_FORMATS)
    if data.startswith("32"):
        return names[4:]
    return names if "16" in data or "11" in data else names[:-1]


def _scalar_offsets(register: int | None, offset: int, null: int) -> dict[str, int]:
    return {"soffset": null if register is None else register, "offset": offset}


# One field numbers the pairs that exist, from 1.
BUFFER_FORMATS = [(data, number) for data in DATA_FORMATS for number in _number_formats(data)]

ENCODINGS = Encodings(
    FORMATS,
    counters=gcn.ENCODINGS.counters.changed(lgkmcnt=(13, 8)),
    buffer_formats={pair: code for code, pair in enumerate(BUFFER_FORMATS, 1)},
    scalar_offsets=_scalar_offsets,
    image_shape=lambda dim: {"dim": DIMENSIONS.index(dim)},
)
