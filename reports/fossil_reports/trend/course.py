"""Each statistic's total along many runs, or along the commits of a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import inf, isclose
from typing import NamedTuple

from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.measure import Total
from fossil_reports.names.apis import Api, Part
from fossil_reports.names.figures import Number, percent, relative_change, signed
from fossil_reports.names.statistics import Statistic
from fossil_reports.names.words import listing


@dataclass(frozen=True)
class Course:
    statistic: Statistic
    totals: list[Number]
    """One for each run."""

    def step(self, place: int) -> Number:
        """The change from the run before."""
        before, after = self.totals[max(place - 1, 0)], self.totals[place]
        # Decimal fractions that cancel leave a last bit behind.
        return 0 if isinstance(after, float) and isclose(before, after, rel_tol=1e-12) else after - before

    def is_worse(self, place: int) -> bool:
        return (self.step(place) > 0) != self.statistic.more_is_better

    @property
    def moves(self) -> list[int]:
        return [place for place in range(len(self.totals)) if self.step(place)]

    @property
    def largest(self) -> int:
        return max(self.moves, key=lambda place: abs(self.step(place)))

    def change(self, start: int, end: int) -> str:
        before, after = self.totals[start], self.totals[end]
        return percent(before, after) if before else f"{signed(after)} from 0"


class Mark(NamedTuple):
    """A run in which some statistics made one of their largest steps."""

    place: int
    courses: list[Course]
    """The largest step first."""


@dataclass(frozen=True)
class Trend:
    """For one target."""

    target: str
    labels: list[str]
    """What each run is called."""
    courses: list[Course]
    basis: str
    """Which shaders are summed."""
    caveats: Sequence[str]
    """What `caveats` makes of the omissions."""
    api: Api = Api.VULKAN

    @property
    def without_moves(self) -> str:
        """What to say if no course moves."""
        if self.caveats:
            return "What could be summed did not change. What is left out above may have."
        return "No total changed."

    @cached_property
    def moving(self) -> list[Course]:
        return [course for course in self.courses if course.moves]

    def marks(self, count: int) -> list[Mark]:
        """The `count` runs with the largest relative steps, in the runs' order."""

        def size(course: Course, place: int) -> float:
            change = relative_change(course.totals[place - 1], course.totals[place])
            return inf if change is None else abs(change)

        # Every statistic's largest step comes before any second largest, or spills would take all the marks.
        steps = [
            (rank, -size(course, place), place, course)
            for course in self.moving
            for rank, place in enumerate(sorted(course.moves, key=lambda place: -size(course, place)))
        ]
        places = list(dict.fromkeys(step[2] for step in sorted(steps, key=lambda step: step[:3])))[:count]
        return [
            Mark(
                place,
                sorted(
                    (each for each in self.moving if each.step(place)), key=lambda each: -size(each, place)
                ),
            )
            for place in sorted(places)
        ]


def along_steps(base: str, steps: Sequence[tuple[str, Comparison]]) -> list[Trend]:
    """From each commit's label and its comparison with the commit before.

    The steps are added up, so a shader that is lost on the way does not pass for a change.
    """
    targets: dict[Part, list[TargetComparison | None]] = {}
    for place, (_, comparison) in enumerate(steps):
        for target in comparison.targets:
            targets.setdefault(target.part, [None] * len(steps))[place] = target
    labels = [base, *(label for label, _ in steps)]
    return [
        Trend(part.target, labels, _added_up(each), "all shaders", _caveats_along(each), part.api)
        for part, each in targets.items()
    ]


def _caveats_along(steps: list[TargetComparison | None]) -> list[str]:
    """Each line once, with the numbers of the runs that it is about unless it is about all."""
    numbers: dict[str, list[int]] = {}
    for number, step in enumerate(steps, 2):
        for line in caveats(step.omissions) if step else ():
            numbers.setdefault(line, []).append(number)
    return [
        line if len(own) == len(steps) else f"{line}, at {listing(map(str, own))}"
        for line, own in numbers.items()
    ]


def _added_up(steps: list[TargetComparison | None]) -> list[Course]:
    totals: dict[Statistic, list[Total | None]] = {}
    for place, step in enumerate(steps):
        for total in step.overall_totals() if step else ():
            totals.setdefault(total.statistic, [None] * len(steps))[place] = total
    courses = []
    for statistic, own in totals.items():
        moves = [total.after - total.before if total and total.changed else 0 for total in own]
        courses.append(Course(statistic, list(accumulate(moves, initial=next(filter(None, own)).before))))
    return courses
