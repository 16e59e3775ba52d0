"""`fossil-db verify`."""

from typing import Annotated

import typer

from fossil.cli.options import (
    with_run_options,
)
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note


@with_run_options
def verify(
    configuration: Annotated[
        str,
        typer.Argument(
            metavar="CONFIG", help='The built-in compiler\'s settings, such as "builtin mad16=off".'
        ),
    ] = "builtin",
    *,
    options: RunOptions,
    seed: Annotated[int, typer.Option("--seed", metavar="N", min=0, help="Picks other inputs.")] = 0,
) -> None:
    """Run the built-in compiler's code on an emulator and compare it with the SPIR-V's meaning."""
    from fossil.analysis.verification import require_builtin, verify_corpus
    from fossil.revisions.resolving import build_configuration

    parsed = build_configuration(configuration, options.targets)
    require_builtin(parsed)
    by_target = verify_corpus(parsed, options, seed)
    for findings in by_target:
        for gap in findings.gaps():
            note(gap)
        print(*findings.faults(), findings.summary(), sep="\n", flush=True)
    if any(findings.faults() for findings in by_target):
        raise typer.Exit(1)
    if not any(findings.having("matched") for findings in by_target):
        raise UserError("no shader was executed, so nothing is verified; try another --corpus")
