"""Wave32, NGG and gfx1100: whole shaders, run against their SPIR-V."""

from dataclasses import replace

import pytest

from fossil_spirv.errors import Unsupported
from fossil_spirv.pipeline import ColorTarget, Pipeline
from tests.compiler.backend.shapes import code, codes
from tests.support.machine import assemble
from tests.support.matching import compiled
from tests.support.sources import glsl

SUMS = """
layout(local_size_x = SIZE) in;
layout(binding = 0) buffer Data { uint words[]; };
shared uint sums[64];
void main() {
    uint at = gl_LocalInvocationIndex, sum = 0, own[40];
    for (uint i = 0; i < 40; i++) own[i] = words[i] + at;
    for (uint i = 0; i < (words[at] & 7); i++) { if (own[i * 5] == 3) break; sum += own[(i + at) % 40]; }
    sums[at] = sum;
    barrier();
    words[64 + at] = sums[at ^ 31];
}
"""
VERTEX = """
layout(location = 0) in vec4 place;
layout(location = 0) out vec3 shade;
void main() { gl_Position = place * 2.0; shade = place.zyx + float(gl_InstanceIndex); }
"""
FRAGMENT = """
layout(location = 0) in vec4 a;
layout(location = 1) in vec4 b;
layout(location = 2) flat in int c;
layout(location = 0) out vec4 color;
void main() {
    color = a;
    if (a.x > 0.5) color.y = interpolateAtOffset(b.x, vec2(a.y > 0.0 ? 0.25 : -0.125));
    if (a.z > 0.75) discard;
    color.zw += b.zw * float(c);
}
"""


def sums(size):
    return glsl("cs", SUMS.replace("SIZE", size))


@pytest.mark.parametrize("gpu", ["gfx1010", "gfx1100"])
def test_a_workgroup_of_64_is_two_waves_of_32(gpu):
    shader = sums("8, local_size_y = 8")
    narrow, wide = code(shader, gpu, wave=32, max_vgprs=10, max_sgprs=20), code(shader, gpu)
    assert (narrow.count["s_barrier"], wide.count["s_barrier"]) == (1, 0)
    assert (narrow.count["s_and_saveexec_b64"], wide.count["s_and_saveexec_b32"]) == (0, 0)
    assert any("exec_lo" in line for line in narrow.lines) and narrow.statistics["Scratch"]


def test_the_wave_size_is_the_required_one_then_the_option_then_the_targets():
    def size(shader, gpu, **options):
        return compiled(Pipeline((shader,)), gpu, **options)[0].launch.wave_size

    small = sums("32")
    assert [size(small, "gfx1030"), size(small, "gfx1100"), size(sums("33"), "gfx1100")] == [64, 32, 64]
    assert size(small, "gfx1100", wave=64) == 64
    assert size(replace(small, subgroup_size=32), "gfx1030", wave=64) == 32
    with pytest.raises(Unsupported, match="no waves of 32"):
        size(replace(small, subgroup_size=32), "gfx900")


@pytest.mark.parametrize("wave", [32, 64])
def test_vertex_shaders_are_primitive_shaders(wave):
    shader = glsl("vs", VERTEX)
    navi10, legacy, navi31 = (
        code(shader, gpu, wave=wave, ngg=ngg)
        for gpu, ngg in (("gfx1010", True), ("gfx1010", False), ("gfx1100", False))
    )
    assert [each.launch.ngg for each in (navi10, legacy, navi31)] == [True, False, True]
    assert [each.count["s_sendmsg"] for each in (navi10, legacy, navi31)] == [1, 0, 0]
    assert [line.split()[1] for line in navi31.lines if line.startswith("exp")] == ["prim", "pos0"]
    assert navi31.count["buffer_store_b128"] == navi31.launch.parameters == 1


@pytest.mark.parametrize("wave", [32, 64])
def test_gfx1100_loads_parameters_only_while_quads_are_whole(wave):
    pipeline = Pipeline((glsl("fs", FRAGMENT),), color_targets=(ColorTarget(0, 15, True),))
    [result] = codes(pipeline, "gfx1100", wave=wave)
    loads = [i for i, name in enumerate(result.names) if name == "lds_param_load"]
    branches = [i for i, name in enumerate(result.names) if name.startswith(("s_cbranch", "s_and_not1"))]
    assert result.names.index(f"s_wqm_b{wave}") < loads[0] and loads[-1] < branches[-1]


TWO_SOURCES = """
layout(location = 0) in vec4 a;
layout(location = 0, index = 0) out vec4 first;
layout(location = 0, index = 1) out vec4 second;
void main() { ENDING first = a * 2.0; second = vec4(a.wz, 0.25, a.x > 0.5 ? a.y : 1.0); }
"""


@pytest.mark.parametrize("ending", ["", "if (a.z > 0.6) discard;"])
@pytest.mark.parametrize(("wave", "packed"), [(32, False), (64, True)])
def test_gfx1100_exports_both_blend_sources_of_a_lane_together(wave, packed, ending):
    targets = (ColorTarget(0, 7, packed), ColorTarget(1, 15, packed))
    shader = glsl("fs", TWO_SOURCES.replace("ENDING", ending))
    [result] = codes(Pipeline((shader,), color_targets=targets, dual_source=True), "gfx1100", wave=wave)
    exported = [line.split()[1] for line in result.lines if line.startswith("exp")]
    assert exported[:2] == ["dual_src_blend0", "dual_src_blend1"]
    assert assemble(result.assembly, "gfx1100", wave) == result.code


@pytest.mark.parametrize(("gpu", "channels"), [("gfx1030", 1), ("gfx1100", 2)])
def test_gfx1100_takes_the_coverage_alpha_from_the_depth_export(gpu, channels):
    source = "layout(location = 0) out vec4 color;\nvoid main() { color = gl_FragCoord; gl_FragDepth = 0.5; }"
    targets = (ColorTarget(0, 15, True),)
    [result] = codes(Pipeline((glsl("fs", source),), color_targets=targets, alpha_to_coverage=True), gpu)
    [depth] = (line for line in result.lines if line.startswith("exp mrtz"))
    assert depth.count(" v") == channels


def test_interleaving_shortens_the_wait_for_results():
    source = """
    layout(location = 0) in vec4 v;
    layout(location = 0) out vec2 o;
    void main() { o.x = fract(fract(v.x * v.x) * v.y) * v.x; o.y = fract(fract(v.z * v.z) * v.w) * v.z; }
    """
    on, off = (code(glsl("fs", source), "gfx1100", interleave=switch) for switch in (True, False))
    assert on.statistics["Latency"] < off.statistics["Latency"]
    assert on.count["s_delay_alu"] < off.count["s_delay_alu"]
