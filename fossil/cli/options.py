"""The options that every command which compiles a corpus takes."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from fossil.config.run_options import DEFAULT_TIMEOUT, RunOptions

Command = Callable[..., None]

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
TrustOption = Annotated[
    bool, typer.Option("--trust", help="Run a stored configuration that you have not run in this folder.")
]
SampleOption = Annotated[
    int | None,
    typer.Option("--sample", metavar="N", help="Compile only N pipelines, the same ones each time."),
]


def option_group(name: str, gather: Callable[..., object]) -> Callable[[Command], Command]:
    """Typer sees the parameters of `gather` in place of the parameter `name`, which gets its result."""
    group = inspect.signature(gather).parameters

    def decorate(command: Command) -> Command:
        @wraps(command, assigned=("__name__", "__doc__"))
        def gathering(**given: Any) -> None:
            gathered = gather(**{each: given.pop(each) for each in group})
            command(**given, **{name: gathered})

        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for own in inspect.signature(command, eval_str=True).parameters.values()
            for each in (group.values() if own.name == name else [own])
        ]
        gathering.__dict__["__signature__"] = inspect.Signature(parameters)
        return gathering

    return decorate


def _run_options(
    corpus: CorpusOption = None,
    target: TargetOption = None,
    jobs: JobsOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    no_cache: NoCacheOption = False,
    scheduler: SchedulerOption = None,
    sample: SampleOption = None,
) -> RunOptions:
    return RunOptions(
        corpus=corpus,
        targets=target,
        jobs=jobs,
        timeout=timeout,
        cache=not no_cache,
        scheduler=scheduler,
        sample=sample,
    )


with_run_options = option_group("options", _run_options)
"""For a command with the parameter `options: RunOptions`."""
