"""From workers' rows to a run's table.

A pipeline's rows are kept as lines of JSON: the cache stores those bytes, and Arrow parses them by the
thousand, so a cached result never becomes Python objects.
"""

import io
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fossil.backends.base import Row
from fossil_datasets import Item
from fossil_reports.names.apis import Api, Part
from fossil_reports.names.statistics import FIXED_COLUMNS, in_order
from fossil_reports.runs.metadata import API, DIGEST_DIGITS, INPUT_DIGEST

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
        stage = row.stage if repeats == 1 else f"{row.stage}#{repeats}"
        texts = stage, row.outcome, row.message and row.message[:MAX_MESSAGE], row.code_hash, row.function
        fields: dict[str, object] = {
            name: _valid(text) for name, text in zip(_TEXT_FIELDS, texts, strict=True) if text is not None
        }
        fields["compile_ms"] = round(milliseconds, 3)
        for key, value in zip(_keys(tuple(row.statistics)), row.statistics.values(), strict=True):
            if type(value) is int or math.isfinite(value := value + 0):  # A bool becomes a number.
                fields[key] = value
        lines.append(msgspec.json.encode(fields) + b"\n")
    return b"".join(lines)


def _valid(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


@lru_cache(maxsize=256)
def _keys(statistics: tuple[str, ...]) -> list[str]:
    return [_STATISTIC + _valid(name) for name in statistics]


class TableBuilder:
    """Collects the results for one corpus on several targets, in any order."""

    def __init__(self, items: Sequence[Item], targets: Sequence[Part]) -> None:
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
            "target": _texts(part.target for part in self._targets).take(targets),
            "source": _texts(item.source for item in self._items).take(items),
            "app": _texts(item.app for item in self._items).take(items),
            "pipeline": pc.coalesce(with_function, names),
        }
        last = {INPUT_DIGEST: _texts(item.digest[:DIGEST_DIGITS] for item in self._items).take(items)}
        if any(part.api is Api.OPENGL for part in self._targets):
            last[API] = _texts(part.api.value for part in self._targets).take(targets)
        found = [name.removeprefix(_STATISTIC) for name in columns if name.startswith(_STATISTIC)]
        statistics = {
            f"{name} (statistic)" if name in (*FIXED_COLUMNS, *last) else name: columns[_STATISTIC + name]
            for name in in_order(found, order)
        }
        return pa.table({name: columns[name] for name in FIXED_COLUMNS} | statistics | last)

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
