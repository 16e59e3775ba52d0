"""`fossil-db cache`."""

import time

import typer

app = typer.Typer(help="Show or clear the cache of results.")


@app.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        show()


@app.command()
def show() -> None:
    """List the compilers that have results, the most recently used first."""
    from fossil import cache
    from fossil_reports.words import printable

    with cache.open_cache() as opened:
        entries = opened.entries()
    used = sum(entry.bytes for entry in entries)
    print(f"{cache.database_path()}: {_megabytes(used)} of at most {_megabytes(cache.size_limit())}")
    if entries:
        print(f"{'Last used':<16}  {'Pipelines':>9}  {'Size':>10}  Configuration")
    for entry in entries:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.used))
        print(f"{when}  {entry.pipelines:>9}  {_megabytes(entry.bytes):>10}  {printable(entry.label)}")


@app.command()
def clear() -> None:
    """Remove every cached result. Stored runs and builds of revisions stay."""
    from fossil import cache

    cache.clear()
    print(f"Cleared {cache.database_path()}")


def _megabytes(size: int) -> str:
    return f"{size / (1 << 20):.1f} MiB"
