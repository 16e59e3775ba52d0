"""Run compiled shaders on the emulator and compare them with the meaning of their SPIR-V."""

from collections.abc import Callable

from fossil_check import emulator
from fossil_check.binary import Binary
from fossil_check.judge.expectation import Comparison, Mismatch
from fossil_check.judge.sides import Launched
from fossil_check.verdict import Verdict
from fossil_check.workload import WAVE, Dispatch, Result
from fossil_check.workloads.observer import name_of
from fossil_check.workloads.search import Reference
from fossil_check.workloads.trial import Inputs, Trial
from fossil_spirv.errors import Unsupported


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


def step_limit(trial: Trial) -> int:
    waves = 2 * -(-len(trial.outcome.live) // WAVE)
    if isinstance(trial.workload.invocations, Dispatch):
        waves += 2 * len(trial.workload.invocations.workgroups)
    return waves * (10_000 + 20 * trial.outcome.steps)


def launched(reference: Reference, shader: Binary, driver: emulator.Driver) -> Launched:
    def execute(inputs: Inputs, steps: int, watched: emulator.Watched | None) -> Result:
        return emulator.execute(shader, inputs.workload, driver, steps, watched=watched)

    def compare(trial: Trial, result: Result) -> None:
        Comparison(
            reference.observer, trial.workload, trial.outcome, shader.launch, result, shader.target
        ).run()

    return Launched(reference, shader, execute, compare)


def run_trial(side: Launched, trial: Trial) -> Result | None:
    """None if it faults on a workload for which the SPIR-V promises nothing either."""
    outcome, size = trial.outcome, side.reference.observer.program.workgroup_size
    if trial.workload.stage == "cs" and side.binary.launch.workgroup_size != size:
        raise Mismatch(f"the workgroup size must be {size}, not {side.binary.launch.workgroup_size}")
    try:
        result = side.execute(trial.inputs, step_limit(trial), None)
    except emulator.NotModelled:
        raise
    except emulator.Fault as fault:
        excusable = isinstance(fault, emulator.StepLimit) or fault.kind in ("poison", "memory")
        outcomes = [outcome, trial.vertices.outcome] if trial.vertices else [outcome]
        if excusable and any(each.undefined_control or each.undefined_address for each in outcomes):
            return None
        raise Mismatch(str(fault)) from None
    side.results.append((trial, result))
    return result


def check(reference: Reference, shader: Binary, run: Callable[[Trial], Result | None]) -> Verdict:
    """Raises Mismatch. `run` is `run_trial`, with whatever a driver does around it."""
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
    blocks = emulator.blocks(emulator.decoded(shader.code, shader.target, shader.launch.wave_size))
    verdict.blocks = len(blocks)
    verdict.covered_blocks = sum(any(each.offset in executed for each in block) for block in blocks)
    outputs = _live_outputs(reference, shader)
    verdict.outputs, verdict.decided_outputs = len(outputs), len(outputs & decided)
    return verdict


def _live_outputs(reference: Reference, shader: Binary) -> set[object]:
    observer, listed = reference.observer, {each[:2] for each in shader.launch.varyings}
    trims = shader.shader.stage == "vs" and observer.pipeline.linked
    return {name_of(slot) for slot in observer.written if slot.builtin or not trims or slot[1:3] in listed}


def _only_dead_varyings(reference: Reference, shader: Binary) -> bool:
    return not _live_outputs(reference, shader) and not reference.observer.program.writes - {"Workgroup"}
