"""Making the comparison of two runs."""

from typing import Any

import numpy as np
import pandas as pd

from fossil_reports.comparison import Comparison, TargetComparison, name_order
from fossil_reports.errors import ReportError
from fossil_reports.measure import Mask, Measure, Rows, column_values
from fossil_reports.metadata import INPUT_DIGEST
from fossil_reports.pairing import Match, Pairing, Side, shared_text_codes
from fossil_reports.run import Run
from fossil_reports.selection import EVERYTHING, Selection, require
from fossil_reports.statistics import OF_ASSEMBLY, meaning
from fossil_reports.targets import target_name
from fossil_reports.words import counted, listing, printable


def compare(before: Run, after: Run, selection: Selection = EVERYTHING) -> Comparison:
    """Pair the shaders of two runs. Raises `ReportError` unless at least one pair was compared."""
    pairing = Pairing(compiled_side(before), compiled_side(after))
    comparer = _Comparer(pairing, selection)
    targets = [comparer.target(*names) for names in comparer.target_pairs()]
    if not any(len(target.shaders) for target in targets):
        raise ReportError(_why_nothing_pairs(pairing, selection, targets))
    comparer.require_picked(targets)
    doubts = _corpus_doubts(before, after)
    comparer.warnings += [doubt[0].lower() + doubt[1:] for doubt in doubts]
    doubts += after.metadata.get("miscompiles", ())
    return Comparison(
        before, after, targets, list(dict.fromkeys(comparer.warnings)), selection, doubts=doubts
    )


def _corpus_doubts(before: Run, after: Run) -> list[str]:
    """Without a digest for each row, only the whole corpus's can tell that a shader was edited."""
    old, new = before.metadata, after.metadata
    if "corpus" not in old or "corpus" not in new or old["corpus"]["digest"] == new["corpus"]["digest"]:
        return []
    if old.get("sample") != new.get("sample") or (
        INPUT_DIGEST in before.frame and INPUT_DIGEST in after.frame
    ):
        return []
    return ["The runs' corpora differ, so an edited shader may count as the compiler's change"]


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


