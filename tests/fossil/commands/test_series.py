import json
from pathlib import Path

import pytest

from tests.support import toy_repository
from tests.support.toy_repository import log_named_in

own_git, toy = toy_repository.own_git, toy_repository.toy

TRAILERS = (
    "Signed-off-by: A <a@example.org>\nReviewed-by: B <b@example.org>\nPart-of: <https://example.org/1>"
)


def block(count, line, target="navi10"):
    return f"fossil-db ({target}):\nTotals from {count} ({count * 25}.00% of 4) affected shaders:\n{line}\n"


@pytest.fixture(autouse=True)
def on_a_topic_branch(toy):
    toy.git("switch", "-qc", "topic")


def test_a_block_for_each_commit_the_total_and_who_hurt_what(cli, toy):
    helps = toy.change("toy: help a, hurt b for now", a=90, b=220)
    idle = toy.change("toy: refactor", "# a comment")
    hurts = toy.change("toy: hurt c", c=330)
    mends = toy.change("toy: undo b, hurt it anew", b=200, d="crash")
    again = toy.change("toy: hurt b", b=202)
    toy.git("switch", "-q", "main")
    toy.change("toy: main moves on", a=1)

    done = cli("series", "main..topic", "toy", "-o", "series.png")
    assert done.code == 0
    assert done.out.startswith(
        f"{helps}\n\n{block(2, 'Instrs: 300 -> 310 (+3.33%); split: -3.33%, +6.67%')}\n"
        f"{idle}\n\nNo fossil-db changes on navi10.\n\n"
        f"{hurts}\n\n{block(1, 'Instrs: 300 -> 330 (+10.00%)')}\n"
    )
    assert done.out.endswith(
        f"Total, {toy.base[:12]}..{again[:12]}\n\n"
        "fossil-db (navi10):\nTotals from 3 (100.00% of 3) affected shaders:\n"
        "Instrs: 600 -> 622 (+3.67%); split: -1.67%, +5.33%\nNot in the totals: 1 shader lost (1 crash)\n\n"
        "Shaders that end up hurt on navi10, by commit:\n"
        f"{hurts}: 1 shader\n  inputs/c.in/main: Instrs 300 -> 330 (+10.00%)\n"
        f"{mends}: 1 shader\n  inputs/d.in/main: lost\n"
        f"{again}: 1 shader\n  inputs/b.in/main: Instrs 200 -> 202 (+1.00%)\n"
    )
    assert (toy.folder / "series.png").read_bytes().startswith(b"\x89PNG")
    assert "-s_nop 300\n+s_nop 330\n" in cli("explain").out


def test_a_commit_that_does_not_build_is_reported_and_the_series_goes_on(cli, toy):
    broken = toy.break_build("toy: typo")
    shared = toy.change("toy: fix the typo", a=110)
    own = toy.change("toy: faster", b=100)

    done = cli("series", "main..", "toy", "--amend", "--target", "navi10", "--target", "gfx900")
    assert done.code == 0
    assert done.out.startswith(f"{broken}\n\nSkipped: ")
    assert "expected ;" in log_named_in(done.out)
    assert f"{shared} (with the skipped commits since {toy.base[:12]})\n" in done.out
    blocks = "\n".join(block(1, "Instrs: 200 -> 100 (-50.00%)", target) for target in ("navi10", "vega10"))
    assert f"{own}\n\n{blocks}" in done.out
    assert toy.git("log", "-1", "--format=%b") == blocks.strip()
    assert toy.git("rev-parse", "HEAD~").startswith(shared[:12]), "figures of two commits go into neither"

    assert cli("series", "main..", "toy", "--fail-on", "Instrs>5%").code == 1
    assert cli("series", "main..", "toy", "--fail-on", "Instrs>50%").code == 2, "one commit is unchecked"


