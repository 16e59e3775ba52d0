"""Many result files as one table or chart."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from fossil.commands.compare import as_configured
from fossil.folders import write_atomically, write_file
from fossil.results.importers import load_results
from fossil_reports.choices import PICTURE_SUFFIXES
from fossil_reports.compare.selection import Selection
from fossil_reports.runs.run import Run
from fossil_reports.trend.course import Trend
from fossil_reports.trend.shared_totals import trends
from fossil_reports.trend.table import as_table

_READ_AHEAD = 2


def trends_of(files: Sequence[Path], selection: Selection, by_time: bool) -> list[Trend]:
    def read(numbers: Sequence[int], unneeded: Sequence[str]) -> Iterator[Run]:
        """Arrow reads without the interpreter's lock, so the next files load while one is summed."""
        with ThreadPoolExecutor(_READ_AHEAD) as threads:
            loading: deque[Future[Run]] = deque()
            for number in numbers:
                loading.append(threads.submit(load_results, files[number], unneeded))
                if len(loading) > _READ_AHEAD:
                    yield as_configured(loading.popleft().result())
            while loading:
                yield as_configured(loading.popleft().result())

    return trends(read, len(files), selection, by_time)


def write_trends(found: Sequence[Trend], output: Path, marked: int) -> None:
    """A picture, a page or the table, as the name's ending says."""
    ending = output.suffix.lower()
    if ending in PICTURE_SUFFIXES:
        from fossil_reports.plots.trend import plot_trends

        with write_atomically(output) as picture:
            plot_trends(found, picture, marked)
    elif ending == ".html":
        from fossil_reports.plots.trend_page import as_page

        write_file(output, as_page(found, marked).encode())
    else:
        write_file(output, as_table(found, marked).encode())
