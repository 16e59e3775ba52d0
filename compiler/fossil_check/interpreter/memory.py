"""Memory that invocations share. What a race makes unpredictable becomes undefined.

A read is only known to have raced when a later write arrives, so such reads are noted in `Hazards`
and the execution is repeated.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fossil_check.interpreter.values import UNDEFINED, Array, Value, exact, some
from fossil_check.workload import Fold

_NOBODY, _SEVERAL = -1, -2


@dataclass
class Clock:
    """Each lane's workgroup and the barriers that it has passed. Outside compute each lane is alone."""

    group: Array
    epoch: Array


@dataclass
class Hazards:
    """What earlier runs of the same workload learnt about one memory."""

    reads: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # keys of reads that race
    spoiled: bool = False  # it is written at an unknown address
    grown: bool = False


class Batch(NamedTuple):
    """The lanes of one atomic instruction."""

    lanes: Array
    places: Array  # for each of them, which of the distinct places it updates
    tally: Array  # [2, place]: for float additions to keep their count and their terms' size in


class _Accesses:
    """Who last read, or wrote, each cell."""

    def __init__(self, size: int, clock: Clock) -> None:
        self.clock = clock
        self.lane = np.full(size, _NOBODY, np.int32)
        self.group = np.full(size, _NOBODY, np.int32)
        self.epoch = np.zeros(size, np.int32)

    def conflicts(self, cells: Array, lanes: Array) -> tuple[Array, Array]:
        """With another lane of the same group since its last barrier, and with another group."""
        group, own = self.group[cells], self.clock.group[lanes]
        near = (group == own) & (self.epoch[cells] == self.clock.epoch[lanes]) & (self.lane[cells] != lanes)
        return near, (group != own) & (group != _NOBODY)

    def record(self, cells: Array, lanes: Array) -> Array:
        """Returns which accesses conflict, with earlier ones or among themselves."""
        near, far = self.conflicts(cells, lanes)
        own = self.clock.group[lanes]
        self.lane[cells], self.group[cells], self.epoch[cells] = lanes, own, self.clock.epoch[lanes]
        near |= self.lane[cells] != lanes
        far |= self.group[cells] != own
        self.lane[cells[near]] = _SEVERAL
        self.group[cells[far]] = _SEVERAL
        return self.contended(cells)

    def contended(self, cells: Array) -> Array:
        contended: Array = (self.lane[cells] == _SEVERAL) | (self.group[cells] == _SEVERAL)
        return contended


class Cells:
    """An array of numbers. Indices and masks are [row, lane]; masked indices must still be in range."""

    def __init__(self, content: Value, clock: Clock, hazards: Hazards | None) -> None:
        """Without `hazards`, nothing can write this memory."""
        self.centre, self.error = content.centre, content.error
        self.size = len(self.centre)
        self.clock, self.hazards = clock, hazards
        self.written = np.zeros(self.size, bool)
        self._reads: _Accesses | None = None
        self._writes: _Accesses | None = None
        self._atomic = np.zeros(0, np.int8)  # which commutative operation made all the latest writes
        self._tally: Array | None = None

    def read(self, index: Array, active: Array, read_only: bool = False) -> Value:
        """A read through a `read_only` variable may be moved, so it races with its own lane's writes."""
        value = Value(self.centre[index], self.error[index])
        if self.hazards is not None:
            cells, lanes = index[active], np.nonzero(active)[1]
            racing = self._note_read(cells, lanes, self.hazards, read_only)
            if some(racing):
                value.error[active] = np.where(racing, UNDEFINED, value.error[active])
        return value

    def _note_read(self, cells: Array, lanes: Array, hazards: Hazards, read_only: bool) -> Array:
        self._reads = self._reads or _Accesses(self.size, self.clock)
        self._reads.record(cells, lanes)
        racing = np.full(len(cells), hazards.spoiled)
        if read_only:
            self._reads.group[cells] = _SEVERAL
            racing |= self.written[cells]
        if self._writes:
            racing |= np.logical_or(*self._writes.conflicts(cells, lanes))
        if len(hazards.reads):
            racing |= np.isin(cells, hazards.reads) | np.isin(self._timed(cells, lanes), hazards.reads)
        return racing

    def _timed(self, cells: Array, lanes: Array) -> Array:
        keys: Array = cells + self.size * (self.clock.epoch[lanes] + 1)
        return keys

    def _note_write(self, cells: Array, lanes: Array) -> Array:
        assert self.hazards is not None
        if self._reads:
            near, far = self._reads.conflicts(cells, lanes)
            if some(near) or some(far):
                keys = np.union1d(
                    self.hazards.reads, np.concatenate([cells[far], self._timed(cells, lanes)[near]])
                )
                self.hazards.grown |= len(keys) > len(self.hazards.reads)
                self.hazards.reads = keys
        if not self._writes:
            self._writes, self._atomic = _Accesses(self.size, self.clock), np.zeros(self.size, np.int8)
        self.written[cells] = True
        earlier = np.logical_or(*self._writes.conflicts(cells, lanes))
        self._writes.record(cells, lanes)
        contended: Array = earlier
        return contended

    def write(self, index: Array, value: Value, active: Array) -> None:
        """Racing writes of one value leave that value. Two zeros of unknown sign need not be one value."""
        cells, lanes = index[active], np.nonzero(active)[1]
        centre, error = value.centre[active], value.error[active]
        clash = self._note_write(cells, lanes) & (
            (self.centre[cells] != centre) | (self.error[cells] != error)
        )
        self.centre[cells], self.error[cells], self._atomic[cells] = centre, error, 0
        clash |= (self.centre[cells] != centre) | (self.error[cells] != error)
        if self._writes and some(signless := (centre == 0) & (error > 0)):
            clash |= signless & self._writes.contended(cells)
        self.error[cells[clash]] = UNDEFINED

    def combine(self, index: Array, on: Array, kind: int, update: Callable[[Value, Batch], Value]) -> Value:
        """A commutative atomic by the lanes `on`, each on a column of `index`. Returns the old values."""
        active = np.broadcast_to(on, index.shape)
        old = self.read(index, active)
        cells, lanes = index[active], np.nonzero(active)[1]
        clash = self._note_write(cells, lanes) & (self._atomic[cells] != kind)
        _, first, places = np.unique(index[0, on], return_index=True, return_inverse=True)
        touched = index[:, on][:, first]
        if self._tally is None:
            self._tally = np.zeros((2, self.size))
        batch = Batch(np.flatnonzero(on), places, self._tally[:, touched[0]])
        if len(places):
            new = update(Value(self.centre[touched], self.error[touched]), batch)
            self.centre[touched], self.error[touched], self._atomic[touched] = new.centre, new.error, kind
            self._tally[:, touched[0]] = batch.tally
        self.error[cells[clash]] = UNDEFINED
        return old

    def spoil(self) -> None:
        assert self.hazards is not None
        self.hazards.grown |= self._reads is not None and not self.hazards.spoiled
        self.hazards.spoiled = True


