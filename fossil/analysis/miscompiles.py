"""`compare --verify`: whether the code that a change affects is still right. BEFORE is the control."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fossil.analysis.verification import Checked, Findings, by_reason, is_verifiable, narrowed, verify_corpus
from fossil.config.configuration import Configuration
from fossil.config.run_options import RunOptions
from fossil.messages import note
from fossil_compiler.check.verdict import Verdict
from fossil_reports.words import counted, printable

if TYPE_CHECKING:
    from fossil.results.store import Results

PipelineKey = tuple[str, str, str]
"""Target, source and pipeline."""
Verdicts = dict[PipelineKey, dict[str, Checked]]

_SHOWN = 20


@dataclass
class Proof:
    """What became of the affected shaders of one target."""

    proved: int = 0
    miscompiles: list[tuple[str, Checked]] = field(
        default_factory=list
    )  # the affected shader, and what failed
    unchecked: list[tuple[str, str]] = field(default_factory=list)  # the reason and the shader

    @property
    def affected(self) -> int:
        return self.proved + len(self.miscompiles) + len(self.unchecked)


def verify_affected(
    configurations: Sequence[Configuration], runs: Sequence["Results"], options: RunOptions
) -> list[str]:
    """Says on standard error what was proved. Gives a caution for each target with a miscompile."""
    before, after = configurations
    affected = _affected(*runs)
    if not affected:
        note("No shader is affected, so there is nothing to verify.")
        return []
    if not is_verifiable(after):
        note(f"The code of {after.backend} cannot be executed, so nothing is verified.")
        return []
    new = _verdicts(after, options, list(affected))
    suspect = [key for key in affected if any(_is(each, "mismatch") for each in new.get(key, {}).values())]
    old = _verdicts(before, options, suspect) if is_verifiable(before) else None
    proofs: dict[str, Proof] = defaultdict(Proof)
    for key, stages in affected.items():
        _judge(proofs[key[0]], key, stages, None if old is None else old.get(key, {}), new.get(key, {}))
    for target, proof in proofs.items():
        _tell(target, proof, after, options)
    return [
        f"The change miscompiles {counted(len(proof.miscompiles), 'shader')} on {target}"
        for target, proof in proofs.items()
        if proof.miscompiles
    ]


def _code_hashes(results: "Results") -> dict[tuple[str, ...], str]:
    columns = results.table.select(["target", "source", "pipeline", "stage", "code_hash"]).to_pydict()
    return {tuple(key): code for *key, code in zip(*columns.values(), strict=True) if code}


def _affected(old: "Results", new: "Results") -> dict[PipelineKey, list[str]]:
    """The stages of each pipeline that have new code."""
    before = _code_hashes(old)
    affected = defaultdict(list)
    for (target, source, pipeline, stage), code in _code_hashes(new).items():
        if before.get((target, source, pipeline, stage)) != code:
            affected[target, source, pipeline].append(stage)
    return affected


def _verdicts(
    configuration: Configuration, options: RunOptions, pipelines: Sequence[PipelineKey]
) -> Verdicts:
    """Of every stage, since a linked stage can show its neighbour's fault."""
    verdicts: Verdicts = defaultdict(dict)
    wanted = narrowed(options, (key[1:] for key in pipelines))
    by_target: list[Findings] = verify_corpus(configuration, wanted) if pipelines else []
    for findings in by_target:
        for each in findings.checked:
            verdicts[findings.target, each.item.source, each.item.name][each.verdict.stage] = each
    return verdicts


def _is(checked: Checked | None, status: str) -> bool:
    return checked is not None and checked.verdict.status == status


def _judge(
    proof: Proof, key: PipelineKey, stages: list[str], old: dict[str, Checked] | None, new: dict[str, Checked]
) -> None:
    """`old` is None if BEFORE is a back end that cannot serve as the control."""
    broken = {
        stage: each
        for stage, each in new.items()
        if _is(each, "mismatch") and (old is None or _is(old.get(stage), "matched"))
    }
    # Code that did not change can only have been broken by the code that did.
    elsewhere = next(iter(broken.values())) if broken and not broken.keys() & stages else None
    for stage in stages:
        own = new.get(stage)
        name = own.name if own else "/".join((*key[1:], stage))
        if failure := broken.get(stage) or elsewhere:
            proof.miscompiles.append((name, failure))
        elif _is(own, "matched"):
            proof.proved += 1
        else:
            control = (old or {}).get(stage)
            proof.unchecked.append((f"not checked: {_reason(own and own.verdict, control)}", name))


def _reason(verdict: Verdict | None, control: Checked | None) -> str:
    if verdict is None:
        return "it did not compile a second time"
    if verdict.status == "mismatch":
        return (
            "it fails on both sides" if _is(control, "mismatch") else "it fails, but BEFORE was not executed"
        )
    return f"the check crashed: {verdict.message}" if verdict.status == "crash" else verdict.message


def _tell(target: str, proof: Proof, after: Configuration, options: RunOptions) -> None:
    counts = [(len(proof.miscompiles), "miscompiled"), (len(proof.unchecked), "not checked")]
    rest = "".join(f", {count} {what}" for count, what in counts if count)
    note(f"{target}: {proof.proved} of {counted(proof.affected, 'affected shader')} proved{rest}")
    for line in by_reason(target, proof.unchecked):
        note(line)
    for name, failure in proof.miscompiles[:_SHOWN]:
        through = "" if name == failure.name else f"its {failure.verdict.stage} now gives "
        corpus = [word for path in options.corpus or () for word in ("--corpus", str(path))]
        words = ["fossil-db", "verify", after.text, *corpus, "--target", target, "--shader", failure.name]
        note(printable(f"{target} {name}: miscompile: {through}{failure.verdict.message}"))
        note(printable(f"  {shlex.join(words)}"))
    if more := len(proof.miscompiles[_SHOWN:]):
        note(f"{target}: {counted(more, 'more miscompile')}; `fossil-db verify` lists all")
