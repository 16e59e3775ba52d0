"""`fossil-db reduce`."""

from pathlib import Path
from typing import Annotated

import typer

from fossil.cli import report
from fossil.cli.explain import MovedCorpusOption, shader_and_files
from fossil.cli.options import TimeoutOption, TrustOption
from fossil.commands.compare import load_runs, refuse_foreign
from fossil.commands.report import ReportRequest
from fossil.config.run_options import DEFAULT_TIMEOUT, RunOptions
from fossil.folders import check_writable


def reduce(
    fail_on: Annotated[
        str,
        typer.Option(
            "--fail-on",
            metavar="RULE",
            help="What it must keep doing: 'shader:VGPRs>8', affected, lost, gained, crash or verify.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .foz or .spv file; for llc, .ll or .bc.")
    ],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SHADER] [BEFORE AFTER]",
            help="As for explain; by default the worst offender of the latest comparison. "
            "One run is enough for crash and verify.",
            show_default=False,
        ),
    ] = None,
    time_limit: Annotated[
        float,
        typer.Option("--time-limit", min=0, metavar="SECONDS", help="Then stop, and keep the best so far."),
    ] = 100,
    corpus: MovedCorpusOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    target: report.TargetFilterOption = None,
    apps: report.AppsOption = None,
    stage: report.StageOption = None,
    trust: TrustOption = False,
) -> None:
    """Shrink one shader while it still breaks a rule, crashes the compiler or fails verify."""
    from fossil.commands.reduce import command
    from fossil.commands.reduce.cases import parse_fault

    fault = parse_fault(fail_on)
    check_writable(output)
    words = list(arguments or ())
    if sum(word.endswith(".parquet") for word in words) == 1:
        words.append(words[-1])
    wanted, files = shader_and_files(words, "reduce")
    runs = load_runs(files)
    if not trust:
        refuse_foreign(runs)
    selection = ReportRequest(apps=apps, stage=stage, target=target).selection
    options = RunOptions(corpus=corpus, timeout=timeout, cache=False)
    command.reduce(runs, fault, wanted, selection, options, output, time_limit)
