"""fossil.toml: a project's default corpora and targets, named configurations and compilers built from git."""

import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import Any

from fossil.config.source_rules import source_rules
from fossil.config.toml_values import TOP_KEYS, check_keys, path_in, strings
from fossil.errors import UserError
from fossil_datasets.loose.rules import SourceRule
from fossil_reports.errors import ReportError
from fossil_reports.formats.headings import check_heading

FILE_NAME = "fossil.toml"
MAX_FILE_BYTES = 1 << 20

_COMPILER_KEYS = ("repository", "recipe", "setup", "build", "artifacts", "configuration")
_COMMAND_LINES = ("run", "args", "depends")
_NAME = re.compile(r"\w[\w.+-]*")


@dataclass(frozen=True)
class Recipe:
    """How to turn a revision of a repository into a configuration that runs."""

    name: str
    repository: Path
    setup: tuple[str, ...]
    build: tuple[str, ...]
    artifacts: tuple[str, ...]
    configuration: tuple[str, ...]  # Words, in which {artifacts} stands for the folder of kept files.
    is_mesa: bool = False  # Then the commands and artifacts that it leaves out follow from the targets.


@dataclass(frozen=True)
class Settings:
    path: Path | None = None
    corpus: tuple[Path, ...] = ()
    targets: tuple[str, ...] = ()
    heading: str | None = None
    configurations: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    compilers: Mapping[str, Recipe] = field(default_factory=dict)
    statistics: Mapping[str, Any] = field(default_factory=dict)  # As written: fossil_reports interprets it.
    shaders: tuple[SourceRule, ...] = ()

    def expand(self, words: list[str]) -> list[str]:
        """Replace a leading configuration name with its words. The caller's own words come last, and win."""
        seen: list[str] = []
        while words and words[0] in self.configurations:
            if words[0] in seen:
                cycle = " -> ".join([*seen, words[0]])
                raise UserError(f"{self.path}: configurations refer to each other: {cycle}")
            seen.append(words[0])
            words = override(list(self.configurations[words[0]]), words[1:])
        return words


def override(words: list[str], later: list[str]) -> list[str]:
    """Append `key=value` words to a configuration, dropping the earlier values of the same keys."""

    def key(word: str) -> str:
        return word.partition("=")[0].removeprefix("env.")

    replaced = {key(word) for word in later}
    return [words[0], *(word for word in words[1:] if key(word) not in replaced), *later]


def substitute(words: Sequence[str], placeholder: str, path: str) -> list[str]:
    """Fill in a path. It stays one argument inside the options that are command lines themselves."""
    filled = []
    for word in words:
        key, _, value = word.partition("=")
        if key in _COMMAND_LINES and placeholder in value:
            arguments = (each.replace(placeholder, path) for each in split_option(key, value))
            filled.append(f"{key}={shlex.join(arguments)}")
        else:
            filled.append(word.replace(placeholder, path))
    return filled


def split_option(name: str, value: str) -> list[str]:
    try:
        return shlex.split(value)
    except ValueError as error:
        raise UserError(f"cannot read {name}={value}: {str(error).lower()}") from None


def load_settings(start: Path | None = None) -> Settings:
    """Read the fossil.toml in `start` (the current folder) or the nearest folder above. None is no error."""
    start = (start or Path.cwd()).absolute()
    for folder in (start, *start.parents):
        if (folder / FILE_NAME).is_file():
            return read_settings(folder / FILE_NAME)
    return Settings()


def read_settings(path: Path) -> Settings:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"the file is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        return _settings(path, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{path}: values are nested too deeply") from None
    except (OSError, ValueError, ReportError) as error:
        raise UserError(f"{path}: {error}") from None


def shipped_recipes() -> dict[str, Any]:
    return tomllib.loads(
        resources.files("fossil.config").joinpath("recipes.toml").read_text(encoding="utf-8")
    )


