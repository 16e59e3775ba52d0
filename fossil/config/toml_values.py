"""Checked values out of fossil.toml's tables. A ValueError names the key; the caller adds the file."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

TOP_KEYS = ("corpus", "targets", "heading", "configurations", "compilers", "statistics", "shaders")


def check_keys(table: Mapping[str, Any], known: Collection[str], where: str) -> None:
    for key in table:
        if key not in known:
            hint = ". It belongs above the first [table]" if where and key in TOP_KEYS else ""
            raise ValueError(f"unknown key {where}{key}{hint}. Known: {', '.join(known)}")


def strings(table: Mapping[str, Any], key: str, where: str) -> tuple[str, ...]:
    value = table.get(key, [])
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) and item.strip() for item in items):
        raise ValueError(f"{where}{key} must be a string or a list of strings, none of them empty")
    return tuple(items)


def path_in(folder: Path, text: str) -> Path:
    try:
        return (folder / Path(text).expanduser()).resolve()
    except RuntimeError as error:
        raise ValueError(f"{text}: {error}") from None
