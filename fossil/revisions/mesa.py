"""Building the drivers and shims that some targets need, from Mesa 22 on.

    builds/mesa-KEY/DRIVERS/            as in `builds`, configured for these drivers
    builds/mesa-KEY/DRIVERS/kept/TREE-DRIVERS/build/

Both levels also serve any request for fewer drivers, so leaving out a target builds nothing anew.
"""

import re
import shlex
import shutil
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePath

from fossil.backends.base import DEFAULT_TARGET, KnownTarget
from fossil.backends.mesa.backend import described
from fossil.backends.mesa.drivers import DRIVERS, NVK, RADEONSI, RADV, Driver, drivers_for, unknown_target
from fossil.backends.vulkan import drirc
from fossil.config.fossil_toml import Recipe
from fossil.errors import UserError
from fossil.revisions.builds import Build, Builder, BuildError, digest
from fossil.revisions.mesa_dependencies import cure_for
from fossil.system.libraries import holds_text
from fossil_reports.names.apis import Api
from fossil_reports.names.chips import target_name

_OPTIONS = ("-Dbuildtype=release", "-Dplatforms=", "-Dglx=disabled", "-Dgbm=disabled", "-Dgles1=disabled")
_WITHOUT_OPENGL = ("-Dopengl=false", "-Degl=disabled", "-Dgles2=disabled")
_WITH_OPENGL = (
    "-Dopengl=true", "-Degl=enabled", "-Dgles2=enabled", "-Dglvnd=disabled", "-Dgallium-va=disabled",
    "-Ddraw-use-llvm=false",
)  # fmt: skip
_FIRST_WITH_OPENGL = (24, 2)
"""Before it, EGL looked for its drivers where they would be installed."""
_GALLIUM = "build/src/gallium/targets/dri/libgallium-*.so"
_SHARED_GLAPI = "src/mapi/shared-glapi/libglapi.so.0.0.0"
_DRIRC_FILES = (
    "src/util/*.conf",
    "src/*/vulkan/*.conf",
    "build/src/util/*.conf",
    "build/src/*/vulkan/*.conf",
)
_NAMING_STATISTICS = ("*stats*", "src/*/vulkan/*", "src/amd/compiler/aco_interface.cpp")
_FAILED_ON_LLVM = re.compile(
    r"^FAILED: .*(/llvm/|_llvm|aco_print_asm)|ERROR: .*llvm", re.MULTILINE | re.IGNORECASE
)


def is_checkout(folder: Path) -> bool:
    return all((folder / name).exists() for name in (".git", "VERSION", "meson.build", "src/compiler/nir"))


def chips_in(source: Path) -> dict[Driver, list[str]]:
    """The targets that a build of this source would take, as far as its tables tell."""
    chips = {}
    for driver in (each for each in DRIVERS if (source / each.sources).is_dir()):
        table = next((path for pattern in driver.chip_tables for path in source.glob(pattern)), None)
        words = set(re.findall(r"[\w-]+", table.read_text(errors="replace").lower())) if table else None
        chips[driver] = [chip for chip, value in driver.chips.items() if words is None or value in words]
    return chips


def known_targets(recipe: Recipe) -> list[KnownTarget]:
    chips = chips_in(recipe.repository)
    return described(
        {driver: chips[driver] for driver in chips if driver is RADV or not _is_radv_only(recipe)}
    )


def _is_radv_only(recipe: Recipe) -> bool:
    return recipe.configuration[0] != "mesa"


def drivers_to_build(recipe: Recipe, targets: Sequence[str], apis: Collection[Api]) -> list[Driver]:
    needed = []
    apis = [Api.VULKAN] if _is_radv_only(recipe) else apis
    for target in [target_name(name) for value in targets for name in value.split(",")] or [DEFAULT_TARGET]:
        drivers = drivers_for(target, apis) or ([RADV] if _is_radv_only(recipe) else [])
        if not drivers:
            raise unknown_target(target, chips_in(recipe.repository))
        if drivers != [RADV] and _is_radv_only(recipe):
            raise UserError(
                f'{target} needs {drivers[0].name}, and {recipe.name} is RADV alone. Use recipe = "mesa".'
            )
        needed += drivers
    if not any(driver.api in apis for driver in needed):
        api = needed[0].api
        raise UserError(f"these targets have only {api.title}, and the corpus has no {api.noun}")
    return [driver for driver in DRIVERS if driver in needed]


