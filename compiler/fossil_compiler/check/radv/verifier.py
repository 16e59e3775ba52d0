"""Verifies the shaders of one RADV pipeline, trying each launch that fits until one matches."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fossil_compiler.check.expectation import Mismatch, Observer
from fossil_compiler.check.feeding import VertexFeed
from fossil_compiler.check.interpreter.program import Program
from fossil_compiler.check.radv import varyings
from fossil_compiler.check.radv.colors import Colors
from fossil_compiler.check.radv.driver import Guess, Guesses
from fossil_compiler.check.radv.listing import FIRST_VARYING, Listing
from fossil_compiler.check.radv.state import Executable, State, Unsure
from fossil_compiler.check.radv.usage import Place, Usage, usage_of
from fossil_compiler.check.radv.varyings import Carrier, Identification
from fossil_compiler.check.reference import Feed, Reference, Trial, reference_for
from fossil_compiler.check.verdict import Verdict
from fossil_compiler.check.verify import check, judged, run_trial
from fossil_compiler.check.workload import Result, Words
from fossil_compiler.interface import Pipeline, Stage, Varying

_MOVES_CODE = 24
"""The Mesa version from which linking moves arithmetic between the stages."""
_TOO_MANY = "too many argument layouts fit the ACO IR, and none of the likeliest matches"

Parameters = Callable[[Trial], dict[int, Words] | None]
"""A fragment shader's attributes; None if the vertex shader was excused from the workload."""


def verify_executables(
    state: State, executables: Sequence[Executable], stages: Sequence[Stage], seed: int = 0
) -> list[Verdict]:
    """A verdict for each of `stages`. The other executables may be run on their behalf."""
    pipeline = _Pipeline(state, executables, seed)
    with np.errstate(all="ignore"):
        return [pipeline.verdict(stage) for stage in stages]


class _Failure(NamedTuple):
    progress: int  # the workloads that were begun
    mismatch: Mismatch


def _first_match(guesses: Guesses, attempt: Callable[[Guess, list[Trial]], Verdict]) -> Verdict:
    """Raises the Mismatch of the attempt that came furthest, but only if no other launch is possible."""
    failures, undecided = [], None
    for guess in guesses:
        begun: list[Trial] = []
        try:
            verdict = attempt(guess, begun)
        except Mismatch as mismatch:
            failures.append(_Failure(len(begun), mismatch))
            continue
        if verdict.status == "matched":
            return verdict
        undecided = undecided or verdict
    if undecided:
        return undecided
    if not guesses.sure:
        raise Unsure(_TOO_MANY)
    raise max(failures, key=lambda failure: failure.progress).mismatch


class _VertexRun(NamedTuple):
    guess: Guess
    verdict: Verdict
    found: Identification

    @property
    def explained(self) -> bool:
        return not self.found.unexplained


