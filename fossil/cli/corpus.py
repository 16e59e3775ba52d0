"""`fossil-db corpus`: get public shaders, describe a corpus, extract SPIR-V, write an archive."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fossil.cache.capture_index import with_plain_origins
from fossil.messages import note, warn
from fossil.running.corpora import users_corpus
from fossil_datasets import Corpus, CorpusError
from fossil_datasets.extract import extract
from fossil_datasets.listing import pipeline_table, set_table, source_table
from fossil_datasets.pack import pack
from fossil_datasets.public import sets
from fossil_datasets.public.install import install, missing_sets

app = typer.Typer(
    help="Get public shaders, describe a corpus, extract SPIR-V, or write a .foz.", no_args_is_help=True
)

Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[PATH]...",
        help="Archives, shaders or folders. Default: the corpus in fossil.toml, else the bundled one.",
        show_default=False,
    ),
]
CorpusOption = Annotated[
    list[Path] | None,
    typer.Option("--corpus", metavar="PATH", help="The same as a PATH.", show_default=False),
]
Sample = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Only the N pipelines that `run --sample N` compiles.")
]


@app.command("get")
def get_command(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="Sets, or `all`. Without any, list them.", show_default=False
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Each set becomes a folder in this one.")
    ] = Path("fossils"),
) -> None:
    """Download public shader sets, each at a fixed revision."""
    if not names:
        typer.echo(set_table(sets.SETS))
        return
    root, wanted = output.expanduser(), sets.sets_named(names)
    missing = missing_sets(wanted, root)
    for number, each in enumerate(wanted, 1):
        if each in missing:
            install(each, root, partial(_show_step, f"[{number}/{len(wanted)}] {each.name}"))
        state = "" if each in missing else ", already there"
        typer.echo(f"{root / each.name}: {_count(each.shaders, 'shader')}{state}")


def _show_step(subject: str, step: str) -> None:
    note(f"{subject}: {step}")


@app.command("list")
def list_command(
    paths: Paths = None,
    corpus: CorpusOption = None,
    pipelines: Annotated[bool, typer.Option("--pipelines", help="A line for each pipeline.")] = False,
    sample: Sample = None,
) -> None:
    """Count the pipelines and shaders of each source."""
    opened = _open(paths, corpus, opengl=True)
    table = pipeline_table if pipelines else source_table
    typer.echo(table((opened.sample(sample) if sample else opened).items, warn))


@app.command("extract")
def extract_command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Programs, libraries or archives.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
) -> None:
    """Write each distinct SPIR-V module in a program, a library or a .foz as a .spv file."""
    written = {module for file in files for module in extract(file, output, warn)}
    if not written:
        raise CorpusError(
            f"found no SPIR-V in {', '.join(map(str, files))}; "
            "if the shaders are compressed or made at run time, capture the program with Fossilize"
        )
    typer.echo(f"{output}: {_count(len(written), 'module')}")


@app.command("pack")
def pack_command(
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="PATH", help="A .foz file, or a folder for one per source."),
    ],
    paths: Paths = None,
    corpus: CorpusOption = None,
    pipeline: Annotated[
        list[str] | None,
        typer.Option(metavar="APP/PIPELINE", help="Only this pipeline; may be repeated.", show_default=False),
    ] = None,
    sample: Sample = None,
) -> None:
    """Write shaders, or pipelines out of a corpus, as an archive for fossilize-replay."""
    opened = _open(paths, corpus)
    if pipeline:
        opened = opened.select(pipeline)
    if sample:
        opened = opened.sample(sample)
    for archive, count in pack(opened.items, output, warn, keep=opened.files).items():
        typer.echo(f"{archive}: {_count(count, 'pipeline')}")


def _open(paths: list[Path] | None, more: list[Path] | None, opengl: bool = False) -> Corpus:
    corpus = with_plain_origins(users_corpus([*(paths or ()), *(more or ())], opengl=opengl))
    for warning in corpus.warnings:
        warn(warning)
    return corpus


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
