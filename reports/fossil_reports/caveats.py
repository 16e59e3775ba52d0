"""What a reader of the totals must know. Standard error is not pasted, so these lines go into the block."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

import pandas as pd

from fossil_reports.comparison import Comparison, TargetComparison
from fossil_reports.figures import number
from fossil_reports.statistics import SUBGROUP_SIZE
from fossil_reports.words import counted, listing, printable

CAVEAT = re.compile(
    r"(Not in the totals|Not compared|Not shown|Only|Subgroup size changed|Caution): .*|From a .*\d.*"
)
"""Every line that `caveats` gives, for finding the end of a block in a commit message."""

Quote = Callable[[str], str]
_FAILURES = ("crash", "timeout", "error", "unsupported")
_MOST_NAMES = 30


def caveats(comparison: Comparison, target: TargetComparison, quote: Quote = printable) -> list[str]:
    """None for a whole corpus that compiled on both sides. `quote` is applied to users' text."""
    parts = {
        "Not in the totals": ", ".join(_left_out(comparison, target)),
        "Not compared": "; ".join(_uncompared(comparison, target, quote)),
        "Not shown": _hidden(comparison, target, quote),
        "Subgroup size changed": _subgroup_sizes(target),
        "Only": "; ".join(_filters(comparison, quote)),
    }
    return [
        *(f"{topic}: {text}" for topic, text in parts.items() if text),
        *_parts_of_the_corpus(comparison),
        *(f"Caution: {doubt[0].lower()}{doubt[1:]}" for doubt in comparison.doubts),
    ]


def _left_out(comparison: Comparison, target: TargetComparison) -> Iterator[str]:
    if len(target.lost):
        yield f"{counted(len(target.lost), 'shader')} lost{_outcomes(target.lost)}"
    if len(target.gained):
        yield f"{counted(len(target.gained), 'shader')} gained"
    if len(target.edited):
        yield f"{counted(len(target.edited), 'shader')} whose input differs"
    if len(target.failed):
        pipelines = counted(len(target.failed), "pipeline")
        yield f"{pipelines} that neither side compiled{_outcomes(target.failed)}"
    corpora = filter(None, (run.metadata.get("corpus") for run in (comparison.before, comparison.after)))
    if unreadable := max((corpus.get("unreadable", 0) for corpus in corpora), default=0):
        yield counted(unreadable, "unreadable file")


def _outcomes(rows: pd.DataFrame) -> str:
    counts = rows["outcome"].value_counts()
    reasons = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _FAILURES if outcome in counts)
    return f" ({reasons})" if reasons else ""


def _uncompared(comparison: Comparison, target: TargetComparison, quote: Quote) -> Iterator[str]:
    for side in ("BEFORE", "AFTER"):
        if names := [name for name, owner in target.one_sided.items() if owner == side]:
            yield f"{listing(map(quote, names), _MOST_NAMES)} (only {side.lower()})"
    for count in dict.fromkeys(target.incomplete.values()):
        names = [name for name, missing in target.incomplete.items() if missing == count]
        yield f"{listing(map(quote, names), _MOST_NAMES)} (on one side only in {counted(count, 'shader')})"
    runs = comparison.before, comparison.after
    if ignored := dict.fromkeys(name for run in runs for name in run.metadata.get("ignored", ())):
        yield f"{listing(map(quote, ignored), _MOST_NAMES)} (ignored in fossil.toml)"
    # Other tools' files and users' scripts seldom have hashes, and those who use them know that.
    hashes_expected = all(run.metadata.get("words", [])[:1] not in ([], ["command"]) for run in runs)
    if hashes_expected and not target.affected_count and target.unhashed_count:
        yield f"the code of {counted(target.unhashed_count, 'shader')} (no code hash)"


def _hidden(comparison: Comparison, target: TargetComparison, quote: Quote) -> str:
    if not comparison.selection.stats:
        return ""
    names = [
        measure.statistic.printed
        for measure in target.measures.values()
        if len(measure.moved) and measure not in target.shown and measure.statistic.name != SUBGROUP_SIZE
    ]
    return f"changes in {listing(map(quote, names), _MOST_NAMES)}" if names else ""


def _subgroup_sizes(target: TargetComparison) -> str:
    """Waves of 32 and of 64 lanes are different units, so MaxWaves moves though the occupancy may not."""
    measure = target.measures.get(SUBGROUP_SIZE)
    if measure is None:
        return ""
    moves = Counter(
        zip(*(side[measure.moved].tolist() for side in (measure.before, measure.after)), strict=True)
    )
    return ", ".join(
        f"{number(before)} -> {number(after)} in {counted(count, 'shader')}"
        for (before, after), count in moves.most_common()
    )


def _filters(comparison: Comparison, quote: Quote) -> Iterator[str]:
    selection = comparison.selection
    for noun, names in (("application", selection.apps), ("stage", selection.stages)):
        if names:
            yield f"{noun}{'s' * (len(names) > 1)} {listing(map(quote, names), len(names))}"


def _parts_of_the_corpus(comparison: Comparison) -> Iterator[str]:
    if sample := comparison.sample:
        yield f"From a sample of {sample['pipelines']} of the corpus's {sample['of']} pipelines"
    for run in (comparison.after, comparison.before):
        if len(run.frame) < (rows := run.metadata.get("rows", 0)):
            yield f"From a selection of {len(run.frame)} of the run's {rows} rows"
            return
