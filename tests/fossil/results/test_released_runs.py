"""Runs that a release stored keep opening. Each format has a folder in released-runs/, never to be remade."""

import json
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import fossil
from fossil.results.store import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return Path(__file__).parents[1] / "released-runs" / f"format-{request.param}"


def test_every_value_is_still_there(folder):
    expected = pd.read_csv(folder / "before-rows.csv", dtype=str, keep_default_na=False)
    run = fossil.load(folder / "before.parquet")
    assert run[expected.columns].to_csv(index=False) == expected.to_csv(index=False)
    assert run.attrs["configuration"] == "builtin mad16=off max_vgprs=6"


def test_the_block_is_the_same(folder, cli):
    assert cli("report", folder).out == (folder / "block.txt").read_text()


def test_the_first_release_took_anvs_source_hash_for_a_code_hash(tmp_path):
    stored = Path(__file__).parents[1] / "released-runs/format-1/before.parquet"
    table = pq.read_table(stored)
    metadata = json.loads(table.schema.metadata[b"fossil-db"])
    for target in metadata["targets"].values():
        target["compiler"] = "Intel open-source Mesa driver Mesa 25.0.7"
    pq.write_table(
        table.replace_schema_metadata({"fossil-db": json.dumps(metadata)}), tmp_path / "anv.parquet"
    )
    run, original = fossil.load(tmp_path / "anv.parquet"), fossil.load(stored)
    assert (run.code_hash.count(), list(run.source_hash)) == (0, list(original.code_hash))
    assert (run.attrs["rows"], "source_hash" in original) == (len(table), False)
