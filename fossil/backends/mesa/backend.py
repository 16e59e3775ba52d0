"""Choosing a driver, a shim and a chip for each target."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from fossil.backends.base import Backend, KnownTarget
from fossil.backends.mesa.drivers import DRIVERS, OPENGL_DRIVERS, RADV, Driver, drivers_for, unknown_target
from fossil.backends.mesa.locating import FORCE_FAMILY, Installation, locate
from fossil.backends.vulkan.backend import Vulkan
from fossil.config.configuration import Configuration
from fossil.errors import UserError
from fossil_reports.names.apis import Api
from fossil_reports.names.chips import other_names

# Games rely on these, and shader-db's `run` allows them too.
_LENIENT_GLSL = {
    f"allow_glsl_{what}": "true"
    for what in (
        "extension_directive_midshader",
        "builtin_variable_redeclaration",
        "120_subset_in_110",
        "compat_shaders",
    )
}


def described(chips: Mapping[Driver, Sequence[str]]) -> list[KnownTarget]:
    return [
        KnownTarget(target, other_names(target), driver.name, driver.api)
        for driver, targets in chips.items()
        for target in targets
    ]


class Mesa(Vulkan):
    summary = "Mesa's Vulkan and OpenGL drivers, without a GPU"
    takes_opengl = True
    verifiable = True
    compiler = "fossil.backends.mesa.compiler:MesaCompiler"
    drivers: ClassVar[Sequence[Driver]] = DRIVERS

    def __init__(self, configuration: Configuration) -> None:
        super().__init__(configuration)
        self._installations: dict[Driver, Installation] = {}
        self.path_option("shim")
        if "prefix" in self.options:
            if "icd" in self.options:
                raise UserError("prefix= and icd= both name the driver; leave one out")
            if not os.path.isdir(self.options["prefix"]):
                raise UserError(f"prefix={self.options['prefix']}: there is no such folder")
            self.options["prefix"] = os.path.abspath(self.options["prefix"])
        for driver in self.drivers:
            for variable in (driver.chip_variable, *driver.rival_variables):
                if variable in configuration.environment:
                    raise UserError(f"{variable} would choose the chip; leave it out, and use --target")

    def known_options(self) -> Sequence[str]:
        return ("icd", "shim", "prefix")

    def targets(self, requested: Sequence[str]) -> list[str]:
        targets = Backend.targets(self, requested)
        for target in targets:
            installation = self._installation(self._driver(target))
            if not installation.chip_value(target):
                raise UserError(self._lacks(installation, target))
        return targets

    def parts(self, requested: Sequence[str], apis: Collection[Api]) -> list[tuple[Backend, str]]:
        if not self.takes_opengl:
            return super().parts(requested, apis)
        parts: list[tuple[Backend, str]] = []
        for target in Backend.targets(self, requested):
            for api in [driver.api for driver in drivers_for(target, apis)] or [self.api]:
                backend = self if api is self.api else self._opengl
                parts += [(backend, each) for each in backend.targets([target])]
        return sorted(parts, key=lambda part: part[0].api is Api.OPENGL)

    @cached_property
    def _opengl(self) -> "MesaOpenGl":
        return MesaOpenGl(self.configuration)

    def known_targets(self) -> list[KnownTarget]:
        known = described({each.driver: each.targets for each in self._usable()})
        return known if len(self.drivers) > 1 else [replace(each, compiler="") for each in known]

    def missing_parts(self) -> list[str]:
        reasons = []
        for driver in self.drivers:
            try:
                self._installation(driver)
            except UserError as error:
                reasons.append(str(error))
        return list(dict.fromkeys(reasons))

    def environment(self, target: str) -> dict[str, str]:
        installation = self._installation(self._driver(target))
        driver, library, shim = installation.driver, installation.library, installation.shim
        chip = installation.chip_value(target) or target
        variables = {**driver.environment, **super().environment(target)}
        folders = []
        if "prefix" in self.options:
            variables |= self.drirc_variable(library)
            # Its libdrm may be newer than the system's. Another C library would not fit our loader.
            if not library.with_name("libc.so.6").exists():
                folders.append(library.parent)
        if shim is None:
            variables[FORCE_FAMILY] = chip
        else:
            # LD_PRELOAD cannot hold a space, but LD_LIBRARY_PATH can.
            if by_name := re.search(r"\s", str(shim)):
                folders.append(shim.parent)
            # Of two shims, the first would answer.
            preloaded = self.whole_environment().get("LD_PRELOAD", "").replace(":", " ").split()
            others = [name for name in preloaded if not name.endswith("_drm_shim.so")]
            variables["LD_PRELOAD"] = ":".join([*others, shim.name if by_name else str(shim)])
            if driver.chip_variable:
                variables[driver.chip_variable] = chip
        if unfit := next((path for path in (shim, *folders) if ":" in str(path)), None):
            raise UserError(
                f"{unfit}: the system's loader cannot take a path with a colon; link it from another"
            )
        if folders:
            variables["LD_LIBRARY_PATH"] = self.extended("LD_LIBRARY_PATH", ":", ":".join(map(str, folders)))
        return variables

    def places(self, target: str) -> dict[str, str]:
        installation = self._installation(self._driver(target))
        paths = {name: self.options.get(name) for name in ("prefix", "shim")}
        if "prefix" in self.options:
            paths["libraries"] = str(installation.library.parent)
        if installation.shim:
            paths |= {"the shim": str(installation.shim), "the shim's folder": str(installation.shim.parent)}
        return super().places(target) | {path: name for name, path in paths.items() if path}

    def start_advice(self) -> str:
        return "Check that the driver and its shim are of one build, made for this system"

    def _driver(self, target: str) -> Driver:
        driver = next(iter(drivers_for(target, [self.api])), None)
        if driver and driver not in self.drivers:
            raise UserError(f"{target} is a chip of {driver.name}; use the back end `mesa`")
        if driver is None and len(self.drivers) > 1:
            raise unknown_target(target, {each.driver: each.targets for each in self._usable()})
        return driver or self.drivers[0]

    def _installation(self, driver: Driver) -> Installation:
        if driver not in self._installations:
            self._installations[driver] = locate(driver, self.options, self.whole_environment())
        return self._installations[driver]

    def _usable(self) -> list[Installation]:
        usable = []
        for driver in self.drivers:
            with suppress(UserError):
                usable.append(self._installation(driver))
        return usable

    def _lacks(self, installation: Installation, target: str) -> str:
        file = installation.shim or installation.library
        if not installation.targets:
            return f"{file} knows no chip, so it is not {installation.driver.name}'s"
        kin = " Its gfx803 is polaris10." if target == "fiji" and "polaris10" in installation.targets else ""
        return f"{Path(file).name} has no {target}.{kin} Its targets: {', '.join(installation.targets)}"


class MesaOpenGl(Mesa):
    """The part of `mesa` that compiles .shader_test files."""

    api = Api.OPENGL
    compiler = "fossil.backends.mesa.opengl_compiler:MesaOpenGlCompiler"

    def environment(self, target: str) -> dict[str, str]:
        driver = next(each for each in OPENGL_DRIVERS if each.chip_value(target))
        return {
            **_LENIENT_GLSL,
            **super().environment(target),
            **{name: self.extended(name, ",", flag) for name, flag in driver.flags.items()},
            # A driver reports nothing of a shader that it finds in its cache.
            "MESA_SHADER_CACHE_DISABLE": "true",
            "GALLIUM_THREAD": "0",
        }


class Radv(Mesa):
    summary = "Mesa's RADV/ACO, without a GPU"
    drivers = (RADV,)
    takes_opengl = False
