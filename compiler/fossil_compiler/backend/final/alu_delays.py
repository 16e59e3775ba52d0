"""Tells gfx1100 with s_delay_alu that an ALU result is not ready, so that it runs another wave meanwhile.

The hint changes only speed: without it the wave stalls inside the ALU. One hint names two waits, the second
for an instruction up to five further on.
"""

from fossil_compiler.backend.final.flow import SGPR_BITS, register_mask, scalar_mask, written
from fossil_compiler.backend.final.hazards.rdna3 import waits_for_valu
from fossil_compiler.backend.latency import timings_of
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.mir.model import Instr, Program, immediate

_DELAY, _SELECT = OPCODES["s_delay_alu"], OPCODES["v_cndmask_b32"]
_VALU, _TRANSCENDENTAL, _SALU = range(3)
_DEPTHS = (4, 3, 1)  # how many instructions back a hint can point, in each unit
_FIRST_CODES = (1, 5, 9)
_FARTHEST_SECOND = 5
_SKIP_SHIFT, _SECOND_SHIFT = 4, 7


_Result = tuple[int, int, int, int, bool]
"""Its unit, its number among that unit's (negated), its registers, when it is ready, and if it is a mask."""


def _waits_by_itself(instr: Instr, unit: int, registers: int) -> bool:
    """Whether the hardware holds the instruction back until the result is there, hint or no hint."""
    op = instr.op
    if unit == _SALU:
        return op.smem or op.vmem or (op.valu and bool(scalar_mask(instr.defs)))
    if op.vmem or op.ds or op.export or waits_for_valu(instr):
        return True
    return (op.salu or op.smem) and bool(registers & SGPR_BITS) and bool(instr.srcs or instr.defs)


def _takes_forwarded_mask(instr: Instr) -> bool:
    """A comparison hands its mask straight to a select."""
    return any(each.op is _SELECT for each in instr.fields.dual or (instr,))


def _with_delays(instrs: list[Instr], program: Program) -> list[Instr]:
    out: list[Instr] = []
    timings = timings_of(program)
    in_flight: list[_Result] = []
    issued = [0, 0, 0]  # by unit
    now = 0
    half_used = -_FARTHEST_SECOND - 2  # the position of a hint that has room for a second wait
    for instr in instrs:
        op = instr.op
        is_alu = op.vector_alu or (op.salu and op.format is not Format.SOPP)
        reads, writes = (register_mask(instr.srcs), written(instr)) if is_alu else (0, 0)
        may_wait = not op.vector_alu or writes & SGPR_BITS
        pending, needed, start = [], [], now
        for result in in_flight:
            unit, number, registers, ready, _ = result
            if ready > start and issued[unit] + number <= _DEPTHS[unit]:
                pending.append(result)
                if may_wait and ready > now and _waits_by_itself(instr, unit, registers):
                    now = ready
                if registers & reads:
                    needed.append(result)
        in_flight = pending
        needed.sort()
        for unit, number, _, ready, is_mask in needed:
            if ready > now and not (is_mask and _takes_forwarded_mask(instr)):
                code, skip = _FIRST_CODES[unit] + issued[unit] + number - 1, len(out) - half_used - 1
                if skip <= _FARTHEST_SECOND:
                    both = out[half_used].fields.simm16 | skip << _SKIP_SHIFT | code << _SECOND_SHIFT
                    out[half_used].fields = immediate(both)
                    half_used = -_FARTHEST_SECOND - 2
                else:
                    half_used = len(out)
                    out.append(Instr(_DELAY, [], [], immediate(code)))
                now = ready
        issue, delay = timings[op]
        if is_alu:
            unit = _SALU if op.salu else _TRANSCENDENTAL if op.transcendental else _VALU
            in_flight.append((unit, -issued[unit], writes, now + delay, op.valu and op.result == "mask"))
            issued[unit] += 1
        now += issue
        out.append(instr)
    return out


def insert_alu_delays(program: Program) -> None:
    for block in program.blocks if _DELAY.exists(program.target) else ():
        block.instrs = _with_delays(block.instrs, program)
