"""The results of one configuration."""

from dataclasses import dataclass, field, replace

import pandas as pd

from fossil_reports.errors import ReportError
from fossil_reports.names.statistics import FIXED_COLUMNS, Statistic, in_order, is_known
from fossil_reports.names.words import printable
from fossil_reports.runs.metadata import INPUT_DIGEST, VERDICT, Metadata

_NUMBERS = ("integer", "floating", "mixed-integer", "mixed-integer-float", "integer-na", "decimal", "boolean")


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

    def has_statistic(self, name: str) -> bool:
        return name in self.frame and pd.api.types.is_numeric_dtype(self.frame[name].dtype)

    @property
    def vanished(self) -> list[str]:
        """The statistics that the run was made with, and of which no value is left."""
        listed = (entry["name"] for entry in self.metadata.get("statistics", ()))
        if self.metadata.get("rows", 0) != len(self.frame):
            return []  # A selection of rows need not have them all, and an imported file lists empty columns.
        return [name for name in listed if not self.has_statistic(name) or not self.frame[name].count()]

    @property
    def is_of_a_script(self) -> bool:
        """A user's script gives a shader what statistics it likes, and seldom a code hash."""
        return self.metadata.get("words", [])[:1] == ["command"]

    @property
    def title(self) -> str:
        return str(self.metadata.get("configuration") or self.name)


def with_numeric_statistics(run: Run) -> Run:
    """pandas and other programs may leave a statistic as objects, text, decimals or categories."""
    listed = {entry["name"] for entry in run.metadata.get("statistics", ())}
    columns = {}
    for name in run.frame.columns.drop([*FIXED_COLUMNS, INPUT_DIGEST, VERDICT], errors="ignore"):
        if not isinstance(name, str) or run.has_statistic(name):
            continue
        values = run.frame[name].astype(object)
        # Any other text is the user's own note.
        if name in listed or is_known(name) or pd.api.types.infer_dtype(values) in _NUMBERS:
            try:
                columns[name] = pd.to_numeric(values, dtype_backend="numpy_nullable")
            except (ValueError, TypeError) as error:
                raise ReportError(
                    printable(f"the statistic {name!r} of {run.name} holds what is no number: {error}")
                ) from None
    return replace(run, frame=run.frame.assign(**columns)) if columns else run
