"""Subgroups, 64-bit values, addresses and the smaller extensions, compiled and held to the interpreter."""

import pytest

from fossil_check.drivers.builtin.verifier import Verifier
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_pipeline
from fossil_spirv.pipeline import Pipeline
from tests.support.machine import assemble
from tests.support.matching import assert_matches, compiled
from tests.support.sources import assembled, glsl

WAVES = [("gfx803", 64), ("gfx1030", 64), ("gfx1030", 32), ("gfx1100", 64)]
EXTENSIONS = "".join(
    f"#extension GL_{name} : require\n"
    for name in (
        *(f"KHR_shader_subgroup_{part}" for part in ("arithmetic", "ballot", "vote", "quad", "clustered")),
        *("KHR_shader_subgroup_shuffle", "KHR_shader_subgroup_shuffle_relative"),
        *(f"EXT_shader_subgroup_extended_types_{type}" for type in ("int8", "int16", "int64", "float16")),
        *("EXT_buffer_reference2", "EXT_buffer_reference_uvec2", "EXT_scalar_block_layout"),
        *("EXT_shader_atomic_int64", "EXT_shader_atomic_float", "EXT_shader_atomic_float2"),
        *("ARB_sparse_texture2", "EXT_fragment_shading_rate", "EXT_fragment_shader_barycentric"),
        "EXT_fragment_invocation_density",
    )
)
INPUTS = """
    struct In { uint u, v; int s, t; float x, y; uint64_t U, V; int64_t S, T; double X, Y; };
    layout(binding = 0) readonly buffer Inputs { In inputs[128]; };"""


def kernel(results, size=64, guard="true"):
    """`results` are expressions by type. They may read an `In`'s members, and `lane`."""
    rows = [(type, each) for type, text in results.items() for each in text.split(";")]
    members = "".join(f"{type} r{n}[{size}];" for n, (type, _) in enumerate(rows))
    stores = "".join(f"r{n}[i] = {type}({each});" for n, (type, each) in enumerate(rows))
    reads = "".join(f"#define {name} inputs[i].{name}\n" for name in "uvstxyUVSTXY")
    return glsl(
        "cs",
        f"""{EXTENSIONS} layout(local_size_x = {size}) in; {INPUTS}
        layout(binding = 1) writeonly buffer Outputs {{ {members} }};
        {reads}
        void main() {{ uint i = gl_LocalInvocationIndex, lane = gl_SubgroupInvocationID;
            if ({guard}) {{ {stores} }} }}""",
    )


def assert_matches_in_waves(shader, waves=WAVES):
    verifier = Verifier()
    for gpu, wave in waves:
        assert_matches(shader, [gpu], verifier, wave=wave)


REDUCTIONS = {
    "uint": """subgroupAdd(u); subgroupInclusiveMul(u | 1); subgroupExclusiveAdd(u); subgroupMin(u);
        subgroupExclusiveAnd(u | v); subgroupClusteredXor(u, 8); subgroupClusteredMax(u, 32);
        subgroupInclusiveXor(s > 0); subgroupAnd(s > t); subgroupExclusiveMin(uint8_t(u))""",
    "int": "subgroupMax(s); subgroupExclusiveMin(s); subgroupExclusiveMax(int16_t(s)); subgroupMul(s | 1)",
    "float": "subgroupAdd(float(u & 7)); subgroupExclusiveMax(float(s)); subgroupAdd(float16_t(u & 3))",
    "uint64_t": "subgroupAdd(U); subgroupExclusiveMax(U); subgroupClusteredOr(U, 4)",
}
EXCHANGES = {
    "uint": """subgroupElect(); subgroupAll(u > 2); subgroupAny(s < t); subgroupAllEqual(u >> 31);
        subgroupBroadcast(u, 7); subgroupBroadcastFirst(v); subgroupBallotBitCount(subgroupBallot(s > 0));
        subgroupBallotInclusiveBitCount(subgroupBallot(s > 0)); subgroupBallotFindMSB(gl_SubgroupLeMask);
        subgroupBallotExclusiveBitCount(subgroupBallot(t > 0)); subgroupBallotFindLSB(gl_SubgroupGeMask);
        subgroupInverseBallot(uvec4(0x1234567, 0x89abcdef, 0, 0)); subgroupShuffle(u, v % 24);
        subgroupBallotBitExtract(subgroupBallot(t > s), v % gl_SubgroupSize); subgroupShuffleXor(u, 2);
        subgroupShuffleXor(u, 8); subgroupShuffleXor(u, 16); subgroupShuffleXor(u, gl_SubgroupSize / 2);
        subgroupShuffleUp(u, 3); subgroupShuffleDown(s > 0, 5); subgroupQuadBroadcast(u, 2);
        subgroupQuadSwapDiagonal(u); gl_SubgroupID + 16 * gl_NumSubgroups""",
    "uvec4": "subgroupBallot(s < 0); gl_SubgroupEqMask; gl_SubgroupGtMask; gl_SubgroupLtMask",
    "float": "subgroupQuadSwapVertical(float16_t(u & 63))",
    "uint64_t": "subgroupShuffle(U, lane ^ 5)",
}