def _settings(path: Path, document: dict[str, Any]) -> Settings:
    check_keys(document, TOP_KEYS, "")
    configurations = {
        name: _words(text, f"configurations.{name}", path.parent)
        for name, text in _table(document, "configurations").items()
    }
    compilers = {
        name: _recipe(name, table, path.parent) for name, table in _table(document, "compilers").items()
    }
    for name in (*configurations, *compilers):
        if not _NAME.fullmatch(name):
            raise ValueError(f"the name {name!r} must be one word of letters, digits, '_', '.', '+' and '-'")
        if name in configurations and name in compilers:
            raise ValueError(f"{name!r} names both a configuration and a compiler. Rename one.")
    return Settings(
        path=path,
        corpus=tuple(path_in(path.parent, text) for text in strings(document, "corpus", "")),
        targets=strings(document, "targets", ""),
        heading=_heading(document.get("heading")),
        configurations=configurations,
        compilers=compilers,
        statistics=_table(document, "statistics"),
        shaders=source_rules(document.get("shaders", []), path.parent),
    )


def _heading(template: object) -> str | None:
    if template is None:
        return None
    if not isinstance(template, str):
        raise ValueError('heading must be a string such as "Foz-DB {Target}:"')
    check_heading(template)
    return template


def _recipe(name: str, table: object, folder: Path) -> Recipe:
    where = f"compilers.{name}."
    if not isinstance(table, dict):
        raise ValueError(f"compilers.{name} must be a table: write [compilers.{name}]")
    check_keys(table, _COMPILER_KEYS, where)
    if "recipe" in table:
        recipes = shipped_recipes()
        if not isinstance(table["recipe"], str) or table["recipe"] not in recipes:
            raise ValueError(f"{where}recipe: {table['recipe']!r} is unknown. Known: {', '.join(recipes)}")
        table = recipes[table["recipe"]] | table
    is_mesa = table.get("recipe") in ("mesa", "radv")
    for key in ("repository", "artifacts", "configuration"):
        if not table.get(key) and not (is_mesa and key == "artifacts"):
            raise ValueError(f"{where}{key} is missing")
    if not isinstance(table["repository"], str):
        raise ValueError(f"{where}repository must be a path in quotes")
    artifacts = strings(table, "artifacts", where)
    for pattern in map(PurePosixPath, artifacts):
        if pattern.is_absolute() or ".." in pattern.parts or not pattern.parts:
            raise ValueError(f"{where}artifacts: '{pattern}' must name something below the repository's root")
    configuration = _words(table["configuration"], f"{where}configuration", folder)
    if not any("{artifacts}" in word for word in configuration):
        raise ValueError(f"{where}configuration must use {{artifacts}}, or every revision would run the same")
    return Recipe(
        name=name,
        repository=path_in(folder, table["repository"]),
        setup=strings(table, "setup", where),
        build=strings(table, "build", where),
        artifacts=artifacts,
        configuration=configuration,
        is_mesa=is_mesa,
    )


def _table(document: Mapping[str, Any], key: str) -> dict[str, Any]:
    table = document.get(key, {})
    if not isinstance(table, dict):
        raise ValueError(f"{key} must be a table: write [{key}]")
    for misplaced in ("corpus", "targets", "heading"):
        # A configuration may have been called `heading` before that was a key.
        if misplaced in table and (misplaced != "heading" or "{target}" in str(table[misplaced]).lower()):
            raise ValueError(f"{misplaced} stands inside [{key}]. It belongs above the first [table].")
    return table


def _words(text: object, where: str, folder: Path) -> tuple[str, ...]:
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f'{where} must be a string such as "radv ACO_DEBUG=nosched"')
    if "\N{NO-BREAK SPACE}" in text:
        raise ValueError(f"{where} has a no-break space, which does not separate words. Type a plain one.")
    try:
        return tuple(substitute(shlex.split(text), "{root}", str(folder)))
    except (ValueError, UserError) as error:
        raise ValueError(f"{where}: {error}") from None
