"""How the hardware starts a vertex shader: on its own stage, or as an NGG primitive shader."""

import numpy as np

from fossil_check import workload as api
from fossil_check.emulator.exports import export_queue
from fossil_check.emulator.instruction import Fault
from fossil_check.emulator.lanes import ALL, LANE_IDS, LANES, Array, any_byte, to_flags, to_mask
from fossil_check.emulator.launch.driver import Key
from fossil_check.emulator.launch.hardware import Exports, Hardware, check_done, collect, from_lane
from fossil_check.emulator.launch.resources import ATTRIBUTE_OFFSET
from fossil_check.emulator.wave import Export, Wave

_NULL_PRIMITIVE = 1 << 31


def draw_vertices(hardware: Hardware, vertices: api.Vertices, result: api.Result) -> None:
    chip, launch = hardware.chip, hardware.launch
    if not (chip.has_ngg if launch.ngg else chip.has_legacy_vertex_stage):
        raise Fault("launch", f"{chip} has no {'NGG' if launch.ngg else 'legacy vertex'} stage")
    if launch.ngg:
        result.exports, result.survivors = _PrimitiveShader(hardware, vertices).draw()
        return
    hardware.check_registers({("vertex_id", 0): 0, ("instance_id", 0): chip.instance_id_register})
    for first in range(0, LANES, launch.wave_size):
        if live := to_mask(vertices.live) >> first & (1 << launch.wave_size) - 1:
            vectors = {
                key: from_lane(values, first) for key, values in _of_vertices(hardware, vertices).items()
            }
            wave = hardware.start(live, live, {}, vectors)
            hardware.run([wave])
            _check_positions(hardware, wave.exports)
            collect(wave.exports, ("position", "parameter"), first, result.exports)


def _of_vertices(hardware: Hardware, vertices: api.Vertices) -> dict[Key, api.Words]:
    ids = {("vertex_id", 0): vertices.vertex_id, ("instance_id", 0): vertices.instance_id}
    return ids | hardware.setup.vertex_values


def _check_positions(hardware: Hardware, exports: list[Export]) -> None:
    check_done(exports, "position")
    first = next(export for export in exports if export_queue(export.target) == "position")
    # The hang needs an export without `done`. Mesa relies on that where it has culled every primitive.
    is_safe = first.valid_mask or (first.done and hardware.setup.culls)
    if hardware.chip.needs_valid_position and not is_safe:
        raise Fault("launch", f"the first position export must have `vm`, or {hardware.chip} can hang")


