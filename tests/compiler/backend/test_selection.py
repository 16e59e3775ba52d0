"""Uniform work goes to the scalar unit, divergent work under EXEC, and neighbouring accesses merge."""

import pytest

from tests.compiler.backend.shapes import code
from tests.support.matching import GPUS
from tests.support.sources import glsl

COMPUTE = """
layout(local_size_x = 64) in;
layout(binding = 0) uniform Constants { uvec4 a, b, c, d; };
layout(binding = 1) buffer Data { uvec4 data[]; };
layout(binding = 2) readonly buffer Source { uvec4 source[]; };
void main() { uint i = gl_LocalInvocationID.x; %s }
"""
FRAGMENT = """
layout(binding = 0) uniform sampler2D image;
layout(binding = 1) buffer Data { uint counter; };
layout(location = 0) in vec4 v;
layout(location = 0) out vec4 color;
void main() { %s }
"""


def compute(body, gpu="gfx900", **options):
    return code(glsl("cs", COMPUTE % body), gpu, **options)


def fragment(body, gpu="gfx900", **options):
    return code(glsl("fs", FRAGMENT % body), gpu, **options)


def test_uniform_arithmetic_and_branches_are_scalar():
    result = compute("if (a.x * 3 > a.y) data[i].x = a.z ^ a.w;")
    assert result.starting("s_mul", "s_xor", "s_cbranch") == ["s_mul_i32", "s_cbranch_scc0", "s_xor_b32"]
    assert not any("exec" in line for line in result.lines)


def test_a_divergent_branch_masks_lanes():
    result = compute("if (source[i].x > a.y) data[i].x = 1; else data[i].y = 2;")
    assert result.count["s_and_saveexec_b64"] == 1
    assert not result.starting("s_cbranch_scc")


def test_a_counter_stays_scalar_although_lanes_leave_its_loop_apart():
    result = compute("uint k = 0; while (k < 200 && source[k].x != i) k++; data[i].x = k;")
    assert result.starting("s_buffer_load", "buffer_load") == ["s_buffer_load_dword"]


@pytest.mark.parametrize("gpu", GPUS)
def test_booleans_cross_divergent_breaks_and_merges(gpu):
    body = """
    bool found = false, odd = a.x > 3;
    for (uint k = 0; k < (i & 7); k++) {
        if (source[k + i].x > 4) { data[i].z += 1; if ((k & 1) == 0) { found = odd; break; } odd = !odd; }
    }
    data[i].xy = uvec2(found, odd);
    """
    assert compute(body, gpu).count["s_or_b64"] > 0


def test_loads_merge_as_far_as_each_unit_can():
    body = "data[i] = a + b * c + d + source[i];"
    loads = ["buffer_load_dwordx4", "s_buffer_load_dwordx16"]
    assert sorted(compute(body).starting("s_buffer_load", "buffer_load")) == loads
    assert len(compute(body, merge_loads=False).starting("s_buffer_load", "buffer_load")) == 20


def test_stores_merge_and_the_last_one_wins():
    body = "data[i].y = a.x; data[i].x = i; data[i].y = a.y;"
    assert compute(body).starting("buffer_store") == ["buffer_store_dwordx2"]
    assert len(compute(body, merge_stores=False).starting("buffer_store")) == 3


@pytest.mark.parametrize(
    "between", ["uint t = data[i + (a.z & 64)].x;", "uint t = 1; data[i + (a.z & 64)].x = 7;"]
)
def test_stores_do_not_merge_around_a_possible_alias(between):
    assert "buffer_store_dwordx2" not in compute(f"data[i].x = a.x; {between} data[i].y = t;").names


def test_a_24_bit_multiply_needs_bounded_factors():
    assert compute("data[i].x = i * (a.x & 0xffff);").starting("v_mul") == ["v_mul_u32_u24"]
    assert compute("data[i].x = i * a.x;").starting("v_mul") == ["v_mul_lo_u32"]


def test_helper_lanes_are_on_only_for_derivatives():
    assert fragment("color = texture(image, v.xy);").count["s_wqm_b64"] == 1
    assert fragment("color = textureLod(image, v.xy, 0);").count["s_wqm_b64"] == 0


