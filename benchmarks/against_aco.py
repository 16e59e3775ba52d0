"""The built-in compiler's code against RADV/ACO's, as a ratio for each shader that both compile.

Usage: python benchmarks/against_aco.py [CORPUS ...] [--driver CONFIG] [--target GPU] [--sample N]

Without a corpus, the bundled one. A total would let a few long shaders speak for all, so the table has the
geometric mean and the median of the ratios, and says how many are above 1. Shaders that have the same code
as another on both sides count once. Loose graphics shaders are linked to their companions, since the code
that RADV adds to a pipeline library would flatter ours.
"""

import argparse
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
from executed_instructions import executed_pairs

import fossil
from fossil.config.run_options import RunOptions
from fossil_datasets import CorpusError, Pipeline, open_corpus
from fossil_datasets.loose.linking import as_linked, has_companions
from fossil_datasets.pack import write_archive
from fossil_datasets.pipeline import COMPANION

KEY = ["target", "source", "pipeline", "stage"]
REGROUPING = ("on", "off")  # of A * B * v, which ACO does not do
COLUMNS = (
    "Target", "Regrouping", "Shaders", "Instrs", "median", "longer", "vs", "fs", "cs", "VGPRs",
    "Shaders executed", "Executed", "median", "more",
)  # fmt: skip
ORDINARY = "x" * len(COMPANION)
ONLY = "only-"  # starts the name of an archive in which one stage counts


def as_captured(pipeline: Pipeline) -> Pipeline:
    """With its companions under another name, so that no back end takes them out."""
    whole = as_linked(pipeline)
    stages = [
        each | {"name": each["name"].replace(COMPANION, ORDINARY)} for each in whole.record.info["stages"]
    ]
    records = {
        key: replace(record, spirv=record.spirv.replace(COMPANION.encode(), ORDINARY.encode()))
        for key, record in whole.dependencies.items()
    }
    record = replace(whole.record, info=whole.record.info | {"stages": stages})
    return replace(whole, record=record, dependencies=records)


def linked_corpus(paths: Sequence[Path], folder: Path) -> Sequence[Path]:
    archives = defaultdict(list)
    for item in open_corpus(paths).items:
        with suppress(CorpusError):
            pipeline, name = item.pipeline(), "whole"
            if has_companions(pipeline):
                pipeline, name = as_captured(pipeline), ONLY + item.origin.stage_names()[0]
            archives[name, repr(pipeline.application)].append(pipeline)
    if all(name == "whole" for name, _ in archives):
        return paths
    for number, ((name, _), pipelines) in enumerate(archives.items()):
        write_archive(folder / f"{name}.{number}.foz", pipelines)
    return [folder]


def compiled(configuration: str, options: RunOptions) -> pd.DataFrame:
    run = fossil.run(
        configuration,
        options.corpus or None,
        options.targets,
        jobs=options.jobs,
        timeout=options.timeout,
        sample=options.sample,
    )
    is_companion = run.app.str.startswith(ONLY) & (run.app.astype(str) != ONLY + run.stage.astype(str))
    return run[(run.outcome == "ok") & ~is_companion]


def mean(ratios: Sequence[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f}" if len(ratios) else ""


def summary(ratios: Sequence[float]) -> list[object]:
    if not len(ratios):
        return ["", "", ""]
    return [mean(ratios), f"{statistics.median(ratios):.2f}", sum(ratio > 1 for ratio in ratios)]


def print_table(corpus: Sequence[Path], arguments: argparse.Namespace) -> None:
    options = RunOptions(
        corpus=corpus,
        targets=arguments.target.split(","),
        sample=arguments.sample,
        jobs=arguments.jobs,
        timeout=arguments.timeout,
    )
    driver = f"{arguments.driver} RADV_DEBUG=nonggc"  # our vertex shaders do not cull either
    aco = compiled(driver, options)
    executed = executed_pairs(
        driver,
        replace(options, sample=arguments.execute or options.sample),
        [{"regroup": setting} for setting in REGROUPING],
    )
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    rows = []
    for position, setting in enumerate(REGROUPING, 1):
        both = aco.merge(compiled(f"builtin regroup={setting}", options), on=KEY, suffixes=("_aco", ""))
        was_executed = pd.Series([key in executed for key in both[KEY].itertuples(index=False)])
        both = pd.concat([both[was_executed], both[~was_executed]])  # of equal shaders, the first is kept
        for target, shaders in both.drop_duplicates(["target", "code_hash_aco", "code_hash"]).groupby(
            "target"
        ):
            instrs = shaders.Instrs / shaders.Instrs_aco
            by_stage = [mean(instrs[shaders.stage == stage]) for stage in ("vs", "fs", "cs")]
            counts = [executed[key] for key in shaders[KEY].itertuples(index=False) if key in executed]
            static = [len(shaders), *summary(instrs), *by_stage, mean(shaders.VGPRs / shaders.VGPRs_aco)]
            dynamic = [len(counts), *summary([each[position] / each[0] for each in counts])]
            rows.append([target, setting, *static, *dynamic])
    for row in sorted(rows, key=lambda row: row[0]):
        print("|", " | ".join(map(str, row)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="*", type=Path)
    parser.add_argument("--driver", default="radv", help="a configuration of `radv` or `mesa`")
    parser.add_argument("--target", default="navi21", help="one, or several with commas between")
    parser.add_argument("--sample", type=int, help="only this many pipelines")
    parser.add_argument("--execute", type=int, help="execute only this many of them, which is the slow part")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one pipeline")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print_table(linked_corpus(arguments.corpus, Path(folder)), arguments)


if __name__ == "__main__":
    main()
