"""Addresses in their canonical form, and what is known to be in memory."""

from fossil_compiler.ir.facts import Facts
from fossil_compiler.ir.fold import WORD, signed
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST, Access

SPACES = {"push_constant": "push"} | {
    f"{verb}_{space}": space
    for verb in ("load", "store", "atomic")
    for space in ("buffer", "shared", "scratch")
}
SPACES |= {
    f"{verb}_global": "buffer" for verb in ("load", "store", "atomic")
}  # an address may be in any buffer
_MAX_ALIGN_LOG = 4
_MAX_OFFSET = 1 << 20
_MAX_REMEMBERED = 64


def is_split(address: Node, access: Access) -> bool:
    """A quick test for the commonest address that needs no splitting."""
    return address.op is CONST and not address.attr and access.align == 1 << _MAX_ALIGN_LOG


def split_address(address: Node, access: Access, facts: Facts, wraps: bool) -> tuple[Node | None, Access]:
    """Move the address's constant term into the offset; None stands for an address of zero.

    Range checks see the sum before it wraps, so unless `wraps` the rest must be known not to be negative.
    """
    base: Node | None = address
    offset = access.offset
    if address.op is CONST and 0 <= offset + signed(address.attr) < _MAX_OFFSET:
        base, offset = None, offset + signed(address.attr)
    elif address.op.name == "iadd" and address.args[1].op is CONST:
        rest, term = address.args[0], signed(address.args[1].attr)
        safe = wraps or term < 0 or min(facts.bound(rest), facts.possible_bits(rest)) + term <= WORD
        if safe and 0 <= offset + term < _MAX_OFFSET:
            base, offset = rest, offset + term
    align = 1 << (_MAX_ALIGN_LOG if base is None else min(facts.low_zeros(base), _MAX_ALIGN_LOG))
    moved = offset - access.offset | access.align
    align = max(align, moved & -moved)
    if (offset, align) != (access.offset, access.align):
        access = Access(offset, access.size, align, *access[3:])
    return base, access


def _field_of(value: Node) -> tuple[Node, int, int]:
    """The word whose bits a value is, where they start, and how many there are."""
    name, args = value.op.name, value.args
    if name in ("low16", "high16"):
        return args[0], 16 * (name == "high16"), 16
    if name == "and" and args[1].op is CONST and args[1].attr in (0xFF, 0xFFFF):
        word, start, width = _field_of(args[0])
        return word, start, min(width, args[1].attr.bit_length())
    if name == "ushr" and args[1].op is CONST and args[1].attr < 32:
        return args[0], args[1].attr, 32 - args[1].attr
    return value, 0, value.bits


def narrow_store(values: tuple[Node, ...], access: Access) -> tuple[tuple[Node, ...], Access]:
    """Store words whole rather than in pieces, and drop masks that the store applies anyway."""
    width, pieces = 8 * access.size, 4 // access.size
    fields = [_field_of(value) for value in values]
    words = [word for word, _, _ in fields[::pieces]]
    wanted = [(word, width * index) for word in words for index in range(pieces)]
    whole = wanted == [(word, start) for word, start, bits in fields if bits >= width]
    if whole and len(wanted) == len(values) and not (access.align | access.offset) & 3:
        return tuple(words), access._replace(size=4)
    mask = (1 << width) - 1
    return tuple(
        value.args[0]
        if value.op.name == "and" and value.args[1].op is CONST and value.args[1].attr & mask == mask
        else value
        for value in values
    ), access


Place = tuple[str, tuple[Node, ...], int, int]  # space, descriptor and address, offset, size


class Contents(dict[Place, Node]):
    """The values last loaded from or stored to writable memory by this invocation."""

    def overwrite(self, space: str, address: tuple[Node, ...], start: int, end: int) -> None:
        """Any other address may be the same place, even through another descriptor."""
        for place in list(self):
            apart = place[1] == address and (place[2] >= end or place[2] + place[3] <= start)
            if place[0] == space and not apart:
                del self[place]

    def remember(self, place: Place, value: Node) -> None:
        if len(self) >= _MAX_REMEMBERED:
            del self[next(iter(self))]
        self[place] = value
