"""The signs in a shader-db log that it lacks results."""

import re
from collections.abc import Iterator, Mapping, Sequence

from fossil.results.importers.rows import cut_short
from fossil_reports.names.statistics import FIXED_COLUMNS
from fossil_reports.names.words import counted, printable

# `run` prints these on standard error, which some logs include.
_NOT_COMPILED = re.compile(r"ERROR: |SKIP: |=> CRASHED <=")
_START_OF_A_RESULT = re.compile(
    r" - [\w +]{1,40} shader:\s*+(?:$|\S{0,20}\d\w{0,20} [A-Za-z(])| - Shader Stats| - type:"
)
_COUNT = re.compile(r"(?:^|[:,] ++)[\d.:]++ ([^,]{1,60})(?=,|$)")
_RADEONSI_ENDING = re.compile(r", W\d+\)$")
_NAMED_COUNTS = re.compile(r"\w: \d+,? (?:SGPRS|VGPRS|Code Size|Max Waves|gpr|inst|bytes): \d")


def log_doubts(
    name: str,
    rows: Sequence[Mapping[str, object]],
    others: Mapping[int, str],
    unended_line: str,
    rows_before_threads: Sequence[int],
) -> list[str]:
    """`others` are the lines that are no results, by number. A thread of `run` prints a line as it ends."""
    doubts = [f"{printable(name)} {doubt}" for doubt in _in_other_lines(rows, others)]
    if unended_line and not _is_complete(unended_line, rows):
        doubts.append(cut_short(name))
    # In a sorted log, no result comes before the threads' lines.
    elif rows_before_threads and 0 < rows_before_threads[-1] < len(rows):
        doubts.append(f"{printable(name)} has results after its last `Thread` line, so it may be cut off")
    return doubts


def _in_other_lines(rows: Sequence[Mapping[str, object]], others: Mapping[int, str]) -> Iterator[str]:
    words = {"inst"}.union(*rows).difference(FIXED_COLUMNS)
    damaged = [number for number, line in others.items() if _is_part_of_a_result(line, words)]
    if damaged:
        yield f"has {counted(len(damaged), 'damaged result')}, first on line {damaged[0]}"
    if failed := [number for number, line in others.items() if _NOT_COMPILED.match(line)]:
        yield f"tells of {counted(len(failed), 'skipped or failed program')}, first on line {failed[0]}"


def _is_part_of_a_result(line: str, words: set[str]) -> bool:
    if _START_OF_A_RESULT.search(line) or _NAMED_COUNTS.search(line):
        return True
    return any(word in words for names in _COUNT.findall(line) for word in names.split(":"))


def _is_complete(line: str, rows: Sequence[Mapping[str, object]]) -> bool:
    """A last result is if it ends in a name or radeonsi's stage, and has the statistics of the one before."""
    if line.startswith("Thread "):
        return True
    if len(rows) < 2 or rows[-1].keys() != rows[-2].keys():
        return False
    if _RADEONSI_ENDING.search(line):
        return True
    return any(line.rstrip(".").endswith((f" {word}", f":{word}")) for word in ("inst", *rows[-1]))
