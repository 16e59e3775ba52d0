"""The results of one configuration."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fossil_reports.metadata import Metadata
from fossil_reports.statistics import FIXED_COLUMNS, OF_ASSEMBLY, Statistic, in_order

_ANV = "Intel open-source Mesa driver"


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
    def code_hashes(self) -> "pd.Series[Any]":
        """The first release stored ANV's `Source hash` as one, though that hashes the input."""
        hashes = self.frame["code_hash"]
        targets = self.metadata.get("targets", {})
        intel = [name for name, target in targets.items() if target["compiler"].startswith(_ANV)]
        if not intel:
            return hashes
        of_assembly = hashes.astype("string").str.startswith(OF_ASSEMBLY).fillna(False)
        return hashes.where(of_assembly | ~self.frame["target"].isin(intel))

    @property
    def title(self) -> str:
        return str(self.metadata.get("configuration") or self.name)
