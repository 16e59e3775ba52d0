"""Races between the waves of a workgroup. Waves run in one order, but what depends on it becomes poison.

A read is known to have raced only once all waves have reached the next barrier. So the workload runs again,
and such reads then give poison. Like any other, it matters only if it reaches what the SPIR-V defines.
"""

from typing import NamedTuple

import numpy as np

from fossil_check.emulator.lanes import Array

_SEVERAL = -1


class _Access(NamedTuple):
    wave: int
    is_atomic: bool
    places: Array


class _Changes:
    """The bytes that changed between two barriers, and who changed each."""

    def __init__(self, writes: list[_Access]) -> None:
        sizes = [each.places.size for each in writes]
        waves = np.repeat([each.wave for each in writes], sizes)
        self.places, which = np.unique(np.concatenate([each.places for each in writes]), return_inverse=True)
        self.writers = np.empty(len(self.places), np.int64)
        self.writers[which] = waves
        self.writers[which[self.writers[which] != waves]] = _SEVERAL
        self.plain = np.zeros(len(self.places), bool)  # not by atomics alone
        self.plain[which[np.repeat([not each.is_atomic for each in writes], sizes)]] = True

    def race_with(self, read: _Access) -> Array:
        at = np.minimum(np.searchsorted(self.places, read.places), len(self.places) - 1)
        racing: Array = (self.places[at] == read.places) & (self.writers[at] != read.wave)
        return racing & self.plain[at] if read.is_atomic else racing


class Races:
    """Of one memory, over the runs of one workload."""

    def __init__(self) -> None:
        self.wave = 0  # the one that is running
        self._interval = 0  # counted over all workgroups
        self._reads: list[_Access] = []
        self._writes: list[_Access] = []
        self._racing: dict[int, _Changes] = {}  # the intervals in which a read has raced

    def rewind(self) -> bool:
        """Returns whether any read has raced."""
        self._interval = 0
        return bool(self._racing)

    def read(self, places: Array, is_atomic: bool) -> Array | bool:
        """Which of the bytes are known to race."""
        access = _Access(self.wave, is_atomic, places)
        self._reads.append(access)
        changes = self._racing.get(self._interval)
        return changes is not None and changes.race_with(access)

    def change(self, places: Array, is_atomic: bool) -> None:
        if places.size:
            self._writes.append(_Access(self.wave, is_atomic, places))

    def barrier(self) -> Array:
        """Ends an interval, and gives the bytes whose last writer depends on the order of the waves."""
        reads, writes, self._reads, self._writes = self._reads, self._writes, [], []
        self._interval += 1
        if not writes:
            return np.zeros(0, np.int64)
        changes = _Changes(writes)
        if any(changes.race_with(read).any() for read in reads):
            self._racing.setdefault(self._interval - 1, changes)
        contested: Array = changes.places[(changes.writers == _SEVERAL) & changes.plain]
        return contested
