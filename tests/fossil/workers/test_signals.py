"""However a command is ended, it leaves no process or scratch folder, and loses no finished work."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.toy_backend import heed_signals, is_running, wait_for

SHADER = """#version 450
layout(binding = 0) buffer Data { float f[]; };
void main() { f[0] = sin(f[1]); f[2] = cos(f[3]) * f[4] + f[5]; }
"""
# It crashes on all, until `hang` exists and spirv-reduce is the one that asks.
CRASHING = """[ -e hang ] && [ -e scratch/*/asked ] && touch hanging && timeout 600 sleep 600
kill -ABRT $$
"""


def marked(folder):
    """The living processes that have inherited this TMPDIR."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if f"TMPDIR={folder}".encode() in Path("/proc", pid, "environ").read_bytes() and is_running(pid):
                found.append(int(pid))
    return found


@contextmanager
def ended(stop, *words):
    """Sends the signal once `hanging` exists."""
    scratch = Path("scratch").absolute()
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    command = [sys.executable, "-m", "fossil", *words]
    try:
        with subprocess.Popen(command, env=environment, preexec_fn=heed_signals) as process:
            wait_for(Path("hanging").exists)
            assert len(marked(scratch)) > 2
            process.send_signal(stop)
        assert process.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
        wait_for(lambda: not marked(scratch) and not list(scratch.iterdir()), 20)
        yield
    finally:
        for pid in marked(scratch):
            os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_reduce(cli, stop):
    needs.program("spirv-reduce")
    Path("a.comp").write_text(SHADER)
    subprocess.run([needs.program("glslangValidator"), "-V", "a.comp", "-o", "a.spv"], check=True)
    Path("crash.sh").write_text(CRASHING)
    cli("run", "command run='bash crash.sh {input}'", "--corpus", "a.spv", "-o", "run.parquet")
    Path("hang").touch()
    with ended(stop, "reduce", "run.parquet", "--fail-on", "crash", "-o", "best.spv"):
        assert Path("best.spv").stat().st_size < Path("a.spv").stat().st_size
        subprocess.run(["spirv-val", "best.spv"], check=True)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("command", [["run"], ["debug", "--config"]])
def test_a_script_whose_children_leave_its_process_group(cli, command, stop):
    Path("a.in").touch()
    Path("hang.sh").write_text("setsid sleep 600 & timeout 600 sh -c 'touch hanging; sleep 600'")
    with ended(stop, *command, "command run='sh hang.sh {input}'", "--corpus", "a.in"):
        assert sorted(os.listdir()) == ["a.in", "hang.sh", "hanging", "scratch"]
