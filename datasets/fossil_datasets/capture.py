"""A capture: the parts of one Fossilize archive, indexed into pipelines.

Indexing unpacks the small JSON entries and never a shader module. It finds what an object names
with a regular expression, which is several times faster than parsing and can only find too much;
loading follows the parsed structure.
"""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from fossil_datasets import foz, payload
from fossil_datasets.errors import CorpusError
from fossil_datasets.foz import Entry
from fossil_datasets.item import Broken, Item, content_digest
from fossil_datasets.payload import MalformedAsDamage
from fossil_datasets.pipeline import (
    COMPANION,
    GRAPHICS_FORM,
    KINDS,
    NULL_HANDLE,
    STAGE_NAMES,
    Json,
    Key,
    Pipeline,
    Record,
    Tag,
)
from fossil_spirv.vulkan import structure_type

MAX_NESTING = 32

_HANDLE = re.compile(rb'"([0-9a-f]{16})"(?<!Handle":".{17})')
# Three times faster, and enough for JSON without spaces or lists of handles: most pipelines.
_MEMBER_HANDLE = re.compile(rb':"([0-9a-f]{16})"(?<!Handle":".{17})')
_NAMED_BY: dict[int, tuple[Tag, ...]] = {
    Tag.SET_LAYOUT: (Tag.SAMPLER,),
    Tag.PIPELINE_LAYOUT: (Tag.SET_LAYOUT,),
    Tag.GRAPHICS: (Tag.MODULE, Tag.PIPELINE_LAYOUT, Tag.RENDER_PASS, Tag.GRAPHICS),
    Tag.COMPUTE: (Tag.MODULE, Tag.PIPELINE_LAYOUT),
    Tag.RAY_TRACING: (Tag.MODULE, Tag.PIPELINE_LAYOUT, Tag.RAY_TRACING),
}
_NO_BASE = f'"basePipelineHandle":"{NULL_HANDLE}"'.encode()
_PART = 1 << 48
_DERIVATIVE_FLAGS = 0x2 | 0x4
_CREATE_FLAGS_2 = structure_type("VkPipelineCreateFlags2CreateInfo")


class _Node(NamedTuple):
    """An entry with all that it names. Nodes travel to workers, which then need no index."""

    tag: int
    digest: bytes
    code_size: int
    path: str
    offset: int
    length: int
    checksum: int
    """Of the entry as it is stored."""
    children: tuple["_Node", ...]

    # A tuple's own would visit each library once for every path that leads to it.
    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Node) and self[:-1] == other[:-1]


class CapturedPipeline(NamedTuple):
    node: _Node
    application: _Node | None

    def load(self) -> Pipeline:
        entry, record, dependencies = _decode(self.node)
        application: Json = {"applicationInfo": {}, "physicalDeviceFeatures": {}}
        if self.application:
            application = _application(self.application)
        pipeline = Pipeline(record, dependencies, application)
        with MalformedAsDamage(entry):
            pipeline.stages()
        return pipeline

    def label(self) -> str:
        return payload.decode_record(*_read(self.node)).label

    def copiers(self) -> dict[tuple[int, str], Callable[[], bytes]]:
        """By tag and hash, what gives each entry for another archive, where the digest will be the same."""
        found: dict[tuple[int, str], Callable[[], bytes]] = {}
        pending = [self.node, *filter(None, [self.application])]
        while pending:
            node = pending.pop()
            if (key := foz.entry_of(node.path, node.offset, _stored(node))[2:]) not in found:
                found[key] = partial(_copy, node)
                pending += node.children
        return found

    def stage_names(self) -> list[str]:
        """The stages that get a row, without unpacking their modules."""
        names, pending, seen = [], [self.node], set()
        while pending:
            node = pending.pop()
            if node.digest not in seen and node.tag in KINDS:
                seen.add(node.digest)
                entry, content = _read(node)
                with MalformedAsDamage(entry):
                    infos = payload.decode_record(entry, content).stage_infos()
                    names += [STAGE_NAMES.get(i["stage"], "?") for i in infos if i["name"] != COMPANION]
                pending += node.children
        return names


def _read(node: _Node) -> tuple[Entry, bytes]:
    return foz.unpack(node.path, node.offset, _stored(node))


