"""A capture: the parts of one Fossilize archive, indexed into pipelines.

Indexing unpacks the small JSON entries and never a shader module. It finds what an object names
with a regular expression, which is several times faster than parsing and can only find too much;
loading follows the parsed structure.
"""

import mmap
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fossil_datasets import foz, payload
from fossil_datasets.errors import CorpusError
from fossil_datasets.foz import Entry
from fossil_datasets.item import Broken, Item, content_digest
from fossil_datasets.pipeline import (
    COMPANION,
    KINDS,
    NULL_HANDLE,
    SECTIONS,
    STAGE_NAMES,
    Json,
    Key,
    Pipeline,
    Record,
    Tag,
)

MAX_NESTING = 32

_HANDLE = re.compile(r'"([0-9a-f]{16})"(?<!Handle":".{17})')
_NAMED_BY = {
    Tag.SET_LAYOUT: (Tag.SAMPLER,),
    Tag.PIPELINE_LAYOUT: (Tag.SET_LAYOUT,),
    Tag.GRAPHICS: (Tag.MODULE, Tag.PIPELINE_LAYOUT, Tag.RENDER_PASS, Tag.GRAPHICS),
    Tag.COMPUTE: (Tag.MODULE, Tag.PIPELINE_LAYOUT),
    Tag.RAY_TRACING: (Tag.MODULE, Tag.PIPELINE_LAYOUT, Tag.RAY_TRACING),
}
_DERIVATIVE_FLAGS = 0x2 | 0x4
_CREATE_FLAGS_2 = 1000470005


class _Node(NamedTuple):
    """An entry with all that it names, directly or not."""

    entry: Entry
    fingerprint: bytes
    children: tuple["_Node", ...]
    digest: str
    code_size: int
    has_stages: bool


@dataclass(frozen=True, slots=True)
class CapturedPipeline:
    node: _Node
    application: _Node | None

    def load(self) -> Pipeline:
        with ExitStack() as stack:
            reader = _Reader(stack)
            dependencies: dict[Key, Record] = {}
            record = reader.collect(self.node, dependencies)
            application: Json = {"applicationInfo": {}, "physicalDeviceFeatures": {}}
            if self.application:
                application = payload.decode_application(
                    self.application.entry, reader.read(self.application)
                )
        pipeline = Pipeline(record, dependencies, application)
        with payload.malformed_as_damage(self.node.entry):
            pipeline.stages()
        return pipeline

    def stage_names(self) -> list[str]:
        """The stages that get a row, without unpacking their modules."""
        names, pending, seen = [], [self.node], set()
        with ExitStack() as stack, payload.malformed_as_damage(self.node.entry):
            reader = _Reader(stack)
            while pending:
                node = pending.pop()
                if node.entry.tag in KINDS and node.entry not in seen:
                    seen.add(node.entry)
                    infos = payload.decode_record(node.entry, reader.read(node)).stage_infos()
                    names += [STAGE_NAMES.get(i["stage"], "?") for i in infos if i["name"] != COMPANION]
                    pending += node.children
        return names


