"""`series` and `bisect`: one configuration along a range of commits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fossil.cli import report
from fossil.cli.options import with_run_options
from fossil.commands.report import ReportRequest, note_times
from fossil.config.fossil_toml import load_settings
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.folders import check_writable
from fossil.messages import note
from fossil.results.comparisons import check_runs_folder, save_comparison
from fossil_reports.choices import picture_format

_MARKED_COMMITS = 20


class SeriesFormat(StrEnum):
    block = "block"
    intel = "intel"
    markdown = "markdown"
    json = "json"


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
    format: Annotated[
        SeriesFormat, typer.Option("--format", help="Of standard output. --amend writes intel too.")
    ] = SeriesFormat.block,
    every: Annotated[
        int, typer.Option("--every", min=1, metavar="N", help="Measure only every Nth commit, and the last.")
    ] = 1,
    verify: report.VerifyOption = False,
    time: report.TimeOption = False,
    rounds: report.RoundsOption = None,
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
    from fossil.commands.history import formats
    from fossil.commands.history.amend import amendable_branch
    from fossil.commands.history.measuring import History
    from fossil.commands.history.series import Series, amend_messages, passes
    from fossil.commands.verify.corpus import require_verifiable

    request = ReportRequest(
        label=label, heading=heading, stats=stats, apps=apps, stage=stage, fail_on=fail_on
    )
    if amend and every > 1:
        raise UserError("--amend needs each commit's own numbers. Leave out --every")
    if output:
        picture_format(output)
        check_writable(output)
    check_runs_folder()
    history = History(span, configuration, request.checking(options), "series")
    if amend:
        amendable_branch(history.repository, history.commits[1:])
        if not (
            options.of(history.outline).corpus
            or load_settings().corpus
            or history.outline.backend == "builtin"
        ):
            raise UserError(
                "--amend needs --corpus, or `corpus` in fossil.toml: the bundled shaders are synthetic, and "
                "their figures do not belong in a commit. `fossil-db corpus get shader-db` brings real ones"
            )
    if verify := verify or request.verifies:
        require_verifiable(history.outline)
    walked = Series(history, request.comparer(), every, verify, time or bool(rounds) or request.times, rounds)
    writers: dict[str, Callable[[Series, str | None, int], Iterator[str]]] = {
        "block": formats.series_text,
        "intel": partial(formats.series_text, folds=True),
        "markdown": formats.series_markdown,
        "json": formats.series_json,
    }
    for text in writers[format](walked, label, top):
        print(text, end="", flush=True)
    note_times(walked.total)
    note(f"The total is kept in {save_comparison(*walked.stored_total())}")
    if output:
        from fossil.commands.trend import write_trends

        write_trends(walked.trends(), output, _MARKED_COMMITS)
    if amend:
        amend_messages(walked, label, folds=format is SeriesFormat.intel)
    if not passes(walked, fail_on or []):
        raise typer.Exit(1)


@with_run_options
def bisect(
    span: RangeArgument,
    configuration: CompilerArgument,
    fail_on: Annotated[
        list[str],
        typer.Option(
            "--fail-on", metavar="RULE", help="What makes a commit bad: 'total:Instrs>0.1%', lost, verify..."
        ),
    ],
    rounds: report.RoundsOption = None,
    *,
    options: RunOptions,
    apps: report.AppsOption = None,
    stage: report.StageOption = None,
) -> None:
    """Find the first commit of a range that breaks a rule."""
    from fossil.commands.history import bisection
    from fossil.commands.history.measuring import History
    from fossil.commands.verify.corpus import require_verifiable
    from fossil_reports.gates import parse_rules

    request = ReportRequest(apps=apps, stage=stage, fail_on=fail_on)
    check_runs_folder()
    history = History(span, configuration, request.checking(options), "bisect")
    if request.verifies:
        require_verifiable(history.outline)
    verdict = bisection.bisect(history, parse_rules(fail_on), request.comparer(), rounds)
    if verdict.untested:
        print("The first bad commit is one of these, of which only the last could be measured:")
        for commit in (*verdict.untested, verdict.bad):
            print(f"  {commit}")
    else:
        print(f"First bad commit: {verdict.bad}")
    print("", *verdict.failures, sep="\n", flush=True)
    folder = save_comparison(*verdict.runs)
    note(f"`fossil-db explain` shows what it did to a shader, from {folder}")
