"""Two runs, paired and summed once. Every format, plot and rule reads the result."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fossil_reports.compare.code_hashes import PairedCode
from fossil_reports.compare.measure import Mask, Measure, Rows, Total
from fossil_reports.compare.omissions import Omissions
from fossil_reports.names.apis import Api, Part
from fossil_reports.names.figures import relative_change
from fossil_reports.runs.run import Run


@dataclass(frozen=True, eq=False)
class TargetComparison:
    """The shaders that compiled on both sides for one GPU. Arrays have an entry per row of `shaders`."""

    target: str
    """Empty for imported results; `a -> b` when each run is for another GPU."""
    api: Api
    shaders: pd.DataFrame
    """`app` as shown, `source` (AFTER's), `pipeline`, `stage` and `source_before`."""
    affected: Mask
    measures: dict[str, Measure]
    """Every statistic that both sides have."""
    shown: list[Measure]
    """Those that get a line, in order."""
    lost: pd.DataFrame
    """Compiled by BEFORE only: the names, then the other side's `outcome` (or `missing`) and `message`."""
    gained: pd.DataFrame
    failed: pd.DataFrame
    """A row for each pipeline that neither side compiled: the names, `outcome` and `message`."""
    edited: pd.DataFrame
    """The names of the shaders whose input differs between the runs."""
    miscompiled: Rows
    """The affected shaders that verification found wrong."""
    omissions: Omissions
    code: PairedCode
    compile_seconds: tuple[float, float] | None
    """None unless both sides were really timed."""
    before_rows: Rows
    """Where each shader is in BEFORE's frame."""
    after_rows: Rows

    @property
    def part(self) -> Part:
        return Part(self.target, self.api)

    @cached_property
    def affected_count(self) -> int:
        return int(self.affected.sum())

    @cached_property
    def affected_rows(self) -> Rows:
        """In the order of their names."""
        return self.by_name(np.flatnonzero(self.affected))

    @cached_property
    def _totals(self) -> dict[str, Total]:
        rows = slice(None) if self.affected.all() else np.flatnonzero(self.affected)
        return {name: measure.total(rows) for name, measure in self.measures.items()}

    def total(self, measure: Measure) -> Total:
        """The sums over the affected shaders."""
        return self._totals[measure.statistic.name]

    def totals(self) -> list[Total]:
        """The shown statistics, summed over the affected shaders."""
        return [self.total(measure) for measure in self.shown]

    def overall_totals(self) -> list[Total]:
        """The shown statistics, summed over all shaders."""
        return [measure.total(slice(None)) for measure in self.shown]

    @property
    def moving(self) -> list[Measure]:
        """The shown statistics that changed in some shader, even if their sum did not."""
        return [measure for measure in self.shown if len(measure.moved)]

    def name(self, row: int) -> str:
        """`app/pipeline/stage`."""
        return "/".join(self.shaders[column].array[row] for column in ("app", "pipeline", "stage"))

    def names(self, rows: Rows) -> list[str]:
        return shader_names(self.shaders.take(rows))

    def by_name(self, rows: Rows) -> Rows:
        return rows[name_order(self.shaders.take(rows))]

    @property
    def apps(self) -> tuple[list[str], Rows]:
        """The applications in alphabetical order, and each shader's place among them."""
        categories = self.shaders["app"].cat
        used, places = np.unique(categories.codes.to_numpy(), return_inverse=True)
        return categories.categories[used].tolist(), places


def shader_names(shaders: pd.DataFrame) -> list[str]:
    columns = (shaders[column].tolist() for column in ("app", "pipeline", "stage"))
    return list(map("/".join, zip(*columns, strict=True)))


def name_order(shaders: pd.DataFrame) -> Rows:
    """Categories are alphabetical, so their codes sort as the names do."""
    order = np.asarray(shaders["stage"].cat.codes.to_numpy().argsort(kind="stable"))
    order = order[np.asarray(shaders["pipeline"].array.take(order).argsort(kind="stable"))]
    return np.asarray(order[shaders["app"].cat.codes.to_numpy()[order].argsort(kind="stable")])


@dataclass(frozen=True, eq=False)
class Comparison:
    before: Run
    after: Run
    targets: list[TargetComparison]
    warnings: list[str]
    """For standard error: what could not be compared, and may have a cure."""
    heading: str | None = None
    """The user's template for the heading of each block."""

    @property
    def apis(self) -> list[Api]:
        return list(dict.fromkeys(target.api for target in self.targets))

    @property
    def has_opengl(self) -> bool:
        """Whether its tables have the column `api`."""
        return any(target.part.is_our_opengl for target in self.targets)

    @property
    def shaders(self) -> pd.DataFrame:
        """A row per paired shader: its key, `affected`, and `NAME before` and `NAME after` per statistic."""
        frames = []
        for target in self.targets:
            values = {
                f"{measure.statistic.name} {side}": pd.Series(pd.array(column)).where(measure.present)
                for measure in target.shown
                for side, column in (("before", measure.before), ("after", measure.after))
            }
            names = {
                name: target.shaders[name].astype("str") for name in ("source", "app", "pipeline", "stage")
            }
            values |= {"api": pd.Series(target.api.value, target.shaders.index)} if self.has_opengl else {}
            frames.append(
                pd.DataFrame({"target": target.target, **names, "affected": target.affected, **values})
            )
        return pd.concat(frames, ignore_index=True)

    @property
    def totals(self) -> pd.DataFrame:
        """A row per target and statistic, summed over the affected shaders. `change` is a fraction."""
        rows = [
            (
                target.target,
                total.statistic.name,
                total.before,
                total.after,
                relative_change(total.before, total.after),
                total.helped,
                total.hurt,
                target.api.value,
            )
            for target in self.targets
            for total in target.totals()
        ]
        columns = ["target", "statistic", "before", "after", "change", "helped", "hurt", "api"]
        return pd.DataFrame(rows, columns=columns).drop(columns=[] if self.has_opengl else ["api"])
