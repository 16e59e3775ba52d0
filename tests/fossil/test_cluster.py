"""A real `dask scheduler` and `dask worker` processes, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
import pytest

import fossil
from fossil.errors import UserError
from fossil.running.recorder import Recorder
from fossil.workers import cluster as cluster_module
from tests import needs
from tests.fossil.toy_backend import COMMAND, is_running, wait_for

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
    local = fossil.run(needs.radv(), corpus)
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
