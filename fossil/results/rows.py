"""From workers' rows to a run's table.

A pipeline's rows are kept as lines of JSON: the cache stores those bytes, and Arrow parses them by the
thousand, so a cached result never becomes Python objects.
"""

import io
import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fossil.backends.base import Row
from fossil_datasets import Item
from fossil_reports.names.statistics import FIXED_COLUMNS, in_order
from fossil_reports.runs.metadata import DIGEST_DIGITS, INPUT_DIGEST

MAX_MESSAGE = 2000

_CHUNK_PIPELINES = 4096
_TEXT_FIELDS = ("stage", "outcome", "message", "code_hash", "function")
_FIELDS = pa.schema([*((name, pa.string()) for name in _TEXT_FIELDS), ("compile_ms", pa.float64())])
# Keeps a statistic's name apart from the fields, whatever a compiler calls it.
_STATISTIC = "s:"


def encode(rows: Sequence[Row], milliseconds: float) -> bytes:
    lines = []
    seen: dict[tuple[str | None, str], int] = {}
    for row in rows:
        # A driver may give two executables one name, but the key of a row is unique.
        repeats = seen[row.function, row.stage] = seen.get((row.function, row.stage), 0) + 1
        fields: dict[str, object] = {
            "stage": row.stage if repeats == 1 else f"{row.stage}#{repeats}",
            "outcome": row.outcome,
            "message": row.message and row.message[:MAX_MESSAGE],
            "code_hash": row.code_hash,
            "function": row.function,
            "compile_ms": round(milliseconds, 3),
        }
        fields |= {
            _STATISTIC + name: value + 0 for name, value in row.statistics.items() if math.isfinite(value)
        }
        known = {name: value for name, value in fields.items() if value is not None}
        lines.append(json.dumps(known, ensure_ascii=False, separators=(",", ":")) + "\n")
    return "".join(lines).encode(errors="replace")


class TableBuilder:
    """Collects the results for one corpus on several targets, in any order."""

    def __init__(self, items: Sequence[Item], targets: Sequence[str]) -> None:
        self._items = items
        self._targets = targets
        self._chunks: list[pa.Table] = []
        self._places: list[int] = []
        self._encoded: list[bytes] = []

    def add(self, target: int, item: int, encoded: bytes) -> None:
        self._places.append(target * len(self._items) + item)
        self._encoded.append(encoded)
        if len(self._places) >= _CHUNK_PIPELINES:
            self._parse()

    def finish(self, order: Sequence[str] | None) -> pa.Table:
        """The table, by target and then in the corpus's order."""
        self._parse()
        merged = pa.concat_tables(self._chunks, promote_options="permissive")
        columns = dict(zip(merged.column_names, merged.columns, strict=True))
        self._chunks.clear()
        del merged
        ranks = pc.sort_indices(columns["place"])
        for name in columns:  # One at a time, so that the table is never in memory twice.
            columns[name] = columns[name].take(ranks)
        places = np.frombuffer(columns.pop("place").combine_chunks().buffers()[1], np.int64, len(ranks))
        targets, items = map(_integers, np.divmod(places, len(self._items)))
        names = _texts(item.name for item in self._items).take(items)
        with_function = pc.binary_join_element_wise(names, columns["function"], _texts([":"])[0])
        columns |= {
            "target": _texts(self._targets).take(targets),
            "source": _texts(item.source for item in self._items).take(items),
            "app": _texts(item.app for item in self._items).take(items),
            "pipeline": pc.coalesce(with_function, names),
        }
        found = [name.removeprefix(_STATISTIC) for name in columns if name.startswith(_STATISTIC)]
        statistics = {
            f"{name} (statistic)" if name in (*FIXED_COLUMNS, INPUT_DIGEST) else name: columns[
                _STATISTIC + name
            ]
            for name in in_order(found, order)
        }
        digests = _texts(item.digest[:DIGEST_DIGITS] for item in self._items).take(items)
        return pa.table(
            {name: columns[name] for name in FIXED_COLUMNS} | statistics | {INPUT_DIGEST: digests}
        )

    def _parse(self) -> None:
        if not self._places:
            return
        text = b"".join(self._encoded)
        table = pyarrow.json.read_json(
            io.BytesIO(text),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
            pyarrow.json.ParseOptions(explicit_schema=_FIELDS),
        )
        # Statistics are most of a large run's memory, and nearly all fit in half the bits.
        for index, column in enumerate(table.schema):
            if column.type == pa.int64():
                with suppress(pa.ArrowInvalid):
                    table = table.set_column(index, column.name, table[index].cast(pa.int32()))
        places = np.repeat(self._places, [encoded.count(b"\n") for encoded in self._encoded])
        self._chunks.append(table.append_column("place", _integers(places)))
        self._places, self._encoded = [], []


# `pa.array` and `pa.scalar` import pandas, which takes a tenth of a short run and is of no use to `run`.
def _integers(values: "np.typing.ArrayLike") -> pa.Array:
    array = np.ascontiguousarray(values, np.int64)
    return pa.Array.from_buffers(pa.int64(), len(array), [None, pa.py_buffer(array)])


def _texts(values: Iterable[str]) -> pa.Array:
    encoded = list(map(str.encode, values))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)
