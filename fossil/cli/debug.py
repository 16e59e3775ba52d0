"""`debug`: one pipeline in the foreground."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from fossil.cli.options import TrustOption
from fossil.errors import UserError


def debug(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SHADER] [RUN]",
            help="app/pipeline, or enough of it; by default one that failed, or what explain picks. "
            "Then a run or a folder of fossil-runs/; by default the latest comparison.",
            show_default=False,
        ),
    ] = None,
    under: Annotated[
        str,
        typer.Option(
            "--under", metavar="PROGRAM", help='Start the compiler with this, such as "gdb --args".'
        ),
    ] = "",
    before: Annotated[
        bool, typer.Option("--before", help="Use the comparison's BEFORE, not its AFTER.")
    ] = False,
    configuration: Annotated[
        str | None,
        typer.Option(
            "--config", metavar="CONFIG", help="Use this compiler. With --corpus, no run is needed."
        ),
    ] = None,
    corpus: Annotated[
        list[Path] | None, typer.Option("--corpus", metavar="PATH", help="Where the corpus is now.")
    ] = None,
    target: Annotated[
        str | None, typer.Option("--target", metavar="GPU", help="Which of the run's chips.")
    ] = None,
    trust: TrustOption = False,
) -> None:
    """Compile one pipeline in the foreground, with the compiler's own output."""
    from fossil.commands import debug as debugging
    from fossil.commands.compare import refuse_foreign, result_files
    from fossil.config.fossil_toml import split_option
    from fossil.config.run_options import RunOptions
    from fossil.messages import note
    from fossil.results.comparisons import comparison_in
    from fossil.results.importers import load_results
    from fossil.workers.foreground import compile_in_foreground
    from fossil_reports.names.figures import number
    from fossil_reports.names.words import printable

    program = split_option("--under", under)
    if program and not shutil.which(program[0]):
        raise UserError(f"--under: there is no program {program[0]}")
    words = list(arguments or ())
    files: list[Path] = []
    while words and (words[-1].endswith(".parquet") or comparison_in(Path(words[-1]))):
        files.insert(0, Path(words.pop()))
    if len(words) > 1 or len(files) > 2:
        raise UserError("debug takes one shader, then a run or a comparison. Name a compiler with --config")
    wanted, targets = next(iter(words), None), [target] if target else []

    if configuration and corpus and not files:
        subject = debugging.from_corpus(wanted, configuration, corpus, targets)
    else:
        runs = [load_results(path) for path in result_files(files)]
        run = runs[0 if before else -1]
        if not configuration and not trust:
            refuse_foreign([run])
        subject = debugging.from_runs(
            runs, run, wanted, configuration, RunOptions(corpus=corpus, targets=targets)
        )

    spec = subject.spec
    note(f"Compiling {subject.item.label} with {spec.label}{spec.target and f' for {spec.target}'}")
    for row in compile_in_foreground(spec, subject.item.load(), program):
        if row.outcome != "ok":
            raise UserError(printable(f"{subject.item.label} did not compile ({row.outcome}): {row.message}"))
        statistics = ", ".join(f"{name} {number(value)}" for name, value in row.statistics.items())
        print(printable(f"{':'.join(filter(None, (row.function, row.stage)))}: {statistics}"))
