"""`--time`: measuring the pipelines that a comparison has paired, and the record that AFTER's run keeps."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fossil.commands.explain.choice import Key, keys
from fossil.commands.explain.recompile import rerun_of
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note
from fossil.results.store import Results
from fossil.running.sides import Side, prepared
from fossil.running.timing import Match, Round, play_rounds
from fossil_datasets import Item
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.compile_time import baseline_of
from fossil_reports.names.words import counted, printable
from fossil_reports.runs.metadata import PartTiming, Samples, Timing

_SLOWED_KEPT = 20


def with_timing(after: Results, comparison: Comparison, options: RunOptions, rounds: int | None) -> Results:
    return Results(after.table, {**after.metadata, "timing": timed(comparison, options, rounds)})


def timed(comparison: Comparison, options: RunOptions, rounds: int | None) -> Timing:
    """Never from the cache, and never on a cluster, whose machines differ."""
    options = replace(options, corpus=None, scheduler=None, sample=None)
    parts = {
        target.part.name: _time(comparison, target, options, rounds)
        for target in comparison.targets
        if len(target.shaders)
    }
    return {"against": baseline_of(comparison.before), "parts": parts}


def _time(
    comparison: Comparison, target: TargetComparison, options: RunOptions, rounds: int | None
) -> PartTiming:
    shaders = keys(comparison, target, np.arange(len(target.shaders)))
    compilers, items = [], []
    with ExitStack() as stack:
        for run, own in zip((comparison.before, comparison.after), zip(*shaders, strict=True), strict=True):
            configuration, narrowed = rerun_of(run, own, options)
            [side], _ = stack.enter_context(prepared([configuration], narrowed))
            spec, identity = next(each for each in side.compilers if each[0].api is target.api)
            if spec.cache_key(identity) not in baseline_of(run):
                raise UserError(
                    f"{printable(run.title)!r} is no longer the compiler that made {run.name}. "
                    "Make that run again"
                )
            compilers.append((spec, identity))
            items.append(_items(side, own))
    pairs = list({(new.source, new.name): (old, new) for old, new in zip(*items, strict=True)}.values())
    # An equal pipeline could come from the driver's cache, so it counts with the time of the first.
    distinct = {(old.digest, new.digest): (old, new) for old, new in pairs}
    note(f"Timing {counted(len(pairs), 'pipeline')} on {printable(target.part.name)}")
    played = play_rounds(
        Match(compilers, list(distinct.values()), options.timeout).play, options.cores, rounds
    )
    places = {digests: place for place, digests in enumerate(distinct)}
    return record(played, [new for _, new in pairs], [places[old.digest, new.digest] for old, new in pairs])


def _items(side: Side, shaders: Sequence[Key]) -> list[Item]:
    """A row's pipeline may be an item's name followed by `:function`."""
    named = {(item.source, item.name): item for item in side.corpus.items}
    found = []
    for _, source, pipeline, _ in shaders:
        while (source, pipeline) not in named and ":" in pipeline:
            pipeline = pipeline.rpartition(":")[0]
        if (source, pipeline) not in named:
            raise UserError(printable(f"the corpus no longer holds {source}/{pipeline}; run `compare` again"))
        found.append(named[source, pipeline])
    return found


def record(rounds: Sequence[Round], items: Sequence[Item], places: Sequence[int]) -> PartTiming:
    """A pipeline that failed in any round is left out of all."""
    costs = np.array([each.costs[:, places] for each in rounds])
    is_whole = ~np.isnan(costs).any(axis=(0, 1, 3))
    if not is_whole.any():
        raise UserError("no pipeline compiled in every round of --time, so nothing was timed")
    seconds, instructions = np.moveaxis(costs[:, :, is_whole], 3, 0)
    kept = [item for item, whole in zip(items, is_whole, strict=True) if whole]
    by_source: dict[str, list[int]] = {}
    for place, item in enumerate(kept):
        by_source.setdefault(item.source, []).append(place)
    slowed = np.argsort((seconds[:, 0] - seconds[:, 1]).sum(axis=0), kind="stable")[:_SLOWED_KEPT]
    return {
        "seconds": {source: _samples(seconds[:, :, own]) for source, own in by_source.items()},
        "instructions": {
            source: _samples(instructions[:, :, own])
            for source, own in by_source.items()
            if instructions.all()
        },
        "slowed": [
            (kept[place].source, kept[place].name, _samples(seconds[:, :, [place]])) for place in slowed
        ],
        "pipelines": len(kept),
        "failed": len(items) - len(kept),
        "peak_bytes": np.median([each.peak_bytes for each in rounds], axis=0).astype(int).tolist(),
    }


def _samples(costs: NDArray[np.float64]) -> Samples:
    before, after = costs.sum(axis=2).round(9).T.tolist()
    return before, after
