"""The index of a capture, kept between runs and packed, so that a million shaders fit in memory."""

import pickle
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from fossil.cache.file_memos import remembered
from fossil_datasets import Corpus, File, Item, Pipeline
from fossil_datasets.corpus import CaptureIndex
from fossil_datasets.item import Origin

_ORIGINS_PER_BLOCK = 64
_ORIGIN = Item._fields.index("origin")
_DEFAULTS = tuple(Item._field_defaults.values())


class _PackedOrigin:
    """Where a pipeline is, compressed with its neighbours. A cached pipeline's is never unpacked."""

    __slots__ = ("_block", "_position")

    def __init__(self, block: bytes, position: int) -> None:
        self._block = block
        self._position = position

    def unpacked(self) -> Origin:
        return _unpacked(self._block)[self._position]

    def load(self) -> Pipeline | File:
        return self.unpacked().load()

    def stage_names(self) -> list[str]:
        return self.unpacked().stage_names()


@lru_cache(maxsize=16)
def _unpacked(block: bytes) -> list[Origin]:
    origins: list[Origin] = pickle.loads(zlib.decompress(block))
    return origins


def kept_index(
    version: str, parts: Sequence[Path], source: str, index: Callable[[], CaptureIndex]
) -> CaptureIndex:
    """`index()` for the archives `parts`, unless they were indexed before by this `version` of our code."""

    def packed() -> tuple[list[Any], list[bytes], list[str], int]:
        items, warnings, damaged = index()
        origins = [item.origin for item in items]
        blocks = [
            zlib.compress(pickle.dumps(origins[start : start + _ORIGINS_PER_BLOCK]), 1)
            for start in range(0, len(items), _ORIGINS_PER_BLOCK)
        ]
        return [item[:_ORIGIN] for item in items], blocks, warnings, damaged

    fields, blocks, warnings, damaged = remembered(parts, f"index of {source}", version, packed)
    origins = (_PackedOrigin(block, position) for block in blocks for position in range(_ORIGINS_PER_BLOCK))
    items = [Item._make((*each, origin, *_DEFAULTS)) for each, origin in zip(fields, origins, strict=False)]
    return CaptureIndex(items, warnings, damaged)


def with_plain_origins(corpus: Corpus) -> Corpus:
    """For commands that ask where a pipeline is, and do not just load it."""
    items = [
        item._replace(origin=item.origin.unpacked()) if isinstance(item.origin, _PackedOrigin) else item
        for item in corpus.items
    ]
    return replace(corpus, items=items)
