"""The CSV of `fossilize-replay --enable-pipeline-stats`, alone or joined with others, headers and all."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fossil.results.importers.csv_values import BadCell, code_hashes, has_numbers, numbers, pipeline_hashes
from fossil.results.importers.rows import check_shape, cut_short, imported_run
from fossil_datasets import source_name
from fossil_reports.errors import ReportError
from fossil_reports.names.stages import is_ray_tracing, stage_name
from fossil_reports.names.statistics import (
    FIXED_COLUMNS,
    code_hash_column,
    describe,
    is_known,
    statistic_name,
)
from fossil_reports.names.words import printable
from fossil_reports.runs.metadata import Metadata
from fossil_reports.runs.run import Run

_KEYS = {"Database": "source", "Pipeline hash": "pipeline", "Executable name": "stage"}
_HEADER = re.compile(rb'(?im)(?:^|[,;\t])[ "]*+(pipeline hash|executable name)[ "]*+(?:[,;\t]|$)')
_HEADER_WITHIN = 1 << 16
_MAX_LAYOUTS = 1000
_DURATION = "pso duration (ns)"
_PRINTED_DECIMALS = 6
_BLANK = ' \t,;"'
_TEXT = re.compile(rb'[^ \t,;"\n]')
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.float64(): pd.Float64Dtype()}


def has_header(data: bytes) -> bool:
    found = _HEADER.search(data, 0, _HEADER_WITHIN)
    return found is not None and any(
        mark in _line_at(data, found.start(1))[2] for mark in (b",", b";", b"\t")
    )


def _line_at(data: bytes, position: int) -> tuple[int, int, bytes]:
    start = data.rfind(b"\n", 0, position) + 1
    end = data.find(b"\n", position) + 1 or len(data)
    return start, end, data[start:end]


@dataclass
class _Layout:
    """All the rows under one kind of header. They are parsed together, however often it repeats."""

    data: bytes
    header_at: int
    header: str
    spans: list[tuple[int, int]] = field(default_factory=list)

    @property
    def delimiter(self) -> str:
        return max(",;\t", key=self.header.count)

    def cells(self, line: str) -> list[str]:
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        ]

    def line_number(self, position: int) -> int:
        return self.data.count(b"\n", 0, position) + 1

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each row with its line number: slow, and so not for a file as Fossilize wrote it."""
        first, counted_to = 1, 0
        for start, end in self.spans:
            first += self.data.count(b"\n", counted_to, start)
            counted_to = start
            numbered = enumerate(self.data[start:end].decode(errors="replace").split("\n"), first)
            yield from ((number, line) for number, line in numbered if line.strip(_BLANK))

    def span_ends(self) -> list[int]:
        """The number of rows before each repeat of the header."""
        texts = (self.data[start:end].decode() for start, end in self.spans[:-1])
        return list(accumulate(sum(bool(line.strip(_BLANK)) for line in text.split("\n")) for text in texts))

    def line_of(self, row: int) -> int:
        return next(islice(self.lines(), row, None))[0]


def parse(data: bytes, name: str) -> Run:
    doubts = [] if data.endswith(b"\n") else [cut_short(name)]
    notes: list[str] = []
    try:
        if not data.isascii():
            data.decode()
        layouts = _layouts(data, name)
        titles = {title for layout in layouts for title in layout.cells(layout.header)}
        check_shape(name, data.count(b"\n"), len(titles), len(data))
        tables = [_table(layout, name, notes) for layout in layouts]
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ReportError(f"{name}, line {line}: not UTF-8. Save the file as UTF-8") from None
    except csv.Error as error:
        raise ReportError(f"{name} is not readable as CSV: {error}") from None
    frames = [
        _repeats_numbered(table.to_pandas(types_mapper=_NULLABLE.get), layout)
        for layout, table in zip(layouts, tables, strict=True)
        if len(table)
    ]
    if not frames:
        raise ReportError(
            f"{name} has a header and no rows, so there is nothing to compare. Did the replay fail?"
        )
    frame = frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)

    def line_of(row: int) -> int:
        for layout, table in zip(layouts, tables, strict=True):
            if row < len(table):
                return layout.line_of(row)
            row -= len(table)
        raise IndexError(row)

    if empty := [
        start for layout in layouts for start, end in layout.spans if not _TEXT.search(data, start, end)
    ]:
        line = layouts[0].line_number(min(empty) - 1)
        doubts.append(
            f"{printable(name)} has a header without rows on line {line}, so a replay may have failed"
        )
    if _has_lost_its_order(frame):
        doubts.append(f"{printable(name)} was sorted, so repeated ray-tracing stages may be paired wrongly")
    metadata: Metadata = {
        "statistics": describe(column for column in frame.columns if column not in FIXED_COLUMNS),
        "decimals": _PRINTED_DECIMALS,
        "doubts": doubts,
        "notes": notes,
        "one_replay": len(layouts) == len(layouts[0].spans) == 1 and _has_each_pipeline_once(frame),
    }
    return imported_run(frame, metadata, name, line_of)


