"""`fossil-db verify`."""

from typing import Annotated

import typer

from fossil.cli.options import (
    CorpusOption,
    JobsOption,
    NoCacheOption,
    SampleOption,
    SchedulerOption,
    TargetOption,
    TimeoutOption,
)
from fossil.errors import UserError
from fossil.messages import note
from fossil.options import DEFAULT_TIMEOUT, RunOptions


def verify(
    configuration: Annotated[
        str,
        typer.Argument(
            metavar="CONFIG", help='The built-in compiler\'s settings, such as "builtin mad16=off".'
        ),
    ] = "builtin",
    corpus: CorpusOption = None,
    target: TargetOption = None,
    jobs: JobsOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    no_cache: NoCacheOption = False,
    scheduler: SchedulerOption = None,
    sample: SampleOption = None,
    seed: Annotated[int, typer.Option("--seed", metavar="N", min=0, help="Picks other inputs.")] = 0,
) -> None:
    """Run the built-in compiler's code on an emulator and compare it with the SPIR-V's meaning."""
    from fossil.configuration import parse
    from fossil.verification import require_builtin, verify_corpus

    parsed = parse(configuration)
    require_builtin(parsed)
    options = RunOptions(corpus, target, jobs, timeout, not no_cache, scheduler, sample)
    by_target = verify_corpus(parsed, options, seed)
    for findings in by_target:
        for gap in findings.gaps():
            note(gap)
        print(*findings.faults(), findings.summary(), sep="\n", flush=True)
    if any(findings.faults() for findings in by_target):
        raise typer.Exit(1)
    if not any(findings.having("matched") for findings in by_target):
        raise UserError("no shader was executed, so nothing is verified; try another --corpus")
