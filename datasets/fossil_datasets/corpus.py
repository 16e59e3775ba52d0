"""Opening a corpus: archives, loose shaders or plain files, as a list of items."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from fossil_datasets import foz
from fossil_datasets.capture import Capture
from fossil_datasets.errors import CorpusError
from fossil_datasets.item import FileOrigin, Item, content_digest, read_file
from fossil_datasets.names import app_name, source_name
from fossil_datasets.walk import Found, find_files

BUNDLED = Path(__file__).parent / "bundled"

_STRAY_FILES_NAMED = 10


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

    def sample(self, count: int) -> "Corpus":
        """The same `count` items on every machine. A larger sample contains every smaller one."""
        if count >= len(self.items):
            return self
        ranks = [hashlib.sha256(f"{item.app}/{item.name}".encode()).digest() for item in self.items]
        chosen = sorted(range(len(ranks)), key=ranks.__getitem__)[:count]
        return replace(self, items=[self.items[i] for i in sorted(chosen)], sampled_from=len(self.items))


def open_corpus(paths: Sequence[str | Path] = ()) -> Corpus:
    """Index the pipelines in archives, shaders and folders of them; by default, the bundled corpus."""
    given = tuple(Path(path) for path in paths)
    warnings: list[str] = []
    root, files = find_files(given or [BUNDLED], warnings.append)
    archives = [file for file in files if file.path.suffix.lower() == ".foz"]
    items = _archive_items(root, archives, warnings.append)
    _report_strays([file for file in files if file.path.suffix.lower() != ".foz"], ".foz", warnings.append)
    return _corpus(given, items, warnings, "pipelines (.foz)")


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
            _pass_over(file, error, warnings.append)
            continue
        origin = FileOrigin(file.path, content_digest(data))
        # A compiler may go by the file's name, at least for its language.
        digest = content_digest(f"{origin.digest} {_printable(relative.name)}".encode())
        items.append(Item(*_loose_names(root, file.path), "file", len(data), digest, origin))
    _report_strays(strays, " or ".join(patterns), warnings.append)
    return _corpus(given, items, warnings, f"files that match {' or '.join(patterns)}")


def _corpus(paths: tuple[Path, ...], items: list[Item], warnings: list[str], wanted: str) -> Corpus:
    warnings = [_printable(warning) for warning in dict.fromkeys(warnings)]
    if not items:
        where = ", ".join(map(str, paths or [BUNDLED]))
        causes = "".join(f"\n  {warning}" for warning in warnings[:_STRAY_FILES_NAMED])
        raise CorpusError(f"the corpus is empty: {where} holds no {wanted}; check --corpus{causes}")
    return Corpus(paths, items, warnings)


def _archive_items(root: Path, archives: list[Found], warn: Callable[[str], None]) -> list[Item]:
    captures: dict[str, list[Path]] = defaultdict(list)
    for file in archives:
        try:
            with foz.mapped(file.path):
                captures[source_name(_printable(file.path.relative_to(root).as_posix()))].append(file.path)
        except CorpusError as error:
            _pass_over(file, error, warn)
    items: list[Item] = []
    for source, parts in captures.items():
        with ExitStack() as stack:
            items += Capture(parts, stack, warn).items(source, app_name(source))
    return items


def _loose_names(root: Path, path: Path) -> tuple[str, str, str]:
    source = path.parent.relative_to(root).as_posix()
    return _printable(source), _printable(path.parent.name or source), _printable(path.name)


def _printable(name: str) -> str:
    """File names need not be UTF-8, but Parquet's text must."""
    return name.encode(errors="backslashreplace").decode()


def _pass_over(file: Found, error: CorpusError, warn: Callable[[str], None]) -> None:
    if file.named:
        raise error
    warn(f"passed over: {error}")


def _report_strays(strays: list[Found], wanted: str, warn: Callable[[str], None]) -> None:
    for file in strays:
        if file.named:
            raise CorpusError(f"{file.path} cannot be part of a corpus: expected {wanted}")
    if strays:
        names = ", ".join(str(file.path) for file in strays[:_STRAY_FILES_NAMED])
        rest = len(strays) - _STRAY_FILES_NAMED
        warn(f"passed over {names}{f' and {rest} more' if rest > 0 else ''}: not {wanted}")
