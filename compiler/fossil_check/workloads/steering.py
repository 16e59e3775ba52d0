"""Workloads that look for trouble: a known one, changed so that chosen instructions get hard operands.

Each lane or quad pursues an aim of its own, so that one workload tries many and none spoils the others.
"""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from random import Random
from typing import NamedTuple

import numpy as np

from fossil_check.interpreter.program import successors
from fossil_check.interpreter.values import Array, Value
from fossil_check.workload import Dispatch, Fragments
from fossil_check.workloads.editing import Edits
from fossil_check.workloads.history import History, Place
from fossil_check.workloads.observer import POOR_SHARE
from fossil_check.workloads.remedies import defined, opened
from fossil_check.workloads.search import STEPS, Reference
from fossil_check.workloads.shaping import ONE_WORKER, linked
from fossil_check.workloads.sites import Site, Sites
from fossil_check.workloads.solving import Solver
from fossil_check.workloads.trial import Inputs, Trial

_AIMS_PER_WORKLOAD = 20
_SHARED_AIMS = 3
_DECAY = 0.8  # of a site's priority with each aim
KEPT = 0.7
"""A workload that does less than this share of its origin's work has probably been turned away."""
_BRANCHES = ("BranchConditional", "Switch")
_FURTHER = 10  # workloads that try to reach more blocks
_REPAIRS = 3
_EARLY_AIMS = 8
_IMAGE_SIDES = (1920, 3840, 16384, 16384, 16384)
_FIRST_NUMBER = 100
_NEAR, _TELLING, _FAVOURED = 12.0, 3.0, 4.0  # factors of priority
_LANES_OF_A_GROUP = 32  # from this many, one workgroup is enough


_Turn = tuple[float, int, int, int, int]
"""A branch to take elsewhere: its priority and base, both negated, its time, the label and the tries."""


class Base(NamedTuple):
    trial: Trial
    solver: Solver
    share: float
    """Of its results, those that are decided. Only they can show a fault."""


