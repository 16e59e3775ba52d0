"""Configurations, stored runs and the Python API."""

import json
import os

import pandas as pd
import pyarrow.parquet as pq
import pytest

import fossil
from fossil.errors import UserError
from fossil.revisions.resolving import build_configuration
from tests.support import needs

LEVELLED = "rows = [Row('fs', {'Instrs': 10 * int(self.options.get('level', 1)), 'MaxWaves': 4}, 'h')]"


@pytest.fixture
def stored(toy, tmp_path):
    toy.write(a=LEVELLED, b="rows = [Row('*', outcome='unsupported', message='no')]", c="")
    fossil.run(toy.configuration, toy.corpus, output=tmp_path / "run.parquet")
    return tmp_path / "run.parquet"


def test_words_are_options_or_variables(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    parsed = build_configuration("radv icd=~/a.so ACO_DEBUG=x ACO_DEBUG=a=b,c env.lower='two words' EMPTY=")
    assert (parsed.backend, parsed.options) == ("radv", {"icd": "/home/me/a.so"})
    assert parsed.environment == {"ACO_DEBUG": "a=b,c", "lower": "two words", "EMPTY": ""}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([""], "is empty"),
        (["radv 'icd=x"], "no closing quotation"),
        (["ACO_DEBUG=noopt radv"], "must start with a back end"),
        (["radv noopt"], "'noopt' in the configuration"),
        (["ravd"], "radv"),
        (
            ["radv aco_debug=noopt"],
            "Its options: icd, shim, prefix. For an environment variable in lower case",
        ),
        (["radv", "--corpus", "nowhere"], "cannot read the corpus nowhere"),
        (["radv", "--corpus", "."], "the corpus is empty"),
        (["radv", "--jobs", "0"], "--jobs must be at least 1"),
        (["radv", "--sample", "-1"], "--sample must be at least 1"),
        (["radv", "--timeout", "nan"], "--timeout must be above 0"),
        (["radv", "--target", ""], "--target"),
        (["radv", "-o", "run.csv"], "must end in .parquet"),
        (["radv", "-o", "nowhere/run.parquet"], "nowhere is missing"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    done = cli("run", *arguments)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


def test_plain_pandas_reads_a_run_with_nulls_for_what_is_missing(stored, toy):
    frame = pd.read_parquet(stored)
    assert " ".join(frame.columns) == (
        "target source app pipeline stage outcome message code_hash compile_ms MaxWaves Instrs input_digest"
    )
    assert frame["Instrs"].tolist() == [10, pd.NA, 0]
    assert frame["Instrs"].dtype == "Int64"
    assert pq.read_schema(stored).field("Instrs").type == "int64"
    metadata = json.loads(pq.read_schema(stored).metadata[b"fossil-db"])
    assert metadata["format_version"] == 1
    assert metadata["configuration"] == toy.configuration
    assert metadata["targets"]["navi10"]["compiler"] == "toy 1"
    assert metadata["corpus"]["paths"] == [str(toy.corpus)]
    assert metadata["statistics"] == [
        {"name": "MaxWaves", "more_is_better": True},
        {"name": "Instrs", "more_is_better": False},
    ]


def test_a_failed_write_keeps_the_old_file(stored, toy, monkeypatch):
    def fill_the_disk(writer, table):
        raise OSError(28, os.strerror(28))

    old = stored.read_bytes()
    monkeypatch.setattr(pq.ParquetWriter, "write_table", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        fossil.run(toy.configuration, toy.corpus, output=stored)
    assert stored.read_bytes() == old
    assert not list(stored.parent.glob("*.tmp"))


def test_a_file_that_is_no_readable_run_is_refused(stored):
    table = pq.read_table(stored)
    stored.write_bytes(stored.read_bytes()[:-20])
    with pytest.raises(UserError, match="damaged or cut off"):
        fossil.load(stored)
    pq.write_table(table.replace_schema_metadata({"fossil-db": '{"format_version": 2}'}), stored)
    with pytest.raises(UserError, match=r"format version 2.*upgrade"):
        fossil.load(stored)
    pq.write_table(table.drop_columns(["stage"]), stored)
    with pytest.raises(UserError, match="lacks the columns stage"):
        fossil.load(stored)


def test_notebooks_can_filter_save_and_compare_frames(stored, toy, tmp_path):
    before, after = fossil.load(stored), fossil.run(f"{toy.configuration} level=2", toy.corpus)
    comparison = fossil.compare(stored, after)
    assert comparison.block("x") == (
        "fossil-db (x):\nTotals from 1 (50.00% of 2) affected shaders:\nInstrs: 10 -> 20 (+100.00%)\n"
        "Not in the totals: 1 pipeline that neither side compiled (1 unsupported)\n"
        "Not compared: the code of 1 shader (no code hash)\n"
    )
    assert len(comparison.shaders) == 2
    assert len(comparison.totals) == 2

    before[before["stage"] == "cs"].to_parquet(tmp_path / "compute.parquet")
    assert fossil.load(tmp_path / "compute.parquet").attrs == before.attrs
    compute = fossil.compare(tmp_path / "compute.parquet", after[after["stage"] == "cs"])
    assert "Totals from 0 (0.00% of 1)" in str(compute)


def test_a_run_pairs_with_fossilizes_csv():
    archive = needs.shared("corpus/sascha-willems/bloom.f93c6e96adcd7946.1.foz")
    imported = fossil.load(needs.shared("expected/mesa22-navi10.csv"))
    comparison = fossil.compare(imported[imported["app"] == "bloom"], fossil.run(needs.mesa22(), archive))
    assert comparison.block() == "fossil-db (navi10):\nTotals from 0 (0.00% of 12) affected shaders:\n"


def test_each_comparison_has_its_own_folder_and_report_takes_the_latest(stored, toy, cli, tmp_path):
    assert "run `fossil-db compare` here first" in cli("report").err
    for level in (2, 3):
        done = cli("compare", toy.configuration, f"{toy.configuration} level={level}", "--corpus", toy.corpus)
    assert "10 -> 30" in done.out
    assert cli("report").out == done.out
    assert len(list(tmp_path.glob("fossil-runs/*/before.parquet"))) == 2


def test_nothing_compiled_is_never_zero_affected(toy, cli):
    toy.write(a="os.abort()")
    done = cli("compare", toy.configuration, toy.configuration, "--corpus", toy.corpus)
    assert (done.code, done.out) == (2, "")
    assert "1 crash: SIGABRT" in done.err
