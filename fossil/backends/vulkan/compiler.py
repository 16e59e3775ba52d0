"""A Vulkan driver in a worker."""

import json
import mmap
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from fossil.backends.base import Compiler, Description, Listing, Row, failed
from fossil.backends.vulkan.device import STATISTICS_EXTENSION, Device, Gpu, Instance
from fossil.backends.vulkan.loader import VulkanError, driver_library, load_driver
from fossil.backends.vulkan.objects import Malformed, reading_capture
from fossil.backends.vulkan.replay import replay
from fossil.backends.vulkan.support import Unsupported
from fossil.errors import UserError
from fossil.system.libraries import loaded_libraries
from fossil_datasets import Json, Pipeline

_DEVICES_KEPT = 8


class VulkanCompiler(Compiler[Pipeline]):
    no_device_advice = "install the GPU's Vulkan driver or name one with icd=; without a GPU, use `radv`"

    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        super().__init__(target, options)
        self._library = driver_library(Path(options["icd"])) if "icd" in options else None
        self._devices: dict[str, Device] = {}
        if self._library:
            load_driver(self._library)
        try:
            # Kept open, since the loader unloads a driver with its last instance.
            self._instance = Instance(self._library, {})
            gpus = self._instance.gpus()
        except VulkanError as error:
            raise UserError(f"there is no Vulkan device ({error}); {self.no_device_advice}") from None
        if not gpus:
            raise UserError(f"there is no Vulkan device; {self.no_device_advice}")
        self._gpu = self.choose(gpus)

    def choose(self, gpus: list[Gpu]) -> Gpu:
        wanted = self.options.get("device", "")
        listed = "; ".join(f"{index}: {gpu.name}" for index, gpu in enumerate(gpus))
        if wanted.isdecimal() and int(wanted) < len(gpus):
            gpus = [gpus[int(wanted)]]
        else:
            gpus = [gpu for gpu in gpus if wanted.casefold() in gpu.name.casefold()]
        if not gpus:
            raise UserError(
                f"device={wanted} is none of the devices. Give a number or part of a name: {listed}"
            )
        gpus = [gpu for gpu in gpus if is_chip(gpu, self.target)]
        if not gpus:
            raise UserError(
                f"no device is a {self.target}; leave out --target, or use `radv`. Found {listed}"
            )
        for gpu in gpus:
            if STATISTICS_EXTENSION in gpu.extensions:
                return gpu
        raise UserError(
            f"{gpus[0].name} lacks {STATISTICS_EXTENSION}, so it has no statistics; {self.no_device_advice}"
        )

    def describe(self) -> Description:
        libraries = loaded_libraries()
        drivers = [
            path for name, path in libraries.items() if "vulkan_" in name or str(path) == self._library
        ]
        target = self.target or _target_of(self._gpu)
        return Description(self._gpu.driver, self._gpu.name, libraries | _drirc_files(drivers), target)

    def compile(self, content: Pipeline) -> list[Row]:
        return self._replay(content, with_listings=False)[0]

    def listings(self, content: Pipeline) -> tuple[list[Row], list[Listing]]:
        return self._replay(content, with_listings=True)

    def _replay(self, pipeline: Pipeline, with_listings: bool) -> tuple[list[Row], list[Listing]]:
        try:
            with reading_capture("the application info"):
                device = self._device(pipeline.application)
            return replay(device, pipeline, with_listings)
        except Unsupported as error:
            return failed("unsupported", str(error)), []
        except (Malformed, VulkanError) as error:
            return failed("error", str(error)), []

    def _device(self, application: Json) -> Device:
        key = json.dumps(application)
        device = self._devices.pop(key, None)
        if device is None:
            if len(self._devices) >= _DEVICES_KEPT:
                self._devices.pop(next(iter(self._devices))).close()
            instance = Instance(self._library, application["applicationInfo"])
            gpu = self.choose(instance.gpus())
            device = Device(instance, gpu, application["physicalDeviceFeatures"], self.warnings.append)
        self._devices[key] = device
        return device


def is_chip(gpu: Gpu, target: str) -> bool:
    return target in ("", _target_of(gpu), *re.findall(r"\w+", gpu.name.lower()))


def _target_of(gpu: Gpu) -> str:
    """As `--target` would name the device."""
    chip = re.search(r"RADV (\w+)", gpu.name)
    return (chip[1] if chip else gpu.name.replace(",", "")).lower()


def _drirc_files(drivers: Iterable[Path]) -> dict[str, Path]:
    """Mesa's per-application settings. Where a build looks for them is a string in its binary."""
    places = {"/usr/share/drirc.d", "/etc/drirc", *os.environ.get("DRIRC_CONFIGDIR", "").split(":")}
    for driver in drivers:
        with driver.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as binary:
            for match in re.finditer(rb"/drirc(\.d)?\0", binary):
                places.add(os.fsdecode(binary[binary.rfind(b"\0", 0, match.start()) + 1 : match.end() - 1]))
    paths = [Path(place) for place in places if place]
    files = {str(file): file for path in paths for file in (path.glob("*.conf") if path.is_dir() else [path])}
    files["~/.drirc"] = Path(os.environ.get("HOME", "/"), ".drirc")
    return {label: file for label, file in files.items() if file.is_file() and os.access(file, os.R_OK)}
