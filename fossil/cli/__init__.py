"""The `fossil-db` command. Command modules import nothing heavy until they run, so `--help` is quick."""

import os
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from fossil.errors import UserError
from fossil.messages import note
from fossil.results.comparisons import mark_attempt
from fossil.system.children import interrupt_on_termination
from fossil.system.garbage import collect_seldom
from fossil_datasets.errors import CorpusError
from fossil_reports.errors import ReportError
from fossil_spirv.errors import CompileError

# Each command is a function, or a Typer for a group: "module:name" in this package, in the order of --help.
COMMANDS = {
    "compare": "compare:compare",
    "run": "run:run",
    "report": "report:report",
    "plot": "plot:plot",
    "explain": "explain:explain",
    "reduce": "reduce:reduce",
    "grep": "grep:grep",
    "debug": "debug:debug",
    "series": "history:series",
    "bisect": "history:bisect",
    "trend": "trend:trend",
    "compile": "compile:compile_shader",
    "verify": "verify:verify",
    "corpus": "corpus:app",
    "cache": "cache:app",
    "targets": "targets:targets",
    "doctor": "doctor:doctor",
}
_STORING_A_COMPARISON = ("compare", "series", "bisect")
USER_ERRORS = (UserError, CorpusError, ReportError, CompileError)


class _Command(TyperCommand):
    """Says why there are too many arguments."""

    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if extra := super().parse_args(ctx, args):
            raise UserError(
                f"{self.name} got too many arguments, from {extra[0]!r} on. Quote one that has spaces, "
                'such as "radv ACO_DEBUG=nosched", and repeat an option such as --corpus for each value'
            )
        return []


def _print_version(wanted: bool) -> None:
    if wanted:
        from fossil.version import __version__

        print(f"fossil-db {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Compile a shader corpus under two compilers and report what changed."""


def build_app(only: str | None = None) -> typer.Typer:
    """With every command, or just the one that is about to run."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in [only] if only in COMMANDS else COMMANDS:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(import_module(f"{__name__}.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=_Command, short_help=command.__doc__)(command)
    return app


def _invoke(words: list[str]) -> None:
    # Here, since a misspelt option fails before the command starts.
    if words and words[0] in _STORING_A_COMPARISON and not {"-h", "--help"} & set(words):
        mark_attempt()
    try:
        build_app(words[0] if words else None)(words, prog_name="fossil-db")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):
            raise stop.__context__ from None
        sys.stdout.flush()
        # typer ends in 1 after an EOFError too, and 1 says that a rule was broken.
        if stop.code == 1 and not isinstance(stop.__context__, typer.Exit):
            sys.exit(2)
        raise


def main(arguments: Sequence[str] | None = None) -> None:
    """Always ends in SystemExit: 0 done, 1 a rule or a check failed, 2 anything else went wrong."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    signals: list[int] = []
    if arguments is None:
        collect_seldom()
        signals = interrupt_on_termination()
    try:
        _report_errors(words)
    finally:
        if signals:
            sys.exit(128 + signals[0])


def _report_errors(words: list[str]) -> None:
    try:
        _invoke(words)
    except BrokenPipeError:
        # Not 1, which says that a rule was broken. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except USER_ERRORS as error:
        message = str(error)
    except OSError as error:
        message = f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception:
        message = f"this is a fault in fossil-db, so please report it:\n{traceback.format_exc().rstrip()}"
    with suppress(OSError):
        note(f"fossil-db: error: {message}")
    sys.exit(2)
