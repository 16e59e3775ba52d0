"""Finding a driver's library, and the shim that was built with it."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fossil.backends.mesa.drivers import DRIVERS, RADV, Driver, VulkanDriver
from fossil.backends.opengl.egl import VENDOR_FILES, VENDOR_LIBRARY
from fossil.backends.vulkan.loader import DRIVER_VARIABLES, driver_library, library_folders
from fossil.errors import UserError
from fossil.system.libraries import holds_text, is_native
from fossil_reports.names.chips import other_names

FORCE_FAMILY = "RADV_FORCE_FAMILY"
_GALLIUM_IN_A_BUILD = "../gallium/targets/dri"


@dataclass(frozen=True)
class Installation:
    """A driver on this machine, and how it gets a chip without a GPU."""

    driver: Driver
    library: Path
    shim: Path | None
    """None for a RADV that takes RADV_FORCE_FAMILY."""

    def chip_value(self, target: str) -> str | None:
        """What this build calls the chip; None if it does not know it."""
        if not self.driver.chips_are_words:
            return self.driver.chip_value(target)
        for name in (self.driver.chip_value(target) or target, *other_names(target)):
            if (
                holds_text(self.shim, f"{name}\0")
                if self.shim
                else holds_text(self.library, f"{name.upper()}\0")
            ):
                return name
        return None

    @cached_property
    def targets(self) -> list[str]:
        return [target for target in self.driver.chips if self.chip_value(target)]


def locate(driver: Driver, options: Mapping[str, str], environment: Mapping[str, str]) -> Installation:
    if isinstance(driver, VulkanDriver):
        library = find_library(driver, options, environment)
    else:
        library = _find_egl(driver, options, environment)
    shim = _given_shim(driver, options)
    if shim is None and not (driver is RADV and _takes_force_family(library)):
        shim = _find_shim(driver, library, environment)
    return Installation(driver, library, shim)


def find_library(driver: VulkanDriver, options: Mapping[str, str], environment: Mapping[str, str]) -> Path:
    if "icd" in options:
        library = Path(driver_library(Path(options["icd"]), environment))
        if not holds_text(library, driver.mark):
            raise UserError(
                f"icd= names {library}, which is not {driver.name} ({driver.library.name}). For targets of "
                "several vendors, name an install tree or a build folder with prefix="
            )
        return library
    if "prefix" in options:
        prefix = Path(options["prefix"])
        folders = [prefix, *library_folders(prefix), *library_folders(prefix / "usr")]
        for library in (prefix / driver.library, *(folder / driver.library.name for folder in folders)):
            if is_native(library):
                return library
        raise UserError(
            f"prefix={prefix} has no {driver.name} ({driver.library.name}); name an install tree or a build "
            f"folder of a Mesa with -Dvulkan-drivers={driver.meson_name}"
        )
    listed = [
        Path(driver_library(each, environment, installed=True)) for each in _manifests(driver, environment)
    ]
    for library in sorted(listed, key=lambda library: library.name != driver.library.name):
        if is_native(library) and holds_text(library, driver.mark):
            return library
    chosen = next((f" where {name} points" for name in DRIVER_VARIABLES if name in environment), "")
    raise UserError(
        f"{driver.name} is not installed{chosen}; install it (Debian: mesa-vulkan-drivers libvulkan1), "
        "name a build with prefix=, or use `mesa` inside a checkout"
    )


def _find_egl(driver: Driver, options: Mapping[str, str], environment: Mapping[str, str]) -> Path:
    if "icd" in options:
        raise UserError(
            "icd= names a Vulkan driver, and the corpus has OpenGL programs too. "
            "Name the install tree or the build folder with prefix="
        )
    if "prefix" in options:
        prefix = Path(options["prefix"])
        folders = [
            prefix / driver.library.parent,
            prefix,
            *library_folders(prefix),
            *library_folders(prefix / "usr"),
        ]
    else:
        folders = [
            *_vendor_folders(environment),
            *map(Path, filter(None, environment.get("LD_LIBRARY_PATH", "").split(":"))),
            *library_folders(Path("/usr/local")),
            *library_folders(Path("/usr")),
        ]
    libraries = (
        folder.absolute() / name for folder in folders for name in (VENDOR_LIBRARY, driver.library.name)
    )
    egl = next(filter(is_native, libraries), None)
    if egl is None and "prefix" in options:
        raise UserError(
            f"prefix={prefix} has no OpenGL driver; name an install tree or a build folder of a Mesa with "
            "-Degl=enabled and -Dgallium-drivers"
        )
    if egl is None:
        raise UserError(
            "Mesa's OpenGL drivers are not installed; install them (Debian: libegl1 libegl-mesa0), "
            "name a build with prefix=, or use `mesa` inside a checkout"
        )
    if not holds_text(gallium := gallium_of(egl), driver.mark):
        raise UserError(f"{gallium} was built without -Dgallium-drivers={driver.meson_name}")
    return egl


def _vendor_folders(environment: Mapping[str, str]) -> Iterator[Path]:
    """`meson devenv` chooses a build through libglvnd's variable."""
    for manifest in filter(None, environment.get(VENDOR_FILES, "").split(":")):
        with suppress(OSError, ValueError, LookupError, TypeError):
            if "/" in (library := json.loads(Path(manifest).read_bytes())["ICD"]["library_path"]):
                yield (Path(manifest).parent / library).parent


