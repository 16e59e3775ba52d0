"""Only a broken rule or a failed verification exits 1."""

import os
import subprocess
import sys

import pytest

from tests.support import needs

RELEASED = needs.ROOT / "tests/fossil/released-runs/format-1"


@pytest.mark.parametrize("fault", [KeyError, EOFError, MemoryError, RecursionError])
def test_no_fault_of_ours_exits_1(cli, monkeypatch, fault):
    def fail(*_):
        raise fault

    monkeypatch.setattr("fossil.commands.report.render", fail)
    assert cli("report", RELEASED).code == 2


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_not_a_broken_rule(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "fossil", "--version"],
        stdout=writer,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