class MesaBuilder(Builder):
    """The recipe's own `setup` and `build`, if it has any, replace ours."""

    def __init__(
        self,
        recipe: Recipe,
        builds: Path,
        note: Callable[[str], None],
        drivers: list[Driver],
        switches: Sequence[str],
    ) -> None:
        self._drivers = drivers
        self._switches = switches
        super().__init__(recipe, builds, note, _NAMING_STATISTICS)

    def folder_in(self, builds: Path) -> Path:
        key = digest(
            str(self.repository.shared_folder()), *self.recipe.setup, *self.recipe.build, self.toolchain
        )
        return self._serving(builds / "-".join(["mesa", key, *self._switches]), "", "set-up")

    def kept_folder(self, tree: str) -> Path:
        own = f"{digest(self.recipe.artifacts)[:4]}-" if self.recipe.artifacts else ""
        return self._serving(self.folder / "kept", f"{tree[:16]}-{own}", "build")

    def patterns(self) -> list[str]:
        paths = [*(driver.library for driver in self._drivers), *self._shims()]
        patterns = [f"build/{path}" for path in dict.fromkeys(paths)]
        if self._has_opengl:
            patterns.append(_GALLIUM)
            if holds_text(self._ninja_file, f"build {_SHARED_GLAPI}:"):  # Until Mesa 25.0.
                patterns.append(f"build/{_SHARED_GLAPI.removesuffix('.0.0')}")
        return [*patterns, *self.recipe.artifacts]

    def make(self, build: Build) -> None:
        # A release builds only with the LLVMs of its time. ACO needs none, except to disassemble.
        without_llvm = self.folder / f"no-llvm-for-{self._release()}"
        try:
            self._make(build, "disabled" if without_llvm.exists() else "auto")
        except BuildError as with_llvm:
            is_amd = RADV in self._drivers or RADEONSI in self._drivers
            optional = is_amd and not self.recipe.setup and not without_llvm.exists()
            if not optional or not _FAILED_ON_LLVM.search(build.last_output()):
                raise
            try:
                self._make(build, "disabled")
            except BuildError:
                raise with_llvm from None
            without_llvm.touch()
            self.note(
                "Built without LLVM, since this Mesa cannot use the installed one; explain will show ACO's IR"
            )

    def complete(self, staging: Path) -> None:
        self._copy_drirc_files(staging / "build/share/drirc.d")

    @property
    def _has_opengl(self) -> bool:
        return any(driver.api is Api.OPENGL for driver in self._drivers)

    @property
    def _ninja_file(self) -> Path:
        return self.worktree / "build/build.ninja"

    def _shims(self) -> list[PurePath]:
        """Early releases lack some."""
        return [each.shim for each in self._drivers if holds_text(self._ninja_file, f"build {each.shim}:")]

    def _serving(self, parent: Path, prefix: str, sign_of_use: str) -> Path:
        """The existing folder with the fewest drivers that has ours; else a new one for just ours."""
        ours = sorted(driver.build_name for driver in self._drivers)
        existing = [
            path.parent.name.removeprefix(prefix).split("+")
            for path in parent.glob(f"{prefix}*/{sign_of_use}")
        ]
        serving = [names for names in existing if set(ours) <= set(names)]
        return parent / (prefix + "+".join(min(serving, key=lambda names: (len(names), names), default=ours)))

    def _make(self, build: Build, llvm: str) -> None:
        try:
            if self.recipe.setup:
                self.set_up_once(build)
            else:
                self._configure(build, llvm)
            for command in self.recipe.build or [_ninja([driver.library for driver in self._drivers])]:
                build.run(command)
            # Only now has ninja brought its list of targets up to date.
            if shims := self._shims():
                build.run(_ninja(shims))
        except BuildError as error:
            raise BuildError(cure_for(build.last_output()) or str(error)) from None

    def _configure(self, build: Build, llvm: str) -> None:
        drivers = [each for each in DRIVERS if each.build_name in self.folder.name.split("+")]
        tools = dict.fromkeys(tool for each in drivers for tool in each.tools)
        names = {api: sorted(each.meson_name for each in drivers if each.api is api) for api in Api}
        if tuple(map(int, self._release().split("."))) < _FIRST_WITH_OPENGL:
            if self._has_opengl:
                raise UserError(
                    f"OpenGL drivers are built from Mesa 24.2 on, and this is {self._release()}. "
                    "Leave the .shader_test files out of --corpus"
                )
            names[Api.OPENGL] = []
        options = [
            f"-Dvulkan-drivers={','.join(names[Api.VULKAN])}",
            f"-Dgallium-drivers={','.join(names[Api.OPENGL])}",
            f"-Dtools={','.join(tools)}",
            f"-Dllvm={llvm}",
            f"-Db_ndebug={str('assertions' not in self._switches).lower()}",
            *_OPTIONS,
            *(_WITH_OPENGL if names[Api.OPENGL] else _WITHOUT_OPENGL),
            *["-Ddebug=true"] * ("debuginfo" in self._switches),
            # NVK needs Rust crates. All else that Meson would fetch is for tools that we do not build.
            f"--wrap-mode={'default' if NVK in drivers else 'nodownload'}",
            *self._drirc_option(),
        ]
        marker = self.folder / "set-up"
        release, _, earlier = (marker.read_text() if marker.exists() else "").partition("\n")
        if release != self._release():  # Options come and go, and Meson stumbles over the stored ones.
            shutil.rmtree(self.worktree / "build", ignore_errors=True)
        if not self._ninja_file.exists() or earlier != shlex.join(options):
            again = ["--reconfigure"] if self._ninja_file.exists() else []
            build.run(shlex.join(["meson", "setup", *again, "build", *options]))
            marker.write_text(f"{self._release()}\n{shlex.join(options)}")

    def _release(self) -> str:
        version = self.worktree / "VERSION"
        found = re.match(r"\d+\.\d+", version.read_text(errors="replace")) if version.is_file() else None
        if not found:
            raise BuildError("it has no VERSION file, so it is not Mesa")
        return found[0]

    def _drirc_option(self) -> list[str]:
        """An old release reads its drirc files only from where it was configured to."""
        if holds_text(self.worktree / "src/util/xmlconfig.c", drirc.VARIABLE):
            return []
        data = self.folder / "share" / digest(*(path.read_bytes().hex() for path in self._drirc_files()))
        self._copy_drirc_files(data / "drirc.d")
        return [f"-Ddatadir={data}"]

    def _drirc_files(self) -> list[Path]:
        return [path for pattern in _DRIRC_FILES for path in sorted(self.worktree.glob(pattern))]

    def _copy_drirc_files(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for path in self._drirc_files():
            shutil.copyfile(path, folder / path.name)


def _ninja(targets: Sequence[object]) -> str:
    return shlex.join(["ninja", "-C", "build", *dict.fromkeys(map(str, targets))])
