"""The driver's side of a launch, as the hardware's side sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fossil_check.binary import Binary
from fossil_check.emulator.launch.resources import Resources
from fossil_check.workload import Words, Workload

Key = tuple[str, int]
"""The kind and number of an `Argument`."""


@dataclass
class Setup:
    """What a driver has prepared. The shader's `Launch` says which registers the arguments go to."""

    scalars: dict[Key, int] = field(default_factory=dict)  # user SGPRs, of kinds that the driver names
    undefined: frozenset[str] = frozenset()  # kinds that hold poison where `scalars` lacks them
    parameters: dict[int, Words] = field(default_factory=dict)  # by 4 * parameter + channel: [vertex, lane]
    vertex_values: dict[Key, Words] = field(default_factory=dict)  # further VGPR arguments, by lane
    after_code: bytes = b""  # what lies directly behind the code, for `s_getpc_b64` to find
    enables_workgroup_z: bool = True  # otherwise it is 0 in the register that it shares with y
    low_pointers: bool = False  # the shader gives 32-bit pointers a high half of 0, not ADDRESS_HIGH
    signed_front_face: bool = False  # a back face gives -1.0, and otherwise 0
    packed_parameters: frozenset[int] = frozenset()  # each channel has two f16, interpolated separately
    per_vertex_parameters: frozenset[int] = frozenset()  # the shader gets the three vertices' own values
    packed_targets: frozenset[int] = frozenset()  # gfx1100: the MRTs that take two channels in a register
    primitive_vertices: int = 3  # how many of a primitive's indices an NGG shader must pass on
    culls: bool = False  # an NGG shader may drop primitives; `Result.survivors` has the vertices left
    allocates_itself: bool = False  # NGG passthrough needs no GS_ALLOC_REQ, as on gfx1100 it never does
    shared_vgprs: range = range(0)  # gfx10: the numbers of those that the halves of a wave of 64 share


Driver = Callable[[Binary, Workload, Resources], Setup]
"""Puts descriptor sets and other tables into `Resources.memory`."""
