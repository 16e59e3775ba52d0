"""Many runs, summed over the shaders that they all share. Only a few are in memory at a time."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.measure import Mask, Rows, Values, column_values, exact_sum
from fossil_reports.compare.omissions import Omissions, RunOmissions, Uncompared
from fossil_reports.compare.paired_statistics import count_blanks
from fossil_reports.compare.pairing import Pairing, Side
from fossil_reports.compare.selection import Selection, require
from fossil_reports.errors import ReportError
from fossil_reports.names.apis import Api, Part
from fossil_reports.names.chips import target_name
from fossil_reports.names.figures import Number
from fossil_reports.names.statistics import FIXED_COLUMNS, KEY_COLUMNS, SUBGROUP_SIZE, meaning
from fossil_reports.names.words import counted, listing, printable
from fossil_reports.runs.metadata import INPUT_DIGEST
from fossil_reports.runs.run import Run
from fossil_reports.runs.sources import shown_names
from fossil_reports.trend.course import Course, Trend

Read = Callable[[Sequence[int], Sequence[str]], Iterator[Run]]
"""Gives the runs that have these numbers, in turn, and may leave out the columns with these names."""

_PAIRED_BY = (*KEY_COLUMNS, "outcome", INPUT_DIGEST)
# How Mesa names the commit in its version.
_MESA_COMMIT = re.compile(r"\(git-([0-9a-f]{7,})\)")


def trends(read: Read, count: int, selection: Selection, by_time: bool = False) -> list[Trend]:
    """A target's trend is over the runs that have it."""
    tracks: dict[Part, _Track] = {}
    for number, run in enumerate(read(range(count), ("code_hash", "compile_ms"))):
        if by_time and "created" not in run.metadata:
            raise ReportError(f"{run.name} does not record its time. Name the files in their order")
        side = Side(run)
        if not side.compiled.any():
            raise ReportError(f"no shader compiled in {run.name}. Leave it out")
        parts = [part for part in side.parts if selection.takes_target(part.target)]
        for part in parts:
            name = _track_name(part, parts, tracks)
            if name not in tracks:
                tracks[name] = _Track(side, part, selection)
            tracks[name].add(number, side, part)
    if len(tracks) > 1 and not all(name.target for name in tracks):
        raise ReportError(
            "imported results name no target, and the others have several. Pick one with --target"
        )
    selection.check_targets([name.target for name in tracks])
    outdated = sorted({point.number for track in tracks.values() for point in track.outdated()})
    for number, run in zip(outdated, read(outdated, (*FIXED_COLUMNS, INPUT_DIGEST)), strict=True):
        for track in tracks.values():
            track.sum_again(number, run)
    if all(len(track.points) < 2 for track in tracks.values()):
        raise ReportError("a trend needs at least two runs for one target")
    found = [track.trend(name, by_time, count) for name, track in tracks.items()]
    for wanted in selection.stats:
        require(wanted, [course.statistic for trend in found for course in trend.courses])
    return found


def _track_name(part: Part, in_its_run: Sequence[Part], tracks: dict[Part, "_Track"]) -> Part:
    """Imported results go with the runs' only target."""
    if not part.target:
        return _only(list(tracks), part.api) or part
    name = part._replace(target=target_name(part.target))
    for imported in [each for each in tracks if not each.target]:
        if _only(in_its_run, imported.api) == part and name not in tracks:
            tracks[name] = tracks.pop(imported)
    return name


def _only(parts: Sequence[Part], api: Api) -> Part | None:
    fitting = parts if len(parts) == 1 else [part for part in parts if part.api is api]
    return fitting[0] if len(fitting) == 1 else None


@dataclass
class _Point:
    number: int
    label: str
    created: str
    rows: Rows
    """For each of the first run's shaders its row here, or -1."""
    omissions: RunOmissions
    totals: dict[str, Number] = field(default_factory=dict)
    narrowings: int = 0
    """How often the shared shaders had become fewer when `totals` were taken."""
    nulls: dict[str, int] = field(default_factory=dict)
    """For each statistic, how many of the shared shaders have no value."""
    subgroup_sizes: Values | None = None


