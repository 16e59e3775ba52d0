"""One of Mesa's OpenGL drivers in a worker."""

import os
from collections.abc import Mapping
from pkgutil import resolve_name

from fossil.backends.mesa.drivers import OPENGL_DRIVERS
from fossil.backends.mesa.locating import gallium_of, locate
from fossil.backends.opengl.compiler import OpenGlCompiler, Wanted


class MesaOpenGlCompiler(OpenGlCompiler):
    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        driver = next(each for each in OPENGL_DRIVERS if each.chip_value(target))
        egl = locate(driver, options, os.environ).library
        driver.refuse_rivals(target, os.environ)
        dump = resolve_name(f"fossil.backends.opengl.code:{driver.dump}") if driver.dump else None
        wanted = Wanted(egl, gallium_of(egl), (driver.name, *driver.loader_names), dump)
        super().__init__(target, options, wanted)
