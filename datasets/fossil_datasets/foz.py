"""The `.foz` container: a header, then entries that are each compressed on their own."""

import mmap
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from fossil_datasets.errors import CorpusError

MAGIC = b"\x81FOSSILIZEDB\0\0\0"
VERSIONS = (5, 6)
MAX_ENTRY_BYTES = 64 << 20

_RAW, _ZLIB = 1, 2
_ENTRY_HEADER = struct.Struct("<40s4I")
_ENTRY_NAME = struct.Struct("<24s16sI")
_ENTRY_SIZES = struct.Struct("<40x4I")
_HEADER_BYTES = _ENTRY_HEADER.size
_TAG = re.compile(rb"[0-9a-f]{24}")
_BUCKET_INFO = 10
# Other programs fill the tag with part of a longer hash.
_FIRST_FOREIGN_TAG = 1 << 32
# Fossilize's own lists hold nothing for an object, a time stamp, or a module's identifier.
_LARGEST_NOTE_BYTES = 32


class Entry(NamedTuple):
    """What error messages and decoders need to know of an entry."""

    path: str
    offset: int
    tag: int
    hash: str

    def damaged(self, cause: str) -> CorpusError:
        return CorpusError(
            f"{self.path}: entry {self.hash} at byte {self.offset} is damaged ({cause}); "
            "copy or capture the archive again"
        )


class Archive:
    """An open archive. An entry is known by its offset, so that an index of millions stays small."""

    def __init__(self, path: str, data: mmap.mmap) -> None:
        self.path = path
        self._data = data

    def is_capture(self) -> bool:
        """Whitelists, replay caches, Mesa's disk cache and Proton's videos use the same container."""
        offset = len(MAGIC) + 1
        while offset + _HEADER_BYTES <= len(self._data):
            tag, _, stored_size = _ENTRY_NAME.unpack_from(self._data, offset)
            if not _TAG.fullmatch(tag):
                break
            if int(tag, 16) != _BUCKET_INFO:
                return int(tag, 16) < _FIRST_FOREIGN_TAG and stored_size > _LARGEST_NOTE_BYTES
            offset += _HEADER_BYTES + stored_size
        return True

    def index(self, tags: Iterable[int], warn: Callable[[str], None]) -> dict[int, dict[bytes, int]]:
        """The offset of the first complete entry with each tag and hash, from the headers alone."""
        offsets: dict[int, dict[bytes, int]] = {tag: {} for tag in tags}
        tables: dict[bytes, dict[bytes, int] | None] = {b"%024x" % tag: t for tag, t in offsets.items()}
        data, read_name = self._data, _ENTRY_NAME.unpack_from
        offset, end = len(MAGIC) + 1, len(data)
        while offset + _HEADER_BYTES <= end:
            tag, hash, stored_size = read_name(data, offset)
            after = offset + _HEADER_BYTES + stored_size
            if tag not in tables and _TAG.fullmatch(tag):
                tables[tag] = None
            if after > end or tag not in tables:
                # A capture that ends with its program normally leaves half an entry. A size that
                # reaches past the end although more entries follow is damage.
                if tag not in tables or data.find(b"0" * 23, offset + _HEADER_BYTES) >= 0:
                    warn(
                        f"{self.path} is damaged at byte {offset}, and its last {end - offset} bytes are "
                        "left out; copy or capture the archive again"
                    )
                break
            if (table := tables[tag]) is not None:
                table.setdefault(hash, offset)
            offset = after
        return offsets

    def entry(self, offset: int) -> Entry:
        return entry_of(self.path, offset, self._data[offset : offset + _HEADER_BYTES])

    def stored(self, offset: int) -> tuple[bytes, int]:
        """An entry as it is on disk, header included, and its unpacked size, within limits and checksum."""
        stored_size, _, checksum, size = _ENTRY_SIZES.unpack_from(self._data, offset)
        if size > MAX_ENTRY_BYTES or stored_size > MAX_ENTRY_BYTES:
            raise self.entry(offset).damaged(
                f"it declares {max(size, stored_size)} bytes, and the limit is {MAX_ENTRY_BYTES >> 20} MiB"
            )
        stored = self._data[offset : offset + _HEADER_BYTES + stored_size]
        if checksum and zlib.crc32(stored[_HEADER_BYTES:]) != checksum:
            raise self.entry(offset).damaged("wrong checksum")
        return stored, size

    def read(self, offset: int) -> tuple[Entry, bytes]:
        return unpack(self.path, offset, self.stored(offset)[0])


def entry_of(path: str, offset: int, stored: bytes) -> Entry:
    tag, hash, _ = _ENTRY_NAME.unpack_from(stored)
    return Entry(path, offset, int(tag, 16), hash.decode("ascii", "backslashreplace"))


def unpack(path: str, offset: int, stored: bytes) -> tuple[Entry, bytes]:
    """The payload of what `Archive.stored` gave."""
    entry = entry_of(path, offset, stored)
    _, form, _, size = _ENTRY_SIZES.unpack_from(stored)
    payload = stored[_HEADER_BYTES:]
    if form == _ZLIB:
        try:
            payload = zlib.decompressobj().decompress(payload, size + 1)
        except zlib.error as error:
            raise entry.damaged(str(error)) from None
    elif form != _RAW:
        raise entry.damaged(f"unknown compression {form}")
    if len(payload) != size:
        raise entry.damaged(f"it does not unpack to the declared {size} bytes")
    return entry, payload


def read_at(path: str, offset: int, length: int) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.pread(file.fileno(), length, offset)
    except OSError as error:
        raise CorpusError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def open_archive(path: str | Path) -> Iterator[Archive]:
    try:
        with open(path, "rb") as file:
            _check_header(path, file.read(len(MAGIC) + 1))
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise CorpusError(f"cannot read {path}: {error.strerror}") from None
    with data:
        yield Archive(str(path), data)


def _check_header(path: str | Path, header: bytes) -> None:
    if header.startswith(b"version https://"):
        raise CorpusError(f"{path} is a Git LFS pointer, not the archive; fetch it with `git lfs pull`")
    if not header:
        raise CorpusError(f"{path} is empty")
    if header[:-1] != MAGIC:
        raise CorpusError(f"{path} is not a Fossilize archive: it lacks the FOSSILIZEDB header")
    if header[-1] not in VERSIONS:
        raise CorpusError(f"{path} has Fossilize format version {header[-1]}; versions 5 and 6 are supported")


def write_header(file: BinaryIO) -> None:
    file.write(MAGIC + bytes([VERSIONS[-1]]))


def write_entry(file: BinaryIO, tag: int, hash: str, payload: bytes) -> None:
    file.write(stored_entry(tag, hash, payload))


def stored_entry(tag: int, hash: str, payload: bytes) -> bytes:
    stored = zlib.compress(payload, 9)
    name = f"{tag:024x}{hash}".encode()
    return _ENTRY_HEADER.pack(name, len(stored), _ZLIB, zlib.crc32(stored), len(payload)) + stored
