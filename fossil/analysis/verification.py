"""Verifying a corpus, or the shaders that a comparison affects, and saying what was found."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from fossil.backends.base import Row
from fossil.config.configuration import Configuration
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note
from fossil.running.runner import run_task
from fossil.workers.tasks import Verify
from fossil.workers.worker import Failure
from fossil_compiler.check.verdict import Verdict
from fossil_reports.words import counted, printable

if TYPE_CHECKING:
    from fossil.results.store import Results

Key = tuple[str, str, str, str]
"""Target, source, pipeline and stage."""

_BUILTIN = "builtin"
_SHOWN = 10


@dataclass
class Findings:
    """For one target, by the shader's name."""

    target: str
    verdicts: list[tuple[str, Verdict]] = field(default_factory=list)
    failures: list[tuple[str, Row]] = field(default_factory=list)  # not compiled, or its worker died

    def having(self, *statuses: str) -> list[tuple[str, Verdict]]:
        return [(name, verdict) for name, verdict in self.verdicts if verdict.status in statuses]

    def faults(self) -> list[str]:
        """What makes `verify` fail: wrong code, or a fault in the compiler or the checker."""
        found = [(name, "mismatch", verdict.message) for name, verdict in self.having("mismatch")]
        found += [(name, row.outcome, row.message or "") for name, row in self.failures if _is_fault(row)]
        return [printable(f"{self.target} {name}: {kind}: {message}") for name, kind, message in found]

    def summary(self) -> str:
        executed = [verdict for _, verdict in self.having("matched", "mismatch")]
        matched = [verdict for verdict in executed if verdict.status == "matched"]
        shaders = counted(len(self.verdicts) + len(self.failures), "shader")
        text = f"{self.target}: {shaders}, {len(self.verdicts)} compiled, "
        text += f"{len(executed)} executed, {len(matched)} matched"
        shares = (
            (
                "blocks run",
                sum(each.covered_blocks for each in matched),
                sum(each.blocks for each in matched),
            ),
            (
                "outputs decided",
                sum(each.decided_outputs for each in matched),
                sum(each.outputs for each in matched),
            ),
        )
        return text + "".join(
            f"\n  {part} of {whole} {what} ({part / whole:.1%})" for what, part, whole in shares if whole
        )

    def gaps(self) -> Iterator[str]:
        """Why shaders were not compiled or not executed, the commonest reasons first."""
        named = [
            (f"not compiled: {row.message or row.outcome}", name)
            for name, row in self.failures
            if not _is_fault(row)
        ]
        named += [
            (f"not executed: {verdict.message}", name)
            for name, verdict in self.having("undecided", "unsupported")
        ]
        example = dict(reversed(named))
        reasons = Counter(reason for reason, _ in named).most_common()
        for reason, count in reasons[:_SHOWN]:
            yield printable(f"{self.target}: {count} {reason} ({'such as ' * (count > 1)}{example[reason]})")
        if rest := sum(count for _, count in reasons[_SHOWN:]):
            yield f"{self.target}: {rest} more for other reasons"


def _is_fault(row: Row) -> bool:
    return row.outcome == "crash" or (row.message or "").startswith("internal error")


def require_builtin(*configurations: Configuration) -> None:
    if all(each.backend != _BUILTIN for each in configurations):
        given = " or ".join(dict.fromkeys(each.backend for each in configurations))
        raise UserError(f"only the code of the {_BUILTIN} back end can be verified, not that of {given}")


def verify_corpus(
    configuration: Configuration, options: RunOptions, seed: int = 0, only: Collection[Key] | None = None
) -> list[Findings]:
    findings: dict[str, Findings] = {}
    for target, item, result in run_task(configuration, options, Verify(seed, options.cache)):
        own = findings.setdefault(target, Findings(target))
        died = isinstance(result, Failure)
        for each in [result.row] if isinstance(result, Failure) else result:
            if only is None or died or (target, item.source, item.name, each.stage) in only:
                name = f"{item.label}/{each.stage}"
                if isinstance(each, Row):
                    own.failures.append((name, each))
                else:
                    own.verdicts.append((name, each))
    return list(findings.values())


def _code_hashes(results: "Results") -> dict[Key, str]:
    columns = (
        results.table.select(["target", "source", "pipeline", "stage", "code_hash"]).to_pydict().values()
    )
    return {
        (target, source, name, stage): code
        for target, source, name, stage, code in zip(*columns, strict=True)
        if code
    }


def verify_affected(
    configurations: Sequence[Configuration], runs: Sequence["Results"], options: RunOptions
) -> bool:
    """Verify the shaders whose code differs, on each side that is the built-in compiler. False on a fault."""
    before, after = map(_code_hashes, runs)
    affected = {key for key, _ in before.items() ^ after.items()}
    if not affected:
        note("No shader is affected, so there is nothing to verify.")
        return True
    options = replace(options, only={key[1:3] for key in affected}, sample=None, quiet=True)
    sound = True
    for configuration in configurations:
        if configuration.backend == _BUILTIN:
            note(f"Affected shaders under {printable(configuration.text)}:")
            for findings in verify_corpus(configuration, options, only=affected):
                note("\n".join([findings.summary(), *findings.gaps(), *findings.faults()]))
                sound &= not findings.faults()
    return sound
