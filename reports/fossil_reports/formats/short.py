"""shader-db's report as commit messages have it: only the statistics that changed, in three lines each."""

from collections import Counter
from dataclasses import replace

from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import TargetComparison
from fossil_reports.formats.block import NOTHING_COMPARED
from fossil_reports.formats.shader_db import changed_loops, sums, without_changed_loops
from fossil_reports.names.words import counted


def short_totals(target: TargetComparison) -> list[str]:
    paragraphs = []
    for measure in without_changed_loops(target):
        if len(measure.moved):
            moved = measure.total(measure.moved)
            paragraphs.append([*sums(measure), f"helped: {moved.helped} / HURT: {moved.hurt}"])
    paragraphs = paragraphs or [[_without_statistics(target)]]
    if len(target.lost) or len(target.gained):
        paragraphs.append([f"LOST:   {len(target.lost)}", f"GAINED: {len(target.gained)}"])
    text = [line for paragraph in paragraphs for line in ("", *paragraph)][1:]
    if count := changed_loops(target):
        text.append(
            f"Not in the totals: {counted(count, 'shader')} whose loops changed, other than for loops"
        )
    # A driver loses a width as a matter of course. A crash needs saying.
    omissions = target.omissions
    lost = omissions.lost if omissions.lost.keys() - {"missing"} else Counter()
    return text + caveats(replace(omissions, lost=lost, gained=Counter()))


def _without_statistics(target: TargetComparison) -> str:
    if not len(target.shaders):
        return NOTHING_COMPARED
    shaders, affected = counted(len(target.shaders), "shader"), target.affected_count
    if any(len(measure.moved) for measure in target.measures.values()):
        return f"No statistic that is shown changed in {shaders}, of which {affected} changed otherwise."
    return f"No statistic changed in {shaders}" + (f", but the code of {affected} did." if affected else ".")
