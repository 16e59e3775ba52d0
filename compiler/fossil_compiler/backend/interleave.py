"""Fills the cycles in which an instruction waits for its sources with later ones that are ready.

Only vector arithmetic and interpolation move, and only up, within a short window. The rest keeps its order.
"""

from collections import Counter

from fossil_compiler.backend.latency import memory_delay, timing
from fossil_compiler.isa.opcodes import OPCODES, Opcode
from fossil_compiler.mir.model import VGPR, Instr, Program

_WINDOW = 16
_NEVER = 1 << 60
_COPIES = {OPCODES[name] for name in ("p_copy", "p_concat", "p_extract")}


def _is_placeholder(op: Opcode) -> bool:
    return op.pseudo and not op.mix


def _can_move(instr: Instr) -> bool:
    op = instr.op
    return (
        (op.valu or op.vintrp)
        and not _is_placeholder(op)
        and len(instr.defs) == 1
        and instr.defs[0].kind == VGPR
    )


def _can_be_passed(instr: Instr) -> bool:
    """Memory accesses stay in their clauses. EXEC, M0, phis and some masks change in place."""
    op = instr.op
    if _is_placeholder(op):
        is_plain = op in _COPIES and not instr.fields.edge
    else:
        is_plain = (
            op.valu or op.vintrp or (op.salu and bool(instr.defs or op.writes_scc) and not op.writes_exec)
        )
    return is_plain and all(value.id >= 0 and value not in instr.srcs for value in instr.defs)


class _Entry:
    __slots__ = ("demand", "instr", "moves", "passable", "sources")

    def __init__(self, instr: Instr, demand: int) -> None:
        self.instr = instr
        self.demand = demand  # VGPRs, just before it
        self.passable = _can_be_passed(instr)
        self.moves = self.passable and _can_move(instr)
        self.sources = {value.id for value in instr.srcs if value.id >= 0}


class Interleaver:
    def __init__(self, program: Program, vgprs: list[int], limit: int) -> None:
        self.program = program
        self.vgprs = vgprs  # by temporary
        self.limit = limit
        self.peak = 0
        self.ready = [0] * len(vgprs)  # the cycle from which each temporary can be read
        self.now = 0

    def run(self, instrs: list[Instr], demands: list[int], live_out: set[int]) -> list[Instr]:
        entries = list(map(_Entry, instrs, demands))
        readers = Counter([id for entry in entries for id in entry.sources])
        window: list[_Entry] = []
        result: list[Instr] = []
        taken, is_open = 0, True
        while len(result) < len(entries):
            is_open = is_open or not window
            while is_open and len(window) < _WINDOW and taken < len(entries):
                window.append(entries[taken])
                is_open = entries[taken].passable
                for value in instrs[taken].defs if is_open else ():
                    self.ready[value.id] = _NEVER
                taken += 1
            entry = window.pop(self._choose(window, readers, live_out))
            for id in entry.sources:
                readers[id] -= 1
            self._issue(entry.instr)
            result.append(entry.instr)
        return result

    def _choose(self, window: list[_Entry], readers: Counter[int], live_out: set[int]) -> int:
        """The first that can start now, or else the soonest. Also advances the clock to its start."""
        ready, vgprs = self.ready.__getitem__, self.vgprs
        soonest = max(map(ready, window[0].sources), default=0)
        best = best_growth = 0
        highest = window[0].demand
        for index, entry in enumerate(window):
            if soonest <= self.now:
                break
            if entry.demand > highest:
                highest = entry.demand
            if entry.moves and (start := max(map(ready, entry.sources), default=0)) < soonest:
                freed = sum(vgprs[id] for id in entry.sources if readers[id] == 1 and id not in live_out)
                growth = vgprs[entry.instr.defs[0].id] - freed
                if growth <= 0 or highest + growth <= self.limit:
                    soonest, best, best_growth = start, index, growth
        for entry in window[:best]:
            entry.demand += best_growth
            self.peak = max(self.peak, entry.demand)
        self.now = max(self.now, soonest)
        return best

    def _issue(self, instr: Instr) -> None:
        op = instr.op
        issue, delay = (0, 0) if op in _COPIES else timing(op, self.program)
        if op.counted:
            delay = memory_delay(instr, self.program.target)[1]
        for value in instr.defs:
            self.ready[value.id] = self.now + delay
        self.now += issue