class Storage:
    """A buffer or the texels of an image: bits, in cells as wide as its narrowest scalar."""

    def __init__(self, data: Array, cell_bytes: int, clock: Clock, hazards: Hazards | None) -> None:
        self.cell_bytes, self.bytes = cell_bytes, data.nbytes
        self.cells = Cells(exact(data.reshape(-1).view(f"<u{cell_bytes}")), clock, hazards)
        self.fold: Fold | None = None
        self.widths = np.zeros(self.cells.size, np.uint8)  # of the scalar last written to each cell

    def _index(self, offsets: Array, bits: int, active: Array) -> tuple[Array, Array]:
        """The cells of each scalar, in consecutive rows."""
        count = bits // 8 // self.cell_bytes
        first = np.where(active, offsets, 0) // self.cell_bytes
        if count == 1:
            return first, active
        return (first[:, None] + np.arange(count)[:, None]).reshape(-1, first.shape[1]), active.repeat(
            count, 0
        )

    def _joined(self, pieces: Value, index: Array, bits: int) -> Value:
        """Integers of up to 32 bits from their cells. An error holds only at the width it was stored in."""
        if some(pieces.error):
            pieces = pieces.unless((pieces.error > 0) & (self.widths[index] != bits))
        count = min(bits, 32) // 8 // self.cell_bytes
        if count == 1:
            return pieces
        pieces = pieces.shaped(-1, count)
        weights = 256.0 ** (self.cell_bytes * np.arange(count))[:, None]
        return Value((pieces.centre * weights).sum(1), pieces.error.max(1))

    def _split(self, value: Value, bits: int) -> Value:
        step = 8 * self.cell_bytes
        shifts = np.arange(0, min(bits, 32), step)
        if len(shifts) == 1:
            return value
        pieces = value.unsigned()[:, None] >> shifts[:, None] & (1 << step) - 1
        return Value(
            pieces.reshape(-1, pieces.shape[-1]).astype(np.float64), value.error.repeat(len(shifts), 0)
        )

    def read(self, offsets: Array, bits: int, active: Array, read_only: bool = False) -> Value:
        """The integers of this width at byte offsets [row, lane]. Each of 64 bits gives two rows."""
        index, active = self._index(offsets, bits, active)
        return self._joined(self.cells.read(index, active, read_only), index, bits)

    def write(self, offsets: Array, bits: int, value: Value, active: Array) -> None:
        index, active = self._index(offsets, bits, active)
        self.cells.write(index, self._split(value, bits), active)
        self.widths[index[active]] = bits

    def combine(
        self, offsets: Array, bits: int, on: Array, kind: int, update: Callable[[Value, Batch], Value]
    ) -> Value:
        index, active = self._index(offsets, bits, np.broadcast_to(on, offsets.shape))

        def on_cells(old: Value, batch: Batch) -> Value:
            touched = np.zeros(old.centre.shape, np.int64)
            touched[:, batch.places] = index[:, batch.lanes]
            return self._split(update(self._joined(old, touched, bits), batch), bits)

        old = self._joined(self.cells.combine(index, on, kind, on_cells), index, bits)
        self.widths[index[active]] = bits
        return old
