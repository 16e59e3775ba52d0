import os
import pty
import signal
import subprocess
import sys

import pytest

import fossil
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.revisions.resolving import build_configuration
from fossil.running.runner import run_all, run_task
from tests.support.needs import ROOT
from tests.support.toy_backend import COMMAND, Shout, heed_signals, is_running, wait_for

HANG_WITH_CHILD = "(home / 'child').write_text(str(subprocess.Popen(['sleep', '600']).pid)); time.sleep(600)"


def run(toy, words="", **options):
    return fossil.run(f"{toy.configuration} {words}", toy.corpus, **options)


def test_a_failure_costs_one_row_with_its_cause(toy):
    toy.write(
        a="",
        b="print('first'); print('assertion failed', file=sys.stderr, flush=True); os.abort()",
        c="print('stale chatter', flush=True)",
        d="os.kill(os.getpid(), signal.SIGKILL)",
        e="os._exit(3)",
        f="bytearray(1 << 60)",
        g="1 / 0",
        h="rows = []",
        i="pass",
    )
    rows = run(toy, "PYTHONUNBUFFERED=1", jobs=1).fillna({"message": ""})
    assert rows[["stage", "outcome", "message"]].values.tolist() == [
        ["cs", "ok", ""],
        ["*", "crash", "SIGABRT: assertion failed"],
        ["cs", "ok", ""],
        ["*", "crash", "SIGKILL (out of memory?)"],
        ["*", "crash", "exit status 3"],
        ["*", "crash", "out of memory (<string>:1)"],
        ["*", "crash", "ZeroDivisionError: division by zero (<string>:1)"],
        ["*", "unsupported", "the compiler reported no shader"],
        ["cs", "ok", ""],
    ]
    assert rows["Instrs"].isna().tolist() == (rows["outcome"] != "ok").tolist()


def test_the_summary_names_faults_before_what_is_unsupported(toy, cli):
    refusal = "rows = [Row('*', outcome='unsupported', message='no {}')]"
    toy.write(a="", b=refusal.format(1), c=refusal.format(2), d=refusal.format(3), e=refusal.format(3))
    toy.write(f="os.abort()")
    done = cli("run", toy.configuration, "--corpus", toy.corpus, "-o", "run.parquet")
    assert (done.code, done.out) == (0, "")
    assert done.err.splitlines() == [
        f"{toy.configuration}: 1 shader ok, 4 unsupported, 1 crash (6 pipelines, 0 from the cache)",
        "  1 crash: SIGABRT (in corpus/f.toy)",
        "  2 unsupported: no 3 (first in corpus/d.toy)",
        "  1 unsupported: no 1 (in corpus/b.toy)",
        "  and 1 more cause, in the run's `message` column",
    ]


def test_a_timeout_ends_the_compiler_and_its_children(toy):
    toy.write(a=HANG_WITH_CHILD, b="")
    rows = run(toy, timeout=3, jobs=1)
    assert rows["outcome"].tolist() == ["timeout", "ok"]
    assert rows["message"][0] == "not finished after 3 s"
    wait_for(lambda: not is_running((toy.home / "child").read_text()))


def test_identical_pipelines_are_compiled_once(toy):
    for folder in "xy":
        (toy.corpus / folder).mkdir()
        (toy.corpus / folder / "a.toy").write_text("pass")
    rows = run(toy, cache=False)
    assert rows[["source", "pipeline", "Instrs"]].values.tolist() == [["x", "a.toy", 4], ["y", "a.toy", 4]]
    assert toy.take_compiled() == ["a"]


