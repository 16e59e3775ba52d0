"""Runs on disk: a Parquet file for each, and a folder for each comparison."""

import json
import time
from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fossil.errors import UserError
from fossil.folders import write_atomically
from fossil_reports.metadata import Metadata
from fossil_reports.sources import shown_names
from fossil_reports.statistics import FIXED_COLUMNS

if TYPE_CHECKING:
    from fossil_reports.run import Run

FORMAT_VERSION = 1
METADATA_KEY = b"fossil-db"
RUNS_FOLDER = Path("fossil-runs")
BEFORE, AFTER = "before.parquet", "after.parquet"

_ROW_GROUP = 1 << 17


class Cause(NamedTuple):
    outcome: str
    message: str
    rows: int
    example: str


@dataclass(frozen=True, eq=False)
class Results:
    """A run. In memory its integers may have 32 bits; on disk and in a DataFrame they have 64."""

    table: pa.Table
    metadata: Metadata

    def outcomes(self) -> Counter[str]:
        counts = pc.value_counts(self.table["outcome"]).to_pylist()
        return Counter({entry["values"]: entry["counts"] for entry in counts})

    def shown_names(self) -> dict[str, str]:
        """What messages call each source."""
        apps = self.table.group_by(["source", "app"]).aggregate([])
        return shown_names(dict(zip(apps["source"].to_pylist(), apps["app"].to_pylist(), strict=True)))

    def failures(self) -> list[Cause]:
        failed = self.table.select(["outcome", "message", "source", "pipeline"]).filter(
            pc.field("outcome") != "ok"
        )
        counts = [([], "count_all"), ("source", "first"), ("pipeline", "first")]
        groups = failed.group_by(["outcome", "message"], use_threads=False).aggregate(counts).to_pylist()
        names = self.shown_names() if groups else {}
        return [
            Cause(
                g["outcome"],
                g["message"] or "",
                g["count_all"],
                f"{names[g['source_first']]}/{g['pipeline_first']}",
            )
            for g in groups
        ]

    def save(self, path: Path) -> None:
        described = json.dumps({**self.metadata, "format_version": FORMAT_VERSION})
        schema = pa.schema(
            [each.with_type(pa.int64()) if each.type == pa.int32() else each for each in self.table.schema]
        )
        schema = schema.with_metadata({METADATA_KEY: described, b"pandas": _pandas_metadata(schema)})
        with (
            write_atomically(path) as temporary,
            temporary.open("wb") as file,
            pq.ParquetWriter(file, schema) as writer,
        ):
            for start in range(0, len(self.table), _ROW_GROUP):
                writer.write_table(self.table.slice(start, _ROW_GROUP).cast(schema))

    def to_run(self, name: str | None = None) -> "Run":
        import pandas as pd

        from fossil_reports.run import Run

        nullable = {pa.int32(): pd.Int64Dtype(), pa.int64(): pd.Int64Dtype(), pa.float64(): pd.Float64Dtype()}
        frame = self.table.replace_schema_metadata().to_pandas(types_mapper=nullable.get)
        return Run(frame, self.metadata, name or repr(self.metadata.get("configuration", "the run")))


def _pandas_metadata(schema: pa.Schema) -> str:
    """Has plain `pandas.read_parquet` keep integers that have nulls as integers."""
    kinds = {pa.int64(): ("int64", "Int64"), pa.float64(): ("float64", "Float64")}
    columns = [
        dict(zip(("pandas_type", "numpy_type"), kinds[column.type], strict=True))
        | {"name": column.name, "field_name": column.name, "metadata": None}
        for column in schema
        if column.type in kinds
    ]
    return json.dumps({"index_columns": [], "column_indexes": [], "columns": columns})


def load(path: Path) -> "Run":
    try:
        with path.open("rb") as file:
            table = pq.ParquetFile(file).read()
        stored = table.schema.metadata or {}
        # A run that was filtered in pandas and saved again has no metadata, or has it in `attrs`.
        metadata = json.loads(stored.get(METADATA_KEY) or stored.get(b"PANDAS_ATTRS") or "{}")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or 'the file is damaged'}") from None
    except (pa.ArrowException, ValueError):
        raise UserError(f"{path} is damaged or cut off; make it again with `fossil-db run`") from None
    if missing := [name for name in FIXED_COLUMNS if name not in table.column_names]:
        raise UserError(f"{path} is not a fossil-db run: it lacks the columns {', '.join(missing)}")
    version = metadata.get("format_version", FORMAT_VERSION) if isinstance(metadata, dict) else None
    if version != FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and we read {FORMAT_VERSION}; upgrade fossil-db"
        )
    table = table.select([name for name in table.column_names if not name.startswith("__index_level_")])
    return Results(table, metadata).to_run(str(path))


def save_comparison(before: Results, after: Results) -> Path:
    """Keep both runs in a new folder, named by the time."""
    RUNS_FOLDER.mkdir(exist_ok=True)
    # The folder usually lies in the user's checkout.
    if not (ignore := RUNS_FOLDER / ".gitignore").exists():
        ignore.write_text("*\n")
    stamp = time.strftime("%Y-%m-%d-%H%M%S")
    for attempt in count(1):
        folder = RUNS_FOLDER / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    before.save(folder / BEFORE)
    after.save(folder / AFTER)
    return folder


def comparison_in(folder: Path) -> tuple[Path, Path] | None:
    """The two runs, if this is the folder of a comparison."""
    before, after = folder / BEFORE, folder / AFTER
    return (before, after) if before.exists() and after.exists() else None


def latest_comparison() -> tuple[Path, Path]:
    complete = [runs for folder in RUNS_FOLDER.glob("*") if (runs := comparison_in(folder))]
    if not complete:
        raise UserError(
            f"there is no comparison in {RUNS_FOLDER.absolute()}; run `fossil-db compare` here first, "
            "or name two result files"
        )
    return max(complete, key=lambda runs: (runs[1].stat().st_mtime_ns, runs))
