"""Marks runs of like memory accesses with s_clause, so that no other wave's accesses come between them."""

from itertools import groupby

from fossil_compiler.emit import memory
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.model import Fields, Instr, Program

_CLAUSE = OPCODES["s_clause"]
_LONGEST = 32


def _kind(instr: Instr, target: Target) -> object:
    """Accesses of one kind are likely to touch neighbouring addresses. None for what joins no clause."""
    op = instr.op
    if op.smem:
        return op.format, instr.srcs[0].size == 16 and instr.srcs[0].reg + 1
    if not op.vmem or op.loads == op.stores or (op.stores and not target.store_clauses):
        return None
    is_scattered = op.format is Format.MIMG and not memory.is_consecutive(memory.image_addresses(instr))
    if is_scattered and not target.scattered_clauses:
        return None
    return op.format, op.loads, op.sampler, op.scratch, instr.srcs[0].reg


def mark_clauses(program: Program) -> None:
    target = program.target
    for block in program.blocks if _CLAUSE.exists(target) else ():
        result: list[Instr] = []
        for kind, group in groupby(block.instrs, lambda instr: _kind(instr, target)):
            run = list(group)
            for start in range(0, len(run), _LONGEST):
                clause = run[start : start + _LONGEST]
                if kind is not None and len(clause) > 1:
                    result.append(Instr(_CLAUSE, [], [], Fields(simm16=len(clause) - 1)))
                result += clause
        block.instrs = result
