"""`fossil-db cache`."""

import shutil
import time
from typing import Annotated

import typer

from fossil.folders import cache_folder

app = typer.Typer(help="Show or clear the cache of results.")


@app.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        show()


@app.command()
def show() -> None:
    """List the compilers that have results, the most recently used first."""
    from fossil.cache import database
    from fossil_reports.names.words import printable

    with database.open_cache() as opened:
        entries = opened.entries()
    used = sum(entry.bytes for entry in entries)
    print(f"{database.database_path()}: {_megabytes(used)} of at most {_megabytes(database.size_limit())}")
    if entries:
        print(f"{'Last used':<16}  {'Pipelines':>9}  {'Size':>10}  Configuration")
    for entry in entries:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.used))
        print(f"{when}  {entry.pipelines:>9}  {_megabytes(entry.bytes):>10}  {printable(entry.label)}")
    builds = cache_folder() / "builds"
    if builds.is_dir():
        size = sum(path.lstat().st_size for path in builds.rglob("*"))
        print(f"{builds}: {_megabytes(size)} of built revisions, outside the limit")


@app.command()
def clear(
    builds: Annotated[bool, typer.Option("--builds", help="Remove the builds of revisions too.")] = False,
) -> None:
    """Remove every cached result. Stored runs stay."""
    from fossil.cache import database

    if builds and (folder := cache_folder() / "builds").is_dir():
        shutil.rmtree(folder)
        print(f"Removed {folder}")
    database.clear()
    print(f"Cleared {database.database_path()}")


def _megabytes(size: int) -> str:
    return f"{size / (1 << 20):.1f} MiB"
