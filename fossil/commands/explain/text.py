"""What `explain` prints."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fossil.commands.explain.choice import Shader
from fossil.commands.explain.diff import unified_diff
from fossil.commands.explain.extracts import Listings, called
from fossil.commands.explain.instructions import opcode_counts, opcode_table
from fossil.commands.explain.listing import code_lines
from fossil.commands.explain.recompile import comparable, final_listing
from fossil.errors import UserError
from fossil_reports.formats.block import painted
from fossil_reports.names.figures import number, percent
from fossil_reports.names.words import listing, printable

_COLOURS = {"-": "\x1b[31m", "+": "\x1b[32m", "@": "\x1b[36m", "<": "\x1b[2m", ">": "\x1b[2m"}
_PLAIN = "\x1b[0m"


@dataclass(frozen=True)
class View:
    listing: str | None
    """The name, or the start of it, of the listing to compare; None for the assembly."""
    exact: bool
    context: int
    colour: bool


def statistics(shader: Shader, colour: bool) -> Iterator[str]:
    same = []
    for measure in shader.target.shown:
        before, after = measure.values(shader.row)
        name = printable(measure.statistic.printed)
        if before != after:
            change = percent(before, after)
            change = painted(change, measure.statistic, after - before) if colour else change
            yield f"{name}: {number(before)} -> {number(after)} ({change})"
        elif measure.present[shader.row]:
            same.append(f"{name} {number(before)}")
    if same:
        yield f"Unchanged: {', '.join(same)}"


def code_changes(before: Listings, after: Listings, view: View) -> Iterator[list[str]]:
    """Paragraphs: where the listings part and their diff there, the opcodes, and the diff."""
    before, after = comparable(before, after)
    shared = [name for name in after if name in before]
    name = chosen_listing(before, after, view.listing)
    if name is None:
        yield ["A compiler shows no code for this shader, so there is no diff."]
        return
    if len(before) > 1 or len(after) > 1:
        first = _first_difference(before, after)
        yield [*_named(first, before, after), f"Listings for --listing: {listing(shared, 100)}"]
        if first and first.name != name and not view.listing and unified_diff(first.before, first.after):
            yield list(_diff(printable(first.name), first.before, first.after, view))
    if not view.listing and name != shared[-1]:
        lacking = next(each[shared[-1]] for each in (before, after) if not opcode_counts(each[shared[-1]]))
        yield [printable(f"{name} stands in for {shared[-1]}: {lacking.strip()[:200] or 'it is empty'}")]
    yield list(_opcodes(before[name], after[name]))
    yield list(_diff(printable(name), before[name], after[name], view))


def chosen_listing(before: Listings, after: Listings, wanted: str | None) -> str | None:
    if not wanted:
        return final_listing(before, after)
    names = [name for name in after if name in before]
    found = called(wanted, names)
    if len(found) != 1:
        raise UserError(f"--listing {wanted!r} must name one of: {listing(found or names, 100)}")
    return found[0]


class _Difference(NamedTuple):
    name: str
    before: str
    after: str


def _first_difference(before: Listings, after: Listings) -> _Difference | None:
    """A pass that only one side has is compared with the other side's listing at that point."""
    old, new = list(before), list(after)
    texts: list[str | None] = [None, None]
    while old or new:
        name = old[0] if old and (not new or old[0] not in new) else new[0]
        for side, (pending, listings) in enumerate(((old, before), (new, after))):
            if name in pending:
                pending.remove(name)
                texts[side] = listings[name]
        if texts[0] is not None and texts[1] is not None and code_lines(texts[0]) != code_lines(texts[1]):
            return _Difference(name, texts[0], texts[1])
    return None


def _named(first: _Difference | None, before: Listings, after: Listings) -> Iterator[str]:
    if first:
        having = [side for side, own in (("BEFORE", before), ("AFTER", after)) if first.name in own]
        alone = f", which only {having[0]} has" if len(having) == 1 else ""
        yield printable(f"First pass whose output differs: {first.name}{alone}")


def _opcodes(before: str, after: str) -> Iterator[str]:
    old, new = opcode_counts(before), opcode_counts(after)
    changed = {each for each in old | new if old[each] != new[each]}
    yield "Opcodes:" if changed else "Opcodes: the same counts on both sides."
    yield from opcode_table(old, new, changed)


def _diff(name: str, before: str, after: str, view: View) -> Iterator[str]:
    lines = [] if view.exact else unified_diff(before, after, context=view.context)
    if lines:
        renumbered = ". < is BEFORE's line and > AFTER's" * any(line[0] == "<" for line in lines)
        yield f"{name}, ignoring register numbers and addresses (--exact shows them){renumbered}:"
    elif lines := unified_diff(before, after, exact=True, context=view.context):
        yield f"{name}:" if view.exact else f"{name}, in which only register numbers and addresses differ:"
    else:
        yield f"{name}: the same on both sides."
    for line in map(printable, lines):
        yield f"{_COLOURS[line[0]]}{line}{_PLAIN}" if view.colour and line[0] in _COLOURS else line