def test_sides_and_targets_share_cores_but_never_a_worker(toy):
    program = "rows = [Row('cs', {'Pid': os.getpid(), 'Side': int(os.environ['SIDE'])}, self.target)]"
    toy.write(**dict.fromkeys("abcdef", program))
    sides = [build_configuration(f"{toy.configuration} SIDE={side}") for side in (1, 2)]
    runs = run_all(sides, RunOptions(corpus=[toy.corpus], targets=["gfx900", "NAVI21", "vega10"], jobs=2))
    owners = {}
    for side, results in enumerate(runs, 1):
        rows = results.table.to_pylist()
        assert [row["target"] for row in rows] == ["vega10"] * 6 + ["navi21"] * 6
        for row in rows:
            assert (row["Side"], row["code_hash"]) == (side, row["target"])
            assert owners.setdefault(row["Pid"], (side, row["target"])) == (side, row["target"])
    assert not any(is_running(pid) for pid in owners)


def test_the_largest_start_first_until_the_slowest_are_known(toy):
    toy.write(a="time.sleep(1.5)", b="#" * 100_000, c="#" * 200_000)
    run(toy, jobs=1, cache=False)
    assert toy.take_compiled() == ["c", "b", "a"]
    run(toy, "level=2", jobs=1, cache=False)
    assert toy.take_compiled()[0] == "a"


def test_any_statistic_stage_and_function_is_kept(toy):
    toy.write(
        a="rows = [Row('x', {'stage': 1, 'Big': 2**40, 'Mixed': 1, 'Bad': 1e999}), Row('x', {'On': True})]",
        b="rows = [Row('cs', {'Mixed': 0.5, 'é\"\\n': 7}, function='f')]",
    )
    for rows in (run(toy), run(toy)):
        assert rows[["pipeline", "stage"]].values.tolist() == [
            ["a.toy", "x"],
            ["a.toy", "x#2"],
            ["b.toy:f", "cs"],
        ]
        found = {name: rows[name].dropna().tolist() for name in rows.columns[9:-1]}
        assert found == {"stage (statistic)": [1], "Big": [2**40], "Mixed": [1, 0.5], "On": [1], 'é"\n': [7]}


def test_results_parsed_in_chunks_keep_their_places(toy, monkeypatch):
    monkeypatch.setattr("fossil.results.rows._CHUNK_PIPELINES", 2)
    toy.write(a="rows = [Row('vs', {'A': 1}), Row('fs', {'A': 2})]", b="1 / 0", c="#" * 99_000)
    toy.write(d="rows = [Row('cs', {'A': 2.5})]")
    rows = run(toy, jobs=1).fillna({"A": -1, "Instrs": -1})
    assert rows[["pipeline", "stage", "A", "Instrs"]].values.tolist() == [
        ["a.toy", "vs", 1, -1],
        ["a.toy", "fs", 2, -1],
        ["b.toy", "*", -1, -1],
        ["c.toy", "cs", -1, 99_000],
        ["d.toy", "cs", 2.5, -1],
    ]


def test_other_tasks_run_on_a_chosen_subset(toy):
    toy.write(a="", b="os.abort()", c="")
    options = RunOptions(corpus=[toy.corpus], only={(".", "a.toy:function"), (".", "b.toy")})
    configuration = build_configuration(toy.configuration)
    first, second = run_task(configuration, options, Shout("!"))
    assert (first.target, first.item.name, first.result) == ("navi10", "a.toy", "A!")
    assert second.result.outcome == "crash"
    with pytest.raises(UserError, match="no longer holds"):
        run_task(configuration, RunOptions(corpus=[toy.corpus], only={("gone", "a.toy")}), Shout("!"))


def test_a_compiler_rebuilt_during_the_run_stops_it(toy):
    toy.write(a="(home / 'binary').write_text('2'); time.sleep(0.1); os.abort()", b="")
    with pytest.raises(UserError, match=r"changed during the run \(another binary\)"):
        run(toy, jobs=1)
    assert toy.take_compiled() == ["a"]


