"""One shader of a comparison, compiled again on both sides."""

from dataclasses import dataclass

from fossil.commands.explain import text
from fossil.commands.explain.choice import Shader, keys
from fossil.commands.explain.diff import unified_diff
from fossil.commands.explain.extracts import Listings
from fossil.commands.explain.recompile import comparable, listings_of, required
from fossil.config.run_options import RunOptions
from fossil_reports.compare.comparison import Comparison


@dataclass(frozen=True, repr=False)
class Explanation:
    """Printing it gives the statistics, the opcodes and the diff, as `fossil-db explain` does."""

    name: str
    before: Listings
    """Each listing's text by its name, in pass order."""
    after: Listings
    _statistics: list[str]

    def diff(self, listing: str | None = None, *, exact: bool = False, context: int = 3) -> str:
        """Of the assembly, or of the listing with this name. Register numbers count only if `exact`."""
        before, after = comparable(self.before, self.after)
        name = text.chosen_listing(before, after, listing)
        changes = unified_diff(before[name], after[name], exact=exact, context=context) if name else []
        return "".join(f"{line}\n" for line in changes)

    def __repr__(self) -> str:
        changes = text.code_changes(self.before, self.after, text.View(None, False, 3, False))
        return "\n\n".join(map("\n".join, ([self.name, *self._statistics], *changes))) + "\n"


def explained(comparison: Comparison, shader: Shader, options: RunOptions) -> Explanation:
    [pair] = keys(comparison, shader.target, [shader.row])
    before, after = (
        required(listings_of(run, [key], options)[key])
        for run, key in zip((comparison.before, comparison.after), pair, strict=True)
    )
    return Explanation(shader.name, before, after, list(text.statistics(shader, colour=False)))
