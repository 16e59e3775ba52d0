"""The built-in compiler's code as ratios to RADV/ACO's, over the same shaders.

Usage: python benchmarks/against_aco.py [CORPUS ...]. Without a corpus, the bundled one.
"""

import argparse
from pathlib import Path

import pandas as pd

import fossil

STATISTICS = ["Instrs", "CodeSize", "VGPRs", "Copies"]
# From gfx1010 RADV compiles vertex shaders for NGG, which is other work than ours.
STAGES = {"vega10": ["vs", "fs", "cs"], "navi10": ["fs", "cs"]}


def compiled(configuration: str, target: str, arguments: argparse.Namespace) -> pd.DataFrame:
    corpus = arguments.corpus or None
    run = fossil.run(configuration, corpus, target, timeout=arguments.timeout, sample=arguments.sample)
    return run[(run.outcome == "ok") & run.stage.isin(STAGES[target])]


def row(target: str, arguments: argparse.Namespace) -> str:
    aco, ours = (compiled(name, target, arguments) for name in ("radv", arguments.configuration))
    both = aco.merge(ours, on=["source", "pipeline", "stage"], suffixes=("_aco", ""))
    ratios = [f"{both[name].sum() / both[f'{name}_aco'].sum():.2f}" for name in STATISTICS]
    spills = (both.SpillVGPRs + both.SpillSGPRs > 0) & (both.SpillVGPRs_aco + both.SpillSGPRs_aco == 0)
    return "| " + " | ".join(map(str, [target, len(both), *ratios, spills.sum()])) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="*", type=Path)
    parser.add_argument("--configuration", default="builtin")
    parser.add_argument("--sample", type=int, help="only this many pipelines")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one pipeline")
    arguments = parser.parse_args()
    print("| Target | Shaders |", " | ".join(STATISTICS), "| Spill where ACO does not |")
    print("|---" * (len(STATISTICS) + 3) + "|")
    for target in STAGES:
        print(row(target, arguments), flush=True)


if __name__ == "__main__":
    main()
