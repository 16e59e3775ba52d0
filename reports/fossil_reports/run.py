"""The results of one configuration."""

from dataclasses import dataclass, field

import pandas as pd

from fossil_reports.metadata import Metadata
from fossil_reports.statistics import FIXED_COLUMNS, Statistic, in_order


@dataclass(frozen=True, eq=False)
class Run:
    """A row per shader, and what produced it.

    `frame` has `FIXED_COLUMNS`, then a nullable column per statistic. Imported results have the target "".
    `compile_ms` is the whole pipeline's time, on each of its rows.
    """

    frame: pd.DataFrame
    metadata: Metadata = field(default_factory=Metadata)
    name: str = "the run"
    """What messages call it: its file, if it has one."""

    @property
    def statistics(self) -> list[Statistic]:
        """Every statistic that has a column, in line order."""
        columns = [
            name
            for name, dtype in self.frame.dtypes.items()
            if isinstance(name, str) and name not in FIXED_COLUMNS and pd.api.types.is_numeric_dtype(dtype)
        ]
        listed = {
            entry["name"]: Statistic(entry["name"], entry["more_is_better"])
            for entry in self.metadata.get("statistics", ())
        }
        return [listed.get(name) or Statistic.named(name) for name in in_order(columns, list(listed) or None)]

    @property
    def title(self) -> str:
        return str(self.metadata.get("configuration") or self.name)
