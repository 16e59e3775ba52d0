"""A SPIR-V interpreter that says, for every output, what it must be or that it cannot be known.

It shares only the binary reader with the compiler. docs/compiler/checker.md describes its bounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fossil_check.interpreter.datatypes import ImageType
from fossil_check.interpreter.floats import relaxed
from fossil_check.interpreter.inputs import fill_inputs
from fossil_check.interpreter.loops import EndlessLoop, Parameter
from fossil_check.interpreter.machine import Code, Machine
from fossil_check.interpreter.memory import Hazards, Storage
from fossil_check.interpreter.program import Program, Slot
from fossil_check.interpreter.state import MemoryKey, State
from fossil_check.interpreter.tape import Event
from fossil_check.interpreter.values import F32, F64, Array, OutOfSteps, Undecidable, Value, words_of
from fossil_check.workload import WAVE, Workload
from fossil_spirv.pipeline import Shader, VertexAttribute

__all__ = ["EndlessLoop", "Interpreter", "OutOfSteps", "Outcome", "Parameter", "Undecidable"]

_MAX_PASSES = 5


@dataclass
class Outcome:
    """What a workload must produce."""

    outputs: list[tuple[Slot, Value]]  # a row each; a double has two words
    live: Array  # the lanes that reach the end and are not helpers
    lost: Array  # the lanes of which nothing is known, not even that
    memory: dict[MemoryKey, Storage]  # what was accessed
    undefined_control: bool  # a lane was lost, or branched on an undefined value
    undefined_address: bool  # a lane used an undefined index or descriptor
    unwritten_shared: bool  # a lane read shared memory that none had written
    blocks: set[int]
    steps: int
    events: list[Event]


def _exported(program: Program, slot: Slot, value: Value) -> Value:
    """What a fragment shader reads need not keep a NaN, an infinity or the sign of a zero."""
    math = program.arithmetic(slot.scalar.bits)
    if program.shader.stage == "fs" or not math.has_specials:
        return math.handed_on(value)
    value = math.loose.handed_on(math.settled(value))
    return value if slot.builtin else value.unless(~np.isfinite(value.centre))


class Interpreter:
    def __init__(
        self, shader: Shader, attributes: Sequence[VertexAttribute] | None = None, subgroup_size: int = WAVE
    ) -> None:
        self.program = Program(shader, subgroup_size)
        self.attributes = attributes
        self._code = Code(self.program)
        self.first_uses: dict[MemoryKey, ImageType] = {}  # in the latest run, however that ended

    def run(self, workload: Workload, max_steps: int = 100_000) -> Outcome:
        hazards: dict[Any, Hazards] = {}
        with np.errstate(all="ignore"):
            for _ in range(_MAX_PASSES):
                outcome = self._pass(workload, hazards, max_steps)
                if not any(each.grown for each in hazards.values()):
                    return outcome
                for each in hazards.values():
                    each.grown = False
        raise Undecidable("races that depend on other races")

    def _pass(self, workload: Workload, hazards: dict[Any, Hazards], max_steps: int) -> Outcome:
        program = self.program
        state = State(program, workload, hazards)
        self.first_uses = state.first_uses
        fill_inputs(state, self.attributes)
        for variable in program.variables.values():
            if variable.storage in ("Private", "Output"):
                state.allocate(variable)
        machine = Machine(self._code, state, max_steps)
        machine.call(program.entry.function)
        outputs = []
        for variable, places in program.interface("Output").items():
            for row, slot in enumerate(places):
                value = state.private[variable.id][row]
                if slot.scalar.kind == "float":
                    value = _exported(program, slot, value)
                narrow = "RelaxedPrecision" in slot.decorations and slot.scalar == F32
                value = words_of(value) if slot.scalar == F64 else relaxed(value) if narrow else value
                outputs += [(word, value[n]) for n, word in enumerate(slot.words())]
        return Outcome(
            outputs,
            state.live & ~state.lost,
            state.lost,
            state.storage,
            state.undefined_control,
            state.undefined_address,
            state.unwritten_shared,
            machine.blocks,
            max_steps - machine.steps_left,
            machine.tape.events,
        )
