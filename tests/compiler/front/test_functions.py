"""GLSL's functions at the ends of their range, and what a few small shaders compile to."""

import math

import numpy as np
import pytest

from fossil_spirv.pipeline import Pipeline
from tests.support.execution import run_compute
from tests.support.matching import assert_matches, compiled
from tests.support.sources import glsl

SIZES = (2e-38, 1e-30, 1e-19, 0.3, 1.0, 7.0, 1e19, 1e30, 8.6e37, 1e38, 3.4e38)
SIGNED = (*SIZES, *(-size for size in SIZES))
FUNCTIONS = {
    "atan(a, b)": (math.atan2, [(y, x) for y in SIGNED for x in SIGNED]),
    "atan(a)": (lambda a, _: math.atan(a), [(a, 0) for a in SIGNED]),
    "asinh(a)": (lambda a, _: math.asinh(a), [(a, 0) for a in SIGNED if abs(a) > 0.1]),
    "acosh(a)": (lambda a, _: math.acosh(a), [(a, 0) for a in SIZES if a > 1]),
    "tanh(a)": (lambda a, _: math.tanh(a), [(a, 0) for a in SIGNED if abs(a) > 0.1]),
}


def kernel(members, body, declarations=""):
    return glsl(
        "cs",
        f"""layout(local_size_x = 64) in; layout(binding = 0) buffer B {{ {members} }}; {declarations}
        void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}""",
    )


@pytest.mark.parametrize("call", FUNCTIONS)
def test_no_step_leaves_the_range_where_the_result_does_not(call):
    exact, pairs = FUNCTIONS[call]
    shader = kernel("vec2 data[];", f"float a = data[i].x, b = data[i].y; data[i].x = {call};")
    memory = np.resize(np.array(pairs, np.float32), (512, 2))
    found = run_compute(compiled(Pipeline((shader,)))[0], {0: memory.view(np.uint32).ravel()}, 8)[0]
    wanted = [exact(*pair) for pair in memory.tolist()]
    assert found.view(np.float32)[::2].tolist() == pytest.approx(wanted, rel=2e-4, abs=4e-38)


def test_narrowing_a_widened_half_costs_nothing():
    shader = kernel("float16_t a[64], b[64];", "float w = float(a[i] * a[i]); b[i] = float16_t(w) + a[i];")
    for switches in ({}, {"f2fmp": False}, {"mad_mix": False}):
        [result] = compiled(Pipeline((shader,)), "gfx1030", listings=True, **switches)
        assert [word for word in result.listings["asm"].split() if "_f16" in word or "_f32" in word] in (
            ["v_fmac_f16_e32"],
            ["v_fmac_f16"],
        )


def test_images_and_buffers_may_share_a_binding():
    source = """#extension GL_EXT_samplerless_texture_functions : require
        layout(local_size_x = 8) in;
        layout(binding = 0) uniform texture2D images[];
        layout(binding = 0) buffer B { vec4 texels[]; } buffers[];
        layout(push_constant) uniform P { uint image, target; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            buffers[target & 1].texels[i] = texelFetch(images[image & 1], ivec2(i & 1), 0);
        }"""
    assert_matches(glsl("cs", source), ["gfx1030"])


def test_regrouping_a_product_of_matrices_has_its_own_switch():
    pipeline = Pipeline((kernel("mat4 a, b; vec4 v[];", "v[i] = a * b * v[i];"),))
    on, off = (compiled(pipeline, regroup=each)[0].statistics["Instrs"] for each in (True, False))
    assert off - on >= 40  # 80 operations, against 32


@pytest.mark.parametrize(("reads", "lds"), [("", 0), ("v[i] = tile[63 - i];", 256)])
def test_shared_memory_that_nothing_reads_is_not_filled(reads, lds):
    shader = kernel("uint v[];", f"tile[i] = v[i]; barrier(); {reads}", "shared uint tile[64];")
    [result] = compiled(Pipeline((shader,)), listings=True)
    assert (result.launch.lds_bytes, "ds_write" in result.listings["asm"]) == (lds, bool(lds))


def test_only_the_shared_array_that_is_read_is_filled():
    body = "kept[i & 63] = v[i]; dropped[i & 63] = v[i + 1]; barrier(); v[i] = kept[~i & 63];"
    shader = kernel("uint v[];", body, "shared uint kept[64], dropped[64];")
    [result] = compiled(Pipeline((shader,)), listings=True)
    assert result.listings["ir"].count("store_shared") == 1
    assert_matches(shader, ["gfx1030"])


@pytest.mark.parametrize(("inner", "stores"), [("v[0]", 1), ("2", 8)])
def test_the_unroll_hint_does_not_copy_a_loop_that_stays(inner, stores):
    body = f"[[unroll]] for (uint a = 0; a < 4; a++) for (uint b = 0; b < {inner}; b++) v[i * a + 9 * b] = i;"
    shader = kernel("uint v[];", body, "\n#extension GL_EXT_control_flow_attributes : require\n")
    [result] = compiled(Pipeline((shader,)), listings=True)
    assert result.listings["unroll"].count("store_buffer") == stores
