"""Right code that a careless checker would call wrong."""

from dataclasses import replace

import pytest

from fossil_check.drivers.builtin.verifier import verify_pipeline
from fossil_spirv.pipeline import ColorTarget, Pipeline
from tests.support.matching import assert_matches, compiled
from tests.support.sources import assembled, glsl

FRAGMENT = """
layout(location = 0) in vec4 v;
layout(binding = 0) uniform U { mat4 first, second; vec4 x, y; };
layout(binding = 1) uniform sampler2D height;
layout(location = 0) out vec4 colour;
void main() { %s }"""
# The code of the second is a legal translation of the first.
REWRITINGS = {
    "regrouped matrices": (
        "colour = first * second * vec4(x.x, texture(height, y.xy).x * 256, x.z, 1);",
        "colour = first * (second * vec4(x.x, texture(height, y.xy).x * 256, x.z, 1));",
    ),
    "regrouped constants": ("colour = x + 1 + 0.1;", "colour = x + 1.1;"),
    "distributed": ("colour = (x + 1) * 0.3;", "colour = fma(x, vec4(0.3), vec4(0.3));"),
    "a selection as a minimum": ("colour = mix(y, x, lessThan(x, y));", "colour = min(x, y);"),
    "a narrowing that is widened again": ("colour = vec4(f16vec4(x)) - x;", "colour = vec4(0);"),
    "an integer that passes through f16": (
        "colour = vec4(f16vec4(ivec4(gl_FragCoord) + 2049)) - 2049;",
        "colour = vec4(ivec4(gl_FragCoord));",
    ),
    "regrouped until a term is flushed": (
        "colour = (x * 2e-13 * 1e-13 + y * 1e-25) * 1e-12;",
        "precise vec4 small = x * 2e-38, large = y * 1e-37; colour = small + large;",
    ),
    "mix spelt out": ("colour = mix(x, x.yzwx, v);", "colour = x * (1 - v) + x.yzwx * v;"),
}


@pytest.mark.parametrize("name", REWRITINGS)
def test_legal_rewritings(name):
    meant, other = (Pipeline((glsl("fs", FRAGMENT % body),)) for body in REWRITINGS[name])
    code = replace(compiled(other, "gfx1030")[0], shader=meant.shaders[0])
    for seed in range(4):
        assert [(each.status, each.message) for each in verify_pipeline(meant, [code], seed)] == [
            ("matched", "")
        ]


def test_rounding_toward_zero_sees_a_tiny_addend():
    source = """#extension GL_EXT_spirv_intrinsics : require
        spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4468], 4463, 32);
        layout(binding = 0) buffer B { float given, result; };
        void main() { result = 4 - (given > 0 ? exp2(-70) : exp2(-80)); }"""
    assert_matches(glsl("cs", source), ["gfx1030"])


NARROWED_ZERO = """
OpCapability Shader OpCapability Float16 OpCapability SignedZeroInfNanPreserve
OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main "main" %buffer
OpExecutionMode %main LocalSize 1 1 1
OpExecutionMode %main SignedZeroInfNanPreserve 16 OpExecutionMode %main SignedZeroInfNanPreserve 32
OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
OpDecorate %buffer DescriptorSet 0 OpDecorate %buffer Binding 0
%void = OpTypeVoid %function = OpTypeFunction %void %float = OpTypeFloat 32 %half = OpTypeFloat 16
%zero = OpConstant %float {zero} %block = OpTypeStruct %float %to_block = OpTypePointer StorageBuffer %block
%buffer = OpVariable %to_block StorageBuffer
%main = OpFunction %void None %function %entry = OpLabel
%narrow = OpFConvert %half %zero %wide = OpFConvert %float %narrow
%whole = OpCompositeConstruct %block %wide OpStore %buffer %whole
OpReturn OpFunctionEnd"""


