"""Machine opcodes."""

from enum import Enum


class Format(Enum):
    PSEUDO = "pseudo"
    SOP1 = "sop1"
    SOP2 = "sop2"
    SOPK = "sopk"
    SOPC = "sopc"
    SOPP = "sopp"
    SMEM = "smem"
    VOP1 = "vop1"
    VOP2 = "vop2"
    VOPC = "vopc"
    VOP3 = "vop3"
    VOP3P = "vop3p"
    VINTRP = "vintrp"
    DS = "ds"
    MUBUF = "mubuf"
    MTBUF = "mtbuf"
    MIMG = "mimg"
    EXP = "exp"


class Opcode:
    name: str
    format: Format  # the shortest encoding
    valu: bool  # VOP1, VOP2, VOPC, VOP3 or VOP3P
    swapped: "Opcode | None"  # computes the same with the first two sources exchanged; may be itself
    reads_scc: bool
    writes_scc: bool
    tied: int | None  # the source that shares the result's register


OPCODES: dict[str, Opcode] = {}
