"""The time of an uncached `run` and `compare` over that of fossilize-replay, which must be on PATH.

    python benchmarks/against_fossilize.py
    python benchmarks/against_fossilize.py GGML --sample 200 --between 10 1000 --target navi21

Both replay the same archives with the same driver and number of cores. Loose shaders are packed first.
"""

import argparse
import compileall
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from statistics import median

import fossil
from fossil import backends
from fossil.cache.own_code import PACKAGES
from fossil.revisions.resolving import build_configuration
from fossil.running.sides import worker_spec
from fossil_datasets import open_corpus
from fossil_datasets.corpus import BUNDLED
from fossil_datasets.loose.linking import as_linked, has_companions
from fossil_datasets.pack import pack, write_archive

INSTALLED = next(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json"), None)


def archives(arguments: argparse.Namespace, folder: Path) -> list[Path]:
    corpus = open_corpus([arguments.corpus])
    if not (arguments.sample or arguments.between) and corpus.archives():
        return sorted(corpus.archives())
    items = (corpus.sample(arguments.sample) if arguments.sample else corpus).items
    if arguments.between:
        low, high = arguments.between
        rows = fossil.run(
            "radv", arguments.corpus, arguments.target, sample=arguments.sample, timeout=high / 1000
        )
        rows = rows[(rows["outcome"] == "ok") & rows["compile_ms"].between(low, high)]
        wanted = set(zip(rows["source"], rows["pipeline"], strict=True))
        items = [item for item in items if (item.source, item.name) in wanted]
    return list(pack(items, folder, print))


def linked(paths: list[Path], folder: Path) -> list[Path]:
    """For a Mesa without pipeline libraries, on which fossilize-replay would skip loose shaders."""
    copies = [folder / f"{number}.foz" for number in range(len(paths))]
    for path, copy in zip(paths, copies, strict=True):
        write_archive(copy, (as_linked(item.pipeline()) for item in open_corpus([path]).items))
    return copies


def seconds(command: list[str], environment: dict[str, str], folder: Path) -> tuple[float, float]:
    """Wall time, and the CPU time of the command with all its processes."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def check_same_work(ours: Path, theirs: Path) -> int:
    """The number of shaders. fossilize-replay has more rows, since it also reports companion stages."""
    rows = fossil.load(ours).merge(fossil.load(theirs), how="left", on=["pipeline", "stage"])
    if not rows["Instrs_x"].eq(rows["Instrs_y"]).fillna(False).all():
        sys.exit("the two did not compile the same code, so their times say nothing")
    return len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", nargs="?", type=Path, default=BUNDLED)
    parser.add_argument("--target", default="navi10")
    parser.add_argument("--manifest", type=Path, default=INSTALLED, help="RADV's; by default the installed")
    parser.add_argument("--sample", type=int)
    parser.add_argument(
        "--between", type=float, nargs=2, metavar="MS", help="only pipelines that take so long"
    )
    parser.add_argument("--jobs", default="2")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    replayer = shutil.which("fossilize-replay") or sys.exit("fossilize-replay is not on PATH")
    if not arguments.manifest:
        sys.exit("RADV is not installed; name a build with --manifest")

    # An installed package has its bytecode.
    for package in PACKAGES:
        compileall.compile_dir(Path(str(import_module(package).__file__)).parent, quiet=2)

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        os.environ.update(dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(arguments.manifest)))
        os.environ["FOSSIL_DB_CACHE"] = str(folder / "cache")
        found = archives(arguments, folder / "packed")
        is_loose = any(has_companions(item.pipeline()) for item in open_corpus(found).sample(50).items)
        driver = fossil.run("radv", sample=1).attrs["targets"]["navi10"]["compiler"]
        if is_loose and re.search(r"Mesa 2[0-3]\.", driver):
            found = linked(found, folder / "linked")
        paths = [str(path.resolve()) for path in found]
        worker = worker_spec(backends.create(build_configuration("radv")), arguments.target)
        run, csv = folder / "run.parquet", folder / "replay.csv"
        common = ["-j", arguments.jobs, "--target", arguments.target, *(f"--corpus={path}" for path in paths)]
        ours = [sys.executable, "-m", "fossil", "run", "radv", "--no-cache", "-o", str(run), *common]
        both = [sys.executable, "-m", "fossil", "compare", "radv ACO_DEBUG=nosched", "radv", "--no-cache"]
        theirs = [replayer, "--num-threads", arguments.jobs, "--enable-pipeline-stats", str(csv), *paths]
        own, replaying = dict(os.environ), {**os.environ, **worker.environment}
        commands = [
            (ours, own),
            ([*both, *common], own),
            (theirs, {**replaying, "ACO_DEBUG": "nosched"}),
            (theirs, replaying),
        ]
        # Later runs find the index of the corpus and the digests of the driver's files.
        seconds([*ours, "--sample", "1"], own, folder)
        rounds = [[seconds(*command, folder) for command in commands] for _ in range(arguments.repeats)]
        print(f"{check_same_work(run, csv):,} shaders, medians of {arguments.repeats} rounds")
    print(f"{'':18}{'fossil-db':>12}{'fossilize-replay':>18}{'ratio':>8}")
    for index, name in enumerate(("wall, s", "CPU, s")):
        one, two, before, after = (
            median(times[index] for times in each) for each in zip(*rounds, strict=True)
        )
        for command, mine, other in (("run", one, after), ("compare", two, before + after)):
            print(f"{command:8}{name:10}{mine:12.2f}{other:18.2f}{mine / other:8.2f}")


if __name__ == "__main__":
    main()
