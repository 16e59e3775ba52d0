"""A Meson project laid out as Mesa is, whose "build" copies Mesa 26's drivers."""

from fossil.backends.mesa.drivers import ANV, RADV, TURNIP
from tests.support import needs
from tests.support.toy_repository import Checkout

SAME_CODE = "<driconf></driconf>\n"
OTHER_CODE = """\
<driconf><device><application name="all">
  <option name="radv_invariant_geom" value="true"/>
  <option name="radv_split_fma" value="true"/>
  <option name="radv_disable_aniso_single_level" value="true"/>
</application></device></driconf>
"""
_OPTIONS = {
    "array": ("vulkan-drivers", "gallium-drivers", "platforms", "tools"),
    "string": ("llvm", "opengl", "glx", "egl", "gbm", "gles1", "gles2"),
}
_COPY = "custom_target(output: '{name}', command: ['cp', '{origin}', '@OUTPUT@'])\n"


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
            self.project += f"if get_option('vulkan-drivers').contains('{driver.meson_name}')\n"
            for path in (driver.library, driver.shim):
                self.project += f"subdir('{path.parent}')\n"
                origin = needs.mesa26_libraries() / path.name
                self.write(path.parent / "meson.build", _COPY.format(name=path.name, origin=origin))
            self.project += "endif\n"
        self.write("meson.build", self.project)
        self.commit("Mesa")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)
