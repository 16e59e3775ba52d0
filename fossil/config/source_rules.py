"""The [[shaders]] tables of fossil.toml, which say how to compile GLSL and HLSL sources."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fossil.config.toml_values import check_keys, path_in, strings
from fossil_datasets.loose.rules import LANGUAGES, STAGE_WORDS, STAGES, SourceOptions, SourceRule

_KEYS = ("files", "stage", "language", "entry", "defines", "include")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def source_rules(tables: object, folder: Path) -> tuple[SourceRule, ...]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError("shaders must be a list of tables: write [[shaders]], with two pairs of brackets")
    return tuple(_rule(table, folder) for table in tables)


def _rule(table: Mapping[str, Any], folder: Path) -> SourceRule:
    check_keys(table, _KEYS, "shaders.")
    files = strings(table, "files", "shaders.")
    if not files:
        raise ValueError('shaders.files is missing; write, say, files = "*.glsl"')
    stage, language, entry = (_word(table, key) for key in ("stage", "language", "entry"))
    if stage and stage.lower() not in STAGES:
        raise ValueError(f"shaders.stage: {stage!r} is unknown. Known: {', '.join(STAGE_WORDS)}")
    if language and language.lower() not in LANGUAGES:
        raise ValueError(f"shaders.language: {language!r} is unknown. Known: {', '.join(LANGUAGES)}")
    include = tuple(path_in(folder, text) for text in strings(table, "include", "shaders."))
    options = SourceOptions(STAGES.get(stage.lower(), ""), language.lower(), entry, _defines(table), include)
    return SourceRule(tuple(_glob(text, folder) for text in files), options)


def _word(table: Mapping[str, Any], key: str) -> str:
    word = table.get(key, "")
    if not isinstance(word, str) or (key in table and not _IDENTIFIER.fullmatch(word)):
        raise ValueError(f"shaders.{key} must be one word in quotes")
    return word


def _defines(table: Mapping[str, Any]) -> dict[str, str]:
    """From a table, or from a list of `NAME=VALUE` and `NAME` as a compiler's -D takes them."""
    given = table.get("defines")
    if not isinstance(given, dict):
        parts = (text.partition("=") for text in strings(table, "defines", "shaders."))
        given = {name.strip(): value if equals else 1 for name, equals, value in parts}
    defines = {name: str(int(value) if isinstance(value, bool) else value) for name, value in given.items()}
    for name, text in defines.items():
        if not _IDENTIFIER.fullmatch(name):
            raise ValueError(f"shaders.defines: {name!r} is not the name of a macro")
        if not isinstance(given[name], str | int | float) or not text.isprintable():
            raise ValueError(f"shaders.defines: {name} must be a number or one line of text")
    return defines


def _glob(text: str, folder: Path) -> Path:
    if "/" not in text and text not in (".", ".."):
        return Path(text)
    return Path(os.path.normpath(Path(glob.escape(str(folder)), os.path.expanduser(text))))
