"""Holds an instruction's words to the shape that the grammar gives it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fossil_spirv import enums
from fossil_spirv.errors import Malformed, Unsupported

Words = tuple[int, ...]


class Shape(NamedTuple):
    """The operands after an instruction's type and result."""

    kinds: list[str]
    fewest: int  # words
    leading_ids: float  # how many words from the start can only be ids


def _required(kinds: Sequence[str]) -> int:
    return sum(kind[-1] not in "?*" for kind in kinds)


def _shape(entry: enums.Entry) -> Shape:
    kinds = [kind for kind in entry.operands if kind not in ("type", "result")]
    leading = next((at for at, kind in enumerate(kinds) if kind not in ("id", "id?")), len(kinds))
    return Shape(kinds, _required(kinds), math.inf if kinds[leading:] == ["id*"] else leading)


SHAPES = {entry.name: _shape(entry) for entry in enums.INSTRUCTIONS.values()}
_IDS_THEN_WORDS = {
    op
    for op, (kinds, _, leading) in SHAPES.items()
    if leading < len(kinds) and kinds[int(leading) :] == ["word*"]
}


def parameters_needed(kind: str, number: int) -> int:
    """The fewest words after an enumerant."""
    entry = enums.ENUMERATIONS[kind].get(number)
    return _required(entry.operands) if entry else 0


def ids_among(op: str, words: Words) -> Sequence[int]:
    """The operands that are ids. An opcode or enumerant that is newer than our grammar is unsupported."""
    if op not in SHAPES:
        raise Unsupported(f"opcode {op.removeprefix('#')}")
    kinds, fewest, leading_ids = SHAPES[op]
    if fewest <= len(words) <= leading_ids:
        return words
    if fewest <= len(words) and op in _IDS_THEN_WORDS:
        return words[: int(leading_ids)]
    ids: list[int] = []
    if _walk(kinds, words, 0, ids) < len(words):
        raise Malformed("it has too many operands")
    return ids


def flags_of(kind: str, words: Words) -> dict[str, Words]:
    """The flags of the mask that `words` start with, if any, each with its own operands."""
    flags = {}
    at = 1
    for entry in _entries(kind, words[0]) if words else ():
        flags[entry.name] = words[at : at + len(entry.operands)]
        at += len(entry.operands)
    return flags


def _entries(kind: str, word: int) -> list[enums.Entry]:
    if kind in enums.MASKS:
        table, numbers = enums.MASKS[kind], [1 << at for at in range(word.bit_length()) if word >> at & 1]
    else:
        table, numbers = enums.ENUMERATIONS[kind], [word]
    for number in numbers:
        if number not in table:
            raise Unsupported(f"{kind} {number}")
    return [table[number] for number in numbers]


def _walk(kinds: Sequence[str], words: Words, at: int, ids: list[int]) -> int:
    """Returns where the operands end."""
    for kind in kinds:
        if kind[-1] == "*":
            while at < len(words):
                at = _step(kind[:-1], words, at, ids)
        elif at < len(words):
            at = _step(kind.removesuffix("?"), words, at, ids)
        elif kind[-1] != "?":
            raise Malformed("it has too few operands")
    return at


def _step(kind: str, words: Words, at: int, ids: list[int]) -> int:
    if kind == "id":
        ids.append(words[at])
    elif kind == "rest":
        return len(words)
    elif kind == "string":
        return next((end + 1 for end in range(at, len(words)) if not words[end] >> 24), len(words))
    elif kind != "word":
        parameters = [each for entry in _entries(kind, words[at]) for each in entry.operands]
        return _walk(parameters, words, at + 1, ids)
    return at + 1
