"""The `[statistics]` table of fossil.toml: names and directions for columns that we do not know."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from fossil_reports.errors import ReportError
from fossil_reports.names.statistics import FIXED_COLUMNS, StatisticEntry, find
from fossil_reports.runs.run import Run


@dataclass(frozen=True)
class Override:
    column: str
    name: str | None
    more_is_better: bool | None
    ignore: bool


def parse_overrides(table: Mapping[str, object]) -> list[Override]:
    return [_parse(column, entry) for column, entry in table.items()]


def _parse(column: str, entry: object) -> Override:
    if isinstance(entry, dict) and entry.keys() <= {"name", "better", "ignore"}:
        name, better, ignore = entry.get("name"), entry.get("better"), entry.get("ignore", False)
        usable_name = name is None or (isinstance(name, str) and name.strip() and name not in FIXED_COLUMNS)
        if usable_name and better in (None, "more", "less") and isinstance(ignore, bool):
            return Override(column, name, None if better is None else better == "more", ignore)
    raise ReportError(
        f"fossil.toml: cannot read {column!r} in [statistics]. An entry has any of "
        '{ name = "Short", better = "more" or "less", ignore = true }'
    )


def overridden(run: Run, overrides: list[Override]) -> Run:
    """The run with its statistics renamed, turned round or dropped. An entry for another driver is idle."""
    frame, statistics = run.frame, run.statistics
    ignored = []
    for override in overrides:
        # A run that already has the new name still needs its direction.
        old = find(override.column, statistics) or (
            find(override.name, statistics) if override.name else None
        )
        if old is None:
            continue
        if override.ignore:
            frame = frame.drop(columns=old.name)
            statistics.remove(old)
            ignored.append(old.name)
            continue
        new = replace(old, name=override.name or old.name)
        if override.more_is_better is not None:
            new = replace(new, more_is_better=override.more_is_better)
        if new.name != old.name and new.name in frame:
            raise ReportError(
                f"fossil.toml calls {override.column!r} {new.name!r}, which {run.name} has too. Rename it"
            )
        frame = frame.rename(columns={old.name: new.name})
        statistics[statistics.index(old)] = new
    listed = [StatisticEntry(name=each.name, more_is_better=each.more_is_better) for each in statistics]
    return Run(frame, {**run.metadata, "statistics": listed, "ignored": ignored}, run.name)
