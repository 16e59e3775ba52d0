"""OpenGL programs on radeonsi: our CPU time beside that of shader-db's `run`, if that is on PATH.

    python benchmarks/against_run.py fossils/opengl

Both get the same variables, so `run` must find the same Mesa by itself.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from fossil import backends
from fossil.results.importers import load_results
from fossil.revisions.resolving import build_configuration
from fossil.running.sides import worker_spec
from fossil_reports.compare.comparer import compare
from fossil_reports.names.apis import Api


def cpu_seconds(command: list[str], output: Path, environment: dict[str, str] | None = None) -> float:
    """With that of every process that it starts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with output.open("wb") as file:
        subprocess.run(command, env=environment, stdout=file, stderr=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--driver", default="mesa", help="a configuration")
    parser.add_argument("--target", default="navi31")
    arguments = parser.parse_args()
    configuration = build_configuration(arguments.driver, [arguments.target], [arguments.corpus])
    [(backend, target)] = backends.create(configuration).parts([arguments.target], [Api.OPENGL])
    with tempfile.TemporaryDirectory() as folder:
        rows, log = Path(folder, "ours.parquet"), Path(folder, "run.log")
        command = [sys.executable, "-m", "fossil", "run", arguments.driver, "--corpus", arguments.corpus]
        ours = cpu_seconds([*command, "--target", target, "--no-cache", "-j1", "-o", str(rows)], log)
        print(f"fossil-db: {ours:.1f} s of CPU")
        if not (run := shutil.which("run")):
            print("shader-db's `run` is not on PATH")
            return
        theirs = cpu_seconds(
            [run, "-j1", arguments.corpus], log, worker_spec(backend, target).whole_environment()
        )
        [paired] = compare(load_results(log), load_results(rows)).targets
    print(f"run: {theirs:.1f} s of CPU. Ratio: {ours / theirs:.2f}")
    print(
        f"Of {len(paired.shaders)} shaders, {paired.affected_count} differ. "
        f"Only `run` has {len(paired.lost)}, and only we have {len(paired.gained)}"
    )


if __name__ == "__main__":
    main()
