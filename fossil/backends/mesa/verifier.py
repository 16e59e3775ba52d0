"""Verification of RADV's code in a worker: from a pipeline and its listings to what the model takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from fossil.backends import state as graphics
from fossil.backends.base import Listing, Row, VerifyRequest
from fossil.backends.verdicts import packed, verdicts_on
from fossil_check.drivers.radv import Executable, LayoutBinding, RadvCode, Release, State, listed_texts
from fossil_check.emulator.chips import CHIPS
from fossil_check.verdict import Verdict
from fossil_datasets import NULL_HANDLE, Json, Pipeline, Tag
from fossil_datasets.loose.synthesis import with_tame_companion
from fossil_reports.names.chips import processor_of
from fossil_reports.names.statistics import SUBGROUP_SIZE
from fossil_spirv import vulkan
from fossil_spirv.errors import Unsupported
from fossil_spirv.pipeline import Stage

_MUTABLE = vulkan.number("VK_DESCRIPTOR_TYPE_MUTABLE_EXT")
_MUTABLE_TYPES = vulkan.structure_type("VkMutableDescriptorTypeCreateInfoEXT")
_YCBCR_CONVERSION = vulkan.structure_type("VkSamplerYcbcrConversionCreateInfo")
_ROBUSTNESS = vulkan.structure_type("VkPipelineRobustnessCreateInfo")
_ROBUSTNESS_DISABLED = vulkan.number("VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED")
_DYNAMIC_CULL_MODE = vulkan.number("VK_DYNAMIC_STATE_CULL_MODE")
_DYNAMIC_STRIDE = vulkan.number("VK_DYNAMIC_STATE_VERTEX_INPUT_BINDING_STRIDE")
_DYNAMIC_SAMPLES = vulkan.number("VK_DYNAMIC_STATE_RASTERIZATION_SAMPLES_EXT")

Releases = Mapping[str, Release]
"""By stage. One that is missing is not executed."""
Lister = Callable[[Pipeline], tuple[list[Row], list[Listing]]]
"""Compiles a pipeline, and gives rows and listings for its companion stages too."""


def verify_pipeline(
    content: Pipeline, compile_listed: Lister, chip: str, releases: Releases, request: VerifyRequest
) -> list[Verdict] | list[Row]:
    """A verdict for each shader that is wanted, or the rows that say why there is no code."""
    rows, listings = compile_listed(content)
    if any(row.outcome != "ok" for row in rows):
        return rows
    wanted = [row.stage for row in rows if request.wants(row.stage) and not _is_companion(row.stage, content)]
    stages = [cast(Stage, stage) for stage in wanted if stage in graphics.STAGES]
    found, reason = [], "only vertex, fragment and compute shaders are executed"
    try:
        _target(chip)
        if stages:
            code = model_inputs(content, (rows, listings), compile_listed, chip, releases)
            found = verdicts_on(code, stages, request, (code, stages))
    except Unsupported as lack:
        reason = f"{lack} is not modelled"
    by_stage = {verdict.stage: verdict for verdict in found}
    return [by_stage.get(stage) or Verdict(stage, "unsupported", reason) for stage in wanted]


def packed_code(content: Pipeline, compile_listed: Lister, chip: str, releases: Releases) -> bytes | None:
    rows, _ = compiled = compile_listed(content)
    try:
        is_whole = all(row.outcome == "ok" for row in rows)
        return packed(model_inputs(content, compiled, compile_listed, chip, releases)) if is_whole else None
    except Unsupported:
        return None


def model_inputs(
    content: Pipeline,
    compiled: tuple[list[Row], list[Listing]],
    compile_listed: Lister,
    chip: str,
    releases: Releases,
) -> RadvCode:
    """Raises Unsupported."""
    target, (rows, listings) = _target(chip), compiled
    if {(stage.name, stage.reported) for stage in content.stages()} == {("vs", False), ("fs", True)}:
        content, rows, listings = _with_tame_companion(content, rows, compile_listed)
    executables = [
        _executable(row, listings, target, releases) for row in rows if row.stage in graphics.STAGES
    ]
    return RadvCode(_state(content), executables)


def _is_companion(executable: str, content: Pipeline) -> bool:
    """An executable of merged stages, such as `vs_gs`, is the user's if one of them is."""
    reported = {stage.name: stage.reported for stage in content.stages()}
    own = [reported[part] for part in executable.split("_") if part in reported]
    return bool(own) and not any(own)


def _with_tame_companion(
    content: Pipeline, rows: list[Row], compile_listed: Lister
) -> tuple[Pipeline, list[Row], list[Listing]]:
    """A loose fragment shader's own companion feeds it numbers that overflow everything."""
    tame = with_tame_companion(content)
    again, listings = compile_listed(tame)
    if len({row.code_hash for row in (*rows, *again) if row.stage == "fs"}) > 1:
        raise Unsupported("a fragment shader whose code depends on its companion's values")
    return tame, again, listings


