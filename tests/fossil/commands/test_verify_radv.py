"""`verify` and `compare --verify` on ACO's code."""

import re
import shlex

import pytest

from fossil.backends import BACKENDS
from fossil_datasets.pack import write_archive
from tests.support import faulty_radv, launches, needs
from tests.support.sources import assembled, glsl

STAGES = {"comp": "cs", "frag": "fs", "vert": "vs"}
BUFFER = "layout(local_size_x = 64) in; layout(binding = 0) buffer B { vec2 v[]; }; "
ARITHMETIC = {
    "difference.comp": BUFFER + "void main() { uint i = gl_GlobalInvocationID.x; v[i].x = v[i].x - v[i].y; }",
    "larger.comp": BUFFER + "void main() { uint i = gl_GlobalInvocationID.x; v[i].x = max(v[i].x, v[i].y); }",
}
TWO_ROUNDINGS = """
OpCapability Shader OpCapability Float16 OpCapability StorageBuffer16BitAccess OpCapability RoundingModeRTZ
OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main "main" %buffer
OpExecutionMode %main LocalSize 1 1 1 OpExecutionMode %main RoundingModeRTZ 16
OpDecorate %block Block OpMemberDecorate %block 0 Offset 0 OpMemberDecorate %block 1 Offset 4
OpDecorate %buffer DescriptorSet 0 OpDecorate %buffer Binding 0 OpDecorate %nearest FPRoundingMode RTE
%void = OpTypeVoid %function = OpTypeFunction %void %float = OpTypeFloat 32 %half = OpTypeFloat 16
%uint = OpTypeInt 32 0 %zero = OpConstant %uint 0 %one = OpConstant %uint 1
%block = OpTypeStruct %float %half %to_block = OpTypePointer StorageBuffer %block
%to_float = OpTypePointer StorageBuffer %float %to_half = OpTypePointer StorageBuffer %half
%buffer = OpVariable %to_block StorageBuffer %main = OpFunction %void None %function %entry = OpLabel
%source = OpAccessChain %to_float %buffer %zero %sink = OpAccessChain %to_half %buffer %one
%wide = OpLoad %float %source %square = OpFMul %float %wide %wide
%nearest = OpFConvert %half %square OpStore %sink %nearest OpReturn OpFunctionEnd"""


def corpus_of(folder, sources):
    folder.mkdir(exist_ok=True)
    for name, source in sources.items():
        stem, suffix = name.split(".")
        (folder / f"{stem}.spv").write_bytes(glsl(STAGES[suffix], source).spirv)
    return folder


def summaries(finished):
    return re.findall(r"^\w+: \d+ shader.*", finished.out, re.MULTILINE)


@pytest.fixture(scope="module")
def every_launch(tmp_path_factory):
    folder = corpus_of(tmp_path_factory.mktemp("launches"), launches.LOOSE)
    write_archive(folder / "linked.foz", [launches.linked()])
    write_archive(folder / "robust.foz", [launches.linked(robust=True)])
    return folder


@pytest.fixture
def faulty(monkeypatch):
    needs.radv()
    monkeypatch.setitem(BACKENDS, "faulty", faulty_radv.ENTRY)


@pytest.mark.parametrize(
    ("mesa", "words", "target"),
    [
        (needs.radv, "", "vega10"),
        (needs.radv, "ACO_DEBUG=noopt", "navi21"),
        (needs.mesa26, "ACO_DEBUG=noopt,nosched", "vega10"),
        (needs.mesa26, "", "navi21"),
        (needs.mesa26, "RADV_PERFTEST=cswave32,pswave32,gewave32", "navi31"),
    ],
)
def test_every_kind_of_launch_matches(cli, every_launch, mesa, words, target):
    finished = cli("verify", f"{mesa()} {words}", "--corpus", every_launch, "--target", target, "-j1")
    assert summaries(finished) == [f"{target}: 12 shaders, 12 compiled, 12 executed, 12 matched"], finished
    assert finished.code == 0


def test_fragment_exports_and_recent_features_match_on_gfx1100(cli, tmp_path):
    write_archive(tmp_path / "app.foz", launches.fragment_exports() + launches.recent_features())
    finished = cli("verify", needs.mesa26(), "--corpus", tmp_path, "--target", "navi31", "-j1")
    assert summaries(finished) == ["navi31: 15 shaders, 15 compiled, 15 executed, 15 matched"], finished


UNUSUAL = {
    "registers.frag": """layout(binding = 0) uniform B0 { vec4 tint; };
        layout(binding = 0, rgba32f) uniform image2D u0;
        layout(location = 0) out vec4 colour;
        void main() { colour = tint * imageLoad(u0, ivec2(gl_FragCoord)); }""",
    "ordered.frag": """#extension GL_ARB_fragment_shader_interlock : require
        layout(pixel_interlock_ordered) in;
        layout(binding = 0, r32f) uniform coherent image2D sums;
        void main() {
            beginInvocationInterlockARB();
            imageStore(sums, ivec2(gl_FragCoord), imageLoad(sums, ivec2(gl_FragCoord)) + 1);
            endInvocationInterlockARB();
        }""",
}


