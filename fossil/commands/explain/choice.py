"""Which shader of a comparison the user means."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import pandas as pd

from fossil.errors import UserError
from fossil_reports.compare.comparison import Comparison, TargetComparison, shader_names
from fossil_reports.compare.measure import Rows
from fossil_reports.compare.rankings import culprits
from fossil_reports.names.statistics import KEY_COLUMNS
from fossil_reports.names.words import listing, printable

Key = tuple[str, str, str, str]
"""A run's target, source, pipeline and stage."""


@dataclass(frozen=True, eq=False)
class Shader:
    name: str
    target: TargetComparison
    row: int
    """Of the target's paired shaders."""


def keys(
    comparison: Comparison, target: TargetComparison, rows: Rows | Sequence[int]
) -> list[tuple[Key, Key]]:
    """Each of the target's paired shaders `rows`, in BEFORE and in AFTER."""
    sides = (comparison.before, target.before_rows), (comparison.after, target.after_rows)
    before, after = (run_keys(run.frame.take(places.take(rows))) for run, places in sides)
    return list(zip(before, after, strict=True))


def run_keys(frame: pd.DataFrame) -> list[Key]:
    return list(zip(*(frame[column].tolist() for column in KEY_COLUMNS), strict=True))


def choose(comparison: Comparison, wanted: str | None) -> Shader:
    """By its name or enough of it; without one, the smallest badly hurt shader."""
    if wanted is None:
        return _worst(comparison)
    names = [(target, shader_names(target.shaders)) for target in comparison.targets]
    for matches in (str.__eq__, has_parts):
        found = [
            Shader(name, target, row)
            for target, each in names
            for row, name in enumerate(each)
            if matches(name, wanted)
        ]
        if found:
            return _only([each for each in found if each.target.affected[each.row]] or found, wanted)
        _refuse_unpaired(comparison, wanted, matches is has_parts)
    pool = [name for target, _ in names for name in target.names(target.affected_rows[:2000])]
    close = get_close_matches(wanted, dict.fromkeys(pool), 3)
    cure = f"Did you mean {listing(close)}?" if close else "`fossil-db report --list shaders` names them."
    raise UserError(f"the comparison has no shader {wanted!r}. {cure}")


def has_parts(name: str, wanted: str) -> bool:
    """Whether each part of `wanted` starts a part of the name, in order, as in `bloom/4451/fs`."""
    parts = iter(name.replace(":", "/").split("/"))
    return all(any(part.startswith(start) for part in parts) for start in wanted.replace(":", "/").split("/"))


def _only(found: list[Shader], wanted: str) -> Shader:
    names = sorted({shader.name for shader in found})
    if len(names) > 1:
        raise UserError(f"{wanted!r} could be any of {len(names)} shaders: {listing(names)}. Name one.")
    return found[0]


def _worst(comparison: Comparison) -> Shader:
    found = [
        Shader(target.name(row), target, row) for target in comparison.targets for row in culprits(target, 1)
    ]
    if not found:
        _refuse_unpaired(comparison, "", True)
        raise UserError(
            "no shader is affected, so there is nothing to explain. Name one to see its statistics."
        )
    hurt = [each for each in found if any(measure.worsening[each.row] > 0 for measure in each.target.shown)]
    return (hurt or found)[0]


def _refuse_unpaired(comparison: Comparison, wanted: str, by_parts: bool) -> None:
    for target in comparison.targets:
        for name in shader_names(target.edited) if wanted else ():
            if name == wanted or (by_parts and has_parts(name, wanted)):
                raise UserError(f"{name} was edited between the runs, so its change is not the compiler's")
        for side, frame in (("AFTER", target.lost), ("BEFORE", target.gained)):
            for row, name in enumerate(shader_names(frame)):
                if name == wanted or (by_parts and has_parts(name, wanted)):
                    outcome, message = frame["outcome"].iloc[row], frame["message"].iloc[row]
                    why = f"{outcome}: {message}" if isinstance(message, str) and message else outcome
                    raise UserError(printable(f"{name} has no code in {side} to compare with ({why})"))
