"""Making the comparison of two runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fossil_reports.compare.caveats import uncompared_statistics
from fossil_reports.compare.code_hashes import CodeHashes, PairedCode
from fossil_reports.compare.comparison import Comparison, TargetComparison, name_order
from fossil_reports.compare.compile_time import CompileTime, compile_time
from fossil_reports.compare.measure import Mask, Measure, Rows, column_values
from fossil_reports.compare.omissions import Edits, Omissions, RunOmissions, Verification
from fossil_reports.compare.one_replay import spread
from fossil_reports.compare.paired_statistics import paired_statistics, statistics_of_both
from fossil_reports.compare.pairing import Match, Pairing, Side
from fossil_reports.compare.selection import EVERYTHING, Selection, require
from fossil_reports.errors import ReportError
from fossil_reports.names.apis import Api, Part
from fossil_reports.names.chips import target_name
from fossil_reports.names.figures import Number
from fossil_reports.names.statistics import SUBGROUP_SIZE, meaning
from fossil_reports.names.words import listing, printable
from fossil_reports.runs.metadata import (
    DIFFERED,
    IDENTICAL,
    INPUT_DIGEST,
    MATCHED,
    MISCOMPILED,
    PARTLY_RUN,
    VERDICT,
)
from fossil_reports.runs.run import Run


def compare(before: Run, after: Run, selection: Selection = EVERYTHING) -> Comparison:
    """Pair the shaders of two runs. Raises `ReportError` unless at least one pair was compared."""
    after = spread(after, before)
    before = spread(before, after)
    selection = replace(selection, edits=selection.edits or _are_two_versions(before, after))
    pairing = Pairing(compiled_side(before), compiled_side(after), selection.edits)
    comparer = _Comparer(pairing, selection)
    targets = [comparer.target(*parts) for parts in comparer.part_pairs()]
    if not any(len(target.shaders) for target in targets):
        raise ReportError(_why_nothing_pairs(pairing, selection, targets))
    comparer.require_picked(targets)
    warnings = [note for run in (before, after) for note in run.metadata.get("notes", ())]
    warnings += comparer.warnings
    warnings += [warning for target in targets for warning in _warnings(target)]
    return Comparison(before, after, targets, list(dict.fromkeys(warnings)))


def _are_two_versions(before: Run, after: Run) -> bool:
    """Whether the configurations themselves ask to compare two corpora."""
    old, new = before.metadata.get("corpus"), after.metadata.get("corpus")
    return bool(
        old and new and old["paths"] != new["paths"] and (old.get("configured") or new.get("configured"))
    )


def _warnings(target: TargetComparison) -> Iterator[str]:
    omissions = target.omissions
    yield from omissions.doubts
    if omissions.target:
        yield f"not compared: the target {printable(target.part.name)} ({omissions.target})"
    yield from (f"not compared: {each}" for each in uncompared_statistics(omissions))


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
            "Make both from the same corpus, or compare the edits with --edits"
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
        sides = [(pairing.before, pairing.shown_before), (pairing.after, pairing.shown_after)]
        self.pairing, self.selection = pairing, selection.resolved(sides)
        self.before, self.after = pairing.before.run, pairing.after.run
        self.selected = self.selection.rows(sides)
        self.statistics = statistics_of_both(self.before, self.after)
        self.code_hashes = CodeHashes(self.before, self.after)
        runs = [RunOmissions.of(self.before), RunOmissions.of(self.after)]
        self.warnings: list[str] = []
        self.omissions = Omissions(selection=self.selection).with_runs(runs, after=runs[1])

    def part_pairs(self) -> list[tuple[Part, Part]]:
        pairs = [pair for names in self._target_pairs() for pair in self._parts_of(*names)]
        return sorted(pairs, key=lambda pair: _api_of(*pair) is Api.OPENGL)

    def _parts_of(self, old: str, new: str) -> list[tuple[Part, Part]]:
        earlier = [part for part in self.pairing.before.parts if part.target == old]
        later = [part for part in self.pairing.after.parts if part.target == new]
        if len(earlier) == len(later) == 1:
            return [(earlier[0], later[0])]
        apis = list(dict.fromkeys(part.api for part in (*earlier, *later)))
        if imported := next((part for part in (*earlier, *later) if not part.target), None):
            for api in set(apis) - {imported.api}:
                self.warnings.append(f"not compared: the {api.noun}s, since the imported file has none")
            apis = [imported.api]
        return [(Part(old, api), Part(new, api)) for api in apis]

    def _target_pairs(self) -> list[tuple[str, str]]:
        """Each side's name for a target. One that a side lacks is there too, with no shader in common."""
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
        pairs = [(earlier.pop(target_name(name), name), name) for name in new]
        if len(earlier) == len(old):
            raise ReportError(
                "the runs have no target in common: "
                f"BEFORE has {listing(self.pairing.before.targets.values)} "
                f"and AFTER has {listing(self.pairing.after.targets.values)}"
            )
        return pairs + [(name, name) for name in earlier.values()]

    def target(self, earlier: Part, later: Part) -> TargetComparison:
        old, new, api = earlier.target, later.target, _api_of(earlier, later)
        match = self._selected(self.pairing.match(earlier, later))
        measures, uncompared = paired_statistics(self.pairing, match, self.statistics)
        code = self.code_hashes.paired(match.before, match.after)
        if len(match.after) and not measures and not code.hashed.any():
            raise ReportError(
                f"the runs have no statistic in common: {self.before.name} has "
                f"{listing(each.name for each in self.before.statistics)} and {self.after.name} has "
                f"{listing(each.name for each in self.after.statistics)}. "
                "[statistics] in fossil.toml can give two columns one name"
            )
        affected = code.changed
        for measure in measures.values():
            affected[measure.moved] = True
        pairing = self.pairing
        shaders = pairing.after.shaders(match.after, pairing.shown_after)
        shaders["source_before"] = pairing.before.sources.renamed(match.before, {})
        lines = self.selection.lines([each.statistic for each in measures.values()], Part(old or new, api))
        lost = _unpaired(pairing.before.shaders(match.lost, pairing.shown_before), self.after, match.lost_to)
        gained = pairing.after.shaders(match.gained, pairing.shown_after)
        gained = _unpaired(gained, self.before, match.gained_from)
        failed, edited = self._failed(match), self._of_both_sides(match.edited)
        driverless = failed["message"].isin([each.lacking(name) for each in Api for name in (old, new)])
        omissions = replace(
            self._with_unseen_code(code, affected),
            lost=_outcomes(lost),
            gained=_outcomes(gained),
            api=api,
            failed=_outcomes(failed[~driverless]),
            without_a_driver=int(driverless.sum()),
            edited=len(edited),
            target=self._only_side(earlier, later),
            statistics=uncompared,
            hidden=self.selection.hidden(each.statistic for each in measures.values() if len(each.moved)),
            subgroup_sizes=_transitions(measures.get(SUBGROUP_SIZE)),
            time=self._compile_time(later, shaders),
            edits=self._edits(match, earlier, later),
            verification=self._verification(match.after[affected]),
        )
        return TargetComparison(
            target=f"{old} -> {new}" if old and new and target_name(old) != target_name(new) else new or old,
            api=api,
            shaders=shaders,
            affected=affected,
            measures=measures,
            shown=[measures[each.name] for each in lines],
            lost=lost,
            gained=gained,
            failed=failed,
            edited=edited,
            miscompiled=np.flatnonzero(affected & self._is_miscompiled(match.after)),
            omissions=omissions,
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

    def _compile_time(self, part: Part, shaders: pd.DataFrame) -> CompileTime | None:
        if "timing" not in self.after.metadata:
            return None
        apps = {source: self.pairing.shown_after[source] for source in shaders["source"].unique()}
        return compile_time(self.before, self.after, part.name, apps)

    def _edits(self, match: Match, old: Part, new: Part) -> Edits | None:
        if not self.selection.edits:
            return None
        if lacking := [run.name for run in (self.before, self.after) if INPUT_DIGEST not in run.frame]:
            raise ReportError(f"{lacking[0]} does not record its shaders' inputs. Leave out --edits")
        keys = [_identity(run, part) for run, part in ((self.before, old), (self.after, new))]
        count = int(self.pairing.inputs_differ(match.before, match.after).sum())
        return Edits(count, keys[0] == keys[1] if all(keys) else None)

    def _only_side(self, old: Part, new: Part) -> str:
        if old not in self.pairing.before.parts:
            return "only after"
        return "" if new in self.pairing.after.parts else "only before"

    def _with_unseen_code(self, code: PairedCode, affected: Mask) -> Omissions:
        """A block that shows changes claims nothing about the rest, unless it had hashes for only some."""
        has_hashes = (code.before >= 0).any() or (code.after >= 0).any()
        # Other tools' files and users' scripts seldom have hashes, and those who use them know that.
        of_drivers = all(
            run.metadata.get("words") and not run.is_of_a_script for run in (self.before, self.after)
        )
        unhashed = int(np.count_nonzero(~affected & ~code.hashed)) if has_hashes or of_drivers else 0
        if affected.any():
            return replace(self.omissions, unhashed=unhashed if code.hashed.any() else 0)
        unseen_constants = int(np.count_nonzero(code.hashed & ~code.whole))
        return replace(self.omissions, unhashed=unhashed, unseen_constants=unseen_constants)

    def _is_miscompiled(self, rows: Rows) -> Mask:
        if VERDICT not in self.after.frame:
            return np.zeros(len(rows), bool)
        return np.asarray(self.after.frame[VERDICT].isin([MISCOMPILED]).to_numpy(bool)[rows])

    def _verification(self, affected_rows: Rows) -> Verification | None:
        if VERDICT not in self.after.frame:
            return None
        texts = self.after.frame[VERDICT].take(affected_rows).dropna()
        verdicts = Counter(part for text in texts for part in text.split(", "))
        matched, miscompiled = verdicts[MATCHED], verdicts[MISCOMPILED]
        details = (verdicts[each] for each in (IDENTICAL, DIFFERED, PARTLY_RUN))
        return Verification(matched, miscompiled, len(affected_rows) - matched - miscompiled, *details)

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


def _api_of(old: Part, new: Part) -> Api:
    """A run knows what it is, where an imported file only looks like it."""
    return new.api if new.target else old.api


def _identity(run: Run, part: Part) -> str | None:
    target = run.metadata.get("targets", {}).get(part.target)
    return target and (target.get("opengl", target) if part.api is Api.OPENGL else target)["identity"]


def _outcomes(shaders: pd.DataFrame) -> Counter[str]:
    return Counter(shaders["outcome"].tolist())


def _transitions(measure: Measure | None) -> Counter[tuple[Number, Number]]:
    return Counter(map(measure.values, measure.moved.tolist())) if measure else Counter()


def _unpaired(shaders: pd.DataFrame, other: Run, reasons: Rows) -> pd.DataFrame:
    for column, otherwise in (("outcome", "missing"), ("message", "")):
        said = other.frame[column].take(reasons).astype("string").reset_index(drop=True)
        shaders[column] = said.where(reasons >= 0).fillna(otherwise)
    return shaders.take(name_order(shaders)).reset_index(drop=True)
