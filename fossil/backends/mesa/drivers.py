"""Mesa's Vulkan and OpenGL drivers, their drm-shims and their chips."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, ClassVar

from fossil.backends.vulkan.driver_ids import DriverId
from fossil.errors import UserError
from fossil_reports.names.apis import Api
from fossil_reports.names.chips import Era, Vendor, shim_ids

_EGL = PurePath("src/egl/libEGL.so.1.0.0")


@dataclass(frozen=True, eq=False, kw_only=True)
class Driver:
    api: ClassVar[Api]
    name: str
    mark: str
    """A text that tells its binary from other files."""
    meson_name: str
    """In `-Dvulkan-drivers` or `-Dgallium-drivers`."""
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
    def build_name(self) -> str:
        """In the names of build folders."""
        return self.meson_name

    @property
    def sources(self) -> PurePath:
        """A folder that a checkout has if it has the driver."""
        return self.library.parent

    def refuse_rivals(self, target: str, environment: Mapping[str, str]) -> None:
        for variable in self.rival_variables:
            if variable in environment:
                raise UserError(f"{variable} would choose another chip than {target}; unset it")

    def chip_value(self, target: str) -> str | None:
        """A target may also be the shim's own setting, as `FD_GPU_ID=735` is."""
        if self.chip_variable and target.startswith(prefix := f"{self.chip_variable.lower()}="):
            return target.removeprefix(prefix) or None
        if (
            target not in self.chips
            and self.newer_chips
            and (match := re.fullmatch(self.newer_chips, target))
        ):
            return match[1]
        return self.chips.get(target)


@dataclass(frozen=True, eq=False, kw_only=True)
class VulkanDriver(Driver):
    api = Api.VULKAN
    id: DriverId

    @property
    def manifests(self) -> str:
        return f"{self.library.stem.removeprefix('libvulkan_')}_icd*.json"


@dataclass(frozen=True, eq=False, kw_only=True)
class OpenGlDriver(Driver):
    """All are in one library, which EGL's loads."""

    api = Api.OPENGL
    library: PurePath = _EGL
    loader_names: tuple[str, ...] = ()
    """What EGL may call it besides `name`."""
    flags: Mapping[str, str] = field(default_factory=dict)
    """What a variable's list needs for the driver to compile, and to report, as a program is linked."""
    dump: str = ""
    """The class in `opengl.code` that reads its code. It is named, since only workers need it."""

    @property
    def build_name(self) -> str:
        return f"gl-{self.meson_name}"

    @property
    def sources(self) -> PurePath:
        return PurePath("src/gallium/drivers", self.meson_name)


