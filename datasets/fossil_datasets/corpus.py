"""Opening a corpus: archives, loose shaders or plain files, as a list of items."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fossil_datasets import foz
from fossil_datasets.capture import Capture, CapturedPipeline
from fossil_datasets.errors import CorpusError
from fossil_datasets.item import FileOrigin, Item, content_digest, read_file
from fossil_datasets.names import app_name, source_name
from fossil_datasets.walk import (
    MAX_NAMED,
    Found,
    find_files,
    loose_names,
    pass_over,
    printable,
    report_strays,
)

BUNDLED = Path(__file__).parent / "bundled"

CaptureIndex = tuple[list[Item], list[str]]
"""The items of one capture, and the warnings about it."""
Remember = Callable[[Sequence[Path], str, Callable[[], CaptureIndex]], CaptureIndex]

_HASH_PREFIX = re.compile("[0-9a-f]{4,}")
_SHADER_FILES = ".foz, .spv, GLSL or HLSL"


@dataclass(frozen=True, slots=True)
class Corpus:
    paths: tuple[Path, ...]
    """As the user gave them; none for the bundled corpus."""
    items: list[Item]
    warnings: list[str]
    """What was passed over or is damaged, for standard error."""
    sampled_from: int | None = None
    """How many items there were before `sample` left some out."""

    def digest(self) -> str:
        keys = (f"{item.source}\0{item.name}\0{item.digest}\n" for item in self.items)
        return content_digest("".join(sorted(keys)).encode())

    def archives(self) -> set[Path]:
        """The real paths of the archives that hold the pipelines."""
        origins = (item.origin for item in self.items if isinstance(item.origin, CapturedPipeline))
        return {Path(path).resolve() for path in {origin.node.path for origin in origins}}

    def select(self, names: Sequence[str]) -> "Corpus":
        """The items called `[APP/]PIPELINE[/STAGE]`, as reports print them. A hash may be cut short."""
        chosen: set[int] = set()
        for name in names:
            matches = [i for i, item in enumerate(self.items) if _is_called(item, name)]
            if not matches:
                raise CorpusError(f"the corpus has no pipeline {name}; `corpus list --pipelines` names them")
            if len(candidates := sorted({self.items[i].name for i in matches})) > 1:
                raise CorpusError(f"{name} fits several pipelines, such as {' and '.join(candidates[:2])}")
            chosen.update(matches)
        return replace(self, items=[self.items[i] for i in sorted(chosen)])

    def sample(self, count: int) -> "Corpus":
        """The same `count` items on every machine. A larger sample contains every smaller one."""
        if count >= len(self.items):
            return self
        ranks = [hashlib.sha256(f"{item.app}/{item.name}".encode()).digest() for item in self.items]
        chosen = sorted(range(len(ranks)), key=ranks.__getitem__)[:count]
        return replace(self, items=[self.items[i] for i in sorted(chosen)], sampled_from=len(self.items))


def _is_called(item: Item, name: str) -> bool:
    for path in (name, name.rpartition("/")[0]):
        place, _, pipeline = path.rpartition("/")
        folder = item.source.rpartition("/")[0]
        places = (f"/{folder}/{item.app}", f"/{item.source}")
        named = item.name == pipeline or (_HASH_PREFIX.fullmatch(pipeline) and item.name.startswith(pipeline))
        if named and (not place or any(known.endswith(f"/{place}") for known in places)):
            return True
    return False


def open_corpus(paths: Sequence[str | Path] = (), remember: Remember | None = None) -> Corpus:
    """Index the pipelines in archives, shaders and folders of them; by default, the bundled corpus.

    `remember(parts, source, index)` may return a capture's index from an earlier call of `index`.
    """
    given = tuple(Path(path) for path in paths)
    warnings: list[str] = []
    root, files = find_files(given or [BUNDLED], warnings.append)
    archives = [file for file in files if file.suffix == ".foz"]
    items = _archive_items(root, archives, warnings.append, remember)
    if others := [file for file in files if file.suffix != ".foz"]:
        # Imported here, since every worker and report imports this package and few need reflection.
        from fossil_datasets.loose.items import SUFFIXES, loose_items

        report_strays(
            [file for file in others if file.suffix not in SUFFIXES], _SHADER_FILES, warnings.append
        )
        items += loose_items(root, [file for file in others if file.suffix in SUFFIXES], warnings.append)
    return _corpus(given, items, warnings, f"usable {_SHADER_FILES} files")


def open_files(paths: Sequence[str | Path], patterns: Sequence[str]) -> Corpus:
    """The files that match any of the glob `patterns`, such as `*.ll`, and those named outright."""
    if not paths:
        raise CorpusError(f"this back end compiles {' and '.join(patterns)} files; give some with --corpus")
    given = tuple(Path(path) for path in paths)
    warnings: list[str] = []
    root, files = find_files(given, warnings.append)
    items, strays = [], []
    for file in files:
        relative = file.path.relative_to(root)
        if not file.named and not any(relative.match(pattern.removeprefix("**/")) for pattern in patterns):
            strays.append(file)
            continue
        try:
            data = read_file(file.path)
        except CorpusError as error:
            pass_over(file, error, warnings.append)
            continue
        origin = FileOrigin(file.path, content_digest(data))
        # A compiler may go by the file's name, at least for its language.
        digest = content_digest(f"{origin.digest} {printable(relative.name)}".encode())
        items.append(Item(*loose_names(root, file.path), "file", len(data), digest, origin))
    report_strays(strays, " or ".join(patterns), warnings.append)
    return _corpus(given, items, warnings, f"files that match {' or '.join(patterns)}")


def _corpus(paths: tuple[Path, ...], items: list[Item], warnings: list[str], wanted: str) -> Corpus:
    warnings = [printable(warning) for warning in dict.fromkeys(warnings)]
    if not items:
        where = ", ".join(map(str, paths or [BUNDLED]))
        causes = "".join(f"\n  {warning}" for warning in warnings[:MAX_NAMED])
        raise CorpusError(f"the corpus is empty: {where} holds no {wanted}; check --corpus{causes}")
    return Corpus(paths, items, warnings)


def _archive_items(
    root: Path, archives: list[Found], warn: Callable[[str], None], remember: Remember | None
) -> list[Item]:
    captures: dict[str, list[Path]] = defaultdict(list)
    for file in archives:
        try:
            with foz.open_archive(file.path):
                captures[source_name(printable(file.path.relative_to(root).as_posix()))].append(file.path)
        except CorpusError as error:
            pass_over(file, error, warn)
    items: list[Item] = []
    for source, parts in captures.items():
        index = partial(_index_capture, parts, source)
        found, warnings = remember(parts, source, index) if remember else index()
        items += found
        for warning in warnings:
            warn(warning)
    return items


def _index_capture(parts: Sequence[Path], source: str) -> CaptureIndex:
    warnings: list[str] = []
    with ExitStack() as stack:
        return list(Capture(parts, stack, warnings.append).items(source, app_name(source))), warnings
