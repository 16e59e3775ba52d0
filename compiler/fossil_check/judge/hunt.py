"""Looks for inputs on which a change makes a shader wrong.

Both sides' code runs on the emulator. Only inputs on which they differ go to the interpreter, and only
its outcome can show a miscompile: AFTER must contradict it, and BEFORE must not.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fossil_check import emulator
from fossil_check.interpreter import Undecidable
from fossil_check.interpreter.values import Array
from fossil_check.judge.changes import changes_between
from fossil_check.judge.expectation import Mismatch
from fossil_check.judge.sides import Code, Launched
from fossil_check.judge.verify import step_limit
from fossil_check.verdict import Verdict
from fossil_check.workload import WAVE, Export, Memory, Result
from fossil_check.workloads.references import References, Witness
from fossil_check.workloads.search import STEPS
from fossil_check.workloads.steering import KEPT, Steering
from fossil_check.workloads.trial import Inputs, Trial, interpreting_cost
from fossil_spirv.pipeline import Stage

_NARROW = 64  # changed instructions, up to which it pays to find them in the SPIR-V
_FEWEST_STEPS = 9000  # that a workload may take
_LOST, _ADDED = 12.0, 4.0  # factors of priority
_LONGER = 4  # times as many, if it lengthens a loop
_OVERRUN = 16  # times the budget that the first workload may cost
_RUN_COST, _INSTRUCTION_COST, _SOLVING_COST = 1200, 14, 25


class Pair:
    """AFTER's verdicts, with BEFORE as the control."""

    def __init__(self, before: Code, after: Code, seed: int, budget: int) -> None:
        self._before, self._after, self._seed, self._budget = before, after, seed, budget
        self._shared, troubled = References(seed), References(seed, budget)
        self._together = before.check(replace(self._shared, is_brief=True)), after.check(self._shared)
        self._alone = before.check(troubled), after.check(troubled)

    def verdict(self, stage: Stage) -> Verdict:
        (old, new), facts = self._together, self._before.facts(stage)
        verdict = new.verdict(stage)
        if verdict.status == "mismatch":
            return replace(
                verdict, control=self._before.check(self._shared).verdict(stage).status if facts else ""
            )
        if verdict.status != "matched" or facts == self._after.facts(stage):
            return verdict
        if facts and old.verdict(stage).status == "matched":
            sides = old.launched(stage), new.launched(stage)
            if sides[0].reference.observer is sides[1].reference.observer:
                with np.errstate(all="ignore"):
                    return self._hunted(stage, verdict, _Hunt(*sides, self._seed, self._budget))
        # The two cannot be given the same inputs, as when their subgroups differ in size.
        old, new = self._alone
        verdict = new.verdict(stage)
        is_wrong = verdict.status == "mismatch"
        return replace(verdict, control=old.verdict(stage).status) if is_wrong and facts else verdict

    def _hunted(self, stage: Stage, verdict: Verdict, hunt: "_Hunt") -> Verdict:
        """A suspicion is put to the whole check, since another launch may fit all the workloads."""
        for witnesses in hunt.suspicions():
            references = self._shared.including(witnesses)
            if (again := self._after.check(references).verdict(stage)).status == "mismatch":
                verdict = replace(again, control=self._before.check(references).verdict(stage).status)
                if verdict.control == "matched":
                    break
        if verdict.status == "mismatch":
            return verdict
        changed = hunt.changes[1].changed
        ran = changed & hunt.executed[1]
        if changed and not ran:
            return replace(
                verdict, status="undecided", message="no changed instruction ran, for any input tried"
            )
        agreement = "differs" if hunt.differed else "identical"
        return replace(verdict, agreement=agreement, unreached=len(changed - ran), workloads=hunt.workloads)


