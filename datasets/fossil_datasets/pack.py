"""Writing pipelines as archives that fossilize-replay accepts."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from fossil_datasets import foz
from fossil_datasets.capture import CapturedPipeline
from fossil_datasets.errors import CorpusError
from fossil_datasets.item import Item, content_digest, file_identity
from fossil_datasets.names import source_name
from fossil_datasets.payload import encode_document, encode_record
from fossil_datasets.pipeline import Key, Pipeline, Tag

_NOTHING_TO_PACK = "none of the pipelines could be read, so there is nothing to pack"


class _Packed(NamedTuple):
    pipeline: Pipeline
    copiers: Mapping[tuple[int, str], Callable[[], bytes]]
    """For the entries that come from an archive."""


def pack(
    items: Sequence[Item], output: Path, warn: Callable[[str], None], keep: Collection[Path] = ()
) -> dict[Path, int]:
    """Write one archive if `output` ends in `.foz`, else a folder with an archive per source.

    Never overwrites a file in `keep`, or another part of its capture.
    Returns the number of pipelines in each archive.
    """
    archives = {output: items} if output.suffix.lower() == ".foz" else _by_source(items, output, warn)
    files = {file_identity(path) for path in keep}
    captures = {_capture_of(path) for path in keep if path.suffix.lower() == ".foz"}
    for path in archives:
        # A folder that is still to be made hides the file from the system: `new/../a.foz`.
        identity = file_identity(Path(os.path.realpath(path)))
        if identity and (identity in files or _capture_of(path) in captures):
            raise CorpusError(f"{path} is part of the corpus being packed; give -o another path")
    return _write_archives({path: _packed(group, warn) for path, group in archives.items()})


def _capture_of(archive: Path) -> str:
    return source_name(os.path.join(os.path.realpath(archive.parent), archive.name))


def _packed(items: Sequence[Item], warn: Callable[[str], None]) -> Iterator[_Packed]:
    """Reports find a packed pipeline in other runs by its digest, which a loose one takes as its hash."""
    for item, pipeline in _loaded(items, warn):
        if isinstance(item.origin, CapturedPipeline):
            yield _Packed(pipeline, item.origin.copiers())
        else:
            record = replace(pipeline.record, hash=item.digest[:16], label=item.label)
            yield _Packed(replace(pipeline, record=record), {})


def _by_source(
    items: Sequence[Item], folder: Path, warn: Callable[[str], None]
) -> dict[Path, Sequence[Item]]:
    sources: dict[str, dict[str, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item, pipeline in _loaded(items, warn):
        sources[item.app if item.source == "." else item.source][_application_hash(pipeline)].append(item)
    if not sources:
        raise CorpusError(_NOTHING_TO_PACK)
    # The index keeps a source such as `game.2` from being read back as a part of `game`.
    return {
        folder / (f"{source}.1.foz" if len(applications) == 1 else f"{source}.{application}.1.foz"): group
        for source, applications in sources.items()
        for application, group in applications.items()
    }


def write_archive(path: Path, pipelines: Iterable[Pipeline]) -> int:
    """Write atomically. Returns the number of pipelines."""
    return _write_archives({path: (_Packed(pipeline, {}) for pipeline in pipelines)})[path]


def _write_archives(archives: Mapping[Path, Iterable[_Packed]]) -> dict[Path, int]:
    """No archive takes its name until all are complete, so a failure leaves what was there before."""
    partials = {path: path.with_name(f".{os.getpid()}-{n}.partial") for n, path in enumerate(archives)}
    new_folders = {folder for path in archives for folder in path.parents if not os.path.lexists(folder)}
    counts = {}
    try:
        for path, pipelines in archives.items():
            if path.is_dir():
                raise CorpusError(f"cannot write {path}: it is a folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            with partials[path].open("wb") as file:
                counts[path] = _write_entries(file, pipelines)
                file.flush()
                os.fsync(file.fileno())
        for path, partial in partials.items():
            partial.replace(path)
    except OSError as error:
        raise CorpusError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()
        for folder in sorted(new_folders, reverse=True):
            with suppress(OSError):  # It holds an archive.
                folder.rmdir()
    return counts


def _write_entries(file: BinaryIO, pipelines: Iterable[_Packed]) -> int:
    """Each object once, and after those that it names."""
    written: dict[Key, str] = {}
    application = None
    packed = set()
    foz.write_header(file)
    for pipeline, copiers in pipelines:
        if application is None:
            application = _application_hash(pipeline)
            if copiers:
                file.writelines(copy() for (tag, _), copy in copiers.items() if tag == Tag.APPLICATION)
            else:
                foz.write_entry(file, Tag.APPLICATION, application, encode_document(pipeline.application))
        elif application != _application_hash(pipeline):
            raise _conflict("their application info or features differ")
        for record in [*pipeline.dependencies.values(), pipeline.record]:
            key, digest = (
                (record.tag, record.hash),
                content_digest(encode_document(record.info), record.spirv),
            )
            if key not in written:
                written[key] = digest
                file.write(copiers[key]() if copiers else foz.stored_entry(*key, encode_record(record)))
            elif written[key] != digest:
                raise _conflict(f"they give the hash {record.hash} to different objects")
        packed.add((pipeline.record.tag, pipeline.record.hash))
    if not packed:
        raise CorpusError(_NOTHING_TO_PACK)
    return len(packed)


def _conflict(cause: str) -> CorpusError:
    return CorpusError(
        f"these pipelines cannot share an archive: {cause}; give -o a folder to get one for each source"
    )


def _application_hash(pipeline: Pipeline) -> str:
    return content_digest(encode_document(pipeline.application))[:16]


def _loaded(items: Iterable[Item], warn: Callable[[str], None]) -> Iterator[tuple[Item, Pipeline]]:
    for item in items:
        try:
            pipeline = item.pipeline()
        except CorpusError as error:
            warn(f"left out {item.label}: {error}")
        else:
            yield item, pipeline
