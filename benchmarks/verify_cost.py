"""The CPU time of verifying a corpus against that of compiling it with `builtin`, in one process.

Usage: python benchmarks/verify_cost.py [CORPUS ...] [--target GPU] [--sample N]

Verifying includes compiling. Equal pipelines count once, as in a run, and no verdict comes from the cache.
"""

import argparse
import time
from pathlib import Path

from fossil.backends.base import VerifyRequest
from fossil.backends.builtin.compiler import BuiltinCompiler
from fossil_datasets import open_corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="*", type=Path)
    parser.add_argument("--target", default="navi10")
    parser.add_argument("--sample", type=int, help="only this many pipelines")
    arguments = parser.parse_args()
    compiler, corpus = BuiltinCompiler(arguments.target, {}), open_corpus(arguments.corpus)
    items = (corpus.sample(arguments.sample) if arguments.sample else corpus).items
    shaders, compiling, verifying = 0, 0.0, 0.0
    for item in {item.digest: item for item in items}.values():
        pipeline = item.pipeline()
        started = time.process_time()
        rows = compiler.compile(pipeline)
        compiled = time.process_time()
        compiler.verify(pipeline, VerifyRequest(seed=0, use_cache=False))
        compiling, verifying = compiling + compiled - started, verifying + time.process_time() - compiled
        shaders += sum(row.outcome == "ok" for row in rows)
    print("| Target | Shaders | Compiling, s | Verifying, s | Ratio |\n|---|---|---|---|---|")
    cells = f"{compiling:.1f} | {verifying:.1f} | {verifying / compiling:.1f}"
    print(f"| {arguments.target} | {shaders} | {cells} |")


if __name__ == "__main__":
    main()
