"""From two configurations, files or runs to their comparison, for the commands and the Python API alike."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fossil.cache.ran_here import ran_here
from fossil.config.fossil_toml import load_settings
from fossil.errors import UserError
from fossil.messages import note, warn
from fossil.results.comparisons import (
    comparison_in,
    last_attempt_failed,
    latest_comparison,
)
from fossil.system.garbage import collection_paused
from fossil_reports.errors import ReportError
from fossil_reports.names.words import printable
from fossil_reports.runs.metadata import identities

if TYPE_CHECKING:
    from fossil.config.configuration import Configuration
    from fossil.config.run_options import RunOptions
    from fossil.results.store import Results
    from fossil_reports.compare.comparison import Comparison
    from fossil_reports.compare.selection import Selection
    from fossil_reports.runs.run import Run


def result_files(named: Sequence[Path] | None, *, for_a_gate: bool = False) -> Sequence[Path]:
    """Those named, those in a comparison's folder, or the latest comparison's."""
    if named:
        return (len(named) == 1 and comparison_in(named[0])) or named
    files = latest_comparison()
    folder = files[0].parent
    if last_attempt_failed():
        cause = f"the last comparison here failed or is still running, and {folder} is an earlier one"
        if for_a_gate:
            raise UserError(f"--fail-on cannot pass: {cause}. To judge that one, name its folder")
        warn(cause)
    return files


def is_foreign(run: Run) -> bool:
    """Whether compiling its shaders again would run something that this user has not run here."""
    targets = [each if isinstance(each, str) else "" for each in run.frame["target"].unique()]
    return bool(run.metadata.get("words")) and not ran_here(run.metadata, targets)


def refuse_foreign(runs: Sequence[Run], consent: str = "--trust") -> None:
    """Before anything is compiled again from what a run stores."""
    if foreign := [run for run in dict.fromkeys(runs) if is_foreign(run)]:
        named = "".join(f"\n  {run.name}: {printable(' '.join(run.metadata['words']))}" for run in foreign)
        raise UserError(
            "a run can name any program, and you have not run this in this folder, "
            f"on its corpus and targets:{named}\nIf you trust it, add {consent}"
        )


def load_runs(
    named: Sequence[Path] | None, output: Path | None = None, *, for_a_gate: bool = False
) -> tuple[Run, Run]:
    with collection_paused(keep_for_good="pandas" not in sys.modules):
        from concurrent.futures import ThreadPoolExecutor

        from fossil.results.importers import load_results

    files = result_files(named, for_a_gate=for_a_gate)
    if len(files) != 2:
        raise ReportError(
            f"expected two result files, BEFORE and AFTER, and got {len(files)}. Join an option's names "
            "with commas (--stats Instrs,VGPRs); one file alone takes --list best, worst or slowest"
        )
    if output and output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise ReportError(f"-o would overwrite the results in {output}. Name another file")
    # Arrow reads without the interpreter's lock.
    with ThreadPoolExecutor(2) as threads:
        runs = list(threads.map(load_results, dict.fromkeys(files)))
    if not named:
        note(f"Showing {files[0].parent}: {runs[0].title} -> {runs[-1].title}")
    return runs[0], runs[-1]


def as_configured(run: Run) -> Run:
    """With the names and directions that fossil.toml gives its statistics."""
    from fossil_reports.runs.overrides import overridden, parse_overrides
    from fossil_reports.runs.run import with_numeric_statistics

    run, overrides = with_numeric_statistics(run), parse_overrides(load_settings().statistics)
    return overridden(run, overrides) if overrides else run


def compare_runs(before: Run, after: Run, selection: Selection, heading: str | None = None) -> Comparison:
    from fossil_reports.compare.comparer import compare

    if before is not after and (folder := after.metadata.get("stale_build")):
        raise ReportError(
            f"{after.name} was made while {printable(folder)} was out of date, so it may lack your edit. "
            "Build, and make the run again"
        )
    comparison = compare(as_configured(before), as_configured(after), selection)
    return replace(comparison, heading=heading or load_settings().heading)


def run_both(configurations: Sequence[Configuration], options: RunOptions) -> tuple[Results, Results]:
    from fossil.running.runner import run_all
    from fossil.running.summary import require_results

    old, new = run_all(configurations, options, judges_the_last=True)
    require_results(old)
    require_results(new)
    _warn_if_nothing_differed(configurations, old, new)
    return old, new


def _warn_if_nothing_differed(configurations: Sequence[Configuration], old: Results, new: Results) -> None:
    if old.metadata["corpus"]["digest"] != new.metadata["corpus"]["digest"]:
        return
    if identities(old.metadata) == identities(new.metadata):
        warn(
            "both sides ran the same compiler with the same settings. "
            "Check that it was rebuilt, and what variables your shell exports"
        )
    elif old.table["code_hash"].equals(new.table["code_hash"]) and _all_hashed(new):
        first, second = (each.environment.items() for each in configurations)
        if differing := ", ".join(sorted(f"{name}={value}" for name, value in first ^ second)):
            warn(f"no code changed. Check {differing}: compilers ignore variables and values that they lack")


def _all_hashed(results: Results) -> bool:
    hashes = results.table["code_hash"]
    return bool(len(hashes) - hashes.null_count == results.outcomes()["ok"])
