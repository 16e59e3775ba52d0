"""Runs a vertex shader, and finds its varyings among its exports."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fossil_check.binary import Varying
from fossil_check.drivers.radv import varyings
from fossil_check.drivers.radv.driver import Guess
from fossil_check.drivers.radv.guessing import Guesses
from fossil_check.drivers.radv.state import Unsure
from fossil_check.drivers.radv.trying import Subject, first_match
from fossil_check.drivers.radv.usage import Place, usage_of
from fossil_check.drivers.radv.varyings import Carrier, Identification
from fossil_check.interpreter.program import Program
from fossil_check.interpreter.values import UNDEFINED
from fossil_check.judge.expectation import Mismatch
from fossil_check.judge.sides import Launched
from fossil_check.judge.verify import check, launched, run_trial
from fossil_check.verdict import Verdict
from fossil_check.workload import WAVE, Result, Vertices, Workload
from fossil_check.workloads.observer import Observer
from fossil_check.workloads.search import Reference
from fossil_check.workloads.trial import Trial

_DISTANCES = ("ClipDistance", "CullDistance")
_CULLED_TRIALS = 2
_NEVER_CULLED = 30
"""RADV does not cull in a group of fewer than 16 primitives, which this many vertices make."""


class VertexRun(NamedTuple):
    guess: Guess
    verdict: Verdict
    found: Identification
    launched: Launched


class VertexStage:
    def __init__(self, subject: Subject, consumer: Subject | None) -> None:
        """`consumer` is the fragment shader that it feeds, be that a companion."""
        self._subject, self._consumer = subject, consumer
        self._state, self._listing = subject.state, subject.listing
        if self._state.other_stages:
            raise Unsure("it feeds a tessellation or geometry shader, which is not executed")
        self.routes = varyings.routes(self._listing, consumer.listing if consumer else None)
        # Otherwise every varying that is written must be exported.
        self._trims = self._state.pipeline.linked and "fs" not in self._state.companions
        self._clips = self._listing.culls and "clip_distance_array_size" in self._listing.nir
        if self._listing.culls and "cull_distance_array_size" in self._listing.nir:
            raise Unsure("it culls primitives by their cull distances, which is not modelled")

    def constrain(self, workload: Workload, attempt: int) -> Workload:
        """With clip distances, culling cannot be switched off. It would take vertices from the next stage."""
        vertices = workload.invocations
        if self._clips and isinstance(vertices, Vertices):
            few = replace(vertices, live=vertices.live & (np.arange(WAVE) < _NEVER_CULLED))
            workload = replace(workload, invocations=few)
        return self._state.constrain(workload, attempt)

    @cached_property
    def reference(self) -> Reference:
        # As if linked, since the varyings are found by their values and not by their places.
        pipeline = replace(self._state.pipeline, linked=True)
        if self._listing.has_prolog:
            pipeline = replace(pipeline, attributes=None)
        reference = self._subject.reference(pipeline, self.constrain, key=self._clips)
        if any(name == "Xfb" for name, _ in reference.observer.program.modes):
            raise Unsure("transform feedback is not modelled")
        return _without_dropped_distances(reference) if self._listing.release.moves_code else reference

    @cached_property
    def runs(self) -> list[VertexRun] | Mismatch:
        """The launches under which all is right that can be told without the fragment shader."""
        runs: list[VertexRun] = []

        def attempt(guess: Guess, begun: list[Trial]) -> Verdict:
            runs.append(run := self._run(guess, begun))
            return replace(run.verdict, status="undecided") if run.found.unexplained else run.verdict

        usage = usage_of(self.reference)
        try:
            first_match(Guesses(self._listing, self.reference, usage, self._state, self._consumed()), attempt)
        except Mismatch as mismatch:
            return mismatch
        fewest = min(len(run.found.unexplained) for run in runs)
        return [run for run in runs if len(run.found.unexplained) == fewest]

    def _consumed(self) -> set[Place] | None:
        if not self._trims:
            return None
        if self._consumer is None:
            return set()
        program = Program(self._consumer.shader, self._consumer.listing.subgroup_size)
        return usage_of(Reference(Observer(program, self._state.pipeline))).varyings

    def _run(self, guess: Guess, begun: list[Trial]) -> VertexRun:
        reference = self.reference
        side = launched(reference, guess.compiled, guess)
        executed = side.results

        def run(trial: Trial) -> Result | None:
            begun.append(trial)
            return run_trial(side, trial)

        plain = check(reference, guess.compiled, run)
        if not executed:
            return VertexRun(guess, plain, Identification(reference.observer, [], []), side)
        if self._listing.culls and not self._clips and "vs" not in self._state.companions:
            executed += self._culled(guess, [trial for trial, _ in executed[:_CULLED_TRIALS]])
        routes = self.routes if self._state.pipeline.linked else varyings.routes(self._listing, None)
        channels = [channel for channel in routes.values() if channel is not None]
        found = Identification(reference.observer, executed, channels)
        verdict = self._compare_varyings(guess, executed, found)
        # Only linking makes new varyings. Without it, further channels just fill up an export.
        unknown = len(found.unexplained)
        verdict.outputs += unknown if self._state.pipeline.linked else min(unknown, found.open_varyings)
        verdict.workloads, verdict.instructions = plain.workloads, plain.instructions
        side.compare = lambda trial, result: self._compare_varyings(guess, [(trial, result)], found)
        side.has_unexplained_exports = bool(found.unexplained)
        return VertexRun(guess, verdict, found, side)

    def _culled(self, guess: Guess, trials: list[Trial]) -> list[tuple[Trial, Result]]:
        """With culling on, other code computes the outputs, for the vertices that are left."""
        executed, side = [], launched(self.reference, guess.compiled, replace(guess, culling=True))
        for trial in map(_with_culling_as_control, trials):
            if result := run_trial(side, trial):
                left = (
                    trial.outcome.live if result.survivors is None else trial.outcome.live & result.survivors
                )
                executed.append((trial._replace(outcome=replace(trial.outcome, live=left)), result))
        return executed

    def _compare_varyings(
        self, guess: Guess, executed: list[tuple[Trial, Result]], found: Identification
    ) -> Verdict:
        carriers: dict[Place, Carrier | None] = {
            place: own[0] for place, own in found.carriers.items() if own
        }
        if missing := self._missing(found):
            carriers |= dict([found.closest(missing)])
        listed = [Varying(*place, 4 * number) for number, place in enumerate(carriers)]
        compiled = replace(guess.compiled, launch=replace(guess.compiled.launch, varyings=listed))
        results = (varyings.one_parameter_each(result, list(carriers.values())) for _, result in executed)
        reference = replace(self.reference, trials=[trial for trial, _ in executed])
        return check(reference, compiled, lambda _: next(results))

    def _missing(self, found: Identification) -> list[Place]:
        """Varyings of which one at least must have been exported, and was not."""
        if not self._trims and found.lost():
            return found.lost()
        may_be_rewritten = self._trims and self._listing.release.moves_code
        if may_be_rewritten or len(found.unexplained) <= found.open_varyings:
            return []
        uncarried = found.lost() or [place for place, carriers in found.carriers.items() if not carriers]
        consumed = self._consumed()
        return [place for place in uncarried if consumed is None or place in consumed] or uncarried


def _with_culling_as_control(trial: Trial) -> Trial:
    """Culling branches on the position, which the SPIR-V may have left unwritten."""
    outcome = trial.outcome
    positions = (value for slot, value in outcome.outputs if slot.builtin == "Position")
    if any((value.error[0, outcome.live] == UNDEFINED).any() for value in positions):
        return trial._replace(outcome=replace(outcome, undefined_control=True))
    return trial


def _without_dropped_distances(reference: Reference) -> Reference:
    """RADV drops a distance that can never clip, and closes the gap. Then no distance is compared."""
    can_clip: dict[tuple[str, int], bool] = {}
    for trial in reference.trials:
        for slot, value in reference.observer.outputs(trial.outcome):
            if slot.builtin in _DISTANCES and slot.builtin in reference.observer.builtins:
                known = value.centre[value.error < UNDEFINED]
                varies = len(np.unique(known)) > 1 or bool((known < 0).any())
                can_clip[slot.builtin, slot.component] = (
                    can_clip.get((slot.builtin, slot.component)) or varies
                )
    if all(can_clip.values()):
        return reference
    trials = []
    for trial in reference.trials:
        others = [(slot, value) for slot, value in trial.outcome.outputs if slot.builtin not in _DISTANCES]
        trials.append(trial._replace(outcome=replace(trial.outcome, outputs=others)))
    return replace(reference, trials=trials)
