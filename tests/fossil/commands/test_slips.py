"""Mistakes that people make on the command line and in notebooks."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import fossil
from fossil.errors import UserError
from fossil.folders import write_atomically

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


def test_a_report_never_replaces_a_run(cli, pair):
    Path("baseline.parquet").write_bytes(b"an hour's work")
    assert cli("report", *pair, "-o", "baseline.parquet").code == 2
    assert Path("baseline.parquet").read_bytes() == b"an hour's work"


def test_one_shader_can_move_more_than_the_total(cli):
    header = "Database,Pipeline type,Pipeline hash,Executable name,Instructions\n"
    for name, counts in (("before.csv", [100] * 5), ("after.csv", [52, 104, 104, 104, 104])):
        rows = [f"g.foz,GRAPHICS,{number:016x},FS,{count}\n" for number, count in enumerate(counts)]
        Path(name).write_text(header + "".join(rows))
    assert "is -48 against a net -32 in Instrs" in cli("report", "before.csv", "after.csv").err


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


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_not_a_broken_rule(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "fossil", "--version"],
        stdout=writer,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_variable_that_the_shell_exports_makes_both_sides_one(cli, monkeypatch):
    command = "compare", "builtin SOME_DEBUG=on", "builtin", "--sample", "1"
    assert "the same compiler" not in cli(*command).err
    monkeypatch.setenv("SOME_DEBUG", "on")
    assert "the same compiler with the same settings" in cli(*command).err


def test_a_variable_that_changes_no_code_is_named(cli):
    assert (
        "Check ACO_DEBUG=noshed:"
        in cli("compare", "builtin ACO_DEBUG=noshed", "builtin", "--sample", "1").err
    )
    assert "no code changed" not in cli("compare", "builtin A=1 mad32=off", "builtin", "--sample", "5").err


def test_a_failed_write_names_the_users_file(tmp_path):
    path = tmp_path / "gone" / "run.parquet"
    with pytest.raises(FileNotFoundError) as failure, write_atomically(path) as temporary:
        temporary.write_bytes(b"")
    assert failure.value.filename == str(path)


def test_the_api_refuses_before_compiling(tmp_path):
    for nothing in ([], tmp_path.glob("*.foz")):
        with pytest.raises(UserError, match="names no path"):
            fossil.run("builtin", corpus=nothing, sample=1)
    with pytest.raises(UserError, match="is missing or read-only"):
        fossil.run("builtin", output=tmp_path / "missing" / "run.parquet", sample=1)
