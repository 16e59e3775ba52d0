"""What the model is given: a pipeline's state, and what the driver says of each shader."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fossil_check.drivers.radv.rasteriser import Rasteriser
from fossil_check.workload import Workload
from fossil_spirv.pipeline import Pipeline, Stage

_MAX_SAMPLES = 8  # of the images that RADV can make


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
    rasteriser: Rasteriser = field(default_factory=Rasteriser)
    color_formats: tuple[int, ...] = ()  # a VkFormat by location, or 0
    vertex_strides: Mapping[int, int] = field(default_factory=dict)  # by binding, where they are static
    primitive_vertices: int = 3
    robust: bool = False  # the application enables robustBufferAccess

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
    mesa: int  # the major version
    wave_size: int
    vgprs: int
    lds_bytes: int
    scratch_bytes: int  # of a wave
    nir: str
    aco_ir: str
    assembly: str


class Unsure(Exception):
    """The model cannot tell how RADV would launch this shader. The message says why."""
