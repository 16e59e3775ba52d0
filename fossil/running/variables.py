"""Which variables a compiler reads. A name that it asks for is a string in one of its files."""

import mmap
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from fossil.backends.base import Backend
from fossil.cache.file_memos import remembered
from fossil.cache.identity import Identity
from fossil.cache.named_files import NamedFiles, possible_paths
from fossil.system.libraries import holds_text
from fossil.workers.pool import OF_THE_MACHINE, WorkerSpec

# They choose the compiler's own files, which are followed one by one, or a cache that we turn off.
_NOT_FOLLOWED = re.compile(
    r"PATH|LD_LIBRARY_PATH|LD_PRELOAD|PYTHONHOME|SHELL|(XDG|FOSSIL_DB)_.*"
    r"|VK_DRIVER_FILES|VK_ICD_FILENAMES|DRIRC_CONFIGDIR|(MESA|__GL)_\w+_CACHE_(DIR|PATH)"
)
_KEPT_BY_A_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")
_IDENTIFIER = re.compile(rb"\w")


def with_what_it_reads(
    backend: Backend, spec: WorkerSpec, identity: Identity, since_ns: int
) -> tuple[WorkerSpec, NamedFiles]:
    """The key gains the files that its variables name, and any harmless variable that its scripts ask for."""
    harmless = os.environ.keys() - {*spec.environment, *OF_THE_MACHINE, *_KEPT_BY_A_SHELL}
    asked = named_in(identity.own_files, harmless, in_binaries=False)
    environment = {**spec.environment, **{name: os.environ[name] for name in asked}}
    followed = {name for name in environment if not (_NOT_FOLLOWED.fullmatch(name) or name in OF_THE_MACHINE)}
    with_paths = {
        name
        for name in followed - backend.configuration.environment.keys()
        if any(map(os.path.exists, possible_paths(environment[name])))
    }
    read = {
        *backend.configuration.environment,
        *known_to_be_read(backend, identity, with_paths),
        *named_in(identity.own_files, with_paths),
    }
    named = NamedFiles({name: environment[name] for name in sorted(followed & read)}, since_ns)
    return replace(spec, environment=environment, named_files=named.digests), named


def known_to_be_read(backend: Backend, identity: Identity, names: Iterable[str]) -> list[str]:
    """A prefix alone would take AMD_LICENSE_KEY too."""
    return [
        name
        for name in names
        if re.fullmatch(backend.variables, name) and any(holds_text(file, name) for file in identity.files)
    ]


def named_in(files: Iterable[Path], names: Collection[str], in_binaries: bool = True) -> list[str]:
    wanted, found = sorted(names), set()
    for file in files if wanted else ():
        with suppress(OSError, ValueError):  # An empty file cannot be mapped.
            search = partial(_named_in, file, wanted, in_binaries)
            found.update(remembered([file], f"variables {wanted} {in_binaries}", "1", search))
    return sorted(found)


def _named_in(file: Path, names: list[str], in_binaries: bool) -> list[str]:
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        is_binary = content.find(b"\0", 0, 1024) >= 0

        def is_named(name: bytes) -> bool:
            at = content.find(name, 1)
            while at >= 0:
                before, after = content[at - 1 : at], content[at + len(name) : at + len(name) + 1]
                starts = not _IDENTIFIER.match(before) if is_binary else before in b"${\"'."
                if starts and not _IDENTIFIER.match(after):
                    return True
                at = content.find(name, at + 1)
            return False

        if is_binary:  # A driver's tables are full of plain words, such as LESS.
            names = [name for name in names if in_binaries and "_" in name.strip("_")]
        return [name for name in names if is_named(os.fsencode(name))]
