import copy
from dataclasses import make_dataclass, replace

import pytest

from fossil.backends.builtin.revision import as_record, unknown_fields
from fossil.backends.state import compiler_pipeline
from fossil_datasets import CorpusError, Tag, open_corpus
from fossil_datasets.loose.synthesis import pipeline_for
from fossil_spirv.errors import Unsupported
from tests.support import needs

RGBA8, RG16F, R32F, RGBA16, R11G11B10, RGBA8_UINT = 37, 83, 100, 91, 122, 41
BLEND = {
    "colorWriteMask": 15,
    "blendEnable": 1,
    "colorBlendOp": 0,
    "srcColorBlendFactor": 1,
    "dstColorBlendFactor": 0,
    "srcAlphaBlendFactor": 1,
    "dstAlphaBlendFactor": 0,
}


def pipelines(folder):
    return {item.name: item.pipeline() for item in open_corpus([needs.shared(f"corpus/{folder}")]).items}


@pytest.fixture(scope="module")
def plain():
    corpus = open_corpus([needs.shared("corpus/sascha-willems")])
    return next(item for item in corpus.items if item.name == "44517d93e149b398").pipeline()


def changed(content, **state):
    return compiler_pipeline(
        replace(content, record=replace(content.record, info=content.record.info | state))
    )


def test_a_render_pass_pipeline(plain):
    pipeline = compiler_pipeline(plain)
    assert [shader.stage for shader in pipeline.shaders] == ["vs", "fs"]
    assert pipeline.attributes[1] == (1, 0, 12, 103, False)
    assert pipeline.color_targets == ((0, 15, True),)
    assert pipeline.linked and not pipeline.draws_points


@pytest.mark.parametrize(
    ("formats", "blend", "dynamic", "expected"),
    [
        ([RG16F, 0, R32F], {}, [], [(0, 3, True), (2, 1, False)]),
        ([RGBA16, RGBA8_UINT, R11G11B10], {}, [], [(0, 15, False), (1, 15, False), (2, 7, True)]),
        ([RGBA8], {"colorWriteMask": 5}, [], [(0, 5, True)]),
        ([RGBA8], {"colorWriteMask": 0}, [], []),
        ([RGBA8], {"colorWriteMask": 0}, [1000455012], [(0, 15, True)]),
        ([R11G11B10], {"dstColorBlendFactor": 7}, [], [(0, 15, True)]),
        ([R11G11B10], {"dstColorBlendFactor": 7, "blendEnable": 0}, [], [(0, 7, True)]),
        ([R11G11B10], {"dstColorBlendFactor": 7, "blendEnable": 0}, [1000455010], [(0, 15, True)]),
        ([RGBA8], {"dstColorBlendFactor": 16}, [], [(0, 15, True), (1, 15, True)]),
        ([RG16F, R32F], {}, [1000455011], [(0, 11, True), (1, 9, False)]),
        ([], {}, [1000455008], [(0, 8, False)]),
    ],
)
def test_colour_targets(plain, formats, blend, dynamic, expected):
    pipeline = changed(
        plain,
        renderPass="0" * 16,
        pNext=[{"sType": 1000044002, "colorAttachmentFormats": formats}],
        colorBlendState={"attachments": [BLEND | blend] * len(formats)},
        dynamicState={"dynamicState": dynamic},
    )
    assert list(pipeline.color_targets) == expected


def test_points_and_instances(plain):
    assert changed(plain, inputAssemblyState={"topology": 0}).draws_points
    assert changed(plain, rasterizationState={"polygonMode": 2}).draws_points
    state = copy.deepcopy(plain.record.info["vertexInputState"])
    state["bindings"][0]["inputRate"] = 1
    assert all(each.per_instance for each in changed(plain, vertexInputState=state).attributes)
    state["pNext"] = [{"sType": 1000190001, "vertexBindingDivisors": [{"binding": 0, "divisor": 3}]}]
    with pytest.raises(Unsupported, match="divisor"):
        changed(plain, vertexInputState=state)


def test_inconsistent_state_is_an_error_of_the_corpus(plain):
    with pytest.raises(CorpusError, match="state is incomplete"):
        changed(plain, subpass=9)


def test_dynamic_state_is_unknown():
    pipeline = compiler_pipeline(pipelines("zink")["86e63309e60d22f3"])
    assert pipeline.attributes is None and pipeline.draws_points
    assert pipeline.color_targets[0] == (0, 15, True)


def test_libraries_are_linked_only_with_link_time_optimisation():
    found = pipelines("libraries")
    library, fast, optimised = (
        compiler_pipeline(found[name])
        for name in ("5296180f3bbb6e4d", "307efe56d739685d", "83af9bec4d236c5d")
    )
    assert (library.linked, fast.linked, optimised.linked) == (False, False, True)
    assert library.color_targets is None and optimised.color_targets == ((0, 15, True),)
    with pytest.raises(Unsupported, match="a mesh stage"):
        compiler_pipeline(found["29788f2be71a96da"])


def test_a_loose_shader_goes_alone_with_the_state_that_a_driver_gets(plain):
    for (tag, _), record in plain.dependencies.items():
        if tag is Tag.MODULE:
            pipeline = compiler_pipeline(pipeline_for(record.spirv))
            [shader] = pipeline.shaders
            assert shader.spirv == record.spirv
            assert (pipeline.linked, pipeline.draws_points) == (False, False)
            assert pipeline.color_targets == ((0, 15, True),)
            assert pipeline.attributes is not None


def test_a_loose_shader_that_reads_its_view_is_multiview():
    [item] = open_corpus([needs.shared("faults/hardware/multiview.vert")]).items
    assert compiler_pipeline(item.pipeline()).multiview is True


def test_a_required_subgroup_size_reaches_the_shader():
    items = open_corpus([needs.shared("corpus/libraries")]).items
    computes = [item.pipeline() for item in items if item.origin.stage_names() == ["cs"]]
    assert 32 in {compiler_pipeline(each).shaders[0].subgroup_size for each in computes}


def test_a_compiler_from_before_the_newer_state_still_gets_the_rest():
    released = make_dataclass(
        "Pipeline", ("shaders", "attributes", "color_targets", "linked", "draws_points")
    )
    [item] = open_corpus([needs.shared("faults/hardware/multiview.vert")]).items
    todays = compiler_pipeline(item.pipeline())
    assert unknown_fields(released, todays) != []
    assert [shader.stage for shader in as_record(released, todays).shaders] == ["vs"]
