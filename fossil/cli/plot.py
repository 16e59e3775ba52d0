"""`plot`: a comparison as a picture."""

from pathlib import Path
from typing import Annotated

import typer

from fossil.cli.report import (
    AppsOption,
    EditsOption,
    FilesArgument,
    LabelOption,
    StageOption,
    StatsOption,
    TargetFilterOption,
)
from fossil.commands.compare import load_runs
from fossil.commands.report import ReportRequest
from fossil.folders import check_writable, write_atomically
from fossil_reports.choices import Chart, picture_format


def plot(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .png, .svg or .pdf file.", show_default=False)
    ],
    files: FilesArgument = None,
    chart: Annotated[Chart, typer.Option("--chart", help="summary holds the next four.")] = Chart.summary,
    top: Annotated[
        int, typer.Option("--top", min=1, max=20, metavar="N", help="How many shaders to name.")
    ] = 5,
    label: LabelOption = None,
    stats: StatsOption = None,
    apps: AppsOption = None,
    stage: StageOption = None,
    target: TargetFilterOption = None,
    edits: EditsOption = False,
) -> None:
    """Draw what regressed, and where."""
    picture_format(output)
    check_writable(output)
    request = ReportRequest(stats=stats, apps=apps, stage=stage, target=target, edits=edits)
    comparison = request.comparer()(*load_runs(files, output))

    from fossil_reports.plots.figure import plot_comparison

    with write_atomically(output) as picture:
        plot_comparison(comparison, picture, chart, label, top, in_given_order=bool(stats))
