import pytest

from fossil_compiler.backend.final.waits import insert_waits
from fossil_compiler.interface import Launch
from tests.support.machine import listing, program

LOAD = "buffer_load_dword s[0:3], 0, off"
STORE = "buffer_store_dword s[0:3], 0, off, v9"
SAMPLE = "image_sample s[0:7], s[8:11], v9; addresses=1 dim='1d' dmask=1"
LDS = "ds_read_b32 v9"
SCALAR = "s_load_dword s[0:1], off"


def use(register):
    return f"v20 = v_mov_b32 {register}"


def export(target, register):
    return f"exp {register}, off, off, off; target={target}"


def waits(target, *lines):
    """Each added instruction, with the number of original ones before it."""
    code = program(target, "|".join(lines))
    insert_waits(code)
    added, position = [], 0
    for line in listing(code):
        if line.startswith(("s_waitcnt", "buffer_wbinvl1", "buffer_gl")):
            added.append((position, line.removeprefix("s_waitcnt ")))
        elif not line.endswith(":"):
            position += 1
    return added


CASES = {
    "loads return in order": (
        [f"v0 = {LOAD}", f"v1 = {SAMPLE}", f"v2 = {LOAD}", use("v0"), use("v2"), use("v1")],
        [(3, "vmcnt(2)"), (4, "vmcnt(0)")],
    ),
    "an unused result needs no wait": ([f"v0 = {LOAD}", use("v1"), "s_endpgm"], []),
    "overwriting waits too": ([f"v20 = {LOAD}", use("v1")], [(1, "vmcnt(0)")]),
    "a load may overwrite one of its own kind": (
        [f"v0 = {LOAD}", f"v0 = {LOAD}", f"v1 = {LDS}", f"v1 = {LDS}"],
        [],
    ),
    "but not one of another": (
        [f"v0 = {SAMPLE}", f"v0 = {LOAD}", f"v0 = {LDS}"],
        [(1, "vmcnt(0)"), (2, "vmcnt(0)")],
    ),
    "a load waits for its address": ([f"v9 = {LDS}", f"v0 = {LDS}"], [(1, "lgkmcnt(0)")]),
    "scalar loads return in any order": (
        [f"s4 = {SCALAR}", f"s5 = {SCALAR}", use("s4"), use("s5")],
        [(2, "lgkmcnt(0)")],
    ),
    "a later scalar load does not count for LDS": (
        [f"v0 = {LDS}", f"s4 = {SCALAR}", f"v1 = {LDS}", use("v0"), use("s4")],
        [(3, "lgkmcnt(1)"), (4, "lgkmcnt(0)")],
    ),
    "one instruction serves two counters": (
        [f"v0 = {LOAD}", f"s4 = {SCALAR}", "v1 = v_add_f32 s4, v0"],
        [(2, "vmcnt(0) lgkmcnt(0)")],
    ),
    "any register of a wide result": (
        ["s[8:15] = s_load_dwordx8 s[0:1], off", use("s15")],
        [(1, "lgkmcnt(0)")],
    ),
    "a branch reads VCC": (
        ["vcc = s_load_dwordx2 s[0:1], off", "s_cbranch_vccz a", "a:"],
        [(1, "lgkmcnt(0)")],
    ),
    "exported registers may be read but not written": (
        [export(32, "v20"), export(33, "v1"), export(12, "v2"), "v3 = v_mov_b32 v20", use("v3")],
        [(4, "expcnt(1)")],
    ),
    "an export holds EXEC": ([export(0, "v0"), "s[0:1] = s_and_saveexec_b64 vcc"], [(1, "expcnt(0)")]),
    "a merge takes the shorter path's count": (
        [f"v0 = {LOAD}", f"v1 = {LOAD}", "s_cbranch_scc0 a", f"v2 = {LOAD}", "a:", use("v0")],
        [(4, "vmcnt(1)")],
    ),
    "a wait in one arm does not serve the other": (
        [f"v0 = {LOAD}", "s_cbranch_scc0 a", use("v0"), "a:", use("v0")],
        [(2, "vmcnt(0)"), (3, "vmcnt(0)")],
    ),
    "a load reaches the next iteration": (
        ["a:", use("v0"), f"v0 = {LOAD}", f"v1 = {LOAD}", "s_cbranch_scc0 a"],
        [(0, "vmcnt(1)")],
    ),
    "and the next of an outer loop": (
        ["a:", use("v0"), "b:", f"v0 = {LDS}", "s_cbranch_scc0 b", "s_cbranch_scc0 a"],
        [(0, "lgkmcnt(0)")],
    ),
    "a barrier waits for its kind of access": (
        ["ds_write_b32 v0, v1", STORE, "p_barrier; lds", "s_barrier", "p_barrier; lds"],
        [(2, "lgkmcnt(0)")],
    ),
}


@pytest.mark.parametrize("target", ["gfx803", "gfx1030"])
@pytest.mark.parametrize("name", CASES)
def test_waits(name, target):
    lines, expected = CASES[name]
    assert waits(target, *lines) == expected


def test_stores_have_their_own_counter_from_gfx1010():
    lines = [f"v0 = {LOAD}", STORE, use("v0"), "p_barrier; memory", "s_barrier", "s_endpgm"]
    assert waits("gfx900", *lines) == [(2, "vmcnt(1)"), (3, "vmcnt(0)"), (4, "buffer_wbinvl1_vol")]
    assert waits("gfx1010", *lines) == [
        (2, "vmcnt(0)"),
        (3, "s_waitcnt_vscnt null, 0x0"),
        (4, "buffer_gl0_inv"),
        (4, "buffer_gl1_inv"),
    ]


def test_a_count_stays_below_the_value_that_means_no_wait():
    lines = [f"v0 = {LOAD}", *[f"v1 = {LOAD}"] * 20, use("v0")]
    assert waits("gfx803", *lines) == [(21, "vmcnt(14)")]
    assert waits("gfx900", *lines) == [(21, "vmcnt(20)")]
    assert waits("gfx803", *lines[:-1], "a:", lines[-1]) == [(21, "vmcnt(14)")]


def test_interpolation_waits_for_its_parameter_by_itself():
    lines = ["v2 = lds_param_load", "v3 = lds_param_load", "v4 = v_interp_p10_f32 v2, v0, v2", use("v3")]
    code = program("gfx1100", "|".join(lines), launch=Launch("fs"))
    insert_waits(code)
    assert listing(code)[2:4] == ["v_interp_p10_f32 v4, v2, v0, v2 wait_exp:1", "s_waitcnt expcnt(0)"]


def test_a_flat_access_counts_twice_and_in_any_order():
    lines = ["v0 = global_load_dword off, off, v[8:9]", f"v1 = {LOAD}", use("v0")]
    assert waits("gfx803", *lines) == [(2, "vmcnt(0) lgkmcnt(0)")]
    assert waits("gfx900", *lines) == [(2, "vmcnt(1)")]
