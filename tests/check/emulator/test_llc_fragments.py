"""Fragment shaders compiled by llc: interpolation, image operands and exports on every chip."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from fossil_check import texture
from fossil_check.binary import Argument, Launch
from fossil_check.emulator import Fault, Setup
from fossil_check.workload import Fragments, Image, Workload
from tests.support.execution import execute
from tests.support.machine_code import MACHINES, assemble, compile_functions, shader

RNG = np.random.default_rng(0)
LANES = np.arange(64, dtype=np.uint32)
LIVE = LANES % 5 != 1
KEY = (0, 0, 0)
IMAGE = Image(KEY, "2d", True, "float", (20, 12, 3), levels=4)
WEIGHTS = RNG.integers(-96, 96, (2, 64)).astype(np.float32) / 32
CORNERS = np.repeat(RNG.integers(-8, 8, (3, 16)), 4, axis=1).astype(np.float32)
HALVES = np.stack([0 * CORNERS, CORNERS], axis=-1).astype(np.float16).view(np.uint32)[..., 0]
SMOOTH = CORNERS[0] + (WEIGHTS * (CORNERS[1:] - CORNERS[0])).sum(axis=0)
FRAGMENTS = Fragments(
    LIVE, {}, {"persp_center": WEIGHTS}, np.zeros((4, 64), np.float32), LIVE, LANES, LANES, LANES, CORNERS
)

IMAGE_ARGUMENTS = "<8 x i32> %image, <4 x i32> %sampler, i1 false"
NARROW = "%s = fptrunc float %i to half; %t = fptrunc float %j to half"
# Each leaves a float in %r. Parameter 1 has an f32 in z, and parameter 2 an f16 in the upper half of y.
OLD_INTERPOLATION = {
    "smooth": """%p = call float @llvm.amdgcn.interp.p1(float %i, i32 2, i32 1, i32 %mask)
        %r = call float @llvm.amdgcn.interp.p2(float %p, float %j, i32 2, i32 1, i32 %mask)""",
    "half": """%p = call float @llvm.amdgcn.interp.p1.f16(float %i, i32 1, i32 2, i1 true, i32 %mask)
        %h = call half @llvm.amdgcn.interp.p2.f16(float %p, float %j, i32 1, i32 2, i1 true, i32 %mask)
        %r = fpext half %h to float""",
    "third": "%r = call float @llvm.amdgcn.interp.mov(i32 1, i32 0, i32 3, i32 %mask)",
}
NEW_INTERPOLATION = {
    "smooth": """%l = call float @llvm.amdgcn.lds.param.load(i32 2, i32 1, i32 %mask)
        %p = call float @llvm.amdgcn.interp.inreg.p10(float %l, float %i, float %l)
        %r = call float @llvm.amdgcn.interp.inreg.p2(float %l, float %j, float %p)""",
    "half": """%l = call float @llvm.amdgcn.lds.param.load(i32 1, i32 2, i32 %mask)
        %p = call float @llvm.amdgcn.interp.inreg.p10.f16(float %l, float %i, float %l, i1 true)
        %h = call half @llvm.amdgcn.interp.inreg.p2.f16(float %l, float %j, float %p, i1 true)
        %r = fpext half %h to float""",
    "third": """%l = call float @llvm.amdgcn.lds.param.load(i32 0, i32 3, i32 %mask)
        %b = bitcast float %l to i32
        %m = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %b, i32 170, i32 15, i32 15, i1 true)
        %w = call i32 @llvm.amdgcn.wqm.i32(i32 %m); %r = bitcast i32 %w to float""",
}
IMAGES = {
    "scattered": f"""%r = call float @llvm.amdgcn.image.sample.c.d.o.2darray.f32.f32.f32(i32 1, i32 258,
        float %j, float %i, float 0.5, float %j, float %i, float %i, float %j, float 2.0,
        {IMAGE_ARGUMENTS}, i32 0, i32 0)""",
    "implicit": f"""%r = call float @llvm.amdgcn.image.sample.2darray.f32.f32(i32 2, float %i, float %j,
        float 2.0, {IMAGE_ARGUMENTS}, i32 0, i32 0)""",
    "narrow": f"""{NARROW}; %h = call half @llvm.amdgcn.image.sample.l.2darray.f16.f16(i32 1,
        half %s, half %t, half 2.0, half %t, {IMAGE_ARGUMENTS}, i32 0, i32 0)
        %r = fpext half %h to float""",
    "gradients": f"""{NARROW}; %r = call float @llvm.amdgcn.image.sample.d.2darray.f32.f16.f32(i32 1, half %s,
        half 0.5, half %t, half %s, float %i, float %j, float 2.0, {IMAGE_ARGUMENTS}, i32 0, i32 0)""",
    "sparse": f"""%v = call {{float, i32}} @llvm.amdgcn.image.sample.lz.2darray.sl_f32i32s.f32(i32 2,
        float %i, float %j, float 2.0, {IMAGE_ARGUMENTS}, i32 1, i32 0)
        %c = extractvalue {{float, i32}} %v, 1
        %r = uitofp i32 %c to float""",
}
FIRST_TARGET = {"narrow": "gfx900", "gradients": "gfx1010"}


def sampled(**operands):
    return texture.sample(texture.Sample(IMAGE, KEY, WEIGHTS, layer=2, **operands))


def expected():
    i, j = WEIGHTS
    gradients = {"dx": (i, np.full(64, 0.5)), "dy": (j, i)}
    dx, dy = zip(*map(texture.quad_derivatives, WEIGHTS), strict=True)
    return {
        "smooth": SMOOTH,
        "half": SMOOTH,
        "third": CORNERS[2],
        "scattered": sampled(offsets=(2, 1), reference=j, **gradients)[0].view(np.float32),
        "implicit": sampled(dx=dx, dy=dy)[1].view(np.float32),
        "narrow": sampled(lod=j)[0].view(np.float32).astype(np.float16),
        "gradients": sampled(**gradients)[0].view(np.float32),
        "sparse": texture.residency(True, sampled()[0]),
    }


@cache
def compiled(target, wave_size):
    bodies = (NEW_INTERPOLATION if target in ("gfx1100", "gfx1201") else OLD_INTERPOLATION) | IMAGES
    functions = [
        f"""define amdgpu_ps void @{name}(<8 x i32> inreg %image, <4 x i32> inreg %sampler, i32 inreg %mask,
            float %i, float %j) {{ {body}
            call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %r, float poison, float poison, float poison,
            i1 true, i1 true); ret void }}""".replace(";", "\n")
        for name, body in bodies.items()
        if int(target[3:]) >= int(FIRST_TARGET.get(name, "gfx0")[3:])
    ]
    return compile_functions(target, "\n".join(functions), wave_size)


def draw(
    target, code, wave_size=64, image=IMAGE, vectors=(("persp_center", 0), ("persp_center", 1)), **setup
):
    """The image is in s[0:7], the sampler in s[8:11], and the FMASK in s[16:23]."""
    registers = [*range(12), *range(16, 24)]

    def driver(compiled, workload, resources):
        words = np.frombuffer(resources.image(KEY) + resources.sampler(KEY) + resources.fmask(KEY), np.uint32)
        return Setup(
            {("dword", register): int(word) for register, word in zip(registers, words, strict=True)},
            parameters={6: CORNERS.view(np.uint32), 9: HALVES, 12: CORNERS.view(np.uint32)},
            packed_parameters=frozenset({2}),
            per_vertex_parameters=frozenset({3}),
            **setup,
        )

    launch = Launch(
        "fs",
        [
            *(Argument("dword", register, register) for register in registers),
            Argument("primitive_mask", 0, 12),
        ],
        [Argument(*key, register) for register, key in enumerate(vectors)],
        wave_size=wave_size,
    )
    workload = Workload("fs", FRAGMENTS, images={KEY: image}, samplers=[KEY])
    return execute(shader(target, code, launch), workload, driver=driver)


def values(result, target=0, channel=0, kind="mrt"):
    export = result.exports[kind, target, channel]
    assert export.written[LIVE].all() and not export.poisoned[LIVE].any()
    return export.bits[LIVE]


@pytest.mark.parametrize(("target", "wave_size"), MACHINES)
def test_shaders_give_what_their_operands_say(target, wave_size):
    answers = expected()
    assert set(answers["sparse"][LIVE]) == {0, 1}
    for name, code in compiled(target, wave_size).items():
        result = draw(target, code, wave_size)
        assert np.array_equal(values(result).view(np.float32), answers[name][LIVE]), name
        assert np.array_equal(result.survivors, LIVE)


@pytest.mark.parametrize(("target", "layer"), [("gfx1030", 1), ("gfx1100", 2)])
def test_only_gfx1100_rounds_a_layer(target, layer):
    text = (
        """v_mov_b32 v2, 1.75; image_sample_lz v3, v[0:2], s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_2D_ARRAY
        s_waitcnt vmcnt(0); exp mrt0 v3, off, off, off done"""
        + " vm" * (target == "gfx1030")
    )
    wanted = texture.sample(texture.Sample(IMAGE, KEY, WEIGHTS, layer=layer))[0]
    assert np.array_equal(values(draw(target, assemble(target, text))), wanted[LIVE])


def test_a_wave_of_32_issues_each_instruction_twice():
    counts = [draw("gfx1030", assemble("gfx1030", "s_nop 0", size), size).instructions for size in (64, 32)]
    assert counts == [2, 4]


def test_an_interpolant_is_not_there_before_its_wait():
    text = """s_mov_b32 m0, s12; lds_param_load v2, attr1.z; lds_param_load v3, attr1.z
        v_interp_p10_f32 v4, v2, v0, v2 wait_exp:{}"""
    draw("gfx1100", assemble("gfx1100", text.format(1)))
    with pytest.raises(Fault, match="v2 is read before the expcnt wait"):
        draw("gfx1100", assemble("gfx1100", text.format(2)))


def test_w_needs_perspective_barycentrics():
    code = assemble("gfx900", "exp null off, off, off, off done vm")
    draw("gfx900", code, vectors=[("persp_center", 0), ("persp_center", 1), ("position", 3)])
    with pytest.raises(Fault, match="w needs a pair of perspective"):
        draw("gfx900", code, vectors=[("linear_center", 0), ("linear_center", 1), ("position", 3)])


def test_a_compressed_image_needs_its_fmask():
    image = replace(IMAGE, arrayed=False, size=(8, 8, 1), levels=1, samples=4)
    text = """v_mov_b32 v2, 3; v_mov_b32 v3, 1; v_mov_b32 v4, 2
        image_load v5, v[2:3], s[16:23] dmask:1 dim:SQ_RSRC_IMG_2D unorm; s_waitcnt vmcnt(0); {}
        image_load v5, v[2:4], s[0:7] dmask:1 dim:SQ_RSRC_IMG_2D_MSAA unorm; s_waitcnt vmcnt(0)
        exp mrt0 v5, off, off, off done vm"""
    direct, looked_up = (
        values(draw("gfx1030", assemble("gfx1030", text.format(step)), image=image))[0]
        for step in ("", "v_bfe_u32 v4, v5, 8, 4")
    )
    assert looked_up == texture.load(image, [np.array([3]), np.array([1])], 2)[0, 0] != direct


def test_gfx1100_packs_where_the_driver_says_so():
    code = assemble("gfx1100", "v_cvt_pk_rtz_f16_f32 v2, 1.0, 2.0; exp mrt0 off, v2, off, off done")
    result = draw("gfx1100", code, packed_targets=frozenset({0}))
    assert [values(result, 0, channel)[0] for channel in (2, 3)] == [0x3C00, 0x4000]
    assert values(draw("gfx1100", code), 0, 1)[0] == 0x40003C00


def test_gfx1100_interleaves_the_two_blend_sources():
    text = """s_wqm_b64 exec, exec; s_mov_b32 vcc_lo, 0x55555555; s_mov_b32 vcc_hi, vcc_lo
        v_cndmask_b32_dpp v2, v1, v0, vcc row_xmask:1; s_not_b64 s[14:15], vcc
        v_cndmask_b32_e64_dpp v3, v0, v1, s[14:15] row_xmask:1
        exp dual_src_blend0 v2, off, off, off; exp dual_src_blend1 v3, off, off, off done"""
    result = draw("gfx1100", assemble("gfx1100", text))
    sources = [values(result, source, kind="dual_src_blend").view(np.float32) for source in (0, 1)]
    assert np.array_equal(sources, WEIGHTS[:, LIVE])
