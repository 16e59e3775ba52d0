"""Compiling a run's shaders again for their listings, and making sure that it is the recorded code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fossil.analysis.explain.choice import Key, keys
from fossil.analysis.explain.diff import unified_diff
from fossil.analysis.explain.listing import opcode_counts
from fossil.backends.base import Listing, Row
from fossil.config.configuration import from_words
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import warn
from fossil.running.runner import run_task
from fossil.workers.tasks import CompileWithListings
from fossil.workers.worker import Failure
from fossil_datasets import CorpusError
from fossil_datasets.corpus import BUNDLED
from fossil_reports.comparison import Comparison, TargetComparison
from fossil_reports.figures import number
from fossil_reports.run import Run
from fossil_reports.targets import target_name
from fossil_reports.words import printable

Listings = dict[str, str]
"""Texts by name, in pass order."""

_DEFAULTS = RunOptions()


@dataclass(frozen=True)
class Recompiled:
    rows: list[Row]
    listings: list[Listing]


def listings_of(
    run: Run, wanted: Sequence[Key], options: RunOptions = _DEFAULTS
) -> dict[Key, Listings | UserError]:
    """Each shader's listings, or why the recorded code cannot be had. Raises if the compiler is gone."""
    metadata = run.metadata
    if not metadata.get("words"):
        raise UserError(
            f"{run.name} does not say which compiler made it, so nothing can be compiled again. "
            "Use runs of `fossil-db compare` or `fossil-db run`."
        )
    options = replace(
        options,
        # The bundled corpus by its path, since none at all would mean that of today's fossil.toml.
        corpus=options.corpus or metadata["corpus"]["paths"] or [BUNDLED],
        targets=sorted({target for target, *_ in wanted}),
        only={(source, pipeline) for _, source, pipeline, _ in wanted},
        quiet=True,
    )
    try:
        results = run_task(from_words(metadata["words"], run.title), options, CompileWithListings())
    except CorpusError as error:
        raise UserError(f"{error}. If the corpus has moved, name it with `explain --corpus`.") from None

    found: dict[Key, Listings | UserError] = {}
    for key in wanted:
        target, source, pipeline, _ = key
        found[key] = _stale(run, "the corpus no longer has it")
        for result in results:
            name = result.item.name
            if (target_name(result.target), result.item.source) == (
                target_name(target),
                source,
            ) and f"{pipeline}:".startswith(f"{name}:"):
                reply = result.result
                again = Recompiled([reply.row], []) if isinstance(reply, Failure) else Recompiled(*reply)
                found[key] = _checked(run, key, pipeline[len(name) + 1 :] or None, again)
    return found


def _checked(run: Run, key: Key, function: str | None, again: Recompiled) -> Listings | UserError:
    stage = key[3]
    row = next((row for row in again.rows if (row.stage, row.function) == (stage, function)), None)
    if row is None or row.outcome != "ok":
        failure = row or next((row for row in again.rows if row.outcome != "ok"), None)
        return _stale(
            run, f"it now ends in {failure.outcome}: {failure.message}" if failure else "it is gone"
        )
    frame = run.frame
    recorded = frame[frame[["target", "source", "pipeline", "stage"]].eq(list(key)).all(axis="columns")].iloc[
        0
    ]
    for name, value in row.statistics.items():
        if name in recorded and not pd.isna(recorded[name]) and recorded[name] != value:
            return _stale(run, f"{name} was {recorded[name]} and is now {number(value)}")
    code_hash = run.code_hashes[run.frame.index == recorded.name].iloc[0]
    if not pd.isna(code_hash) and code_hash != row.code_hash:
        return _stale(run, "the code's hash differs")
    listings: Listings = {}
    for listing in again.listings:
        if (listing.stage, listing.function) == (stage, function):
            name, repeat = listing.name, 1
            while name in listings:  # A pass may run twice.
                repeat += 1
                name = f"{listing.name} ({repeat})"
            listings[name] = listing.text
    return listings


def _stale(run: Run, cause: str) -> UserError:
    return UserError(
        printable(
            f"{run.title!r} no longer gives this shader the recorded code: {cause}. The compiler, its "
            "environment or the corpus has changed, or the compiler is not deterministic. "
            "Run `fossil-db compare` again."
        )
    )


def comparable(before: Listings, after: Listings) -> tuple[Listings, Listings]:
    """Two different compilers share no pass, but each ends in assembly."""
    if not before or not after or before.keys() & after.keys():
        return before, after
    old, new = (list(listings.items())[-1] for listings in (before, after))
    name = f"{old[0]} -> {new[0]}"
    return {name: old[1]}, {name: new[1]}


def final_listing(before: Listings, after: Listings) -> str | None:
    """The name of the last listing that holds code on both sides: the assembly, if both can disassemble."""
    shared = [name for name in after if name in before]
    return next(
        (name for name in reversed(shared) if opcode_counts(before[name]) and opcode_counts(after[name])),
        None,
    )


def assembly_diffs(
    comparison: Comparison, shaders: Sequence[tuple[TargetComparison, int]]
) -> dict[tuple[str, int], str]:
    """Unified diffs by target and row, for those of `shaders` that can be compiled again."""
    runs = comparison.before, comparison.after
    if not shaders or not all(run.metadata.get("words") for run in runs):
        return {}
    pairs = [keys(comparison, target, row) for target, row in shaders]
    try:
        old, new = (listings_of(run, [pair[side] for pair in pairs]) for side, run in enumerate(runs))
    except (UserError, OSError) as error:
        warn(f"no assembly diffs: {error}")
        return {}
    diffs = {}
    for (target, row), pair in zip(shaders, pairs, strict=True):
        before, after = old[pair[0]], new[pair[1]]
        if isinstance(before, UserError) or isinstance(after, UserError):
            cause = before if isinstance(before, UserError) else after
            warn(f"no assembly diff for {printable(target.name(row))}: {cause}")
            continue
        before, after = comparable(before, after)
        if name := final_listing(before, after):
            lines = unified_diff(before[name], after[name]) or unified_diff(
                before[name], after[name], exact=True
            )
            if lines:
                headings = [f"--- {runs[0].title}: {name}", f"+++ {runs[1].title}: {name}"]
                diffs[target.target, row] = "".join(f"{line}\n" for line in (*headings, *lines))
    return diffs
