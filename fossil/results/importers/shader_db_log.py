"""shader-db's logs: a line `PATH - STATISTICS` for each compiled shader, among other lines."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from fossil.backends.opengl.log_lines import read_line
from fossil.results.importers.log_doubts import log_doubts
from fossil.results.importers.rows import check_shape, imported_run
from fossil_reports.errors import ReportError
from fossil_reports.names.figures import Number
from fossil_reports.names.statistics import FIXED_COLUMNS, describe
from fossil_reports.runs.metadata import Metadata
from fossil_reports.runs.run import Run

_THREAD = re.compile(r"Thread (\S++) took (-?\d{1,18}(?:\.\d+)?) seconds")
_NOUVEAU_STAGES = ("vs", "tcs", "tes", "gs", "fs", "cs")
_OLDER_NOUVEAU_STAGES = ("vs", "fs", "gs", "tcs", "tes", "cs")

Values = dict[str, Number | str]


def parse(text: str, name: str) -> Run:
    rows: list[Values] = []
    line_numbers = []
    seconds: list[float] = []
    thread_ends: list[tuple[str, int]] = []
    others: dict[int, str] = {}
    lines = text.replace("\N{NO-BREAK SPACE}", " ").split("\n")
    for line_number, line in enumerate(lines, 1):
        if not (line := line.strip()):
            continue
        try:
            result = read_line(line)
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
            others[line_number] = line
            for thread, took in _THREAD.findall(line):
                seconds.append(float(took))
                thread_ends.append((thread, len(rows)))
    if not rows:
        raise ReportError(
            f"{name}: no results in the file. Expected a Parquet run, Fossilize's CSV (with the columns "
            "Database, Pipeline hash and Executable name) or a shader-db log (`PATH - FS shader: 10 inst`)"
        )
    _name_nouveaus_stages(rows)
    _number_variants(rows, _first_rows_of_runs(thread_ends))
    names = list(dict.fromkeys(key for shape in dict.fromkeys(map(tuple, rows)) for key in shape))
    check_shape(name, len(rows), len(names), len(text))
    frame = pd.DataFrame({key: pd.array([row.get(key) for row in rows]) for key in names})
    order = [key for key in names if key not in FIXED_COLUMNS]
    metadata: Metadata = {
        "statistics": describe(order, order),
        "doubts": log_doubts(name, rows, others, lines[-1].strip(), [before for _, before in thread_ends]),
    }
    if seconds:
        metadata["cpu_seconds"] = round(sum(seconds), 6)
    return imported_run(frame, metadata, name, line_numbers.__getitem__)


def _name_nouveaus_stages(rows: Sequence[Values]) -> None:
    """A fragment shader was type 1 and is now type 4. The other is tessellation, which is far rarer."""
    counts = Counter(row["stage"] for row in rows)
    stages = (
        _OLDER_NOUVEAU_STAGES if counts["type 1"] > counts["type 4"] + counts["type 2"] else _NOUVEAU_STAGES
    )
    names: dict[object, str] = {f"type {number}": stage for number, stage in enumerate(stages)}
    for row in rows:
        row["stage"] = names.get(row["stage"], row["stage"])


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
