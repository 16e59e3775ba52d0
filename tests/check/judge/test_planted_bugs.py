"""Wrong code, and wrong claims about code, that verify must not call a match."""

import random
from dataclasses import replace
from itertools import islice

import pytest

from fossil_check.binary import Varying
from fossil_check.drivers.builtin.verifier import BuiltinCode, verify_pipeline
from fossil_check.emulator import decode
from fossil_check.workloads.references import References
from fossil_spirv.pipeline import ColorTarget, Pipeline
from tests.check.judge.mutants import mutants
from tests.support.matching import compiled
from tests.support.sources import assembled, glsl

FRAGMENT = """
#extension GL_KHR_shader_subgroup_arithmetic : enable
#extension GL_ARB_sparse_texture2 : enable
layout(location = 0) in vec4 v;
layout(location = 1) flat in ivec2 n;
layout(binding = 0) uniform sampler2DArray first;
layout(binding = 1) uniform sampler2DArray second;
layout(binding = 2) uniform samplerCubeShadow cube;
layout(binding = 3) buffer B { vec4 x; int cells[]; };
layout(location = 0) out vec4 colour;
#define pixel int(gl_FragCoord.x) * 32 + int(gl_FragCoord.y)
void main() { %s }"""
# The code of the second is passed off as that of the first.
MISCOMPILATIONS = {
    "fused although precise": (
        "precise vec4 r = x * v + x.zwxy; colour = r;",
        "colour = fma(x, v, x.zwxy);",
    ),
    "a few ULP": ("colour = v * x;", "colour = v * x * 1.00001;"),
    "narrowed": ("colour = v * x;", "colour = f16vec4(v * x);"),
    "signedness": ("colour = vec4(n.x - 2 >> 1);", "colour = vec4(uint(n.x - 2) >> 1);"),
    "one turn more": (
        "colour = v; for (int i = 0; i < n.x; i++) colour *= 2;",
        "colour = v; for (int i = 0; i <= n.x; i++) colour *= 2;",
    ),
    "no discard": ("if (v.x < 0.5) discard; colour = v;", "colour = v;"),
    "no export": ("colour = v;", "colour.xyz = v.xyz;"),
    "no store": ("cells[pixel] = 99; colour = v;", "colour = v + 0 * cells[pixel];"),
    "stray store": ("colour = v * x;", "colour = v * x; cells[pixel] = 99;"),
    "store after demote": (
        "if (n.x > 1) demote; cells[pixel] = 99;",
        "cells[pixel] = 99; if (n.x > 1) demote;",
    ),
    "other image": (
        "colour = texture(first, v.xyz) + 0 * texture(second, v.xyz);",
        "colour = texture(second, v.xyz);",
    ),
    "swapped coordinates": ("colour = texture(first, v.xyz);", "colour = texture(first, v.yxz);"),
    "layer rounded down": (
        "colour = texture(first, v.xyz);",
        "colour = texture(first, vec3(v.xy, floor(v.z)));",
    ),
    "bias as level": ("colour = texture(first, v.xyz, v.w);", "colour = textureLod(first, v.xyz, v.w);"),
    "no derivatives": ("colour = texture(first, v.xyz);", "colour = textureLod(first, v.xyz, 0);"),
    "offset": (
        "colour = textureOffset(first, v.xyz, ivec2(1, 0));",
        "colour = textureOffset(first, v.xyz, ivec2(0, 1));",
    ),
    "gathered channel": (
        "colour = textureGather(first, v.xyz, 1);",
        "colour = textureGather(first, v.xyz, 2);",
    ),
    "cube face": ("colour = vec4(texture(cube, v));", "colour = vec4(texture(cube, vec4(-v.xyz, v.w)));"),
    "fine derivative": ("colour = dFdx(v * v);", "colour = dFdxFine(v * v);"),
    "inclusive scan": ("colour = subgroupExclusiveAdd(v);", "colour = subgroupInclusiveAdd(v);"),
    "lanes that are off": (
        "colour = v; if (n.x > 1) colour = subgroupMin(v);",
        "colour = subgroupMin(v); if (n.x <= 1) colour = v;",
    ),
    "dropped carry": (
        "colour = vec4(uint(uint64_t(uint(~n.x)) + uint(n.y) >> 32));",
        "colour = vec4(uint(uint64_t(uint(~n.x + n.y)) >> 32));",
    ),
    "double as single": (
        "colour = vec4((dvec4(v) + 1e6lf) - 1e6lf);",
        "precise vec4 r = v + 1e6 - 1e6; colour = r;",
    ),
    "always resident": (
        "colour = vec4(sparseTexelsResidentARB(sparseTextureARB(first, v.xyz, colour)));",
        "colour = vec4(1);",
    ),
    "centroid": ("colour = v;", "colour = interpolateAtCentroid(v);"),
}


