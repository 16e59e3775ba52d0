"""Reading the JSON object that the user's program prints."""

import hashlib
import json
from typing import Any, NoReturn

from fossil.backends.base import WHOLE_PIPELINE, Listing, Row
from fossil.backends.programs import ProgramError
from fossil_reports.names.statistics import from_driver, statistic_name

_DEFAULT_STAGE = "main"
_SHOWN = 80


def read_result(output: bytes) -> tuple[list[Row], list[Listing]]:
    """Raises ProgramError. `null` is the same as no such key, and so is an empty text."""
    given = {name: value for name, value in _object(output).items() if value is not None}
    declined = given.pop("unsupported", False)
    if not isinstance(declined, bool | str):
        _refuse("'unsupported'", declined, "a reason, true or false")
    if declined:
        raise ProgramError("unsupported", "the program declined it" if declined is True else declined)
    if type(given.get("hash")) is int:
        given["hash"] = str(given["hash"])
    stage, assembly, code_hash = (_text(given, key) for key in ("stage", "assembly", "hash"))
    if stage == WHOLE_PIPELINE:
        _refuse("'stage'", stage, "a stage's name")
    _check_statistics(given)
    statistics, numeric_hash = from_driver(given)
    code_hash = code_hash or numeric_hash
    if code_hash is None and assembly:
        code_hash = hashlib.sha256(assembly.encode(errors="surrogatepass")).hexdigest()[:16]
    if not statistics and code_hash is None:
        raise ProgramError("error", "the output has no statistic")
    stage = stage or _DEFAULT_STAGE
    return [Row(stage, statistics, code_hash)], [Listing(stage, "Assembly", assembly)] if assembly else []


def _object(output: bytes) -> dict[str, Any]:
    try:
        result = json.loads(output, object_pairs_hook=_without_repeats)
        if not isinstance(result, dict):
            raise ValueError("it is another kind of JSON")
    except (ValueError, RecursionError) as error:
        start = output[:_SHOWN].decode(errors="replace")
        raise ProgramError("error", f"the output {start!r} is not one JSON object: {error}") from None
    return result


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("a key is repeated")
    return result


def _text(given: dict[str, Any], key: str) -> str | None:
    value = given.pop(key, "")
    if not isinstance(value, str):
        _refuse(repr(key), value, "text")
    return value or None


def _check_statistics(given: dict[str, Any]) -> None:
    keys: dict[str, str] = {}
    for key, value in given.items():
        if type(value) not in (int, float) or not abs(value) < 2**63:
            _refuse(f"the statistic {key!r}", value, "a 64-bit number")
        if not key.strip() or not key.isprintable():
            raise ProgramError("error", f"{key!r} cannot be a statistic's name")
        if (name := statistic_name(key)) and keys.setdefault(name, key) != key:
            raise ProgramError("error", f"{keys[name]!r} and {key!r} are both the statistic {name}")


def _refuse(what: str, value: object, expected: str) -> NoReturn:
    raise ProgramError("error", f"{what} is {json.dumps(value)[:_SHOWN]}, not {expected}")
