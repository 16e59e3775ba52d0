"""Tells gfx1100 with s_delay_alu that an ALU result is not ready, so that it runs another wave meanwhile.

The hint changes only speed: without it the wave stalls inside the ALU. One hint names two waits, the second
for an instruction up to five further on.
"""

from typing import NamedTuple

from fossil_compiler.backend.final.flow import SGPR_BITS, register_mask, scalar_mask, written
from fossil_compiler.backend.final.hazards.rdna3 import waits_for_valu
from fossil_compiler.backend.latency import timing
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.mir.model import Fields, Instr, Program

_DELAY, _SELECT = OPCODES["s_delay_alu"], OPCODES["v_cndmask_b32"]
_VALU, _TRANSCENDENTAL, _SALU = range(3)
_DEPTHS = (4, 3, 1)  # how many instructions back a hint can point, in each unit
_FIRST_CODES = (1, 5, 9)
_FARTHEST_SECOND = 5
_SKIP_SHIFT, _SECOND_SHIFT = 4, 7


class _Result(NamedTuple):
    registers: int
    ready: int  # the cycle
    is_mask: bool


def _waits_by_itself(instr: Instr, unit: int, result: _Result) -> bool:
    """Whether the hardware holds the instruction back until the result is there, hint or no hint."""
    op = instr.op
    if unit == _SALU:
        return op.smem or op.vmem or (op.valu and bool(scalar_mask(instr.defs)))
    if op.vmem or op.ds or op.export or waits_for_valu(instr):
        return True
    return (op.salu or op.smem) and bool(result.registers & SGPR_BITS) and bool(instr.srcs or instr.defs)


def _is_forwarded(instr: Instr, result: _Result) -> bool:
    """A comparison hands its mask straight to a select."""
    return result.is_mask and any(each.op is _SELECT for each in instr.fields.dual or (instr,))


def _with_delays(instrs: list[Instr], program: Program) -> list[Instr]:
    out: list[Instr] = []
    in_flight: list[list[_Result]] = [[], [], []]  # by unit, newest first
    now = 0
    half_used = -_FARTHEST_SECOND - 2  # the position of a hint that has room for a second wait
    for instr in instrs:
        op = instr.op
        pending = [
            (unit, age, result)
            for unit, results in enumerate(in_flight)
            for age, result in enumerate(results)
            if result.ready > now
        ]
        now = max([now, *(each.ready for unit, _, each in pending if _waits_by_itself(instr, unit, each))])
        issue, delay = timing(op, program)
        if op.vector_alu or (op.salu and op.format is not Format.SOPP):
            reads = register_mask(instr.srcs)
            for unit, age, result in pending:
                if result.registers & reads and result.ready > now and not _is_forwarded(instr, result):
                    code, skip = _FIRST_CODES[unit] + age, len(out) - half_used - 1
                    if skip <= _FARTHEST_SECOND:
                        both = out[half_used].fields.simm16 | skip << _SKIP_SHIFT | code << _SECOND_SHIFT
                        out[half_used].fields = Fields(simm16=both)
                        half_used = -_FARTHEST_SECOND - 2
                    else:
                        half_used = len(out)
                        out.append(Instr(_DELAY, [], [], Fields(simm16=code)))
                    now = result.ready
            unit = _SALU if op.salu else _TRANSCENDENTAL if op.transcendental else _VALU
            newest = _Result(written(instr), now + delay, op.valu and op.result == "mask")
            in_flight[unit] = [newest, *in_flight[unit][: _DEPTHS[unit] - 1]]
        now += issue
        out.append(instr)
    return out


def insert_alu_delays(program: Program) -> None:
    for block in program.blocks if _DELAY.exists(program.target) else ():
        block.instrs = _with_delays(block.instrs, program)
