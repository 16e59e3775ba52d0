"""`report`, and the options that every command which prints a comparison shares."""

from __future__ import annotations

import gc
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fossil.folders import check_writable
from fossil.messages import note, warn
from fossil_reports.choices import PICTURE_SUFFIXES, Format, Listing, Rank
from fossil_reports.errors import ReportError

if TYPE_CHECKING:
    from fossil_reports.comparison import Comparison
    from fossil_reports.run import Run
    from fossil_reports.selection import Selection

_REPORT, _FILTERS = "Report", "Filters"
_BY_SUFFIX = {".md": Format.markdown, ".json": Format.json, ".csv": Format.csv, ".html": Format.html}
_PLAIN_TEXT = (Format.block, Format.full, Format.shader_db)
_WRITTEN_BY = {".parquet": "run", ".foz": "corpus pack"} | dict.fromkeys(PICTURE_SUFFIXES, "plot")
_DIFFS_IN_HTML = 3
_ONLY_A_SWITCH = re.compile(r"builtin|radv|vulkan|llc|[\w-]+=(on|off)|[A-Z]+_(DEBUG|PERFTEST)=[\w,]*")

FilesArgument = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[BEFORE AFTER]",
        help="Parquet runs, Fossilize CSVs or shader-db logs, or one folder of fossil-runs/. "
        "By default the latest comparison.",
        show_default=False,
    ),
]
FormatOption = Annotated[
    Format | None,
    typer.Option(
        "--format", help="By default block, or what the ending of -o says.", rich_help_panel=_REPORT
    ),
]
LabelOption = Annotated[
    str | None,
    typer.Option("--label", help="The heading's text, in place of the target.", rich_help_panel=_REPORT),
]
TopOption = Annotated[
    int | None,
    typer.Option(
        "--top", min=1, metavar="N", help="Add each statistic's N largest changes.", rich_help_panel=_REPORT
    ),
]
RankOption = Annotated[
    Rank, typer.Option("--rank", help="What makes a change large.", rich_help_panel=_REPORT)
]
ListOption = Annotated[
    Listing | None,
    typer.Option(
        "--list",
        help="Print only the affected shaders or apps, the lost or gained shaders, or AFTER's best or worst.",
        rich_help_panel=_REPORT,
    ),
]
FailOnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-on",
        metavar="RULE",
        help="Exit 1 on 'Instrs>0.5%', 'shader:VGPRs>8', lost, gained or affected. Repeatable.",
        rich_help_panel=_REPORT,
    ),
]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Write the report to this file.", rich_help_panel=_REPORT),
]
StatsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--stats", metavar="NAME,...", help="Show these statistics, in this order.", rich_help_panel=_FILTERS
    ),
]
AppsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--apps", metavar="NAME,...", help="Only these applications; * matches.", rich_help_panel=_FILTERS
    ),
]
StageOption = Annotated[
    list[str] | None,
    typer.Option(
        "--stage", metavar="STAGE,...", help="Only these stages: vs, fs, cs...", rich_help_panel=_FILTERS
    ),
]
TargetFilterOption = Annotated[
    list[str] | None,
    typer.Option(
        "--target", metavar="GPU,...", help="Only these of the runs' targets.", rich_help_panel=_FILTERS
    ),
]


