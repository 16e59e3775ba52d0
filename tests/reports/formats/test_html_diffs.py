"""Which shaders of a report get a diff."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from fossil.commands.compare import compare_runs, load_runs
from fossil.commands.explain import page_diffs
from fossil.commands.explain.page_diffs import assembly_diffs, small_diffs
from fossil_reports.compare.selection import EVERYTHING
from fossil_reports.formats.html.data import stored_diff
from fossil_reports.formats.markdown import markdown
from tests.support.pages import stored_diffs

# A shader is a line: each side's VGPRs, MaxWaves and code.
COMPILER = """read -r a b c d e f < "$2"; [ "$1" = new ] && a=$d b=$e c=$f
echo "$2" >> compiled
echo "{\\"VGPRs\\": $a, \\"MaxWaves\\": $b, \\"assembly\\": \\"s_nop $c\\"}"
"""
SHADERS = {
    "worst": "10 8 1 40 8 2",
    "twin": "10 8 1 40 8 2",
    "waves": "100 8 3 101 7 4",
    "mild": "10 8 5 12 8 6",
    "code": "10 8 7 10 8 8",
    "same": "10 8 9 10 8 9",
}


@pytest.fixture
def comparison(cli):
    Path("corpus").mkdir()
    for name, line in SHADERS.items():
        Path("corpus", name).write_text(f"{line} \n")
    Path("compiler.sh").write_text(COMPILER)
    sides = [f"command run='sh compiler.sh {side} {{input}}'" for side in ("old", "new")]
    assert cli("compare", *sides, "--corpus", "corpus", "-j", "1").code == 0
    Path("compiled").unlink()
    return compare_runs(*load_runs(None), EVERYTHING)


def by_pipeline(comparison, diffs):
    return {comparison.targets[0].shaders["pipeline"][row]: diff for (_, row), diff in diffs.items()}


def test_equal_changes_are_compiled_and_stored_once(cli, comparison):
    diffs = by_pipeline(comparison, assembly_diffs(comparison))
    assert diffs.keys() == SHADERS.keys() - {"same"}
    assert diffs["twin"].endswith("-s_nop 1\n+s_nop 2\n") and diffs["code"].endswith("-s_nop 7\n+s_nop 8\n")
    assert len(Path("compiled").read_text().splitlines()) == 2 * 4
    assert len(stored_diffs(cli("report", "--format", "html").out)) == 4
    assert len(stored_diffs(cli("report", "--format", "html", "--top", "1").out)) == 2


def test_the_notes_come_first_and_compiling_stops_when_the_page_is_full(comparison, monkeypatch):
    monkeypatch.setattr(page_diffs, "_BATCH_CHANGES", 1)
    named = by_pipeline(comparison, assembly_diffs(comparison, budget=0))
    assert named.keys() == {"waves"}
    assert len(Path("compiled").read_text().splitlines()) == 2 * 2
    room_for_one = len(stored_diff(named["waves"])) * 3 // 2
    diffs = by_pipeline(comparison, assembly_diffs(comparison, budget=room_for_one))
    assert diffs.keys() == {"waves", "worst", "twin"}


def test_a_shader_that_now_compiles_otherwise_gets_no_diff(comparison, capsys):
    for name in ("mild", "code"):
        Path("corpus", name).write_text("1 1 1 1 1 1 \n")
    assert by_pipeline(comparison, assembly_diffs(comparison)).keys() == {"waves", "worst", "twin"}
    assert "and 1 other shader:" in capsys.readouterr().err


def test_markdown_has_the_smallest_diffs_folded(cli, comparison):
    text = cli("report", "--format", "markdown").out
    folded = text.partition("<summary>Smallest diffs that got worse</summary>")[2]
    assert re.findall(r"^-s_nop (\d)$", folded, re.M) == ["5", "1", "3"]
    assert "`corpus/mild/main`: `VGPRs` 10 -> 12\n\n```diff\n" in folded
    assert "```" not in cli("report", "--format", "markdown", "--no-diffs").out


def test_markdown_stays_within_a_comment_and_its_fences(comparison):
    def with_diffs(line):
        diffs = {key: f"{key}\n" + f"+{line}\n" * 500 for key in small_diffs(comparison)}
        return markdown(comparison, diffs=diffs)

    long = with_diffs("x" * 100)
    assert len(long) < 65_536 and long.count("```diff") == 1 and "and 301 more lines" in long
    assert "<b>" not in MarkdownIt().render(with_diffs("\n```\n<b>"))
