"""Arguments that are mistaken, and those that stand for something else."""

import re
import shlex
from pathlib import Path

import pytest

import fossil
from fossil_datasets.corpus import BUNDLED

BLOCK = "fossil-db:\nTotals from 1 (100.00% of 1) affected shaders:\nInstrs: 100 -> 110 (+10.00%)\n"


@pytest.fixture
def pair(tmp_path):
    header = "Database,Pipeline type,Pipeline hash,Executable name,Instructions"
    for name, instructions in (("before.csv", 100), ("after.csv", 110)):
        (tmp_path / name).write_text(f"{header}\ng.foz,GRAPHICS,0123456789abcdef,FS,{instructions}\n")
    return tmp_path / "before.csv", tmp_path / "after.csv"


@pytest.fixture
def folder(tmp_path, pair):
    """As `compare` leaves it."""
    kept = tmp_path / "fossil-runs" / "earlier"
    kept.mkdir(parents=True)
    for file in pair:
        fossil.load(file).to_parquet(kept / f"{file.stem}.parquet")
    return kept


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare radv ACO_DEBUG=nosched radv", 'such as "radv ACO_DEBUG=nosched"'),
        ("run radv --corpus a.foz b.foz", "from 'b.foz' on"),
        ("compare before.parquet radv", "`fossil-db report BEFORE AFTER`"),
        ("compare radv radv -o run.parquet", "`fossil-db run` writes such files"),
        ("compare radv radv -o plot.PNG", "`fossil-db plot` writes such files"),
        ("compare radv radv -o missing/report.md", "the folder missing is missing"),
        ("plot -o missing/plot.png", "the folder missing is missing"),
        ("compile blur.frag", "`glslangValidator -V`"),
        ("compile bug.foz", "`fossil-db corpus extract`"),
    ],
)
def test_a_slip_is_named_before_any_work(cli, words, message):
    result = cli(*words.split())
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


@pytest.mark.parametrize("words", [["--fail-on", "Instr>1%"], ["--stats", "VGPRs,Instr"]])
def test_a_misspelt_statistic_is_refused_before_compiling(cli, words):
    done = cli("compare", "builtin", "builtin cse=off", "--corpus", BUNDLED / "ui.foz", *words)
    assert (done.code, "Did you mean 'Instrs'?" in done.err, "shaders ok" in done.err) == (2, True, False)


def test_a_report_never_replaces_a_run(cli, pair):
    Path("baseline.parquet").write_bytes(b"an hour's work")
    assert cli("report", *pair, "-o", "baseline.parquet").code == 2
    assert Path("baseline.parquet").read_bytes() == b"an hour's work"


def test_a_dash_is_standard_output(cli, pair):
    assert cli("report", *pair, "-o", "-").out == BLOCK
    assert not Path("-").exists()


def test_a_comparisons_folder_stands_for_its_runs(cli, folder):
    assert cli("report", folder).out == BLOCK
    assert "110" in cli("report", folder, "--list", "worst").out
    for shader in ((), ("g/0123/fs",)):
        assert "Instrs: 100 -> 110" in cli("explain", *shader, folder).out


def test_the_command_that_explain_suggests_works(cli, folder):
    [command] = re.findall(r"`fossil-db (.*?)`", cli("explain", "unheard-of").err)
    result = cli(*shlex.split(command))
    assert result.code == 0
    assert "g/0123456789abcdef/fs" in result.out
