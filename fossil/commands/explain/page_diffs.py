"""The assembly diffs of a report: of the shaders that it names, then of as many as it has room for."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from fossil.commands.explain.choice import Key, keys
from fossil.commands.explain.diff import unified_diff
from fossil.commands.explain.extracts import Extract, Listings, last_with_code
from fossil.commands.explain.recompile import Stale, comparable, extracts_of
from fossil.errors import UserError
from fossil.messages import note, warn
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.rankings import culprits, sizes
from fossil_reports.formats.html.data import Diffs, stored_diff
from fossil_reports.formats.html.wanted import in_notes, most_wanted
from fossil_reports.formats.markdown import easy_to_read
from fossil_reports.names.words import counted, printable

BUDGET = 3_000_000
"""The bytes that diffs may add to a page, beyond those of the shaders that it names."""

# Compiling goes in batches, so that it can stop when the page is full. Small diffs of large shaders would
# never fill it, so the batches are counted too.
_BATCH_CHANGES, _BATCH_CODE_SIZE, _MOST_BATCHES = 500, 1_000_000, 8
# Where one side has no disassembler, the listing before the assembly stands in on both.
_LAST_LISTINGS = Extract(str, partial(last_with_code, 2))


class _Change(NamedTuple):
    """One shader, which stands for all that have its code before and its code after."""

    target: TargetComparison
    row: int
    is_named: bool


def assembly_diffs(comparison: Comparison, top: int | None = None, budget: int = BUDGET) -> Diffs:
    """With `top`, only so many for each target besides those in the notes."""
    return _compiled(comparison, _changes(comparison, top), budget)


def small_diffs(comparison: Comparison) -> Diffs:
    """Those that Markdown chooses among."""
    changes = [
        _Change(target, row, True)
        for target in comparison.targets
        for _, rows in filter(None, (easy_to_read(target, hurt) for hurt in (True, False)))
        for row in rows
    ]
    return _compiled(comparison, changes, BUDGET)


def _compiled(comparison: Comparison, changes: Sequence[_Change], budget: int) -> Diffs:
    if not all(run.metadata.get("words") for run in (comparison.before, comparison.after)):
        return {}
    distinct: dict[Hashable, _Change] = {}
    for change in changes:
        distinct.setdefault(_identity(change.target, change.row), change)
    batches = list(islice(_batches(list(distinct.values())), _MOST_BATCHES))
    if len(batches) > 1:
        note("note: compiling shaders again for the page's assembly diffs. --top N makes fewer")
    found: dict[Hashable, str] = {}
    stored: set[str] = set()
    stale: list[tuple[_Change, Stale]] = []
    is_full = False
    for batch in batches:
        if is_full and not any(change.is_named for change in batch):
            break
        try:
            diffs = list(_diffs(comparison, batch))
        except (UserError, OSError) as error:
            warn(f"no {'more ' * bool(found)}assembly diffs: {error}")
            break
        for change, diff in zip(batch, diffs, strict=True):
            if isinstance(diff, Stale):
                stale.append((change, diff))
            elif diff is not None:
                cost = 0 if change.is_named or diff in stored else len(stored_diff(diff))
                if cost > budget:
                    is_full = True
                    continue
                budget -= cost
                stored.add(diff)
                found[_identity(change.target, change.row)] = diff
        if not found:
            break
    if stale:
        (target, row, _), cause = stale[0]
        others = f" and {counted(len(stale) - 1, 'other shader')}" if len(stale) > 1 else ""
        warn(f"no assembly diff for {printable(target.name(row))}{others}: {cause}")
    return {
        (target.part.name, row): found[identity]
        for target in comparison.targets
        for row in np.flatnonzero(target.affected).tolist()
        if (identity := _identity(target, row)) in found
    }


def _identity(target: TargetComparison, row: int) -> Hashable:
    """A hash that stayed the same while statistics moved is not trusted to stand for the code."""
    before, after = target.code.before.item(row), target.code.after.item(row)
    return target.part.name, row if -1 in (before, after) or before == after else (before, after)


def _changes(comparison: Comparison, top: int | None) -> list[_Change]:
    """The named ones first. Then the targets take turns."""
    named, others = [], []
    for target in comparison.targets:
        rows = [*in_notes(target), *(culprits(target, top) if top else ())]
        named += [_Change(target, row, True) for row in rows]
        if not top:
            rows = most_wanted(target, _BATCH_CHANGES * _MOST_BATCHES)
            others.append([_Change(target, row, False) for row in rows])
    return list(filter(None, chain(named, *zip_longest(*others))))


def _batches(changes: Sequence[_Change]) -> Iterator[list[_Change]]:
    code_sizes = {target: sizes(target) for target in {change.target for change in changes}}
    batch: list[_Change] = []
    size = 0
    for change in changes:
        if not change.is_named and (len(batch) >= _BATCH_CHANGES or size >= _BATCH_CODE_SIZE):
            yield batch
            batch, size = [], 0
        batch.append(change)
        size += code_sizes[change.target][change.row]
    if batch:
        yield batch


def _diffs(comparison: Comparison, changes: Sequence[_Change]) -> Iterator[str | Stale | None]:
    """None where a compiler shows no code."""
    runs = comparison.before, comparison.after
    pairs: dict[_Change, tuple[Key, Key]] = {}
    for target in comparison.targets:
        if own := [change for change in changes if change.target is target]:
            pairs.update(zip(own, keys(comparison, target, [change.row for change in own]), strict=True))
    old, new = (
        extracts_of(run, [pair[side] for pair in pairs.values()], _LAST_LISTINGS)
        for side, run in enumerate(runs)
    )
    for change in changes:
        before, after = old[pairs[change][0]], new[pairs[change][1]]
        if isinstance(before, Stale):
            yield before
        elif isinstance(after, Stale):
            yield after
        else:
            yield _diff(
                comparison, *({name: text or "" for name, text in each.items()} for each in (before, after))
            )


def _diff(comparison: Comparison, before: Listings, after: Listings) -> str | None:
    before, after = comparable(before, after)
    # The workers have sent only listings that hold code.
    name = next((name for name in reversed(after) if after[name] and before.get(name)), None)
    if name is None:
        return None
    lines = unified_diff(before[name], after[name]) or unified_diff(before[name], after[name], exact=True)
    headings = [
        printable(f"--- {comparison.before.title}: {name}"),
        printable(f"+++ {comparison.after.title}: {name}"),
    ]
    return "".join(f"{line}\n" for line in (*headings, *lines)) if lines else ""
