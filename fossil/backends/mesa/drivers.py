"""Mesa's Vulkan drivers, their drm-shims and their chips."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from fossil.backends.vulkan.driver_ids import DriverId
from fossil.errors import UserError
from fossil_reports.names.chips import Vendor, shim_ids


@dataclass(frozen=True, eq=False)
class Driver:
    name: str
    id: DriverId
    mark: str
    """A text that tells its binary from other files."""
    meson_name: str
    """In `-Dvulkan-drivers`."""
    library: PurePath
    """Below a build folder, as is `shim`."""
    shim: PurePath
    chip_variable: str | None
    """What the shim reads to choose a chip."""
    chips: Mapping[str, str]
    """Each target's value for that variable."""
    newer_chips: str | None = None
    """A pattern for targets that a later Mesa may know. Its group is the variable's value."""
    chips_are_words: bool = False
    """Whether a build knows just the chips whose names are in its binary."""
    chip_tables: tuple[str, ...] = ()
    """Source files that have the value of each chip that works. The first that exists counts."""
    rival_variables: tuple[str, ...] = ()
    """They would choose another chip than the target."""
    environment: Mapping[str, str] = field(default_factory=dict)
    tools: tuple[str, ...] = ("drm-shim",)
    """What `-Dtools` needs in order to build the shim."""

    @property
    def manifests(self) -> str:
        return f"{self.library.stem.removeprefix('libvulkan_')}_icd*.json"

    def chip_value(self, target: str) -> str | None:
        if (
            target not in self.chips
            and self.newer_chips
            and (match := re.fullmatch(self.newer_chips, target))
        ):
            return match[1]
        return self.chips.get(target)


RADV = Driver(
    name="RADV",
    id=DriverId.RADV,
    mark="RADV_DEBUG",
    meson_name="amd",
    library=PurePath("src/amd/vulkan/libvulkan_radeon.so"),
    shim=PurePath("src/amd/drm-shim/libamdgpu_noop_drm_shim.so"),
    chip_variable="AMDGPU_GPU_ID",
    chips=shim_ids(Vendor.AMD),
    newer_chips=r"((?:gfx|navi)\d\w+)",
    chips_are_words=True,
    chip_tables=("src/amd/*/amdgpu_devices.c", "src/amd/common/amd_family.c"),
    rival_variables=("RADV_FORCE_FAMILY", "AMD_FORCE_FAMILY"),
)
ANV = Driver(
    name="ANV",
    id=DriverId.ANV,
    mark="INTEL_DEBUG",
    meson_name="intel",
    library=PurePath("src/intel/vulkan/libvulkan_intel.so"),
    shim=PurePath("src/intel/tools/libintel_noop_drm_shim.so"),
    chip_variable="INTEL_STUB_GPU_PLATFORM",
    chips=shim_ids(Vendor.INTEL),
    newer_chips=r"((?:nvl|wcl)[-\w]*)",
    chips_are_words=True,
    chip_tables=("src/intel/dev/intel_device_info.c",),
    rival_variables=("INTEL_STUB_GPU_DEVICE_ID", "INTEL_STUB_GPU_JSON", "INTEL_DEVID_OVERRIDE"),
    # ANV hides the platforms that are not yet released.
    environment={"INTEL_FORCE_PROBE": "*"},
    tools=("drm-shim", "intel"),
)
TURNIP = Driver(
    name="Turnip",
    id=DriverId.TURNIP,
    mark="TU_DEBUG",
    meson_name="freedreno",
    library=PurePath("src/freedreno/vulkan/libvulkan_freedreno.so"),
    shim=PurePath("src/freedreno/drm-shim/libfreedreno_noop_drm_shim.so"),
    chip_variable="FD_GPU_ID",
    chips=shim_ids(Vendor.QUALCOMM),
    newer_chips=r"a(8[4-9]\d|9\d\d)",
    chip_tables=("src/freedreno/drm-shim/freedreno_noop.c",),
    rival_variables=("FD_CHIP_ID",),
)
NVK = Driver(
    name="NVK",
    id=DriverId.NVK,
    mark="NVK_DEBUG",
    meson_name="nouveau",
    library=PurePath("src/nouveau/vulkan/libvulkan_nouveau.so"),
    shim=PurePath("src/nouveau/drm-shim/libnouveau_noop_drm_shim.so"),
    chip_variable="NOUVEAU_CHIPSET",
    chips=shim_ids(Vendor.NVIDIA),
    # Older releases hide the chips on which they are not conformant.
    environment={"NVK_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"},
)
HONEYKRISP = Driver(
    name="Honeykrisp",
    id=DriverId.HONEYKRISP,
    mark="Honeykrisp",
    meson_name="asahi",
    library=PurePath("src/asahi/vulkan/libvulkan_asahi.so"),
    shim=PurePath("src/asahi/drm-shim/libasahi_noop_drm_shim.so"),
    chip_variable=None,
    chips=shim_ids(Vendor.APPLE),
)
DRIVERS = (RADV, ANV, TURNIP, NVK, HONEYKRISP)


def driver_of(target: str) -> Driver | None:
    return next((driver for driver in DRIVERS if driver.chip_value(target)), None)


def unknown_target(target: str, known: Mapping[Driver, Iterable[str]]) -> UserError:
    """`known` has the targets that work here. If there are none, all are listed."""
    known = known or {driver: driver.chips for driver in DRIVERS}
    lines = "".join(f"\n  {driver.name}: {', '.join(names)}" for driver, names in known.items())
    return UserError(f"unknown target {target!r}. The targets:{lines}")
