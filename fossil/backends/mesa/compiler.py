"""One of Mesa's drivers in a worker."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from fossil.backends.base import Listing, Row, VerifyRequest
from fossil.backends.mesa.drivers import RADV, driver_of
from fossil.backends.mesa.locating import FORCE_FAMILY, locate
from fossil.backends.vulkan.compiler import VulkanCompiler, is_chip
from fossil.backends.vulkan.device import Gpu
from fossil.errors import UserError
from fossil_datasets import Pipeline

if TYPE_CHECKING:
    from fossil.backends.mesa.verifier import Releases
    from fossil_check.verdict import Verdict


class MesaCompiler(VulkanCompiler):
    no_device_advice = (
        "check that the driver and its shim are of one build, and that it supports the --target"
    )

    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        self.driver = driver_of(target) or RADV
        installation = locate(self.driver, options, os.environ)
        self._chip = installation.chip_value(target) or target
        if installation.shim:
            os.environ.pop(FORCE_FAMILY, None)
            self.driver.refuse_rivals(target, os.environ)
        super().__init__(target, {**options, "icd": str(installation.library)})

    def choose(self, gpus: list[Gpu]) -> Gpu:
        for gpu in gpus:
            # Only RADV always has the chip in the device's name.
            if gpu.properties["driverID"] == self.driver.id and (
                self.driver is not RADV or is_chip(gpu, self._chip)
            ):
                return gpu
        found = "; ".join(f"{gpu.name} ({gpu.driver})" for gpu in gpus)
        raise UserError(
            f"found {found} in place of {self.driver.name}'s {self.target}; {self.no_device_advice}"
        )

    def verify(self, content: Pipeline, request: VerifyRequest) -> "list[Verdict] | list[Row]":
        from fossil.backends.mesa.verifier import verify_pipeline  # only `verify` pays for numpy

        content = self.as_compiled(content)
        return verify_pipeline(content, self.all_listings, self.target, self.releases, request)

    def code_to_verify(self, content: Pipeline) -> bytes | None:
        from fossil.backends.mesa.verifier import packed_code

        return packed_code(self.as_compiled(content), self.all_listings, self.target, self.releases)

    @cached_property
    def releases(self) -> "Releases":
        from fossil.backends.mesa.calibration import releases_for

        return releases_for(self.version, self.target, self.all_listings)

    def all_listings(self, content: Pipeline) -> tuple[list[Row], list[Listing]]:
        """With those of the stages that only complete a loose shader's pipeline."""
        return self._replay(content, with_listings=True, with_companions=True)
