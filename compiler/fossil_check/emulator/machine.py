"""Code made ready to run, and the loop that runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fossil_check.emulator.access import buffers, flat, images, lds, scalar_loads
from fossil_check.emulator.alu import control, interpolation, packed, scalar_floats, vector
from fossil_check.emulator.alu.cross_lane import with_shared_vgprs
from fossil_check.emulator.alu.xor_swaps import follow_xor_swaps
from fossil_check.emulator.chips import CHIPS
from fossil_check.emulator.decoder import decoded
from fossil_check.emulator.exports import bind_export
from fossil_check.emulator.hazards import check_hazards
from fossil_check.emulator.instruction import (
    EXEC,
    FLAT_SCRATCH,
    M0,
    TTMP0,
    V0,
    VCC,
    Fault,
    Instruction,
    StepLimit,
    first_register_name,
    registers,
)
from fossil_check.emulator.lanes import Array
from fossil_check.emulator.races import Races
from fossil_check.emulator.waits import waitcnt_fields
from fossil_check.emulator.wave import BARRIER, END, SIGNAL, Step, Wave

MAX_STEPS = 1_000_000

Watched = dict[int, list[Array]]
"""By offset: the registers that an instruction first read and wrote, in the active lanes."""

_Binder = Callable[[Instruction], Step]
_BY_FORMAT: dict[str, _Binder] = {
    **dict.fromkeys(("SOP1", "SOP2", "SOPC", "SOPK", "SOPP"), control.bind_scalar_or_control),
    **dict.fromkeys(("VOP1", "VOP2", "VOPC", "VOP3"), vector.bind_vector),
    **dict.fromkeys(("MUBUF", "MTBUF"), buffers.bind_buffer),
    "SMEM": scalar_loads.bind_scalar_memory,
    "VOP3P": packed.bind_packed,
    "VOPD": packed.bind_dual,
    "VINTRP": interpolation.bind_interpolation,
    "VINTERP": interpolation.bind_register_interpolation,
    "LDSDIR": interpolation.bind_parameter_load,
    "EXP": bind_export,
    "DS": lds.bind_lds,
    "FLAT": flat.bind_flat,
    **dict.fromkeys(("MIMG", "VSAMPLE"), images.bind_image),
}
_BY_NAME: dict[str, _Binder] = {
    **dict.fromkeys(scalar_floats.NAMES, scalar_floats.bind_scalar_float),
    "v_pk_fmac_f16": packed.bind_packed,
    **{
        f"v_interp_{part}_f16": interpolation.bind_half_interpolation
        for part in ("p1ll", "p1lv", "p2", "p2_legacy")
    },
}


def _after_own_wait(instruction: Instruction, inner: Step, left: int) -> Step:
    """VINTERP waits for `expcnt` before it touches its registers."""

    def step(wave: Wave) -> None:
        wave.waits.wait("expcnt", left)
        wave.waits.check(instruction, wave.exec)
        inner(wave)

    return step


def _watching(instruction: Instruction, inner: Step, seen: list[Array]) -> Step:
    def values(wave: Wave, chosen: int) -> list[Array]:
        scalars = [np.array([wave.s[number]], np.uint32) for number in range(VCC) if chosen >> number & 1]
        vectors = (number for number in range(V0, chosen.bit_length()) if chosen >> number & 1)
        return scalars + [wave.v[number][wave.active] for number in vectors]

    def step(wave: Wave) -> int | None:
        if seen or not wave.exec:
            return inner(wave)
        seen.extend(values(wave, instruction.reads))
        outcome = inner(wave)
        seen.extend(values(wave, instruction.writes))
        return outcome

    return step


@dataclass
class Trace:
    """What ran, over all waves. Instructions are named by byte offset and count only with a lane active."""

    max_steps: int = MAX_STEPS
    steps: int = 0
    executed: set[int] = field(default_factory=set)
    modes: dict[int, set[int]] | None = None  # if a dict is given: each value of MODE that one ran under
    watched: Watched = field(default_factory=dict)
    races: tuple[Races, Races] = field(default_factory=lambda: (Races(), Races()))  # in memory, and in LDS


class Code:
    """Decodes once, and refuses what is wrong on any path: encodings, registers and hazards."""

    def __init__(
        self,
        code: bytes,
        target: str,
        sgprs: int = 102,
        vgprs: int = 256,
        wave_size: int = 64,
        shared_vgprs: range = range(0),
    ) -> None:
        chip = CHIPS[target]
        if wave_size not in chip.wave_sizes:
            raise Fault("launch", f"{chip} has no waves of {wave_size}")
        self.instructions = decoded(code, target, wave_size)
        self._indices = {instruction.offset: index for index, instruction in enumerate(self.instructions)}
        shared = range(V0 + shared_vgprs.start, V0 + shared_vgprs.stop)
        allowed = registers(0, sgprs) | registers(V0, vgprs) | registers(shared.start, len(shared))
        allowed |= registers(VCC, 2) | registers(EXEC, 2) | 1 << M0
        if chip.flat_scratch == "sgprs":
            allowed |= registers(FLAT_SCRATCH, 2)
        if chip.has_ids_in_ttmps:
            allowed |= registers(TTMP0 + 7, 3)
        self._steps: list[Step] = []
        self._touched: list[int] = []
        for instruction in self.instructions:
            try:
                step = (_BY_NAME.get(instruction.name) or _BY_FORMAT[instruction.format])(instruction)
            except Fault as fault:
                raise fault.at(instruction) from None
            touched = instruction.reads | instruction.writes
            # A compiler may name any register for a channel that it leaves undefined, and it reads as poison.
            if instruction.format != "EXP" and (beyond := touched & ~allowed):
                limits = f"the launch's {sgprs} SGPRs and {vgprs} VGPRs"
                raise Fault("register", f"{first_register_name(beyond)} is beyond {limits}").at(instruction)
            if instruction.format == "VINTERP" and (counts := waitcnt_fields(instruction)):
                step, touched = _after_own_wait(instruction, step, counts["expcnt"]), 0
            self._steps.append(with_shared_vgprs(instruction, step, shared) if shared else step)
            self._touched.append(touched)
        # A loop of these may start from a plain load, whose race is harmless.
        self.swaps_conditionally = any(
            "cmpswap" in each.name or "cmpst" in each.name for each in self.instructions
        )
        follow_xor_swaps(self.instructions, self._steps)
        check_hazards(self.instructions, self._predecessors(), chip)

    def _predecessors(self) -> list[list[int]]:
        predecessors: list[list[int]] = [[] for _ in range(len(self.instructions) + 1)]
        for index, instruction in enumerate(self.instructions):
            if instruction.name not in ("s_branch", "s_endpgm"):
                predecessors[index + 1].append(index)
            if instruction.target is not None:
                if instruction.target not in self._indices:
                    raise Fault("encoding", "the branch does not lead to an instruction").at(instruction)
                predecessors[self._indices[instruction.target]].append(index)
        return predecessors

    def run(self, waves: list[Wave], trace: Trace) -> None:
        """Runs the waves of one workgroup to their end, each in turn as far as the next barrier."""
        with np.errstate(all="ignore"):
            shares_lds, outside = len(waves) > 1, waves[0].outside
            while waves:
                waiting = []
                for number, wave in enumerate(waves):
                    for races in trace.races:
                        races.wave = number
                    if self._advance(wave, trace, shares_lds) == BARRIER:
                        waiting.append(wave)
                outside.memory.barrier()
                outside.lds.barrier()
                waves = waiting

    def _advance(self, wave: Wave, trace: Trace, shares_lds: bool) -> int:
        instructions, steps, touched, waits = self.instructions, self._steps, self._touched, wave.waits
        executed, modes, position, end = trace.executed, trace.modes, wave.position, len(steps)
        steps = list(steps) if trace.watched else steps
        for offset, seen in trace.watched.items():
            index = self._indices[offset]
            steps[index] = _watching(instructions[index], steps[index], seen)
        for count in range(trace.steps + 1, trace.max_steps + 1):
            if position == end:
                raise Fault("opcode", "the wave ran past the end of the code")
            instruction = instructions[position]
            if wave.exec:
                executed.add(instruction.offset)
                if modes is not None:
                    modes.setdefault(instruction.offset, set()).add(wave.mode)
            try:
                if touched[position] & waits.busy:
                    waits.check(instruction, wave.exec)
                outcome = steps[position](wave)
                if shares_lds and (outcome == SIGNAL or instruction.name == "s_barrier"):
                    waits.check_barrier()
            except Fault as fault:
                raise fault.at(instruction) from None
            position += 1
            if outcome is None or outcome == SIGNAL:
                continue
            if outcome in (BARRIER, END):
                wave.position, trace.steps = position, count
                return outcome
            position = self._indices[outcome]
        raise StepLimit("steps", f"the shader did not end within {trace.max_steps} instructions")


def blocks(instructions: list[Instruction]) -> list[list[Instruction]]:
    """The basic blocks. One has run if any of its instructions has, since EXEC changes inside them."""
    targets = {instruction.target for instruction in instructions}
    found: list[list[Instruction]] = []
    ended = True
    for instruction in instructions:
        if ended or instruction.offset in targets:
            found.append([])
        found[-1].append(instruction)
        ended = instruction.target is not None or instruction.name == "s_endpgm"
    return found
