"""What the passes over final code share: register sets as masks, edges, and a data-flow solver."""

from collections.abc import Callable
from typing import TypeVar

from fossil_compiler.mir.model import EXEC, SGPR, VCC, VGPR, Block, Instr, Program, Value

State = TypeVar("State")

FIRST_VGPR_BIT = 128
REGISTER_BITS = FIRST_VGPR_BIT + 256
SGPR_BITS = (1 << FIRST_VGPR_BIT) - 1
EXEC_BITS = 3 << EXEC
VCC_BITS = 3 << VCC
_SPANS = {2: 1} | {4 * dwords: (1 << dwords) - 1 for dwords in range(1, 17)}


def register_mask(values: list[Value]) -> int:
    mask = 0
    for value in values:
        if value.kind == VGPR:
            mask |= _SPANS[value.size] << FIRST_VGPR_BIT + value.reg
        elif value.kind == SGPR:
            mask |= _SPANS[value.size] << value.reg
    return mask


def scalar_mask(values: list[Value]) -> int:
    mask = 0
    for value in values:
        if value.kind == SGPR:
            mask |= _SPANS[value.size] << value.reg
    return mask


def written(instr: Instr) -> int:
    return register_mask(instr.defs) | EXEC_BITS if instr.op.writes_exec else register_mask(instr.defs)


def final_branches(block: Block) -> list[Instr]:
    start = len(block.instrs)
    while start and block.instrs[start - 1].op.branch:
        start -= 1
    return block.instrs[start:]


def link_blocks(program: Program) -> None:
    """Numbers the blocks, and takes the wave's edges from the branches that are really there."""
    blocks = program.blocks
    for index, block in enumerate(blocks):
        block.index = index
        block.wave_preds = []
    for block in blocks:
        stops = block.instrs and block.instrs[-1].op.name in ("s_branch", "s_endpgm")
        following = [] if stops else blocks[block.index + 1 : block.index + 2]
        block.wave_succs = list(
            dict.fromkeys([*following, *(branch.destination for branch in final_branches(block))])
        )
        for successor in block.wave_succs:
            successor.wave_preds.append(block)


def rewrite_forward(
    program: Program,
    empty: State,
    join: Callable[[State, State], State],
    rewrite: Callable[[list[Instr], State], tuple[list[Instr], State]],
) -> None:
    """Rewrites each block under the join of every state that reaches it, loops included.

    A block's entry state only grows, so this ends even if `rewrite` is not monotonic.
    """
    blocks = program.blocks
    entries = [empty] * len(blocks)
    results = [block.instrs for block in blocks]
    stale = [True] * len(blocks)
    while any(stale):
        for index, block in enumerate(blocks):
            if not stale[index]:
                continue
            stale[index] = False
            results[index], state = rewrite(block.instrs, entries[index])
            for successor in block.wave_succs:
                entry = entries[successor.index]
                joined = state if entry is empty else join(entry, state)
                if joined != entry:
                    entries[successor.index] = joined
                    stale[successor.index] = True
    for block, instrs in zip(blocks, results, strict=True):
        block.instrs = instrs
