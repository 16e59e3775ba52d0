"""Values across the 64 lanes of a wave, and how their poison is written down.

A lane mask is an int. A VGPR's poison is four lane masks in one int, the lowest for byte 0, so
that the usual case of no poison costs a few integer operations. An SGPR's poison is a bit mask.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LANES = 64
ALL = (1 << LANES) - 1
DWORD = 0xFFFFFFFF
LANE_IDS = np.arange(LANES)

BYTES = [sum(ALL << LANES * byte for byte in range(4) if chosen >> byte & 1) for chosen in range(16)]
"""Poison in all lanes for each set of bytes."""
LOW_HALF, HIGH_HALF, WHOLE = BYTES[0b0011], BYTES[0b1100], BYTES[0b1111]
EVERY_BYTE = WHOLE // ALL
"""Multiplying a lane mask by this poisons those lanes entirely."""


def to_mask(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


@lru_cache(maxsize=4096)
def to_flags(mask: int, count: int = LANES) -> Array:
    packed = np.frombuffer(mask.to_bytes(count // 8, "little"), np.uint8)
    flags = np.unpackbits(packed, bitorder="little").view(bool)
    flags.flags.writeable = False
    return flags


@lru_cache(maxsize=4096)
def broadcast(bits: int) -> Array:
    values = np.full(LANES, bits, np.uint32)
    values.flags.writeable = False
    return values


def first_lane(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def whole_quads(bits: int) -> int:
    return ((bits | bits >> 1 | bits >> 2 | bits >> 3) & ALL // 15) * 15


def any_byte(flags: Array) -> Array:
    """Reduces the last axis."""
    return np.asarray(flags.any(axis=-1))


def poisoned_lanes(poison: int) -> int:
    poison |= poison >> 2 * LANES
    return (poison | poison >> LANES) & ALL


def poison_to_bytes(poison: int) -> Array:
    """Flags by lane, then byte."""
    return to_flags(poison, 4 * LANES).reshape(4, LANES).T


def poison_from_bytes(flags: Array) -> int:
    return to_mask(flags.T.ravel())


def poison_to_bits(poison: int) -> Array:
    bits: Array = np.ascontiguousarray(poison_to_bytes(poison)) * np.uint8(0xFF)
    return bits.view(np.uint32).ravel()


def poison_from_bits(bits: Array) -> int:
    return poison_from_bytes(np.ascontiguousarray(bits, np.uint32).view(np.uint8).reshape(LANES, 4) != 0)


def poison_from_scalar(bits: int) -> int:
    return BYTES[sum(1 << byte for byte in range(4) if bits >> 8 * byte & 0xFF)] if bits else 0


def poison_of_lane(poison: int, lane: int) -> int:
    return sum(0xFF << 8 * byte for byte in range(4) if poison >> LANES * byte + lane & 1)


def permute_poison(poison: int, source_lanes: Array) -> int:
    return poison and poison_from_bytes(poison_to_bytes(poison)[source_lanes])
