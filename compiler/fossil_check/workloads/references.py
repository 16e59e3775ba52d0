"""The references of a check, which its stages, its targets and the two sides of a comparison share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fossil_check.interpreter import Undecidable
from fossil_check.workloads.observer import Observer
from fossil_check.workloads.search import Reference
from fossil_check.workloads.steering import Steering
from fossil_check.workloads.trial import Trial, interpreting_cost

_RECENT = 16

Witness = tuple[Observer, Trial]
"""A further trial for the reference with this observer."""


@dataclass
class References:
    seed: int = 0
    budget: int = 0
    """For each one's workloads that look for trouble. A comparison of two sides looks for its own."""
    witnesses: Sequence[Witness] = ()
    is_brief: bool = False
    """Whether to leave out the trials that reach no new block. The rest are enough to find a launch."""
    _known: list[tuple[object, Reference]] = field(default_factory=list)

    def get(self, key: object, subgroup_size: int, search: Callable[[], Reference]) -> Reference:
        """`key` is all that the search depends on, but for the seed and the subgroup size."""
        known = self._known
        place = next(
            (n for n, (own, each) in enumerate(known) if own == key and each.holds_for(subgroup_size)), None
        )
        if place is None:
            known.insert(
                0, (key, _with_trouble(search(), self.seed, self.budget) if self.budget else search())
            )
            del known[_RECENT:]
        else:
            known.insert(0, known.pop(place))
        reference = known[0][1]
        if self.is_brief:
            return replace(reference, trials=list(_reaching(reference.trials)))
        more = [trial for observer, trial in self.witnesses if observer is reference.observer]
        return replace(reference, trials=reference.trials + more) if more else reference

    def including(self, witnesses: Sequence[Witness]) -> "References":
        return replace(self, witnesses=witnesses)


def _reaching(trials: Sequence[Trial]) -> Iterator[Trial]:
    blocks: set[int] = set()
    for trial in trials:
        if not blocks or not trial.outcome.blocks <= blocks:
            blocks |= trial.outcome.blocks
            yield trial


def _with_trouble(reference: Reference, seed: int, budget: int) -> Reference:
    trials, spent = list(reference.trials), 0.0
    with np.errstate(all="ignore"):
        steering = Steering(reference, seed)
        for inputs in steering.workloads():
            try:
                trials.append(reference.interpret(inputs, steering.number))
            except Undecidable:
                spent += max(map(interpreting_cost, trials))
            else:
                spent += 2 * interpreting_cost(trials[-1])  # the code has to run too
                steering.learn(trials[-1])
            if spent >= budget:
                break
    for trial in trials:  # they take much memory
        for each in filter(None, (trial, trial.vertices)):
            each.outcome.events = []
    return replace(reference, trials=trials)
