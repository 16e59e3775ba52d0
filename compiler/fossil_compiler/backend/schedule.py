"""Moves loads up into clauses, with whatever computes their addresses, while registers allow.

One wait then covers a clause of scalar loads, and the latencies of vector loads overlap.
"""

from fossil_compiler.backend.interleave import Interleaver
from fossil_compiler.mir.liveness import live_out, registers
from fossil_compiler.mir.model import EXEC, Block, Instr, Program

_SGPR_SHIFT = 16  # demand is one number: VGPRs in the low bits, SGPRs above
_VGPRS = (1 << _SGPR_SHIFT) - 1
_FREE_SGPRS = 72
_WINDOW = {"vmem": 128, "ds": 32, "smem": 160}
_LONGEST_CLAUSE = 16
_HEAD_START = 24  # instructions by which a load that joins no clause moves up


def schedule(program: Program) -> None:
    """Also measures the register demand, which it does even when it is switched off."""
    vgprs, sgprs = registers(program)
    weight = [v | s << _SGPR_SHIFT for v, s in zip(vgprs, sgprs, strict=True)]
    live = live_out(program)
    blocks = [_BlockScheduler(block, live[block.index], weight) for block in program.blocks]
    demands = [demand for block in blocks for demand in block.demand]
    peak_vgprs = _most_vgprs(demands)
    peak_sgprs = max(demands) >> _SGPR_SHIFT
    program.counts |= {"PreVGPRs": peak_vgprs, "PreSGPRs": peak_sgprs, "PeakVGPRs": peak_vgprs}
    if not program.options.schedule:
        return
    vgpr_limit = min(_vgprs_at_equal_occupancy(peak_vgprs, program), program.options.max_vgprs - 4)
    sgpr_limit = min(_FREE_SGPRS, program.options.max_sgprs - 12)
    for block in blocks:
        accesses = {instr.op for instr in block.instrs if instr.op.counted}
        for unit in _WINDOW:
            if any(getattr(op, unit) for op in accesses):
                block.form_clauses(unit, vgpr_limit, sgpr_limit)
    program.counts["PeakVGPRs"] = max(_most_vgprs(block.demand) for block in blocks)
    if program.options.interleave and program.target.pipelined:
        _interleave(program, blocks, vgprs, vgpr_limit)


def _most_vgprs(demands: list[int]) -> int:
    return max(map(_VGPRS.__and__, demands))


