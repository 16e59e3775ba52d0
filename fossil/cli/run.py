"""`fossil-db run`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from fossil.cli.options import (
    CONFIGURATION_HELP,
    with_run_options,
)
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.folders import check_writable
from fossil.messages import note


@with_run_options
def run(
    configuration: Annotated[str, typer.Argument(metavar="CONFIG", help=CONFIGURATION_HELP)],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="RUN.parquet", help="Where to store the run."),
    ] = None,
    *,
    options: RunOptions,
    check_determinism: Annotated[
        bool,
        typer.Option(
            "--check-determinism",
            help="Compile twice without the cache. Name the shaders that differ, and exit 1 if any do.",
        ),
    ] = False,
) -> None:
    """Compile a corpus with one configuration and store a row per shader."""
    from fossil.running.building import built
    from fossil.running.runner import run_all
    from fossil.running.summary import require_results

    if output is not None:
        if output.suffix != ".parquet":
            raise UserError(f"a run is a Parquet file, so its name must end in .parquet: -o {output}")
        check_writable(output)
    options = replace(options, cache=options.cache and not check_determinism)
    first, *again = run_all(built([configuration], options) * (2 if check_determinism else 1), options)
    if output is not None:
        first.save(output)
    require_results(first)
    if check_determinism:
        from fossil.commands.determinism import unstable_shaders
        from fossil_reports.names.words import counted

        unstable, checked, late = unstable_shaders(first, again[0])
        if unstable:
            print(f"Shaders that differ between two compilations: {len(unstable)}", *unstable, sep="\n")
            raise typer.Exit(1)
        if late:
            raise UserError(
                f"{checked} shaders compiled to the same result twice, but {counted(late, 'pipeline')} "
                "timed out and went unchecked. Raise --timeout"
            )
        print(f"All {checked} shaders compiled to the same result twice.")
    elif output is None:
        note("The run was not stored; pass -o RUN.parquet to keep it.")