class _Hunt:
    def __init__(self, before: Launched, after: Launched, seed: int, budget: int) -> None:
        self._sides, self._reference = (before, after), after.reference
        codes = (each.binary for each in self._sides)
        self.changes = changes_between(
            *(emulator.decoded(each.code, each.target, each.launch.wave_size) for each in codes)
        )
        # What BEFORE alone has was made from the SPIR-V. What AFTER alone has may be a wrong substitute.
        suspects = dict.fromkeys(self.changes[1].origins, _ADDED) | dict.fromkeys(
            self.changes[0].origins, _LOST
        )
        self._steering, self._budget = Steering(after.reference, seed, suspects), budget
        self.executed = [
            {offset for _, result in side.results for offset in result.executed} for side in self._sides
        ]
        old, new = (
            {trial.attempt: result for trial, result in reversed(side.results)} for side in self._sides
        )
        self.differed = any(_differences(old[key], new[key]) is not None for key in old.keys() & new.keys())
        self._differs_seldom, self.workloads = not self.differed, len(new)
        longest = max(result.instructions for side in self._sides for _, result in side.results)
        self._steps = max(_FEWEST_STEPS, longest * 5 // 4)
        self._spent = 0.0
        chosen = [each.operations for each in self.changes]
        chosen = chosen if any(chosen) else [each.changed for each in self.changes]
        self._narrow = [each if sum(map(len, chosen)) <= _NARROW else set() for each in chosen]
        self._focused, self._blocks = 0, set[int]()  # the trials and blocks in which they were looked for

    def suspicions(self) -> Iterator[list[Witness]]:
        shortest = min(result.instructions for _, result in self._sides[1].results)
        if 2 * _INSTRUCTION_COST * shortest > _OVERRUN * self._budget:
            return
        self._steering.is_urgent = bool(self.changes[1].changed - self.executed[1])
        for inputs in self._steering.workloads():
            yield from self._try(inputs)
            if self._spent + _SOLVING_COST * self._steering.work >= self._budget:
                return
            self._focus()

    def _focus(self) -> None:
        """Finds the changed instructions in the SPIR-V, by the values that they handle."""
        steering = self._steering
        steering.is_urgent = any(
            each.changed - ran for each, ran in zip(self.changes, self.executed, strict=True)
        )
        for number, trial in list(enumerate(steering.trials))[self._focused :]:
            if not trial.outcome.blocks <= self._blocks:
                self._blocks |= trial.outcome.blocks
                for side, offsets in zip(self._sides, self._narrow, strict=True):
                    watched: emulator.Watched = {
                        each: [] for each in sorted(offsets & _executed_in(side, trial))
                    }
                    if watched:
                        self._run(side, trial.inputs, watched)
                        steering.focus(
                            number, [bits for seen in watched.values() for bits in seen if len(bits)]
                        )
        self._focused = len(steering.trials)

    def _run(
        self, side: Launched, inputs: Inputs, watched: emulator.Watched | None = None, steps: int = 0
    ) -> Result | None:
        steps = steps or self._steps
        try:
            result = side.execute(inputs, steps, watched)
        except emulator.Fault as fault:
            self._spent += _RUN_COST + _INSTRUCTION_COST * steps / (
                1 if isinstance(fault, emulator.StepLimit) else 8
            )
            return None
        self._spent += _RUN_COST + _INSTRUCTION_COST * result.instructions
        return result

    def _try(self, inputs: Inputs) -> Iterator[list[Witness]]:
        """Some inputs are interpreted in any case, so that later ones can start from them."""
        before, after = self._sides
        steps = self._steps * (_LONGER if self._steering.is_long else 1)
        if (old := self._run(before, inputs, steps=steps)) is None:
            return
        new = self._run(after, inputs, steps=max(self._steps, 2 * old.instructions))
        lanes = np.ones(WAVE, bool) if new is None else _differences(old, new)
        origin = self._steering.origin
        is_turned_away = origin and new and len(new.executed) < KEPT * len(_executed_in(after, origin))
        if lanes is not None or self._steering.explores or is_turned_away:
            try:
                trial = self._reference.interpret(inputs, self._steering.number, STEPS + 8 * old.instructions)
            except Undecidable:
                self._spent += max(map(interpreting_cost, self._reference.trials))
                return
            self._spent += interpreting_cost(trial)
            if lanes is not None:
                yield from self._suspicion(trial, new, lanes)
            if new is None:
                return
            self.differed |= lanes is not None
            if lanes is not None and self._differs_seldom:
                self._steering.pursue_further(lanes)
            self._steering.learn(trial)
            before.results.append((trial, old))
            after.results.append((trial, new))
        assert new is not None
        self.workloads += 1
        self.executed[0] |= old.executed
        self.executed[1] |= new.executed

    def _suspicion(self, trial: Trial, result: Result | None, lanes: Array) -> Iterator[list[Witness]]:
        after = self._sides[1]
        witnesses, suspect = [(self._reference.observer, trial)], _is_wrong(after, trial, result)
        if (suspect or after.has_unexplained_exports) and (consumer := after.consumer()):
            with_fragments = consumer.reference.fed_by(trial, lanes)
            if with_fragments:
                self._spent += interpreting_cost(with_fragments)
                witnesses.append((consumer.reference.observer, with_fragments))
                shaded = self._run(consumer, with_fragments.inputs, steps=step_limit(with_fragments))
                suspect |= _is_wrong(consumer, with_fragments, shaded)
        if suspect:
            self._spent += sum(map(interpreting_cost, self._reference.trials))
            yield witnesses


def _executed_in(side: Launched, trial: Trial) -> set[int]:
    return next((result.executed for own, result in side.results if own is trial), set())


def _is_wrong(side: Launched, trial: Trial, result: Result | None) -> bool:
    if result is None:
        return not (trial.outcome.undefined_control or trial.outcome.undefined_address)
    try:
        side.compare(trial, result)
    except Mismatch:
        return True
    return False


def _differences(old: Result, new: Result) -> Array | None:
    """None if they are the same to the bit. Otherwise the lanes whose exports differ, which may be none."""
    lanes: Array = np.zeros(WAVE, bool)
    kept = [np.ones(WAVE, bool) if each.survivors is None else each.survivors for each in (old, new)]
    for key in old.exports.keys() | new.exports.keys():
        first, second = (_defined(each.exports.get(key)) for each in (old, new))
        lanes |= first != second
    lanes &= kept[0]
    lanes |= kept[0] != kept[1]
    for kind in ("buffers", "images", "texel_buffers"):
        ours, theirs = getattr(old, kind), getattr(new, kind)
        if ours.keys() != theirs.keys() or not all(_same(ours[key], theirs[key]) for key in ours):
            return lanes
    return lanes if lanes.any() else None


def _defined(export: Export | None) -> Array:
    if export is None:
        return np.full(WAVE, -1)
    return np.where(export.written & ~export.poisoned, export.bits.astype(np.int64), -1)


def _same(old: Memory, new: Memory) -> bool:
    return np.array_equal(old.poisoned, new.poisoned) and bool(((old.data == new.data) | old.poisoned).all())
