"""Captures with what DXVK, vkd3d-proton and Zink write, made by editing real ones, on Mesa 25."""

import subprocess
from copy import deepcopy
from dataclasses import replace

import pytest

import fossil
from fossil_datasets import Record, Tag, open_corpus
from fossil_datasets.loose.synthesis import pipeline_for
from fossil_datasets.pack import write_archive
from tests.support import needs

COMPUTE, GRAPHICS, MESH = "fe0d6dec509eaaa7", "e4d12465504d932f", "29788f2be71a96da"
EDITS = {}


def edit(base, outcome, expected):
    """`expected` is part of the message, or for an `ok` pipeline whether its code changes."""

    def register(function):
        EDITS[function.__name__] = base, function, outcome, expected

    return register


def only(pipeline, tag):
    [record] = [record for record in pipeline.dependencies.values() if record.tag == tag]
    return record.info


def chain(info, **struct):
    info.setdefault("pNext", []).append(struct)


def mutable_binding_first(pipeline, types):
    layout = only(pipeline, Tag.SET_LAYOUT)
    layout["bindings"][0]["descriptorType"] = 1000351000
    layout["bindings"].append({"descriptorType": 7, "descriptorCount": 1, "stageFlags": 32, "binding": 1})
    chain(layout, sType=1000351002, mutableDescriptorTypeLists=[types, []])


def with_sampler(pipeline, **struct):
    info = {"flags": 0, "minFilter": 0, "magFilter": 0, "maxLod": 0.0, "pNext": [struct]}
    pipeline.dependencies[Tag.SAMPLER, "5" * 16] = Record(Tag.SAMPLER, "5" * 16, "samplers", info)
    binding = {"descriptorType": 1, "descriptorCount": 1, "stageFlags": 32, "binding": 1}
    only(pipeline, Tag.SET_LAYOUT)["bindings"].append(binding | {"immutableSamplers": ["5" * 16]})


@edit(COMPUTE, "ok", True)
def mutable_descriptors(pipeline):
    mutable_binding_first(pipeline, [2, 7])


@edit(COMPUTE, "unsupported", "VK_DESCRIPTOR_TYPE_SAMPLE_WEIGHT_IMAGE_QCOM")
def mutable_descriptor_of_another_vendor(pipeline):
    mutable_binding_first(pipeline, [7, 1000440000])


@edit(COMPUTE, "ok", False)
def descriptor_buffer(pipeline):
    only(pipeline, Tag.SET_LAYOUT)["flags"] = 0x10
    pipeline.record.info["pNext"][0]["flags"] |= 0x2000_0000


@edit(COMPUTE, "ok", True)
def optimisation_enabled_in_flags_2(pipeline):
    pipeline.record.info["pNext"][0]["flags"] = 0


@edit(COMPUTE, "ok", False)
def fails_unless_cached(pipeline):
    pipeline.record.info["pNext"][0]["flags"] |= 0x100


@edit(COMPUTE, "ok", True)
def required_subgroup_size(pipeline):
    chain(pipeline.record.info["stage"], sType=1000225001, requiredSubgroupSize=32)


@edit(COMPUTE, "unsupported", "subgroup size of 16")
def subgroup_size_of_another_vendor(pipeline):
    chain(pipeline.record.info["stage"], sType=1000225001, requiredSubgroupSize=16)


@edit(COMPUTE, "ok", False)
def custom_border_colour(pipeline):
    with_sampler(pipeline, sType=1000287000, customBorderColor=[1, 2, 3, 4], format=0)


@edit(COMPUTE, "ok", False)
def ycbcr_conversion(pipeline):
    components = [0, 0, 0, 0]
    with_sampler(pipeline, sType=1000156000, format=1000156003, ycbcrModel=2, components=components)


@edit(COMPUTE, "unsupported", "maxPushConstantsSize")
def too_many_push_constants(pipeline):
    only(pipeline, Tag.PIPELINE_LAYOUT)["pushConstantRanges"] = [
        {"stageFlags": 32, "offset": 0, "size": 4096}
    ]


@edit(COMPUTE, "unsupported", "maxDescriptorSetStorageBuffersDynamic")
def too_many_dynamic_buffers(pipeline):
    only(pipeline, Tag.SET_LAYOUT)["bindings"][0] |= {"descriptorType": 9, "descriptorCount": 100}


