"""The `vulkan` back end: any driver that reports statistics, on the device that it finds."""

import os
from collections.abc import Sequence
from pathlib import Path

from fossil.backends.base import Backend
from fossil.backends.vulkan import drirc
from fossil.backends.vulkan.loader import driver_library
from fossil.config.configuration import Configuration
from fossil.errors import UserError

_DEFAULTS = {
    # A driver's own cache would hide a change, and holds no statistics.
    "MESA_SHADER_CACHE_DISABLE": "true",
    "__GL_SHADER_DISK_CACHE": "0",
    # Overlays, capture layers and device choosers.
    "VK_LOADER_LAYERS_DISABLE": "~implicit~",
    "NODEVICE_SELECT": "1",
}


class Vulkan(Backend):
    summary = "Any Vulkan driver with VK_KHR_pipeline_executable_properties"
    compiler = "fossil.backends.vulkan.compiler:VulkanCompiler"
    batch = 32
    variables = (
        r"(?i)(MESA|NIR|VK|DRI|DRIRC|DRM_SHIM|GALLIUM|RUST|RADV|ACO|AMD|AMDGPU|ANV|INTEL|TU|IR3|FD|NVK|NAK|NOUVEAU"
        r"|HK|AGX|ASAHI|PAN|PANVK|BIFROST|V3D|PVR|PCO|LP|LVP|__GL|__NV"
        r"|ST|EGL|LIBGL|RADEON|RADEONSI|R600|MIDGARD|ALLOW_GLSL|FORCE_GLSL)_.*"
    )

    def __init__(self, configuration: Configuration) -> None:
        super().__init__(configuration)
        self.path_option("icd")

    def known_options(self) -> Sequence[str]:
        return ("icd", "device")

    def targets(self, requested: Sequence[str]) -> list[str]:
        return super().targets(requested) if requested else [""]

    def environment(self, target: str) -> dict[str, str]:
        variables = _DEFAULTS | super().environment(target)
        variables["RADV_DEBUG"] = self.extended("RADV_DEBUG", ",", "nocache")
        if "icd" in self.options:
            library = driver_library(Path(self.options["icd"]), self.whole_environment())
            variables |= self.drirc_variable(Path(library))
        return variables

    def places(self, target: str) -> dict[str, str]:
        """Not the whole of a build, in which another vendor's driver may have changed."""
        folders = self.environment(target).get(drirc.VARIABLE)
        return {path: name for name, path in (("drirc", folders), ("icd", self.options.get("icd"))) if path}

    def whole_environment(self) -> dict[str, str]:
        return {**os.environ, **self.configuration.environment}

    def drirc_variable(self, library: Path) -> dict[str, str]:
        """Left alone, a driver that is not installed would take the settings of the one that is."""
        own = [] if drirc.VARIABLE in self.configuration.environment else drirc.own_folders(library)
        if unfit := next((folder for folder in own if ":" in str(folder)), None):
            raise UserError(f"{unfit}: Mesa cannot take drirc files from a path with a colon; rename it")
        return {drirc.VARIABLE: ":".join(map(str, own))} if own else {}

    def extended(self, variable: str, separator: str, item: str) -> str:
        """A list in a variable, configured or else inherited, with one more item."""
        value = self.configuration.environment.get(variable, os.environ.get(variable))
        return f"{value}{separator}{item}" if value else item
