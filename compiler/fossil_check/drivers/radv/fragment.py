"""Runs a fragment shader: on what its vertex shader exports, or else on varyings of its own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from fossil_check.drivers.radv import varyings
from fossil_check.drivers.radv.colors import Colors
from fossil_check.drivers.radv.driver import Guess
from fossil_check.drivers.radv.guessing import Guesses
from fossil_check.drivers.radv.listing import FIRST_VARYING
from fossil_check.drivers.radv.state import Unsure
from fossil_check.drivers.radv.trying import Subject, first_match
from fossil_check.drivers.radv.usage import Place, Usage, usage_of
from fossil_check.drivers.radv.vertex import VertexRun, VertexStage
from fossil_check.emulator import Watched
from fossil_check.interpreter.program import Program
from fossil_check.judge.expectation import Mismatch
from fossil_check.judge.sides import Launched
from fossil_check.judge.verify import check, launched, run_trial
from fossil_check.verdict import Verdict
from fossil_check.workload import Result, Words
from fossil_check.workloads.feeding import VertexFeed
from fossil_check.workloads.search import Reference
from fossil_check.workloads.trial import Inputs, Trial

Source = Callable[[Inputs, int], dict[int, Words]]
"""The attributes, for which a vertex shader may run about that many instructions."""


def _supplied(carriers: dict[Place, varyings.Carrier], inputs: Inputs, _steps: int) -> dict[int, Words]:
    return varyings.supplied(carriers, inputs)


class FragmentStage:
    def __init__(self, subject: Subject, producer: VertexStage | None) -> None:
        self._subject, self._producer, self._listing = subject, producer, subject.listing
        self._colors = Colors(subject.listing, subject.state)
        self._reads_varyings = any(slot >= FIRST_VARYING for slot in self._listing.fragment_inputs.values())
        self.launched: Launched | None = None
        """The latest that was tried."""

    @cached_property
    def reference(self) -> Reference:
        subject, vertex = self._subject, self._producer
        if vertex is None or self._carriers is not None:
            return subject.reference(self._colors.pipeline)
        feed = VertexFeed(vertex.reference.observer, subject.seed, vertex.constrain)
        return subject.reference(self._colors.pipeline, producer=feed)

    @cached_property
    def _carriers(self) -> dict[Place, varyings.Carrier] | None:
        """Once a companion has shown where each varying is, the varyings can have any values."""
        if self._producer is None or "vs" not in self._subject.state.companions:
            return None
        runs, program = self._producer.runs, Program(self._subject.shader, self._listing.subgroup_size)
        is_folded = program.reads("Layer") or program.reads("ViewportIndex")  # if no stage writes it
        if isinstance(runs, Mismatch) or runs[0].found.unexplained or is_folded:
            return None
        attributes = {channel: attribute for attribute, channel in self._producer.routes.items()}
        found = {place: own for place, own in runs[0].found.carriers.items() if own}
        if any(len(own) > 1 or own[0].half is not None for own in found.values()):
            return None
        return {place: own._replace(channel=attributes[own.channel]) for place, [own] in found.items()}

    def verdict(self) -> Verdict:
        usage = usage_of(self.reference)
        if usage.reads_barycentrics and self._subject.state.primitive_vertices < 3:
            raise Unsure("the barycentric coordinates of points and lines are not modelled")
        if self._producer is None:
            return self._alone(usage)
        if self._carriers is not None:
            return self._shade(usage, [partial(_supplied, self._carriers)])
        runs = self._producer.runs if self._reads_varyings else []
        if isinstance(runs, Mismatch):
            raise Unsure("the vertex shader that feeds it does not match")
        if self._listing.release.moves_code:
            usage = usage.with_moved_code(usage_of(self._producer.reference))
        sources: list[Source] = [partial(self._drawn, run) for run in runs]
        return self._shade(usage, sources or [lambda *_: {}])

    def _alone(self, usage: Usage) -> Verdict:
        linked = self._subject.state.pipeline.linked
        for carriers in varyings.placements(self._listing, self.reference, linked):
            try:
                return self._shade(usage, [partial(_supplied, carriers)])
            except Mismatch:
                if not (self._reads_varyings and linked):
                    raise
        raise Unsure("linking with a tessellation, geometry or mesh shader has rearranged its varyings")

    def _drawn(self, vertex: VertexRun, inputs: Inputs, steps: int) -> dict[int, Words]:
        assert self._producer and inputs.vertices and inputs.corners is not None
        guess = vertex.guess
        key = repr((guess.compiled.launch, guess.packing)), guess.compiled.code, guess.listing.after_code
        if key not in inputs.exported:
            steps += 4 * vertex.verdict.instructions
            inputs.exported[key] = vertex.launched.execute(Inputs(inputs.vertices), steps, None)
        return varyings.exported(inputs.exported[key], self._producer.routes, inputs.corners)

    def _launch(self, guess: Guess, source: Source) -> Launched:
        def execute(inputs: Inputs, steps: int, watched: Watched | None) -> Result:
            parameters = source(inputs, steps) | varyings.rasterised(self._listing, inputs)
            driver = replace(guess, parameters=parameters, packed_targets=self._colors.packed)
            result = launched(self.reference, guess.compiled, driver).execute(inputs, steps, watched)
            return self._colors.by_location(result, self.reference.observer.has_two_sources)

        return replace(launched(self.reference, guess.compiled, guess), execute=execute)

    def _shade(self, usage: Usage, sources: Sequence[Source]) -> Verdict:
        """There is a source for each launch of the vertex shader that may be the right one."""

        def checked(guess: Guess, source: Source, begun: list[Trial]) -> Verdict:
            side = self.launched = self._launch(guess, source)

            def run(trial: Trial) -> Result | None:
                begun.append(trial)
                return run_trial(side, trial)

            return check(self.reference, guess.compiled, run)

        def attempt(guess: Guess, begun: list[Trial]) -> Verdict:
            for source in sources[1:]:
                with suppress(Mismatch):
                    return checked(guess, source, [])
            return checked(guess, sources[0], begun)

        return first_match(Guesses(self._listing, self.reference, usage, self._subject.state), attempt)
