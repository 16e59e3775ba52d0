"""Mesa's per-application settings, which change the code that some applications get."""

import json
import mmap
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from xml.etree import ElementTree

from fossil.errors import UserError
from fossil.system.libraries import holds_text

VARIABLE = "DRIRC_CONFIGDIR"
_DEPTH = 4  # Of a driver below its install tree or build folder.


def own_folders(library: Path) -> list[Path]:
    """The files that came with a driver: in its install tree, or in the source that it was built from."""
    for folder in library.resolve().parents[:_DEPTH]:
        inside = library.resolve().relative_to(folder)
        if source := _source_of(folder):
            if not source.is_dir():
                raise UserError(
                    f"{folder} was built from {source}, which is gone, and its drirc files with it. "
                    f"Name their folders with {VARIABLE}=FOLDER:FOLDER in the configuration"
                )
            # From Mesa 26.2, a driver's own file lies beside its source.
            beside = source / inside.parent
            return [source / "src/util", *([beside] if any(beside.glob("*.conf")) else [])]
        if inside.parts[0] in ("lib", "lib64", "src"):
            return [own] if (own := folder / "share/drirc.d").is_dir() else []
    return []


def _source_of(build: Path) -> Path | None:
    with suppress(OSError, ValueError, LookupError):
        return Path(json.loads((build / "meson-info/meson-info.json").read_bytes())["directories"]["source"])
    return None


def files_in_effect(drivers: Iterable[Path]) -> dict[str, Path]:
    """Under labels that are the same wherever a build is kept."""
    built_in = {place for driver in drivers if not _is_told(driver) for place in _built_in_places(driver)}
    files = {"~/.drirc": _users_file()}
    for index, place in enumerate([*sorted(built_in), *_chosen_folders()]):
        files |= {f"drirc {index}: {file.name}": file for file in _files_in(place)}
    return {label: file for label, file in files.items() if _is_readable(file)}


class Delivery:
    """Has a driver read the folders in the variable, whichever release it is.

    Before Mesa 26.2 the variable holds a single folder, and Mesa 22 does not know it.
    """

    def __init__(self, driver: Path | None) -> None:
        self._folders = _chosen_folders()
        self._through_home = bool(
            self._folders and driver and not holds_text(driver, VARIABLE) and _lacks_chosen_files(driver)
        )

    @contextmanager
    def in_effect(self) -> Iterator[None]:
        """A driver reads its settings as it makes an instance and a device."""
        if not self._through_home and len(self._folders) < 2:
            yield
            return
        files = [file for folder in self._folders for file in _files_in(folder)]
        variable = "HOME" if self._through_home else VARIABLE
        original = os.environ.get(variable)
        with tempfile.TemporaryDirectory() as folder:
            if self._through_home:
                Path(folder, ".drirc").write_bytes(_joined([*files, _users_file()]))
            else:
                for index, file in enumerate(files):
                    Path(folder, f"{index:04}-{file.name}").symlink_to(file.absolute())
            os.environ[variable] = folder
            try:
                yield
            finally:
                del os.environ[variable]
                os.environ.update({} if original is None else {variable: original})


def _lacks_chosen_files(driver: Path) -> bool:
    """Of a driver that cannot be told. The user's file can add settings, and can take none away."""
    folders = [place for place in _built_in_places(driver) if place.is_dir()]
    read, chosen = (
        sorted(file.read_bytes() for folder in each for file in _files_in(folder))
        for each in (folders, _chosen_folders())
    )
    if read and read != chosen:
        raise UserError(
            f"{driver} is too old to be given the drirc files in {os.environ[VARIABLE]}, and would apply "
            f"those in {folders[0]}. Build it with another prefix, or accept those by adding {VARIABLE}= "
            "to the configuration"
        )
    return read != chosen


def _joined(files: Iterable[Path]) -> bytes:
    joined = ElementTree.Element("driconf")
    for file in filter(_is_readable, files):
        try:
            joined.extend(ElementTree.parse(file).getroot())
        except ElementTree.ParseError as error:
            raise UserError(f"{file} is not valid XML: {error}") from None
    return bytes(ElementTree.tostring(joined))


def _chosen_folders() -> list[Path]:
    return [Path(folder) for folder in os.environ.get(VARIABLE, "").split(":") if folder]


def _users_file() -> Path:
    return Path(os.environ.get("HOME", "/"), ".drirc")


def _files_in(place: Path) -> list[Path]:
    return list(filter(_is_readable, sorted(place.glob("*.conf")) if place.is_dir() else [place]))


def _is_readable(file: Path) -> bool:
    return file.is_file() and os.access(file, os.R_OK)


def _is_told(driver: Path) -> bool:
    return VARIABLE in os.environ and holds_text(driver, VARIABLE)


def _built_in_places(driver: Path) -> list[Path]:
    """Where a build looks by default is a string in its binary."""
    with driver.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as binary:
        return [
            Path(os.fsdecode(binary[binary.rfind(b"\0", 0, match.start()) + 1 : match.end() - 1]))
            for match in re.finditer(rb"/drirc(\.d)?\0", binary)
        ]
