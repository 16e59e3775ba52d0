"""What a shader's SPIR-V reads, which bounds what RADV can have passed to it."""

from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from fossil_check.interpreter import Interpreter, Outcome, Undecidable
from fossil_check.interpreter.datatypes import MatrixLayout, Type
from fossil_check.interpreter.program import Program, Variable
from fossil_check.interpreter.values import UNDEFINED
from fossil_check.workloads.search import MIN_TRIALS, Reference
from fossil_check.workloads.trial import Trial
from fossil_spirv.reader import Instruction

Place = tuple[int, int]
"""A location and a component."""
_How = Literal["read", "indexed", "beside"]
"""`beside`: it is in a vector of which another component is read."""
_Results = tuple[list[bytes], list[bytes]]
"""What the shader itself must compute, and the other varyings."""

_DESCRIPTOR_STORAGE = ("Uniform", "StorageBuffer", "UniformConstant")
# Where literals follow the ids, which must not be taken for ids.
_ID_OPERANDS = {"Load": 1, "CompositeExtract": 1, "VectorShuffle": 2, "CompositeInsert": 2, "Store": 2}


@dataclass
class Usage:
    """Each part is marked True if it is likely to have survived optimisation."""

    bindings: dict[tuple[int, int], bool] = field(default_factory=dict)
    push_dwords: dict[int, bool] = field(default_factory=dict)
    needed: set[int] = field(default_factory=set)  # the push constants that no correct code can do without
    indexed: set[int] = field(default_factory=set)  # those that are not known to be read whole and in place
    read: set[int] = field(default_factory=set)  # those that are not just beside one that is read
    inner: set[int] = field(default_factory=set)  # those in a vector, after its first component
    has_push_array: bool = False  # which may be indexed by way of a copy
    builtins: set[tuple[str, int]] = field(default_factory=set)  # with the component
    varyings: set[Place] = field(default_factory=set)

    def reads(self, *names: str) -> bool:
        return any(name in names for name, _ in self.builtins)

    @property
    def reads_barycentrics(self) -> bool:
        return self.reads("BaryCoordKHR", "BaryCoordNoPerspKHR")

    def with_moved_code(self, producer: "Usage") -> "Usage":
        """Linking may move a vertex shader's uniform expressions into the fragment shader."""
        return replace(
            self,
            bindings=dict.fromkeys(producer.bindings, False) | self.bindings,
            push_dwords=dict.fromkeys(producer.push_dwords, False) | self.push_dwords,
            indexed=producer.indexed | self.indexed,
            read=producer.read | self.read,
            inner=producer.inner | self.inner,
        )