def gallium_of(egl: Path) -> Path:
    """The library with the drivers. Its name has the version, and those of earlier builds may lie there."""
    for folder in (egl.parent, egl.resolve().parent, egl.resolve().parent / _GALLIUM_IN_A_BUILD):
        for library in folder.glob("libgallium-*.so"):
            if holds_text(egl, f"{library.name}\0"):
                return Path(os.path.normpath(library))
    raise UserError(f"{egl} has no libgallium-VERSION.so with it; OpenGL needs Mesa 24.2 or newer")


def _manifests(driver: VulkanDriver, environment: Mapping[str, str]) -> Iterator[Path]:
    """In the loader's order. `meson devenv` chooses a build through its variables."""
    for variable in DRIVER_VARIABLES:
        if variable in environment:
            for path in map(Path, filter(None, environment[variable].split(":"))):
                yield from (
                    sorted(path.glob(driver.manifests)) if path.is_dir() else filter(Path.is_file, [path])
                )
            return
    home = environment.get("HOME", "/")
    roots = [
        environment.get("XDG_CONFIG_HOME") or f"{home}/.config",
        *(environment.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"),
        "/etc",
        environment.get("XDG_DATA_HOME") or f"{home}/.local/share",
        *(environment.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":"),
    ]
    for root in roots:
        yield from sorted(Path(root, "vulkan/icd.d").glob(driver.manifests))


def _takes_force_family(library: Path) -> bool:
    """Mesa 26 still holds the variable's name, in order to say that it is gone."""
    return holds_text(library, f"{FORCE_FAMILY}\0") and not holds_text(
        library, f"{FORCE_FAMILY}=<family> has been"
    )


def _given_shim(driver: Driver, options: Mapping[str, str]) -> Path | None:
    """With targets of several vendors, `shim=` is for the driver that it is named after."""
    if "shim" not in options:
        return None
    shim = Path(options["shim"])
    return None if any(shim.name == each.shim.name for each in DRIVERS if each.shim != driver.shim) else shim


def _find_shim(driver: Driver, library: Path, environment: Mapping[str, str]) -> Path:
    name = driver.shim.name
    preloaded = map(Path, environment.get("LD_PRELOAD", "").replace(":", " ").split())
    candidates = [path.absolute() for path in preloaded if path.name == name]
    for path in (library, library.resolve()):
        candidates.append(path.with_name(name))
        if path.parent.match(str(driver.library.parent)):
            candidates.append(path.parents[len(driver.library.parts) - 1] / driver.shim)
    for candidate in candidates:
        if candidate.is_file():
            return Path(os.path.abspath(candidate))
    build = Path(str(library.resolve().parent).removesuffix(str(driver.library.parent)))
    if holds_text(build / "build.ninja", f"build {driver.shim}:"):
        command = shlex.join(["ninja", "-C", str(build), str(driver.shim)])
        raise UserError(
            f"without a GPU, {driver.name} needs {name}, which has not been built. Run: {command}"
        )
    package = "Debian: mesa-drm-shim" if driver.tools == RADV.tools else "Debian has no package with it"
    raise UserError(
        f"without a GPU, {driver.name} needs {name}, which is not beside {library} ({package}). "
        f"Build Mesa with -Dtools={','.join(driver.tools)}, or name the file with shim="
    )