def test_a_binding_of_two_types_and_fragment_interlock_match(cli, tmp_path):
    finished = cli(
        "verify", needs.mesa26(), "--corpus", corpus_of(tmp_path, UNUSUAL), "--target", "navi31", "-j1"
    )
    assert summaries(finished) == ["navi31: 2 shaders, 2 compiled, 2 executed, 2 matched"], finished


def test_culling_by_a_position_that_is_not_always_written_is_no_fault(cli, tmp_path):
    source = """layout(location = 0) in vec4 v; layout(location = 0) out vec4 w;
        layout(push_constant) uniform P { int mode; }; layout(binding = 0) uniform U { mat4 m, n; };
        void main() {
            w = v;
            switch (mode) { case 0: gl_Position = m * v; break; case 1: gl_Position = n * m * v; }
        }"""
    corpus = corpus_of(tmp_path, {"partial.vert": source})
    finished = cli("verify", needs.mesa22(), "--corpus", corpus, "--target", "navi21", "-j1")
    assert summaries(finished) == ["navi21: 1 shader, 1 compiled, 1 executed, 1 matched"], finished


def test_the_real_faults_of_mesa_22_are_mismatches(cli, tmp_path):
    """The one that matches exports the stencil reference and the sample mask in 16 bits."""
    write_archive(tmp_path / "app.foz", launches.fragment_exports()[:1])
    corpus_of(tmp_path, {"short.frag": "layout(location = 0) out int16_t c; void main() { c = 2s; }"})
    (tmp_path / "modes.spv").write_bytes(assembled("cs", TWO_ROUNDINGS).spirv)
    finished = cli("verify", needs.mesa22(), "--corpus", tmp_path, "--target", "vega10", "-j1")
    assert summaries(finished) == ["vega10: 3 shaders, 3 compiled, 3 executed, 1 matched"], finished
    assert re.search(r"modes.spv/cs: mismatch: .* s_setreg has not finished", finished.out)
    assert re.search(r"short.spv/fs: mismatch: location 0.x, lane \d+: expected 0x2 ", finished.out)


@pytest.mark.parametrize(("mesa", "target"), [(needs.radv, "navi21"), (needs.mesa26, "vega10")])
def test_real_pipelines_match(cli, mesa, target):
    shader_db = needs.shared("corpus/sascha-willems")
    finished = cli("verify", mesa(), "--corpus", shader_db, "--sample", "6", "--target", target, "-j1")
    assert summaries(finished) == [f"{target}: 12 shaders, 12 compiled, 12 executed, 12 matched"], finished


@pytest.mark.parametrize(
    ("corpus", "target", "matched"),
    [("zink", "navi21", 2), ("zink", "navi31", 2), ("libraries", "navi10", 10), ("libraries", "navi31", 10)],
)
def test_shaders_with_a_prolog_and_an_epilog_match(cli, corpus, target, matched):
    arguments = "--corpus", needs.shared(f"corpus/{corpus}"), "--sample", "8", "--target", target, "-j1"
    finished = cli("verify", needs.mesa26(), *arguments)
    assert f" {matched} executed, {matched} matched" in finished.out, finished
    # The libraries have a mesh pipeline, which is not executed.
    assert (finished.code, "not executed" in finished.err) == (
        0,
        corpus == "libraries" and target == "navi31",
    )


def test_unwritten_shared_memory_can_prove_but_not_blame(cli, tmp_path, faulty):
    source = """shared float sums[128];
        void main() {
            uint i = gl_LocalInvocationIndex;
            sums[i] = v[i].y; barrier(); v[i].x = sums[i] - (sums[i + 64] + v[i].x);
        }"""
    arguments = "--corpus", corpus_of(tmp_path, {"sum.comp": BUFFER + source}), "--target", "vega10", "-j1"
    assert summaries(cli("verify", "radv", *arguments)) == [
        "vega10: 1 shader, 1 compiled, 1 executed, 1 matched"
    ]
    wrong = cli("verify", "faulty fault=negation", *arguments)
    assert (wrong.code, "not executed: it reads unwritten shared memory" in wrong.err) == (2, True), wrong


def test_stage_picks_shaders(cli, every_launch):
    finished = cli("verify", needs.radv(), "--corpus", every_launch, "--stage", "compute", "-j1")
    assert summaries(finished) == ["navi10: 2 shaders, 2 compiled, 2 executed, 2 matched"]
    refused = cli("verify", "--stage", "gs")
    assert (refused.code, "verify executes vs, fs, cs" in refused.err) == (2, True)


def compare(cli, before, after, corpus):
    return cli("compare", before, after, "--corpus", corpus, "--target", "vega10", "--verify", "-j1")


