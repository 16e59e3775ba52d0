"""Runs that a release stored keep opening. Each format has a folder in released-runs/, never to be remade."""

from pathlib import Path

import pandas as pd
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
