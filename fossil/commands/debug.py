"""Which pipeline `debug` compiles, and with what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from fossil import backends
from fossil.backends.base import WITHOUT_LISTINGS, Backend
from fossil.commands.compare import compare_runs
from fossil.commands.explain.choice import choose, has_parts, keys
from fossil.config.configuration import Configuration, from_words
from fossil.config.corpus_apis import api_of
from fossil.config.fossil_toml import load_settings
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.revisions.resolving import build_configuration
from fossil.running.sides import open_side_corpus, worker_spec
from fossil.workers.pool import WorkerSpec
from fossil_datasets import Item
from fossil_datasets.corpus import BUNDLED
from fossil_reports.compare.selection import Selection
from fossil_reports.names.apis import Api
from fossil_reports.names.words import listing
from fossil_reports.runs.run import Run
from fossil_reports.runs.sources import shown_names

_FAULTS = ("crash", "error", "timeout")


@dataclass(frozen=True)
class Subject:
    item: Item
    spec: WorkerSpec


def from_runs(
    runs: Sequence[Run], run: Run, wanted: str | None, configuration: str | None, options: RunOptions
) -> Subject:
    """A pipeline of `run`, which is one of `runs`: a comparison's two, or a single one."""
    if not run.metadata.get("words"):
        raise UserError(f"{run.name} does not say which compiler made it. Give --config and --corpus instead")
    selection = Selection(targets=[name for value in options.targets or () for name in value.split(",")])
    selection.check_targets(run.frame["target"].unique().tolist())
    rows = run.frame[run.frame["target"].map(selection.takes_target).astype(bool)]
    if wanted is not None:
        rows = _named(rows, wanted)
    elif not rows["outcome"].isin(_FAULTS).any():
        rows = _most_telling(runs, run, rows, selection)
    row = rows.iloc[int(rows["outcome"].isin(_FAULTS).argmax())]

    paths = options.corpus or run.metadata["corpus"]["paths"] or [BUNDLED]
    chosen = build_configuration(configuration, [row["target"]], paths) if configuration else _recorded(run)
    backend = backends.create(chosen)
    only = RunOptions(corpus=paths, only={(row["source"], row["pipeline"])}, quiet=True)
    [item, *_] = open_side_corpus(backend, only).items
    return _subject(item, backend, [row["target"]] if row["target"] else [])


def from_corpus(
    wanted: str | None, configuration: str, corpus: Sequence[Path], targets: Sequence[str]
) -> Subject:
    targets = targets or load_settings().targets[:1]
    backend = backends.create(build_configuration(configuration, targets, corpus))
    items = open_side_corpus(backend, RunOptions(corpus=corpus, quiet=True)).items
    label = _matching([item.label for item in items], wanted or "")
    return _subject(next(item for item in items if item.label == label), backend, targets)


def _subject(item: Item, backend: Backend, targets: Sequence[str]) -> Subject:
    [(part, target), *others] = backend.parts(targets, [api_of(item)])
    if others:
        raise UserError("debug compiles for one --target")
    spec = worker_spec(part, target)
    if spec.api is not api_of(item):
        raise UserError(f"{item.label} cannot be compiled: there is {api_of(item).lacking(target)}")
    if spec.api is Api.OPENGL:
        spec = replace(spec, options={**spec.options, WITHOUT_LISTINGS: ""})
    return Subject(item, spec)


def _recorded(run: Run) -> Configuration:
    return from_words(run.metadata["words"], run.title)


def _most_telling(runs: Sequence[Run], run: Run, rows: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    """Where nothing failed: what the compiler said something about, or else what `explain` would pick."""
    said = rows[rows["message"].notna() & (rows["outcome"] == "ok")]
    if len(said):
        return said
    if len(runs) == 1:
        raise UserError(f"no pipeline failed in {run.name}. Name the shader to compile")
    comparison = compare_runs(runs[0], runs[1], selection)
    if not any(target.affected_count for target in comparison.targets):
        raise UserError("no shader failed or is affected. Name the one to compile")
    shader = choose(comparison, None)
    [pair] = keys(comparison, shader.target, [shader.row])
    target, source, pipeline, _ = pair[run is runs[1]]
    return rows[(rows["target"] == target) & (rows["source"] == source) & (rows["pipeline"] == pipeline)]


def _named(rows: pd.DataFrame, wanted: str) -> pd.DataFrame:
    shown = shown_names(dict(zip(rows["source"], rows["app"], strict=True)))
    labels = rows["source"].map(shown).astype("str") + "/" + rows["pipeline"].astype("str")
    return rows[labels == _matching(labels.unique().tolist(), wanted)]


def _matching(labels: Sequence[str], wanted: str) -> str:
    """The one `app/pipeline` that is meant. A stage after it is left aside, as all are compiled."""
    for name in dict.fromkeys((wanted, wanted.rpartition("/")[0] or wanted)):
        found = [each for each in labels if each == name] or [
            each for each in labels if has_parts(each, name)
        ]
        if len(found) > 1:
            raise UserError(f"that could be any of {len(found)} pipelines: {listing(found)}. Name one")
        if found:
            return found[0]
    raise UserError(f"there is no pipeline {wanted!r}. Names are app/pipeline, such as {listing(labels, 2)}")