def _has_each_pipeline_once(frame: pd.DataFrame) -> bool:
    return bool(frame.drop_duplicates(["source", "pipeline"])["pipeline"].is_unique)


def _repeats_numbered(frame: pd.DataFrame, layout: _Layout) -> pd.DataFrame:
    """A ray-tracing pipeline's second `miss` is `miss#2`. A second replay of the pipeline starts anew."""
    stages = [stage for stage in frame["stage"].unique() if is_ray_tracing(stage)]
    if not stages:
        return frame
    # Fossilize writes the rows of one replay together, and gives them all its duration.
    replay = frame.filter(["source", "pipeline", "compile_ms"])
    numbers = replay.groupby(list(replay.columns), dropna=False, sort=False).ngroup().to_numpy()
    starts = np.diff(numbers, prepend=-1, append=-1) != 0
    starts[layout.span_ends()] = True
    place = frame.groupby([starts[:-1].cumsum(), "stage"], sort=False).cumcount() + 1
    repeated = (place > 1) & frame["stage"].isin(stages)
    return frame.assign(stage=frame["stage"].mask(repeated, frame["stage"] + "#" + place.astype(str)))


def _has_lost_its_order(frame: pd.DataFrame) -> bool:
    """Only their order tells a pipeline's `miss` shaders apart."""
    stages = [stage for stage in frame["stage"].unique() if is_ray_tracing(stage)]
    if not any(stage.endswith("#2") for stage in stages):
        return False
    rays = frame[frame["stage"].isin(stages)]
    kinds = rays["stage"].str.replace(r"#\d+$", "", regex=True)
    groups = kinds.groupby([rays["source"], rays["pipeline"]])
    mixed = [group for _, group in groups if group.nunique() > 1]
    return len(mixed) > 1 and all(group.is_monotonic_increasing for group in mixed)


def _layouts(data: bytes, name: str) -> list[_Layout]:
    found = _HEADER.search(data)
    assert found is not None
    marker, position = found[1], found.start(1)
    headers = []
    while position >= 0:
        start, end, line = _line_at(data, position)
        headers.append((start, end, line.decode("utf-8-sig").strip("\n")))
        position = data.find(marker, end)
    layouts: dict[str, _Layout] = {}
    stops = [start for start, _, _ in headers[1:]] + [len(data)]
    for (start, end, header), stop in zip(headers, stops, strict=True):
        layouts.setdefault(header, _Layout(data, start, header)).spans.append((end, stop))

    if len(layouts) > _MAX_LAYOUTS:
        raise ReportError(f"{name} has {len(layouts)} different headers, and the limit is {_MAX_LAYOUTS}")
    first = next(iter(layouts.values()))
    for number, title in enumerate(data[: first.header_at].decode().split("\n"), 1):
        if sum(map(bool, first.cells(title))) > len(_KEYS):
            raise ReportError(
                f"{name}, line {number}: a row comes before the first header. Was the file sorted?"
            )
    return list(layouts.values())


