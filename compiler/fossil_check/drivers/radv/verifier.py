"""The verdicts on the shaders of one RADV pipeline."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fossil_check.drivers.radv.driver import Guess
from fossil_check.drivers.radv.fragment import FragmentStage
from fossil_check.drivers.radv.guessing import Guesses
from fossil_check.drivers.radv.state import Executable, State, Unsure
from fossil_check.drivers.radv.trying import Subject, first_match
from fossil_check.drivers.radv.usage import usage_of
from fossil_check.drivers.radv.vertex import VertexStage
from fossil_check.judge.expectation import Mismatch
from fossil_check.judge.sides import Launched
from fossil_check.judge.verify import check, judged, launched, run_trial
from fossil_check.verdict import Verdict
from fossil_check.workload import Result
from fossil_check.workloads.references import References
from fossil_check.workloads.search import Reference
from fossil_check.workloads.trial import Trial
from fossil_spirv.pipeline import Stage


class RadvCode(NamedTuple):
    state: State
    executables: Sequence[Executable]

    def check(self, references: References) -> "PipelineCheck":
        return PipelineCheck(self.state, self.executables, references)

    def facts(self, stage: Stage) -> object:
        return next(
            (each._replace(nir="", aco_ir="") for each in self.executables if each.stage == stage), None
        )


class PipelineCheck:
    """One stage may be run on behalf of another, so it takes all the executables."""

    def __init__(self, state: State, executables: Sequence[Executable], references: References) -> None:
        self._state, self._references = state, references
        self._dispatched: Launched | None = None
        given = {shader.stage for shader in state.pipeline.shaders}
        self._executables = {each.stage: each for each in executables if each.stage in given}
        self._subjects: dict[Stage, Subject] = {}
        self._verdicts: dict[Stage, Verdict] = {}
        self._paired = {"vs", "fs"} <= self._executables.keys() and not state.other_stages

    def verdict(self, stage: Stage) -> Verdict:
        if stage not in self._verdicts:
            verify = {
                "cs": self._compute_verdict,
                "vs": self._vertex_verdict,
                "fs": lambda: self._fragment.verdict(),
            }
            try:
                with np.errstate(all="ignore"):
                    self._verdicts[stage] = judged(stage, verify[stage])
            except Unsure as reason:
                self._verdicts[stage] = Verdict(stage, "unsupported", str(reason))
        return self._verdicts[stage]

    def launched(self, stage: Stage) -> Launched:
        if stage == "vs":
            runs = self._vertex.runs
            assert not isinstance(runs, Mismatch)
            return replace(runs[0].launched, consumer=self._consumer)
        latest = self._dispatched if stage == "cs" else self._fragment.launched
        assert latest
        return latest

    def _consumer(self) -> Launched | None:
        is_linked = self._paired and "fs" not in self._state.companions
        return self.launched("fs") if is_linked and self.verdict("fs").status == "matched" else None

    def _subject(self, stage: Stage) -> Subject:
        if stage not in self._executables:
            raise Unsure("the driver adds it to a pipeline that has none, so it has no SPIR-V")
        if stage not in self._subjects:
            self._subjects[stage] = Subject(self._state, self._executables[stage], self._references)
        return self._subjects[stage]

    @cached_property
    def _compute(self) -> Reference:
        return self._subject("cs").reference(self._state.pipeline)

    @cached_property
    def _vertex(self) -> VertexStage:
        return VertexStage(self._subject("vs"), self._subject("fs") if self._paired else None)

    @cached_property
    def _fragment(self) -> FragmentStage:
        return FragmentStage(self._subject("fs"), self._vertex if self._paired else None)

    def _compute_verdict(self) -> Verdict:
        reference = self._compute

        def attempt(guess: Guess, begun: list[Trial]) -> Verdict:
            side = self._dispatched = launched(reference, guess.compiled, guess)

            def run(trial: Trial) -> Result | None:
                begun.append(trial)
                return run_trial(side, trial)

            return check(reference, guess.compiled, run)

        listing = self._subject("cs").listing
        try:
            return first_match(Guesses(listing, reference, usage_of(reference), self._state), attempt)
        except (Mismatch, Unsure):
            if any(trial.workload.zeroed_shared for trial in reference.trials):
                raise Unsure("it reads unwritten shared memory, and does not match if that is 0") from None
            raise

    def _vertex_verdict(self) -> Verdict:
        """An export that is none of the SPIR-V's varyings is right if the fragment shader matches with it."""
        runs = self._vertex.runs
        if isinstance(runs, Mismatch):
            raise runs
        verdict, found = runs[0].verdict, runs[0].found
        if not found.unexplained or not self._paired or "fs" in self._state.companions:
            return verdict
        fragment = self.verdict("fs")
        if fragment.status == "mismatch":
            raise Mismatch(f"it or its fragment shader is wrong: {fragment.message}")
        if fragment.status == "matched":
            decided = verdict.decided_outputs + len(found.unexplained)
            return replace(verdict, status="matched", message="", decided_outputs=decided)
        if len(found.unexplained) <= found.open_varyings:
            return verdict
        reason = "linking changed its outputs, and its fragment shader was not executed"
        return replace(verdict, status="undecided", message=reason)
