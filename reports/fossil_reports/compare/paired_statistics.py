"""The statistics of paired shaders: both values of each, and which could not be compared."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fossil_reports.compare.measure import Mask, Measure, Rows, column_values
from fossil_reports.compare.omissions import Uncompared
from fossil_reports.compare.pairing import Match, Pairing
from fossil_reports.names.statistics import Statistic, meaning
from fossil_reports.names.words import counted
from fossil_reports.runs.run import Run


def statistics_of_both(before: Run, after: Run) -> list[Statistic]:
    return after.statistics + [each for each in before.statistics if each.name not in after.frame]


def paired_statistics(
    pairing: Pairing, match: Match, statistics: Sequence[Statistic]
) -> tuple[dict[str, Measure], dict[str, Uncompared]]:
    runs = pairing.before.run, pairing.after.run
    earlier = _earlier_names(runs, match)
    # A text file keeps a few digits of a fraction, and must still equal the run that it was printed from.
    decimals = [run.metadata["decimals"] for run in runs if "decimals" in run.metadata]
    stages = None if any(run.is_of_a_script for run in runs) else pairing.after.stages.codes[match.after]
    measures, uncompared = {}, {}
    for statistic in (each for each in statistics if each.name not in earlier.values()):
        before, has_before = _values(runs[0], earlier.get(statistic.name, statistic.name), match.before)
        after, has_after = _values(runs[1], statistic.name, match.after)
        present = has_before & has_after
        if not present.all() and (gap := _gap(has_before, has_after, stages)):
            uncompared[statistic.name] = gap
        if not present.any():
            continue
        common = np.result_type(before, after)
        if common.kind == "O" and "f" in (before.dtype.kind, after.dtype.kind):
            common = np.dtype(np.float64)
        before, after = before.astype(common, copy=False), after.astype(common, copy=False)
        if common.kind == "f" and len(decimals) == 1:
            before, after = (np.array([round(x, decimals[0]) for x in xs.tolist()]) for xs in (before, after))
        if not present.all():
            before[~present] = after[~present] = 0
        measures[statistic.name] = Measure(statistic, before, after, present)
    if len(match.after):
        blank = Uncompared("on neither side", len(match.after))
        known = {meaning(name) for name in (*measures, *uncompared)}
        uncompared |= {name: blank for run in runs for name in run.vanished if meaning(name) not in known}
    return measures, dict(sorted(uncompared.items(), key=lambda each: each[1].reason != "only before"))


def _gap(has_before: Mask, has_after: Mask, stages: Rows | None) -> Uncompared | None:
    if has_before.any() != has_after.any():
        side = "before" if has_before.any() else "after"
        return Uncompared(f"only {side}", int(np.count_nonzero(has_before | has_after)))
    halves = int(np.count_nonzero(has_before != has_after))
    blanks = 0 if stages is None else count_blanks(has_before | has_after, stages)
    if blanks:
        where = "on one side or both" if halves else "on both sides"
        return Uncompared(f"missing {where} in {counted(halves + blanks, 'shader')}", halves + blanks)
    return Uncompared(f"on one side only in {counted(halves, 'shader')}", halves) if halves else None


def count_blanks(present: Mask, stages: Rows) -> int:
    """The shaders without a value, though others of their stage have one. Drivers go by the stage."""
    return int(np.count_nonzero(~present & np.isin(stages, np.unique(stages[present]))))


def _earlier_names(runs: tuple[Run, Run], match: Match) -> dict[str, str]:
    """BEFORE's names for those of this target's statistics that AFTER calls otherwise."""
    if runs[0].frame.columns.equals(runs[1].frame.columns):
        return {}
    old, new = (
        [each.name for each in run.statistics if run.frame[each.name].notna().to_numpy()[rows].any()]
        for run, rows in zip(runs, (match.before, match.after), strict=True)
    )
    spare = {meaning(name): name for name in old if name not in new}
    return {name: spare.pop(meaning(name)) for name in new if name not in old and meaning(name) in spare}


def _values(run: Run, name: str, rows: Rows) -> tuple[Any, Mask]:
    if not run.has_statistic(name):
        return np.zeros(len(rows), np.int64), np.zeros(len(rows), bool)
    return column_values(run.frame[name], rows)
