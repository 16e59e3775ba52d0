"""The hardware's side of a launch: it makes waves, gives them their system values and takes their exports."""

from collections.abc import Mapping
from functools import lru_cache
from math import prod

import numpy as np

from fossil_compiler.check import workload as api
from fossil_compiler.check.emulator.instruction import V0, Fault
from fossil_compiler.check.emulator.lanes import (
    DWORD,
    EVERY_BYTE,
    LANE_IDS,
    LANES,
    Array,
    poisoned_lanes,
    to_flags,
    to_mask,
    whole_quads,
)
from fossil_compiler.check.emulator.launch.builtin_driver import builtin_driver
from fossil_compiler.check.emulator.launch.driver import Driver, Key, Setup
from fossil_compiler.check.emulator.launch.resources import Resources
from fossil_compiler.check.emulator.machine import MAX_STEPS, Code, Trace
from fossil_compiler.check.emulator.memory import Memory
from fossil_compiler.check.emulator.pixels import FIRST_PARAMETER, FIRST_POSITION, MRTZ, export_queue
from fossil_compiler.check.emulator.wave import DX10_CLAMP, Export, Lanes, Surroundings, Wave
from fossil_compiler.interface import CompiledShader

_PRIMITIVE_MASK = 0x2B5D0000

_decoded = lru_cache(maxsize=8)(Code)


def execute(
    compiled: CompiledShader,
    workload: api.Workload,
    max_steps: int = MAX_STEPS,
    modes: dict[int, set[int]] | None = None,
    driver: Driver = builtin_driver,
) -> api.Result:
    """Raises Fault. If `modes` is given, it gets the MODE values that each instruction ran under."""
    resources = Resources(workload, int(compiled.target.removeprefix("gfx")))
    trace = Trace(max_steps, modes=modes)
    hardware = _Hardware(compiled, resources, driver(compiled, workload, resources), trace)
    result = api.Result(executed=trace.executed)
    invocations = workload.invocations
    if isinstance(invocations, api.Dispatch):
        hardware.dispatch(invocations)
    elif isinstance(invocations, api.Vertices):
        _collect(hardware.draw_vertices(invocations), "position", result)
    else:
        _collect(hardware.draw_fragments(invocations), "color", result)
    result.buffers = resources.final_buffers()
    result.images = resources.final_images()
    result.texel_buffers = resources.final_texel_buffers()
    return result


def run_compute(
    compiled: CompiledShader,
    buffers: Mapping[int, Array],
    workgroups: int = 1,
    push_constants: bytes = b"",
    modes: dict[int, set[int]] | None = None,
) -> dict[int, Array]:
    """The final content of set 0's buffers, by binding and in their own types. Storing poison is a fault."""
    dispatch = api.Dispatch((workgroups, 1, 1), [(x, 0, 0) for x in range(workgroups)])
    raw = {(0, binding, 0): np.frombuffer(data.tobytes(), np.uint8) for binding, data in buffers.items()}
    result = execute(compiled, api.Workload("cs", dispatch, raw, push_constants=push_constants), modes=modes)
    final = dict(buffers)
    for (_, binding, _), (data, poisoned) in result.buffers.items():
        if poisoned.any():
            raise Fault("poison", f"byte {poisoned.argmax()} of binding {binding} is undefined")
        final[binding] = data.view(buffers[binding].dtype).reshape(buffers[binding].shape)
    return final


