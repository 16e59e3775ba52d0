"""Rules of the hardware that the SPIR-V does not show. Code that breaks one must not match."""

from dataclasses import replace

import pytest

from fossil_check.drivers.builtin.verifier import verify_pipeline
from fossil_spirv.pipeline import Pipeline
from tests.support.matching import assert_matches, compiled
from tests.support.sources import glsl

VERTEX = """#extension GL_ARB_shader_viewport_layer_array : enable
#extension GL_EXT_multiview : enable
layout(location = 0) in vec4 p;
out float gl_ClipDistance[1];
void main() { gl_Position = p; gl_ClipDistance[0] = p.y; %s }"""
FRAGMENT = """#extension GL_EXT_multiview : enable
layout(input_attachment_index = 0, binding = 0) uniform subpassInput attachment;
layout(binding = 1) uniform usampler2D whole;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
void main() { %s }"""


def vertex(body, **state):
    return Pipeline((glsl("vs", VERTEX % body),), **state)


def fragment(body, **state):
    return Pipeline((glsl("fs", FRAGMENT % body),), **state)


@pytest.mark.parametrize(
    ("make", "body", "state"),
    [
        (vertex, "gl_ViewportIndex = gl_InstanceIndex;", {}),
        (vertex, "gl_ViewportIndex = gl_InstanceIndex; gl_Layer = gl_VertexIndex;", {}),
        (vertex, "gl_ViewportIndex = 1; gl_Position.x = gl_ViewIndex;", {}),
        (vertex, "", {"multiview": True}),
        (fragment, "colour = subpassLoad(attachment);", {}),
        (fragment, "colour = subpassLoad(attachment) + gl_ViewIndex;", {}),
        (fragment, "colour = vec4(gl_SampleMaskIn[0], gl_SampleID, uv);", {}),
        (fragment, "colour = vec4(gl_SampleMaskIn[0]);", {"sample_shading": True}),
        (fragment, "colour = vec4(textureGather(whole, uv));", {}),
    ],
)
def test_code_that_keeps_the_rules(make, body, state):
    assert_matches(make(body, **state), ["gfx803", "gfx1030"])


def mismatch(meant, code):
    [verdict] = verify_pipeline(meant, [replace(code, shader=meant.shaders[0])])
    assert verdict.status == "mismatch"
    return verdict.message


def test_the_viewport_is_above_the_layer_from_gfx900():
    [as_layer] = compiled(vertex("gl_Layer = gl_InstanceIndex;"), "gfx900")
    assert mismatch(vertex("gl_ViewportIndex = gl_InstanceIndex;"), as_layer).startswith("ViewportIndex")


def test_multiview_needs_the_view_as_the_layer():
    [without_layer] = compiled(vertex("", multiview=False))
    assert mismatch(vertex("", multiview=True), without_layer).startswith("Layer")


def test_sample_shading_sees_only_its_own_sample():
    body = "colour = vec4(gl_SampleMaskIn[0]);"
    [whole_pixel] = compiled(fragment(body))
    assert mismatch(fragment(body, sample_shading=True), whole_pixel).startswith("location 0.x")