def _target(chip: str) -> str:
    if emulated := CHIPS.get(processor_of(chip)):
        return emulated.name
    raise Unsupported(f"the instruction set of {chip}")


def _executable(row: Row, listings: Sequence[Listing], target: str, releases: Releases) -> Executable:
    texts = {listing.name: listing.text for listing in listings if listing.stage == row.stage}
    wave_size, vgprs, lds, scratch = (
        int(row.statistics[name]) for name in (SUBGROUP_SIZE, "VGPRs", "LDS", "Scratch")
    )
    return Executable(
        cast(Stage, row.stage),
        target,
        releases.get(row.stage),
        wave_size,
        vgprs,
        lds,
        scratch,
        *listed_texts(texts),
    )


def _state(content: Pipeline) -> State:
    if graphics.uses_descriptor_heap(content.record.info):
        raise Unsupported("a descriptor heap")
    stages = content.stages()
    pipeline = graphics.pipeline_of(content, [stage for stage in stages if stage.name in graphics.STAGES])
    pipeline = replace(pipeline, linked=graphics.is_linked(content, len(stages)))
    parts = graphics.parts_of(content)
    vertex_input, output = parts.get(graphics.VERTEX_INPUT, {}), parts.get(graphics.FRAGMENT_OUTPUT)
    bindings = vertex_input.get("vertexInputState", {}).get("bindings", ())
    layouts = list(_layouts(content))
    ranges = [each for layout in layouts for each in layout.get("pushConstantRanges", ())]
    has_strides = _DYNAMIC_STRIDE not in graphics.dynamic_states(vertex_input)
    state = State(
        pipeline,
        bindings=tuple(sorted({binding for layout in layouts for binding in _bindings(layout, content)})),
        push_constant_bytes=max((each["offset"] + each["size"] for each in ranges), default=0),
        companions=tuple(cast(Stage, stage.name) for stage in stages if not stage.reported),
        other_stages=any(stage.name not in graphics.STAGES for stage in stages),
        samples=_samples(parts),
        topology=vertex_input.get("inputAssemblyState", {}).get("topology"),
        cull_mode=_cull_mode(parts.get(graphics.PRE_RASTERIZATION, {})),
        color_formats=tuple(graphics.attachment_formats(output, content)) if output else (),
        vertex_strides={each["binding"]: each["stride"] for each in bindings if has_strides},
        robust=_is_robust(content),
    )
    return (
        state.with_alpha_to_one()
        if output and output.get("multisampleState", {}).get("alphaToOneEnable")
        else state
    )


def _layouts(content: Pipeline) -> Iterator[Json]:
    """A link's sets may be spread over the layouts of its libraries."""
    for record in content.dependencies.values():
        if record.tag is Tag.PIPELINE_LAYOUT:
            yield record.info


def _bindings(layout: Json, content: Pipeline) -> Iterator[LayoutBinding]:
    for number, handle in enumerate(layout.get("setLayouts", ())):
        info = {} if handle == NULL_HANDLE else content.dependencies[Tag.SET_LAYOUT, handle].info
        mutable_types = graphics.extension(info, _MUTABLE_TYPES).get("mutableDescriptorTypeLists", ())
        for index, binding in enumerate(info.get("bindings", ())):
            type_ = binding["descriptorType"]
            samplers = tuple(each for each in binding.get("immutableSamplers", ()) if each != NULL_HANDLE)
            if any(
                graphics.extension(content.dependencies[Tag.SAMPLER, each].info, _YCBCR_CONVERSION)
                for each in samplers
            ):
                raise Unsupported("a YCbCr sampler")
            types = tuple(mutable_types[index]) if type_ == _MUTABLE else (type_,)
            yield LayoutBinding(number, binding["binding"], types, binding["descriptorCount"], samplers)


def _samples(parts: dict[int, Json]) -> int | None:
    for part in (graphics.FRAGMENT_OUTPUT, graphics.FRAGMENT_SHADER):
        info = parts.get(part, {})
        if "multisampleState" in info and _DYNAMIC_SAMPLES not in graphics.dynamic_states(info):
            return int(info["multisampleState"]["rasterizationSamples"])
    return None


def _cull_mode(info: Json) -> int | None:
    is_static = _DYNAMIC_CULL_MODE not in graphics.dynamic_states(info)
    return info.get("rasterizationState", {}).get("cullMode") if is_static else None


def _is_robust(content: Pipeline) -> bool:
    """Whether vertex fetches are."""
    own = graphics.extension(content.record.info, _ROBUSTNESS).get("vertexInputs")
    if own:
        return bool(own != _ROBUSTNESS_DISABLED)
    return bool(content.application["physicalDeviceFeatures"].get("robustBufferAccess"))
