"""The CPU time of verifying the built-in compiler's code against that of compiling it, in one process.

Usage: python benchmarks/verify_time.py [CORPUS ...] [--target GPU] [--sample N]
"""

import argparse
import time
from pathlib import Path

from fossil.backends.builtin.compiler import BuiltinCompiler
from fossil.backends.state import compiler_pipeline
from fossil_compiler.check.verify import verify_pipeline
from fossil_compiler.errors import CompileError
from fossil_datasets import open_corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="*", type=Path)
    parser.add_argument("--target", default="navi10")
    parser.add_argument("--sample", type=int, help="only this many pipelines")
    arguments = parser.parse_args()
    compiler, corpus = BuiltinCompiler(arguments.target, {}), open_corpus(arguments.corpus)
    count, compiling, verifying = 0, 0.0, 0.0
    for item in (corpus.sample(arguments.sample) if arguments.sample else corpus).items:
        try:
            pipeline = compiler_pipeline(item.pipeline())
            started = time.process_time()
            shaders = compiler.compile_shaders(pipeline)
        except CompileError:
            continue
        compiled = time.process_time()
        count += len(verify_pipeline(pipeline, shaders))
        compiling += compiled - started
        verifying += time.process_time() - compiled
    print("| Target | Shaders | Compiling, ms a shader | Verifying | Ratio |\n|---|---|---|---|---|")
    cells = (
        f"{1000 * compiling / count:.1f}",
        f"{1000 * verifying / count:.1f}",
        f"{verifying / compiling:.1f}",
    )
    print(f"| {arguments.target} | {count} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
