"""Choosing a driver, a shim and a chip for each target."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from fossil.backends.base import Backend, KnownTarget
from fossil.backends.mesa.drivers import DRIVERS, RADV, Driver, driver_of, unknown_target
from fossil.backends.mesa.locating import FORCE_FAMILY, Installation, locate
from fossil.backends.vulkan.backend import Vulkan
from fossil.config.configuration import Configuration
from fossil.errors import UserError
from fossil_reports.names.chips import other_names


def described(chips: Mapping[Driver, Sequence[str]]) -> list[KnownTarget]:
    return [
        KnownTarget(target, other_names(target), driver.name)
        for driver, targets in chips.items()
        for target in targets
    ]


class Mesa(Vulkan):
    summary = "Mesa's RADV, ANV, Turnip, NVK and Honeykrisp, without a GPU"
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
        return reasons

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
        driver = driver_of(target)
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


class Radv(Mesa):
    summary = "Mesa's RADV/ACO, without a GPU"
    drivers = (RADV,)