class _Track:
    """One target. Each run is summed as it is read, and again if a later one lacks a shader."""

    def __init__(self, first: Side, target: Part, selection: Selection) -> None:
        sides = [(first, shown_names(first.apps))]
        self._first, self._target, self._selection = first, target, selection.resolved(sides)
        [selected] = selection.rows(sides)
        selected &= first.is_in(target)
        self._rows = np.flatnonzero(selected & first.compiled)
        self._shared: Mask = np.ones(len(self._rows), bool)
        self._statistics = first.run.statistics
        columns = {each.name: first.run.frame[each.name] for each in self._statistics}
        present = {name: column_values(column, self._rows)[1] for name, column in columns.items()}
        self._present = {name: mask for name, mask in present.items() if mask.any()}
        """For each statistic of the first run, the shaders that have it in every run."""
        self._ever_present = {name: mask.copy() for name, mask in self._present.items()}
        self._others: dict[str, None] = dict.fromkeys(first.run.vanished)
        """The statistics that the first run has for no shader."""
        self._narrowings = 0
        failures = first.run.frame[selected & ~first.compiled].drop_duplicates(["source", "pipeline"])
        self._failed = failures["outcome"]
        self._most_others = 0
        """The most shaders and failed pipelines that a run has besides those of the first."""
        self._last = first.run
        self.points: list[_Point] = []

    def add(self, number: int, side: Side, target: Part) -> None:
        run = side.run
        rows = self._rows_in(side, target)
        self._last = run
        self._narrow(self._shared, rows >= 0)
        created = run.metadata.get("created", "")
        self.points.append(_Point(number, label_of(run, target.target), created, rows, RunOmissions.of(run)))
        self._sum(self.points[-1], run)

    def outdated(self) -> list[_Point]:
        return [point for point in self.points if point.narrowings != self._narrowings]

    def sum_again(self, number: int, run: Run) -> None:
        for point in self.outdated():
            if point.number == number:
                self._sum(point, run)

    def trend(self, part: Part, by_time: bool, all_runs: int) -> Trend:
        points = sorted(self.points, key=lambda point: point.created) if by_time else self.points
        where = f" on {printable(part.name)}" if part.target else ""
        if not (count := int(self._shared.sum())):
            raise ReportError(f"no shader compiled from the same input in every run{where}")
        summed = [name for name, mask in self._present.items() if (mask & self._shared).any()]
        kept = [each for each in self._statistics if each.name in summed]
        courses = {each: Course(each, [point.totals[each.name] for point in points]) for each in kept}
        omissions = Omissions(
            api=part.api,
            failed=Counter(self._failed.tolist()),
            unshared=len(self._rows) - count + self._most_others,
            target=f"in only {len(points)} of {all_runs} runs" if len(points) < all_runs else "",
            statistics=dict(self._uncompared(points)),
            hidden=self._selection.hidden(each for each in kept if courses[each].moves),
            selection=self._selection,
            subgroup_sizes=self._subgroup_changes(points),
        )
        return Trend(
            part.target,
            [point.label for point in points],
            [courses[each] for each in self._selection.lines(kept, part)],
            f"the {counted(count, 'shader')} that all {counted(len(points), 'run')} share",
            caveats(omissions.with_runs([point.omissions for point in points])),
            part.api,
        )

    def _uncompared(self, points: Sequence[_Point]) -> Iterator[tuple[str, Uncompared]]:
        shared, stages = self._shared, self._first.stages.codes[self._rows]
        everywhere = Uncompared("not in every run", int(shared.sum()))
        for name, ever in self._ever_present.items():
            summed, ever = self._present[name][shared], ever[shared]
            blanks = 0 if self._first.run.is_of_a_script else count_blanks(ever, stages[shared])
            if not summed.any():
                yield name, everywhere
            elif missing := int(np.count_nonzero(ever & ~summed)) + blanks:
                # The other nulls are those of stages that never have the statistic.
                usual = np.count_nonzero(~ever) - blanks
                names = dict.fromkeys(point.omissions.name for point in points if point.nulls[name] > usual)
                yield (
                    name,
                    Uncompared(f"missing for {counted(missing, 'shader')} in {listing(names, 3)}", missing),
                )
        yield from ((name, everywhere) for name in self._others)

    def _subgroup_changes(self, points: Sequence[_Point]) -> Counter[tuple[Number, Number]]:
        changes: Counter[tuple[Number, Number]] = Counter()
        sizes = [point.subgroup_sizes for point in points if point.subgroup_sizes is not None]
        for before, after in pairwise(sizes):
            moved = self._shared & (before != after) & (before > 0) & (after > 0)
            changes.update(zip(before[moved].tolist(), after[moved].tolist(), strict=True))
        return changes

    def _rows_in(self, side: Side, target: Part) -> Rows:
        if not self.points:
            return self._rows
        # Nightly runs mostly have the same rows as the one before, which spares the pairing.
        last, frame = self._last.frame, side.run.frame
        if all(name in last and name in frame and last[name].equals(frame[name]) for name in _PAIRED_BY):
            return self.points[-1].rows
        pairing = Pairing(self._first, side)
        match = pairing.match(self._target, target)
        _, selected = self._selection.rows([(self._first, pairing.shown_before), (side, pairing.shown_after)])
        failures = pairing.one_per_pipeline(1, match.failed[1][selected[match.failed[1]]])
        others = int(selected[match.gained].sum()) + max(len(failures) - len(self._failed), 0)
        self._most_others = max(self._most_others, others)
        self._failed = self._failed[~self._failed.index.isin(match.gained_from)]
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
            column = name if run.has_statistic(name) else respelt.get(meaning(name))
            if column is None:
                mask[:] = False
                continue
            values, present = column_values(run.frame[column], point.rows)
            point.nulls[name] = int(np.count_nonzero(self._shared & ~present))
            self._ever_present[name] |= present
            self._narrow(mask, present)
            point.totals[name] = exact_sum(values[mask & self._shared])
            if name == SUBGROUP_SIZE:
                point.subgroup_sizes = values.astype(np.int16)
        known = set(map(meaning, self._present))
        for name in (each.name for each in run.statistics if meaning(each.name) not in known):
            if (column_values(run.frame[name], point.rows)[1] & self._shared).any():
                self._others[name] = None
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
