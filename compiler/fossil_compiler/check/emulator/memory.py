"""Byte-addressed memory that remembers which bytes are undefined."""

import numpy as np

from fossil_compiler.check.emulator.instruction import Fault
from fossil_compiler.check.emulator.lanes import Array

DEFINED, POISON, UNMAPPED = range(3)
_GAP = 256  # after each allocation: it reads as poison, as wide loads overshoot, and cannot be written


class Memory:
    def __init__(self, base: int = 0) -> None:
        self.base = base
        self.data = np.zeros(0, np.uint8)
        self.state = np.zeros(0, np.uint8)
        self._used = 0

    def allocate(self, content: bytes | int) -> int:
        """The address of a copy of `content`, or of that many undefined bytes."""
        size = content if isinstance(content, int) else len(content)
        start = self._used
        self._used += (size + 2 * _GAP - 1) // _GAP * _GAP
        if self._used > len(self.data):
            extra = max(self._used, 1 << 14)
            self.data = np.concatenate([self.data, np.full(extra, 0xA5, np.uint8)])
            self.state = np.concatenate([self.state, np.full(extra, UNMAPPED, np.uint8)])
        self.state[start : start + size] = POISON
        if not isinstance(content, int):
            self.fill(self.base + start, content)
        return self.base + start

    def fill(self, address: int, content: bytes) -> None:
        start = address - self.base
        self.data[start : start + len(content)] = np.frombuffer(content, np.uint8)
        self.state[start : start + len(content)] = DEFINED

    def read(self, address: int, size: int) -> tuple[Array, Array]:
        """The bytes, and which of them are undefined."""
        start = address - self.base
        if not 0 <= start <= self._used - size:
            raise Fault("memory", f"address {address:#x} is not mapped")
        return self.data[start : start + size], self.state[start : start + size] != DEFINED

    def gather(self, addresses: Array) -> tuple[Array, Array]:
        places = self._places(addresses)
        return self.data[places], self.state[places] != DEFINED

    def scatter(self, addresses: Array, data: Array, poison: Array) -> None:
        places = self._places(addresses)
        unmapped = self.state[places] == UNMAPPED
        if unmapped.any():
            raise Fault("memory", f"address {int(addresses[unmapped][0]):#x} is written but not allocated")
        self.data[places] = data
        self.state[places] = poison

    def _places(self, addresses: Array) -> Array:
        places = addresses - self.base
        outside = places.view(np.uint64) >= self._used
        if outside.any():
            raise Fault("memory", f"address {int(addresses[outside][0]):#x} is not mapped")
        return places
