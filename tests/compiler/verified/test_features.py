"""Each arithmetic instruction, image operation, vertex format and built-in, compiled and verified."""

import pytest

from fossil_check.interpreter.formats import VERTEX_FORMATS
from fossil_check.workloads.search import reference_for
from fossil_spirv.errors import Unsupported
from fossil_spirv.pipeline import ColorTarget, Pipeline, VertexAttribute
from tests.check.interpreter.kernels import (
    COOPERATIVE,
    DOTS,
    FLOATS,
    INTEGERS,
    LANE_MOVES,
    SUBGROUP_INTEGERS,
    WIDE_MEMORY,
    WIDE_STAGES,
    kernel,
    listed,
)
from tests.support.matching import GPUS, assert_matches
from tests.support.sources import assembled, glsl

OLDEST_AND_NEWEST = GPUS[::3]
FRAGMENT = """
#extension GL_ARB_sparse_texture_clamp : enable
layout(location = 0) in vec4 v;
layout(location = 1) flat in ivec4 n;
layout(location = 2) noperspective centroid in vec2 linear;
layout(location = 3) sample in f16vec2 narrow;
layout(binding = 0) uniform sampler1DArray line;
layout(binding = 1) uniform sampler2D plane;
layout(binding = 2) uniform sampler3D volume;
layout(binding = 3) uniform samplerCubeArray cubes;
layout(binding = 4) uniform sampler2DArrayShadow shadows;
layout(binding = 5) uniform sampler2DShadow shadow;
layout(binding = 6) uniform isampler2D whole;
layout(binding = 7) uniform sampler2DMS multi;
layout(binding = 8) uniform samplerBuffer texels;
layout(binding = 9) uniform texture2D many[];
layout(binding = 10) uniform sampler samplers[4];
layout(binding = 11, input_attachment_index = 0) uniform subpassInputMS attachment;
layout(binding = 12, rg32f) uniform imageCube faces;
layout(binding = 13, r32ui) uniform uimage2D counts;
layout(binding = 14, rgba32i) uniform iimageBuffer list;
layout(location = 0) out vec4 results[%d];
const ivec2 corners[4] = ivec2[](ivec2(0, 1), ivec2(-3, 2), ivec2(5, 0), ivec2(-1, -1));
void main() { ivec2 pixel = ivec2(gl_FragCoord.xy); %s }"""
FRAGMENT_EXPRESSIONS = {
    "sampling": """
        texture(line, v.xy * 3); textureGradOffset(line, v.xy, v.z, v.w, -2); textureProj(plane, v + 2, v.z);
        textureLodOffset(volume, v.xyz, v.w, ivec3(1, -2, 3)); texture(cubes, v * 2);
        textureGrad(cubes, v, v.yzw, v.wxy); textureClampARB(plane, v.xy, v.z);
        vec4(texture(shadows, v), textureProj(shadow, v + 2), textureQueryLod(plane, v.xy))""",
    "gathers and fetches": """
        textureGatherOffset(plane, v.xy, n.xy & 7, 2); textureGatherOffsets(shadow, v.xy, v.z, corners);
        textureGather(cubes, v, 1); texture(whole, v.xy) + texelFetchOffset(whole, n.xy, n.z, ivec2(1, 2));
        texelFetch(multi, n.xy, n.z & 3) + texelFetch(line, n.xy, n.z); texelFetch(texels, n.x & 63);
        texture(nonuniformEXT(sampler2D(many[n.x & 7], samplers[n.y & 3])), v.xy);
        subpassLoad(attachment, gl_SampleID)""",
    "queries and stores": """
        vec4(textureSize(cubes, n.x & 1), textureQueryLevels(volume)); textureSize(volume, 1).xyzx;
        vec4(textureSize(line, 1), textureSamples(multi), textureSize(texels));
        vec4(imageSize(faces), imageSize(list), imageAtomicAdd(counts, pixel, n.x));
        (imageStore(faces, ivec3(pixel, 3), v), imageLoad(faces, ivec3(pixel, n.x & 3)));
        (imageStore(list, pixel.x * 32 + pixel.y, n), v)""",
    "inputs": """
        gl_FragCoord; vec4(linear, narrow); interpolateAtOffset(v, linear * 0.25); dFdyFine(v * v);
        vec4(interpolateAtSample(linear, n.x & 3), gl_PointCoord); fwidth(v) + interpolateAtCentroid(v);
        vec4(gl_SamplePosition, gl_SampleMaskIn[0], gl_FrontFacing);
        (gl_FragDepth = v.z, gl_SampleMask[0] = n.x,
         vec4(gl_Layer, gl_PrimitiveID, gl_ClipDistance[1], 1))""",
}


