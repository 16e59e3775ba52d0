"""The shaders whose diffs a reader of the page will look for, the likeliest first."""

from itertools import chain, zip_longest

from fossil_reports.choices import Rank
from fossil_reports.compare.comparison import TargetComparison
from fossil_reports.compare.findings import findings
from fossil_reports.compare.rankings import by_concern, culprits, ranked, smallest_affected

_EASY_TO_READ = 10


def in_notes(target: TargetComparison) -> list[int]:
    return [finding.row for finding in findings(target) if finding.row is not None]


def most_wanted(target: TargetComparison, depth: int) -> list[int]:
    """The first row of each of the table's orders, then the second of each, as far as `depth`.

    Last come the shaders that lead no order, since only their code changed.
    """
    orders = [
        ranked(target, measure, rank, depth, hurt=hurt).tolist()
        for hurt in (True, False)
        for rank in (Rank.relative, Rank.absolute)
        for measure in by_concern(target)
    ]
    rows = chain(
        *zip_longest(culprits(target, _EASY_TO_READ), *orders), smallest_affected(target, depth).tolist()
    )
    return [row for row in dict.fromkeys(rows) if row is not None]
