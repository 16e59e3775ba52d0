"""Turns register constraints into parallel copies, most of which coalescing removes again."""

from fossil_compiler.backend.groups import source_groups
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.model import NO_FIELDS, VCC, VGPR, Block, Fields, Instr, Program

_COPY = OPCODES["p_copy"]


def isolate_phis(program: Program) -> None:
    """A phi becomes a copy at the end of each predecessor, also one that has another successor.

    That needs no edge to be split: the phi's register is free there, and a lane or wave that goes
    the other way writes it again before it arrives.
    """
    copies: dict[Block, Instr] = {}
    for block in program.blocks:
        for position, predecessor in enumerate(block.preds if block.phis else ()):
            if predecessor not in copies:
                copies[predecessor] = Instr(_COPY, [], [], Fields(edge=True))
                predecessor.instrs.append(copies[predecessor])
            copies[predecessor].defs += [phi.defs[0] for phi in block.phis]
            copies[predecessor].srcs += [phi.srcs[position] for phi in block.phis]
        block.phis = []


def isolate_groups(program: Program) -> None:
    """Operands that must be in consecutive registers get temporaries of their own."""
    for block in program.blocks:
        out = []
        for instr in block.instrs:
            if instr.op.vmem or instr.op.ds:
                indices = [i for group in source_groups(instr, program.target) for i in group]
                if indices:
                    out.append(Instr(_COPY, [], [instr.srcs[i] for i in indices]))
                    for i in indices:
                        instr.srcs[i] = program.temp(VGPR, max(instr.srcs[i].size, 4))
                        out[-1].defs.append(instr.srcs[i])
            out.append(instr)
        block.instrs = out


def isolate_vcc(program: Program) -> None:
    """A mask that its encoding forces into VCC is copied out at once, so nothing may come between."""
    for block in program.blocks:
        out = []
        for instr in block.instrs:
            out.append(instr)
            if instr.fields.needs_vcc:
                instr.fields = NO_FIELDS
                mask, instr.defs[-1] = instr.defs[-1], program.mask()
                instr.defs[-1].reg = VCC
                if not instr.op.carry:
                    out.append(Instr(_COPY, [mask], [instr.defs[-1]]))
        block.instrs = out
