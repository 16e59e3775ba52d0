"""Live intervals as bit sets, so that interference is an AND.

Each instruction has four bits: the low and the high half of a register as it reads, then as it writes.
The bits are cut into chunks, which keeps the work on a short interval independent of the shader's size.
"""

from dataclasses import dataclass, field

from fossil_compiler.mir.halves import can_read_high, can_write_half, clears_high
from fossil_compiler.mir.model import VGPR, Instr, Program

CHUNK_SHIFT = 10
CHUNK = 1 << CHUNK_SHIFT
LOW_HALVES = ((1 << CHUNK) - 1) // 3
WRITE = 2  # the first of an instruction's write bits

Interval = dict[int, int]
"""Bits by chunk."""


def add_range(interval: Interval, start: int, end: int) -> None:
    chunk = start >> CHUNK_SHIFT
    while end > start:
        stop = min(end, chunk + 1 << CHUNK_SHIFT)
        interval[chunk] = interval.get(chunk, 0) | (1 << stop - start) - 1 << (start & CHUNK - 1)
        start, chunk = stop, chunk + 1


@dataclass
class Intervals:
    of: list[Interval]  # by temporary; a 16-bit VGPR value has only the bits of the low half
    instrs: list[Instr] = field(default_factory=list)  # an instruction's first bit is 4 times its index
    block_end: list[int] = field(default_factory=list)  # by instruction: the first bit after its block
    low_only: set[int] = field(default_factory=set)  # 16-bit values that cannot be in a high half
    clobbering: set[int] = field(default_factory=set)  # those whose instruction destroys the high half


def build_intervals(program: Program, live_out: list[set[int]]) -> Intervals:
    result = Intervals([{} for _ in program.temps])
    of = result.of
    for block in program.blocks:
        instrs = block.instrs + block.exits
        first = 4 * len(result.instrs)
        bit = end = first + 4 * len(instrs)
        result.instrs += instrs
        result.block_end += [end] * len(instrs)
        ends = dict.fromkeys(live_out[block.index], end)
        for instr in reversed(instrs):
            bit -= WRITE
            for value in instr.defs:
                if value.id >= 0:
                    stop = ends.pop(value.id, bit + 2)
                    chunk, interval = bit >> CHUNK_SHIFT, of[value.id]
                    if not interval and chunk == stop >> CHUNK_SHIFT:
                        interval[chunk] = (1 << stop - bit) - 1 << (bit & CHUNK - 1)
                    else:
                        add_range(interval, bit, stop)
            for value in instr.srcs:
                if value.id not in ends:
                    ends[value.id] = bit
            bit -= WRITE
        ends.pop(-1, None)
        for id, stop in ends.items():
            add_range(of[id], first, stop)
    halves = [value for value in program.temps if value.size == 2 and value.kind == VGPR]
    for value in halves:
        of[value.id] = {chunk: bits & LOW_HALVES for chunk, bits in of[value.id].items()}
    if halves:
        _constrain_halves(program, result)
    return result


def _constrain_halves(program: Program, intervals: Intervals) -> None:
    target = program.target
    for position, instr in enumerate(intervals.instrs):
        if instr.op.pseudo and not instr.op.valu:
            continue
        for index, value in enumerate(instr.srcs):
            if value.size == 2 and value.kind == VGPR and not can_read_high(instr, index, target):
                intervals.low_only.add(value.id)
        for value in instr.defs:
            if value.size == 2 and value.kind == VGPR and not can_write_half(instr, target):
                intervals.low_only.add(value.id)
                if clears_high(instr, target):
                    intervals.clobbering.add(value.id)
                    add_range(intervals.of[value.id], 4 * position + WRITE, 4 * position + WRITE + 2)
