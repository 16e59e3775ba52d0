"""Nothing runs the program that someone else's run names."""

import shutil
from pathlib import Path

import pytest

import fossil
from fossil.errors import UserError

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
