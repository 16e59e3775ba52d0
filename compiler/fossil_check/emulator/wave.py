"""The registers of one wave, and what the waves of a dispatch share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fossil_check.emulator.image_descriptors import Images
from fossil_check.emulator.instruction import EXEC, NULL, V0, Fault, register_name
from fossil_check.emulator.lanes import (
    ALL,
    DWORD,
    EVERY_BYTE,
    LANES,
    WHOLE,
    Array,
    first_lane,
    poisoned_lanes,
    to_flags,
)
from fossil_check.emulator.memory import Memory
from fossil_check.emulator.waits import Waits

DX10_CLAMP, IEEE, F16_OVERFLOW_CLAMP = 1 << 8, 1 << 9, 1 << 23

# Undefined registers also hold noise, so that a wrong result does not depend on poison alone.
_NOISE = (np.arange(1, 257 * LANES + 1, dtype=np.uint32) * np.uint32(0x9E3779B1)).reshape(257, LANES)
_NOISE.flags.writeable = False
_VECTOR_NOISE = [_NOISE[0]] * V0 + list(_NOISE[1:])
_SCALAR_NOISE: list[int] = _NOISE[:2].ravel().tolist()


class Lanes(NamedTuple):
    bits: Array
    poison: int = 0


class Export(NamedTuple):
    target: int
    channels: list[Lanes | None]
    lanes: int
    compressed: bool  # then each channel has an f16 in its low half
    done: bool
    valid_mask: bool


Parameter = tuple[Lanes, Lanes, Lanes]
"""P0, P10 and P20 of each lane's primitive."""


Aliases = dict[tuple[int, ...], list[int]]
"""The buffer that four dwords also stand for, by whether the access is to texels and then those dwords."""


@dataclass
class Surroundings:
    """Everything outside the wave that its instructions reach."""

    memory: Memory = field(default_factory=Memory)
    lds: Memory = field(default_factory=Memory)
    lds_bytes: int = 0
    images: Images = field(default_factory=Images)
    aliases: Aliases = field(default_factory=dict)
    primitive_mask: int = 0
    code_address: int = 0
    parameters: dict[int, Parameter] = field(default_factory=dict)  # by 4 * parameter + channel
    packed_targets: frozenset[int] = frozenset()  # where no export says by itself that it is compressed
    attribute_ring: range = range(0)  # its addresses
    attribute_stride: int = 0  # the one that the shader has stored with
    allocations: list[int] = field(default_factory=list)  # M0 at each GS_ALLOC_REQ


