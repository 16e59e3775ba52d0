"""A trend as a page: its chart, and its table."""

from collections.abc import Sequence
from html import escape

from fossil_reports.names.words import lines
from fossil_reports.plots.trend import trend_svg
from fossil_reports.trend.course import Trend
from fossil_reports.trend.table import KEY, cells, title

_STYLE = """
body { font: 14px system-ui, sans-serif; margin: 1rem; color: #222; background: #fff }
svg { max-width: 100%; height: auto } div { overflow-x: auto } table { border-collapse: collapse }
th, td { padding: 2px 8px; text-align: right; white-space: nowrap } tr:nth-child(even) { background: #f2f2f2 }
th:last-child, td:last-child { text-align: left }
"""


def as_page(trends: Sequence[Trend], marked: int) -> str:
    body = []
    for trend in trends:
        body.append(f"<h2>{escape(title(trend))}</h2>")
        body += [f"<p><b>{escape(line)}</b></p>" for line in trend.caveats]
        body.append(trend_svg(trend, marked))
        if trend.moving:
            head, *rows = cells(trend, marked)
            table = _row(head, "th") + "".join(_row(row, "td") for row in rows)
            body.append(f"<p>{KEY}</p><div><table>{table}</table></div>")
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>fossil-db trend</title><style>{_STYLE}</style>\n{lines(body)}</html>\n"
    )


def _row(texts: list[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in texts)}</tr>\n"
