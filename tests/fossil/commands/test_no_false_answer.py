"""From the command line: no wrong block, no gate passed by mistake, no stranger's program, no lost work."""

import os
import random
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import fossil
from fossil.errors import UserError
from fossil.folders import write_file
from fossil.results import store
from fossil.system import stopwatch
from fossil_datasets.corpus import BUNDLED
from tests.support import toy_repository

own_git = toy_repository.own_git
RELEASED = Path(__file__).parents[1] / "released-runs" / "format-1"


@pytest.fixture
def script(tmp_path):
    """The words of a comparison whose program leaves a trace."""
    (tmp_path / "corpus").mkdir()
    for name in "ab":
        (tmp_path / "corpus" / name).write_text(name)
    (tmp_path / "count.sh").write_text('touch ran; echo "{\\"Instrs\\": $1, \\"assembly\\": \\"s_nop $1\\"}"')
    sides = [f"command run='sh count.sh {count} {{input}}'" for count in (2, 1)]
    return ["compare", *sides, "--corpus", "corpus", "-j", "1"]


def test_a_gate_does_not_judge_the_comparison_before_a_failed_one(cli, script):
    assert cli(*script).code == 0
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
    assert cli(*script).code == cli("report", "--fail-on", "Instrs>0").code == 0


def test_a_report_runs_only_what_this_user_ran_here(cli, script, tmp_path, monkeypatch):
    def report_runs(*words):
        Path("ran").unlink(missing_ok=True)
        done = cli("report", "-o", "x.html", *words)
        assert done.code == 0
        assert ("add --diffs" in done.err) != Path("ran").exists()
        return Path("ran").exists()

    cli(*script)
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


def test_a_back_ends_name_given_to_something_else_is_mentioned(cli, script):
    Path("fossil.toml").write_text(f'[configurations]\nradv = "{script[1]}"\nmine = "radv"\n')
    assert "note: radv is not the back end here" in cli("run", "mine", "--corpus", "corpus").err


def test_fossil_toml_holds_for_the_python_api_too(cli):
    Path("fossil.toml").write_text('heading = "Foz-DB {Target}:"\n[statistics]\nVGPRs = { name = "Regs" }\n')
    block = fossil.compare(RELEASED / "before.parquet", RELEASED / "after.parquet").block()
    assert block.startswith("Foz-DB Navi10:\n")
    assert "Regs: 96 -> 264" in block
    assert cli("report", RELEASED).out == block
    assert cli("report", RELEASED, "--heading", "{TARGET}").out.startswith("NAVI10\n")


def test_no_flipped_bit_in_a_run_goes_unnoticed(tmp_path):
    path = tmp_path / "run.parquet"
    store.Results(pq.read_table(RELEASED / "before.parquet"), {"configuration": "x"}).save(path)
    intact, expected = path.read_bytes(), fossil.load(path)
    generator = random.Random(0)
    for place in generator.sample(range(len(intact)), 300):
        damaged = bytearray(intact)
        damaged[place] ^= 1 << generator.randrange(8)
        path.write_bytes(damaged)
        try:
            found = store.load(path)
        except UserError as error:
            assert "damaged" in str(error)
        else:  # The checksum's own name was hit.
            assert found.frame.equals(expected)

    path.write_bytes(intact)
    pq.write_table(pq.read_table(path).slice(0, 3), path)
    assert len(fossil.load(path)) == 3, "a run that another program wrote again is not damaged"


@pytest.mark.parametrize(
    "metadata", ['{"statistics": [1]}', '{"sample": {"of": 2}}', '{"corpus": "x"}', "[]"]
)
def test_metadata_of_the_wrong_shape_is_damage(cli, metadata):
    table = pq.read_table(RELEASED / "before.parquet")
    pq.write_table(table.replace_schema_metadata({"fossil-db": metadata}), "odd.parquet")
    done = cli("report", "odd.parquet", RELEASED / "after.parquet")
    assert (done.code, "odd.parquet is damaged" in done.err) == (2, True)


@pytest.mark.parametrize("fault", [KeyError, EOFError, MemoryError, RecursionError])
def test_no_fault_of_ours_exits_1(cli, monkeypatch, fault):
    def fail(*_):
        raise fault

    monkeypatch.setattr("fossil.commands.report.render", fail)
    assert cli("report", RELEASED).code == 2


def test_a_folder_that_cannot_keep_the_runs_is_found_before_compiling(cli, script):
    Path("fossil-runs").touch()
    done = cli(*script)
    assert (done.code, "cannot keep the runs" in done.err, Path("ran").exists()) == (2, True, False)


def test_the_block_is_printed_when_the_disk_fills_up_meanwhile(cli, script, monkeypatch):
    monkeypatch.setattr(store, "write_file", lambda path, data: write_file(Path("/dev/full"), data))
    done = cli(*script)
    assert (done.code, "Instrs: 4 -> 2" in done.out, "No space left" in done.err) == (2, True, True)
    assert not list(Path("fossil-runs").glob("2*"))


@pytest.mark.parametrize(
    "words", [["report", "-o", "out.json"], ["plot", "--chart", "curve", "-o", "out.svg"]]
)
def test_a_full_disk_leaves_the_old_output_whole(tmp_path, words):
    (tmp_path / words[-1]).write_text("good")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "fossil", *words, RELEASED],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert (done.returncode, words[-1] in done.stderr.decode()) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {words[-1]: "good"}


def test_an_output_keeps_its_link_and_its_mode(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_file(link, b"new")
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"new", 0o600)


@pytest.mark.parametrize("words", [["--fail-on", "Instr>1%"], ["--stats", "VGPRs,Instr"]])
def test_a_misspelt_statistic_is_refused_before_compiling(cli, words):
    done = cli("compare", "builtin", "builtin cse=off", "--corpus", BUNDLED / "ui.foz", *words)
    assert (done.code, "Did you mean 'Instrs'?" in done.err, "shaders ok" in done.err) == (2, True, False)


@pytest.mark.parametrize(
    ("share_of_a_core", "wants_a_core", "seconds"), [(1, True, 10), (0.1, True, 100), (0, False, 10)]
)
def test_waiting_for_a_core_does_not_count_towards_the_timeout(
    monkeypatch, share_of_a_core, wants_a_core, seconds
):
    clock = [0.0]
    monkeypatch.setattr(stopwatch, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    monkeypatch.setattr(stopwatch, "_usage", lambda session: (clock[0] * share_of_a_core, wants_a_core))
    assert not stopwatch.wait_within(10, 0, lambda step: clock.__setitem__(0, clock[0] + step))
    assert seconds <= clock[0] <= seconds + 1


def test_a_child_that_spins_times_out_by_its_cpu_time():
    with subprocess.Popen(["sh", "-c", "(while :; do :; done); :"], start_new_session=True) as process:
        try:
            assert not stopwatch.wait_within(0.3, process.pid, lambda seconds: stopwatch.time.sleep(seconds))
            cpu, wants_a_core = stopwatch._usage(process.pid)
        finally:
            os.killpg(process.pid, 9)
    assert wants_a_core
    assert cpu >= 0.2


def test_a_series_says_what_it_could_not_compile_and_escapes_subjects(cli, tmp_path, own_git):
    toy = toy_repository.Toy(tmp_path)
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
