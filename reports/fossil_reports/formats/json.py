"""The whole comparison for programs. docs/formats.md describes it; a version only gains keys."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fossil_reports.choices import Rank
from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.compile_time import CompileTime, Interval
from fossil_reports.compare.findings import distinct_changes, findings
from fossil_reports.compare.measure import Measure, Rows, Total
from fossil_reports.compare.rankings import ranked
from fossil_reports.formats.csv import arrow_values
from fossil_reports.names.figures import relative_change

VERSION = 1
_KEY = ["app", "source", "pipeline", "stage"]
_ROWS_AT_ONCE = 16_384


def as_json(
    comparison: Comparison, label: str | None = None, rank: Rank = Rank.relative, top: int | None = None
) -> str:
    head = {
        "format": "fossil-db comparison",
        "version": VERSION,
        "label": label,
        "before": comparison.before.title,
        "after": comparison.after.title,
        "sample": comparison.targets[0].omissions.sample,
        "warnings": comparison.warnings,
    }
    pieces = [_left_open(head, "targets")]
    for place, target in enumerate(comparison.targets):
        pieces += [
            ",\n" if place else "",
            _left_open(_summary(target, rank, top), "shaders"),
            *_shaders(target),
            "\n]}",
        ]
    return "".join([*pieces, "\n]}\n"])


def _left_open(members: dict[str, object], last: str) -> str:
    """An object up to the start of its last member, an array."""
    return json.dumps(members, indent=1, allow_nan=False).removesuffix("\n}") + f',\n "{last}": [\n'


def _summary(target: TargetComparison, rank: Rank, top: int | None) -> dict[str, object]:
    seconds, verification = target.compile_seconds, target.omissions.verification
    edits = target.omissions.edits
    statistics = []
    for measure, overall in zip(target.shown, target.overall_totals(), strict=True):
        total = target.total(measure)
        entry = {
            "name": total.statistic.name,
            "more_is_better": total.statistic.more_is_better,
            **_sums(total),
            "helped": total.helped,
            "hurt": total.hurt,
            "helped_by": total.helped_by,
            "hurt_by": total.hurt_by,
            "all_shaders": _sums(overall),
        }
        if top is not None:
            for key, hurt in (("most_helped", False), ("most_hurt", True)):
                entry[key] = _ranking(target, measure, ranked(target, measure, rank, top, hurt=hurt))
        statistics.append(entry)
    return {
        "target": target.target or None,
        "api": target.api.value,
        "compared": len(target.shaders),
        "affected": target.affected_count,
        "distinct_changes": distinct_changes(target),
        "compile_seconds": None if seconds is None else {"before": seconds[0], "after": seconds[1]},
        "statistics": statistics,
        "findings": [{"kind": finding.kind, "text": finding.worded()} for finding in findings(target)],
        "lost": _records(target.lost),
        "gained": _records(target.gained),
        "edited": _records(target.edited),
        "never_compiled": _records(target.failed),
        "verified": verification and verification._asdict(),
        "compile_time": _compile_time(target.omissions.time),
        "edits": edits and edits._asdict(),
        "caveats": caveats(target.omissions),
    }


def _compile_time(time: CompileTime | None) -> dict[str, object] | None:
    def figures(each: Interval) -> dict[str, object]:
        return {**each._asdict(), "change": each.change}

    if time is None:
        return None
    return {
        **figures(time.seconds),
        "instructions": time.instructions and figures(time.instructions),
        "apps": {app: figures(each) for app, each in time.apps.items()},
        "slowed": {name: figures(each) for name, each in time.slowed.items()},
        "peak_bytes": dict(zip(("before", "after"), time.peak_bytes, strict=True)),
    }


def _sums(total: Total) -> dict[str, object]:
    change = relative_change(total.before, total.after) if total.changed else 0.0
    return {"before": total.before, "after": total.after, "change": change}


def _records(shaders: pd.DataFrame) -> list[dict[str, object]]:
    columns = [shaders[name].tolist() for name in shaders]
    return [dict(zip(shaders.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def _ranking(target: TargetComparison, measure: Measure, rows: Rows) -> list[dict[str, object]]:
    values = {"before": measure.before[rows], "after": measure.after[rows]}
    return _records(target.shaders[_KEY].take(rows).assign(**values))


def _shaders(target: TargetComparison) -> Iterator[str]:
    """A line per affected shader. Built by columns: as dictionaries they take five times the comparison."""
    affected = target.affected_rows
    code_changes = np.where(target.code.hashed, target.code.changed, 2)
    for start in range(0, len(affected), _ROWS_AT_ONCE):
        rows = affected[start : start + _ROWS_AT_ONCE]
        key = [
            piece
            for name in _KEY
            for piece in (f'"{name}":', _quoted(pa.array(target.shaders[name].array.take(rows))), ",")
        ]
        code = pa.array(["false", "true", "null"]).take(code_changes[rows])
        changes = [_changes(measure, rows) for measure in target.moving]
        joined = pc.binary_join_element_wise("", *changes, "", null_handling="replace")
        members = pc.ascii_ltrim(joined, ",")
        texts = pc.binary_join_element_wise(
            "  {", *key, '"code_changed":', code, ',"changes":{', members, "}}", ""
        )
        yield (",\n" if start else "") + ",\n".join(texts.to_pylist())


def _changes(measure: Measure, rows: Rows) -> pa.Array:
    moved = measure.before[rows] != measure.after[rows]
    before, after = (values.cast(pa.string()) for values in arrow_values(measure, rows[moved]))
    members = pc.binary_join_element_wise(
        f",{json.dumps(measure.statistic.name)}:[", before, ",", after, "]", ""
    )
    return members if moved.all() else members.take(pa.array(np.cumsum(moved) - 1, mask=~moved))


def _quoted(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    if pa.types.is_dictionary(texts.type):
        return _quoted(texts.dictionary).take(texts.indices)
    if pc.any(pc.match_substring_regex(texts, r'[^ -~]|["\\]')).as_py():
        return pa.array([json.dumps(text) for text in texts.to_pylist()], pa.string())
    return pc.binary_join_element_wise('"', texts.cast(pa.string()), '"', "")
