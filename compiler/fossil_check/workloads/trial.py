"""A workload with what the SPIR-V makes of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from fossil_check.interpreter import Outcome
from fossil_check.interpreter.values import Array
from fossil_check.workload import Result, Workload


@dataclass
class Inputs:
    """All that machine code needs to run. A fragment shader may get its varyings from a vertex shader."""

    workload: Workload
    vertices: Workload | None = None
    corners: Array | None = None  # [vertex, fragment lane]: the lane of the vertex
    exported: dict[object, Result] = field(default_factory=dict)
    """By vertex code and launch, which two sides of a comparison often share."""


class Trial(NamedTuple):
    attempt: int
    inputs: Inputs
    outcome: Outcome
    vertices: "Trial | None" = None

    @property
    def workload(self) -> Workload:
        return self.inputs.workload


def interpreting_cost(trial: Trial) -> float:
    """Budgets count work, so that a verdict is the same everywhere. A unit takes about a microsecond."""
    own = 4000 + trial.outcome.steps * (9 + len(trial.outcome.live) / 64)
    return own + (interpreting_cost(trial.vertices) if trial.vertices else 0)