def _work_of(trial: Trial, share: float) -> float:
    """In the second half, since lanes that a bounds check turns away are still there at the start."""
    events = trial.outcome.events
    return share * sum(int(np.count_nonzero(mask)) for _, _, mask in events[len(events) // 2 :: 4])


class Steering:
    def __init__(self, reference: Reference, seed: int, suspects: Mapping[str, float] | None = None) -> None:
        """`suspects` has factors of priority, by patterns for the names of instructions."""
        self._suspects = suspects or {}
        self._reference, self._program, self._random = reference, reference.observer.program, Random(seed)
        self._aims = Sites(self._program, self._random)
        self._bases: list[Base] = []
        self._loop_limits: set[object] = set()  # places in memory
        self._sites: dict[int, Site | None] = {}  # by the instruction's place in the module
        self._reached: set[int] = set()
        self._turns: list[_Turn] = []  # a heap
        self._turned: dict[tuple[int, int], int] = defaultdict(int)
        self._postponed: dict[Site, list[int]] = defaultdict(list)  # aims that need an input of all lanes
        self._pursued: list[tuple[Site, int | None]] = []  # in the latest workload: by which lane, or by all
        self._count = 0
        self.number = _FIRST_NUMBER - 1
        """Of the latest workload."""
        self.is_urgent = True
        """Whether reaching more of the shader comes first."""
        self.explores = False
        """Whether the latest workload is meant to."""
        self.is_long = False
        """Whether the latest workload gives some loop another number of turns."""
        self.origin: Trial | None = None
        """What the latest workload was made from, if an input of all lanes was changed."""
        self._latest: Trial | None = None
        self._repairing = 0
        for trial in reference.trials:
            self._start_from(trial)

    @property
    def trials(self) -> list[Trial]:
        """Those that it starts from."""
        return [base.trial for base in self._bases]

    @property
    def work(self) -> int:
        """The instructions that it has gone back through."""
        return self._repairing + sum(base.solver.visited for base in self._bases)

    def learn(self, trial: Trial) -> None:
        """A trial that reaches further is one to start from."""
        self._latest = trial
        if not trial.outcome.blocks <= self._reached:
            self._start_from(trial)

    def _start_from(self, trial: Trial) -> None:
        self._reached |= trial.outcome.blocks
        number = len(self._bases)
        self._bases.append(self._base(trial))
        for time, (instruction, _, _) in enumerate(trial.outcome.events):
            if instruction.word not in self._sites:
                site = self._sites[instruction.word] = self._aims.of(instruction)
                if site:
                    factors = (by for name, by in self._suspects.items() if re.search(name, site.name))
                    site.interest *= max(factors, default=1)
            if site := self._sites[instruction.word]:
                site.times[number].append(time)
            elif instruction.op in _BRANCHES:
                for label in set(self._successors[instruction.word]) - self._reached:
                    heapq.heappush(
                        self._turns,
                        (
                            -self._size_from(label, lambda each: each not in self._reached),
                            -number,
                            time,
                            label,
                            0,
                        ),
                    )

        self._find_loop_limits(number)

    def _find_loop_limits(self, number: int) -> None:
        """An extreme number in one of them would only make its loop endless."""
        trial, solver, _ = self._bases[number]
        edits = Edits(trial.inputs)
        edits.may_share = True
        for site in self._sites.values():
            if site and site.ends_loop and number in site.times:
                lane = int(trial.outcome.events[site.times[number][0]][2].argmax())
                if loop := site.loop_limit(solver.history, number, lane):
                    for _ in range(_SHARED_AIMS):
                        solver.wish(loop[0], loop[1] + 9 * loop[2], edits, self._random)
        self._loop_limits |= edits.places

    def _base(self, trial: Trial) -> Base:
        vertex, producer = self._reference.producer, None
        if trial.vertices and vertex:
            producer = Solver(History(vertex.program, trial.vertices), vertex.observer.pipeline.attributes)
        observer = self._reference.observer
        solver = Solver(History(self._program, trial), observer.pipeline.attributes, producer)
        return Base(trial, solver, observer.decided_share(trial.outcome))

    @cached_property
    def _successors(self) -> dict[int, tuple[int, ...]]:
        orders = self._program.orders.values()
        return {block.terminator.word: successors(block) for order in orders for block in order}

    @cached_property
    def _positions(self) -> dict[int, tuple[int, int]]:
        orders = self._program.orders.items()
        return {block.label: (function, n) for function, order in orders for n, block in enumerate(order)}

    def _size_from(self, label: int, counts: Callable[[int], bool]) -> int:
        """About how many instructions lie behind a branch."""
        function, first = self._positions[label]
        size = 0
        for block in self._program.orders[function][first:]:
            if not counts(block.label):
                break
            size += len(block.body) + 1
        return size

    def focus(self, base: int, registers: Sequence[Array]) -> None:
        """Prefers the instructions that handled, in that trial, what these machine registers held."""
        history = self._bases[base].solver.history
        rows: dict[tuple[str, bool], list[tuple[Site, Array]]] = defaultdict(list)
        for site in self._sites.values():
            if site and base in site.times:
                time = site.times[base][0]
                instruction, _, mask = history.events[time]
                for id_ in {*site.operands, instruction.result} - self._program.constants.keys() - {0}:
                    value = history.value(id_, int(mask.argmax()), time + 1)
                    if isinstance(value, Value) and len(value) <= 4:
                        kind, numbers = self._program.type_of[id_].scalar.kind, value.centre[:, mask]
                        rows[kind, bool((numbers == numbers[:, :1]).all())].append((site, numbers.ravel()))
        for (kind, uniform), own in rows.items():
            numbers = np.concatenate([each for _, each in own])
            owners = np.repeat(np.arange(len(own)), [len(each) for _, each in own])
            for bits in registers:
                if kind in ("int", "float") and (uniform or not (bits == bits[0]).all()):
                    ends = bits[[0, len(bits) // 2, -1]]
                    found = [
                        set(owners[np.abs(numbers - end) <= (kind == "float") * 1e-4 * abs(end)].tolist())
                        for end in (ends.view(np.float32) if kind == "float" else ends).tolist()
                    ]
                    sites = {own[each][0] for each in set.intersection(*found)}
                    for site in sites if not uniform or (bits == bits[0]).all() else ():
                        site.nearness = max(site.nearness, _NEAR / len(sites) ** 0.5)

    def pursue_further(self, lanes: Array) -> None:
        """The latest workload made the two sides differ, in these lanes if in any exports."""
        for site in {site for site, lane in self._pursued if lane is None or not lanes.any() or lanes[lane]}:
            site.nearness = min(site.nearness * _TELLING, _NEAR * _TELLING)

    def workloads(self) -> Iterator[Inputs]:
        """The same ones in the same order, however many are taken. Tell `learn` what came of each."""
        turns = troubles = 0
        yield from self._remedies() if self._bases else ()
        while True:
            explores = (
                turns < _FURTHER and (self.is_urgent or troubles > 3 * turns) and turns <= 2 * troubles + 1
            )
            inputs = self._further() if explores else None
            inputs = inputs or self._troubling() or (self._further() if turns < _FURTHER else None)
            if inputs is None:
                return
            turns, troubles = turns + self.explores, troubles + (not self.explores)
            yield inputs
            for _ in range(_REPAIRS):
                if inputs := self._repaired():
                    yield inputs

    def _remedies(self) -> Iterator[Inputs]:
        for _ in range(_REPAIRS):
            busiest = max(self._bases, key=lambda base: _work_of(base.trial, base.share))
            is_slow = busiest.trial.outcome.steps > STEPS  # interpreting it again would use up any budget
            if is_slow or any(base.share >= POOR_SHARE for base in self._bases):
                break
            if edits := defined(busiest.solver, self._random):
                yield from self._improving(busiest, edits)
        if self._program.shader.stage == "cs":
            # With sizes of 1 no lanes race, but products and quotients are trivial. So both are of use.
            for base in [each for each in self._bases if each is busiest or each.trial.attempt == ONE_WORKER]:
                if edits := opened(base.solver, self._random):
                    yield from self._improving(base, edits)

    def _improving(self, base: Base, edits: Edits) -> Iterator[Inputs]:
        """Their trial is one to start from if it decides far more work than the base does."""
        self.explores = True
        yield self._finished(edits)
        if (trial := self._latest) and trial is not self._bases[-1].trial:
            share = self._reference.observer.decided_share(trial.outcome)
            if _work_of(trial, share) > 2 * _work_of(base.trial, base.share):
                self._start_from(trial)

    def _repaired(self) -> Inputs | None:
        """If the latest changes turned the shader away from most of its work, as a bounds check does."""
        trial, self._latest = self._latest, None
        if trial is None or self.origin is None or trial.outcome.steps > KEPT * self.origin.outcome.steps:
            return None
        lost = self.origin.outcome.blocks - trial.outcome.blocks
        turns = [
            (self._size_from(label, lost.__contains__), -time, label)
            for time, (instruction, _, _) in enumerate(trial.outcome.events)
            for label in lost.intersection(self._successors.get(instruction.word, ()))
            if instruction.op in _BRANCHES
        ]
        if not turns:
            return None
        (_, time, label), base, edits = max(turns), self._base(trial), self._edits.continued(trial.inputs)
        edits.may_share = True
        self._turn(base, -time, label, edits)
        self._repairing += base.solver.visited + len(trial.outcome.events) // 16
        return self._finished(edits) if edits else None

    def _further(self) -> Inputs | None:
        """Inputs that should take some branch where none has gone. None if there is nothing left to try."""
        self.explores, self.is_long, self.origin, self._pursued = True, False, None, []
        edits, chosen, shares = None, None, 0
        later: list[_Turn] = []
        while self._turns and len(later) < _AIMS_PER_WORKLOAD:
            turn = size, base, time, label, tries = heapq.heappop(self._turns)
            if label in self._reached or self._turned[base, label] > tries:
                continue
            if edits is None or not len(edits):
                chosen, edits = base, Edits(self._bases[-base].trial.inputs)
            if base != chosen:
                later.append(turn)
                continue
            edits.may_share = shares < _SHARED_AIMS and (not shares or size < -2)
            if self._turn(self._bases[-base], time, label, edits):
                shares += 1
                self._turned[base, label] += 1
                later += [(size / 4, base, time, label, 1)] * (not tries)
            elif not edits.may_share:
                later.append(turn)
        for turn in later:
            heapq.heappush(self._turns, turn)
        return self._finished(edits) if edits else None

    def _turn(self, base: Base, time: int, label: int, edits: Edits) -> bool:
        instruction, _, mask = base.trial.outcome.events[time]
        selector, *rest = instruction.operands
        if instruction.op == "Switch":
            cases = dict(zip(rest[2::2], rest[1::2], strict=True))
            wanted = cases.get(label, max(cases.values(), default=0) + 1)
        else:
            wanted = label == rest[0]
        lanes = np.flatnonzero(mask).tolist()
        chosen = self._random.sample(lanes, min(len(lanes), 3))
        may_share, done = edits.may_share, False
        for lane in chosen:
            done |= base.solver.wish(Place(selector, 0, lane, time), wanted, edits, self._random)
            edits.may_share = may_share and not done
        return done

    def _troubling(self) -> Inputs | None:
        """The next inputs with hard operands. None once every instruction has had all of its own."""
        self.explores = False
        while sites := [site for site in self._sites.values() if site and not site.spent] or self._postponed:
            self._count += 1
            if edits := self._workload(list(sites)):
                return self._finished(edits)
        return None

    def _priority(self, site: Site, rank: int) -> float:
        return -site.weight * _DECAY ** (rank + site.failures) * self._random.uniform(0.5, 1)

    def _is_held_up(self, site: Site) -> bool:
        """Its aims wait for an input of all lanes, so more of them would only crowd out the others'."""
        return not site.by_lane and site in self._postponed

    def _workload(self, sites: list[Site]) -> Edits | None:
        random, self.is_long, self._pursued = self._random, False, []
        ready = [site for site in sites if not site.spent and not self._is_held_up(site)]
        queue = [(self._priority(site, site.rank), n, site) for n, site in enumerate(ready)]
        heapq.heapify(queue)
        waiting = sorted(self._postponed, key=lambda site: self._priority(site, self._postponed[site][0]))
        # An input that all lanes read can spoil them all, so some workloads leave those alone.
        if queue and waiting:
            is_behind = self._priority(waiting[0], self._postponed[waiting[0]][0]) > queue[0][0]
            waiting = [] if self._count % (2 if is_behind else 4) == 1 else waiting
        leader = waiting[0] if waiting else queue[0][2]
        starts = [(self._bases[each], times[0]) for each, times in leader.times.items()]
        merits = [
            (trial.outcome.events[time][2].sum() * (share + 0.01)) ** 0.75 / (trial.outcome.steps + 500)
            for (trial, _, share), time in starts
        ]
        [number] = random.choices(list(leader.times), merits)
        base = self._bases[number]
        edits, free, group = Edits(base.trial.inputs), *self._lanes(base, leader.times[number][0])
        self.origin = base.trial if waiting else None
        if waiting and not (base.trial.workload.robust and random.random() < 0.5):
            edits.enlarge(random.choice(_IMAGE_SIDES))
        edits.may_share = True
        peers = [each for each in waiting if each.weight * _FAVOURED >= leader.weight]
        for site in [each for each in peers if number in each.times][: random.randint(1, _SHARED_AIMS)]:
            had_company = bool(edits)
            if self._pursue(site, self._postponed[site][0], number, edits, free) or not had_company:
                self._postponed[site].pop(0)
            if not self._postponed[site]:
                del self._postponed[site]
        edits.may_share = False
        for _ in range(_AIMS_PER_WORKLOAD):
            if not queue or not free.any():
                break
            _, order, site = heapq.heappop(queue)
            if number in site.times and waiting:  # the aim may be spoilt, so it is not counted
                self._pursue(site, random.randrange(_EARLY_AIMS), number, edits, free)
            elif number in site.times:
                found = self._pursue(site, site.rank, number, edits, free)
                site.by_lane |= bool(found)
                # A lane's own inputs often miss the aim, as when they scale both sides of a ratio.
                if found is False or (found and site.weight > _FAVOURED and site.rank < _EARLY_AIMS):
                    self._postponed[site].append(site.rank)
                site.rank += 1
                if not site.spent and not self._is_held_up(site):
                    heapq.heappush(queue, (self._priority(site, site.rank), order, site))
        if group is not None:
            edits.keep_workgroup(group)
        return edits

    def _lanes(self, base: Base, time: int) -> tuple[Array, int | None]:
        """Those that may pursue an aim, and their workgroup if the others need not run."""
        outcome, size = base.trial.outcome, math.prod(self._program.workgroup_size)
        if not isinstance(base.trial.workload.invocations, Dispatch) or size < _LANES_OF_A_GROUP:
            return outcome.live.copy() if outcome.live.any() else ~outcome.live, None
        group = self._random.choice(np.flatnonzero(outcome.events[time][2]).tolist()) // size
        return np.arange(len(outcome.live)) // size == group, group

    def _pursue(self, site: Site, rank: int, number: int, edits: Edits, free: Array) -> bool | None:
        """Whether inputs were found for an aim. None if the aim is not one for this instruction."""
        (trial, solver, _), random, program = self._bases[number], self._random, self._program
        time = random.choice(site.times[number])
        mask = trial.outcome.events[time][2]
        lanes = np.flatnonzero(mask & free)
        lane = int(random.choice((lanes if len(lanes) else np.flatnonzero(mask)).tolist()))
        found, edits.spared = None, () if site.ends_loop else self._loop_limits
        for wishes in self._aims.wishes(site, rank, solver.history, number, lane, time):
            if wishes[0].id not in program.constants:
                found = solver.wish(*wishes, edits, random, edits.may_share and site.by_lane) or bool(found)
                if not found and not edits.may_share:
                    break
        self._pursued += [(site, None if edits.may_share else lane)] * bool(found)
        self.is_long |= site.ends_loop and bool(found)
        if found and not edits.may_share:
            is_quad = isinstance(trial.workload.invocations, Fragments)
            free[slice(lane & ~3, (lane | 3) + 1) if is_quad else lane] = False
        site.failures += edits.may_share and not edits
        return found

    def _finished(self, edits: Edits) -> Inputs:
        self.number, self._edits, self._latest = self.number + 1, edits, None
        inputs, supplied = edits.inputs(), self._reference.supplied
        if supplied is not None and isinstance(fragments := inputs.workload.invocations, Fragments):
            fragments.varyings = linked(fragments.varyings, supplied)
        return inputs
