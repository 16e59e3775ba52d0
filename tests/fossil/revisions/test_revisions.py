import os
import signal
import subprocess
import sys

import pytest

from tests.support import toy_repository
from tests.support.needs import program
from tests.support.toy_backend import heed_signals, is_running, wait_for
from tests.support.toy_repository import Checkout, log_named_in

own_git, toy = toy_repository.own_git, toy_repository.toy


def edit_settings(toy, old, new):
    path = toy.folder / "fossil.toml"
    path.write_text(path.read_text().replace(old, new))


def test_two_branches_are_built_once_each_in_one_worktree(cli, toy):
    toy.git("switch", "-qc", "topic")
    toy.change("toy: faster", a=90)
    untouched = toy.files()

    first = cli("compare", "toy rev=main", "toy rev=topic")
    assert first.out == (
        "fossil-db (navi10):\nTotals from 1 (25.00% of 4) affected shaders:\nInstrs: 100 -> 90 (-10.00%)\n"
    )
    main_build, topic_build = toy.take("built")
    assert main_build == topic_build, "the same folder, and the unchanged source's time stamp"
    assert len(toy.take("compiled")) == 8
    assert (toy.folder / "set-ups").read_text() == "set up\n"
    assert toy.files() == untouched

    toy.change("toy: faster still", a=80)
    assert "100 -> 80" in cli("compare", "toy rev=main", "toy rev=topic").out
    assert (len(toy.take("built")), len(toy.take("compiled"))) == (1, 4), "nothing for the baseline"

    toy.git("commit", "--amend", "-qm", "toy: reworded")
    toy.git("tag", "-am", "release", "v1", "main")
    assert "100 -> 80" in cli("compare", "toy rev=v1", "toy").out
    assert toy.take("built") == toy.take("compiled") == []


def test_without_rev_it_is_the_working_tree_as_it_is_now(cli, toy):
    toy.edit(a=50)
    toy.git("add", "costs")
    toy.edit("test -f new.c && test ! -f ignored.o || exit 1", a=70)
    (toy.root / "new.c").touch()
    (toy.root / "ignored.o").touch()
    (toy.root / ".git/info/exclude").write_text("*.o\n")
    untouched = toy.files()

    assert "Instrs: 100 -> 70 " in cli("compare", "toy rev=HEAD", "toy").out
    assert toy.files() == untouched

    toy.edit("test ! -f new.c || exit 1", a=60)
    (toy.root / "new.c").unlink()
    assert "Instrs: 100 -> 60 " in cli("compare", "toy rev=HEAD", "toy").out


@pytest.mark.parametrize(
    "hiding", ["--assume-unchanged", "--skip-worktree", "ignoreStat", "fsmonitor", "times"]
)
def test_an_edit_that_git_overlooks_is_in_the_working_tree(cli, toy, hiding):
    costs = toy.root / "costs"
    os.utime(costs, (1, 1))
    toy.git("update-index", "--refresh")
    if hiding.startswith("--"):
        toy.git("update-index", hiding, "costs")
    elif hiding == "ignoreStat":
        toy.git("config", "core.ignoreStat", "true")
        toy.change("toy: marked as it is added", b=201)
    elif hiding == "fsmonitor":
        toy.git("config", "core.fsmonitor", "printf 'token\\0' #")
        toy.git("status"), toy.git("status")
    else:
        toy.git("config", "core.trustctime", "false")
    costs.write_text(costs.read_text().replace("a 100", "a 700"))
    if hiding == "times":
        os.utime(costs, (1, 1))
    assert toy.git("status", "--porcelain") == ""
    untouched = toy.files()
    assert "Instrs: 100 -> 700 " in cli("compare", "toy rev=HEAD", "toy").out
    assert toy.files() == untouched


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_what_a_sparse_checkout_leaves_out_is_not_deleted(cli, toy, index):
    (toy.root / "far").mkdir()
    (toy.root / "far/table").touch()
    toy.change("toy: a table", "test -f far/table || exit 1")
    toy.git("sparse-checkout", "set", "--cone", index, "near")
    assert not (toy.root / "far").exists()
    toy.edit("test -f far/table || exit 1", a=70)
    assert "Instrs: 100 -> 70 " in cli("compare", "toy rev=HEAD", "toy").out


def test_both_sides_are_built_with_one_toolchain(cli, toy, monkeypatch):
    def use(cost):
        (toy.folder / "my-cc").write_text(f"echo {cost}")
        (toy.folder / "my-cc").chmod(0o755)

    use(1)
    monkeypatch.setenv("CC", str(toy.folder / "my-cc"))
    # As Meson reads them, where no command shows it.
    build = 'sed -i "s/^a .*/a $($(printenv CC))$(printenv CFLAGS)$LEVEL/" costs'
    toy.change("toy: depends on its tools", build)
    changes = [
        lambda: None,
        lambda: use(2),
        lambda: monkeypatch.setenv("CC", "echo 3"),
        lambda: monkeypatch.setenv("CFLAGS", "4"),
        lambda: monkeypatch.setenv("LEVEL", "5"),
    ]
    for number, change in enumerate(changes):
        change()
        toy.edit(f"{build} # {number}")
        assert "Totals from 0 " in cli("compare", "toy rev=HEAD", "toy").out
        assert len(toy.take("built")) == 2
    monkeypatch.setenv("UNRELATED", "1")
    assert (cli("compare", "toy rev=HEAD", "toy").code, toy.take("built")) == (0, [])


