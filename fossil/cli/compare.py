"""`fossil-db compare`."""

from typing import Annotated

import typer

from fossil.cli.options import (
    CONFIGURATION_HELP,
    option_group,
    with_run_options,
)
from fossil.cli.report import RoundsOption, TimeOption, VerifyOption, report_request
from fossil.commands.compare import compare_runs, run_both
from fossil.commands.report import ReportRequest, present
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note
from fossil.results.comparisons import AFTER, check_runs_folder, save_comparison

_RESULT_SUFFIXES = (".parquet", ".csv", ".log", ".gz")


@with_run_options
@option_group("request", report_request)
def compare(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=CONFIGURATION_HELP)],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="The configuration with the change.")],
    *,
    options: RunOptions,
    request: ReportRequest,
    verify: VerifyOption = False,
    time: TimeOption = False,
    rounds: RoundsOption = None,
) -> None:
    """Compile a corpus with two configurations, store both runs and print what changed."""
    from fossil.commands.verify.change import require_checked, verify_affected, with_verdicts
    from fossil.commands.verify.corpus import require_verifiable
    from fossil.revisions.resolving import plan_configuration
    from fossil.running.building import build_all

    for text in (before, after):
        if text.endswith(_RESULT_SUFFIXES) and "=" not in text:
            raise UserError(
                f"{text} looks like results, and compare takes two configurations. "
                "Store the other side with `fossil-db run`, then use `fossil-db report BEFORE AFTER`"
            )
    plans = [plan_configuration(text, options.targets, options.corpus) for text in (before, after)]
    if verify := verify or request.verifies:
        require_verifiable(*(plan.outline for plan in plans))
        if any(plan.outline.corpus for plan in plans):
            raise UserError("--verify runs the same shaders on both sides. Use --corpus in place of corpus=")
    check_runs_folder()
    configurations = build_all(plans, request.checking(options))
    old, new = run_both(configurations, request.checking(options))
    try:
        folder = save_comparison(old, new)
    except OSError:  # The disk has filled up meanwhile, and the report need not be lost too.
        present(request.comparer()(old.to_run(), new.to_run()), request)
        raise
    try:
        if verify:
            selected = compare_runs(old.to_run(), new.to_run(), request.selection)
            new = with_verdicts(new, verify_affected(configurations, selected, options))
            new.save(folder / AFTER)
        if time or rounds or request.times:
            from fossil.commands.compile_time import with_timing

            new = with_timing(
                new, compare_runs(old.to_run(), new.to_run(), request.selection), options, rounds
            )
            new.save(folder / AFTER)
        comparison = request.comparer()(old.to_run(), new.to_run())
        passed = present(comparison, request)
    finally:  # after a misspelt filter or rule too, `report` can take it from here
        note(f"Both runs are in {folder}")
    if "miscompiles" in new.metadata:
        note("Verification failed, so these numbers may come from wrong code.")
        raise typer.Exit(1)
    if not passed:
        raise typer.Exit(1)
    if verify:
        require_checked(comparison)
