"""The hardware's side of a launch, as far as the stages share it: making waves and taking their exports."""

from functools import lru_cache

import numpy as np

from fossil_check import workload as api
from fossil_check.binary import ADDRESS_HIGH, Binary
from fossil_check.emulator.exports import (
    DUAL_SOURCES,
    FIRST_PARAMETER,
    FIRST_POSITION,
    MRTZ,
    PRIMITIVE,
    export_queue,
)
from fossil_check.emulator.instruction import V0, Fault
from fossil_check.emulator.lanes import ALL, DWORD, EVERY_BYTE, Array, poisoned_lanes, to_flags
from fossil_check.emulator.launch.driver import Key, Setup
from fossil_check.emulator.launch.resources import Resources
from fossil_check.emulator.machine import Code, Trace
from fossil_check.emulator.memory import Memory
from fossil_check.emulator.wave import DX10_CLAMP, Export, Surroundings, Wave

PRIMITIVE_MASK = 0x2B5D0000

Exports = dict[api.ExportKey, api.Export]

_decoded = lru_cache(maxsize=8)(Code)


class Hardware:
    def __init__(self, compiled: Binary, resources: Resources, setup: Setup, trace: Trace) -> None:
        launch = self.launch = compiled.launch
        self.chip, self.setup, self._resources, self._trace = resources.chip, setup, resources, trace
        self._code = _decoded(
            compiled.code, compiled.target, launch.sgprs, launch.vgprs, launch.wave_size, setup.shared_vgprs
        )
        resources.memory.low_alias = (ADDRESS_HIGH & 0xFFFF) << 32 if setup.low_pointers else 0
        self.outside = Surroundings(
            resources.memory,
            lds_bytes=launch.lds_bytes,
            images=resources.images,
            aliases=resources.aliases,
            primitive_mask=PRIMITIVE_MASK,
            code_address=resources.memory.allocate(compiled.code + setup.after_code),
            packed_targets=frozenset() if self.chip.has_compressed_exports else setup.packed_targets,
            attribute_ring=resources.attribute_ring_addresses,
        )

    def check_registers(self, fixed: dict[Key, int]) -> None:
        """For VGPR arguments that the hardware always puts in one place."""
        for kind, number, register in self.launch.vgpr_arguments:
            if fixed.get((kind, number), register) != register:
                raise Fault(
                    "launch", f"{kind} {number} arrives in v{fixed[kind, number]}, not in v{register}"
                )

    def start(self, live: int, present: int, scalars: dict[Key, int], vectors: dict[Key, Array]) -> Wave:
        """Only the lanes `present` get their arguments."""
        launch = self.launch
        wave = Wave(self.outside, live, launch.float_mode | DX10_CLAMP, launch.wave_size)
        size = (launch.scratch_bytes + 3 & ~3) * launch.wave_size
        address = self._resources.memory.allocate(size) if size else self._resources.scratch_address
        wave.scratch = range(address, address + size)
        scalars = (
            self.setup.scalars | scalars | {("scratch_offset", 0): address - self._resources.scratch_address}
        )
        for kind, number, register in launch.sgpr_arguments:
            if (kind, number) in scalars:
                wave.set_scalar(register, int(scalars[kind, number]) & DWORD)
            elif kind not in self.setup.undefined:
                raise Fault("launch", f"a {launch.stage} has no SGPR argument {kind} {number}")
        absent = (ALL ^ present & wave.lanes) * EVERY_BYTE
        for kind, number, register in launch.vgpr_arguments:
            if (kind, number) in vectors:
                wave.set_vector(V0 + register, vectors[kind, number], absent)
            elif kind not in self.setup.undefined:
                raise Fault("launch", f"a {launch.stage} has no VGPR argument {kind} {number}")
        return wave

    def run(self, waves: list[Wave]) -> None:
        """One workgroup."""
        self.outside.lds = Memory()
        if self.launch.lds_bytes:
            size = self.launch.lds_bytes
            self.outside.lds.allocate(bytes(size) if self._resources.zeroed_shared else size)
        if self.launch.stage == "cs" and len(waves) > 1 and not self._code.swaps_conditionally:
            self.outside.memory.races, self.outside.lds.races = self._trace.races
        self._code.run(waves, self._trace)


def from_lane(values: Array, first: int) -> Array:
    """What a wave sees of the workload's lanes if it starts at `first`."""
    return np.roll(values, -first, axis=-1) if first else values


def check_done(exports: list[Export], queue: str) -> Export:
    """The hardware waits for an export of `queue` that says `done`, and takes none after it."""
    closing = [export for export in exports if export_queue(export.target) == queue]
    if [export.done for export in closing] != [False] * (len(closing) - 1) + [True]:
        raise Fault("launch", f"the last {queue} export, and no other, must have `done`")
    return closing[-1]


def _target_name(target: int) -> Key:
    if target >= FIRST_PARAMETER:
        return "param", target - FIRST_PARAMETER
    if target in DUAL_SOURCES:
        return "dual_src_blend", DUAL_SOURCES.index(target)
    if target >= FIRST_POSITION:
        return ("prim", 0) if target == PRIMITIVE else ("pos", target - FIRST_POSITION)
    return ("mrtz", 0) if target == MRTZ else ("mrt", target)


def collect(exports: list[Export], queues: tuple[str, ...], first: int, found: Exports) -> None:
    """Adds the exports of the wave that starts at lane `first`."""
    own = set()
    for export in exports:
        if export_queue(export.target) not in queues:
            raise Fault("launch", f"export target {export.target} belongs to another stage")
        written = to_flags(export.lanes << first)
        for number, channel in enumerate(export.channels):
            if channel is None:
                continue
            key = (*_target_name(export.target), number)
            if key in own:
                raise Fault("launch", "{} {} is exported twice".format(*key))
            own.add(key)
            bits = from_lane(channel.bits, -first)
            poisoned = to_flags((poisoned_lanes(channel.poison) & export.lanes) << first)
            earlier = found.get(key)
            found[key] = (
                api.Export(bits, written, poisoned, export.compressed)
                if earlier is None
                else api.Export(
                    np.where(written, bits, earlier.bits),
                    written | earlier.written,
                    poisoned | earlier.poisoned,
                    export.compressed,
                )
            )
