"""A pipeline with all that it depends on, in Fossilize's JSON form."""

import base64
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

Json = dict[str, Any]

NULL_HANDLE = "0" * 16
# The entry point of stages that exist only to complete a loose shader's pipeline. Being part of
# the SPIR-V, the mark survives in an archive.
COMPANION = "fossil_db_companion"
# In a loose shader's pipeline library, the companions that a whole pipeline would also need.
OTHER_STAGES = "otherStages"
# A part of the input digest of every pipeline with companions. Change it whenever they or the way to
# compile them change, or else a comparison with a stored run blames the compiler.
GRAPHICS_FORM = "as a library"

STAGE_NAMES = {
    0x1: "vs",
    0x2: "tcs",
    0x4: "tes",
    0x8: "gs",
    0x10: "fs",
    0x20: "cs",
    0x40: "task",
    0x80: "mesh",
    0x100: "rgen",
    0x200: "rahit",
    0x400: "rchit",
    0x800: "rmiss",
    0x1000: "rint",
    0x2000: "rcall",
}
STAGE_BITS = {name: bit for bit, name in STAGE_NAMES.items()}


class Tag(IntEnum):
    """The kinds of archive entry."""

    APPLICATION = 0
    SAMPLER = 1
    SET_LAYOUT = 2
    PIPELINE_LAYOUT = 3
    MODULE = 4
    RENDER_PASS = 5
    GRAPHICS = 6
    COMPUTE = 7
    LINK = 8
    RAY_TRACING = 9


KINDS = {Tag.GRAPHICS: "graphics", Tag.COMPUTE: "compute", Tag.RAY_TRACING: "raytracing"}

# The JSON member that holds an object. Only a render pass has two to choose from.
SECTIONS = {
    Tag.SAMPLER: ("samplers",),
    Tag.SET_LAYOUT: ("setLayouts",),
    Tag.PIPELINE_LAYOUT: ("pipelineLayouts",),
    Tag.MODULE: ("shaderModules",),
    Tag.RENDER_PASS: ("renderPasses", "renderPasses2"),
    Tag.GRAPHICS: ("graphicsPipelines",),
    Tag.COMPUTE: ("computePipelines",),
    Tag.RAY_TRACING: ("raytracingPipelines",),
}

Key = tuple[Tag, str]


@dataclass(frozen=True, slots=True)
class Record:
    """One Vulkan object: its create-info, in which other objects are named by hash."""

    tag: Tag
    hash: str
    section: str
    info: Json
    spirv: bytes = b""
    label: str = field(default="", compare=False)
    """What a packed pipeline was made from. Fossilize ignores this member of the JSON."""

    def stage_infos(self) -> list[Json]:
        if self.tag is Tag.COMPUTE:
            return [self.info["stage"]]
        if OTHER_STAGES in self.info:
            return sorted([*self.info["stages"], *self.info[OTHER_STAGES]], key=lambda stage: stage["stage"])
        return list(self.info.get("stages", ()))

    def libraries(self) -> list[str]:
        holders = [*self.info.get("pNext", ()), self.info.get("libraryInfo", {})]
        return [library for holder in holders for library in holder.get("libraries", ())]

    def dependencies(self) -> list[Key]:
        info, tag = self.info, self.tag
        if tag in KINDS:
            keys = [
                (Tag.PIPELINE_LAYOUT, info.get("layout", NULL_HANDLE)),
                (Tag.RENDER_PASS, info.get("renderPass", NULL_HANDLE)),
                *[(Tag.MODULE, stage["module"]) for stage in self.stage_infos()],
                *[(tag, library) for library in self.libraries()],
            ]
        elif tag is Tag.PIPELINE_LAYOUT:
            keys = [(Tag.SET_LAYOUT, layout) for layout in info.get("setLayouts", ())]
        elif tag is Tag.SET_LAYOUT:
            bindings = info.get("bindings", ())
            keys = [
                (Tag.SAMPLER, each) for binding in bindings for each in binding.get("immutableSamplers", ())
            ]
        else:
            return []
        return [key for key in keys if key[1] != NULL_HANDLE]


@dataclass(frozen=True, slots=True)
class Stage:
    """One shader of a pipeline."""

    name: str
    entry_point: str
    spirv: bytes
    specialization: dict[int, bytes]
    """The little-endian value of each specialisation constant that the pipeline sets, by SpecId."""
    info: Json
    """The stage's create-info."""

    @property
    def bit(self) -> int:
        """The stage's VkShaderStageFlagBits."""
        return int(self.info["stage"])

    @property
    def reported(self) -> bool:
        """Whether the stage gets a row; a generated companion does not."""
        return self.entry_point != COMPANION


@dataclass(frozen=True, slots=True)
class Pipeline:
    """Everything needed to create one pipeline, on any machine.

    Pipelines from one archive share their dependencies and application. Copy those before changing them.
    """

    record: Record
    dependencies: dict[Key, Record]
    """In an order in which they can be created: each after all that it names."""
    application: Json
    """`applicationInfo` and `physicalDeviceFeatures`, either of which may be empty."""

    @property
    def kind(self) -> str:
        return KINDS[self.record.tag]

    def labelled(self, label: str) -> "Pipeline":
        return replace(self, record=replace(self.record, label=label))

    def stages(self) -> list[Stage]:
        """The pipeline's own stages and those of the libraries that it links."""
        return [self.stage(info) for info in self.stage_infos()]

    def stage_infos(self) -> list[Json]:
        owners = [self.record, *[record for record in self.dependencies.values() if record.tag in KINDS]]
        return [info for owner in owners for info in owner.stage_infos()]

    def stage(self, info: Json) -> Stage:
        return Stage(
            name=STAGE_NAMES.get(info["stage"]) or f"{info['stage']:#x}",
            entry_point=info["name"],
            spirv=self.dependencies[Tag.MODULE, info["module"]].spirv,
            specialization=_specialization(info["specializationInfo"])
            if "specializationInfo" in info
            else {},
            info=info,
        )


def _specialization(info: Json) -> dict[int, bytes]:
    data = base64.b64decode(info.get("data", ""), validate=True)
    values = {}
    for entry in info.get("mapEntries", ()):
        start, end = entry["offset"], entry["offset"] + entry["size"]
        if not 0 <= start <= end <= len(data):
            raise ValueError(f"specialisation constant {entry['constantID']} lies outside its data")
        values[entry["constantID"]] = data[start:end]
    return values
