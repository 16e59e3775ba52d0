"""Judging the shaders of a pipeline that the built-in compiler made."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fossil_check.binary import Binary, Varying
from fossil_check.drivers.builtin.driver import builtin_driver
from fossil_check.interpreter.inputs import RASTERISER
from fossil_check.judge.expectation import Mismatch
from fossil_check.judge.verify import check, judged, run_trial
from fossil_check.verdict import Verdict
from fossil_check.workloads.search import Reference, reference_for
from fossil_spirv.pipeline import Pipeline

_RECENT = 16


class Verifier:
    """Keeps its latest references, so that another target or pipeline costs a shader only emulation."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self._references: list[tuple[object, Reference]] = []

    def verify(self, pipeline: Pipeline, compiled: Sequence[Binary]) -> list[Verdict]:
        """A verdict for each compiled shader, in the same order."""
        return [self.verdict(pipeline, shader, compiled) for shader in compiled]

    def verdict(self, pipeline: Pipeline, shader: Binary, all_: Sequence[Binary]) -> Verdict:
        def judge() -> Verdict:
            reference = self.reference(pipeline, shader, all_)
            return check(
                reference, shader, partial(run_trial, reference, shader=shader, driver=builtin_driver)
            )

        return judged(shader.shader.stage, judge)

    def reference(self, pipeline: Pipeline, shader: Binary, all_: Sequence[Binary]) -> Reference:
        supplied = None
        if shader.shader.stage == "fs":
            vertex = next((each for each in all_ if each.shader.stage == "vs"), None)
            supplied = self._supplied(pipeline, vertex, shader)
        return self._reference(pipeline, shader, supplied)

    def _reference(self, pipeline: Pipeline, shader: Binary, supplied: list[Varying] | None) -> Reference:
        stage, wave_size = shader.shader.stage, shader.launch.wave_size
        pipeline = replace(
            pipeline,
            shaders=(shader.shader,),
            attributes=pipeline.attributes if stage == "vs" else None,
            color_targets=pipeline.color_targets if stage == "fs" else None,
        )
        key = pipeline, supplied
        for place, (known, reference) in enumerate(self._references):
            if known == key and reference.holds_for(wave_size):
                self._references.insert(0, self._references.pop(place))
                return reference
        reference = reference_for(pipeline, shader.shader, supplied, self.seed, subgroup_size=wave_size)
        self._references = [(key, reference), *self._references[: _RECENT - 1]]
        return reference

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


def verify_pipeline(pipeline: Pipeline, compiled: Sequence[Binary], seed: int = 0) -> list[Verdict]:
    return Verifier(seed).verify(pipeline, compiled)
