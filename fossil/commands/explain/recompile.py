"""Compiling a run's shaders again for their listings, and making sure that it is the recorded code."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, cast

import pandas as pd

from fossil.backends.base import Row
from fossil.commands.explain.choice import Key, run_keys
from fossil.commands.explain.extracts import Extract, Listings
from fossil.commands.explain.instructions import opcode_counts
from fossil.config.configuration import Configuration, from_words
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.running.runner import run_task
from fossil.workers.tasks import Value
from fossil.workers.worker import Failure
from fossil_datasets import CorpusError
from fossil_datasets.corpus import BUNDLED
from fossil_reports.names.chips import target_name
from fossil_reports.names.figures import number
from fossil_reports.names.words import printable
from fossil_reports.runs.run import Run

Stale = UserError
"""Why the recorded code of one shader cannot be had."""

_DEFAULTS = RunOptions()


def listings_of(
    run: Run, wanted: Sequence[Key], options: RunOptions = _DEFAULTS
) -> dict[Key, Listings | Stale]:
    """Every listing of each shader. Raises if the compiler is gone."""
    return cast(dict[Key, Listings | Stale], extracts_of(run, wanted, Extract(str), options))


def required(found: Value | Stale) -> Value:
    if isinstance(found, Stale):
        raise found
    return found


def extracts_of(
    run: Run, wanted: Sequence[Key], task: Extract[Value], options: RunOptions = _DEFAULTS
) -> dict[Key, dict[str, Value | None] | Stale]:
    """What `task` reads from each shader's listings, by their names. Raises if the compiler is gone."""
    if not wanted:
        return {}
    configuration, options = rerun_of(run, wanted, options)
    try:
        results = run_task(configuration, options, task)
    except CorpusError as error:
        raise UserError(f"{error}. If the corpus has moved, name it with `explain --corpus`.") from None
    by_item = {(target_name(target), item.source, item.name): result for target, item, result in results}
    found: dict[Key, dict[str, Value | None] | Stale] = {}
    for key, recorded in _recorded(run, wanted).items():
        target, source, pipeline, stage = key
        found[key] = _stale(run, "the corpus no longer has it")
        # The pipeline may be an item's name followed by `:function`.
        for end in (*(at for at, letter in enumerate(pipeline) if letter == ":"), len(pipeline)):
            if (result := by_item.get((target_name(target), source, pipeline[:end]))) is not None:
                shader = stage, pipeline[end + 1 :] or None
                rows, values = ([result.row], {}) if isinstance(result, Failure) else result
                cause = _difference(recorded, shader, rows)
                found[key] = _stale(run, cause) if cause else values.get(shader, {})
    return found


def rerun_of(run: Run, wanted: Sequence[Key], options: RunOptions) -> tuple[Configuration, RunOptions]:
    """How to compile some of a run's shaders again."""
    metadata = run.metadata
    if not metadata.get("words") or "corpus" not in metadata:
        raise UserError(
            f"{run.name} does not say which compiler made it, so nothing can be compiled again. "
            "Use runs of `fossil-db compare` or `fossil-db run`."
        )
    return from_words(metadata["words"], run.title), replace(
        options,
        # The bundled corpus by its path, since none at all would mean that of today's fossil.toml.
        corpus=options.corpus or metadata["corpus"]["paths"] or [BUNDLED],
        targets=sorted({target for target, *_ in wanted}),
        only={(source, pipeline) for _, source, pipeline, _ in wanted},
        quiet=True,
    )


def _recorded(run: Run, wanted: Sequence[Key]) -> dict[Key, dict[Hashable, Any]]:
    frame = run.frame.assign(code_hash=run.frame["code_hash"])
    frame = frame[frame["pipeline"].isin({pipeline for _, _, pipeline, _ in wanted})]
    rows = dict(zip(run_keys(frame), frame.to_dict("records"), strict=True))
    return {key: rows[key] for key in wanted}


def _difference(recorded: dict[Hashable, Any], shader: tuple[str, str | None], rows: list[Row]) -> str | None:
    row = next((row for row in rows if (row.stage, row.function) == shader), None)
    if row is None or row.outcome != "ok":
        failure = row or next((row for row in rows if row.outcome != "ok"), None)
        return f"it now ends in {failure.outcome}: {failure.message}" if failure else "it is gone"
    for name, value in row.statistics.items():
        if not pd.isna(recorded.get(name)) and recorded[name] != value:
            return f"{name} was {recorded[name]} and is now {number(value)}"
    if not pd.isna(recorded["code_hash"]) and recorded["code_hash"] != row.code_hash:
        return "the code's hash differs"
    return None


def _stale(run: Run, cause: str) -> UserError:
    return UserError(
        printable(
            f"{run.title!r} no longer gives this shader the recorded code: {cause}. The compiler, its "
            "environment or the corpus has changed, or the compiler is not deterministic. "
            "Run `fossil-db compare` again."
        )
    )


def comparable(
    before: dict[str, Value], after: dict[str, Value]
) -> tuple[dict[str, Value], dict[str, Value]]:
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
