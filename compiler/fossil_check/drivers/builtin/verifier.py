"""Judging the shaders of a pipeline that the built-in compiler made."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fossil_check.binary import Binary, Varying
from fossil_check.drivers.builtin.driver import builtin_driver
from fossil_check.interpreter.inputs import RASTERISER
from fossil_check.judge.expectation import Mismatch
from fossil_check.judge.sides import Launched
from fossil_check.judge.verify import check, judged, launched, run_trial
from fossil_check.verdict import Verdict
from fossil_check.workloads.references import References
from fossil_check.workloads.search import Reference, reference_for
from fossil_spirv.pipeline import Pipeline, Stage

_BUDGET = 1 << 18


class BuiltinCode(NamedTuple):
    pipeline: Pipeline
    shaders: Sequence[Binary]

    def check(self, references: References) -> "PipelineCheck":
        return PipelineCheck(self, references)

    def shader(self, stage: Stage) -> Binary | None:
        return next((each for each in self.shaders if each.shader.stage == stage), None)

    def facts(self, stage: Stage) -> object:
        """A fragment shader depends on the vertex shader that feeds it, though not on its code."""
        pipeline, vertex = self.pipeline, self.shader("vs")
        feeding = (vertex.shader, vertex.launch) if vertex and stage == "fs" and pipeline.linked else None
        state = replace(pipeline, shaders=(), color_targets=pipeline.color_targets if stage == "fs" else None)
        return (shader := self.shader(stage)) and (state, shader, feeding)


class PipelineCheck:
    def __init__(self, code: BuiltinCode, references: References) -> None:
        self._code, self._references = code, references
        self._launched: dict[Stage, Launched] = {}

    def verdict(self, stage: Stage) -> Verdict:
        def judge() -> Verdict:
            side = self.launched(stage)
            return check(side.reference, side.binary, partial(run_trial, side))

        return judged(stage, judge)

    def launched(self, stage: Stage) -> Launched:
        if stage not in self._launched:
            pipeline, shader = self._code.pipeline, self._code.shader(stage)
            assert shader
            supplied = self._supplied(pipeline, self._code.shader("vs"), shader) if stage == "fs" else None
            self._launched[stage] = launched(
                self._reference(pipeline, shader, supplied), shader, builtin_driver
            )
        return self._launched[stage]

    def _reference(self, pipeline: Pipeline, shader: Binary, supplied: list[Varying] | None) -> Reference:
        stage, wave_size = shader.shader.stage, shader.launch.wave_size
        pipeline = replace(
            pipeline,
            shaders=(shader.shader,),
            attributes=pipeline.attributes if stage == "vs" else None,
            color_targets=pipeline.color_targets if stage == "fs" else None,
        )
        seed = self._references.seed
        search = partial(reference_for, pipeline, shader.shader, supplied, seed, subgroup_size=wave_size)
        return self._references.get((pipeline, supplied), wave_size, search)

    def _supplied(self, pipeline: Pipeline, vertex: Binary | None, fragment: Binary) -> list[Varying] | None:
        """The varyings that exist, with the equalities and constants that the vertex shader is held to.

        One that the vertex shader writes but does not list keeps its value for the interpreter, while the
        machine code cannot get it.
        """
        read = [each for each in fragment.launch.varyings if each.location < RASTERISER]
        if vertex is None or not pipeline.linked:
            if constant := next((each for each in read if each.slot is None), None):
                raise Mismatch(f"{_name(constant)} is taken for a constant, but no vertex shader is linked")
            return None
        listed, halves = {each[:2]: each for each in vertex.launch.varyings}, vertex.launch.varying_halves
        written = self._reference(pipeline, vertex, None).written_varyings()
        for varying in read:
            key = varying[:2]
            moved = halves.get(key) != fragment.launch.varying_halves.get(key)
            if moved or listed.get(key, None if key in written else varying) != varying:
                raise Mismatch(f"the vertex and fragment shaders disagree on where {_name(varying)} is")
        # Only which slots are equal matters, and numbering them afresh lets references be reused.
        slots: dict[tuple[int, int | None], int] = {}
        supplied = []
        for key in sorted(written | set(listed)):
            _, _, slot, bits = listed.get(key) or Varying(*key, None)
            number = None if slot is None else slots.setdefault((slot, halves.get(key)), len(slots))
            supplied.append(Varying(*key, number, bits))
        return supplied


def _name(varying: Varying) -> str:
    return f"location {varying.location}.{'xyzw'[varying.component]}"


class Verifier:
    """Keeps its latest references, so that another target or pipeline costs a shader only emulation."""

    def __init__(self, seed: int = 0, budget: int = 0) -> None:
        self.references = References(seed, budget)

    def verify(self, pipeline: Pipeline, compiled: Sequence[Binary]) -> list[Verdict]:
        """A verdict for each compiled shader, in the same order."""
        own = BuiltinCode(pipeline, compiled).check(self.references)
        return [own.verdict(each.shader.stage) for each in compiled]


def verify_pipeline(pipeline: Pipeline, compiled: Sequence[Binary], seed: int = 0) -> list[Verdict]:
    return Verifier(seed, budget=_BUDGET).verify(pipeline, compiled)
