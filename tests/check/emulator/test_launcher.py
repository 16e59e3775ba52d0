"""Shaders written by hand to docs/compiler/abi.md."""

import numpy as np
import pytest

from fossil_check import texture
from fossil_check.binary import Argument, Binding, Launch, Varying
from fossil_check.emulator import Fault
from fossil_check.workload import Dispatch, Fragments, Image, VertexBuffer, Vertices, Workload
from tests.support.execution import execute, run_compute
from tests.support.machine_code import assemble, shader

TARGETS = ["gfx803", "gfx900", "gfx1010", "gfx1030"]
LANES = np.arange(64, dtype=np.uint32)
KEY = (0, 0, 0)
ONE_GROUP = Dispatch((1, 1, 1), [(0, 0, 0)])
DESCRIPTOR = "s_mov_b32 s1, 0xffff8000; s_load_dwordx4 s[4:7], s[0:1], 0; s_waitcnt lgkmcnt(0);"
IMAGE = """s_mov_b32 s1, 0xffff8000; s_load_dwordx8 s[8:15], s[0:1], 0; s_load_dwordx4 s[4:7], s[0:1], 32
    s_waitcnt lgkmcnt(0);"""
EXPORT = "; s_waitcnt vmcnt(0); exp mrt0 v8, v9, v10, v11 done vm"


def floats(result, target="mrt", channels=4):
    return np.array([result.exports[target, 0, channel].bits.view(np.float32) for channel in range(channels)])


def image_kind(target, dimension):
    return (
        f"dim:SQ_RSRC_IMG_{dimension}"
        if "gfx10" in target
        else "da" * ("ARRAY" in dimension or dimension == "CUBE")
    )


@pytest.mark.parametrize("target", ["gfx803", "gfx1010"])
@pytest.mark.parametrize(
    ("layout", "numeric", "data", "expected"),
    [
        ("8_8_8_8", "UNORM", "00 ff 33 80", [0, 1, 0.2, 128 / 255]),
        ("8_8", "SNORM", "80 7f", [-1, 1]),
        ("16_16", "SSCALED", "feff 0300", [-2, 3]),
        ("16_16_16_16", "FLOAT", "003c 00c0 0100 007c", [1, -2, 2**-24, np.inf]),
        ("2_10_10_10", "USCALED", "01 08 30 80", [1, 2, 3, 2]),
        ("2_10_10_10", "SSCALED", "ff 03 00 c0", {"gfx803": [-1, 0, 0, 3], "gfx1010": [-1, 0, 0, -1]}),
        ("10_11_11", "FLOAT", "c0 03 20 70", [1, 2, 0.5]),
        ("32_32_32", "FLOAT", "0000803f 00000040 00004040", [1, 2, 3]),
    ],
)
def test_vertex_formats_are_converted(target, layout, numeric, data, expected):
    expected = expected[target] if isinstance(expected, dict) else expected
    names = (
        f"BUF_FMT_{layout}_{numeric}"
        if "gfx10" in target
        else f"BUF_DATA_FORMAT_{layout},BUF_NUM_FORMAT_{numeric}"
    )
    text = f"""{DESCRIPTOR} tbuffer_load_format_xyzw v[4:7], v0, s[4:7], 0 format:[{names}] idxen offset:4
        s_waitcnt vmcnt(0); exp pos0 v4, v5, v6, v7 done vm"""
    launch = Launch("vs", [Argument("vertex_buffers", 0, 0)], [Argument("vertex_id", 0, 0)])
    content = np.frombuffer((bytes(20) + bytes.fromhex(data)).ljust(32, b"\0"), np.uint8)
    vertices = Vertices(LANES < 3, LANES, LANES, 0, 0, 0, {0: VertexBuffer(content, 16)})
    result = execute(shader(target, assemble(target, text), launch), Workload("vs", vertices))
    zero, wanted, out_of_range = floats(result, "pos", len(expected)).T[:3]
    assert wanted.tolist() == np.float32(expected).tolist()
    assert not zero.any() and not out_of_range.any()
    assert result.exports["pos", 0, 0].written.tolist() == vertices.live.tolist()


BARYCENTRICS = np.random.default_rng(0).integers(0, 64, (2, 64)).astype(np.float32) / 128
CORNERS = np.repeat(np.float32([[1], [3], [-4]]), 64, axis=1)


