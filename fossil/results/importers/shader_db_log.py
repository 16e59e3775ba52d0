"""shader-db's logs: a line `PATH - STATISTICS` for each compiled shader, among other lines."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from fossil.results.importers.log_lines import read_line
from fossil.results.importers.rows import cut_short, imported_run
from fossil_reports.errors import ReportError
from fossil_reports.figures import Number
from fossil_reports.metadata import Metadata
from fossil_reports.run import Run
from fossil_reports.statistics import FIXED_COLUMNS, describe

_THREAD = re.compile(r"Thread (\S+) took (\d+(?:\.\d+)?) seconds")

Values = dict[str, Number | str]


def parse(text: str, name: str) -> Run:
    rows: list[Values] = []
    line_numbers = []
    seconds: list[float] = []
    thread_ends: list[tuple[str, int]] = []
    for line_number, line in enumerate(text.replace("\N{NO-BREAK SPACE}", " ").split("\n"), 1):
        try:
            result = read_line(line.strip())
        except ValueError as error:
            raise ReportError(
                f"{name}, line {line_number}: cannot read {error.args[0]!r} as a number and its name. "
                "Is the line cut short, or mixed with another?"
            ) from None
        if result:
            folder, _, file = result.path.strip().replace("\\", "/").rpartition("/")
            rows.append({**result.values, "source": folder or ".", "pipeline": file, "stage": result.stage})
            line_numbers.append(line_number)
        else:
            for thread, took in _THREAD.findall(line):
                seconds.append(float(took))
                thread_ends.append((thread, len(rows)))
    if not rows:
        raise ReportError(
            f"{name}: no results in the file. Expected a Parquet run, Fossilize's CSV (with the columns "
            "Database, Pipeline hash and Executable name) or a shader-db log (`PATH - FS shader: 10 inst`)"
        )
    _number_variants(rows, _first_rows_of_runs(thread_ends))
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


def _first_rows_of_runs(thread_ends: Sequence[tuple[str, int]]) -> set[int]:
    """A thread ends once in a run. If it ends again, another run began after the end before that."""
    starts: set[int] = set()
    ended: set[str] = set()
    rows_before = 0
    for thread, rows in thread_ends:
        if thread in ended:
            starts.add(rows_before)
            ended.clear()
        ended.add(thread)
        rows_before = rows
    return starts


def _number_variants(rows: Sequence[Values], first_rows: set[int]) -> None:
    """Drivers compile a stage several times, for different state. The variants are `fs`, `fs#2`, ..."""
    seen: Counter[tuple[object, ...]] = Counter()
    for index, row in enumerate(rows):
        if index in first_rows:
            seen.clear()
        key = row["source"], row["pipeline"], row["stage"]
        seen[key] += 1
        if seen[key] > 1:
            row["stage"] = f"{row['stage']}#{seen[key]}"