def assert_all_decided(shader, gpus=GPUS):
    for verdict in assert_matches(shader, gpus):
        assert verdict.decided_outputs == verdict.outputs


@pytest.mark.parametrize(
    ("type_", "text"), [("vec4", FLOATS), ("ivec4", INTEGERS)], ids=["floats", "integers"]
)
def test_arithmetic(type_, text):
    assert_matches(kernel(type_, listed(text)), OLDEST_AND_NEWEST)


@pytest.mark.parametrize("text", [DOTS, SUBGROUP_INTEGERS], ids=["dots", "subgroups"])
def test_extensions(text):
    assert_matches(kernel("ivec4", listed(text)), ["gfx1100"])


def test_device_addresses():
    assert_matches(glsl("cs", WIDE_MEMORY["addresses"]), ["gfx1030"])


def test_device_addresses_in_two_words():
    source = """#extension GL_EXT_buffer_reference_uvec2 : enable
        layout(buffer_reference) buffer Words { uint words[]; };
        layout(push_constant) uniform P { uint n; uvec2 lists[2]; };
        void main() { Words(lists[1]).words[gl_WorkGroupID.x] = n; }"""
    assert_matches(glsl("cs", source), ["gfx1030"])


def test_wide_inputs_and_outputs():
    shaders = tuple(glsl(*each) for each in WIDE_STAGES.items())
    assert_matches(Pipeline(shaders, linked=True), ["gfx1100"])
    assert_all_decided(shaders[1], ["gfx803"])
    formats = {0: 121, 2: 117, 4: 112}  # R64G64B64A64_SFLOAT, R64G64B64_SINT and R64_SFLOAT
    attributes = tuple(VertexAttribute(at, 0, 16 * at, format) for at, format in formats.items())
    assert_matches(Pipeline(shaders[:1], attributes), ["gfx900"])


@pytest.mark.parametrize("stage", ["cs", "fs"])
def test_rotations_and_quad_votes(stage):
    assert_matches(glsl(stage, LANE_MOVES[stage]), ["gfx803", "gfx1100"])


STEPPED = """
OpCapability Shader OpCapability VariablePointersStorageBuffer OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %buffer %index OpExecutionMode %main LocalSize 8 1 1
OpDecorate %index BuiltIn LocalInvocationIndex
OpDecorate %array ArrayStride 8 OpDecorate %to_cell ArrayStride 8
OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
OpDecorate %buffer DescriptorSet 0 OpDecorate %buffer Binding 0
%void = OpTypeVoid %function = OpTypeFunction %void %uint = OpTypeInt 32 0
%zero = OpConstant %uint 0 %three = OpConstant %uint 3
%array = OpTypeRuntimeArray %uint %block = OpTypeStruct %array %to_block = OpTypePointer StorageBuffer %block
%to_cell = OpTypePointer StorageBuffer %uint %to_uint = OpTypePointer Input %uint
%buffer = OpVariable %to_block StorageBuffer %index = OpVariable %to_uint Input
%main = OpFunction %void None %function %entry = OpLabel
%lane = OpLoad %uint %index %third = OpAccessChain %to_cell %buffer %zero %three
%own = OpPtrAccessChain %to_cell %third %lane OpStore %own %lane
OpReturn OpFunctionEnd"""


def test_stepping_a_variable_pointer():
    assert_matches(assembled("cs", STEPPED), ["gfx1030"])


def test_the_distance_between_pointers():
    body = """%steps = OpPtrDiff %uint %third %own %same = OpPtrEqual %bool %own %third
        %word = OpSelect %uint %same %three %steps OpStore %own %word"""
    text = STEPPED.replace("OpStore %own %lane", body).replace("%void =", "%bool = OpTypeBool %void =")
    shader = assembled("cs", text)
    trial = reference_for(Pipeline((shader,)), shader).trials[0]
    words = trial.outcome.memory["buffers", (0, 0, 0)].cells.centre[6:14:2]
    assert words.tolist() == [3, 2**32 - 1, 2**32 - 2, 2**32 - 3]


