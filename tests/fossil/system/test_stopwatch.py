"""The timeout counts the time for which a compiler could run."""

import os
import subprocess

import pytest

from fossil.system import stopwatch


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
