"""shader-db's logs: `PATH - STAGE shader: 10 inst, 3:4 spills:fills, ...` among other lines."""

import re
from functools import lru_cache

import pandas as pd

from fossil.results.importers.rows import cut_short, imported_run
from fossil_reports.errors import ReportError
from fossil_reports.figures import Number
from fossil_reports.metadata import Metadata
from fossil_reports.run import Run
from fossil_reports.stages import stage_name
from fossil_reports.statistics import FIXED_COLUMNS, describe, statistic_name

_RESULT = re.compile(r"(.+) - (.+?) shader:\s+(.*)")
_THREAD = re.compile(r"Thread \S+ took (\d+(?:\.\d+)?) seconds")
_AMOUNTS = re.compile(r"-?\d[-+\d.,:eE]*")
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?([eE][-+]?\d{1,2})?")


def parse(text: str, name: str) -> Run:
    rows: list[dict[str, Number | str]] = []
    line_numbers = []
    seconds: list[float] = []
    for line_number, line in enumerate(text.split("\n"), 1):
        match = _RESULT.match(line.strip()) if " shader:" in line else None
        if match is None:
            seconds += map(float, _THREAD.findall(line))
            continue
        path, stage, fields = match.groups()
        try:
            if " shader:" in path:
                raise ValueError(path.rpartition(", ")[2][:60])
            values: dict[str, Number | str] = {
                key: value for field in fields.split(", ") for key, value in _field(field)
            }
        except ValueError as error:
            raise ReportError(
                f"{name}, line {line_number}: cannot read {error.args[0]!r} as a number and its name. "
                "Is the line cut short, or mixed with another?"
            ) from None
        if values:
            folder, _, file = path.strip().replace("\\", "/").rpartition("/")
            values.update(source=folder or ".", pipeline=file, stage=stage_name(stage))
            rows.append(values)
            line_numbers.append(line_number)
    if not rows:
        raise ReportError(
            f"{name}: no results in the file. Expected a Parquet run, Fossilize's CSV (with the columns "
            "Database, Pipeline hash and Executable name) or a shader-db log (`PATH - FS shader: 10 inst`)"
        )
    names = list(dict.fromkeys(key for shape in dict.fromkeys(map(tuple, rows)) for key in shape))
    frame = pd.DataFrame({key: pd.array([row.get(key) for row in rows]) for key in names})
    order = [key for key in names if key not in FIXED_COLUMNS]
    metadata: Metadata = {
        "statistics": describe(order, order),
        "doubts": cut_short(name, text.endswith("\n") or line_numbers[-1] <= text.count("\n")),
    }
    if seconds:
        metadata["cpu_seconds"] = round(sum(seconds), 6)
    return imported_run(frame, metadata, name, line_numbers.__getitem__)


@lru_cache(maxsize=1 << 16)
def _field(field: str) -> tuple[tuple[str, Number], ...]:
    """The statistics in `3:4 spills:fills`; none in prose such as `scheduled with mode top-down`."""
    amounts, _, names = field.strip().partition(" ")
    if not _AMOUNTS.fullmatch(amounts) or (names and statistic_name(names) is None):
        return ()
    keys = [key.strip() for key in names.rstrip(".,").split(":")]
    values = amounts.split(":")
    if not all(keys) or len(keys) != len(values) or not all(map(_NUMBER.fullmatch, values)):
        raise ValueError(field)
    return tuple(
        (_name(key), int(value) if value.lstrip("-").isdigit() else float(value))
        for key, value in zip(keys, values, strict=True)
    )


def _name(word: str) -> str:
    """A log's own words are kept, since shader-db's report prints them."""
    if word in FIXED_COLUMNS:
        return statistic_name(word) or word
    return "instructions" if word == "inst" else word
