"""Moving bytes between memory and VGPRs, as buffer, flat and LDS instructions all do."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fossil_check.emulator.alu.floats import F16, F32
from fossil_check.emulator.alu.operands import spread_upward
from fossil_check.emulator.instruction import Fault, Instruction, registers
from fossil_check.emulator.lanes import (
    BYTES,
    HIGH_HALF,
    LANES,
    LOW_HALF,
    WHOLE,
    Array,
    first_lane,
    poison_from_bytes,
    poison_to_bytes,
    poisoned_lanes,
    to_flags,
    to_mask,
)
from fossil_check.emulator.memory import Memory
from fossil_check.emulator.wave import Lanes, Wave

ADDRESS_BITS = (1 << 48) - 1
BYTE_OFFSETS = np.arange(16)


class Span(NamedTuple):
    """The bytes that an access covers, by lane and byte."""

    memory: Memory
    addresses: Array
    inside: Array  # active and in range
    outside_is_undefined: bool = False  # otherwise it reads as 0
    lost: int = 0  # lanes whose address is undefined, where a range check makes reading safe

    def load(self, is_atomic: bool = False) -> tuple[Array, Array]:
        data = np.zeros(self.addresses.shape, np.uint8)
        poison = np.full(self.addresses.shape, self.outside_is_undefined)
        data[self.inside], poison[self.inside] = self.memory.gather(self.addresses[self.inside], is_atomic)
        if self.lost:
            poison[to_flags(self.lost)] = True
        return data, poison

    def store(self, data: Array, poison: Array, is_atomic: bool = False) -> None:
        if self.lost:
            raise Fault("poison", f"the address is undefined in lane {first_lane(self.lost)}")
        self.memory.scatter(self.addresses[self.inside], data[self.inside], poison[self.inside], is_atomic)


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
    half = int("_hi" in name) if "_d16" in name else None
    if bits := re.search(r"_([biuf])(\d+)", name):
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


def note_wide_store(instruction: Instruction, data: int) -> None:
    for suffixes, count in ((("x3", "xyz"), 3), (("x4", "xyzw"), 4)):
        name = instruction.name
        if "store" in name and "d16" not in name and name.endswith(suffixes):
            instruction.wide_data = registers(data, count)


def check_alignment(lanes: int, addresses: Array, alignment: int) -> None:
    if misaligned := to_mask(addresses & alignment - 1) & lanes:
        raise Fault(
            "memory", f"the address of lane {first_lane(misaligned)} is not a multiple of {alignment}"
        )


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


def counted(instruction: Instruction, queue: str, access: Callable[[Wave], None]) -> Callable[[Wave], None]:
    """Runs the access if a lane is active, and counts it either way."""
    instruction.order = instruction.order or queue
    # Where stores have a counter of their own, no register waits for it.
    is_counted = instruction.writes or queue == "lds" or not instruction.chip.has_store_counter

    def step(wave: Wave) -> None:
        if wave.exec:
            access(wave)
        if is_counted:
            wave.waits.issue(queue, instruction, instruction.writes, wave.exec)

    return step