@pytest.mark.parametrize("results", [REDUCTIONS, EXCHANGES], ids=["reductions", "exchanges"])
@pytest.mark.parametrize(
    ("size", "guard", "waves"),
    [(64, "true", WAVES[:2]), (88, "true", WAVES[2:3]), (64, "(u & 6) != 0", WAVES[::3])],
    ids=["full", "partly filled", "divergent"],
)
def test_subgroups(results, size, guard, waves):
    assert_matches_in_waves(kernel(results, size, guard), waves)


def test_a_reduction_spares_the_values_of_lanes_that_are_off():
    source = f"""{EXTENSIONS} layout(local_size_x = 64) in; layout(binding = 0) buffer B {{ uint data[64]; }};
        void main() {{
            uint i = gl_LocalInvocationIndex, x = data[i], y;
            if (i % 3 == 0) y = subgroupAdd(i); else y = x + subgroupInclusiveAdd(i);
            data[i] = y;
        }}"""
    assert_matches_in_waves(glsl("cs", source))


WIDE = {
    "integers": {
        "uint64_t": """U + V; U - 0x123456789ul; U * V; U / (V | 1); U % (v | 1); U / 16; U << (v & 63);
            U >> 35; U >> 3; ~U & V; min(U, V); u > v ? U : V; packUint2x32(uvec2(u, v));
            gl_NumWorkGroups[0] + 0xffffffffful << 4""",
        "int64_t": "S >> (v & 63); S >> 40; -S; abs(S); sign(S); S / (T | 1); max(S, T); s; int16_t(s)",
        "uint": "U < V; S >= T; U == V; U; unpack16(U).z",
    },
    "doubles": {
        "double": """X + Y; X * Y - 0.1lf; -X * abs(Y); X / Y; sqrt(abs(X)); inversesqrt(abs(Y) + 1);
            floor(X); fract(X); min(X, Y);
            clamp(X, 0, 1); mix(X, Y, 0.25); sign(X); -X; ldexp(X, s & 7);
            x; s; u; U; S; length(dvec2(X, Y)); packDouble2x32(uvec2(u, v & 0x3fffffff))""",
        "float": "X; U; S; float16_t(X)",
        "uint": "X < Y; isnan(X); int(clamp(X, -1e6, 1e6)); unpackDouble2x32(X)[1]",
        "int64_t": "clamp(X * 1e9, -1e18, 1e18); clamp(x * 1e9, -1e18, 1e18)",
    },
}


@pytest.mark.parametrize("name", WIDE)
def test_64_bit_arithmetic(name):
    assert_matches(kernel(WIDE[name]), ("gfx803", "gfx1100"))


