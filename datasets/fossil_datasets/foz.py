"""The `.foz` container: a header, then entries that are each compressed on their own."""

import hashlib
import mmap
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from fossil_datasets.errors import CorpusError

MAGIC = b"\x81FOSSILIZEDB\0\0\0"
VERSIONS = (5, 6)
MAX_ENTRY_BYTES = 64 << 20

_RAW, _ZLIB = 1, 2
_ENTRY_HEADER = struct.Struct("<40s4I")
_ENTRY_NAME = re.compile(rb"[0-9a-f]{40}")


class Entry(NamedTuple):
    """Where one payload is. Entries travel to workers, which read them without an index."""

    path: str
    tag: int
    hash: str
    offset: int
    stored_size: int
    format: int
    checksum: int
    size: int

    def damaged(self, cause: str) -> CorpusError:
        return CorpusError(
            f"{self.path}: entry {self.hash} at byte {self.offset - _ENTRY_HEADER.size} is damaged "
            f"({cause}); copy or capture the archive again"
        )

    def stored(self, archive: mmap.mmap) -> bytes:
        """The payload as it is on disk, checked against its limits and its checksum."""
        if max(self.size, self.stored_size) > MAX_ENTRY_BYTES:
            declared = max(self.size, self.stored_size)
            raise self.damaged(f"it declares {declared} bytes, and the limit is {MAX_ENTRY_BYTES >> 20} MiB")
        stored = archive[self.offset : self.offset + self.stored_size]
        if self.checksum and zlib.crc32(stored) != self.checksum:
            raise self.damaged("wrong checksum")
        return stored

    def unpack(self, stored: bytes) -> bytes:
        if self.format == _RAW:
            payload = stored
        elif self.format == _ZLIB:
            try:
                payload = zlib.decompressobj().decompress(stored, self.size + 1)
            except zlib.error as error:
                raise self.damaged(str(error)) from None
        else:
            raise self.damaged(f"unknown compression {self.format}")
        if len(payload) != self.size:
            raise self.damaged(f"it does not unpack to the declared {self.size} bytes")
        return payload

    def fingerprint(self, stored: bytes) -> bytes:
        # Fossilize's own hash will not do: fossilize-opt changes modules and keeps their hashes.
        return hashlib.sha256(b"%d %d %d %s" % (self.tag, self.format, self.size, stored)).digest()[:16]


@contextmanager
def mapped(path: str | Path) -> Iterator[mmap.mmap]:
    """The bytes of an archive whose header has been checked."""
    try:
        with open(path, "rb") as file:
            _check_header(path, file.read(len(MAGIC) + 1))
            archive = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise CorpusError(f"cannot read {path}: {error.strerror}") from None
    with archive:
        yield archive


def _check_header(path: str | Path, header: bytes) -> None:
    if header.startswith(b"version https://"):
        raise CorpusError(f"{path} is a Git LFS pointer, not the archive; fetch it with `git lfs pull`")
    if not header:
        raise CorpusError(f"{path} is empty")
    if header[:-1] != MAGIC:
        raise CorpusError(f"{path} is not a Fossilize archive: it lacks the FOSSILIZEDB header")
    if header[-1] not in VERSIONS:
        raise CorpusError(f"{path} has Fossilize format version {header[-1]}; versions 5 and 6 are supported")


def scan(path: str, archive: mmap.mmap, warn: Callable[[str], None]) -> Iterator[Entry]:
    """Every complete entry, from the headers alone."""
    offset, end = len(MAGIC) + 1, len(archive)
    while offset + _ENTRY_HEADER.size <= end:
        name, stored_size, form, checksum, size = _ENTRY_HEADER.unpack_from(archive, offset)
        start = offset + _ENTRY_HEADER.size
        cut_off = start + stored_size > end
        # A capture that ends with its program normally leaves half an entry. A size that reaches
        # past the end although more entries follow is damage.
        if not _ENTRY_NAME.fullmatch(name) or (cut_off and archive.find(b"0" * 23, start) >= 0):
            warn(
                f"{path} is damaged at byte {offset}, and its last {end - offset} bytes are left out; "
                "copy or capture the archive again"
            )
            return
        if cut_off:
            return
        yield Entry(path, int(name[:24], 16), name[24:].decode(), start, stored_size, form, checksum, size)
        offset = start + stored_size


def write_header(file: BinaryIO) -> None:
    file.write(MAGIC + bytes([VERSIONS[-1]]))


def write_entry(file: BinaryIO, tag: int, hash: str, payload: bytes) -> None:
    stored = zlib.compress(payload, 9)
    name = f"{tag:024x}{hash}".encode()
    file.write(_ENTRY_HEADER.pack(name, len(stored), _ZLIB, zlib.crc32(stored), len(payload)) + stored)
