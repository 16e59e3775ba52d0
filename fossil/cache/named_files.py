"""The files and folders that a compiler's variables name, such as MESA_SPIRV_READ_PATH."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from fossil.cache.file_memos import states
from fossil.cache.identity import digest_of, file_digest

MAX_ENTRIES = 20_000
MAX_BYTES = 1 << 30


def possible_paths(text: str) -> list[str]:
    """All of it, each item of a list, and what follows `=`, `@` or a flag such as `-I`."""
    items = [text, *re.split(r"[:;,]", text), *re.split(r"[:;,\s]", text)]
    forms = (form for item in items for form in (item, item.partition("=")[2], re.sub(r"^(@|-\w)", "", item)))
    return list(dict.fromkeys(filter(None, forms)))


class NamedFiles:
    """As they were at one time. They may be the compiler's output, so a change is no error."""

    def __init__(self, variables: Mapping[str, str], since_ns: int) -> None:
        self._variables = dict(variables)
        self._states: dict[str, object] = {}
        self.digests: dict[str, str] = {}
        """Empty for a variable that names no file."""
        self.too_large: list[str] = []
        self._changed: set[str] = set()
        for name, value in variables.items():
            if (files := _files(value)) is None:
                self.too_large.append(name)
                continue
            found = states(files)
            self._states[name] = files, found
            if any(state and since_ns < state[-1] <= time.time_ns() for state in found):
                self._changed.add(name)
            self.digests[name] = digest_of([(str(file), _digest(file)) for file in files]) if files else ""

    def changed(self) -> list[str]:
        for name in self._states.keys() - self._changed:
            files = _files(self._variables[name])
            if (files, states(files or ())) != self._states[name]:
                self._changed.add(name)
        return sorted(self._changed)


def _files(value: str) -> list[Path] | None:
    """None past the limits."""
    files, size = [], 0
    for count, path in enumerate(_walk(possible_paths(value))):
        with suppress(OSError):
            if os.path.isfile(path):
                files.append(Path(path))
                size += os.path.getsize(path)
        if count >= MAX_ENTRIES or size > MAX_BYTES:
            return None
    return sorted(files)


def _walk(pending: list[str]) -> Iterator[str]:
    seen = set()
    while pending:
        yield (path := pending.pop())
        if os.path.isdir(path) and (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            with suppress(OSError):
                names = sorted(name for name in os.listdir(path) if name != "__pycache__")
                pending += [os.path.join(path, name) for name in names]


def _digest(file: Path) -> str | None:
    try:
        return file_digest(file)
    except OSError:
        return None
