"""Makes every branch's offset one that the hardware can take."""

from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate

from fossil_compiler.backend.final.flow import final_branches, link_blocks
from fossil_compiler.emit.encode import instruction_encoder
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.model import Block, Fields, Instr, Program

REACH = 0x7FFF  # dwords, in either direction
_SPACING = REACH // 4  # between the places for relays. Going three of them leaves room for code to grow
_LONGEST = 5  # dwords of an instruction


def _jump(block: Block) -> Instr:
    return Instr(OPCODES["s_branch"], [], [], Fields(block=block))


class _Layout:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.encode = instruction_encoder(program.target)
        self.sizes = {block: self.size_of(block.instrs) for block in program.blocks}

    def size_of(self, instrs: list[Instr]) -> int:
        return sum(len(self.encode(instr)) for instr in instrs)

    def new_block(self, instrs: list[Instr], like: Block, weight: float) -> Block:
        block = Block(like.loop_depth, weight)
        block.instrs = instrs
        self.sizes[block] = self.size_of(instrs)
        return block

    def improve(self) -> bool:
        """Relays each branch that is too long, or else pads each broken offset. Returns whether it did."""
        blocks = self.program.blocks
        starts = list(accumulate((self.sizes[block] for block in blocks), initial=0))
        start_of = dict(zip(blocks, starts, strict=False))
        too_long: defaultdict[int, list[Instr]] = defaultdict(list)  # by the place of their relay
        padded = []
        for block, end in zip(blocks, starts[1:], strict=True):
            for after, branch in enumerate(reversed(final_branches(block))):
                offset = start_of[branch.destination] - (end - after)
                if abs(offset) > REACH:
                    too_long[(end // _SPACING + (3 if offset > 0 else -2)) * _SPACING].append(branch)
                elif offset == self.program.target.broken_branch_offset:
                    padded.append(block)
        added: defaultdict[Block, list[Block]] = defaultdict(list)
        for place in sorted(too_long, reverse=True):  # a cut leaves what is before it where it was
            host = blocks[bisect_right(starts, place) - 1]
            added[host][:0] = self.relay(too_long[place], host, place - start_of[host])
        for block in () if too_long else padded:
            added[block].append(self.new_block([Instr(OPCODES["s_nop"], [], [])], block, block.weight))
        self.program.blocks = [each for block in blocks for each in (block, *added.get(block, ()))]
        return bool(added)

    def relay(self, branches: list[Instr], host: Block, position: int) -> list[Block]:
        """Cuts `host` open for jumps that pass the branches on. Unlike s_setpc they need no registers."""
        instrs, cut, size = host.instrs, 0, 0
        while cut < len(instrs) and not instrs[cut].op.branch:
            if size >= position and not (instrs[cut].op.vmem or instrs[cut].op.smem):  # not inside a clause
                break
            size += len(self.encode(instrs[cut]))
            cut += 1
        rest = self.new_block([], host, host.weight)
        rest.instrs, self.sizes[rest] = instrs[cut:], self.sizes[host] - size
        instrs[cut:], self.sizes[host] = [_jump(rest)], size + 1
        relays: dict[Block, Block] = {}
        for branch in branches:
            if branch.destination not in relays:
                relays[branch.destination] = self.new_block([_jump(branch.destination)], host, 0.0)
            branch.fields = Fields(block=relays[branch.destination])
        return [*relays.values(), rest]


def _could_need_it(program: Program) -> bool:
    """From the numbers of instructions alone, since their sizes take an encoding."""
    blocks, broken = program.blocks, program.target.broken_branch_offset
    starts = list(accumulate((len(block.instrs) for block in blocks), initial=0))
    start_of = dict(zip(blocks, starts, strict=False))
    for block, end in zip(blocks, starts[1:], strict=True):
        for after, branch in enumerate(reversed(final_branches(block))):
            passed = start_of[branch.destination] - (end - after)
            if _LONGEST * abs(passed) > REACH or (broken and passed <= broken <= _LONGEST * passed):
                return True
    return False


def fit_branch_offsets(program: Program) -> None:
    """Relays branches that are too long, and pads the one offset that gfx1010 gets wrong."""
    if _could_need_it(program):
        layout = _Layout(program)
        while layout.improve():
            pass
        link_blocks(program)
