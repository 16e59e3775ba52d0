"""Runs the `console` blocks of docs/tutorial.md in order. Installing is left to .ci/check-install."""

import re
import shlex
import shutil
import subprocess

from markdown_it import MarkdownIt

from tests.support import toy_repository
from tests.support.needs import ROOT

own_git = toy_repository.own_git


def steps():
    """Each command, with the lines that the page shows under it."""
    for token in MarkdownIt().parse((ROOT / "docs/tutorial.md").read_text(encoding="utf-8")):
        if token.type == "fence" and token.info == "console":
            for step in re.split(r"^\$ ", token.content, flags=re.MULTILINE)[1:]:
                command, *shown = step.splitlines()
                yield command, shown


def matches(shown, printed):
    """Whether the output is just the shown lines, where `...` stands for any others."""
    pattern = "".join(r"(.*\n)*" if line == "..." else re.escape(line) + r"\n" for line in shown)
    return bool(re.fullmatch(pattern.removesuffix(r"\n") + r"\n*", printed))


def clone(folder):
    """As much of this project as the tutorial uses, as a repository of its own."""
    shutil.copytree(ROOT / "compiler", folder / "compiler", ignore=shutil.ignore_patterns("__pycache__"))
    bundled = "datasets/fossil_datasets/bundled"
    shutil.copytree(ROOT / bundled, folder / bundled)
    shutil.copy(ROOT / ".gitignore", folder)
    checkout = toy_repository.Checkout(folder)
    checkout.commit("Start")
    return checkout


def test_the_tutorial_does_what_it_shows(cli, own_git, tmp_path, monkeypatch):
    checkout = clone(tmp_path / "fossil-db")
    monkeypatch.chdir(checkout.root)
    outputs = {}
    for command, shown in steps():
        words = shlex.split(command)
        if words[0] == "fossil-db":
            done = cli(*words[1:])
            assert done.code == 0, f"{command}\n{done.err}"
            printed = done.out
        else:
            printed = subprocess.check_output(command, shell=True, text=True)
        assert matches(shown, printed), f"docs/tutorial.md is stale. `{command}` prints:\n{printed}"
        outputs[words[0], words[1]] = printed

    assert f"\n\n{outputs['fossil-db', 'compare']}\nSigned-off-by:" in outputs["git", "log"]
    assert checkout.git("status", "--short", "--branch") == "## main"


def test_other_figures_and_other_lines_do_not_match():
    shown = ["Instrs: 332 -> 401", "...", "Cycles: 1 -> 2"]
    assert matches(shown, "Instrs: 332 -> 401\nVGPRs: 4 -> 8\nCycles: 1 -> 2\n")
    assert not matches(shown, "Instrs: 361 -> 401\nCycles: 1 -> 2\n")
    assert not matches(shown, "Instrs: 332 -> 401\nCycles: 1 -> 2\nVGPRs: 4 -> 8\n")
    assert not matches([], "Instrs: 332 -> 401\n")
