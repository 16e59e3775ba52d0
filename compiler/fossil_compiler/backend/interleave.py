"""Fills the cycles in which an instruction waits for its sources with later ones that are ready.

Only vector arithmetic and interpolation move, and only up, within a short window. The rest keeps its order.
"""

from functools import cache

from fossil_compiler.backend.latency import memory_delay, timings_of
from fossil_compiler.isa.opcodes import OPCODES, Opcode
from fossil_compiler.mir.model import VGPR, Instr, Program

_WINDOW = 16
_NEVER = 1 << 60
_COPIES = {OPCODES[name] for name in ("p_copy", "p_concat", "p_extract")}


_FIXED, _PASSABLE, _MOVABLE = range(3)


@cache
def _freedom_of(op: Opcode) -> int:
    """Memory accesses stay in their clauses."""
    if op.pseudo and not op.mix:
        return _PASSABLE if op in _COPIES else _FIXED
    if op.valu or op.vintrp:
        return _MOVABLE
    return _PASSABLE if op.salu and not op.writes_exec else _FIXED


def _freedom(instr: Instr) -> int:
    """EXEC, M0, phis and some masks change in place."""
    op, defs = instr.op, instr.defs
    freedom = _freedom_of(op)
    for value in defs:
        if value.id < 0 or value in instr.srcs:
            return _FIXED
    if freedom == _MOVABLE:
        return _MOVABLE if len(defs) == 1 and defs[0].kind == VGPR else _PASSABLE
    return _FIXED if instr.fields.edge or (op.salu and not defs and not op.writes_scc) else freedom


class Interleaver:
    """Instructions are known by their places in the block as it was."""

    def __init__(self, program: Program, vgprs: list[int], limit: int) -> None:
        self._target, self._timings = program.target, timings_of(program)
        self._vgprs = vgprs  # by temporary
        self._limit = limit
        self._ready = [0] * len(vgprs)  # the cycle from which each temporary can be read
        self._now = 0
        self.peak = 0

    def run(self, instrs: list[Instr], demands: list[int], live_out: set[int]) -> list[Instr]:
        """`demands` are the VGPRs just before each instruction."""
        self._instrs, self._demands = instrs, demands
        self._freedoms = freedoms = list(map(_freedom, instrs))
        self._readers = readers = dict.fromkeys(live_out, 1)
        for instr in instrs:
            for value in instr.srcs:
                readers[value.id] = readers.get(value.id, 0) + 1
        ready, timings = self._ready, self._timings
        window: list[int] = []
        result: list[Instr] = []
        taken, count, is_open = 0, len(instrs), True
        for _ in instrs:
            is_open = is_open or not window
            while is_open and taken < count and len(window) < _WINDOW:
                window.append(taken)
                if is_open := freedoms[taken] != _FIXED:
                    for value in instrs[taken].defs:
                        ready[value.id] = _NEVER
                taken += 1
            start = self._start(instrs[window[0]])
            instr = instrs[window.pop(self._choose(window, start) if start > self._now else 0)]
            for value in instr.srcs:
                readers[value.id] -= 1
            op = instr.op
            issue, delay = (0, 0) if op in _COPIES else timings[op]
            if op.counted:
                delay = memory_delay(instr, self._target)[1]
            for value in instr.defs:
                ready[value.id] = self._now + delay
            self._now += issue
            result.append(instr)
        return result

    def _start(self, instr: Instr) -> int:
        start, ready = 0, self._ready
        for value in instr.srcs:
            if ready[value.id] > start and value.id >= 0:
                start = ready[value.id]
        return start

    def _choose(self, window: list[int], soonest: int) -> int:
        """The first that can start now, or else the soonest. Also advances the clock to its start."""
        instrs, demands, freedoms, ready = self._instrs, self._demands, self._freedoms, self._ready
        best = best_growth = highest = 0
        for index, place in enumerate(window):
            if demands[place] > highest:
                highest = demands[place]
            if freedoms[place] != _MOVABLE:
                continue
            instr = instrs[place]
            for value in instr.srcs:
                if ready[value.id] >= soonest and value.id >= 0:
                    break
            else:
                growth = self._growth(instr)
                if growth <= 0 or highest + growth <= self._limit:
                    soonest, best, best_growth = self._start(instr), index, growth
                    if soonest <= self._now:
                        break
        for place in window[:best]:
            demands[place] += best_growth
            if demands[place] > self.peak:
                self.peak = demands[place]
        if soonest > self._now:
            self._now = soonest
        return best

    def _growth(self, instr: Instr) -> int:
        """In VGPRs, were it next."""
        vgprs, srcs = self._vgprs, instr.srcs
        growth = vgprs[instr.defs[0].id]
        for value in set(srcs):
            if self._readers[value.id] == srcs.count(value):
                growth -= vgprs[value.id]
        return growth