def test_a_named_configuration_from_a_linked_worktree_inside_a_hook(cli, toy, monkeypatch):
    toy.git("worktree", "add", "-q", "-b", "topic", toy.folder / "linked")
    (toy.folder / "linked/costs").write_text("a 1\nb 200\nc 300\nd 400\n")
    edit_settings(toy, '"toy compiler"', '"linked"')
    edit_settings(toy, "[compilers", '[configurations]\nbase = "toy rev=main"\n[compilers')
    monkeypatch.setenv("GIT_DIR", str(toy.folder / "nowhere"))
    monkeypatch.chdir(toy.folder / "linked")
    assert "Instrs: 100 -> 1 " in cli("compare", "base", "toy").out


def test_submodules_are_at_the_revisions_own_commit(cli, toy):
    library = Checkout(toy.root / "library")
    for cost in (11, 12):
        (library.root / "cost").write_text(str(cost))
        library.commit(f"library: {cost}")
        toy.change(f"toy: library {cost}", 'sed -i "s/^a .*/a $(cat library/cost)/" costs')
    assert "Instrs: 11 -> 12 " in cli("compare", "toy rev=HEAD~", "toy rev=HEAD").out

    library.git("update-index", "--assume-unchanged", "cost")
    (library.root / "cost").write_text("13")
    assert "the submodule library has uncommitted changes" in cli("run", "toy", "-o", "x.parquet").err


@pytest.mark.parametrize(
    ("before_build", "revision", "message", "logged"),
    [
        ("", "mian", "rev=mian is no commit", "fatal"),
        ("", "--all", "rev=--all is no commit", "fatal"),
        ("", "main:costs", "is no commit", "blob"),
        ("echo 'toy.c:1: expected ;' >&2; exit 3", "main", "`sh build.sh` ended with status 3", "expected ;"),
        ("cp compiler.sh out/; exit", "main", "the artifact out/costs is missing", "$ sh build.sh"),
    ],
)
def test_a_failure_is_one_message_with_its_log(cli, toy, before_build, revision, message, logged):
    toy.change("toy: second", before_build, a=1)
    done = cli("compare", "toy rev=main~", f"toy rev={revision}")
    assert (done.code, done.out, done.err.count("error: ")) == (2, "", 1)
    assert message in done.err
    assert logged in log_named_in(done.err)


@pytest.mark.parametrize(
    ("configuration", "message"),
    [
        ("radv rev=main", "needs a compiler that can be built"),
        ("toy rev=", "names no revision"),
        ("toy rev=main 'run=true {input}' depends=true", "would have no effect"),
    ],
)
def test_a_revision_is_never_ignored(cli, toy, configuration, message):
    done = cli("run", configuration, "-o", "x.parquet")
    assert done.code == 2
    assert message in done.err


def test_an_artifact_that_loads_a_library_from_the_worktree_is_refused(cli, toy):
    program("cc")
    (toy.root / "lib.c").write_text("int cost(void) { return 1; }")
    (toy.root / "main.c").write_text("int cost(void); int main(void) { return cost(); }")
    link = 'cc -shared lib.c -o libcost.so && cc main.c -L. -lcost "-Wl,-rpath,$PWD" -o compiler.sh'
    toy.change("toy: shared library", link)
    assert "libcost.so, which the next build replaces" in cli("run", "toy rev=main", "-o", "x.parquet").err


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_build_keeps_nothing_and_is_done_again(cli, toy, interruption):
    hold, pid_file = toy.folder / "hold", toy.folder / "pid"
    hold.touch()
    half_done = "mkdir -p out; cp compiler.sh out/; echo 'a 1' > out/costs"
    waiting = f"echo $$ > '{pid_file}'; while [ -e '{hold}' ]; do sleep 0.1; done"
    toy.change("toy: slow to build", f"{half_done}; {waiting}", a=90)

    def start():
        return subprocess.Popen(
            [sys.executable, "-m", "fossil", "run", "toy rev=main", "-o", "x.parquet"],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=heed_signals,
        )

    try:
        with start() as process:
            wait_for(lambda: pid_file.exists() and pid_file.read_text(), 120)
            process.send_signal(interruption)
            assert "Traceback" not in process.stderr.read()
        assert not list(toy.folder.glob("our cache/builds/*/kept/*"))
        wait_for(lambda: not is_running(int(pid_file.read_text())), 120)
    finally:
        hold.unlink()
    assert "Instrs: 100 -> 90 " in cli("compare", "toy rev=main~", "toy rev=main").out


def test_two_commands_take_turns_at_a_worktree(toy, tmp_path):
    hold, started = toy.folder / "hold", toy.folder / "started"
    hold.touch()
    toy.change("toy: slow to build", f"touch '{started}'; while [ -e '{hold}' ]; do sleep 0.1; done")
    command = [sys.executable, "-m", "fossil", "run", "toy rev=main"]
    with subprocess.Popen(command, cwd=tmp_path) as first:
        try:
            wait_for(started.exists, 120)
            second = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
            assert "Waiting for another build" in second.stderr.readline()
        finally:
            hold.unlink()
        second.communicate()
    assert (first.returncode, second.returncode, len(toy.take("built"))) == (0, 0, 1)
