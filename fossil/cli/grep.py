"""`fossil-db grep`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from fossil.cli import report
from fossil.cli.options import CONFIGURATION_HELP, with_run_options
from fossil.commands.report import ReportRequest
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.folders import check_room


@with_run_options
def grep(
    pattern: Annotated[
        str, typer.Argument(metavar="PATTERN", help="A Python regular expression. With \\n it spans lines.")
    ],
    configuration: Annotated[str, typer.Argument(metavar="CONFIG", help=CONFIGURATION_HELP)],
    listing: Annotated[
        str | None,
        typer.Option(
            "--listing", metavar="NAME", help="Search this pass's output, or the NIR. Default: the assembly."
        ),
    ] = None,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", "-i", help="In any letter case.")] = False,
    top: Annotated[
        int | None, typer.Option("--top", min=1, metavar="N", help="Only the N smallest shaders.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Also write the listings that match here."),
    ] = None,
    *,
    options: RunOptions,
    stage: report.StageOption = None,
) -> None:
    """Count a pattern in every shader's assembly or IR, and list the shaders, smallest first."""
    from fossil.commands.grep import search, search_lines, write_listings
    from fossil.running import building

    try:
        compiled = re.compile(pattern, re.MULTILINE | (re.IGNORECASE if ignore_case else 0))
    except (re.error, OverflowError, RecursionError) as error:
        raise UserError(
            f"cannot read the pattern {pattern!r}: {error}. Put \\ before a literal ( or ["
        ) from None
    stages = ReportRequest(stage=stage).selection.stages
    if output:
        output.mkdir(parents=True, exist_ok=True)
        check_room(output)
    [built] = building.built([configuration], options)
    for place, found in enumerate(search(compiled, built, options, listing, stages, output is not None)):
        print(*[""] * bool(place), *search_lines(found, top, options.sample), sep="\n")
        if output:
            write_listings(found, output, top)