RADV = VulkanDriver(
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
ANV = VulkanDriver(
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
TURNIP = VulkanDriver(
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
NVK = VulkanDriver(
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
HONEYKRISP = VulkanDriver(
    name="Honeykrisp",
    id=DriverId.HONEYKRISP,
    mark="Honeykrisp",
    meson_name="asahi",
    library=PurePath("src/asahi/vulkan/libvulkan_asahi.so"),
    shim=PurePath("src/asahi/drm-shim/libasahi_noop_drm_shim.so"),
    chip_variable=None,
    chips=shim_ids(Vendor.APPLE),
)
PANVK = VulkanDriver(
    name="PanVK",
    id=DriverId.PANVK,
    mark="PANVK_DEBUG",
    meson_name="panfrost",
    library=PurePath("src/panfrost/vulkan/libvulkan_panfrost.so"),
    shim=PurePath("src/panfrost/drm-shim/libpanfrost_noop_drm_shim.so"),
    chip_variable="PAN_GPU_ID",
    chips={name: product for name, product in shim_ids(Vendor.ARM).items() if name != "g57"},
    # It hides the chips on which it is not conformant.
    environment={"PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"},
)
VULKAN_DRIVERS = (RADV, ANV, TURNIP, NVK, HONEYKRISP, PANVK)


def _shim_of(driver: Driver, **others: object) -> dict[str, Any]:
    """The fields that a vendor's drivers share."""
    names = (
        "shim",
        "chip_variable",
        "newer_chips",
        "chips_are_words",
        "chip_tables",
        "rival_variables",
        "tools",
    )
    return {name: getattr(driver, name) for name in names} | others


_RADEON_SHIM = PurePath("src/amd/drm-shim/libradeon_noop_drm_shim.so")
RADEONSI = OpenGlDriver(
    name="radeonsi",
    mark="radeonsi_debug_disassembly",
    meson_name="radeonsi",
    chips=RADV.chips,
    dump="Radeonsi",
    **_shim_of(RADV),
)
OPENGL_DRIVERS = (
    RADEONSI,
    OpenGlDriver(
        name="iris",
        mark="iris_%04x",
        meson_name="iris",
        chips=shim_ids(Vendor.INTEL, Era.VULKAN, Era.BEFORE_VULKAN),
        environment=ANV.environment,
        dump="Intel",
        **_shim_of(ANV),
    ),
    OpenGlDriver(
        name="crocus",
        mark="crocus_%04x",
        meson_name="crocus",
        chips=shim_ids(Vendor.INTEL, Era.CROCUS),
        dump="Intel",
        **_shim_of(ANV, newer_chips=None),
    ),
    OpenGlDriver(
        name="freedreno",
        loader_names=("msm",),
        mark="FD_MESA_DEBUG",
        meson_name="freedreno",
        chips=shim_ids(Vendor.QUALCOMM, Era.VULKAN, Era.BEFORE_VULKAN),
        flags={"FD_MESA_DEBUG": "shaderdb"},
        dump="Ir3",
        **_shim_of(TURNIP),
    ),
    OpenGlDriver(
        name="asahi",
        mark="ASAHI_MESA_DEBUG",
        meson_name="asahi",
        chips=HONEYKRISP.chips,
        dump="Agx",
        **_shim_of(HONEYKRISP),
    ),
    OpenGlDriver(
        name="r300",
        mark="r300: Initial vertex program",
        meson_name="r300",
        shim=_RADEON_SHIM,
        chip_variable="RADEON_GPU_ID",
        chips=shim_ids(Vendor.AMD, Era.R300),
        environment={"MESA_LOADER_DRIVER_OVERRIDE": "r300"},
        dump="R300",
    ),
    OpenGlDriver(
        name="r600",
        mark="r600_shader.h",
        meson_name="r600",
        shim=_RADEON_SHIM,
        chip_variable="RADEON_GPU_ID",
        chips=shim_ids(Vendor.AMD, Era.R600),
        environment={"MESA_LOADER_DRIVER_OVERRIDE": "r600"},
        flags={"R600_DEBUG": "precompile"},
        dump="R600",
    ),
    OpenGlDriver(
        name="panfrost",
        loader_names=("panthor",),
        mark="PAN_MESA_DEBUG",
        meson_name="panfrost",
        chips=shim_ids(Vendor.ARM, Era.VULKAN, Era.BEFORE_VULKAN),
        dump="Bifrost",
        **_shim_of(PANVK),
    ),
    OpenGlDriver(
        name="v3d",
        mark="V3D_DEBUG",
        meson_name="v3d",
        shim=PurePath("src/broadcom/drm-shim/libv3d_noop_drm_shim.so"),
        chip_variable=None,
        chips=shim_ids(Vendor.BROADCOM, Era.BEFORE_VULKAN),
        flags={"V3D_DEBUG": "precompile"},
        dump="V3d",
    ),
)
DRIVERS: tuple[Driver, ...] = (*VULKAN_DRIVERS, *OPENGL_DRIVERS)


def driver_of(target: str) -> VulkanDriver | None:
    return next((driver for driver in VULKAN_DRIVERS if driver.chip_value(target)), None)


def drivers_for(target: str, apis: Collection[Api]) -> list[Driver]:
    """The target's drivers for these APIs. If it has none of them, its only one, which can say so."""
    drivers = [driver for driver in DRIVERS if driver.chip_value(target)]
    return [driver for driver in drivers if driver.api in apis] or drivers


def unknown_target(target: str, known: Mapping[Driver, Iterable[str]]) -> UserError:
    """`known` has the targets that work here. If there are none, all are listed."""
    known = known or {driver: driver.chips for driver in DRIVERS}
    lines = "".join(f"\n  {driver.name}: {', '.join(names)}" for driver, names in known.items())
    return UserError(f"unknown target {target!r}. The targets:{lines}")
