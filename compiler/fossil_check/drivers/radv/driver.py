"""What RADV prepares for a draw or dispatch: its tables in memory, and the values of the user SGPRs."""

import struct
from dataclasses import dataclass, field

import numpy as np

from fossil_check.binary import ADDRESS_HIGH, Binary
from fossil_check.drivers.radv.arguments import Key
from fossil_check.drivers.radv.descriptors import Tables
from fossil_check.drivers.radv.listing import Listing
from fossil_check.drivers.radv.releases import Packing, Release
from fossil_check.drivers.radv.state import State
from fossil_check.emulator import Resources, Setup
from fossil_check.emulator.image_descriptors import SAMPLER_TRUNCATES
from fossil_check.workload import IMMUTABLE_SAMPLER, Dispatch, Fragments, Vertices, Words, Workload

_ATTRIBUTE_RING, _SAMPLE_POSITIONS = 160, 168  # bytes into the table of rings
_BACK_FACES = 2
_VIEWPORT = (0x44000000,) * 4  # scale and translation of 512.0, in x and y


@dataclass
class Guess:
    """One way in which RADV may launch a shader."""

    listing: Listing
    state: State
    compiled: Binary
    packing: Packing
    asks_buffer_sizes: bool
    packed_targets: frozenset[int] = frozenset()
    parameters: dict[int, Words] = field(default_factory=dict)  # set before each run of a fragment shader
    culling: bool = False  # of back faces, in an NGG shader that can

    def __call__(self, _: Binary, workload: Workload, resources: Resources) -> Setup:
        tables = Tables(self.state.bindings, self.packing, workload, resources, self.asks_buffer_sizes)
        scalars = _constants(workload, self.listing.release) | self._rings(workload, resources)
        scalars["ngg_state", 0] = self.state.primitive_vertices
        scalars |= {
            ("culling", number): word for number, word in enumerate((self.culling * _BACK_FACES, *_VIEWPORT))
        }
        pushed = workload.push_constants.ljust(self.state.push_constant_bytes, b"\0")
        pushed += bytes(-len(pushed) % 16)
        for kind, number, _register in self.compiled.launch.sgpr_arguments:
            if kind == "set":
                scalars[kind, number] = tables.descriptor_set(number)
            elif kind == "push_constant":
                scalars[kind, number] = int.from_bytes(pushed[4 * number : 4 * number + 4], "little")
            elif (content := self._table(kind, pushed, tables, workload, resources)) is not None:
                scalars[kind, 0], scalars[kind, 1] = resources.pointer(content), ADDRESS_HIGH
        listing, executable = self.listing, self.listing.executable
        for first, *rest in listing.constant_samplers if workload.immutable_samplers else ():
            resources.images.samplers[first & ~SAMPLER_TRUNCATES, *rest] = IMMUTABLE_SAMPLER
        first_shared = executable.vgprs + -executable.vgprs % 4
        shares_vgprs = (
            listing.chip.has_shared_vgprs and executable.wave_size == 64 and "p_bpermute" in listing.ir
        )
        return Setup(
            scalars,
            undefined=frozenset({"persp_pull_model", "primitive_id", "attribute", "epilog", "queries"}),
            vertex_values=_fetched(workload) if listing.has_prolog else {},
            culls=self.culling,
            parameters=self.parameters,
            after_code=listing.after_code,
            enables_workgroup_z="(base=7, arg_upper_bound_u32_amd=65535" not in listing.nir,
            low_pointers=not listing.address_high,
            signed_front_face=listing.release.signed_front_face,
            packed_parameters=listing.packed_attributes,
            per_vertex_parameters=listing.per_vertex_attributes,
            packed_targets=self.packed_targets,
            primitive_vertices=self.state.primitive_vertices,
            allocates_itself=listing.chip.passthrough_allocates == "on request"
            and "s_sendmsg" not in listing.ir,
            shared_vgprs=range(first_shared, first_shared + 8 * shares_vgprs),
        )

    def _table(
        self, kind: str, pushed: bytes, tables: Tables, workload: Workload, resources: Resources
    ) -> bytes | None:
        """What an argument points to, if it is an address."""
        invocations = workload.invocations
        if kind == "push_constants":  # older versions keep the dynamic buffers behind them
            dynamic, size = tables.dynamic_buffers(), self.state.push_constant_bytes
            return pushed[: size + -size % 16] + dynamic if dynamic else pushed
        if kind == "dynamic_buffers":
            return tables.dynamic_buffers()
        if kind == "dynamic_starts":
            return _dwords(tables.dynamic_starts())
        if kind == "sets":
            return _dwords([tables.descriptor_set(number) for number in tables.sets])
        if kind == "workgroup_count_address" and isinstance(invocations, Dispatch):
            return _dwords(list(invocations.count))
        if kind == "vertex_buffers" and isinstance(invocations, Vertices):
            return self._vertex_buffers(invocations, resources)
        return None

    def _rings(self, workload: Workload, resources: Resources) -> dict[Key, int]:
        """A compute shader gets the address of scratch itself, and the others a table that starts with it."""
        table = bytearray(
            resources.scratch(self.compiled.launch.wave_size).ljust(_SAMPLE_POSITIONS + 128, b"\0")
        )
        low, high = struct.unpack_from("<2I", table)
        invocations = workload.invocations
        if isinstance(invocations, Fragments):
            positions = invocations.sample_positions.tobytes()
            start = _SAMPLE_POSITIONS + 8 * min(self.state.rasteriser.samples or 8, 8)
            table[start : start + len(positions)] = positions
        elif isinstance(invocations, Vertices) and self.listing.chip.has_attribute_ring:
            table[_ATTRIBUTE_RING : _ATTRIBUTE_RING + 16] = resources.attribute_ring(0)
        if not isinstance(invocations, Dispatch):
            low, high = resources.pointer(bytes(table)), ADDRESS_HIGH
        return {("ring_offsets", 0): low, ("ring_offsets", 1): high}

    def _vertex_buffers(self, vertices: Vertices, resources: Resources) -> bytes:
        """A descriptor for each binding in use or, with robust access, for each attribute."""
        by_location = {each.location: each.binding for each in self.state.pipeline.attributes or ()}
        bindings = [by_location.get(location, 0) for location in self.listing.attributes]
        table = b""
        for binding in bindings if self.state.robust else sorted(set(bindings)):
            data, stride = vertices.buffers.get(binding, (np.zeros(0, np.uint8), 0))
            table += resources.buffer(resources.memory.allocate(data.tobytes()), data.nbytes, stride)
        return table


def _fetched(workload: Workload) -> dict[Key, Words]:
    """What a prolog leaves in VGPRs. Without vertex formats, location n is four words in binding n."""
    vertices = workload.invocations
    assert isinstance(vertices, Vertices)
    indices = vertices.vertex_id + vertices.base_vertex
    return {
        ("attribute", 4 * location + component): data.reshape(-1, stride).view(np.uint32)[indices, component]
        for location, (data, stride) in vertices.buffers.items()
        for component in range(4)
    }


def _dwords(numbers: list[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


def _constants(workload: Workload, release: Release) -> dict[Key, int]:
    invocations = workload.invocations
    if isinstance(invocations, Dispatch):
        return {("workgroup_count", axis): count for axis, count in enumerate(invocations.count)}
    if isinstance(invocations, Fragments):
        state = len(invocations.sample_positions) | release.fragment_state
        return {
            ("fragment_state", 0): state,
            ("provoking_vertex", 0): 0,
            ("view_index", 0): workload.view_index,
        }
    return {
        ("base_vertex", 0): invocations.base_vertex,
        ("base_instance", 0): invocations.base_instance,
        ("draw_index", 0): invocations.draw_index,
        ("view_index", 0): workload.view_index,
    }