def draw(target, text, image=None, live=LANES != 1):
    """v0 and v1 are i and j, and v2 is the lane's number."""
    launch = Launch(
        "fs",
        [Argument("set", 0, 0), Argument("primitive_mask", 0, 2)],
        [Argument("persp_center", 0, 0), Argument("persp_center", 1, 1), Argument("position", 0, 2)],
        [Binding(0, 0, "image", 0, 48, 1)],
        varyings=[Varying(3, 1, 6)],
    )
    position = np.tile(LANES.astype(np.float32), (4, 1))
    varyings = {(3, 1): CORNERS.view(np.uint32)}
    fragments = Fragments(
        live, varyings, {"persp_center": BARYCENTRICS}, position, live, LANES, LANES, LANES, CORNERS
    )
    workload = Workload("fs", fragments, images={KEY: image} if image else {}, samplers=[KEY])
    return execute(shader(target, assemble(target, text), launch), workload)


@pytest.mark.parametrize("target", TARGETS)
def test_interpolation_packed_export_and_discard(target):
    result = draw(
        target,
        """s_mov_b32 m0, s2; s_nop 0; v_interp_p1_f32 v4, v0, attr1.z; v_interp_p2_f32 v4, v1, attr1.z
        v_interp_mov_f32 v5, p0, attr1.z; v_interp_mov_f32 v6, p0, attr0.x
        exp mrt0 v4, v5, v6, off; v_cvt_pkrtz_f16_f32 v7, 1.0, 2.0
        v_cmp_gt_f32 vcc, 4.0, v2; s_and_b64 exec, exec, vcc; exp mrt1 v7, v7, off, off done compr vm""",
    )
    smooth, flat = floats(result, channels=2)[:, 2:]
    i, j = BARYCENTRICS[:, 2:]
    assert smooth.tolist() == (1 + 2 * i - 5 * j).tolist()
    assert set(flat) == {1}
    assert [result.exports["mrt", 0, channel].poisoned.any() for channel in range(3)] == [False, False, True]
    assert [result.exports["mrt", 1, channel].bits[0] for channel in range(2)] == [0x3C00, 0x4000]
    assert np.flatnonzero(result.survivors).tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exp mrt0 v0, v0, v0, v0 vm", "must have `done`"),
        ("exp mrt0 v0, v0, v0, v0 done", "must have `vm`"),
        ("s_mov_b32 m0, 0; v_interp_p1_f32 v4, v0, attr0.x", "primitive mask"),
        (IMAGE + "image_store v0, v[0:2], s[8:15] dmask:1 dim:SQ_RSRC_IMG_3D", "the image is 2d"),
        (IMAGE + "image_sample v8, v[0:1], s[8:15], s[8:11] dmask:1 dim:SQ_RSRC_IMG_2D", "no sampler"),
    ],
)
def test_broken_contracts_are_faults(text, message):
    with pytest.raises(Fault, match=message):
        draw("gfx1030", text, Image(KEY, "2d", False, "float", (8, 8, 1)))


@pytest.mark.parametrize("target", TARGETS)
def test_implicit_derivatives_need_the_helper_lanes(target):
    image = Image(KEY, "2d", False, "float", (8, 8, 1))
    text = f"""{IMAGE} s_mov_b64 s[16:17], exec; {{}}; v_mov_b32 v4, v0; v_mov_b32 v5, v1
        s_mov_b64 exec, s[16:17]
        image_sample v[8:11], v[4:5], s[8:15], s[4:7] dmask:0xf {image_kind(target, "2D")} {EXPORT}"""
    without = draw(target, text.format(""), image).exports["mrt", 0, 0]
    assert np.flatnonzero(without.poisoned).tolist() == [0, 2, 3]
    result = draw(target, text.format("s_wqm_b64 exec, exec"), image)
    dx, dy = zip(*map(texture.quad_derivatives, BARYCENTRICS), strict=True)
    expected = texture.sample(texture.Sample(image, KEY, BARYCENTRICS, dx=dx, dy=dy)).view(np.float32)
    assert not result.exports["mrt", 0, 0].poisoned.any()
    assert np.array_equal(floats(result)[:, 2:], expected[:, 2:])


def test_sample_operands_come_in_the_hardware_order():
    image = Image(KEY, "cube", True, "float", (8, 8, 12))
    text = f"""{IMAGE} v_mov_b32 v3, 0x3f02; v_mov_b32 v4, 0.5; v_mov_b32 v5, 0x41300000
        image_gather4_c_l_o v[8:11], [v3, v4, v0, v1, v5, v2], s[8:15], s[4:7] dmask:1 dim:SQ_RSRC_IMG_CUBE"""
    request = texture.Sample(
        image, KEY, BARYCENTRICS, "gather", layer=1, face=3, lod=LANES, reference=0.5, offsets=(2, -1)
    )
    result = draw("gfx1030", text + EXPORT, image, LANES >= 0)
    assert np.array_equal(floats(result), texture.sample(request).view(np.float32))