def fragment(body, **state):
    return Pipeline((glsl("fs", FRAGMENT % body),), **state)


def verdicts(meant, actual):
    return [(each.status, each.message) for each in verify_pipeline(meant, actual)]


@pytest.mark.parametrize("name", MISCOMPILATIONS)
def test_miscompilations(name):
    meant, other = map(fragment, MISCOMPILATIONS[name])
    [wrong] = compiled(other, "gfx1030")  # where fma is fused
    assert verdicts(meant, compiled(meant)) == [("matched", "")]
    assert verdicts(meant, [replace(wrong, shader=meant.shaders[0])])[0][0] == "mismatch"


def test_a_mismatch_names_output_lane_bound_and_value():
    meant, other = map(fragment, MISCOMPILATIONS["a few ULP"])
    [(_, message)] = verdicts(meant, [replace(compiled(other)[0], shader=meant.shaders[0])])
    assert message.startswith("location 0.x, lane ")
    assert all(word in message for word in ("expected", "±", "got"))


@pytest.mark.parametrize("target", [ColorTarget(0, 0b0111, True), ColorTarget(0, 0b1111, False)])
def test_exports_are_held_to_the_state(target):
    meant = fragment("colour = v;", color_targets=(ColorTarget(0, 0b1111, True),))
    assert verdicts(meant, compiled(meant)) == [("matched", "")]
    assert verdicts(meant, compiled(replace(meant, color_targets=(target,))))[0][0] == "mismatch"


@pytest.mark.parametrize("name", ["s_waitcnt", "s_wqm_b64"])
def test_a_missing_instruction(name):
    meant = fragment("colour = texture(first, v.xyz * 2);")
    [shader] = compiled(meant, "gfx900")
    at = [each.offset for each in decode(shader.code, "gfx900") if each.name == name][-1]
    code = shader.code[:at] + (0xBF800000).to_bytes(4, "little") + shader.code[at + 4 :]  # s_nop
    assert verdicts(meant, [replace(shader, code=code)])[0][0] == "mismatch"


FLOAT_CONTROLS = """
OpCapability Shader OpCapability Float16 OpCapability StorageBuffer16BitAccess OpCapability {mode}
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %buffer %index
OpExecutionMode %main LocalSize 256 1 1 OpExecutionMode %main {mode} {bits}
OpDecorate %index BuiltIn LocalInvocationIndex OpDecorate %product NoContraction
OpDecorate %array ArrayStride 16 OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
OpDecorate %buffer DescriptorSet 0 OpDecorate %buffer Binding 0
%void = OpTypeVoid %function = OpTypeFunction %void %uint = OpTypeInt 32 0 %zero = OpConstant %uint 0
%float = OpTypeFloat {bits} %vector = OpTypeVector %float 4
%array = OpTypeRuntimeArray %vector %block = OpTypeStruct %array
%to_block = OpTypePointer StorageBuffer %block %to_vector = OpTypePointer StorageBuffer %vector
%to_uint = OpTypePointer Input %uint
%buffer = OpVariable %to_block StorageBuffer %index = OpVariable %to_uint Input
%main = OpFunction %void None %function %entry = OpLabel
%lane = OpLoad %uint %index %place = OpAccessChain %to_vector %buffer %zero %lane
%a = OpLoad %vector %place %b = OpVectorShuffle %vector %a %a 1 2 3 0
%product = OpFMul %vector %a %b OpStore %place %product
OpReturn OpFunctionEnd"""


