"""Whether a candidate still has the fault, judged on workers that stay warm."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from fossil.backends.base import WHOLE_PIPELINE, Row, VerifyRequest
from fossil.commands.explain.extracts import Extract, Listings
from fossil.commands.explain.recompile import rerun_of
from fossil.commands.reduce.cases import CRASH, VERIFY, Case
from fossil.config.fossil_toml import load_settings
from fossil.config.run_options import RunOptions
from fossil.running.sides import Side, prepared
from fossil.workers.pool import Pool
from fossil.workers.tasks import CodeToVerify, CompileNamingCrashes, Task, Value, Verify
from fossil.workers.worker import Failure, Request
from fossil_datasets import File, Item, Pipeline
from fossil_reports.gates import Rule
from fossil_reports.names.figures import Number, transition
from fossil_reports.names.statistics import Statistic, find
from fossil_reports.runs.overrides import parse_overrides
from fossil_reports.runs.run import Run

Content = Pipeline | File

# A place in the compiler or an exit status tells one failure from another. Ids and addresses do not.
_NUMBER = re.compile(r"(\.\w+:\d+|Crashed in .*|status \d+)|0x[0-9a-f]+|\d+")


@dataclass
class WarmCompiler:
    """One side, for one shader."""

    side: Side
    pool: Pool
    case: Case
    timeout: float

    @property
    def item(self) -> Item:
        return max(self.side.corpus.items, key=lambda item: len(item.name))

    def row(self, content: Content) -> Row:
        """The shader's, or the one that says why there is none."""
        result = self._call(CompileNamingCrashes(), content)
        rows = [result.row] if isinstance(result, Failure) else result
        own = [row for row in rows if self._is_own(row.stage, row.function)]
        failures = [row for row in rows if row.outcome != "ok"]
        return (own or failures or [Row(WHOLE_PIPELINE, outcome="unsupported", message="it is gone")])[0]

    def listings(self, content: Content) -> Listings:
        result = self._call(Extract(str), content)
        shaders = {} if isinstance(result, Failure) else result.values
        own = next((texts for shader, texts in shaders.items() if self._is_own(*shader)), {})
        return {name: text or "" for name, text in own.items()}

    def mismatch(self, content: Content, before: "WarmCompiler | None" = None) -> str | None:
        """With `before`, only one on inputs for which that compiler's code matches."""
        code = before._call(CodeToVerify(), content) if before else None
        control = code if isinstance(code, bytes) else None
        result = self._call(Verify(VerifyRequest(0, False, (self.case.stage,), control)), content)
        verdicts = (
            [] if isinstance(result, Failure) else [each for each in result if not isinstance(each, Row)]
        )
        wrong = [each for each in verdicts if each.status == "mismatch"]
        return next((each.message for each in wrong if not before or each.control == "matched"), None)

    def _is_own(self, stage: str, function: str | None) -> bool:
        return stage == self.case.stage and (not function or self.case.pipeline.endswith(f":{function}"))

    def _call(self, task: Task[Value], content: Content) -> Value | Failure:
        [(spec, identity)] = self.side.compilers
        return self.pool.call(spec, identity, Request(task, content), self.timeout).result


@contextmanager
def warm_compilers(runs: Sequence[Run], case: Case, options: RunOptions) -> Iterator[list[WarmCompiler]]:
    """One for each run. AFTER's is last."""
    with ExitStack() as stack:
        compilers = []
        for run, target in zip(runs, case.targets[-len(runs) :], strict=True):
            key = target, case.source, case.pipeline, case.stage
            configuration, _ = rerun_of(run, [key], options)
            _, own = rerun_of(case.run, [key], replace(options, jobs=1))
            [side], pool = stack.enter_context(prepared([configuration], own))
            compilers.append(WarmCompiler(side, pool, case, options.timeout))
        yield compilers


class Trial:
    """The first failure that it sees is the one that every candidate must have."""

    def __init__(self, fault: Rule | str, compilers: Sequence[WarmCompiler]) -> None:
        self._fault = fault
        self._before, self._after = compilers[0], compilers[-1]
        self._failure: tuple[str, str] | None = None
        self._columns = {each.name: each.column for each in parse_overrides(load_settings().statistics)}

    def symptom(self, content: Content) -> str | None:
        """In words; None if the candidate lacks the fault."""
        if self._fault == VERIFY:
            has_control = self._before is not self._after and self._before.side.backend.verifiable
            return self._after.mismatch(content, self._before if has_control else None)
        if isinstance(self._fault, str):
            row = self._after.row(content)
            return self._same_failure(row) if row.outcome == CRASH else None
        if self._fault.subject in ("lost", "gained"):
            working, failing = (self._before, self._after)[:: 1 if self._fault.subject == "lost" else -1]
            found = self._same_failure(failing.row(content))
            return found if found and working.row(content).outcome == "ok" else None
        after = self._after.row(content)
        if after.outcome != "ok" or (before := self._before.row(content)).outcome != "ok":
            return None
        return self._change(self._fault, before, after)

    def _same_failure(self, row: Row) -> str | None:
        if row.outcome in ("ok", "timeout"):
            return None
        failure = row.outcome, _NUMBER.sub(lambda match: match[1] or "#", row.message or "")
        self._failure = self._failure or failure
        return f"{row.outcome}: {row.message}" if failure == self._failure else None

    def _change(self, rule: Rule, before: Row, after: Row) -> str | None:
        statistic = self._after.case.statistic
        if statistic is None:
            differs = (before.code_hash, before.statistics) != (after.code_hash, after.statistics)
            return "the code differs" if differs else None
        old, new = (self._value(row, statistic) for row in (before, after))
        if old is None or new is None or not rule.is_broken_by(statistic, old, new):
            return None
        return f"{statistic.printed}: {transition(old, new)}"

    def _value(self, row: Row, statistic: Statistic) -> Number | None:
        known = [Statistic(name) for name in row.statistics]
        found = find(statistic.name, known) or find(self._columns.get(statistic.name, ""), known)
        return row.statistics[found.name] if found else None
