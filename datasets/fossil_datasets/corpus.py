"""Opening a corpus: archives, loose shaders or plain files, as a list of items."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fossil_datasets import foz, shader_test, steam
from fossil_datasets.capture import Capture, CapturedPipeline
from fossil_datasets.errors import CorpusError
from fossil_datasets.includes import Includes
from fossil_datasets.item import FileOrigin, Item, content_digest, read_file
from fossil_datasets.loose.rules import SourceRule
from fossil_datasets.names import app_name, is_numbered_part, source_name
from fossil_datasets.walk import (
    MAX_NAMED,
    Found,
    Omissions,
    find_files,
    loose_names,
    printable,
    report_strays,
)

BUNDLED = Path(__file__).parent / "bundled"


class CaptureIndex(NamedTuple):
    items: list[Item]
    warnings: list[str]
    damaged: int
    """How many of the capture's parts may have held more."""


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
    unreadable: int = 0
    """How many archives, shader files and folders were passed over because they could not be read."""
    damaged: int = 0
    """How many archives were read only in part."""
    files: Sequence[Path] = ()
    """All that were found, whether or not they gave an item."""
    game_numbers: Mapping[str, str] = field(default_factory=dict)
    """For each of Steam's sources. Unlike the game's name, it needs no manifest."""

    @property
    def is_bundled(self) -> bool:
        return all(path.expanduser().resolve().is_relative_to(BUNDLED.resolve()) for path in self.paths)

    def digest(self) -> str:
        keys = (f"{item.source}\0{item.name}\0{item.digest}\n" for item in self.items)
        return content_digest("".join(sorted(keys)).encode())

    def archives(self) -> set[Path]:
        """The real paths of the archives that hold the pipelines."""
        origins = (item.origin for item in self.items if isinstance(item.origin, CapturedPipeline))
        return {Path(path).resolve() for path in {origin.node.path for origin in origins}}

    def apps(self) -> dict[str, str]:
        """The application of each source."""
        return {item.source: item.app for item in self.items}

    def shown_as(self, names: Mapping[str, str]) -> "Corpus":
        """With a name for each source that tells it from its namesakes, for the items' labels."""
        items = [i if names[i.source] == i.app else i._replace(shown_app=names[i.source]) for i in self.items]
        return replace(self, items=items)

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
        names = (f"{self.game_numbers.get(item.source, item.app)}/{item.name}" for item in self.items)
        ranks = [hashlib.sha256(name.encode()).digest() for name in names]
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


def open_corpus(
    paths: Sequence[str | Path] = (),
    remember: Remember | None = None,
    rules: Sequence[SourceRule] = (),
    *,
    opengl: bool = False,
) -> Corpus:
    """Index the pipelines in archives, shaders and folders of them; by default, the bundled corpus.

    `remember(parts, source, index)` may return a capture's index from an earlier call of `index`.
    With `opengl`, .shader_test files are items too.
    """
    given = tuple(Path(path) for path in paths)
    omitted = Omissions()
    root, files = find_files(given or [BUNDLED], omitted)
    archives = [file for file in files if file.suffix == ".foz"]
    items, game_numbers = _archive_items(root, archives, omitted, remember)
    taken = (".foz", shader_test.SUFFIX) if opengl else (".foz",)
    if others := [file for file in files if file.suffix not in taken]:
        # Imported here, since every worker and report imports this package and few need reflection.
        from fossil_datasets.loose.items import is_shader, loose_items

        shaders = [file for file in others if is_shader(file, rules)]
        report_strays(sorted(set(others) - set(shaders)), _SHADER_FILES, omitted)
        items += loose_items(root, shaders, rules, omitted)
    if opengl:
        programs = [file for file in files if file.suffix == shader_test.SUFFIX]
        items += shader_test.program_items(root, programs, omitted)
    corpus = _corpus(given, items, omitted, f"usable {'.shader_test, ' * opengl}{_SHADER_FILES} files")
    return replace(corpus, files=[file.path for file in files], game_numbers=game_numbers)


class Holdings(NamedTuple):
    pipelines: bool
    opengl_programs: bool


