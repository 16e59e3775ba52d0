"""Tidies control flow once it is plain that an arm is short, or has no code at all."""

from fossil_compiler.backend.final.flow import link_blocks
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.mir.model import EXEC, SGPR, VCC, Block, Instr, Program, Wave

_JUMP, _END, _IF_EMPTY = OPCODES["s_branch"], OPCODES["s_endpgm"], OPCODES["s_cbranch_execz"]
_MOVES = (OPCODES["s_mov_b32"], OPCODES["s_mov_b64"])
_PAIRS = (("scc0", "scc1"), ("vccz", "vccnz"), ("execz", "execnz"))
_OPPOSITE = {
    OPCODES[f"s_cbranch_{a}"]: OPCODES[f"s_cbranch_{b}"] for pair in _PAIRS for a, b in (pair, pair[::-1])
}
_ON_VCC = {
    OPCODES[f"s_cbranch_{scc}"]: OPCODES[f"s_cbranch_{vcc}"] for scc, vcc in zip(*_PAIRS[:2], strict=True)
}


def tidy_branches(program: Program) -> None:
    blocks = program.blocks
    for block in blocks:
        _drop_mask_tests(block, program.wave)
    if len(blocks) == 1:
        _drop_dead_exec_writes(blocks, blocks[0])
        return
    short = program.target.branch_cost
    for block in reversed(blocks):
        _drop_dead_exec_writes(blocks, block)
        if target := _target(block):
            last = block.instrs[-1]
            if _can_fall_through(blocks, block, target, short if last.op is _IF_EMPTY else 0):
                block.instrs.pop()
                _drop_dead_exec_writes(blocks, block)
    _shorten_jumps(blocks)
    link_blocks(program)


def _target(block: Block) -> Block | None:
    last = block.instrs[-1] if block.instrs else None
    return last.fields.block if last else None


def _drop_mask_tests(block: Block, wave: Wave) -> None:
    """SCC may already say whether a mask is zero, and a branch can test VCC by itself."""
    instrs, test = block.instrs, wave.op("s_cmp_lg")
    for i in reversed(
        [i for i, instr in enumerate(instrs) if instr.op is test and instr.srcs[1] is wave.false]
    ):
        mask, before = instrs[i].srcs[0], instrs[i - 1] if i else None
        after = instrs[i + 1] if i + 1 < len(instrs) else None
        if (
            before
            and before.op.writes_scc
            and before.defs
            and (before.defs[0].reg, before.defs[0].size) == (mask.reg, mask.size)
        ):
            if not before.op.writes_exec:
                del instrs[i]
        elif mask.reg == VCC and after and after.op in _ON_VCC:
            after.op = _ON_VCC[after.op]
            del instrs[i]


def _can_fall_through(blocks: list[Block], block: Block, target: Block, budget: int) -> bool:
    """Whether the code that a branch skips is within budget, and harmless without lanes."""
    if target.index <= block.index:
        return False
    for index in range(block.index + 1, target.index):
        for instr in blocks[index].instrs:
            op = instr.op
            budget -= 1
            reads_a_lane = op.valu and instr.defs[0].kind == SGPR and op.result != "mask"
            if (
                budget < 0
                or reads_a_lane
                or not (
                    op.vector_alu or op.format is Format.VINTRP or (op.salu and (instr.defs or op.writes_scc))
                )
            ):
                return False
    return True


def _drop_dead_exec_writes(blocks: list[Block], block: Block) -> None:
    """EXEC written last in a block is dead if it is set again, or the wave ends, straight after."""
    instrs = block.instrs
    if len(instrs) > 1 and instrs[-1].op is _END and instrs[-2].defs and instrs[-2].defs[0].reg == EXEC:
        if instrs[-2].defs[0].kind == SGPR:
            del instrs[-2]
    elif instrs and instrs[-1].changes_exec and not instrs[-1].op.writes_exec:
        following = next((each.instrs[0] for each in _after(blocks, block) if each.instrs), None)
        if following and (following.op is _END or _sets_exec(following)):
            instrs.pop()


def _after(blocks: list[Block], block: Block) -> "map[Block]":
    return map(blocks.__getitem__, range(block.index + 1, len(blocks)))


def _sets_exec(instr: Instr) -> bool:
    return instr.op in _MOVES and instr.changes_exec


def _shorten_jumps(blocks: list[Block]) -> None:
    """A branch over a lone jump becomes the opposite branch."""
    targets = {_target(block) for block in blocks}
    for block in blocks:
        target = _target(block)
        if target is None or block.instrs[-1].op not in _OPPOSITE or not 1 < target.index - block.index < 5:
            continue
        skipped = blocks[block.index + 1 : target.index]
        code = [instr for each in skipped for instr in each.instrs]
        if len(code) == 1 and code[0].op is _JUMP and targets.isdisjoint(skipped):
            block.instrs[-1] = Instr(_OPPOSITE[block.instrs[-1].op], [], [], code[0].fields)
            for each in skipped:
                each.instrs.clear()
