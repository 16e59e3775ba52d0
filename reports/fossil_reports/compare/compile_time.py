"""The change in compile time, from rounds in which the two sides took turns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fossil_reports.runs.metadata import PartTiming, Samples, identities
from fossil_reports.runs.run import Run

LEVEL = 0.95


class Interval(NamedTuple):
    before: float
    """The mean of the rounds."""
    after: float
    margin: float
    """As a fraction of `before`, like `change`."""
    rounds: int

    @property
    def change(self) -> float:
        return self.after / self.before - 1 if self.before else 0.0

    @property
    def shows_a_difference(self) -> bool:
        return abs(self.change) > self.margin

    def __str__(self) -> str:
        figures = f"{self.change:+.2%} +/- {self.margin:.2%} (n={self.rounds})"
        return figures if self.shows_a_difference else f"no difference shown, {figures}"


def interval(before: ArrayLike, after: ArrayLike, among: int = 1) -> Interval:
    """Student's, of each round's difference. The intervals of `among` things then all hold at once."""
    from scipy import stats  # It takes longer to import than a report to print.

    old, new = np.asarray(before, float), np.asarray(after, float)
    margin = stats.t.isf((1 - LEVEL) / 2 / among, len(old) - 1) * stats.sem(new - old)
    return Interval(float(old.mean()), float(new.mean()), float(margin / (old.mean() or 1)), len(old))


@dataclass(frozen=True)
class CompileTime:
    seconds: Interval
    instructions: Interval | None
    apps: Mapping[str, Interval]
    slowed: Mapping[str, Interval]
    """By `app/pipeline`, the largest rise first. Only those that show a difference."""
    peak_bytes: Sequence[int]
    untimed_apps: int
    failed: int
    """Pipelines that failed in some round."""


def baseline_of(run: Run) -> list[str]:
    """Its corpus, and its compilers' keys."""
    corpus = run.metadata.get("corpus")
    return [corpus["digest"] if corpus else "", *sorted(set(identities(run.metadata)))]


def compile_time(before: Run, after: Run, part: str, apps: Mapping[str, str]) -> CompileTime | None:
    """For the compared sources, whose shown names `apps` has. None unless the runs were timed together."""
    timing = after.metadata.get("timing")
    if not timing or timing["against"] != baseline_of(before) or part not in timing["parts"]:
        return None
    own: PartTiming = timing["parts"][part]
    if not (sources := [source for source in own["seconds"] if source in apps]):
        return None
    by_app: dict[str, list[str]] = {}
    for source in sources:
        by_app.setdefault(apps[source], []).append(source)
    pipelines = {
        f"{apps[source]}/{name}": interval(*samples, among=own["pipelines"])
        for source, name, samples in own["slowed"]
        if source in apps
    }
    return CompileTime(
        seconds=_summed(own["seconds"], sources),
        instructions=_summed(own["instructions"], sources) if own["instructions"] else None,
        apps={app: _summed(own["seconds"], by_app[app], len(by_app)) for app in sorted(by_app)},
        slowed={name: each for name, each in pipelines.items() if each.change > each.margin},
        peak_bytes=own["peak_bytes"],
        untimed_apps=len(set(apps.values())) - len(by_app),
        failed=own["failed"],
    )


def _summed(samples: Mapping[str, Samples], sources: Collection[str], among: int = 1) -> Interval:
    before, after = np.sum([samples[source] for source in sources], axis=0)
    return interval(before, after, among)
