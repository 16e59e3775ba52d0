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
from fossil_check.drivers.radv.trying import MOVES_CODE, Subject, first_match
from fossil_check.drivers.radv.usage import Usage, usage_of
from fossil_check.drivers.radv.vertex import VertexStage
from fossil_check.judge.expectation import Mismatch
from fossil_check.judge.verify import check, run_trial
from fossil_check.verdict import Verdict
from fossil_check.workload import Result, Words
from fossil_check.workloads.feeding import VertexFeed
from fossil_check.workloads.search import Reference, Trial

Source = Callable[[Trial], dict[int, Words] | None]
"""The attributes of a trial; None if the vertex shader was excused from it."""


class FragmentStage:
    def __init__(self, subject: Subject, producer: VertexStage | None) -> None:
        self._subject, self._producer, self._listing = subject, producer, subject.listing
        self._colors = Colors(subject.listing, subject.state)
        self._reads_varyings = any(slot >= FIRST_VARYING for slot in self._listing.fragment_inputs.values())
        self._feed = VertexFeed(producer.reference, subject.seed, producer.constrain) if producer else None

    @cached_property
    def reference(self) -> Reference:
        return self._subject.reference(self._colors.pipeline, self._feed)

    def verdict(self) -> Verdict:
        usage = usage_of(self.reference)
        if usage.reads_barycentrics and self._subject.state.primitive_vertices < 3:
            raise Unsure("the barycentric coordinates of points and lines are not modelled")
        if self._producer is None:
            return self._alone(usage)
        runs = self._producer.runs if self._reads_varyings else []
        if isinstance(runs, Mismatch):
            raise Unsure("the vertex shader that feeds it does not match")
        if self._listing.executable.mesa >= MOVES_CODE:
            usage = usage.with_moved_code(usage_of(self._producer.reference))
        sources: list[Source] = [partial(self._drawn, run.guess, {}) for run in runs]
        return self._shade(usage, sources or [lambda _: {}])

    def _alone(self, usage: Usage) -> Verdict:
        linked = self._subject.state.pipeline.linked
        for carriers in varyings.placements(self._listing, self.reference, linked):
            try:
                return self._shade(usage, [partial(varyings.supplied, carriers)])
            except Mismatch:
                if not (self._reads_varyings and linked):
                    raise
        raise Unsure("linking with a tessellation, geometry or mesh shader has rearranged its varyings")

    def _drawn(self, vertex: Guess, known: dict[int, Result | None], trial: Trial) -> dict[int, Words] | None:
        assert self._producer and self._feed
        draw = self._feed.draws[trial.attempt]
        if trial.attempt not in known:
            known[trial.attempt] = run_trial(self._producer.reference, draw.vertices, vertex.compiled, vertex)
        result = known[trial.attempt]
        return None if result is None else varyings.exported(result, self._producer.routes, draw.corners)

    def _shade(self, usage: Usage, sources: Sequence[Source]) -> Verdict:
        """There is a source for each launch of the vertex shader that may be the right one."""
        reference = self.reference

        def run(guess: Guess, source: Source, begun: list[Trial], trial: Trial) -> Result | None:
            begun.append(trial)
            if (parameters := source(trial)) is None:
                return None
            parameters = parameters | varyings.rasterised(self._listing, trial)
            driver = replace(guess, parameters=parameters, packed_targets=self._colors.packed)
            result = run_trial(reference, trial, guess.compiled, driver)
            return result and self._colors.by_location(result, reference.observer.has_two_sources)

        def attempt(guess: Guess, begun: list[Trial]) -> Verdict:
            for source in sources[1:]:
                with suppress(Mismatch):
                    return check(reference, guess.compiled, partial(run, guess, source, []))
            return check(reference, guess.compiled, partial(run, guess, sources[0], begun))

        return first_match(Guesses(self._listing, reference, usage, self._subject.state), attempt)