def test_helper_lanes_do_not_write_memory():
    result = fragment("atomicAdd(counter, 1); color = texture(image, v.xy);")
    at = result.names.index("buffer_atomic_add")
    assert "s_and_saveexec_b64" in result.names[result.names.index("s_wqm_b64") : at]


def test_only_the_channels_that_are_used_are_sampled():
    [sample] = [line for line in fragment("color = texture(image, v.xy).ywyw;").lines if "image_" in line]
    assert "dmask:0xa" in sample


def test_what_both_arms_compute_is_hoisted():
    body = "if (v.w > 0.5) color = textureLod(image, v.xy, 0); else color = textureLod(image, v.xy, 1).wzyx;"
    assert fragment(body).count["v_interp_p1_f32"] == 3


def test_independent_loads_form_one_clause():
    body = "color = textureLod(image, v.xy, 0) * 3; color *= textureLod(image, v.zw * 5, 0);"
    assert fragment(body).statistics["VClause"] == 1
    assert fragment(body, schedule=False).statistics["VClause"] == 2


def test_a_load_does_not_pass_a_store_that_may_alias_it():
    order = compute("data[i].x = 1; data[i].w = data[i + (a.x & 64)].x;").starting("buffer_")
    assert order == ["buffer_store_dword", "buffer_load_dword", "buffer_store_dword"]


def test_a_uniform_value_that_is_only_stored_is_loaded_into_vgprs():
    assert not compute("data[i] = a;").starting("s_buffer_load", "v_mov")


@pytest.mark.parametrize("gpu", ["gfx803", "gfx1010"])
def test_a_scalar_offset_too_large_for_its_field_takes_a_register(gpu):
    result = compute("data[i].x = i + (a.x == 0x12345678 ? source[1 << 20].x * 3 : 5);", gpu)
    assert any(line.startswith("s_buffer_load_dword ") and ", s" in line[-5:] for line in result.lines)


def test_a_uniform_division_returns_to_the_scalar_unit():
    result = compute("data[i].x = a.x / a.y;")
    assert result.starting("v_read", "v_mul_hi", "s_mul_hi") == ["v_readfirstlane_b32", *["s_mul_hi_u32"] * 2]


@pytest.mark.parametrize(
    ("value", "medians"),
    [
        ("clamp(int(source[i].x), -3, 9)", ["v_med3_i32"]),
        ("clamp(source[i].x, 2u, 9u)", ["v_med3_u32"]),
        ("min(max(int(source[i].x), 9), -3)", []),
        ("min(max(source[i].x, 0xfffffffdu), 9u)", []),
    ],
)
def test_an_integer_clamp_is_a_median_if_its_bounds_are_in_order(value, medians):
    assert compute(f"data[i].x = {value};").starting("v_med3") == medians


MEDIUMP = """
precision mediump float;
layout(binding = 0) uniform mediump sampler2D image;
layout(binding = 1) uniform highp usampler2D words;
layout(location = 0) in vec4 v;
layout(location = 0) out vec4 color;
void main() { %s }
"""


@pytest.mark.parametrize(
    ("body", "gpu", "narrow"),
    [
        ("color = texture(image, v.xy) * v;", "gfx900", True),
        ("color = texture(image, v.xy).xzww * v;", "gfx1030", True),
        ("color = texture(image, v.xy) * v;", "gfx803", False),
        ("vec4 t = texture(image, v.xy); color = vec4(t.xyz * v.xyz, t.w);", "gfx900", False),
        ("vec4 t = uintBitsToFloat(texture(words, v.xy)); color = t * v; color.w = v.x;", "gfx900", False),
    ],
)
def test_a_sample_returns_halves_if_only_relaxed_arithmetic_reads_its_floats(body, gpu, narrow):
    result = code(glsl("fs", MEDIUMP % body), gpu, mediump_cost=False)
    assert [line.endswith("d16") for line in result.lines if line.startswith("image_sample")] == [narrow]


def test_relaxed_inputs_are_narrowed_in_pairs():
    result = code(glsl("fs", MEDIUMP % "color = max(v, 0.25);"), "gfx1010", mediump_cost=False)
    assert result.starting("v_cvt_pk", "v_cvt_f16") == ["v_cvt_pkrtz_f16_f32"] * 2
    assert result.count["v_pk_max_f16"] == 2
