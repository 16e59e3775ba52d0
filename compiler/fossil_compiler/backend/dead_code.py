"""Removes machine instructions whose results nothing uses."""

from fossil_compiler.mir.model import Instr, Program


def remove_dead_instructions(program: Program) -> None:
    uses = [0] * (len(program.temps) + 1)  # the last counts for what is no temporary
    for block in program.blocks:
        for instr in block.phis + block.instrs + block.exits:
            for source in instr.srcs:
                uses[source.id] += 1
    uses[-1] = 1 << 40

    def sweep(instrs: list[Instr]) -> list[Instr]:
        kept = []
        scc_needed = False
        for instr in reversed(instrs):
            op = instr.op
            for result in instr.defs:
                if uses[result.id]:
                    break
            else:
                sets_only_scc = op.writes_scc and not scc_needed
                has_effect = op.stores or op.writes_exec or (op.writes_scc and scc_needed)
                if (instr.defs or sets_only_scc) and not has_effect and op.name != "p_start":
                    for source in instr.srcs:
                        uses[source.id] -= 1
                    continue
            scc_needed = op.reads_scc or (scc_needed and not op.writes_scc)
            kept.append(instr)
        kept.reverse()
        return kept

    for block in reversed(program.blocks):
        block.instrs = sweep(block.instrs)
        block.phis = sweep(block.phis)
