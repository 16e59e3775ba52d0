"""`fossil-db verify`."""

from dataclasses import replace
from typing import Annotated

import typer

from fossil.cli.options import with_run_options
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note

_STAGES = ("vs", "fs", "cs")


@with_run_options
def verify(
    configuration: Annotated[
        str,
        typer.Argument(
            metavar="CONFIG", help='builtin, radv or mesa with its settings, such as "mesa rev=main".'
        ),
    ] = "builtin",
    *,
    options: RunOptions,
    stage: Annotated[
        list[str] | None, typer.Option("--stage", metavar="STAGE,...", help="Only these stages: vs, fs, cs.")
    ] = None,
    shader: Annotated[
        str | None,
        typer.Option("--shader", metavar="APP/PIPELINE[/STAGE]", help="Only this pipeline or shader."),
    ] = None,
    seed: Annotated[int, typer.Option("--seed", metavar="N", min=0, help="Picks other inputs.")] = 0,
    against: Annotated[
        str | None,
        typer.Option("--against", metavar="CONFIG", help="Look for inputs on which that one's code differs."),
    ] = None,
) -> None:
    """Run a compiler's code on an emulator and compare it with the SPIR-V's meaning."""
    from fossil.commands.verify.corpus import require_verifiable, verify_corpus
    from fossil.running.building import built
    from fossil.running.corpora import users_corpus

    stages = _stages(stage or [])
    parsed, *others = built([configuration] if against is None else [configuration, against], options)
    for each in (parsed, *others):
        require_verifiable(each)
    if shader is not None:
        items = users_corpus(options.corpus or ()).select([shader]).items
        options = replace(options, only={(item.source, item.name) for item in items})
        stages = [own] if (own := shader.rpartition("/")[2]) in _STAGES else stages
    by_target = verify_corpus(parsed, options, seed, stages, *others)
    for findings in by_target:
        for line in (*findings.gaps(), *findings.crashes()):
            note(line)
        print(*findings.mismatches(), findings.summary(), sep="\n", flush=True)
    if any(findings.mismatches() for findings in by_target):
        raise typer.Exit(1)
    if any(findings.crashes() for findings in by_target):
        raise UserError("the compiler or the check crashed, so not all is verified")
    if not any(findings.having("matched") for findings in by_target):
        raise UserError(
            "no shader was executed, so nothing is verified; try another --corpus, --target or --stage"
        )


def _stages(values: list[str]) -> list[str]:
    from fossil_reports.names.stages import stage_name

    stages = [stage_name(word) for value in values for word in value.split(",")]
    for stage in stages:
        if stage not in _STAGES:
            raise UserError(f"--stage {stage!r}: verify executes {', '.join(_STAGES)}")
    return stages
