"""Spilling: VGPRs go to scratch, SGPRs to the lanes of VGPRs set aside for them.

A spilled temporary is stored after each write and loaded before each read. A constant is made again instead.
"""

from fossil_compiler.interface import ADDRESS_HIGH
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.liveness import registers
from fossil_compiler.mir.model import (
    CONSTANT,
    NO_FIELDS,
    NONE,
    SGPR,
    VGPR,
    Block,
    Fields,
    Instr,
    Program,
    Value,
    constant,
)

_COPY = OPCODES["p_copy"]
_LOOP_COST = 8


def _delay_argument_stores(entry: Block, scratch: list[Value]) -> None:
    """They wait for the scratch descriptor, and for the helper lanes, which reload their arguments too."""
    ready = [
        position
        for position, instr in enumerate(entry.instrs, 1)
        if instr.op.name.startswith("s_wqm") or any(value in scratch for value in instr.defs)
    ]
    end = max(ready, default=0)
    entry.instrs[:end] = sorted(entry.instrs[:end], key=_is_part_of_a_store)


def _is_part_of_a_store(instr: Instr) -> bool:
    return instr.op.vmem or (instr.op is _COPY and instr.defs[0].kind == VGPR)


class Spiller:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.lane_registers: list[Value] = []
        self.lanes_used = 0
        self.scratch: list[Value] = []  # the descriptor and the wave's offset
        self.pinned: set[int] = set()  # spilling these would free nothing
        self.slots: dict[int, int] = {}
        self.constants: dict[int, Value] = {}
        self.out: list[Instr] = []

    def spill(self, bank: int, limit: int, live_out: list[set[int]]) -> bool:
        """Bring a bank's demand down to `limit`. Returns whether there was anything to spill."""
        victims = self._choose(bank, limit, live_out)
        if not victims:
            return False
        temps = self.program.temps
        self.slots = {id: -1 if id in self.constants else self._new_slot(temps[id]) for id in sorted(victims)}
        needs_descriptor = bank == VGPR and not self.scratch and not self.program.target.flat_scratch
        prologue = self._load_scratch_descriptor() if needs_descriptor else []
        for block in self.program.blocks:
            block.instrs, block.exits = self._rewrite(block.instrs), self._rewrite(block.exits)
        entry = self.program.blocks[0]
        entry.instrs[1:1] = prologue
        _delay_argument_stores(entry, self.scratch)
        return True

    def _choose(self, bank: int, limit: int, live_out: list[set[int]]) -> set[int]:
        """Wherever demand is too high, evict what lives longest for the fewest accesses."""
        program = self.program
        size = registers(program)[bank]
        worth = self._worth()
        victims: set[int] = set()
        for block in program.blocks:
            live = {id for id in live_out[block.index] if size[id]} - victims
            demand = sum(size[id] for id in live)
            for instr in reversed(block.instrs + block.exits):
                defs = {value.id for value in instr.defs if size[value.id]}
                srcs = {value.id for value in instr.srcs if size[value.id]}
                for operands in (defs, srcs):
                    # A parallel copy is split around its spilled operands, and needs one register for them.
                    needed = set() if instr.op is _COPY else operands
                    for id in operands - live - victims:
                        live.add(id)
                        demand += size[id]
                    excess = demand + sum(size[id] for id in needed & victims) - limit
                    excess += instr.op is _COPY
                    if excess > 0:
                        for id in sorted(live - needed - self.pinned, key=lambda id: (worth[id], id)):
                            victims.add(id)
                            live.remove(id)
                            demand -= size[id]
                            excess -= size[id]
                            if excess <= 0:
                                break
                    if operands is defs:
                        demand -= sum(size[id] for id in defs & live)
                        live -= defs
        return victims

    def _worth(self) -> list[float]:
        """What each temporary costs to spill, per instruction that it lives. Also pins the shortest."""
        count = len(self.program.temps) + 1
        cost, first, last, writes = [0.0] * count, [-1] * count, [0] * count, [0] * count
        position = 0
        self.constants = {}
        for block in self.program.blocks:
            weight = _LOOP_COST**block.loop_depth
            for instr in block.instrs + block.exits:
                position += 1
                for value in instr.defs + instr.srcs:
                    cost[value.id] += weight
                    last[value.id] = position
                    if first[value.id] < 0:
                        first[value.id] = position
                for value in instr.defs:
                    writes[value.id] += 1
                if instr.op is _COPY:
                    pairs = zip(instr.defs, instr.srcs, strict=True)
                    self.constants |= {value.id: source for value, source in pairs if source.kind == CONSTANT}
        self.constants = {id: value for id, value in self.constants.items() if writes[id] == 1}
        self.pinned |= {id for id in range(count - 1) if last[id] - first[id] <= 1 and writes[id] == 1}
        self.pinned |= {value.id for value in self.program.temps if value.reg >= 0}
        if self.program.launch.ngg:  # they would be stored before EXEC is set
            self.pinned |= {value.id for value in self.program.blocks[0].instrs[0].defs if value.kind == VGPR}
        return [
            cost[id] / (last[id] - first[id] + 1) / (_LOOP_COST if id in self.constants else 1)
            for id in range(count)
        ]

    def _new_slot(self, value: Value) -> int:
        counts, launch = self.program.counts, self.program.launch
        dwords = value.size + 3 >> 2
        if value.kind == VGPR:
            counts["SpillVGPRs"] = counts.get("SpillVGPRs", 0) + dwords
            launch.scratch_bytes = (launch.scratch_bytes + 3 & ~3) + 4 * dwords
            return launch.scratch_bytes - 4 * dwords
        counts["SpillSGPRs"] = counts.get("SpillSGPRs", 0) + dwords
        self.lanes_used += dwords
        while self.lanes_used > self.program.wave.size * len(self.lane_registers):
            self.lane_registers.append(Value(VGPR, 4))
        return self.lanes_used - dwords

    def _temp(self, kind: int, size: int) -> Value:
        value = self.program.temp(kind, size)
        self.pinned.add(value.id)
        return value

    def _argument(self, kind: str) -> Value:
        start = self.program.blocks[0].instrs[0]
        if (kind, 0) not in start.fields.arguments:
            start.fields = Fields(arguments=(*start.fields.arguments, (kind, 0)))
            start.defs.append(self._temp(SGPR, 4))
        return start.defs[start.fields.arguments.index((kind, 0))]

    def _load_scratch_descriptor(self) -> list[Instr]:
        table, self.scratch = self._temp(SGPR, 8), [self._temp(SGPR, 16), self._temp(SGPR, 4)]
        return [
            Instr(_COPY, [self.scratch[1]], [self._argument("scratch_offset")]),
            Instr(OPCODES["p_concat"], [table], [self._argument("driver_table"), constant(ADDRESS_HIGH)]),
            Instr(OPCODES["s_load_dwordx4"], [self.scratch[0]], [table, NONE]),
        ]

    def _emit(self, name: str, defs: list[Value], srcs: list[Value], fields: Fields = NO_FIELDS) -> None:
        self.out.append(Instr(OPCODES[name], defs, srcs, fields))

    def _in_bank(self, value: Value, bank: int) -> Value:
        if value.kind == bank and value.id >= 0:
            return value
        copy = self._temp(bank, value.size)
        self._emit("p_copy", [copy], [value])
        return copy

    def _scratch_access(self, verb: str, defs: list[Value], data: list[Value], slot: int) -> None:
        address = self._in_bank(constant(slot & ~0xFFF), VGPR) if slot > 0xFFF else NONE
        if self.program.target.flat_scratch:
            self._emit(f"scratch_{verb}", defs, [NONE, NONE, address, *data], Fields(offset=slot & 0xFFF))
        else:
            fields = Fields(offset=slot & 0xFFF, offen=slot > 0xFFF)
            self._emit(f"buffer_{verb}", defs, [*self.scratch, address, *data], fields)

    def _store(self, value: Value, bank: int, slot: int) -> None:
        if slot < 0 or value is NONE:
            return
        value = self._in_bank(value, bank)
        for i in range(value.size + 3 >> 2):
            word = value
            if value.size > 4:
                word = self._temp(bank, 4)
                self._emit("p_extract", [word], [value], Fields(offset=4 * i))
            if bank == VGPR:
                self._scratch_access(
                    "store_dword" if word.size == 4 else "store_short", [], [word], slot + 4 * i
                )
            else:
                register, lane = divmod(slot + i, self.program.wave.size)
                self._emit("v_writelane_b32", [self.lane_registers[register]], [word, constant(lane)])

    def _load(self, like: Value, slot: int) -> Value:
        if slot < 0:
            return self._in_bank(self.constants[like.id], like.kind)
        result = self._temp(like.kind, like.size)
        words = [self._temp(like.kind, 4) for _ in range(like.size >> 2)] if like.size > 4 else [result]
        for i, word in enumerate(words):
            if like.kind == VGPR:
                self._scratch_access(
                    "load_dword" if word.size == 4 else "load_ushort", [word], [], slot + 4 * i
                )
            else:
                register, lane = divmod(slot + i, self.program.wave.size)
                self._emit("v_readlane_b32", [word], [self.lane_registers[register], constant(lane)])
        if like.size > 4:
            self._emit("p_concat", [result], words)
        return result

    def _rewrite(self, instrs: list[Instr]) -> list[Instr]:
        slots = self.slots
        self.out = []
        for instr in instrs:
            if not any(value.id in slots for value in instr.defs + instr.srcs):
                self.out.append(instr)
            elif instr.op is _COPY:
                self._split_copy(instr)
            else:
                loaded = {
                    value: self._load(value, slots[value.id])
                    for value in dict.fromkeys(instr.srcs)
                    if value.id in slots
                }
                instr.srcs = [loaded.get(value, value) for value in instr.srcs]
                written = {
                    value: self._temp(value.kind, value.size) for value in instr.defs if value.id in slots
                }
                instr.defs = [written.get(value, value) for value in instr.defs]
                self.out.append(instr)
                for value, stand_in in written.items():
                    self._store(stand_in, value.kind, slots[value.id])
        return self.out

    def _split_copy(self, copy: Instr) -> None:
        """Stores, then the copies between registers, then loads. A slot that is also read is staged."""
        slots = self.slots
        pairs = [pair for pair in zip(copy.defs, copy.srcs, strict=True) if pair[0] is not pair[1]]
        read = {source.id for _, source in pairs}
        staged = []
        for result, source in pairs:
            if result.id in slots:
                slot = slots[result.id]
                if result.id in read:
                    slot = self._new_slot(result)
                    staged.append((result, slot))
                self._store(
                    self._load(source, slots[source.id]) if source.id in slots else source, result.kind, slot
                )
        kept = [pair for pair in pairs if pair[0].id not in slots and pair[1].id not in slots]
        if kept:
            self.out.append(Instr(_COPY, [pair[0] for pair in kept], [pair[1] for pair in kept], copy.fields))
        for result, source in pairs:
            if result.id not in slots and source.id in slots:
                self.out.append(
                    Instr(_COPY, [result], [self._load(source, slots[source.id])], Fields(edge=True))
                )
        for result, slot in staged:
            self._store(self._load(result, slot), result.kind, slots[result.id])
