"""Each kind of result in the form that people paste into a commit message."""

from collections.abc import Sequence
from dataclasses import replace

from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.similarity import similar_groups
from fossil_reports.formats.block import affected_totals, heading, total_lines
from fossil_reports.formats.short import short_totals
from fossil_reports.names.apis import Api
from fossil_reports.names.words import lines, printable


def pasted(
    comparison: Comparison, label: str | None = None, colour: bool = False, api: Api | None = None
) -> str:
    """The block for each target, or for our own OpenGL runs the short form. `api` picks one kind."""
    return "\n".join(
        lines(
            [
                heading(comparison, target, label),
                *(short_totals(target) if target.part.is_our_opengl else affected_totals(target, colour)),
            ]
        )
        for target in _of_kind(comparison, api)
    )


def intel(
    comparison: Comparison, label: str | None = None, colour: bool = False, api: Api | None = None
) -> str:
    """With the totals over all shaders, and one block for targets that had similar results."""
    texts = []
    for group in similar_groups(_of_kind(comparison, api)):
        shown, names = group[0], [printable(each.target) for each in group]
        text = [heading(comparison, replace(shown, target=", ".join(names)), label, shown.api.tool)]
        text += [folded(names)] if names[1:] else []
        if shown.api is Api.OPENGL:
            text += short_totals(shown)
        else:
            overall = total_lines(shown.overall_totals(), colour)
            text += [*(["Totals:", *overall, ""] if overall else []), *affected_totals(shown, colour)]
        texts.append(lines(text))
    return "\n".join(texts)


def folded(targets: Sequence[str]) -> str:
    """The first is the one that is shown."""
    return f"{', '.join(targets[:-1])} and {targets[-1]} had similar results. ({targets[0]} shown)"


def no_changes(targets: Sequence[str], api: Api = Api.VULKAN) -> str:
    named = ", ".join(map(printable, filter(None, targets)))
    return f"No {api.tool} changes on {named}." if named else f"No {api.tool} changes."


def unchanged(comparison: Comparison, api: Api) -> str | None:
    """The line that says so for one kind. Only a complete comparison can show that."""
    targets = _of_kind(comparison, api)
    if any(each.affected_count or caveats(replace(each.omissions, verification=None)) for each in targets):
        return None
    return f"{no_changes([target.target for target in targets], api)}\n"


def _of_kind(comparison: Comparison, api: Api | None) -> list[TargetComparison]:
    return [target for target in comparison.targets if api in (None, target.api)]