def compute(kind, **more):
    arguments = [Argument("set", 0, 0)], [Argument("local_id", 0, 0)]
    return Launch("cs", *arguments, [Binding(0, 0, kind, 0, 48, 1)], workgroup_size=(6, 1, 1), **more)


@pytest.mark.parametrize("target", TARGETS)
def test_storage_images(target):
    image = Image(KEY, "2d", False, "uint", (4, 2, 1), texels=np.full((1, 1, 2, 4, 1), 10, np.uint32))
    rest = f"s[8:15] dmask:1 {image_kind(target, '2D')} unorm"
    text = f"""{IMAGE} v_mov_b32 v1, 1; v_mov_b32 v2, 0; v_mov_b32 v3, 0; image_get_resinfo v4, v2, {rest}
        s_waitcnt vmcnt(0); image_atomic_add v4, v[2:3], {rest} glc
        s_waitcnt vmcnt(0); image_store v4, v[0:1], {rest}"""
    workload = Workload("cs", ONE_GROUP, images={KEY: image})
    result = execute(shader(target, assemble(target, text), compute("image")), workload)
    assert result.images[KEY].data.ravel().tolist() == [34, 10, 10, 10, 10, 14, 18, 22]
    assert set(image.texels.ravel()) == {10}


@pytest.mark.parametrize("target", TARGETS)
def test_texel_buffers_fill_missing_channels_and_check_the_range(target):
    image = Image(KEY, "buffer", False, "uint", (3, 1, 1), texels=LANES[:6].reshape(1, 1, 1, 3, 2))
    text = f"""{DESCRIPTOR} buffer_load_format_xyzw v[4:7], v0, s[4:7], 0 idxen; s_waitcnt vmcnt(0)
        v_mov_b32 v6, v4; v_or_b32 v7, v7, v4; buffer_store_format_xy v[6:7], v0, s[4:7], 0 idxen
        v_mov_b32 v1, 1; buffer_store_format_xy v[6:7], v1, s[4:7], 0 idxen"""
    workload = Workload("cs", ONE_GROUP, texel_buffers={KEY: image})
    result = execute(shader(target, assemble(target, text), compute("texel")), workload)
    assert result.texel_buffers[KEY].data.ravel().tolist() == [0, 1, 0, 1, 4, 5]


@pytest.mark.parametrize("target", TARGETS)
def test_each_lane_has_its_own_scratch_and_it_starts_undefined(target):
    launch = compute("buffer", scratch_bytes=8)
    launch.sgpr_arguments += [Argument("driver_table", 0, 2), Argument("scratch_offset", 0, 12)]
    text = f"""{DESCRIPTOR} s_mov_b32 s3, s1; s_load_dwordx4 s[8:11], s[2:3], 0; s_waitcnt lgkmcnt(0)
        buffer_store_dword v0, off, s[8:11], s12 offset:4; buffer_load_dword v1, off, s[8:11], s12 offset:{{}}
        v_lshlrev_b32 v0, 2, v0; s_waitcnt vmcnt(0); buffer_store_dword v1, v0, s[4:7], 0 offen"""
    good, bad = (shader(target, assemble(target, text.format(offset)), launch) for offset in (4, 0))
    modes = {}
    assert run_compute(good, {0: np.zeros(4, np.uint32)}, modes=modes)[0].tolist() == [0, 1, 2, 3]
    assert modes[0] == {0x1C0}
    with pytest.raises(Fault, match="byte 0 of binding 0 is undefined"):
        run_compute(bad, {0: np.zeros(4, np.uint32)})


def test_a_scalar_load_sees_a_store_only_past_the_cache():
    text = f"""{DESCRIPTOR} v_mov_b32 v1, 7; buffer_store_dword v1, off, s[4:7], 0; s_waitcnt vmcnt(0)
        s_buffer_load_dword s8, s[4:7], 0 {{}}; s_waitcnt lgkmcnt(0)
        v_mov_b32 v1, s8; buffer_store_dword v1, off, s[4:7], 0 offset:4"""
    good, bad = (
        shader("gfx900", assemble("gfx900", text.format(glc)), compute("buffer")) for glc in ("glc", "")
    )
    assert run_compute(good, {0: np.zeros(2, np.uint32)})[0].tolist() == [7, 7]
    with pytest.raises(Fault, match="byte 4 of binding 0 is undefined"):
        run_compute(bad, {0: np.zeros(2, np.uint32)})
