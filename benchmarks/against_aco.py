"""The built-in compiler's code and compile time as ratios to RADV/ACO's, over the same shaders.

Usage: python benchmarks/against_aco.py [CORPUS ...]. Without a corpus, the bundled one.
"""

import argparse
from pathlib import Path

import pandas as pd

import fossil

KEY = ["source", "pipeline", "stage"]
STATISTICS = ["Instrs", "CodeSize", "VGPRs", "Copies"]
# From gfx1010 RADV compiles vertex shaders for NGG, which is other work than ours.
STAGES = {"vega10": ["vs", "fs", "cs"], "navi10": ["fs", "cs"]}


def compiled(configuration: str, target: str, arguments: argparse.Namespace) -> pd.DataFrame:
    run = fossil.run(
        configuration,
        arguments.corpus,
        target,
        jobs=1,
        cache=False,
        timeout=arguments.timeout,
        sample=arguments.sample,
    )
    return run[run.outcome == "ok"]


def row(target: str, arguments: argparse.Namespace) -> str:
    aco, ours = (compiled(configuration, target, arguments) for configuration in ("radv", "builtin"))
    both = aco.merge(ours, on=KEY, suffixes=("_aco", ""))
    pipelines = both.drop_duplicates(KEY[:2])
    time = pipelines.compile_ms.sum() / pipelines.compile_ms_aco.sum()
    per_shader = pipelines.compile_ms.sum() / len(both)
    both = both[both.stage.isin(STAGES[target])]
    ratios = [f"{both[name].sum() / both[f'{name}_aco'].sum():.3f}" for name in STATISTICS]
    spills = (both.SpillVGPRs + both.SpillSGPRs > 0) & (both.SpillVGPRs_aco + both.SpillSGPRs_aco == 0)
    cells = [target, len(both), *ratios, spills.sum(), f"{time:.1f} ({per_shader:.0f} ms a shader)"]
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="*", type=Path)
    parser.add_argument("--sample", type=int, help="only this many pipelines")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one pipeline")
    arguments = parser.parse_args()
    print("| Target | Shaders |", " | ".join(STATISTICS), "| Spill where ACO does not | Compile time |")
    print("|---" * (len(STATISTICS) + 4) + "|")
    for target in STAGES:
        print(row(target, arguments), flush=True)


if __name__ == "__main__":
    main()
