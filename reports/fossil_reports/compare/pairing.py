"""Which row of BEFORE is the same shader as which row of AFTER."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fossil_reports.compare.measure import Mask, Rows
from fossil_reports.compare.packed import packed_pairs
from fossil_reports.errors import ReportError
from fossil_reports.names.apis import Api, Part
from fossil_reports.names.words import printable
from fossil_reports.runs.metadata import API, INPUT_DIGEST
from fossil_reports.runs.run import Run
from fossil_reports.runs.sources import pair_sources, shown_names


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

    @cached_property
    def _is_opengl(self) -> Mask:
        frame = self.run.frame
        if API in frame and not self.run.has_statistic(API):
            return Words.of(frame[API]).equal_to(Api.OPENGL.value)
        is_a_log = self.targets.values == [""] and str(frame["pipeline"].iloc[0]).endswith(".shader_test")
        return np.full(len(frame), is_a_log)

    @cached_property
    def parts(self) -> list[Part]:
        """Vulkan's come first."""
        return [
            Part(self.targets.values[code], api)
            for api in Api
            for code in np.flatnonzero(
                np.bincount(self.targets.codes[self._is_opengl == (api is Api.OPENGL)])
            )
        ]

    def is_in(self, part: Part) -> Mask:
        return np.asarray(self.targets.equal_to(part.target) & (self._is_opengl == (part.api is Api.OPENGL)))

    def shaders(self, rows: Rows, shown: Mapping[str, str]) -> pd.DataFrame:
        """The names of the given rows."""
        return pd.DataFrame(
            {
                "app": self.sources.renamed(rows, shown),
                "source": self.sources.renamed(rows, {}),
                "pipeline": self.run.frame["pipeline"].array.take(rows).astype("str"),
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
    failed: tuple[Rows, Rows]
    """Each side's rows of the pipelines that neither side compiled."""
    edited: tuple[Rows, Rows]
    """Each side's compiled rows of the pipelines whose input differs. AFTER's stands for a pair."""


class Pairing:
    """Gives the shaders of two runs numbers that are equal for the same shader."""

    def __init__(self, before: Side, after: Side, takes_edits: bool = False) -> None:
        self.before, self.after, self._takes_edits = before, after, takes_edits
        twins = pair_sources(before.sources.values, after.sources.values)
        self.apps = {source: app for source, app in before.apps.items() if source not in twins} | after.apps
        self.shown_after = shown_names(self.apps)
        self.shown_before = {source: self.shown_after[twins.get(source, source)] for source in before.apps}

        sources = _shared_codes(before.sources, after.sources, twins)
        stages = _shared_codes(before.stages, after.stages, {})
        pipelines = shared_text_codes(before.run.frame["pipeline"], after.run.frame["pipeline"]) + 1
        pipeline_keys = sources * (pipelines.max() + 1) + pipelines
        split = [len(before.compiled)]
        # Views, so that a packed pipeline's new key reaches `pipeline_keys` too.
        self._pipelines = np.split(pipeline_keys, split)
        self._packed, theirs = packed_pairs((before.run.frame, after.run.frame), self._pipelines)
        if len(theirs):
            places = pd.Index(theirs).get_indexer(pd.Index(self._pipelines[1]))
            self._pipelines[1][places >= 0] = self._packed[places[places >= 0]]
        self._sources = np.split(sources, split)
        self._shaders = np.split(pipeline_keys * (stages.max() + 1) + stages, split)

    def match(self, before_part: Part, after_part: Part) -> Match:
        old, new = self._in_both_parts(
            np.flatnonzero(self.before.is_in(before_part)),
            np.flatnonzero(self.after.is_in(after_part)),
        )
        old_keys, new_keys = self._index(0, old), self._index(1, new)
        twin = np.append(new, -1)[new_keys.get_indexer(old_keys)]
        paired = self.before.compiled[old] & (twin >= 0) & self.after.compiled[twin]
        unpaired = np.ones(len(self.after.compiled), bool)
        unpaired[twin[paired]] = False
        before, after = old[paired], twin[paired]

        lost = old[self.before.compiled[old] & ~paired]
        gained = new[self.after.compiled[new] & unpaired[new]]
        failures = old[~self.before.compiled[old]], new[~self.after.compiled[new]]
        lost_to, gained_from = self._row_of(lost, 0, failures[1]), self._row_of(gained, 1, failures[0])
        failed = (
            failures[0][self._row_of(failures[0], 0, np.append(gained, failures[1])) < 0],
            failures[1][self._row_of(failures[1], 1, lost) < 0],
        )

        same = ~self._left_out_as_edited(before, after)
        truly_lost = ~self._left_out_as_edited(lost, self._row_of(lost, 0, new))
        truly_gained = ~self._left_out_as_edited(self._row_of(gained, 1, old), gained)
        return Match(
            before=before[same],
            after=after[same],
            lost=lost[truly_lost],
            gained=gained[truly_gained],
            lost_to=lost_to[truly_lost],
            gained_from=gained_from[truly_gained],
            failed=failed,
            edited=(lost[~truly_lost], np.append(after[~same], gained[~truly_gained])),
        )

    def one_per_pipeline(self, side: int, rows: Rows) -> Rows:
        return np.asarray(rows[~pd.Index(self._pipelines[side][rows]).duplicated()])

    def _in_both_parts(self, old: Rows, new: Rows) -> tuple[Rows, Rows]:
        """What a sample has left out is neither lost nor gained."""
        samples = [side.run.metadata.get("sample") for side in (self.before, self.after)]
        if samples[0] == samples[1] or not len(old) or not len(new):
            return old, new
        return (
            old[self._row_of(old, 0, new) >= 0] if samples[1] else old,
            new[self._row_of(new, 1, old) >= 0] if samples[0] else new,
        )

    def _left_out_as_edited(self, before: Rows, after: Rows) -> Mask:
        return np.zeros(len(before), bool) if self._takes_edits else self.inputs_differ(before, after)

    def inputs_differ(self, before: Rows, after: Rows) -> Mask:
        """False where a row is -1, or has no digest."""
        frames = self.before.run.frame, self.after.run.frame
        if not len(before) or not all(INPUT_DIGEST in frame for frame in frames):
            return np.zeros(len(before), bool)
        old, new = (
            frame[INPUT_DIGEST].astype("string").array.take(rows, allow_fill=True)
            for frame, rows in zip(frames, (before, after), strict=True)
        )
        differ = pd.Series(old).ne(pd.Series(new)).to_numpy(bool, na_value=False)
        return np.asarray(differ & ~np.isin(self._pipelines[0][before], self._packed))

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

    def _row_of(self, rows: Rows, side: int, others: Rows) -> Rows:
        """For each of a side's `rows`, one of the other side's rows `others` from its pipeline, or -1."""
        if not len(rows) or not len(others):
            return np.full(len(rows), -1)
        found = _first_equal(self._pipelines[side][rows], self._pipelines[1 - side][others], others)
        if (found < 0).any() and self._has_functions:
            # A file that fails as a whole is one row, where its functions were `file:function`.
            names, other_names = self._names(side, rows), self._names(1 - side, others)
            for mine, theirs in ((_files(names), other_names), (names, _files(other_names))):
                found = np.where(found >= 0, found, _first_equal(mine, theirs, others))
        return found

    @cached_property
    def _has_functions(self) -> bool:
        pipelines = (side.run.frame["pipeline"].astype("str") for side in (self.before, self.after))
        return any(names.str.contains(":", regex=False).any() for names in pipelines)

    def _names(self, side: int, rows: Rows) -> "pd.Series[str]":
        pipelines = (self.before, self.after)[side].run.frame["pipeline"].take(rows).astype("str")
        sources = pd.Series(self._sources[side][rows]).astype("str")
        return sources + "/" + pipelines.reset_index(drop=True)


def _files(names: "pd.Series[str]") -> "pd.Series[str]":
    return names.str.replace(":.*", "", regex=True)


def _first_equal(wanted: "Rows | pd.Series[str]", keys: "Rows | pd.Series[str]", rows: Rows) -> Rows:
    """For each wanted key the first of `rows` that has it, or -1."""
    index = pd.Index(keys)
    first = ~index.duplicated()
    return np.asarray(np.append(rows[first], -1)[index[first].get_indexer(pd.Index(wanted))])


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
