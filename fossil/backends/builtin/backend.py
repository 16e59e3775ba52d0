"""The built-in compiler as a back end: the parent's side."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fossil.backends.base import Backend, KnownTarget
from fossil.config.configuration import Configuration
from fossil.errors import UserError
from fossil_reports.names.chips import other_names, target_name
from fossil_reports.names.statistics import ORDER_2020

if TYPE_CHECKING:
    from fossil_compiler.isa.targets import Target
    from fossil_compiler.options import Options

SOURCE = "source"


def compiler_options(settings: Mapping[str, str]) -> "Options":
    """The options of whichever fossil_compiler this process imports."""
    from fossil_compiler.options import Options

    defaults = {option.name: option.default for option in fields(Options)}
    values: dict[str, Any] = {}
    for name, text in settings.items():
        if name not in defaults:
            raise UserError(f"builtin has no option {name!r}. Its options: {', '.join(defaults)}")
        values[name] = _value(name, text, defaults[name])
    return Options(**values)


def _value(name: str, text: str, default: Any) -> bool | int:
    if isinstance(default, bool):
        if text.lower() not in ("on", "off"):
            raise UserError(f"{name}={text}: a switch is on or off")
        return text.lower() == "on"
    if name == "wave":
        if text not in ("32", "64"):
            raise UserError(f"wave={text}: a wave has 32 or 64 lanes")
    elif text not in map(str, range(1, default + 1)):
        raise UserError(f"{name}={text}: give a number of registers from 1 to {default}")
    return int(text)


class Builtin(Backend):
    summary = "Our own SPIR-V to AMD compiler"
    verifiable = True
    tells_unread_options = True
    compiler = "fossil.backends.builtin.compiler:BuiltinCompiler"
    statistic_order = ORDER_2020

    def __init__(self, configuration: Configuration) -> None:
        super().__init__(configuration)
        if SOURCE not in self.options:
            compiler_options(self.options)
            return
        # Another revision has its own switches, which only its worker can check.
        folder = Path(self.options[SOURCE]).absolute()
        if not (folder / "fossil_compiler" / "pipeline.py").is_file():
            raise UserError(f"{SOURCE}={self.options[SOURCE]}: that folder holds no fossil_compiler package")
        self.options[SOURCE] = str(folder)

    def known_options(self) -> None:
        return None

    def places(self, target: str) -> dict[str, str]:
        return dict.fromkeys(self.python_sources(), SOURCE)

    def python_sources(self) -> Sequence[str]:
        return [self.options[SOURCE]] if SOURCE in self.options else []

    def targets(self, requested: Sequence[str]) -> list[str]:
        chips = super().targets(requested)
        if SOURCE not in self.options:  # Another revision has its own, which only its worker can check.
            for chip in chips:
                compiler_target(chip, self.options)
        return chips

    def known_targets(self) -> list[KnownTarget]:
        chips = () if SOURCE in self.options else _compiler_targets()
        return [KnownTarget(chip, other_names(chip)) for chip in chips]


def _compiler_targets() -> "dict[str, Target]":
    """By chip, of whichever fossil_compiler this process imports."""
    from fossil_compiler.isa.targets import TARGETS

    return {target_name(target.name): target for target in TARGETS.values()}


def compiler_target(name: str, settings: Mapping[str, str]) -> "Target":
    targets, chip = _compiler_targets(), target_name(name)
    if chip not in targets:
        known = ", ".join(f"{chip} ({each.name})" for chip, each in targets.items())
        raise UserError(f"the built-in compiler has no target {name!r}. Its targets: {known}")
    if "wave" in settings and int(settings["wave"]) not in targets[chip].wave_sizes:
        raise UserError(f"wave={settings['wave']}: {chip} has only waves of 64 lanes")
    return targets[chip]
