import subprocess

import pytest

from fossil.system.children import Child


def test_a_child_that_is_interrupted_as_it_starts_is_ended(monkeypatch):
    start, started = subprocess.Popen.__init__, []

    def interrupted(process, command, **options):
        start(process, command, **options)
        if command[0] == "sleep":
            started.append(process)
            raise KeyboardInterrupt

    monkeypatch.setattr(subprocess.Popen, "__init__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Child(["sleep", "30"])
    assert started[0].wait(timeout=10) == -9
