"""Barriers between waves, and accesses beyond a buffer's range."""

import pytest

from tests.check.judge.rewritings import status

# The first wave runs first, so each gives the right result on the emulator without its barrier.
NEEDING_A_BARRIER = {
    "read after write": "if (l == 0) floats[0] = a; BARRIER; r = floats[0]",
    "write after read": "floats[l] = a; barrier(); r = l < 64 ? floats[255 - l] : b; BARRIER; floats[l] = b;"
    "barrier(); r += floats[l]",
    "write after write": "if (l == 0) floats[0] = a; BARRIER; if (l == 255) floats[0] = b;"
    "barrier(); r = floats[0]",
    "atomic after write": "if (l == 0) count = 0; BARRIER; atomicAdd(count, l); barrier(); r = count",
    "read after atomic": "if (l == 0) count = 0; barrier(); atomicAdd(count, l); BARRIER;"
    "r = l == 255 ? count : 0",
    "between the turns of a loop": "r = 0; for (uint n = 0; n < size; n += 256) {"
    "floats[l] = given[n + l].x; barrier(); r += floats[255 - l]; BARRIER; }",
    "in a buffer": "if (l == 0) cells[i] = 77; memoryBarrierBuffer(); BARRIER; r = cells[i - l]",
}


@pytest.mark.parametrize("name", NEEDING_A_BARRIER)
def test_a_dropped_barrier_shows_in_any_order(name):
    meant, dropped = (NEEDING_A_BARRIER[name].replace("BARRIER", each) for each in ("barrier()", ""))
    assert (status(meant, meant), status(meant, dropped)) == ("matched", "mismatch")


@pytest.mark.parametrize(
    "body",
    [
        "floats[l] = a; BARRIER; r = floats[l]",
        "if (l == 0) count = 0; barrier(); atomicAdd(count, l); BARRIER; atomicAdd(count, 1);"
        "barrier(); r = count",
        "if (l == 0) cells[i] = 77; BARRIER; r = l == 0 ? a : cells[i - l]",  # it does not order buffers
    ],
)
def test_a_barrier_that_orders_nothing_may_go(body):
    assert status(body.replace("BARRIER", "barrier()"), body.replace("BARRIER", "")) == "matched"


def test_racing_zeros_may_differ_in_sign():
    body = "floats[0] = float(size / 1000000007) * (l < 64 ? 3 : -3); barrier(); r = l < 9 ? floats[0] : a"
    assert status(body, body) == "matched"


def test_what_an_atomic_returns_is_checked_where_one_invocation_can_be_alone():
    meant = "r = a; if (i < size) r = atomicAdd(cells[0], 5)"
    assert (status(meant, meant), status(meant, meant + " + 5")) == ("matched", "mismatch")


@pytest.mark.parametrize(
    ("index", "limited"), [("int(i) - 9", "max({}, 0)"), ("i + 0x10000000", "min({}, 1023)")]
)
def test_robustness_2_gives_zeros_far_from_a_buffer(index, limited):
    meant, clamped = (f"r = cells[{each}] + 1" for each in (index, limited.format(index)))
    assert (status(meant, meant, robust=True), status(meant, clamped, robust=True)) == ("matched", "mismatch")
    assert status(meant, clamped) != "mismatch"


def test_a_load_may_be_merged_with_one_before_the_buffer_only_without_robustness_2():
    apart = "int n = int(l & 1) - 1; floats[l] = cells[n]; r = cells[n + 1] + 1"
    merged = apart + "; r = n < 0 ? 1 : r"  # as a load of both words gives it
    assert (status(apart, merged), status(apart, merged, robust=True)) == ("matched", "mismatch")


def test_robustness_2_drops_stores_before_a_buffer():
    meant, stray = "cells[int(i) - 9] = 99; r = a", "cells[i < 9 ? 1000 + i : i - 9] = 99; r = a"
    assert (status(meant, meant, robust=True), status(meant, stray, robust=True)) == ("matched", "mismatch")
