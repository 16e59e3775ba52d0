"""The options that every command which compiles a corpus takes."""

from pathlib import Path
from typing import Annotated

import typer

CONFIGURATION_HELP = 'A back end and its settings as one argument, such as "radv ACO_DEBUG=nosched".'

CorpusOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--corpus",
        metavar="PATH",
        help="A .foz archive, a shader or a folder of them. Repeatable. Default: the bundled corpus.",
    ),
]
TargetOption = Annotated[
    list[str] | None,
    typer.Option("--target", metavar="GPU", help="A chip, such as navi21. Repeatable. Default: navi10."),
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", help="Compilations at a time. Default: one per core."),
]
TimeoutOption = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", help="Give up on a pipeline after this long.")
]
NoCacheOption = Annotated[
    bool, typer.Option("--no-cache", help="Compile everything, and neither read nor store cached results.")
]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Compile on this Dask cluster.")
]
SampleOption = Annotated[
    int | None,
    typer.Option("--sample", metavar="N", help="Compile only N pipelines, the same ones each time."),
]