class _PrimitiveShader:
    """One group. Its first threads have the live vertices, and fewer threads have a triangle of them."""

    def __init__(self, hardware: Hardware, vertices: api.Vertices) -> None:
        self._hardware, self._vertices = hardware, vertices
        self._lanes = np.flatnonzero(vertices.live)  # the workload's lane of each thread
        self._count = len(self._lanes)
        self._primitives = -(-self._count // 2)
        self._corners = [(2 * LANE_IDS + corner) % self._count for corner in (1, 0, 2)]

    def draw(self) -> tuple[Exports, api.Lanes | None]:
        """The exports by the workload's lanes, and the vertices that are left if any was culled."""
        hardware = self._hardware
        hardware.check_registers(
            {
                ("primitive", 0): 0,
                ("vertex_indices", 0): 0,
                ("vertex_indices", 1): 1,
                ("vertex_id", 0): hardware.chip.ngg_id_registers[0],
                ("instance_id", 0): hardware.chip.ngg_id_registers[1],
            }
        )
        firsts = range(0, self._count, hardware.launch.wave_size)
        waves = [self._start(number, first, len(firsts)) for number, first in enumerate(firsts)]
        hardware.run(waves)
        found: Exports = {}
        for first, wave in zip(firsts, waves, strict=True):
            exports = [export for export in wave.exports if export.lanes]
            queues = {export_queue(export.target) for export in exports}
            if "position" in queues:
                _check_positions(hardware, exports)
            if "primitive" in queues:
                check_done(exports, "primitive")
            collect(exports, ("position", "parameter", "primitive"), first, found)
        primitives = found.pop(("prim", 0, 0), None)
        self._check_allocation(found.get(("pos", 0, 0)), primitives)
        threads = self._exporting_threads(primitives)
        kept = threads >= 0
        found |= self._ring_parameters()
        exports_by_lane = {
            key: api.Export(each.bits[threads], each.written[threads] & kept, each.poisoned[threads] & kept)
            for key, each in found.items()
        }
        return exports_by_lane, None if np.array_equal(kept, self._vertices.live) else kept

    def _start(self, number: int, first: int, waves: int) -> Wave:
        size, threads = self._hardware.launch.wave_size, np.resize(self._lanes, LANES)
        vertices, primitives = (min(max(count - first, 0), size) for count in (self._count, self._primitives))
        scalars = {
            ("group_info", 0): self._count << 12 | self._primitives << 22,
            ("wave_info", 0): vertices | primitives << 8 | number << 24 | waves << 28,
            ("attribute_offset", 0): ATTRIBUTE_OFFSET // 512,
        }
        (a, b, c), bits = self._corners, self._hardware.chip.primitive_index_bits
        of_primitives = {
            ("primitive", 0): a | b << bits | c << 2 * bits,
            ("vertex_indices", 0): a | b << 16,
            ("vertex_indices", 1): c,
            ("primitive_id", 0): LANE_IDS,
            ("invocation_id", 0): 0 * LANE_IDS,  # and no edge flags
        }
        of_vertices = _of_vertices(self._hardware, self._vertices)
        vectors = of_primitives | {key: values[threads] for key, values in of_vertices.items()}
        own = {key: from_lane(values, first) for key, values in vectors.items()}
        # EXEC means nothing at entry. With one lane, code that forgets to set it leaves the rest undone.
        return self._hardware.start(1, (1 << vertices) - 1, scalars, own)

    def _check_allocation(self, position: api.Export | None, primitives: api.Export | None) -> None:
        """Exactly the threads that space was allocated for must export."""
        hardware = self._hardware
        requests = hardware.outside.allocations
        passes_through = any(kind == "primitive" for kind, _, _ in hardware.launch.vgpr_arguments)
        allocates = hardware.chip.passthrough_allocates == "always" or hardware.setup.allocates_itself
        if not requests and passes_through and allocates:
            requests = [self._count | self._primitives << 12]
        if len(requests) != 1:
            raise Fault("launch", f"the group must send GS_ALLOC_REQ once, not {len(requests)} times")
        for what, export, count in (
            ("vertices", position, requests[0] & 0x7FF),
            ("primitives", primitives, requests[0] >> 12 & 0x7FF),
        ):
            lanes = 0 if export is None else to_mask(export.written)
            if lanes != (1 << count) - 1:
                raise Fault(
                    "launch", f"space for {count} {what} is allocated, but threads {lanes:#x} export one"
                )

    def _exporting_threads(self, primitives: api.Export | None) -> Array:
        """The thread that exports each lane's vertex, or -1. After culling, the primitives tell which."""
        hardware, threads = self._hardware, np.full(LANES, -1)
        if primitives is not None and primitives.poisoned.any():
            raise Fault("poison", f"primitive {primitives.poisoned.argmax()} is undefined")
        drawn = (
            np.zeros(LANES, bool)
            if primitives is None
            else primitives.written & (primitives.bits < _NULL_PRIMITIVE)
        )
        if primitives is not None and hardware.setup.culls:
            drawn &= primitives.bits != 0  # gfx1010 must export one, so it gets a triangle of one vertex
        if primitives is not None and np.array_equal(drawn, self._primitives > LANE_IDS):
            threads[self._lanes] = np.arange(self._count)
        elif not hardware.setup.culls:
            raise Fault("launch", "a primitive is not exported")
        bits = hardware.chip.primitive_index_bits
        for corner, given in enumerate(self._corners[: hardware.setup.primitive_vertices]):
            for primitive in np.flatnonzero(drawn).tolist():
                assert primitives is not None
                lane, thread = (
                    self._lanes[given[primitive]],
                    primitives.bits[primitive] >> bits * corner & (1 << bits - 1) - 1,
                )
                if threads[lane] not in (-1, thread) or thread >= self._count:
                    raise Fault("launch", f"primitive {primitive} is exported with the wrong vertex {corner}")
                threads[lane] = thread
        return threads

    def _ring_parameters(self) -> Exports:
        """gfx1100's fragment shaders find their parameters in memory."""
        outside, found = self._hardware.outside, {}
        stride = outside.attribute_stride
        starts = (
            outside.attribute_ring.start + ATTRIBUTE_OFFSET + (LANE_IDS & 32) * stride + (LANE_IDS & 31) * 16
        )
        for parameter in range(stride // 16):
            data, poison = outside.memory.gather(starts[:, None] + 32 * 16 * parameter + np.arange(16))
            poisoned = any_byte(poison.reshape(LANES, 4, 4))
            for channel, bits in enumerate(data.view(np.uint32).T):
                found["param", parameter, channel] = api.Export(bits, to_flags(ALL), poisoned[:, channel])
        return found
