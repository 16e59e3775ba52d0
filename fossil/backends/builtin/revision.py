"""Another revision's compiler in this process. Everything else, the checker too, stays the installed one."""

import sys
from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

Record = TypeVar("Record")


def load_compiler(folder: str) -> None:
    """From now on `fossil_compiler` is the folder's, and reads SPIR-V with the folder's reader."""
    _unload("fossil_compiler")
    installed_reader = _unload("fossil_spirv")
    sys.path.insert(0, folder)
    try:
        import_module("fossil_compiler.pipeline")
    finally:
        sys.path.remove(folder)
        _unload("fossil_spirv")
        sys.modules.update(installed_reader)


def _unload(package: str) -> Mapping[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == package}


def as_record(kind: type[Record], record: Any, **values: object) -> Record:
    """The same record as another revision declares it, which may be with fewer or more fields."""
    given = {each.name: getattr(record, each.name) for each in fields(record)} | values
    return kind(**{name: value for name, value in given.items() if name in _field_names(kind)})


def unknown_fields(kind: type[Any], record: Any) -> list[str]:
    return [
        each.name
        for each in fields(record)
        if each.name not in _field_names(kind) and getattr(record, each.name)
    ]


def _field_names(kind: Any) -> set[str]:
    return {each.name for each in fields(kind)}
