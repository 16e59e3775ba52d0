"""Moving bytes between memory and VGPRs, as buffer, flat and LDS instructions all do."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fossil_compiler.check.emulator.alu.floats import F16, F32
from fossil_compiler.check.emulator.alu.operands import spread_upward
from fossil_compiler.check.emulator.instruction import Instruction
from fossil_compiler.check.emulator.lanes import (
    BYTES,
    DWORD,
    HIGH_HALF,
    LANES,
    LOW_HALF,
    WHOLE,
    Array,
    any_byte,
    poison_from_bytes,
    poison_to_bytes,
    poisoned_lanes,
)
from fossil_compiler.check.emulator.memory import Memory
from fossil_compiler.check.emulator.wave import Lanes, Wave


class Span(NamedTuple):
    """The bytes that an access covers, by lane and byte."""

    memory: Memory
    addresses: Array
    inside: Array  # active and in range
    outside_is_undefined: bool = False  # otherwise it reads as 0

    def load(self) -> tuple[Array, Array]:
        data = np.zeros(self.addresses.shape, np.uint8)
        poison = np.full(self.addresses.shape, self.outside_is_undefined)
        data[self.inside], poison[self.inside] = self.memory.gather(self.addresses[self.inside])
        return data, poison

    def store(self, data: Array, poison: Array) -> None:
        self.memory.scatter(self.addresses[self.inside], data[self.inside], poison[self.inside])


Locate = Callable[[Wave, int], Span]
"""Finds an access of so many bytes."""


class Shape(NamedTuple):
    """What an untyped load or store moves, and the half of a register that it keeps to, if any."""

    size: int
    signed: bool
    half: int | None

    @property
    def registers(self) -> int:
        return (self.size + 3) // 4


def shape_of(name: str) -> Shape:
    half = int(name.endswith("_hi")) if "_d16" in name else None
    if bits := re.search(r"_([biu])(\d+)", name):
        return Shape(int(bits[2]) // 8, bits[1] == "i", half)
    unit = name.split("_")[2]
    size = 1 if "byte" in unit else 2 if "short" in unit else 4 * int(unit[6:] or 1)
    return Shape(size, unit in ("sbyte", "sshort"), half)


def write_half(wave: Wave, register: int, half: int, value: Lanes) -> None:
    bits, poison = (value.bits & 0xFFFF) << 16 * half, (value.poison & LOW_HALF) << 2 * LANES * half
    wave.write_part(register, bits, poison, 0xFFFF << 16 * (1 - half), LOW_HALF if half else HIGH_HALF)


def write_loaded(wave: Wave, register: int, shape: Shape, data: Array, poison: Array) -> None:
    undefined = poison_from_bytes(poison) if poison.any() else 0
    if shape.size >= 4:
        for index, bits in enumerate(data.view(np.uint32).T):
            wave.write(register + index, bits.copy(), undefined >> 4 * LANES * index & WHOLE)
        return
    bits = data.view(f"{'i' if shape.signed else 'u'}{shape.size}").ravel().astype(np.uint32)
    value = Lanes(bits, spread_upward(undefined) & WHOLE if shape.signed else undefined)
    if shape.half is None:
        wave.write(register, *value)
    else:
        write_half(wave, register, shape.half, value)


def stored_bytes(wave: Wave, register: int, shape: Shape) -> tuple[Array, Array]:
    sources = range(register, register + shape.registers)
    data = np.stack([wave.v[source] for source in sources], axis=1).view(np.uint8)
    poison = np.hstack([poison_to_bytes(wave.v_poison[source]) for source in sources])
    chosen = slice(2 * (shape.half or 0), 2 * (shape.half or 0) + shape.size)
    return data[:, chosen], poison[:, chosen]


def loader(instruction: Instruction, register: int, shape: Shape, locate: Locate) -> Callable[[Wave], None]:
    instruction.write(register, shape.registers)
    return lambda wave: write_loaded(wave, register, shape, *locate(wave, shape.size).load())


def storer(instruction: Instruction, register: int, shape: Shape, locate: Locate) -> Callable[[Wave], None]:
    instruction.read(register, shape.registers)
    return lambda wave: locate(wave, shape.size).store(*stored_bytes(wave, register, shape))


def write_channels(
    wave: Wave, register: int, channels: list[Lanes], layout: str, is_float: bool = True
) -> None:
    """`layout` is 32, or for 16-bit results packed, unpacked (gfx803) or high."""
    for index, channel in enumerate(channels):
        if layout == "32":
            wave.write(register + index, *channel)
            continue
        bits = F16.round(F32.value(channel.bits), 0xF0) if is_float else channel.bits & 0xFFFF
        if layout == "unpacked":
            wave.write(register + index, bits, channel.poison | HIGH_HALF)
        else:
            half = 1 if layout == "high" else index % 2
            write_half(wave, register + index // 2, half, Lanes(bits, channel.poison))


def read_channels(wave: Wave, register: int, count: int, layout: str, numeric: str) -> list[Lanes]:
    if layout == "32":
        return [Lanes(wave.v[source], wave.v_poison[source]) for source in range(register, register + count)]
    channels = []
    for index in range(count):
        offset, half = {"unpacked": (index, 0), "high": (0, 1)}.get(layout, divmod(index, 2))
        bits = (wave.v[register + offset] >> 16 * half).astype(np.uint16)
        if numeric == "float":
            wide = bits.view(np.float16).astype(np.float32).view(np.uint32)
        else:
            wide = (bits if numeric == "uint" else bits.view(np.int16)).astype(np.uint32)
        poison = wave.v_poison[register + offset] & BYTES[3 << 2 * half]
        channels.append(Lanes(wide, spread_upward(poisoned_lanes(poison)) & WHOLE))
    return channels


def channel_registers(count: int, layout: str) -> int:
    return (count + 1) // 2 if layout == "packed" else count


def _signed(bits: int) -> int:
    return (bits ^ 1 << 31) - (1 << 31)


def _as_float(bits: int) -> np.float32:
    return np.uint32(bits).view(np.float32)


def _float_atomic(combine: Callable[[np.float32, np.float32], np.float32]) -> Callable[[int, int, int], int]:
    return lambda old, value, _: int(combine(_as_float(old), _as_float(value)).view(np.uint32))


# The new value, from the old one, the operand and the comparand.
ATOMICS: dict[str, Callable[[int, int, int], int]] = {
    "swap": lambda old, value, _: value,
    "cmpswap": lambda old, value, comparand: value if old == comparand else old,
    "add": lambda old, value, _: old + value,
    "sub": lambda old, value, _: old - value,
    "rsub": lambda old, value, _: value - old,
    "smin": lambda old, value, _: min(old, value, key=_signed),
    "smax": lambda old, value, _: max(old, value, key=_signed),
    "umin": lambda old, value, _: min(old, value),
    "umax": lambda old, value, _: max(old, value),
    "and": lambda old, value, _: old & value,
    "or": lambda old, value, _: old | value,
    "xor": lambda old, value, _: old ^ value,
    "inc": lambda old, value, _: 0 if old >= value else old + 1,
    "dec": lambda old, value, _: value if old == 0 or old > value else old - 1,
    "fadd": _float_atomic(np.add),
    "fmin": _float_atomic(np.fmin),
    "fmax": _float_atomic(np.fmax),
}


def run_atomic(wave: Wave, span: Span, kind: str, value: int, comparand: int) -> tuple[Array, Array]:
    """Applies the operation in lane order and gives the old bytes and their poison."""
    combine = ATOMICS[kind]
    values, comparands = wave.v[value].tolist(), wave.v[comparand].tolist()
    undefined = poisoned_lanes(wave.v_poison[value] | wave.v_poison[comparand])
    data, poison = span.load()
    old, old_poison = data.view(np.uint32).ravel(), any_byte(poison)
    lanes = np.flatnonzero(span.inside[:, 0]).tolist()
    addresses = span.addresses[:, 0].tolist()
    cells: dict[int, tuple[int, bool]] = {}
    for lane in lanes:
        bits, lost = old[lane], old_poison[lane] = cells.get(
            addresses[lane], (int(old[lane]), bool(old_poison[lane]))
        )
        lost = (lost and kind != "swap") or bool(undefined >> lane & 1)
        cells[addresses[lane]] = combine(bits, values[lane], comparands[lane]) & DWORD, lost
    new, new_poison = np.zeros((LANES, 1), np.uint32), np.zeros((LANES, 4), bool)
    for lane in lanes:
        new[lane], new_poison[lane] = cells[addresses[lane]]
    span.store(new.view(np.uint8), new_poison)
    return data, np.repeat(old_poison[:, None], 4, axis=1)


def atomic(
    instruction: Instruction, kind: str, operands: tuple[int, int], result: int | None, locate: Locate
) -> Callable[[Wave], None]:
    """`operands` are the registers of the value and of the comparand, which only cmpswap reads."""
    value, comparand = (instruction.read(operands[index]) for index in (0, kind == "cmpswap"))
    if result is not None:
        instruction.write(result)

    def access(wave: Wave) -> None:
        old = run_atomic(wave, locate(wave, 4), kind, value, comparand)
        if result is not None:
            write_loaded(wave, result, Shape(4, False, None), *old)

    return access


def counted(instruction: Instruction, queue: str, access: Callable[[Wave], None]) -> Callable[[Wave], None]:
    """Runs the access if a lane is active, and counts it either way."""
    instruction.order = instruction.order or queue
    # From gfx1010 stores have a counter of their own, and no register waits for it.
    is_counted = instruction.writes or queue == "lds" or instruction.gfx < 1010

    def step(wave: Wave) -> None:
        if wave.exec:
            access(wave)
        if is_counted:
            wave.waits.issue(queue, instruction, instruction.writes, wave.exec)

    return step