class _Reader:
    """Reads indexed entries back, and notices an archive that has changed since."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._archives: dict[str, mmap.mmap] = {}

    def read(self, node: _Node) -> bytes:
        entry = node.entry
        if entry.path not in self._archives:
            self._archives[entry.path] = self._stack.enter_context(foz.mapped(entry.path))
        stored = self._archives[entry.path][entry.offset : entry.offset + entry.stored_size]
        if entry.fingerprint(stored) != node.fingerprint:
            raise CorpusError(f"{entry.path} changed during the run; run again")
        return entry.unpack(stored)

    def collect(self, node: _Node, dependencies: dict[Key, Record]) -> Record:
        entry = node.entry
        record = payload.decode_record(entry, self.read(node))
        children = {(child.entry.tag, child.entry.hash): child for child in node.children}
        with payload.malformed_as_damage(entry):
            if record.tag in KINDS:
                _drop_derivation(record.info)
            for key in record.dependencies():
                if key not in children:
                    missing = key[0].name.lower().replace("_", " ")
                    raise CorpusError(
                        f"{entry.path} lacks {missing} {key[1]}, which {entry.hash} needs; "
                        "keep all parts of a capture (NAME.1.foz, NAME.2.foz, ...) together"
                    )
                if key not in dependencies:
                    dependencies[key] = self.collect(children[key], dependencies)
        return record


def _drop_derivation(info: Json) -> None:
    """A base pipeline is only a hint to the driver, and fossilize-replay drops it too."""
    info.update(basePipelineHandle=NULL_HANDLE, basePipelineIndex=-1)
    for holder in [info, *(s for s in info.get("pNext", ()) if s["sType"] == _CREATE_FLAGS_2)]:
        holder["flags"] &= ~_DERIVATIVE_FLAGS


class Capture:
    """The entries of an archive's parts. The archives stay open as long as `stack` does."""

    def __init__(self, parts: Sequence[Path], stack: ExitStack, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._archives = {str(part): stack.enter_context(foz.mapped(part)) for part in parts}
        self._entries: dict[int, dict[str, Entry]] = {tag: {} for tag in Tag}
        self._nodes: dict[Entry, _Node | CorpusError] = {}
        for path, archive in self._archives.items():
            for entry in foz.scan(path, archive, warn):
                if entry.tag in self._entries:
                    self._entries[entry.tag].setdefault(entry.hash, entry)

    def items(self, source: str, app: str) -> Iterator[Item]:
        applications = self._entries[Tag.APPLICATION]
        first_application = next(iter(applications.values()), None)
        creators = self._creators() if len(applications) > 1 else {}
        names = set()
        for tag, kind in KINDS.items():
            for hash, entry in self._entries[tag].items():
                name = f"{hash}:{kind}" if hash in names else hash
                names.add(name)
                creator = creators.get(hash, first_application)
                try:
                    node = self._node(entry)
                    application = self._node(creator) if creator else None
                except CorpusError as error:
                    digest = content_digest(str(error).encode())
                    yield Item(source, app, name, kind, 0, digest, Broken(str(error)))
                    continue
                # A library of vertex input or output state holds no shader.
                if node.has_stages:
                    digest = content_digest(
                        (node.digest + (application.digest if application else "")).encode()
                    )
                    yield Item(
                        source, app, name, kind, node.code_size, digest, CapturedPipeline(node, application)
                    )

    def modules(self) -> Iterator[Record]:
        for entry in self._entries[Tag.MODULE].values():
            try:
                yield payload.decode_record(entry, self._unpack(entry))
            except CorpusError as error:
                self._warn(str(error))

    def _unpack(self, entry: Entry) -> bytes:
        return entry.unpack(entry.stored(self._archives[entry.path]))

    def _creators(self) -> dict[str, Entry]:
        """The application of each object, for an archive that merges several."""
        creators: dict[str, Entry] = {}
        for entry in self._entries[Tag.LINK].values():
            try:
                created, application = payload.decode_link(entry, self._unpack(entry))
            except CorpusError as error:
                self._warn(str(error))
                continue
            if application in self._entries[Tag.APPLICATION]:
                creators.setdefault(created, self._entries[Tag.APPLICATION][application])
        return creators

    def _node(self, entry: Entry, depth: int = 0) -> _Node:
        node = self._nodes.get(entry)
        if node is None:
            try:
                node = self._new_node(entry, depth)
            except CorpusError as error:
                node = error
                self._warn(str(error))
            self._nodes[entry] = node
        if isinstance(node, CorpusError):
            raise node.with_traceback(None)
        return node

    def _new_node(self, entry: Entry, depth: int) -> _Node:
        if depth > MAX_NESTING:
            raise entry.damaged(f"its libraries form a cycle or nest more than {MAX_NESTING} deep")
        stored = entry.stored(self._archives[entry.path])
        fingerprint = entry.fingerprint(stored)
        if entry.tag not in _NAMED_BY:
            code_size = entry.size if entry.tag == Tag.MODULE else 0
            return _Node(entry, fingerprint, (), fingerprint.hex(), code_size, False)
        tag = Tag(entry.tag)
        text = entry.unpack(stored).decode("latin-1")
        if SECTIONS[tag][0] not in text:
            raise entry.damaged(f"it lacks '{SECTIONS[tag][0]}'")
        tables = [self._entries[named] for named in _NAMED_BY[tag]]
        children = tuple(
            self._node(table[handle], depth + 1)
            for handle in _HANDLE.findall(text)
            for table in tables
            if handle in table and table[handle] is not entry
        )
        digest = content_digest(fingerprint, "".join([child.digest for child in children]).encode())
        has_stages = '"stage"' in text or '"libraries"' in text
        return _Node(entry, fingerprint, children, digest, sum([c.code_size for c in children]), has_stages)
