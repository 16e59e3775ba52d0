"""Runs the `console` blocks of docs/tutorial.md in order. Installing is left to .ci/check-install."""

import re
import shlex
import shutil
import subprocess

from markdown_it import MarkdownIt

from tests.support import toy_repository
from tests.support.needs import ROOT

own_git = toy_repository.own_git

# Which of these a change moves, and to what code, is up to the compiler of the day.
OTHER_STATISTIC = r"(?!Instrs|CodeSize)\w+: \d+ -> \d+ .*"
OPCODE_COUNT_OR_ASSEMBLY = r"[-+ ] +[sv]_\w+ .*"


def steps():
    """Each command, with the lines that the page shows under it."""
    for token in MarkdownIt().parse((ROOT / "docs/tutorial.md").read_text(encoding="utf-8")):
        if token.type == "fence" and token.info == "console":
            for step in re.split(r"^\$ ", token.content, flags=re.MULTILINE)[1:]:
                command, *shown = step.splitlines()
                yield command, shown


def shape(line):
    """The line without its figures. Their signs stay, so a regression must still be one."""
    if re.fullmatch(OTHER_STATISTIC, line):
        return "a statistic"
    if re.fullmatch(OPCODE_COUNT_OR_ASSEMBLY, line):
        return f"{line[0]} an instruction"
    line = re.sub(r"/[0-9a-f]{16}/\w+", "/SHADER", line.partition("; split:")[0])
    return re.sub(r"\b\d+(\.\d+)?\b", "N", line)


def not_printed(shown, printed):
    """The shown lines that the output lacks, in that order. It may have more lines."""
    shapes = [shape(line) for line in printed.splitlines()]
    remaining = iter(shapes)
    return [
        line
        for line in shown
        if line not in ("", "...")
        and shape(line) not in (shapes if shape(line).endswith(("statistic", "instruction")) else remaining)
    ]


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
        assert not_printed(shown, printed) == [], f"{command}\n{printed}"
        outputs[words[0], words[1]] = printed

    assert f"\n\n{outputs['fossil-db', 'compare']}\nSigned-off-by:" in outputs["git", "log"]
    assert checkout.git("status", "--short", "--branch") == "## main"


def test_other_figures_pass_and_other_results_do_not():
    shown = ["Totals from 6 (100.00% of 6) affected shaders:", "Instrs: 332 -> 401 (+20.78%)"]
    totals = "Totals from 5 (83.33% of 6) affected shaders:\n"
    assert not_printed(shown, f"{totals}Instrs: 30 -> 33 (+10.00%); split: -1.00%, +11.00%\n") == []
    assert not_printed(shown, f"{totals}Instrs: 30 -> 27 (-10.00%)\n") == shown[1:]
    assert not_printed(shown, totals) == shown[1:]
