"""The `.foz` container: a header, then entries that are each compressed on their own."""

import mmap
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from fossil_datasets.errors import CorpusError

MAGIC = b"\x81FOSSILIZEDB\0\0\0"
VERSIONS = (5, 6)
MAX_ENTRY_BYTES = 64 << 20
MAX_EXPANSION = 100
"""Of an entry that unpacks to more than `SMALL_ENTRY_BYTES`."""
SMALL_ENTRY_BYTES = 2 << 20

_RAW, _ZLIB = 1, 2
_ENTRY_HEADER = struct.Struct("<40s4I")
_ENTRY_NAME = struct.Struct("<24s16sI")
_ENTRY_SIZES = struct.Struct("<40x4I")
_HEADER_BYTES = _ENTRY_HEADER.size
_FIRST_ENTRY = len(MAGIC) + 1
# JSON has no zero bytes, and neither varints nor zlib make 40 digits in a row, so no payload holds this.
_HEADER = re.compile(rb"0000000000000000000000([0-9a-f]{2})([0-9a-f]{16})(.{4})[\1\2]\0\0\0.{8}", re.DOTALL)
# Other programs fill the tag with part of a longer hash.
_FOREIGN_TAG = re.compile(rb"(?!(?:[1-9a-f]*0){16})[0-9a-f]{24}")
_LINK, _BUCKET_INFO = 8, 10
_ENTRIES_TO_JUDGE_BY = 7
_WRITE_BUFFER_BYTES = 4096
_MOST_UNFLUSHED_BUFFERS = 16
_OPENING_BYTES = 128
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
        if _FOREIGN_TAG.fullmatch(self._data[_FIRST_ENTRY : _FIRST_ENTRY + 24]):
            return False
        # Several entries decide, since one may be damaged.
        offsets = (offset for offset, tag, _ in self.entries(lambda _: None) if tag != _BUCKET_INFO)
        sizes = [_ENTRY_SIZES.unpack_from(self._data, at) for at in islice(offsets, _ENTRIES_TO_JUDGE_BY)]
        notes = sum(max(stored, size) <= _LARGEST_NOTE_BYTES for stored, _, _, size in sizes)
        return notes * 2 <= len(sizes)

    def entries(self, on_damage: Callable[[str], None]) -> Iterator[tuple[int, int, bytes]]:
        """The offset, tag and hash of each entry. `on_damage` hears of it if some may be missing.

        Headers are searched for, because a damaged size would hide those that follow it.
        """
        data, end = self._data, len(self._data)
        expected, damaged_at = _FIRST_ENTRY, 0
        offset = _FIRST_ENTRY
        header = _HEADER.search(data, expected)
        while header:
            if header.start() != expected:
                damaged_at = damaged_at or min(expected, header.start())
            offset, following = header.start(), _HEADER.search(data, header.end())
            expected = header.end() + int.from_bytes(header[3], "little")
            if following or expected <= end:
                yield offset, int(header[1], 16), header[2]
            header = following
        if expected > end:
            checksum = _ENTRY_SIZES.unpack_from(data, offset)[2]
            if zlib.crc32(data[offset + _HEADER_BYTES :]) == checksum != 0:
                damaged_at = damaged_at or offset
        elif end - expected >= _HEADER_BYTES:
            damaged_at = damaged_at or expected
        if damaged_at or (expected != end and not self._ends_as_a_recording()):
            on_damage(f"is damaged at byte {damaged_at}" if damaged_at else "is cut off")

    def _ends_as_a_recording(self) -> bool:
        """Whether the cut is that of a program which was killed, so that the file never held more.

        Fossilize's layer flushes between objects and starts each with a link. Until the next flush,
        only whole buffers reach the file. An interrupted copy ends on a block of the file instead.
        """
        end = len(self._data)
        flushes = range(end - _WRITE_BUFFER_BYTES, 0, -_WRITE_BUFFER_BYTES)[:_MOST_UNFLUSHED_BUFFERS]
        headers = filter(None, (_HEADER.match(self._data, offset) for offset in flushes))
        return end % _WRITE_BUFFER_BYTES != 0 and any(int(header[1], 16) == _LINK for header in headers)

    def opening(self, offset: int) -> bytes:
        """The first bytes of an entry's payload, unchecked."""
        stored_size, form, _, _ = _ENTRY_SIZES.unpack_from(self._data, offset)
        start = offset + _HEADER_BYTES
        stored = self._data[start : start + min(stored_size, 8 * _OPENING_BYTES)]
        try:
            return stored if form == _RAW else zlib.decompressobj().decompress(stored, _OPENING_BYTES)
        except zlib.error:
            return b""

    def entry(self, offset: int) -> Entry:
        return entry_of(self.path, offset, self._data[offset : offset + _HEADER_BYTES])

    def stored(self, offset: int) -> tuple[bytes, int]:
        """An entry as it is on disk, header included, and its unpacked size, within limits and checksum."""
        stored_size, _, checksum, size = _ENTRY_SIZES.unpack_from(self._data, offset)
        if size > MAX_ENTRY_BYTES or stored_size > MAX_ENTRY_BYTES:
            raise self.entry(offset).damaged(
                f"it declares {max(size, stored_size)} bytes, and the limit is {MAX_ENTRY_BYTES >> 20} MiB"
            )
        if size > max(SMALL_ENTRY_BYTES, MAX_EXPANSION * stored_size):
            raise self.entry(offset).damaged(
                f"it declares {size} bytes, and the limit is {MAX_EXPANSION} times its stored size"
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
