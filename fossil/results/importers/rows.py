"""What every importer does with the rows that it has read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fossil_datasets import app_name
from fossil_reports.errors import ReportError
from fossil_reports.names.statistics import FIXED_COLUMNS
from fossil_reports.names.words import printable
from fossil_reports.runs.metadata import Metadata
from fossil_reports.runs.run import Run

MAX_COLUMNS = 2000
_FEW_CELLS = 1 << 20
_KEY = ["source", "pipeline", "stage"]


def check_shape(name: str, rows: int, columns: int, text_bytes: int) -> None:
    """Every row gets a cell for each statistic that any row has, so a table can far outgrow its text."""
    if columns > MAX_COLUMNS:
        raise ReportError(f"{name} has {columns} columns, and the limit is {MAX_COLUMNS}")
    if rows * columns > max(_FEW_CELLS, 4 * text_bytes):
        raise ReportError(
            f"{name} has {rows} rows that share few of its {columns} columns, and the limit is 4 cells "
            "for each byte. Split it by driver"
        )


def imported_run(frame: pd.DataFrame, metadata: Metadata, name: str, line_of: Callable[[int], int]) -> Run:
    """Complete the columns of a run. `line_of` gives the line of the file that a row came from."""
    statistics = [column for column in frame.columns if column not in FIXED_COLUMNS]
    places, sources = pd.factorize(frame["source"])
    apps = pd.array([app_name(source) for source in sources], "str").take(places)
    defaults: dict[str, Any] = {
        "target": _repeated("", len(frame)),
        "app": apps,
        "outcome": _repeated("ok", len(frame)),
        "message": _repeated(None, len(frame)),
        "code_hash": _repeated(None, len(frame)),
        "compile_ms": np.nan,
    }
    frame = frame.assign(**{column: value for column, value in defaults.items() if column not in frame})
    frame = _without_repeats(frame[[*FIXED_COLUMNS, *statistics]], ["code_hash", *statistics], name, line_of)
    return Run(frame, metadata, name)


def _repeated(text: str | None, count: int) -> pd.api.extensions.ExtensionArray:
    return pd.array([text], "string").take(np.zeros(count, np.intp))


def _without_repeats(
    frame: pd.DataFrame, results: list[str], name: str, line_of: Callable[[int], int]
) -> pd.DataFrame:
    repeats = frame.duplicated(_KEY)
    if not repeats.any():
        return frame
    versions = frame[frame.duplicated(_KEY, keep=False)].drop_duplicates([*_KEY, *results])
    conflicts = versions[versions.duplicated(_KEY, keep=False)]
    if len(conflicts):
        key = conflicts[_KEY].iloc[0]
        first, second = sorted(map(line_of, conflicts.index[(conflicts[_KEY] == key).all(axis=1)][:2]))
        raise ReportError(
            f"{name}: line {first} and line {second} give different results for the shader "
            f"{printable('/'.join(key))}. Keep one of them; were two runs written to one file?"
        )
    return frame[~repeats].reset_index(drop=True)


def cut_short(name: str) -> str:
    """Fossilize and shader-db end every line, so the last number of a file that does not may lack digits."""
    return f"{printable(name)} does not end in a newline, so it may be cut off"
