"""The CPU time that `--verify` adds to a comparison, for each affected shader.

Usage: python benchmarks/verify_cost.py BEFORE AFTER [OPTIONS OF compare]

The comparison runs with and without `--verify`, each time with an empty cache.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from typing import Any


def measured(words: list[str]) -> tuple[float, Any]:
    """The seconds of the command and its workers, and its report."""
    command = [sys.executable, "-m", "fossil", "compare", *words, "--format", "json"]
    with tempfile.TemporaryDirectory() as cache:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        environment = os.environ | {"FOSSIL_DB_CACHE": cache}
        done = subprocess.run(command, stdout=subprocess.PIPE, env=environment)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if not done.stdout:
        sys.exit(done.returncode)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, json.loads(done.stdout)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    plain, _ = measured(sys.argv[1:])
    verifying, report = measured([*sys.argv[1:], "--verify"])
    affected = sum(target["affected"] for target in report["targets"])
    if not affected:
        sys.exit("the two configurations give the same code")
    matched = sum(target["verified"]["matched"] for target in report["targets"])
    print("| Affected | Matched | Comparing, s | With `--verify`, s | Added for each shader, s |")
    print("|---" * 5 + "|")
    print(
        f"| {affected} | {matched} | {plain:.1f} | {verifying:.1f} | {(verifying - plain) / affected:.3f} |"
    )


if __name__ == "__main__":
    main()
