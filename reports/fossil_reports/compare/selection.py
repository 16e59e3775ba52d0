"""The user's filters: which targets, applications, stages and statistics a report is about."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from fossil_reports.compare.measure import Mask
from fossil_reports.compare.pairing import Side
from fossil_reports.errors import unknown
from fossil_reports.names.apis import Part
from fossil_reports.names.chips import target_name
from fossil_reports.names.stages import is_stage
from fossil_reports.names.statistics import SUBGROUP_SIZE, Statistic, find, in_drivers_order, in_opengl_order

Sides = Sequence[tuple[Side, Mapping[str, str]]]
"""Each with the names that its sources are shown by."""


@dataclass(frozen=True)
class Selection:
    """An empty filter takes everything. `stats` picks and orders lines, and changes no number."""

    apps: Sequence[str] = ()
    stages: Sequence[str] = ()
    stats: Sequence[str] = ()
    targets: Sequence[str] = ()
    edits: bool = False
    """Whether a shader is compared although its input differs."""

    def resolved(self, sides: Sides) -> "Selection":
        """With `apps` split at each comma that is not part of an application's name."""
        known = [name for each in _app_names(sides) for pair in each for name in pair]
        return replace(self, apps=require_apps(self.apps, known))

    def rows(self, sides: Sides) -> list[Mask]:
        """For each side, the rows that pass the filters."""
        names = _app_names(sides)
        pairs = [pair for each in names for pair in each]
        wanted_apps = require_apps(self.apps, [name for pair in pairs for name in pair])
        stages = sorted({stage for side, _ in sides for stage in side.stages.values} - {"*"})
        for wanted in self.stages:
            if not any(is_stage(stage, wanted) for stage in stages):
                raise unknown("stage", wanted, stages)

        masks = []
        for (side, _), each in zip(sides, names, strict=True):
            apps = _passing(each, wanted_apps, _is_app)
            in_stage = _passing(((stage,) for stage in side.stages.values), self.stages, _may_be_stage)
            masks.append(apps[side.sources.codes] & in_stage[side.stages.codes])
        return masks

    def lines(self, statistics: Sequence[Statistic], part: Part | None = None) -> list[Statistic]:
        """Those of one target's statistics that are shown, in order."""
        if self.stats:
            return list(dict.fromkeys(filter(None, (find(wanted, statistics) for wanted in self.stats))))
        is_amd = any(statistic.name == "VGPRs" for statistic in statistics)
        ordered = in_opengl_order(statistics) if part and part.is_our_opengl else in_drivers_order(statistics)
        return [each for each in ordered if not (is_amd and each.name == SUBGROUP_SIZE)]

    def hidden(self, moving: Iterable[Statistic]) -> list[str]:
        """Those of the statistics that `stats` takes the line from."""
        if not self.stats:
            return []
        statistics = [each for each in moving if each.name != SUBGROUP_SIZE]
        shown = self.lines(statistics)
        return [each.printed for each in statistics if each not in shown]

    def check_targets(self, targets: Sequence[str]) -> None:
        for wanted in self.targets:
            if target_name(wanted) not in map(target_name, targets):
                raise unknown("target", wanted, dict.fromkeys(filter(None, targets)))

    def takes_target(self, target: str) -> bool:
        """Imported results name none, and always pass."""
        return not self.targets or not target or target_name(target) in map(target_name, self.targets)


EVERYTHING = Selection()


def require(wanted: str, statistics: Sequence[Statistic]) -> Statistic:
    statistic = find(wanted, statistics)
    if statistic is None:
        raise unknown("statistic", wanted, (each.printed for each in statistics))
    return statistic


def require_apps(values: Sequence[str], known: Sequence[str]) -> list[str]:
    """The names and patterns in the values of `--apps`."""
    known = sorted(set(known))
    apps = [name for value in values for name in _split(value, known)]
    for wanted in apps:
        if not any(_is_app(name, wanted) for name in known):
            raise unknown("application", wanted, known)
    return apps


def _app_names(sides: Sides) -> list[list[tuple[str, str]]]:
    return [[(shown[source], side.apps[source]) for source in side.sources.values] for side, shown in sides]


def _split(value: str, known: Sequence[str]) -> Iterator[str]:
    pieces = value.split(",")
    while pieces:
        joined = ((count, ",".join(pieces[:count]).strip()) for count in range(len(pieces), 1, -1))
        fitting = (each for each in joined if any(_is_app(name, each[1]) for name in known))
        count, name = next(fitting, (1, pieces[0].strip()))
        pieces = pieces[count:]
        if name:
            yield name


def _may_be_stage(stage: str, wanted: str) -> bool:
    """A pipeline that fails as a whole does not say which stages it has."""
    return stage == "*" or is_stage(stage, wanted)


def _is_app(name: str, wanted: str) -> bool:
    return name == wanted or fnmatchcase(name, wanted)


def _passing(
    names: Iterable[Sequence[str]], filters: Sequence[str], test: Callable[[str, str], bool]
) -> Mask:
    return np.array(
        [not filters or any(test(name, wanted) for name in each for wanted in filters) for each in names],
        bool,
    )
