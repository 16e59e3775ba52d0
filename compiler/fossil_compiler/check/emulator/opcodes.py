"""The opcodes that the emulator knows, from opcodes.txt."""

from collections import defaultdict
from functools import cache
from importlib.resources import files


@cache
def opcode_table(gfx: int) -> dict[str, dict[int, str]]:
    """Names by format and number."""
    table: dict[str, dict[int, str]] = defaultdict(dict)
    _, *paragraphs = files(__package__).joinpath("opcodes.txt").read_text().split("\n\n")
    for paragraph in paragraphs:
        heading, _, entries = paragraph.partition("\n")
        format, *targets = heading.split()
        number = 0
        for entry in entries.split() if str(gfx) in targets else ():
            name, _, given = entry.partition("=")
            number = int(given, 16) if given else number + 1
            table[format][number] = name
    return table
