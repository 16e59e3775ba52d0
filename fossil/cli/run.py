"""`fossil-db run`."""

from pathlib import Path
from typing import Annotated

import typer

from fossil.cli.options import (
    CONFIGURATION_HELP,
    CorpusOption,
    JobsOption,
    NoCacheOption,
    SampleOption,
    SchedulerOption,
    TargetOption,
    TimeoutOption,
)
from fossil.errors import UserError
from fossil.folders import check_writable
from fossil.messages import note
from fossil.options import DEFAULT_TIMEOUT, RunOptions


def run(
    configuration: Annotated[str, typer.Argument(metavar="CONFIG", help=CONFIGURATION_HELP)],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="RUN.parquet", help="Where to store the run."),
    ] = None,
    corpus: CorpusOption = None,
    target: TargetOption = None,
    jobs: JobsOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    no_cache: NoCacheOption = False,
    scheduler: SchedulerOption = None,
    sample: SampleOption = None,
    check_determinism: Annotated[
        bool,
        typer.Option(
            "--check-determinism",
            help="Compile twice without the cache. Name the shaders that differ, and exit 1 if any do.",
        ),
    ] = False,
) -> None:
    """Compile a corpus with one configuration and store a row per shader."""
    from fossil.configuration import parse
    from fossil.runner import require_results, run_all

    if output is not None:
        if output.suffix != ".parquet":
            raise UserError(f"a run is a Parquet file, so its name must end in .parquet: -o {output}")
        check_writable(output, atomically=True)
    options = RunOptions(
        corpus, target, jobs, timeout, not (no_cache or check_determinism), scheduler, sample
    )
    first, *again = run_all([parse(configuration)] * (2 if check_determinism else 1), options)
    if output is not None:
        first.save(output)
    require_results(first)
    if check_determinism:
        from fossil.determinism import unstable_shaders

        unstable = unstable_shaders(first, again[0])
        if unstable:
            print(f"Shaders that differ between two compilations: {len(unstable)}", *unstable, sep="\n")
            raise typer.Exit(1)
        print(f"All {first.outcomes()['ok']} shaders compiled to the same result twice.")
    elif output is None:
        note("The run was not stored; pass -o RUN.parquet to keep it.")
