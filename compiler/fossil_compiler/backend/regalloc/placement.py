"""Gives each bundle its registers, first fit."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from fossil_compiler.backend.regalloc.bundles import Bundle
from fossil_compiler.backend.regalloc.intervals import CHUNK, CHUNK_SHIFT, LOW_HALVES
from fossil_compiler.mir.model import VCC, VGPR

_ROOM = 288  # registers in a row: a whole bank, and the widest bundle past its end


def start_of(bundle: Bundle) -> int:
    first = 1 << 62
    for slot in bundle.slots:
        if slot:
            chunk = min(slot)
            bits = slot[chunk]
            if (start := (chunk << CHUNK_SHIFT) + (bits & -bits).bit_length()) < first:
                first = start
    return first


def length_of(bundle: Bundle) -> int:
    return sum(bits.bit_count() for slot in bundle.slots for bits in slot.values())


# In order of their starts, single registers of an SSA program pack perfectly; vectors spoil that.
ORDERS: tuple[Callable[[Bundle], Any], ...] = (
    lambda bundle: (len(bundle.slots) == 1, start_of(bundle)),
    lambda bundle: -length_of(bundle),
    start_of,
)


class Placement:
    """One bank's registers, and when each is taken."""

    def __init__(self, limit: int, reserved: int) -> None:
        self.limit = limit
        self.count = reserved
        self.taken: defaultdict[int, list[int]] = defaultdict(lambda: [0] * _ROOM)
        self.where: dict[Bundle, int] = {}  # the first half register

    def is_taken(self, half_register: int, bit: int) -> bool:
        return bool(
            self.taken[bit >> CHUNK_SHIFT][half_register >> 1] >> (bit & CHUNK - 1) + (half_register & 1) & 1
        )

    def put(self, bundle: Bundle, register: int, high: int = 0) -> None:
        self.where[bundle] = 2 * register + high
        for i, slot in enumerate(bundle.slots, register):
            for chunk, bits in slot.items():
                self.taken[chunk][i] |= bits << high
        end = register + len(bundle.slots)
        if end > self.count and (register != VCC or bundle.bank == VGPR):
            self.count = end

    def _first_fit(
        self, bundle: Bundle, registers: range, spread: Callable[[int], int] | None = None
    ) -> int | None:
        pieces = [
            (self.taken[chunk], i, spread(bits) if spread else bits)
            for i, slot in enumerate(bundle.slots)
            for chunk, bits in slot.items()
        ]
        if len(pieces) == 1:
            [(row, i, bits)] = pieces
            for register in registers:
                if not row[register + i] & bits:
                    return register
            return None
        for register in registers:
            for row, i, bits in pieces:
                if row[register + i] & bits:
                    break
            else:
                return register
        return None

    def try_vcc(self, bundle: Bundle) -> bool:
        free = self._first_fit(bundle, range(VCC, VCC + 1)) is not None
        if free:
            self.put(bundle, VCC)
        return free

    def place(self, bundle: Bundle, free_up_to: int) -> bool:
        """`free_up_to` registers cost nothing. Past them, a 16-bit value rather shares a register."""
        registers = range(bundle.phase, self.limit - len(bundle.slots) + 1, bundle.alignment)
        if bundle.floating:  # sharing may take a longer encoding
            cheap = range(min(max(self.count, free_up_to), self.limit))
            register = self._first_fit(bundle, cheap, lambda bits: bits | (bits & LOW_HALVES) << 1)
            if (
                register is None
                and (register := self._first_fit(bundle, cheap, lambda bits: bits << 1)) is not None
            ):
                self.put(bundle, register, high=1)
                return True
            if register is not None:
                self.put(bundle, register)
                return True
        register = self._first_fit(bundle, registers)
        if register is not None:
            self.put(bundle, register)
        return register is not None
