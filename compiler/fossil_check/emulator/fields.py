"""The bit fields that move from one encoding to the next: lowest bit and width, by format."""

from fossil_check.emulator.chips import Encoding

Fields = dict[str, tuple[int, int]]

_OPERANDS: Fields = {"address": (32, 8), "data": (40, 8), "descriptor": (48, 5)}
_BUFFER_OPERANDS = _OPERANDS | {"offset": (0, 12), "soffset": (56, 8), "format": (19, 7)}
_IMAGE_OPERANDS = _OPERANDS | {"dmask": (8, 4)}
_FLAT_OPERANDS = _OPERANDS | {"base": (48, 7), "result": (56, 8)}
_BUFFER = _BUFFER_OPERANDS | {"offen": (12, 1), "idxen": (13, 1), "glc": (14, 1), "tfe": (55, 1)}
_IMAGE = _IMAGE_OPERANDS | {
    "unorm": (12, 1),
    "glc": (13, 1),
    "tfe": (16, 1),
    "lwe": (17, 1),
    "sampler": (53, 5),
    "d16": (63, 1),
}
_GCN: dict[str, Fields] = {
    "SOPP": {"vmcnt": (0, 4), "expcnt": (4, 3), "lgkmcnt": (8, 4), "message": (0, 4)},
    "SMEM": {"glc": (16, 1), "offset": (32, 21)},
    "DS": {"gds": (16, 1)},
    "MUBUF": _BUFFER | {"lds": (16, 1)},
    "MTBUF": _BUFFER,
    "MIMG": _IMAGE | {"da": (14, 1), "a16": (15, 1)},
    "FLAT": _FLAT_OPERANDS | {"offset": (0, 13), "segment": (14, 2), "glc": (16, 1)},
    "EXP": {"compr": (10, 1), "vm": (12, 1)},
}
_RDNA = _GCN | {
    "SOPP": _GCN["SOPP"] | {"lgkmcnt": (8, 6)},
    "DS": {"gds": (17, 1)},
    "SMEM": {"glc": (16, 1), "offset": (32, 21), "soffset": (57, 7)},
    "MTBUF": _BUFFER | {"opcode_top": (53, 1)},
    "MIMG": _IMAGE
    | {"opcode_top": (0, 1), "address_dwords": (1, 2), "dim": (3, 3), "r128": (15, 1), "a16": (62, 1)},
    "FLAT": _GCN["FLAT"] | {"offset": (0, 12)},
}
_RDNA3_BUFFER = _BUFFER_OPERANDS | {"glc": (14, 1), "tfe": (53, 1), "offen": (54, 1), "idxen": (55, 1)}
_RDNA3 = _RDNA | {
    "SOPP": {"expcnt": (0, 3), "lgkmcnt": (4, 6), "vmcnt": (10, 6), "message": (0, 8)},
    "SMEM": {"glc": (14, 1), "offset": (32, 21), "soffset": (57, 7)},
    "MUBUF": _RDNA3_BUFFER,
    "MTBUF": _RDNA3_BUFFER,
    "MIMG": _IMAGE_OPERANDS
    | {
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
    "FLAT": _FLAT_OPERANDS | {"offset": (0, 13), "glc": (14, 1), "segment": (16, 2), "sve": (55, 1)},
    "EXP": {},
    "LDSDIR": {},
}
# `glc` is the hint that makes an atomic return, or for a scalar load a scope beyond its cache.
_RDNA4_OPERANDS: Fields = {"data": (32, 8), "descriptor": (43, 5), "glc": (52, 1), "address": (64, 8)}
_RDNA4_BUFFER = _RDNA4_OPERANDS | {
    "soffset": (0, 7),
    "tfe": (22, 1),
    "format": (55, 7),
    "offen": (62, 1),
    "idxen": (63, 1),
    "offset": (72, 24),
}
_RDNA4_IMAGE = _RDNA4_OPERANDS | {
    "dim": (0, 3),
    "r128": (4, 1),
    "d16": (5, 1),
    "a16": (6, 1),
    "dmask": (22, 4),
}
_RDNA4 = _RDNA3 | {
    "SMEM": {"glc": (22, 1), "offset": (32, 24), "soffset": (57, 7)},
    "DS": {},
    "MUBUF": _RDNA4_BUFFER,
    "MTBUF": _RDNA4_BUFFER,
    "MIMG": _RDNA4_IMAGE | {"tfe": (55, 1), "fifth_address": (56, 8)},
    "VSAMPLE": _RDNA4_IMAGE | {"tfe": (3, 1), "unorm": (13, 1), "lwe": (40, 1), "sampler": (57, 5)},
    "FLAT": _RDNA4_OPERANDS
    | {
        "base": (0, 7),
        "segment": (24, 2),
        "result": (32, 8),
        "sve": (49, 1),
        "data": (55, 8),
        "offset": (72, 24),
    },
    "LDSDIR": {"vm_vsrc": (23, 1)},
}

FIELDS: dict[Encoding, dict[str, Fields]] = {"gcn": _GCN, "rdna": _RDNA, "rdna3": _RDNA3, "rdna4": _RDNA4}
