"""Runs on disk: a Parquet file for each, and a folder for each comparison."""

import json
import math
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fossil.errors import UserError
from fossil.folders import write_file
from fossil.results.expansion import MAX_EXPANSION, TooLarge, read_within_limit
from fossil_reports.names.statistics import FIXED_COLUMNS
from fossil_reports.runs.metadata import DIGEST_DIGITS, INPUT_DIGEST, Metadata
from fossil_reports.runs.sources import shown_names

if TYPE_CHECKING:
    from fossil_datasets import Item
    from fossil_reports.runs.run import Run

FORMAT_VERSION = 1
METADATA_KEY = b"fossil-db"

_ROW_GROUP = 1 << 17
# Parquet's own sums leave out the footer and the pages' headers. This key is outside Arrow's schema, so
# that a program which reads a run and writes it again does not carry a sum over to other bytes.
_CHECKSUM_KEY = "fossil-db checksum"
_BLANK_CHECKSUM = b"crc32:........"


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

    def milliseconds(self, target: str, item: "Item") -> float | None:
        """How long an item took to compile; infinite if it failed."""
        own = (pc.field("target") == target) & (pc.field(INPUT_DIGEST) == item.digest[:DIGEST_DIGITS])
        rows = self.table.select(["target", INPUT_DIGEST, "outcome", "compile_ms"]).filter(own).to_pylist()
        return next((row["compile_ms"] for row in rows if row["outcome"] == "ok"), math.inf)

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
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, schema) as writer:
            for start in range(0, len(self.table), _ROW_GROUP):
                writer.write_table(self.table.slice(start, _ROW_GROUP).cast(schema))
            writer.add_key_value_metadata({_CHECKSUM_KEY: _BLANK_CHECKSUM})
        head, _, tail = sink.getvalue().to_pybytes().rpartition(_BLANK_CHECKSUM)
        write_file(path, b"".join((head, _checksum(head, tail), tail)))

    def to_run(self, name: str | None = None) -> "Run":
        import pandas as pd

        from fossil_reports.runs.run import Run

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


def _checksum(head: bytes | memoryview, tail: bytes | memoryview) -> bytes:
    return b"crc32:%08x" % zlib.crc32(tail, zlib.crc32(head))


def _read_intact(data: bytes, skipped: Sequence[str]) -> pa.Table:
    """Runs of the first release have no checksum."""
    file = pq.ParquetFile(pa.BufferReader(data))
    if (stored := (file.metadata.metadata or {}).get(_CHECKSUM_KEY.encode())) is not None:
        place, view = data.rfind(stored), memoryview(data)
        if stored != _checksum(view[:place], view[place + len(stored) :]):
            raise ValueError("the checksum differs")
    table = read_within_limit(data, file, [name for name in file.schema_arrow.names if name not in skipped])
    table.validate(full=stored is None)
    return table


def load(path: Path, skipped: Sequence[str] = ()) -> "Run":
    """The columns that are `skipped` cost no time."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    try:
        table = _read_intact(data, skipped)
        stored = table.schema.metadata or {}
        # A run that was filtered in pandas and saved again has no metadata, or has it in `attrs`.
        metadata = json.loads(stored.get(METADATA_KEY) or stored.get(b"PANDAS_ATTRS") or "{}")
        version = metadata.get("format_version", FORMAT_VERSION) if isinstance(metadata, dict) else None
        if version in (FORMAT_VERSION, None):
            msgspec.convert(metadata, Metadata)
    except TooLarge:
        raise UserError(
            f"{path} unpacks to more than the limit of {MAX_EXPANSION} times its size. If it is a run, "
            "save it again with pandas' `to_parquet(compression=None, use_dictionary=False)`"
        ) from None
    except (OSError, pa.ArrowException, ValueError, KeyError, RecursionError, msgspec.ValidationError):
        raise UserError(f"{path} is damaged or cut off; make it again with `fossil-db run`") from None
    if missing := [name for name in FIXED_COLUMNS if name not in (*table.column_names, *skipped)]:
        raise UserError(f"{path} is not a fossil-db run: it lacks the columns {', '.join(missing)}")
    if version != FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and we read {FORMAT_VERSION}; upgrade fossil-db"
        )
    table = table.select([name for name in table.column_names if not name.startswith("__index_level_")])
    from fossil.results.upgrade import upgraded  # `run` imports this module, and needs no pandas

    return upgraded(Results(table, metadata).to_run(str(path)))