def test_a_sample_is_stable_and_the_block_says_so(toy, cli):
    toy.write(**{f"s{index}": "#" * index for index in range(12)})
    small, large = (set(run(toy, sample=count)["pipeline"]) for count in (3, 6))
    assert len(small) == 3
    assert small < large
    done = cli("compare", toy.configuration, toy.configuration, "--corpus", toy.corpus, "--sample", 3)
    assert "sample" in done.out.lower()
    assert "of 3) affected" in done.out


def test_check_determinism_names_what_differs(toy, cli):
    toy.write(a="", b="os.abort()")
    arguments = ("run", toy.configuration, "--corpus", toy.corpus, "--check-determinism", "--timeout", 3)
    done = cli(*arguments)
    assert (done.code, done.out) == (0, "All 1 shaders compiled to the same result twice.\n")
    toy.write(
        c="rows = [Row('vs', {'LDS': 1}), Row('fs', {'LDS': 1, 'VGPRs': os.getpid()}, str(os.getpid()))]",
        d="try: (home / 'once').touch(exist_ok=False)\nexcept OSError: time.sleep(600)",
    )
    done = cli(*arguments)
    assert done.code == 1
    assert done.out.splitlines()[1:] == ["corpus/c.toy/fs (navi10): code_hash, VGPRs"]
    for path in (toy.corpus / "c.toy", toy.home / "once"):
        path.unlink()
    done = cli(*arguments)
    assert (done.code, done.out, "1 pipeline timed out" in done.err) == (2, "", True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_worker_and_resumes(toy, stop, tmp_path):
    toy.write(a="", b="pass", c=f"if not (home / 'go').exists(): time.sleep(0.5); {HANG_WITH_CHILD}")
    output = tmp_path / "run.parquet"
    command = [*COMMAND, "run", toy.configuration, "--corpus", toy.corpus, "-j", "1", "-o", output]
    with subprocess.Popen(
        command, cwd=ROOT, stderr=subprocess.PIPE, text=True, preexec_fn=heed_signals
    ) as process:
        wait_for(lambda: (toy.home / "child").exists() and (toy.home / "child").read_text())
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == (130 if stop == signal.SIGINT else -9)
    assert not output.exists()
    pids = [toy.log()[-1][1], (toy.home / "child").read_text()]
    wait_for(lambda: not any(map(is_running, pids)))

    toy.take_compiled()
    (toy.home / "go").touch()
    subprocess.run(command, cwd=ROOT, check=True)
    assert toy.take_compiled() == ["c"]
    assert fossil.load(output)["outcome"].tolist() == ["ok"] * 3


def test_a_terminal_gets_a_progress_bar_and_standard_output_stays_clean(toy):
    toy.write(a="", b="time.sleep(0.3)")
    terminal, its_end = pty.openpty()
    command = [*COMMAND, "compare", toy.configuration, f"{toy.configuration} level=2", "--corpus", toy.corpus]
    environment = os.environ | {"TERM": "xterm", "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=toy.home, env=environment, stdout=subprocess.PIPE, stderr=its_end)
    shown = os.read(terminal, 1 << 16).decode(errors="replace")
    os.close(terminal)
    os.close(its_end)
    assert done.stdout == (
        b"fossil-db (navi10):\nTotals from 0 (0.00% of 2) affected shaders:\n"
        b"Not compared: the code of 2 shaders (no code hash)\n"
    )
    assert "0/4" in shown
    assert "left" in shown


def test_workers_and_help_import_nothing_heavy(toy):
    heavy = "{'pandas', 'numpy', 'pyarrow', 'matplotlib'} & set(sys.modules)"
    toy.write(a=f"import fossil.backends.mesa.compiler; rows = [Row('cs', {{'Heavy': len({heavy})}})]")
    assert run(toy)["Heavy"].tolist() == [0]
    program = f"import atexit, sys, fossil.cli; atexit.register(lambda: print({heavy})); fossil.cli.main()"
    shown = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True, text=True).stdout
    assert "compare" in shown
    assert shown.endswith("set()\n")
