"""The instructions whose operands can be steered, and the numbers that each of their aims asks for."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from fossil_check.interpreter.program import Program, successors
from fossil_check.workloads.history import History, Place, operation_of
from fossil_check.workloads.inverses import is_comparison, number_at
from fossil_check.workloads.trouble import WHOLE_VECTORS, Aim, float_aims, integer_aims, interest, loop_aims
from fossil_spirv.reader import Instruction

_NO_ARITHMETIC = (
    "Load", "Variable", "Composite", "VectorShuffle", "Copy", "Access", "InBounds", "Ptr", "Function",
    "Bitcast", "Branch", "Switch", "Return", "Select", "Logical", "Any", "All", "Sampled", "Transpose",
    "Undef", "ImageQuery", "Control", "Memory", "Array", "Atomic", "Group", "Subgroup", "Interpolate",
    "ImageTexel", "ImageSparseTexels",
)  # fmt: skip
_RAREST = 2.0  # a factor of interest
_FIRST_AIMS = 4
_ROUNDS = 2  # through all of a site's aims


@dataclass(eq=False)
class Site:
    instruction: Instruction
    name: str
    operands: tuple[int, ...]
    interest: float
    ends_loop: bool
    ordinal: int  # among those of its name
    times: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))  # by base
    nearness: float = 1.0  # to a changed instruction
    rank: int = 0  # of the next aim
    failures: int = 0
    spent: bool = False
    by_lane: bool = False  # some aim was met by one lane's own inputs

    @property
    def weight(self) -> float:
        return self.interest * self.nearness

    def loop_limit(self, history: History, base: int, lane: int) -> tuple[Place, float, float] | None:
        """Of a test that ends a loop: the operand that stays, and the other's first value and step."""
        times = [time for time in self.times[base] if history.events[time][2][lane]][:2]
        if not self.ends_loop or not times:
            return None
        places = [[Place(id_, 0, lane, time) for id_ in self.operands] for time in (times[0], times[-1])]
        first, second = ([number_at(history, place, self.name) for place in each] for each in places)
        limit = int(first[1] == second[1])
        step = second[1 - limit] - first[1 - limit] or 1
        return (places[0][limit], first[1 - limit], step) if math.isfinite(step) else None


class Sites:
    def __init__(self, program: Program, random: Random) -> None:
        self._program, self._random = program, random
        self._constants: dict[str, list[float]] = {"int": [1.0], "float": [1.0]}
        for id_, value in program.constants.items():
            if (type_ := program.type_of[id_]).kind == "scalar" and type_.scalar.kind in self._constants:
                self._constants[type_.scalar.kind].append(value.centre.item(0))
        blocks = [block for order in program.orders.values() for block in order]
        self._counts = Counter(operation_of(each)[0] for block in blocks for each in block.body)
        self._made: Counter[str] = Counter()
        exits = {each.merge.operands[0] for each in blocks if each.merge and each.merge.op == "LoopMerge"}
        exits |= {
            each.label for each in blocks if not each.body and exits.issuperset(successors(each) or [0])
        }
        self._loop_tests = {
            each.terminator.operands[0]
            for each in blocks
            if each.terminator.op == "BranchConditional" and not exits.isdisjoint(successors(each))
        }

    def of(self, instruction: Instruction) -> Site | None:
        name, operands = operation_of(instruction)
        if not (operands := self._steered_operands(name, operands)):
            return None
        counts = self._program.type_of[operands[0]].scalar.kind == "int" and is_comparison(name)
        ends_loop = counts and "Than" in name and instruction.result in self._loop_tests
        # A wrong rule is about one kind of instruction, so a rare kind must not drown among the common.
        rarity = _RAREST / max(self._counts[name], 1) ** 0.5
        self._made[name] += 1
        return Site(instruction, name, operands, interest(name) * rarity, ends_loop, self._made[name] - 1)

    def _steered_operands(self, name: str, operands: tuple[int, ...]) -> tuple[int, ...]:
        program = self._program
        if name.startswith(_NO_ARITHMETIC):
            return ()
        if name == "Store":
            is_seen = program.type_of[operands[0]].storage not in ("Function", "Private", "Workgroup")
            operands = operands[1:2] * is_seen
        elif name.startswith("Image"):
            operands = operands[1:2]
        elif "Dot" in name:
            operands = operands[:2]
        kinds = [program.type_of[id_].scalar.kind if id_ in program.type_of else "" for id_ in operands]
        if not kinds or kinds[0] not in ("int", "float") or all(id_ in program.constants for id_ in operands):
            return ()
        return tuple(id_ for id_, kind in zip(operands, kinds, strict=True) if kind == kinds[0])

    def wishes(
        self, site: Site, rank: int, history: History, base: int, lane: int, time: int
    ) -> Iterator[tuple[Place, float]]:
        """All components of a vector get the aim, or else one."""
        types, random = self._program.type_of, self._random
        if rank < _FIRST_AIMS:  # instructions of one kind take them in turn, so that each is tried early
            rank = (rank + site.ordinal) % _FIRST_AIMS
        if loop := site.loop_limit(history, base, lane):
            limits = loop_aims(site.name, *loop[1:], types[site.operands[0]].scalar.row_bits)
            site.spent |= site.rank + 1 >= _ROUNDS * len(limits)
            yield loop[0], limits[rank % len(limits)]
            return
        first = types[site.operands[0]]
        fixed = {n for n, id_ in enumerate(site.operands) if id_ in self._program.constants}
        rows = range(0, min(max(types[id_].size for id_ in site.operands), 4), 1 + first.scalar.wide)
        is_whole = site.name in WHOLE_VECTORS
        for row in rows if is_whole or random.random() < 0.7 else [random.choice(rows)]:
            places = [Place(id_, row, lane, time) for id_ in site.operands]
            now = [number_at(history, place, site.name) for place in places]
            aims = self._aims(site, [each if math.isfinite(each) else 1.0 for each in now])
            aims = [aim for aim in aims if not fixed.issuperset(aim)]
            site.spent |= site.rank + 1 >= _ROUNDS * len(aims)
            for operand, number in (aims[rank % len(aims)] if aims else {}).items():
                if row < types[site.operands[operand]].size or len(rows) == 1:
                    yield places[operand], number * (random.uniform(0.5, 1) if is_whole else 1)

    def _aims(self, site: Site, now: list[float]) -> list[Aim]:
        scalar, random = self._program.type_of[site.operands[0]].scalar, self._random
        constant = random.choice(self._constants[scalar.kind])
        if scalar.kind == "int":
            return integer_aims(site.name, now, scalar.row_bits, constant, random)
        return float_aims(site.name, now, self._program.arithmetic(scalar.bits), constant, random)
