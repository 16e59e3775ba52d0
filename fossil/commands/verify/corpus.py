"""Verifying a corpus, and saying what was found."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fossil import backends
from fossil.backends.base import WHOLE_PIPELINE, Row, VerifyRequest
from fossil.config.configuration import Configuration
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.running.runner import TaskResult, run_task
from fossil.workers.tasks import CodeToVerify, Compile, Verify
from fossil.workers.worker import Failure
from fossil_check.verdict import Verdict
from fossil_datasets import Item
from fossil_reports.names.words import counted, printable

_SHOWN = 10


class Checked(NamedTuple):
    item: Item
    verdict: Verdict

    @property
    def name(self) -> str:
        return f"{self.item.label}/{self.verdict.stage}"


@dataclass
class Findings:
    """For one target."""

    target: str
    checked: list[Checked] = field(default_factory=list)
    failures: list[tuple[str, Row]] = field(default_factory=list)  # by name, the shaders without code

    def having(self, *statuses: str) -> list[Checked]:
        return [each for each in self.checked if each.verdict.status in statuses]

    def mismatches(self) -> list[str]:
        return [self._line(each.name, "mismatch", each.verdict.message) for each in self.having("mismatch")]

    def crashes(self) -> list[str]:
        """Faults of the compiler or of the checker, which say nothing about the code."""
        lines = [
            self._line(each.name, "the check crashed", each.verdict.message) for each in self.having("crash")
        ]
        crashed = [(name, row) for name, row in self.failures if row.outcome == "crash"]
        return lines + [self._line(name, "the compiler crashed", row.message or "") for name, row in crashed]

    def _line(self, name: str, kind: str, message: str) -> str:
        return printable(f"{self.target} {name}: {kind}: {message}")

    def summary(self) -> str:
        executed = self.having("matched", "mismatch")
        matched = [each.verdict for each in self.having("matched")]
        shaders = counted(len(self.checked) + len(self.failures), "shader")
        text = f"{self.target}: {shaders}, {len(self.checked)} compiled, "
        text += f"{len(executed)} executed, {len(matched)} matched"
        shares = {
            "blocks run": [(each.covered_blocks, each.blocks) for each in matched],
            "outputs decided": [(each.decided_outputs, each.outputs) for each in matched],
        }
        for what, pairs in shares.items():
            part, whole = sum(part for part, _ in pairs), sum(whole for _, whole in pairs)
            text += f"\n  {part} of {whole} {what} ({part / whole:.1%})" if whole else ""
        return text

    def gaps(self) -> Iterator[str]:
        """Why shaders were not compiled or not executed."""
        named = [
            (f"not compiled: {row.message or row.outcome}", name)
            for name, row in self.failures
            if row.outcome != "crash"
        ]
        named += [
            (f"not executed: {each.verdict.message}", each.name)
            for each in self.having("undecided", "unsupported", "timeout")
        ]
        return by_reason(self.target, named)


def by_reason(target: str, named: Sequence[tuple[str, str]]) -> Iterator[str]:
    """A line for each reason that is given with a shader's name, the commonest first."""
    example = dict(reversed(named))
    reasons = Counter(reason for reason, _ in named).most_common()
    for reason, count in reasons[:_SHOWN]:
        yield printable(f"{target}: {count} {reason} ({'such as ' * (count > 1)}{example[reason]})")
    if rest := sum(count for _, count in reasons[_SHOWN:]):
        yield f"{target}: {rest} more for other reasons"


def is_verifiable(configuration: Configuration) -> bool:
    return backends.backend_class(configuration.backend).verifiable


def require_verifiable(*configurations: Configuration) -> None:
    if not any(map(is_verifiable, configurations)):
        given = " or ".join(dict.fromkeys(each.backend for each in configurations))
        raise UserError(f"only the code of builtin, radv and mesa can be verified, not that of {given}")


def narrowed(options: RunOptions, items: Iterable[tuple[str, str]]) -> RunOptions:
    """For a further run over some of the items, by source and name."""
    return replace(options, only=set(items), sample=None, quiet=True)


def verify_corpus(
    configuration: Configuration,
    options: RunOptions,
    seed: int = 0,
    stages: Sequence[str] = (),
    before: Configuration | None = None,
) -> list[Findings]:
    """With `before`, its code runs on the same inputs, which are chosen to tell the two apart."""
    request = VerifyRequest(seed, options.cache, tuple(stages))
    results = run_task(configuration, options, Verify(request, _controls(before, options) if before else {}))
    compiled = _compiled_alone(configuration, options, results)
    findings: dict[str, Findings] = {}
    for target, item, result in results:
        own = findings.setdefault(target, Findings(target))
        found = (
            _blamed(result, compiled.get((target, item.digest))) if isinstance(result, Failure) else result
        )
        for each in found:
            if not _is_wanted(request, each.stage, item):
                continue
            if isinstance(each, Row):
                own.failures.append((f"{item.label}/{each.stage}", each))
            else:
                own.checked.append(Checked(item, each))
    return list(findings.values())


def _controls(before: Configuration, options: RunOptions) -> dict[str, dict[str, bytes]]:
    found: dict[str, dict[str, bytes]] = {}
    for target, item, code in run_task(before, options, CodeToVerify()):
        own = found.setdefault(target, {})
        if isinstance(code, bytes):
            own[item.digest] = code
    return found


def _is_wanted(request: VerifyRequest, stage: str, item: Item) -> bool:
    if stage != WHOLE_PIPELINE or not request.stages:
        return request.wants(stage)
    return any(map(request.wants, item.origin.stage_names()))


def _compiled_alone(
    configuration: Configuration,
    options: RunOptions,
    results: Sequence[TaskResult[list[Verdict] | list[Row]]],
) -> dict[tuple[str, str], list[Row] | Failure]:
    """The items whose worker died or timed out, compiled again without the check, by target and digest."""
    lost = [
        (item.source, item.name)
        for _, item, result in results
        if isinstance(result, Failure) and result.outcome in ("crash", "timeout")
    ]
    again = run_task(configuration, narrowed(options, lost), Compile()) if lost else []
    return {(target, item.digest): result for target, item, result in again}


def _blamed(failure: Failure, compiled: list[Row] | Failure | None) -> list[Verdict | Row]:
    """If the compiler alone gets through, the failure was the check's."""
    if not isinstance(compiled, list):
        return [(compiled or failure).row]
    return [
        row
        if row.outcome != "ok"
        else Verdict(row.stage, "timeout", "the check timed out; raise --timeout")
        if failure.outcome == "timeout"
        else Verdict(row.stage, "crash", failure.message)
        for row in compiled
    ]
