"""The built-in compiler's CPU time against RADV's, pipeline by pipeline in one process.

Usage: python benchmarks/compile_time.py [CORPUS ...] [--driver CONFIG] [--target GPU] [--sample N]

RADV's time is that inside vkCreate*Pipelines. A run's `compile_ms` would flatter us, since it also
holds the replayer's Python and the creation of devices.
"""

import argparse
import os
import sys
import time
from pathlib import Path

from fossil import backends
from fossil.backends.builtin.compiler import BuiltinCompiler
from fossil.backends.mesa.compiler import MesaCompiler
from fossil.backends.vulkan.loader import Commands
from fossil.revisions.resolving import build_configuration
from fossil_datasets import open_corpus

RESTARTED = "COMPILE_TIME_RESTARTED"


def time_pipeline_creation() -> list[float]:
    """The list to which each creation adds its CPU time from now on."""
    seconds: list[float] = []
    call = Commands.call

    def timed(commands: Commands, name: str, *arguments: object) -> None:
        started = time.process_time()
        call(commands, name, *arguments)
        if name.endswith("Pipelines"):
            seconds.append(time.process_time() - started)

    Commands.call = timed
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="*", type=Path)
    parser.add_argument("--driver", default="radv", help="a configuration of `radv` or `mesa`")
    parser.add_argument("--target", default="vega10")
    parser.add_argument("--sample", type=int, help="only this many pipelines")
    arguments = parser.parse_args()
    driver = backends.create(build_configuration(arguments.driver, [arguments.target]))
    if RESTARTED not in os.environ:  # the driver's shim can only be loaded as a process starts
        variables = {**os.environ, **driver.environment(arguments.target), RESTARTED: "1"}
        variables["PYTHONPATH"] = os.pathsep.join(sys.path)
        python = variables.get("FOSSIL_DB_PYTHON", sys.executable)
        os.execve(python, [python, *sys.argv], variables)
    radv, builtin = MesaCompiler(arguments.target, driver.options), BuiltinCompiler(arguments.target, {})
    creations = time_pipeline_creation()
    corpus = open_corpus(arguments.corpus)
    shaders, theirs, ours = 0, 0.0, 0.0
    for item in (corpus.sample(arguments.sample) if arguments.sample else corpus).items:
        pipeline = item.pipeline()
        started = time.process_time()
        rows = builtin.compile(pipeline)
        spent = time.process_time() - started
        creations.clear()
        if all(row.outcome == "ok" for row in rows + radv.compile(pipeline)):
            shaders, theirs, ours = shaders + len(rows), theirs + sum(creations), ours + spent
    print("| Target | Shaders | RADV, ms a shader | Ours | Ratio |\n|---|---|---|---|---|")
    cells = (f"{1000 * theirs / shaders:.2f}", f"{1000 * ours / shaders:.1f}", f"{ours / theirs:.1f}")
    print(f"| {arguments.target} | {shaders} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
