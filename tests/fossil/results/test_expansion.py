"""A small Parquet file that holds a huge table is refused before the table is made."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fossil
from fossil.errors import UserError
from fossil.results import expansion
from fossil_reports.names.statistics import FIXED_COLUMNS

ROWS = 2000
LONG = pa.DictionaryArray.from_arrays(np.zeros(ROWS, np.int32), ["x" * 10_000])


def table(rows=ROWS, **columns):
    texts = {name: pa.repeat("ok", rows) for name in FIXED_COLUMNS}
    return pa.table(texts | {"compile_ms": np.zeros(rows)} | columns)


CASES = {
    "rows": lambda: (table(200_000), {}),
    "columns": lambda: (table(20_000, **{f"s{n}": pa.nulls(20_000, pa.int64()) for n in range(60)}), {}),
    "repeated text": lambda: (table(message=LONG), {"store_schema": False}),
    "categories": lambda: (table(message=LONG), {}),
    "compressed text": lambda: (table(1, message=["x" * (8 << 20)]), {"use_dictionary": False}),
    "shared prefixes": lambda: (
        table(message=LONG.dictionary_decode()),
        {"use_dictionary": False, "column_encoding": {"message": "DELTA_BYTE_ARRAY"}},
    ),
    "text in lists": lambda: (table(more=pa.ListArray.from_arrays(np.arange(ROWS + 1), LONG)), {}),
    "wide nulls": lambda: (table(more=pa.nulls(ROWS, pa.binary(10_000))), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_refused_first(tmp_path, monkeypatch, case):
    monkeypatch.setattr(expansion, "SMALL_TABLE_BYTES", 1 << 20)
    content, options = CASES[case]()
    pq.write_table(content, tmp_path / "run.parquet", compression="zstd", **options)
    usual = pa.default_memory_pool()
    pa.set_memory_pool(counted := pa.proxy_memory_pool(usual))
    try:
        with pytest.raises(UserError, match="limit of 100 times its size"):
            fossil.load(tmp_path / "run.parquet")
    finally:
        pa.set_memory_pool(usual)
        POOLS.append(counted)
    assert counted.max_memory() < 2 << 20


POOLS = []
"""A pool must outlive what was allocated from it."""


def test_the_same_rows_open_when_they_are_not_packed(tmp_path, monkeypatch):
    monkeypatch.setattr(expansion, "SMALL_TABLE_BYTES", 1 << 20)
    frame = table(200_000).to_pandas().astype({"app": "category"})
    frame.to_parquet(tmp_path / "run.parquet", compression=None, use_dictionary=False)
    assert len(fossil.load(tmp_path / "run.parquet")) == 200_000


def test_deeply_nested_metadata(tmp_path):
    pq.write_table(table().replace_schema_metadata({"fossil-db": "[" * 100_000}), tmp_path / "run.parquet")
    with pytest.raises(UserError, match="damaged"):
        fossil.load(tmp_path / "run.parquet")
