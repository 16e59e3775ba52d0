"""A series as text, Markdown or JSON. Text comes a commit at a time, since each may take minutes."""

import json
from collections.abc import Iterator
from dataclasses import replace

from fossil.commands.history.measuring import Skipped
from fossil.commands.history.series import Series, Step, statistics_for
from fossil.revisions.git import Commit
from fossil_reports.compare.comparison import Comparison
from fossil_reports.formats.json import as_json
from fossil_reports.formats.markdown import code, markdown
from fossil_reports.formats.pasted import unchanged
from fossil_reports.names.words import counted, lines, printable

_JSON_VERSION = 1


def series_text(series: Series, label: str | None, top: int, folds: bool = False) -> Iterator[str]:
    def text(comparison: Comparison) -> str:
        return "\n".join(each.text for each in statistics_for(comparison, label, folds))

    for step in series.walk():
        if isinstance(step, Skipped):
            yield f"{step.commit}\n\nSkipped: {step.reason}\n\n"
        else:
            yield f"{step.title}\n\n{text(step.comparison)}\n"
    yield f"Total, {series.span}\n\n{text(series.total)}"
    yield lines(_harm_done(series, top))


def _harm_done(series: Series, top: int) -> Iterator[str]:
    for target, steps in series.harm_done().items():
        yield from ("", f"Shaders that end up hurt{f' on {printable(target)}' if target else ''}, by commit:")
        for step, harms in steps:
            yield f"{step.title}: {counted(len(harms), 'shader')}"
            yield from (printable(f"  {harm.shader}: {', '.join(harm.changes)}") for harm in harms[:top])
            if harms[top:]:
                yield f"  and {len(harms) - top} more"


def series_markdown(series: Series, label: str | None, top: int) -> Iterator[str]:
    def section(title: str, comparison: Comparison) -> str:
        kinds = {api: [each for each in comparison.targets if each.api is api] for api in comparison.apis}
        text = "\n".join(
            unchanged(comparison, api) or markdown(replace(comparison, targets=own), label)
            for api, own in kinds.items()
        )
        return f"## {title}\n\n{text}\n"

    for step in series.walk():
        if isinstance(step, Skipped):
            yield f"## {code(str(step.commit))}\n\nSkipped: {code(step.reason)}\n\n"
        else:
            yield section(code(step.title), step.comparison)
    yield section(f"Total, {code(series.span)}", series.total)
    for target, steps in series.harm_done().items():
        yield f"## Shaders that end up hurt{f' on {code(target)}' if target else ''}\n\n"
        for step, harms in steps:
            yield f"- {code(step.title)}: {counted(len(harms), 'shader')}\n"
            yield lines(f"  - {code(harm.shader)}: {code(', '.join(harm.changes))}" for harm in harms[:top])
        yield "\n"


def series_json(series: Series, label: str | None, top: int) -> Iterator[str]:
    """Every hurt shader is listed, whatever `top` is."""

    def entry(step: Step | Skipped) -> dict[str, object]:
        if isinstance(step, Skipped):
            return _commit(step.commit) | {"skipped": step.reason}
        comparison = json.loads(as_json(step.comparison, label))
        return _commit(step.commit) | {"since": step.since.id, "comparison": comparison}

    commits = [entry(step) for step in series.walk()]
    hurt = [
        {"target": target or None, "commit": step.commit.id, "shader": harm.shader, "changes": harm.changes}
        for target, steps in series.harm_done().items()
        for step, harms in steps
        for harm in harms
    ]
    document = {
        "format": "fossil-db series",
        "version": _JSON_VERSION,
        "base": _commit(series.ends[0].commit),
        "commits": commits,
        "total": json.loads(as_json(series.total, label)),
        "hurt": hurt,
    }
    yield json.dumps(document) + "\n"


def _commit(commit: Commit) -> dict[str, object]:
    return {"commit": commit.id, "subject": commit.subject}
