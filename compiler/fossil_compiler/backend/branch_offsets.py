"""Makes every branch's offset one that the hardware can take."""

from itertools import accumulate

from fossil_compiler.backend.flow import final_branches, link_blocks
from fossil_compiler.isa.encode import instruction_encoder
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.model import Block, Fields, Instr, Program

REACH = 0x7FFF  # dwords, in either direction
_STRIDE = REACH * 7 // 8  # leaves room for the relays and padding that are still to come
_LONGEST = 5  # dwords of an instruction


def _jump(block: Block) -> Instr:
    return Instr(OPCODES["s_branch"], [], [], Fields(block=block))


class _Layout:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.encode = instruction_encoder(program.target)
        self.sizes = {block: self.size_of(block.instrs) for block in program.blocks}
        self.starts: dict[Block, int] = {}

    def size_of(self, instrs: list[Instr]) -> int:
        return sum(len(self.encode(instr)) for instr in instrs)

    def end(self, block: Block) -> int:
        return self.starts[block] + self.sizes[block]

    def first_misfit(self) -> tuple[Block, Instr, int] | None:
        blocks = self.program.blocks
        starts = accumulate((self.sizes[block] for block in blocks), initial=0)
        self.starts = dict(zip(blocks, starts, strict=False))
        for block in blocks:
            for after, branch in enumerate(reversed(final_branches(block))):
                offset = self.starts[branch.destination] - (self.end(block) - after)
                if abs(offset) > REACH or offset == self.program.target.broken_branch_offset:
                    return block, branch, offset
        return None

    def insert(self, after: Block, instrs: list[Instr], weight: float) -> Block:
        block = Block(after.loop_depth, weight)
        block.instrs = instrs
        self.sizes[block] = self.size_of(instrs)
        self.program.blocks.insert(self.program.blocks.index(after) + 1, block)
        return block

    def relay(self, branch: Instr, position: int) -> None:
        """Sends the branch to a jump near `position`. Unlike s_setpc this needs no registers or SCC."""
        host = next(block for block in self.program.blocks if self.end(block) > position)
        cut, size = 0, 0
        while (
            self.starts[host] + size < position and cut < len(host.instrs) and not host.instrs[cut].op.branch
        ):
            size += self.size_of([host.instrs[cut]])
            cut += 1
        rest = self.insert(host, host.instrs[cut:], host.weight)
        island = self.insert(host, [_jump(branch.destination)], 0.0)
        host.instrs[cut:] = [_jump(rest)]
        self.sizes[host] = size + 1
        branch.fields = Fields(block=island)


def fit_branch_offsets(program: Program) -> None:
    """Relays branches that are too long, and pads the one offset that gfx1010 gets wrong."""
    broken = program.target.broken_branch_offset
    could_be_long = _LONGEST * sum(len(block.instrs) for block in program.blocks) > REACH
    if not (could_be_long or broken) or not any(map(final_branches, program.blocks)):
        return
    layout = _Layout(program)
    while misfit := layout.first_misfit():
        block, branch, offset = misfit
        if offset == broken:
            layout.insert(block, [Instr(OPCODES["s_nop"], [], [])], block.weight)
        else:
            layout.relay(branch, layout.end(block) + (_STRIDE if offset > 0 else -_STRIDE))
    link_blocks(program)
