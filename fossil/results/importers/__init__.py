"""Result files of any kind: our Parquet, Fossilize's statistics CSV and shader-db's logs."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from fossil_reports.errors import ReportError
from fossil_reports.runs.run import Run

MAX_TEXT_BYTES = 1 << 30
MAX_EXPANSION = 100
_SMALL_TEXT_BYTES = 8 << 20
_PARQUET, _GZIP = b"PAR1", b"\x1f\x8b"
_COLOUR = re.compile(rb"\x1b\[[\d;]*[mK]")
_OTHER_FILES = {
    b"\x81FOSSILIZEDB": "a Fossilize archive, not results. Compile it with `fossil-db run CONFIG --corpus`",
    b"PK\x03\x04": "a workbook or a zip archive. Save the results as CSV",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
    b"BZh": "compressed with bzip2. Unpack it, or use gzip",
    _PARQUET: "a Parquet file inside gzip. Unpack it",
}


def load_results(path: Path, unneeded: Sequence[str] = ()) -> Run:
    """A file's content, and not its name, says what it is. `unneeded` columns may be absent."""
    try:
        with path.open("rb") as file:
            start = file.peek(len(_PARQUET))
            if start.startswith(_PARQUET):
                from fossil.results import store

                return store.load(path, unneeded)
            data = file.read(MAX_TEXT_BYTES + 1)
        if data.startswith(_GZIP):
            data = _unpacked(data, path)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ReportError(f"{path} is a damaged gzip file ({error}). Copy or make it again") from None
    except OSError as error:
        raise ReportError(
            f"cannot read {path}: {error.strerror}. Name a Parquet run, a Fossilize CSV or a shader-db log"
        ) from None
    return _parse(data, str(path))


def _unpacked(packed: bytes, path: Path) -> bytes:
    limit = max(_SMALL_TEXT_BYTES, MAX_EXPANSION * len(packed))
    data = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(min(limit, MAX_TEXT_BYTES) + 1)
    if len(data) > limit:
        raise ReportError(
            f"{path} unpacks to more than the limit of {MAX_EXPANSION} times its size. "
            "If it really holds results, unpack it first"
        )
    return data


def _parse(data: bytes, name: str) -> Run:
    from fossil.results.importers import fossilize_csv, shader_db_log

    if len(data) > MAX_TEXT_BYTES:
        raise ReportError(f"{name} is more than {MAX_TEXT_BYTES >> 20} MiB of text. Split it by application")
    for magic, what in _OTHER_FILES.items():
        if data.startswith(magic):
            raise ReportError(f"{name} is {what}")
    if b"\0" in data:
        raise ReportError(
            f"{name} has zero bytes: it is damaged, UTF-16 or not text. Save the results as UTF-8"
        )
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\x1b" in data:
        data = _COLOUR.sub(b"", data)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if fossilize_csv.has_header(data):
        return fossilize_csv.parse(data, name)
    return shader_db_log.parse(data.decode(errors="backslashreplace"), name)
