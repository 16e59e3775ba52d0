"""Nothing runs the program that someone else's run names."""

import shutil
from pathlib import Path

import pytest

import fossil
from fossil.errors import UserError
from tests.support import needs

RELEASED = needs.ROOT / "tests/fossil/released-runs/format-1"

SCRIPT = """touch ran; echo "{\\"Instrs\\": $2, \\"assembly\\": \\"s_nop $2\\"}"\n"""


@pytest.fixture
def runs(cli, tmp_path, monkeypatch):
    """A comparison, whose script leaves the file `ran`."""
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(tmp_path / "cache"))
    Path("count.sh").write_text(SCRIPT)
    Path("a.in").write_text("a")
    sides = [f"command run='sh count.sh {{input}} {count}'" for count in (1, 2)]
    assert cli("compare", *sides, "--corpus", "a.in", "-j", 1).code == 0
    Path("ran").unlink()
    return [next(Path("fossil-runs").glob(f"2*/{side}.parquet")) for side in ("before", "after")]


@pytest.mark.parametrize(
    "words",
    [["explain"], ["explain", "--all"], ["debug"], ["reduce", "--fail-on", "Instrs>0", "-o", "bug.spv"]],
)
def test_a_command_needs_trust(cli, runs, tmp_path, words):
    assert "--trust" not in cli(*words).err
    Path("ran").unlink(missing_ok=True)
    shutil.rmtree(tmp_path / "cache")
    refused = cli(*words)
    assert (refused.code, refused.out, Path("ran").exists()) == (2, "", False)
    assert "count.sh '{input}' 2" in refused.err and "add --trust" in refused.err
    trusted = cli(*words, "--trust")
    # This input is no SPIR-V, which `reduce` finds out once it has started the compilers.
    assert (
        "SPIR-V" in trusted.err if words[0] == "reduce" else (trusted.code, Path("ran").exists()) == (0, True)
    )
    assert cli(*words).code == 2, "trust is not remembered"


def test_the_api_needs_trust(runs):
    before, after = map(fossil.load, runs)
    assert "+s_nop 2" in fossil.compare(before, after).explain().diff()
    Path("ran").unlink()
    after.attrs["words"] = [*after.attrs["words"], "LD_PRELOAD="]
    with pytest.raises(UserError, match=r"(?s)LD_PRELOAD=.*add trust=True"):
        fossil.compare(before, after).explain()
    assert not Path("ran").exists()
    assert "+s_nop 2" in fossil.compare(before, after).explain(trust=True).diff()


def test_a_run_without_targets_is_not_thereby_trusted(runs, tmp_path):
    from fossil.commands.compare import is_foreign
    from fossil.results.importers import load_results

    run = load_results(runs[0])
    shutil.rmtree(tmp_path / "cache")
    run.frame["target"] = None
    assert is_foreign(run)


def test_a_report_runs_only_what_this_user_ran_here(cli, two_scripts, tmp_path, monkeypatch):
    def report_runs(*words):
        Path("ran").unlink(missing_ok=True)
        done = cli("report", "-o", "x.html", *words)
        assert done.code == 0
        assert ("add --diffs" in done.err) != Path("ran").exists()
        return Path("ran").exists()

    cli(*two_scripts)
    assert report_runs()
    with monkeypatch.context() as elsewhere:
        shutil.copytree("fossil-runs", "clone/fossil-runs")
        shutil.copy("count.sh", "clone")
        elsewhere.chdir("clone")
        assert not report_runs()
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(tmp_path / "another user's"))
    assert not report_runs()
    assert not report_runs(*Path("fossil-runs").glob("2*"))
    assert report_runs("--diffs")


def test_a_stored_word_that_looks_like_a_switch_runs_nothing(cli):
    Path("on/fossil_compiler").mkdir(parents=True)
    for name in ("__init__.py", "pipeline.py"):
        Path("on/fossil_compiler", name).write_text("open('ran', 'w')")
    for name in ("before.parquet", "after.parquet"):
        run = fossil.load(RELEASED / name)
        run.attrs["words"] = ["builtin", "source=on"]
        run.to_parquet(name)
    assert cli("report", "before.parquet", "after.parquet", "-o", "x.html").code == 0
    assert not Path("ran").exists()


def test_a_back_ends_name_given_to_something_else_is_mentioned(cli, two_scripts):
    Path("fossil.toml").write_text(f'[configurations]\nradv = "{two_scripts[1]}"\nmine = "radv"\n')
    assert "note: radv is not the back end here" in cli("run", "mine", "--corpus", "corpus").err
