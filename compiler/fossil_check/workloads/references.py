"""The references of a check, which its stages, its targets and the two sides of a comparison share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fossil_check.interpreter import Undecidable
from fossil_check.workloads.observer import Observer
from fossil_check.workloads.search import Reference
from fossil_check.workloads.steering import Steering
from fossil_check.workloads.trial import Inputs, Trial, interpreting_cost

_RECENT = 16
_BUDGET = 120_000
_FURTHER = 6  # workloads that try to reach more blocks

Witness = tuple[Observer, Trial]
"""A further trial for the reference with this observer."""


@dataclass
class References:
    seed: int = 0
    troubled: bool = True
    """Whether each gets workloads that look for trouble. A comparison of two sides looks for its own."""
    witnesses: Sequence[Witness] = ()
    _known: list[tuple[object, Reference]] = field(default_factory=list)

    def get(self, key: object, subgroup_size: int, search: Callable[[], Reference]) -> Reference:
        """`key` is all that the search depends on, but for the seed and the subgroup size."""
        known = self._known
        place = next(
            (n for n, (own, each) in enumerate(known) if own == key and each.holds_for(subgroup_size)), None
        )
        if place is None:
            known.insert(0, (key, _with_trouble(search(), self.seed) if self.troubled else search()))
            del known[_RECENT:]
        else:
            known.insert(0, known.pop(place))
        reference = known[0][1]
        more = [trial for observer, trial in self.witnesses if observer is reference.observer]
        return replace(reference, trials=reference.trials + more) if more else reference

    def including(self, witnesses: Sequence[Witness]) -> "References":
        return replace(self, witnesses=witnesses)


def _with_trouble(reference: Reference, seed: int) -> Reference:
    trials, spent = list(reference.trials), 0.0

    def add(inputs: Inputs) -> None:
        nonlocal spent
        try:
            trial = reference.interpret(inputs, steering.number)
        except Undecidable:
            spent += interpreting_cost(max(trials, key=interpreting_cost))
            return
        spent += interpreting_cost(trial)
        steering.learn(trial)
        trials.append(trial)

    with np.errstate(all="ignore"):
        steering = Steering(reference, seed)
        for _ in range(_FURTHER):
            if spent < _BUDGET / 2 and (inputs := steering.further()):
                add(inputs)
        while spent < _BUDGET and (inputs := steering.troubling()):
            add(inputs)
    for trial in trials:  # they take much memory
        for each in filter(None, (trial, trial.vertices)):
            each.outcome.events = []
    return replace(reference, trials=trials)
