"""Code made ready to run, and the loop that runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fossil_compiler.check.emulator import pixels
from fossil_compiler.check.emulator.access import buffers, images
from fossil_compiler.check.emulator.alu import scalar, vector
from fossil_compiler.check.emulator.alu.cross_lane import follow_xor_swaps
from fossil_compiler.check.emulator.decoder import decode
from fossil_compiler.check.emulator.hazards import check_hazards
from fossil_compiler.check.emulator.instruction import (
    EXEC,
    M0,
    V0,
    VCC,
    Fault,
    Instruction,
    StepLimit,
    first_register_name,
    registers,
)
from fossil_compiler.check.emulator.wave import BARRIER, END, Step, Wave

MAX_STEPS = 1_000_000

_BINDERS: dict[str, Callable[[Instruction], Step]] = {
    **dict.fromkeys(("SOP1", "SOP2", "SOPC"), scalar.bind_scalar),
    **dict.fromkeys(("VOP1", "VOP2", "VOPC", "VOP3"), vector.bind_vector),
    **dict.fromkeys(("MUBUF", "MTBUF"), buffers.bind_buffer),
    "SOPK": scalar.bind_immediate,
    "SOPP": scalar.bind_control,
    "SMEM": buffers.bind_scalar_memory,
    "VOP3P": vector.bind_packed,
    "VINTRP": pixels.bind_interpolation,
    "EXP": pixels.bind_export,
    "DS": buffers.bind_lds,
    "FLAT": buffers.bind_flat,
    "MIMG": images.bind_image,
}


@dataclass
class Trace:
    """What ran, over all waves. Instructions are named by byte offset and count only with a lane active."""

    max_steps: int = MAX_STEPS
    steps: int = 0
    executed: set[int] = field(default_factory=set)
    modes: dict[int, set[int]] | None = None  # if a dict is given: each value of MODE that one ran under


class Code:
    """Decodes once, and refuses what is wrong on any path: encodings, registers and hazards."""

    def __init__(self, code: bytes, target: str, sgprs: int = 102, vgprs: int = 256) -> None:
        self.instructions = decode(code, target)
        self._indices = {instruction.offset: index for index, instruction in enumerate(self.instructions)}
        allowed = (
            registers(0, sgprs) | registers(V0, vgprs) | registers(VCC, 2) | registers(EXEC, 2) | 1 << M0
        )
        self._steps = []
        for instruction in self.instructions:
            try:
                self._steps.append(_BINDERS[instruction.format](instruction))
                if beyond := (instruction.reads | instruction.writes) & ~allowed:
                    name = first_register_name(beyond)
                    raise Fault("register", f"{name} is beyond the launch's {sgprs} SGPRs and {vgprs} VGPRs")
            except Fault as fault:
                raise fault.at(instruction) from None
        self._touched = [instruction.reads | instruction.writes for instruction in self.instructions]
        follow_xor_swaps(self.instructions, self._steps)
        check_hazards(self.instructions, self._predecessors(), int(target.removeprefix("gfx")))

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
            shares_lds = len(waves) > 1
            while waves:
                waves = [wave for wave in waves if self._advance(wave, trace, shares_lds) == BARRIER]

    def _advance(self, wave: Wave, trace: Trace, shares_lds: bool) -> int:
        instructions, steps, touched, waits = self.instructions, self._steps, self._touched, wave.waits
        executed, modes, position, end = trace.executed, trace.modes, wave.position, len(steps)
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
                if outcome == BARRIER and shares_lds:
                    waits.check_barrier()
            except Fault as fault:
                raise fault.at(instruction) from None
            position += 1
            if outcome is None:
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
