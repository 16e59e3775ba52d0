"""One page that needs no other file: the block, the charts, assembly diffs and a table of the shaders."""

import base64
import hashlib
import json
from collections.abc import Mapping
from html import escape
from importlib import resources
from string import Template

import numpy as np
import pandas as pd

from fossil_reports.comparison import Comparison, TargetComparison
from fossil_reports.figures import percent
from fossil_reports.findings import compile_time, findings
from fossil_reports.formats.block import block, target_title
from fossil_reports.plots.figure import summary_png
from fossil_reports.rankings import by_concern
from fossil_reports.words import printable

_DIFF_LINES = 3000
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "place"}


def as_html(
    comparison: Comparison, label: str | None = None, diffs: Mapping[tuple[str, int], str] | None = None
) -> str:
    """`diffs` holds unified diffs of assembly, by target and row."""
    script = _file("table.js")
    return Template(_file("page.html")).substitute(
        title=_text(f"fossil-db ({label})" if label else "fossil-db"),
        before=_text(comparison.before.title),
        after=_text(comparison.after.title),
        block=escape(block(comparison, label)),
        warnings=_bullets([_text(warning) for warning in comparison.warnings]),
        targets="".join(_section(comparison, target, label, diffs or {}) for target in comparison.targets),
        style=_file("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _file(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text("utf-8")


def _text(text: str) -> str:
    return escape(printable(text))


def _bullets(items: list[str]) -> str:
    return f"<ul>{''.join(f'<li>{item}</li>' for item in items)}</ul>" if items else ""


def _section(
    comparison: Comparison, target: TargetComparison, label: str | None, diffs: Mapping[tuple[str, int], str]
) -> str:
    parts = (
        [f"<h2>{_text(target_title(comparison, target, None))}</h2>"] if len(comparison.targets) > 1 else []
    )
    parts.append(
        _bullets([each.worded(lambda name: f"<code>{_text(name)}</code>") for each in findings(target)])
    )
    if timing := compile_time(target):
        parts.append(f'<p class="faint">{escape(timing)}</p>')
    if target.moving:
        picture = base64.b64encode(summary_png(comparison, target, label)).decode()
        parts.append(f'<img alt="Charts of what regressed, and where" src="data:image/png;base64,{picture}">')
    if listings := [_diff(target, row, diff) for (name, row), diff in diffs.items() if name == target.target]:
        parts += ["<h3>Assembly of the shaders most worth reading</h3>", *listings]
    if target.affected_count or len(target.lost) or len(target.gained):
        data = json.dumps(_table_data(target), separators=(",", ":")).replace("<", "\\u003c")
        parts.append(
            f'<h3>Shaders</h3><div class="shaders"><script type="application/json">{data}</script></div>'
        )
    return "<section>\n" + "\n".join(parts) + "\n</section>\n"


def _diff(target: TargetComparison, row: int, diff: str) -> str:
    lines = diff.expandtabs().splitlines()
    shown = [
        f'<span class="{_DIFF_CLASSES.get(line[:1], "")}">{_text(line)}</span>'
        for line in lines[:_DIFF_LINES]
    ]
    if len(lines) > _DIFF_LINES:
        shown.append(f"… and {len(lines) - _DIFF_LINES} more lines, which fossil-db explain shows")
    listing = "\n".join(shown)
    changes = ", ".join(
        f"{measure.statistic.printed} {percent(*measure.values(row))}"
        for measure in by_concern(target)
        if measure.worsening[row]
    )
    summary = f'<code>{_text(target.name(row))}</code> <span class="faint">{_text(changes)}</span>'
    return f'<details class="diff"><summary>{summary}</summary><pre>{listing}</pre></details>'


def _table_data(target: TargetComparison) -> dict[str, object]:
    """By columns, the affected shaders first. A statistic has values only for the shaders where it moved."""
    rows = target.affected_rows
    places = np.zeros(len(target.shaders), np.intp)
    places[rows] = np.arange(len(rows))
    groups = [
        target.shaders.take(rows).assign(status="affected"),
        target.lost.assign(status="lost: " + target.lost["outcome"] + " " + target.lost["message"]),
        target.gained.assign(status="gained"),
    ]
    columns = {}
    for name in ("app", "pipeline", "stage", "status"):
        codes, values = pd.factorize(pd.concat([group[name].astype("string") for group in groups]))
        columns[name] = {
            "values": [printable(value.strip()) for value in values.tolist()],
            "codes": codes.tolist(),
        }
    statistics = []
    for measure in target.moving:
        moved = measure.moved[np.argsort(places[measure.moved])]
        statistics.append(
            {
                "name": printable(measure.statistic.printed),
                "moreIsBetter": measure.statistic.more_is_better,
                "gaps": np.diff(places[moved], prepend=0).tolist(),
                "before": measure.before[moved].tolist(),
                "after": measure.after[moved].tolist(),
            }
        )
    return {"columns": columns, "statistics": statistics}
