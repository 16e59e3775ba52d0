"""What the runner adds to a compiler's own time, as ratios between whole processes. Needs RADV.

    python benchmarks/runner.py comparison CORPUS
    python benchmarks/runner.py schedule CORPUS [--configuration C] [--target GPU] [--timeout SECONDS]
    python benchmarks/runner.py scale CORPUS

`comparison` and `scale` expect the sascha-willems archives, `schedule` loose modules with a long tail.
"""

import argparse
import multiprocessing
import os
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from reports import BARE, SHADERS, measure, write_runs

PROGRAM = [sys.executable, "-m", "fossil"]
PIPELINES_PER_ARCHIVE = 500
UNCACHED_PIPELINES = 2000


def apart(function: Callable[..., None], *arguments: object) -> None:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    process = multiprocessing.Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"{function.__name__} failed")


def best(command: list[str], folder: Path, arguments: argparse.Namespace) -> tuple[float, float]:
    return min(measure(command, folder, arguments.cpu) for _ in range(arguments.repeats))


def show(case: str, cost: tuple[float, float], against: str, base: float, allowed: float) -> None:
    seconds, megabytes = cost
    cells = (case, f"{seconds:.2f}", f"{megabytes:.0f}", f"{against}, {base:.2f} s", f"{seconds / base:.2f}")
    print(f"| {' | '.join(cells)} | {allowed} |", flush=True)


def comparison(folder: Path, arguments: argparse.Namespace) -> None:
    apart(write_runs, folder, SHADERS)
    bare, _ = best([sys.executable, "-c", BARE, "before.parquet", "after.parquet"], folder, arguments)
    command = [*PROGRAM, "compare", "radv ACO_DEBUG=nosched", "radv", "--corpus", arguments.corpus]
    show("uncached comparison", best([*command, "--no-cache"], folder, arguments), "bare pandas", bare, 4)


def schedule(folder: Path, arguments: argparse.Namespace) -> None:
    import pyarrow.parquet as pq

    workers = len(os.sched_getaffinity(0))
    command = [*PROGRAM, "run", arguments.configuration, "--target", arguments.target, "--no-cache"]
    first = [*command, "--corpus", arguments.corpus, "--timeout", arguments.timeout, "-o", "first.parquet"]
    measure(first, folder, cpu=False)
    (folder / "finishing").mkdir(exist_ok=True)
    for row in pq.read_table(folder / "first.parquet").to_pylist():
        if row["outcome"] == "ok":
            module = Path(arguments.corpus, row["source"], row["pipeline"])
            (folder / "finishing" / module.name).write_bytes(module.read_bytes())
    cost = measure([*command, "--corpus", "finishing", "-o", "second.parquet"], folder, cpu=False)
    summed = sum(pq.read_table(folder / "second.parquet")["compile_ms"].to_pylist()) / 1000
    show("second uncached run", cost, f"compile time / {workers} workers", summed / workers, 1.15)


def write_corpus(template: str, folder: Path, pipelines: int) -> None:
    """Archives of distinct two-shader pipelines: real ones, each with a line width of its own."""
    from fossil_datasets import Pipeline, Tag, foz, open_corpus
    from fossil_datasets.pack import write_archive
    from fossil_datasets.payload import encode_document

    real = [item.pipeline() for item in open_corpus([template]).items]
    real = [each for each in real if len(each.stages()) == 2 and each.application == real[0].application]

    def variant(number: int) -> Pipeline:
        base = real[number % len(real)]
        state = base.record.info["rasterizationState"] | {"lineWidth": 1.0 + number}
        info = base.record.info | {"rasterizationState": state}
        return replace(base, record=replace(base.record, hash=f"{number + 1:016x}", info=info))

    # The others are this archive again under another application's name, which makes its pipelines distinct.
    full, rest = divmod(pipelines, PIPELINES_PER_ARCHIVE)
    first = folder / "game0.foz"
    write_archive(first, map(variant, range(PIPELINES_PER_ARCHIVE)))
    with foz.open_archive(first) as archive:
        [offset] = [offset for offset, tag, _ in archive.entries(print) if tag == Tag.APPLICATION]
        objects = first.read_bytes()[offset + len(archive.stored(offset)[0]) :]
    for number in range(1, full):
        info = real[0].application["applicationInfo"] | {"applicationName": f"game{number}"}
        with (folder / f"game{number}.foz").open("wb") as file:
            foz.write_header(file)
            document = encode_document(real[0].application | {"applicationInfo": info})
            foz.write_entry(file, Tag.APPLICATION, f"{number:016x}", document)
            file.write(objects)
    if rest:
        write_archive(
            folder / "rest.foz", (variant(PIPELINES_PER_ARCHIVE + number) for number in range(rest))
        )


def fill_cache(corpus: Path) -> None:
    """Give every pipeline one of the real results that the cache holds: compiling all would take an hour."""
    from fossil.cache.database import database_path, open_cache
    from fossil.running.corpora import users_corpus

    with closing(sqlite3.connect(database_path())) as database:
        [(key, label)] = database.execute("SELECT key, label FROM compilers ORDER BY id DESC LIMIT 1")
    digests = [item.digest for item in users_corpus([corpus]).items]
    with open_cache() as cache:
        compiler = cache.register(key, label)
        known = [rows for _, rows in cache.results(compiler, digests)]
        for index, digest in enumerate(digests):
            cache.store(compiler, digest, known[index % len(known)])


def scale(folder: Path, arguments: argparse.Namespace) -> None:
    def run(pipelines: int, *more: str) -> list[str]:
        corpus = folder / str(pipelines)
        if not corpus.exists():
            apart(write_corpus, arguments.corpus, corpus, pipelines)
        return [*PROGRAM, "run", "radv", "--corpus", str(corpus), "-o", "run.parquet", *more]

    def cached(pipelines: int) -> tuple[float, float]:
        measure(run(pipelines, "--sample", "200"), folder, arguments.cpu)
        apart(fill_cache, folder / str(pipelines))
        return best(run(pipelines), folder, arguments)

    once = cached(SHADERS // 2)
    (folder / "other.parquet").write_bytes((folder / "run.parquet").read_bytes())
    report, _ = best([*PROGRAM, "report", "other.parquet", "run.parquet"], folder, arguments)
    show(f"cached run of {SHADERS:,} shaders", once, "its report", report, 5)
    show("ten times the corpus, cached", cached(SHADERS * 5), "the cached run", once[0], 12)
    small, large = (
        measure(run(UNCACHED_PIPELINES * times, "--no-cache"), folder, arguments.cpu) for times in (1, 10)
    )
    show("ten times the corpus, compiled", large, f"{UNCACHED_PIPELINES:,} pipelines", small[0], 12)


def main() -> None:
    cases = {case.__name__: case for case in (comparison, schedule, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("corpus", type=os.path.abspath)
    parser.add_argument("--configuration", default="radv")
    parser.add_argument("--target", default="navi21")
    parser.add_argument("--timeout", default="5")
    parser.add_argument("--repeats", type=int, default=3, help="the least time of so many counts")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--keep", type=Path, help="keep the generated corpora here, and use them again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        os.environ["FOSSIL_DB_CACHE"] = str(Path(scratch, "cache"))
        print("| Case | Seconds | MB | Against | Ratio | Allowed |\n|---|---|---|---|---|---|")
        cases[arguments.case](folder, arguments)


if __name__ == "__main__":
    main()
