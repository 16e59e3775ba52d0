"""Two versions of the shaders, as docs/shader-authors.md tells it."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import fossil
from tests.support import needs
from tests.support.pages import stored_diffs


@pytest.fixture
def outputs(cli):
    needs.mesa22(), needs.program("glslangValidator")
    for version, folder in (("old", "shaders-before"), ("new", "shaders")):
        shutil.copytree(needs.shared(f"faults/open/edited/{version}"), folder)
    page = (needs.ROOT / "docs/shader-authors.md").read_text()
    return [cli(*shlex.split(command)) for command in re.findall(r"^    fossil-db (.*)", page, re.M)]


def test_the_pages_commands(cli, outputs):
    compared, explained, _, gated, _, _, stored = outputs
    assert [each.code for each in outputs] == [0, 0, 0, 1, 0, 0, 0]
    for line in (
        "Instrs: 14 -> 289 ",
        "Scratch: 0 -> 65536 ",
        "Edited: 1 shader; the compiler is the same\n",
    ):
        assert line in compared.out
    assert "warning" not in compared.err
    assert stored.out == compared.out
    assert "\n+    " in explained.out and "post/blur.comp/cs: 0 -> 65536" in gated.err
    assert len(stored_diffs(Path("edits.html").read_text())) == 1

    files = "old.parquet", "new.parquet"
    plain = cli("report", *files)
    assert "Totals from 0 " in plain.out and "--edits compares them" in plain.err
    again = cli("explain", *files, "--edits").out.rpartition("To see this again: fossil-db")[2]
    assert "Instrs: 14 -> 289" in cli(*shlex.split(again)).out
    assert cli("plot", *files, "--edits", "-o", "edits.png").code == 0
    assert fossil.compare(*files, edits=True).block() == compared.out
    assert "cannot shrink an edit" in cli("reduce", "--fail-on", "affected", "-o", "bug.foz").err

    sides = "radv corpus=shaders-before", "radv corpus=shaders ACO_DEBUG=nosched"
    assert "\nEdited: 1 shader; the compiler differs too\n" in cli("compare", *sides, "--rounds", 2).out
    assert cli("compare", *sides, "--verify").code == 2
