"""How to keep a shader out of a loop that no input ends.

A module whose workgroup size is left at its default of 1 often divides it down to a stride of 0.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fossil_check.interpreter.program import Program, successors
from fossil_check.interpreter.state import Pointer, State, is_storage_buffer
from fossil_check.interpreter.values import Undecidable
from fossil_check.workload import Descriptor
from fossil_spirv.operands import ids_among
from fossil_spirv.reader import Block


class Parameter(NamedTuple):
    """An integer in a uniform buffer, or among the push constants."""

    descriptor: Descriptor | None
    offset: int
    bytes: int


class EndlessLoop(Undecidable):
    def __init__(self, bound: Parameter | None) -> None:
        """If no parameter steers the loop, `bound` is the one that bounds a loop around it."""
        super().__init__("a loop never ends")
        self.bound = bound


def _sources(program: Program) -> dict[int, list[int]]:
    """For each value or variable, the ids that it is made from."""
    sources: dict[int, list[int]] = defaultdict(list)
    for order in program.orders.values():
        for instruction in (each for block in order for each in block.phis + block.body):
            op, operands = instruction.op, instruction.operands
            if op == "Store":
                sources[operands[0]].append(operands[1])
            elif instruction.result:
                sources[instruction.result] += operands[::2] if op == "Phi" else ids_among(op, operands)
    return sources


def _parameter(pointer: object) -> Parameter | None:
    if not isinstance(pointer, Pointer) or pointer.type.kind != "scalar" or pointer.type.scalar.kind != "int":
        return None
    variable, size = pointer.variable, pointer.type.scalar.bits // 8
    if not isinstance(pointer.offset, int) or not isinstance(pointer.element, int):
        return None
    if variable.storage == "Uniform" and not is_storage_buffer(variable):
        return Parameter((*variable.binding, pointer.element), pointer.offset, size)
    return Parameter(None, pointer.offset, size) if variable.storage == "PushConstant" else None


def _steering(state: State, sources: dict[int, list[int]], conditions: list[int]) -> Iterator[Parameter]:
    """The parameters that the conditions depend on, the most direct first."""
    seen = set(conditions)
    for id_ in conditions:
        if parameter := _parameter(state.registers.get(id_)):
            yield parameter
        fresh = [each for each in reversed(sources.get(id_, ())) if each not in seen]
        seen.update(fresh)
        conditions += fresh


def _exit_conditions(order: list[Block], header: int, place: int) -> list[int]:
    """Of the loop that starts at a position, if there is one and `place` is in it."""
    merge = order[header].merge
    if merge is None or merge.op != "LoopMerge":
        return []
    end = next(n for n, block in enumerate(order) if block.label == merge.operands[0])
    exits = [block.terminator for block in order[header:end] if merge.operands[0] in successors(block)]
    return [each.operands[0] for each in exits if each.op == "BranchConditional" and place < end]


def endless(state: State, order: list[Block], header: int) -> EndlessLoop:
    sources = _sources(state.program)
    own, *outer = (
        next(_steering(state, sources, _exit_conditions(order, start, header)), None)
        for start in range(header, -1, -1)
    )
    return EndlessLoop(None if own else next(filter(None, outer), None))
