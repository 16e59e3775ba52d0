"""`compare --verify`: whether the code that a change affects is still right. BEFORE is the control."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from fossil.commands.explain.choice import keys
from fossil.commands.verify.corpus import Checked, by_reason, is_verifiable, narrowed, verify_corpus
from fossil.config.configuration import Configuration, pinned
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note
from fossil.results.store import Results
from fossil_check.verdict import Verdict
from fossil_reports.compare.comparison import Comparison
from fossil_reports.names.words import counted, printable
from fossil_reports.runs.metadata import (
    DIFFERED,
    IDENTICAL,
    MATCHED,
    MISCOMPILED,
    PARTLY_RUN,
    UNCHECKED,
    VERDICT,
)

PipelineKey = tuple[str, str, str]
"""Target, source and pipeline."""
Verdicts = dict[PipelineKey, dict[str, Checked]]

_SHOWN = 20
_AGREEMENTS = {"identical": IDENTICAL, "differs": DIFFERED}


@dataclass
class Affected:
    """One affected shader, and what became of it."""

    name: str
    row: int
    """In AFTER."""
    verdict: str = UNCHECKED
    reason: str = ""
    """Why it was not checked."""
    failure: Checked | None = None
    """The stage that shows its miscompile."""
    notes: list[str] = field(default_factory=list)
    """What is known of a match."""


def verify_affected(
    configurations: Sequence[Configuration], comparison: Comparison, options: RunOptions
) -> dict[str, list[Affected]]:
    """By target. Says on standard error what is miscompiled, and why shaders were not checked."""
    before, after = configurations
    control = before if is_verifiable(before) else None
    pipelines: dict[tuple[PipelineKey, PipelineKey], dict[str, Affected]] = defaultdict(dict)
    by_target: dict[str, list[Affected]] = defaultdict(list)
    for target in comparison.targets:
        rows = target.affected_rows
        named = zip(keys(comparison, target, rows), target.names(rows), target.after_rows[rows], strict=True)
        for (old_key, new_key), name, row in named:
            by_target[new_key[0]].append(shader := Affected(name, int(row)))
            if target.part.is_our_opengl:
                shader.reason = "an OpenGL driver's code cannot be executed"
            else:
                pipelines[old_key[:3], new_key[:3]][new_key[3]] = shader
    if is_verifiable(after):
        new = _verdicts(after, control, options, [key for _, key in pipelines])
        for (_, key), stages in pipelines.items():
            _judge(stages, new[key], has_control=control is not None)
    for name, shaders in by_target.items():
        for line in _told(name, shaders, after, control, options):
            note(line)
    return by_target


def with_verdicts(after: Results, by_target: dict[str, list[Affected]]) -> Results:
    """So that every later report says what was checked."""
    verdicts: list[str | None] = [None] * len(after.table)
    cautions = []
    for target, shaders in by_target.items():
        for shader in shaders:
            verdicts[shader.row] = ", ".join([shader.verdict, *shader.notes])
        if count := sum(shader.verdict == MISCOMPILED for shader in shaders):
            cautions.append(f"The change miscompiles {counted(count, 'shader')} on {target}")
    table = after.table.append_column(VERDICT, pa.array(verdicts, pa.string()))
    return Results(table, {**after.metadata, "miscompiles": cautions} if cautions else after.metadata)


def require_checked(comparison: Comparison) -> None:
    """A verification that checked nothing has not passed, unless the code is known to be the same."""
    omissions = [target.omissions for target in comparison.targets]
    counts = [each.verification for each in omissions if each.verification]
    if any(each.matched or each.miscompiled for each in counts):
        return
    if any(each.unchecked for each in counts):
        raise UserError("--verify checked no affected shader, for the reasons above")
    if any(each.unhashed or each.unseen_constants for each in omissions):
        raise UserError("--verify checked no shader, since the code hashes cannot tell which are affected")


def _verdicts(
    configuration: Configuration,
    control: Configuration | None,
    options: RunOptions,
    pipelines: Sequence[PipelineKey],
) -> Verdicts:
    """Of every stage, since a linked stage can show its neighbour's fault."""
    verdicts: Verdicts = defaultdict(dict)
    wanted = narrowed(options, (key[1:] for key in pipelines))
    for findings in verify_corpus(configuration, wanted, before=control) if pipelines else []:
        for each in findings.checked:
            verdicts[findings.target, each.item.source, each.item.name][each.verdict.stage] = each
    return verdicts


def _judge(stages: dict[str, Affected], new: dict[str, Checked], has_control: bool) -> None:
    broken = {
        stage: each
        for stage, each in new.items()
        if each.verdict.status == "mismatch" and (not has_control or each.verdict.control == "matched")
    }
    # Code that did not change can only have been broken by the code that did.
    elsewhere = next(iter(broken.values())) if broken and not broken.keys() & stages else None
    for stage, shader in stages.items():
        own = new[stage].verdict if stage in new else None
        if failure := broken.get(stage) or elsewhere:
            shader.verdict, shader.failure = MISCOMPILED, failure
        elif own and own.status == "matched":
            shader.verdict = MATCHED
            shader.notes = [_AGREEMENTS[own.agreement]] if own.agreement else []
            shader.notes += [PARTLY_RUN] * bool(own.unreached)
        else:
            shader.reason = _reason(own)


def _reason(verdict: Verdict | None) -> str:
    if verdict is None:
        return "it did not compile a second time"
    if verdict.status == "mismatch":
        return (
            "it fails on both sides"
            if verdict.control == "mismatch"
            else "it fails, but BEFORE was not executed"
        )
    return f"the check crashed: {verdict.message}" if verdict.status == "crash" else verdict.message


def _told(
    target: str,
    shaders: list[Affected],
    after: Configuration,
    control: Configuration | None,
    options: RunOptions,
) -> Iterator[str]:
    never = f"the code of {after.backend} cannot be executed"
    unchecked = [each for each in shaders if each.verdict == UNCHECKED]
    yield from by_reason(target, [(f"not checked: {each.reason or never}", each.name) for each in unchecked])
    failures = [(each.name, each.failure) for each in shaders if each.failure]
    corpus = [word for path in options.corpus or () for word in ("--corpus", str(path))]
    against = ["--against", pinned(control.text, control.commit)] if control else []
    for name, failure in failures[:_SHOWN]:
        stage = failure.verdict.stage
        through = "" if name.endswith(f"/{stage}") else f"its {stage} now gives "
        words = [
            "fossil-db",
            "verify",
            pinned(after.text, after.commit),
            *against,
            *corpus,
            "--target",
            target,
            "--shader",
            failure.name,
        ]
        yield printable(f"{target} {name}: miscompile: {through}{failure.verdict.message}")
        yield printable(f"  {shlex.join(words)}")
    if more := len(failures[_SHOWN:]):
        yield f"{target}: {counted(more, 'more miscompile')}; `fossil-db verify --against` lists all"
