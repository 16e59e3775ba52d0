"""What RADV prepares for a draw or dispatch: its tables in memory, and the values of the user SGPRs."""

import re
import struct
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np

from fossil_compiler.check.emulator import Resources, Setup
from fossil_compiler.check.interpreter.program import Program
from fossil_compiler.check.radv import descriptors
from fossil_compiler.check.radv.arguments import Key, Layout, layouts
from fossil_compiler.check.radv.descriptors import Packing, Tables
from fossil_compiler.check.radv.listing import Listing
from fossil_compiler.check.radv.state import State, Unsure
from fossil_compiler.check.radv.usage import Place, Usage, effective_dwords
from fossil_compiler.check.reference import Reference
from fossil_compiler.check.workload import Dispatch, Fragments, Vertices, Words, Workload
from fossil_compiler.interface import ADDRESS_HIGH, CompiledShader, Launch

_SGPRS = 106
_ATTRIBUTE_RING, _SAMPLE_POSITIONS = 160, 168  # bytes into the table of rings
_FEW = 6  # layouts, which are quicker to try than to narrow down
_SIGNED_FRONT_FACE = 25  # the Mesa version from which a back face is -1
_ROUNDINGS = {"rtne": 0, "rtpi": 1, "rtni": 2, "rtz": 3}


@dataclass
class Guess:
    """One way in which RADV may launch a shader."""

    listing: Listing
    state: State
    compiled: CompiledShader
    packing: Packing
    packed_targets: frozenset[int] = frozenset()
    parameters: dict[int, Words] = field(default_factory=dict)  # set before each run of a fragment shader

    def __call__(self, _: CompiledShader, workload: Workload, resources: Resources) -> Setup:
        tables = Tables(self.state.bindings, self.packing, workload, resources)
        scalars = _constants(workload) | self._rings(workload, resources)
        scalars["ngg_state", 0] = self.state.primitive_vertices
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
        first_shared = executable.vgprs + -executable.vgprs % 4
        shares_vgprs = (
            1010 <= listing.gfx < 1100 and executable.wave_size == 64 and "p_bpermute" in listing.ir
        )
        return Setup(
            scalars,
            undefined=frozenset({"persp_pull_model"}),
            parameters=self.parameters,
            after_code=listing.after_code,
            low_pointers=not listing.address_high,
            signed_front_face=executable.mesa >= _SIGNED_FRONT_FACE,
            packed_parameters=listing.packed_attributes,
            packed_targets=self.packed_targets,
            primitive_vertices=self.state.primitive_vertices,
            allocates_itself=listing.gfx == 1030 and "s_sendmsg" not in listing.ir,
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
        elif isinstance(invocations, Vertices) and self.listing.gfx >= 1100:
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


def _dwords(numbers: list[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


def _constants(workload: Workload) -> dict[Key, int]:
    invocations = workload.invocations
    if isinstance(invocations, Dispatch):
        return {("workgroup_count", axis): count for axis, count in enumerate(invocations.count)}
    if isinstance(invocations, Fragments):
        # The number of samples, and from bit 6 those that one invocation covers.
        return {("fragment_state", 0): len(invocations.sample_positions) | 1 << 6}
    return {
        ("base_vertex", 0): invocations.base_vertex,
        ("base_instance", 0): invocations.base_instance,
        ("draw_index", 0): invocations.draw_index,
        ("view_index", 0): workload.view_index,
        **{("culling", number): 0 for number in range(5)},
    }


def _float_modes(program: Program, listing: Listing) -> Iterator[int]:
    """MODE at entry. Where instructions have a rounding of their own, ACO may start in that one."""
    modes = {(name, *operands) for name, operands in program.modes}
    denormals = 0x30 * (("DenormPreserve", 32) in modes)
    denormals |= 0xC0 * (not modes & {("DenormFlushToZero", 16), ("DenormFlushToZero", 64)})
    single = _ROUNDINGS["rtz"] * (("RoundingModeRTZ", 32) in modes)
    half = _ROUNDINGS["rtz"] * bool(modes & {("RoundingModeRTZ", 16), ("RoundingModeRTZ", 64)})
    own = [_ROUNDINGS[name] for name in re.findall(r"= p_[sv]_\w+_(rtne|rtpi|rtni|rtz)\b", listing.ir)]
    for rounding in dict.fromkeys([*own[:1], half, *own]):
        yield denormals | rounding << 2 | single


class Guesses:
    """The launches that fit a shader, the likeliest first. After the last, `sure` says that one was right."""

    def __init__(
        self,
        listing: Listing,
        reference: Reference,
        usage: Usage,
        state: State,
        consumed: Container[Place] | None = None,
    ) -> None:
        """`consumed` are the varyings that a linked fragment shader reads. Raises Unsure."""
        _refuse_wrapped_attributes(listing, state)
        self._listing, self._reference, self._usage, self._state, self._consumed = (
            listing,
            reference,
            usage,
            state,
            consumed,
        )
        self._fitting, self.sure = layouts(listing, usage, state)
        if not self._fitting:
            raise Unsure("the arguments in the ACO IR fit no layout that the model knows")

    def __iter__(self) -> Iterator[Guess]:
        listing = self._listing
        by_places = {
            (*descriptors.places(self._state.bindings, packing).values(), packing.fmask): packing
            for packing in descriptors.packings(listing.executable.mesa, listing.gfx)
        }
        modes = list(_float_modes(self._reference.observer.program, listing))
        for layout in self._layouts():
            for packing, mode in product(by_places.values(), modes):
                yield Guess(listing, self._state, self._compiled(layout, mode), packing)

    def _layouts(self) -> Iterator[Layout]:
        yield self._fitting[0]
        narrowed = self._narrowed if len(self._fitting) > _FEW else []
        rest = self._fitting[:_FEW] if narrowed else self._fitting
        yield from (layout for layout in dict.fromkeys([*narrowed, *rest]) if layout != self._fitting[0])

    @cached_property
    def _narrowed(self) -> list[Layout]:
        """Finding the push constants that matter costs a run of the interpreter for each."""
        effective = effective_dwords(self._reference, self._usage.push_dwords, self._consumed)
        fitting, complete = layouts(self._listing, replace(self._usage, effective=effective), self._state)
        self.sure = complete if fitting else self.sure
        return fitting

    def _compiled(self, layout: Layout, float_mode: int) -> CompiledShader:
        executable, program = self._listing.executable, self._reference.observer.program
        launch = Launch(
            executable.stage,
            list(layout.sgprs),
            list(layout.vgprs),
            workgroup_size=program.workgroup_size,
            float_mode=float_mode,
            sgprs=_SGPRS,
            vgprs=executable.vgprs,
            lds_bytes=executable.lds_bytes,
            scratch_bytes=executable.scratch_bytes // executable.wave_size,
            wave_size=executable.wave_size,
            ngg=self._listing.ngg,
        )
        return CompiledShader(program.shader, executable.target, self._listing.code, launch, {}, "")


def _refuse_wrapped_attributes(listing: Listing, state: State) -> None:
    """RADV turns such an offset into an index, which holds only for the pipeline's own stride."""
    for attribute in state.pipeline.attributes or () if listing.stage == "vs" else ():
        if 0 < state.vertex_strides.get(attribute.binding, 0) <= attribute.offset:
            raise Unsure("a vertex attribute lies beyond its binding's stride, which is not modelled")
