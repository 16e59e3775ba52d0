"""The omissions in words. Standard error is not pasted, so these lines go into the block."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from fossil_reports.compare.compile_time import CompileTime
from fossil_reports.compare.omissions import Edits, Omissions, Verification
from fossil_reports.names.apis import Api
from fossil_reports.names.figures import number
from fossil_reports.names.words import counted, listing, printable

CAVEAT = re.compile(
    r"(Compile time|Compiler's instructions|Edited|Verified|"
    r"Not in the totals|Not compared|Not shown|Only|Subgroup size changed|Caution): .*"
    r"|From a .*\d.*|From a synthetic corpus.*"
)
"""Every line that `caveats` gives, for finding the end of a block in a commit message."""

Quote = Callable[[str], str]
_FAILURES = ("crash", "timeout", "error", "unsupported")
_MOST_NAMES = 30


def caveats(omissions: Omissions, quote: Quote = printable) -> list[str]:
    """None for a whole corpus that compiled on both sides. `quote` is applied to users' text."""
    hidden = listing(map(quote, omissions.hidden), _MOST_NAMES)
    time = omissions.time
    parts = {
        "Compile time": _compile_time(time, bool(omissions.selection.stages)) if time else "",
        "Compiler's instructions": str(time.instructions or "") if time else "",
        "Edited": _edits(omissions.edits) if omissions.edits else "",
        "Verified": verified(omissions.verification) if omissions.verification else "",
        "Not in the totals": ", ".join(_left_out(omissions)),
        "Not compared": "; ".join(_uncompared(omissions, quote)),
        "Not shown": f"changes in {hidden}" if omissions.hidden else "",
        "Subgroup size changed": _subgroup_sizes(omissions),
        "Only": "; ".join(_filters(omissions, quote)),
    }
    return [
        *(f"{topic}: {text}" for topic, text in parts.items() if text),
        *_parts_of_the_corpus(omissions),
        *(f"Caution: {quote(doubt)}" for doubt in (*omissions.doubts, *omissions.miscompiles)),
    ]


def _compile_time(time: CompileTime, of_some_stages: bool) -> str:
    limits = {
        ", for whole pipelines": of_some_stages,
        f", without {counted(time.untimed_apps, 'application')}": time.untimed_apps,
        f", without {counted(time.failed, 'pipeline')} that failed in some round": time.failed,
    }
    return str(time.seconds) + "".join(text for text, holds in limits.items() if holds)


def _edits(edits: Edits) -> str:
    compiler = {
        True: "the compiler is the same",
        False: "the compiler differs too",
        None: "the compiler may differ too",
    }
    return f"{counted(edits.shaders, 'shader')}; {compiler[edits.same_compiler]}"


def verified(verification: Verification) -> str:
    rest = ((verification.miscompiled, "miscompiled"), (verification.unchecked, "not checked"))
    affected = verification.matched + verification.miscompiled + verification.unchecked
    text = f"{verification.matched} of {counted(affected, 'affected shader')} matched"
    text += "".join(f", {count} {what}" for count, what in rest if count)
    ways = ((verification.identical, "bit-identical"), (verification.differed_legally, "differed legally"))
    parts = [text, ", ".join(f"{count} {what}" for count, what in ways if count)]
    if verification.partly_run:
        parts.append(f"in {verification.partly_run} some changed code never ran")
    return "; ".join(filter(None, parts))


def _left_out(omissions: Omissions) -> Iterator[str]:
    if count := omissions.lost.total():
        yield f"{counted(count, 'shader')} lost{_outcomes(omissions.lost)}"
    if count := omissions.gained.total():
        yield f"{counted(count, 'shader')} gained"
    if count := omissions.edited:
        yield f"{counted(count, 'shader')} whose input differs"
    if count := omissions.unshared:
        yield f"{counted(count, 'shader')} or more, lacking or edited in some run"
    if count := omissions.failed.total():
        nobody = "neither side" if omissions.runs == 2 else "no run"
        noun = "program" if omissions.api is Api.OPENGL else "pipeline"
        yield f"{counted(count, noun)} that {nobody} compiled{_outcomes(omissions.failed)}"
    if count := omissions.without_a_driver:
        other = Api.VULKAN if omissions.api is Api.OPENGL else Api.OPENGL
        yield f"{counted(count, other.noun)} ({other.lacking('this target')})"
    yield from unread_files(omissions)


def unread_files(omissions: Omissions) -> Iterator[str]:
    if omissions.unreadable:
        yield counted(omissions.unreadable, "unreadable file")
    if omissions.damaged:
        yield f"parts of {counted(omissions.damaged, 'damaged archive')}"


def _outcomes(counts: Counter[str]) -> str:
    reasons = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _FAILURES if counts[outcome])
    return f" ({reasons})" if reasons else ""


def _uncompared(omissions: Omissions, quote: Quote) -> Iterator[str]:
    if omissions.target:
        yield f"this target ({omissions.target})"
    yield from uncompared_statistics(omissions, quote)
    if omissions.ignored:
        yield f"{listing(map(quote, omissions.ignored), _MOST_NAMES)} (ignored in fossil.toml)"
    yield from uncompared_code(omissions)


def uncompared_statistics(omissions: Omissions, quote: Quote = printable) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name, uncompared in omissions.statistics.items():
        by_reason.setdefault(uncompared.reason, []).append(quote(name))
    return (f"{listing(names, _MOST_NAMES)} ({reason})" for reason, names in by_reason.items())


def uncompared_code(omissions: Omissions) -> Iterator[str]:
    if omissions.unhashed:
        yield f"the code of {counted(omissions.unhashed, 'shader')} (no code hash)"
    if omissions.unseen_constants:
        yield f"the constant data of {counted(omissions.unseen_constants, 'shader')} (not in the code hash)"


def _subgroup_sizes(omissions: Omissions) -> str:
    """Waves of 32 and of 64 lanes are different units, so MaxWaves moves though the occupancy may not."""
    return ", ".join(
        f"{number(before)} -> {number(after)} in {counted(count, 'shader')}"
        for (before, after), count in omissions.subgroup_sizes.most_common()
    )


def _filters(omissions: Omissions, quote: Quote) -> Iterator[str]:
    selection = omissions.selection
    for noun, names in (("application", selection.apps), ("stage", selection.stages)):
        if names:
            yield f"{noun}{'s' * (len(names) > 1)} {listing(map(quote, names), len(names))}"


def _parts_of_the_corpus(omissions: Omissions) -> Iterator[str]:
    if omissions.is_synthetic:
        yield "From a synthetic corpus: the shaders that come with fossil-db, and no real program's"
    if sample := omissions.sample:
        yield f"From a sample of {sample['pipelines']} of the corpus's {sample['of']} pipelines"
    if omissions.kept_rows:
        yield "From a selection of {} of the run's {} rows".format(*omissions.kept_rows)
