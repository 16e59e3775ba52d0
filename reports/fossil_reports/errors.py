"""The one way in which a report is refused."""

from collections.abc import Iterable
from difflib import get_close_matches

from fossil_reports.names.words import listing


class ReportError(Exception):
    """The results or the request are unusable. The message names the cause and the cure."""


def unknown(kind: str, name: str, known: Iterable[str]) -> ReportError:
    """The error for a filter or rule that names nothing in the results."""
    names = list(dict.fromkeys(known))
    close = get_close_matches(name, names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return ReportError(f"no {kind} {name!r} in these results.{guess} They have: {listing(names, 30)}")
