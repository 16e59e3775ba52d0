"""The shaders as scripts/target.js reads them: by columns, deflated, the affected ones first."""

import base64
import json
import zlib
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.measure import Measure, Rows, Values
from fossil_reports.compare.rankings import by_concern
from fossil_reports.names.statistics import SUBGROUP_SIZE
from fossil_reports.names.words import printable

Diffs = Mapping[tuple[str, int], str]
"""Unified diffs of assembly, by target and row. An empty one says that the listings are the same."""

_DIFF_LINES = 3000
_EXACT_IN_JAVASCRIPT = 2**53


def page_data(comparison: Comparison, diffs: Diffs) -> dict[str, object]:
    runs = comparison.before, comparison.after
    numbers = {diff: number for number, diff in enumerate(dict.fromkeys(diffs.values()))}
    files = [printable(run.name) for run in runs]
    return {
        "targets": [
            _target(
                target,
                {row: numbers[diff] for (name, row), diff in diffs.items() if name == target.part.name},
            )
            for target in comparison.targets
        ],
        "diffs": [stored_diff(diff) for diff in numbers],
        "canExplain": all(run.metadata.get("words") for run in runs),
        "edits": comparison.targets[0].omissions.selection.edits,
        "files": files if all(name.endswith(".parquet") for name in files) else [],
    }


def stored_diff(diff: str) -> str:
    """What a diff adds to the page."""
    lines = diff.expandtabs().splitlines()
    kept = {"lines": list(map(printable, lines[:_DIFF_LINES])), "omitted": len(lines[_DIFF_LINES:])}
    return _deflated(json.dumps(kept).encode(), level=6)


def _deflated(data: bytes, level: int = 1) -> str:
    return base64.b64encode(zlib.compress(data, level)).decode()


def _target(target: TargetComparison, diffs: Mapping[int, int]) -> dict[str, object]:
    affected = np.flatnonzero(target.affected)
    paired = target.shaders.assign(status=_statuses(target), reason=_subgroup_changes(target))
    groups = [
        paired.take(affected),
        paired[~target.affected],
        target.lost.assign(status="lost", reason=reasons(target.lost, "AFTER")),
        target.gained.assign(status="gained", reason=reasons(target.gained, "BEFORE", "in BEFORE, ")),
        target.edited.assign(status="edited", reason=""),
        target.failed.assign(status="failed", reason=reasons(target.failed, "one side")),
    ]
    diff_numbers = np.full(len(target.shaders), -1)
    diff_numbers[list(diffs)] = list(diffs.values())
    return {
        "name": printable(target.part.name),
        "affected": len(affected),
        "changed": bool(len(affected) or len(target.lost) or len(target.gained)),
        "columns": {
            name: _words(pd.concat([group[name].astype("string") for group in groups]))
            for name in ("app", "pipeline", "stage", "status", "reason")
        },
        "statistics": [_statistic(measure, affected) for measure in target.shown],
        "byConcern": [target.shown.index(measure) for measure in by_concern(target)],
        "diffs": _numbers(diff_numbers[affected]),
    }


def _statuses(target: TargetComparison) -> "pd.Categorical[str]":
    worse, better, moved = np.zeros((3, len(target.shaders)), bool)
    for measure in target.moving:
        worse |= measure.worsening > 0
        better |= measure.worsening < 0
    for measure in target.measures.values():
        moved[measure.moved] = True
    first_that_holds = {
        "mixed": worse & better,
        "worse": worse,
        "better": better,
        "other": moved,
        "code": target.affected,
        "unhashed": ~target.code.whole,
        "unchanged": np.ones(len(moved), bool),
    }
    codes = np.argmax(list(first_that_holds.values()), axis=0)
    return pd.Categorical.from_codes(codes, pd.Index(list(first_that_holds)))


def _subgroup_changes(target: TargetComparison) -> Values:
    """AMD's subgroup size has no line, but the other numbers of a shader cannot be read without it."""
    said = np.full(len(target.shaders), "", object)
    if (measure := target.measures.get(SUBGROUP_SIZE)) and measure not in target.shown:
        said[measure.moved] = ["Subgroup size: {} → {}".format(*measure.values(row)) for row in measure.moved]
    return said


def reasons(shaders: pd.DataFrame, side: str, preface: str = "") -> "pd.Series[str]":
    outcome, message = (shaders[column].astype("string") for column in ("outcome", "message"))
    failures = preface + outcome.where(message == "", outcome + ": " + message)
    return failures.where(outcome != "missing", f"not in {side}'s results")


def _words(column: "pd.Series[str]") -> dict[str, object]:
    """The codes sort as the words do."""
    codes, values = pd.factorize(column.fillna(""), sort=True)
    words = json.dumps(list(map(printable, values.tolist())), separators=(",", ":"))
    return {"values": _deflated(words.encode()), "codes": _numbers(codes)}


def _statistic(measure: Measure, rows: Rows) -> dict[str, object]:
    before, after = measure.before[rows], measure.after[rows]
    largest = max(np.abs(side).max(initial=0) for side in (before, after))
    if before.dtype.kind == "f":
        values = {"before": _numbers(before), "after": _numbers(after)}
    elif 2 * int(largest) * len(rows) < _EXACT_IN_JAVASCRIPT:
        # Changes are small numbers, and so take less room.
        values = {"before": _numbers(before), "change": _numbers(after - before)}
    else:
        values = {"before": _big_integers(before), "after": _big_integers(after)}
    return {
        "name": printable(measure.statistic.name),
        "printed": printable(measure.statistic.printed),
        "moreIsBetter": measure.statistic.more_is_better,
        "present": _numbers(measure.present[rows]),
        **values,
    }


def _numbers(values: Values) -> dict[str, str]:
    """Little-endian, in the narrowest type that holds them."""
    kind = "float64"
    if values.dtype.kind != "f":
        largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
        kind = next((name for name in ("int8", "int16", "int32") if largest <= np.iinfo(name).max), kind)
    return {"type": kind, "bytes": _deflated(values.astype(np.dtype(kind).newbyteorder("<")).tobytes())}


def _big_integers(values: Values) -> dict[str, str]:
    return {"type": "decimal", "bytes": _deflated(json.dumps(list(map(str, values.tolist()))).encode())}
