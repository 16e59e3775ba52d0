"""Which shader is shrunk, and what it must keep doing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fossil.commands.compare import compare_runs
from fossil.commands.explain.choice import has_parts
from fossil.errors import UserError
from fossil_reports.compare.comparison import TargetComparison, shader_names
from fossil_reports.compare.pairing import Side
from fossil_reports.compare.rankings import culprits
from fossil_reports.compare.selection import Selection
from fossil_reports.gates import Rule, measure_for, offenders, parse_rules
from fossil_reports.names.statistics import Statistic
from fossil_reports.names.words import listing
from fossil_reports.runs.metadata import MISCOMPILED, VERDICT
from fossil_reports.runs.run import Run
from fossil_reports.runs.sources import shown_names

CRASH, VERIFY = "crash", "verify"
"""What needs only AFTER's run."""


@dataclass(frozen=True)
class Case:
    name: str
    targets: tuple[str, str]
    """BEFORE's and AFTER's."""
    run: Run
    """The one whose `source` this is."""
    source: str
    pipeline: str
    stage: str
    statistic: Statistic | None = None


def parse_fault(text: str) -> Rule | str:
    if text.strip().lower() in (CRASH, VERIFY):
        return text.strip().lower()
    rules = parse_rules([text])
    if len(rules) > 1 or rules[0].subject == "unmeasured" or rules[0].is_on_time:
        raise UserError(
            f"reduce takes one rule on a statistic, or affected, lost, gained, {CRASH} or {VERIFY}"
        )
    return rules[0]


def cases(runs: tuple[Run, Run], fault: Rule | str, wanted: str | None, selection: Selection) -> list[Case]:
    """Those that show the fault, the worst first. For `verify` of a run without verdicts, all that may."""
    if fault == VERIFY and "miscompiles" in runs[1].metadata and VERDICT in runs[1].frame:
        found = _where(runs[1], VERDICT, MISCOMPILED, selection)
    elif isinstance(fault, str):
        found = _where(runs[1], "outcome", "crash" if fault == CRASH else "ok", selection)
    else:
        targets = compare_runs(*runs, selection).targets
        if any(target.omissions.edits for target in targets):
            raise UserError("reduce gives one shader to both sides, so it cannot shrink an edit")
        found = [case for target in targets for case in _breaking(runs, target, fault)]
    what = (
        {CRASH: "crashed", VERIFY: "compiled"}[fault] if isinstance(fault, str) else f"breaks {fault.text!r}"
    )
    if not found:
        raise UserError(f"no single shader {what}, so there is nothing to reduce")
    if wanted is None:
        return found
    named = [case for case in found if case.name == wanted] or [case for case in found if _fits(case, wanted)]
    if not named:
        some = listing(dict.fromkeys(case.name for case in found), 3)
        raise UserError(f"{wanted!r} is no shader that {what}. These are: {some}")
    if len(names := sorted({case.name for case in named})) > 1:
        raise UserError(f"{wanted!r} could be any of {len(names)} shaders: {listing(names)}. Name one.")
    return named


def _fits(case: Case, wanted: str) -> bool:
    """A pipeline that fails as a whole has no stage in its name."""
    return has_parts(case.name, wanted) or (
        case.stage == "*" and "/" in wanted and has_parts(case.name, wanted.rpartition("/")[0])
    )


def _where(run: Run, column: str, value: str, selection: Selection) -> list[Case]:
    side = Side(run)
    selection.check_targets(side.targets.values)
    shown = shown_names(side.apps)
    [selected] = selection.rows([(side, shown)])
    rows = np.flatnonzero(selected & run.frame[column].isin([value]).to_numpy(bool))
    found: list[Case] = []
    for target in filter(selection.takes_target, side.targets.values):
        found += _cases(side.shaders(rows[side.targets.equal_to(target)[rows]], shown), (target, target), run)
    return found


def _breaking(runs: tuple[Run, Run], target: TargetComparison, rule: Rule) -> Iterator[Case]:
    old, _, new = target.target.partition(" -> ")
    targets = old, new or old
    if rule.subject == "lost":
        yield from _cases(
            target.lost[target.lost["outcome"].isin(["crash", "error", "unsupported"])], targets, runs[0]
        )
    elif rule.subject == "gained":
        yield from _cases(target.gained[target.gained["outcome"] != "missing"], targets, runs[1])
    elif rule.subject == "affected":
        rows = dict.fromkeys([*culprits(target, 1), *target.affected_rows.tolist()])
        yield from _cases(target.shaders.take(list(rows)), targets, runs[1])
    elif measure := measure_for(rule, target):
        rows_over = offenders(rule, target, measure, len(target.shaders))
        yield from _cases(target.shaders.take(rows_over), targets, runs[1], measure.statistic)


def _cases(
    shaders: pd.DataFrame, targets: tuple[str, str], run: Run, statistic: Statistic | None = None
) -> list[Case]:
    columns = (shaders[column].tolist() for column in ("source", "pipeline", "stage"))
    return [
        Case(name, targets, run, source, pipeline, stage, statistic)
        for name, source, pipeline, stage in zip(shader_names(shaders), *columns, strict=True)
    ]
