"""What a driver's model gives to the comparison of two compilations."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from fossil_check.binary import Binary
from fossil_check.emulator import Watched
from fossil_check.verdict import Verdict
from fossil_check.workload import Result
from fossil_check.workloads.references import References
from fossil_check.workloads.search import Reference
from fossil_check.workloads.trial import Inputs, Trial
from fossil_spirv.pipeline import Stage


@dataclass
class Launched:
    """A shader's code, in a launch under which it matched."""

    reference: Reference
    binary: Binary
    execute: Callable[[Inputs, int, Watched | None], Result]
    """It takes the most instructions to run, and raises Fault."""
    compare: Callable[[Trial, Result], object]
    """Raises Mismatch."""
    results: list[tuple[Trial, Result]] = field(default_factory=list)
    consumer: Callable[[], "Launched | None"] = lambda: None
    """Of a vertex shader, the fragment shader that linking may have exchanged arithmetic with."""
    has_unexplained_exports: bool = False


class Check(Protocol):
    def verdict(self, stage: Stage) -> Verdict: ...

    def launched(self, stage: Stage) -> Launched:
        """Of a stage that matched."""


class Code(Protocol):
    """One compilation of a pipeline, as data that can travel between processes."""

    def check(self, references: References) -> Check: ...

    def facts(self, stage: Stage) -> object:
        """Equal only if the stage runs the same way. None if there is no such stage."""
