"""Control flow: all lanes run together, and the earliest block that any lane waits at runs next.

A lane whose branch the bounds do not decide takes both sides, and holds either side's values after.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fossil_check.interpreter.floats import relaxed
from fossil_check.interpreter.loops import endless
from fossil_check.interpreter.program import Program
from fossil_check.interpreter.state import State, merged, widened
from fossil_check.interpreter.steps import Step, is_relaxed, prepare
from fossil_check.interpreter.tape import Tape
from fossil_check.interpreter.values import (
    UNDEFINED,
    Array,
    OutOfSteps,
    Undecidable,
    Value,
    chosen,
    some,
    undefined,
    whole_numbers,
)
from fossil_spirv.errors import InvalidSpirv, Unsupported
from fossil_spirv.reader import Block, Instruction

MAX_CALL_DEPTH = 128
_FIRST_PROGRESS_CHECK, _PROGRESS_CHECK = 8, 64  # turns of a loop


class Code:
    """A program's blocks as steps, prepared when first reached and kept between executions."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.position = {block.label: n for order in program.orders.values() for n, block in enumerate(order)}
        self._steps: dict[int, list[tuple[Instruction, Step | None]]] = {}

    @cached_property
    def lasting(self) -> set[int]:
        """The ids that may be read outside the block that defines them."""
        found: set[int] = set()
        for block in (each for order in self.program.orders.values() for each in order):
            read = {id_ for each in (*block.body, block.terminator) for id_ in each.operands}
            found |= read - {each.result for each in block.body}
            found.update(id_ for phi in block.phis for id_ in phi.operands)
        return found

    def steps(self, block: Block) -> list[tuple[Instruction, Step | None]]:
        """A call has no step."""
        if block.label not in self._steps:
            self._steps[block.label] = [
                (each, None if each.op == "FunctionCall" else prepare(self.program, each))
                for each in block.body
            ]
        return self._steps[block.label]


@dataclass
class _Frame:
    order: list[Block]
    entered: Array
    unsure: Array | None  # on entry
    returned: Array
    waiting: dict[int, Array]  # lanes, by position in `order`
    result: Any = None
    changes: dict[int, Array] = field(default_factory=dict)  # `State.changes` at each loop's last turn
    turns: Counter[int] = field(default_factory=Counter)
    snapshots: dict[int, list[bytes]] = field(default_factory=dict)
    visited: set[int] = field(default_factory=set)
    defined: set[int] = field(default_factory=set)  # the phis that some lane has given a value


