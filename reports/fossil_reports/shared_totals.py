"""Many runs, summed over the shaders that they all share. Only a few are in memory at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fossil_reports.errors import ReportError
from fossil_reports.figures import Number
from fossil_reports.measure import Mask, Rows, column_values, exact_sum
from fossil_reports.metadata import INPUT_DIGEST, Sample
from fossil_reports.pairing import Pairing, Side
from fossil_reports.run import Run
from fossil_reports.selection import Selection, require
from fossil_reports.sources import shown_names
from fossil_reports.statistics import FIXED_COLUMNS, KEY_COLUMNS, meaning
from fossil_reports.targets import target_name
from fossil_reports.trend import Course, Trend
from fossil_reports.words import counted, listing, printable

Read = Callable[[Sequence[int], Sequence[str]], Iterator[Run]]
"""Gives the runs that have these numbers, in turn, and may leave out the columns with these names."""

_PAIRED_BY = (*KEY_COLUMNS, "outcome", INPUT_DIGEST)
# How Mesa names the commit in its version.
_MESA_COMMIT = re.compile(r"\(git-([0-9a-f]{7,})\)")


def trends(read: Read, count: int, selection: Selection, by_time: bool = False) -> list[Trend]:
    """A target's trend is over the runs that have it."""
    tracks: dict[str, _Track] = {}
    for number, run in enumerate(read(range(count), ("code_hash", "compile_ms"))):
        if by_time and "created" not in run.metadata:
            raise ReportError(f"{run.name} does not record its time. Name the files in their order")
        side = Side(run)
        if not side.compiled.any():
            raise ReportError(f"no shader compiled in {run.name}. Leave it out")
        targets = list(filter(selection.takes_target, side.targets.values))
        for target in targets:
            name = _track_name(target, len(targets), tracks)
            if name not in tracks:
                tracks[name] = _Track(side, target, selection)
            tracks[name].add(number, side, target)
    if len(tracks) > 1 and "" in tracks:
        raise ReportError(
            "imported results name no target, and the others have several. Pick one with --target"
        )
    selection.check_targets(list(tracks))
    outdated = sorted({point.number for track in tracks.values() for point in track.outdated()})
    for number, run in zip(outdated, read(outdated, (*FIXED_COLUMNS, INPUT_DIGEST)), strict=True):
        for track in tracks.values():
            track.sum_again(number, run)
    if all(len(track.points) < 2 for track in tracks.values()):
        raise ReportError("a trend needs at least two runs for one target")
    found = [track.trend(name, by_time) for name, track in tracks.items()]
    for wanted in selection.stats:
        require(wanted, [course.statistic for trend in found for course in trend.courses])
    return found


def _track_name(target: str, targets_in_run: int, tracks: dict[str, "_Track"]) -> str:
    """Imported results go with the runs' only target."""
    if not target:
        return next(iter(tracks)) if len(tracks) == 1 else ""
    if list(tracks) == [""] and targets_in_run == 1:
        tracks[target_name(target)] = tracks.pop("")
    return target_name(target)


@dataclass
class _Point:
    number: int
    label: str
    created: str
    rows: Rows
    """For each of the first run's shaders its row here, or -1."""
    totals: dict[str, Number] = field(default_factory=dict)
    narrowings: int = 0
    """How often the shared shaders had become fewer when `totals` were taken."""


