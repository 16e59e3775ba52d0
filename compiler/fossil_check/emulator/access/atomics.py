"""Atomic operations on buffers, images, global memory and LDS."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fossil_check.emulator.access import transfer
from fossil_check.emulator.access.transfer import Locate, Shape, Span
from fossil_check.emulator.instruction import Instruction
from fossil_check.emulator.lanes import LANES, Array, any_byte
from fossil_check.emulator.wave import Wave

# The new value, from the old one, the operand and the comparand. They are numbers of the atomic's type.
_COMBINE: dict[str, Callable[..., object]] = {
    "swap": lambda old, value, _: value,
    "cmpswap": lambda old, value, comparand: value if old == comparand else old,
    "add": lambda old, value, _: old + value,
    "sub": lambda old, value, _: old - value,
    "rsub": lambda old, value, _: value - old,
    "min": lambda old, value, _: np.fmin(old, value),
    "max": lambda old, value, _: np.fmax(old, value),
    "and": lambda old, value, _: old & value,
    "or": lambda old, value, _: old | value,
    "xor": lambda old, value, _: old ^ value,
    "inc": lambda old, value, _: 0 if old >= value else old + type(old)(1),
    "dec": lambda old, value, _: value if old == 0 or old > value else old - type(old)(1),
}
_LDS_NAMES = {"wrxchg": "swap", "cmpst": "cmpswap", "cmpstore": "cmpswap"}
_TYPE_LETTERS = {"s": "i", "i": "i", "f": "f"}


class Atomic(NamedTuple):
    kind: str
    letter: str  # numpy's for the type
    size: int

    @property
    def shape(self) -> Shape:
        return Shape(self.size, False, None)


def atomic_of(name: str) -> Atomic:
    """The type is a prefix in names like buffer_atomic_smin_x2, and a suffix in ds_min_rtn_i64."""
    word = name.replace("_atomic", "").split("_")[1]
    kind = _LDS_NAMES.get(word, word)
    if suffix := re.search(r"_([biuf])(32|64)$", name):
        return Atomic(kind, _TYPE_LETTERS.get(suffix[1], "u"), int(suffix[2]) // 8)
    prefix = "" if kind in _COMBINE else kind[0]
    return Atomic(kind.removeprefix(prefix), _TYPE_LETTERS.get(prefix, "u"), 8 if name.endswith("_x2") else 4)


def run_atomic(wave: Wave, span: Span, atomic: Atomic, value: int, comparand: int) -> tuple[Array, Array]:
    """Applies the operation in lane order and gives the old bytes and their poison."""
    combine, dtype = _COMBINE[atomic.kind], f"{atomic.letter}{atomic.size}"
    (values, bad_values), (comparands, bad_comparands) = (
        transfer.stored_bytes(wave, register, atomic.shape) for register in (value, comparand)
    )
    values, comparands = (np.ascontiguousarray(each).view(dtype).ravel() for each in (values, comparands))
    undefined = any_byte(bad_values | bad_comparands)
    data, poison = span.load(is_atomic=True)
    old, old_poison = data.view(dtype).ravel(), any_byte(poison)
    new, new_poison = old.copy(), old_poison.copy()
    addresses = span.addresses[:, 0].tolist()
    last: dict[int, int] = {}  # the lane that has the cell's latest value
    for lane in np.flatnonzero(span.inside[:, 0]).tolist():
        before = last.get(addresses[lane], lane)
        old[lane], old_poison[lane] = new[before], new_poison[before]
        new[lane] = combine(old[lane], values[lane], comparands[lane])
        new_poison[lane] = (old_poison[lane] and atomic.kind != "swap") or undefined[lane]
        last[addresses[lane]] = lane
    final = [last.get(address, lane) for lane, address in enumerate(addresses)]
    span.store(
        new[final].view(np.uint8).reshape(LANES, -1),
        np.repeat(new_poison[final, None], atomic.size, axis=1),
        is_atomic=True,
    )
    return data, np.repeat(old_poison[:, None], atomic.size, axis=1)


def bind_atomic(
    instruction: Instruction, operands: tuple[int, int], result: int | None, locate: Locate
) -> Callable[[Wave], None]:
    """`operands` are the registers of the value and of the comparand, which only cmpswap reads."""
    atomic = atomic_of(instruction.name)
    count = atomic.shape.registers
    value, comparand = (instruction.read(operands[index], count) for index in (0, atomic.kind == "cmpswap"))
    if result is not None:
        instruction.write(result, count)

    def access(wave: Wave) -> None:
        old = run_atomic(wave, locate(wave, atomic.size), atomic, value, comparand)
        if result is not None:
            transfer.write_loaded(wave, result, atomic.shape, *old)

    return access


def bind_untyped(instruction: Instruction, data: int, result: int, locate: Locate) -> Callable[[Wave], None]:
    """A load, store or atomic of a buffer or flat instruction."""
    name = instruction.name
    if "atomic" in name:
        operands = data, data + atomic_of(name).shape.registers
        return bind_atomic(instruction, operands, result if instruction["glc"] else None, locate)
    if "load" in name:
        return transfer.loader(instruction, result, transfer.shape_of(name), locate)
    return transfer.storer(instruction, data, transfer.shape_of(name), locate)
