"""The two ways to compile a loose shader's graphics pipeline.

A driver that links the fragment shader with the stage before it moves arithmetic and constants between
them, and what lands in a companion is in no row. It cannot do that across pipeline libraries. So the
pipeline is recorded as the one library that holds the user's shader. The companions on the other side
of the rasteriser stand in a member that Fossilize ignores, for drivers that have no libraries.
"""

from dataclasses import replace

from fossil_datasets.pipeline import COMPANION, OTHER_STAGES, STAGE_BITS, Json, Pipeline, Tag
from fossil_spirv.vulkan import number, structure_type

_LIBRARY = number("VK_PIPELINE_CREATE_LIBRARY_BIT_KHR")
_LIBRARY_INFO = structure_type("VkGraphicsPipelineLibraryCreateInfoEXT")
_FLAGS_2 = structure_type("VkPipelineCreateFlags2CreateInfo")
_VERTEX_INPUT, _PRE_RASTERIZATION, _FRAGMENT_SHADER, _FRAGMENT_OUTPUT = 1, 2, 4, 8


def has_companions(pipeline: Pipeline) -> bool:
    record = pipeline.record
    return record.tag is Tag.GRAPHICS and any(stage["name"] == COMPANION for stage in record.stage_infos())


def _flagged(info: Json, is_library: bool) -> Json:
    """Flags in the chain replace those of the create-info."""

    def flagged(holder: Json) -> Json:
        return holder | {"flags": holder["flags"] & ~_LIBRARY | _LIBRARY * is_library}

    chain = [each for each in info.get("pNext", ()) if each["sType"] != _LIBRARY_INFO]
    return flagged(info) | {"pNext": [flagged(each) if each["sType"] == _FLAGS_2 else each for each in chain]}


def library_info(whole: Json) -> Json:
    """From the create-info of a whole pipeline."""
    fragment = [stage for stage in whole["stages"] if stage["stage"] == STAGE_BITS["fs"]]
    earlier = [stage for stage in whole["stages"] if stage not in fragment]
    if any(stage["name"] != COMPANION for stage in fragment):
        own, others, parts = fragment, earlier, _FRAGMENT_SHADER | _FRAGMENT_OUTPUT
    else:
        own, others = earlier, fragment
        parts = _PRE_RASTERIZATION | _VERTEX_INPUT * ("vertexInputState" in whole)
    library = _flagged(whole, is_library=True) | {"stages": own, OTHER_STAGES: others}
    library["pNext"].append({"sType": _LIBRARY_INFO, "flags": parts})
    return library


def as_linked(pipeline: Pipeline) -> Pipeline:
    """A whole pipeline, with every companion. A captured one stays as it is."""
    if OTHER_STAGES not in pipeline.record.info:
        return pipeline
    info = _flagged(pipeline.record.info, is_library=False) | {"stages": pipeline.record.stage_infos()}
    del info[OTHER_STAGES]
    return replace(pipeline, record=replace(pipeline.record, info=info))


def as_library(pipeline: Pipeline) -> Pipeline:
    """Only the user's side of the rasteriser. A captured pipeline stays as it is."""
    if not has_companions(pipeline):
        return pipeline
    # Earlier releases packed whole pipelines.
    info = library_info(as_linked(pipeline).record.info)
    unused = {(Tag.MODULE, stage["module"]) for stage in info.pop(OTHER_STAGES)}
    dependencies = {key: record for key, record in pipeline.dependencies.items() if key not in unused}
    return Pipeline(replace(pipeline.record, info=info), dependencies, pipeline.application)
