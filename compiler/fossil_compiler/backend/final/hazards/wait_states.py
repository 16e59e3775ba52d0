"""Hazards that pass with time. Any instruction is one wait state, and s_nop supplies the rest."""

from collections.abc import Callable, Iterable

from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.model import Block, Fields, Instr, Program

_NOP = OPCODES["s_nop"]

Cause = tuple[int, Callable[[Instr], bool]]
"""The wait states needed after an instruction that matches."""


def _missing(block: Block, instrs: list[Instr], cause: Cause) -> int:
    """The wait states still to be added after `instrs`, on the worst path that leads there."""
    states, matches = cause
    worst = 0
    paths = [(block, instrs, states)]
    reached: dict[Block, int] = {}
    while paths:
        block, instrs, left = paths.pop()
        for earlier in reversed(instrs):
            if matches(earlier):
                worst = max(worst, left)
            left -= 1 + earlier.fields.simm16 if earlier.op is _NOP else 1
            if left <= worst:
                break
        else:
            for predecessor in block.wave_preds:
                if reached.get(predecessor, 0) < left:
                    reached[predecessor] = left
                    paths.append((predecessor, predecessor.instrs, left))
    return worst


def insert_wait_states(program: Program, causes: Callable[[Instr, Instr | None], Iterable[Cause]]) -> None:
    """`causes` gets each instruction, and the one before it in its block."""
    for block in program.blocks:
        result: list[Instr] = []
        for instr in block.instrs:
            missing = 0
            for cause in causes(instr, result[-1] if result else None):
                missing = max(missing, _missing(block, result, cause))
            if missing:
                result.append(Instr(_NOP, [], [], Fields(simm16=missing - 1)))
            result.append(instr)
        block.instrs = result
