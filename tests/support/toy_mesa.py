"""A Meson project laid out as Mesa is, whose "build" copies Mesa 26's drivers."""

from pathlib import PurePath

from fossil.backends.mesa.drivers import ANV, RADEONSI, RADV, TURNIP
from tests.support import needs
from tests.support.toy_repository import Checkout

SAME_CODE = "<driconf></driconf>\n"
OTHER_CODE = """\
<driconf><device><application name="all">
  <option name="radv_invariant_geom" value="true"/>
  <option name="radv_split_fma" value="true"/>
  <option name="radv_disable_aniso_single_level" value="true"/>
  <option name="radeonsi_clear_lds" value="true"/>
</application></device></driconf>
"""
_OPTIONS = {
    "array": ("vulkan-drivers", "gallium-drivers", "platforms", "tools"),
    "string": (
        "llvm",
        "opengl",
        "glx",
        "egl",
        "gbm",
        "gles1",
        "gles2",
        "glvnd",
        "gallium-va",
        "draw-use-llvm",
    ),
}
_WITH_RADEONSI = "get_option('gallium-drivers').contains('radeonsi')"


class ToyMesa(Checkout):
    def __init__(self, root):
        super().__init__(root)
        for program in ("meson", "ninja"):
            needs.program(program)
        self.write("VERSION", "26.1.6\n")
        self.write("src/compiler/nir/nir.h", "")
        self.write("src/util/xmlconfig.c", 'os_get_option("DRIRC_CONFIGDIR")\n')
        self.write("src/util/00-radv-defaults.conf", SAME_CODE)
        options = (
            f"option('{name}', type: '{kind}')\n" for kind, names in _OPTIONS.items() for name in names
        )
        self.write("meson_options.txt", "".join(options))
        self.project = "project('mesa')\n"
        for driver in (RADV, ANV, TURNIP):
            wanted = f"get_option('vulkan-drivers').contains('{driver.meson_name}')"
            self._copy(wanted, driver.library)
            self._copy(wanted + f" or {_WITH_RADEONSI}" * (driver is RADV), driver.shim)
        [gallium] = needs.mesa26_libraries().glob("libgallium-*.so")
        self._copy(_WITH_RADEONSI, PurePath("src/gallium/targets/dri", gallium.name))
        self._copy(_WITH_RADEONSI, RADEONSI.library, "libEGL_mesa.so.0", after_the_last=True)
        self.write("meson.build", self.project)
        self.commit("Mesa")

    def _copy(self, condition, path, origin=None, after_the_last=False):
        self.project += f"if {condition}\nsubdir('{path.parent}')\nendif\n"
        command = f"['cp', '{needs.mesa26_libraries() / (origin or path.name)}', '@OUTPUT@']"
        depends = ", depends: last" * after_the_last
        target = f"last = custom_target(output: '{path.name}', command: {command}{depends})\n"
        self.write(path.parent / "meson.build", target)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)
