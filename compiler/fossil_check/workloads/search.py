"""The search for workloads that decide a shader's outputs and reach its blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fossil_check.binary import Varying
from fossil_check.interpreter import EndlessLoop, Interpreter, OutOfSteps, Parameter, Undecidable
from fossil_check.interpreter.datatypes import ImageType
from fossil_check.interpreter.state import MemoryKey
from fossil_check.interpreter.values import UNDEFINED, Array
from fossil_check.workload import WAVE, Workload
from fossil_check.workloads.feeding import Feed, VertexFeed
from fossil_check.workloads.hints import barriers, uses_atomic_results
from fossil_check.workloads.observer import POOR_SHARE, Observer, name_of
from fossil_check.workloads.shaping import (
    ALL_WORKERS,
    EDGE_CASES,
    ONE_WORKER,
    SEVERAL_TURNS,
    Shaper,
    defines_edge_cases,
)
from fossil_check.workloads.trial import Inputs, Trial
from fossil_spirv.pipeline import Pipeline, Shader

MIN_TRIALS = 3
MAX_ATTEMPTS = 33
PATIENCE = 5
"""Attempts in a row that may add nothing, once something is decided."""
STEPS = 12_000
"""SPIR-V instructions that one attempt may run."""
BUDGET = 30_000
"""Those that all attempts may run, once something is decided."""
LONG_STEPS = 400_000
"""For a shader that no input makes shorter. If some input did, an eighth of this."""
_RETYPINGS = 8
_NOTHING_DECIDED = "no output is both written and decided, for any input tried"


@dataclass
class Reference:
    """What any correct compilation of a shader does, on a few workloads."""

    observer: Observer
    trials: list[Trial] = field(default_factory=list)
    problem: str = _NOTHING_DECIDED
    supplied: Sequence[Varying] | None = None
    producer: VertexFeed | None = None
    interpreter: Interpreter | None = None

    def interpret(self, inputs: Inputs, attempt: int, steps: int = 0) -> Trial:
        """Raises Undecidable. By default it may take a few times as long as the longest trial."""
        assert self.interpreter
        steps = steps or 2000 + 4 * max(trial.outcome.steps for trial in self.trials)
        vertices = None
        if self.producer:
            vertices, inputs = self.producer.drawn(inputs, attempt, LONG_STEPS)
        return Trial(attempt, inputs, self.interpreter.run(inputs.workload, steps), vertices)

    def fed_by(self, vertices: Trial, lanes: Array) -> Trial | None:
        """A trial of this fragment shader that shades those vertices."""
        assert self.producer
        inputs = self.producer.around(self.trials[0].workload, vertices, lanes)
        try:
            return self.interpret(inputs, vertices.attempt)
        except Undecidable:
            return None

    @property
    def silent(self) -> bool:
        """Whether the SPIR-V has nothing to output."""
        return not self.observer.written and not self.observer.program.writes - {"Workgroup"}

    def holds_for(self, subgroup_size: int) -> bool:
        program = self.observer.program
        return program.subgroup_size == subgroup_size or not program.uses_subgroups

    def written_varyings(self) -> set[tuple[int, int]]:
        return {
            (slot.location, slot.component)
            for trial in self.trials
            for slot, value in self.observer.outputs(trial.outcome)
            if not slot.builtin and (value.error < UNDEFINED).any()
        }


def _zero(workload: Workload, parameter: Parameter) -> None:
    descriptor, start, size = parameter
    if descriptor is None:
        pushed = workload.push_constants
        workload.push_constants = pushed[:start] + bytes(size) + pushed[start + size :]
    else:
        workload.buffers[descriptor][start : start + size] = 0


Uses = Mapping[MemoryKey, ImageType]


class _Search:
    def __init__(
        self,
        pipeline: Pipeline,
        shader: Shader,
        supplied: Sequence[Varying] | None,
        seed: int,
        feed: Feed | None,
        subgroup_size: int,
        producer: VertexFeed | None,
    ) -> None:
        self.zeroes_shared = False
        self.zeroed: list[Parameter] = []  # the bounds of loops that hold an endless one
        self.interpreter = Interpreter(shader, pipeline.attributes, subgroup_size)
        self.supplied, self.seed, self.feed = supplied, seed, feed
        program = self.interpreter.program
        self.reference = Reference(
            Observer(program, pipeline), supplied=supplied, producer=producer, interpreter=self.interpreter
        )
        self.goals: set[object] = {name_of(slot) for slot in self.reference.observer.written}
        self.goals |= {
            block.label
            for order in program.orders.values()
            for block in order
            if block.terminator.op != "Unreachable"
        }
        self.reached: set[object] = set()
        self.spent = 0
        self.had_a_poor_share = False
        self.cut_off: dict[int, object] = {}  # by attempt, the place where it was

    def attempt(self, attempt: int, steps: int, uses: Sequence[Uses] = ()) -> bool:
        """Returns whether it reached anything new. `uses` are those of the images in its earlier runs."""
        reference = self.reference
        shaper = Shaper(self.interpreter, self.seed, attempt, self.supplied, reference.observer.pipeline)
        workload = shaper.workload()
        for each in uses:
            shaper.retype(workload, each)

        def has_wrong_images() -> bool:
            return len(uses) < _RETYPINGS and shaper.retype(workload, self.interpreter.first_uses)

        workload.zeroed_shared = self.zeroes_shared
        for parameter in self.zeroed:
            _zero(workload, parameter)
        try:
            workload = self.feed(workload, attempt) if self.feed else workload
            inputs = (
                reference.producer.with_vertices(workload, attempt)
                if reference.producer
                else Inputs(workload)
            )
            trial = reference.interpret(inputs, attempt, steps)
        except Undecidable as reason:
            reference.problem = str(reason)
            if has_wrong_images():
                return self.attempt(attempt, steps, [*uses, self.interpreter.first_uses])
            bound = reason.bound if isinstance(reason, EndlessLoop) else None
            if bound and bound not in self.zeroed and not reference.trials:
                self.zeroed.append(bound)
                return self.attempt(attempt, steps)
            if isinstance(reason, OutOfSteps):
                self.cut_off[attempt] = reason.place
                self.spent += steps
            return False
        outcome = trial.outcome
        self.spent += outcome.steps
        if has_wrong_images():
            return self.attempt(attempt, steps, [*uses, self.interpreter.first_uses])
        if steps > STEPS:
            reference.problem = _NOTHING_DECIDED
        decided = reference.observer.decided(outcome)
        if not decided and outcome.unwritten_shared and not self.zeroes_shared:
            self.zeroes_shared = True
            return self.attempt(attempt, steps)
        if workload.stage == "cs" and not self.had_a_poor_share:
            self.had_a_poor_share = reference.observer.decided_share(outcome) < POOR_SHARE
        if not decided and (not reference.silent or outcome.lost.all()):
            return False
        new = (decided | outcome.blocks) - self.reached
        self.reached |= new
        if new or len(reference.trials) < MIN_TRIALS or attempt not in range(MAX_ATTEMPTS):
            reference.trials.append(trial)
        return bool(new)

    def _is_always_long(self, attempts: int) -> bool:
        """Two attempts show it if they were cut off at the same place, and otherwise three."""
        needed = 2 if len(set(self.cut_off.values())) == 1 else 3
        return len(self.cut_off) == attempts == needed

    def attempts(self) -> Iterator[tuple[int, int]]:
        trials = self.reference.trials
        for attempt in range(MAX_ATTEMPTS):
            if trials and (self.spent > BUDGET or (len(trials) >= MIN_TRIALS and self.goals <= self.reached)):
                return
            if not trials and (self._is_always_long(attempt) or self.spent > 6 * STEPS):
                break
            longest = max((trial.outcome.steps for trial in trials), default=STEPS)
            yield attempt, min(STEPS, 2000 + 4 * longest)
        if self.cut_off and not trials:
            yield min(self.cut_off), LONG_STEPS if len(self.cut_off) == attempt else LONG_STEPS // 8

    def run(self) -> Reference:
        idle = 0
        for attempt, steps in self.attempts():
            idle = 0 if self.attempt(attempt, steps) or not self.reference.trials else idle + 1
            if idle == PATIENCE:
                break
        if self.reference.trials and defines_edge_cases(self.interpreter):
            self.attempt(EDGE_CASES, STEPS)
        if self.reference.trials and self.interpreter.program.shader.stage == "cs":
            self._vary_workers()
        return self.reference

    def _vary_workers(self) -> None:
        """What an atomic returns is known only if it is alone, and a barrier matters only to busy waves.

        Sizes and strides of 1 also keep the lanes' stores apart, where random ones make them race.
        """
        program, trials = self.interpreter.program, self.reference.trials
        if uses_atomic_results(program) or self.had_a_poor_share:
            self.attempt(ONE_WORKER, STEPS)
        in_loops = list(barriers(program))
        steps = min(BUDGET, 2000 + 4 * max(trial.outcome.steps for trial in trials))
        if any(in_loops):
            self.attempt(SEVERAL_TURNS, steps)
        if in_loops and trials[-1].attempt != SEVERAL_TURNS:
            self.attempt(ALL_WORKERS, steps)


def reference_for(
    pipeline: Pipeline,
    shader: Shader,
    supplied: Sequence[Varying] | None = None,
    seed: int = 0,
    feed: Feed | None = None,
    subgroup_size: int = WAVE,
    producer: VertexFeed | None = None,
) -> Reference:
    """`supplied` is what a linked vertex shader gives a fragment shader.

    A shader that decides nothing because it reads unwritten shared memory is run with zeros there.
    """
    with np.errstate(all="ignore"):
        return _Search(pipeline, shader, supplied, seed, feed, subgroup_size, producer).run()
