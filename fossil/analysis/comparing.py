"""From two configurations, files or runs to their comparison, for the commands and the Python API alike."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fossil.messages import warn
from fossil.system.garbage import collection_paused
from fossil_reports.errors import ReportError

if TYPE_CHECKING:
    from fossil.config.configuration import Configuration
    from fossil.config.run_options import RunOptions
    from fossil.results.store import Results
    from fossil_reports.comparison import Comparison
    from fossil_reports.run import Run
    from fossil_reports.selection import Selection


def result_files(named: Sequence[Path] | None) -> Sequence[Path]:
    """Those named, those in a comparison's folder, or the latest comparison's."""
    if named and len(named) != 1:
        return named
    from fossil.results import store

    if not named:
        return store.latest_comparison()
    return store.comparison_in(named[0]) or named


def load_runs(files: Sequence[Path] | None, output: Path | None = None) -> tuple[Run, Run]:
    with collection_paused(keep_for_good="pandas" not in sys.modules):
        from concurrent.futures import ThreadPoolExecutor

        from fossil.results.importers import load_results

    files = result_files(files)
    if len(files) != 2:
        raise ReportError(
            f"expected two result files, BEFORE and AFTER, and got {len(files)}. Join an option's names "
            "with commas (--stats Instrs,VGPRs); one file alone takes --list best or --list worst"
        )
    if output and output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise ReportError(f"-o would overwrite the results in {output}. Name another file")
    # Arrow reads without the interpreter's lock.
    with ThreadPoolExecutor(2) as threads:
        runs = list(threads.map(load_results, dict.fromkeys(files)))
    return runs[0], runs[-1]


def compare_runs(before: Run, after: Run, selection: Selection) -> Comparison:
    """With the names and directions that fossil.toml gives the statistics."""
    from fossil.config.fossil_toml import load_settings
    from fossil_reports.comparison import compare
    from fossil_reports.overrides import overridden, parse_overrides

    if overrides := parse_overrides(load_settings().statistics):
        before, after = overridden(before, overrides), overridden(after, overrides)
    return compare(before, after, selection)


def warning_comparer(selection: Selection) -> Callable[[Run, Run], Comparison]:
    """`compare_runs` that prints each warning, and only once where every commit would repeat it."""
    warned: set[str] = set()

    def compare_two(before: Run, after: Run) -> Comparison:
        comparison = compare_runs(before, after, selection)
        for warning in comparison.warnings:
            if warning not in warned:
                warned.add(warning)
                warn(warning)
        return comparison

    return compare_two


def run_both(configurations: Sequence[Configuration], options: RunOptions) -> tuple[Results, Results, Path]:
    """The two runs, and the folder in which they are now stored."""
    from fossil.running.runner import run_all
    from fossil.running.summary import require_results

    old, new = run_all(configurations, options)
    require_results(old)
    require_results(new)

    from fossil.results.store import save_comparison

    folder = save_comparison(old, new)
    _warn_if_nothing_differed(configurations, old, new)
    return old, new, folder


def _warn_if_nothing_differed(configurations: Sequence[Configuration], old: Results, new: Results) -> None:
    if _identities(old) == _identities(new):
        warn(
            "both sides ran the same compiler with the same settings. "
            "Check that it was rebuilt, and what variables your shell exports"
        )
    elif old.table["code_hash"].equals(new.table["code_hash"]):
        first, second = (each.environment.items() for each in configurations)
        if differing := ", ".join(sorted(f"{name}={value}" for name, value in first ^ second)):
            warn(f"no code changed. Check {differing}: compilers ignore variables and values that they lack")


def _identities(results: Results) -> list[str]:
    return [target["identity"] for target in results.metadata["targets"].values()]
