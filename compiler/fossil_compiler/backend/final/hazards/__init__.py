"""Separates the pairs of instructions that the hardware does not keep apart by itself."""

from fossil_compiler.backend.final.hazards import gcn, rdna, rdna3
from fossil_compiler.isa.targets import Hazards
from fossil_compiler.mir.model import Program

_CURES = {
    Hazards.GCN: gcn.cure,
    Hazards.RDNA1: rdna.cure_rdna1,
    Hazards.RDNA2: rdna.cure_rdna2,
    Hazards.RDNA3: rdna3.cure,
}


def insert_hazard_cures(program: Program) -> None:
    _CURES[program.target.hazards](program)