def test_a_zero_keeps_its_sign_through_conversions():
    negative, positive = (
        Pipeline((assembled("cs", NARROWED_ZERO.format(zero=each)),)) for each in ("-0.0", "0.0")
    )
    assert_matches(negative, ["gfx1030"])
    [verdict] = verify_pipeline(negative, [replace(compiled(positive)[0], shader=negative.shaders[0])])
    assert "expected 0x80000000 exactly" in verdict.message


def test_two_kinds_of_image_on_one_binding():
    source = """layout(push_constant) uniform P { bool layered; };
        layout(binding = 0) uniform sampler2D plane; layout(binding = 0) uniform sampler2DArray layers;
        layout(location = 0) in vec3 v; layout(location = 0) out vec4 colour;
        void main() {
            colour = layered ? texture(layers, v) : texture(plane, v.xy);
            colour.w = v.z;
        }"""
    # The texel that is undefined when the other kind is bound shares a packed word with `v.z`.
    pipeline = Pipeline((glsl("fs", source),), color_targets=(ColorTarget(0, 0b1111, packed=True),))
    assert_matches(pipeline, ["gfx900", "gfx1030"])


def test_a_sampled_and_a_storage_image_on_one_binding():
    source = """layout(push_constant) uniform P { bool counts; };
        layout(binding = 0) uniform utexture2D sampled; layout(binding = 0, r32ui) uniform uimage2D stored;
        layout(binding = 1) uniform sampler nearest; layout(binding = 2) buffer B { uint result; };
        void main() {
            if (counts) imageAtomicAdd(stored, ivec2(1), 5);
            else result = texelFetch(usampler2D(sampled, nearest), ivec2(1), 0).x;
        }"""
    assert_matches(glsl("cs", source), ["gfx1030"])


def test_a_read_only_view_need_not_see_what_another_view_writes():
    source = """layout(binding = 0) buffer B { uint a, b, c; };
        layout(binding = 0) readonly buffer V { uint seen; };
        void main() { %s; c = 7; }"""
    meant, other = (Pipeline((glsl("cs", source % body),)) for body in ("a = 9; b = seen", "b = a; a = 9"))
    code = replace(compiled(other, "gfx1030")[0], shader=meant.shaders[0])
    assert [(each.status, each.message) for each in verify_pipeline(meant, [code])] == [("matched", "")]


def matches_as(meant, other, **state):
    """Whether the code of one fragment shader's body passes for another's."""
    meant, other = (Pipeline((glsl("fs", FRAGMENT % body),), **state) for body in (meant, other))
    code = replace(compiled(other, "gfx1030")[0], shader=meant.shaders[0])
    [verdict] = verify_pipeline(meant, [code])
    return {"matched": True, "mismatch": False}[verdict.status]


@pytest.mark.parametrize(
    ("half", "is_right"), [(0x34CB, False), (0x34CC, True), (0x34CD, True), (0x34CE, False)]
)
def test_a_packed_colour_may_be_rounded_either_way(half, is_right):
    rounded = f"colour = vec4(unpackHalf2x16({half}).x);"
    assert (
        matches_as("colour = vec4(0.3);", rounded, color_targets=(ColorTarget(0, 0b1111, True),)) == is_right
    )


@pytest.mark.parametrize(("depth", "is_right"), [("gl_FragCoord.z", True), ("gl_FragCoord.z * 0.9", False)])
def test_only_the_rasterisers_own_depth_needs_no_export(depth, is_right):
    assert matches_as(f"colour = v; gl_FragDepth = {depth};", "colour = v;") == is_right


@pytest.mark.parametrize(("bits", "is_right"), [(0x3266, True), (0x3267, False)])
def test_the_bits_of_a_narrowed_value_are_decided(bits, is_right):
    """0.2 rounds to the same half either way."""
    meant = "float x = 0.2; colour = vec4(float16BitsToUint16(float16_t(x)) & 1us);"
    assert matches_as(meant, f"colour = vec4({bits & 1});") == is_right
