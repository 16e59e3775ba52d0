"""What `trend` costs on many large runs, beside reading the same files with pandas.

Usage: python benchmarks/trend.py [--runs N] [--cpu] [--keep FOLDER]
"""

import argparse
import multiprocessing
import sys
import tempfile
from pathlib import Path

from reports import SHADERS, measure, write_runs

BARE = "import sys, pandas\nfor name in sys.argv[1:]: pandas.read_parquet(name)"


def write_nights(folder: Path, count: int) -> None:
    """Each night changes a tenth of the shaders. Every tenth lacks a pipeline, so all are read twice."""
    import numpy as np
    import pyarrow as pa

    from fossil.results import store

    write_runs(folder, SHADERS)
    run = store.load(folder / "before.parquet")
    frame, random = run.frame, np.random.default_rng(2026)
    for night in range(count):
        for statistic in run.statistics:
            moved = random.random(SHADERS) < 0.1
            frame[statistic.name] += moved * random.choice([-1, 0, 1]) * (frame[statistic.name] // 50)
        kept = frame.drop(index=[2 * night, 2 * night + 1]) if night % 10 == 9 else frame
        table = pa.Table.from_pandas(kept, preserve_index=False)
        store.Results(table, run.metadata).save(folder / f"night-{night:03}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--keep", type=Path, help="keep the generated runs here, and use them again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        files = [f"night-{night:03}.parquet" for night in range(arguments.runs)]
        if not (folder / files[-1]).exists():
            writer = multiprocessing.Process(target=write_nights, args=(folder, arguments.runs))
            writer.start()
            writer.join()
        bare, _ = measure([sys.executable, "-c", BARE, *files], folder, arguments.cpu)
        seconds, megabytes = measure([sys.executable, "-m", "fossil", "trend", *files], folder, arguments.cpu)
    print(f"pandas {bare:.1f} s; trend {seconds:.1f} s, {megabytes:.0f} MB; {seconds / bare:.2f} times")


if __name__ == "__main__":
    main()