def _columns(layout: _Layout, name: str) -> dict[str, tuple[int, str]]:
    """For each column of the run: its place in the header and what it is called there."""
    titles = layout.cells(layout.header)
    check_shape(name, 0, len(titles), 0)
    keys = {title.casefold(): column for title, column in _KEYS.items()} | {_DURATION: "compile_ms"}
    hashed = code_hash_column(titles)
    columns: dict[str, tuple[int, str]] = {}

    def refuse(problem: str) -> ReportError:
        return ReportError(f"{name}, line {layout.line_number(layout.header_at)}: the header {problem}")

    for place, title in enumerate(titles):
        column = (
            "code_hash" if title == hashed else keys.get(title.casefold()) or statistic_name(title, titles)
        )
        if not column or title.casefold() == "pipeline type":
            continue
        if column in columns and title.casefold() == columns[column][1].casefold():
            raise refuse(f"has {title!r} twice. Remove or rename one")
        columns[title if column in columns else column] = place, title
    for title, column in _KEYS.items():
        if column not in columns:
            raise refuse(f"has no {title!r} column. If it follows a row on one line, that row was cut short")
    return columns


def _table(layout: _Layout, name: str, notes: list[str]) -> pa.Table:
    columns = _columns(layout, name)
    cells = _read(layout, name, [place for place, _ in columns.values()])
    converted = {}
    for (column, (_, title)), values in zip(columns.items(), cells.columns, strict=True):
        values = values.combine_chunks()
        try:
            converted[column] = _convert(column, values, decimal_comma=layout.delimiter != ",")
        except BadCell as error:
            if column == "compile_ms":
                continue
            if column not in FIXED_COLUMNS and not is_known(title) and not has_numbers(values):
                notes.append(printable(f"{name}: the column {title!r} has no numbers and is left out"))
                continue
            raise ReportError(
                f"{name}, line {layout.line_of(error.row)}, {printable(title)}: {error}"
            ) from None
    return pa.table(converted)


def _convert(column: str, cells: pa.Array, decimal_comma: bool) -> pa.Array:
    if column in _KEYS.values():
        cells = pc.ascii_trim_whitespace(cells.fill_null(""))
        if (row := pc.index(cells, "").as_py()) >= 0:
            raise BadCell(row, "", "is empty, so the row names no shader. Remove the row")
        if column == "pipeline":
            return pipeline_hashes(cells)
        return _renamed(
            cells, stage_name if column == "stage" else lambda path: source_name(path.replace("\\", "/"))
        )
    if column == "code_hash":
        return code_hashes(cells)
    values = numbers(cells, decimal_comma)
    return pc.divide(values.cast(pa.float64(), safe=False), 1e6) if column == "compile_ms" else values


def _renamed(cells: pa.Array, rename: Callable[[str], str]) -> pa.Array:
    encoded = cells.dictionary_encode()
    return pa.array(map(rename, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _read(layout: _Layout, name: str, places: list[int]) -> pa.Table:
    """The text of the wanted columns, without blank rows."""
    width = len(layout.cells(layout.header))
    view = memoryview(layout.data)
    body = b"".join([*(view[start:end] for start, end in layout.spans), b"\n"])
    wanted = list(map(str, places))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body),
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                invalid_row_handler=lambda row: "error" if row.text.strip(_BLANK) else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        for number, line in layout.lines():
            if (count := len(layout.cells(line))) != width:
                cure = (
                    "Was the replay interrupted?"
                    if count < width
                    else "Does a name or a number hold a delimiter?"
                )
                raise ReportError(
                    f"{name}, line {number}: the header has {width} columns and this row {count}. {cure}"
                ) from None
        raise ReportError(f"{name} is not readable as CSV: {printable(str(error)[:200])}") from None
    if b'"' in body:
        _check_quotes(layout, name, width)
    if all(column.null_count for column in table.columns):
        filled = pc.is_valid(pc.coalesce(*table.columns))
        return table.filter(filled)
    return table


def _check_quotes(layout: _Layout, name: str, width: int) -> None:
    """A quote that is left open takes the rows after it into its cell."""
    opened_on = 0
    for number, line in layout.lines():
        if opened_on and line.count(layout.delimiter) >= width - 1:
            raise ReportError(f"{name}, line {opened_on}: a quote is not closed before the next row")
        if line.count('"') % 2 and (opened_on or re.search(f'(^|{layout.delimiter})"', line)):
            opened_on = 0 if opened_on else number
