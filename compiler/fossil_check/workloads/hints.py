"""What a shader's instructions say of its inputs, beyond their types."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from fossil_check.interpreter.access import MAX_DESCRIPTORS
from fossil_check.interpreter.datatypes import MatrixLayout, Type
from fossil_check.interpreter.program import Program, Variable
from fossil_check.interpreter.state import is_buffer
from fossil_spirv.operands import ids_among
from fossil_spirv.reader import Instruction

_FIRST_DESCRIPTORS, _FURTHER_DESCRIPTORS = 48, 12
_SMALLEST_WAVE = 32
_CHAINS = ("AccessChain", "InBoundsAccessChain")


def _instructions(program: Program) -> Iterator[Instruction]:
    return (each for order in program.orders.values() for block in order for each in block.body)


@lru_cache(maxsize=64)
def descriptor_elements(program: Program, variable: Variable) -> list[int]:
    """An unsized array gets its first elements, and some from each constant that is added to its index."""
    count, type_ = 1, variable.type
    while type_.kind == "array":
        count, type_ = count * (type_.length or _FIRST_DESCRIPTORS), type_.element
    elements = set(range(count))
    if variable.type.kind == "array" and not variable.type.length:
        added = {id_: program.number(id_) for id_ in program.constants if _is_word(program, id_, "int")}
        for op, _, result, operands, _ in _instructions(program):
            if op in ("IAdd", "CopyObject", "Bitcast"):
                added[result] = sum(added.get(id_, 0) for id_ in operands)
            elif op in _CHAINS and operands[0] == variable.id and len(operands) > 1:
                first = added.get(operands[1], 0)
                elements.update(range(first, first + _FURTHER_DESCRIPTORS))
    return sorted(each for each in elements if each < MAX_DESCRIPTORS)


def uses_atomic_results(program: Program) -> bool:
    results = {each.result for each in _instructions(program) if each.op.startswith("Atomic") and each.result}
    return any(not results.isdisjoint(ids_among(each.op, each.operands)) for each in _instructions(program))


def barriers(program: Program) -> Iterator[bool]:
    """For each barrier between waves, whether it is in a loop of its function."""
    for order in program.orders.values() if math.prod(program.workgroup_size) > _SMALLEST_WAVE else ():
        loop_ends: set[int] = set()
        for block in order:
            loop_ends.discard(block.label)
            if block.merge and block.merge.op == "LoopMerge":
                loop_ends.add(block.merge.operands[0])
            yield from (bool(loop_ends) for each in block.body if each.op == "ControlBarrier")


def _is_word(program: Program, id_: int, kind: str) -> bool:
    return program.type_of[id_].kind == "scalar" and program.type_of[id_].scalar[:2] == (kind, 32)


class Word(NamedTuple):
    variable: int
    offset: int
    stride: int  # if an index is not constant, the word stands for all that are this far apart
    kind: str  # as it is declared


class _Place(NamedTuple):
    variable: Variable
    type: Type
    offset: int = 0
    stride: int = 0


def _within(program: Program, place: _Place, indices: tuple[int, ...]) -> _Place | None:
    variable, type_, offset, stride = place
    for index in indices:
        if type_.kind == "struct":
            member = program.number(index)
            type_, offset = type_.parts[member], offset + type_.members[member].get("Offset", (0,))[0]
        elif type_.kind == "matrix":
            return None
        elif type_.kind == "array" and "ArrayStride" not in type_.decorations:  # of descriptors
            type_ = type_.element
        elif index in program.constants:
            type_, offset = type_.element, offset + program.number(index) * type_.stride(MatrixLayout())
        else:
            type_, stride = type_.element, math.gcd(stride, type_.stride(MatrixLayout()))
    return _Place(variable, type_, offset, stride)


@lru_cache(maxsize=4)
def punned_words(program: Program) -> list[Word]:
    """The floats in buffers that are used as integers, and the reverse. Those with a stride come first.

    Translators from Direct3D declare a constant buffer as floats, and a raw buffer as integers.
    """
    places = {
        id_: _Place(variable, variable.type)
        for id_, variable in program.variables.items()
        if is_buffer(variable) or variable.storage == "PushConstant"
    }
    held: dict[int, list[Word | None]] = {}  # by value or private variable, for each of its rows
    punned: set[Word] = set()

    def rows(id_: int) -> list[Word | None]:
        return held.get(id_) or [None] * program.type_of[id_].size

    for op, type_id, result, operands, _ in _instructions(program):
        type_ = program.types.get(type_id)
        is_words = type_ is not None and type_.scalar.bits == 32 and type_.kind in ("scalar", "vector")
        if op in _CHAINS and operands[0] in places:
            if place := _within(program, places[operands[0]], operands[1:]):
                places[result] = place
        elif op == "Load" and operands[0] in places and is_words:
            variable, loaded, offset, stride = places[operands[0]]
            held[result] = [
                Word(variable.id, offset + 4 * n, stride, loaded.scalar.kind) for n in range(loaded.size)
            ]
        elif held.keys().isdisjoint(operands):
            continue
        elif op in ("Load", "CopyObject", "Bitcast") and is_words and operands[0] in held:
            held[result] = held[operands[0]]
        elif op == "Store" and program.type_of[operands[0]].storage == "Function" and operands[1] in held:
            held[operands[0]] = held[operands[1]]
        elif op == "CompositeExtract" and operands[0] in held:
            held[result] = held[operands[0]][operands[1] :][:1]
        elif op == "CompositeConstruct" and is_words:
            held[result] = [word for id_ in operands for word in rows(id_)]
        elif op == "VectorShuffle":
            pool = rows(operands[0]) + rows(operands[1])
            held[result] = [pool[row] if row < len(pool) else None for row in operands[2:]]
        else:
            for id_ in held.keys() & ids_among(op, operands):
                kind = program.type_of[id_].scalar.kind
                punned.update(word for word in held[id_] if word and {word.kind, kind} == {"int", "float"})
    return sorted(punned, key=lambda word: (not word.stride, word))
