"""`report`, and the options that every command which prints a comparison shares."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from fossil.cli.options import option_group
from fossil.commands.report import ReportRequest, report_on_files
from fossil_reports.choices import Format, Listing, Rank

_REPORT, _FILTERS = "Report", "Filters"

FilesArgument = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[BEFORE AFTER]",
        help="Parquet runs, Fossilize CSVs or shader-db logs, or one folder of fossil-runs/. "
        "By default the latest comparison.",
        show_default=False,
    ),
]
FormatOption = Annotated[
    Format | None,
    typer.Option(
        "--format",
        help="By default block (for OpenGL, shader-db's short form), or what the ending of -o says.",
        rich_help_panel=_REPORT,
    ),
]
LabelOption = Annotated[
    str | None,
    typer.Option("--label", help="The heading's text, in place of the target.", rich_help_panel=_REPORT),
]
HeadingOption = Annotated[
    str | None,
    typer.Option(
        "--heading",
        metavar="TEMPLATE",
        help="The block's heading, such as 'Foz-DB {Target}:'.",
        rich_help_panel=_REPORT,
    ),
]
TopOption = Annotated[
    int | None,
    typer.Option(
        "--top", min=1, metavar="N", help="Add each statistic's N largest changes.", rich_help_panel=_REPORT
    ),
]
RankOption = Annotated[
    Rank, typer.Option("--rank", help="What makes a change large.", rich_help_panel=_REPORT)
]
ListOption = Annotated[
    Listing | None,
    typer.Option(
        "--list",
        help="Print only the affected shaders or apps, the lost or gained shaders, AFTER's best or worst, "
        "or the slowest pipelines.",
        rich_help_panel=_REPORT,
    ),
]
FailOnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-on",
        metavar="RULE",
        help="Exit 1 on 'Instrs>0.5%', 'total:Instrs>0.1%', 'shader:VGPRs>8', lost, gained, affected, "
        "unmeasured, verify or 'time>1%'. Repeatable.",
        rich_help_panel=_REPORT,
    ),
]
VerifyOption = Annotated[
    bool,
    typer.Option(
        "--verify",
        help="Also execute the affected shaders. Exit 1 for a miscompile, and 2 if none was checked.",
    ),
]
TimeOption = Annotated[
    bool, typer.Option("--time", help="Also measure the change in compile time, with its 95% interval.")
]
RoundsOption = Annotated[
    int | None,
    typer.Option(
        "--rounds",
        min=2,
        metavar="N",
        help="Time so many rounds. By default until the interval is narrow, or 45 s.",
    ),
]
EditsOption = Annotated[
    bool,
    typer.Option("--edits", help="Also compare the shaders whose input differs.", rich_help_panel=_FILTERS),
]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Write the report to this file.", rich_help_panel=_REPORT),
]
StatsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--stats", metavar="NAME,...", help="Show these statistics, in this order.", rich_help_panel=_FILTERS
    ),
]
AppsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--apps", metavar="NAME,...", help="Only these applications; * matches.", rich_help_panel=_FILTERS
    ),
]
StageOption = Annotated[
    list[str] | None,
    typer.Option(
        "--stage", metavar="STAGE,...", help="Only these stages: vs, fs, cs...", rich_help_panel=_FILTERS
    ),
]
TargetFilterOption = Annotated[
    list[str] | None,
    typer.Option(
        "--target", metavar="GPU,...", help="Only these of the runs' targets.", rich_help_panel=_FILTERS
    ),
]


def report_request(
    format: FormatOption = None,
    label: LabelOption = None,
    heading: HeadingOption = None,
    stats: StatsOption = None,
    apps: AppsOption = None,
    stage: StageOption = None,
    top: TopOption = None,
    rank: RankOption = Rank.relative,
    listing: ListOption = None,
    fail_on: FailOnOption = None,
    output: OutputOption = None,
) -> ReportRequest:
    return ReportRequest(
        format=format,
        label=label,
        heading=heading,
        stats=stats,
        apps=apps,
        stage=stage,
        top=top,
        rank=rank,
        list=listing,
        fail_on=fail_on,
        output=output,
    )


@option_group("request", report_request)
def report(
    files: FilesArgument = None,
    *,
    request: ReportRequest,
    target: TargetFilterOption = None,
    edits: EditsOption = False,
    diffs: Annotated[
        bool | None,
        typer.Option(
            "--diffs/--no-diffs",
            help="Assembly diffs in HTML and Markdown. By default only for what you have run here.",
            rich_help_panel=_REPORT,
        ),
    ] = None,
) -> None:
    """Compare two result files, or show the latest comparison again."""
    if not report_on_files(files, replace(request, target=target, edits=edits), diffs):
        raise typer.Exit(1)
