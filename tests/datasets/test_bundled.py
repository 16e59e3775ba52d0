import runpy
import subprocess

import pytest

import fossil
from fossil_datasets import open_corpus
from fossil_datasets.corpus import BUNDLED
from tests.support import needs

BUILD = runpy.run_path(str(needs.ROOT / "datasets/build_bundled.py"))


def test_size():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) <= 4_000_000


def test_it_is_the_default_corpus_and_compiles_on_radv():
    rows = fossil.run(needs.radv())
    assert set(rows["outcome"]) == {"ok"}
    assert rows["app"].nunique() >= 8
    assert len(rows) >= 2000
    assert rows["code_hash"].nunique() >= 1500
    assert rows["Instrs"].min() < 10
    assert rows["Instrs"].median() < 150
    assert rows["Instrs"].max() > 2000


@pytest.mark.parametrize("app", BUILD["apps"]())
def test_the_archives_are_built_from_the_sources(app):
    """One variant of every source; after editing one, run datasets/build_bundled.py."""
    version = subprocess.run([needs.program("glslangValidator"), "--version"], capture_output=True).stdout
    if b":12.0.0" not in version:
        needs.missing("glslang 12.0.0, which built the archives,")
    shipped = {item.name for item in open_corpus([BUNDLED / f"{app}.foz"]).items}
    for source in sorted((BUILD["SHADERS"] / app).iterdir()):
        built = BUILD["pipelines"](BUILD["modules"](source)[-1])
        assert {pipeline.record.hash for pipeline in built} <= shipped, source.name
