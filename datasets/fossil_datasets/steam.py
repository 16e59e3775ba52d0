"""Steam's shader cache: `steamapps/shadercache/NUMBER/fozpipelinesv6/`, and what lies around it."""

import os
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from fossil_datasets.errors import CorpusError
from fossil_datasets.item import read_file

_CAPTURE_FOLDER = re.compile(r"fozpipelinesv\d+")
# The drivers' compiled shaders, Proton's videos and Steam's downloads.
_BESIDE_A_CAPTURE = re.compile(
    r"(mesa_shader_cache|radv_builtin_shaders|transcoded_|placeholder-).*|(nvidia|AMD|fozmedia)v\d+"
    r"|(DXVK_state|VKD3D_shader)_cache|downloads|swarm|state_.*\.patch"
)
_MANIFEST = re.compile(r"appmanifest_\d+\.acf.*|libraryfolders?\.vdf")
_MAX_MANIFEST_BYTES = 1 << 20
_MAX_LIBRARIES = 256
_MAX_NAME_LENGTH = 256


def without_other_files(folder: Path, children: list[Path]) -> list[Path]:
    """Leave out what Steam keeps beside its captures, such as the games themselves."""
    names = {child.name for child in children}
    if folder.name.lower() == "steamapps" and "shadercache" in names:
        return [folder / "shadercache"]
    if "steamapps" in names and names & {"steam.sh", "libraryfolder.vdf"}:
        return [folder / "steamapps"]
    if folder.parent.name == "shadercache" or any(map(_CAPTURE_FOLDER.fullmatch, names)):
        return [child for child in children if not _BESIDE_A_CAPTURE.fullmatch(child.name)]
    if capture_folder(folder):
        return [child for child in children if child.suffix.lower() == ".foz" or not os.path.isfile(child)]
    return [child for child in children if not _MANIFEST.fullmatch(child.name)]


def capture_folder(path: Path) -> Path | None:
    """The `fozpipelinesv6` that `path` is, or lies below."""
    depth = next((i for i, part in enumerate(path.parts, 1) if _CAPTURE_FOLDER.fullmatch(part)), 0)
    return Path(*path.parts[:depth]) if depth else None


def game_name(game: Path, warn: Callable[[str], None]) -> str:
    """For `shadercache/NUMBER`: the name in the game's manifest, else the number."""
    steamapps = dict.fromkeys([game.parent.parent, game.resolve().parent.parent])
    # A Steam Deck keeps the cache on its own disk when the game is on a card.
    libraries = [path for each in steamapps for path in _values(each / "libraryfolders.vdf", "path", warn)]
    for folder in dict.fromkeys((*steamapps, game.parent, *(Path(each, "steamapps") for each in libraries))):
        for name in _values(folder / f"appmanifest_{game.name}.acf", "name", warn)[:1]:
            # A slash would read as the end of the application in APP/PIPELINE/STAGE.
            name = name[:_MAX_NAME_LENGTH].replace("/", "-")
            if words := "".join(c if c.isprintable() else " " for c in name).split():
                return " ".join(words)
    return game.name


def _values(path: Path, key: str, warn: Callable[[str], None]) -> list[str]:
    """Steam's files are lines of `"key" "value"`, with backslashes before quotes and backslashes."""
    if not os.path.exists(path):
        return []
    try:
        text = read_file(path, _MAX_MANIFEST_BYTES).decode(errors="replace")
    except CorpusError as error:
        warn(f"{error}, so a game may go by its number")
        return []
    found = re.finditer(rf'(?<![^\s{{])"{key}"[ \t]+"((?:[^"\\\n]|\\.)*+)"', text, re.IGNORECASE)
    return [re.sub(r'\\(["\\])', r"\1", match[1]) for match in islice(found, _MAX_LIBRARIES)]