def _why_nothing_pairs(pairing: Pairing, selection: Selection, targets: list[TargetComparison]) -> str:
    if any(len(target.edited) for target in targets):
        return (
            "every shader's input differs between the runs, so there is nothing to compare. "
            "Make both from the same corpus"
        )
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
        hashes = self.before.code_hashes, self.after.code_hashes
        self.of_assembly = [
            each.astype("string").str.startswith(OF_ASSEMBLY).to_numpy(bool, na_value=False)
            for each in hashes
        ]
        self.code = np.split(shared_text_codes(*hashes), [len(self.before.frame)])
        # A text file keeps a few digits of a fraction, and must still equal the run that it was printed from.
        decimals = [
            run.metadata["decimals"] for run in (self.before, self.after) if "decimals" in run.metadata
        ]
        self.decimals = decimals[0] if len(decimals) == 1 else None

    def target_pairs(self) -> list[tuple[str, str]]:
        old, new = self.pairing.before.targets.values, self.pairing.after.targets.values
        self.selection.check_targets(new + old)
        old, new = (list(filter(self.selection.takes_target, names)) for names in (old, new))
        if len(old) == len(new) == 1:
            return [(old[0], new[0])]
        if "" in old + new and old and new:
            raise ReportError(
                "imported results name no target, and the other run has "
                f"{listing(filter(None, old + new))}. Pick one with --target"
            )
        earlier = {target_name(name): name for name in old}
        common = [(earlier[target_name(name)], name) for name in new if target_name(name) in earlier]
        if not common:
            raise ReportError(
                "the runs have no target in common: "
                f"BEFORE has {listing(self.pairing.before.targets.values)} "
                f"and AFTER has {listing(self.pairing.after.targets.values)}"
            )
        for side, names in (("BEFORE", old), ("AFTER", new)):
            if alone := [name for name in names if not any(name in pair for pair in common)]:
                self.warnings.append(f"targets that only {side} has are not compared: {listing(alone)}")
        return common

    def target(self, old: str, new: str) -> TargetComparison:
        match = self._selected(self.pairing.match(old, new))
        measures, one_sided, incomplete = self._measures(match)
        code = self.code[0][match.before], self.code[1][match.after]
        # A hash of the assembly says nothing about one of the binary.
        code[0][self.of_assembly[0][match.before] != self.of_assembly[1][match.after]] = -1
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
            target=f"{old} -> {new}" if old and new and target_name(old) != target_name(new) else new or old,
            shaders=shaders,
            affected=affected,
            measures=measures,
            shown=[
                measures[each.name]
                for each in self.selection.lines([each.statistic for each in measures.values()])
            ],
            lost=_unpaired(
                self.pairing.before.shaders(match.lost, self.pairing.shown_before), self.after, match.lost_to
            ),
            gained=_unpaired(
                self.pairing.after.shaders(match.gained, self.pairing.shown_after),
                self.before,
                match.gained_from,
            ),
            failed=self._failed(match),
            edited=self._of_both_sides(match.edited),
            one_sided=one_sided,
            incomplete=incomplete,
            code=code,
            # Fossilize times a compilation in another way than we do.
            compile_seconds=self._compile_seconds(match) if bool(old) == bool(new) else None,
            before_rows=match.before,
            after_rows=match.after,
        )

    def require_picked(self, targets: list[TargetComparison]) -> None:
        compared = {meaning(name) for target in targets for name in target.measures}
        for statistic in (require(wanted, self.statistics) for wanted in self.selection.stats):
            if meaning(statistic.name) not in compared:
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
            failed=(self._selected_failures(0, match.failed[0]), self._selected_failures(1, match.failed[1])),
            edited=(match.edited[0][old[match.edited[0]]], match.edited[1][new[match.edited[1]]]),
        )

    def _selected_failures(self, side: int, failures: Rows) -> Rows:
        return self.pairing.one_per_pipeline(side, failures[self.selected[side][failures]])

    def _of_both_sides(self, rows: tuple[Rows, Rows]) -> pd.DataFrame:
        if not any(map(len, rows)):
            return pd.DataFrame(columns=["app", "source", "pipeline", "stage"], dtype="str")
        pairing = self.pairing
        sides = (
            pairing.before.shaders(rows[0], pairing.shown_before),
            pairing.after.shaders(rows[1], pairing.shown_after),
        )
        return pd.concat([side.astype("str") for side in sides], ignore_index=True)

    def _failed(self, match: Match) -> pd.DataFrame:
        failed = self._of_both_sides(match.failed)
        if failed.empty:
            return failed.assign(outcome="", message="")
        for column in ("outcome", "message"):
            sides = zip((self.before, self.after), match.failed, strict=True)
            said = [run.frame[column].take(rows).astype("string") for run, rows in sides]
            failed[column] = pd.concat(said, ignore_index=True).fillna("")
        return failed

    def _measures(self, match: Match) -> tuple[dict[str, Measure], dict[str, str], dict[str, int]]:
        """With the statistics that are one-sided, and those that are incomplete."""
        measures, one_sided, incomplete = {}, {}, {}
        earlier = self._earlier_names(match)
        for statistic in (each for each in self.statistics if each.name not in earlier.values()):
            before, has_before = _values(
                self.before, earlier.get(statistic.name, statistic.name), match.before
            )
            after, has_after = _values(self.after, statistic.name, match.after)
            present = has_before & has_after
            if has_before.any() != has_after.any():
                one_sided[statistic.name] = "BEFORE" if has_before.any() else "AFTER"
            elif halves := int(np.count_nonzero(has_before != has_after)):
                incomplete[statistic.name] = halves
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
        for side in ("BEFORE", "AFTER"):
            if names := [name for name, owner in one_sided.items() if owner == side]:
                self.warnings.append(
                    f"statistics that only {side} has are not compared: {listing(names, 30)}"
                )
        return measures, one_sided, incomplete

    def _earlier_names(self, match: Match) -> dict[str, str]:
        """BEFORE's names for those of this target's statistics that AFTER calls otherwise."""
        if self.before.frame.columns.equals(self.after.frame.columns):
            return {}
        old, new = (
            [each.name for each in run.statistics if run.frame[each.name].notna().to_numpy()[rows].any()]
            for run, rows in ((self.before, match.before), (self.after, match.after))
        )
        spare = {meaning(name): name for name in old if name not in new}
        return {name: spare.pop(meaning(name)) for name in new if name not in old and meaning(name) in spare}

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


def _values(run: Run, name: str, rows: Rows) -> tuple[Any, Mask]:
    if name not in run.frame or not pd.api.types.is_numeric_dtype(run.frame[name].dtype):
        return np.zeros(len(rows), np.int64), np.zeros(len(rows), bool)
    return column_values(run.frame[name], rows)


def _unpaired(shaders: pd.DataFrame, other: Run, reasons: Rows) -> pd.DataFrame:
    for column, otherwise in (("outcome", "missing"), ("message", "")):
        said = other.frame[column].take(reasons).astype("string").reset_index(drop=True)
        shaders[column] = said.where(reasons >= 0).fillna(otherwise)
    return shaders.take(name_order(shaders)).reset_index(drop=True)
