import re
import shutil
import struct
import subprocess

import pytest

from fossil_datasets import CorpusError, Tag, UnsupportedShaderError, open_corpus, requirements
from fossil_datasets.loose.synthesis import pipeline_for
from tests.support.archives import SHADERS, own_spirv, sample_pipelines, spirv
from tests.support.needs import program


def infos(pipeline, tag):
    return [record.info for record in pipeline.dependencies.values() if record.tag is tag]


def bindings(pipeline):
    (layout,) = infos(pipeline, Tag.PIPELINE_LAYOUT)
    return {
        (index, binding["binding"]): (binding["descriptorType"], binding["descriptorCount"])
        for index, hash in enumerate(layout["setLayouts"])
        for binding in pipeline.dependencies[Tag.SET_LAYOUT, hash].info["bindings"]
    }


def assemble(text):
    command = [program("spirv-as"), "--target-env", "vulkan1.0", "-", "-o", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def test_only_the_users_stage_gets_a_row():
    stages = {
        name: " ".join(stage.name.upper() if stage.reported else stage.name for stage in pipeline.stages())
        for name, pipeline in sample_pipelines().items()
    }
    assert stages == {
        "fill.comp": "CS",
        "half.frag": "vs FS",
        "lines.geom": "vs GS fs",
        "one.mesh": "fs MESH",
        "pair.hlsl:VSMain": "VS fs",
        "pair.hlsl:PSMain": "vs FS",
        "patch.tesc": "vs TCS tes fs",
        "patch.tese": "vs tcs TES fs",
        "resources.frag": "vs FS",
        "wide.vert": "VS fs",
    }


def with_patch_locations_apart(module):
    """A patch's varyings have locations of their own, which Debian 12's spirv-val does not know yet."""
    text = subprocess.run([program("spirv-dis"), "-"], input=module, capture_output=True).stdout.decode()
    for name in re.findall(r"OpDecorate (%\w+) Patch", text):
        text = re.sub(rf"(OpDecorate {name} Location )(\d+)", lambda m: f"{m[1]}{int(m[2]) + 32}", text)
    return assemble(text)


def test_companions_are_valid_spirv():
    for name, pipeline in sample_pipelines().items():
        for stage in pipeline.stages():
            command = [program("spirv-val"), "--target-env", "vulkan1.3", "-"]
            reads_patch = (stage.name, stage.reported) == ("tes", False)
            module = with_patch_locations_apart(stage.spirv) if reads_patch else stage.spirv
            done = subprocess.run(command, input=module, capture_output=True)
            assert done.returncode == 0, (name, stage.name, done.stderr)


def test_descriptors_and_attachments():
    pipeline = sample_pipelines()["resources.frag"]
    assert bindings(pipeline) == {
        **{(0, 0): (6, 1), (0, 1): (7, 1), (0, 4): (1, 6), (2, 0): (0, 1), (2, 1): (2, 1024)},
        **{(2, 2): (3, 1), (2, 3): (4, 1), (2, 4): (5, 1), (2, 5): (10, 1)},
    }
    assert bindings(pipeline_for(own_spirv(pipeline), specialization={3: struct.pack("<I", 5)}))[0, 4] == (
        1,
        15,
    )
    (render_pass,) = infos(pipeline, Tag.RENDER_PASS)
    formats = dict(enumerate(attachment["format"] for attachment in render_pass["attachments"]))
    (subpass,) = render_pass["subpasses"]
    assert [formats.get(color["attachment"]) for color in subpass["colorAttachments"]] == [97, None, 107]
    assert [formats.get(read["attachment"]) for read in subpass["inputAttachments"]] == [None, 107]
    assert formats[subpass["depthStencilAttachment"]["attachment"]] == 130
    blends = pipeline.record.info["colorBlendState"]["attachments"]
    assert [blend["colorWriteMask"] for blend in blends] == [0b111, 0, 0b11]


def test_vertex_inputs_and_push_constants():
    pipeline = sample_pipelines()["wide.vert"]
    attributes = pipeline.record.info["vertexInputState"]["attributes"]
    expected = [(0, 106, 0), (2, 103, 12), (3, 103, 20), (5, 102, 28), (6, 98, 36)]
    assert [(a["location"], a["format"], a["offset"]) for a in attributes] == expected
    (layout,) = infos(pipeline, Tag.PIPELINE_LAYOUT)
    assert layout["pushConstantRanges"] == [{"stageFlags": 1, "offset": 0, "size": 16 + 48 + 12}]


def test_topology_follows_the_stage():
    states = {name: pipeline.record.info for name, pipeline in sample_pipelines().items()}
    assert states["lines.geom"]["inputAssemblyState"]["topology"] == 1
    for name in ("patch.tesc", "patch.tese"):
        assert states[name]["inputAssemblyState"]["topology"] == 10
        assert states[name]["tessellationState"]["patchControlPoints"] == 3


def test_hlsl_registers_of_different_kinds_do_not_collide():
    assert sorted(bindings(sample_pipelines()["pair.hlsl:PSMain"]).values()) == [(0, 1), (2, 1), (6, 1)]


def test_requirements():
    needs = requirements(own_spirv(sample_pipelines()["one.mesh"]))
    assert needs == ((1, 5), (5283,), ("SPV_EXT_mesh_shader",), ("GLSL.std.450",))


def test_either_byte_order():
    words = struct.unpack(f"<{len(spirv()) // 4}I", spirv())
    assert pipeline_for(struct.pack(f">{len(words)}I", *words)) == pipeline_for(spirv())


SHARED_BINDING = """
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %first "first"
    OpEntryPoint GLCompute %second "second"
    OpEntryPoint GLCompute %both "both"
    OpDecorate %block Binding 0
    OpDecorate %sampler Binding 0
    OpDecorate %Block Block
    OpMemberDecorate %Block 0 Offset 0
    %void = OpTypeVoid
    %signature = OpTypeFunction %void
    %uint = OpTypeInt 32 0
    %Block = OpTypeStruct %uint
    %Sampler = OpTypeSampler
    %to_block = OpTypePointer Uniform %Block
    %to_sampler = OpTypePointer UniformConstant %Sampler
    %block = OpVariable %to_block Uniform
    %sampler = OpVariable %to_sampler UniformConstant
    %first = OpFunction %void None %signature %1 = OpLabel %2 = OpLoad %Block %block OpReturn OpFunctionEnd
    %second = OpFunction %void None %signature %3 = OpLabel
    %4 = OpLoad %Sampler %sampler OpReturn OpFunctionEnd
    %both = OpFunction %void None %signature %5 = OpLabel
    %6 = OpFunctionCall %void %first %7 = OpFunctionCall %void %second OpReturn OpFunctionEnd
"""


def test_each_entry_point_is_a_pipeline_with_its_own_resources(tmp_path):
    (tmp_path / "a.spv").write_bytes(assemble(SHARED_BINDING))
    first, second, both = open_corpus([tmp_path]).items
    assert [first.name, second.name] == ["a.spv:first", "a.spv:second"]
    assert first.digest != second.digest
    assert [bindings(item.pipeline()) for item in (first, second)] == [{(0, 0): (6, 1)}, {(0, 0): (0, 1)}]
    assert bindings(both.pipeline()) == {(0, 0): (6, 1), (0, 1): (0, 1)}
    moved = SHARED_BINDING.replace("%sampler Binding 0", "%sampler Binding 1")
    assert own_spirv(both.pipeline()) == assemble(moved)


def test_an_edited_include_changes_the_digest(tmp_path):
    program("glslangValidator")
    text = (SHADERS / "fill.comp").read_text().replace("7", "VALUE").partition("\n")[2]
    header = '#version 450\n#include "value.glsl"\n'
    (tmp_path / "a.comp").write_text(header + text)
    digests = set()
    for value in (1, 2):
        (tmp_path / "value.glsl").write_text(f"#define VALUE {value}\n")
        (item,) = open_corpus([tmp_path]).items
        digests.add(item.digest)
    assert len(digests) == 2


def test_sources_as_people_name_and_save_them(tmp_path):
    program("glslangValidator")
    text = (SHADERS / "fill.comp").read_text()
    (tmp_path / "clean.comp").write_text(text)
    (tmp_path / "windows.COMP").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (tmp_path / "-fill_cs.glsl").write_text(text)
    (tmp_path / "pragma.glsl").write_text(text + "#pragma shader_stage(compute)\n")
    items = open_corpus([tmp_path]).items
    assert len(items) == 4
    assert len({own_spirv(item.pipeline()) for item in items}) == 1


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.comp", "#version 450\nvoid main() { oops; }", "a.comp:2: 'oops' : undeclared identifier"),
        ("a.comp", '#version 450\n\n#include "absent.glsl"\n', "a.comp:3: '#include'"),
        ("a.ps.hlsl", "float4 shade() : SV_Target { return 1; }", "has no function named main"),
    ],
)
def test_a_source_that_does_not_compile_stays_as_an_error(tmp_path, name, text, cause):
    program("glslangValidator")
    (tmp_path / name).write_text(text)
    corpus = open_corpus([tmp_path])
    assert cause in corpus.warnings[0]
    with pytest.raises(CorpusError, match=cause):
        corpus.items[0].load()


def test_without_glslang(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    shutil.copy(SHADERS / "fill.comp", tmp_path)
    (tmp_path / "a.spv").write_bytes(spirv())
    corpus = open_corpus([tmp_path])
    assert [item.name for item in corpus.items] == ["a.spv"]
    assert "fill.comp: GLSL and HLSL need glslang" in corpus.warnings[0]
    with pytest.raises(CorpusError, match="need glslang"):
        open_corpus([tmp_path / "fill.comp"])


def test_a_pointer_between_stages_is_unsupported_rather_than_an_error(tmp_path):
    (tmp_path / "a.frag").write_text("""#version 450
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Numbers { int first; };
        layout(location = 0) flat in Numbers numbers;
        void main() { numbers.first = 1; }""")
    program("glslangValidator")
    with pytest.raises(UnsupportedShaderError, match="location 0 holds a physical pointer"):
        open_corpus([tmp_path]).items[0].load()
