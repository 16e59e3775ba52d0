"""Run compiled shaders on the emulator and compare them with the meaning of their SPIR-V."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from fossil_compiler.check import emulator
from fossil_compiler.check.emulator.launch.builtin_driver import builtin_driver
from fossil_compiler.check.expectation import Comparison, Mismatch, name_of
from fossil_compiler.check.interpreter.inputs import RASTERISER
from fossil_compiler.check.reference import Reference, Trial, reference_for
from fossil_compiler.check.verdict import Verdict
from fossil_compiler.check.workload import WAVE, Dispatch, Result
from fossil_compiler.errors import Unsupported
from fossil_compiler.interface import CompiledShader, Pipeline, Varying

_RECENT = 16


class Verifier:
    """Keeps its latest references, so that another target or pipeline costs a shader only emulation."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self._references: list[tuple[object, Reference]] = []

    def verify(self, pipeline: Pipeline, compiled: Sequence[CompiledShader]) -> list[Verdict]:
        """A verdict for each compiled shader, in the same order."""
        return [self.verdict(pipeline, shader, compiled) for shader in compiled]

    def verdict(self, pipeline: Pipeline, shader: CompiledShader, all_: Sequence[CompiledShader]) -> Verdict:
        return judged(shader.shader.stage, lambda: check(self.reference(pipeline, shader, all_), shader))

    def reference(
        self, pipeline: Pipeline, shader: CompiledShader, all_: Sequence[CompiledShader]
    ) -> Reference:
        supplied = None
        if shader.shader.stage == "fs":
            vertex = next((each for each in all_ if each.shader.stage == "vs"), None)
            supplied = self._supplied(pipeline, vertex, shader)
        return self._reference(pipeline, shader, supplied)

    def _reference(
        self, pipeline: Pipeline, shader: CompiledShader, supplied: list[Varying] | None
    ) -> Reference:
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

    def _supplied(
        self, pipeline: Pipeline, vertex: CompiledShader | None, fragment: CompiledShader
    ) -> list[Varying] | None:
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


def judged(stage: str, verify: Callable[[], Verdict]) -> Verdict:
    """Turns what a check raises into its verdict."""
    try:
        return verify()
    except Mismatch as mismatch:
        return Verdict(stage, "mismatch", str(mismatch))
    except Unsupported as lack:
        return Verdict(stage, "unsupported", f"the interpreter lacks {lack}")
    except emulator.NotModelled as lack:
        return Verdict(stage, "unsupported", f"the emulator cannot run it: {lack.detail}")


def run_trial(
    reference: Reference, trial: Trial, shader: CompiledShader, driver: emulator.Driver = builtin_driver
) -> Result | None:
    """None if it faults on a workload for which the SPIR-V promises nothing either."""
    outcome, waves = trial.outcome, 1
    if isinstance(trial.workload.invocations, Dispatch):
        size = reference.observer.program.workgroup_size
        if shader.launch.workgroup_size != size:
            raise Mismatch(f"the workgroup size must be {size}, not {shader.launch.workgroup_size}")
        waves = -(-math.prod(size) // WAVE) * len(trial.workload.invocations.workgroups)
    steps = waves * WAVE // shader.launch.wave_size * (20_000 + 40 * outcome.steps)
    try:
        return emulator.execute(shader, trial.workload, max_steps=steps, driver=driver)
    except emulator.NotModelled:
        raise
    except emulator.Fault as fault:
        excusable = isinstance(fault, emulator.StepLimit) or fault.kind in ("poison", "memory")
        if excusable and (outcome.undefined_control or outcome.undefined_address):
            return None
        raise Mismatch(str(fault)) from None


def check(
    reference: Reference, shader: CompiledShader, run: Callable[[Trial], Result | None] | None = None
) -> Verdict:
    """Raises Mismatch. `run` stands in for `run_trial`."""
    run = run or partial(run_trial, reference, shader=shader)
    verdict = Verdict(shader.shader.stage, "undecided", reference.problem)
    executed: set[int] = set()
    decided: set[object] = set()
    for trial in reference.trials:
        try:
            result = run(trial)
            if result is None:
                verdict.message = "the shader's behaviour is undefined for every input tried"
                continue
            comparison = Comparison(
                reference.observer, trial.workload, trial.outcome, shader.launch, result, shader.target
            )
            comparison.run()
        except Mismatch as mismatch:
            raise Mismatch(f"{mismatch} (workload {trial.attempt})") from None
        executed |= result.executed
        verdict.workloads += 1
        verdict.instructions += result.instructions
        decided |= comparison.decided
        verdict.values += comparison.values
        if decided or reference.silent or _only_dead_varyings(reference, shader):
            verdict.status, verdict.message = "matched", ""
    blocks = emulator.blocks(emulator.decode(shader.code, shader.target, shader.launch.wave_size))
    verdict.blocks = len(blocks)
    verdict.covered_blocks = sum(any(each.offset in executed for each in block) for block in blocks)
    outputs = _live_outputs(reference, shader)
    verdict.outputs, verdict.decided_outputs = len(outputs), len(outputs & decided)
    return verdict


def _live_outputs(reference: Reference, shader: CompiledShader) -> set[object]:
    observer, listed = reference.observer, {each[:2] for each in shader.launch.varyings}
    trims = shader.shader.stage == "vs" and observer.pipeline.linked
    return {name_of(slot) for slot in observer.written if slot.builtin or not trims or slot[1:3] in listed}


def _only_dead_varyings(reference: Reference, shader: CompiledShader) -> bool:
    return not _live_outputs(reference, shader) and not reference.observer.program.writes - {"Workgroup"}


def verify_pipeline(pipeline: Pipeline, compiled: Sequence[CompiledShader], seed: int = 0) -> list[Verdict]:
    return Verifier(seed).verify(pipeline, compiled)