@dataclass(frozen=True)
class ReportRequest:
    """The report options. Making one checks them, so that a slip is found before a long compilation."""

    format: Format | None = None
    label: str | None = None
    stats: Sequence[str] | None = None
    apps: Sequence[str] | None = None
    stage: Sequence[str] | None = None
    target: Sequence[str] | None = None
    top: int | None = None
    rank: Rank = Rank.relative
    list: Listing | None = None
    fail_on: Sequence[str] | None = None
    output: Path | None = None
    diffs: bool = True
    """Whether HTML compiles the worst shaders again for their assembly."""

    def __post_init__(self) -> None:
        if self.fail_on:
            from fossil_reports.gates import parse_rules

            parse_rules(self.fail_on)
        if self.list and self.format not in (None, Format.block):
            raise ReportError(
                "--list prints plain lines. Leave out --format, or use --format json without --list"
            )
        if self.file:
            if command := _WRITTEN_BY.get(self.file.suffix.lower()):
                raise ReportError(
                    f"-o {self.file} would get the report's text. `fossil-db {command}` writes such files; "
                    "for a report, end the name in .txt, .md, .json, .csv or .html"
                )
            check_writable(self.file)

    @property
    def file(self) -> Path | None:
        """None for standard output."""
        return None if self.output == Path("-") else self.output

    @property
    def chosen_format(self) -> Format:
        by_suffix = _BY_SUFFIX.get(self.output.suffix.lower()) if self.output and not self.list else None
        return self.format or by_suffix or Format.block

    @property
    def selection(self) -> Selection:
        from fossil_reports.selection import Selection

        targets = _words("--target", self.target)
        if targets:
            from fossil.backends.base import TARGETS

            chips = {alias: chip for chip, alias in TARGETS.items()}
            targets = [chips.get(target.lower(), target) for target in targets]
        return Selection(
            _words("--apps", self.apps), _words("--stage", self.stage), _words("--stats", self.stats), targets
        )


def _words(option: str, values: Sequence[str] | None) -> list[str]:
    words = [word.strip() for value in values or () for word in value.split(",") if word.strip()]
    if values and not words:
        raise ReportError(f"{option} names nothing. Leave it out to have everything")
    return words


def report(
    files: FilesArgument = None,
    format: FormatOption = None,
    label: LabelOption = None,
    stats: StatsOption = None,
    apps: AppsOption = None,
    stage: StageOption = None,
    target: TargetFilterOption = None,
    top: TopOption = None,
    rank: RankOption = Rank.relative,
    listing: ListOption = None,
    fail_on: FailOnOption = None,
    output: OutputOption = None,
    diffs: Annotated[
        bool | None,
        typer.Option(
            "--diffs/--no-diffs",
            help="Assembly diffs in HTML. On by default, unless the files name a program to run.",
            rich_help_panel=_REPORT,
        ),
    ] = None,
) -> None:
    """Compare two result files, or show the latest comparison again."""
    request = ReportRequest(format, label, stats, apps, stage, target, top, rank, listing, fail_on, output)
    ranks_one_run = listing in (Listing.best, Listing.worst) and not fail_on
    if ranks_one_run and files and len(files) == 1 and not files[0].is_dir():
        files = files * 2
    runs = load_runs(files, output)
    if diffs is None and files and request.chosen_format is Format.html and any(map(_names_a_program, runs)):
        note(
            "note: no assembly diffs, since these files name programs to run. If you trust them, add --diffs"
        )
        diffs = False
    present(*runs, replace(request, diffs=diffs is not False))


def _names_a_program(run: Run) -> bool:
    """A file from someone else's CI must not choose what runs here just because it is looked at."""
    return not all(map(_ONLY_A_SWITCH.fullmatch, map(str, run.metadata.get("words", ()))))


def result_files(named: Sequence[Path] | None) -> Sequence[Path]:
    """Those named, those in a comparison's folder, or the latest comparison's."""
    if named and len(named) != 1:
        return named
    from fossil import store

    if not named:
        return store.latest_comparison()
    return store.comparison_in(named[0]) or named


def load_runs(files: Sequence[Path] | None, output: Path | None = None) -> tuple[Run, Run]:
    with _long_lived():
        from concurrent.futures import ThreadPoolExecutor

        from fossil.importers import load_results

    files = result_files(files)
    if len(files) != 2:
        raise ReportError(
            f"expected two result files, BEFORE and AFTER, and got {len(files)}. Join an option's names "
            "with commas (--stats Instrs,VGPRs); one file alone takes --list best or --list worst"
        )
    if output and output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise ReportError(f"-o would overwrite the results in {output}. Name another file")
    # Arrow reads without the interpreter's lock.
    with ThreadPoolExecutor(2) as threads:
        runs = list(threads.map(load_results, dict.fromkeys(files)))
    return runs[0], runs[-1]


