"""The instructions that the built-in compiler's code and ACO's execute on the same inputs.

Usage: python benchmarks/executed_instructions.py [CORPUS ...] [--driver CONFIG] [--target GPU] [--sample N]

The inputs are the workloads on which `verify` matches ACO's code. Every wave's instructions count, so a
shader in waves of 32 executes more. ACO's NGG shaders run with culling switched off.
"""

import argparse
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fossil.backends.builtin.compiler import BuiltinCompiler
from fossil.backends.mesa.compiler import MesaCompiler
from fossil.backends.mesa.verifier import model_inputs
from fossil.backends.state import compiler_pipeline
from fossil.config.run_options import RunOptions
from fossil.revisions.resolving import build_configuration
from fossil.running.runner import run_task
from fossil.workers.tasks import Task
from fossil.workers.worker import Failure
from fossil_check.drivers.builtin.driver import builtin_driver
from fossil_check.judge.expectation import Mismatch
from fossil_check.judge.verify import launched, run_trial
from fossil_check.workloads.references import References
from fossil_datasets import Pipeline
from fossil_spirv.errors import CompileError

Counts = dict[str, tuple[int, ...]]
"""By stage: ACO's count, and that of each of our configurations."""


@dataclass(frozen=True)
class CountAll(Task[Counts]):
    """In RADV's worker."""

    settings: Sequence[dict[str, str]]

    def perform(self, compiler: MesaCompiler, content: Pipeline) -> Counts:
        ours = [BuiltinCompiler(compiler.target, each) for each in self.settings]
        rows, listings = compiler.all_listings(content)
        if any(row.outcome != "ok" for row in rows):
            return {}
        try:
            compiled = [each.compile_shaders(compiler_pipeline(content)) for each in ours]
            inputs = model_inputs(
                compiler.as_compiled(content),
                (rows, listings),
                compiler.all_listings,
                compiler.target,
                compiler.releases,
            )
        except CompileError:
            return {}
        check, counts = inputs.check(References()), {}
        for shaders in zip(*compiled, strict=True):
            stage = shaders[0].shader.stage
            if (verdict := check.verdict(stage)).status == "matched":
                reference = check.launched(stage).reference
                try:
                    sides = [launched(reference, each, builtin_driver) for each in shaders]
                    runs = [[run_trial(side, trial) for trial in reference.trials] for side in sides]
                except Mismatch:
                    continue
                if verdict.workloads == len(reference.trials) and all(map(all, runs)):
                    counts[stage] = (
                        verdict.instructions,
                        *(sum(each.instructions for each in own) for own in runs),
                    )
        return counts


def executed_pairs(
    driver: str, options: RunOptions, settings: Sequence[dict[str, str]] = ({},)
) -> dict[tuple[str, str, str, str], tuple[int, ...]]:
    """By target, source, pipeline and stage: ACO's count, then ours under each of builtin's `settings`."""
    from executed_instructions import CountAll  # a worker cannot unpickle it from __main__

    results = run_task(build_configuration(driver, options.targets), options, CountAll(settings))
    for _, item, result in results:
        if isinstance(result, Failure) and result.outcome != "unsupported":
            print(f"{item.source}/{item.name} was not executed: {result.message}", file=sys.stderr)
    return {
        (target, item.source, item.name, stage): pair
        for target, item, counts in results
        if isinstance(counts, dict)
        for stage, pair in counts.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="*", type=Path)
    parser.add_argument("--driver", default="radv", help="a configuration of `radv` or `mesa`")
    parser.add_argument("--target", default="navi21")
    parser.add_argument("--sample", type=int, help="only this many pipelines")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    options = RunOptions(
        corpus=arguments.corpus,
        targets=[arguments.target],
        sample=arguments.sample,
        jobs=arguments.jobs,
        timeout=60,
    )
    pairs = executed_pairs(arguments.driver, options)
    print("| Stage | Shaders | Geometric mean | Median | Ours executes more |\n|---|---|---|---|---|")
    for stage in ("vs", "fs", "cs", ""):
        if ratios := [ours / aco for key, (aco, ours) in pairs.items() if stage in (key[3], "")]:
            means = f"{statistics.geometric_mean(ratios):.2f} | {statistics.median(ratios):.2f}"
            print(f"| {stage or 'All'} | {len(ratios)} | {means} | {sum(ratio > 1 for ratio in ratios)} |")


if __name__ == "__main__":
    main()
