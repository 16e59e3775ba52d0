"""The hashes by which ninja's log knows a command."""

import struct

_MASK = (1 << 64) - 1


def _murmur64a(data: bytes) -> int:
    factor = 0xC6A4A7935BD1E995
    whole = len(data) & ~7
    state = 0xDECAFBADDECAFBAD ^ len(data) * factor & _MASK
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        word = word * factor & _MASK
        state = (state ^ (word ^ word >> 47) * factor) * factor & _MASK
    if tail := data[whole:]:
        state = (state ^ int.from_bytes(tail, "little")) * factor & _MASK
    state = (state ^ state >> 47) * factor & _MASK
    return state ^ state >> 47


def _rapidhash(data: bytes) -> int:
    keys = 0x2D358DCCAA6C78A5, 0x8BB84B93962EACC9, 0x4B33A62ED433D4A3
    size, seed = len(data), 0xBDD89AA982704029

    def fold(one: int, other: int) -> int:
        return (product := one * other) >> 64 ^ product & _MASK

    def word(at: int, width: int = 8) -> int:
        return int.from_bytes(data[at : at + width], "little")

    def absorb(at: int, key: int, state: int) -> int:
        return fold(word(at) ^ key, word(at + 8) ^ state)

    seed ^= fold(seed ^ keys[0], keys[1]) ^ size
    if size > 16:
        whole = size - size % 48 if size > 48 else 0
        lanes = [seed] * 3
        for at in range(0, whole, 16):
            lane = at // 16 % 3
            lanes[lane] = absorb(at, keys[lane], lanes[lane])
        seed = lanes[0] ^ lanes[1] ^ lanes[2]
        if size - whole > 16:
            seed = absorb(whole, keys[2], seed ^ keys[1])
        if size - whole > 32:
            seed = absorb(whole + 16, keys[2], seed)
        first, last = word(size - 16), word(size - 8)
    elif size >= 4:
        inset = 4 if size >= 8 else 0
        first = word(0, 4) << 32 | word(size - 4, 4)
        last = word(inset, 4) << 32 | word(size - 4 - inset, 4)
    else:
        first, last = (data[0] << 56 | data[size // 2] << 32 | data[-1] if data else 0), 0
    high, low = divmod((first ^ keys[1]) * (last ^ seed), 1 << 64)
    return fold(low ^ keys[0] ^ size, high ^ keys[1])


BY_LOG_VERSION = {"5": _murmur64a, "6": _murmur64a, "7": _rapidhash}
