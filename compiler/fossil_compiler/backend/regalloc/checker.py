"""Proves that registers hold what each instruction expects, without the allocator's liveness.

A location is half a register, and a name is half a dword of a temporary. The state maps each
location to the names whose value it surely holds. Copies pass names on, other definitions replace
them, and where paths join only what holds on all of them is left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from fossil_compiler.errors import InternalError
from fossil_compiler.mir.model import ABSENT, CONSTANT, M0, SGPR, VCC, VGPR, Block, Instr, Program, Value

_SGPRS, _VGPRS = 0, 1024  # the first location of each bank
_NOWHERE = -1  # the location of a constant


def check_allocation(program: Program) -> None:
    """For a program whose phis have become copies and whose temporaries have registers."""
    instrs = [(block, instr) for block in program.blocks for instr in block.instrs + block.exits]
    # SGPRs are spilled to lanes whether these are active or not, which would damage any other tenant.
    reserved = {i.defs[0].reg for _, i in instrs if i.op.name == "v_writelane_b32" and i.defs[0].id < 0}
    for block, instr in instrs:
        for problem in _broken_constraints(instr, program, reserved):
            raise InternalError(f"allocation: {instr.op.name} in block {block.index}: {problem}")
    _Flow(program).check()


def _describe(value: Value) -> str:
    register = f"{'v' if value.kind == VGPR else 's'}{value.reg}{'.h' * value.half}"
    return f"%{value.id} in {register}" if value.id >= 0 else register


def _dwords(value: Value) -> int:
    return max(1, value.size // 4)


def _broken_constraints(instr: Instr, program: Program, reserved: set[int]) -> Iterator[str]:
    for value in (*instr.defs, *instr.srcs):
        if value.id >= 0:
            yield from _misplaced(value, program)
            if value.kind == VGPR and reserved.intersection(range(value.reg, value.reg + _dwords(value))):
                yield f"{_describe(value)} shares a register with spilled SGPRs"
    for group in _groups(instr, program):
        yield from _scattered(group)
    tied = _tied_source(instr)
    if tied is not None and tied.kind != ABSENT:
        result = instr.defs[0]
        if (tied.kind, tied.reg) != (result.kind, result.reg) or (
            tied.size == result.size and tied.half != result.half
        ):
            yield f"{_describe(result)} must take the register of {_describe(tied)}"


def _misplaced(value: Value, program: Program) -> Iterator[str]:
    limit = program.options.max_vgprs if value.kind == VGPR else program.options.max_sgprs
    end = value.reg + _dwords(value)
    special = value.kind == SGPR and (VCC <= value.reg < end <= VCC + 2 or M0.reg == value.reg == end - 1)
    if value.reg < 0:
        yield f"%{value.id} has no register"
    elif end > limit and not special:
        yield f"{_describe(value)} is beyond the limit of {limit}"
    elif value.kind == SGPR and value.reg % min(_dwords(value), 4):
        yield f"{_describe(value)} is not aligned"
    elif value.half and (value.kind, value.size) != (VGPR, 2):
        yield f"{_describe(value)} cannot be in a high half"


def _first_data(instr: Instr) -> int:
    return 2 + instr.fields.addresses if instr.op.name.startswith("image_") else 3


def _groups(instr: Instr, program: Program) -> list[list[Value]]:
    """The operands that must be in consecutive registers."""
    op, srcs = instr.op, instr.srcs
    if op.ds:
        data = srcs[1:]
        is_pair = op.two_offsets or "cmpst" in op.name
        split = len(data) // 2 if is_pair else 0
        return [instr.defs, data[:split], data[split:]]
    if not op.vmem:
        return [instr.defs] if op.smem else []
    groups = [instr.defs, srcs[_first_data(instr) :]]
    addresses = srcs[2 : _first_data(instr)]
    if len(addresses) > program.target.scattered_addresses:
        groups.append(addresses)
    return groups


def _scattered(group: list[Value]) -> Iterator[str]:
    starts, size = {}, 0
    for value in group if len(group) > 1 else ():
        if value.kind == CONSTANT or value.half:
            yield "a member of a group of registers is a constant or a high half"
        if value.kind != ABSENT:
            starts[value.reg - size] = value
        size += _dwords(value)
    if len(starts) > 1:
        yield f"{', '.join(map(_describe, group))} are not consecutive"
    for start, value in starts.items():
        if start < 0 or (value.kind == SGPR and start % min(size, 4)):
            yield f"the group of {_describe(value)} is not aligned"


def _tied_source(instr: Instr) -> Value | None:
    op = instr.op
    position = _first_data(instr) if instr.returns_in_data else op.tied
    return instr.srcs[position] if position is not None and position < len(instr.srcs) else None


class _Half(NamedTuple):
    location: int
    name: int  # one bit; 0 for a fixed register


@dataclass
class _Effect:
    """What an instruction reads and writes."""

    label: str
    reads: list[tuple[_Half, Value]] = field(default_factory=list)
    writes: list[tuple[_Half, _Half | None]] = field(default_factory=list)  # with the source, if it is a copy
    undefined: list[_Half] = field(default_factory=list)  # whatever is there will do
    destroys: list[int] = field(default_factory=list)
    names: int = 0  # all that it defines


class _Bank(NamedTuple):
    """The state of the locations that follow one kind of edge."""

    holds: dict[int, int]
    defined: int  # a name that no path here defines asks nothing of a join

    def join(self, other: "_Bank") -> "_Bank":
        defined = self.defined | other.defined
        holds = {
            location: (self.holds.get(location, 0) | ~self.defined)
            & (other.holds.get(location, 0) | ~other.defined)
            & defined
            for location in self.holds.keys() | other.holds.keys()
        }
        return _Bank({location: names for location, names in holds.items() if names}, defined)


class _Flow:
    def __init__(self, program: Program) -> None:
        self._blocks = program.blocks
        self._names: dict[tuple[int, int], int] = {}
        self._constants = 0
        self._copied = 0  # names that may be in other locations than their own
        self._effects = [[*map(self._effect, block.instrs + block.exits)] for block in program.blocks]

    def _parts(self, source: Value, size: int) -> Sequence[_Half | None]:
        """None stands for each half of an undefined source, which has `size` bytes."""
        return [None] * (size // 2) if source.kind == ABSENT else self._halves(source)

    def _halves(self, value: Value) -> list[_Half]:
        count = range(value.size // 2)
        if value.kind == CONSTANT:
            names = [self._name(-1, value.bits >> 16 * index & 0xFFFF) for index in count]
            for name in names:
                self._constants |= name
            return [_Half(_NOWHERE, name) for name in names]
        first = (_VGPRS if value.kind == VGPR else _SGPRS) + 2 * value.reg + value.half
        return [_Half(first + index, self._name(value.id, index) if value.id >= 0 else 0) for index in count]

    def _name(self, owner: int, part: int) -> int:
        return 1 << self._names.setdefault((owner, part), len(self._names))

    def _effect(self, instr: Instr) -> _Effect:
        name = instr.op.name
        effect = _Effect(name)
        for source in instr.srcs:
            effect.reads += [(half, source) for half in self._halves(source)] if source.id >= 0 else []
        if name == "p_copy":
            for result, source in zip(instr.defs, instr.srcs, strict=True):
                self._add_copy(effect, instr, result, self._parts(source, result.size))
        elif name == "p_concat":
            [result], sizes = instr.defs, [source.size for source in instr.srcs]
            missing = (result.size - sum(sizes)) // max(1, sizes.count(0))
            parts = [half for source in instr.srcs for half in self._parts(source, missing)]
            self._add_copy(effect, instr, result, parts)
        elif name == "p_extract":
            [result], offset = instr.defs, instr.fields.offset
            self._add_copy(effect, instr, result, self._parts(instr.srcs[0], 64)[offset // 2 :])
        else:
            for result in instr.defs:
                self._add_definition(effect, instr, result, [])
        return effect

    def _add_copy(
        self, effect: _Effect, instr: Instr, result: Value, sources: Sequence[_Half | None]
    ) -> None:
        for source in sources:
            self._copied |= source.name if source else 0
        self._copied |= self._add_definition(effect, instr, result, sources)

    def _add_definition(
        self, effect: _Effect, instr: Instr, result: Value, sources: Sequence[_Half | None]
    ) -> int:
        """Gives the names defined. Halves beyond `sources` get a new value."""
        names = 0
        for index, half in enumerate(self._halves(result)):
            names |= half.name
            source = sources[index] if index < len(sources) else None
            if index < len(sources) and (source is None or source == (half.location, 0)):
                effect.undefined.append(half)
                continue
            effect.writes.append((half, source))
            stays = source is not None and source.location == half.location
            if result.size == 2 and not stays and not (instr.keep_half and result.kind == VGPR):
                effect.destroys.append(half.location ^ 1)
        effect.names |= names
        return names

    def check(self) -> None:
        """Finds the states first, since they only shrink, and then judges the reads."""
        ends: dict[int, tuple[_Bank, _Bank]] = {}
        stale = {0}
        while stale:
            for block in self._blocks:
                if block.index in stale:
                    stale.remove(block.index)
                    end = self._run(block, ends, judge=False)
                    if end != ends.get(block.index):
                        ends[block.index] = end
                        stale.update(successor.index for successor in (*block.succs, *block.wave_succs))
        for block in self._blocks:
            if block.index in ends:
                self._run(block, ends, judge=True)

    def _run(self, block: Block, ends: dict[int, tuple[_Bank, _Bank]], judge: bool) -> tuple[_Bank, _Bank]:
        starts = []
        for side, preds in enumerate((block.wave_preds, block.preds)):
            known = [ends[pred.index][side] for pred in preds if pred.index in ends]
            starts.append(reduce(_Bank.join, known) if known else _Bank({}, 0))
        # The wave may enter a block that no lane can, and there VGPRs do not matter.
        has_lanes = block.index == 0 or block.preds
        holds, defined = starts[0].holds | starts[1].holds, self._constants
        for effect in self._effects[block.index]:
            for (location, name), value in effect.reads if judge else ():
                if not holds.get(location, 0) & name and (has_lanes or location < _VGPRS):
                    raise InternalError(
                        f"allocation: {effect.label} in block {block.index} reads {_describe(value)}, "
                        "but on some path the register holds something else"
                    )
            if effect.names or effect.writes:
                self._apply(effect, holds)
                defined |= effect.names
        holds = {location: names for location, names in holds.items() if names}
        return (
            _Bank({at: names for at, names in holds.items() if at < _VGPRS}, starts[0].defined | defined),
            _Bank({at: names for at, names in holds.items() if at >= _VGPRS}, starts[1].defined | defined),
        )

    def _apply(self, effect: _Effect, holds: dict[int, int]) -> None:
        copies = [(source.name, place.name) for place, source in effect.writes if source and source.name]
        touched = effect.names
        for source_name, _ in copies:
            touched |= source_name

        def renamed(names: int) -> int:
            """Old values of the names defined are gone; a copy is wherever its source is."""
            result = names & ~effect.names
            for source_name, name in copies:
                if names & source_name:
                    result |= name
            return result

        written: dict[int, int] = {}
        for (location, name), source in effect.writes:
            if source is not None:
                name |= renamed(source.name | holds.get(source.location, 0))
            written[location] = written.get(location, name) & name
        if effect.names & self._copied:
            for location, names in holds.items():
                if names & touched:
                    holds[location] = renamed(names)
        holds.update(dict.fromkeys(effect.destroys, 0))
        holds.update(written)
        for location, name in effect.undefined:
            holds[location] = holds.get(location, 0) | name
