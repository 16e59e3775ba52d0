"""Two like f16 operations become one v_pk instruction, where no move is needed to pair their operands.

Each 16-bit value has at most one partner, with which it shares a register. Operands that have none yet
become partners if their instructions can write either half, so coalescing removes the p_concat.
"""

from collections.abc import Iterator
from typing import NamedTuple

from fossil_compiler.backend.combine.graph import CONCAT, EXTRACT, Term, terms
from fossil_compiler.backend.combine.narrow_samples import is_relaxed_narrowing
from fossil_compiler.backend.dead_code import remove_dead_instructions
from fossil_compiler.isa.opcodes import OPCODES, Opcode
from fossil_compiler.mir.halves import can_write_half
from fossil_compiler.mir.model import CONSTANT, NO_FIELDS, SGPR, VGPR, Fields, Instr, Program, Value, constant

_COPY, _PHI = OPCODES["p_copy"], OPCODES["p_phi"]
_NARROW_PAIR = OPCODES["v_cvt_pkrtz_f16_f32"]
_PACKED = {  # the packed form, and the sources that it must negate
    **{OPCODES[f"v_{name}_f16"]: (OPCODES[f"v_pk_{name}_f16"], 0) for name in ("add", "mul", "min", "max")},
    **{OPCODES[f"v_{name}_f16"]: (OPCODES["v_pk_fma_f16"], 0) for name in ("fma", "fmaak", "fmamk")},
    OPCODES["v_sub_f16"]: (OPCODES["v_pk_add_f16"], 0b10),
    OPCODES["v_subrev_f16"]: (OPCODES["v_pk_add_f16"], 0b01),
}
_WINDOW = 32  # instructions between the two of a pair

Halves = tuple[Value, Value]


class _Pair(NamedTuple):
    merit: int
    low: Instr
    high: Instr
    sources: list[tuple[Term, Term]]


def _packed_form(instr: Instr) -> Opcode | None:
    return _PACKED[instr.op][0] if instr.op in _PACKED and not (instr.abs or instr.omod) else None


def _packed_terms(instr: Instr) -> list[Term]:
    return [term.negated(_PACKED[instr.op][1] >> index & 1) for index, term in enumerate(terms(instr))]


def _can_move(instr: Instr) -> bool:
    op = instr.op
    if not (op is EXTRACT or op is CONCAT or (op.valu and instr.fields is NO_FIELDS and not op.mask_source)):
        return False
    return all(value.kind == VGPR for value in instr.defs)


def _dependants(instrs: list[Instr], first: int, last: int) -> list[Instr] | None:
    """What must follow if instruction `first` moves down to `last`; None if it cannot."""
    waiting, dependants = set(instrs[first].defs), []
    for instr in instrs[first + 1 : last]:
        if instr.changes_exec:
            return None
        if not waiting.isdisjoint(instr.srcs):
            if not _can_move(instr):
                return None
            waiting.update(instr.defs)
            dependants.append(instr)
    return dependants if waiting.isdisjoint(instrs[last].srcs) else None


def _replace(instrs: list[Instr], first: int, last: int, joint: list[Instr], dependants: list[Instr]) -> None:
    others = [instr for instr in instrs[first + 1 : last] if instr not in dependants]
    instrs[first : last + 1] = others + joint + dependants


