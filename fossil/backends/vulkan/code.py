"""A shader's final code, for drivers whose statistics have no hash of it."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from fossil.backends.base import Listing, Row
from fossil.backends.vulkan import binaries
from fossil.backends.vulkan.driver_ids import DriverId
from fossil_reports.names.statistics import OF_ASSEMBLY

READ_FROM_CACHES = (DriverId.ANV, DriverId.NVK, DriverId.HONEYKRISP)
"""The drivers that show a part of a shader only in a pipeline cache."""

_OF_BINARY, _WITH_DATA = "binary:", "code:"
_ASSEMBLY = re.compile(r"assembly|\bisa\b|\bqpu\b", re.IGNORECASE)
# Turnip's heading and comments, which number the shaders in the order of their compilation.
_NOT_CODE = re.compile(r"^(;|Native code for ).*\n", re.MULTILINE)
# The heading has a digest of the binary, with its constant data. Immediates and prefetches are outside that.
_TURNIP_DIGEST = re.compile(r"^Native code .* with (\w+) ([0-9a-f]{40,}):$", re.MULTILINE)
_TURNIP_STATE = re.compile(r"^@(?:const|tex)\(.*", re.MULTILINE)
_NIR_CONSTANTS = re.compile(r"^constants: (\d+)$", re.MULTILINE)
_ENCODING = re.compile(r"// ((?:[0-9a-f]{2})+)$", re.MULTILINE)
# Intel's disassembler also validates.
_INVALID = re.compile(r"^\s+ERROR: .*", re.MULTILINE)


def assembly_of(row: Row, listings: Sequence[Listing]) -> str | None:
    texts = [each.text for each in listings if each.stage == row.stage and _ASSEMBLY.search(each.name)]
    return texts[-1] if texts and texts[-1].strip() else None


def with_code_hash(row: Row, listings: Sequence[Listing], driver: int, caches: Sequence[bytes]) -> Row:
    """Without assembly or a binary there is no hash: an intermediate form can stay while the code changes.

    The prefix says what is hashed, and only hashes with the same one can be compared.
    """
    if row.code_hash:
        return row
    assembly = assembly_of(row, listings)
    shown = _Shown(row, assembly or "", _constant_bytes(row, listings), caches)
    hashed = _WHOLE[driver](shown) if driver in _WHOLE else None
    if hashed is None and assembly is not None:
        hashed = OF_ASSEMBLY, _code(assembly)
    if hashed is None:
        return row
    prefix, content = hashed
    return replace(row, code_hash=prefix + hashlib.blake2b(content, digest_size=8).hexdigest())


class _Shown(NamedTuple):
    """What a driver shows of one shader."""

    row: Row
    assembly: str
    constant_bytes: int | None
    caches: Sequence[bytes]

    def cached(self, find: Callable[[bytes], bytes | None]) -> bytes | None:
        for objects in binaries.objects_of(self.row.stage, self.caches):
            if found := {part for part in map(find, objects) if part is not None}:
                return b"".join(sorted(found))
        return None


_Hashed = tuple[str, bytes] | None


def _code(assembly: str) -> bytes:
    return _NOT_CODE.sub("", assembly).encode()


def _constant_bytes(row: Row, listings: Sequence[Listing]) -> int | None:
    texts = [each.text for each in listings if each.stage == row.stage and "NIR" in each.name]
    return sum(map(int, _NIR_CONSTANTS.findall(texts[-1]))) if texts and texts[-1].strip() else None


def _radv_with_llvm(shown: _Shown) -> _Hashed:
    return (_WITH_DATA, _code(shown.assembly)) if shown.assembly and shown.constant_bytes == 0 else None


def _anv(shown: _Shown) -> _Hashed:
    """The binary holds a fragment shader's code for every width, and each has a row of its own."""
    if not shown.assembly or (size := shown.constant_bytes) is None:
        return None
    data = shown.cached(lambda shader: binaries.anv_constants(shader, size)) if size else b""
    return None if data is None else (_WITH_DATA, _code(shown.assembly) + data)


def _turnip(shown: _Shown) -> _Hashed:
    # A pipeline without a fragment shader gets one that only ends, and has no listing.
    if not shown.assembly and shown.row.statistics.get("Instrs") == 1:
        return _WITH_DATA, b"end"
    if heading := _TURNIP_DIGEST.search(shown.assembly):
        algorithm, digest = heading.groups()
        return f"{algorithm}:", "\n".join([digest, *_TURNIP_STATE.findall(shown.assembly)]).encode()
    return None


def _nvk(shown: _Shown) -> _Hashed:
    size = int(shown.row.statistics.get("CodeSize", 0))
    binary = shown.cached(lambda shader: binaries.nvk_binary(shader, size)) if size else None
    return (_OF_BINARY, binary) if binary else None


def _honeykrisp(shown: _Shown) -> _Hashed:
    encodings = set(map(bytes.fromhex, _ENCODING.findall(shown.assembly)))
    binary = shown.cached(lambda shader: binaries.honeykrisp_binary(shader, encodings)) if encodings else None
    return (_OF_BINARY, binary) if binary else None


_WHOLE: dict[int, Callable[[_Shown], _Hashed]] = {
    DriverId.RADV: _radv_with_llvm,
    DriverId.ANV: _anv,
    DriverId.TURNIP: _turnip,
    DriverId.NVK: _nvk,
    DriverId.HONEYKRISP: _honeykrisp,
}


def invalid_instruction(rows: Sequence[Row], listings: Sequence[Listing]) -> str | None:
    for row in rows:
        assembly = assembly_of(row, listings) or ""
        if "ERROR: " in assembly and (match := _INVALID.search(assembly)):
            instruction = assembly[: match.start()].rstrip().rpartition("\n")[2]
            return " ".join(f"{match[0]}: {instruction}".split())
    return None
