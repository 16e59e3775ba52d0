"""The hazards of gfx803 and gfx900, which all need wait states:

first                              then                                  wait states
s_setreg                           s_setreg                              2
VALU writes an SGPR                VMEM reads it                         5
VALU writes an SGPR                it selects a lane                     4
VALU writes a VGPR, or EXEC        DPP reads it                          2, or 5
a store of over 64 bits            VALU overwrites its data              1
SALU writes M0 (gfx900)            interpolation                         1
"""

from collections.abc import Callable, Iterator

from fossil_compiler.backend.final.flow import EXEC_BITS, SGPR_BITS, register_mask, scalar_mask
from fossil_compiler.backend.final.hazards.wait_states import Cause, insert_wait_states
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.model import M0, SGPR, Instr, Program

_SETREG = OPCODES["s_setreg_imm32_b32"]


def _valu_writes(mask: int) -> Callable[[Instr], bool]:
    return lambda first: first.op.valu and bool(register_mask(first.defs) & mask)


def _is_wide_store(instr: Instr) -> bool:
    op = instr.op
    return (
        op.stores
        and (op.buffer or op.flat)
        and op.sources[0] in ("b96", "b128")
        and instr.srcs[1].kind != SGPR
    )


def cure(program: Program) -> None:
    def causes(instr: Instr, previous: Instr | None) -> Iterator[Cause]:
        op = instr.op
        if op.vmem:
            yield 5, _valu_writes(scalar_mask(instr.srcs) | EXEC_BITS)
        elif op is _SETREG:
            yield 2, lambda first: first.op is _SETREG
        elif op.lane_select:
            yield 4, _valu_writes(scalar_mask(instr.srcs[1:2]))
        elif instr.fields.dpp:
            read = register_mask(instr.srcs) & ~SGPR_BITS
            yield (
                2,
                lambda first: (first.op.valu or first.op.vintrp) and bool(register_mask(first.defs) & read),
            )
            yield 5, _valu_writes(EXEC_BITS)
        elif op.vintrp and program.target.interpolation_waits_for_m0:
            yield 1, lambda first: first.op.salu and bool(scalar_mask(first.defs) >> M0.reg & 1)
        if (previous is None or previous.op.stores) and (op.valu or op.vintrp):
            overwritten = register_mask(instr.defs) & ~SGPR_BITS
            yield 1, lambda first: _is_wide_store(first) and bool(register_mask(first.srcs[3:]) & overwritten)

    insert_wait_states(program, causes)
