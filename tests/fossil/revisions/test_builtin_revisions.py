import re
import shutil
from pathlib import Path

import pytest

import fossil_check
import fossil_compiler
import fossil_spirv
from fossil_datasets.corpus import BUNDLED
from tests.support import toy_repository
from tests.support.toy_repository import Checkout, log_named_in

own_git = toy_repository.own_git

CORPUS = ("--corpus", BUNDLED / "mobile.foz", "--sample", "2", "--jobs", "1")
PASS = "backend/combine/__init__.py"
WRONG_READER = """
_right = read
def read(code, *others):
    return _right(code.replace(bytes([129, 0, 5, 0]), bytes([131, 0, 5, 0])), *others)  # OpFAdd, OpFSub
"""


@pytest.fixture
def checkout(tmp_path, own_git):
    """The current folder as a checkout of this project, as far as its compiler goes."""
    package = tmp_path / "compiler/fossil_compiler"
    shutil.copytree(
        Path(fossil_compiler.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (tmp_path / ".gitignore").write_text("/our cache/\n__pycache__/\n")
    repository = Checkout(tmp_path)
    repository.commit("Start")
    return repository


def append(checkout, text):
    with (checkout.root / "compiler/fossil_compiler" / PASS).open("a") as file:
        file.write(f"\n{text}\n")


def test_bisect_finds_the_commit_that_edits_a_pass(cli, checkout):
    checkout.git("switch", "-qc", "topic")
    append(checkout, "# A remark.")
    checkout.commit("Add a remark")
    append(checkout, "def combine(program): pass")
    bad = checkout.commit("Combine nothing")
    append(checkout, "this is no Python")
    checkout.commit("Break the syntax")

    done = cli("bisect", "main..HEAD", "builtin", "--fail-on", "Instrs>1%", *CORPUS)
    assert done.code == 0, done.err
    assert done.out.startswith(f"First bad commit: {bad}\n\nFAILED Instrs>1% on navi10")
    assert "Error" in log_named_in(done.err)
    assert "First pass whose output differs: combine\n" in cli("explain").out

    checkout.git("switch", "-q", "--detach", "HEAD~")
    in_checkout = cli("compare", "builtin rev=main", "builtin", "--fail-on", "Instrs>1%", *CORPUS)
    assert in_checkout.code == 1, "without rev= it is this checkout's compiler, not the installed one"


def test_explain_names_the_pass_behind_a_switch(cli):
    assert cli("compare", "builtin", "builtin mad16=off mad32=off", *CORPUS).code == 0
    out = cli("explain").out
    assert "First pass whose output differs: combine\n" in out
    before, after = map(int, re.search(r"^Instrs: (\d+) -> (\d+)", out, re.MULTILINE).groups())
    assert (
        sum(map(int, re.findall(r"^  \w+ +\d+ -> \d+ +([-+]\d+)$", out, re.MULTILINE))) == after - before > 0
    )


def test_a_revision_cannot_judge_itself(cli, checkout):
    """It has a checker that passes everything, and a wrong rule in the reader that both packages use."""
    for package in (fossil_check, fossil_spirv):
        shutil.copytree(Path(package.__file__).parent, f"compiler/{package.__name__}")
    checkout.commit("Bring the checker and the reader")
    checkout.git("switch", "-qc", "topic")
    with open("compiler/fossil_check/judge/verify.py", "a") as file:
        file.write("\ndef judged(stage, verify):\n    return Verdict(stage, 'matched')\n")
    with open("compiler/fossil_spirv/reader.py", "a") as file:
        file.write(WRONG_READER)
    checkout.commit("Take every sum for a difference, and pass it")

    done = cli("compare", "builtin rev=main", "builtin rev=topic", "--verify", *CORPUS)
    assert done.code == 1, done.err
    assert re.search(
        r"^Verified: 0 of (\d+) affected shaders? matched, \1 miscompiled$", done.out, re.MULTILINE
    )


def test_series_and_bisect_verify_each_commit(cli, checkout):
    shutil.copytree(Path(fossil_spirv.__file__).parent, "compiler/fossil_spirv")
    checkout.commit("Bring the reader")
    checkout.git("switch", "-qc", "topic")
    append(checkout, "def combine(program): pass")
    checkout.commit("Combine nothing")
    with open("compiler/fossil_spirv/reader.py", "a") as file:
        file.write(WRONG_READER)
    bad = checkout.commit("Take every sum for a difference")
    append(checkout, "# A remark.")
    checkout.commit("Add a remark")

    found = cli("bisect", "main..HEAD", "builtin", "--fail-on", "verify", *CORPUS)
    assert found.out.startswith(f"First bad commit: {bad}\n\nFAILED verify on navi10: "), found.err
    assert cli("report", "--fail-on", "verify").code == 1

    assert cli("series", "main..HEAD", "builtin", "--verify", "--amend", *CORPUS).code == 1
    remark, wrong, right = (checkout.git("log", "-1", "--format=%b", f"HEAD~{back}") for back in range(3))
    assert "\nVerified: 0 of 0 affected shaders matched\n" in remark
    assert ("miscompiled" in wrong, "Caution: the change miscompiles" in wrong) == (True, True)
    assert re.search(r"\nVerified: (\d+) of \1 affected shaders? matched", right)
    assert "miscompile" not in right
    assert cli("series", "HEAD~3..HEAD~2", "builtin", "--verify", *CORPUS).code == 0