@contextmanager
def _long_lived() -> Iterator[None]:
    """Keeps the collector off the many objects that importing pandas makes, none of which is garbage."""
    if "pandas" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def with_settings(*runs: Run) -> list[Run]:
    """The runs with the names and directions that fossil.toml gives their statistics."""
    from fossil.settings import load_settings
    from fossil_reports.teaching import parse_lessons, taught

    lessons = parse_lessons(load_settings().statistics)
    return [taught(run, lessons) if lessons else run for run in runs]


def compare_runs(before: Run, after: Run, request: ReportRequest) -> Comparison:
    """The filtered comparison, with its warnings printed."""
    from fossil_reports.comparison import compare

    before, after = with_settings(before, after)
    comparison = compare(before, after, request.selection)
    for warning in comparison.warnings:
        warn(warning)
    return comparison


def present(before: Run, after: Run, request: ReportRequest) -> None:
    """Print or write the report, and exit 1 if it breaks a rule."""
    from fossil_reports.gates import check, parse_rules

    comparison = compare_runs(before, after, request)
    failures = check(parse_rules(request.fail_on or ()), comparison)
    text = render(comparison, request)
    if request.file is None:
        sys.stdout.write(text)
        sys.stdout.flush()
    else:
        request.file.write_bytes(text.encode(errors="backslashreplace"))
    if request.chosen_format in _PLAIN_TEXT and not request.list:
        _print_findings(comparison)
    for failure in failures:
        note(str(failure))
    if failures:
        raise typer.Exit(1)


def render(comparison: Comparison, request: ReportRequest) -> str:
    label, rank, top = request.label, request.rank, request.top
    match request.chosen_format:
        case Format.markdown:
            from fossil_reports.formats.markdown import markdown

            return markdown(comparison, label, rank, top)
        case Format.json:
            from fossil_reports.formats.json import as_json

            return as_json(comparison, label, rank, top)
        case Format.csv:
            from fossil_reports.formats.csv import as_csv

            return as_csv(comparison, rank, top)
        case Format.html:
            from fossil_reports.formats.html import as_html

            diffs = _assembly_diffs(comparison, top or _DIFFS_IN_HTML) if request.diffs else {}
            return as_html(comparison, label, diffs)
    return _plain_text(comparison, request)


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def _plain_text(comparison: Comparison, request: ReportRequest) -> str:
    from fossil_reports.formats import block, full, lists, shader_db

    label = request.label
    if request.list in (Listing.best, Listing.worst):
        return lists.extremes(comparison.after, request.selection, label, request.list, request.top)
    if request.list:
        return lists.listed(comparison, label, request.list, request.top)
    colour = request.file is None and wants_colour()
    if request.chosen_format is Format.shader_db:
        text = shader_db.shader_db(comparison, label)
    else:
        text = (full.full if request.chosen_format is Format.full else block.block)(comparison, label, colour)
    ranked = lists.rankings(comparison, label, request.rank, request.top) if request.top else ""
    return f"{text.rstrip()}\n\n{ranked}" if ranked else text


def _assembly_diffs(comparison: Comparison, count: int) -> dict[tuple[str, int], str]:
    from fossil.explain import assembly_diffs
    from fossil_reports.rankings import culprits

    return assembly_diffs(
        comparison, [(target, row) for target in comparison.targets for row in culprits(target, count)]
    )


def _print_findings(comparison: Comparison) -> None:
    from fossil_reports.findings import compile_time, findings
    from fossil_reports.words import printable

    for target in comparison.targets:
        where = f" ({printable(target.target)})" if len(comparison.targets) > 1 else ""
        for text in [*(finding.worded() for finding in findings(target)), compile_time(target)]:
            if text:
                note(f"note{where}: {text}")
