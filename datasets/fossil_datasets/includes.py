"""The files that a source includes, as far as its text shows. They are a part of its content."""

import os
import re
from pathlib import Path

from fossil_datasets.item import FileOrigin, content_digest, read_file

_INCLUDE = re.compile(rb"""#[ \t]*include[ \t]*["<]([^">\r\n\0]+)[">]""")


class Includes:
    """Looks beside the including file and in the corpus's root. Each header is read once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._headers: dict[Path, tuple[FileOrigin, list[Path]]] = {}

    def of(self, path: Path, data: bytes) -> tuple[FileOrigin, ...]:
        """Whether or not a condition around the directive holds."""
        found: dict[Path, FileOrigin] = {}
        pending = self._named_in(path, data)
        while pending:
            if (header := pending.pop()) not in found:
                found[header], further = self._read(header)
                pending += further
        return tuple(found.values())

    def _read(self, header: Path) -> tuple[FileOrigin, list[Path]]:
        if header not in self._headers:
            data = read_file(header)
            self._headers[header] = FileOrigin(header, content_digest(data)), self._named_in(header, data)
        return self._headers[header]

    def _named_in(self, path: Path, data: bytes) -> list[Path]:
        names = (os.fsdecode(name).replace("\\", "/") for name in _INCLUDE.findall(data))
        places = (folder / name for name in names for folder in (path.parent, self._root))
        # The folder's links are resolved, so that headers which name each other come to an end.
        return [
            place.parent.resolve() / place.name
            for place in places
            if os.access(place, os.R_OK) and place.is_file()
        ]
