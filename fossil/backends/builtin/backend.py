"""The built-in compiler as a back end: the parent's side."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fossil.backends.base import TARGETS, Backend
from fossil.config.configuration import Configuration
from fossil.errors import UserError
from fossil_reports.statistics import ORDER_2020

if TYPE_CHECKING:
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
    if text not in map(str, range(1, default + 1)):
        raise UserError(f"{name}={text}: give a number of registers from 1 to {default}")
    return int(text)


class Builtin(Backend):
    summary = "Our own SPIR-V to AMD compiler"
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

    def python_path(self) -> Sequence[str]:
        return [self.options[SOURCE]] if SOURCE in self.options else []

    def targets(self, requested: Sequence[str]) -> list[str]:
        return [known_target(chip) for chip in super().targets(requested)]


def known_target(name: str) -> str:
    """The chip's name, for either name of a target."""
    for chip, processor in TARGETS.items():
        if name.strip().lower() in (chip, processor):
            return chip
    known = ", ".join(f"{chip} ({processor})" for chip, processor in TARGETS.items())
    raise UserError(f"the built-in compiler has no target {name!r}. Its targets: {known}")