def _stored(node: _Node) -> bytes:
    stored = foz.read_at(node.path, node.offset, node.length)
    if zlib.crc32(stored) != node.checksum:
        raise CorpusError(f"{node.path} changed during the run; run again")
    return stored


def _copy(node: _Node) -> bytes:
    if node.tag in KINDS:
        entry, text = _read(node)
        if (changed := _without_base(entry, text)) != text:
            return foz.stored_entry(entry.tag, entry.hash, changed)
    return _stored(node)


def _without_base(entry: Entry, text: bytes) -> bytes:
    """A pipeline's JSON as it can stand in an archive that lacks the pipeline it derives from."""
    if _NO_BASE in text:
        return text
    record = payload.decode_record(entry, text)
    with MalformedAsDamage(entry):
        _drop_derivation(record.info)
    return payload.encode_record(record)


_Decoded = tuple[Entry, Record, dict[Key, Record]]
"""An entry, its record, and the records that it needs, each after those that it names."""


def _decode(node: _Node) -> _Decoded:
    entry, content = _read(node)
    record = payload.decode_record(entry, content)
    children = {}
    for child in node.children:
        decoded = _decode_shared(child)
        children[decoded[0][2:]] = decoded
    dependencies: dict[Key, Record] = {}
    with MalformedAsDamage(entry):
        if record.tag in KINDS:
            _drop_derivation(record.info)
        for key in record.dependencies():
            if key not in children:
                missing = key[0].name.lower().replace("_", " ")
                raise CorpusError(
                    f"{entry.path} lacks {missing} {key[1]}, which {entry.hash} needs; "
                    "keep all parts of a capture (NAME.1.foz, NAME.2.foz, ...) together"
                )
            _, named, its_dependencies = children[key]
            dependencies |= its_dependencies
            dependencies[key] = named
    return entry, record, dependencies


# Neighbouring pipelines have most of their layouts and modules in common.
_decode_shared = lru_cache(maxsize=256)(_decode)


@lru_cache(maxsize=16)
def _application(node: _Node) -> Json:
    return payload.decode_application(*_read(node))


def _drop_derivation(info: Json) -> None:
    """A base pipeline is only a hint to the driver, and fossilize-replay drops it too."""
    info.update(basePipelineHandle=NULL_HANDLE, basePipelineIndex=-1)
    for holder in [info, *(s for s in info.get("pNext", ()) if s["sType"] == _CREATE_FLAGS_2)]:
        holder["flags"] &= ~_DERIVATIVE_FLAGS


