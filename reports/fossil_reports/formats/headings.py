"""The user's template for a block's heading, such as `Foz-DB {Target}:`."""

import re

from fossil_reports.errors import ReportError
from fossil_reports.names.words import printable

_FIELD = re.compile(r"\{([^{}]*)\}")


def _spellings(title: str) -> dict[str, str]:
    return {"target": title, "Target": title[:1].upper() + title[1:], "TARGET": title.upper()}


def check_heading(template: str) -> None:
    if not template.strip() or printable(template) != template or template.lstrip().startswith("#"):
        raise ReportError(
            f"the heading {template!r} must be one line of text, and git drops one that starts with #"
        )
    for field in _FIELD.findall(template):
        if field not in _spellings(""):
            raise ReportError(
                f"the heading has {{{field}}}; it can have {{target}}, {{Target}} or {{TARGET}}"
            )


def filled_heading(template: str, title: str, *, several: bool) -> str:
    """With `several` blocks, each names its target even if the template does not."""
    if several and not _FIELD.search(template):
        template = f"{template.rstrip().removesuffix(':')} ({{target}}):"
    filled = _FIELD.sub(lambda field: _spellings(title)[field[1]], template).strip()
    return filled if title else filled.replace(" ()", "").replace(" :", ":")


def heading_pattern(template: str) -> str:
    """A regular expression for the template's headings, on any target."""
    pieces = _FIELD.split(template.strip().removesuffix(":"))[::2]
    return ".*".join(map(re.escape, pieces)) + r"( \(.*\))?:?"
