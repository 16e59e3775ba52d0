"""Ray-tracing, task and mesh shaders, and aliased bindings, as loose files."""

import subprocess
from pathlib import Path

import pytest

import fossil
from fossil_datasets import CorpusError, Tag, UnsupportedShaderError, open_corpus
from fossil_datasets.loose.synthesis import pipeline_for
from tests.support import needs
from tests.support.archives import own_spirv, spirv


@pytest.fixture(scope="module")
def pipelines():
    needs.program("glslangValidator")
    corpus = open_corpus([Path(__file__).parent / "stages"])
    assert corpus.warnings == []
    return {item.name: item.pipeline() for item in corpus.items}


def test_a_ray_tracing_shader_is_a_library_with_room_for_its_data(pipelines):
    sizes = {
        name: tuple(pipeline.record.info["libraryInterface"].values())
        for name, pipeline in pipelines.items()
        if pipeline.kind == "raytracing"
    }
    assert sizes == {
        "camera.rgen": (12 + 4 + 8, 8),
        "leaves.rahit": (0, 8),
        "sky.rmiss": (12, 8),
        "sphere.rint": (0, 12),
        "square.rcall": (16, 8),
        "surface.rchit": (12, 8),
    }


def test_task_and_mesh_shaders_get_valid_companions(pipelines):
    needed = {"cull.task": ["fs", "mesh"], "fed.mesh": ["fs", "task"], "meshlet.frag": ["mesh"]}
    for name, others in needed.items():
        companions = [stage for stage in pipelines[name].stages() if not stage.reported]
        assert [stage.name for stage in companions] == others
        for stage in companions:
            command = [needs.program("spirv-val"), "--target-env", "vulkan1.3", "-"]
            done = subprocess.run(command, input=stage.spirv, capture_output=True)
            assert done.returncode == 0, (name, stage.name, done.stderr)


def test_aliases_share_a_mutable_descriptor_or_move(pipelines):
    records = pipelines["aliased.comp"].dependencies.values()
    (layout,) = [record.info for record in records if record.tag is Tag.SET_LAYOUT]
    found = [(b["binding"], b["descriptorType"], b["descriptorCount"]) for b in layout["bindings"]]
    assert found == [(0, 1000351000, 1024), (3, 6, 1), (4, 1, 2)]
    assert layout["pNext"] == [{"sType": 1000351002, "mutableDescriptorTypeLists": [[3, 7], [], []]}]


def test_each_gets_one_row_on_a_driver(pipelines, tmp_path):
    for name, pipeline in pipelines.items():
        (tmp_path / f"{name}.spv").write_bytes(own_spirv(pipeline))
    rows = fossil.run(needs.mesa26(), tmp_path, "navi31", jobs=1)
    assert list(rows["outcome"]) == ["ok"] * len(pipelines)
    assert rows["stage"].is_unique
    assert (rows["Instrs"] > 3).all()


def with_uniform_of_type(opcode):
    """The empty compute shader, with a variable whose type %5 the opcode declares, if there is one."""
    words = [*([3 << 16 | opcode, 5, 2] if opcode else []), 0x40020, 6, 0, 5, 0x4003B, 6, 7, 0]
    added = b"".join(word.to_bytes(4, "little") for word in words)
    module = spirv()
    at = module.index((0x50036).to_bytes(4, "little"))
    return module[:12] + (8).to_bytes(4, "little") + module[16:at] + added + module[at:]


@pytest.mark.parametrize(("opcode", "cause"), [(4163, "OpTypeTensorARM"), (60000, "opcode 60000 declares")])
def test_a_type_that_we_do_not_know_is_unsupported(opcode, cause):
    with pytest.raises(UnsupportedShaderError, match=cause):
        pipeline_for(with_uniform_of_type(opcode))


def test_a_type_that_is_not_there_is_an_error():
    with pytest.raises(CorpusError, match="%5 is used but not declared") as raised:
        pipeline_for(with_uniform_of_type(None))
    assert not isinstance(raised.value, UnsupportedShaderError)


def test_placeholder_matrix_sizes_are_unsupported():
    text = """
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %1 "main"
        OpDecorate %4 SpecId 0
        %2 = OpTypeInt 32 0
        %3 = OpConstant %2 16
        %4 = OpSpecConstant %2 1
        !0x71168 !5 !2 !3 !3 !4 !3 ; OpTypeCooperativeMatrixKHR, which older assemblers lack
        %6 = OpTypeVoid
        %7 = OpTypeFunction %6
        %1 = OpFunction %6 None %7 %8 = OpLabel OpReturn OpFunctionEnd
    """
    command = [needs.program("spirv-as"), "--preserve-numeric-ids", "-", "-o", "-"]
    module = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    with pytest.raises(UnsupportedShaderError, match="a cooperative matrix is only 16x1"):
        pipeline_for(module)
    assert pipeline_for(module, specialization={0: bytes([16, 0, 0, 0])}).kind == "compute"