class _Hardware:
    def __init__(self, compiled: CompiledShader, resources: Resources, setup: Setup, trace: Trace) -> None:
        launch = self._launch = compiled.launch
        self.trace, self.resources, self._setup = trace, resources, setup
        self._code = _decoded(compiled.code, compiled.target, launch.sgprs, launch.vgprs)
        self._outside = Surroundings(
            resources.memory,
            lds_bytes=launch.lds_bytes,
            scratch_bytes=launch.scratch_bytes,
            images=resources.images,
            primitive_mask=_PRIMITIVE_MASK,
            code_address=resources.memory.allocate(compiled.code + setup.after_code),
        )

    def _start(self, live: int, present: int, scalars: dict[Key, int], vectors: dict[Key, Array]) -> Wave:
        """Only the lanes `present` get their arguments."""
        launch = self._launch
        wave = Wave(self._outside, live, launch.float_mode | DX10_CLAMP)
        scalars = self._setup.scalars | scalars
        if launch.scratch_bytes:
            address = self.resources.memory.allocate((launch.scratch_bytes + 3 & ~3) * LANES)
            scalars["scratch_offset", 0] = address - self.resources.scratch_address
        for kind, number, register in launch.sgpr_arguments:
            if (kind, number) in scalars:
                wave.set_scalar(register, int(scalars[kind, number]) & DWORD)
            elif kind != "scratch_offset" and kind not in self._setup.undefined:
                raise Fault("launch", f"a {launch.stage} has no SGPR argument {kind} {number}")
        for kind, number, register in launch.vgpr_arguments:
            if (kind, number) not in vectors:
                raise Fault("launch", f"a {launch.stage} has no VGPR argument {kind} {number}")
            wave.set_vector(V0 + register, vectors[kind, number], ~present % (1 << LANES) * EVERY_BYTE)
        return wave

    def dispatch(self, dispatch: api.Dispatch) -> None:
        size = self._launch.workgroup_size
        for workgroup in dispatch.workgroups:
            self._outside.lds = Memory()
            self._outside.lds.allocate(self._launch.lds_bytes)
            scalars = {("workgroup_id", axis): workgroup[axis] for axis in range(3)}
            waves = []
            for first in range(0, prod(size), LANES):
                index = first + LANE_IDS
                ids = index % size[0], index // size[0] % size[1], index // (size[0] * size[1])
                live = to_mask(index < prod(size))
                waves.append(self._start(live, live, scalars, {("local_id", n): ids[n] for n in range(3)}))
            self._code.run(waves, self.trace)
            if any(wave.exports for wave in waves):
                raise Fault("launch", "a compute shader exports")

    def draw_vertices(self, vertices: api.Vertices) -> list[Export]:
        vectors = {("vertex_id", 0): vertices.vertex_id, ("instance_id", 0): vertices.instance_id}
        live = to_mask(vertices.live)
        wave = self._start(live, live, {}, vectors)
        self._code.run([wave], self.trace)
        return wave.exports

    def draw_fragments(self, fragments: api.Fragments) -> list[Export]:
        for slot, corners in self._setup.parameters.items():
            values = np.ascontiguousarray(corners).view(np.float32)
            with np.errstate(all="ignore"):
                p10, p20 = (values[1:] - values[0]).view(np.uint32)
            self._outside.parameters[slot] = Lanes(p10), Lanes(p20), Lanes(values[0].view(np.uint32))
        vectors: dict[Key, Array] = {
            (kind, number): row.astype(np.float32).view(np.uint32)
            for kind, rows in {**fragments.barycentrics, "position": fragments.position}.items()
            for number, row in enumerate(rows)
        }
        vectors["front_face", 0] = fragments.front_face * 0x3F800000
        # The other fields of this register are set, as they may be on hardware.
        vectors["ancillary", 0] = fragments.sample_index << 8 | fragments.layer << 16 | np.uint32(0x08001002)
        vectors["coverage", 0] = fragments.coverage
        live = to_mask(fragments.live)
        wave = self._start(live, whole_quads(live), {("primitive_mask", 0): _PRIMITIVE_MASK}, vectors)
        self._code.run([wave], self.trace)
        return wave.exports


def _target_name(target: int) -> Key:
    if target >= FIRST_POSITION:
        return (
            ("pos", target - FIRST_POSITION)
            if target < FIRST_PARAMETER
            else ("param", target - FIRST_PARAMETER)
        )
    return ("mrtz", 0) if target == MRTZ else ("mrt", target)


def _collect(exports: list[Export], closing_queue: str, result: api.Result) -> None:
    """The hardware waits for an export of `closing_queue` that says `done`, and takes none after it."""
    closing = [export for export in exports if export_queue(export.target) == closing_queue]
    if [export.done for export in closing] != [False] * (len(closing) - 1) + [True]:
        raise Fault("launch", f"the last {closing_queue} export, and no other, must have `done`")
    if closing_queue == "color":
        if not closing[-1].valid_mask:
            raise Fault("launch", "the last export must have `vm`")
        result.survivors = to_flags(closing[-1].lanes)
    for export in exports:
        if (export_queue(export.target) == "color") != (closing_queue == "color"):
            raise Fault("launch", f"export target {export.target} belongs to another stage")
        written = to_flags(export.lanes)
        for number, channel in enumerate(export.channels):
            if channel is None:
                continue
            key = (*_target_name(export.target), number)
            if key in result.exports:
                raise Fault("launch", "{} {} is exported twice".format(*key))
            poisoned = to_flags(poisoned_lanes(channel.poison) & export.lanes)
            result.exports[key] = api.Export(channel.bits, written, poisoned, export.compressed)