COMPUTE = f"{EXTENSIONS} layout(local_size_x = 64) in;\n#define i gl_LocalInvocationIndex\n"
PROGRAMS = {
    "64-bit variables": """layout(binding = 0) buffer B { uint64_t n[64]; dvec2 d[64]; };
        shared double all[64];
        void main() {
            uint64_t table[9], total = 0x100000001ul;
            for (uint k = 0; k < 9; k++) table[k] = n[i] + k;
            for (uint k = 0; k < (uint(n[i]) & 3); k++) total = total * 3 + table[(i + k) % 9];
            all[i] = d[i].x; barrier();
            n[i] = total; d[i].y = all[63 - i];
        }""",
    "addresses": """layout(buffer_reference) buffer Node;
        layout(buffer_reference, scalar) buffer Node { Node next; vec3 v; uint16_t h; uint8_t c; uint n; };
        layout(buffer_reference) buffer Words { uint w[]; };
        layout(push_constant) uniform P { Node first; Words words; };
        void main() {
            words.w[i] = first.next.h + first.c + uint(first.next.v.z > 0);
            Words(uint64_t(words) + 256 + 4 * i).w[1100] = i;
            atomicAdd(Node(uvec2(first)).n, i);
        }""",
    "addresses that are only read": """
        layout(buffer_reference) buffer Rows { layout(row_major) mat3 m; vec4 v[]; };
        layout(push_constant) uniform P { Rows rows; }; layout(binding = 0, rgba32f) uniform image2D image;
        void main() { imageStore(image, ivec2(i & 7, i >> 3), vec4(rows.m[1], rows.v[3].x) + rows.v[i]); }""",
    "wide and float atomics": """
        layout(binding = 0) buffer B { uint64_t n[64], m; float f[64], g[64]; double d[64]; };
        shared int64_t least; shared float sums[64];
        void main() {
            least = 0; sums[i] = 1; barrier();
            atomicMin(least, -int64_t(i) << 30); atomicAdd(sums[i], float(i)); barrier();
            atomicAdd(m, atomicCompSwap(n[i], n[i], least) & 0);
            atomicAdd(f[i], sums[i]); atomicMax(g[i], 0.5); atomicAdd(d[i], 2.0);
        }""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_memory(name):
    assert_matches(glsl("cs", COMPUTE + PROGRAMS[name]), ("gfx803", "gfx1030", "gfx1100"))


FRAGMENT = f"{EXTENSIONS} layout(location = 0) in vec4 v; layout(location = 0) out vec4 color;"
FRAGMENTS = {
    "sparse residency": """
        layout(binding = 0) uniform sampler2D image; layout(binding = 1) uniform sampler2DShadow map;
        void main() {
            vec4 texel; float shade;
            color.x = float(sparseTexelsResidentARB(sparseTextureARB(image, v.xy, texel))) + texel.z;
            color.y = float(sparseTexelsResidentARB(sparseTexelFetchARB(image, ivec2(1), 0, texel)));
            color.z = float(sparseTexelsResidentARB(sparseTextureGatherARB(image, v.zw, texel))) + texel.w;
            sparseTextureLodARB(map, v.xyz, 0.0, shade); color.w = shade;
        }""",
    "barycentrics": "void main() { color = vec4(gl_BaryCoordEXT.xz, gl_BaryCoordNoPerspEXT.xy); }",
    "values at the vertices": """layout(location = 1) pervertexEXT in vec2 corners[];
        void main() { color = vec4(corners[0].x, corners[1].y, corners[2]) + v; }""",
    "shading rate": """
        void main() { color = vec4(gl_ShadingRateEXT, gl_FragSizeEXT, gl_FragInvocationCountEXT); }""",
    "quads": "void main() { color = subgroupQuadSwapHorizontal(v * v) + subgroupQuadBroadcast(v, 3); }",
}


@pytest.mark.parametrize("name", FRAGMENTS)
def test_fragment_shaders(name):
    assert_matches(glsl("fs", FRAGMENT + FRAGMENTS[name]), ("gfx1030", "gfx1100"))


def test_a_primitive_chooses_its_shading_rate():
    source = "void main() { gl_Position = vec4(1); gl_PrimitiveShadingRateEXT = gl_VertexIndex & 5; }"
    assert_matches(glsl("vs", EXTENSIONS + source), ("gfx1010", "gfx1030", "gfx1100"))


@pytest.mark.parametrize("gpu", ["gfx803", "gfx1030", "gfx1100"])
def test_llvm_mc_assembles_the_new_instructions_to_our_bytes(gpu, monkeypatch):
    for printer in ("format_function", "format_program"):  # a listing after every pass is slow
        monkeypatch.setattr(f"fossil_compiler.pipeline.{printer}", lambda _: "")
    shaders = [
        kernel(REDUCTIONS, guard="u > 5"),
        *map(kernel, (EXCHANGES, *WIDE.values())),
        *(glsl("cs", COMPUTE + text) for text in PROGRAMS.values()),
        glsl("fs", FRAGMENT + FRAGMENTS["sparse residency"]),
        *map(assembly, (DOTS[5], DOTS[-1])),
    ]
    results = [compile_pipeline(Pipeline((each,)), TARGETS[gpu], Options(), True)[0] for each in shaders]
    text = "".join(each.listings["asm"].replace("BB", f"S{n}_") for n, each in enumerate(results))
    assert assemble(text, gpu) == b"".join(each.code for each in results)


def assembly(body, head="", modes="", decorations=""):
    """`body` reads the words %a, %b and %c, and defines the word %result."""
    loads = "".join(
        f"%p{name} = OpAccessChain %word_ptr %buffer %0 %lane %{n}\n%{name} = OpLoad %uint %p{name}\n"
        for n, name in enumerate("abc")
    )
    text = f"""OpCapability Shader
        {head}
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %index %buffer
        OpExecutionMode %main LocalSize 64 1 1
        {modes}
        OpDecorate %index BuiltIn LocalInvocationIndex
        OpDecorate %buffer DescriptorSet 0
        OpDecorate %buffer Binding 0
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %rows ArrayStride 16
        {decorations}
        %void = OpTypeVoid  %function = OpTypeFunction %void  %uint = OpTypeInt 32 0  %float = OpTypeFloat 32
        %half = OpTypeFloat 16  %halves = OpTypeVector %half 2  %uvec4 = OpTypeVector %uint 4
        %short = OpTypeInt 16 0  %shorts = OpTypeVector %short 2  %long = OpTypeInt 64 0
        %0 = OpConstant %uint 0  %1 = OpConstant %uint 1  %2 = OpConstant %uint 2  %64 = OpConstant %uint 64
        %tame = OpConstant %uint 0xbbffbbff  %zero = OpConstant %float 0
        %rows = OpTypeArray %uvec4 %64  %block = OpTypeStruct %rows
        %block_ptr = OpTypePointer StorageBuffer %block  %word_ptr = OpTypePointer StorageBuffer %uint
        %index_ptr = OpTypePointer Input %uint
        %buffer = OpVariable %block_ptr StorageBuffer  %index = OpVariable %index_ptr Input
        %main = OpFunction %void None %function  %entry = OpLabel  %lane = OpLoad %uint %index
        {loads} {body}
        OpStore %pa %result  OpReturn  OpFunctionEnd"""
    return assembled("cs", text)


PACKED = "PackedVectorFormat4x8Bit"
DOTS = [
    *(f"%result = Op{signs}Dot %uint %a %b {PACKED}" for signs in ("S", "U", "SU")),
    *(f"%result = Op{signs}DotAccSat %uint %a %b %c {PACKED}" for signs in ("S", "U", "SU")),
    """%x = OpBitcast %shorts %a  %y = OpBitcast %shorts %b  %sum = OpSDot %long %x %y
        %top = OpShiftRightLogical %long %sum %2  %result = OpUConvert %uint %top""",
    # OpFDot2MixAcc32VALVE, which the assembler does not know.
    """%ta = OpBitwiseAnd %uint %a %tame  %tb = OpBitwiseAnd %uint %b %tame
        %x = OpBitcast %halves %ta  %y = OpBitcast %halves %tb  %z = OpConvertUToF %float %lane
        !0x61b04 %float %sum %x %y %z
        %result = OpBitcast %uint %sum""",
]


@pytest.mark.parametrize("body", DOTS, ids=range(len(DOTS)))
def test_dot_products(body):
    assert_matches(assembly(body), ("gfx900", "gfx1030", "gfx1100"))


def test_ldexp_takes_a_whole_64_bit_exponent():
    body = """%x = OpConvertUToF %float %lane  %wide = OpUConvert %long %lane
        %large = OpShiftLeftLogical %long %wide %lane  %exponent = OpSNegate %long %large
        %scaled = OpExtInst %float %glsl Ldexp %x %exponent  %result = OpConvertFToS %uint %scaled"""
    assert_matches(assembly(body, '%glsl = OpExtInstImport "GLSL.std.450"'), ("gfx803", "gfx1100"))


FAST_MATH = """%x = OpBitcast %float %a  %y = OpBitcast %float %b  %product = OpFMul %float %x %y
    %sum = OpFAdd %float %product %x  %same = OpFAdd %float %sum %zero  %result = OpBitcast %uint %same"""


@pytest.mark.parametrize(
    ("modes", "decorations", "arithmetic"),
    [
        ("", "", 1),
        ("", "OpDecorate %product FPFastMathMode !0x7", 2),  # may not contract
        ("", "OpDecorate %same FPFastMathMode !0x70003", 2),  # -0 + 0 is +0
        ("!0x5014b %main !6028 %float %0", "", 3),  # FPFastMathDefault with no flag
    ],
)
def test_float_controls_2(modes, decorations, arithmetic):
    shader = assembly(FAST_MATH, "OpCapability !6029", modes, decorations)
    [result] = compiled(Pipeline((shader,)), "gfx1030", listings=True)
    assert result.listings["asm"].count("_f32") == arithmetic
    assert_matches(shader, ["gfx1030"])
