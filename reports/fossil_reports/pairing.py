"""Which row of BEFORE is the same shader as which row of AFTER."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fossil_reports.errors import ReportError
from fossil_reports.measure import Mask, Rows
from fossil_reports.run import Run
from fossil_reports.sources import pair_sources, shown_names
from fossil_reports.words import printable


@dataclass(frozen=True, eq=False)
class Words:
    """A text column as numbers into its distinct values. A missing value is ""."""

    codes: Rows
    values: list[str]

    @classmethod
    def of(cls, column: "pd.Series[Any]") -> "Words":
        codes, values = pd.factorize(column, use_na_sentinel=False)
        return cls(codes, ["" if pd.isna(value) else str(value) for value in values.tolist()])

    def equal_to(self, value: str) -> Mask:
        return np.array([each == value for each in self.values], bool)[self.codes]

    def renamed(self, rows: Rows, names: Mapping[str, str]) -> "pd.Categorical[str]":
        """The given rows under other names, which may merge."""
        renamed = [names.get(value, value) for value in self.values]
        categories, places = np.unique(np.array(renamed, object), return_inverse=True)
        return pd.Categorical.from_codes(places[self.codes[rows]], pd.Index(categories, dtype="str"))


class Side:
    """A run with its key columns numbered."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.targets, self.sources, self.stages = (
            Words.of(run.frame[column]) for column in ("target", "source", "stage")
        )
        self.compiled = Words.of(run.frame["outcome"]).equal_to("ok")
        some_row = np.zeros(len(self.sources.values), np.intp)
        some_row[self.sources.codes] = np.arange(len(run.frame))
        self.apps = dict(zip(self.sources.values, map(str, run.frame["app"].take(some_row)), strict=True))

    def shaders(self, rows: Rows, shown: Mapping[str, str]) -> pd.DataFrame:
        """The names of the given rows."""
        return pd.DataFrame(
            {
                "app": self.sources.renamed(rows, shown),
                "source": self.sources.renamed(rows, {}),
                "pipeline": self.run.frame["pipeline"].astype("str").array.take(rows),
                "stage": self.stages.renamed(rows, {}),
            }
        )


@dataclass(frozen=True, eq=False)
class Match:
    """One target's rows. `before[i]` and `after[i]` are one shader, compiled on both sides."""

    before: Rows
    after: Rows
    lost: Rows
    gained: Rows
    lost_to: Rows
    """For each lost shader, the row of AFTER that says why, or -1."""
    gained_from: Rows
    failed: Rows
    """Rows of AFTER that did not compile and cost no shader of BEFORE."""


class Pairing:
    """Gives the shaders of two runs numbers that are equal for the same shader."""

    def __init__(self, before: Side, after: Side) -> None:
        self.before, self.after = before, after
        twins = pair_sources(before.sources.values, after.sources.values)
        self.apps = {source: app for source, app in before.apps.items() if source not in twins} | after.apps
        self.shown_after = shown_names(self.apps)
        self.shown_before = {source: self.shown_after[twins.get(source, source)] for source in before.apps}

        sources = _shared_codes(before.sources, after.sources, twins)
        stages = _shared_codes(before.stages, after.stages, {})
        pipelines = shared_text_codes(before.run.frame["pipeline"], after.run.frame["pipeline"]) + 1
        pipeline_keys = sources * (pipelines.max() + 1) + pipelines
        split = [len(before.compiled)]
        self._pipelines = np.split(pipeline_keys, split)
        self._shaders = np.split(pipeline_keys * (stages.max() + 1) + stages, split)

    def match(self, before_target: str, after_target: str) -> Match:
        old = np.flatnonzero(self.before.targets.equal_to(before_target))
        new = np.flatnonzero(self.after.targets.equal_to(after_target))
        old_keys, new_keys = self._index(0, old), self._index(1, new)
        twin = np.append(new, -1)[new_keys.get_indexer(old_keys)]
        paired = self.before.compiled[old] & (twin >= 0) & self.after.compiled[twin]
        unpaired = np.ones(len(self.after.compiled), bool)
        unpaired[twin[paired]] = False

        lost = old[self.before.compiled[old] & ~paired]
        gained = new[self.after.compiled[new] & unpaired[new]]
        failures = old[~self.before.compiled[old]], new[~self.after.compiled[new]]
        lost_to = self._failure_of(self._pipelines[0][lost], 1, failures[1])
        gained_from = self._failure_of(self._pipelines[1][gained], 0, failures[0])
        failed = failures[1][~np.isin(self._pipelines[1][failures[1]], self._pipelines[0][lost])]
        return Match(old[paired], twin[paired], lost, gained, lost_to, gained_from, failed)

    def first_rows_of_pipelines(self, before_rows: Rows) -> Mask:
        return np.asarray(~pd.Index(self._pipelines[0][before_rows]).duplicated())

    def _index(self, side: int, rows: Rows) -> "pd.Index[int]":
        keys: pd.Index[int] = pd.Index(self._shaders[side][rows])
        if not keys.is_unique:
            run = (self.before, self.after)[side].run
            row = run.frame.iloc[rows[keys.duplicated()][0]]
            shader = printable(f"{row['source']}/{row['pipeline']}/{row['stage']}")
            raise ReportError(f"{run.name} has two rows for the shader {shader}. Keep one of them")
        return keys

    def _failure_of(self, pipelines: Rows, side: int, failures: Rows) -> Rows:
        keys, first = np.unique(self._pipelines[side][failures], return_index=True)
        places = pd.Index(keys).get_indexer(pd.Index(pipelines))
        return np.asarray(np.append(failures[first], -1)[places])


def _shared_codes(before: Words, after: Words, twins: Mapping[str, str]) -> Rows:
    numbers = {value: code for code, value in enumerate(after.values)}
    old = [
        numbers.setdefault(twins.get(value, value), len(numbers) + len(after.values))
        for value in before.values
    ]
    return np.concatenate([np.array(old, np.intp)[before.codes], after.codes])


def shared_text_codes(before: "pd.Series[Any]", after: "pd.Series[Any]") -> Rows:
    """Numbers for both columns' values, BEFORE's first; -1 where one is missing."""
    return pd.factorize(pd.concat([before.astype("string"), after.astype("string")], ignore_index=True))[0]
