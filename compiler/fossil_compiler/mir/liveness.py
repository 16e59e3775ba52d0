"""Which temporaries are live after each block: VGPRs along the lanes' edges, SGPRs along the wave's."""

from fossil_compiler.mir.model import SGPR, VGPR, Program


def live_out(program: Program) -> list[set[int]]:
    blocks, temps = program.blocks, program.temps
    result: list[set[int]] = [set() for _ in blocks]
    if len(blocks) == 1:
        return result
    read_first: list[set[int]] = []
    written: list[set[int]] = []
    for block in blocks:
        reads: set[int] = set()
        writes: set[int] = set()
        for instr in reversed(block.instrs + block.exits):
            for value in instr.defs:
                writes.add(value.id)
                reads.discard(value.id)
            for value in instr.srcs:
                reads.add(value.id)
        reads.discard(-1)
        read_first.append(reads)
        written.append(writes)

    for bank in (VGPR, SGPR):
        arriving = [{id for id in reads if temps[id].kind == bank} for reads in read_first]
        changed = True
        while changed:  # only what is new at a block's start moves on to its predecessors
            changed = False
            for block in reversed(blocks):
                fresh, arriving[block.index] = arriving[block.index], set()
                for predecessor in (block.preds if bank == VGPR else block.wave_preds) if fresh else ():
                    index = predecessor.index
                    new = fresh - result[index]
                    result[index] |= new
                    arriving[index] |= new - written[index]
                    changed = changed or (index >= block.index and bool(new))
    return result


def registers(program: Program) -> tuple[list[int], list[int]]:
    """How many VGPRs and how many SGPRs each temporary takes. Index -1 serves all other operands."""
    vgprs = [value.size + 3 >> 2 if value.kind == VGPR else 0 for value in program.temps]
    sgprs = [value.size + 3 >> 2 if value.kind == SGPR else 0 for value in program.temps]
    return [*vgprs, 0], [*sgprs, 0]
