"""`explain`: why one shader changed."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fossil.cli import report
from fossil.cli.options import TimeoutOption, TrustOption
from fossil.commands.compare import compare_runs, load_runs, refuse_foreign
from fossil.commands.report import ReportRequest
from fossil.config.run_options import DEFAULT_TIMEOUT, RunOptions
from fossil.errors import UserError
from fossil.messages import wants_colour
from fossil.results.comparisons import comparison_in

_CONTEXT = 3

MovedCorpusOption = Annotated[
    list[Path] | None, typer.Option("--corpus", metavar="PATH", help="Where the runs' corpus is now.")
]


def shader_and_files(words: list[str], command: str) -> tuple[str | None, list[Path]]:
    if words and (runs_in_folder := comparison_in(Path(words[-1]))):
        words = [*words[:-1], *map(str, runs_in_folder)]
    if len(words) > 3:
        raise UserError(f"{command} takes one shader, two result files, or both in that order")
    named = len(words) % 2
    return words[0] if named else None, [Path(word) for word in words[named:]]


def explain(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SHADER] [BEFORE AFTER]",
            help="app/pipeline/stage, or enough of it; by default the smallest badly hurt shader. "
            "Then two runs or a folder of fossil-runs/; by default the latest comparison.",
            show_default=False,
        ),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Sum the opcodes that changed over all affected shaders.")
    ] = False,
    listing: Annotated[
        str | None, typer.Option("--listing", metavar="NAME", help="Compare this pass's output, or the NIR.")
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Count register numbers and labels as changes.")
    ] = False,
    context: Annotated[
        int, typer.Option("--context", "-U", min=0, metavar="N", help="Unchanged lines around each change.")
    ] = _CONTEXT,
    color: Annotated[
        bool | None, typer.Option("--color/--no-color", help="By default, when printing to a terminal.")
    ] = None,
    corpus: MovedCorpusOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    target: report.TargetFilterOption = None,
    stats: report.StatsOption = None,
    apps: report.AppsOption = None,
    stage: report.StageOption = None,
    edits: report.EditsOption = False,
    trust: TrustOption = False,
) -> None:
    """Show why one shader changed: statistics, opcodes and an assembly diff."""
    from fossil.commands.explain import text
    from fossil.commands.explain.choice import choose, keys
    from fossil.commands.explain.explanation import explained
    from fossil.commands.explain.opcodes import opcode_changes
    from fossil_reports.names.words import printable

    wanted, files = shader_and_files(arguments or [], "explain")
    if wanted and everything:
        raise UserError(f"--all is about every affected shader, so leave out {wanted!r}")
    runs = load_runs(files)
    request = ReportRequest(stats=stats, apps=apps, stage=stage, target=target, edits=edits)
    comparison = compare_runs(*runs, request.selection)
    options = RunOptions(corpus=corpus, timeout=timeout)
    if not trust:
        refuse_foreign(runs)
    if everything:
        tables = (
            "\n".join(opcode_changes(comparison, each, options, listing)) for each in comparison.targets
        )
        print(*tables, sep="\n\n")
        return
    shader = choose(comparison, wanted)
    colour = wants_colour() if color is None else color

    [pair] = keys(comparison, shader.target, [shader.row])
    print(printable(f"{shader.name} ({shader.target.target})" if shader.target.target else shader.name))
    print(printable(f"--- {runs[0].title}"), printable(f"+++ {runs[1].title}"), "", sep="\n")
    print(*text.statistics(shader, colour), sep="\n", flush=True)
    found = explained(comparison, shader, options)
    for paragraph in text.code_changes(found.before, found.after, text.View(listing, exact, context, colour)):
        print("", *paragraph, sep="\n")

    again = ["fossil-db", "explain", shader.name, *(run.name for run in runs), *["--edits"] * edits]
    again += ["--target", pair[1][0]] if pair[0][0] == pair[1][0] != "" else []
    again += [word for path in corpus or () for word in ("--corpus", str(path))]
    again += ["--listing", listing] if listing else []
    again += ["--trust"] if trust else []
    again += ["--exact"] if exact else []
    again += ["--context", str(context)] if context != _CONTEXT else []
    print(f"\nTo see this again: {printable(shlex.join(again))}")
