"""Shaders as translators from Direct3D write them, which plain inputs would leave undecided."""

from dataclasses import replace

import pytest

from fossil_check.drivers.builtin.verifier import verify_pipeline
from fossil_spirv.pipeline import Pipeline
from tests.support.matching import compiled
from tests.support.sources import glsl

FRAGMENT = """
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_samplerless_texture_functions : require
#extension GL_ARB_sparse_texture2 : require
#extension GL_EXT_spirv_intrinsics : require
struct Fetched { int code; vec4 texel; };
spirv_instruction(capabilities = [41], id = 313) Fetched sparseFetch(textureBuffer image, int at);
layout(set = 0, binding = 0) uniform Constants { vec4 words[4]; };
layout(set = 0, binding = 1) readonly buffer Raw { uint raw[]; };
layout(set = 0, binding = 2) uniform textureBuffer table;
layout(set = 1, binding = 0) uniform texture2D heap[];
layout(set = 1, binding = 0) uniform texture3D volumes[];
layout(location = 0) flat in ivec2 at;
layout(location = 0) out vec4 colour;
void main() { %s; }"""
# The right body, and what is replaced in it to make a wrong one.
CASES = {
    "a float's bits as an index": (
        "colour = texelFetch(heap[floatBitsToUint(words[1]).y + 1], at, 0) * words[1].x",
        (".y + 1", ".y + 2"),
    ),
    "an integer's bits as a float": ("colour = vec4(sqrt(uintBitsToFloat(raw[at.x])))", ("sqrt", "")),
    "far into a heap": ("colour = texelFetch(heap[nonuniformEXT(at.x + 300)], at, 0)", ("300", "301")),
    "two types in one heap": (
        "int n = floatBitsToInt(words[0].x);"
        "colour = texelFetch(heap[n], at, 0) + texelFetch(volumes[n + 1], at.xyx, 0)",
        ("at.xyx", "at.xyy"),
    ),
    "residency in a texel buffer": (
        "Fetched got = sparseFetch(table, at.x);"
        "colour = sparseTexelsResidentARB(got.code) ? got.texel : vec4(7)",
        ("vec4(7)", "vec4(8)"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_right_code_matches_and_wrong_code_does_not(name):
    body, change = CASES[name]
    right, wrong = (Pipeline((glsl("fs", FRAGMENT % each),)) for each in (body, body.replace(*change)))
    codes = [replace(compiled(each, "gfx1030")[0], shader=right.shaders[0]) for each in (right, wrong)]
    assert [verify_pipeline(right, [code])[0].status for code in codes] == ["matched", "mismatch"]