def _interleave(program: Program, blocks: "list[_BlockScheduler]", vgprs: list[int], limit: int) -> None:
    """It may fill up the last granule of registers, or take one more if too little of that is left."""
    granule, peak = program.vgpr_granule, program.counts["PeakVGPRs"]
    interleaver = Interleaver(program, vgprs, min(limit, -(-(peak + 4) // granule) * granule - 2))
    for block in blocks:
        demands = [demand & _VGPRS for demand in block.demand]
        block.instrs[:] = interleaver.run(block.instrs, demands, block.live_out)
    program.counts["PeakVGPRs"] = max(peak, interleaver.peak)


def _vgprs_at_equal_occupancy(demand: int, program: Program) -> int:
    """Less a register or two, which placing vectors may waste."""
    granule, file = program.vgpr_granule, program.vgpr_file
    waves = min(file // (-(-max(demand, 1) // granule) * granule), program.target.enough_waves)
    return max(file // max(waves, 1) // granule * granule - 2, demand)


class _BlockScheduler:
    def __init__(self, block: Block, live_out: set[int], weight: list[int]) -> None:
        self.instrs = block.instrs
        self.weight = weight
        live = set(live_out)
        for instr in block.exits:
            live.update(value.id for value in instr.srcs)
        live.difference_update(
            value.id for instr in block.exits for value in instr.defs if value not in instr.srcs
        )
        self.live_out = live
        self.last_use: dict[int, int] = {}
        self.demand = [sum(weight[id] for id in live)]  # before each instruction, and after the last
        self._find_last_uses()
        self.demand[:0] = self._demand_before(self.instrs, len(self.instrs) - 1, self.demand[0])
        self._is_reordered = False

    def _find_last_uses(self) -> None:
        self.last_use = {value.id: i for i, instr in enumerate(self.instrs) for value in instr.srcs}
        self.last_use.update(dict.fromkeys(self.live_out, len(self.instrs)))

    def _demand_before(self, instrs: list[Instr], end: int, demand: int) -> list[int]:
        """The demand before each of `instrs`, if they end at position `end` with `demand` after them."""
        weight, last_use = self.weight, self.last_use
        live: dict[int, bool] = {}
        result = []
        for instr in reversed(instrs):
            for value in instr.defs:
                id = value.id
                if live[id] if id in live else last_use.get(id, -1) > end:
                    demand -= weight[id]
                live[id] = False
            for value in instr.srcs:
                id = value.id
                if not (live[id] if id in live else last_use[id] > end):
                    demand += weight[id]
                live[id] = True
            result.append(demand)
        result.reverse()
        return result

    def form_clauses(self, unit: str, vgpr_limit: int, sgpr_limit: int) -> None:
        instrs = self.instrs
        loads = [
            i
            for i, instr in enumerate(instrs)
            if instr.op.counted and getattr(instr.op, unit) and instr.defs and not instr.op.stores
        ]
        if not loads:
            return
        if self._is_reordered:
            self._find_last_uses()
            self._is_reordered = False
        clauses: list[list[Instr]] = []
        for position in loads:  # a move only permutes what lies before the next load
            load = instrs[position]
            earliest = self._earliest(position, unit)
            for clause in clauses[-3:]:
                if len(clause) < _LONGEST_CLAUSE and clause[0] in (window := instrs[earliest:position]):
                    start = earliest + window.index(clause[0])
                    if self._move(start, len(clause), position, unit, vgpr_limit, sgpr_limit):
                        clause.append(load)
                        break
            else:
                start = max(earliest, position - _HEAD_START)
                if clauses and clauses[-1][-1] in instrs[start:position]:
                    start = instrs.index(clauses[-1][-1], start) + 1
                if start < position and not self._scc_is_live(start):
                    self._move(start, 0, position, unit, vgpr_limit, sgpr_limit)
                clauses.append([load])

    def _earliest(self, position: int, unit: str) -> int:
        """Nothing moves above the arguments or M0; vector code not above EXEC, a barrier or an alias."""
        limit = max(position - _WINDOW[unit], 0)
        readonly = self.instrs[position].fields.readonly
        for i in range(position - 1, limit - 1, -1):
            instr = self.instrs[i]
            op = instr.op
            if op.valu:
                continue
            if op.name == "p_start":
                return i + 1
            sets_state = op.writes_exec or (instr.defs and instr.defs[0].id < 0)
            may_alias = op.stores and getattr(op, unit) and not readonly
            if unit != "smem" and (sets_state or may_alias or op.name in ("p_barrier", "s_barrier")):
                return i + 1
        return limit

    def _scc_is_live(self, position: int) -> bool:
        for instr in self.instrs[position : position + 3]:
            if instr.op.reads_scc or instr.op.writes_scc:
                return instr.op.reads_scc
        return False

    def _move(
        self, start: int, length: int, position: int, unit: str, vgpr_limit: int, sgpr_limit: int
    ) -> bool:
        """Put the load at `position` behind the clause at `start`, and what it needs in front of that."""
        instrs = self.instrs
        load = instrs[position]
        needed = {value.id for value in load.srcs if value.id >= 0}
        needs_scc = False
        carried, passed = [], []
        for instr in reversed(instrs[start:position]):
            op = instr.op
            wanted = needs_scc and op.writes_scc
            for value in instr.defs:
                if value.id in needed:
                    wanted = True
            if not wanted:
                passed.append(instr)
                continue
            if (
                getattr(op, unit)
                or op.vmem
                or op.ds
                or (unit == "smem" and not (op.salu or op.name == "p_concat"))
            ):
                return False  # the load would wait inside the clause
            if unit == "smem" and any(
                value.size == 8 or value.is_mask or value.reg == EXEC for value in instr.srcs
            ):
                return False  # lane masks change in place
            needs_scc = op.reads_scc or (needs_scc and not op.writes_scc)
            needed.update(value.id for value in instr.srcs if value.id >= 0)
            carried.append(instr)
        if needs_scc:
            return False
        passed.reverse()
        order = [*reversed(carried), *passed[:length], load, *passed[length:]]
        demands = self._demand_before(order, position, self.demand[position + 1])
        old = self.demand[start : position + 1]
        if max(demands) >> _SGPR_SHIFT > max(sgpr_limit, max(old) >> _SGPR_SHIFT):
            return False
        if unit != "smem" and _most_vgprs(demands) > vgpr_limit:
            return False
        instrs[start : position + 1] = order
        self.demand[start : position + 1] = demands
        self._is_reordered = True
        return True
