"""A Vulkan driver in a worker."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from fossil.backends.base import WITHOUT_LISTINGS, Compiler, Description, Listing, Row, failed
from fossil.backends.vulkan import drirc
from fossil.backends.vulkan.agx_dump import AgxDump
from fossil.backends.vulkan.code import READ_FROM_CACHES, invalid_instruction, with_code_hash
from fossil.backends.vulkan.device import STATISTICS_EXTENSION, Device, Gpu, Instance
from fossil.backends.vulkan.driver_ids import DriverId
from fossil.backends.vulkan.loader import VulkanError, driver_library, load_driver
from fossil.backends.vulkan.objects import Malformed, reading_capture
from fossil.backends.vulkan.replay import replay
from fossil.backends.vulkan.support import Unsupported
from fossil.errors import UserError
from fossil.system.libraries import loaded_libraries
from fossil.system.output import Transcript
from fossil_datasets import Json, Pipeline
from fossil_datasets.loose.linking import as_library, as_linked, has_companions
from fossil_reports.names.chips import Vendor, shim_ids

_DEVICES_KEPT = 8
_LIBRARIES = "VK_EXT_graphics_pipeline_library"
_MESA_MOVES_CODE = 24


class VulkanCompiler(Compiler[Pipeline]):
    no_device_advice = "install the GPU's Vulkan driver or name one with icd=; without a GPU, use `radv`"

    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        super().__init__(target, options)
        self._library = driver_library(Path(options["icd"]), os.environ) if "icd" in options else None
        self._devices: dict[str, Device] = {}
        agx_dump = None if WITHOUT_LISTINGS in options else AgxDump()
        if self._library:
            load_driver(self._library)
        self._drirc = drirc.Delivery(Path(self._library) if self._library else None)
        try:
            with self._drirc.in_effect():
                # Kept open, since the loader unloads a driver with its last instance.
                self._instance = Instance(self._library, {})
                gpus = self._instance.gpus()
        except VulkanError as error:
            raise UserError(f"there is no Vulkan device ({error}); {self.no_device_advice}") from None
        if not gpus:
            raise UserError(f"there is no Vulkan device; {self.no_device_advice}")
        self._gpu = self.choose(gpus)
        self._driver_id = self._gpu.properties["driverID"]
        self._is_mesa = self._driver_id in list(DriverId)
        self._agx_dump = agx_dump if self._driver_id == DriverId.HONEYKRISP else None
        # ACO has a hash of its code among the statistics, and NVK's is of the binary alone.
        self._hashes_listings = self._driver_id not in (DriverId.RADV, DriverId.NVK)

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
        return Description(
            self._gpu.driver,
            self._gpu.name,
            libraries | drirc.files_in_effect(drivers),
            target,
            own_files=drivers,
        )

    def compile(self, content: Pipeline) -> list[Row]:
        if WITHOUT_LISTINGS in self.options:
            return self._replay(content, with_listings=False)[0]
        rows = self._replay(content, self._hashes_listings)[0]
        if not self._hashes_listings and any(row.outcome == "ok" and not row.code_hash for row in rows):
            self._hashes_listings = True
            return self.compile(content)
        return rows

    def listings(self, content: Pipeline) -> tuple[list[Row], list[Listing]]:
        return self._replay(content, with_listings=True)

    @property
    def version(self) -> tuple[int, int, int]:
        packed = self._gpu.driver_version
        return packed >> 22, packed >> 12 & 0x3FF, packed & 0xFFF

    def as_compiled(self, pipeline: Pipeline) -> Pipeline:
        """A loose shader is linked with all its companions only where that is needed, and moves no code."""
        if self._is_mesa:
            links = self.version[0] < _MESA_MOVES_CODE
        else:
            links = _LIBRARIES not in self._gpu.extensions
        return as_linked(pipeline) if links else as_library(pipeline)

    def _replay(
        self, pipeline: Pipeline, with_listings: bool, with_companions: bool = False
    ) -> tuple[list[Row], list[Listing]]:
        rows, listings = self._create(self.as_compiled(pipeline), with_listings, with_companions)
        # Another vendor's driver may compile nothing until a library is linked.
        if not rows and not self._is_mesa and has_companions(pipeline):
            return self._create(as_linked(pipeline), with_listings, with_companions)
        return rows, listings

    def _create(
        self, pipeline: Pipeline, with_listings: bool, with_companions: bool
    ) -> tuple[list[Row], list[Listing]]:
        try:
            with reading_capture("the application info"):
                device = self._device(pipeline.application)
        except (Malformed, VulkanError) as error:
            return failed("error", str(error)), []
        # What a driver prints as it makes a device is not about this pipeline.
        transcript = Transcript()
        # Without listings or an empty cache, a driver may answer from a cache of its own.
        with_caches = self._driver_id in READ_FROM_CACHES or WITHOUT_LISTINGS in self.options
        try:
            with self._agx_dump.capturing() if self._agx_dump else nullcontext():
                rows, listings = replay(device, pipeline, with_listings, with_companions, with_caches)
            printed, complaint = transcript.read()
            if with_listings and self._driver_id == DriverId.NVK:  # It caches no shader that has listings.
                replay(device, pipeline, False, with_companions, with_caches)
        except Unsupported as error:
            return failed("unsupported", str(error)), []
        except (Malformed, VulkanError) as error:
            return failed("error", ": ".join(filter(None, (str(error), transcript.cause())))), []
        if self._agx_dump and not listings:
            listings = self._agx_dump.listings([row.stage for row in rows])
        if complaint := complaint or invalid_instruction(rows, listings):
            return failed("error", complaint), []
        rows = [with_code_hash(row, listings, self._driver_id, device.objects.cache_data) for row in rows]
        if rows and printed:
            rows[0] = replace(rows[0], message=printed)
        return rows, listings

    def _device(self, application: Json) -> Device:
        key = json.dumps(application)
        device = self._devices.pop(key, None)
        if device is None:
            if len(self._devices) >= _DEVICES_KEPT:
                self._devices.pop(next(iter(self._devices))).close()
            with self._drirc.in_effect():
                instance = Instance(self._library, application["applicationInfo"])
                gpu = self.choose(instance.gpus())
                device = Device(instance, gpu, application["physicalDeviceFeatures"], self.warnings.append)
        self._devices[key] = device
        return device


def is_chip(gpu: Gpu, target: str) -> bool:
    return target in ("", _target_of(gpu), *re.findall(r"\w+", gpu.name.lower()))


def _target_of(gpu: Gpu) -> str:
    """As `--target` would name the device."""
    if gpu.name.strip() == "NVK":  # The shim's device has no name.
        chipsets = shim_ids(Vendor.NVIDIA)
        chipset = os.environ.get("NOUVEAU_CHIPSET", chipsets["gk110"]).lower().removeprefix("0x")
        return next((chip for chip, value in chipsets.items() if value == chipset), f"nv{chipset}")
    chip = re.search(r"RADV (\w+)", gpu.name)
    return (chip[1] if chip else gpu.name.replace(",", "")).lower().strip()
