"""The cells of Fossilize's CSV as numbers and hashes, and the ways in which a spreadsheet spoils them."""

import re
from collections.abc import Callable
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from fossil_reports.names.figures import Number

T = TypeVar("T")

_ROUNDED = r"^\d([.,]\d+)?(E\+?|e\+)\d{1,3}$"
_INTEGER = re.compile(r"[-+]?\d{1,20}")
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,16}")
_FRACTION = re.compile(r"[-+]?(\d{1,40}\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")
_WORDS = {"true": 1, "false": 0, "": None, "nan": None, "-nan": None}
_HASH_DIGITS = 16
_KEEP_TEXT = "Use the file as Fossilize wrote it, or import the column into the spreadsheet as text"


class BadCell(Exception):
    def __init__(self, row: int, value: str, problem: str) -> None:
        super().__init__(f"{value[:60]!r} {problem}")
        self.row = row


def numbers(cells: pa.Array, decimal_comma: bool) -> pa.Array:
    """Integers if all are, else floats. `decimal_comma`: the file may come from a locale that has one."""
    try:
        integers = cells.cast(pa.int64())
        # Arrow wraps large hexadecimal numbers round to negative ones.
        if (pc.min(integers).as_py() or 0) >= 0:
            return integers
    except pa.ArrowInvalid:
        if not decimal_comma and pc.all(pc.match_substring_regex(cells, r"^\d{1,15}\.\d+$")).as_py():
            return cells.cast(pa.float64())
    values, places = _each_distinct(cells, lambda text: _number(text, decimal_comma))
    known = [value for value in values if value is not None]
    low, high = min(known, default=0), max(known, default=0)
    if all(isinstance(value, int) for value in known):
        for kind, start, stop in ((pa.int64(), -(2**63), 2**63), (pa.uint64(), 0, 2**64)):
            if start <= low and high < stop:
                return pa.array(values, kind).take(places)
    return pa.array([None if value is None else float(value) for value in values], pa.float64()).take(places)


def _number(text: str, decimal_comma: bool) -> Number | None:
    text = text.strip().lower()
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    if _GROUPED.fullmatch(text) and (decimal_comma or "," in text):
        raise ValueError("could be a fraction or thousands. Save the file without thousands separators")
    if _FRACTION.fullmatch(fraction := text.replace(",", ".") if decimal_comma else text):
        return float(fraction)
    raise ValueError("is not a number. Values are decimal, 0x hexadecimal, true, false or empty")


def has_numbers(cells: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, r"(?i)^\s*([-+]?[\d.,]+|true|false)\s*$")).as_py())


def pipeline_hashes(cells: pa.Array) -> pa.Array:
    """Fossilize prints 16 digits, so where most have them the others have been through a spreadsheet."""
    odd = pc.not_equal(pc.binary_length(cells), _HASH_DIGITS)
    if pc.any(odd).as_py():
        _refuse(
            cells, pc.match_substring_regex(cells, _ROUNDED), f"is a hash rounded to a number. {_KEEP_TEXT}"
        )
        if pc.sum(odd).as_py() * 2 < len(cells):
            stripped = pc.and_(odd, pc.ascii_is_decimal(cells))
            _refuse(cells, stripped, f"is a hash that has lost digits. {_KEEP_TEXT}")
    return cells


def code_hashes(cells: pa.Array) -> pa.Array:
    """Decimal text, as the back ends store it."""
    try:
        return cells.cast(pa.uint64()).cast(pa.string())
    except pa.ArrowInvalid:
        values, places = _each_distinct(cells, _code_hash)
        return pa.array(values, pa.string()).take(places)


def _code_hash(text: str) -> str | None:
    # pandas writes a column of integers with gaps as floats, which hold 15 digits exactly.
    text = re.sub(r"^(\d{1,15})\.0$", r"\1", text.strip())
    if re.match(_ROUNDED, text) or re.fullmatch(r"\d[\d.,' \xa0\u202f]*[.,' \xa0\u202f]\d+", text):
        raise ValueError(f"is a hash formatted as a number. {_KEEP_TEXT}")
    if _HEXADECIMAL.fullmatch(text.lower()):
        return str(int(text, 16))
    return str(int(text)) if _INTEGER.fullmatch(text) else text or None


def _each_distinct(cells: pa.Array, convert: Callable[[str], T]) -> tuple[list[T], pa.Array]:
    encoded = cells.dictionary_encode()
    values = []
    for text in encoded.dictionary.to_pylist():
        try:
            values.append(convert(text))
        except ValueError as error:
            raise BadCell(pc.index(cells, text).as_py(), text, str(error)) from None
    return values, encoded.indices


def _refuse(cells: pa.Array, bad: pa.Array, problem: str) -> None:
    if (row := pc.index(bad, True).as_py()) >= 0:
        raise BadCell(row, cells[row].as_py(), problem)
