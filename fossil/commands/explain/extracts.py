"""Reading listings in the workers, so that a corpus's worth of text never has to be in one process."""

import re
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, NamedTuple

from fossil.backends.base import Compiler, Content, Row
from fossil.commands.explain.instructions import opcode_counts
from fossil.commands.explain.listing import code_lines
from fossil.workers.tasks import Task, Value

Listings = dict[str, str]
"""Texts by name, in pass order."""
Pick = Callable[[Listings], Sequence[str]]

# On top of a search's own allowance. A pattern that does not backtrack needs a hundredth of it.
_SECONDS_PER_CHARACTER = 5e-6


class Extracted(NamedTuple, Generic[Value]):
    rows: list[Row]
    values: Mapping[tuple[str, str | None], dict[str, Value | None]]
    """By stage and function, then by listing. None for a listing that was not picked."""


@dataclass(frozen=True)
class Extract(Task[Extracted[Value]]):
    """Both functions travel to the workers, so neither can be a lambda."""

    read: Callable[[str], Value]
    pick: Pick = list

    def perform(self, compiler: Compiler[Content], content: Content) -> Extracted[Value]:
        rows, listings = compiler.listings(content)
        shaders: dict[tuple[str, str | None], Listings] = {}
        for listing in listings:
            own = shaders.setdefault((listing.stage, listing.function), {})
            name, repeat = listing.name, 1
            while name in own:  # A pass may run twice.
                repeat += 1
                name = f"{listing.name} ({repeat})"
            own[name] = listing.text
        values = {
            shader: dict.fromkeys(own) | {name: self.read(own[name]) for name in self.pick(own)}
            for shader, own in shaders.items()
        }
        return Extracted(rows, values)


def last_with_code(count: int, listings: Listings) -> list[str]:
    """The assembly comes last, but is empty where a driver has no disassembler."""
    return list(islice((name for name in reversed(listings) if opcode_counts(listings[name])), count))


def called(wanted: str, names: Sequence[str] | Listings) -> list[str]:
    """The names that equal `wanted`, else those that start with it, else those that hold it."""
    for fits in (str.__eq__, str.startswith, str.__contains__):
        if found := [name for name in names if fits(name.casefold(), wanted.casefold())]:
            return found
    return []


class Matches(NamedTuple):
    times: int
    lines: int
    text: str
    gave_up: bool = False


def find_matches(pattern: re.Pattern[str], keep_text: bool, seconds: float, listing: str) -> Matches:
    """In the lines that `explain` shows, with or without their indentation."""
    lines = code_lines(listing)
    text = "".join(f"{line}\n" for line in lines)
    flush = "".join(f"{line.lstrip()}\n" for line in lines)
    signal.signal(signal.SIGVTALRM, _give_up)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds + _SECONDS_PER_CHARACTER * len(text))
        times = max(sum(bool(match[0]) for match in pattern.finditer(each)) for each in {text, flush})
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except TimeoutError:
        return Matches(0, len(lines), "", gave_up=True)
    return Matches(times, len(lines), text if keep_text and times else "")


def _give_up(*_: object) -> None:
    raise TimeoutError
