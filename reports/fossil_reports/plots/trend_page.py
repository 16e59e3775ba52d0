"""A trend as a page: its charts, and its table."""

import re
from collections.abc import Iterator, Sequence
from html import escape

from fossil_reports.formats.html import page_file
from fossil_reports.names.words import lines, printable
from fossil_reports.plots.style import FAINT, GRID, HELPED, HURT, INK
from fossil_reports.plots.trend import COLOUR_KEY, named_steps, panel_svg, panel_title
from fossil_reports.trend.course import Trend
from fossil_reports.trend.table import KEY, cells, title

# So that the charts follow the page's colour scheme.
_COLOURS = {INK: "ink", FAINT: "faint", GRID: "line", HELPED: "better", HURT: "worse"}


def as_page(trends: Sequence[Trend], marked: int) -> str:
    style = page_file("styles/base.css") + page_file("styles/trend.css")
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="color-scheme" content="light dark">'
        f"<title>fossil-db trend</title><style>{style}</style>\n"
        f"{lines([part for trend in trends for part in _target(trend, marked)])}</html>\n"
    )


def _target(trend: Trend, marked: int) -> Iterator[str]:
    yield f"<h2>{escape(title(trend))}</h2>"
    yield from (f"<p><b>{escape(line)}</b></p>" for line in trend.caveats)
    if not trend.moving:
        yield f"<p>{trend.without_moves}</p>"
        return
    steps = named_steps(trend, marked)
    yield f'<p class="faint">{COLOUR_KEY}</p><div class="panels">'
    for course in trend.moving:
        chart = re.sub("|".join(_COLOURS), lambda own: f"var(--{_COLOURS[own[0]]})", panel_svg(course, steps))
        yield f"<figure><figcaption>{escape(panel_title(course))}</figcaption>{chart}</figure>"
    yield "</div><ol>"
    for place, changes in steps.items():
        label = escape(printable(trend.labels[place]))
        yield f'<li value="{place + 1}">{label} <span class="faint">{escape(changes)}</span></li>'
    head, *rows = cells(trend, marked)
    yield f'</ol><p class="faint">{KEY}</p><div class="scroll"><table>{_row(head, "th")}'
    yield from (_row(row, "td") for row in rows)
    yield "</table></div>"


def _row(texts: list[str], tag: str) -> str:
    """The run's number and name come first, and stay while the figures scroll."""
    number, *figures, name = map(escape, texts)
    return f"<tr><th>{number} {name}</th>{''.join(f'<{tag}>{cell}</{tag}>' for cell in figures)}</tr>"
