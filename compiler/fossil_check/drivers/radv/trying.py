"""One shader of a RADV pipeline, and the search among the launches that fit it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fossil_check.drivers.radv.driver import Guess
from fossil_check.drivers.radv.guessing import Guesses
from fossil_check.drivers.radv.listing import Listing
from fossil_check.drivers.radv.state import Executable, State, Unsure
from fossil_check.judge.expectation import Mismatch
from fossil_check.verdict import Verdict
from fossil_check.workloads.feeding import Feed, VertexFeed
from fossil_check.workloads.references import References
from fossil_check.workloads.search import Reference, reference_for
from fossil_check.workloads.trial import Trial
from fossil_spirv import reader
from fossil_spirv.pipeline import Pipeline


class Subject:
    def __init__(self, state: State, executable: Executable, references: References) -> None:
        self.state, self.seed, self._references = state, references.seed, references
        self.listing = Listing(executable)
        [self.shader] = (shader for shader in state.pipeline.shaders if shader.stage == executable.stage)

    def reference(
        self,
        pipeline: Pipeline,
        feed: Feed | None = None,
        producer: VertexFeed | None = None,
        key: object = None,
    ) -> Reference:
        """`key` tells this feed from others."""
        state, size = self.state, self.listing.subgroup_size
        search = partial(
            reference_for, pipeline, self.shader, None, self.seed, feed or state.constrain, size, producer
        )
        rasteriser = state.rasteriser if self.shader.stage == "fs" else None
        key = key, self._relevant(pipeline), state.bindings, rasteriser, producer and producer.observer
        reference = self._references.get(key, size, search)
        program, wave_size = reference.observer.program, self.listing.executable.wave_size
        x, y, z = program.workgroup_size
        is_one_wave = self.shader.stage == "cs" and x * y * z <= wave_size
        if program.uses_subgroups and wave_size != program.subgroup_size and not is_one_wave:
            raise Unsure("its subgroups are only partly filled, which is not modelled")
        return reference

    def _relevant(self, pipeline: Pipeline) -> Pipeline:
        """Without the other stages' state, which each version of Mesa gives a loose shader in its own way."""
        multiview = pipeline.multiview
        if multiview is None and "MultiView" not in reader.read(self.shader.spirv).capabilities:
            multiview = False
        own = replace(pipeline, shaders=(self.shader,), multiview=multiview)
        if self.shader.stage == "fs":
            return replace(own, attributes=None, linked=False, draws_points=True)
        return replace(own, color_targets=None)


class _Failure(NamedTuple):
    progress: int  # the workloads that were begun
    mismatch: Mismatch


def first_match(guesses: Guesses, attempt: Callable[[Guess, list[Trial]], Verdict]) -> Verdict:
    """An attempt lists the trials that it begins.

    Raises the Mismatch of the attempt that came furthest, but only if no other launch is possible.
    """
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
        raise Unsure("too many argument layouts fit the ACO IR, and none of the likeliest matches")
    raise max(failures, key=lambda failure: failure.progress).mismatch