def test_two_versions_of_mesa_run_on_the_same_inputs(cli, tmp_path):
    """Mesa 22 links a loose shader with companions, and Mesa 26 does not."""
    interface = "layout(location = 0) in vec4 v; layout(location = 0) out vec4 o; "
    sources = {
        "tint.frag": interface + "void main() { o = max(v * v.x, 0.25); }",
        "move.vert": interface + "void main() { o = v.yzwx; gl_Position = v * v.x; }",
    }
    finished = compare(cli, needs.radv(), needs.mesa26(), corpus_of(tmp_path / "app", sources))
    counts = re.search(r"Verified: (\d) of \1 affected shaders? matched; (.*)", finished.out)
    assert sum(map(int, re.findall(r"(\d) (?:bit-identical|differed)", counts[2]))) == int(counts[1]) > 0


def test_planted_faults_are_miscompiles_that_can_be_shown_again(cli, tmp_path, faulty):
    corpus = corpus_of(tmp_path / "app", ARITHMETIC)
    finished = compare(cli, "radv", "faulty fault=negation,rule", corpus)
    assert finished.code == 1
    assert "\nVerified: 0 of 2 affected shaders matched, 2 miscompiled\n" in finished.out
    assert "Caution: the change miscompiles 2 shaders on vega10" in finished.out
    assert cli("report").out == finished.out
    pattern = r"vega10 app/larger.spv/cs: miscompile: (buffer .* expected .* got .*)\n  fossil-db (.*)"
    message, command = re.search(pattern, finished.err).groups()
    again = cli(*shlex.split(command))
    assert again.code == 1
    assert again.out.startswith(f"vega10 app/larger.spv/cs: mismatch: {message}\nvega10: 1 shader, ")


def test_a_fault_on_both_sides_is_not_blamed_on_the_change(cli, tmp_path, faulty):
    corpus = corpus_of(tmp_path / "app", ARITHMETIC)
    finished = compare(cli, "faulty fault=rule", "faulty fault=wait", corpus)
    assert finished.code == 1
    assert "\nVerified: 0 of 2 affected shaders matched, 1 miscompiled, 1 not checked\n" in finished.out
    assert "1 not checked: it fails on both sides (app/larger.spv/cs)" in finished.err
    assert re.search(r"difference.spv/cs: miscompile: v_sub_f32 .*wait", finished.err)


def test_a_fix_matches_and_an_unknown_opcode_is_no_miscompile(cli, tmp_path, faulty):
    corpus = corpus_of(tmp_path / "app", ARITHMETIC)
    finished = compare(cli, "faulty fault=negation", "faulty fault=opcode", corpus)
    assert finished.code == 0
    assert "\nVerified: 1 of 2 affected shaders matched, 1 not checked\n" in finished.out
    assert "the emulator cannot run it" in finished.err


def test_a_verification_that_checked_nothing_does_not_pass(cli, tmp_path, faulty):
    corpus = corpus_of(tmp_path / "app", ARITHMETIC)
    unknown = compare(cli, "radv", "faulty fault=opcode", corpus)
    assert (unknown.code, "--verify checked no affected shader" in unknown.err) == (2, True)
    assert unknown.out.endswith("Verified: 0 of 1 affected shader matched, 1 not checked\n")
    same = compare(cli, "radv", "radv", corpus)
    assert (same.code, same.out.splitlines()[-1]) == (0, "Verified: 0 of 0 affected shaders matched")


def test_another_vendors_code_is_not_verified(cli, tmp_path):
    sides = needs.mesa26(), f"{needs.mesa26()} IR3_SHADER_DEBUG=nopreamble,spillall"
    corpus = needs.shared("captures/dxvk")
    finished = cli("compare", *sides, "--corpus", corpus, "--target", "a750", "--verify", "-j1")
    assert finished.code == 2
    assert re.search(r"Verified: 0 of (\d+) affected shaders? matched, \1 not checked", finished.out)


@pytest.mark.parametrize(
    ("stage", "fault", "output"), [("vs", "negation", "location 3.x"), ("fs", "rule", "location 0.x")]
)
def test_the_wrong_stage_of_a_linked_pair_is_named(cli, tmp_path, faulty, stage, fault, output):
    needs.mesa22()  # Mesa 26 gives the vertex shader no instruction to plant the fault in.
    write_archive(tmp_path / "app.foz", [launches.linked()])
    finished = compare(cli, "radv", f"faulty fault={fault} stage={stage}", tmp_path / "app.foz")
    assert finished.code == 1
    assert re.findall(r"/(\w+): miscompile: (location \d.\w)", finished.err) == [(stage, output)]


def test_a_check_that_times_out_leaves_the_shader_compiled(cli, tmp_path, faulty):
    corpus = corpus_of(tmp_path / "app", {"larger.comp": ARITHMETIC["larger.comp"]})
    finished = cli("verify", "faulty fault=hang", "--corpus", corpus, "--timeout", "2", "-j1")
    assert summaries(finished) == ["navi10: 1 shader, 1 compiled, 0 executed, 0 matched"]
    assert "1 not executed: the check timed out" in finished.err


def test_a_crash_of_the_check_is_no_failed_verification(cli, tmp_path, faulty):
    corpus = corpus_of(tmp_path / "app", {"larger.comp": ARITHMETIC["larger.comp"]})
    finished = cli("verify", "faulty fault=crash", "--corpus", corpus, "-j1")
    assert finished.code == 2
    assert "app/larger.spv/cs: the check crashed: " in finished.err
