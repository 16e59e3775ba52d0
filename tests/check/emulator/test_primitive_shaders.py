"""NGG vertex shaders, written by hand to the hardware's protocol."""

import numpy as np
import pytest

from fossil_check.binary import Argument, Launch
from fossil_check.emulator import Fault, Setup
from fossil_check.workload import Vertices, Workload
from tests.support.execution import execute
from tests.support.machine_code import assemble, shader

LANES = np.arange(64, dtype=np.uint32)
LIVE = LANES % 7 != 2
WORKLOAD = Workload("vs", Vertices(LIVE, 100 + LANES, 3 * LANES, 0, 0, 0, {}))


def first_lanes(count):
    """Enables as many lanes as the low bits of `count` say."""
    return f"s_bfe_u32 s20, {count}; s_mov_b64 exec, -1; v_cmpx_gt_u32 s20, v9"


# The parts of a shader that exports the vertex as its position and the instance as a parameter.
PARTS = {
    "start": "s_mov_b64 exec, -1; v_mbcnt_lo_u32_b32 v9, -1, 0; v_mbcnt_hi_u32_b32 v9, -1, v9",
    "first wave": "s_bfe_u32 s21, s3, 0x40018; s_cbranch_scc1 allocated",
    "size": """s_bfe_u32 s20, s2, 0x90016; s_lshl_b32 s20, s20, 12
        s_bfe_u32 m0, s2, 0x9000c; s_or_b32 m0, m0, s20""",
    "allocate": "s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)",
    "primitives": "allocated:" + first_lanes("s3, 0x80008"),
    "primitive": "exp prim v0, off, off, off done",
    "vertices": first_lanes("s3, 0x80000"),
    "parameter": "exp param1 off, v8, off, off",
    "position": "exp pos0 v5, v5, v5, v5 done",
}
RING = {
    "parameter": """s_mov_b32 s9, 0xffff8000; s_load_b128 s[12:15], s[8:9], 48; s_lshl_b32 s5, s5, 9
        v_mad_u32_u24 v10, s21, 32, v9; s_waitcnt lgkmcnt(0)
        buffer_store_b32 v8, v10, s[12:15], s5 idxen offset:20""",
    "position": "s_waitcnt_vscnt null, 0; exp pos0 v5, v5, v5, v5 done",
}


def draw(target, wave_size=64, changes=None, **options):
    parts = PARTS | (RING if target == "gfx1100" else {}) | (changes or {})
    scalars = [("group_info", 2), ("wave_info", 3), ("attribute_offset", 5), ("driver_table", 8)]
    launch = Launch(
        "vs",
        [Argument(kind, 0, register) for kind, register in scalars[: 2 if options else 4]],
        [Argument("primitive", 0, 0), Argument("vertex_id", 0, 5), Argument("instance_id", 0, 8)],
        wave_size=wave_size,
        ngg=True,
        parameters=2,
    )
    code = assemble(target, ";".join(parts.values()), wave_size)
    return execute(shader(target, code, launch), WORKLOAD, **options)


@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize("target", ["gfx1030", "gfx1100"])
def test_exports_come_back_in_the_lanes_of_the_workload(target, wave_size):
    result = draw(target, wave_size)
    for key, expected in (("pos", 0, 3), 100 + LANES), (("param", 1, 1), 3 * LANES):
        export = result.exports[key]
        assert np.array_equal(export.written, LIVE) and not export.poisoned.any()
        assert np.array_equal(export.bits[LIVE], expected[LIVE])
    assert result.survivors is None


def test_gfx1100_passes_through_without_a_message():
    assert draw("gfx1100", changes={"allocate": ""}).exports["param", 0, 0].poisoned[LIVE].all()


@pytest.mark.parametrize(
    ("target", "changes", "message"),
    [
        ("gfx1030", {"allocate": ""}, "GS_ALLOC_REQ once, not 0"),
        ("gfx1030", {"first wave": ""}, "GS_ALLOC_REQ once, not 2"),
        ("gfx1030", {"size": "s_mov_b32 m0, 64"}, "space for 64 vertices"),
        ("gfx1030", {"primitive": ""}, "space for 28 primitives"),
        ("gfx1030", {"primitive": "exp prim v9, off, off, off done"}, "wrong vertex"),
        ("gfx1030", {"primitive": "exp prim v0, off, off, off"}, "must have `done`"),
        ("gfx1030", {"vertices": ""}, "space for 55 vertices"),
        ("gfx1030", {"start": PARTS["start"].partition(";")[2]}, "undefined"),
        ("gfx1100", {"position": PARTS["position"]}, "before the vscnt wait"),
        ("gfx1100", {"parameter": PARTS["position"], "position": RING["parameter"]}, "after the position"),
    ],
)
def test_a_broken_protocol_is_a_fault(target, changes, message):
    with pytest.raises(Fault, match=message):
        draw(target, 32, changes)


def test_culling_renumbers_the_vertices():
    """Only the second primitive is kept. It has the third, fourth and fifth live vertices."""
    changes = {
        "size": "s_mov_b32 m0, 0x2003",
        "primitives": "allocated: s_mov_b64 exec, 1; v_mov_b32 v0, 0x80000000; s_mov_b64 exec, 2",
        "primitive": "v_mov_b32 v0, 0x200001; s_mov_b64 exec, 3; exp prim v0, off, off, off done",
        "vertices": "s_mov_b64 exec, 7; v_mov_b32_dpp v5, v5 row_shl:2 fi:1",
    }
    result = draw("gfx1030", changes=changes, driver=lambda *_: Setup(culls=True))
    assert np.flatnonzero(result.survivors).tolist() == [3, 4, 5]
    assert result.exports["pos", 0, 0].bits[3:6].tolist() == [103, 104, 105]
    with pytest.raises(Fault, match="a primitive is not exported"):
        draw("gfx1030", changes=changes)
