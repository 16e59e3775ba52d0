"""Bundles: temporaries whose registers lie at fixed distances from each other."""

from collections.abc import Sequence

from fossil_compiler.backend.regalloc.intervals import Interval, Intervals
from fossil_compiler.mir.model import SGPR, Program, Value

_WIDEST = 16  # registers; long chains of overlapping vectors would be hard to place

Link = tuple[Value, int, Value, Interval | None]
"""(whole, distance in halves, part, where both hold the same bits; None for wherever both live)."""


class Bundle:
    __slots__ = ("alignment", "bank", "fixed", "floating", "members", "phase", "slots")

    def __init__(self, value: Value, interval: Interval, floating: bool) -> None:
        self.bank = value.kind
        self.members = [value]
        self.slots = [interval] * (value.size + 3 >> 2)  # when each register is taken
        self.floating = floating  # only 16-bit values, in the low half so far, that could take the high
        self.fixed = value.reg  # the first register, or -1 while it is open
        self.alignment = min(len(self.slots), 4) if value.kind == SGPR else 1
        self.phase = 0  # the first register modulo the alignment


class Bundles:
    def __init__(self, program: Program, intervals: Intervals) -> None:
        self.intervals = intervals.of
        self.of = [
            Bundle(
                value, interval, value.size == 2 and value.kind != SGPR and value.id not in intervals.low_only
            )
            for value, interval in zip(program.temps, intervals.of, strict=True)
        ]
        self.position = [0] * len(self.of)  # in halves, from the bundle's first register

    def join(self, whole: Value, distance: int, part: Value, links: Sequence[Link] = ()) -> bool:
        """Put `part` that many halves after `whole`, unless two different values would share a place."""
        host, guest = self.of[whole.id], self.of[part.id]
        shift = self.position[whole.id] + distance - self.position[part.id]
        if host is guest or host.bank != guest.bank:
            return host is guest and not shift
        if shift & 1:
            swap = not guest.floating
        else:
            swap = guest.fixed >= 0 or (host.fixed < 0 and len(guest.members) > len(host.members))
        if swap:
            host, guest, shift = guest, host, -shift
        if guest.fixed >= 0 or (shift & 1 and not guest.floating):
            return False
        first, high = shift >> 1, shift & 1
        width = max(first + len(guest.slots), len(host.slots)) - min(first, 0)
        if host.fixed > 0 and width > len(host.slots):
            return False
        if (host.fixed == 0 and first < 0) or width > max(_WIDEST, len(host.slots)):
            return False
        if (host.phase + first - guest.phase) % (
            guest.alignment if host.fixed >= 0 else min(host.alignment, guest.alignment)
        ):
            return False
        for i, slot in enumerate(guest.slots, first):
            if 0 <= i < len(host.slots):
                taken = host.slots[i]
                for chunk, bits in slot.items():
                    clash = bits << high & taken.get(chunk, 0)
                    if clash and clash & ~self._equal(host, guest, shift, links, i, chunk):
                        return False
        self._absorb(host, guest, shift)
        return True

    def _equal(
        self, host: Bundle, guest: Bundle, shift: int, links: Sequence[Link], slot: int, chunk: int
    ) -> int:
        """The bits of a slot at which host and guest hold copies of one value."""
        equal = 0
        for whole, distance, part, during in links:
            if {self.of[whole.id], self.of[part.id]} != {host, guest}:
                continue
            at_whole, at_part = (
                self.position[v.id] + shift * (self.of[v.id] is guest) for v in (whole, part)
            )
            if at_whole + distance == at_part and 0 <= slot - (at_part >> 1) < part.size + 3 >> 2:
                bits = self.intervals[whole.id].get(chunk, 0) << (at_whole & 1)
                bits &= self.intervals[part.id].get(chunk, 0) << (at_part & 1)
                equal |= bits if during is None else bits & during.get(chunk, 0)
        return equal

    def _absorb(self, host: Bundle, guest: Bundle, shift: int) -> None:
        first, high = shift >> 1, shift & 1
        if guest.alignment > host.alignment and host.fixed < 0:
            host.alignment, host.phase = guest.alignment, (guest.phase - first) % guest.alignment
        if first < 0:
            host.slots[:0] = [{}] * -first
            host.phase = (host.phase + first) % host.alignment
            for member in host.members:
                self.position[member.id] -= 2 * first
            shift, first = high, 0
        host.slots += [{}] * (first + len(guest.slots) - len(host.slots))
        for i, slot in enumerate(guest.slots, first):
            merged = host.slots[i] = host.slots[i].copy()  # slots are shared until they change
            for chunk, bits in slot.items():
                merged[chunk] = merged.get(chunk, 0) | bits << high
        for member in guest.members:
            self.of[member.id] = host
            self.position[member.id] += shift
        host.members += guest.members
        host.floating = host.floating and guest.floating and not shift

    def chain(self, values: Sequence[Value]) -> bool:
        """Put values in consecutive registers."""
        distance = 0
        for value in values:
            if distance and not self.join(values[0], distance, value):
                return False
            distance += value.size >> 1
        return True
