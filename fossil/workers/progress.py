"""A progress bar on standard error, when that is a terminal."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from fossil.workers.schedule import Job, Lane


@contextmanager
def progress_bar(description: str, lanes: Sequence[Lane]) -> Iterator[Callable[[Job], None]]:
    """Gives the function to call as each job ends."""
    count = sum(len(lane.jobs) for lane in lanes)
    if not count or not sys.stderr.isatty():
        yield lambda job: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

    columns = (description, BarColumn(), f"{{task.fields[done]}}/{count}", TimeElapsedColumn(), "elapsed,")
    with Progress(
        *columns,
        TimeRemainingColumn(),
        "left",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=300,
    ) as bar:
        # Slow jobs come first, so a bar that counted jobs would promise hours too many.
        task = bar.add_task("", total=sum(job.estimate_ms for lane in lanes for job in lane.jobs), done=0)
        done = 0

        def advance(job: Job) -> None:
            nonlocal done
            done += 1
            bar.update(task, advance=job.estimate_ms, done=done)

        yield advance