def holdings(paths: Sequence[str | Path], rules: Sequence[SourceRule] = ()) -> Holdings:
    """What a corpus may hold, by its files' names alone."""
    _, files = find_files([Path(path) for path in paths] or [BUNDLED], Omissions())
    others = [file for file in files if file.suffix != shader_test.SUFFIX]
    if len(others) == len(files):
        return Holdings(pipelines=True, opengl_programs=False)
    from fossil_datasets.loose.items import is_shader

    return Holdings(any(file.suffix == ".foz" or is_shader(file, rules) for file in others), True)


def open_files(paths: Sequence[str | Path], patterns: Sequence[str]) -> Corpus:
    """The files that match any of the glob `patterns`, such as `*.ll`, and those named outright."""
    if not paths:
        raise CorpusError(f"this back end compiles {' and '.join(patterns)} files; give some with --corpus")
    given = tuple(Path(path) for path in paths)
    omitted = Omissions()
    root, files = find_files(given, omitted)
    items, strays, includes = [], [], Includes(root)
    for file in files:
        relative = file.path.relative_to(root)
        if not file.named and not any(relative.match(pattern.removeprefix("**/")) for pattern in patterns):
            strays.append(file)
            continue
        try:
            data = read_file(file.path)
            origin = FileOrigin(file.path, content_digest(data), includes.of(file.path, data))
        except CorpusError as error:
            omitted.pass_over([file], error)
            continue
        contents = "".join(each.digest for each in (origin, *origin.includes))
        # A compiler may go by the file's name, at least for its language.
        digest = content_digest(f"{contents} {printable(relative.name)}".encode())
        items.append(Item(*loose_names(root, file.path), "file", len(data), digest, origin))
    report_strays(strays, " or ".join(patterns), omitted)
    return _corpus(given, items, omitted, f"files that match {' or '.join(patterns)}")


def _corpus(paths: tuple[Path, ...], items: list[Item], omitted: Omissions, wanted: str) -> Corpus:
    warnings = [printable(warning) for warning in dict.fromkeys(omitted.warnings)]
    if not items:
        where = ", ".join(map(str, paths or [BUNDLED]))
        causes = "".join(f"\n  {warning}" for warning in warnings[:MAX_NAMED])
        raise CorpusError(f"the corpus is empty: {where} holds no {wanted}; check --corpus{causes}")
    return Corpus(paths, items, warnings, unreadable=omitted.unreadable, damaged=omitted.damaged)


def _archive_items(
    root: Path, archives: list[Found], omitted: Omissions, remember: Remember | None
) -> tuple[list[Item], dict[str, str]]:
    items: list[Item] = []
    game_numbers = {}
    for source, parts in _captures(root, archives, omitted).items():
        index = partial(_index_capture, parts, source)
        found, warnings, damaged = remember(parts, source, index) if remember else index()
        omitted.damaged += damaged
        # Outside the index, which does not notice a changed manifest.
        if folder := steam.capture_folder(parts[0].parent):
            game = printable(steam.game_name(folder.parent, omitted.warn))
            game_numbers[source] = printable(folder.parent.name)
            found = [item._replace(app=game) for item in found]
        items += found
        for warning in warnings:
            omitted.warn(warning)
    return items, game_numbers


def _captures(root: Path, archives: list[Found], omitted: Omissions) -> dict[str, list[Path]]:
    """The parts of each source."""
    captures: dict[str, list[Path]] = defaultdict(list)
    for file in archives:
        in_steam = steam.capture_folder(file.path.parent)
        # A game's number stays in its source, even if the user names a folder below it.
        base = min(root, in_steam.parent.parent, key=lambda path: len(path.parts)) if in_steam else root
        try:
            # The layer leaves an empty file if a game ends before it has recorded anything.
            if in_steam and is_numbered_part(file.path.name) and not file.path.stat().st_size:
                continue
            with foz.open_archive(file.path) as archive:
                if archive.is_capture():
                    captures[source_name(printable(file.path.relative_to(base).as_posix()))].append(file.path)
                elif not in_steam:
                    omitted.warn(
                        f"passed over {file.path}: it is a list of hashes or a driver's cache, not a capture"
                    )
        except CorpusError as error:
            omitted.pass_over([file], error)
    return captures


def _index_capture(parts: Sequence[Path], source: str) -> CaptureIndex:
    warnings: list[str] = []
    with ExitStack() as stack:
        capture = Capture(parts, stack, warnings.append)
        items = list(capture.items(source, app_name(source)))
        return CaptureIndex(items, warnings, len(capture.damaged))
