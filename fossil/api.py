"""The Python API. A run is a DataFrame with a row per shader; its `attrs` say what produced it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from fossil.commands.compare import compare_runs, refuse_foreign
from fossil.commands.compile_time import timed
from fossil.commands.explain.choice import choose
from fossil.commands.explain.explanation import Explanation, explained
from fossil.config.run_options import DEFAULT_TIMEOUT, RunOptions
from fossil.errors import UserError
from fossil.folders import check_writable
from fossil.results.importers import load_results
from fossil.running.building import built
from fossil.running.runner import run_all
from fossil_reports.choices import Chart
from fossil_reports.compare import comparer, comparison
from fossil_reports.compare.findings import findings
from fossil_reports.compare.selection import Selection
from fossil_reports.formats.pasted import pasted
from fossil_reports.names.statistics import FIXED_COLUMNS
from fossil_reports.runs.metadata import Metadata
from fossil_reports.runs.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]


class Comparison:
    """What changed between two runs. Printing it gives the commit-message block."""

    def __init__(self, compared: comparison.Comparison) -> None:
        self._compared = compared

    @property
    def shaders(self) -> pd.DataFrame:
        """A row for each shader that compiled on both sides."""
        return self._compared.shaders

    @property
    def totals(self) -> pd.DataFrame:
        """A row for each target and statistic, summed over the affected shaders."""
        return self._compared.totals

    @property
    def time(self) -> pd.DataFrame:
        """A row for each timed target, with `app` empty, and for each of its applications."""
        rows = [
            (target.part.name, app, each.before, each.after, each.change, each.margin, each.rounds)
            for target in self._compared.targets
            if (time := target.omissions.time)
            for app, each in (("", time.seconds), *time.apps.items())
        ]
        return pd.DataFrame(rows, columns=["target", "app", "before", "after", "change", "margin", "rounds"])

    @property
    def warnings(self) -> list[str]:
        return list(self._compared.warnings)

    def block(self, label: str | None = None) -> str:
        return pasted(self._compared, label)

    def plot(
        self, chart: str = "summary", *, stats: Sequence[str] = (), label: str | None = None, top: int = 5
    ) -> "Figure":
        """The figure that `fossil-db plot` saves."""
        from fossil_reports.plots.figure import comparison_figure

        if chart not in list(Chart):
            raise UserError(f"there is no chart {chart!r}; use {', '.join(Chart)}")
        selection = Selection(stats=[stats] if isinstance(stats, str) else stats)
        return comparison_figure(self._narrowed(selection), Chart(chart), label, top, bool(stats))

    def explain(
        self, shader: str | None = None, *, target: str | None = None, trust: bool = False
    ) -> Explanation:
        """Compile one shader again on both sides. It is named or chosen as for `fossil-db explain`."""
        if not trust:
            refuse_foreign([self._compared.before, self._compared.after], "trust=True")
        compared = self._narrowed(Selection(targets=[target] if target else ()))
        return explained(compared, choose(compared, shader), RunOptions())

    def _narrowed(self, selection: Selection) -> comparison.Comparison:
        whole = self._compared
        if not selection.stats and not selection.targets:
            return whole
        selection = replace(selection, edits=whole.targets[0].omissions.selection.edits)
        return replace(comparer.compare(whole.before, whole.after, selection), heading=whole.heading)

    def __repr__(self) -> str:
        return self.block()

    def _repr_html_(self) -> str:
        """For notebooks: the block, and what its sums hide."""
        notes = [
            f"{each.part.name}: {finding.worded()}".removeprefix(": ")
            for each in self._compared.targets
            for finding in findings(each)
        ]
        items = "".join(f"<li>{escape(text)}</li>" for text in (*self.warnings, *notes))
        return f"<pre>{escape(self.block())}</pre><ul>{items}</ul>"


def run(
    configuration: str,
    corpus: PathLike | Sequence[PathLike] | None = None,
    target: str | Sequence[str] | None = None,
    *,
    output: PathLike | None = None,
    jobs: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    cache: bool = True,
    scheduler: str | None = None,
    sample: int | None = None,
) -> pd.DataFrame:
    """Compile a corpus, as `fossil-db run` does."""
    paths = [corpus] if isinstance(corpus, str | os.PathLike) else list(corpus or ())
    if corpus is not None and not paths:
        # A glob that matched nothing must not give the bundled corpus's numbers.
        raise UserError("`corpus` names no path. Leave it out to have the default corpus")
    if output is not None:
        check_writable(Path(output))
    targets = [target] if isinstance(target, str) else target
    options = RunOptions(
        corpus=[Path(path) for path in paths],
        targets=targets,
        jobs=jobs,
        timeout=timeout,
        cache=cache,
        scheduler=scheduler,
        sample=sample,
    )
    [results] = run_all(built([configuration], options), options)
    if output is not None:
        results.save(Path(output))
    return _frame(results.to_run())


def load(path: PathLike) -> pd.DataFrame:
    """Read a run, a Fossilize CSV or a shader-db log."""
    return _frame(load_results(Path(path)))


def compare(
    before: pd.DataFrame | PathLike,
    after: pd.DataFrame | PathLike,
    *,
    edits: bool = False,
    time: bool = False,
    rounds: int | None = None,
    jobs: int | None = None,
    trust: bool = False,
) -> Comparison:
    """Compare two runs, each a DataFrame from `run` or `load`, or a file. `time` compiles them again."""
    old, new, selection = _run(before, "before"), _run(after, "after"), Selection(edits=edits)
    if rounds is not None and rounds < 2:
        raise UserError("`rounds` must be at least 2")
    if time or rounds:
        if not trust:
            refuse_foreign([old, new], "trust=True")
        timing = timed(compare_runs(old, new, selection), RunOptions(jobs=jobs), rounds)
        new = replace(new, metadata={**new.metadata, "timing": timing})
    return Comparison(compare_runs(old, new, selection))


def _frame(results: Run) -> pd.DataFrame:
    results.frame.attrs.update(results.metadata)
    return results.frame


def _run(side: pd.DataFrame | PathLike, name: str) -> Run:
    if not isinstance(side, pd.DataFrame):
        return load_results(Path(side))
    if missing := [column for column in FIXED_COLUMNS if column not in side]:
        raise UserError(f"`{name}` is not a run: it lacks the columns {', '.join(missing)}")
    frame = side.reset_index(drop=True)
    frame.attrs = {}
    return Run(frame, cast(Metadata, dict(side.attrs)), f"`{name}`")
