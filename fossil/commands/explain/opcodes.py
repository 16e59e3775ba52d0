"""The opcodes that a change added and removed, over all the shaders that it affects."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from fossil.commands.explain.choice import keys
from fossil.commands.explain.extracts import Extract, called, last_with_code
from fossil.commands.explain.instructions import Counts, Opcode, opcode_counts, opcode_table, total
from fossil.commands.explain.recompile import comparable, extracts_of, required
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.formats.block import heading
from fossil_reports.names.words import counted, listing

_ByListing = dict[str, Counts | None]


def opcode_changes(
    comparison: Comparison, target: TargetComparison, options: RunOptions, listing_name: str | None
) -> Iterator[str]:
    # Two, since a side without a disassembler has its code one listing earlier.
    pick = partial(called, listing_name) if listing_name else partial(last_with_code, 2)
    pairs = keys(comparison, target, target.affected_rows)
    old, new = (
        extracts_of(run, [pair[side] for pair in pairs], Extract(opcode_counts, pick), options)
        for side, run in enumerate((comparison.before, comparison.after))
    )
    before, after, shaders, names = Counts(), Counts(), Counter[Opcode](), Counter[str]()
    for pair in pairs:
        sides = comparable(required(old[pair[0]]), required(new[pair[1]]))
        if name := _shared_listing(*sides, listing_name):
            was, now = (side[name] or Counter() for side in sides)
            names[name] += 1
            before.update(was)
            after.update(now)
            shaders.update(opcode for opcode in was | now if was[opcode] != now[opcode])
    yield heading(comparison, target, None)
    where = f" ({listing(names)})" if names else ""
    yield f"Opcodes in {counted(names.total(), 'affected shader')}{where}:"
    yield from opcode_table(
        before, after, set(shaders), lambda each: f"  in {counted(shaders[each], 'shader')}"
    )
    if names and not shaders:
        yield "  the same counts on both sides, in every shader"
    if without := len(pairs) - names.total():
        yield f"Not counted: {counted(without, 'affected shader')} without a listing on both sides"
    elif not listing_name and (instructions := target.measures.get("Instrs")):
        own = target.total(instructions)
        if (own.before, own.after) != (total(before), total(after)):
            yield f"The driver counts Instrs {own.before} -> {own.after}, which is not just what it lists."
    yield from caveats(target.omissions)


def _shared_listing(before: _ByListing, after: _ByListing, wanted: str | None) -> str | None:
    shared = [name for name in after if name in before]
    read = [name for name in shared if before[name] is not None and after[name] is not None]
    if wanted and shared and len(read) != 1:
        raise UserError(f"--listing {wanted!r} must name one of: {listing(read or shared, 100)}")
    return read[-1] if read else None