def test_a_null_pointer_is_named_as_lacking():
    body = "%same = OpPtrEqual %bool %own %third %either = OpSelect %to_cell %same %null %own OpStore %either"
    text = STEPPED.replace("OpStore %own", body)
    text = text.replace("%buffer =", "%bool = OpTypeBool %null = OpConstantNull %to_cell %buffer =")
    shader = assembled("cs", text)
    with pytest.raises(Unsupported, match="null pointers"):
        reference_for(Pipeline((shader,)), shader)


@pytest.mark.parametrize("name", COOPERATIVE)
def test_cooperation(name):
    assert_matches(glsl("cs", COOPERATIVE[name]))


@pytest.mark.parametrize("name", FRAGMENT_EXPRESSIONS)
def test_fragment_features(name):
    expressions = listed(FRAGMENT_EXPRESSIONS[name])
    body = "".join(f"results[{n}] = {expression};\n" for n, expression in enumerate(expressions))
    assert_all_decided(glsl("fs", FRAGMENT % (len(expressions), body)))


def test_colour_targets():
    source = """layout(location = 0) in vec4 v;
        layout(location = 0) out vec4 a; layout(location = 1) out f16vec4 b;
        layout(location = 2) out i16vec2 c;
        layout(location = 3) out f16vec4 d; layout(location = 4) out vec4 unused;
        void main() { a = v * 3; b = f16vec4(v); c = i16vec2(v.xy * -9); d = b * b; unused = v; }"""
    targets = (
        ColorTarget(0, 0b1101, True),
        ColorTarget(1, 15, False),
        ColorTarget(2, 3, False),
        ColorTarget(3, 15, True),
    )
    assert_all_decided(Pipeline((glsl("fs", source),), color_targets=targets))


def test_vertex_built_ins():
    source = """#extension GL_ARB_shader_viewport_layer_array : enable
        layout(location = 0) in vec4 a;
        out float gl_ClipDistance[3], gl_CullDistance[2];
        void main() {
            gl_Position = vec4(gl_VertexIndex, gl_InstanceIndex, gl_BaseVertex - gl_BaseInstance, gl_DrawID);
            gl_PointSize = a.x; gl_Layer = gl_InstanceIndex; gl_ViewportIndex = 1;
            for (int i = 0; i < 3; i++) gl_ClipDistance[i] = a[i];
            gl_CullDistance = float[](a.w, -a.x);
        }"""
    assert_all_decided(glsl("vs", source))


@pytest.mark.parametrize("vector", ["vec4", "ivec4", "uvec4"])
def test_every_vertex_format(vector):
    kinds = {"sint": "ivec4", "uint": "uvec4"}
    narrow = {number: each for number, each in VERTEX_FORMATS.items() if each.fields[0][1] < 64}
    formats = [number for number, each in narrow.items() if kinds.get(each.numeric, "vec4") == vector]
    source = f"layout(location = 0) in {vector} a[16]; layout(location = 0) out {vector} b[16];"
    shader = glsl("vs", source + "void main() { b = a; }")
    for first in range(0, len(formats), 16):
        chosen = (formats[first:] + formats)[:16]
        attributes = tuple(
            VertexAttribute(n, n % 2, 16 * n, each, n % 2 == 1) for n, each in enumerate(chosen)
        )
        assert_all_decided(Pipeline((shader,), attributes), GPUS[::2])


def test_a_loop_that_never_ends_is_avoided_through_the_bound_around_it():
    source = """layout(local_size_x_id = 0) in;
        layout(push_constant) uniform P { uint a, b, c, d, depth; };
        layout(binding = 0) buffer B { uint sum; };
        void main() {
            uint total = a;
            for (uint k = 0; k < depth; k++) for (uint i = 0; i < 64; i += gl_WorkGroupSize.x / 32) total = i;
            sum = total;
        }"""
    shader = glsl("cs", source)
    assert reference_for(Pipeline((shader,)), shader).trials[0].attempt == 0
    assert_matches(shader, ["gfx1030"])


def test_shared_memory_is_zeroed_for_a_shader_that_needs_it():
    source = """layout(binding = 0) buffer B { uint place, value, sum; };
        shared uint partial[8];
        void main() { partial[place & 1] = value; sum = partial[place & 1] + partial[place & 1 | 2]; }"""
    shader = glsl("cs", source)
    assert reference_for(Pipeline((shader,)), shader).trials[0].workload.zeroed_shared
    assert_matches(shader, ["gfx1030"])