@edit(COMPUTE, "unsupported", "mix of mutable descriptor types")
def mutable_inline_block(pipeline):
    mutable_binding_first(pipeline, [7, 1000138000])


@edit(GRAPHICS, "unsupported", "maxMultiviewViewCount is 8; the pipeline needs 9")
def too_many_views(pipeline):
    only(pipeline, Tag.RENDER_PASS)["subpasses"][0]["viewMask"] = 0x100


@edit(COMPUTE, "unsupported", "VkPipelineCreateFlags2 value")
def unknown_flag(pipeline):
    pipeline.record.info["pNext"][0]["flags"] |= 1 << 62


@edit(COMPUTE, "unsupported", "capability Kernel")
def opencl_capability(pipeline):
    [(key, module)] = [entry for entry in pipeline.dependencies.items() if entry[1].tag == Tag.MODULE]
    capability = bytes([17, 0, 2, 0, 6, 0, 0, 0])
    spirv = module.spirv[:20] + capability + module.spirv[20:]
    pipeline.dependencies[key] = replace(module, info={"flags": 0, "codeSize": len(spirv)}, spirv=spirv)


@edit(GRAPHICS, "ok", False)
def fixed_viewport_and_scissor(pipeline):
    pipeline.record.info["viewportState"] |= {
        "viewports": [{"x": 0.0, "y": 0.0, "width": 8.0, "height": 8.0, "minDepth": 0.0, "maxDepth": 1.0}],
        "scissors": [{"x": 0, "y": 0, "width": 8, "height": 8}],
    }
    pipeline.record.info["multisampleState"]["sampleMask"] = [0xFFFF_FFFF]


@edit(GRAPHICS, "ok", True)
def vertex_divisor(pipeline):
    state = pipeline.record.info["vertexInputState"]
    state["bindings"][0]["inputRate"] = 1
    divisors = [{"binding": 0, "divisor": 3}]
    chain(state, sType=1000190001, vertexBindingDivisorCount=1, vertexBindingDivisors=divisors)


@edit(GRAPHICS, "ok", True)
def multiview_in_render_pass_2(pipeline):
    only(pipeline, Tag.RENDER_PASS)["subpasses"][0]["viewMask"] = 3
    only(pipeline, Tag.RENDER_PASS)["correlatedViewMasks"] = [3]


@edit(MESH, "ok", True)
def remapped_attachment(pipeline):
    pipeline.record.info["pNext"][0]["colorAttachmentFormats"] = [37]
    chain(
        pipeline.record.info, sType=1000232001, colorAttachmentCount=1, colorAttachmentLocations=[0xFFFF_FFFF]
    )


@edit(GRAPHICS, "unsupported", "sType 1000999000")
def unknown_struct(pipeline):
    chain(pipeline.record.info["rasterizationState"], sType=1000999000)


@edit(GRAPHICS, "unsupported", "member novelty of VkPipelineRasterizationStateCreateInfo")
def unknown_member(pipeline):
    pipeline.record.info["rasterizationState"]["novelty"] = 1


@edit(GRAPHICS, "unsupported", "lacks VkPipelineCoverageToColorStateCreateInfoNV")
def struct_of_another_vendor(pipeline):
    chain(pipeline.record.info["multisampleState"], sType=1000149000, coverageToColorEnable=1)


@edit(GRAPHICS, "unsupported", "lacks VK_DYNAMIC_STATE_VIEWPORT_W_SCALING_NV")
def dynamic_state_of_another_vendor(pipeline):
    pipeline.record.info["dynamicState"]["dynamicState"].append(1000087000)


@edit(GRAPHICS, "unsupported", "VK_FORMAT_BC1_RGB_UNORM_BLOCK as a vertex attribute")
def compressed_vertices(pipeline):
    pipeline.record.info["vertexInputState"]["attributes"][0]["format"] = 131


@edit(GRAPHICS, "error", "scissorCount .* is 9, but there are 1")
def count_beyond_its_list(pipeline):
    scissors = [{"x": 0, "y": 0, "width": 8, "height": 8}]
    pipeline.record.info["viewportState"] |= {"scissorCount": 9, "scissors": scissors}


@edit(GRAPHICS, "error", "has no subpass 4")
def missing_subpass(pipeline):
    pipeline.record.info["subpass"] = 4


