"""Tells gfx1100 with s_delay_alu that an ALU result is not ready, so that it runs another wave meanwhile.

The hint changes only speed: without it the wave stalls inside the ALU. One hint names two waits, the second
for an instruction up to five further on.
"""

from fossil_compiler.backend.flow import register_mask, written
from fossil_compiler.backend.hazards.rdna3 import waits_for_valu
from fossil_compiler.backend.latency import timing
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.mir.model import Fields, Instr, Program

_DELAY = OPCODES["s_delay_alu"]
_VALU, _TRANSCENDENTAL, _SALU = range(3)
_DEPTHS = (4, 3, 1)  # how many instructions back a hint can point, in each unit
_FIRST_CODES = (1, 5, 9)
_FARTHEST_SECOND = 5
_SKIP_SHIFT, _SECOND_SHIFT = 4, 7


def _with_delays(instrs: list[Instr], program: Program) -> list[Instr]:
    result: list[Instr] = []
    in_flight: list[list[tuple[int, int]]] = [[], [], []]  # newest first: registers, and when they are ready
    now = 0
    half_used = -_FARTHEST_SECOND - 2  # the position of a hint that has room for a second wait
    for instr in instrs:
        op = instr.op
        issue, delay = timing(op, program)
        if op.vector_alu or (op.salu and op.format is not Format.SOPP):
            reads = register_mask(instr.srcs)
            for unit, results in enumerate(in_flight):
                for age, (registers, ready) in enumerate(results):
                    if registers & reads and ready > now:
                        code, skip = _FIRST_CODES[unit] + age, len(result) - half_used - 1
                        if skip <= _FARTHEST_SECOND:
                            first = result[half_used].fields.simm16
                            result[half_used].fields = Fields(
                                simm16=first | skip << _SKIP_SHIFT | code << _SECOND_SHIFT
                            )
                            half_used = -_FARTHEST_SECOND - 2
                        else:
                            half_used = len(result)
                            result.append(Instr(_DELAY, [], [], Fields(simm16=code)))
                        now = ready
                        break
            unit = _SALU if op.salu else _TRANSCENDENTAL if op.transcendental else _VALU
            in_flight[unit] = [(written(instr), now + delay), *in_flight[unit][: _DEPTHS[unit] - 1]]
        elif waits_for_valu(instr):
            in_flight = [[], [], []]
        now += issue
        result.append(instr)
    return result


def insert_alu_delays(program: Program) -> None:
    for block in program.blocks if _DELAY.exists(program.target) else ():
        block.instrs = _with_delays(block.instrs, program)
