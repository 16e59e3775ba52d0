"""The unit of work: a small reference to a pipeline or a file, which a worker loads."""

import hashlib
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, NoReturn, Protocol

from fossil_datasets.errors import CorpusError
from fossil_datasets.pipeline import Pipeline

MAX_FILE_BYTES = 256 << 20


@dataclass(frozen=True, slots=True)
class File:
    """A plain file, for compilers that do not take SPIR-V."""

    path: Path
    data: bytes
    includes: tuple["File", ...] = ()


class Origin(Protocol):
    """Where an item's content is, and how to read it."""

    def load(self) -> Pipeline | File: ...

    def stage_names(self) -> list[str]: ...


class Item(NamedTuple):
    source: str
    app: str
    name: str
    """The `pipeline` column of a run."""
    kind: str
    """`graphics`, `compute`, `raytracing`, `opengl` or `file`."""
    size: int
    """Bytes of shader code, for a first guess at compile time."""
    digest: str
    """Equal only for items that load to the same content, wherever they are."""
    origin: Origin
    shown_app: str = ""
    """Takes the place of `app` in messages if another source has the same, such as `bloom/glsl`."""

    @property
    def label(self) -> str:
        """What every message calls the item."""
        return f"{self.shown_app or self.app}/{self.name}"

    def load(self) -> Pipeline | File:
        """Read the content. A CorpusError concerns this item alone."""
        return self.origin.load()

    def pipeline(self) -> Pipeline:
        """`load`, for callers that know the item to be a pipeline."""
        content = self.load()
        if not isinstance(content, Pipeline):
            raise CorpusError(f"{content.path} is not a Vulkan pipeline")
        return content


@dataclass(frozen=True, slots=True)
class Broken:
    """An item that cannot be read. It stays in the corpus, so that a run accounts for it."""

    message: str

    def load(self) -> NoReturn:
        raise CorpusError(self.message)

    def stage_names(self) -> list[str]:
        return []


@dataclass(frozen=True, slots=True)
class FileOrigin:
    path: Path
    digest: str
    includes: tuple["FileOrigin", ...] = ()

    def load(self) -> File:
        includes = tuple(header.load() for header in self.includes)
        data = read_file(self.path)
        if content_digest(data) != self.digest:
            raise CorpusError(f"{self.path} changed during the run; run again")
        return File(self.path, data, includes)

    def stage_names(self) -> list[str]:
        return []


def content_digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32]


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise CorpusError(f"{path} is not a regular file")
        if status.st_size > limit:
            raise CorpusError(f"{path} is larger than the limit of {limit >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise CorpusError(f"cannot read {path}: {error.strerror}") from None


def file_identity(path: Path) -> tuple[int, int] | None:
    """Equal for every name of a file. None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
