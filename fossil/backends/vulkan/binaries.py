"""Finding a shader's bytes in the data of a Mesa pipeline cache.

An object there also holds the driver's own structs, whose layout differs between builds and which contain
hashes of the source. So each function takes only code or constant data, finds it by what the driver has
said elsewhere, and gives None where that does not fit.
"""

import struct
from collections.abc import Collection, Iterator, Sequence

# Every object of a shader starts with Mesa's number for its stage.
_STAGES = {name: number for number, name in enumerate(("vs", "tcs", "tes", "gs", "fs", "cs", "task", "mesh"))}
_SIZES = struct.Struct("<II")
_NVK_TRAILER_BYTES = 8  # Two empty listings, in later releases.
_HONEYKRISP_MAX_STRUCT_BYTES = 16 << 10


def objects_of(stage: str, caches: Sequence[bytes]) -> list[list[bytes]]:
    """For each cache those that may be the stage's. A link's come first: they replace its libraries'."""
    number = _STAGES.get(stage.partition("_")[0])
    return [
        [each for each in _objects(cache) if each and number in (None, each[0])] for cache in reversed(caches)
    ]


def _objects(cache: bytes) -> Iterator[bytes]:
    try:
        (at,) = struct.unpack_from("<I", cache)
        (count,) = struct.unpack_from("<I", cache, at)
        at += 4
        for _ in range(count):
            at = _aligned(at, 4)
            _, key_size, size = struct.unpack_from("<III", cache, at)
            at = _aligned(at + 12 + key_size, 8) + size
            yield cache[at - size : at]
    except struct.error:
        return


def _aligned(offset: int, unit: int) -> int:
    return offset + -offset % unit


def anv_constants(shader: bytes, size: int) -> bytes | None:
    """They lie in the program. A struct after it has the program's size, their size and their offset."""
    program_size = int.from_bytes(shader[4:8], "little")
    program, rest = shader[8 : 8 + program_size], shader[8 + program_size :]
    _, found, after = rest.partition(_SIZES.pack(program_size, size))
    offset = int.from_bytes(after[:4], "little")
    return program[offset : offset + size] if found and 0 < offset <= program_size - size else None


def nvk_binary(shader: bytes, code_size: int) -> bytes | None:
    """The sizes of the code and of the constant data, and then both, end the object."""
    for at in range(0, len(shader) - code_size - _SIZES.size + 1, 4):
        code, data = _SIZES.unpack_from(shader, at)
        end = at + _SIZES.size + code + data
        if code == code_size and 0 <= len(shader) - end <= _NVK_TRAILER_BYTES:
            return shader[at:end]
    return None


def honeykrisp_binary(shader: bytes, encodings: Collection[bytes]) -> bytes | None:
    """Of all variants. The code includes its literals, and must hold each instruction that was listed."""
    in_code = shader.rfind(max(encodings, key=len))
    for struct_size in range(min(in_code, _HONEYKRISP_MAX_STRUCT_BYTES), 0, -1):
        binary = _variants(shader, struct_size)
        if binary and all(encoding in binary for encoding in encodings):
            return binary
    return None


def _variants(shader: bytes, struct_size: int) -> bytes | None:
    """After the stage, each has structs, the sizes of its code and data, and both."""
    parts, end = [], 1
    while (at := _aligned(end + struct_size, 4)) + _SIZES.size <= len(shader):
        end = at + _SIZES.size + sum(_SIZES.unpack_from(shader, at))
        if end > len(shader):
            return None
        parts.append(shader[at:end])
    return b"".join(parts) if end == len(shader) else None