class Machine:
    def __init__(self, code: Code, state: State, max_steps: int) -> None:
        self.code, self.state, self.steps_left = code, state, max_steps
        self.blocks: set[int] = set()
        self.tape = Tape()
        self._forked = False

    def call(self, function: int) -> Any:
        state = self.state
        if state.depth == MAX_CALL_DEPTH:
            raise InvalidSpirv(f"calls to %{function} nest more than {MAX_CALL_DEPTH} deep")
        state.depth += 1
        entered, fork_depth = state.mask, state.fork_depth
        frame = _Frame(
            self.code.program.orders[function], entered, state.unsure, np.zeros_like(entered), {0: entered}
        )
        while frame.waiting:
            position = min(frame.waiting)
            state.mask = frame.waiting.pop(position) & state.running
            if some(state.mask):
                self._enter(self._unsure(frame, fork_depth) if self._forked else None)
                self._run(frame, frame.order[position])
        state.mask = entered & state.running
        state.fork_depth = fork_depth
        self._enter(frame.unsure)
        state.depth -= 1
        return frame.result

    def _enter(self, unsure: Array | None) -> None:
        state = self.state
        state.unsure = unsure
        state.alone = unsure is None and some(state.mask) == some(state.running)
        if self._forked:
            state.widening &= ~state.mask if unsure is None else ~state.mask | unsure

    def _unsure(self, frame: _Frame, inherited: Array) -> Array | None:
        state = self.state
        elsewhere = np.logical_or.reduce([frame.returned, *frame.waiting.values()])
        state.fork_depth = np.where(elsewhere, state.depth, inherited)
        unsure: Array = (state.fork_depth >= 0) & state.mask
        return unsure if some(unsure) else None

    def _run(self, frame: _Frame, block: Block) -> None:
        state, registers = self.state, self.state.registers
        self.steps_left -= len(block.body) + len(block.phis) + 1
        if self.steps_left < 0:
            raise OutOfSteps((block.label, self.steps_left))
        if block.label not in self.blocks and some(state.mask & state.live):
            self.blocks.add(block.label)
        # Lanes that have left a loop, or may have, keep the values of their last turn.
        keeps = block.label in frame.visited and (
            state.unsure is not None or some(state.mask != frame.entered)
        )
        frame.visited.add(block.label)
        events = self.tape.events if self.tape.records(block.label) else []
        for instruction, step in self.code.steps(block):
            value = step(state) if step else self._invoke(instruction)
            events.append((instruction, value, state.mask))
            if value is not None:
                id_ = instruction.result
                if keeps and id_ in self.code.lasting:
                    value = self._arrive(id_, value, state.mask, registers[id_], None)
                registers[id_] = value
        events.append((block.terminator, None, state.mask))
        self._leave(frame, block)

    def _invoke(self, instruction: Instruction) -> Any:
        program, registers = self.code.program, self.state.registers
        function, *arguments = instruction.operands
        for parameter, argument in zip(program.module.functions[function].parameters, arguments, strict=True):
            value = registers[argument]
            self.tape.copy(parameter.result, argument, value, self.state.mask)
            registers[parameter.result] = relaxed(value) if is_relaxed(program, parameter.result) else value
        result = self.call(function)
        if result is None:
            return undefined(program.types[instruction.type].size, self.state.lanes)
        return relaxed(result) if is_relaxed(program, instruction.result) else result

    def _leave(self, frame: _Frame, block: Block) -> None:
        state, op, operands = self.state, block.terminator.op, block.terminator.operands
        if op == "Branch":
            self._go(frame, block, operands[0], state.mask)
        elif op in ("BranchConditional", "Switch"):
            self._choose(frame, block)
        elif op in ("Return", "ReturnValue"):
            if operands:
                frame.result = self._arrive(
                    operands[0], state.registers[operands[0]], state.mask, frame.result, frame.returned
                )
            frame.returned = frame.returned | state.mask
        elif op in ("Kill", "TerminateInvocation"):
            if state.unsure is not None:
                state.lose(state.unsure, "a discard that is not decided")
            state.live, state.running = state.live & ~state.mask, state.running & ~state.mask
        elif op == "Unreachable":
            state.lose(state.mask, "OpUnreachable is reached")
        else:
            raise Unsupported(f"Op{op}")

    def _choose(self, frame: _Frame, block: Block) -> None:
        state, operands = self.state, block.terminator.operands
        selector = whole_numbers(state.registers[operands[0]], self.code.program.type_of[operands[0]].scalar)
        number, open_ = selector.centre[0], state.mask & (selector.error[0] > 0)
        if block.terminator.op == "Switch":
            width = (1 << self.code.program.type_of[operands[0]].scalar.bits) - 1
            cases = [
                (label, number == literal & width)
                for literal, label in zip(operands[2::2], operands[3::2], strict=True)
            ]
            rest = ~np.logical_or.reduce([np.zeros_like(open_), *(lanes for _, lanes in cases)])
            cases.append((operands[1], rest))
        else:
            cases = [(operands[1], number != 0), (operands[2], number == 0)]
        if some(open_):
            self._forked = True
            state.undefined_control |= bool((selector.error[0, open_] == UNDEFINED).any())
            state.unsure = open_ if state.unsure is None else state.unsure | open_
        for label, lanes in cases:
            lanes = (lanes | open_) & state.mask
            if some(lanes):
                self._go(frame, block, label, lanes)

    def _go(self, frame: _Frame, source: Block, label: int, lanes: Array) -> None:
        state, position = self.state, self.code.position[label]
        repeats = position <= self.code.position[source.label]
        there, phis = frame.waiting.get(position), frame.order[position].phis
        values = []
        for phi in phis:
            incoming = next(
                id_
                for id_, parent in zip(phi.operands[::2], phi.operands[1::2], strict=True)
                if parent == source.label
            )
            old = state.registers[phi.result] if phi.result in frame.defined else None
            value = self._arrive(incoming, state.registers[incoming], lanes, old, there)
            self.tape.copy(phi.result, incoming, value, lanes)
            values.append(relaxed(value) if is_relaxed(self.code.program, phi.result) else value)
        if repeats and state.unsure is not None:
            lanes = lanes & ~self._settled(frame, position, lanes & state.unsure, values)
        elif repeats:
            self._require_progress(frame, position, lanes, values)
        else:
            frame.changes.pop(position, None)
            frame.turns[position] = 0
        for phi, value in zip(phis, values, strict=True):
            state.registers[phi.result] = value
            frame.defined.add(phi.result)
        frame.waiting[position] = lanes if there is None else lanes | there

    def _require_progress(self, frame: _Frame, header: int, lanes: Array, phis: list[Any]) -> None:
        """A turn that changes no private value would only repeat until the steps ran out."""
        frame.turns[header] += 1
        turn = (frame.turns[header] - _FIRST_PROGRESS_CHECK) % _PROGRESS_CHECK
        if turn < 2 and all(isinstance(phi, Value) for phi in phis):
            values = (*phis, *self.state.private.values())
            snapshot = [lanes.tobytes(), *(value.centre.tobytes() for value in values)]
            if turn and snapshot == frame.snapshots[header]:
                raise endless(self.state, frame.order, header)
            frame.snapshots[header] = snapshot

    def _settled(self, frame: _Frame, header: int, unsure: Array, phis: list[Any]) -> Array:
        """Unsure lanes go round until nothing more becomes undefined, which covers any number of turns."""
        state = self.state
        seen = frame.changes.get(header, np.full(state.lanes, -1))
        settled: Array = unsure & (seen == state.changes)
        frame.changes[header] = np.where(unsure, state.changes, seen)
        state.widening |= unsure
        for n, phi in enumerate(frame.order[header].phis):
            if not isinstance(phis[n], Value):
                raise Undecidable("a choice of pointer that is not decided")
            phis[n], changed = widened(state.registers[phi.result], phis[n], unsure)
            settled &= ~changed
        return settled

    def _arrive(self, id_: int, value: Any, lanes: Array, old: Any, there: Array | None) -> Any:
        """Join a value to what other lanes, or these lanes by another path or turn, have already brought."""
        if old is None:
            return value
        if self._forked and isinstance(value, Value):
            twice = lanes & (self.state.widening if there is None else self.state.widening | there)
            if some(twice):
                value = chosen(twice, self.code.program.type_of[id_].either(old, value), value)
        elif self._forked and there is not None and some(lanes & there):
            raise Undecidable("a choice of pointer that is not decided")
        return merged(lanes, value, old)
