"""`series` and `bisect`: one configuration along a range of commits."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fossil.cli import options as run
from fossil.cli import report
from fossil.errors import UserError
from fossil.folders import check_writable
from fossil.messages import note, warn
from fossil.options import DEFAULT_TIMEOUT, RunOptions
from fossil_reports.choices import picture_format

if TYPE_CHECKING:
    from fossil.history.series import Series
    from fossil_reports.comparison import Comparison
    from fossil_reports.run import Run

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


def series(
    span: RangeArgument,
    configuration: CompilerArgument,
    amend: AmendOption = False,
    output: PlotOption = None,
    top: HurtOption = 5,
    corpus: run.CorpusOption = None,
    target: run.TargetOption = None,
    sample: run.SampleOption = None,
    jobs: run.JobsOption = None,
    timeout: run.TimeoutOption = DEFAULT_TIMEOUT,
    no_cache: run.NoCacheOption = False,
    scheduler: run.SchedulerOption = None,
    label: report.LabelOption = None,
    stats: report.StatsOption = None,
    apps: report.AppsOption = None,
    stage: report.StageOption = None,
    fail_on: report.FailOnOption = None,
) -> None:
    """Print a block for each commit of a range, and their total."""
    from fossil import store
    from fossil.history.amend import amendable_branch
    from fossil.history.measuring import History, Skipped
    from fossil.history.series import Series, statistics_text
    from fossil_reports.words import printable

    request = report.ReportRequest(label=label, stats=stats, apps=apps, stage=stage, fail_on=fail_on)
    if output:
        picture_format(output)
        check_writable(output)
    options = RunOptions(corpus, target, jobs, timeout, not no_cache, scheduler, sample)
    history = History(span, configuration, options, "series")
    if amend:
        amendable_branch(history.repository, history.commits[1:])

    def text(comparison: Comparison) -> str:
        return statistics_text(comparison, label, filtered=bool(apps or stage))

    walked = Series(history, _comparer(request))
    for step in walked.walk():
        if isinstance(step, Skipped):
            print(f"{printable(str(step.commit))}\n\nSkipped: {step.reason}\n", flush=True)
        else:
            print(f"{step.title}\n\n{text(step.comparison)}", flush=True)
    first, last = walked.ends
    total = walked.total()
    print(f"Total, {first.commit.short}..{last.commit.short}\n\n{text(total)}", end="")
    print("".join(f"{line}\n" for line in walked.harm_done(total, top)), end="", flush=True)
    note(f"The total is kept in {store.save_comparison(first.results, last.results)}")
    if output:
        from fossil_reports.plots.series import plot_series

        plot_series(
            [(f"{step.commit.id[:7]} {step.commit.subject}", step.comparison) for step in walked.steps],
            output,
        )
    if amend:
        _amend(walked, text)
    _check(walked, total, fail_on or [])


def _amend(walked: Series, text: Callable[[Comparison], str]) -> None:
    from fossil.history.amend import amend
    from fossil_reports.words import counted, printable

    commits = walked.history.commits[1:]
    statistics = {step.commit.id: text(step.comparison) for step in walked.steps if step.is_alone}
    for commit in commits:
        if commit.id not in statistics:
            warn(f"{printable(str(commit))} keeps its message: it or its parent could not be measured")
    done = amend(walked.history.repository, commits, statistics, lambda warning: warn(printable(warning)))
    if done is None:
        note("No message needed a change.")
    else:
        note(
            f"Amended {counted(done.messages, 'message')} on {done.branch}. The old commits are {done.backup}"
        )
        note(f"To undo: git reset --soft {done.backup}")


def _check(walked: Series, total: Comparison, fail_on: list[str]) -> None:
    from fossil_reports.gates import check, parse_rules

    rules = parse_rules(fail_on)
    checked = [(step.title, step.comparison) for step in walked.steps]
    checked += [("the total", total)] if len(checked) > 1 else []
    failures = [
        f"In {title}:\n{failure}" for title, comparison in checked for failure in check(rules, comparison)
    ]
    if failures:
        note("\n".join(failures))
        raise typer.Exit(1)
    if rules and walked.skipped:
        raise UserError(
            f"--fail-on cannot pass, since {walked.skipped[0].commit.short} could not be measured"
        )


def bisect(
    span: RangeArgument,
    configuration: CompilerArgument,
    fail_on: Annotated[
        list[str],
        typer.Option(
            "--fail-on", metavar="RULE", help="What makes a commit bad, such as 'Instrs>0.5%' or lost."
        ),
    ],
    corpus: run.CorpusOption = None,
    target: run.TargetOption = None,
    sample: run.SampleOption = None,
    jobs: run.JobsOption = None,
    timeout: run.TimeoutOption = DEFAULT_TIMEOUT,
    no_cache: run.NoCacheOption = False,
    scheduler: run.SchedulerOption = None,
    apps: report.AppsOption = None,
    stage: report.StageOption = None,
) -> None:
    """Find the first commit of a range that breaks a rule."""
    from fossil import store
    from fossil.history import bisection
    from fossil.history.measuring import History
    from fossil_reports.gates import parse_rules
    from fossil_reports.words import printable

    request = report.ReportRequest(apps=apps, stage=stage, fail_on=fail_on)
    options = RunOptions(corpus, target, jobs, timeout, not no_cache, scheduler, sample)
    history = History(span, configuration, options, "bisect")
    verdict = bisection.bisect(history, parse_rules(fail_on), _comparer(request))
    if verdict.untested:
        print("The first bad commit is one of these, of which only the last could be measured:")
        for commit in (*verdict.untested, verdict.bad):
            print(f"  {printable(str(commit))}")
    else:
        print(f"First bad commit: {printable(str(verdict.bad))}")
    print("", *verdict.failures, sep="\n", flush=True)
    folder = store.save_comparison(*verdict.runs)
    note(f"`fossil-db explain` shows what it did to a shader, from {folder}")


def _comparer(request: report.ReportRequest) -> Callable[[Run, Run], Comparison]:
    """Gives each warning once, where every commit would repeat it."""
    from fossil_reports.comparison import compare

    selection = request.selection
    warned: set[str] = set()

    def compare_two(before: Run, after: Run) -> Comparison:
        before, after = report.with_settings(before, after)
        comparison = compare(before, after, selection)
        for warning in comparison.warnings:
            if warning not in warned:
                warned.add(warning)
                warn(warning)
        return comparison

    return compare_two
