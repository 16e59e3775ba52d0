"""How long one wave takes when it has its SIMD to itself. docs/compiler/statistics.md gives the model."""

from collections.abc import Mapping

from fossil_compiler.emit.memory import wait_counts
from fossil_compiler.isa.dual import SECOND_HALVES
from fossil_compiler.isa.opcodes import OPCODES, Format, Opcode
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.model import ABSENT, CONSTANT, SGPR, Instr, Program

_WAITS = {OPCODES["s_waitcnt"], OPCODES["s_waitcnt_vscnt"]}
_FMA = OPCODES["v_fma_f32"]
_BOTH_ALUS = {*SECOND_HALVES, _FMA}


def is_slow(op: Opcode, target: Target) -> bool:
    """Whether a VALU opcode runs at a quarter of the full rate."""
    if op.transcendental or op.quarter_rate:
        return True
    return (op.conversion and target.slow_conversions) or (op is _FMA and target.slow_fma)


class _Timings(dict[Opcode, tuple[int, int]]):
    def __init__(self, target: Target, wave_size: int) -> None:
        self._target, self._wave_size = target, wave_size

    def __missing__(self, op: Opcode) -> tuple[int, int]:
        self[op] = self._of(op, self._target)
        return self[op]

    def _of(self, op: Opcode, target: Target) -> tuple[int, int]:
        if not target.pipelined:
            return (16, 0) if op.export or is_slow(op, target) else (4, 0)
        if op.salu or op.smem:
            return 1, 2
        issue, delay = (4, 10 if op.transcendental else 8) if is_slow(op, target) else (1, 5)
        if self._wave_size == 32 or (op in _BOTH_ALUS and target.two_alus):
            return issue, delay
        return 2 * issue, issue + delay  # once for each half of the wave


_TIMINGS: dict[tuple[str, int], _Timings] = {}


def timings_of(program: Program) -> Mapping[Opcode, tuple[int, int]]:
    """Cycles until the next instruction can issue, and until an ALU result can be read."""
    target, size = program.target, program.launch.wave_size
    return _TIMINGS.setdefault((target.name, size), _Timings(target, size))


def memory_delay(instr: Instr, target: Target) -> tuple[str, int]:
    op = instr.op
    if op.vmem:
        return ("vscnt" if not instr.defs and target.counters.vscnt else "vmcnt"), 320
    if op.smem:
        likely_cached = instr.srcs[0].size == 8 or instr.srcs[-1].kind in (ABSENT, CONSTANT)
        return "lgkmcnt", 30 if likely_cached else 200
    return ("lgkmcnt", 20) if op.ds else ("expcnt", 16)


def _wait(in_flight: list[int], count: int, now: int) -> int:
    """When no more than `count` accesses are left."""
    finished = max(len(in_flight) - count, 0)
    now = max([now, *in_flight[:finished]])
    del in_flight[:finished]
    return now


def latency(program: Program) -> int:
    """Blocks run in layout order, and what is still in flight carries over to the next."""
    target = program.target
    pipelined = target.pipelined
    timings = timings_of(program)
    in_flight: dict[str, list[int]] = {"vmcnt": [], "vscnt": [], "lgkmcnt": [], "expcnt": []}
    ready = ([0] * 256, [0] * 128)  # by bank and register
    now, total = 0, 0.0
    for block in program.blocks:
        start = now
        for instr in block.instrs:
            op = instr.op
            issue, delay = timings[op]
            if op in _WAITS:
                counts = wait_counts(instr) if op.name == "s_waitcnt" else {"vscnt": instr.fields.simm16}
                for counter, count in counts.items():
                    now = _wait(in_flight[counter], count, now)
            elif pipelined:
                if op.format is Format.VINTERP:
                    now = _wait(in_flight["expcnt"], instr.fields.wait_exp, now)
                for source in instr.srcs:
                    if source.kind <= SGPR and ready[source.kind][source.reg] > now:
                        now = ready[source.kind][source.reg]
            if op.counted:
                counter, delay = memory_delay(instr, target)
                in_flight[counter].append(now + delay)
            elif pipelined:
                for result in instr.defs:
                    ready[result.kind][result.reg] = now + delay
            now += issue
        total += (now - start) * block.weight
    return round(total)
