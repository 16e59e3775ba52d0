"""Which commits of a series did it, for each shader that ends up hurt or lost."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fossil_reports.compare.comparison import TargetComparison, shader_names
from fossil_reports.compare.measure import Measure, Rows
from fossil_reports.names.figures import transition
from fossil_reports.runs.run import Run

_KEY = ["source", "pipeline", "stage"]


@dataclass
class Harm:
    """What one commit did to one shader, and no later commit undid."""

    shader: str
    changes: list[str] = field(default_factory=list)
    severity: float = 0


def blame(total: TargetComparison, runs: Sequence[Run]) -> list[list[Harm]]:
    """For each run after the first, the shaders that it harmed, worst first. `total` compares the ends."""
    harms: list[dict[str, Harm]] = [{} for _ in runs[1:]]

    def record(step: int, shader: str, change: str, severity: float) -> None:
        harm = harms[step].setdefault(shader, Harm(shader))
        harm.changes.append(change)
        harm.severity = max(harm.severity, severity)

    frames = [run.frame[run.frame["target"].eq(total.target) & run.frame["outcome"].eq("ok")] for run in runs]
    keys = [_keys(frame) for frame in frames]
    paired = _keys(total.shaders)
    places = [each.get_indexer(paired) for each in keys]
    for measure in total.moving:
        hurt = np.flatnonzero(measure.worsening > 0)
        names = total.names(hurt)
        values = _values(measure, frames, [each[hurt] for each in places])
        for step, column in np.argwhere(
            _lasting_rises(-values if measure.statistic.more_is_better else values)
        ):
            before, after = (
                int(each) if each.is_integer() else each for each in values[step : step + 2, column].tolist()
            )
            change = f"{measure.statistic.printed} {transition(before, after)}"
            record(step, names[column], change, abs(after - before) / (abs(before) or 1e-12))

    lost = _keys(total.lost)
    compiled = np.array([each.get_indexer(lost) >= 0 for each in keys])
    for column, name in enumerate(shader_names(total.lost)):
        record(int(np.flatnonzero(compiled[:, column])[-1]), name, "lost", np.inf)
    return [sorted(step.values(), key=lambda harm: (-harm.severity, harm.shader)) for step in harms]


def _keys(frame: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(frame[_KEY].astype("str"))


def _values(measure: Measure, frames: Sequence[pd.DataFrame], places: Sequence[Rows]) -> NDArray[np.float64]:
    """A row per run. Where a shader did not compile, it keeps its last value."""
    name = measure.statistic.name
    rows = [
        np.append(frame[name].to_numpy(np.float64, na_value=np.nan), np.nan)[rows]
        if name in frame
        else np.full(len(rows), np.nan)
        for frame, rows in zip(frames, places, strict=True)
    ]
    return pd.DataFrame(np.array(rows)).ffill().to_numpy(np.float64)


def _lasting_rises(costs: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The steps after which a cost never comes back down to what it was."""
    lowest_from_here = np.minimum.accumulate(costs[::-1])[::-1]
    return lowest_from_here[1:] > costs[:-1]