class _Pipeline:
    def __init__(self, state: State, executables: Sequence[Executable], seed: int) -> None:
        self._state, self._seed = state, seed
        self._executables = {executable.stage: executable for executable in executables}
        self._shaders = {shader.stage: shader for shader in state.pipeline.shaders}
        self._listings: dict[Stage, Listing] = {}
        self._verdicts: dict[Stage, Verdict] = {}
        self._paired = {"vs", "fs"} <= self._executables.keys() and not state.other_stages
        self._chained = self._paired and "fs" not in state.companions

    def verdict(self, stage: Stage) -> Verdict:
        if stage not in self._verdicts:
            verify = {"cs": self._compute, "vs": self._vertex, "fs": self._fragment}[stage]
            try:
                self._verdicts[stage] = judged(stage, verify)
            except Unsure as reason:
                self._verdicts[stage] = Verdict(stage, "unsupported", str(reason))
        return self._verdicts[stage]

    def _listing(self, stage: Stage) -> Listing:
        if stage not in self._listings:
            self._listings[stage] = Listing(self._executables[stage])
        return self._listings[stage]

    def _reference(self, stage: Stage, pipeline: Pipeline, feed: Feed | None = None) -> Reference:
        wave_size = self._listing(stage).executable.wave_size
        return reference_for(pipeline, self._shaders[stage], None, self._seed, feed, wave_size)

    def _compute(self) -> Verdict:
        reference = self._reference("cs", self._state.pipeline)

        def attempt(guess: Guess, begun: list[Trial]) -> Verdict:
            def run(trial: Trial) -> Result | None:
                begun.append(trial)
                return run_trial(reference, trial, guess.compiled, guess)

            return check(reference, guess.compiled, run)

        return _first_match(
            Guesses(self._listing("cs"), reference, usage_of(reference), self._state), attempt
        )

    @cached_property
    def _producer(self) -> Reference:
        # As if linked: the varyings are found by their values, not by their places.
        return self._reference("vs", replace(self._state.pipeline, linked=True))

    @cached_property
    def _routes(self) -> dict[int, int | None]:
        return varyings.routes(self._listing("vs"), self._listing("fs") if self._paired else None)

    @cached_property
    def _vertex_runs(self) -> list[_VertexRun] | Mismatch:
        """The launches under which all is right that can be told without the fragment shader."""
        channels = [channel for channel in self._routes.values() if channel is not None]
        consumed = self._consumed() if self._chained and self._state.pipeline.linked else None
        guesses = Guesses(
            self._listing("vs"), self._producer, usage_of(self._producer), self._state, consumed
        )
        runs: list[_VertexRun] = []

        def attempt(guess: Guess, begun: list[Trial]) -> Verdict:
            runs.append(self._run_vertices(guess, channels, begun))
            return runs[-1].verdict if runs[-1].explained else replace(runs[-1].verdict, status="undecided")

        try:
            _first_match(guesses, attempt)
        except Mismatch as mismatch:
            return mismatch
        fewest = min(len(run.found.unexplained) for run in runs)
        return [run for run in runs if len(run.found.unexplained) == fewest]

    def _consumed(self) -> set[Place]:
        program = Program(self._shaders["fs"], self._executables["fs"].wave_size)
        return usage_of(Reference(Observer(program, self._state.pipeline))).varyings

    def _run_vertices(self, guess: Guess, channels: list[int], begun: list[Trial]) -> _VertexRun:
        reference, results = self._producer, {}

        def run(trial: Trial) -> Result | None:
            begun.append(trial)
            results[trial.attempt] = run_trial(reference, trial, guess.compiled, guess)
            return results[trial.attempt]

        check(reference, guess.compiled, run)
        runs = [(trial, result) for trial in reference.trials if (result := results[trial.attempt])]
        found = Identification(reference.observer, runs, channels)
        carriers: dict[Place, Carrier | None] = {
            place: own[0] for place, own in found.carriers.items() if own
        }
        if missing := self._missing(found):
            carriers |= dict([found.closest(missing)])
        listed = [Varying(*place, 4 * number) for number, place in enumerate(carriers)]
        compiled = replace(guess.compiled, launch=replace(guess.compiled.launch, varyings=listed))

        def rerun(trial: Trial) -> Result | None:
            result = results[trial.attempt]
            return result and varyings.one_parameter_each(result, list(carriers.values()))

        verdict = check(reference, compiled, rerun)
        verdict.outputs += len(found.unexplained)
        return _VertexRun(guess, verdict, found)

    def _missing(self, found: Identification) -> list[Place]:
        """Varyings of which one must have been exported."""
        state = self._state
        if "fs" in state.companions or not state.pipeline.linked:
            if lost := found.lost():
                return lost
        elif self._executables["vs"].mesa >= _MOVES_CODE:
            return []
        if len(found.unexplained) <= found.open_varyings:
            return []
        return found.lost() or [place for place, carriers in found.carriers.items() if not carriers]

    def _vertex(self) -> Verdict:
        runs = self._vertex_runs
        if isinstance(runs, Mismatch):
            raise runs
        verdict, unexplained = runs[0].verdict, runs[0].found.unexplained
        if not self._chained or len(unexplained) == 0:
            return verdict
        fragment = self.verdict("fs")
        if fragment.status == "mismatch":
            raise Mismatch(f"it or its fragment shader is wrong: {fragment.message}")
        if fragment.status == "matched":
            return replace(
                verdict,
                status="matched",
                message="",
                decided_outputs=verdict.decided_outputs + len(unexplained),
            )
        if len(unexplained) <= runs[0].found.open_varyings:
            return verdict
        return replace(
            verdict,
            status="undecided",
            message="linking changed its outputs, and its fragment shader was not executed",
        )

    def _fragment(self) -> Verdict:
        listing, state = self._listing("fs"), self._state
        colors = Colors(listing, state)
        pipeline = replace(state.pipeline, color_targets=colors.targets)
        reads_varyings = any(slot >= FIRST_VARYING for slot in listing.fragment_inputs.values())
        if not self._chained:
            reference = self._reference("fs", pipeline, state.rasteriser)
            carriers = varyings.by_location(listing, reference, pipeline.linked)
            source = partial(varyings.supplied, carriers)
            try:
                return self._shade(reference, usage_of(reference), colors, [source])
            except Mismatch:
                if not (reads_varyings and pipeline.linked):
                    raise
            raise Unsure(
                "its varyings were linked with a tessellation, geometry or mesh shader, which is not executed"
            )
        runs = self._working_vertex_runs() if reads_varyings else []
        feed = VertexFeed(self._producer, self._seed, state.rasteriser)
        reference = self._reference("fs", pipeline, feed)
        usage = usage_of(reference)
        if listing.executable.mesa >= _MOVES_CODE:
            usage = usage.with_moved_code(usage_of(self._producer))
        sources: list[Parameters] = [partial(self._drawn, feed, run.guess, {}) for run in runs]
        return self._shade(reference, usage, colors, sources or [lambda _: {}])

    def _shade(
        self, reference: Reference, usage: Usage, colors: Colors, sources: list[Parameters]
    ) -> Verdict:
        """There is a source for each launch of the vertex shader that may be the right one."""
        listing = self._listing("fs")

        def run(guess: Guess, source: Parameters, begun: list[Trial], trial: Trial) -> Result | None:
            begun.append(trial)
            if (parameters := source(trial)) is None:
                return None
            parameters = parameters | varyings.rasterised(listing, trial)
            driver = replace(guess, parameters=parameters, packed_targets=colors.packed)
            result = run_trial(reference, trial, guess.compiled, driver)
            return result and colors.by_location(result)

        def attempt(guess: Guess, begun: list[Trial]) -> Verdict:
            for source in sources[1:]:
                with suppress(Mismatch):
                    return check(reference, guess.compiled, partial(run, guess, source, []))
            return check(reference, guess.compiled, partial(run, guess, sources[0], begun))

        return _first_match(Guesses(listing, reference, usage, self._state), attempt)

    def _working_vertex_runs(self) -> list[_VertexRun]:
        if isinstance(self._vertex_runs, Mismatch):
            raise Unsure("the vertex shader that feeds it does not match")
        return self._vertex_runs

    def _drawn(
        self, feed: VertexFeed, guess: Guess, known: dict[int, Result | None], trial: Trial
    ) -> dict[int, Words] | None:
        draw = feed.draws[trial.attempt]
        if trial.attempt not in known:
            known[trial.attempt] = run_trial(self._producer, draw.vertices, guess.compiled, guess)
        result = known[trial.attempt]
        return None if result is None else varyings.exported(result, self._routes, draw.corners)