class _Packer:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.producers: dict[Value, Instr] = {}
        self.partners: dict[Value, Halves | None] = {}  # None if it shares its register with something else
        self.words: dict[Halves, Value] = {}  # those that are at hand wherever their halves are
        parts: dict[tuple[Value, int], Value] = {}
        for block in program.blocks:
            for instr in block.phis + block.instrs:
                self.producers.update(dict.fromkeys(instr.defs, instr))
                if instr.op is EXTRACT and instr.defs[0].kind == VGPR:
                    self.partners[instr.defs[0]] = None
                    parts[instr.srcs[0], instr.fields.offset] = instr.defs[0]
        for (word, offset), high in parts.items():
            if offset == 2 and (word, 0) in parts:
                self._unite((parts[word, 0], high))
                self.words[parts[word, 0], high] = word
        for instr in self.producers.values():
            if instr.op is CONCAT and instr.srcs[0].size == 2:
                low, high = instr.srcs
                if low.kind == high.kind == VGPR and self._are_single((low, high)):
                    self._unite((low, high))
                else:
                    self.partners = {low: None, high: None} | self.partners

    def _unite(self, halves: Halves) -> None:
        self.partners.update(dict.fromkeys(halves, halves))

    def _are_single(self, halves: Halves) -> bool:
        return halves[0] is not halves[1] and not any(half in self.partners for half in halves)

    def _takes_either_half(self, value: Value) -> bool:
        producer = self.producers[value]
        return producer.op is _PHI or can_write_half(producer, self.program.target)

    def _merit(self, low: Term, high: Term) -> int | None:
        """How well two sources make one; None if that would take a move."""
        halves = low.value, high.value
        if low.neg != high.neg:
            return None
        if low.value.kind == high.value.kind == CONSTANT:
            return 0 if low.value.bits == high.value.bits else -2
        if low.value is high.value:
            return 0
        if halves in self.words:
            return 3
        if low.value.kind != VGPR or high.value.kind != VGPR or not all(map(self._takes_either_half, halves)):
            return None
        if self.partners.get(low.value) == halves:
            return 2
        return 1 if self._are_single(halves) and self._are_neighbours(halves) else None

    def _origin(self, value: Value) -> tuple[object, int] | None:
        """The vector that a value was loaded or interpolated in, and its place there."""
        producer = self.producers[value]
        while producer.op.valu and len(producer.srcs) == 1 and producer.srcs[0] in self.producers:
            value = producer.srcs[0]
            producer = self.producers[value]
        if producer.op.vintrp:
            fields = producer.fields
            return (
                (None, 2 * fields.slot + fields.high) if producer.op.result == "f16" else (None, fields.slot)
            )
        return (producer, producer.defs.index(value)) if len(producer.defs) > 1 else None

    def _are_neighbours(self, halves: Halves) -> bool:
        """Pairing the last component of one vector with the first of the next would spoil both."""
        low, high = map(self._origin, halves)
        if low is None or high is None:
            return self.producers[halves[0]].op is self.producers[halves[1]].op
        return high == (low[0], low[1] + 1)

    def _pairs(self, one: Instr, other: Instr) -> Iterator[_Pair]:
        for low, high in ((one, other), (other, one)):
            results = low.defs[0], high.defs[0]
            wanted = self.partners.get(results[0]) == results
            if not wanted and not self._are_single(results):
                continue
            lows, highs = _packed_terms(low), _packed_terms(high)
            for order in (highs, [highs[1], highs[0], *highs[2:]]):
                sources = list(zip(lows, order, strict=True))
                merits = [merit for halves in sources if (merit := self._merit(*halves)) is not None]
                joined = {(a.value, b.value) for a, b in sources if a.value is not b.value}
                consistent = len({half for halves in joined for half in halves}) == 2 * len(joined)
                if len(merits) == len(sources) and consistent and (total := sum(merits) + 2 * wanted) > 0:
                    yield _Pair(total, low, high, sources)

    def _source(self, halves: Halves, out: list[Instr]) -> Value:
        """A 2-byte source is broadcast."""
        low, high = halves
        if low is high or (low.kind == CONSTANT and low.bits == high.bits):
            return low
        if low.kind == CONSTANT:
            out.append(Instr(_COPY, [self.program.temp(SGPR)], [constant(high.bits << 16 | low.bits)]))
            return out[-1].defs[0]
        self._unite(halves)
        out.append(Instr(CONCAT, [self.program.temp(VGPR)], [low, high]))
        return out[-1].defs[0]

    def _joint(self, op: Opcode, srcs: list[Value], low: Instr, high: Instr) -> list[Instr]:
        """One instruction for two, and the extractions that define their results."""
        halves, word = (low.defs[0], high.defs[0]), self.program.temp(VGPR)
        self._unite(halves)
        self.words[halves] = word
        joint = Instr(op, [word], srcs)
        joint.clamp, joint.precise = low.clamp, low.precise or high.precise
        parts = [Instr(EXTRACT, [half], [word], Fields(offset=2 * i)) for i, half in enumerate(halves)]
        self.producers.update(zip(halves, parts, strict=True))
        return [joint, *parts]

    def _pair_with_a_later(self, instrs: list[Instr], first: int, op: Opcode) -> bool:
        one = instrs[first]
        found: list[tuple[_Pair, int, list[Instr]]] = []
        for last, other in enumerate(instrs[first + 1 : first + _WINDOW], first + 1):
            if _packed_form(other) is not op or other.clamp != one.clamp:
                continue
            pairs = list(self._pairs(one, other))
            if pairs and (dependants := _dependants(instrs, first, last)) is not None:
                found += [(pair, last, dependants) for pair in pairs]
        if not found:
            return False
        pair, last, dependants = max(found, key=lambda each: each[0].merit)
        before: list[Instr] = []
        srcs = [self._source((low.value, high.value), before) for low, high in pair.sources]
        joint = self._joint(op, srcs, pair.low, pair.high)
        joint[0].neg = sum(low.neg << index for index, (low, _) in enumerate(pair.sources))
        _replace(instrs, first, last, before + joint, dependants)
        return True

    def pair_arithmetic(self, instrs: list[Instr]) -> None:
        first = 0
        while first < len(instrs):
            op = _packed_form(instrs[first])
            if op is None or not self._pair_with_a_later(instrs, first, op):
                first += 1

    def pair_narrowings(self, instrs: list[Instr]) -> None:
        """RelaxedPrecision may round toward zero, which one instruction does for two values."""
        first, constant_bus = 0, self.program.target.constant_bus
        while first < len(instrs):
            one = instrs[first]
            first += 1
            halves = self.partners.get(one.defs[0]) if is_relaxed_narrowing(one) else None
            if halves is None:
                continue
            low, high = (self.producers[half] for half in halves)
            other, window = high if one is low else low, instrs[first : first + 2 * _WINDOW]
            scalars = {source for source in low.srcs + high.srcs if source.kind == SGPR}
            if is_relaxed_narrowing(other) and other in window and len(scalars) <= constant_bus:
                last = first + window.index(other)
                if (dependants := _dependants(instrs, first - 1, last)) is not None:
                    joint = self._joint(_NARROW_PAIR, low.srcs + high.srcs, low, high)
                    joint[0].neg, joint[0].abs = low.neg | high.neg << 1, low.abs | high.abs << 1
                    first -= 1
                    _replace(instrs, first, last, joint, dependants)

    def reuse_words(self) -> None:
        """Halves that were taken apart, or put together before, need not be put together."""
        same: dict[Value, Value] = {}
        for block in self.program.blocks:
            made: dict[Halves, Value] = {}
            for instr in block.instrs:
                if instr.changes_exec:
                    made.clear()
                elif instr.op is CONCAT and self.partners.get(instr.srcs[0]) == (*instr.srcs,):
                    halves = instr.srcs[0], instr.srcs[1]
                    same[instr.defs[0]] = self.words.get(halves) or made.setdefault(halves, instr.defs[0])
        for block in self.program.blocks:
            for instr in block.phis + block.instrs:
                instr.srcs = [same.get(source, source) for source in instr.srcs]


def pack_halves(program: Program) -> None:
    instrs = (instr for block in program.blocks for instr in block.instrs)
    if not OPCODES["v_pk_fma_f16"].exists(program.target) or not any(
        instr.op in _PACKED or instr.relaxed or (instr.op is EXTRACT and instr.defs[0].size == 2)
        for instr in instrs
    ):
        return
    packer = _Packer(program)
    for block in program.blocks:
        packer.pair_arithmetic(block.instrs)
    for block in program.blocks if program.float16.rounding != "rtne" else ():
        packer.pair_narrowings(block.instrs)
    packer.reuse_words()
    remove_dead_instructions(program)