class _Track:
    """One target. Each run is summed as it is read, and again if a later one lacks a shader."""

    def __init__(self, first: Side, target: str, selection: Selection) -> None:
        self._first, self._target, self._selection = first, target, selection
        [selected] = selection.rows([(first, shown_names(first.apps))])
        self._rows = np.flatnonzero(selected & first.compiled & first.targets.equal_to(target))
        self._shared: Mask = np.ones(len(self._rows), bool)
        self._statistics = first.run.statistics
        self._present = {each.name: self._shared.copy() for each in self._statistics}
        self._meanings = set(map(meaning, self._present))
        self._others: dict[str, None] = {}
        self._narrowings = 0
        self._most = 0
        self._corpora: set[str] = set()
        self._lacks_digests = False
        self._sample: Sample | None = None
        self._last = first.run
        self.points: list[_Point] = []

    def add(self, number: int, side: Side, target: str) -> None:
        run = side.run
        rows = self._rows_in(side, target)
        self._last = run
        self._sample = self._sample or run.metadata.get("sample")
        if "corpus" in run.metadata:
            self._corpora.add(run.metadata["corpus"]["digest"])
            self._lacks_digests |= INPUT_DIGEST not in run.frame
        self._most = max(self._most, int((side.compiled & side.targets.equal_to(target)).sum()))
        self._narrow(self._shared, rows >= 0)
        added = (each.name for each in run.statistics if meaning(each.name) not in self._meanings)
        self._others |= dict.fromkeys(added)
        self.points.append(_Point(number, label_of(run, target), run.metadata.get("created", ""), rows))
        self._sum(self.points[-1], run)

    def outdated(self) -> list[_Point]:
        return [point for point in self.points if point.narrowings != self._narrowings]

    def sum_again(self, number: int, run: Run) -> None:
        for point in self.outdated():
            if point.number == number:
                self._sum(point, run)

    def trend(self, target: str, by_time: bool) -> Trend:
        points = sorted(self.points, key=lambda point: point.created) if by_time else self.points
        where = f" on {printable(target)}" if target else ""
        if not (count := int(self._shared.sum())):
            raise ReportError(f"no shader compiled from the same input in every run{where}")
        kept = [each for each in self._statistics if (self._present[each.name] & self._shared).any()]
        lines = self._selection.lines(kept)
        return Trend(
            target,
            [point.label for point in points],
            [Course(each, [point.totals[each.name] for point in points]) for each in lines],
            f"the {counted(count, 'shader')} that all {counted(len(points), 'run')} share",
            list(self._caveats(count, {each.name for each in kept})),
        )

    def _caveats(self, count: int, kept: set[str]) -> Iterator[str]:
        apps, stages = self._selection.apps, self._selection.stages
        if apps or stages:
            yield f"Only: {listing([*apps, *stages], len(apps) + len(stages))}"
        if (left_out := (len(self._rows) if apps or stages else self._most) - count) > 0:
            yield f"Not in the totals: {counted(left_out, 'shader')} or more, lacking or edited in some run"
        if self._sample:
            yield f"From a sample of the corpus's {self._sample['of']} pipelines"
        if self._lacks_digests and len(self._corpora) > 1:
            yield "Caution: the runs' corpora differ, so an edited shader may count as the compiler's change"
        frame = self._first.run.frame
        own = (name for name in self._present if frame[name].take(self._rows).notna().any())
        if partial := [name for name in (*own, *self._others) if name not in kept]:
            yield f"Not compared: {listing(partial, 30)} (not in every run)"

    def _rows_in(self, side: Side, target: str) -> Rows:
        if not self.points:
            return self._rows
        # Nightly runs mostly have the same rows as the one before, which spares the pairing.
        last, frame = self._last.frame, side.run.frame
        if all(name in last and name in frame and last[name].equals(frame[name]) for name in _PAIRED_BY):
            return self.points[-1].rows
        match = Pairing(self._first, side).match(self._target, target)
        twins = np.full(len(self._first.compiled), -1)
        twins[match.before] = match.after
        return twins[self._rows]

    def _narrow(self, mask: Mask, to: Mask) -> None:
        if (mask & self._shared & ~to).any():
            mask &= to
            self._narrowings += 1

    def _sum(self, point: _Point, run: Run) -> None:
        respelt = {meaning(each.name): each.name for each in run.statistics}
        for name, mask in self._present.items():
            column = name if name in run.frame else respelt.get(meaning(name))
            if column is None:
                mask[:] = False
                continue
            values, present = column_values(run.frame[column], point.rows)
            self._narrow(mask, present)
            point.totals[name] = exact_sum(values[mask & self._shared])
        point.narrowings = self._narrowings


def label_of(run: Run, target: str) -> str:
    """Its file and day, and the commit that it was built from."""
    metadata = run.metadata
    parts = (
        [run.name, day] if (day := metadata.get("created", "")[:10]) and day not in run.name else [run.name]
    )
    if commit := metadata.get("commit"):
        parts.append(f"{commit['id'][:12]}{'+' * commit['modified']} {commit['subject']}")
    elif (entry := metadata.get("targets", {}).get(target)) and (
        found := _MESA_COMMIT.search(entry["compiler"])
    ):
        parts.append(found[1])
    return ", ".join(parts)
