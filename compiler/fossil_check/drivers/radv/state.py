"""What the model is given: a pipeline's state, and what the driver says of each shader."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fossil_check.drivers.radv.rasteriser import Rasteriser
from fossil_check.drivers.radv.releases import Release
from fossil_check.workload import Workload
from fossil_spirv.pipeline import Pipeline, Stage
from fossil_spirv.vulkan import number

_MAX_SAMPLES = 8  # of the images that RADV can make
_POINTS_AND_LINES = {
    number(f"VK_PRIMITIVE_TOPOLOGY_{name}"): 1 if name == "POINT_LIST" else 2
    for name in (
        "POINT_LIST",
        "LINE_LIST",
        "LINE_STRIP",
        "LINE_LIST_WITH_ADJACENCY",
        "LINE_STRIP_WITH_ADJACENCY",
    )
}
_ONLY_FACE = {1: False, 2: True}  # by the cull mode: whether what is left faces the front
_RGB = 7
_LISTINGS = "NIR Shader(s)", "ACO IR", "Assembly"


class LayoutBinding(NamedTuple):
    """A binding of the pipeline layout."""

    set: int
    binding: int
    types: tuple[int, ...]  # a VkDescriptorType; for a mutable binding, those that it may hold
    descriptors: int  # of an inline uniform block, its bytes
    immutable_samplers: tuple[str, ...] = ()  # equal names for equal samplers


@dataclass(frozen=True)
class State:
    pipeline: Pipeline
    """With every vertex, fragment and compute shader, companions included."""
    bindings: tuple[LayoutBinding, ...] = ()
    push_constant_bytes: int = 0
    companions: tuple[Stage, ...] = ()  # stages that only complete a loose shader's pipeline
    other_stages: bool = False  # a tessellation, geometry or mesh stage feeds the rasteriser
    # None is state that is dynamic or unknown.
    samples: int | None = None
    topology: int | None = None
    cull_mode: int | None = None
    color_formats: tuple[int, ...] = ()  # a VkFormat by location, or 0
    vertex_strides: Mapping[int, int] = field(default_factory=dict)  # by binding, where they are static
    robust: bool = False  # the application enables robustBufferAccess

    @property
    def primitive_vertices(self) -> int:
        return 3 if self.topology is None else _POINTS_AND_LINES.get(self.topology, 3)

    @property
    def rasteriser(self) -> Rasteriser:
        """Points and lines face the front. So may all primitives, if a later stage picks them."""
        if self.primitive_vertices < 3 and not self.other_stages:
            return Rasteriser(self.samples, front_face=True)
        return Rasteriser(self.samples, _ONLY_FACE.get(self.cull_mode or 0, self.other_stages or None))

    def with_alpha_to_one(self) -> "State":
        """Nothing then sees the alpha that the shader exports."""
        targets = (each._replace(channels=each.channels & _RGB) for each in self.pipeline.color_targets or ())
        return replace(self, pipeline=replace(self.pipeline, color_targets=tuple(targets)))

    def constrain(self, workload: Workload, _attempt: int) -> Workload:
        """Makes a workload one that can occur under this state."""
        immutable = frozenset((each.set, each.binding) for each in self.bindings if each.immutable_samplers)
        images = {
            key: replace(image, samples=min(image.samples, _MAX_SAMPLES))
            for key, image in workload.images.items()
        }
        return self.rasteriser.constrain(replace(workload, images=images, immutable_samplers=immutable))


class Executable(NamedTuple):
    """One shader as RADV reports it."""

    stage: Stage
    target: str  # such as gfx1030
    release: Release | None  # if one is known to fit this kind of shader
    wave_size: int
    vgprs: int
    lds_bytes: int
    scratch_bytes: int  # of a wave
    nir: str
    aco_ir: str
    assembly: str


def listed_texts(listings: Mapping[str, str]) -> tuple[str, str, str]:
    """The last three fields of an Executable, from the driver's representations by their names."""
    nir, aco_ir, assembly = (listings.get(name, "") for name in _LISTINGS)
    return nir, aco_ir, assembly


class Unsure(Exception):
    """The model cannot tell how RADV would launch this shader. The message says why."""
