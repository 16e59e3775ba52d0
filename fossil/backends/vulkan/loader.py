"""The Vulkan loader, and pointing it at one driver."""

import ctypes
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from ctypes import byref, c_uint32, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from fossil.backends.vulkan import registry
from fossil.errors import UserError
from fossil.system.libraries import is_native

DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
_OUT_OF_MEMORY = (-1, -2)
_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int32)


class VulkanError(Exception):
    """A call returned an error."""


@cache
def _loader() -> Any:
    try:
        library = ctypes.CDLL("libvulkan.so.1")
    except OSError as error:
        raise UserError(f"cannot load the Vulkan loader: {error}. Install it (Debian: libvulkan1)") from None
    library.vkGetInstanceProcAddr.restype = c_void_p
    return library


class Commands:
    """Vulkan's commands for one instance. Arguments are ctypes objects, None or small integers."""

    def __init__(self, instance: c_void_p | None) -> None:
        self._instance = instance
        self._functions: dict[str, Callable[..., int]] = {}

    def __getitem__(self, name: str) -> Callable[..., int]:
        """For a command that returns nothing."""
        if name not in self._functions:
            address = _loader().vkGetInstanceProcAddr(self._instance, name.encode())
            if not address:
                raise VulkanError(f"the driver has no {name}")
            self._functions[name] = _FUNCTION(address)
        return self._functions[name]

    def call(self, name: str, *arguments: object) -> None:
        result = self[name](*arguments)
        if result in _OUT_OF_MEMORY:
            raise MemoryError
        if result < 0:
            raise VulkanError(f"{name} returned {registry.value_name('VkResult', result)}")

    def enumerate(self, name: str, struct: str | None, *arguments: object) -> Any:
        """The array that a command fills on its second call: of structs, or else of handles."""
        count = c_uint32()
        self.call(name, *arguments, byref(count), None)
        if struct:
            array = (registry.c_type(struct) * count.value)(*[registry.new(struct)] * count.value)
        else:
            array = (c_void_p * count.value)()
        self.call(name, *arguments, byref(count), array)
        return array


def driver_library(icd: Path, environment: Mapping[str, str], *, installed: bool = False) -> str:
    """What to load for a manifest, or for the library itself."""
    if icd.suffix != ".json":
        return str(icd)
    try:
        name = json.loads(icd.read_bytes())["ICD"]["library_path"]
        bare = os.path.basename(name) == name
    except (OSError, ValueError, LookupError, TypeError):
        raise UserError(f"{icd} is not a driver manifest: it has no ICD.library_path") from None
    if not bare:
        return str(icd.parent / name)
    near = [icd.parent, *(library_folders(icd.parents[3]) if icd.parent.match("share/vulkan/icd.d") else ())]
    searched = [Path(folder) for folder in environment.get("LD_LIBRARY_PATH", "").split(":") if folder]
    # For icd=, the system's search would find the installed driver of that name, and not the one asked for.
    for folder in (*searched, *near, *library_folders(Path("/usr"))) if installed else (*near, *searched):
        if is_native(folder / name):
            return str(folder / name)
    if installed:
        return str(name)
    raise UserError(f"icd={icd} names {name}, which is not near it; give icd= the path of that library")


def library_folders(prefix: Path) -> list[Path]:
    return [*sorted(prefix.glob(f"lib/{os.uname().machine}-*")), prefix / "lib64", prefix / "lib"]


def load_driver(library: str) -> None:
    """The loader would only say that it found no driver."""
    try:
        driver = ctypes.CDLL(library)
    except OSError as error:
        raise UserError(
            f"cannot load the driver: {error}. If it needs libraries of its own, add LD_LIBRARY_PATH=FOLDER "
            "to the configuration"
        ) from None
    if not hasattr(driver, "vk_icdGetInstanceProcAddr"):
        raise UserError(f"{library} is not a Vulkan driver; give icd= a library such as libvulkan_radeon.so")


@contextmanager
def only_driver(library: str | None) -> Iterator[None]:
    """While an instance is created, the loader sees this driver alone."""
    if library is None:
        yield
        return
    manifest = {"file_format_version": "1.0.0", "ICD": {"library_path": library, "api_version": "1.4.0"}}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(manifest, file, ensure_ascii=False)
        file.flush()
        os.environ.update(dict.fromkeys(DRIVER_VARIABLES, file.name))
        yield
