"""An encoding as named bit fields, so that a value which does not fit is an error."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fossil_compiler.isa.opcodes import Format

Bits = int | tuple[int, int] | list[tuple[int, int]]
"""One bit; a highest and a lowest bit; or several such pieces, the value's low part first."""
_NO_PIECE = 0, 0


class FieldOverflow(ValueError):
    pass


class Layout:
    def __init__(self, fixed: int, dwords: int, **fields: Bits) -> None:
        self._fixed = fixed
        self._shifts = range(0, 32 * dwords, 32)
        self._declared = fields
        self._pieces = {name: _pieces(bits) for name, bits in fields.items()}
        self._first_pieces = {name: (own[0][0], 1 << own[0][1]) for name, own in self._pieces.items() if own}
        self._is_short = dwords == 1

    def changed(self, fixed: int | None = None, /, **fields: Bits) -> "Layout":
        """A later family's version. A field that is given as [] is gone."""
        return Layout(self._fixed if fixed is None else fixed, len(self._shifts), **self._declared | fields)

    def pack(self, **values: int) -> list[int]:
        """The dwords. A field that the layout lacks can only be zero."""
        word, first_pieces = self._fixed, self._first_pieces
        for name, value in values.items():
            if value:
                lowest, limit = first_pieces.get(name, _NO_PIECE)
                word |= value << lowest if 0 < value < limit else self._spread(name, value)
        return [word] if self._is_short else [word >> shift & 0xFFFFFFFF for shift in self._shifts]

    def _spread(self, name: str, value: int) -> int:
        word = 0
        for lowest, width in self._pieces.get(name, ()):
            word |= (value & (1 << width) - 1) << lowest
            value >>= width
        if value:
            room = sum(width for _, width in self._pieces.get(name, ()))
            raise FieldOverflow(f"{name} has only {room} bits" if room else f"it has no {name}")
        return word


def _pieces(bits: Bits) -> list[tuple[int, int]]:
    spans = [(bits, bits)] if isinstance(bits, int) else bits if isinstance(bits, list) else [bits]
    return [(lowest, highest - lowest + 1) for highest, lowest in spans]


@dataclass(frozen=True)
class Encodings:
    """What one family does in its own way."""

    formats: Mapping[Format, Layout]
    counters: Layout  # the immediate of s_waitcnt
    buffer_formats: Mapping[tuple[str, str], int]  # by data format and number format
    scalar_offsets: Callable[[int | None, int, int], dict[str, int]]  # of a register, an immediate and null
    image_shape: Callable[[str], dict[str, int]]  # of a dimension
    no_saddr: int | None = None  # says that a global access has no scalar base, where null does not
