"""Pairs independent VALU instructions of a wave32 into VOPD, by moving the later one up."""

from typing import NamedTuple

from fossil_compiler.backend.final.flow import register_mask, written
from fossil_compiler.emit import forms
from fossil_compiler.isa.dual import FIRST_HALVES, SECOND_HALVES
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.constants import is_literal
from fossil_compiler.mir.model import SGPR, VGPR, Fields, Instr, Program

_DUAL = OPCODES["v_dual"]
_WINDOW = 16
_BANKS = (4, 4, 2)  # of each source's port, which the two halves share


class _Half(NamedTuple):
    instr: Instr
    banks: int  # four bits for each port
    swapped_banks: int | None  # with the first two sources exchanged, if they can be
    scalars: frozenset[int]
    literals: frozenset[int]


def _banks(instr: Instr, order: tuple[int, ...]) -> int:
    sources = [instr.srcs[index] for index in order[: len(instr.srcs)]]
    return sum(
        1 << 4 * port + source.reg % _BANKS[port]
        for port, source in enumerate(sources)
        if source.kind == VGPR
    )


def _half(instr: Instr, target: Target) -> _Half | None:
    if instr.op not in SECOND_HALVES or any(value.size != 4 for value in instr.defs + instr.srcs):
        return None
    if forms.form_of(instr, target) != forms.SHORT:
        return None
    swaps = instr.op.swapped in SECOND_HALVES and instr.srcs[0].kind == VGPR
    return _Half(
        instr,
        _banks(instr, (0, 1, 2)),
        _banks(instr, (1, 0, 2)) if swaps else None,
        frozenset(source.reg for source in instr.srcs if source.kind == SGPR),
        frozenset(source.bits for index, source in enumerate(instr.srcs) if is_literal(instr, index)),
    )


def _join(one: _Half, other: _Half, target: Target) -> Instr | None:
    if one.instr.op not in FIRST_HALVES:
        one, other = other, one
    x, y, literals = one.instr, other.instr, len(one.literals | other.literals)
    if x.op not in FIRST_HALVES or (x.defs[0].reg ^ y.defs[0].reg) & 1 == 0:
        return None
    if literals > 1 or literals + len(one.scalars | other.scalars) > target.constant_bus:
        return None
    if one.banks & other.banks:
        for half, fixed in ((one, other), (other, one)):
            if half.swapped_banks is not None and not half.swapped_banks & fixed.banks:
                half.instr.commute()
                break
        else:
            return None
    return Instr(_DUAL, x.defs + y.defs, x.srcs + y.srcs, Fields(dual=(x, y)))


def _pair(instrs: list[Instr], target: Target) -> list[Instr]:
    halves = [_half(instr, target) for instr in instrs]
    accesses = [(register_mask(instr.srcs), written(instr)) for instr in instrs]
    moved = set()
    result = []
    for position, instr in enumerate(instrs):
        if position in moved:
            continue
        result.append(instr)
        one = halves[position]
        reads, writes = accesses[position]
        for later in range(position + 1, min(position + _WINDOW, len(instrs))) if one else ():
            if later in moved:
                continue
            if not instrs[later].op.valu:
                break  # it may change EXEC or MODE, and what follows a load tends to wait for it
            other, (its_reads, its_writes) = halves[later], accesses[later]
            is_free = not (its_reads & writes or its_writes & (reads | writes))
            if one and other and is_free and (dual := _join(one, other, target)):
                result[-1] = dual
                moved.add(later)
                break
            reads, writes = reads | its_reads, writes | its_writes
    return result


def pair_for_dual_issue(program: Program) -> None:
    if program.wave.size == 32 and _DUAL.exists(program.target):
        for block in program.blocks:
            block.instrs = _pair(block.instrs, program.target)