@pytest.mark.parametrize(
    ("mode", "bits", "field"),
    [
        ("RoundingModeRTZ", 32, 0x03),
        ("RoundingModeRTE", 16, 0x0C),
        ("DenormPreserve", 32, 0x30),
        ("DenormFlushToZero", 16, 0xC0),
    ],
)
def test_the_wrong_floating_point_mode(mode, bits, field):
    meant = Pipeline((assembled("cs", FLOAT_CONTROLS.format(mode=mode, bits=bits)),))
    [shader] = compiled(meant)
    assert verdicts(meant, [shader]) == [("matched", "")]
    launch = replace(shader.launch, float_mode=shader.launch.float_mode ^ field)
    assert verdicts(meant, [replace(shader, launch=launch)])[0][0] == "mismatch"


def linked():
    vertex = """layout(location = 0) in vec4 a; layout(location = 0) out vec4 v;
        void main() { gl_Position = a; v = vec4(a.x * 2, a.x * 2, 1, a.y); }"""
    pixel = "layout(location = 0) in vec4 v; layout(location = 0) out vec4 c; void main() { c = v; }"
    return Pipeline((glsl("vs", vertex), glsl("fs", pixel)), linked=True)


def relisted(shader, component, change):
    varyings = [change(each) if each.component == component else each for each in shader.launch.varyings]
    return replace(shader, launch=replace(shader.launch, varyings=[each for each in varyings if each]))


@pytest.mark.parametrize(
    ("stages", "component", "change"),
    [
        ("vs fs", 2, lambda varying: Varying(0, 2, None, 0x40000000)),
        ("vs fs", 3, lambda varying: Varying(0, 3, None, 0)),
        ("vs fs", 3, lambda varying: varying._replace(slot=0)),
        ("fs", 3, lambda varying: varying._replace(slot=7)),
        ("vs", 3, lambda varying: None),
        ("vs fs", 3, lambda varying: None),
    ],
    ids=["wrong constant", "not constant", "not equal", "other slot", "not exported", "not listed"],
)
def test_false_claims_about_linked_varyings(stages, component, change):
    pipeline = linked()
    honest = compiled(pipeline)
    assert verdicts(pipeline, honest) == [("matched", "")] * 2
    shaders = [relisted(each, component, change) if each.shader.stage in stages else each for each in honest]
    assert "mismatch" in dict(verdicts(pipeline, shaders))


def test_an_unlinked_vertex_shader_must_export_all_that_it_writes():
    alone = Pipeline(linked().shaders[:1])
    [shader] = compiled(alone)
    assert verdicts(alone, [relisted(shader, 3, lambda varying: None)])[0][0] == "mismatch"


@pytest.mark.parametrize(
    "body", ["colour = sqrt(-1 - v * v);", "vec4 unset; colour = unset;", "if (v.x > 1e30) colour = v;"]
)
def test_outputs_that_are_all_unknown_do_not_count_as_executed(body):
    assert verdicts(fragment(body), compiled(fragment(body)))[0][0] == "undecided"


def test_a_shader_without_outputs_counts_only_if_it_writes_nothing():
    meant, other = fragment("vec4 unused = x;"), fragment("cells[0] = 99;")
    assert verdicts(meant, compiled(meant)) == [("matched", "")]
    assert verdicts(meant, [replace(compiled(other)[0], shader=meant.shaders[0])])[0][0] == "mismatch"


def test_most_changed_instructions_are_caught():
    pipeline = fragment(
        """vec3 normal = normalize(v.xyz - x.xyz), light = reflect(x.zxy, normal);
        float shine = pow(max(dot(normal, x.yzx), 0.1), 3 + n.x);
        colour = vec4(mix(texture(first, v.xyz).rgb, light, shine), n.y * 3 + n.x);"""
    )
    shaders = compiled(pipeline)
    side = BuiltinCode(pipeline, shaders).check(References()).launched("fs")
    caught = [caught for _, _, caught in islice(mutants(side, random.Random(0)), 60)]
    assert len(caught) == 60
    assert sum(caught) >= 54
