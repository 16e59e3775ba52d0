"""`series` and `bisect`: one configuration along a range of commits."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fossil.analysis.reporting import ReportRequest
from fossil.cli import report
from fossil.cli.options import with_run_options
from fossil.config.run_options import RunOptions
from fossil.folders import check_writable, write_atomically
from fossil.messages import note
from fossil.results.comparisons import check_runs_folder, save_comparison
from fossil_reports.choices import picture_format

if TYPE_CHECKING:
    pass

RangeArgument = Annotated[str, typer.Argument(metavar="RANGE", help="BASE..TIP, such as main..HEAD.")]
CompilerArgument = Annotated[
    str, typer.Argument(metavar="CONFIG", help="builtin, or a compiler of fossil.toml, with any settings.")
]
AmendOption = Annotated[bool, typer.Option("--amend", help="Write each block into its commit's message.")]
PlotOption = Annotated[
    Path | None, typer.Option("--output", "-o", help="Plot each statistic along the series: PNG, SVG or PDF.")
]
HurtOption = Annotated[
    int, typer.Option("--top", min=1, metavar="N", help="Name this many hurt shaders for each commit.")
]


@with_run_options
def series(
    span: RangeArgument,
    configuration: CompilerArgument,
    amend: AmendOption = False,
    output: PlotOption = None,
    top: HurtOption = 5,
    *,
    options: RunOptions,
    label: report.LabelOption = None,
    heading: report.HeadingOption = None,
    stats: report.StatsOption = None,
    apps: report.AppsOption = None,
    stage: report.StageOption = None,
    fail_on: report.FailOnOption = None,
) -> None:
    """Print a block for each commit of a range, and their total."""
    from fossil.analysis.history.amend import amendable_branch
    from fossil.analysis.history.measuring import History, Skipped
    from fossil.analysis.history.series import Series, amend_messages, passes, statistics_text

    request = ReportRequest(
        label=label, heading=heading, stats=stats, apps=apps, stage=stage, fail_on=fail_on
    )
    if output:
        picture_format(output)
        check_writable(output)
    check_runs_folder()
    history = History(span, configuration, request.checking(options), "series")
    if amend:
        amendable_branch(history.repository, history.commits[1:])
    walked = Series(history, request.comparer())
    for step in walked.walk():
        if isinstance(step, Skipped):
            print(f"{step.commit}\n\nSkipped: {step.reason}\n", flush=True)
        else:
            print(f"{step.title}\n\n{statistics_text(step.comparison, label)}", flush=True)
    first, last = walked.ends
    total = walked.total()
    print(f"Total, {first.commit.short}..{last.commit.short}\n\n{statistics_text(total, label)}", end="")
    print("".join(f"{line}\n" for line in walked.harm_done(total, top)), end="", flush=True)
    note(f"The total is kept in {save_comparison(first.results, last.results)}")
    if output:
        from fossil_reports.plots.series import plot_series

        steps = [(f"{step.commit.id[:7]} {step.commit.subject}", step.comparison) for step in walked.steps]
        with write_atomically(output) as picture:
            plot_series(steps, picture)
    if amend:
        amend_messages(walked, label)
    if not passes(walked, total, fail_on or []):
        raise typer.Exit(1)


@with_run_options
def bisect(
    span: RangeArgument,
    configuration: CompilerArgument,
    fail_on: Annotated[
        list[str],
        typer.Option(
            "--fail-on", metavar="RULE", help="What makes a commit bad, such as 'Instrs>0.5%' or lost."
        ),
    ],
    *,
    options: RunOptions,
    apps: report.AppsOption = None,
    stage: report.StageOption = None,
) -> None:
    """Find the first commit of a range that breaks a rule."""
    from fossil.analysis.history import bisection
    from fossil.analysis.history.measuring import History
    from fossil_reports.gates import parse_rules

    request = ReportRequest(apps=apps, stage=stage, fail_on=fail_on)
    check_runs_folder()
    history = History(span, configuration, request.checking(options), "bisect")
    verdict = bisection.bisect(history, parse_rules(fail_on), request.comparer())
    if verdict.untested:
        print("The first bad commit is one of these, of which only the last could be measured:")
        for commit in (*verdict.untested, verdict.bad):
            print(f"  {commit}")
    else:
        print(f"First bad commit: {verdict.bad}")
    print("", *verdict.failures, sep="\n", flush=True)
    folder = save_comparison(*verdict.runs)
    note(f"`fossil-db explain` shows what it did to a shader, from {folder}")
