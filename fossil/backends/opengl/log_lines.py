"""One shader's line in a shader-db log or from a driver, in the three forms that Mesa's drivers print."""

import re
from functools import lru_cache
from typing import NamedTuple

from fossil_reports.names.figures import Number
from fossil_reports.names.stages import stage_name
from fossil_reports.names.statistics import FIXED_COLUMNS, SUBGROUP_SIZE, code_hash_column, statistic_name

_UP_TO_THE_LAST_STAGE = re.compile(r"(.*) shader:\s")
_STAGE_AND_FIELDS = re.compile(r" - (.+?) shader:\s+(.*)")
_AMOUNTS = re.compile(r"-?\d[-+\d.,:eE]*")
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?([eE][-+]?\d{1,2})?")
_COMPACTED = re.compile(r"compacted \d+ to (.*)")

_RADEONSI, _NOUVEAU = " - Shader Stats: ", " - type: "
_NAME_AND_VALUE = re.compile(r"([A-Za-z][\w ]{0,40}): (-?\d{1,18})(?:,? |,?$)")
_STAGE_AND_WAVE = re.compile(r"\((\w+), W(\d+)\)$")
_RADEONSI_NAMES = {"Max Waves": "MaxWaves"}
_RADEONSI_STAGES = {"PS": "FS", "TS": "task", "MS": "mesh"}
# The size of the shader's entry in the disk cache, which says nothing about its code.
_NOT_OF_THE_CODE = "cached"


class Result(NamedTuple):
    path: str
    stage: str
    """nouveau's is a number, such as `type 4`."""
    values: dict[str, Number | str]
    """The statistics, and `code_hash` if the line has one."""


def read_line(line: str) -> Result | None:
    """None for any other line. A ValueError holds the part of a result that cannot be read."""
    if _RADEONSI in line:
        return _radeonsi(line)
    if "Shader Stats:" in line:
        raise ValueError(line[:60])
    if _NOUVEAU in line:
        return _nouveau(line)
    return _common(line) if " shader:" in line else None


def _common(line: str) -> Result | None:
    """`PATH - FS shader: 10 inst, 3:4 spills:fills`"""
    # One pattern for all of it would take quadratic time.
    head = _UP_TO_THE_LAST_STAGE.match(line)
    path = head[1].rpartition(" - ")[0] if head else ""
    match = _STAGE_AND_FIELDS.match(line, len(path))
    if not path or match is None:
        return None
    stage, fields = match.groups()
    if " shader:" in path:
        raise ValueError(path.rpartition(", ")[2][:60])
    pairs = [pair for field in fields.split(", ") for pair in _field(field)]
    values = dict(pairs)
    if len(values) < len(pairs):
        raise ValueError(fields[-60:])
    return Result(path, stage_name(stage), values) if values else None


def _radeonsi(line: str) -> Result:
    """`PATH - Shader Stats: SGPRS: 24 Code Size: 400 (PS, W64)`. Older versions name no stage."""
    path, _, text = line.partition(_RADEONSI)
    ending = _STAGE_AND_WAVE.search(text)
    values: dict[str, Number | str] = {
        _radeonsis_name(word): value
        for word, value in _named_values(text[: ending.start()] if ending else text).items()
    }
    if not ending:
        return Result(path, "shader", values)
    stage = stage_name(_RADEONSI_STAGES.get(ending[1], ending[1]))
    return Result(path, stage, {**values, SUBGROUP_SIZE: int(ending[2])})


@lru_cache
def _radeonsis_name(word: str) -> str:
    return _RADEONSI_NAMES.get(word) or statistic_name(word) or word


def _nouveau(line: str) -> Result:
    """`PATH - type: 4, gpr: 6, inst: 40`"""
    path, _, text = line.partition(_NOUVEAU)
    found = _named_values(f"type: {text}")
    stage = found.pop("type")
    values: dict[str, Number | str] = {
        _name(word): n for word, n in found.items() if word != _NOT_OF_THE_CODE
    }
    if not values:
        raise ValueError(text)
    return Result(path, f"type {stage}", values)


def _named_values(text: str) -> dict[str, int]:
    values: dict[str, int] = {}
    at = 0
    while at < len(text) or not values:
        match = _NAME_AND_VALUE.match(text, at)
        if match is None or match[1] in values:
            raise ValueError(text[at : at + 60])
        values[match[1]], at = int(match[2]), match.end()
    return values


@lru_cache(maxsize=1 << 16)
def _field(field: str) -> tuple[tuple[str, Number | str], ...]:
    """The statistics in `3:4 spills:fills`; none in prose such as `scheduled with mode top-down`."""
    field = field.strip()
    if compacted := _COMPACTED.match(field):
        field = compacted[1]
    amounts, _, names = field.partition(" ")
    if code_hash_column([names]) and amounts.isdecimal():
        return (("code_hash", amounts),)
    if not _AMOUNTS.fullmatch(amounts) or (names and statistic_name(names) is None):
        return ()
    keys = [key.strip() for key in names.rstrip(".,").split(":")]
    values = amounts.split(":")
    if not all(keys) or len(keys) != len(values) or not all(map(_NUMBER.fullmatch, values)):
        raise ValueError(field)
    return tuple(
        (_name(key), int(value) if value.lstrip("-").isdigit() else float(value))
        for key, value in zip(keys, values, strict=True)
    )


def _name(word: str) -> str:
    """A log's own words are kept, since shader-db's report prints them."""
    if word in FIXED_COLUMNS:
        return statistic_name(word) or word
    return "instructions" if word == "inst" else word
