"""Two runs, paired and summed once. Every format, plot and rule reads the result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fossil_reports.errors import ReportError
from fossil_reports.figures import relative_change
from fossil_reports.measure import Mask, Measure, Rows, Total, column_values
from fossil_reports.metadata import Sample
from fossil_reports.pairing import Match, Pairing, Side, shared_text_codes
from fossil_reports.run import Run
from fossil_reports.selection import Selection
from fossil_reports.statistics import Statistic
from fossil_reports.words import counted, listing, printable

EVERYTHING = Selection()


@dataclass(frozen=True, eq=False)
class TargetComparison:
    """The shaders that compiled on both sides for one GPU. Arrays have an entry per row of `shaders`."""

    target: str
    """Empty for imported results; `a -> b` when each run is for another GPU."""
    shaders: pd.DataFrame
    """`app` as shown, `source` (AFTER's), `pipeline`, `stage` and `source_before`."""
    affected: Mask
    measures: dict[str, Measure]
    """Every statistic that both sides have."""
    shown: list[Measure]
    """Those that get a line, in order."""
    lost: pd.DataFrame
    """Compiled by BEFORE only: the names, then the other side's `outcome` (or `missing`) and `message`."""
    gained: pd.DataFrame
    failed: int
    """Rows of AFTER that did not compile and had not in BEFORE either."""
    code: tuple[Rows, Rows]
    """A number for each side's code hash, -1 without one."""
    compile_seconds: tuple[float, float] | None
    """None unless both sides were really timed."""
    before_rows: Rows
    """Where each shader is in BEFORE's frame."""
    after_rows: Rows

    @cached_property
    def affected_count(self) -> int:
        return int(self.affected.sum())

    @cached_property
    def affected_rows(self) -> Rows:
        """In the order of their names."""
        return self.by_name(np.flatnonzero(self.affected))

    @cached_property
    def _totals(self) -> dict[str, Total]:
        rows = slice(None) if self.affected.all() else np.flatnonzero(self.affected)
        return {name: measure.total(rows) for name, measure in self.measures.items()}

    def total(self, measure: Measure) -> Total:
        """The sums over the affected shaders."""
        return self._totals[measure.statistic.name]

    def totals(self) -> list[Total]:
        """The shown statistics, summed over the affected shaders."""
        return [self.total(measure) for measure in self.shown]

    def overall_totals(self) -> list[Total]:
        """The shown statistics, summed over all shaders."""
        return [measure.total(slice(None)) for measure in self.shown]

    @property
    def moving(self) -> list[Measure]:
        """The shown statistics that changed in some shader, even if their sum did not."""
        return [measure for measure in self.shown if len(measure.moved)]

    def name(self, row: int) -> str:
        """`app/pipeline/stage`."""
        return "/".join(self.shaders[column].array[row] for column in ("app", "pipeline", "stage"))

    def names(self, rows: Rows) -> list[str]:
        return shader_names(self.shaders.take(rows))

    def by_name(self, rows: Rows) -> Rows:
        return rows[name_order(self.shaders.take(rows))]

    @property
    def apps(self) -> tuple[list[str], Rows]:
        """The applications in alphabetical order, and each shader's place among them."""
        categories = self.shaders["app"].cat
        used, places = np.unique(categories.codes.to_numpy(), return_inverse=True)
        return categories.categories[used].tolist(), places


def shader_names(shaders: pd.DataFrame) -> list[str]:
    columns = (shaders[column].tolist() for column in ("app", "pipeline", "stage"))
    return list(map("/".join, zip(*columns, strict=True)))


def name_order(shaders: pd.DataFrame) -> Rows:
    """Categories are alphabetical, so their codes sort as the names do."""
    order = np.asarray(shaders["stage"].cat.codes.to_numpy().argsort(kind="stable"))
    order = order[np.asarray(shaders["pipeline"].array.take(order).argsort(kind="stable"))]
    return np.asarray(order[shaders["app"].cat.codes.to_numpy()[order].argsort(kind="stable")])


@dataclass(frozen=True, eq=False)
class Comparison:
    before: Run
    after: Run
    targets: list[TargetComparison]
    warnings: list[str]
    """What could not be compared."""

    @property
    def sample(self) -> Sample | None:
        return self.after.metadata.get("sample") or self.before.metadata.get("sample") or None

    @property
    def shaders(self) -> pd.DataFrame:
        """A row per paired shader: its key, `affected`, and `NAME before` and `NAME after` per statistic."""
        frames = []
        for target in self.targets:
            values = {
                f"{measure.statistic.name} {side}": pd.Series(pd.array(column)).where(measure.present)
                for measure in target.shown
                for side, column in (("before", measure.before), ("after", measure.after))
            }
            names = {
                name: target.shaders[name].astype("str") for name in ("source", "app", "pipeline", "stage")
            }
            frames.append(
                pd.DataFrame({"target": target.target, **names, "affected": target.affected, **values})
            )
        return pd.concat(frames, ignore_index=True)

    @property
    def totals(self) -> pd.DataFrame:
        """A row per target and statistic, summed over the affected shaders. `change` is a fraction."""
        rows = [
            (
                target.target,
                total.statistic.name,
                total.before,
                total.after,
                relative_change(total.before, total.after),
                total.helped,
                total.hurt,
            )
            for target in self.targets
            for total in target.totals()
        ]
        return pd.DataFrame(
            rows, columns=["target", "statistic", "before", "after", "change", "helped", "hurt"]
        )


def compare(before: Run, after: Run, selection: Selection = EVERYTHING) -> Comparison:
    """Pair the shaders of two runs. Raises `ReportError` unless at least one pair was compared."""
    pairing = Pairing(compiled_side(before), compiled_side(after))
    comparer = _Comparer(pairing, selection)
    targets = [comparer.target(*names) for names in comparer.target_pairs()]
    if not any(len(target.shaders) for target in targets):
        raise ReportError(_why_nothing_pairs(pairing, selection))
    comparer.require_picked(targets)
    return Comparison(before, after, targets, list(dict.fromkeys(comparer.warnings)))


def compiled_side(run: Run) -> Side:
    if run.frame.empty:
        raise ReportError(f"{run.name} has no results, so there is nothing to compare")
    side = Side(run)
    if not side.compiled.any():
        first = run.frame.iloc[0]
        reason = printable(f"{first['outcome']}: {first['message']}")
        raise ReportError(
            f"no shader compiled in {run.name}, so there is nothing to compare. The first: {reason}"
        )
    return side


def _why_nothing_pairs(pairing: Pairing, selection: Selection) -> str:
    if selection.apps or selection.stages:
        return "no shader that compiled in both runs passes the filters, so there is nothing to compare"
    examples = []
    for side in (pairing.before, pairing.after):
        row = side.run.frame.iloc[int(side.compiled.argmax())]
        examples.append(printable(f"{side.run.name} has {row['source']}/{row['pipeline']}/{row['stage']}"))
    return (
        f"the runs have no shader in common, so there is nothing to compare ({'; '.join(examples)}). "
        "Make both from the same corpus"
    )


class _Comparer:
    def __init__(self, pairing: Pairing, selection: Selection) -> None:
        self.pairing, self.selection = pairing, selection
        self.before, self.after = pairing.before.run, pairing.after.run
        self.warnings = [
            doubt for run in (self.before, self.after) for doubt in run.metadata.get("doubts", ())
        ]
        self.selected = selection.rows(
            [(pairing.before, pairing.shown_before), (pairing.after, pairing.shown_after)]
        )
        old = {statistic.name: statistic for statistic in self.before.statistics}
        self.statistics = self.after.statistics
        self.statistics += [old[name] for name in old if name not in self.after.frame]
        hashes = self.before.frame["code_hash"], self.after.frame["code_hash"]
        self.code = np.split(shared_text_codes(*hashes), [len(self.before.frame)])
        # A text file keeps a few digits of a fraction, and must still equal the run that it was printed from.
        decimals = [
            run.metadata["decimals"] for run in (self.before, self.after) if "decimals" in run.metadata
        ]
        self.decimals = decimals[0] if len(decimals) == 1 else None

    def target_pairs(self) -> list[tuple[str, str]]:
        old, new = self.pairing.before.targets.values, self.pairing.after.targets.values
        self.selection.check_targets(new + old)
        if wanted := self.selection.targets:
            old, new = ([name for name in names if name in wanted or not name] for names in (old, new))
        if len(old) == len(new) == 1:
            return [(old[0], new[0])]
        if "" in old + new and old and new:
            raise ReportError(
                "imported results name no target, and the other run has "
                f"{listing(filter(None, old + new))}. Pick one with --target"
            )
        common = [name for name in new if name in old]
        if not common:
            raise ReportError(
                "the runs have no target in common: "
                f"BEFORE has {listing(self.pairing.before.targets.values)} "
                f"and AFTER has {listing(self.pairing.after.targets.values)}"
            )
        for side, names in (("BEFORE", old), ("AFTER", new)):
            if alone := [name for name in names if name not in common]:
                self.warnings.append(f"targets that only {side} has are not compared: {listing(alone)}")
        return [(name, name) for name in common]

    def target(self, old: str, new: str) -> TargetComparison:
        match = self._selected(self.pairing.match(old, new))
        measures = self._measures(match)
        code = self.code[0][match.before], self.code[1][match.after]
        hashed = (code[0] >= 0) & (code[1] >= 0)
        if len(hashed) and not measures and not hashed.any():
            raise ReportError(
                f"the runs have no statistic in common: {self.before.name} has "
                f"{listing(each.name for each in self.before.statistics)} and {self.after.name} has "
                f"{listing(each.name for each in self.after.statistics)}. "
                "[statistics] in fossil.toml can give two columns one name"
            )
        affected = hashed & (code[0] != code[1])
        for measure in measures.values():
            affected[measure.moved] = True
        shaders = self.pairing.after.shaders(match.after, self.pairing.shown_after)
        shaders["source_before"] = self.pairing.before.sources.renamed(match.before, {})
        return TargetComparison(
            target=f"{old} -> {new}" if old and new and old != new else new or old,
            shaders=shaders,
            affected=affected,
            measures=measures,
            shown=[measures[each.name] for each in self._lines() if each.name in measures],
            lost=_unpaired(
                self.pairing.before.shaders(match.lost, self.pairing.shown_before), self.after, match.lost_to
            ),
            gained=_unpaired(
                self.pairing.after.shaders(match.gained, self.pairing.shown_after),
                self.before,
                match.gained_from,
            ),
            failed=len(match.failed),
            code=code,
            # Fossilize times a compilation in another way than we do.
            compile_seconds=self._compile_seconds(match) if bool(old) == bool(new) else None,
            before_rows=match.before,
            after_rows=match.after,
        )

    def _lines(self) -> list[Statistic]:
        return self.selection.lines(self.statistics)

    def require_picked(self, targets: list[TargetComparison]) -> None:
        for statistic in self._lines() if self.selection.stats else ():
            if not any(statistic.name in target.measures for target in targets):
                raise ReportError(f"only one of the runs has {statistic.name!r}, so it cannot be compared")

    def _selected(self, match: Match) -> Match:
        old, new = self.selected
        paired, lost, gained = new[match.after], old[match.lost], new[match.gained]
        return Match(
            before=match.before[paired],
            after=match.after[paired],
            lost=match.lost[lost],
            gained=match.gained[gained],
            lost_to=match.lost_to[lost],
            gained_from=match.gained_from[gained],
            failed=match.failed[new[match.failed]],
        )

    def _measures(self, match: Match) -> dict[str, Measure]:
        measures = {}
        one_sided: dict[str, list[str]] = {"BEFORE": [], "AFTER": []}
        for statistic in self.statistics:
            before, has_before = _values(self.before, statistic, match.before)
            after, has_after = _values(self.after, statistic, match.after)
            present = has_before & has_after
            if has_before.any() != has_after.any():
                one_sided["BEFORE" if has_before.any() else "AFTER"].append(statistic.name)
            elif halves := int(np.count_nonzero(has_before != has_after)):
                self.warnings.append(
                    f"{printable(statistic.name)} is missing on one side for {counted(halves, 'shader')}, "
                    "which its sums leave out"
                )
            if not present.any():
                continue
            common = np.result_type(before, after)
            if common.kind == "O" and "f" in (before.dtype.kind, after.dtype.kind):
                common = np.dtype(np.float64)
            before, after = before.astype(common, copy=False), after.astype(common, copy=False)
            if common.kind == "f" and self.decimals is not None:
                before, after = (
                    np.array([round(x, self.decimals) for x in xs.tolist()]) for xs in (before, after)
                )
            if not present.all():
                before[~present] = after[~present] = 0
            measures[statistic.name] = Measure(statistic, before, after, present)
        for side, names in one_sided.items():
            if names:
                self.warnings.append(
                    f"statistics that only {side} has are not compared: {listing(names, 30)}"
                )
        return measures

    def _compile_seconds(self, match: Match) -> tuple[float, float] | None:
        if self.before.metadata.get("cached") or self.after.metadata.get("cached"):
            return None
        if "cpu_seconds" in self.before.metadata and "cpu_seconds" in self.after.metadata:
            return self.before.metadata["cpu_seconds"], self.after.metadata["cpu_seconds"]
        once = self.pairing.first_rows_of_pipelines(match.before)
        before, has_before = column_values(
            self.before.frame["compile_ms"].astype("Float64"), match.before[once]
        )
        after, has_after = column_values(self.after.frame["compile_ms"].astype("Float64"), match.after[once])
        timed = has_before & has_after
        if not timed.any():
            return None
        return round(float(before[timed].sum()) / 1000, 6), round(float(after[timed].sum()) / 1000, 6)


def _values(run: Run, statistic: Statistic, rows: Rows) -> tuple[Any, Mask]:
    if statistic.name not in run.frame or not pd.api.types.is_numeric_dtype(run.frame[statistic.name].dtype):
        return np.zeros(len(rows), np.int64), np.zeros(len(rows), bool)
    return column_values(run.frame[statistic.name], rows)


def _unpaired(shaders: pd.DataFrame, other: Run, reasons: Rows) -> pd.DataFrame:
    for column, otherwise in (("outcome", "missing"), ("message", "")):
        said = other.frame[column].take(reasons).astype("string").reset_index(drop=True)
        shaders[column] = said.where(reasons >= 0).fillna(otherwise)
    return shaders.take(name_order(shaders)).reset_index(drop=True)
