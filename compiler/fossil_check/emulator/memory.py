"""Byte-addressed memory that remembers which bytes are undefined."""

import numpy as np

from fossil_check.emulator.instruction import Fault
from fossil_check.emulator.lanes import Array
from fossil_check.emulator.races import Races
from fossil_check.workload import FOLDED_BYTES, Fold

STORED, GIVEN, POISON, UNMAPPED = range(4)  # the first two are defined
_GAP = 256  # after each allocation: it reads as poison, as wide loads overshoot, and cannot be written
_FOLDED = 0x9000_0000_0000  # from here, each 4 GiB starts with a folded buffer
_SPARSE_BIT = 1 << 46
"""RADV maps a buffer whose address has it a second time without it, for scalar loads."""


class Memory:
    def __init__(self, base: int = 0) -> None:
        self.base = base
        self.data = np.zeros(0, np.uint8)
        self.state = np.zeros(0, np.uint8)
        self._used = 0
        self.low_alias = 0  # added to addresses below 4 GiB
        self.races: Races | None = None  # while several waves share it
        self._folded: list[tuple[int, Fold]] = []

    def allocate(self, content: bytes | int, address: int | None = None) -> int:
        """The address of a copy of `content`, or of that many undefined bytes. Addresses must ascend."""
        size = content if isinstance(content, int) else len(content)
        start = self._used if address is None else address - self.base
        self._used = start + (size + 2 * _GAP - 1) // _GAP * _GAP
        if self._used > len(self.data):
            extra = max(self._used, 1 << 14)
            self.data = np.concatenate([self.data, np.full(extra, 0xA5, np.uint8)])
            self.state = np.concatenate([self.state, np.full(extra, UNMAPPED, np.uint8)])
        self.state[start : start + size] = POISON
        if not isinstance(content, int):
            self.fill(self.base + start, content)
        return self.base + start

    def folded(self, address: int, fold: Fold) -> int:
        """Another address for an allocation, at which it is FOLDED_BYTES long."""
        self._folded.append((address - self.base, fold))
        return _FOLDED + (len(self._folded) - 1 << 32)

    def fill(self, address: int, content: bytes) -> None:
        start = address - self.base
        self.data[start : start + len(content)] = np.frombuffer(content, np.uint8)
        self.state[start : start + len(content)] = GIVEN

    def read(self, address: int, size: int, cached: bool = False) -> tuple[Array, Array]:
        """The bytes, and which of them are undefined. The scalar cache may not have seen a store."""
        if 0 <= address + _SPARSE_BIT - self.base < self._used:
            address += _SPARSE_BIT
        start = address - self.base + self.low_alias * (address >> 32 == 0)
        is_plain = 0 <= start <= self._used - size
        places = slice(start, start + size) if is_plain else self._places(address + np.arange(size))
        state = self.state[places]
        return self.data[places], state != GIVEN if cached else state >= POISON

    def gather(self, addresses: Array, is_atomic: bool = False) -> tuple[Array, Array]:
        places = self._places(addresses)
        poison = self.state.take(places) >= POISON
        return self.data.take(places), poison | self.races.read(places, is_atomic) if self.races else poison

    def scatter(self, addresses: Array, data: Array, poison: Array, is_atomic: bool = False) -> None:
        places = self._places(addresses)
        state = self.state[places]
        unmapped = state == UNMAPPED
        if unmapped.any():
            raise Fault("memory", f"address {int(addresses[unmapped][0]):#x} is written but not allocated")
        if self.races:
            self.races.change(places[(self.data[places] != data) | (state == POISON)], is_atomic)
        self.data[places] = data
        self.state[places] = poison * np.uint8(POISON)

    def barrier(self) -> None:
        if self.races:
            self.state[self.races.barrier()] = POISON

    def _places(self, addresses: Array) -> Array:
        places = addresses - self.base
        if self.low_alias:
            places += self.low_alias * (addresses >> 32 == 0)
        outside = places.view(np.uint64) >= self._used
        if not outside.any():
            return places
        numbers, offsets = np.divmod(addresses - _FOLDED, 1 << 32)
        for number in set(np.unique(numbers[outside]).tolist()).intersection(range(len(self._folded))):
            (start, fold), own = self._folded[number], (numbers == number) & (offsets < FOLDED_BYTES)
            places[own] = start + fold.place_of(offsets[own])
            outside &= ~own
        if outside.any():
            raise Fault("memory", f"address {int(addresses[outside][0]):#x} is not mapped")
        return places
