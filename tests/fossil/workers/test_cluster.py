"""A real `dask scheduler` and `dask worker` processes, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

import fossil
from fossil.errors import UserError
from fossil.running.recorder import Recorder
from fossil.workers import cluster as cluster_module
from tests.support import needs
from tests.support.toy_backend import COMMAND, is_running, wait_for

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, stack):
        self.folder = folder
        self.stack = stack
        file = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start(self, *arguments, **variables):
        environment = os.environ | {"PYTHONPATH": str(needs.ROOT)} | variables
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = subprocess.Popen(command, cwd=self.folder, env=environment)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def add_workers(self, *environments):
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            count = len(client.nthreads()) + len(environments)
            options = ("--nthreads", "1", "--no-nanny", "--local-directory", self.folder)
            workers = [self.start("worker", self.address, *options, **each) for each in environments]
            client.wait_for_workers(count, timeout=120)
        return workers


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)


def same_rows(one, other):
    pd.testing.assert_frame_equal(one.drop(columns="compile_ms"), other.drop(columns="compile_ms"))


def test_a_cluster_gives_the_local_rows_through_crashes_and_a_lost_worker(cluster, monkeypatch):
    corpus = needs.shared("corpus/sascha-willems")
    local = fossil.run(needs.mesa22(), corpus)
    # The workers' own environment must not reach the compiler.
    workers = cluster.add_workers({}, {"ACO_DEBUG": "noopt"})

    crashing = ("radv RADV_DEBUG=llvm", corpus / "computecullandlod.f93c6e96adcd7946.1.foz")
    remote = fossil.run(*crashing, scheduler=cluster.address, cache=False)
    assert "crash" in set(remote["outcome"])
    same_rows(remote, fossil.run(*crashing))
    assert [worker.poll() for worker in workers] == [None, None]

    add, arrived = Recorder.add, []

    def kill_halfway(*arguments):
        arrived.append(add(*arguments))
        if len(arrived) == 80:
            workers[0].kill()

    monkeypatch.setattr(Recorder, "add", kill_halfway)
    same_rows(fossil.run("radv", corpus, scheduler=cluster.address, cache=False), local)
    assert len(arrived) > 140
    assert workers[0].wait() == -9


def test_workers_need_the_compiler_but_not_the_corpus(cluster, toy, tmp_path, capsys, monkeypatch):
    archive = needs.shared("corpus/sascha-willems")
    (tmp_path / ".drirc").write_text("<driconf/>")
    cluster.add_workers({"HOME": str(tmp_path)})
    with pytest.raises(UserError, match=r"no Dask worker has this machine's compiler.*another ~/\.drirc"):
        fossil.run(needs.radv(), archive, scheduler=cluster.address)

    cluster.add_workers({})
    capsys.readouterr()
    remote = fossil.run("radv", archive, scheduler=cluster.address)
    assert capsys.readouterr().err.count("refused the Dask worker") == 1
    same_rows(remote, fossil.run("radv", archive, cache=False))

    toy.write(a="assert not (home / 'corpus').exists()")
    next_batch = cluster_module._Dispatcher._next_batch

    def load_then_remove(dispatcher):
        batch = next_batch(dispatcher)
        shutil.rmtree(toy.corpus, ignore_errors=True)
        return batch

    monkeypatch.setattr(cluster_module._Dispatcher, "_next_batch", load_then_remove)
    assert fossil.run(toy.configuration, toy.corpus, scheduler=cluster.address)["outcome"].tolist() == ["ok"]
    [(_, pid)] = toy.log()
    assert not is_running(pid)

    toy.corpus.mkdir()
    toy.write(b=f"os.kill({cluster.scheduler.pid}, signal.SIGKILL); time.sleep(600)")
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 2)
    with pytest.raises(UserError, match="lost the Dask scheduler"):
        fossil.run(toy.configuration, toy.corpus, scheduler=cluster.address)


def test_a_cluster_gets_no_secret_and_gives_no_other_rows(cluster, tmp_path, monkeypatch, capsys):
    from distributed import Client

    secrets = ("PGPASSWORD", "SECRET_KEY", "https_proxy", "DATABASE_URL", "AMD_LICENCE", "MESA_CI_LOGIN")
    for name in secrets:
        monkeypatch.delenv(name, raising=False)
    cluster.add_workers({"CI_LEVEL": "7"})
    for name in secrets:
        monkeypatch.setenv(name, "hunter2")
    (home := tmp_path / "client").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(home / "cache"))
    sent, submit = [], Client.submit
    monkeypatch.setattr(
        Client, "submit", lambda *given, **named: sent.append(given[-1]) or submit(*given, **named)
    )

    def remote(words, corpus="a.in"):
        return fossil.run(words, corpus, scheduler=cluster.address, output="run.parquet")

    archive = needs.shared("corpus/sascha-willems/bloom.f93c6e96adcd7946.1.foz")
    plain = fossil.run(needs.radv(), archive)
    with monkeypatch.context() as shell:
        shell.setenv("ACO_DEBUG", "noopt")
        shell.setenv("radv_invariant_geom", "true")
        same_rows(remote("radv", archive), changed := fossil.run("radv", archive))
    assert changed["code_hash"].tolist() != plain["code_hash"].tolist()
    assert "without these variables: AMD_LICENCE, " in capsys.readouterr().err

    Path("a.in").touch()
    Path("inner.sh").write_text('echo "{\\"Level\\": 1$LEVEL$CI_LEVEL}"')
    Path("outer.sh").write_text(f"sh {home}/inner.sh")
    direct, hidden = (f"command run='sh {home}/{name}.sh {{input}}'" for name in ("inner", "outer"))
    assert remote(hidden)["Level"].tolist() == [1], "the worker's own CI_LEVEL stays out"
    monkeypatch.setenv("LEVEL", "2")
    with pytest.raises(UserError, match="names LEVEL"):
        remote(direct)
    with pytest.raises(UserError, match=r"another result for .* without LEVEL"):
        remote(hidden)
    assert remote(f"{hidden} LEVEL=2")["Level"].tolist() == [12]

    (tmp_path / "table").write_text("only on the worker")
    with pytest.raises(UserError, match="other files where TABLE points"):
        remote(f"{hidden} LEVEL=2 TABLE=table")

    stored = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert sent and not any(b"hunter2" in data for data in (*sent, *stored))
    assert "hunter2" not in capsys.readouterr().err + str(fossil.load("run.parquet").attrs)


def test_a_worker_without_the_corpus_gets_a_shaders_includes(tmp_path):
    from fossil.backends.command.backend import CommandCompiler
    from fossil_datasets import open_files

    (corpus := tmp_path / "corpus/inner").mkdir(parents=True)
    (corpus / "a.hlsl").write_text('#include "../cost.h"')
    (corpus / "../cost.h").write_text('{"Instrs": 5}')
    content = open_files([corpus.parent], ["*.hlsl"]).items[0].load()
    shutil.rmtree(corpus.parent)
    compiler = CommandCompiler("", {"run": """sh -c 'cat "${0%/*}/../cost.h"' {input}"""})
    assert compiler.compile(content)[0].statistics == {"Instrs": 5}


def test_no_scheduler_at_the_address(toy, cli, monkeypatch):
    toy.write(a="")
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        done = cli("run", toy.configuration, "--corpus", toy.corpus, "--scheduler", address)
    assert done.code == 2
    assert f"cannot reach a Dask scheduler at {address}" in done.err


def test_no_compiler_outlives_a_killed_client(cluster, toy):
    cluster.add_workers({})
    toy.write(a="time.sleep(600)")
    command = [*COMMAND, "run", toy.configuration, "--corpus", toy.corpus, "--scheduler", cluster.address]
    with subprocess.Popen(command, cwd=needs.ROOT) as client:
        wait_for(toy.log)
        client.kill()
    [(_, pid)] = toy.log()
    wait_for(lambda: not is_running(pid))


def test_a_cluster_compiles_opengl_programs(cluster):
    programs = needs.mesa26(), needs.shared("opengl/corpus/sauerbraten"), "navi31"
    cluster.add_workers({})
    remote = fossil.run(*programs, scheduler=cluster.address, cache=False)
    assert set(remote["outcome"]) == {"ok"}
    same_rows(remote, fossil.run(*programs))
