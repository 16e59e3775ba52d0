"""The `radv` back end: Mesa's RADV and ACO, on a chip that need not be there."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from fossil.backends.base import TARGETS, Backend
from fossil.backends.vulkan.backend import Vulkan
from fossil.backends.vulkan.compiler import VulkanCompiler, is_chip
from fossil.backends.vulkan.device import Gpu
from fossil.backends.vulkan.loader import DRIVER_VARIABLES
from fossil.config.configuration import Configuration
from fossil.errors import UserError

_RADV_DRIVER_ID = 3
_INSTALL = "install Mesa's RADV (Debian: mesa-vulkan-drivers libvulkan1), or name a build with icd="


class Radv(Vulkan):
    summary = "Mesa's RADV/ACO, without a GPU"
    compiler = "fossil.backends.radv:RadvCompiler"

    def __init__(self, configuration: Configuration) -> None:
        super().__init__(configuration)
        shim = self.path_option("shim")
        if shim and re.search(r"[\s:]", str(shim)):
            raise UserError(
                f"shim={shim}: LD_PRELOAD cannot hold a space or a colon; link it from another path"
            )
        for variable in ("RADV_FORCE_FAMILY", "AMDGPU_GPU_ID"):
            if variable in configuration.environment:
                raise UserError(f"radv sets {variable} itself; choose the chip with --target")

    def known_options(self) -> Sequence[str]:
        return ("icd", "shim")

    def targets(self, requested: Sequence[str]) -> list[str]:
        return Backend.targets(self, requested)

    def environment(self, target: str) -> dict[str, str]:
        variables = super().environment(target)
        if "shim" not in self.options:
            return variables | {"RADV_FORCE_FAMILY": target}
        return variables | {
            "LD_PRELOAD": self.extended("LD_PRELOAD", ":", self.options["shim"]),
            "AMDGPU_GPU_ID": target,
        }

    def start_advice(self) -> str:
        return f"Check that the driver knows the --target, such as {', '.join(TARGETS)}"


class RadvCompiler(VulkanCompiler):
    no_device_advice = (
        f"{_INSTALL}; a build that ignores RADV_FORCE_FAMILY needs shim=libamdgpu_noop_drm_shim.so"
    )

    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        if "shim" in options:
            os.environ.pop("RADV_FORCE_FAMILY", None)
        # `meson devenv` chooses a build through these variables. Other drivers would only slow the start.
        if "icd" not in options and not any(name in os.environ for name in DRIVER_VARIABLES):
            os.environ.update(dict.fromkeys(DRIVER_VARIABLES, ":".join(_installed_manifests())))
        super().__init__(target, options)

    def choose(self, gpus: list[Gpu]) -> Gpu:
        for gpu in gpus:
            if gpu.properties["driverID"] == _RADV_DRIVER_ID and is_chip(gpu, self.target):
                return gpu
        found = "; ".join(f"{gpu.name} ({gpu.driver})" for gpu in gpus)
        raise UserError(f"found {found} in place of RADV's {self.target}; {self.no_device_advice}")


def _installed_manifests() -> list[str]:
    """In the folders that the loader searches. The first that has any wins, so one build is loaded."""
    home = os.environ.get("HOME", "/")
    roots = [
        os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config",
        *(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"),
        "/etc",
        os.environ.get("XDG_DATA_HOME") or f"{home}/.local/share",
        *(os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":"),
    ]
    for root in roots:
        if manifests := sorted(Path(root, "vulkan/icd.d").glob("radeon_icd*.json")):
            return [str(manifest) for manifest in manifests]
    raise UserError(f"RADV is not installed; {_INSTALL}")