@edit(GRAPHICS, "error", "malformed")
def text_for_a_number(pipeline):
    pipeline.record.info["rasterizationState"]["lineWidth"] = "wide"


def originals():
    items = open_corpus([needs.shared("corpus/libraries")]).items
    return {item.name: deepcopy(item.pipeline()) for item in items}


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edited")
    pipelines = originals()
    write_archive(folder / "original.foz", pipelines.values())
    for name, (base, function, *_) in EDITS.items():
        pipeline = deepcopy(pipelines[base])
        function(pipeline)
        write_archive(folder / f"{name}.foz", [pipeline])
    return fossil.run(needs.mesa25(), folder, "navi21")


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_capture(replayed, name):
    base, _, outcome, expected = EDITS[name]
    rows = replayed[replayed["app"] == name]
    assert set(rows["outcome"]) == {outcome}, rows["message"].tolist()
    if outcome == "ok":
        original = replayed[(replayed["app"] == "original") & (replayed["pipeline"] == base)]
        assert (rows["code_hash"].tolist() != original["code_hash"].tolist()) == expected
    else:
        assert rows["message"].str.contains(expected).all(), rows["message"].tolist()


def test_an_unknown_feature_struct_is_only_a_warning(tmp_path, capsys):
    pipeline = originals()[COMPUTE]
    chain(pipeline.application["physicalDeviceFeatures"], sType=1000999000, novelty=1)
    write_archive(tmp_path / "new.foz", [pipeline])
    assert fossil.run(needs.mesa25(), tmp_path, "navi21")["outcome"].tolist() == ["ok"]
    assert (
        "warning: an application enables features that the replayer does not know" in capsys.readouterr().err
    )


def test_a_task_stage_compiles_only_where_the_chip_has_one(tmp_path):
    source = (
        "#version 460\n#extension GL_EXT_mesh_shader: require\nvoid main() { EmitMeshTasksEXT(2, 1, 1); }"
    )
    compile_task = [needs.program("glslangValidator"), "--target-env", "vulkan1.3", "--stdin", "-S", "task"]
    subprocess.run([*compile_task, "-o", tmp_path / "task.spv"], input=source.encode(), check=True)
    pipeline = originals()[MESH]
    spirv = (tmp_path / "task.spv").read_bytes()
    module = Record(Tag.MODULE, "7" * 16, "shaderModules", {"flags": 0, "codeSize": len(spirv)}, spirv)
    pipeline.dependencies[Tag.MODULE, module.hash] = module
    pipeline.record.info["stages"].insert(
        0, {"flags": 0, "name": "main", "module": module.hash, "stage": 0x40}
    )
    write_archive(tmp_path / "task.foz", [pipeline])
    rows = fossil.run(needs.mesa25(), tmp_path / "task.foz", ["navi21", "navi10"])
    assert sorted(rows[["target", "stage", "outcome"]].values.tolist()) == [
        ["navi10", "*", "unsupported"],
        ["navi21", "fs", "ok"],
        ["navi21", "mesh", "ok"],
        ["navi21", "task", "ok"],
    ]


@pytest.mark.parametrize("environment", ["vulkan1.0", "vulkan1.3"])
def test_a_workgroup_must_fit_the_device_once_it_is_specialised(tmp_path, environment):
    source = "#version 450\nlayout(local_size_x_id = 3, local_size_y = 16) in; void main() {}"
    command = [needs.program("glslangValidator"), "--target-env", environment, "--stdin", "-S", "comp"]
    subprocess.run([*command, "-o", tmp_path / "a.spv"], input=source.encode(), check=True)
    spirv = (tmp_path / "a.spv").read_bytes()
    sizes = [{3: width.to_bytes(4, "little")} for width in (64, 65, 1025)]
    write_archive(tmp_path / "a.foz", [pipeline_for(spirv, specialization=size) for size in sizes])
    assert fossil.run(needs.mesa25(), tmp_path / "a.foz", "navi21", jobs=1)["message"].fillna(
        ""
    ).tolist() == [
        "",
        "the device's maxComputeWorkGroupInvocations is 1024; the pipeline needs 1040",
        "the device's maxComputeWorkGroupSize[0] is 1024; the pipeline needs 1025",
    ]
