"""`fossil-db trend`."""

from pathlib import Path
from typing import Annotated

import typer

from fossil.cli import report
from fossil.commands.report import ReportRequest
from fossil.errors import UserError
from fossil.folders import check_writable
from fossil_reports.choices import PICTURE_SUFFIXES

_ENDINGS = (*PICTURE_SUFFIXES, ".html", ".txt")


def trend(
    files: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Parquet runs, Fossilize CSVs or shader-db logs.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .png, .svg, .pdf or .html chart, in place of the table."),
    ] = None,
    by_time: Annotated[
        bool, typer.Option("--by-time", help="Order the runs by their recorded time, and not as given.")
    ] = False,
    top: Annotated[int, typer.Option("--top", min=1, max=40, metavar="N", help="Mark this many runs.")] = 8,
    stats: report.StatsOption = None,
    apps: report.AppsOption = None,
    stage: report.StageOption = None,
    target: report.TargetFilterOption = None,
) -> None:
    """Follow each statistic over many runs, and mark the largest steps."""
    from fossil.commands.trend import trends_of, write_trends
    from fossil_reports.trend.table import as_table

    output = None if output == Path("-") else output
    if output:
        if output.suffix.lower() not in _ENDINGS:
            raise UserError(f"cannot tell what {output} should hold. End its name in {', '.join(_ENDINGS)}")
        if output.exists() and any(file.exists() and output.samefile(file) for file in files):
            raise UserError(f"-o would overwrite the results in {output}. Name another file")
        check_writable(output)
    selection = ReportRequest(stats=stats, apps=apps, stage=stage, target=target).selection
    found = trends_of(files, selection, by_time)
    if output:
        write_trends(found, output, top)
    else:
        print(as_table(found, top), end="")
