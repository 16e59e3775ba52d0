"""What `report` and `plot` cost on 127,638 shaders, as ratios between whole processes.

Usage: python benchmarks/reports.py [--repeats N] [--cpu] [--keep FOLDER]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHADERS = 127_638
BARE = """import sys, pandas
before, after = map(pandas.read_parquet, sys.argv[1:])
before.merge(after, on=["target", "source", "pipeline", "stage"])"""
# RADV 22's columns, each with its typical size beside the instruction count.
COLUMNS = {
    "SGPRs": 0.1, "VGPRs": 0.08, "Spilled SGPRs": 0.0003, "Spilled VGPRs": 0.0002, "Code size": 5.2,
    "LDS size": 0.5, "Scratch size": 0.001, "Subgroups per SIMD": 0.05, "Instructions": 1, "Copies": 0.08,
    "Branches": 0.02, "Latency": 8, "Inverse Throughput": 1.7, "VMEM Clause": 0.015, "SMEM Clause": 0.03,
    "Pre-Sched SGPRs": 0.07, "Pre-Sched VGPRs": 0.06,
}  # fmt: skip


def write_runs(folder: Path, shaders: int) -> None:
    """The worst case: every shader is affected, half of all values move, and AFTER has another row order."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    from fossil.results.importers import load_results
    from fossil.results.store import Results

    random = np.random.default_rng(2020)
    rows = np.arange(shaders)
    sizes = random.lognormal(5.5, 1.2, shaders)
    hashes = random.integers(1 << 62, size=shaders)[rows // 2]
    before = {name: random.poisson(sizes * scale) for name, scale in COLUMNS.items()}
    after = {
        name: np.where(
            random.random(shaders) < 0.5, values, np.rint(values * random.lognormal(0, 0.1, shaders))
        )
        for name, values in before.items()
    }
    folder.mkdir(exist_ok=True)
    for name, statistics in (("before", before), ("after", after)):
        durations = random.integers(10**5, 10**8, shaders)
        table = pa.table(
            {
                "Database": [f"fossils/game{app}.f93c6e96adcd7946.1.foz" for app in (rows // 1000).tolist()],
                "Pipeline type": ["GRAPHICS"] * shaders,
                "Pipeline hash": [f"{value:016x}" for value in hashes.tolist()],
                **dict.fromkeys(
                    ["PSO wall duration (ns)", "PSO duration (ns)", "Stage duration (ns)"], durations
                ),
                "Executable name": np.array(["Vertex Shader", "Fragment Shader"])[rows % 2],
                "Subgroup size": np.full(shaders, 64),
                "Driver pipeline hash": [hex(value) for value in hashes.tolist()],
                "Hash": random.integers(1 << 32, size=shaders),
                **{column: values.astype(np.int64) for column, values in statistics.items()},
            }
        )
        if name == "after":
            table = table.take(np.lexsort((random.random(shaders), rows // 1000)))
        with (folder / f"{name}.csv").open("wb") as file:
            for start in range(0, shaders, 1000):
                file.write(",".join(table.column_names).encode() + b"\n")
                options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
                pyarrow.csv.write_csv(table.slice(start, 1000), file, options)
        run = load_results(folder / f"{name}.csv")
        frame = run.frame.assign(target="navi10", input_digest=run.frame["pipeline"].str[::-1])
        stored = pa.Table.from_pandas(frame, preserve_index=False)
        Results(stored, {"statistics": run.metadata["statistics"]}).save(folder / f"{name}.parquet")


def measure(command: list[str], folder: Path, cpu: bool) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    # An installed package has its bytecode, as pandas does here.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    started = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - started, usage.ru_maxrss / 1024


def cases() -> dict[str, tuple[list[str], str, float]]:
    """Each case's command, the case that it is measured against, and the largest ratio allowed."""
    program = [sys.executable, "-m", "fossil"]
    runs = ["1/before.parquet", "1/after.parquet"]
    formats = {"full": 2, "shader-db": 2, "markdown": 2, "json": 2, "csv": 2, "html": 5}
    return {
        "bare pandas": ([sys.executable, "-c", BARE, *runs], "bare pandas", 1),
        "block": ([*program, "report", *runs], "bare pandas", 1.4),
        "block from CSV": ([*program, "report", "1/before.csv", "1/after.csv"], "bare pandas", 2.5),
        "block, ten times the rows": (
            [*program, "report", "10/before.parquet", "10/after.parquet"],
            "block",
            12,
        ),
        **{
            name: ([*program, "report", *runs, "--format", name], "block", most)
            for name, most in formats.items()
        },
        "plot": ([*program, "plot", *runs, "-o", "plot.png"], "block", 5),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="the least time of so many counts")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--keep", type=Path, help="keep the generated runs here, and use them again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for scale in (1, 10):
            if not (folder / f"{scale}/after.parquet").exists():
                # In a process of its own, since a child's peak memory starts from its parent's.
                writer = multiprocessing.Process(
                    target=write_runs, args=(folder / str(scale), SHADERS * scale)
                )
                writer.start()
                writer.join()
        rounds = [
            {name: measure(command, folder, arguments.cpu) for name, (command, _, _) in cases().items()}
            for _ in range(arguments.repeats)
        ]
    best = {name: min(each[name] for each in rounds) for name in cases()}
    print("| Case | Seconds | MB | Against | Ratio | Allowed |\n|---|---|---|---|---|---|")
    for name, (_, base, most) in cases().items():
        seconds, megabytes = best[name]
        print(
            f"| {name} | {seconds:.2f} | {megabytes:.0f} | {base} | {seconds / best[base][0]:.2f} | {most} |"
        )


if __name__ == "__main__":
    main()