def test_amend_changes_messages_only_once_and_leaves_a_backup(cli, toy, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2020-02-03T04:05:06+0700")
    toy.change(
        f"toy: faster\n\nCafé.\n#1 reason.\n\n{block(3, 'Instrs: 9 -> 8 (-11.11%)')}\n{TRAILERS}\n", a=90
    )
    toy.change(f"toy: refactor\n\n{TRAILERS}\n", "# a comment")
    old = toy.git("rev-parse", "HEAD")
    toy.edit(a=1)
    toy.git("add", "costs")
    toy.edit(a=2)
    dirt = toy.git("diff"), toy.git("diff", "--cached")

    done = cli("series", "main..HEAD", "toy", "--amend")
    faster = block(1, "Instrs: 100 -> 90 (-10.00%)")
    assert (
        toy.git("log", "-1", "--format=%B", "HEAD~")
        == f"toy: faster\n\nCafé.\n#1 reason.\n\n{faster}\n{TRAILERS}"
    )
    assert (
        toy.git("log", "-1", "--format=%B")
        == f"toy: refactor\n\nNo fossil-db changes on navi10.\n\n{TRAILERS}"
    )
    rest = "--format=%T %an %ae %aI %cn %ce %cI"
    assert toy.git("log", rest) == toy.git("log", rest, old)
    assert (toy.git("diff"), toy.git("diff", "--cached")) == dirt
    assert toy.git("rev-parse", done.err.split()[-1]) == old
    toy.git("fsck", "--strict")

    toy.take("built")
    amended = toy.files()
    assert "No message needed a change" in cli("series", "main..HEAD", "toy", "--amend").err
    assert toy.files() == amended
    assert toy.take("built") == []


def test_part_of_the_corpus_never_claims_that_nothing_changes(cli, toy):
    toy.change("toy: refactor", "# a comment")
    out = cli("series", "main..", "toy", "--sample", "2").out
    assert "No fossil-db changes" not in out
    assert "From a sample of 2" in out


@pytest.mark.parametrize(
    ("git", "arguments", "message"),
    [
        (["status"], ["main..HEAD~", "toy"], "the current branch, topic, ends"),
        (["switch", "main"], ["main..topic", "toy"], "the current branch, main, ends"),
        (["switch", "--detach"], ["main..HEAD", "toy"], "is on none"),
        (["merge", "--no-edit", "-s", "ours", "side"], ["main..HEAD", "toy"], "does not rewrite merges"),
        (["status"], ["HEAD..main", "toy"], "holds no commits"),
        (["status"], ["main", "toy"], "is not a range"),
        (["status"], ["main...HEAD", "toy"], "is not a range"),
        (["status"], ["mian..HEAD", "toy"], "Log: "),
        (["status"], ["main..HEAD", "toy rev=main"], "Leave out rev="),
        (["status"], ["main..HEAD", "toy", "-o", "plot.txt"], "End its name in .png"),
    ],
)
def test_refusals_come_before_any_build(cli, toy, git, arguments, message):
    toy.git("branch", "side", toy.git("commit-tree", "-p", "main", "-m", "side", "main^{tree}"))
    toy.change("toy: one", a=1)
    toy.change("toy: two", a=2)
    toy.git(*git)
    untouched = toy.files()
    done = cli("series", *arguments, "--amend")
    assert done.code == 2
    assert message in done.err
    assert toy.take("built") == []
    assert toy.files() == untouched


def test_bisect_recompiles_only_what_differs_and_skips_what_does_not_build(cli, toy):
    toy.change("toy: a little worse", a=101)
    toy.change("toy: refactor", "# a comment")
    bad = toy.change("toy: much worse", a=150)
    toy.break_build("toy: typo")
    for step in range(4):
        toy.change(f"toy: later {step}", f"# {step}")

    done = cli("bisect", "main..HEAD", "toy", "--fail-on", "Instrs>5%")
    assert done.code == 0
    assert done.out.startswith(f"First bad commit: {bad}\n\nFAILED Instrs>5% on navi10: Instrs: 100 -> 150")
    assert "toy: typo does not build" in done.err
    compiled = toy.take("compiled")
    assert sorted(compiled[:8]) == list("aabbccdd")
    assert compiled[8:] == ["a"], "the other commits build what the cache has seen"
    assert "-s_nop 101\n+s_nop 150\n" in cli("explain").out
    assert "From a sample of 1 of the corpus's 4 pipelines" in cli("report").out


def test_bisect_names_every_commit_that_it_may_be(cli, toy):
    broken = toy.break_build("toy: typo")
    after = toy.change("toy: fix the typo", a="crash")
    toy.change("toy: nothing works", b="crash", c="crash", d="crash")
    toy.break_build("toy: the tip does not build")
    out = cli("bisect", "main..HEAD", "toy", "--fail-on", "lost").out
    assert f"could be measured:\n  {broken}\n  {after}\n\nFAILED lost on navi10: 1 shader lost" in out


def test_bisect_takes_shares_of_the_whole_corpus(cli, toy):
    toy.change("toy: a quarter", a=1)
    half = toy.change("toy: a half", b=1)
    assert cli("bisect", "main..", "toy", "--fail-on", "affected>30%").out.startswith(
        f"First bad commit: {half}"
    )

    passing = cli("bisect", "main..", "toy", "--fail-on", "Instrs>0%")
    assert passing.code == 2
    assert "nothing to bisect" in passing.err


@pytest.fixture
def two_regressions(toy):
    """The first is large for its one small shader, and the second for the corpus."""
    toy.change("toy: one shader is small", a=10)
    toy.git("branch", "--force", "main")
    small = toy.change("toy: hurt the small one", a=12)
    toy.change("toy: change *nothing*")
    return small, toy.change("toy: hurt the rest a little", b=208, c=312, d=416)


def test_a_total_rule_bisects_to_another_commit(cli, two_regressions):
    for rule, commit in zip(("Instrs>1%", "total:Instrs>1%"), two_regressions, strict=True):
        assert cli("bisect", "main..HEAD", "toy", "--fail-on", rule).out.startswith(
            f"First bad commit: {commit}\n"
        )


def test_series_formats_and_every(cli, toy, two_regressions):
    small, broad = two_regressions
    markdown = cli("series", "main..HEAD", "toy", "--format", "markdown").out
    assert f"## `{small}`\n\n### fossil-db" in markdown
    assert "change *nothing*`\n\nNo fossil-db changes on navi10.\n" in markdown

    series = json.loads(cli("series", "main..HEAD", "toy", "--format", "json", "--every", 2).out)
    assert [each["subject"] for each in series["commits"]] == ["toy: change *nothing*", broad[13:]]
    assert series["commits"][0]["since"] == series["base"]["commit"] == toy.git("rev-parse", "main")
    assert [each["comparison"]["targets"][0]["affected"] for each in series["commits"]] == [1, 3]
    assert (series["total"]["targets"][0]["affected"], len(series["hurt"])) == (4, 4)
    assert "Leave out --every" in cli("series", "main..HEAD", "toy", "--every", 2, "--amend").err


def test_a_trend_names_the_commit_that_a_run_was_built_from(cli, toy, two_regressions):
    assert (
        cli("run", "toy rev=HEAD~3", "-o", "1.parquet").code == cli("run", "toy", "-o", "2.parquet").code == 0
    )
    toy.edit(a=500)
    cli("run", "toy", "-o", "3.parquet")
    out = cli("trend", "1.parquet", "2.parquet", "3.parquet").out
    commit, subject = two_regressions[1].split(" ", 1)
    assert "totals over the 4 shaders that all 3 runs share" in out
    assert f"{commit} {subject}\n  Instrs +4.18% (worse)\n" in out
    assert f"{commit}+ {subject}\n" in out


def test_a_series_says_what_it_could_not_compile_and_escapes_subjects(cli, tmp_path, toy):
    (toy.root / "compiler.sh").write_text(
        (toy.root / "compiler.sh")
        .read_text()
        .replace("cost=", '[ $name = a ] && echo \'{"unsupported": "no"}\' && exit\ncost=')
    )
    toy.commit("Decline a shader")
    toy.git("switch", "-qc", "work")
    toy.commit("Clear \x1b[2J the screen")
    done = cli("series", "HEAD~..HEAD", "toy", "--amend")
    assert (done.code, "\x1b" in done.out + done.err) == (0, False)
    message = toy.git("log", "-1", "--format=%B")
    assert "No fossil-db changes" not in message
    assert message.endswith("Not in the totals: 1 pipeline that neither side compiled (1 unsupported)")
    assert "No message needed a change" in cli("series", "HEAD~..HEAD", "toy", "--amend").err

    toy.git("clone", "-q", "--depth", "1", "--no-single-branch", toy.root.as_uri(), tmp_path / "shallow")
    Path("fossil.toml").write_text(Path("fossil.toml").read_text().replace("toy compiler", "shallow"))
    for span in ("origin/main..HEAD", "HEAD~..HEAD"):
        assert "git fetch --unshallow" in cli("series", span, "toy").err