def usage_of(reference: Reference) -> Usage:
    usage, program = Usage(), reference.observer.program
    blocks_run = {block for trial in reference.trials for block in trial.outcome.blocks}
    for variable in program.variables.values():
        if variable.storage in _DESCRIPTOR_STORAGE:
            usage.bindings[variable.binding] = True
        if variable.storage == "PushConstant":
            usage.has_push_array |= _has_array(variable.type)
            offsets = variable.type.offsets(MatrixLayout())
            usage.inner.update(int(offsets[row]) // 4 for row in _inner_rows(variable.type))
    for variable, row, how, block in _rows_read(program):
        if variable.storage == "PushConstant":
            offset = int(variable.type.offsets(MatrixLayout())[row])
            size = _bytes_of(variable.type, row)
            for dword in range(offset // 4, (offset + size + 3) // 4):
                usage.push_dwords[dword] = usage.push_dwords.get(dword) or (
                    how == "read" and block in blocks_run
                )
                if how != "beside":
                    usage.read.add(dword)
                if how == "indexed" or size < 4:
                    usage.indexed.add(dword)
        elif how != "beside":
            slot = program.interface("Input")[variable][row]
            if slot.builtin:
                usage.builtins.add((slot.builtin, slot.component))
            else:
                usage.varyings.update(word[1:3] for word in slot.words())
    return usage


def tested(usage: Usage, reference: Reference, consumed: Container[Place] | None) -> Usage:
    """Finds the push constants that matter, by changing each in turn. Only the `consumed` varyings count."""
    observer = reference.observer
    program = observer.program
    interpreter = Interpreter(program.shader, observer.pipeline.attributes, program.subgroup_size)

    def results(outcome: Outcome) -> _Results:
        own, varyings = [outcome.live], []
        for slot, value in observer.outputs(outcome):
            known = np.where(value.error < UNDEFINED, value.centre, 0)
            # Linking can drop a varying that is not read, and move one that is the same for all vertices.
            is_kept = consumed is None and len(np.unique(known[value.error < UNDEFINED])) > 1
            if slot.builtin or program.shader.stage == "fs" or is_kept:
                own.append(known)
            elif consumed is None or (slot.location, slot.component) in consumed:
                varyings.append(known)
        for cells in (outcome.memory[key].cells for key in sorted(outcome.memory)):
            if cells.written.any():
                own += [cells.written, cells.centre[cells.written & (cells.error < UNDEFINED)]]
        return [each.tobytes() for each in own], [each.tobytes() for each in varyings]

    def changes(trial: Trial, before: _Results, dword: int) -> Iterator[_Results]:
        for pushed in _changed(trial.workload.push_constants, dword):
            workload = replace(trial.workload, push_constants=pushed)
            with suppress(Undecidable):
                if (after := results(interpreter.run(workload, 2 * trial.outcome.steps + 1000))) != before:
                    yield after

    needed: set[int] = set()
    likely: set[int] = set()
    for trial in sorted(reference.trials, key=lambda trial: trial.outcome.steps)[:MIN_TRIALS]:
        before = results(interpreter.run(trial.workload, 2 * trial.outcome.steps + 1000))
        for dword in usage.push_dwords.keys() - likely:
            if after := next(changes(trial, before, dword), None):
                likely.add(dword)
                needed |= {dword} if after[0] != before[0] else set()
    return replace(usage, push_dwords={dword: dword in likely for dword in usage.push_dwords}, needed=needed)


def _changed(pushed: bytes, dword: int) -> Iterator[bytes]:
    """A near value, for a factor or an index, and 0, for a limit."""
    before, after = pushed[: 4 * dword], pushed[4 * dword + 4 :]
    word = int.from_bytes(pushed[4 * dword : 4 * dword + 4], "little")
    others = {word ^ (1 if word < 1 << 16 else 1 << 22), 0} - {word}
    for other in sorted(others, reverse=True) if len(pushed) > 4 * dword else ():
        yield before + other.to_bytes(4, "little") + after


def _has_array(type_: Type) -> bool:
    return type_.kind == "array" or (type_.kind == "struct" and any(map(_has_array, type_.parts)))


def _inner_rows(type_: Type, first: int = 0) -> Iterator[int]:
    if type_.kind == "vector":
        yield from range(first + 1, first + type_.size)
    elif type_.kind in ("struct", "array", "matrix"):
        for part, start in map(type_.part, range(max(type_.length, len(type_.parts)))):
            yield from _inner_rows(part, first + start)


def _bytes_of(type_: Type, row: int) -> int:
    return next(scalar.bits // 8 for scalar, rows in type_.rows.items() if row in rows)


def _rows_read(program: Program) -> Iterator[tuple[Variable, int, _How, int]]:
    """Each scalar of an input or push constant that may be read, how, and in which block."""
    instructions = [
        (block.label, instruction)
        for order in program.orders.values()
        for block in order
        for instruction in (*block.phis, *block.body, block.terminator)
    ]
    users: dict[int, list[tuple[int, Instruction]]] = defaultdict(list)
    for label, instruction in instructions:
        for operand in set(instruction.operands[: _ID_OPERANDS.get(instruction.op)]):
            users[operand].append((label, instruction))

    def follow(id_: int, type_: Type, first: int) -> Iterator[tuple[int, _How, int]]:
        """The uses of a pointer or value that covers the rows from `first`."""
        for label, user in users[id_]:
            op, operands = user.op, user.operands
            if type_.kind == "pointer":  # a device address, which leads elsewhere
                yield first, "read", label
            elif op in ("Load", "CopyObject"):
                yield from follow(user.result, type_, first)
            elif op == "VectorShuffle":
                yield from ((first + row, "beside", label) for row in range(type_.size))
                start = 0 if operands[0] == id_ else program.type_of[operands[0]].size
                chosen = {row - start for row in operands[2:]}
                chosen |= {row - type_.size for row in operands[2:] if operands[0] == operands[1]}
                yield from ((first + row, "read", label) for row in chosen & {*range(type_.size)})
            elif op in ("AccessChain", "InBoundsAccessChain", "CompositeExtract") and operands[0] == id_:
                part, start = type_, first
                for index in operands[1:]:
                    if part.kind == "vector":  # the driver may load the other components too
                        yield from ((start + row, "beside", label) for row in range(part.size))
                    if op != "CompositeExtract" and index not in program.constants:
                        yield from ((start + row, "indexed", label) for row in range(part.size))
                        break
                    number = index if op == "CompositeExtract" else program.number(index)
                    part, offset = part.part(min(number, max(part.length, len(part.parts)) - 1))
                    start += offset
                else:
                    yield from follow(user.result, part, start)
            else:
                yield from ((first + row, "read", label) for row in range(type_.size))

    for variable in program.variables.values():
        if variable.storage in ("Input", "PushConstant"):
            yield from ((variable, *read) for read in follow(variable.id, variable.type, 0))
