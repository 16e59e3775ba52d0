"""`fossil-db compare`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fossil.cli.options import (
    CONFIGURATION_HELP,
    CorpusOption,
    JobsOption,
    NoCacheOption,
    SampleOption,
    SchedulerOption,
    TargetOption,
    TimeoutOption,
)
from fossil.cli.report import (
    AppsOption,
    FailOnOption,
    FormatOption,
    LabelOption,
    ListOption,
    OutputOption,
    RankOption,
    ReportRequest,
    StageOption,
    StatsOption,
    TopOption,
    present,
)
from fossil.errors import UserError
from fossil.messages import note, warn
from fossil.options import DEFAULT_TIMEOUT, RunOptions
from fossil_reports.choices import Rank

if TYPE_CHECKING:
    from fossil.configuration import Configuration
    from fossil.store import Results

_RESULT_SUFFIXES = (".parquet", ".csv", ".log", ".gz")


def compare(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=CONFIGURATION_HELP)],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="The configuration with the change.")],
    corpus: CorpusOption = None,
    target: TargetOption = None,
    jobs: JobsOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    no_cache: NoCacheOption = False,
    scheduler: SchedulerOption = None,
    sample: SampleOption = None,
    format: FormatOption = None,
    label: LabelOption = None,
    stats: StatsOption = None,
    apps: AppsOption = None,
    stage: StageOption = None,
    top: TopOption = None,
    rank: RankOption = Rank.relative,
    listing: ListOption = None,
    fail_on: FailOnOption = None,
    output: OutputOption = None,
    verify: Annotated[
        bool,
        typer.Option(
            "--verify", help="Also verify the built-in compiler's affected shaders; exit 1 if one fails."
        ),
    ] = False,
) -> None:
    """Compile a corpus with two configurations, store both runs and print what changed."""
    from fossil.configuration import parse
    from fossil.runner import require_results, run_all
    from fossil.verification import require_builtin, verify_affected

    for text in (before, after):
        if text.endswith(_RESULT_SUFFIXES) and "=" not in text:
            raise UserError(
                f"{text} looks like results, and compare takes two configurations. "
                "Store the other side with `fossil-db run`, then use `fossil-db report BEFORE AFTER`"
            )
    request = ReportRequest(format, label, stats, apps, stage, None, top, rank, listing, fail_on, output)
    options = RunOptions(corpus, target, jobs, timeout, not no_cache, scheduler, sample)
    configurations = [parse(before), parse(after)]
    if verify:
        require_builtin(*configurations)
    old, new = run_all(configurations, options)
    require_results(old)
    require_results(new)

    from fossil.store import save_comparison

    folder = save_comparison(old, new)
    _warn_if_nothing_differed(configurations, old, new)
    try:
        sound = not verify or verify_affected(configurations, (old, new), options)
        present(old.to_run(), new.to_run(), request)
    finally:  # after a misspelt filter or rule too, `report` can take it from here
        note(f"Both runs are in {folder}")
    if not sound:
        note("Verification failed, so these numbers may come from wrong code.")
        raise typer.Exit(1)


def _warn_if_nothing_differed(configurations: "list[Configuration]", old: "Results", new: "Results") -> None:
    if _identities(old) == _identities(new):
        warn(
            "both sides ran the same compiler with the same settings. "
            "Check that it was rebuilt, and what variables your shell exports"
        )
    elif old.table["code_hash"].equals(new.table["code_hash"]):
        first, second = (each.environment.items() for each in configurations)
        if differing := ", ".join(sorted(f"{name}={value}" for name, value in first ^ second)):
            warn(f"no code changed. Check {differing}: compilers ignore variables and values that they lack")


def _identities(results: "Results") -> list[str]:
    return [target["identity"] for target in results.metadata["targets"].values()]
