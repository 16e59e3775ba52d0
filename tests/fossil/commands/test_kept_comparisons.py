"""The comparisons that are kept in fossil-runs/, and the commands that read the latest."""

from pathlib import Path

from fossil.folders import write_file
from fossil.results import store


def test_a_gate_does_not_judge_the_comparison_before_a_failed_one(cli, two_scripts):
    assert cli(*two_scripts).code == 0
    [folder] = Path("fossil-runs").glob("2*")
    passed = cli("report", "--fail-on", "Instrs>0")
    assert (passed.code, f"Showing {folder}: command" in passed.err) == (0, True)
    for failing in (["compare", "ravd", "radv"], ["compare", "--misspelt"], ["series", "a..b", "none"]):
        Path("fossil-runs/.unfinished").unlink(missing_ok=True)
        assert cli(*failing).code == 2
        refused = cli("report", "--fail-on", "Instrs>0")
        assert (refused.code, refused.out) == (2, "")
        assert f"{folder} is an earlier one" in refused.err
    assert "is an earlier one" in cli("report").err
    assert cli("report", folder, "--fail-on", "Instrs>0").code == 0
    assert cli(*two_scripts).code == cli("report", "--fail-on", "Instrs>0").code == 0


def test_a_folder_that_cannot_keep_the_runs_is_found_before_compiling(cli, two_scripts):
    Path("fossil-runs").touch()
    done = cli(*two_scripts)
    assert (done.code, "cannot keep the runs" in done.err, Path("ran").exists()) == (2, True, False)


def test_the_block_is_printed_when_the_disk_fills_up_meanwhile(cli, two_scripts, monkeypatch):
    monkeypatch.setattr(store, "write_file", lambda path, data: write_file(Path("/dev/full"), data))
    done = cli(*two_scripts)
    assert (done.code, "Instrs: 4 -> 2" in done.out, "No space left" in done.err) == (2, True, True)
    assert not list(Path("fossil-runs").glob("2*"))