class Wave:
    """`v` and `v_poison` are indexed by operand number, from V0. Their arrays are never changed in place."""

    __slots__ = (
        "active",
        "active_bytes",
        "exchanged",
        "exec",
        "exports",
        "flat_scratch",
        "idle_bytes",
        "lanes",
        "mode",
        "outside",
        "position",
        "s",
        "s_poison",
        "scc",
        "scc_poison",
        "scratch",
        "size",
        "v",
        "v_poison",
        "waits",
    )

    def __init__(
        self, outside: Surroundings, lanes: int = ALL, mode: int = 0xC0 | DX10_CLAMP, size: int = LANES
    ) -> None:
        self.size = size  # a wave of 32 has arrays of 64 too, and never enables the rest
        self.lanes = (1 << size) - 1
        self.scratch = range(0)  # the addresses that are its own
        self.flat_scratch: list[int | None] = [None, None]  # the hardware registers of gfx1010 and later
        self.outside = outside
        self.mode = mode
        self.position = 0  # index of the next instruction
        self.s = list(_SCALAR_NOISE)
        self.s_poison = [DWORD] * len(self.s)
        self.s[NULL] = self.s_poison[NULL] = 0
        self.scc = 0
        self.scc_poison = True
        self.v: list[Array] = list(_VECTOR_NOISE)
        self.v_poison = [WHOLE] * len(self.v)
        self.exchanged: list[int | list[int]] = []  # the poison of a swap by XOR that is under way
        self.waits = Waits()
        self.exports: list[Export] = []
        self.set_pair(EXEC, lanes & self.lanes)

    def set_scalar(self, register: int, bits: int, poison: int = 0) -> None:
        if register != NULL:
            self.s[register] = bits
            self.s_poison[register] = poison
            if register >= EXEC:
                self._exec_changed()

    def set_pair(self, register: int, bits: int, poison: int = 0) -> None:
        if register != NULL:
            self.s[register : register + 2] = bits & DWORD, bits >> 32
            self.s_poison[register : register + 2] = poison & DWORD, poison >> 32
            if register == EXEC:
                self._exec_changed()

    def set_mask(self, register: int, bits: int, poison: int = 0) -> None:
        if self.size == LANES:
            self.set_pair(register, bits, poison)
        else:
            self.set_scalar(register, bits, poison)

    def exec_register(self) -> int:
        """`exec` is narrower while a DPP instruction runs."""
        return self.pair(EXEC)[0] & self.lanes

    def pair(self, register: int) -> tuple[int, int]:
        s, poison = self.s, self.s_poison
        return s[register] | s[register + 1] << 32, poison[register] | poison[register + 1] << 32

    def _exec_changed(self) -> None:
        lanes, poison = self.pair(EXEC)
        if poison & self.lanes:
            raise Fault("poison", f"whether lane {first_lane(poison)} runs depends on an undefined value")
        self.enable(lanes & self.lanes)

    def enable(self, lanes: int) -> None:
        """Choose the lanes that vector writes reach."""
        self.exec = lanes
        self.active = to_flags(lanes)
        self.active_bytes = lanes * EVERY_BYTE
        self.idle_bytes = self.active_bytes ^ WHOLE

    def write(self, register: int, bits: Array, poison: int = 0) -> None:
        if self.idle_bytes:
            self.v[register] = np.where(self.active, bits, self.v[register])
            self.v_poison[register] = self.v_poison[register] & self.idle_bytes | poison & self.active_bytes
        else:
            self.v[register] = bits
            self.v_poison[register] = poison

    def write_part(self, register: int, bits: Array, poison: int, kept_bits: int, kept_bytes: int) -> None:
        merged = self.v[register] & np.uint32(kept_bits) | bits
        self.write(register, merged, self.v_poison[register] & kept_bytes | poison & ~kept_bytes)

    def set_vector(self, register: int, bits: Array, poison: int = 0) -> None:
        """Give an argument to all lanes, active or not."""
        self.v[register] = np.ascontiguousarray(bits).astype(np.uint32)
        self.v_poison[register] = poison

    def undefined_lanes(self, register: int) -> int:
        poison = self.v_poison[register] & self.active_bytes
        return poison and poisoned_lanes(poison)

    def defined_scalars(self, register: int, count: int, role: str) -> list[int]:
        for number in range(register, register + count):
            if self.s_poison[number]:
                raise Fault("poison", f"the {role} in {register_name(number)} is undefined")
        return self.s[register : register + count]

    def buffer_descriptor(self, register: int, is_typed: bool) -> list[int]:
        words, aliases = self.defined_scalars(register, 4, "descriptor"), self.outside.aliases
        return aliases.get((is_typed, *words), words) if aliases else words

    def defined_vector(self, register: int, role: str) -> Array:
        """The register as int64."""
        if lanes := self.undefined_lanes(register):
            lane = first_lane(lanes)
            raise Fault("poison", f"the {role} in {register_name(register)} is undefined in lane {lane}")
        return self.v[register].astype(np.int64)


END, BARRIER, SIGNAL = -1, -2, -3
Step = Callable[[Wave], int | None]
"""Executes one instruction. It returns None to go on, or a branch's byte offset, END, BARRIER or SIGNAL."""
