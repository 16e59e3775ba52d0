"""A report: what was asked for, its text, and whether it breaks a rule."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fossil.commands.compare import compare_runs, is_foreign, load_runs
from fossil.config.run_options import RunOptions
from fossil.folders import check_writable, write_file
from fossil.messages import note, wants_colour, warn
from fossil_reports.choices import PICTURE_SUFFIXES, Format, Listing, Rank
from fossil_reports.errors import ReportError
from fossil_reports.formats.headings import check_heading
from fossil_reports.names.words import printable

if TYPE_CHECKING:
    from fossil_reports.compare.comparison import Comparison, TargetComparison
    from fossil_reports.compare.selection import Selection
    from fossil_reports.runs.run import Run

_BY_SUFFIX = {".md": Format.markdown, ".json": Format.json, ".csv": Format.csv, ".html": Format.html}
_PLAIN_TEXT = (Format.block, Format.full, Format.shader_db, Format.intel)
_WRITTEN_BY = {".parquet": "run", ".foz": "corpus pack"} | dict.fromkeys(PICTURE_SUFFIXES, "plot")


@dataclass(frozen=True, kw_only=True)
class ReportRequest:
    """The report options. Making one checks them, so that a slip is found before a long compilation."""

    format: Format | None = None
    label: str | None = None
    heading: str | None = None
    stats: Sequence[str] | None = None
    apps: Sequence[str] | None = None
    stage: Sequence[str] | None = None
    target: Sequence[str] | None = None
    top: int | None = None
    rank: Rank = Rank.relative
    list: Listing | None = None
    fail_on: Sequence[str] | None = None
    output: Path | None = None
    edits: bool = False
    diffs: bool = True
    """Whether a report compiles shaders again for their assembly."""

    def __post_init__(self) -> None:
        if self.heading is not None:
            check_heading(self.heading)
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
        from fossil_reports.compare.selection import Selection

        _words("--apps", self.apps)  # Only the results can tell which commas are part of a name.
        stages, stats = _words("--stage", self.stage), _words("--stats", self.stats)
        return Selection(self.apps or (), stages, stats, _words("--target", self.target), self.edits)

    @property
    def verifies(self) -> bool:
        """Whether a rule needs the affected shaders executed."""
        from fossil_reports.gates import asks_to_verify

        return asks_to_verify(self.fail_on)

    @property
    def times(self) -> bool:
        """Whether a rule needs the compile time measured."""
        from fossil_reports.gates import asks_to_time

        return asks_to_time(self.fail_on)

    def checking(self, options: RunOptions) -> RunOptions:
        """The options, for a run that is refused early if it will lack a statistic that is named here."""
        names = _words("--stats", self.stats)
        if self.fail_on:
            from fossil_reports.gates import parse_rules

            names += filter(None, (rule.statistic for rule in parse_rules(self.fail_on)))
        return replace(options, statistics=names, apps=self.apps or ())

    def comparer(self) -> Callable[[Run, Run], Comparison]:
        """It prints each warning, and only once where every commit would repeat it."""
        selection = self.selection
        warned: set[str] = set()

        def compare_two(before: Run, after: Run) -> Comparison:
            comparison = compare_runs(before, after, selection, self.heading)
            for warning in comparison.warnings:
                if warning not in warned:
                    warned.add(warning)
                    warn(warning)
            return comparison

        return compare_two


def _words(option: str, values: Sequence[str] | None) -> list[str]:
    words = [word.strip() for value in values or () for word in value.split(",") if word.strip()]
    if values and not words:
        raise ReportError(f"{option} names nothing. Leave it out to have everything")
    return words


def report_on_files(files: Sequence[Path] | None, request: ReportRequest, diffs: bool | None) -> bool:
    """`present` for result files, or for the latest comparison."""
    ranks_one_run = request.list in (Listing.best, Listing.worst, Listing.slowest) and not request.fail_on
    if ranks_one_run and files and len(files) == 1 and not files[0].is_dir():
        files = [files[0], files[0]]
    runs = load_runs(files, request.output, for_a_gate=bool(request.fail_on))
    if (
        diffs is None
        and request.chosen_format in (Format.html, Format.markdown)
        and any(map(is_foreign, runs))
    ):
        note(
            "note: no assembly diffs, since these files name compilers that you have not run in this folder. "
            "If you trust them, add --diffs"
        )
        diffs = False
    return present(request.comparer()(*runs), replace(request, diffs=diffs is not False))


def present(comparison: Comparison, request: ReportRequest) -> bool:
    """Print or write the report. False if it breaks a rule."""
    from fossil_reports.compare.caveats import caveats
    from fossil_reports.compare.findings import findings
    from fossil_reports.gates import check, parse_rules

    failures = check(parse_rules(request.fail_on or ()), comparison)
    text = render(comparison, request)
    if not request.list and request.chosen_format in _PLAIN_TEXT:
        note_times(comparison)  # First, since it is long and would push the block off the screen.
    if request.file is None:
        sys.stdout.write(text)
        sys.stdout.flush()
    else:
        write_file(request.file, text.encode(errors="backslashreplace"))
    if request.list or request.chosen_format is Format.csv:  # These have no room for them.
        _note_each(comparison, lambda target: caveats(target.omissions))
    elif request.chosen_format in _PLAIN_TEXT:
        _note_each(comparison, lambda target: [finding.worded() for finding in findings(target)])
    for failure in failures:
        note(str(failure))
    return not failures


def render(comparison: Comparison, request: ReportRequest) -> str:
    label, rank, top = request.label, request.rank, request.top
    match request.chosen_format:
        case Format.markdown:
            from fossil.commands.explain.page_diffs import small_diffs
            from fossil_reports.formats.markdown import markdown

            return markdown(comparison, label, rank, top, small_diffs(comparison) if request.diffs else {})
        case Format.json:
            from fossil_reports.formats.json import as_json

            return as_json(comparison, label, rank, top)
        case Format.csv:
            from fossil_reports.formats.csv import as_csv

            return as_csv(comparison, rank, top)
        case Format.html:
            from fossil.commands.explain.page_diffs import assembly_diffs
            from fossil_reports.formats.html import as_html

            return as_html(comparison, label, assembly_diffs(comparison, top) if request.diffs else {})
    return _plain_text(comparison, request)


def _plain_text(comparison: Comparison, request: ReportRequest) -> str:
    from fossil_reports.formats import block, full, lists, pasted, shader_db

    label = request.label
    if request.list in (Listing.best, Listing.worst):
        return lists.extremes(comparison.after, request.selection, label, request.list, request.top)
    if request.list:
        return lists.listed(comparison, label, request.list, request.top)
    colour = request.file is None and wants_colour()
    if request.chosen_format is Format.shader_db:
        text = shader_db.shader_db(comparison, label)
    else:
        writers: dict[Format | None, Callable[[Comparison, str | None, bool], str]] = {
            None: pasted.pasted,
            Format.block: block.block,
            Format.full: full.full,
            Format.intel: pasted.intel,
        }
        text = writers[request.format](comparison, label, colour)
    ranked = lists.rankings(comparison, label, request.rank, request.top) if request.top else ""
    return f"{text.rstrip()}\n\n{ranked}" if ranked else text


def _note_each(comparison: Comparison, notes: Callable[[TargetComparison], list[str]]) -> None:
    for target in comparison.targets:
        where = f" ({printable(target.part.name)})" if len(comparison.targets) > 1 else ""
        for text in notes(target):
            note(f"note{where}: {text}")


def note_times(comparison: Comparison) -> None:
    from fossil_reports.formats.times import time_details

    _note_each(comparison, lambda target: ["\n".join(details)] if (details := time_details(target)) else [])