class Capture:
    """The entries of an archive's parts. The archives stay open as long as `stack` does."""

    def __init__(self, parts: Sequence[Path], stack: ExitStack, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._archives = [stack.enter_context(foz.open_archive(part)) for part in parts]
        self.damaged: set[str] = set()
        """The parts that may have held more than was found. It is complete once `items` has ended."""
        self._places: dict[int, dict[bytes, int]] = {tag: {} for tag in Tag}
        """The place of each entry: its offset, with the number of its part in the bits above."""
        for number, archive in enumerate(self._archives):
            for offset, tag, hash in archive.entries(partial(self._note_damage, archive.path)):
                if tag in self._places and hash not in self._places[tag]:
                    self._places[tag][hash] = number * _PART + offset
                else:
                    self._check_unused(tag, hash, number * _PART + offset)
        self._tables = {tag: [(t, self._places[t]) for t in named] for tag, named in _NAMED_BY.items()}
        self._nodes: dict[int, _Node] = {}
        self._failures: dict[int, str] = {}
        self._without_stages: set[int] = set()

    def _note_damage(self, path: str, state: str) -> None:
        if path not in self.damaged:
            self.damaged.add(path)
            self._warn(
                f"{path} {state}, so pipelines may be missing; copy or capture the archive again, "
                "or keep what is left with `corpus pack`"
            )

    def _check_unused(self, tag: int, hash: bytes, place: int) -> None:
        """An entry that nothing needs may be a pipeline under a damaged header."""
        archive, offset = self._archives[place // _PART], place % _PART
        if payload.contradicts(archive.opening(offset), tag, hash):
            self._note_damage(archive.path, f"is damaged at byte {offset}")

    def items(self, source: str, app: str) -> Iterator[Item]:
        applications = self._places[Tag.APPLICATION]
        first_application = next(iter(applications.values()), 0)
        creators = self._creators() if len(applications) > 1 else {}
        names = set()
        for tag, kind in KINDS.items():
            for hash, place in self._places[tag].items():
                name = hash.decode()
                creator = creators.get(name, first_application)
                if name in names:
                    name = f"{name}:{kind}"
                names.add(name)
                try:
                    node = self._node(tag, place)
                    application = self._node(Tag.APPLICATION, creator) if creator else None
                except CorpusError as error:
                    yield Item(
                        source, app, name, kind, 0, content_digest(ascii(error).encode()), Broken(str(error))
                    )
                    continue
                if place not in self._without_stages:
                    digest = content_digest(node.digest, application.digest if application else b"")
                    yield Item(
                        source, app, name, kind, node.code_size, digest, CapturedPipeline(node, application)
                    )
        self._check_all_unused()

    def _check_all_unused(self) -> None:
        for tag, places in self._places.items():
            for hash, place in places.items():
                if place not in self._nodes and place not in self._failures:
                    self._check_unused(tag, hash, place)

    def modules(self) -> Iterator[Record]:
        for place in self._places[Tag.MODULE].values():
            try:
                yield payload.decode_record(*self._read(place))
            except CorpusError as error:
                self._warn(str(error))

    def _read(self, place: int) -> tuple[Entry, bytes]:
        return self._archives[place // _PART].read(place % _PART)

    def _creators(self) -> dict[str, int]:
        """The place of each object's application, for an archive that merges several."""
        applications = {hash.decode(): place for hash, place in self._places[Tag.APPLICATION].items()}
        creators: dict[str, int] = {}
        unknown: dict[str, int] = {}
        for place in self._places[Tag.LINK].values():
            try:
                created, application = payload.decode_link(*self._read(place))
            except CorpusError as error:
                self._warn(str(error))
                self.damaged.add(self._archives[place // _PART].path)
                continue
            if application in applications:
                creators.setdefault(created, applications[application])
            else:
                unknown[created] = place
        for created, place in unknown.items():
            if created not in creators and any(
                created.encode(errors="replace") in self._places[t] for t in KINDS
            ):
                self._note_damage(self._archives[place // _PART].path, "lacks the info of an application")
        return creators

    def _node(self, tag: int, place: int, depth: int = 0) -> _Node:
        if place in self._nodes:
            return self._nodes[place]
        if place in self._failures:
            raise CorpusError(self._failures[place])
        archive, offset = self._archives[place // _PART], place % _PART
        try:
            stored, size = archive.stored(offset)
            content = stored
            children: tuple[_Node, ...] = ()
            if tag != Tag.MODULE:
                entry, content = foz.unpack(archive.path, offset, stored)
                if payload.contradicts(content, tag, entry.hash.encode()):
                    self.damaged.add(archive.path)
                    raise entry.damaged("its header is another entry's")
                if depth > MAX_NESTING:
                    raise entry.damaged(f"its libraries form a cycle or nest more than {MAX_NESTING} deep")
                if tag in KINDS:
                    content = _without_base(entry, content)
                if tag in _NAMED_BY:
                    children = self._children(tag, place, content, depth + 1)
                size = sum([child.code_size for child in children])
        except CorpusError as error:
            self._failures[place] = str(error)
            self._warn(str(error))
            raise
        if tag == Tag.GRAPHICS and COMPANION.encode() in content:
            content += GRAPHICS_FORM.encode()
        # Fossilize's own hash will not do: fossilize-opt changes modules and keeps their hashes.
        digest = sha256(b"".join([content, *[child.digest for child in children]])).digest()
        node = self._nodes[place] = _Node(
            int(tag), digest, size, archive.path, offset, len(stored), zlib.crc32(stored), children
        )
        return node

    def _children(self, tag: int, place: int, text: bytes, depth: int) -> tuple[_Node, ...]:
        plain = tag in KINDS and b"libraries" not in text and b" " not in text
        children = [
            self._node(named, table[handle], depth)
            for handle in (_MEMBER_HANDLE if plain else _HANDLE).findall(text)
            for named, table in self._tables[tag]
            if handle in table and table[handle] != place
        ]
        # A library of vertex input or output state holds no shader, and so gets no row.
        if b"module" not in text and b"graphicsPipelines" in text and b"libraries" not in text:
            self._without_stages.add(place)
        return tuple(children)
