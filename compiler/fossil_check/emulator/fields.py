"""The bit fields that move from one encoding to the next: lowest bit and width, by format."""

from fossil_check.emulator.chips import Encoding

Fields = dict[str, tuple[int, int]]

_BUFFER: Fields = {"offen": (12, 1), "idxen": (13, 1), "glc": (14, 1), "tfe": (55, 1)}
_IMAGE: Fields = {
    "unorm": (12, 1),
    "glc": (13, 1),
    "tfe": (16, 1),
    "lwe": (17, 1),
    "sampler": (53, 5),
    "d16": (63, 1),
}
_GCN: dict[str, Fields] = {
    "SOPP": {"vmcnt": (0, 4), "expcnt": (4, 3), "lgkmcnt": (8, 4), "message": (0, 4)},
    "SMEM": {"glc": (16, 1)},
    "DS": {"gds": (16, 1)},
    "MUBUF": _BUFFER | {"lds": (16, 1)},
    "MTBUF": _BUFFER,
    "MIMG": _IMAGE | {"da": (14, 1), "a16": (15, 1)},
    "FLAT": {"offset": (0, 13), "segment": (14, 2), "glc": (16, 1)},
    "EXP": {"compr": (10, 1), "vm": (12, 1)},
}
_RDNA = _GCN | {
    "SOPP": _GCN["SOPP"] | {"lgkmcnt": (8, 6)},
    "DS": {"gds": (17, 1)},
    "SMEM": {"glc": (16, 1), "soffset": (57, 7)},
    "MTBUF": _BUFFER | {"opcode_top": (53, 1)},
    "MIMG": _IMAGE
    | {"opcode_top": (0, 1), "address_dwords": (1, 2), "dim": (3, 3), "r128": (15, 1), "a16": (62, 1)},
    "FLAT": _GCN["FLAT"] | {"offset": (0, 12)},
}
_RDNA3_BUFFER: Fields = {"glc": (14, 1), "tfe": (53, 1), "offen": (54, 1), "idxen": (55, 1)}
_RDNA3 = _RDNA | {
    "SOPP": {"expcnt": (0, 3), "lgkmcnt": (4, 6), "vmcnt": (10, 6), "message": (0, 8)},
    "SMEM": {"glc": (14, 1), "soffset": (57, 7)},
    "MUBUF": _RDNA3_BUFFER,
    "MTBUF": _RDNA3_BUFFER,
    "MIMG": {
        "address_dwords": (0, 1),
        "dim": (2, 3),
        "unorm": (7, 1),
        "glc": (14, 1),
        "r128": (15, 1),
        "a16": (16, 1),
        "d16": (17, 1),
        "tfe": (53, 1),
        "lwe": (54, 1),
        "sampler": (58, 5),
    },
    "FLAT": {"offset": (0, 13), "glc": (14, 1), "segment": (16, 2), "sve": (55, 1)},
    "EXP": {},
}

FIELDS: dict[Encoding, dict[str, Fields]] = {"gcn": _GCN, "rdna": _RDNA, "rdna3": _RDNA3}
