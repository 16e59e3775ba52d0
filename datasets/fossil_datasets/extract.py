"""Pulling SPIR-V modules out of a program, a library or an archive."""

import mmap
import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path

from fossil_datasets import foz
from fossil_datasets.capture import Capture
from fossil_datasets.errors import CorpusError
from fossil_datasets.item import content_digest, read_file
from fossil_spirv import reader
from fossil_spirv.errors import CompileError

# The magic number, version 1.x, any generator and bound, schema 0, and the first OpCapability.
_HEADER = re.compile(rb"\x03\x02\x23\x07\0.\x01\0.{8}\0{4}\x11\0\x02\0", re.DOTALL)
_HEADER_BYTES = 20
_WORD = struct.Struct("<I")
_FUNCTION, _FUNCTION_END = 5 << 16 | 54, 1 << 16 | 56
_LINE, _NO_LINE, _EXT_INST = 8, 317, 12


def extract(path: Path, folder: Path, warn: Callable[[str], None]) -> list[Path]:
    """Write each distinct module in `path` to `folder`, named by its content and its stage."""
    written: list[Path] = []
    seen = set()
    for spirv in find_modules(path, warn):
        digest = content_digest(spirv)[:16]
        if digest in seen:
            continue
        seen.add(digest)
        try:
            stages = {entry.stage.lower() for entry in reader.read(spirv).entry_points}
        except CompileError as error:
            warn(f"passed over a module of {len(spirv)} bytes in {path}: {error}")
            continue
        target = folder / f"{digest}{f'.{stages.pop()}' if len(stages) == 1 else ''}.spv"
        if not os.path.lexists(target):
            _write_whole(target, spirv)
        elif read_file(target) != spirv:
            raise CorpusError(f"{target} is already there, with other content; give -o another folder")
        written.append(target)
    return written


def _write_whole(target: Path, spirv: bytes) -> None:
    partial = target.with_name(f".{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(spirv)
        partial.replace(target)
    except OSError as error:
        raise CorpusError(f"cannot write {target}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def find_modules(path: Path, warn: Callable[[str], None]) -> Iterator[bytes]:
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
            start = file.read(len(foz.MAGIC))
            if not start:
                return
            data = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except OSError as error:
            raise CorpusError(f"cannot read {path}: {error.strerror}") from None
        if start == foz.MAGIC or path.suffix.lower() == ".foz":
            yield from (record.spirv for record in Capture([path], stack, warn).modules())
        else:
            yield from embedded_modules(data)


def embedded_modules(data: bytes | mmap.mmap) -> Iterator[bytes]:
    # A search never passes the next header, which keeps the whole scan linear.
    starts = [match.start() for match in _HEADER.finditer(data)]
    for start, limit in pairwise([*starts, len(data)]):
        if end := _module_end(data, start, limit):
            yield data[start:end]


def _module_end(data: bytes | mmap.mmap, start: int, limit: int) -> int | None:
    """A module does not state its length: it ends with the first function that no other follows."""
    end = None
    after_function = False
    at = start + _HEADER_BYTES
    while at + 4 <= limit:
        (head,) = _WORD.unpack_from(data, at)
        if head >> 16 == 0:
            break
        at += 4 * (head >> 16)
        if head == _FUNCTION_END:
            end, after_function = at, True
        elif head == _FUNCTION:
            after_function = False
        elif after_function and head & 0xFFFF not in (_LINE, _NO_LINE, _EXT_INST):
            break
    return end
