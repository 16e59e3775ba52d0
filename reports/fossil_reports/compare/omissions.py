"""What a comparison or a trend left out. Nothing says "no changes", "passed" or "matched" without asking."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fossil_reports.compare.compile_time import CompileTime
from fossil_reports.compare.selection import EVERYTHING, Selection
from fossil_reports.names.apis import Api
from fossil_reports.names.figures import Number
from fossil_reports.names.words import printable
from fossil_reports.runs.metadata import INPUT_DIGEST, Sample
from fossil_reports.runs.run import Run


class Uncompared(NamedTuple):
    """Why a statistic's sums lack some shaders, and how many."""

    reason: str
    shaders: int


class Verification(NamedTuple):
    """What became of the affected shaders when their code was executed."""

    matched: int
    miscompiled: int
    unchecked: int
    identical: int = 0
    """Of those that matched: both sides gave the same bits on every workload."""
    differed_legally: int = 0
    partly_run: int = 0
    """Of those that matched: some changed instruction never ran."""


class Edits(NamedTuple):
    shaders: int
    same_compiler: bool | None
    """None if a run does not say."""


@dataclass(frozen=True, kw_only=True)
class Omissions:
    """For one target. A complete comparison has nothing to say in any field."""

    runs: int = 2
    """More in a trend."""
    api: Api = Api.VULKAN

    # Shaders that are in no total. The counters go by the outcome of the side that has no code.
    lost: Counter[str] = field(default_factory=Counter)
    gained: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    """Pipelines that neither side compiled."""
    without_a_driver: int = 0
    """Those of the other API, if the target has only this one."""
    edited: int = 0
    unshared: int = 0
    """In a trend, the shaders that some run lacks or has from another input."""
    unreadable: int = 0
    """Files of the corpus. Nobody knows how many shaders they hold."""
    damaged: int = 0

    # What was not compared.
    target: str = ""
    """Which runs lack the whole target, in words."""
    statistics: Mapping[str, Uncompared] = field(default_factory=dict)
    unhashed: int = 0
    """Shaders that count as unaffected, and whose code has no hash that could show it."""
    unseen_constants: int = 0
    """Likewise, where the hash is of an assembly listing that may lack the shader's constant data."""

    # What the user chose to leave out.
    ignored: Sequence[str] = ()
    hidden: Sequence[str] = ()
    """The statistics that moved and have no line."""
    selection: Selection = EVERYTHING
    sample: Sample | None = None
    kept_rows: tuple[int, int] | None = None
    """How many a filtered run has, and how many it was made with."""

    # Why the numbers may mislead.
    is_synthetic: bool = False
    """Whether a real compiler was given the bundled corpus."""
    subgroup_sizes: Counter[tuple[Number, Number]] = field(default_factory=Counter)
    doubts: Sequence[str] = ()
    """Reasons to think that results are missing or wrong, a sentence each."""
    miscompiles: Sequence[str] = ()
    verification: Verification | None = None
    """None unless it was asked for."""
    time: CompileTime | None = None
    """Likewise."""
    edits: Edits | None = None
    """None unless edited shaders are compared."""

    def with_runs(self, runs: Sequence["RunOmissions"], after: "RunOmissions | None" = None) -> "Omissions":
        """With what the runs themselves lack. What is said of any but `after` names the run."""
        doubts = [*(doubt for run in runs for doubt in run.doubts), *_unseen_edits(runs)]
        # An older compiler is often wanted for the first run.
        doubts += [
            f"{run.name} comes from a build that was out of date" for run in runs[1:] if run.stale_build
        ]
        return replace(
            self,
            runs=len(runs),
            unreadable=max(run.unreadable for run in runs),
            damaged=max(run.damaged for run in runs),
            is_synthetic=any(run.is_synthetic for run in runs),
            ignored=list(dict.fromkeys(name for run in runs for name in run.ignored)),
            sample=min(
                (run.sample for run in reversed(runs) if run.sample),
                key=lambda sample: sample["pipelines"],
                default=None,
            ),
            kept_rows=next((run.kept_rows for run in reversed(runs) if run.kept_rows), None),
            doubts=list(dict.fromkeys(doubts)),
            miscompiles=[
                sentence if run is after else f"in {run.name}, {sentence}"
                for run in runs
                for sentence in run.miscompiles
            ],
        )


@dataclass(frozen=True, kw_only=True)
class RunOmissions:
    """What one run lacks, whatever it is compared with. It is small, so a trend keeps one for each run."""

    name: str
    corpus: tuple[str, str] | None
    """What its digest is of, and the digest."""
    has_input_digests: bool
    names_tell_inputs: bool
    """Whether it has no input digests, but a hash for every pipeline's name, as Fossilize gives them."""
    unreadable: int
    damaged: int
    ignored: Sequence[str]
    sample: Sample | None
    kept_rows: tuple[int, int] | None
    stale_build: bool
    is_synthetic: bool
    doubts: Sequence[str]
    miscompiles: Sequence[str]

    @classmethod
    def of(cls, run: Run) -> "RunOmissions":
        metadata = run.metadata
        corpus, rows = metadata.get("corpus"), metadata.get("rows", 0)
        return cls(
            name=printable(run.name),
            corpus=(corpus.get("digest_of", ""), corpus["digest"]) if corpus else None,
            names_tell_inputs=INPUT_DIGEST not in run.frame and bool(corpus) and _are_hashes(run),
            has_input_digests=INPUT_DIGEST in run.frame,
            unreadable=corpus.get("unreadable", 0) if corpus else 0,
            damaged=corpus.get("damaged", 0) if corpus else 0,
            ignored=metadata.get("ignored", ()),
            sample=metadata.get("sample"),
            kept_rows=(len(run.frame), rows) if len(run.frame) < rows else None,
            is_synthetic=bool(corpus and corpus.get("synthetic"))
            and metadata.get("words", [])[:1] != ["builtin"],
            stale_build="stale_build" in metadata,
            doubts=metadata.get("doubts", ()),
            miscompiles=[each[:1].lower() + each[1:] for each in metadata.get("miscompiles", ())],
        )


def _are_hashes(run: Run) -> bool:
    return bool(run.frame["pipeline"].astype("str").str.fullmatch("[0-9a-f]{16}").all())


def _unseen_edits(runs: Sequence[RunOmissions]) -> Iterator[str]:
    """Without a digest for each row, only the whole corpus's can tell that a shader was edited."""
    blind = [run for run in runs if run.corpus and not run.has_input_digests]
    # Different samples of one corpus have different digests too.
    if not blind or any(run.sample != runs[0].sample for run in runs):
        return
    digests = {run.corpus for run in runs if run.corpus}
    kinds = {kind for kind, _ in digests}
    danger = "so an edited shader may count as the compiler's change"
    if len(digests) > len(kinds):
        yield f"the runs' corpora differ, {danger}"
    elif len(kinds) > 1 and (unnamed := [run.name for run in blind if not run.names_tell_inputs]):
        yield f"{unnamed[0]} does not record its shaders' inputs, {danger}"
