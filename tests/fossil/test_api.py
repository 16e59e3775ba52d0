"""The Python API."""

import pytest

import fossil
from fossil.errors import UserError


def test_the_api_refuses_before_compiling(tmp_path):
    for nothing in ([], tmp_path.glob("*.foz")):
        with pytest.raises(UserError, match="names no path"):
            fossil.run("builtin", corpus=nothing, sample=1)
    with pytest.raises(UserError, match="is missing or read-only"):
        fossil.run("builtin", output=tmp_path / "missing" / "run.parquet", sample=1)
