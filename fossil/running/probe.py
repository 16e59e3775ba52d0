"""Refusing a misspelt statistic before the corpus is compiled."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest
from operator import attrgetter

from fossil.config.fossil_toml import load_settings
from fossil.config.run_options import RunOptions
from fossil.running.sides import Side
from fossil.workers.pool import Pool
from fossil.workers.tasks import Compile
from fossil.workers.worker import Failure, Request
from fossil_reports.names.statistics import Statistic, is_known

_TRIES = 5


def check_statistics(sides: Sequence[Side], pool: Pool, options: RunOptions) -> None:
    """A developer may have added one to the driver, so a name that we do not know is looked for there."""
    unknown = [name for name in options.statistics if not is_known(name)]
    if not unknown or not all(side.backend.has_fixed_statistics for side in sides):
        return
    from fossil_reports.compare.selection import require
    from fossil_reports.runs.overrides import parse_overrides

    samples = [names for side in sides for names in _samples(side, pool, options.timeout)]
    if all(samples):
        renamed = [each.name for each in parse_overrides(load_settings().statistics) if each.name]
        found = dict.fromkeys(name for names in (*samples, renamed) for name in names)
        for name in unknown:
            require(name, [Statistic(each) for each in found])


def _samples(side: Side, pool: Pool, timeout: float) -> Iterator[list[str]]:
    """For each target and kind of pipeline, the statistics of a small one; none if those all fail."""
    for kind in sorted({item.kind for item in side.corpus.items}):
        smallest = nsmallest(
            _TRIES, (item for item in side.corpus.items if item.kind == kind), attrgetter("size")
        )
        for spec, identity in (each for each in side.compilers if side.takes(each[0], smallest[0])):
            results = (
                pool.call(spec, identity, Request(Compile(), item), timeout).result for item in smallest
            )
            names = (
                [name for row in rows for name in row.statistics]
                for rows in results
                if not isinstance(rows, Failure)
            )
            yield next(filter(None, names), [])
