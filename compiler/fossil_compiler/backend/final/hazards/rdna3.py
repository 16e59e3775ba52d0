"""The hazards of gfx1100. Each is cured by waiting for one of the counters of s_waitcnt_depctr.

first                                      then                                       counter
a transcendental writes a VGPR             one of the next six VALU reads it          VALU results
VALU writes a VGPR, SALU writes EXEC,      one of the next five VALU reads            VALU results
  one of the next three VALU another         both, in wave64
VALU reads a lane mask, in wave64, and     an ALU reads it                            SGPR writes
  an ALU overwrites it
VMEM or LDS uses a VGPR                    lds_param_load writes it, no VALU between  VMEM sources
VALU uses a VGPR                           lds_param_load writes it                   its own wait_vdst
"""

from dataclasses import dataclass, replace
from operator import or_

from fossil_compiler.backend.final.flow import (
    EXEC_BITS,
    SGPR_BITS,
    VCC_BITS,
    register_mask,
    rewrite_forward,
    scalar_mask,
)
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.mir.model import Block, Instr, Program, immediate

_DEPCTR = OPCODES["s_waitcnt_depctr"]
_NO_WAIT = 0xFFFF  # clearing a counter's bits waits until it is zero
_VALU_RESULTS, _VALU_SGPRS, _VMEM_SOURCES, _VALU_VCC, _SALU_SGPRS = 0xF000, 0x0E00, 0x001C, 0x0002, 0x0001
_MOST_IN_FLIGHT = 15

Ages = tuple[int, ...]
"""A mask of registers for each of the last few VALU instructions, newest first."""


def waits_for_valu(instr: Instr) -> bool:
    return instr.op is _DEPCTR and not instr.fields.simm16 & _VALU_RESULTS


@dataclass(slots=True)
class _Uncured:
    """First halves of hazards, as masks."""

    transcendental: Ages = (0,) * 6
    results: Ages = (0,) * 3
    before_exec: Ages = (0,) * 3  # the results after which EXEC has changed
    straddling: Ages = (0,) * 5  # a result, with the results of the other side of EXEC that are near it
    read_as_mask: int = 0
    mask_by_salu: int = 0  # read as a mask, and then overwritten
    mask_by_valu: int = 0
    used_by_memory: int = 0

    def join(self, other: "_Uncured") -> "_Uncured":
        return _Uncured(
            tuple(map(or_, self.transcendental, other.transcendental)),
            tuple(map(or_, self.results, other.results)),
            tuple(map(or_, self.before_exec, other.before_exec)),
            tuple(map(or_, self.straddling, other.straddling)),
            self.read_as_mask | other.read_as_mask,
            self.mask_by_salu | other.mask_by_salu,
            self.mask_by_valu | other.mask_by_valu,
            self.used_by_memory | other.used_by_memory,
        )

    def counters_before(self, instr: Instr, reads: int) -> int:
        """Those that the instruction must wait for."""
        op, counters = instr.op, 0
        if op.vector_alu:
            for registers in self.transcendental:
                if registers & reads:
                    counters = _VALU_RESULTS
            for registers in self.straddling:
                if registers and (registers & reads).bit_count() > 1:
                    counters = _VALU_RESULTS
        elif op.format is Format.LDSDIR:
            return _VMEM_SOURCES if register_mask(instr.defs) & self.used_by_memory else 0
        elif not op.salu:
            return 0
        if reads & self.mask_by_salu:
            counters |= _SALU_SGPRS
        if overwritten := reads & self.mask_by_valu:
            counters |= _VALU_VCC * bool(overwritten & VCC_BITS) | _VALU_SGPRS * bool(overwritten & ~VCC_BITS)
        return counters

    def wait(self, counters: int) -> None:
        if counters & _VALU_RESULTS:
            settled = _Uncured()
            self.transcendental, self.straddling = settled.transcendental, settled.straddling
            self.results = self.before_exec = settled.results
        if counters & _SALU_SGPRS:
            self.mask_by_salu = 0
        if counters & _VALU_VCC:
            self.mask_by_valu &= ~VCC_BITS
        if counters & _VALU_SGPRS:
            self.mask_by_valu &= VCC_BITS
        if counters & _VMEM_SOURCES:
            self.used_by_memory = 0

    def issue(self, instr: Instr, reads: int, wave64: bool) -> None:
        op, writes = instr.op, register_mask(instr.defs)
        if op.vector_alu:
            result = writes & ~SGPR_BITS
            self.used_by_memory = 0
            self.transcendental = (result if op.transcendental else 0, *self.transcendental[:-1])
            if wave64:
                near = self.before_exec[0] | self.before_exec[1] | self.before_exec[2]
                self.straddling = (near | result if near and result else 0, *self.straddling[:-1])
                self.results, self.before_exec = (result, *self.results[:-1]), (0, *self.before_exec[:-1])
                if reads & SGPR_BITS & ~EXEC_BITS:
                    self.read_as_mask = 0  # reading any SGPR ends the danger
                if writes & self.read_as_mask:
                    self.mask_by_valu |= writes & SGPR_BITS
                if op.mask_source:
                    self.read_as_mask |= scalar_mask(instr.srcs[2:]) & ~EXEC_BITS
        elif op.salu:
            if writes & self.read_as_mask:
                self.mask_by_salu |= writes
            if instr.changes_exec:
                self.before_exec = self.results
        elif op.vmem or op.ds:
            self.used_by_memory |= (reads | writes) & ~SGPR_BITS


def _valu_since_use(block: Block, position: int) -> int:
    """How many VALU instructions may still be in flight when the load at `position` writes its register."""
    register = register_mask(block.instrs[position].defs)
    count, in_order = 0, True
    for index in reversed(range(position)):
        instr = block.instrs[index]
        if count == _MOST_IN_FLIGHT or waits_for_valu(instr):
            return _MOST_IN_FLIGHT
        if instr.op.vector_alu:
            in_order = in_order and not instr.op.transcendental
            if register & register_mask(instr.defs + instr.srcs):
                return count if in_order else 0
            count += 1
    return 0 if block.wave_preds else _MOST_IN_FLIGHT


def cure(program: Program) -> None:
    wave64 = program.wave.size == 64

    def rewrite(instrs: list[Instr], entry: _Uncured) -> tuple[list[Instr], _Uncured]:
        state = replace(entry)
        result = []
        for instr in instrs:
            reads = VCC_BITS if instr.op.reads_vcc else register_mask(instr.srcs)
            if counters := state.counters_before(instr, reads):
                result.append(Instr(_DEPCTR, [], [], immediate(_NO_WAIT & ~counters)))
                state.wait(counters)
            state.issue(instr, reads, wave64)
            result.append(instr)
        return result, state

    rewrite_forward(program, _Uncured(), _Uncured.join, rewrite)
    for block in program.blocks if program.launch.stage == "fs" else ():
        for position, instr in enumerate(block.instrs):
            if instr.op.format is Format.LDSDIR:
                instr.fields = instr.fields._replace(wait_vdst=_valu_since_use(block, position))
