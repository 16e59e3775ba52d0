"""A change is judged by running both sides' code, on inputs that are worked out to tell them apart."""

from dataclasses import replace

import pytest

from fossil_check.drivers.builtin.verifier import BuiltinCode, verify_pipeline
from fossil_check.judge.hunt import Pair
from fossil_spirv.pipeline import Pipeline
from tests.support.matching import compiled
from tests.support.sources import assembled, glsl

SOURCES = {
    "cs": """layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer X { float x[]; };
        layout(binding = 1) writeonly buffer Y { float y[]; };
        layout(binding = 2, r32f) uniform image2D image;
        layout(push_constant) uniform P { uint count, stride; float scale; };
        void main() { uint i = gl_GlobalInvocationID.x; if (i >= count) return; %s }""",
    "fs": """layout(location = 0) in vec4 v; layout(location = 0) out vec4 o;
        layout(binding = 0) uniform sampler2D tex; void main() { %s }""",
    "vs": """layout(location = 0) in vec4 v; void main() { %s }""",
}
LOOP = "float sum = 0; for (uint n = 0; n < %s; n++) sum += x[n] * scale; y[i] = sum;"
WRONG = {
    "a far index": ("cs", "y[i] = x[i * stride];", "y[i] = x[i * (stride & 0xffffff)];"),
    "a far workgroup": ("cs", "y[i] = x[i];", "y[i] = x[i & 0xffff];"),
    "a wide image": ("cs", *(f"imageStore(image, ivec2({i}, 0), vec4(x[i]));" for i in ("i", "i & 1023"))),
    "a whole number": ("cs", "y[i] = ceil(x[i] - 0.375);", "y[i] = floor(x[i] - 0.375) + 1;"),
    "a huge element": ("cs", "y[i] = x[i * 4099];", "y[i] = min(x[i * 4099], 1e9);"),
    "an array's length": (
        "cs",
        *(LOOP % limit for limit in ("x.length()", "(x.length() == 33 ? 32 : x.length())")),
    ),
    "the least limit": (
        "cs",
        *(
            f"float sum = 0; for (int n = 0; {test}; n++) sum += x[n & 63]; y[i] = sum;"
            for test in ("n < int(stride)", "n - int(stride) < 0")
        ),
    ),
    "a product's high half": (
        "cs",
        *(
            f"uint a, b; umulExtended(stride >> 8, {factor}, a, b); y[i] = a;"
            for factor in ("i * 4099", "(i * 4099 & 0xffffff)")
        ),
    ),
    "a huge element, and a divisor that is lost in its error": (
        "cs",
        *(
            f"y[3 * i] = 1; float q = {top} / (cos(radians(scale / 64)) - 1); "
            "y[3 * i + 1] = q; y[3 * i + 2] = -q;"
            for top in ("x[i]", "min(x[i], 1e9)")
        ),
    ),
    "a bright texel": ("fs", "o = min(texture(tex, v.xy), 100);", "o = texture(tex, v.xy);"),
    "a tie": ("fs", "o = vec4(v.x * 4 < 1.25);", "o = vec4(v.x * 4 <= 1.25);"),
    "a wide screen": ("fs", "o = vec4(int(gl_FragCoord.x));", "o = vec4(int(gl_FragCoord.x) & 1023);"),
    "a late vertex": (
        "vs",
        "gl_Position = v + gl_VertexIndex;",
        "gl_Position = v + (gl_VertexIndex & 0xffff);",
    ),
    "a short vector": (
        "vs",
        "gl_Position = normalize(v);",
        "gl_Position = v * inversesqrt(max(dot(v, v), 1e-9));",
    ),
}


def judged(stage, meant, after, before=None):
    pipeline = Pipeline((glsl(stage, SOURCES[stage] % meant),))

    def code(body):
        [own] = compiled(Pipeline((glsl(stage, SOURCES[stage] % body),)))
        return BuiltinCode(pipeline, [replace(own, shader=pipeline.shaders[0])])

    return Pair(code(before or meant), code(after), 0, 1 << 19).verdict(stage)


@pytest.mark.parametrize("name", WRONG)
def test_a_fault_that_needs_a_rare_input(name):
    verdict = judged(*WRONG[name])
    assert (verdict.status, verdict.control) == ("mismatch", "matched")


def test_far_indices_read_and_write_the_same_in_both_checkers():
    """BEFORE is wrong wherever an index is far, so each such workload is interpreted."""
    stage, right, wrong = WRONG["a far index"]
    verdict = judged(stage, right, after=right, before=wrong)
    assert (verdict.status, verdict.agreement) == ("matched", "differs")


def test_before_must_match_on_the_very_workload():
    verdict = judged("fs", "o = min(v, 1000);", after="o = v;", before="o = min(v, 1001);")
    assert (verdict.status, verdict.control) == ("mismatch", "mismatch")


def test_a_match_says_whether_the_bits_were_the_same():
    same = judged("cs", "y[i] = stride * 3;", "y[i] = stride * 4 - stride;")
    other = judged("fs", "o = v / 3;", "o = v * 0.33333331;")
    assert [(each.status, each.agreement) for each in (same, other)] == [
        ("matched", "identical"),
        ("matched", "differs"),
    ]


def test_changed_code_that_no_input_reaches():
    body = "y[i] = x[i] %s; if (stride * stride == 2) y[i + 1] = %s;"
    partly, never = (
        judged("cs", body % ("/ 3", "7.5"), body % (own, "8.5")) for own in ("* 0.33333331", "/ 3")
    )
    assert (never.status, never.message) == ("undecided", "no changed instruction ran, for any input tried")
    assert (partly.status, partly.unreached > 0) == ("matched", True)


SUM = """OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main "main" %buffer
OpExecutionMode %main LocalSize 1 1 1 OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
OpDecorate %buffer DescriptorSet 0 OpDecorate %buffer Binding 0 {}
%void = OpTypeVoid %function = OpTypeFunction %void %int = OpTypeInt 32 1 %bool = OpTypeBool
%zero = OpConstant %int 0 %ten = OpConstant %int 10 %block = OpTypeStruct %int
%to_block = OpTypePointer StorageBuffer %block %to_int = OpTypePointer StorageBuffer %int
%buffer = OpVariable %to_block StorageBuffer %main = OpFunction %void None %function %entry = OpLabel
%place = OpAccessChain %to_int %buffer %zero %x = OpLoad %int %place %sum = OpIAdd %int %x %ten
%grew = OpSLessThan %bool {} %result = OpSelect %int %grew %ten %zero OpStore %place %result
OpReturn OpFunctionEnd"""


@pytest.mark.parametrize(
    ("decoration", "status"), [("", "mismatch"), ("OpDecorate %sum NoSignedWrap", "matched")]
)
def test_a_sum_may_be_taken_not_to_wrap_only_if_it_says_so(decoration, status):
    meant, folded = (
        Pipeline((assembled("cs", SUM.format(decoration, each)),)) for each in ("%x %sum", "%zero %ten")
    )
    [verdict] = verify_pipeline(meant, [replace(compiled(folded)[0], shader=meant.shaders[0])])
    assert verdict.status == status
