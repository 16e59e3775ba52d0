"""Mesa's per-application settings, which change the code that some applications get."""

import json
import mmap
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fossil.system.libraries import holds_text

VARIABLE = "DRIRC_CONFIGDIR"
_DEPTH = 4  # Of a driver below its install tree or build folder.


def own_folder(library: Path) -> Path | None:
    """The files that came with a driver: in its install tree, or in the source that it was built from."""
    for folder in library.resolve().parents[:_DEPTH]:
        with suppress(OSError, ValueError, LookupError):
            source = json.loads((folder / "meson-info/meson-info.json").read_bytes())["directories"]["source"]
            return Path(source, "src/util")
        if library.resolve().relative_to(folder).parts[0] in ("lib", "lib64", "src"):
            return own if (own := folder / "share/drirc.d").is_dir() else None
    return None


def files_in_effect(drivers: Iterable[Path]) -> dict[str, Path]:
    """Under labels that are the same wherever a build is kept."""
    places = {place for driver in drivers for place in _places(driver)}
    files: dict[str, Path] = {"~/.drirc": Path(os.environ.get("HOME", "/"), ".drirc")}
    for index, place in enumerate(sorted(places)):
        found = place.glob("*.conf") if place.is_dir() else [place]
        files |= {f"drirc {index}: {file.name}": file for file in found}
    return {label: file for label, file in files.items() if file.is_file() and os.access(file, os.R_OK)}


def ignored_folder(driver: Path) -> Path | None:
    """The folder that was chosen, if the driver is too old to be told and reads other settings instead."""
    chosen = os.environ.get(VARIABLE)
    if not chosen or holds_text(driver, VARIABLE):
        return None
    read = sorted(file.read_bytes() for place in _places(driver) for file in place.glob("*.conf"))
    return Path(chosen) if read != sorted(map(Path.read_bytes, Path(chosen).glob("*.conf"))) else None


def _places(driver: Path) -> list[Path]:
    """Where a build looks by default is a string in its binary."""
    if VARIABLE in os.environ and holds_text(driver, VARIABLE):
        return [Path(place) for place in os.environ[VARIABLE].split(":") if place]
    with driver.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as binary:
        return [
            Path(os.fsdecode(binary[binary.rfind(b"\0", 0, match.start()) + 1 : match.end() - 1]))
            for match in re.finditer(rb"/drirc(\.d)?\0", binary)
        ]
